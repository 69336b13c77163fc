//! A table as one statement sees it: where it lies, its schema, and the options in force.

mod address;
mod error;
mod fixed_options;
mod partition_path;
mod paths;
mod unsupported_options;

use std::fmt;
use std::sync::Arc;

use paimon_format::options::BRANCH;
use paimon_format::{Options, TableSchema};
use serde::{Deserialize, Serialize};

pub use address::TableAddress;
pub use error::OptionError;
pub(crate) use fixed_options::check_option_change;
pub use partition_path::escape_folder_name;
pub(crate) use partition_path::spell as spell_value;
pub(crate) use unsupported_options::unsupported_option;
pub use unsupported_options::{Refused, UNSUPPORTED_OPTIONS};

use crate::metadata::{CreateIfAbsent, HeldTurn, Publisher, SchemaCache};
use crate::storage::Location;
use crate::{Environment, Result};

pub const MAIN_BRANCH: &str = "main";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self {
            database: database.into(),
            table: table.into(),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Table(Arc<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    environment: Arc<Environment>,
    name: TableName,
    location: Location,
    schema: Arc<TableSchema>,
    /// The options of this statement alone, which survive a change of schema or branch.
    dynamic_options: Options,
    options: Options,
    schema_cache: SchemaCache,
    held_turn: HeldTurn,
    publisher: Arc<dyn Publisher>,
}

impl Table {
    pub fn new(
        environment: Arc<Environment>,
        name: TableName,
        location: Location,
        schema: Arc<TableSchema>,
    ) -> Self {
        let options = schema.options.clone();
        Self(Arc::new(Parts {
            environment,
            name,
            location,
            schema,
            dynamic_options: Options::default(),
            options,
            schema_cache: SchemaCache::default(),
            held_turn: HeldTurn::default(),
            publisher: Arc::new(CreateIfAbsent),
        }))
    }

    pub fn environment(&self) -> &Arc<Environment> {
        &self.0.environment
    }

    pub fn name(&self) -> &TableName {
        &self.0.name
    }

    /// The table's folder, which all branches share.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// The schema as it is stored. Read options from [`Self::options`], not from here.
    pub fn schema(&self) -> &Arc<TableSchema> {
        &self.0.schema
    }

    /// The stored options, overridden by the statement's.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    pub fn branch(&self) -> &str {
        self.options()
            .get(BRANCH.key())
            .map_or(MAIN_BRANCH, String::as_str)
    }

    /// This table with options for one statement. It keeps its schema, even if they name a branch.
    pub fn with_options(&self, options: &Options) -> Result<Self> {
        options.validate()?;
        let table = self.changed(|parts| parts.dynamic_options.extend((**options).clone()));
        for key in options.keys() {
            fixed_options::check_override(key, &self.schema().options, table.options())?;
        }
        Ok(table)
    }

    pub fn with_environment(&self, environment: Arc<Environment>) -> Self {
        self.changed(|parts| parts.environment = environment)
    }

    pub fn with_schema(&self, schema: Arc<TableSchema>) -> Self {
        self.changed(|parts| parts.schema = schema)
    }

    /// This table on another branch, still with this branch's schema.
    pub fn on_branch(&self, branch: &str) -> Self {
        self.changed(|parts| parts.dynamic_options.set(BRANCH.key(), branch))
    }

    /// This table with its catalog's own way of publishing snapshots.
    pub fn with_publisher(&self, publisher: Arc<dyn Publisher>) -> Self {
        self.changed(|parts| parts.publisher = publisher)
    }

    pub(crate) fn publisher(&self) -> &dyn Publisher {
        self.0.publisher.as_ref()
    }

    pub(crate) fn schema_cache(&self) -> &SchemaCache {
        &self.0.schema_cache
    }

    pub(crate) fn held_turn(&self) -> &HeldTurn {
        &self.0.held_turn
    }

    fn changed(&self, change: impl FnOnce(&mut Parts)) -> Self {
        let mut parts = Parts::clone(&self.0);
        change(&mut parts);
        parts.options = parts
            .schema
            .options
            .iter()
            .chain(parts.dynamic_options.iter())
            .collect();
        Self(Arc::new(parts))
    }
}
