//! The catalog whose names are rows in SQLite, PostgreSQL or MySQL, as Java's `JdbcCatalog` has them.
//!
//! No row says where a table lies: it is always `<warehouse>/<database>.db/<table>`. So renaming a
//! table moves its folder.

mod address;
mod database;
mod layout;
mod lock;
mod rows;

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use paimon_core::catalog::{
    Catalog, CatalogError, Entry, EntryKind, ExternalTable, SYSTEM_DATABASE, SchemaChange, View,
    alter_in_folder, check_new_name, delete_table_at, holds_table, with_table_defaults,
    without_own_path,
};
use paimon_core::storage::Location;
use paimon_core::{Environment, MAIN_BRANCH, Result, Table, TableName};
use paimon_format::{Options, TableSchema};
use serde_json::{Value, json};

use self::database::{Database, Statement};
use self::layout::{MAX_VALUE_CHARS, REGISTERS};
use self::lock::RowLock;
use self::rows::{Found, Rows};
use crate::common::{empty_database, with_default_database};
use crate::listed::{self, Locking, Patience};

/// The properties that Java gives every database. It reads neither.
const EXISTS: &str = "exists";
const LOCATION: &str = "location";

#[derive(Debug)]
pub(crate) struct JdbcCatalog {
    environment: Arc<Environment>,
    options: Options,
    warehouse: Location,
    rows: Rows,
    locking: Locking,
    syncs_properties: bool,
}

impl JdbcCatalog {
    pub(crate) async fn open(environment: Arc<Environment>, options: Options) -> Result<Self> {
        let warehouse = options.get("warehouse").ok_or(CatalogError::NoWarehouse)?;
        if let Some(value) = options
            .get("table.type")
            .filter(|it| !it.eq_ignore_ascii_case("managed"))
        {
            let (key, value) = ("table.type".into(), value.clone());
            return Err(CatalogError::UnsupportedOption { key, value }.into());
        }
        let database = Arc::new(Database::connect(&options).await?);
        let key = options
            .get("catalog-key")
            .map_or("jdbc", String::as_str)
            .to_owned();
        let lock = RowLock {
            database: database.clone(),
            catalog_key: key.clone(),
            patience: Patience::of(&options)?,
        };
        Ok(Self {
            warehouse: environment.locate(warehouse)?,
            rows: Rows { database, key },
            locking: Locking::new(Arc::new(lock), &options)?,
            syncs_properties: options.read_key("sync-all-properties")?.unwrap_or(true),
            environment,
            options,
        })
    }

    /// Fails for a name, from whatever source, that would lead out of the warehouse.
    fn database_folder(&self, name: &str) -> Result<Location> {
        check_new_name("a database", name)?;
        Ok(self.warehouse.child(format!("{name}.db")))
    }

    fn folder(&self, name: &TableName) -> Result<Location> {
        check_new_name(EntryKind::Table, &name.table)?;
        let folder = self.database_folder(&name.database)?.child(&name.table);
        Ok(self.locking.guard(name, folder))
    }

    fn mirror(&self, table: &Table) -> Result<Vec<Statement>> {
        Ok(
            match self.syncs_properties && table.branch() == MAIN_BRANCH {
                true => self
                    .rows
                    .mirror(table.name(), &listed::mirrored_properties(table.schema())?),
                false => Vec::new(),
            },
        )
    }

    fn check_properties(&self, properties: &Options) -> Result<()> {
        if properties.contains_key(LOCATION) {
            return Err(CatalogError::DatabaseLocation.into());
        }
        match properties
            .iter()
            .find(|(key, value)| *key == EXISTS || !rows::fits(key, value))
        {
            Some((key, _)) => Err(self.rows.database.refusal(format!(
                "property '{key}' is reserved, or has more than {MAX_VALUE_CHARS} characters"
            ))),
            None => Ok(()),
        }
    }

    /// The name as it is stored, if it stands for an entry of this kind.
    async fn existing(&self, kind: EntryKind, name: &TableName) -> Result<TableName> {
        match self.rows.find(name).await? {
            Some(found) if found.kind == kind => Ok(found.name),
            _ => Err(kind.mistaken(name, self.entry(name).await?.kind())),
        }
    }

    async fn define(&self, kind: EntryKind, name: &TableName, definition: Value) -> Result<()> {
        self.check_free(kind, name).await?;
        let row = self
            .rows
            .add_definition(kind, name, &definition.to_string());
        let is_added = self.rows.database.insert(&[row]).await?;
        is_added.then_some(()).ok_or_else(|| kind.exists(name))
    }

    async fn rename_rows(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()> {
        match self
            .rows
            .database
            .try_change(&self.rows.rename(kind, from, to))
            .await?
        {
            None => Err(kind.exists(to)),
            Some(0) => {
                let (name, suggestion) = (from.clone(), String::new());
                Err(CatalogError::UnknownEntry { name, suggestion }.into())
            }
            Some(_) => Ok(()),
        }
    }

    /// The row goes first, since only it can claim the name.
    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        let (source, target) = (self.folder(from)?, self.folder(to)?);
        if holds_table(&target).await? {
            if holds_table(&source).await? {
                return Err(CatalogError::Unlisted(target.to_string()).into());
            }
            // This takes back a rename that was killed before its folder had moved.
            return self.rename_rows(EntryKind::Table, from, to).await;
        }
        self.rename_rows(EntryKind::Table, from, to).await?;
        let moved = source.move_folder(&target).await;
        if moved.is_err() && holds_table(&source).await? {
            self.rename_rows(EntryKind::Table, to, from).await?;
        }
        moved
    }
}

#[async_trait]
impl Catalog for JdbcCatalog {
    fn environment(&self) -> &Arc<Environment> {
        &self.environment
    }

