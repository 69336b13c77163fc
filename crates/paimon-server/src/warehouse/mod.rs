//! The catalog that is served: a warehouse's files, and the store that names them.
//!
//! A new table lies where a filesystem catalog would put it, if that folder is free, and never
//! moves. The environment resolves no path outside the warehouse, whoever names it: a request, a
//! table's option or a manifest.

mod history;
mod tables;

use std::path::PathBuf;
use std::sync::Arc;

use paimon_core::catalog::{
    self, Catalog, CatalogError, EntryKind, FileSystemCatalog, SYSTEM_DATABASE, View,
    check_new_name, delete_table_at,
};
use paimon_core::storage::Location;
use paimon_core::{Environment, TableName};
use paimon_format::Options;
use ring::digest::{SHA256, digest};

pub(crate) use self::history::Branch;
use crate::store::{Database, Entry, Kind, Store};
use crate::{Error, Result};

const STORE_FILE: &str = "paimon-catalog.sqlite";
/// A drop that has not ended after this long has lost its server.
const ABANDONED_MILLIS: i64 = 3_600_000;

pub(crate) struct Warehouse {
    pub environment: Arc<Environment>,
    pub root: Location,
    pub store: Store,
    options: Options,
}

impl Warehouse {
    pub(crate) async fn open(
        environment: Environment,
        options: Options,
        store: Option<&str>,
    ) -> Result<Self> {
        if options
            .get("metastore")
            .is_some_and(|it| it != "filesystem")
        {
            let reason = "the server is a catalog of its own; leave 'metastore' out";
            return Err(Error::Invalid(reason.into()));
        }
        let uri = options.get("warehouse").ok_or(CatalogError::NoWarehouse)?;
        let environment = environment.with_options(&options);
        let root = environment.locate(uri)?;
        let environment = Arc::new(environment.confined_to(&root));
        let files = FileSystemCatalog::new(environment.clone(), options.clone())?;
        let store = open_store(&root, store).await?;
        root.create_folder().await?;
        let warehouse = Self {
            environment,
            root,
            store,
            options,
        };
        warehouse
            .add_database(files.default_database(), Options::default())
            .await?;
        Ok(warehouse)
    }

    fn now(&self) -> i64 {
        self.environment.now_millis()
    }

    pub(crate) fn database_folder(&self, name: &str) -> Location {
        self.root.child(format!("{name}.db"))
    }

    /// False if the name is taken.
    pub(crate) async fn add_database(&self, name: &str, options: Options) -> Result<bool> {
        check_new_name("a database", name)?;
        check_properties(&options)?;
        let database = Database {
            name: name.into(),
            id: self.environment.new_uuid().to_string(),
            options,
            created_at: self.now(),
            updated_at: self.now(),
        };
        Ok(name != SYSTEM_DATABASE && self.store.add_database(&database).await?)
    }

    /// Gives the properties from before the change.
    pub(crate) async fn alter_database(
        &self,
        name: &str,
        set: &Options,
        remove: &[String],
    ) -> Result<Options> {
        check_properties(set)?;
        loop {
            let old = self.store.database(name).await?;
            let kept = old.options.iter().filter(|(key, _)| !remove.contains(key));
            let options = kept.chain(set.iter()).collect();
            if self.store.set_options(&old, &options, self.now()).await? {
                return Ok(old.options);
            }
        }
    }

    /// Drops the database's tables too. Other files in its folder stay.
    pub(crate) async fn drop_database(&self, name: &str) -> Result<()> {
        self.store.database(name).await?;
        while !self.store.remove_database(name).await? {
            for entry in self.store.entries(Some(name)).await? {
                self.remove(&entry).await?;
            }
        }
        if let Some(folder) = self.database_folder(name).on_disk() {
            // This fails, as it should, if anything is left there.
            let _ = tokio::fs::remove_dir(folder).await;
        }
        Ok(())
    }

