//! Encodes batches as a Parquet file with page indexes.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit, TimestampNanosecondType};
use arrow::error::ArrowError;
use itertools::Itertools;
use paimon_format::options::{
    FILE_BLOCK_SIZE, FILE_COMPRESSION, FILE_COMPRESSION_ZSTD_LEVEL, PARQUET_DICTIONARY_PAGE_SIZE,
    PARQUET_ENABLE_DICTIONARY, PARQUET_PAGE_ROW_COUNT_LIMIT, PARQUET_PAGE_SIZE,
};
use paimon_format::{Field, Options};
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::basic::{Compression, Type as Physical, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use super::columns::{ColumnEncoder, SharedChunk, is_mostly_distinct, relabelled, write_all};
use super::schema::{message_type, without_int96};
use crate::Result;
use crate::data_file::error::Cause;
use crate::data_file::format::Encoder;
use crate::data_file::nested::map_leaf_types;
use crate::data_file::physical::{INT96_BYTES, ticks_to_int96};

const ROW_GROUP_ROWS: usize = 1 << 20;

pub(in crate::data_file) struct ParquetEncoder {
    file: SerializedFileWriter<Vec<u8>>,
    schema: SchemaRef,
    /// For a column of the key, the position of its `_KEY_` copy, whose pages it shares.
    key_copies: HashMap<usize, usize>,
    /// The writers of the open row group.
    columns: Vec<ColumnEncoder>,
    rows: usize,
    row_group_size: usize,
}

impl ParquetEncoder {
    pub fn new(fields: &[Field], codec: &str, options: &Options) -> Result<Self> {
        let page_rows = options.read(&PARQUET_PAGE_ROW_COUNT_LIMIT)?.max(1);
        let properties = WriterProperties::builder()
            .set_compression(compression(codec, options)?)
            .set_dictionary_enabled(options.read(&PARQUET_ENABLE_DICTIONARY)?)
            .set_dictionary_page_size_limit(
                options.read(&PARQUET_DICTIONARY_PAGE_SIZE)?.0.max(1) as usize
            )
            .set_data_page_size_limit(options.read(&PARQUET_PAGE_SIZE)?.0.max(1) as usize)
            .set_data_page_row_count_limit(page_rows)
            .set_write_batch_size(page_rows.min(1024));
        let row_group_size = options.read(&FILE_BLOCK_SIZE)?.0 as usize;
        let open = || -> Result<Self, ParquetError> {
            let schema = message_type(fields)?;
            let mut properties = properties;
            for column in SchemaDescriptor::new(schema.clone()).columns() {
                if column.physical_type() == Physical::INT96 {
                    let path = column.path().clone();
                    properties =
                        properties.set_column_statistics_enabled(path, EnabledStatistics::None);
                }
            }
            let properties = Arc::new(properties.build());
            let arrow_fields = fields
                .iter()
                .map(|field| map_leaf_types(&field.to_arrow(), &stored_type));
            let arrow_schema = Schema::new(arrow_fields.collect::<Vec<_>>());
            Ok(Self {
                file: SerializedFileWriter::new(Vec::new(), schema, properties)?,
                schema: arrow_schema.into(),
                key_copies: key_copies(fields),
                columns: Vec::new(),
                rows: 0,
                row_group_size,
            })
        };
        Ok(open().map_err(ArrowError::from)?)
    }

    /// The writers of a row group that begins with `batch`.
    fn begin_row_group(&self, batch: &RecordBatch) -> Result<Vec<ColumnEncoder>, ParquetError> {
        let schema = self.file.schema_descr();
        let position_of = |leaf: usize| schema.get_column_root_idx(leaf);
        let is_encoded = |leaf: usize| !self.key_copies.contains_key(&position_of(leaf));
        let mut properties = WriterProperties::clone(self.file.properties()).into_builder();
        for (leaf, column) in schema.columns().iter().enumerate() {
            if is_encoded(leaf) && is_mostly_distinct(batch.column(position_of(leaf))) {
                properties = properties.set_column_dictionary_enabled(column.path().clone(), false);
            }
        }
        let stand_in = SerializedFileWriter::new(
            std::io::sink(),
            without_int96(&schema.root_schema_ptr())?,
            Arc::new(properties.build()),
        )?;
        let leaves = ArrowRowGroupWriterFactory::new(&stand_in, self.schema.clone())
            .create_column_writers(self.file.flushed_row_groups().len())?;
        let encoded = (leaves.into_iter().enumerate()).filter(|(leaf, _)| is_encoded(*leaf));
        let columns = encoded.chunk_by(|(leaf, _)| position_of(*leaf));
        let columns = columns.into_iter().map(|(position, leaves)| ColumnEncoder {
            position,
            leaves: leaves.map(|(_, writer)| writer).collect(),
        });
        Ok(columns.collect())
    }

    fn end_row_group(&mut self) -> Result<(), ParquetError> {
        let size = self.pending_size();
        self.file.inner_mut().reserve(size);
        let schema = self.file.schema_descr().clone();
        let columns = mem::take(&mut self.columns).into_iter();
        let mut writers = (columns.sorted_by_key(|it| it.position)).flat_map(|it| it.leaves);
        let mut shared = HashMap::new();
        let mut row_group = self.file.next_row_group()?;
        for (leaf, column) in schema.columns().iter().enumerate() {
            let position = schema.get_column_root_idx(leaf);
            let copy = self.key_copies.get(&position);
            if let Some(chunk) = copy.and_then(|copy| shared.get(copy)) {
                SharedChunk::append_as(chunk, column, &mut row_group)?;
            } else if let Some(writer) = writers.next() {
                let mut chunk = writer.close()?;
                if self.key_copies.values().contains(&position) {
                    let chunk = SharedChunk::new(chunk)?;
                    chunk.append_as(column, &mut row_group)?;
                    shared.insert(position, chunk);
                    continue;
                }
                if column.physical_type() == Physical::INT96 {
                    chunk.close_mut().metadata = relabelled(&chunk.close().metadata, column)?;
                }
                chunk.append_to_row_group(&mut row_group)?;
            }
        }
        row_group.close().map(drop)
    }
}

fn key_copies(fields: &[Field]) -> HashMap<usize, usize> {
    let copies = fields.iter().take_while(|field| field.is_system()).count();
    let with_copy = |(position, field): (usize, &Field)| {
        let key_copy = field.key_copy();
        let copy = fields[..copies].iter().position(|it| *it == key_copy)?;
        field.kind().is_scalar().then_some((position, copy))
    };
    let columns = fields.iter().enumerate().skip(copies);
    columns.filter_map(with_copy).collect()
}

impl Encoder for ParquetEncoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, Cause> {
        let columns = match self.columns.is_empty() {
            true => self.begin_row_group(batch)?,
            false => mem::take(&mut self.columns),
        };
        self.columns = write_all(columns, batch)?;
        self.rows += batch.num_rows();
        match self.rows >= ROW_GROUP_ROWS || self.pending_size() >= self.row_group_size {
            true => self.flush(),
            false => Ok(Vec::new()),
        }
    }

    fn flush(&mut self) -> Result<Vec<u8>, Cause> {
        if mem::take(&mut self.rows) > 0 {
            self.end_row_group()?;
        }
        Ok(mem::take(self.file.inner_mut()))
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<u8>, Cause> {
        let mut bytes = self.flush()?;
        bytes.extend(self.file.into_inner()?);
        Ok(bytes)
    }

    fn pending_size(&self) -> usize {
        let size = |column: &ColumnEncoder| {
            let is_shared = self.key_copies.values().contains(&column.position);
            column.pending_size() * (1 + usize::from(is_shared))
        };
        self.columns.iter().map(size).sum()
    }

    fn memory_size(&self) -> usize {
        self.columns.iter().map(ColumnEncoder::memory_size).sum()
    }
}

fn compression(codec: &str, options: &Options) -> Result<Compression> {
    Ok(match codec {
        "none" | "uncompressed" => Compression::UNCOMPRESSED,
        "snappy" => Compression::SNAPPY,
        "gzip" => Compression::GZIP(Default::default()),
        "brotli" => Compression::BROTLI(Default::default()),
        "lz4" => Compression::LZ4,
        "lz4_raw" => Compression::LZ4_RAW,
        "zstd" => {
            let level = options.read(&FILE_COMPRESSION_ZSTD_LEVEL)?;
            let invalid = |_| FILE_COMPRESSION_ZSTD_LEVEL.invalid(level, "a level from 1 to 22");
            Compression::ZSTD(ZstdLevel::try_new(level).map_err(invalid)?)
        }
        _ => {
            let known =
                "one of zstd, snappy, lz4, lz4_raw, gzip, brotli and none for Parquet files";
            return Err(FILE_COMPRESSION.invalid(codec, known).into());
        }
    })
}

/// Parquet has no seconds, and Java reads nanoseconds only as INT96.
fn stored_type(leaf: &DataType) -> DataType {
    match leaf {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => DataType::FixedSizeBinary(INT96_BYTES),
        other => other.clone(),
    }
}

pub(super) fn stored_values(leaf: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    if let Some(nanos) = leaf.as_primitive_opt::<TimestampNanosecondType>() {
        let bytes: Vec<u8> = nanos
            .values()
            .iter()
            .flat_map(|&ticks| ticks_to_int96(ticks))
            .collect();
        return Ok(Arc::new(FixedSizeBinaryArray::try_new(
            INT96_BYTES,
            bytes.into(),
            leaf.nulls().cloned(),
        )?));
    }
    match stored_type(leaf.data_type()) {
        same if same == *leaf.data_type() => Ok(leaf.clone()),
        other => cast_with_options(
            leaf,
            &other,
            &CastOptions {
                safe: false,
                ..CastOptions::default()
            },
        ),
    }
}
