//! Keeps a remote client to the tables of its catalogs.
//!
//! Every path is opened by an [`Environment`], so that is where paths are stopped. Behind a fence, a
//! statement's environment and a catalog's reach nothing, and a table's reaches only its folder and
//! the external paths of its stored definition. A client can therefore store no definition that
//! names a path.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use paimon_core::catalog::{
    Catalog, CatalogError, Entry, EntryKind, ExternalTable, FilesKind, SchemaChange, View,
};
use paimon_core::{Environment, Error, Result, Table, TableName};
use paimon_format::options::DATA_FILE_EXTERNAL_PATHS;
use paimon_format::{Options, TableSchema};

use super::Catalogs;

#[derive(Clone, Debug)]
pub(crate) struct Fence {
    /// `None` for all.
    pub databases: Option<Arc<BTreeSet<String>>>,
}

impl Fence {
    fn covers(&self, database: &str) -> bool {
        (self.databases.as_ref()).is_none_or(|names| names.contains(database))
    }
}

impl Catalogs {
    /// Moves to one of the fence's databases, if the current one is not.
    pub(crate) fn raise(&self, fence: Fence) {
        let mut state = self.0.write();
        if !fence.covers(&state.current.1)
            && let Some(first) = fence.databases.as_ref().and_then(|names| names.first())
        {
            state.current.1.clone_from(first);
        }
        state.fence = Some(fence);
    }

    fn is_fenced(&self) -> bool {
        self.0.read().fence.is_some()
    }

    /// `what` completes "remote SQL may not".
    pub(crate) fn check_unfenced(&self, what: &str) -> crate::Result<()> {
        match self.is_fenced() {
            true => Err(forbidden(what).into()),
            false => Ok(()),
        }
    }

    /// Behind a fence, refuses the options that name a path.
    pub(crate) fn check_keys<'a>(
        &self,
        keys: impl IntoIterator<Item = &'a String>,
    ) -> crate::Result<()> {
        match self.is_fenced() {
            true => Ok(check_keys(keys)?),
            false => Ok(()),
        }
    }

    /// Behind a fence, the environment reaches only these folders.
    pub(crate) fn reaching(
        &self,
        environment: &Arc<Environment>,
        folders: &[String],
    ) -> Arc<Environment> {
        match self.is_fenced() {
            true => environment.fenced(folders),
            false => environment.clone(),
        }
    }

    pub(super) fn behind_fence(&self, inner: Arc<dyn Catalog>) -> Arc<dyn Catalog> {
        let Some(fence) = self.0.read().fence.clone() else {
            return inner;
        };
        Arc::new(Fenced {
            environment: inner.environment().fenced(&[]),
            no_options: Options::default(),
            inner,
            fence,
        })
    }
}

fn forbidden(what: &str) -> Error {
    let reason =
        format!("remote SQL may not {what}, unless the server is started with --unconfined");
    CatalogError::Forbidden(reason).into()
}

fn check_keys<'a>(keys: impl IntoIterator<Item = &'a String>) -> Result<()> {
    // SET may put a table's name before the key.
    let names_path = |key: &&String| {
        matches!(key.as_str(), "path" | "location") || key.ends_with(DATA_FILE_EXTERNAL_PATHS.key())
    };
    match keys.into_iter().find(names_path) {
        Some(key) => Err(forbidden(&format!("set the option '{key}'"))),
        None => Ok(()),
    }
}

fn fenced(table: Table) -> Result<Table> {
    let mut folders = table.options().read(&DATA_FILE_EXTERNAL_PATHS)?;
    folders.push(table.location().to_string());
    Ok(table.with_environment(table.environment().fenced(&folders)))
}

#[derive(Debug)]
struct Fenced {
    inner: Arc<dyn Catalog>,
    fence: Fence,
    environment: Arc<Environment>,
    no_options: Options,
}