    fn new_entry(&self, name: &TableName, kind: Kind, definition: String) -> Result<Entry> {
        check_new_name(entry_kind(kind), &name.table)?;
        Ok(Entry {
            id: self.environment.new_uuid().to_string(),
            name: name.clone(),
            kind,
            folder: String::new(),
            owns_folder: false,
            definition,
            created_at: self.now(),
            updated_at: self.now(),
        })
    }

    /// Adds an entry that needs no files made.
    async fn add(&self, entry: &Entry) -> Result<()> {
        match self.store.reserve(entry).await? {
            Some(reservation) => Ok(reservation.commit().await?),
            None => Err(self.conflict(entry).await),
        }
    }

    /// Why an entry could not be reserved.
    async fn conflict(&self, entry: &Entry) -> Error {
        match self.store.entry(&entry.name).await {
            Ok(Some(found)) => entry_kind(found.kind).exists(&entry.name).into(),
            Ok(None) => Error::AlreadyRegistered(self.root.child(&entry.folder).to_string()),
            Err(error) => error,
        }
    }

    pub(crate) async fn create_view(&self, name: &TableName, view: &View) -> Result<()> {
        self.add(&self.new_entry(name, Kind::View, serde_json::to_string(view)?)?)
            .await
    }

    /// False if the entry has changed since it was read.
    pub(crate) async fn redefine(
        &self,
        entry: &Entry,
        definition: &(impl serde::Serialize + Sync),
    ) -> Result<bool> {
        self.store
            .redefine(entry, &serde_json::to_string(definition)?, self.now())
            .await
    }

    pub(crate) async fn rename(&self, entry: &Entry, to: &TableName) -> Result<()> {
        check_new_name(entry_kind(entry.kind), &to.table)?;
        self.store.database(&to.database).await?;
        if entry.name != *to && self.store.rename(entry, Some(to), self.now()).await? {
            return Ok(());
        }
        Err(match self.store.entry(to).await? {
            Some(found) => entry_kind(found.kind).exists(to).into(),
            None => unknown_entry(&entry.name),
        })
    }

    /// The name goes first, so that nobody sees half a table. False if it has just gone.
    pub(crate) async fn remove(&self, entry: &Entry) -> Result<bool> {
        let is_ours = self.store.rename(entry, None, self.now()).await?;
        if is_ours {
            self.delete(entry).await?;
        }
        Ok(is_ours)
    }

    async fn delete(&self, entry: &Entry) -> Result<()> {
        if entry.owns_folder {
            let folder = self.folder(&entry.folder).await?;
            if entry.kind == Kind::Paimon {
                // It fails on files outside the warehouse, which are left where they are.
                let deleted = delete_table_at(&self.environment, &entry.name, folder.clone());
                if let Err(error) = deleted.await {
                    tracing::warn!(%error, "only the folder of a dropped table is deleted");
                }
            }
            folder.delete_folder().await?;
        }
        self.store.forget(entry).await
    }

