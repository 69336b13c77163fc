//! What names mean in a session: its catalogs, its current database and its temporary objects.
//!
//! A temporary table or view hides the lasting one of its name. Nothing that a catalog holds is
//! cached, so each statement sees what other processes have done.

mod any_case;
mod columns;
mod error;
mod fence;
mod format_table;
mod information_schema;
mod lookup;
mod metalakes;
mod named;
mod objects;
mod provider;
mod pvfs;
mod types;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use flink_sql::ast::Name;
use flink_sql::quote_identifier;
use paimon_core::catalog::Catalog;
use paimon_core::near::suggestion;
use paimon_core::{Environment, TableName};
use paimon_format::Options;
use parking_lot::RwLock;

pub(crate) use self::any_case::{AnyCase, names_within};
pub(crate) use self::columns::{Column, Columns, Source, Watermark, is_column_option};
pub(crate) use self::error::NameError;
pub(crate) use self::fence::Fence;
pub(crate) use self::format_table::as_connector;
pub(crate) use self::lookup::{Entry, branch_of, built_in_tables};
pub(crate) use self::named::NamedCatalog;
pub(crate) use self::objects::{Temporary, TemporaryKind};
pub use self::provider::PaimonCatalog;
pub(crate) use self::types::{field_of_arrow, paimon_type, type_text};
use crate::Result;

/// The name of the catalog that a session opens with.
const FIRST_CATALOG: &str = "paimon";
/// Where Flink's sessions start. The catalog is made when a statement first names it.
const FLINK_CATALOG: &str = "default_catalog";
const FLINK_DATABASE: &str = "default_database";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FullName {
    pub catalog: String,
    pub database: String,
    pub object: String,
}

impl FullName {
    pub(crate) fn table_name(&self) -> TableName {
        TableName::new(&self.database, &self.object)
    }

    pub(crate) fn sibling(&self, object: impl Into<String>) -> Self {
        Self {
            object: object.into(),
            ..self.clone()
        }
    }

    pub(crate) fn to_name(&self) -> Name {
        Name {
            qualifiers: vec![self.catalog.clone(), self.database.clone()],
            object: self.object.clone(),
        }
    }
}

/// Prints the name as SQL.
impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.catalog, &self.database, &self.object];
        f.write_str(&parts.map(|part| quote_identifier(part)).join("."))
    }
}

pub struct Catalogs(RwLock<State>);

#[derive(Clone)]
struct State {
    environment: Arc<Environment>,
    metalakes: BTreeMap<String, NamedCatalog>,
    catalogs: BTreeMap<String, NamedCatalog>,
    /// The current catalog and database.
    current: (String, String),
    /// The current database when the session opened.
    first_database: String,
    temporary: BTreeMap<FullName, Temporary>,
    fence: Option<Fence>,
}

impl Catalogs {
    pub(crate) async fn open(environment: Arc<Environment>, options: Options) -> Result<Self> {
        let first = NamedCatalog::new(options);
        let catalog = first.open(environment.clone()).await?;
        let current = (FIRST_CATALOG.into(), catalog.default_database().into());
        let state = State {
            metalakes: BTreeMap::new(),
            environment,
            catalogs: [(FIRST_CATALOG.into(), first)].into(),
            first_database: catalog.default_database().into(),
            current,
            temporary: BTreeMap::new(),
            fence: None,
        };
        state.mount_catalogs();
        Ok(Self(state.into()))
    }

    pub(crate) fn fork(&self) -> Self {
        Self(self.0.read().clone().into())
    }

    /// In order.
    pub(crate) async fn names(&self) -> Result<Vec<String>> {
        self.discover().await?;
        Ok(self.0.read().catalogs.keys().cloned().collect())
    }

