//! Runs each partition of a plan as a task that fills lanes of its own.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::execution::SendableRecordBatchStream;
use flink_casts::types::field_of;
use flink_casts::{CastOptions, Rules, Zone};
use futures::TryStreamExt;
use itertools::Itertools;
use paimon_core::write::{Lane, TableWrite};
use tokio::task::JoinSet;

use super::changes::Changes;
use crate::Result;

/// Gives the lanes in the order of their rows, and the count of those rows.
pub(super) async fn feed_all(
    write: &Arc<TableWrite>,
    inputs: Vec<SendableRecordBatchStream>,
    schema: &SchemaRef,
    changes: Option<Arc<Changes>>,
) -> Result<(Vec<Lane>, u64)> {
    let lanes = inputs.len() * (1 + usize::from(changes.is_some()));
    let mut tasks = JoinSet::new();
    for (partition, input) in inputs.into_iter().enumerate() {
        let fed = Fed {
            partition,
            rows: 0,
            changed: changes.as_ref().map(|_| write.lane(lanes)).transpose()?,
            inserted: write.lane(lanes)?,
        };
        tasks.spawn(fed.feed(input, schema.clone(), changes.clone()));
    }
    let mut all = Vec::new();
    while let Some(ended) = tasks.join_next().await {
        match ended.map_err(paimon_core::Error::from)? {
            Ok(fed) => all.push(fed),
            Err(error) => {
                tasks.shutdown().await;
                return Err(error);
            }
        }
    }
    all.sort_by_key(|fed| fed.partition);
    let rows = all.iter().map(|fed| fed.rows as u64).sum();
    // A MERGE may delete a key and insert it, and then the insert must be the later row.
    let mut lanes = Vec::from_iter(all.iter_mut().filter_map(|fed| fed.changed.take()));
    lanes.extend(all.into_iter().map(|fed| fed.inserted));
    Ok((lanes, rows))
}

/// What one partition of the input has written.
struct Fed {
    partition: usize,
    rows: usize,
    /// Updates and deletes.
    changed: Option<Lane>,
    inserted: Lane,
}

impl Fed {
    async fn feed(
        mut self,
        mut input: SendableRecordBatchStream,
        schema: SchemaRef,
        changes: Option<Arc<Changes>>,
    ) -> Result<Self> {
        while let Some(batch) = input.try_next().await? {
            let values = conform(&batch, &schema)?;
            self.rows += match changes.as_ref().zip(self.changed.as_mut()) {
                Some((changes, changed)) => {
                    let extras = &batch.columns()[values.num_columns()..];
                    (changes.apply(&values, extras, changed, &mut self.inserted)).await?
                }
                None => self.inserted.write(&values, None).await?,
            };
        }
        for lane in self.changed.iter_mut().chain([&mut self.inserted]) {
            lane.close_streams().await?;
        }
        Ok(self)
    }
}

/// The batch's first columns in exactly the table's Arrow types. The optimizer may have changed
/// how strings are held, or what the parts of a nested type are called.
pub(crate) fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let options = CastOptions {
        rules: Rules::Cast,
        zone: Zone::UTC,
    };
    let plain = |field: &Field| field_of(field.data_type().clone());
    let given = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = given
        .zip(schema.fields())
        .map(|((from, column), to)| flink_casts::cast(column, &plain(from), &plain(to), options));
    Ok(RecordBatch::try_new(
        schema.clone(),
        columns.try_collect()?,
    )?)
}
