//! A session for a server's client, with what a wire protocol needs beyond SQL text: descriptions,
//! parameters, ingestion and listings. Only `paimon-server` uses it.

mod bind;
mod describe;
mod error;
mod ingest;
mod supplied;

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::execution::SendableRecordBatchStream;
use futures::future::BoxFuture;
use paimon_core::catalog::EntryKind;
use paimon_format::{Field, Options};

pub use self::describe::Description;
pub use self::error::Fault;
pub use self::ingest::{Existing, Ingest};
use crate::catalog::{Fence, FullName};
use crate::session::{Context, on_large_stack};
use crate::{Outcome, Result, Session};

type Rows = SendableRecordBatchStream;

pub struct Permissions {
    pub read_only: bool,
    /// Whether statements may name paths and catalogs, as local ones may. It is ignored for a
    /// client that is limited to some databases.
    pub unconfined: bool,
    /// `None` for all.
    pub databases: Option<Arc<BTreeSet<String>>>,
}

#[derive(Clone)]
pub struct Remote(Session);

impl Remote {
    /// Starts out as `base`, and shares its catalogs' connections and its memory pool.
    pub fn new(base: &Session, permissions: Permissions) -> Self {
        let session = Context::new(base).fork(permissions.read_only);
        let databases = permissions.databases;
        if !permissions.unconfined || databases.is_some() {
            session.catalogs().raise(Fence { databases });
        }
        Self(session)
    }

    /// Changes nothing, in the session or outside it.
    pub fn describe<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<Description>> {
        on_large_stack(describe::describe(&self.0, sql))
    }

    /// Runs the statement with each row of `parameters`. Fetching its rows writes no table.
    pub fn execute<'a>(
        &'a self,
        sql: &'a str,
        parameters: Option<Rows>,
    ) -> BoxFuture<'a, Result<Outcome>> {
        on_large_stack(bind::execute(&self.0, sql, parameters))
    }

    /// Commits all of the rows, or none if their stream fails.
    pub fn ingest(&self, request: Ingest, rows: Rows) -> BoxFuture<'_, Result<Outcome>> {
        on_large_stack(ingest::ingest(&self.0, request, rows))
    }

    /// The current catalog and database.
    pub fn current(&self) -> (String, String) {
        self.0.catalogs().current()
    }

    /// What `SET` lists.
    pub fn settings(&self) -> Options {
        Context::new(&self.0).shown_settings()
    }

    pub async fn catalogs(&self) -> Result<Vec<String>> {
        self.0.catalogs().names().await
    }

    pub async fn databases(&self, catalog: &str) -> Result<Vec<String>> {
        let catalog = self.0.catalogs().catalog(catalog).await?;
        Ok(catalog.databases().await?)
    }

    /// The tables and views, temporary ones too, in order.
    pub async fn entries(&self, catalog: &str, database: &str) -> Result<Vec<(String, EntryKind)>> {
        let entries = self.0.catalogs().entries(catalog, database).await?;
        Ok(Vec::from_iter(entries))
    }

    /// The columns and the primary key of one of the entries.
    pub async fn columns(
        &self,
        name: [&str; 3],
        kind: EntryKind,
    ) -> Result<(Vec<Field>, Vec<String>)> {
        let [catalog, database, object] = name.map(str::to_owned);
        let name = FullName {
            catalog,
            database,
            object,
        };
        let (declared, key) = self.0.catalogs().declared(&name, kind).await?;
        let fields = declared.columns.into_iter().map(|column| column.field);
        Ok((fields.collect(), key))
    }
}
