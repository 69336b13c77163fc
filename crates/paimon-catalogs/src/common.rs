//! What the clients share.

use std::time::Duration;

use paimon_core::catalog::{Catalog, CatalogError};
use paimon_core::{Result, TableName};

/// For reaching a server, and for its first answer, which takes no work.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// With `cascade`, drops a database's entries. Otherwise it must have none.
pub(crate) async fn empty_database(catalog: &dyn Catalog, name: &str, cascade: bool) -> Result<()> {
    for (entry, kind) in catalog.entries(name).await? {
        if !cascade {
            let (name, first) = (name.into(), entry);
            return Err(CatalogError::DatabaseNotEmpty { name, first }.into());
        }
        catalog.remove(kind, &TableName::new(name, entry)).await?;
    }
    Ok(())
}
