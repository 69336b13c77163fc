//! Writes one data file, and describes it for a manifest.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{max, min};
use arrow::datatypes::{Int8Type, Int64Type, SchemaRef};
use paimon_format::options::DATA_FILE_THIN_MODE;
use paimon_format::{BinaryRow, DataFileMeta, Datum, Field, Options, RowKind, arrow_schema};

use super::encoding::Encoding;
use super::error::Cause;
use super::format::Encoder;
use super::statistics::Statistics;
use super::{FileRole, FileWrite};
use crate::index::{FileIndexBuilder, INDEX_SUFFIX, attach_file_index};
use crate::storage::{Location, Upload};
use crate::{Result, Table};

/// A file this large is synced while others are encoded, which shortens the sync of its commit.
const EARLY_SYNC_BYTES: u64 = 1 << 20;

/// What all the files of one rolling writer have in common.
pub(super) struct Layout {
    pub encoding: Encoding,
    key_fields: Vec<Field>,
    /// Where the key's columns are in the input.
    key: Vec<usize>,
    /// Where `_SEQUENCE_NUMBER` is in the input, before `_VALUE_KIND`, if the table has a key.
    sequence: Option<usize>,
    /// The file's columns, and where each is in the input.
    fields: Vec<Field>,
    sources: Vec<usize>,
    schema: SchemaRef,
    /// What each file begins with.
    no_statistics: Statistics,
    empty_index: FileIndexBuilder,
}

impl Layout {
    pub fn new(table: &Table, write: &FileWrite) -> Result<Self> {
        let columns = &table.schema().fields;
        let key_fields = table.schema().key_fields();
        let position = |key: &Field| columns.iter().position(|field| field.id == key.id);
        let key: Vec<_> = key_fields.iter().filter_map(position).collect();
        let sequence = table.schema().has_primary_key().then_some(columns.len());
        let mut stored = Vec::new();
        if let Some(sequence) = sequence {
            if !table.options().read(&DATA_FILE_THIN_MODE)? {
                stored.extend(key.iter().map(|&index| (columns[index].key_copy(), index)));
            }
            stored.extend([
                (Field::sequence_number(), sequence),
                (Field::value_kind(), sequence + 1),
            ]);
        }
        stored.extend(columns.iter().cloned().zip(0..));
        let (fields, sources): (Vec<_>, _) = stored.into_iter().unzip();
        Ok(Self {
            encoding: Encoding::choose(&table.schema().fields, table.options(), write)?,
            no_statistics: Statistics::new(table, write, &key)?,
            empty_index: FileIndexBuilder::new(
                columns,
                if write.role == FileRole::Data {
                    columns
                } else {
                    &[]
                },
                table.options(),
            )?,
            schema: arrow_schema(&fields),
            key_fields,
            key,
            sequence,
            fields,
            sources,
        })
    }

    /// The file's columns of `input`, which this checks for their types and for nulls.
    fn arrange(&self, input: &RecordBatch) -> Result<RecordBatch> {
        let (_, columns, _) = input.project(&self.sources)?.into_parts();
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    fn key_at(&self, input: &[ArrayRef], row: usize) -> Result<BinaryRow> {
        let key = self
            .key
            .iter()
            .map(|&index| Datum::from_array(&input[index], row));
        Ok(BinaryRow::from_datums(
            &key.collect::<Result<Vec<_>, _>>()?,
            &self.key_fields,
        )?)
    }
}

pub(super) struct FileWriter {
    meta: DataFileMeta,
    location: Location,
    encoder: Box<dyn Encoder>,
    upload: Upload,
    statistics: Statistics,
    index: FileIndexBuilder,
}

impl FileWriter {
    /// `meta` has what does not depend on the rows.
    pub fn new(
        table: &Table,
        layout: &Layout,
        location: Location,
        meta: DataFileMeta,
    ) -> Result<Self> {
        Ok(Self {
            encoder: layout.encoding.encoder(&layout.fields, table.options())?,
            upload: Upload::new(&location)?,
            statistics: layout.no_statistics.clone(),
            index: layout.empty_index.clone(),
            location,
            meta,
        })
    }

    /// `input` is not empty.
    pub async fn write(&mut self, layout: &Layout, input: &RecordBatch) -> Result<()> {
        let bytes = self.encoder.write(&layout.arrange(input)?);
        put(&mut self.upload, &self.location, bytes).await?;
        self.statistics.add(input.columns())?;
        self.index.add_rows(input.columns())?;
        let (meta, rows) = (&mut self.meta, input.num_rows());
        if let Some(sequence) = layout.sequence {
            if meta.row_count == 0 {
                meta.min_key = layout.key_at(input.columns(), 0)?;
                (meta.min_sequence_number, meta.max_sequence_number) = (i64::MAX, i64::MIN);
            }
            meta.max_key = layout.key_at(input.columns(), rows - 1)?;
            let numbers = input.column(sequence).as_primitive::<Int64Type>();
            meta.min_sequence_number = min(numbers)
                .unwrap_or(i64::MAX)
                .min(meta.min_sequence_number);
            meta.max_sequence_number = max(numbers)
                .unwrap_or(i64::MIN)
                .max(meta.max_sequence_number);
            let kinds = input
                .column(sequence + 1)
                .as_primitive::<Int8Type>()
                .values();
            let retractions = kinds
                .iter()
                .filter(|&&kind| RowKind::retracts(kind))
                .count();
            *meta.delete_row_count.get_or_insert_default() += retractions as u64;
        } else {
            meta.max_sequence_number =
                meta.min_sequence_number + (meta.row_count + rows as u64 - 1) as i64;
        }
        meta.row_count += rows as u64;
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        put(&mut self.upload, &self.location, self.encoder.flush()).await
    }

    pub fn row_count(&self) -> u64 {
        self.meta.row_count
    }

    /// About how large the file would be if it ended now.
    pub fn size(&self) -> u64 {
        self.upload.size() + self.encoder.pending_size() as u64
    }

    pub fn memory_size(&self) -> usize {
        self.upload.memory_size() + self.encoder.memory_size() + self.index.memory_size()
    }

    pub async fn finish(mut self, options: &Options) -> Result<DataFileMeta> {
        put(&mut self.upload, &self.location, self.encoder.finish()).await?;
        self.meta.file_size = self.upload.finish().await?;
        if self.meta.file_size >= EARLY_SYNC_BYTES {
            self.location.sync().await?;
        }
        self.statistics.describe(&mut self.meta)?;
        attach_file_index(
            &mut self.meta,
            self.index.finish()?,
            &side_file(&self.location),
            options,
        )
        .await?;
        Ok(self.meta)
    }
}

/// Where a new file's index goes if it is too large for the manifest.
pub(super) fn side_file(data_file: &Location) -> Location {
    data_file
        .parent()
        .child(format!("{}{INDEX_SUFFIX}", data_file.name()))
}

pub(super) async fn put(
    upload: &mut Upload,
    location: &Location,
    bytes: Result<Vec<u8>, Cause>,
) -> Result<()> {
    let bytes = bytes.map_err(|cause| location.failed("write", cause))?;
    upload.put(bytes.into()).await
}
