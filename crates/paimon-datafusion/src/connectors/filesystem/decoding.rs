//! One partition of a scan of files that DataFusion's own Parquet reader does not take.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use flink_formats::Reading;
use itertools::Itertools;

use super::blocking::BlockingFile;
use super::format::Format;
use crate::Result;

/// Some files, decoded one after another on a thread of their own.
#[derive(Clone, Debug)]
pub(super) struct Decoding {
    pub format: Format,
    pub files: Vec<(BlockingFile, Vec<ScalarValue>)>,
    pub reading: Reading,
    /// The wanted ones of the files' columns and the constant ones.
    pub projection: Vec<usize>,
    pub schema: SchemaRef,
}

impl Decoding {
    fn with_constants(
        &self,
        batch: &RecordBatch,
        constants: &[ScalarValue],
    ) -> Result<RecordBatch> {
        let mut decoded = batch.columns().iter().cloned();
        let columns = self.projection.iter().filter_map(|index| {
            match index.checked_sub(self.reading.fields.len()) {
                None => decoded.next().map(Ok),
                Some(constant) => Some(constants.get(constant)?.to_array_of_size(batch.num_rows())),
            }
        });
        let count = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.try_collect()?,
            &count,
        )?)
    }
}

impl PartitionStream for Decoding {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 2);
        let (this, sender) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || {
            for (file, constants) in this.files.iter().take_while(|_| !sender.is_closed()) {
                this.format.decode(file.clone(), &this.reading, |batch| {
                    Ok(sender
                        .blocking_send(Ok(this.with_constants(&batch, constants)?))
                        .is_ok())
                })?;
            }
            Ok(())
        });
        stream.build()
    }
}
