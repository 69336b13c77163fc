use itertools::Itertools;

use crate::Error;
use crate::catalog::FullName;
use crate::error::Cause;

#[derive(Debug, thiserror::Error)]
pub(super) enum DdlError {
    #[error("catalog `{0}` already exists; choose another name, or drop it first")]
    CatalogExists(String),

    #[error("{what} `{name}` is in use; USE another before you drop it")]
    InUse { what: &'static str, name: String },

    #[error("there is no column `{name}`{suggestion}")]
    UnknownColumn { name: String, suggestion: String },

    #[error("column `{0}` already exists; choose another name")]
    ColumnExists(String),

    #[error("{what} `{name}` is not valid: {cause}")]
    Expression {
        what: &'static str,
        name: String,
        cause: Error,
    },

    #[error("column `{name}` {problem}")]
    Column { name: String, problem: &'static str },

    #[error("the table has no constraint `{name}`; its primary key is called `{actual}`")]
    UnknownConstraint { name: String, actual: String },

    #[error("option '{0}' is how a column or watermark is stored; use ADD, MODIFY or DROP")]
    ColumnOption(String),

    #[error("option '{key}' is '{value}', which contradicts DISTRIBUTED; give only one of them")]
    Distribution { key: String, value: String },

    #[error("{what} is also in the table after LIKE; say {remedy} after that table's name")]
    Inherited { what: String, remedy: &'static str },

    #[error("storage handler '{0}' is not supported; only Paimon's is")]
    Handler(String),

    #[error(
        "the definition does not match the table at {location}: {}; \
         leave the columns out to take the table's own",
        .differences.iter().format("; ")
    )]
    Mismatch {
        location: String,
        differences: Vec<String>,
    },

    #[error("table {0} is not partitioned")]
    NotPartitioned(FullName),

    #[error("`{name}` is no partition column; the table is partitioned by {}", .keys.iter().format(", "))]
    NotPartitionColumn { name: String, keys: Vec<String> },

    #[error("partition {0} does not exist; SHOW PARTITIONS lists those that do")]
    UnknownPartition(String),

    #[error("partition {0} already exists; say IF NOT EXISTS to pass it by")]
    PartitionExists(String),

    #[error("{name} is {what}")]
    WrongObject { name: FullName, what: &'static str },

    #[error("cannot make a folder for the temporary table: {0}")]
    Scratch(std::io::Error),

    #[error("{0}")]
    Refused(&'static str),
}

impl Cause for DdlError {}

impl DdlError {
    pub(super) fn column(name: &str, problem: &'static str) -> Self {
        Self::Column {
            name: name.into(),
            problem,
        }
    }
}
