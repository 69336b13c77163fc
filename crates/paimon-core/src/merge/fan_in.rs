//! Keeps a merge within its memory, however many runs it has.
//!
//! First each run fetches less of its files at a time. If that is not enough, neighbouring runs of
//! one level are interleaved into one run in a temporary file. That keeps every version, in its
//! order and with its level, so no engine can tell.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use paimon_format::{DataFileMeta, Field};

use super::runs::{Run, cut};
use super::{MergePlan, Window};
use crate::Result;
use crate::data_file::{DISK_FETCH_BYTES, FETCH_BYTES, FileRead};
use crate::memory::{Reservation, share_of_core};
use crate::spill::{SPILL_BATCH_BYTES, SpillFile, SpillWriter, Spilled};

/// Smaller fetches would mostly read the same dictionaries and pages again.
const LEAST_FETCH_BYTES: u64 = 2 << 20;
/// A run's two batches, their copy in a window, and the merged rows.
pub(crate) const BATCHES_PER_RUN: usize = 4;
/// Batches of wide rows are cut down to this.
const BATCH_BYTES: u64 = 4 << 20;
const LEAST_BATCH_ROWS: u64 = 64;
/// What each column of even the smallest open file takes, mostly for its decompressor.
const COLUMN_OVERHEAD_BYTES: u64 = 96 << 10;
/// Each column holds a decompressed page, which writers end at about one of these limits.
const PAGE_ROWS: u64 = 20_000;
const PAGE_BYTES: u64 = 1 << 20;

/// How much of its files each run of a merge holds at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    pub fetch_bytes: u64,
    pub batch_rows: usize,
    columns: u64,
    is_on_disk: bool,
}

impl Pace {
    /// The fastest at which `runs` fit in a core's share of the memory, or else the slowest.
    pub fn new(plan: &MergePlan, runs: &[&[Arc<DataFileMeta>]], batch_rows: usize) -> Self {
        let mut pace = Self {
            fetch_bytes: FETCH_BYTES,
            batch_rows,
            columns: plan.read_fields().len() as u64,
            is_on_disk: plan.is_on_disk,
        };
        let files = runs.iter().copied().flatten();
        let long = files.filter(|file| file.row_count > LEAST_BATCH_ROWS);
        if let Some(widest) = long.map(|file| pace.row_bytes(file)).max() {
            pace.batch_rows = batch_rows.min((BATCH_BYTES / widest).max(LEAST_BATCH_ROWS) as usize);
        }
        let share = share_of_core(&*plan.memory);
        let fetches = |file: &Arc<DataFileMeta>| !pace.reads_by_page(file);
        let can_slow_down = runs.iter().copied().flatten().any(fetches);
        while can_slow_down
            && pace.fetch_bytes > LEAST_FETCH_BYTES
            && runs.iter().map(|run| pace.bytes(run)).sum::<usize>() > share
        {
            pace.fetch_bytes /= 2;
        }
        pace
    }

    /// All rows of these columns.
    pub fn read(&self, fields: Vec<Field>) -> FileRead {
        FileRead {
            batch_size: self.batch_rows,
            fetch_bytes: self.fetch_bytes,
            ..FileRead::new(fields)
        }
    }

    /// An estimate of [`Run::bytes`].
    pub fn bytes(&self, run: &[Arc<DataFileMeta>]) -> usize {
        let most_rows = (BATCHES_PER_RUN * self.batch_rows) as u64;
        let open = run.iter().map(|file| {
            let decoded = file.row_count.min(most_rows) * self.row_bytes(file);
            let pages = file.row_count.min(PAGE_ROWS) * self.row_bytes(file) / 2;
            let fetched = match self.reads_by_page(file) {
                true => DISK_FETCH_BYTES,
                false => self.fetch_bytes,
            };
            (self.columns * COLUMN_OVERHEAD_BYTES + file.file_size.min(fetched))
                + (pages.min(self.columns * PAGE_BYTES) + decoded)
        });
        open.max().unwrap_or(0) as usize
    }

    fn reads_by_page(&self, file: &DataFileMeta) -> bool {
        self.is_on_disk && file.file_name.ends_with(".parquet")
    }

