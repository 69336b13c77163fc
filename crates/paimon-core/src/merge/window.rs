//! A stretch of the key space, with every version of its keys.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{LexicographicalComparator, SortColumn, SortOptions, concat, take_arrays};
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

pub(crate) struct Window {
    /// The pieces' columns, end to end.
    pub(crate) columns: Vec<ArrayRef>,
    /// Oldest first.
    pub(crate) versions: Versions,
    /// Each piece's level, and the row at which it ends.
    levels: Vec<(i32, usize)>,
    kind_column: usize,
}

impl Window {
    pub(super) fn new(plan: &MergePlan, pieces: &[Piece]) -> Result<Self> {
        let batches = || pieces.iter().flat_map(|piece| &piece.batches);
        let width = batches().next().map_or(0, RecordBatch::num_columns);
        let join = |index| concat(&batches().map(|it| &**it.column(index)).collect_vec());
        let columns: Vec<ArrayRef> = (0..width).map(join).try_collect()?;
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
            versions: group_by_key(&plan.keys_of(&columns), &ranges)?,
            columns,
            levels: pieces
                .iter()
                .zip(&ranges)
                .map(|(piece, range)| (piece.level, range.end))
                .collect(),
            kind_column: plan.layout.kind,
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
        let numbers = plan.layout.sequence_number.map(|column| {
            let numbers = self.columns[column].as_primitive::<Int64Type>();
            &numbers.values()[..]
        });
        let kinds = self.columns[self.kind_column]
            .as_primitive::<Int8Type>()
            .values();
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
        self.columns[self.kind_column]
            .as_primitive::<Int8Type>()
            .values()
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
        let columns = columns.iter().map(|index| SortColumn {
            values: self.columns[*index].clone(),
            options,
        });
        Ok(LexicographicalComparator::try_new(&columns.collect_vec())?)
    }

    /// All columns, by key and then from the oldest version to the newest.
    pub(super) fn every_version(&self) -> Result<RecordBatch> {
        let rows = self.versions.iter().flatten().copied().collect();
        let columns = self.gather(self.columns.len(), rows)?.into_iter();
        let columns = columns.map(|column| ("", column, true));
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }

    /// Some rows of the first `width` columns.
    pub(crate) fn gather(&self, width: usize, rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
        let columns = &self.columns[..width];
        if rows.len() == self.columns[self.kind_column].len() && rows.is_sorted() {
            return Ok(columns.to_vec());
        }
        Ok(take_arrays(columns, &UInt32Array::from(rows), None)?)
    }
}
