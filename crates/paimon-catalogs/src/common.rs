//! What the clients share.

use std::time::Duration;

use itertools::Itertools;
use paimon_core::catalog::{Catalog, CatalogError};
use paimon_core::{Error, Result, TableName};
use url::Url;

/// For reaching a server, and for its first answer, which takes no work.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// A client of `server` that follows no redirect, and reaches loopback without a proxy.
pub(crate) fn http_client(server: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    match server.host_str() {
        Some("localhost" | "127.0.0.1" | "[::1]") => builder.no_proxy(),
        _ => builder,
    }
}

/// The error of a request that got no answer. It has every cause, but not the URL.
pub(crate) fn unreachable(address: &str, cause: reqwest::Error) -> Error {
    let cause = cause.without_url();
    let first: &dyn std::error::Error = &cause;
    let chain = std::iter::successors(Some(first), |error| error.source());
    let cause = chain.map(ToString::to_string).dedup().join(": ");
    let address = address.into();
    CatalogError::Unreachable { address, cause }.into()
}

/// The sorted names, with that of the default database, which exists before it is stored.
pub(crate) fn with_default_database(catalog: &dyn Catalog, stored: Vec<String>) -> Vec<String> {
    let default = catalog.default_database().to_owned();
    stored
        .into_iter()
        .chain([default])
        .sorted()
        .dedup()
        .collect()
}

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
