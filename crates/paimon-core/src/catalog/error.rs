use super::EntryKind;
use crate::TableName;

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(
        "metastore '{0}' is unknown; set 'metastore' to 'filesystem', 'rest', 'jdbc', 'hive' or 'gravitino'"
    )]
    UnknownMetastore(String),

    #[error("this build leaves out the '{0}' metastore; build it with the Cargo feature `{0}`")]
    FeatureOff(&'static str),

    #[error("the catalog has no '{key}'; set that option to {expected}")]
    MissingOption {
        key: &'static str,
        expected: &'static str,
    },

    /// Neither text may hold a secret.
    #[error("cannot reach the catalog at {address}: {cause}")]
    Unreachable { address: String, cause: String },

    /// Neither text may hold a secret.
    #[error("the catalog at {address} refused: {cause}")]
    Refused { address: String, cause: String },

    /// Neither text may hold a secret.
    #[error("the catalog at {address} failed: {cause}")]
    Failed { address: String, cause: String },

    /// What one kind of catalog can't do, with the remedy.
    #[error("{0}")]
    Unsupported(String),

    /// What a remote client may not do.
    #[error("{0}")]
    Forbidden(String),

    #[error("the catalog has no 'warehouse'; set that option to the folder of its databases")]
    NoWarehouse,

    #[error("catalog option '{key}' = '{value}' is not supported; leave it out")]
    UnsupportedOption { key: String, value: String },

    #[error("database `{name}` does not exist{suggestion}")]
    UnknownDatabase { name: String, suggestion: String },

    #[error("table or view `{name}` does not exist{suggestion}")]
    UnknownEntry { name: TableName, suggestion: String },

    #[error("database `{0}` already exists; choose another name, or say IF NOT EXISTS")]
    DatabaseExists(String),

    #[error("database `{name}` still holds `{first}`; drop what is in it, or say CASCADE")]
    DatabaseNotEmpty { name: String, first: String },

    #[error("`{name}` already exists as {kind}; choose another name, or drop it first")]
    EntryExists { name: TableName, kind: EntryKind },

    #[error("`{name}` is {found}, not {expected}")]
    WrongKind {
        name: TableName,
        expected: EntryKind,
        found: EntryKind,
    },

    #[error("{name:?} cannot name {what}: the name {rule}")]
    InvalidName {
        what: String,
        name: String,
        rule: &'static str,
    },

    #[error("a database of this catalog lies in its warehouse; leave 'location' out")]
    DatabaseLocation,

    #[error(
        "a table of this catalog lies in its warehouse, not at {0}; leave 'path' out, \
         or add 'connector' = 'paimon' to name the table that is there"
    )]
    TablePath(String),

    #[error(
        "there is no Paimon table at {0}; give the folder that holds the table's `schema` folder"
    )]
    NoTableAt(String),

    #[error("{0} holds snapshots but no schema; move that folder away, or choose another name")]
    Leftovers(String),

    #[error(
        "{0} holds a table that the catalog does not list; name it with CREATE EXTERNAL TABLE, or move it away"
    )]
    Unlisted(String),

    #[error("the catalog's 'uri' is missing or malformed; set it to {expected}")]
    InvalidAddress { expected: &'static str },

    #[error(
        "`{table}` is still locked after {waited:?}; try again, or raise 'lock-acquire-timeout'"
    )]
    Locked {
        table: TableName,
        waited: std::time::Duration,
    },

    #[error("the metastore's list of partitions is out of date; run MSCK REPAIR TABLE: {0}")]
    StalePartitions(Box<crate::Error>),
}
