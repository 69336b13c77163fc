//! A catalog as a session knows it. It is opened at its first use, so that one which is down
//! fails only the statements that need it.

use std::sync::Arc;

use paimon_catalogs::CatalogSource;
use paimon_core::Environment;
use paimon_core::catalog::{Catalog, CatalogError};
use paimon_format::Options;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::NameError;
use crate::Result;

/// The type of Flink's catalogs that last for a session. Here one is a temporary folder.
const IN_MEMORY: &str = "generic_in_memory";

#[derive(Clone)]
pub(crate) struct NamedCatalog {
    options: Options,
    opened: Arc<OnceCell<Arc<dyn Catalog>>>,
    scratch: Arc<OnceCell<TempDir>>,
    pub comment: Option<String>,
    /// Whether `CREATE CATALOG` made it, and not the opening of the session.
    pub is_declared: bool,
    /// The metalake in which it was found.
    pub(super) metalake: Option<String>,
    /// The options, as configured, that may name environment variables. Those of a statement may
    /// not, since its author need not own the process.
    configured: Options,
}

impl NamedCatalog {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            opened: Arc::default(),
            scratch: Arc::default(),
            comment: None,
            is_declared: false,
            metalake: None,
            configured: Options::default(),
        }
    }

    pub(super) fn in_memory(default_database: &str) -> Self {
        let options = [("type", IN_MEMORY), ("default-database", default_database)];
        Self::new(Options::from_iter(options))
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(super) fn configured(options: Options) -> Self {
        Self {
            configured: options.clone(),
            ..Self::new(options)
        }
    }

    /// With each configured `${env:NAME}` replaced.
    pub(super) fn resolved_options(&self) -> Result<Options> {
        let mut options = self.options.clone();
        for (key, value) in options.iter_mut() {
            if self.configured.get(key) == Some(value) {
                *value = with_variables(key, value)?;
            }
        }
        Ok(options)
    }

    /// The same name for the catalog that other options describe.
    pub(crate) fn with_options(self, options: Options) -> Self {
        Self {
            options,
            opened: Arc::default(),
            ..self
        }
    }

    pub(crate) fn if_open(&self) -> Option<&Arc<dyn Catalog>> {
        self.opened.get()
    }

    /// Opens the catalog for as long as the session has it, without keeping it or the environment.
    pub(super) fn source(&self, name: &str, environment: &Arc<Environment>) -> CatalogSource {
        let (opened, environment) = (Arc::downgrade(&self.opened), Arc::downgrade(environment));
        let options = self.resolved_options().map_err(|cause| cause.to_string());
        let name = name.to_owned();
        Arc::new(move || {
            let parts = opened.upgrade().zip(environment.upgrade());
            let dropped = CatalogError::Unsupported(format!("catalog `{name}` has been dropped"));
            let options = options.clone().map_err(CatalogError::Unsupported);
            Box::pin(async move {
                let options = options?;
                let (opened, environment) = parts.ok_or(dropped)?;
                let open = || paimon_catalogs::open(environment, options);
                opened.get_or_try_init(open).await.cloned()
            })
        })
    }

    pub(crate) async fn open(&self, environment: Arc<Environment>) -> Result<Arc<dyn Catalog>> {
        let opened = self.opened.get_or_try_init(|| self.open_anew(environment));
        Ok(opened.await?.clone())
    }

    async fn open_anew(&self, environment: Arc<Environment>) -> Result<Arc<dyn Catalog>> {
        let mut options = self.resolved_options()?;
        match self.options.get("type").map(String::as_str) {
            None | Some("paimon") => {}
            Some(IN_MEMORY) => {
                let make = || async { tempfile::Builder::new().prefix("paimon-sql-").tempdir() };
                let folder = self.scratch.get_or_try_init(make).await;
                options.retain(|key, _| key == "default-database");
                options.set(
                    "warehouse",
                    folder.map_err(NameError::Scratch)?.path().display(),
                );
            }
            Some(other) => return Err(NameError::CatalogType(other.into()).into()),
        }
        Ok(paimon_catalogs::open(environment, options).await?)
    }
}

fn with_variables(key: &str, mut text: &str) -> Result<String> {
    let mut resolved = String::new();
    while let Some((before, rest)) = text.split_once("${env:")
        && let Some((variable, after)) = rest.split_once('}')
    {
        let value = std::env::var(variable).map_err(|_| NameError::UnsetVariable {
            key: key.into(),
            variable: variable.into(),
        })?;
        resolved.extend([before, &value]);
        text = after;
    }
    Ok(resolved + text)
}
