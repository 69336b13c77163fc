//! What the reader of a format is asked, and what it answers.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use bytes::Bytes;
use futures::stream::BoxStream;
use paimon_format::{DataFileMeta, Field};

use super::error::Cause;
use super::selection::{Rows, Selection};
use super::{ColumnFilter, DataFileError, ReadCounts};
use crate::predicate::Predicate;
use crate::storage::Location;
use crate::{Environment, Error, Result, Table};

/// One request this large costs no more than a smaller one, and holds most footers.
const TAIL_BYTES: u64 = 64 << 10;

/// A read of some columns of a file, under the names and types that they have in it.
pub(super) struct StoredRead {
    pub table: Table,
    pub file: StoredFile,
    pub fields: Vec<Field>,
    pub predicate: Predicate,
    pub filters: Vec<ColumnFilter>,
    pub selection: Selection,
    pub batch_size: usize,
    pub fetch_bytes: u64,
}

/// The wanted rows of one row group, stripe or run of blocks: fetched, and decoded on demand.
pub(super) struct Stretch {
    pub rows: Rows,
    /// They hold the columns by name, in any order, less those that the file lacks.
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch, Cause>> + Send>,
}

impl Stretch {
    /// From batches that hold every row of the range, wanted or not.
    pub fn filtered(
        rows: Rows,
        all: impl Iterator<Item = Result<RecordBatch, Cause>> + Send + 'static,
    ) -> Self {
        let (mask, mut done) = (rows.mask.clone(), 0);
        let batches = all.map(move |batch| {
            let (batch, first) = (batch?, done);
            done += batch.num_rows();
            match &mask {
                Some(mask) if done <= mask.len() => {
                    let kept = BooleanArray::from(mask.slice(first, batch.num_rows()));
                    Ok(filter_record_batch(&batch, &kept)?)
                }
                _ => Ok(batch),
            }
        });
        Self {
            rows,
            batches: Box::new(batches),
        }
    }
}

/// Runs a library's decoder, some of which panic on damaged bytes.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err("its content is damaged".into()))
}

pub(super) type Stretches = BoxStream<'static, Result<Stretch>>;

/// A file, with the size and row count that its manifest promises.
#[derive(Clone)]
pub(super) struct StoredFile {
    pub environment: Arc<Environment>,
    pub location: Location,
    pub size: u64,
    pub row_count: u64,
    pub counts: Arc<ReadCounts>,
}

impl StoredFile {
    pub fn new(
        table: &Table,
        location: Location,
        file: &DataFileMeta,
        counts: Arc<ReadCounts>,
    ) -> Self {
        Self {
            environment: table.environment().clone(),
            location,
            size: file.file_size,
            row_count: file.row_count,
            counts,
        }
    }

    /// The file's last bytes, or all of a small file.
    pub async fn tail(&self) -> Result<Bytes> {
        self.checked_range(self.size.saturating_sub(TAIL_BYTES)..self.size)
            .await
    }

    /// Reads a range, and checks the size of the file on the way.
    pub async fn checked_range(&self, range: Range<u64>) -> Result<Bytes> {
        let (bytes, size) = self.location.read_range_and_size(range).await?;
        self.check("bytes", size, self.size)?;
        self.counts
            .bytes_read
            .fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes)
    }

    /// Reads ranges that the file itself named, taking them from `tail` if they all lie in it.
    pub async fn ranges(&self, ranges: &[Range<u64>], tail: &Bytes) -> Result<Vec<Bytes>> {
        if ranges
            .iter()
            .any(|range| range.start > range.end || range.end > self.size)
        {
            return Err(self.unreadable("it refers to bytes beyond its end"));
        }
        let tail_start = self.size - tail.len() as u64;
        if ranges.iter().all(|range| range.start >= tail_start) {
            let within = |offset: u64| (offset - tail_start) as usize;
            return Ok(ranges
                .iter()
                .map(|range| tail.slice(within(range.start)..within(range.end)))
                .collect());
        }
        let read = self.location.read_ranges(ranges).await?;
        let length: u64 = read.iter().map(|bytes| bytes.len() as u64).sum();
        if length
            != ranges
                .iter()
                .map(|range| range.end - range.start)
                .sum::<u64>()
        {
            return Err(self.unreadable("it has been cut short"));
        }
        self.counts.bytes_read.fetch_add(length, Relaxed);
        Ok(read)
    }

    pub fn check_row_count(&self, found: u64) -> Result<()> {
        self.check("rows", found, self.row_count)
    }

    fn check(&self, unit: &'static str, found: u64, expected: u64) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        let location = self.location.to_string();
        Err(DataFileError::Mismatch {
            location,
            unit,
            found,
            expected,
        }
        .into())
    }

    pub fn unreadable(&self, cause: impl Into<Cause>) -> Error {
        self.location.unreadable(cause)
    }
}
