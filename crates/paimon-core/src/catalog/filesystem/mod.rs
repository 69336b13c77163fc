//! The catalog that is nothing but a folder: `<warehouse>/<database>.db/<table>/`.
//!
//! As in Java, a database is a folder, and a table is a folder with a schema. The default database
//! exists without a folder, so that opening a warehouse writes nothing.

mod files;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use paimon_format::{Options, TableSchema};

use self::files::{DATABASE_FILE, DatabaseFile};
use super::name::{check_new_name, is_one_folder};
use super::{
    Catalog, CatalogError, Entry, EntryKind, ExternalTable, SYSTEM_DATABASE, SchemaChange, View,
    alter_in_folder, create_table_at, delete_table_at, holds_table, open_table_at,
    with_table_defaults, without_own_path,
};
use crate::metadata::concurrently;
use crate::storage::Location;
use crate::{Environment, Result, Table, TableName};

const DATABASE_SUFFIX: &str = ".db";

/// Catalog options with a value that would change what the catalog does, and that it can't obey.
const UNSUPPORTED_OPTIONS: [(&str, &str); 4] = [
    ("disable-create-table-in-default-db", "true"),
    ("lock.enabled", "true"),
    ("case-sensitive", "false"),
    ("table.type", "external"),
];

#[derive(Debug)]
pub struct FileSystemCatalog {
    environment: Arc<Environment>,
    warehouse: Location,
    options: Options,
}

impl FileSystemCatalog {
    /// Writes nothing.
    pub fn new(environment: Arc<Environment>, options: Options) -> Result<Self> {
        for (key, refused) in UNSUPPORTED_OPTIONS {
            if let Some(value) = options.get(key).filter(|v| v.eq_ignore_ascii_case(refused)) {
                let (key, value) = (key.into(), value.clone());
                return Err(CatalogError::UnsupportedOption { key, value }.into());
            }
        }
        let warehouse = options.get("warehouse").ok_or(CatalogError::NoWarehouse)?;
        let catalog = Self {
            warehouse: environment.locate(warehouse)?,
            environment,
            options,
        };
        check_new_name("a database", catalog.default_database())?;
        Ok(catalog)
    }

    fn folder(&self, database: &str) -> Location {
        self.warehouse.child(format!("{database}{DATABASE_SUFFIX}"))
    }

    fn place(&self, kind: EntryKind, name: &TableName) -> Location {
        let folder = self.folder(&name.database);
        folder.child(format!("{}{}", name.table, files::suffix(kind)))
    }

    /// The file of the view of this name, or of the external table of this name in any case.
    async fn definition_file(&self, name: &TableName) -> Result<Option<(EntryKind, Location)>> {
        let files = self.folder(&name.database).list().await?.files;
        let matches = files.into_iter().filter_map(|file| {
            let (found, kind) = files::entry_of(&file.location)?;
            kind.answers_to(&found, &name.table)
                .then_some((kind, file.location))
        });
        Ok(matches.min_by_key(|(kind, _)| *kind))
    }

    /// Where an entry lies, if it is of this kind. A damaged one is found too, to be dropped.
    async fn existing(&self, kind: EntryKind, name: &TableName) -> Result<Location> {
        match self.locate(name).await? {
            Some((found, place)) if found == kind => Ok(place),
            _ => Err(kind.mistaken(name, self.entry(name).await?.kind())),
        }
    }

    async fn locate(&self, name: &TableName) -> Result<Option<(EntryKind, Location)>> {
        if !is_one_folder(&name.database) || !is_one_folder(&name.table) {
            return Ok(None);
        }
        let folder = self.place(EntryKind::Table, name);
        if holds_table(&folder).await? {
            return Ok(Some((EntryKind::Table, folder)));
        }
        self.definition_file(name).await
    }

    /// Where a new entry goes, if its name is valid and free.
    async fn free(&self, kind: EntryKind, name: &TableName) -> Result<Location> {
        self.check_free(kind, name).await?;
        Ok(self.place(kind, name))
    }

    async fn delete_table(&self, name: &TableName) -> Result<()> {
        delete_table_at(&self.environment, name, self.place(EntryKind::Table, name)).await
    }

    async fn define(
        &self,
        kind: EntryKind,
        name: &TableName,
        definition: &(impl serde::Serialize + Sync),
    ) -> Result<()> {
        let file = self.free(kind, name).await?;
        let created = file.write_new(files::encode(&file, definition)?).await?;
        created.then_some(()).ok_or_else(|| kind.exists(name))
    }
}

#[async_trait]
impl Catalog for FileSystemCatalog {
    fn environment(&self) -> &Arc<Environment> {
        &self.environment
    }

    fn options(&self) -> &Options {
        &self.options
    }

    async fn databases(&self) -> Result<Vec<String>> {
        let folders = self.warehouse.list().await?.folders;
        let names = folders
            .iter()
            .filter_map(|folder| folder.name().strip_suffix(DATABASE_SUFFIX))
            .chain([self.default_database()]);
        Ok(names.sorted().dedup().map(str::to_owned).collect())
    }

    async fn find_database(&self, name: &str) -> Result<Option<Options>> {
        if !self.databases().await?.iter().any(|found| found == name) {
            return Ok(None);
        }
        let file: Option<DatabaseFile> =
            files::read(&self.folder(name).child(DATABASE_FILE)).await?;
        Ok(Some(file.unwrap_or_default().properties))
    }

