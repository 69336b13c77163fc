//! Writes all that a statement has for one bucket as level-0 files.
//!
//! The bucket's parts are in the statement's order, and each keeps the order of equal keys. So
//! numbering the parts one after another, as they are read, makes the later row of a key win.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use paimon_format::options::{CHANGELOG_PRODUCER, ChangelogProducer};
use paimon_format::{BucketId, DataFileMeta, Field, FileSource, arrow_schema};

use super::buffer::{Buffer, RowAddress};
use super::lane::Part;
use super::routing::Columns;
use super::stored::StoredBucket;
use super::{TableWrite, WriteKind, insertions};
use crate::commit::FileChanges;
use crate::data_file::{FileRole, FileWrite, RollingWriter};
use crate::merge::{BATCHES_PER_RUN, Half, MergePlan, Run, merge_half, merge_runs};
use crate::spill::Spilled;
use crate::tasks::CORES;
use crate::{BatchStream, Result};

/// No row group is ended for lack of memory while it holds less.
const LEAST_ROW_GROUP_BYTES: usize = 4 << 20;
/// Batches are gathered by other tasks, this far ahead of the one that encodes them.
const GATHERED_AHEAD: usize = 2;

pub(super) struct Flush {
    pub write: Arc<TableWrite>,
    pub buffer: Arc<Buffer>,
    pub bucket: BucketId,
    pub parts: Arc<Vec<Part>>,
    pub stored: StoredBucket,
    pub first_sequence_number: i64,
}

/// Rows that can be read more than once.
enum Rows {
    Buffered(Arc<Buffer>, Arc<Vec<RowAddress>>),
    Spilled(Spilled),
}

impl Flush {
    #[tracing::instrument(name = "flush", level = "debug", skip_all, fields(table = %self.write.table.name()))]
    pub async fn run(self) -> Result<FileChanges> {
        match self.write.table.schema().has_primary_key() {
            true => self.key_values().await,
            false => self.appended().await,
        }
    }

    async fn appended(&self) -> Result<FileChanges> {
        let mut files = Vec::new();
        let is_written = |part: &Part| matches!(part, Part::Written(_));
        for parts in (self.parts).chunk_by(|left, right| !is_written(left) && !is_written(right)) {
            match parts {
                [Part::Written(written)] => files.extend_from_slice(written),
                held => {
                    let batches = self.clustered(held).await?;
                    files.extend(self.write_files(FileRole::Data, batches).await?);
                }
            }
        }
        number_files(&mut files, self.first_sequence_number);
        Ok(FileChanges {
            added: files.into_iter().map(Arc::new).collect(),
            ..FileChanges::default()
        })
    }

    /// The rows of an append table in the order that it asks for, or else as they came.
    async fn clustered(&self, parts: &[Part]) -> Result<BatchStream> {
        let Some((order, sorter)) = self.write.clustering.get() else {
            return Ok(read_parts(parts, &self.buffer));
        };
        let schema = self.write.table.schema();
        let read = |fields: Vec<Field>| {
            let columns = Columns::new(schema, &fields).positions;
            let batches = read_parts(parts, &self.buffer);
            batches
                .map(move |batch| Ok(batch?.project(&columns)?))
                .boxed()
        };
        let rows = parts.iter().map(Part::held_rows).sum::<usize>();
        order
            .sorted(&schema.fields, rows as u64, read, sorter)
            .await
    }

    async fn key_values(&self) -> Result<FileChanges> {
        let table = &self.write.table;
        let mut runs = Vec::new();
        let mut needs_merge = self.parts.len() > 1;
        let mut next = self.first_sequence_number;
        for part in self.parts.iter() {
            let rows = match (part, &self.write.sort_key) {
                (Part::Buffered(rows), Some(key)) => {
                    let (sorted, has_duplicates) = self.buffer.sorted(rows, &key.positions)?;
                    needs_merge |= has_duplicates;
                    Some(Rows::Buffered(self.buffer.clone(), Arc::new(sorted)))
                }
                _ => {
                    needs_merge = true;
                    part.rows(&self.buffer)
                }
            };
            runs.extend(rows.map(|rows| (rows, next)));
            next = next.saturating_add_unsigned(part.held_rows() as u64);
        }

        let mut fields = table.schema().fields.clone();
        fields.extend([Field::sequence_number(), Field::value_kind()]);
        let run = |(rows, first): &(Rows, i64)| Run {
            level: 0,
            bytes: rows.merge_bytes(),
            batches: numbered(rows.read(), &fields, *first),
        };
        let read_all = || Vec::from_iter(runs.iter().map(run));
        if matches!(self.write.kind, WriteKind::Change) {
            insertions::check(table, (&self.bucket, &self.stored), &fields, &read_all).await?;
        }
        let mut changelog = Vec::new();
        if self.writes_changelog()? {
            for Run { batches, .. } in read_all() {
                changelog.extend(self.write_files(FileRole::Changelog, batches).await?);
            }
        }
        let mut added = Vec::new();
        let batches = if needs_merge && self.write.sort_key.is_some() {
            let plan = MergePlan::new(table, &fields)?.keeping_retractions();
            let plan = plan.of_ordered_runs();
            if plan.restarts_rows() {
                let removals = merge_half(plan.clone(), read_all(), Half::Removal);
                added = self.write_files(FileRole::Data, removals).await?;
                merge_half(plan, read_all(), Half::AfterRemoval)
            } else if runs.len() > 1 && changelog.is_empty() {
                // The numbers of several parts interleave, and would compress badly.
                let merged = merge_runs(plan, read_all());
                numbered(merged, &fields, self.first_sequence_number)
            } else {
                merge_runs(plan, read_all())
            }
        } else {
            stream::iter(read_all()).flat_map(|run| run.batches).boxed()
        };
        added.extend(self.write_files(FileRole::Data, batches).await?);
        Ok(FileChanges {
            added: added.into_iter().map(Arc::new).collect(),
            changelog: changelog.into_iter().map(Arc::new).collect(),
            ..FileChanges::default()
        })
    }

