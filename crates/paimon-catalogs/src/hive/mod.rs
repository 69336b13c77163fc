//! The catalog that a Hive metastore keeps, laid out as Java's `HiveCatalog` does it.
//!
//! The metastore says where a Paimon table lies. Its schema is read from there; the columns in the
//! metastore are a copy for Hive and its kin. Names match in any case, and are kept in lower case.

mod client;
mod connection;
mod database;
mod lock;
mod partitions;
mod record;
mod settings;
mod tables;
mod types;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use paimon_core::catalog::{
    Catalog, CatalogError, Entry, EntryKind, ExternalTable, LISTED_PARTITIONS, SYSTEM_DATABASE,
    SchemaChange, View, check_new_name, delete_table_at,
};
use paimon_core::{Environment, Result, Table, TableName};
use paimon_format::{Options, TableSchema};

use self::client::{Client, is_valid_name};
use self::connection::Connections;
use self::lock::MetastoreLock;
use self::partitions::PartitionList;
use self::record::{LOCATION_PARAMETER, Record};
use self::settings::Settings;
use crate::common::empty_database;
use crate::listed::{self, Locking, Patience};

#[derive(Debug)]
pub(crate) struct HiveCatalog {
    environment: Arc<Environment>,
    options: Options,
    settings: Settings,
    client: Client,
    locking: Locking,
}

impl HiveCatalog {
    pub(crate) async fn open(environment: Arc<Environment>, options: Options) -> Result<Self> {
        let settings = Settings::of(&options)?;
        let connections = Connections::new(settings.servers.clone(), settings.user.clone());
        let lock = MetastoreLock {
            connections: connections.clone(),
            patience: Patience::of(&options)?,
        };
        let locking = Locking::new(Arc::new(lock), &options)?;
        connections.check().await?;
        Ok(Self {
            environment,
            options,
            settings,
            client: Client(connections),
            locking,
        })
    }

    /// The record, if it is of this kind.
    async fn existing(&self, kind: EntryKind, name: &TableName) -> Result<Record> {
        match self.client.table(name).await? {
            Some(record) if record.kind() == kind => Ok(record),
            Some(record) => Err(kind.mistaken(name, record.kind())),
            None => Err(kind.mistaken(name, self.entry(name).await?.kind())),
        }
    }

    /// The name as the metastore will keep it, if a new entry may take it.
    async fn free(&self, kind: EntryKind, name: &TableName) -> Result<TableName> {
        check_name(kind, &name.table)?;
        self.check_free(kind, name).await?;
        Ok(TableName::new(
            name.database.to_ascii_lowercase(),
            name.table.to_ascii_lowercase(),
        ))
    }

    async fn add(&self, record: Record) -> Result<()> {
        let taken = record.kind().exists(&record.name());
        self.client
            .create_table(record)
            .await?
            .then_some(())
            .ok_or(taken)
    }

    fn shows(&self, record: &Record) -> bool {
        self.settings.shows_plain_tables || record.kind() != EntryKind::Format
    }
}

fn check_name(what: impl std::fmt::Display, name: &str) -> Result<(), CatalogError> {
    check_new_name(&what, name)?;
    let invalid = || CatalogError::InvalidName {
        what: what.to_string(),
        name: name.into(),
        rule: "may hold only ASCII letters, digits and `_` in a Hive catalog, and at most 128",
    };
    is_valid_name(name).then_some(()).ok_or_else(invalid)
}

#[async_trait]
impl Catalog for HiveCatalog {
    fn environment(&self) -> &Arc<Environment> {
        &self.environment
    }

    fn options(&self) -> &Options {
        &self.options
    }

    fn matches_any_case(&self) -> bool {
        true
    }

    async fn databases(&self) -> Result<Vec<String>> {
        Ok(self
            .client
            .databases()
            .await?
            .into_iter()
            .sorted()
            .collect())
    }

    async fn find_database(&self, name: &str) -> Result<Option<Options>> {
        Ok(self
            .client
            .database(name)
            .await?
            .as_ref()
            .map(database::properties))
    }

    async fn create_database(&self, name: &str, mut properties: Options) -> Result<()> {
        check_name("a database", name)?;
        let lower = name.to_ascii_lowercase();
        let taken = || CatalogError::DatabaseExists(name.into()).into();
        if lower == SYSTEM_DATABASE || self.client.database(name).await?.is_some() {
            return Err(taken());
        }
        let given = properties.shift_remove(database::LOCATION);
        let usual = self
            .settings
            .warehouse
            .as_ref()
            .map(|it| format!("{}/{lower}.db", it.trim_end_matches('/')));
        if let Some(folder) = given.or(usual) {
            let key = match self.settings.location_in_properties {
                true => LOCATION_PARAMETER,
                false => database::LOCATION,
            };
            let folder = self.environment.locate(&folder)?;
            // If the metastore makes it, a second request for this database deletes it as it fails.
            folder.create_folder().await?;
            properties.set(key, folder);
        }
        let is_new = self
            .client
            .create_database(database::new(&lower, properties))
            .await?;
        is_new.then_some(()).ok_or_else(taken)
    }