impl Fenced {
    /// The catalog, for work in this database.
    fn at(&self, database: &str) -> Result<&dyn Catalog> {
        if self.fence.covers(database) {
            return Ok(&*self.inner);
        }
        let reason = format!("this token does not cover database `{database}`");
        Err(CatalogError::Forbidden(reason).into())
    }
}

#[async_trait]
impl Catalog for Fenced {
    fn environment(&self) -> &Arc<Environment> {
        &self.environment
    }

    fn options(&self) -> &Options {
        &self.no_options
    }

    fn default_database(&self) -> &str {
        self.inner.default_database()
    }

    fn matches_any_case(&self) -> bool {
        self.inner.matches_any_case()
    }

    async fn databases(&self) -> Result<Vec<String>> {
        let mut names = self.inner.databases().await?;
        names.retain(|name| self.fence.covers(name));
        Ok(names)
    }

    async fn find_database(&self, name: &str) -> Result<Option<Options>> {
        self.at(name)?.find_database(name).await
    }

    async fn create_database(&self, name: &str, properties: Options) -> Result<()> {
        check_keys(properties.keys())?;
        self.at(name)?.create_database(name, properties).await
    }

    async fn alter_database(&self, name: &str, set: Options, remove: &[String]) -> Result<()> {
        check_keys(set.keys())?;
        self.at(name)?.alter_database(name, set, remove).await
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        self.at(name)?.drop_database(name, cascade).await
    }

    async fn entries(&self, database: &str) -> Result<Vec<(String, EntryKind)>> {
        self.at(database)?.entries(database).await
    }

    async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        // No error, since `sys` and `information_schema` are looked for in the catalog first.
        if super::built_in_tables(&name.database).is_some() && !self.fence.covers(&name.database) {
            return Ok(None);
        }
        Ok(match self.at(&name.database)?.find(name).await? {
            Some(Entry::Table(table)) => Some(Entry::Table(fenced(table)?)),
            other => other,
        })
    }

    async fn kind_of(&self, name: &TableName) -> Result<Option<EntryKind>> {
        self.at(&name.database)?.kind_of(name).await
    }

    async fn create_table(&self, name: &TableName, definition: TableSchema) -> Result<Table> {
        check_keys(definition.options.keys())?;
        let catalog = self.at(&name.database)?;
        fenced(catalog.create_table(name, definition).await?)
    }

    async fn alter_table(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table> {
        for change in changes {
            if let SchemaChange::SetOption { key, .. } = change {
                check_keys([key])?;
            }
        }
        let catalog = self.at(&table.name().database)?;
        let changed = catalog.alter_table(table, changes).await?;
        Ok(changed.with_environment(table.environment().clone()))
    }

    async fn create_view(&self, name: &TableName, view: &View, replace: bool) -> Result<()> {
        let catalog = self.at(&name.database)?;
        catalog.create_view(name, view, replace).await
    }

    async fn create_external_table(&self, _: &TableName, _: &ExternalTable) -> Result<()> {
        Err(forbidden("define an external table"))
    }

    async fn create_files_table(
        &self,
        name: &TableName,
        kind: FilesKind,
        definition: TableSchema,
    ) -> Result<()> {
        check_keys(definition.options.keys())?;
        let catalog = self.at(&name.database)?;
        catalog.create_files_table(name, kind, definition).await
    }

    async fn rename(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()> {
        self.at(&to.database)?;
        self.at(&from.database)?.rename(kind, from, to).await
    }

    async fn remove(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        self.at(&name.database)?.remove(kind, name).await
    }

    async fn replace(&self, kind: EntryKind, old: &TableName, new: &TableName) -> Result<()> {
        self.at(&new.database)?;
        self.at(&old.database)?.replace(kind, old, new).await
    }

    async fn open_external(&self, name: &TableName, external: &ExternalTable) -> Result<Table> {
        let catalog = self.at(&name.database)?;
        fenced(catalog.open_external(name, external).await?)
    }

    async fn repair(&self, table: &Table) -> Result<bool> {
        self.at(&table.name().database)?.repair(table).await
    }
}