    pub(crate) async fn named(&self, name: &str) -> Result<NamedCatalog> {
        if name == FLINK_CATALOG {
            let catalogs = &mut self.0.write().catalogs;
            let entry = catalogs.entry(name.into());
            return Ok(entry
                .or_insert_with(|| NamedCatalog::in_memory(FLINK_DATABASE))
                .clone());
        }
        if !self.0.read().catalogs.contains_key(name) {
            self.discover().await?;
        }
        let catalogs = &self.0.read().catalogs;
        let unknown = || NameError::UnknownCatalog {
            name: name.into(),
            suggestion: suggestion(name, catalogs.keys()),
        };
        Ok(catalogs.get(name).cloned().ok_or_else(unknown)?)
    }

    /// Opens the catalog if this is its first use.
    pub(crate) async fn catalog(&self, name: &str) -> Result<Arc<dyn Catalog>> {
        Ok(self.behind_fence(self.unfenced(name).await?))
    }

    async fn unfenced(&self, name: &str) -> Result<Arc<dyn Catalog>> {
        let environment = self.0.read().environment.clone();
        self.named(name).await?.open(environment).await
    }

    /// With the stores of the current catalog.
    pub(crate) fn current_environment(&self) -> Arc<Environment> {
        let state = self.0.read();
        let current = state.catalogs.get(&state.current.0);
        let current = current.and_then(NamedCatalog::if_open);
        current
            .map_or(&state.environment, |it| it.environment())
            .clone()
    }

    /// Adds a catalog, or replaces the one of its name.
    pub(crate) fn put_catalog(&self, name: &str, catalog: NamedCatalog) {
        let mut state = self.0.write();
        match catalog.is_metalake() {
            true => state.metalakes.insert(name.into(), catalog),
            false => state.catalogs.insert(name.into(), catalog),
        };
        state.mount_catalogs();
    }

    /// Adds a catalog that the session is configured with, without opening it.
    pub(crate) fn configure(&self, name: &str, options: Options) -> Result<()> {
        if self.has_metalake(name) || self.0.read().catalogs.contains_key(name) {
            return Err(NameError::ConfiguredTwice(name.into()).into());
        }
        self.put_catalog(name, NamedCatalog::configured(options));
        Ok(())
    }

    pub(crate) fn remove_catalog(&self, name: &str) {
        let mut state = self.0.write();
        state.catalogs.remove(name);
        state.mount_catalogs();
        state.temporary.retain(|object, _| object.catalog != name);
    }

    /// The current catalog and database.
    pub(crate) fn current(&self) -> (String, String) {
        self.0.read().current.clone()
    }

    pub(crate) fn set_current(&self, catalog: &str, database: &str) {
        self.0.write().current = (catalog.into(), database.into());
    }

    /// Completes the name of a table or view from the current catalog and database.
    pub(crate) fn qualify(&self, name: &Name) -> Result<FullName> {
        let (catalog, database) = match &name.qualifiers[..] {
            [] => self.current(),
            [database] => (self.current().0, database.clone()),
            [catalog, database] => (catalog.clone(), database.clone()),
            _ => {
                return Err(NameError::TooManyParts(name.clone(), "catalog.database.table").into());
            }
        };
        let object = name.object.clone();
        Ok(self.as_first_made(FullName {
            catalog,
            database,
            object,
        }))
    }

    /// What a script for Flink makes before its first `USE`, it looks for where Flink starts.
    fn as_first_made(&self, name: FullName) -> FullName {
        if (&*name.catalog, &*name.database) != (FLINK_CATALOG, FLINK_DATABASE) {
            return name;
        }
        let state = self.0.read();
        let first = FullName {
            catalog: FIRST_CATALOG.into(),
            database: state.first_database.clone(),
            object: name.object.clone(),
        };
        match state.temporary.contains_key(&first) && !state.temporary.contains_key(&name) {
            true => first,
            false => name,
        }
    }

    /// The catalog and database that a database's name stands for.
    pub(crate) fn qualify_database(&self, name: &Name) -> Result<(String, String)> {
        match &name.qualifiers[..] {
            [] => Ok((self.current().0, name.object.clone())),
            [catalog] => Ok((catalog.clone(), name.object.clone())),
            _ => Err(NameError::TooManyParts(name.clone(), "catalog.database").into()),
        }
    }
}