    /// Deletes the files of tables whose drop was cut short.
    pub(crate) async fn finish_drops(&self) {
        let finish = async {
            let now = self.now();
            for entry in self
                .store
                .claim_dropped(now - ABANDONED_MILLIS, now)
                .await?
            {
                self.delete(&entry).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = finish.await {
            tracing::warn!(%error, "the files of a dropped table are still there");
        }
    }

    /// A folder of the warehouse, unless a link leads out of it on the way there.
    async fn folder(&self, relative: &str) -> Result<Location> {
        let folder = self.root.child(relative);
        folder.path()?;
        if let Some((root, path)) = self.root.on_disk().zip(folder.on_disk()) {
            let stays_inside = move || {
                let real = path.ancestors().find_map(|it| it.canonicalize().ok());
                real.zip(root.canonicalize().ok())
                    .is_some_and(|(real, root)| real.starts_with(root))
            };
            let stays_inside = tokio::task::spawn_blocking(stays_inside).await;
            if !stays_inside.map_err(paimon_core::Error::from)? {
                return Err(Error::OutsideWarehouse(folder.to_string()));
            }
        }
        Ok(folder)
    }

    /// A client's path, relative to the warehouse.
    async fn relative(&self, uri: &str) -> Result<String> {
        let outside = || Error::OutsideWarehouse(uri.into());
        let location = self
            .environment
            .locate(uri)
            .map_err(|_| outside())?
            .to_string();
        let root = format!("{}/", self.root.to_string().trim_end_matches('/'));
        let relative = location
            .strip_prefix(&root)
            .filter(|it| !it.is_empty())
            .ok_or_else(outside)?;
        self.folder(relative).await.map_err(|_| outside())?;
        Ok(relative.into())
    }

    /// Registers the databases, tables and views that a filesystem catalog finds in the warehouse,
    /// and the store lacks. Tells what it did, and what it had to leave out.
    pub(crate) async fn register_all(&self) -> Result<Vec<String>> {
        let files = FileSystemCatalog::new(self.environment.clone(), self.options.clone())?;
        let known = self.store.entries(None).await?;
        let known: std::collections::HashSet<_> = known.iter().map(|it| &it.folder).collect();
        let (mut notes, mut count) = (Vec::new(), 0);
        for database in files.databases().await? {
            for (table, kind) in files.entries(&database).await? {
                let name = TableName::new(&database, table);
                let folder = format!("{database}.db/{}", name.table);
                let is_known = match kind {
                    EntryKind::Table => known.contains(&folder),
                    _ => self.store.entry(&name).await?.is_some(),
                };
                if is_known {
                    continue;
                }
                match self.adopt(&files, &name).await {
                    Ok(()) => count += 1,
                    Err(error) => notes.push(format!("`{name}` is not registered: {error}")),
                }
            }
        }
        notes.push(format!(
            "registered {count} more of the warehouse's tables and views"
        ));
        Ok(notes)
    }

    async fn adopt(&self, files: &FileSystemCatalog, name: &TableName) -> Result<()> {
        self.add_database(&name.database, files.database(&name.database).await?)
            .await?;
        match files.entry(name).await? {
            catalog::Entry::Table(table) => {
                self.register(name, &table.location().to_string()).await
            }
            catalog::Entry::View(view) => self.create_view(name, &view).await,
            _ => Err(Error::Invalid(
                "it is external; create it again through the server".into(),
            )),
        }
    }
}

async fn open_store(root: &Location, place: Option<&str>) -> Result<Store> {
    let uri = root.to_string();
    if let Some(place) = place {
        return Store::open(place, &uri).await;
    }
    if let Some(folder) = root.on_disk() {
        // Such a store moves with its warehouse.
        return Store::open(&folder.join(STORE_FILE).to_string_lossy(), "around it").await;
    }
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let no_home = || Error::Invalid("there is no home folder for the store; give --store".into());
    let hash = digest(&SHA256, uri.as_bytes());
    let hash: String = hash
        .as_ref()
        .iter()
        .take(8)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let file = state
        .ok_or_else(no_home)?
        .join("paimon-sql")
        .join(hash)
        .join(STORE_FILE);
    Store::open(&file.to_string_lossy(), &uri).await
}

fn check_properties(options: &Options) -> Result<(), CatalogError> {
    match options.contains_key("location") {
        true => Err(CatalogError::DatabaseLocation),
        false => Ok(()),
    }
}

fn entry_kind(kind: Kind) -> EntryKind {
    match kind {
        Kind::Paimon => EntryKind::Table,
        Kind::Files => EntryKind::Format,
        Kind::View => EntryKind::View,
    }
}

pub(crate) fn unknown_entry(name: &TableName) -> Error {
    let (name, suggestion) = (name.clone(), String::new());
    CatalogError::UnknownEntry { name, suggestion }.into()
}
