//! Writes rows as files, one or more for each partition.
//!
//! Files are written under hidden names and renamed once all are complete, so a statement that fails
//! leaves the table as it was. Only then does an overwrite delete the older files of its partitions.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::GetExt;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use flink_casts::{Speller, Style};
use futures::TryStreamExt;
use indexmap::IndexMap;
use itertools::Itertools;
use object_store::ObjectStoreExt;
use paimon_core::data_file::PlainWriter;
use paimon_core::escape_folder_name;
use paimon_core::storage::{Location, Upload};
use paimon_format::{Datum, Field};

use super::blocking::compression_of;
use super::compression::Compressor;
use super::file_writer::FileWriter;
use super::format::Format;
use super::listing::{file_at, is_hidden, is_pattern};
use super::{COMPRESSION, FileTable};
use crate::Result;
use crate::connectors::error::ConnectorError;
use crate::connectors::sink_table::Destination;

const MAX_OPEN_FILES: usize = 100;

#[derive(Debug)]
pub(super) struct FileSink {
    table: FileTable,
    /// Whether the table's path is the one file to write.
    is_one_file: bool,
    /// The partition that an overwrite empties even if it has no rows for it.
    named_folder: Option<String>,
    file_schema: SchemaRef,
}

impl FileTable {
    pub(in crate::connectors) fn into_destination(
        self,
        partition: &[Datum],
    ) -> Result<Arc<dyn Destination>> {
        if self.registered.is_some() {
            return Err(ConnectorError::ListedByMetastore.into());
        }
        let values = partition.iter().zip(&self.partition_fields);
        let values = values
            .map(|(value, field)| Datum::to_array(std::slice::from_ref(value), &field.data_type));
        let folder = match partition.len() == self.partition_fields.len() {
            true => self
                .folders(&values.collect::<Result<Vec<_>, _>>()?, 1)?
                .pop(),
            false => None,
        };
        Ok(Arc::new(FileSink::new(self, false, folder)?))
    }

    /// The folder of each row, from the partition's columns.
    fn folders(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<String>> {
        let mut folders = vec![String::new(); rows];
        for (column, field) in columns.iter().zip(&self.partition_fields) {
            let speller = Speller::new(column, &field.to_arrow(), Style::Paimon, self.zone)?;
            for (row, folder) in folders.iter_mut().enumerate() {
                let text = column
                    .is_valid(row)
                    .then(|| speller.spell(row))
                    .filter(|text| !text.is_empty());
                escape_folder_name(&field.name, folder);
                folder.push('=');
                escape_folder_name(text.as_ref().unwrap_or(&self.default_partition), folder);
                folder.push('/');
            }
        }
        Ok(folders)
    }
}

impl FileSink {
    pub(super) fn new(
        mut table: FileTable,
        is_one_file: bool,
        named_folder: Option<String>,
    ) -> Result<Self> {
        if is_pattern(&table.location) {
            return Err(ConnectorError::NotAFolder(table.location.to_string()).into());
        }
        if is_one_file {
            // Readers go by the name.
            let (given, named) = (table.compression, compression_of(&table.location));
            if given.is_compressed() && given != named {
                let remedy = format!("nothing, and end the path in {}", given.get_ext());
                return Err(
                    ConnectorError::invalid(COMPRESSION, given.get_variant(), remedy).into(),
                );
            }
            if named.is_compressed() && matches!(table.format, Format::Binary(..)) {
                return Err(ConnectorError::CompressedBinary(table.location.to_string()).into());
            }
            table.compression = named;
        }
        let file_schema = Arc::new(Schema::new(table.arrow_file_fields()));
        Ok(Self {
            table,
            is_one_file,
            named_folder,
            file_schema,
        })
    }

    /// The batch's rows of each partition, without the partition's columns.
    fn split(&self, batch: &RecordBatch) -> Result<Vec<(String, RecordBatch)>> {
        let column = |field: &Field| {
            self.table
                .fields
                .iter()
                .position(|own| own == field)
                .map(|i| batch.column(i).clone())
        };
        let in_file = RecordBatch::try_new(
            self.file_schema.clone(),
            self.table.file_fields().filter_map(column).collect(),
        )?;
        if self.table.partition_fields.is_empty() {
            return Ok(vec![(String::new(), in_file)]);
        }
        let keys = self
            .table
            .partition_fields
            .iter()
            .filter_map(column)
            .collect_vec();
        let rows = self
            .table
            .folders(&keys, batch.num_rows())?
            .into_iter()
            .zip(0_u32..)
            .into_group_map();
        let parts = rows.into_iter().map(|(folder, rows)| {
            Ok((
                folder,
                take_record_batch(&in_file, &UInt32Array::from(rows))?,
            ))
        });
        parts.collect()
    }

