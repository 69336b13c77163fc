//! What is fixed when a session opens.

use std::fmt;
use std::sync::Arc;

use paimon_core::Environment;
use paimon_format::Options;
use parking_lot::RwLock;

use super::state::State;
use super::{Session, Shared, memory};
use crate::Result;
use crate::catalog::Catalogs;
use crate::write::PoolBudget;

/// Configures a [`Session`].
#[must_use]
pub struct SessionBuilder {
    warehouse: String,
    options: Options,
    catalogs: Vec<(String, Options)>,
    current_catalog: Option<String>,
    read_only: bool,
    stdout_reserved: bool,
    memory_limit: Option<usize>,
}

impl SessionBuilder {
    pub(super) fn new(warehouse: String) -> Self {
        Self {
            warehouse,
            options: Options::default(),
            catalogs: Vec::new(),
            current_catalog: None,
            read_only: false,
            stdout_reserved: false,
            memory_limit: None,
        }
    }

    /// Sets an option of the catalog, as `CREATE CATALOG … WITH (…)` would.
    pub fn option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.insert(key.into(), value.into());
        self
    }

    /// Adds a catalog, with the options of `CREATE CATALOG … WITH (…)`. It is opened at its first
    /// use, and `${env:NAME}` in a value then stands for that environment variable.
    pub fn catalog<K: Into<String>, V: Into<String>>(
        mut self,
        name: impl Into<String>,
        options: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.catalogs
            .push((name.into(), Options::from_iter(options)));
        self
    }

    /// Starts the session in this catalog, as `USE CATALOG` would.
    pub fn current_catalog(mut self, name: impl Into<String>) -> Self {
        self.current_catalog = Some(name.into());
        self
    }

    /// Refuses every statement that would change a warehouse or write a file.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    pub(crate) fn reserve_stdout(self, stdout_reserved: bool) -> Self {
        Self {
            stdout_reserved,
            ..self
        }
    }

    /// The bytes that sorts, joins, aggregations, merges and write buffers may hold before they spill or
    /// flush. By default, a share of the memory of the machine or container.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self {
            memory_limit: Some(bytes),
            ..self
        }
    }

    /// Opens the session. Nothing is written to the warehouse until a statement does so.
    pub async fn open(mut self) -> Result<Session> {
        let runtime = memory::runtime(self.memory_limit)?;
        let merges = PoolBudget::for_merges(&runtime.memory_pool);
        let environment = Arc::new(Environment::default().with_memory(merges));
        self.options.set("warehouse", self.warehouse);
        let state = State::new(runtime)?;
        let catalogs = Catalogs::open(environment.clone(), self.options).await?;
        for (name, options) in self.catalogs {
            catalogs.configure(&name, options)?;
        }
        if let Some(name) = self.current_catalog {
            let catalog = catalogs.catalog(&name).await?;
            catalogs.set_current(&name, catalog.default_database());
        }
        Ok(Session(Arc::new(Shared {
            catalogs,
            environment,
            read_only: self.read_only,
            stdout_reserved: self.stdout_reserved,
            statement_set: Default::default(),
            state: RwLock::new(state),
        })))
    }
}

/// Options may hold secrets.
impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder").finish_non_exhaustive()
    }
}
