//! Cuts sorted runs into windows, holding two batches of each run at a time.
//!
//! A window ends before the least of the keys that end the runs' batches: below that key, no
//! version can still be to come. Since the second batch of each run is whole, a window takes about
//! a batch from every run that is as dense as the densest, however many runs there are.

use std::cmp::Ordering;
use std::collections::VecDeque;

use arrow::array::{RecordBatch, make_comparator};
use arrow::compute::SortOptions;
use futures::future::try_join_all;
use futures::stream::try_unfold;
use futures::{Stream, TryStreamExt};
use itertools::Itertools;

use super::MergePlan;
use super::window::{Piece, Window};
use crate::{BatchStream, Result};

const HELD_BATCHES: usize = 2;
/// Each run that waits for its file may have a descriptor or a connection open.
const RUNS_READ_AT_ONCE: usize = 32;

/// Batches of [`MergePlan::read_fields`], in key order.
pub struct Run {
    pub level: i32,
    /// About how much memory it takes while it is merged.
    pub bytes: usize,
    pub batches: BatchStream,
}

struct Cursor {
    level: i32,
    /// `None` once the run has ended.
    unread: Option<BatchStream>,
    /// The rows not yet in a window. No batch is empty.
    held: VecDeque<RecordBatch>,
}

impl Cursor {
    async fn hold(&mut self, batches: usize) -> Result<()> {
        while self.held.len() < batches
            && let Some(unread) = &mut self.unread
        {
            match unread.try_next().await? {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => self.held.push_back(batch),
                None => self.unread = None,
            }
        }
        Ok(())
    }

    /// The batch whose last key no window may reach yet.
    fn limit(&self) -> Option<&RecordBatch> {
        self.held.back().filter(|_| self.unread.is_some())
    }

    /// Takes the rows before the last key of `limit`, or all of them.
    fn take_before(
        &mut self,
        keys: &[usize],
        limit: Option<&RecordBatch>,
    ) -> Result<Option<Piece>> {
        let mut batches = Vec::new();
        while let Some(rows) = self.held.front_mut() {
            let total = rows.num_rows();
            let count = match limit {
                Some(limit) => count_before(total, against_last(keys, rows, limit)?),
                None => total,
            };
            if count < total {
                batches.extend((count > 0).then(|| rows.slice(0, count)));
                *rows = rows.slice(count, total - count);
                break;
            }
            batches.extend(self.held.pop_front());
        }
        let level = self.level;
        Ok((!batches.is_empty()).then_some(Piece { level, batches }))
    }
}

/// Compares the key of a row of `rows` with the last key of `other`.
fn against_last(
    keys: &[usize],
    rows: &RecordBatch,
    other: &RecordBatch,
) -> Result<impl Fn(usize) -> Ordering + use<>> {
    let column = |key: &usize| {
        make_comparator(
            rows.column(*key),
            other.column(*key),
            SortOptions::default(),
        )
    };
    let columns: Vec<_> = keys.iter().map(column).try_collect()?;
    let last = other.num_rows() - 1;
    Ok(move |row| {
        let mut orders = columns.iter().map(|compare| compare(row, last));
        orders
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    })
}

/// How many of `total` sorted rows lie before a limit.
fn count_before(total: usize, against_limit: impl Fn(usize) -> Ordering) -> usize {
    let (mut low, mut high) = (0, total);
    while low < high {
        let middle = low.midpoint(high);
        if against_limit(middle).is_lt() {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// The cursor that has read least far, and its last batch. `None` if all have read everything.
fn least_limit(keys: &[usize], cursors: &[Cursor]) -> Result<Option<(usize, RecordBatch)>> {
    let mut least: Option<(usize, &RecordBatch)> = None;
    for (index, cursor) in cursors.iter().enumerate() {
        match (cursor.limit(), least) {
            (Some(rows), Some((_, limit)))
                if against_last(keys, rows, limit)?(rows.num_rows() - 1).is_ge() => {}
            (Some(rows), _) => least = Some((index, rows)),
            (None, _) => {}
        }
    }
    Ok(least.map(|(index, rows)| (index, rows.clone())))
}

async fn next_window(plan: &MergePlan, cursors: &mut Vec<Cursor>) -> Result<Option<Window>> {
    let keys = &plan.layout.keys;
    cursors.retain(|cursor| cursor.unread.is_some() || !cursor.held.is_empty());
    for cursors in cursors.chunks_mut(RUNS_READ_AT_ONCE) {
        try_join_all(cursors.iter_mut().map(|cursor| cursor.hold(HELD_BATCHES))).await?;
    }
    loop {
        let (slowest, limit) = least_limit(keys, cursors)?.unzip();
        let pieces = cursors
            .iter_mut()
            .map(|cursor| cursor.take_before(keys, limit.as_ref()));
        let pieces: Vec<Piece> = pieces.flatten_ok().try_collect()?;
        if !pieces.is_empty() {
            return Window::new(plan, &pieces).map(Some);
        }
        let Some(slowest) = slowest else {
            return Ok(None);
        };
        // All the rows that it holds are versions of one key.
        let cursor = &mut cursors[slowest];
        cursor.hold(cursor.held.len() + 1).await?;
    }
}

/// The windows of runs that are all open at once.
pub(super) fn cut(plan: MergePlan, runs: Vec<Run>) -> impl Stream<Item = Result<Window>> + Send {
    let cursors = runs.into_iter().map(|run| Cursor {
        level: run.level,
        unread: Some(run.batches),
        held: VecDeque::new(),
    });
    try_unfold(
        (plan, cursors.collect_vec()),
        |(plan, mut cursors)| async move {
            let window = next_window(&plan, &mut cursors).await?;
            Ok(window.map(|window| (window, (plan, cursors))))
        },
    )
}
