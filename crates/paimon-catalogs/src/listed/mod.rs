//! What the catalogs share that list a table in a metastore and keep its schema in its folder.
//!
//! The folder is made first and deleted last, so a metastore that refuses leaves the data as it was.

mod locking;

use std::time::Duration;

use itertools::Itertools;
use paimon_core::catalog::{
    Catalog, CatalogError, Entry, EntryKind, create_table_at, open_table_at,
};
use paimon_core::storage::Location;
use paimon_core::{Error, Result, Table, TableName};
use paimon_format::options::{BUCKET_KEY, PARTITION, PRIMARY_KEY};
use paimon_format::{Options, TableSchema};

pub(crate) use self::locking::{Locking, Patience};

/// How long another process may take from making a table's folder to listing the table.
const LISTING_PAUSES: [u64; 6] = [50, 100, 200, 400, 800, 1600];

/// The table that the catalog lists at this folder.
pub(crate) async fn open(
    catalog: &dyn Catalog,
    name: &TableName,
    folder: Location,
) -> Result<Table> {
    let missing = CatalogError::NoTableAt(folder.to_string());
    Ok(open_table_at(catalog.environment(), name, folder)
        .await?
        .ok_or(missing)?)
}

/// Makes the folder of a table that is yet to be listed.
pub(crate) async fn create_unlisted(
    catalog: &dyn Catalog,
    name: &TableName,
    folder: Location,
    definition: TableSchema,
) -> Result<Table> {
    match create_table_at(catalog.environment(), name, folder.clone(), definition).await {
        Err(Error::Catalog(CatalogError::EntryExists { .. })) => {}
        created => return created,
    }
    for millis in LISTING_PAUSES {
        tokio::time::sleep(Duration::from_millis(millis)).await;
        catalog.check_free(EntryKind::Table, name).await?;
    }
    Err(CatalogError::Unlisted(folder.to_string()).into())
}

/// Takes a new table's folder back unless the metastore has listed it. False means a name in use.
pub(crate) async fn keep_if_listed(
    catalog: &dyn Catalog,
    table: Table,
    listed: Result<bool>,
) -> Result<Table> {
    if matches!(listed, Ok(true)) {
        return Ok(table);
    }
    // The request may have taken effect, whatever was answered.
    match catalog.find(table.name()).await {
        Ok(Some(Entry::Table(found)))
            if found.location().to_string() == table.location().to_string() =>
        {
            return Ok(found);
        }
        Err(error) => return listed.and(Err(error)),
        Ok(_) => table.location().child("schema").delete_folder().await?,
    }
    delete_if_empty(table.location()).await?;
    listed?;
    Err(EntryKind::Table.exists(table.name()))
}

pub(crate) async fn delete_if_empty(folder: &Location) -> Result<()> {
    match folder.list_all().await?.is_empty() {
        true => folder.delete_folder().await,
        false => Ok(()),
    }
}

/// The table's options and keys, as Java copies them into a metastore.
pub(crate) fn mirrored_properties(schema: &TableSchema) -> Result<Options> {
    let bucket_key = schema
        .bucket_key_fields()?
        .into_iter()
        .map(|field| field.name);
    let keys = [
        (PRIMARY_KEY.key(), schema.primary_keys.join(",")),
        (PARTITION.key(), schema.partition_keys.join(",")),
        (BUCKET_KEY.key(), bucket_key.format(",").to_string()),
    ];
    let keys = keys.into_iter().filter(|(_, names)| !names.is_empty());
    let mut properties = schema.options.clone();
    properties.extend(keys.map(|(key, names)| (key.into(), names)));
    Ok(properties)
}
