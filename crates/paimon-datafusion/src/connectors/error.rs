//! What can be wrong with a connector's table or its files.

use crate::error::Cause;

#[derive(Debug, thiserror::Error)]
pub(super) enum ConnectorError {
    #[error("a plain table of a Hive metastore can only be read here; write it with Hive")]
    ListedByMetastore,

    #[error(
        "the partition at {0} shares its folder with another, or lies in another store than its table; move it"
    )]
    PartitionFolder(String),

    #[error("connector '{name}' is not supported; those that are: {known}")]
    UnknownConnector { name: String, known: String },

    #[error("option '{key}' is not supported by this connector{near}")]
    UnknownOption { key: String, near: String },

    #[error("option '{0}' must be set")]
    MissingOption(String),

    #[error("option '{key}' has the value '{value}'; set it to {expected}")]
    InvalidOption {
        key: String,
        value: String,
        expected: String,
    },

    #[error("a table of connector '{0}' can only be written")]
    CannotRead(String),

    #[error("a table of connector '{0}' can only be read")]
    CannotWrite(String),

    #[error("only a table of files can be overwritten; use INSERT INTO")]
    CannotOverwrite,

    #[error("this datagen table never ends; set 'number-of-rows', or make a column a 'sequence'")]
    Endless,

    #[error("datagen cannot make {kind} values of type {data_type}, for `{column}`")]
    CannotGenerate {
        kind: &'static str,
        data_type: String,
        column: String,
    },

    #[error(
        "unknown metadata key '{0}'; use file.path, file.name, file.size or file.modification-time"
    )]
    UnknownMetadata(String),

    #[error(
        "the format of '{0}' does not show in its name; set the option 'format', or use STORED AS"
    )]
    UnknownFormat(String),

    #[error("there is no file or folder at {0}")]
    NoSuchPath(String),

    #[error("there are no rows at {0} to take the columns from")]
    NothingToInfer(String),

    #[error("could not read {file}: {cause}")]
    Unreadable {
        file: String,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },

    #[error("{file} is not in a folder `{key}=…`, so it belongs to no partition")]
    OutsidePartitions { file: String, key: String },

    #[error("no file at {path} has a column `{column}`{near}")]
    MissingColumn {
        path: String,
        column: String,
        near: String,
    },

    #[error("column `{column}` of {file} is {found}, which cannot be read as {declared}")]
    ColumnType {
        file: String,
        column: String,
        found: String,
        declared: String,
    },

    #[error("{0} is not a folder, so files cannot be added to it; COPY … TO replaces one file")]
    NotAFolder(String),

    #[error("could not compress the text: {0}")]
    Compress(std::io::Error),

    #[error("only text files are compressed as a whole; take the last extension off {0}")]
    CompressedBinary(String),

    #[error("could not print the rows: {0}")]
    Print(std::io::Error),
}

impl Cause for ConnectorError {}
impl Cause for flink_formats::OptionError {}

impl ConnectorError {
    pub(super) fn invalid(key: &str, value: impl ToString, expected: impl ToString) -> Self {
        Self::InvalidOption {
            key: key.into(),
            value: value.to_string(),
            expected: expected.to_string(),
        }
    }
}
