//! What another process needs to open a table's files without its catalog.

use std::fmt;
use std::sync::Arc;

use paimon_format::{Options, TableSchema};
use serde::{Deserialize, Serialize};

use super::{Table, TableName};
use crate::{Environment, Result};

/// A table that is opened from this can read and write data files. It must never commit, since
/// it lacks its catalog's locks.
#[derive(Clone, Serialize, Deserialize)]
pub struct TableAddress {
    pub name: TableName,
    pub location: String,
    /// The endpoints and keys of its stores.
    pub store_options: Options,
    /// As its file spells it.
    schema: String,
    dynamic_options: Options,
}

impl Table {
    /// None if its store exists only in this process.
    pub async fn address(&self) -> Result<Option<TableAddress>> {
        if !self.location().is_remote() && self.location().store_root() != "file://" {
            return Ok(None);
        }
        Ok(Some(TableAddress {
            name: self.name().clone(),
            location: self.location().to_string(),
            store_options: self.environment().store_options().await?,
            schema: String::from_utf8_lossy(&self.schema().to_json()?).into(),
            dynamic_options: self.0.dynamic_options.clone(),
        }))
    }
}

impl TableAddress {
    /// `environment` must have [`Self::store_options`].
    pub fn open(&self, environment: Arc<Environment>) -> Result<Table> {
        let location = environment.locate(&self.location)?;
        let schema = Arc::new(TableSchema::from_json(self.schema.as_bytes())?);
        let table = Table::new(environment, self.name.clone(), location, schema);
        Ok(table.changed(|parts| parts.dynamic_options = self.dynamic_options.clone()))
    }
}

/// Leaves out the options, which hold secrets.
impl fmt::Debug for TableAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.location)
    }
}
