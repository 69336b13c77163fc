use paimon_format::FormatError;

use super::SetupError;
use crate::TableName;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("{location} does not exist; it may have expired or been deleted while in use")]
    NotFound { location: String },

    #[error("cannot {action} {location}: {cause}")]
    Failed {
        action: &'static str,
        location: String,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },

    #[error("cannot read {location}: {cause}")]
    Undecodable {
        location: String,
        cause: FormatError,
    },

    #[error(
        "`{scheme}://` stores are not supported; give a local path, or a URI that starts with \
         file, s3, oss, gs, abfs or hdfs"
    )]
    UnknownStore { scheme: String },

    #[error("pvfs://{0} names no REST catalog; create one of that name, or with that 'warehouse'")]
    UnknownCatalog(String),

    #[error("{location} is not inside the server's warehouse")]
    OutsideWarehouse { location: String },

    #[error(
        "remote SQL may not use the path '{0}'; send and fetch rows through the connection, \
         unless the server is started with --unconfined"
    )]
    Fenced(String),

    #[error("cannot use {store}: {cause}")]
    Setup { store: String, cause: SetupError },

    #[error("a `{scheme}://` URI may not hold keys; give them as options of the catalog")]
    KeysInUri { scheme: String },

    #[error(
        "{0} lets a write replace a file that it is told to keep, so writers would undo each \
         other's commits; use a REST catalog or one with a lock (JDBC, Hive), or on OSS a bucket \
         without versioning"
    )]
    NotAtomic(String),

    #[error("the catalog's lock on `{0}` ran out while it was held")]
    LockLost(TableName),
}

impl crate::Error {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Storage(StorageError::NotFound { .. }))
    }
}
