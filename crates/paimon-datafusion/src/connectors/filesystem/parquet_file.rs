//! Decodes a Parquet file that DataFusion's scan would misread, since it spells names otherwise.

use std::io::BufReader;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::datasource::file_format::parquet::Int96Coercer;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::errors::Result;
use datafusion::parquet::file::reader::{ChunkReader, Length};
use orc_rust::reader::ChunkReader as _;

use super::blocking::BlockingFile;
use super::spelling::positions;

struct Chunks(BlockingFile);

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Chunks {
    type T = BufReader<BlockingFile>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::new(self.0.get_read(start)?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.0.get_bytes(start, length as u64)?)
    }
}

/// Whether Hive's INT96 timestamps may be read as microseconds. As nanoseconds, those outside the
/// years 1678 to 2261 wrap around.
pub(super) fn takes_micros(wanted: &Schema) -> bool {
    let is_nanos =
        |data_type: &DataType| matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _));
    !wanted
        .flattened_fields()
        .iter()
        .any(|field| is_nanos(field.data_type()))
}

/// Blocks.
pub(super) fn open(
    file: BlockingFile,
    wanted: &Schema,
    batch_size: usize,
) -> Result<ParquetRecordBatchReader> {
    let file = Chunks(file);
    let mut footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let coerced = Int96Coercer::new(
        footer.parquet_schema(),
        footer.schema(),
        &TimeUnit::Microsecond,
    )
    .coerce();
    if let Some(schema) = coerced.filter(|_| takes_micros(wanted)) {
        let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
        footer = ArrowReaderMetadata::try_new(footer.metadata().clone(), options)?;
    }
    let columns = positions(footer.schema().fields(), wanted.fields());
    let columns = ProjectionMask::roots(footer.parquet_schema(), columns);
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer);
    reader
        .with_projection(columns)
        .with_batch_size(batch_size)
        .build()
}
