//! Clients of the REST, JDBC, Hive and Gravitino catalogs.
//!
//! This crate is internal to paimon-sql, and its API may change in any release.

use std::sync::Arc;

use paimon_core::catalog::{Catalog, CatalogError, FileSystemCatalog};
use paimon_core::{Environment, Result};
use paimon_format::Options;

/// Opens the catalog that Paimon's catalog options describe, and fails if it can't be reached.
pub async fn open(environment: Arc<Environment>, options: Options) -> Result<Arc<dyn Catalog>> {
    let environment = Arc::new(environment.with_options(&options));
    let metastore = options.get("metastore").cloned();
    match metastore.as_deref().unwrap_or("filesystem") {
        "filesystem" => Ok(Arc::new(FileSystemCatalog::new(environment, options)?)),

        #[cfg(not(feature = "jdbc"))]
        "jdbc" => Err(CatalogError::FeatureOff("jdbc").into()),

        #[cfg(not(feature = "hive"))]
        "hive" => Err(CatalogError::FeatureOff("hive").into()),

        other => Err(CatalogError::UnknownMetastore(other.into()).into()),
    }
}
