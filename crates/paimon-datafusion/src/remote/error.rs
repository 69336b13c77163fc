//! What can be wrong with a client's values, and how any error is sorted for a client.

use datafusion::common::DataFusionError;
use paimon_core::catalog::CatalogError;
use paimon_core::storage::StorageError;

use crate::Error;
use crate::catalog::NameError;
use crate::error::Cause;
use crate::session::SessionError;

#[derive(Debug, thiserror::Error)]
pub(super) enum RemoteError {
    #[error("the statement has {wanted} parameters, but {given} values are bound")]
    ValueCount { wanted: usize, given: usize },

    #[error("the query's parameters have no row of values; bind at least one")]
    NoValues,

    #[error("the types of the query's columns depend on the values; CAST them")]
    VaryingTypes,

    #[error("the first {done} rows of values took effect, and the next failed: {cause}")]
    PartOfValues { done: usize, cause: Error },

    #[error("another writer changed the table, and nothing was committed; send the rows again")]
    RowsSpent,
}

impl Cause for RemoteError {}

/// What a client can do about an error.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Forbidden,
    NotFound,
    Exists,
    OutOfMemory,
    /// A store or a catalog failed.
    Unavailable,
    Invalid,
}

impl Fault {
    pub fn of(error: &Error) -> Self {
        let mut causes = error.causes();
        causes.find_map(Self::of_cause).unwrap_or(Self::Invalid)
    }

    fn of_cause(cause: &(dyn std::error::Error + 'static)) -> Option<Self> {
        use NameError::{TemporaryExists, Unknown, UnknownCatalog, UnknownTemporary};
        if let Some(SessionError::ReadOnly) = cause.downcast_ref::<SessionError>() {
            return Some(Self::Forbidden);
        }
        if let Some(DataFusionError::ResourcesExhausted(_)) =
            cause.downcast_ref::<DataFusionError>()
        {
            return Some(Self::OutOfMemory);
        }
        match cause.downcast_ref::<NameError>() {
            Some(TemporaryExists(_)) => Some(Self::Exists),
            Some(Unknown { .. } | UnknownCatalog { .. } | UnknownTemporary(_)) => {
                Some(Self::NotFound)
            }
            _ => Self::of_core(cause.downcast_ref()?),
        }
    }

    fn of_core(error: &paimon_core::Error) -> Option<Self> {
        use CatalogError as C;
        use paimon_core::Error::{Catalog, Storage};
        Some(match error {
            Catalog(C::Forbidden(_)) | Storage(StorageError::Fenced(_)) => Self::Forbidden,
            Catalog(C::UnknownDatabase { .. } | C::UnknownEntry { .. }) => Self::NotFound,
            Catalog(C::DatabaseExists(_) | C::EntryExists { .. }) => Self::Exists,
            Catalog(C::Unreachable { .. } | C::Failed { .. })
            | Storage(StorageError::Failed { .. }) => Self::Unavailable,
            _ => return None,
        })
    }
}
