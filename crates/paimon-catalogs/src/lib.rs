//! Clients of the REST, JDBC, Hive and Gravitino catalogs.
//!
//! This crate is internal to paimon-sql, and its API may change in any release.

mod pvfs;
pub mod rest;

use std::sync::Arc;

use paimon_core::catalog::{Catalog, CatalogError, FileSystemCatalog};
use paimon_core::{Environment, Result};
use paimon_format::Options;

pub use crate::pvfs::{CatalogSource, Pvfs};

/// Opens the catalog that Paimon's catalog options describe, and fails if it can't be reached.
pub async fn open(environment: Arc<Environment>, options: Options) -> Result<Arc<dyn Catalog>> {
    let environment = Arc::new(environment.with_options(&options));
    let metastore = options.get("metastore").cloned();
    match metastore.as_deref().unwrap_or("filesystem") {
        "filesystem" => Ok(Arc::new(FileSystemCatalog::new(environment, options)?)),

        "rest" => Ok(Arc::new(
            rest::RestCatalog::open(environment, options).await?,
        )),

        #[cfg(not(feature = "jdbc"))]
        "jdbc" => Err(CatalogError::FeatureOff("jdbc").into()),

        #[cfg(not(feature = "hive"))]
        "hive" => Err(CatalogError::FeatureOff("hive").into()),

        other => Err(CatalogError::UnknownMetastore(other.into()).into()),
    }
}
