//! A follower as the rows of a `DataFrame`, with Flink's `op` column in front.
//!
//! A commit is acknowledged when its reader asks for the rows after it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::{Control, Follower, Following};
use crate::Result;
use crate::query::scan_as;
use crate::session::Context;

pub(super) fn plan(cx: &Context, following: Following) -> Result<LogicalPlan> {
    let columns = following.query.schema.fields();
    let mut name = "op".to_owned();
    while columns.find(&name).is_some() {
        name.push('0');
    }
    let op = Arc::new(Field::new(name, DataType::Utf8View, false));
    let fields = [op].into_iter().chain(columns.iter().cloned());
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let control = cx.control();
    control.begin();
    let rows = Arc::new(Rows {
        schema: schema.clone(),
        following,
        control,
    });
    let table = StreamingTable::try_new(schema, vec![rows])?;
    scan_as("changes", Arc::new(table.with_infinite_table(true)))
}

#[derive(Debug)]
struct Rows {
    schema: SchemaRef,
    following: Following,
    control: Arc<Control>,
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, control) = (self.schema.clone(), self.control.clone());
        let next = move |follower| next_batch(follower, schema.clone(), control.clone());
        let batches = stream::try_unfold(self.following.clone().into_stream(), next);
        let batches = batches.map_err(DataFusionError::from).fuse();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

async fn next_batch(
    mut follower: Follower,
    schema: SchemaRef,
    control: Arc<Control>,
) -> Result<Option<(RecordBatch, Follower)>> {
    while let Some(Some(changes)) = control.unless_stopped(follower.next()).await {
        let changes = changes?;
        control.note(changes.notes);
        if let Some(position) = changes.position {
            position.acknowledge().await?;
        }
        if !changes.kinds.is_empty() {
            let symbols = changes.kinds.iter().map(|kind| kind.stored().symbol());
            let mut columns =
                vec![Arc::new(StringViewArray::from_iter_values(symbols)) as ArrayRef];
            columns.extend_from_slice(changes.rows.columns());
            return Ok(Some((RecordBatch::try_new(schema, columns)?, follower)));
        }
    }
    Ok(None)
}
