//! Gravitino's metalakes. One is declared like a catalog, but stands for all of its Paimon catalogs.
//!
//! They are asked for when catalogs are listed, or a name is unknown. A catalog of the session
//! hides one of the same name.

use super::{Catalogs, NamedCatalog};
use crate::Result;

impl NamedCatalog {
    pub(crate) fn is_metalake(&self) -> bool {
        let options = self.options();
        options.get("metastore").is_some_and(|it| it == "gravitino")
            && !options.contains_key("catalog")
    }

    /// The names of a metalake's Paimon catalogs.
    pub(crate) async fn members(&self) -> Result<Vec<String>> {
        Ok(paimon_catalogs::catalogs_of_metalake(&self.resolved_options()?).await?)
    }
}

impl Catalogs {
    pub(crate) fn has_metalake(&self, name: &str) -> bool {
        self.0.read().metalakes.contains_key(name)
    }

    /// Adds the catalogs that the metalakes have now.
    pub(super) async fn discover(&self) -> Result<()> {
        let metalakes = self.0.read().metalakes.clone();
        for (name, metalake) in metalakes {
            for member in metalake.members().await? {
                let mut options = metalake.options().clone();
                options.set("catalog", &member);
                let mut catalog = metalake.clone().with_options(options);
                (catalog.metalake, catalog.is_declared) = (Some(name.clone()), true);
                self.0.write().catalogs.entry(member).or_insert(catalog);
            }
        }
        Ok(())
    }

    /// Its catalogs go with it, but for the current one.
    pub(crate) fn remove_metalake(&self, name: &str) {
        let state = &mut *self.0.write();
        state.metalakes.remove(name);
        let current = &state.current.0;
        let catalogs = &mut state.catalogs;
        catalogs.retain(|own, catalog| own == current || catalog.metalake.as_deref() != Some(name));
    }
}