    async fn alter_database(&self, name: &str, set: Options, remove: &[String]) -> Result<()> {
        let Some(old) = self.client.database(name).await? else {
            return self.database(name).await.map(drop);
        };
        if set
            .keys()
            .chain(remove)
            .any(|key| key == database::LOCATION)
        {
            let reason = "a Hive database keeps its 'location'; make another database there";
            return Err(CatalogError::Unsupported(reason.into()).into());
        }
        self.client
            .alter_database(name, database::altered(old, set, remove))
            .await
    }

    /// The metastore would delete the whole folder, with any external table in it.
    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        let properties = self.database(name).await?;
        if name.eq_ignore_ascii_case("default") {
            return Err(self
                .client
                .0
                .refusal("its database `default` can't be dropped".into()));
        }
        empty_database(self, name, cascade).await?;
        self.client.drop_database(name).await?;
        match database::folder(&properties) {
            Some(folder) => listed::delete_if_empty(&self.environment.locate(folder)?).await,
            None => Ok(()),
        }
    }

    async fn entries(&self, database: &str) -> Result<Vec<(String, EntryKind)>> {
        self.database(database).await?;
        let records = self.client.tables(database).await?;
        let shown = records.iter().filter(|record| self.shows(record));
        Ok(shown
            .map(|record| (record.name().table, record.kind()))
            .sorted()
            .collect())
    }

    async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        let Some(record) = self.client.table(name).await?.filter(|it| self.shows(it)) else {
            return Ok(None);
        };
        Ok(Some(match record.kind() {
            EntryKind::Table => Entry::Table(self.open_record(record).await?),
            EntryKind::View => Entry::View(record.to_view()?),
            EntryKind::External => Entry::External(record.to_external()?),
            EntryKind::Format => {
                let mut table = record.to_format_table()?;
                let partitions = partitions::of_plain_table(&self.client, &record).await?;
                table.options.set(LISTED_PARTITIONS, partitions);
                Entry::Format(table)
            }
        }))
    }

    async fn kind_of(&self, name: &TableName) -> Result<Option<EntryKind>> {
        let record = self.client.table(name).await?;
        Ok(record
            .filter(|it| self.shows(it))
            .map(|record| record.kind()))
    }

    async fn open_external(&self, name: &TableName, external: &ExternalTable) -> Result<Table> {
        let record = self.existing(EntryKind::External, name).await?;
        self.open_record(record)
            .await?
            .with_options(&external.options)
    }

    async fn create_table(&self, name: &TableName, definition: TableSchema) -> Result<Table> {
        self.create(&self.free(EntryKind::Table, name).await?, definition)
            .await
    }

    async fn alter_table(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table> {
        self.alter(table, changes).await
    }

    async fn create_view(&self, name: &TableName, view: &View, replace: bool) -> Result<()> {
        let new = |name: &TableName| Record::of_view(name, view, &self.settings);
        match self.client.table(name).await? {
            Some(old) if replace && old.kind() == EntryKind::View => {
                let name = old.name();
                self.client
                    .alter_table(&name, old.redefined(new(&name)), &Options::default())
                    .await
            }
            _ => {
                self.add(new(&self.free(EntryKind::View, name).await?))
                    .await
            }
        }
    }

    async fn create_external_table(
        &self,
        name: &TableName,
        external: &ExternalTable,
    ) -> Result<()> {
        let name = self.free(EntryKind::External, name).await?;
        let table = external.open(&self.environment, &name).await?;
        let record = Record::of_table(
            &name,
            table.schema(),
            &external.location,
            true,
            &self.settings,
        )?;
        self.add(record.with_external(external)).await?;
        self.repair(&table).await.map(drop)
    }

    /// The metastore moves the folder of a managed table, with its partitions.
    async fn rename(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()> {
        let record = self.existing(kind, from).await?;
        let (from, to) = (record.name(), self.free(kind, to).await?);
        self.client
            .alter_table(&from, record.renamed(&to), &self.alter_context())
            .await
    }

    async fn remove(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        let record = self.existing(kind, name).await?;
        let name = record.name();
        if kind != EntryKind::Table || !record.is_managed() {
            return self.client.drop_table(&name, record.is_managed()).await;
        }
        // We delete the table ourselves, since it may have files outside its folder.
        let folder = self.environment.locate(&record.folder()?)?;
        self.client
            .drop_table(&name, record.has_spare_folder())
            .await?;
        delete_table_at(&self.environment, &name, folder).await
    }

    async fn repair(&self, table: &Table) -> Result<bool> {
        match self.record_of(table).await? {
            Some(record) if record.is_partitioned() => {
                let client = self.client.clone();
                PartitionList { client, record }
                    .repair(table)
                    .await
                    .map(|()| true)
            }
            _ => Ok(false),
        }
    }
}