    /// Starts a file under its hidden name, and notes its real one in `written`.
    async fn start(
        &self,
        folder: &str,
        written: &mut Vec<(Location, Location)>,
    ) -> Result<FileWriter> {
        let name = format!(
            "part-{}.{}{}",
            self.table.environment.new_uuid(),
            self.table.format.extension(),
            self.table.compression.get_ext()
        );
        let location = match self.is_one_file {
            true => self.table.location.clone(),
            false => self.table.location.child(folder).child(&name),
        };
        let hidden = location.parent().child(format!(".{name}.inprogress"));
        written.push((hidden.clone(), location));
        Ok(match &self.table.format {
            Format::Binary(_, options) => {
                let fields = self.table.file_fields().cloned().collect_vec();
                FileWriter::Binary(PlainWriter::new(&hidden, &fields, options)?)
            }
            Format::Text(_, format) => {
                let compressor = Compressor::new(*self.table.compression.get_variant());
                let mut compressor = compressor.map_err(ConnectorError::Compress)?;
                let header = compressor.compress(&format.header(&self.file_schema)?);
                let mut upload = Upload::new(&hidden)?;
                upload
                    .put(header.map_err(ConnectorError::Compress)?.into())
                    .await?;
                FileWriter::Text(format.clone(), compressor, upload)
            }
        })
    }

    async fn write_hidden(
        &self,
        mut rows: SendableRecordBatchStream,
        task: &TaskContext,
        written: &mut Vec<(Location, Location)>,
    ) -> Result<u64> {
        let memory = MemoryConsumer::new("FileSink")
            .with_can_spill(true)
            .register(task.memory_pool());
        // The least recently used comes first.
        let mut open = IndexMap::new();
        if self.is_one_file {
            open.insert(String::new(), self.start("", written).await?);
        }
        let mut count = 0;
        while let Some(batch) = rows.try_next().await? {
            count += batch.num_rows() as u64;
            for (folder, batch) in self.split(&batch)? {
                let mut writer = match open.shift_remove(&folder) {
                    Some(writer) => writer,
                    None => self.start(&folder, written).await?,
                };
                writer.write(&batch).await?;
                open.insert(folder, writer);
                while (open.len() > MAX_OPEN_FILES
                    || memory
                        .try_resize(open.values().map(FileWriter::memory_size).sum())
                        .is_err())
                    && !self.is_one_file
                    && let Some((_, oldest)) = open.shift_remove_index(0)
                {
                    oldest.finish().await?;
                }
            }
        }
        for writer in open.into_values() {
            writer.finish().await?;
        }
        Ok(count)
    }

    async fn publish(&self, written: &[(Location, Location)], overwrite: bool) -> Result<()> {
        let named = self
            .named_folder
            .iter()
            .map(|folder| self.table.location.child(folder));
        let folders = written
            .iter()
            .map(|(hidden, _)| hidden.parent())
            .chain(named);
        let folders = folders.unique_by(Location::to_string).collect_vec();
        let mut replaced = Vec::new();
        for folder in &folders {
            folder.create_folder().await?;
            if overwrite {
                let files = folder
                    .list()
                    .await?
                    .files
                    .into_iter()
                    .map(|file| file.location);
                replaced.extend(files.filter(|file| !is_hidden(file.name())));
            }
        }
        for (hidden, location) in written {
            let renamed = hidden
                .store()
                .rename(&hidden.path()?, &location.path()?)
                .await;
            renamed.map_err(|cause| location.failed("write", cause))?;
        }
        Location::delete_all(replaced).await?;
        if let Some(name) = &self.table.success_file {
            for folder in &folders {
                folder.child(name).write(Vec::new()).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Destination for FileSink {
    fn name(&self) -> String {
        format!(
            "{} files at {}",
            self.table.format.extension(),
            self.table.location
        )
    }

    async fn write(
        &self,
        rows: SendableRecordBatchStream,
        overwrite: bool,
        task: &TaskContext,
    ) -> Result<u64> {
        if !self.is_one_file && file_at(&self.table.location).await?.is_some() {
            return Err(ConnectorError::NotAFolder(self.table.location.to_string()).into());
        }
        let mut written = Vec::new();
        let mut outcome = self.write_hidden(rows, task, &mut written).await;
        if let Ok(count) = outcome {
            outcome = self.publish(&written, overwrite).await.map(|()| count);
        }
        if outcome.is_err() {
            // They are hidden, so any that cannot be deleted do no harm.
            let _ =
                Location::delete_all(written.into_iter().map(|(hidden, _)| hidden).collect_vec())
                    .await;
        }
        outcome
    }
}
