//! What a name in a database can stand for.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use paimon_format::{Field, Options, TableSchema};
use serde::{Deserialize, Serialize};

use super::{CatalogError, open_table_at};
use crate::storage::Location;
use crate::{Environment, Error, Result, Table, TableName};

#[derive(Clone, Debug)]
pub enum Entry {
    Table(Table),
    View(View),
    External(ExternalTable),
    /// Plain files, as Java's format table. The options give their `file.format`, and their
    /// `path` unless they are reached by PVFS. An object table is one too: see [`super::FilesKind`].
    Format(TableSchema),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntryKind {
    Table,
    View,
    External,
    Format,
}

/// A stored query. Its JSON is that of Java's `ViewSchema`, as the REST and JDBC catalogs keep it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The columns when the view was made.
    pub fields: Vec<Field>,
    pub query: String,
    /// The query as each engine spells it.
    #[serde(default)]
    pub dialects: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    #[serde(default)]
    pub options: Options,
}

/// A name for a Paimon table that lies elsewhere. Its columns are always read from the table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExternalTable {
    /// The URI of the table's folder.
    pub location: String,
    /// Table options that hold for statements which use this name.
    #[serde(default)]
    pub options: Options,
    /// Hive's `SERDEPROPERTIES`, which are only kept.
    #[serde(default)]
    pub serde_properties: Options,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

/// Where a table's files are, as its catalog lets them be reached.
#[derive(Clone, Debug)]
pub struct TableFolder {
    pub location: Location,
    pub is_read_only: bool,
}

impl Entry {
    pub fn kind(&self) -> EntryKind {
        match self {
            Self::Table(_) => EntryKind::Table,
            Self::View(_) => EntryKind::View,
            Self::External(_) => EntryKind::External,
            Self::Format(_) => EntryKind::Format,
        }
    }
}

impl EntryKind {
    /// Whether an entry of this kind and name is found when `asked` is looked up.
    pub fn answers_to(self, name: &str, asked: &str) -> bool {
        name == asked || (self == Self::External && name.to_lowercase() == asked.to_lowercase())
    }

    /// The error for a name that an entry of this kind has taken.
    pub fn exists(self, name: &TableName) -> Error {
        let name = name.clone();
        CatalogError::EntryExists { name, kind: self }.into()
    }

    /// The error for a name that should be of this kind.
    pub fn mistaken(self, name: &TableName, found: Self) -> Error {
        let error = CatalogError::WrongKind {
            name: name.clone(),
            expected: self,
            found,
        };
        error.into()
    }
}

impl fmt::Display for EntryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Table => "a table",
            Self::View => "a view",
            Self::External => "an external table",
            Self::Format => "a table of plain files",
        })
    }
}

impl View {
    /// A view whose query is in Flink's dialect.
    pub fn new(fields: Vec<Field>, query: String, comment: Option<String>) -> Self {
        let dialects = ["flink", "query"].map(|dialect| (dialect.into(), query.clone()));
        Self {
            fields,
            dialects: dialects.into(),
            query,
            comment,
            options: Options::default(),
        }
    }

    /// The spellings of the query, the likeliest to run first.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let dialects = ["flink", "hive", "query"].into_iter();
        let texts = dialects.filter_map(|dialect| self.dialects.get(dialect));
        texts.chain([&self.query]).map(String::as_str)
    }
}

impl ExternalTable {
    pub async fn open(&self, environment: &Arc<Environment>, name: &TableName) -> Result<Table> {
        let location = environment.locate(&self.location)?;
        match open_table_at(environment, name, location).await? {
            Some(table) => table.with_options(&self.options),
            None => Err(CatalogError::NoTableAt(self.location.clone()).into()),
        }
    }
}
