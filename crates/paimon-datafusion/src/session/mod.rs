//! A session: the settings, names and functions that a series of statements shares.
//!
//! Each statement takes a [`Context`], which fixes the settings and the time for its whole run.

mod builder;
mod context;
mod dispatch;
mod error;
mod explain;
pub(crate) mod memory;
mod metrics;
mod outcome;
mod pool;
mod progress;
mod settings;
mod stack;
mod state;

use std::fmt;
use std::sync::Arc;

use datafusion::logical_expr::{AggregateUDF, LogicalPlanBuilder, ScalarUDF, WindowUDF};
use datafusion::object_store::ObjectStore;
use datafusion::prelude::DataFrame;
use flink_sql::ast::Insert;
use futures::future::BoxFuture;
use paimon_core::Environment;
use parking_lot::{Mutex, RwLock};

pub use self::builder::SessionBuilder;
pub(crate) use self::context::Context;
pub(crate) use self::dispatch::{parse, writes};
pub(crate) use self::error::SessionError;
pub use self::metrics::{Histogram, Metric, MetricValue, Metrics};
pub use self::outcome::Outcome;
pub use self::progress::Progress;
pub(crate) use self::stack::frame as deep_frame;
pub(crate) use self::stack::on_large_stack;
pub use self::stack::with_room as with_large_stack;
use self::state::{Function, State};
use crate::Result;
use crate::catalog::Catalogs;
use crate::streaming::{self, Follower, StreamWriter};

/// Runs Flink SQL on a Paimon warehouse.
///
/// Clones share the current database, settings and temporary objects. Statements may run at the
/// same time. Dropping a statement's future cancels it.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    catalogs: Catalogs,
    environment: Arc<Environment>,
    read_only: bool,
    stdout_reserved: bool,
    state: RwLock<State>,
    /// The inserts since `BEGIN STATEMENT SET`.
    statement_set: Mutex<Option<Vec<Insert>>>,
}

impl Session {
    /// Starts to configure a session on `warehouse`, a local path or a URI.
    pub fn builder(warehouse: impl Into<String>) -> SessionBuilder {
        SessionBuilder::new(warehouse.into())
    }

    /// Opens `warehouse` as catalog `paimon`, with database `default` as the current one.
    pub async fn open(warehouse: impl Into<String>) -> Result<Self> {
        Self::builder(warehouse).open().await
    }

    /// Runs one statement and gives its rows, of which a statement such as `INSERT` has none.
    ///
    /// A query is only planned here, and runs when its frame is collected or streamed. Any other
    /// statement has finished when this returns.
    pub async fn sql(&self, statement: &str) -> Result<DataFrame> {
        match self.execute(statement).await?.into_rows() {
            Some(rows) => Ok(rows),
            None => Ok(Context::new(self).frame(LogicalPlanBuilder::empty(false).build()?)),
        }
    }

    /// As [`Self::sql`], but also tells how many rows changed, and what else there is to know.
    pub async fn execute(&self, statement: &str) -> Result<Outcome> {
        self.run(statement).await
    }

    /// Hides the future's type, or every caller's build would check the whole engine for `Send`.
    fn run<'a>(&'a self, statement: &'a str) -> BoxFuture<'a, Result<Outcome>> {
        on_large_stack(async move { Context::new(self).run(parse(statement)?).await })
    }

    /// Follows the changes of a query that filters and projects one table, whatever the session's
    /// `execution.runtime-mode`. The table's options and hints say where it starts.
    pub async fn follow(&self, query: &str) -> Result<Follower> {
        self.start_following(query).await
    }

    fn start_following<'a>(&'a self, query: &'a str) -> BoxFuture<'a, Result<Follower>> {
        on_large_stack(async move { streaming::follow(&Context::new(self), query).await })
    }

    /// Opens a writer on a table of the current catalog. `user` names the job across restarts.
    pub async fn stream_writer(
        &self,
        database: &str,
        table: &str,
        user: &str,
    ) -> Result<StreamWriter> {
        StreamWriter::open(&Context::new(self), database, table, user).await
    }

    /// The files of a REST catalog's tables, at `database/table/…`, with that catalog's permissions.
    /// It is the store behind `pvfs://catalog/`.
    pub async fn pvfs(&self, catalog: &str) -> Result<Arc<dyn ObjectStore>> {
        self.0.catalogs.pvfs(catalog).await
    }

    pub(crate) fn watch(&self) -> Progress {
        self.0
            .state
            .read()
            .watcher
            .watch(self.0.environment.clone())
    }

    /// What the session has done to each table so far.
    pub fn metrics(&self) -> Metrics {
        Metrics(self.0.environment.metrics().read())
    }

    /// The zone in which `TIMESTAMP_LTZ` values are shown: `table.local-time-zone`, or the system's.
    pub fn time_zone(&self) -> String {
        self.0.state.read().settings().zone().to_string()
    }

    /// Makes a scalar function callable from SQL, in place of any other of its name.
    pub fn register_udf(&self, function: ScalarUDF) -> Result<()> {
        self.register(Function::Scalar(function.into()))
    }

    /// Makes an aggregate function callable from SQL, in place of any other of its name.
    pub fn register_udaf(&self, function: AggregateUDF) -> Result<()> {
        self.register(Function::Aggregate(function.into()))
    }

    /// Makes a window function callable from SQL, in place of any other of its name.
    pub fn register_udwf(&self, function: WindowUDF) -> Result<()> {
        self.register(Function::Window(function.into()))
    }

    pub(crate) fn catalogs(&self) -> &Catalogs {
        &self.0.catalogs
    }

    pub(crate) fn set_cluster(&self, cluster: Arc<dyn crate::cluster::Cluster>) -> Result<()> {
        let mut state = self.0.state.write();
        state.cluster = Some(cluster);
        state.change_settings(|_| Ok(()))
    }

    fn register(&self, function: Function) -> Result<()> {
        self.0.state.write().register(function)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