    async fn create_database(&self, name: &str, properties: Options) -> Result<()> {
        check_new_name("a database", name)?;
        let file = self.folder(name).child(DATABASE_FILE);
        let content = encode_properties(&file, properties)?;
        // The file also keeps an empty database alive in a store that has no folders.
        let is_free = name != SYSTEM_DATABASE && self.find_database(name).await?.is_none();
        if is_free && file.write_new(content).await? {
            return Ok(());
        }
        Err(CatalogError::DatabaseExists(name.into()).into())
    }

    async fn alter_database(&self, name: &str, set: Options, remove: &[String]) -> Result<()> {
        let mut properties = self.database(name).await?;
        properties.retain(|key, _| !remove.contains(key));
        properties.extend((*set).clone());
        let file = self.folder(name).child(DATABASE_FILE);
        file.replace(encode_properties(&file, properties)?).await
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        let entries = self.entries(name).await?;
        if !cascade {
            // Files that are no table's count too: another engine may have put them there.
            let held = match entries.first() {
                Some((entry, _)) => Some(entry.clone()),
                None => first_foreign_file(&self.folder(name)).await?,
            };
            if let Some(first) = held {
                let name = name.into();
                return Err(CatalogError::DatabaseNotEmpty { name, first }.into());
            }
        }
        for (entry, kind) in entries {
            if kind == EntryKind::Table {
                self.delete_table(&TableName::new(name, entry)).await?;
            }
        }
        self.folder(name).delete_folder().await
    }

    async fn entries(&self, database: &str) -> Result<Vec<(String, EntryKind)>> {
        self.database(database).await?;
        let listing = self.folder(database).list().await?;
        let tables = listing.folders.into_iter().map(|folder| async move {
            let is_table = holds_table(&folder).await?;
            Ok(is_table.then(|| (folder.name().to_owned(), EntryKind::Table)))
        });
        let tables = concurrently(tables).await?.into_iter().flatten();
        let others = listing.files.iter();
        let others = others.filter_map(|file| files::entry_of(&file.location));
        // Java may give a table the name of a view, which it can't see. The table wins.
        let entries = tables.chain(others).sorted();
        Ok(entries.dedup_by(|a, b| a.0 == b.0).collect())
    }

    async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        if !is_one_folder(&name.database) || !is_one_folder(&name.table) {
            return Ok(None);
        }
        let folder = self.place(EntryKind::Table, name);
        if let Some(table) = open_table_at(&self.environment, name, folder).await? {
            return Ok(Some(Entry::Table(table)));
        }
        Ok(match self.definition_file(name).await? {
            Some((EntryKind::View, file)) => files::read(&file).await?.map(Entry::View),
            Some((_, file)) => files::read(&file).await?.map(Entry::External),
            None => None,
        })
    }

    async fn kind_of(&self, name: &TableName) -> Result<Option<EntryKind>> {
        Ok(self.locate(name).await?.map(|(kind, _)| kind))
    }

    async fn create_table(&self, name: &TableName, definition: TableSchema) -> Result<Table> {
        let folder = self.free(EntryKind::Table, name).await?;
        let definition = with_table_defaults(&self.options, definition);
        let definition = without_own_path(&self.environment, &folder, definition)?;
        create_table_at(&self.environment, name, folder, definition).await
    }

    async fn alter_table(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table> {
        alter_in_folder(table, changes).await
    }

    async fn create_view(&self, name: &TableName, view: &View, replace: bool) -> Result<()> {
        match self.locate(name).await? {
            Some((EntryKind::View, file)) if replace => {
                file.replace(files::encode(&file, view)?).await
            }
            _ => self.define(EntryKind::View, name, view).await,
        }
    }

    async fn create_external_table(&self, name: &TableName, table: &ExternalTable) -> Result<()> {
        self.define(EntryKind::External, name, table).await
    }

    async fn rename(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()> {
        let source = self.existing(kind, from).await?;
        let target = self.free(kind, to).await?;
        if kind == EntryKind::Table {
            return source.move_folder(&target).await;
        }
        if !target.write_new(source.read().await?).await? {
            return Err(kind.exists(to));
        }
        source.delete().await
    }

    async fn replace(&self, kind: EntryKind, old: &TableName, new: &TableName) -> Result<()> {
        let (target, source) = (
            self.existing(kind, old).await?,
            self.place(EntryKind::Table, new),
        );
        if kind == EntryKind::Table && source.exchange_folder(&target).await? {
            return self.delete_table(new).await;
        }
        self.remove(kind, old).await?;
        self.rename(EntryKind::Table, new, old).await
    }

    async fn remove(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        let place = self.existing(kind, name).await?;
        match kind {
            EntryKind::Table => self.delete_table(name).await,
            _ => place.delete().await,
        }
    }
}

fn encode_properties(file: &Location, properties: Options) -> Result<Vec<u8>> {
    if properties.contains_key("location") {
        return Err(CatalogError::DatabaseLocation.into());
    }
    files::encode(file, &DatabaseFile { properties })
}

async fn first_foreign_file(database: &Location) -> Result<Option<String>> {
    let files = database.list_all().await?;
    let mut locations = files.iter().map(|file| &file.location);
    let foreign = locations.find(|it| it.name() != DATABASE_FILE && !it.name().starts_with('.'));
    Ok(foreign.map(Location::to_string))
}
