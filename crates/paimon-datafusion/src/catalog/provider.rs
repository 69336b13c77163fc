//! A session's catalog for an application's own `SessionContext`.
//!
//! DataFusion lists names in methods that can't wait. So those answer from the last listing, while
//! tables are always loaded as they are now.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::datasource::{TableType, ViewTable};
use datafusion::error::Result as DataFusionResult;
use itertools::Itertools;
use paimon_core::catalog::EntryKind;
use parking_lot::RwLock;

use super::{Columns, Entry, FullName, built_in_tables};
use crate::session::Context;
use crate::{Result, Session, scan};

/// A Paimon catalog as a DataFusion [`CatalogProvider`].
///
/// Statements in that context are DataFusion's SQL, not Flink's. They can query tables, system
/// tables and views, and insert into tables. Use a [`Session`] for everything else.
///
/// ```no_run
/// # async fn run() -> paimon_datafusion::Result<()> {
/// use paimon_datafusion::{PaimonCatalog, Session, datafusion::prelude::SessionContext};
///
/// let session = Session::open("./warehouse").await?;
/// let context = SessionContext::new();
/// context.register_catalog("paimon", PaimonCatalog::new(&session).await?);
/// context.sql("SELECT * FROM paimon.default.t").await?.show().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct PaimonCatalog {
    session: Session,
    name: String,
    listing: Arc<RwLock<Listing>>,
}

/// The entries of each database.
type Listing = BTreeMap<String, BTreeMap<String, EntryKind>>;

impl PaimonCatalog {
    /// The session's current catalog, with the session's settings and temporary objects.
    pub async fn new(session: &Session) -> Result<Arc<Self>> {
        let catalog = Self {
            session: session.clone(),
            name: Context::new(session).catalogs().current().0,
            listing: Arc::default(),
        };
        catalog.refresh().await?;
        Ok(Arc::new(catalog))
    }

    /// Lists the databases and tables again. Only listings need this: a query finds a table that
    /// was made since, and always reads the latest snapshot.
    pub async fn refresh(&self) -> Result<()> {
        let cx = Context::new(&self.session);
        let mut listing = Listing::new();
        for database in cx.catalogs().catalog(&self.name).await?.databases().await? {
            let entries = cx.catalogs().entries(&self.name, &database).await?;
            listing.insert(database, entries);
        }
        *self.listing.write() = listing;
        Ok(())
    }
}

impl CatalogProvider for PaimonCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.listing.read().keys().cloned().collect()
    }

    /// Any name gives a schema, since its database may have been made since the last listing.
    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let (catalog, name) = (self.clone(), name.into());
        Some(Arc::new(Database { catalog, name }))
    }
}

#[derive(Debug)]
struct Database {
    catalog: PaimonCatalog,
    name: String,
}

impl Database {
    fn listed_kind(&self, table: &str) -> Option<EntryKind> {
        self.catalog
            .listing
            .read()
            .get(&self.name)?
            .get(table)
            .copied()
    }

    async fn load(&self, table: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let cx = Context::new(&self.catalog.session);
        let name = FullName {
            catalog: self.catalog.name.clone(),
            database: self.name.clone(),
            object: table.into(),
        };
        match cx.catalogs().find(&name).await? {
            None if !built_in_tables(&self.name).is_some_and(|names| names.contains(&table)) => {
                return Ok(None);
            }
            Some(Entry::Paimon { table, suffix }) if cx.check_writable().is_ok() => {
                let declared = Columns::of(&table.schema().fields, table.options())?;
                if declared.read_as_stored(table.options()) {
                    let table = cx.with_options(&name.catalog, &table, &Vec::new())?;
                    let suffix = suffix.iter().map(String::as_str).collect_vec();
                    let columns = scan::Columns::Newest;
                    return Ok(Some(
                        scan::open_table(table, &suffix, cx.zone(), columns).await?,
                    ));
                }
            }
            _ => {}
        }
        // What needs Flink's planner, or may not be written, becomes a view.
        let query = flink_sql::parse_query(&format!("SELECT * FROM {name}"))?;
        Ok(Some(Arc::new(ViewTable::new(
            cx.plan_query(&query).await?,
            None,
        ))))
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        let listing = self.catalog.listing.read();
        let entries = listing.get(&self.name).into_iter();
        entries.flat_map(BTreeMap::keys).cloned().collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.listed_kind(name).is_some()
    }

    async fn table(&self, name: &str) -> DataFusionResult<Option<Arc<dyn TableProvider>>> {
        Ok(self.load(name).await?)
    }

    async fn table_type(&self, name: &str) -> DataFusionResult<Option<TableType>> {
        Ok(self.listed_kind(name).map(|kind| match kind {
            EntryKind::View => TableType::View,
            EntryKind::Table | EntryKind::External | EntryKind::Format => TableType::Base,
        }))
    }
}
