//! Checks that a table is still the one for which a statement wrote its files.

use paimon_format::{Field, SchemaId, TableSchema};

use super::CommitError;
use crate::metadata::Schemas;
use crate::table::check_option_change;
use crate::{Error, Result, Table};

/// Fails if the table was dropped, or altered so that the statement's files don't fit it.
pub(super) async fn latest_schema_id(table: &Table) -> Result<SchemaId> {
    let (ours, schemas) = (table.schema(), Schemas::new(&table.branch_location()));
    let (ids, exists) = futures::try_join!(schemas.ids(), exists(table))?;
    if !exists {
        return Err(gone(table));
    }
    let latest = ids.into_iter().fold(ours.id, SchemaId::max);
    if latest != ours.id
        && let Some(change) = unfitting_change(ours, &*schemas.get(latest).await?)
    {
        let table = table.name().clone();
        return Err(CommitError::Redefined { table, change }.into());
    }
    Ok(latest)
}

/// False also if another table has taken its place.
pub(super) async fn exists(table: &Table) -> Result<bool> {
    let ours = table.schema();
    match Schemas::new(&table.branch_location()).get(ours.id).await {
        Ok(stored) => Ok((stored.time_millis, &stored.fields) == (ours.time_millis, &ours.fields)),
        Err(error) if error.is_not_found() => Ok(false),
        Err(error) => Err(error),
    }
}

pub(super) fn gone(table: &Table) -> Error {
    let table = table.name().clone();
    CommitError::TableGone { table }.into()
}

/// `ALTER TABLE` allows more while a table has no snapshot, and can't see a write that is running.
fn unfitting_change(old: &TableSchema, new: &TableSchema) -> Option<String> {
    let key = |schema: &TableSchema| {
        let identity = |field: Field| (field.id, field.data_type);
        Vec::from_iter(schema.key_fields().into_iter().map(identity))
    };
    if key(old) != key(new) {
        return Some("the primary key".into());
    }
    let mut keys = old.options.keys().chain(new.options.keys());
    keys.find(|key| check_option_change(key, &old.options, &new.options, true).is_err())
        .map(|key| format!("option '{key}'"))
}