    fn options(&self) -> &Options {
        &self.options
    }

    async fn databases(&self) -> Result<Vec<String>> {
        Ok(with_default_database(self, self.rows.databases().await?))
    }

    async fn find_database(&self, name: &str) -> Result<Option<Options>> {
        let mut properties = self.rows.properties(name).await?;
        let exists = !properties.is_empty() || self.databases().await?.iter().any(|it| it == name);
        properties.retain(|key, _| key != EXISTS && key != LOCATION);
        Ok(exists.then_some(properties))
    }

    async fn create_database(&self, name: &str, mut properties: Options) -> Result<()> {
        self.check_properties(&properties)?;
        properties.set(EXISTS, true);
        properties.set(LOCATION, self.database_folder(name)?);
        let rows = properties
            .iter()
            .map(|(key, value)| self.rows.add_property(name, key, value));
        let rows = rows.collect_vec();
        let is_free = name != SYSTEM_DATABASE && self.find_database(name).await?.is_none();
        if is_free && self.rows.database.insert(&rows).await? {
            return Ok(());
        }
        Err(CatalogError::DatabaseExists(name.into()).into())
    }

    async fn alter_database(&self, name: &str, mut set: Options, remove: &[String]) -> Result<()> {
        self.database(name).await?;
        self.check_properties(&set)?;
        set.set(EXISTS, true);
        let old = remove
            .iter()
            .chain(set.keys())
            .map(|key| self.rows.delete_property(name, key));
        let new = set
            .iter()
            .map(|(key, value)| self.rows.add_property(name, key, value));
        let statements = old.chain(new).collect_vec();
        self.rows.database.change(&statements).await.map(drop)
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        empty_database(self, name, cascade).await?;
        let properties = self.rows.properties(name).await?;
        let rows = properties
            .keys()
            .map(|key| self.rows.delete_property(name, key))
            .collect_vec();
        self.rows.database.change(&rows).await?;
        listed::delete_if_empty(&self.database_folder(name)?).await
    }

    async fn entries(&self, database: &str) -> Result<Vec<(String, EntryKind)>> {
        self.database(database).await?;
        let mut entries = Vec::new();
        for register in REGISTERS {
            let names = self.rows.names(register, database).await?;
            entries.extend(names.into_iter().map(|name| (name, register.kind)));
        }
        Ok(entries
            .into_iter()
            .sorted()
            .dedup_by(|a, b| a.0 == b.0)
            .collect())
    }

    async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        let Some(Found {
            kind,
            name,
            definition,
        }) = self.rows.find(name).await?
        else {
            return Ok(None);
        };
        let entry = match kind {
            EntryKind::View => serde_json::from_str(&definition).map(Entry::View),
            EntryKind::External => serde_json::from_str(&definition).map(Entry::External),
            _ => Ok(Entry::Table(
                listed::open(self, &name, self.folder(&name)?).await?,
            )),
        };
        let damaged = |cause| format!("the definition of `{name}` is damaged: {cause}; drop it");
        Ok(Some(entry.map_err(|cause| {
            CatalogError::Unsupported(damaged(cause))
        })?))
    }

    async fn kind_of(&self, name: &TableName) -> Result<Option<EntryKind>> {
        Ok(self.rows.find(name).await?.map(|found| found.kind))
    }

    async fn create_table(&self, name: &TableName, definition: TableSchema) -> Result<Table> {
        self.check_free(EntryKind::Table, name).await?;
        let folder = self.folder(name)?;
        let definition = with_table_defaults(&self.options, definition);
        let definition = without_own_path(&self.environment, &folder, definition)?;
        let table = listed::create_unlisted(self, name, folder, definition).await?;
        let mut rows = self.mirror(&table)?;
        rows.insert(0, self.rows.add_table(name));
        listed::keep_if_listed(self, table, self.rows.database.insert(&rows).await).await
    }

    async fn alter_table(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table> {
        let is_own = self.kind_of(table.name()).await? == Some(EntryKind::Table);
        let altered = alter_in_folder(table, changes).await?;
        if is_own {
            // If a key is repeated, another alter has just made the copy.
            self.rows.database.insert(&self.mirror(&altered)?).await?;
        }
        Ok(altered)
    }

    async fn create_view(&self, name: &TableName, view: &View, replace: bool) -> Result<()> {
        let kind = EntryKind::View;
        if !replace || self.kind_of(name).await? != Some(kind) {
            return self.define(kind, name, json!(view)).await;
        }
        let new = self
            .rows
            .add_definition(kind, name, &json!(view).to_string());
        self.rows
            .database
            .change(&[self.rows.delete(kind, name), new])
            .await
            .map(drop)
    }

    async fn create_external_table(&self, name: &TableName, table: &ExternalTable) -> Result<()> {
        self.define(EntryKind::External, name, json!(table)).await
    }

    async fn rename(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()> {
        let from = self.existing(kind, from).await?;
        self.check_free(kind, to).await?;
        if kind != EntryKind::Table {
            return self.rename_rows(kind, &from, to).await;
        }
        match self.locking.of(&from, &self.warehouse) {
            Some(lock) => lock.hold(self.rename_table(&from, to)).await,
            None => self.rename_table(&from, to).await,
        }
    }

    async fn remove(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        let name = self.existing(kind, name).await?;
        let mut rows = vec![self.rows.delete(kind, &name)];
        rows.extend(self.rows.mirror(&name, &Options::default()));
        let was_listed = self.rows.database.change(&rows).await? > 0;
        if was_listed && kind == EntryKind::Table {
            delete_table_at(&self.environment, &name, self.folder(&name)?).await?;
        }
        Ok(())
    }
}
