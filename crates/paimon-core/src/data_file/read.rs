//! Reads one data file as batches of the table's current columns.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use itertools::Itertools;
use paimon_format::options::FILE_INDEX_READ_ENABLED;
use paimon_format::{BucketId, DataFileMeta, DeletionVector, Field};
use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::ColumnFilter;
use super::columns::{Columns, fields_in_file};
use super::format::{Format, may_lose_padding};
use super::selection::Selection;
use super::stored::{StoredFile, StoredRead, Stretch, Stretches, guarded};
use crate::index::matching_rows;
use crate::predicate::Predicate;
use crate::storage::Location;
use crate::{BatchStream, Result, Table};

pub(crate) const BATCH_ROWS: usize = 8192;
/// Row groups of the usual size are fetched whole.
pub(crate) const FETCH_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug)]
pub struct FileRead {
    /// Columns of the table's schema, and system columns.
    pub fields: Vec<Field>,
    /// Lets the reader skip rows. Some that do not match still come back.
    pub predicate: Predicate,
    pub filters: Vec<ColumnFilter>,
    pub deleted: Option<Arc<DeletionVector>>,
    /// About these rows: the file is cut at the nearest place where decoding can begin. Reads of
    /// the same fields whose parts tile the file give each row once.
    pub part: Option<Range<u64>>,
    pub batch_size: usize,
    /// About the most bytes of the file to hold at once, if it can be read in such pieces.
    pub fetch_bytes: u64,
    pub counts: Arc<ReadCounts>,
}

impl FileRead {
    /// All rows of these columns.
    pub fn new(fields: Vec<Field>) -> Self {
        Self {
            fields,
            predicate: Predicate::TRUE,
            filters: Vec::new(),
            deleted: None,
            part: None,
            batch_size: BATCH_ROWS,
            fetch_bytes: FETCH_BYTES,
            counts: Arc::default(),
        }
    }
}

/// What reads have done so far. ORC's stripes count as row groups.
#[derive(Debug, Default)]
pub struct ReadCounts {
    pub files_skipped_by_index: AtomicU64,
    pub row_groups_read: AtomicU64,
    pub row_groups_skipped: AtomicU64,
    pub rows_skipped_by_pages: AtomicU64,
    pub rows_skipped_by_filters: AtomicU64,
    pub bytes_read: AtomicU64,
}

impl ReadCounts {
    pub(super) fn add_row_group(&self, read: bool) {
        let counter = if read {
            &self.row_groups_read
        } else {
            &self.row_groups_skipped
        };
        counter.fetch_add(1, Ordering::Relaxed);
    }
}

/// The file's rows in their stored order, in batches that are never empty. Nothing is read until
/// the stream is polled.
pub fn read_file(
    table: &Table,
    bucket: &BucketId,
    file: &Arc<DataFileMeta>,
    read: FileRead,
) -> BatchStream {
    let (table, bucket, file) = (table.clone(), bucket.clone(), file.clone());
    let opened = async move { open(&table, &bucket, &file, read).await };
    opened.try_flatten_stream().boxed()
}

async fn open(
    table: &Table,
    bucket: &BucketId,
    file: &DataFileMeta,
    read: FileRead,
) -> Result<BatchStream> {
    let in_file = fields_in_file(table, file).await?;
    let columns = Columns::new(table, bucket, file, &in_file, &read.fields)?;
    let predicate = read.predicate.for_file_fields(&in_file);
    let matching = indexed_rows(table, columns.location(), file, &predicate).await?;
    let ruled_out = matching.as_ref().is_some_and(RoaringTreemap::is_empty);
    let selection = Selection {
        part: read.part,
        matching,
        deleted: read.deleted,
    };
    if ruled_out && selection.takes(0) {
        read.counts
            .files_skipped_by_index
            .fetch_add(1, Ordering::Relaxed);
    }
    if ruled_out || predicate.is_false() {
        return Ok(stream::empty().boxed());
    }
    let fields = columns.stored_fields();
    let filters = read.filters.iter().filter_map(|it| it.for_stored(&fields));
    let stored = StoredRead {
        table: table.clone(),
        file: StoredFile::new(table, columns.location().clone(), file, read.counts),
        filters: filters.collect(),
        fields,
        predicate,
        selection,
        batch_size: read.batch_size.max(1),
        fetch_bytes: read.fetch_bytes.max(1),
    };
    let stretches = match stored.fields.is_empty() {
        true => bare_rows(stored),
        false => Format::of_file(&stored.file.location)?.read(stored).await?,
    };
    Ok(assemble(stretches, columns))
}

/// The only rows that the file's index leaves, if it has one that tells.
async fn indexed_rows(
    table: &Table,
    location: &Location,
    file: &DataFileMeta,
    predicate: &Predicate,
) -> Result<Option<RoaringTreemap>> {
    if !table.options().read(&FILE_INDEX_READ_ENABLED)? {
        return Ok(None);
    }
    let usable = predicate.map_columns(&|field, test| match may_lose_padding(file, field) {
        true => Predicate::TRUE,
        false => Predicate::Column(field.clone(), test.clone()),
    });
    let rows = matching_rows(table.environment(), location, file, &usable).await?;
    Ok(rows.map(|rows| RoaringTreemap::from_bitmaps((!rows.is_empty()).then_some((0, rows)))))
}

/// Rows without columns, for which the file need not be opened.
fn bare_rows(read: StoredRead) -> Stretches {
    let all = 0..read.file.row_count;
    let part = read.selection.part.clone().unwrap_or(all.clone());
    let end = part.end.min(all.end);
    let stretches = (part.start..end)
        .step_by(read.batch_size)
        .map(move |first| {
            let rows = read
                .selection
                .within(first..end.min(first + read.batch_size as u64));
            let options = RecordBatchOptions::new().with_row_count(Some(rows.count()));
            let batch =
                RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &options)?;
            Ok(Stretch {
                rows,
                batches: Box::new([Ok(batch)].into_iter()),
            })
        });
    stream::iter(stretches).boxed()
}

fn assemble(stretches: Stretches, columns: Columns) -> BatchStream {
    let columns = Arc::new(Mutex::new(columns));
    let batches = stretches.map_ok(move |Stretch { rows, mut batches }| {
        let (columns, mut missing) = (columns.clone(), rows.count());
        let mut positions = rows.into_positions();
        let mut next = move || {
            let mut columns = columns.lock();
            let decoded = guarded(|| match batches.next().transpose()? {
                None if missing == 0 => Ok(None),
                Some(batch) if batch.num_rows() <= missing => Ok(Some(batch)),
                _ => Err("its rows are not as many as it says".into()),
            });
            let batch = decoded.map_err(|cause| columns.location().unreadable(cause))?;
            missing -= batch.as_ref().map_or(0, RecordBatch::num_rows);
            batch
                .map(|batch| columns.assemble(&batch, &mut positions))
                .transpose()
        };
        stream::iter(
            std::iter::from_fn(move || next().transpose()).take_while_inclusive(Result::is_ok),
        )
    });
    let batches = batches.try_flatten();
    batches
        .try_filter(|batch| std::future::ready(batch.num_rows() > 0))
        .boxed()
}
