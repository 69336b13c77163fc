//! Encodes the columns of one row group, on as many cores as are idle.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::Field as ArrowField;
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};

use super::encoder::stored_values;
use crate::data_file::nested::map_leaves;
use crate::merge::comparable_rows;
use crate::tasks::with_idle_cores;

/// Fewer rows are encoded before another core has woken up.
const ROWS_TO_SHARE: usize = 1000;
/// How many values a column's encoding is chosen by.
const SAMPLE_ROWS: std::ops::RangeInclusive<usize> = 512..=4096;

/// The writers of one top-level column, one for each of its leaves.
pub(super) struct ColumnEncoder {
    pub position: usize,
    pub leaves: Vec<ArrowColumnWriter>,
}

impl ColumnEncoder {
    fn write(mut self, array: &ArrayRef, nullable: bool) -> Result<Self> {
        let array = map_leaves(array, &mut stored_values)?;
        let field = ArrowField::new("", array.data_type().clone(), nullable);
        for (leaf, writer) in compute_leaves(&field, &array)?.iter().zip(&mut self.leaves) {
            writer.write(leaf)?;
        }
        Ok(self)
    }

    pub fn pending_size(&self) -> usize {
        let leaves = self.leaves.iter();
        leaves
            .map(ArrowColumnWriter::get_estimated_total_bytes)
            .sum()
    }

    pub fn memory_size(&self) -> usize {
        self.leaves.iter().map(ArrowColumnWriter::memory_size).sum()
    }
}

/// Gives each column its values, and returns the columns in no particular order.
pub(super) fn write_all(
    mut columns: Vec<ColumnEncoder>,
    batch: &RecordBatch,
) -> Result<Vec<ColumnEncoder>> {
    // The cores end together if the longest jobs start first.
    columns.sort_by_cached_key(|column| Reverse(column.pending_size()));
    let jobs = columns.into_iter().map(|column| {
        let array = batch.column(column.position).clone();
        let nullable = batch.schema_ref().field(column.position).is_nullable();
        move || column.write(&array, nullable)
    });
    match batch.num_rows() < ROWS_TO_SHARE {
        true => jobs.map(|job| job()).collect(),
        false => with_idle_cores(jobs.collect()).into_iter().collect(),
    }
}

/// Whether so few of the first values repeat that a dictionary would only grow until it is given
/// up. That costs the writer a lookup for each value, and every reader a page of a megabyte.
pub(super) fn is_mostly_distinct(array: &ArrayRef) -> bool {
    let sample = array.slice(0, array.len().min(*SAMPLE_ROWS.end()));
    let values = sample.len() - sample.null_count();
    if values < *SAMPLE_ROWS.start() || sample.data_type().is_nested() {
        return false;
    }
    let Ok(rows) = comparable_rows(std::slice::from_ref(&sample)) else {
        return false;
    };
    let mut seen = HashSet::with_capacity(values);
    let mut repeats = (0..sample.len())
        .filter(|row| sample.is_valid(*row) && !seen.insert(rows.row(*row).data()));
    repeats.nth(values / 128).is_none()
}

/// An encoded leaf that can be put into a row group more than once.
pub(super) struct SharedChunk {
    pages: Bytes,
    close: ColumnCloseResult,
}

impl SharedChunk {
    /// A chunk gives its pages only to a row group, so this makes one that has nothing else.
    pub fn new(chunk: ArrowColumnChunk) -> Result<Self> {
        let close = chunk.close().clone();
        let column = close.metadata.column_descr().self_type_ptr();
        let schema = Type::group_type_builder("").with_fields(vec![column]);
        let schema = Arc::new(SchemaDescriptor::new(Arc::new(schema.build()?)));
        let size = usize::try_from(close.metadata.compressed_size()).unwrap_or(0);
        let mut pages = TrackedWrite::new(Vec::with_capacity(size));
        let mut group = SerializedRowGroupWriter::new(schema, Arc::default(), &mut pages, 0, None);
        chunk.append_to_row_group(&mut group)?;
        let dictionary_bytes = group.close()?.column(0).data_page_offset();
        Ok(Self {
            pages: pages.into_inner()?.into(),
            close: close.update_dictionary_location(dictionary_bytes as usize)?,
        })
    }

    pub fn append_as<W: Write + Send>(
        &self,
        column: &ColumnDescPtr,
        group: &mut SerializedRowGroupWriter<'_, W>,
    ) -> Result<()> {
        let mut close = self.close.clone();
        close.metadata = relabelled(&close.metadata, column)?;
        group.append_column(&self.pages, close)
    }
}

/// Describes the pages of one column as those of another.
pub(super) fn relabelled(
    chunk: &ColumnChunkMetaData,
    column: &ColumnDescPtr,
) -> Result<ColumnChunkMetaData> {
    let mut builder = ColumnChunkMetaData::builder(column.clone())
        .set_compression(chunk.compression())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_num_values(chunk.num_values())
        .set_data_page_offset(chunk.data_page_offset())
        .set_dictionary_page_offset(chunk.dictionary_page_offset())
        .set_unencoded_byte_array_data_bytes(chunk.unencoded_byte_array_data_bytes());
    if let Some(statistics) = chunk.statistics() {
        builder = builder.set_statistics(statistics.clone());
    }
    if let Some(encodings) = chunk.page_encoding_stats() {
        builder = builder.set_page_encoding_stats(encodings.clone());
    }
    builder.build()
}
