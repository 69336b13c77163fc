use std::io;

use paimon_core::catalog::{CatalogError, SchemaError};
use paimon_format::FormatError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Core(#[from] paimon_core::Error),

    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },

    #[error(
        "{0} can be reached from other machines, so it needs a token; give --token or --tokens"
    )]
    NeedsToken(String),

    #[error("cannot use {place} for tokens: {cause}")]
    Tokens { place: String, cause: String },

    #[error("cannot use the TLS certificate and key, which must be PEM files: {0}")]
    Tls(io::Error),

    #[error("cannot open the catalog's store {address}: {cause}")]
    OpenStore { address: String, cause: String },

    #[error("the catalog's store failed: {0}")]
    Store(#[from] sqlx::Error),

    #[error("the catalog's store holds a damaged row: {0}")]
    DamagedRow(#[from] serde_json::Error),

    #[error("{0} is not inside the server's warehouse; move the files there first")]
    OutsideWarehouse(String),

    #[error("{0} is already registered as another table")]
    AlreadyRegistered(String),

    /// A request that can't be carried out as it is, with the remedy.
    #[error("{0}")]
    Invalid(String),
}

macro_rules! through_core {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Core(error.into())
            }
        }
    )*};
}
through_core!(CatalogError, FormatError, SchemaError);