    /// Postponed rows get their changelog when they are placed, and an overwrite has none.
    fn writes_changelog(&self) -> Result<bool> {
        let write = &self.write;
        let overwrites = matches!(write.kind, WriteKind::Overwrite(_) | WriteKind::Rewrite(_));
        let producer = write.table.options().read(&CHANGELOG_PRODUCER)?;
        Ok(producer == ChangelogProducer::Input && write.sort_key.is_some() && !overwrites)
    }

    async fn write_files(&self, role: FileRole, batches: BatchStream) -> Result<Vec<DataFileMeta>> {
        self.write.write_files(&self.bucket, role, batches).await
    }
}

/// Only the metadata of an append table's file has sequence numbers.
pub(super) fn number_files(files: &mut [DataFileMeta], mut next: i64) {
    for file in files {
        file.min_sequence_number = next;
        next = next.saturating_add_unsigned(file.row_count);
        file.max_sequence_number = next.saturating_sub(1);
    }
}

impl TableWrite {
    pub(super) async fn write_files(
        &self,
        bucket: &BucketId,
        role: FileRole,
        mut batches: BatchStream,
    ) -> Result<Vec<DataFileMeta>> {
        let mut writer = self.file_writer(bucket, role)?;
        let most_bytes = (self.budget.limit() / 2 / *CORES).max(LEAST_ROW_GROUP_BYTES);
        let filled = async {
            while let Some(batch) = batches.try_next().await? {
                writer.write(&batch).await?;
                if writer.memory_size() > most_bytes {
                    writer.flush().await?;
                }
            }
            Ok(())
        };
        match filled.await {
            Ok(()) => self.finish_files(bucket, writer).await,
            Err(error) => {
                writer.abort().await;
                Err(error)
            }
        }
    }

    pub(super) fn file_writer(&self, bucket: &BucketId, role: FileRole) -> Result<RollingWriter> {
        let write = FileWrite {
            role,
            ..FileWrite::new(0, FileSource::Append)
        };
        RollingWriter::new(&self.file_table, bucket, write)
    }

    pub(super) async fn finish_files(
        &self,
        bucket: &BucketId,
        writer: RollingWriter,
    ) -> Result<Vec<DataFileMeta>> {
        let files = writer.finish().await?;
        let written = FileChanges {
            added: files.iter().cloned().map(Arc::new).collect(),
            ..FileChanges::default()
        };
        self.uncommitted.track(bucket, &written);
        Ok(files)
    }
}

/// The rows that some parts hold, one part after the other.
pub(super) fn read_parts<'a>(
    parts: impl IntoIterator<Item = &'a Part>,
    buffer: &Arc<Buffer>,
) -> BatchStream {
    let rows = Vec::from_iter(parts.into_iter().filter_map(|part| part.rows(buffer)));
    stream::iter(rows).flat_map(|rows| rows.read()).boxed()
}

impl Part {
    fn held_rows(&self) -> usize {
        match self {
            Self::Buffered(rows) => rows.len(),
            Self::Spilled { rows, .. } => *rows,
            Self::Written(_) => 0,
        }
    }

    /// The rows, unless they are in the table's files already.
    fn rows(&self, buffer: &Arc<Buffer>) -> Option<Rows> {
        match self {
            Self::Buffered(rows) => Some(Rows::Buffered(buffer.clone(), rows.clone())),
            Self::Spilled { batches, .. } => Some(Rows::Spilled(batches.clone())),
            Self::Written(_) => None,
        }
    }
}

impl Rows {
    fn read(&self) -> BatchStream {
        match self {
            Self::Spilled(spilled) => spilled.batches(),
            Self::Buffered(buffer, rows) => {
                let (buffer, rows) = (buffer.clone(), rows.clone());
                let length = buffer.batch_rows();
                let gathers = (0..rows.len()).step_by(length).map(move |start| {
                    let (buffer, rows) = (buffer.clone(), rows.clone());
                    let end = rows.len().min(start + length);
                    tokio::spawn(async move { buffer.gather(&rows[start..end]) })
                });
                let gathered = stream::iter(gathers).buffered(GATHERED_AHEAD);
                gathered.map(|batch| batch?).boxed()
            }
        }
    }

    /// See [`Run::bytes`].
    fn merge_bytes(&self) -> usize {
        match self {
            Self::Spilled(spilled) => Run::spilled_bytes(spilled),
            Self::Buffered(buffer, rows) => {
                let held = (BATCHES_PER_RUN + GATHERED_AHEAD) * buffer.batch_rows();
                rows.len().min(held) * buffer.row_bytes()
            }
        }
    }
}

/// The rows as `fields`, which end in `_SEQUENCE_NUMBER` and `_VALUE_KIND`. Any numbers that they
/// have are replaced.
fn numbered(batches: BatchStream, fields: &[Field], mut next: i64) -> BatchStream {
    let (schema, column) = (arrow_schema(fields), fields.len() - 2);
    let number = move |batch: Result<RecordBatch>| {
        let (_, mut columns, rows) = batch?.into_parts();
        let first = next;
        next = next.saturating_add_unsigned(rows as u64);
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(first..next));
        columns.splice(column..columns.len() - 1, [numbers]);
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    };
    batches.map(number).boxed()
}
