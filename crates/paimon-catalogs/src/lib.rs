//! Clients of the REST, JDBC, Hive and Gravitino catalogs.
//!
//! This crate is internal to paimon-sql, and its API may change in any release.

mod common;
mod gravitino;
#[cfg(feature = "hive")]
mod hive;
#[cfg(feature = "jdbc")]
mod jdbc;
#[cfg(any(feature = "hive", feature = "jdbc"))]
mod listed;
mod pvfs;
pub mod rest;

use std::sync::Arc;

use paimon_core::catalog::{Catalog, CatalogError, FileSystemCatalog};
use paimon_core::{Environment, Result};
use paimon_format::Options;

pub use crate::gravitino::catalogs_of_metalake;
pub use crate::pvfs::{CatalogSource, Pvfs};

/// Opens the catalog that Paimon's catalog options describe, and fails if it can't be reached.
pub async fn open(environment: Arc<Environment>, options: Options) -> Result<Arc<dyn Catalog>> {
    match options.get("metastore").map(String::as_str) {
        Some("gravitino") => Ok(Arc::new(
            gravitino::GravitinoCatalog::open(environment, options).await?,
        )),
        _ => open_direct(environment, options).await,
    }
}

/// Opens a catalog that stands in front of no other.
async fn open_direct(environment: Arc<Environment>, options: Options) -> Result<Arc<dyn Catalog>> {
    let environment = Arc::new(environment.with_options(&options));
    let metastore = options.get("metastore").cloned();
    match metastore.as_deref().unwrap_or("filesystem") {
        "filesystem" => Ok(Arc::new(FileSystemCatalog::new(environment, options)?)),

        "rest" => Ok(Arc::new(
            rest::RestCatalog::open(environment, options).await?,
        )),

        #[cfg(feature = "jdbc")]
        "jdbc" => Ok(Arc::new(
            jdbc::JdbcCatalog::open(environment, options).await?,
        )),
        #[cfg(not(feature = "jdbc"))]
        "jdbc" => Err(CatalogError::FeatureOff("jdbc").into()),

        #[cfg(feature = "hive")]
        "hive" => Ok(Arc::new(
            hive::HiveCatalog::open(environment, options).await?,
        )),
        #[cfg(not(feature = "hive"))]
        "hive" => Err(CatalogError::FeatureOff("hive").into()),

        other => Err(CatalogError::UnknownMetastore(other.into()).into()),
    }
}
