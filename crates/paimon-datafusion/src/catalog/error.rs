use flink_sql::ast::Name;

use super::FullName;
use crate::error::Cause;

#[derive(Debug, thiserror::Error)]
pub(crate) enum NameError {
    #[error("catalog `{name}` does not exist{suggestion}")]
    UnknownCatalog { name: String, suggestion: String },

    #[error("catalogs of 'type' = '{0}' are not supported; set 'type' to 'paimon'")]
    CatalogType(String),

    #[error("could not make a temporary folder for the catalog: {0}")]
    Scratch(std::io::Error),

    #[error("the session already has a catalog `{0}`; give the configured one another name")]
    ConfiguredTwice(String),

    #[error(
        "catalog option '{key}' needs the environment variable {variable}; set it, and start again"
    )]
    UnsetVariable { key: String, variable: String },

    #[error("{0} has too many parts; the most is {1}")]
    TooManyParts(Name, &'static str),

    #[error("{name} does not exist{suggestion}")]
    Unknown { name: FullName, suggestion: String },

    #[error("there is no temporary table or view {0}")]
    UnknownTemporary(FullName),

    #[error("{0} already exists in this session; choose another name, or drop it first")]
    TemporaryExists(FullName),

    #[error("{0} is temporary; say DROP TEMPORARY to drop it")]
    DropsTemporary(FullName),

    #[error("{name} is {what}; this statement needs a Paimon table")]
    NotPaimon { name: FullName, what: &'static str },

    #[error("cannot move {0} to another catalog; copy it with CREATE TABLE … AS")]
    AcrossCatalogs(FullName),

    #[error(
        "option '{0}' is missing, though it is part of a column or watermark that the table declares"
    )]
    MissingColumnOption(String),
}

impl Cause for NameError {}
