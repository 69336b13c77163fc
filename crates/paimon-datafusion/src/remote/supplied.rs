//! A client's stream of rows as a table, which one statement reads once.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use flink_sql::ast::{Name, Query};
use flink_sql::build;
use futures::stream;
use parking_lot::Mutex;

use super::Rows;
use super::error::RemoteError;
use crate::session::Context;
use crate::{Error, Result, Session, query};

/// The table's name in the statement.
fn name() -> Name {
    Name::bare("#supplied")
}

/// `SELECT *` from the table.
pub(super) fn query() -> Box<Query> {
    build::select_all(build::table(build::object_name(&name())))
}

pub(super) fn scan(rows: Rows) -> Result<LogicalPlan> {
    let schema = rows.schema();
    let once = Arc::new(Once(schema.clone(), Mutex::new(Some(rows))));
    let table = StreamingTable::try_new(schema, vec![once])?;
    query::scan_as("supplied", Arc::new(table))
}

pub(super) fn context(session: &Session, scan: LogicalPlan) -> Context {
    let mut cx = Context::new(session);
    cx.supplied = Some((name(), scan));
    cx
}

struct Once(SchemaRef, Mutex<Option<Rows>>);

impl PartitionStream for Once {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    /// A statement that is run again after a conflict must fail, and not commit no rows.
    fn execute(&self, _: Arc<TaskContext>) -> Rows {
        if let Some(rows) = self.1.lock().take() {
            return rows;
        }
        let spent = DataFusionError::from(Error::from(RemoteError::RowsSpent));
        let spent = stream::iter([Err(spent)]);
        Box::pin(RecordBatchStreamAdapter::new(self.0.clone(), spent))
    }
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Once").finish_non_exhaustive()
    }
}
