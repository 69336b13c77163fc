//! Catalogs: which databases exist, and which tables, views and external tables are in them.
//!
//! A catalog only keeps names and definitions. What a valid table is, and what a change does to its
//! schema, is decided here once for all of them.

mod definitions;
mod error;
mod filesystem;
mod name;
mod plain_files;
mod schema;
mod table_folder;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use paimon_format::{Options, TableSchema};

pub use definitions::{Entry, EntryKind, ExternalTable, TableFolder, View};
pub use error::CatalogError;
pub use filesystem::FileSystemCatalog;
pub use name::{SYSTEM_DATABASE, check_new_name};
pub use plain_files::FilesKind;
pub use schema::{Position, SchemaChange, SchemaError, changed_schema, first_schema, index_of};
pub use table_folder::{
    alter_in_folder, create_table_at, delete_table_at, holds_table, open_table_at,
    with_table_defaults, without_own_path,
};

use crate::near::suggestion;
use crate::{Environment, Result, Table, TableName};

/// The database that a catalog starts in, unless its `default-database` option names another.
pub const DEFAULT_DATABASE: &str = "default";

/// The option in which a metastore lists the partitions of a table of plain files. It is a JSON
/// array that has, for each, an array of its folder and then its values.
pub const LISTED_PARTITIONS: &str = "metastore.partitions";

/// Tables, views and external tables share the names of a database.
///
/// Only the methods that change something may write. They fail if a name that they need is
/// missing, or one that they would take is in use. Names carry no `$` suffix.
#[async_trait]
pub trait Catalog: Debug + Send + Sync {
    fn environment(&self) -> &Arc<Environment>;

    /// The options that the catalog was opened with.
    fn options(&self) -> &Options;

    /// In order.
    async fn databases(&self) -> Result<Vec<String>>;

    /// The database's properties, among them its `comment`.
    async fn find_database(&self, name: &str) -> Result<Option<Options>>;

    async fn create_database(&self, name: &str, properties: Options) -> Result<()>;

    async fn alter_database(&self, name: &str, set: Options, remove: &[String]) -> Result<()>;

    /// Without `cascade`, the database must be empty. The data of external tables stays.
    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()>;

    /// In the order of their names.
    async fn entries(&self, database: &str) -> Result<Vec<(String, EntryKind)>>;

    /// An external table matches in any case.
    async fn find(&self, name: &TableName) -> Result<Option<Entry>>;

    /// What the name stands for, even if its definition is damaged.
    async fn kind_of(&self, name: &TableName) -> Result<Option<EntryKind>>;

    /// The ids and the time in `definition` are ignored.
    async fn create_table(&self, name: &TableName, definition: TableSchema) -> Result<Table>;

    /// Applies all of the changes or none to the table's branch, and gives the changed table.
    async fn alter_table(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table>;

    /// With `replace`, a view of that name gives way.
    async fn create_view(&self, name: &TableName, view: &View, replace: bool) -> Result<()>;

    async fn create_external_table(&self, name: &TableName, table: &ExternalTable) -> Result<()>;

    async fn rename(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()>;

    /// A table goes with its files. An external table leaves them.
    async fn remove(&self, kind: EntryKind, name: &TableName) -> Result<()>;

    /// Creates a format table or an object table. With a `path` option, a drop leaves its files.
    async fn create_files_table(
        &self,
        _: &TableName,
        _: FilesKind,
        definition: TableSchema,
    ) -> Result<()> {
        let kind = definition.options.get("type").cloned().unwrap_or_default();
        let reason = format!("option 'type' = '{kind}' is not supported here; use a REST catalog");
        Err(CatalogError::Unsupported(reason).into())
    }

    /// The folder of a table of any kind, for PVFS.
    async fn table_folder(&self, _: &TableName) -> Result<Option<TableFolder>> {
        Err(CatalogError::Unsupported("only a REST catalog has PVFS".into()).into())
    }

    /// Gives table `new` the name `old`, and removes what had it, which is of this kind.
    async fn replace(&self, kind: EntryKind, old: &TableName, new: &TableName) -> Result<()> {
        self.remove(kind, old).await?;
        self.rename(EntryKind::Table, new, old).await
    }

    fn default_database(&self) -> &str {
        let named = self.options().get("default-database");
        named.map_or(DEFAULT_DATABASE, String::as_str)
    }

    /// Whether the names of its tables' columns match in any case, as Hive's do.
    fn matches_any_case(&self) -> bool {
        false
    }

    /// The database's properties.
    async fn database(&self, name: &str) -> Result<Options> {
        if let Some(properties) = self.find_database(name).await? {
            return Ok(properties);
        }
        let error = CatalogError::UnknownDatabase {
            suggestion: suggestion(name, self.databases().await?),
            name: name.into(),
        };
        Err(error.into())
    }

    /// Like [`Self::find`], but an unknown name is an error that suggests the nearest one.
    async fn entry(&self, name: &TableName) -> Result<Entry> {
        if let Some(entry) = self.find(name).await? {
            return Ok(entry);
        }
        let entries = self.entries(&name.database).await?;
        let error = CatalogError::UnknownEntry {
            suggestion: suggestion(&name.table, entries.into_iter().map(|(name, _)| name)),
            name: name.clone(),
        };
        Err(error.into())
    }

    /// Fails unless a new entry may take this name.
    async fn check_free(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        check_new_name(kind, &name.table)?;
        self.database(&name.database).await?;
        let taken = if kind == EntryKind::External {
            let mut entries = self.entries(&name.database).await?.into_iter();
            let found = entries.find(|(other, _)| kind.answers_to(&name.table, other));
            found.map(|(_, kind)| kind)
        } else {
            self.kind_of(name).await?
        };
        taken.map_or(Ok(()), |kind| Err(kind.exists(name)))
    }

    /// Fails unless the name stands for an entry of this kind, be it a damaged one.
    async fn check_kind(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        match self.kind_of(name).await? {
            Some(found) if found == kind => Ok(()),
            _ => Err(kind.mistaken(name, self.entry(name).await?.kind())),
        }
    }

    /// The table that an external table of this catalog stands for.
    async fn open_external(&self, name: &TableName, external: &ExternalTable) -> Result<Table> {
        external.open(self.environment(), name).await
    }

    /// Brings the metastore's list of the table's partitions up to date. False if it keeps none.
    async fn repair(&self, _table: &Table) -> Result<bool> {
        Ok(false)
    }

    /// The table of this name, be it the catalog's own or external.
    async fn table(&self, name: &TableName) -> Result<Table> {
        match self.entry(name).await? {
            Entry::Table(table) => Ok(table),
            Entry::External(external) => self.open_external(name, &external).await,
            other => Err(EntryKind::Table.mistaken(name, other.kind())),
        }
    }
}
