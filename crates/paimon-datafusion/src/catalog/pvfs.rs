//! Makes `pvfs://catalog/…` stand for the files of a session's REST catalogs.

use std::sync::Arc;

use datafusion::object_store::ObjectStore;
use futures::future::{FutureExt, ready};
use paimon_catalogs::Pvfs;
use paimon_core::catalog::CatalogError;

use super::{Catalogs, State};
use crate::Result;

/// What a URI can't have as its host is escaped.
pub(super) fn root(catalog: &str) -> String {
    let escaped = catalog.bytes().map(|byte| match byte {
        b'-' | b'.' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    });
    format!("pvfs://{}", String::from_iter(escaped))
}

impl State {
    /// A catalog goes by its name in the session, and as in Java by its `warehouse`.
    pub(super) fn mount_catalogs(&self) {
        let served = self.catalogs.iter().filter(|(_, catalog)| {
            catalog
                .options()
                .get("metastore")
                .is_some_and(|kind| kind == "rest")
        });
        let by_warehouse = served
            .clone()
            .filter_map(|(_, catalog)| Some((catalog.options().get("warehouse")?, catalog)));
        for (name, catalog) in by_warehouse.chain(served) {
            let store = Pvfs::new(catalog.source(name, &self.environment));
            self.environment
                .register_store(&root(name), Arc::new(store));
        }
    }
}

impl Catalogs {
    /// The store keeps the catalog open for as long as it lives.
    pub(crate) async fn pvfs(&self, name: &str) -> Result<Arc<dyn ObjectStore>> {
        let catalog = self.catalog(name).await?;
        if catalog
            .options()
            .get("metastore")
            .is_none_or(|kind| kind != "rest")
        {
            let reason = format!("catalog `{name}` has no PVFS; only a REST catalog has");
            return Err(paimon_core::Error::from(CatalogError::Unsupported(reason)).into());
        }
        let source = move || ready(paimon_core::Result::Ok(catalog.clone())).boxed();
        Ok(Arc::new(Pvfs::new(Arc::new(source))))
    }
}
