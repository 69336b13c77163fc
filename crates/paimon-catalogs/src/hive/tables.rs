//! Opens, creates and alters the Paimon tables of a Hive catalog.

use std::sync::Arc;

use paimon_core::catalog::{
    Catalog, CatalogError, EntryKind, SchemaChange, alter_in_folder, changed_schema, first_schema,
    open_table_at, with_table_defaults,
};
use paimon_core::{MAIN_BRANCH, Result, Table, TableName};
use paimon_format::{Options, TableSchema};

use super::partitions::{ListingPublisher, PartitionList};
use super::record::Record;
use super::{HiveCatalog, database};
use crate::listed;

impl HiveCatalog {
    pub(super) async fn open_record(&self, record: Record) -> Result<Table> {
        let name = record.name();
        let folder = self
            .locking
            .guard(&name, self.environment.locate(&record.folder()?)?);
        Ok(self.with_partition_list(listed::open(self, &name, folder).await?, record))
    }

    fn with_partition_list(&self, table: Table, record: Record) -> Table {
        if !record.is_partitioned() {
            return table;
        }
        let list = PartitionList {
            client: self.client.clone(),
            record,
        };
        table.with_publisher(Arc::new(ListingPublisher {
            list,
            failures: Default::default(),
        }))
    }

    /// A session's temporary table may have the name of another table's record.
    pub(super) async fn record_of(&self, table: &Table) -> Result<Option<Record>> {
        Ok(self.client.table(table.name()).await?.filter(|record| {
            let folder = record
                .folder()
                .and_then(|folder| self.environment.locate(&folder));
            matches!(record.kind(), EntryKind::Table | EntryKind::External)
                && folder.is_ok_and(|folder| folder.to_string() == table.location().to_string())
        }))
    }

    pub(super) async fn create(&self, name: &TableName, definition: TableSchema) -> Result<Table> {
        let mut definition = with_table_defaults(&self.options, definition);
        let options = &mut definition.options;
        let path = options.shift_remove("path");
        let says_external = |key: &str| {
            options
                .get(key)
                .is_some_and(|it| it.eq_ignore_ascii_case("true"))
        };
        let is_external = path.is_some()
            || self.settings.makes_external_tables
            || ["external", "EXTERNAL"].into_iter().any(says_external);
        let folder = match path {
            Some(path) => self.environment.locate(&path)?,
            None => {
                let properties = self.database(&name.database).await?;
                let parent = database::folder(&properties).ok_or(CatalogError::NoWarehouse)?;
                self.environment.locate(parent)?.child(&name.table)
            }
        };
        let folder = self.locking.guard(name, folder);
        let record_of = |table: &Table| {
            Record::of_table(
                name,
                table.schema(),
                &table.location().to_string(),
                is_external,
                &self.settings,
            )
        };
        // An external table that was dropped can be made again, with its rows.
        if is_external
            && let Some(table) = open_table_at(&self.environment, name, folder.clone()).await?
            && describes(&first_schema(definition.clone())?, table.schema())
        {
            self.add(record_of(&table)?).await?;
            self.repair(&table).await?;
            return self.table(name).await;
        }
        let table = listed::create_unlisted(self, name, folder, definition).await?;
        let is_listed = async { self.client.create_table(record_of(&table)?).await }.await;
        let table = listed::keep_if_listed(self, table, is_listed).await?;
        Ok(self.with_partition_list(table.clone(), record_of(&table)?))
    }

    /// The metastore goes first, since it may refuse, and a schema can't be taken back.
    pub(super) async fn alter(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table> {
        let record = self.record_of(table).await?;
        let Some(record) = record.filter(|_| table.branch() == MAIN_BRANCH) else {
            return alter_in_folder(table, changes).await;
        };
        let has_snapshots = table.snapshots().latest_id().await?.is_some();
        let expected = changed_schema(table.schema(), changes, has_snapshots)?;
        let record = record.with_schema(table.schema(), &expected, &self.settings)?;
        self.client
            .alter_table(table.name(), record, &self.alter_context())
            .await?;
        let altered = alter_in_folder(table, changes).await;
        // Another alter may have come between, or this one have failed.
        if let Some(latest) = table.schemas().latest().await?
            && (altered.is_err() || latest.id != expected.id)
            && let Some(record) = self.record_of(table).await?
        {
            let record = record.with_schema(&expected, &latest, &self.settings)?;
            self.client
                .alter_table(table.name(), record, &self.alter_context())
                .await?;
        }
        altered
    }

    pub(super) fn alter_context(&self) -> Options {
        let flags = [
            ("CASCADE", self.settings.alters_partitions),
            ("DO_NOT_UPDATE_STATS", self.settings.skips_statistics),
        ];
        flags
            .into_iter()
            .map(|(key, is_on)| (key, is_on.to_string()))
            .collect()
    }
}

fn describes(given: &TableSchema, actual: &TableSchema) -> bool {
    let columns = |schema: &TableSchema| {
        Vec::from_iter(
            schema
                .fields
                .iter()
                .map(|it| (it.name.clone(), it.data_type.to_string())),
        )
    };
    columns(given) == columns(actual)
        && (&given.primary_keys, &given.partition_keys)
            == (&actual.primary_keys, &actual.partition_keys)
        && given
            .options
            .iter()
            .all(|(key, value)| actual.options.get(key) == Some(value))
}
