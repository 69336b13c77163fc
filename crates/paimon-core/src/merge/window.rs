//! A stretch of the key space, with every version of its keys.

use std::ops::Range;
use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::compute::{LexicographicalComparator, SortColumn, SortOptions, concat, interleave};
use arrow::datatypes::{Int8Type, Int64Type};
use itertools::Itertools;
use paimon_format::RowKind;

use super::MergePlan;
use super::keys::group_by_key;
use super::versions::Versions;
use crate::Result;

/// The rows that one run gives to a window: at least one, sorted by key.
pub(super) struct Piece {
    pub(super) level: i32,
    pub(super) batches: Vec<RecordBatch>,
}

/// Its rows are counted through the pieces, end to end.
pub(crate) struct Window {
    batches: Vec<RecordBatch>,
    /// The columns that have been needed in one piece. Most engines only pick rows of the others.
    joined: Vec<OnceLock<ArrayRef>>,
    /// Oldest first.
    pub(crate) versions: Versions,
    /// Each piece's level, and the row at which it ends.
    levels: Vec<(i32, usize)>,
    kinds: ScalarBuffer<i8>,
}

impl Window {
    pub(super) fn new(plan: &MergePlan, pieces: &[Piece]) -> Result<Self> {
        let batches = Vec::from_iter(pieces.iter().flat_map(|piece| piece.batches.clone()));
        let width = batches.first().map_or(0, RecordBatch::num_columns);
        let join = |index: usize| concat(&arrays(&batches, index));
        let keys: Vec<_> = plan.layout.keys.iter().copied().map(join).try_collect()?;
        let kinds = join(plan.layout.kind)?;
        let mut end = 0;
        let ranges: Vec<Range<usize>> = pieces
            .iter()
            .map(|piece| {
                let start = end;
                end += (piece.batches.iter().map(RecordBatch::num_rows)).sum::<usize>();
                start..end
            })
            .collect();
        let mut window = Self {
            versions: group_by_key(&keys, &ranges)?,
            batches,
            joined: vec![OnceLock::new(); width],
            levels: pieces
                .iter()
                .zip(&ranges)
                .map(|(piece, range)| (piece.level, range.end))
                .collect(),
            kinds: kinds.as_primitive::<Int8Type>().values().clone(),
        };
        if window.versions.any_repeats() {
            window.order_versions(plan)?;
            if plan.looks_up {
                window.drop_superseded_levels();
            }
        }
        Ok(window)
    }

    /// By `sequence.field`, then sequence number, then retractions first. Levels play no part.
    fn order_versions(&mut self, plan: &MergePlan) -> Result<()> {
        let numbers = plan.layout.sequence_number.map(|index| self.column(index));
        let numbers =
            (numbers.transpose()?).map(|it| it.as_primitive::<Int64Type>().values().clone());
        let (numbers, kinds) = (numbers.as_deref(), &self.kinds);
        let written = |row: usize| numbers.map(|it| (it[row], !RowKind::retracts(kinds[row])));
        let by_writing = |a, b| written(a).cmp(&written(b));
        if !plan.layout.sequence_fields.is_empty() {
            let by_fields = self.comparator(&plan.layout.sequence_fields, plan.descending)?;
            self.versions
                .sort_each(|a, b| by_fields.compare(a, b).then_with(|| by_writing(a, b)));
        } else if numbers.is_some() {
            self.versions.sort_each(by_writing);
        }
        Ok(())
    }

    /// In a table that looks up, a version above level 0 already includes those in deeper levels.
    fn drop_superseded_levels(&mut self) {
        self.versions = self.versions.select(|rows, kept| {
            let stored = self.stored_version(rows);
            kept.extend(
                rows.iter()
                    .filter(|row| Some(**row) == stored || self.level(**row) == 0),
            );
        });
    }

    /// The version in the shallowest level above 0.
    pub(crate) fn stored_version(&self, rows: &[u32]) -> Option<u32> {
        rows.iter()
            .copied()
            .filter(|row| self.level(*row) > 0)
            .min_by_key(|row| self.level(*row))
    }

    pub(crate) fn level(&self, row: u32) -> i32 {
        self.levels[self.levels.partition_point(|(_, end)| *end <= row as usize)].0
    }

    pub(crate) fn kinds(&self) -> &[i8] {
        &self.kinds
    }

    pub(crate) fn width(&self) -> usize {
        self.joined.len()
    }

    pub(crate) fn column(&self, index: usize) -> Result<&ArrayRef> {
        if let Some(column) = self.joined[index].get() {
            return Ok(column);
        }
        let column = concat(&arrays(&self.batches, index))?;
        Ok(self.joined[index].get_or_init(|| column))
    }

    /// The first `width` columns.
    pub(crate) fn columns(&self, width: usize) -> Result<Vec<ArrayRef>> {
        (0..width)
            .map(|index| self.column(index).cloned())
            .collect()
    }

    /// Compares rows by some columns. NULL is the least, in either direction.
    pub(super) fn comparator(
        &self,
        columns: &[usize],
        descending: bool,
    ) -> Result<LexicographicalComparator> {
        let options = Some(SortOptions {
            descending,
            nulls_first: true,
        });
        let column = |index: &usize| -> Result<_> {
            let values = self.column(*index)?.clone();
            Ok(SortColumn { values, options })
        };
        let columns: Vec<_> = columns.iter().map(column).try_collect()?;
        Ok(LexicographicalComparator::try_new(&columns)?)
    }

    /// All columns, by key and then from the oldest version to the newest.
    pub(super) fn every_version(&self) -> Result<RecordBatch> {
        let rows = self.versions.iter().flatten().copied().collect();
        let columns = self.gather(self.width(), rows)?.into_iter();
        let columns = columns.map(|column| ("", column, true));
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }

    /// Some rows of the first `width` columns.
    pub(crate) fn gather(&self, width: usize, rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
        if rows.len() == self.kinds.len() && rows.is_sorted() {
            return self.columns(width);
        }
        let (mut batch_of, mut starts) = (Vec::with_capacity(self.kinds.len()), Vec::new());
        for (number, batch) in (0_u32..).zip(&self.batches) {
            starts.push(batch_of.len());
            batch_of.resize(batch_of.len() + batch.num_rows(), number);
        }
        let places = Vec::from_iter(rows.into_iter().map(|row| {
            let batch = batch_of[row as usize] as usize;
            (batch, row as usize - starts[batch])
        }));
        let pick = |index| Ok(interleave(&arrays(&self.batches, index), &places)?);
        (0..width).map(pick).collect()
    }
}

fn arrays(batches: &[RecordBatch], column: usize) -> Vec<&dyn Array> {
    batches.iter().map(|it| &**it.column(column)).collect()
}