    /// No value takes more than 16 bytes of its array. What lies outside is judged by the file.
    fn row_bytes(&self, file: &DataFileMeta) -> u64 {
        let stored = (file.file_size / file.row_count.max(1)).min(u32::MAX.into());
        16 * self.columns + 2 * stored
    }
}

impl Run {
    /// [`Self::bytes`] of a run that is read from a temporary file.
    pub(crate) fn spilled_bytes(rows: &Spilled) -> usize {
        2 * rows
            .size()
            .min((BATCHES_PER_RUN / 2 * SPILL_BATCH_BYTES) as u64) as usize
    }
}

/// The runs' windows in key order. Columns after the plan's are carried along.
pub(crate) fn windows(plan: MergePlan, runs: Vec<Run>) -> BoxStream<'static, Result<Window>> {
    let open = async move {
        let memory = Reservation::up_to(plan.memory.clone(), Load::of(&runs).bytes);
        let most = Load {
            runs: plan.most_runs,
            bytes: memory.limit(),
        };
        let runs = narrowed(&plan, runs, most).await?;
        Ok(cut(plan, runs).inspect(move |_| {
            let _held_until_dropped = &memory;
        }))
    };
    open.try_flatten_stream().boxed()
}

#[derive(Clone, Copy)]
struct Load {
    runs: usize,
    bytes: usize,
}

impl Load {
    fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let none = Self { runs: 0, bytes: 0 };
        runs.into_iter().fold(none, |sum, run| Self {
            runs: sum.runs + 1,
            bytes: sum.bytes + run.bytes,
        })
    }

    fn fits(self, most: Self) -> bool {
        self.runs <= most.runs && self.bytes <= most.bytes
    }
}

/// Runs that fit, or one for each level. Each pass starts at the newest, which tend to be short.
async fn narrowed(plan: &MergePlan, mut runs: Vec<Run>, most: Load) -> Result<Vec<Run>> {
    while !Load::of(&runs).fits(most) && runs.windows(2).any(|two| two[0].level == two[1].level) {
        let file = SpillFile::create()?;
        let mut passed = Vec::new();
        while !runs.is_empty() {
            let all = Load::of(runs.iter().chain(&passed));
            if all.fits(most) {
                break;
            }
            let group = runs.split_off(runs.len() - group_size(&runs, all, most));
            match group.len() {
                1 => passed.extend(group),
                _ => passed.extend(interleaved(plan, group, &file).await?),
            }
        }
        runs.extend(passed.into_iter().rev());
    }
    Ok(runs)
}

/// How many of the last `runs` to make one of: no more than fit, nor than it takes for `all` to.
fn group_size(runs: &[Run], all: Load, most: Load) -> usize {
    let last = |count: usize| Load::of(&runs[runs.len() - count..]);
    let is_enough = |count: usize| {
        let left = Load {
            runs: all.runs - count + 1,
            bytes: all.bytes - last(count).bytes + BATCHES_PER_RUN * SPILL_BATCH_BYTES,
        };
        left.fits(most)
    };
    let level = runs.chunk_by(|a, b| a.level == b.level).next_back();
    let of_one_level = level.map_or(0, <[Run]>::len);
    (2..of_one_level)
        .find(|count| is_enough(*count) || !last(count + 1).fits(most))
        .unwrap_or(of_one_level)
}

/// One run with all the rows of `group`, unless it has none.
async fn interleaved(plan: &MergePlan, group: Vec<Run>, file: &SpillFile) -> Result<Option<Run>> {
    let level = group.first().map_or(0, |run| run.level);
    let mut windows = cut(plan.keeping_levels(), group).boxed();
    let mut writer: Option<SpillWriter> = None;
    while let Some(window) = windows.try_next().await? {
        let rows = window.every_version()?;
        let writer = match &mut writer {
            Some(writer) => writer,
            None => writer.insert(file.writer(rows.schema_ref())?),
        };
        writer.write(&rows)?;
    }
    let rows = writer.map(SpillWriter::finish).transpose()?;
    Ok(rows.map(|rows| Run {
        level,
        bytes: Run::spilled_bytes(&rows),
        batches: rows.batches(),
    }))
}
