//! A catalog as a session knows it. It is opened at its first use, so that one which is down
//! fails only the statements that need it.

use std::sync::Arc;

use paimon_core::Environment;
use paimon_core::catalog::Catalog;
use paimon_format::Options;
use tokio::sync::OnceCell;

use super::NameError;
use crate::Result;

#[derive(Clone)]
pub(crate) struct NamedCatalog {
    options: Options,
    opened: Arc<OnceCell<Arc<dyn Catalog>>>,
    pub comment: Option<String>,
    /// Whether `CREATE CATALOG` made it, and not the opening of the session.
    pub is_declared: bool,
}

impl NamedCatalog {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            opened: Arc::default(),
            comment: None,
            is_declared: false,
        }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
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

    pub(crate) async fn open(&self, environment: Arc<Environment>) -> Result<Arc<dyn Catalog>> {
        if let Some(other) = self.options.get("type").filter(|kind| *kind != "paimon") {
            return Err(NameError::CatalogType(other.clone()).into());
        }
        let open = || paimon_catalogs::open(environment, self.options.clone());
        Ok(self.opened.get_or_try_init(open).await?.clone())
    }
}
