//! Opens, creates, alters and deletes the table in a folder, whichever catalog names it.

use std::sync::Arc;

use paimon_format::options::DATA_FILE_EXTERNAL_PATHS;
use paimon_format::{Options, TableSchema};

use super::schema::{changed_schema, first_schema};
use super::{CatalogError, EntryKind, SchemaChange};
use crate::metadata::{Schemas, concurrently};
use crate::storage::Location;
use crate::{Environment, Result, Table, TableName, maintenance};

/// Starts the name of a folder into which a table has moved to be deleted.
const DROPPED_PREFIX: &str = "$dropped-";

/// The table with its latest schema, if the folder holds one.
pub async fn open_table_at(
    environment: &Arc<Environment>,
    name: &TableName,
    location: Location,
) -> Result<Option<Table>> {
    let schema = Schemas::new(&location).latest().await?;
    Ok(schema.map(|schema| Table::new(environment.clone(), name.clone(), location, schema)))
}

/// Whether the folder has a schema, be it a damaged one.
pub async fn holds_table(folder: &Location) -> Result<bool> {
    Ok(!Schemas::new(folder).ids().await?.is_empty())
}

/// Checks the definition, numbers its fields and publishes it as the folder's first schema.
pub async fn create_table_at(
    environment: &Arc<Environment>,
    name: &TableName,
    location: Location,
    definition: TableSchema,
) -> Result<Table> {
    let mut schema = first_schema(definition)?;
    schema.time_millis = environment.now_millis();
    let table = Table::new(environment.clone(), name.clone(), location, schema.into());
    check_branches(&table, &TableSchema::default()).await?;
    let schemas = table.schemas();
    let is_free = schemas.ids().await?.is_empty();
    // Such snapshots would be read as the new table's.
    if is_free && table.snapshots().latest_id().await?.is_some() {
        return Err(CatalogError::Leftovers(table.location().to_string()).into());
    }
    if is_free && schemas.publish(table.schema()).await? {
        return Ok(table);
    }
    Err(EntryKind::Table.exists(name))
}

/// For a catalog that chooses each folder. Flink's SHOW CREATE TABLE lists the table's own.
pub fn without_own_path(
    environment: &Environment,
    folder: &Location,
    mut definition: TableSchema,
) -> Result<TableSchema> {
    if let Some(path) = definition.options.shift_remove("path")
        && environment.locate(&path)?.to_string() != folder.to_string()
    {
        return Err(CatalogError::TablePath(path).into());
    }
    Ok(definition)
}

/// The definition with the catalog's `table-default.*` options, where it has none of its own.
pub fn with_table_defaults(catalog: &Options, mut definition: TableSchema) -> TableSchema {
    for (key, value) in catalog.iter() {
        if let Some(key) = key.strip_prefix("table-default.") {
            let option = definition.options.entry(key.into());
            option.or_insert_with(|| value.clone());
        }
    }
    definition
}

/// On a local disk the table vanishes in one step. Elsewhere the snapshots go first and the schemas
/// last, so that a drop that is cut short leaves a table that can be dropped again.
pub async fn delete_table_at(
    environment: &Arc<Environment>,
    name: &TableName,
    folder: Location,
) -> Result<()> {
    // Tables may share an external path, so only the files that this one lists can go.
    if let Ok(Some(table)) = open_table_at(environment, name, folder.clone()).await
        && table.options().is_set(&DATA_FILE_EXTERNAL_PATHS)
    {
        maintenance::purge(&table).await?;
    }
    if folder.on_disk().is_some() && move_away_and_delete(environment, &folder).await? {
        return Ok(());
    }
    folder.child("snapshot").delete_folder().await?;
    let inner = folder.list().await?.folders;
    let inner = inner.into_iter().filter(|inner| inner.name() != "schema");
    concurrently(inner.map(|inner| async move { inner.delete_folder().await })).await?;
    folder.delete_folder().await?;
    // For a commit that came just before the schemas went. A later one withdraws itself.
    folder.child("snapshot").delete_folder().await
}

/// False if the folder can't be moved. Also deletes what killed drops have left beside it.
async fn move_away_and_delete(environment: &Environment, table: &Location) -> Result<bool> {
    let parent = table.parent();
    let own = parent.child(format!("{DROPPED_PREFIX}{}", environment.new_uuid()));
    if table.move_folder(&own.child("table")).await.is_err() {
        let _ = own.delete_folder().await;
        return Ok(false);
    }
    parent.sync().await?;
    own.delete_folder().await?;
    for folder in parent.list().await?.folders {
        // An empty one is about to get its table.
        if folder.name().starts_with(DROPPED_PREFIX) && !folder.list().await?.folders.is_empty() {
            folder.delete_folder().await?;
        }
    }
    Ok(true)
}

/// Publishes the next schema. If another gets there first, the changes are made to that one.
pub async fn alter_in_folder(table: &Table, changes: &[SchemaChange]) -> Result<Table> {
    let schemas = table.schemas();
    loop {
        let gone = || CatalogError::NoTableAt(table.location().to_string());
        let old = schemas.latest().await?.ok_or_else(gone)?;
        let has_snapshots = table.snapshots().latest_id().await?.is_some();
        let mut schema = changed_schema(&old, changes, has_snapshots)?;
        schema.time_millis = table.environment().now_millis();
        let altered = table.with_schema(schema.into());
        check_branches(&altered, &old).await?;
        if schemas.publish(altered.schema()).await? {
            return Ok(altered);
        }
    }
}

/// Fails if an option has come to name a branch that does not exist.
async fn check_branches(table: &Table, old: &TableSchema) -> Result<()> {
    for key in ["scan.fallback-branch", "scan.primary-branch"] {
        if let Some(branch) = table.schema().options.get(key)
            && !branch.trim().is_empty()
            && old.options.get(key) != Some(branch)
        {
            table.branches().open(branch).await?;
        }
    }
    Ok(())
}
