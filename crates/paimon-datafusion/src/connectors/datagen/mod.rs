//! The `datagen` connector: random values or sequences, with Flink's `fields.<name>.*` options.

mod generators;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use itertools::Itertools;
use paimon_format::{TableSchema, arrow_schema};
use rand::prelude::*;

use self::generators::{Generator, Setup};
use super::check_keys;
use super::error::ConnectorError;
use crate::Result;
use crate::session::Context;

const ROWS: &str = "number-of-rows";
#[derive(Clone)]
pub(super) struct Datagen {
    schema: SchemaRef,
    columns: Arc<[Generator]>,
    rows: Option<u64>,
    seed: u64,
}

impl Datagen {
    pub(super) fn new(cx: &Context, schema: &TableSchema) -> Result<Self> {
        let mut setup = Setup {
            options: &schema.options,
            keys: vec!["rows-per-second".into()],
            rows: None,
            now: cx.environment().now_millis(),
            zone: cx.zone(),
        };
        setup.rows = setup.read(ROWS.into())?;
        let columns = schema
            .fields
            .iter()
            .map(|field| setup.generator(&field.name, &field.data_type));
        let columns = columns.collect::<Result<_>>()?;
        check_keys(
            &schema.options,
            &setup.keys.iter().map(String::as_str).collect_vec(),
        )?;
        Ok(Self {
            schema: arrow_schema(&schema.fields),
            columns,
            rows: setup.rows,
            seed: cx.environment().random(),
        })
    }

    pub(super) fn into_table(self) -> Result<Arc<dyn TableProvider>> {
        self.rows.ok_or(ConnectorError::Endless)?;
        Ok(Arc::new(StreamingTable::try_new(
            self.schema.clone(),
            vec![Arc::new(self)],
        )?))
    }

    fn batch(&self, rows: Range<u64>, random: &mut StdRng) -> Result<RecordBatch> {
        let columns = self
            .columns
            .iter()
            .map(|generate| generate(rows.clone(), random));
        let count = RecordBatchOptions::new().with_row_count(Some(rows.clone().count()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.collect::<Result<_>>()?,
            &count,
        )?)
    }
}

impl PartitionStream for Datagen {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (this, rows, size) = (
            self.clone(),
            self.rows.unwrap_or_default(),
            task.session_config().batch_size(),
        );
        let mut random = StdRng::seed_from_u64(self.seed);
        let ranges = (0..rows)
            .step_by(size)
            .map(move |first| first..rows.min(first.saturating_add(size as u64)));
        let batches = ranges.map(move |range| Ok(this.batch(range, &mut random)?));
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            futures::stream::iter(batches),
        ))
    }
}

impl fmt::Debug for Datagen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Datagen")
            .field("rows", &self.rows)
            .finish_non_exhaustive()
    }
}
