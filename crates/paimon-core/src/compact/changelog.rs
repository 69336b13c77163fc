//! The changelog producers `lookup` and `full-compaction`.
//!
//! Both compare a key's merged row with the one that readers of the changelog last saw: the stored
//! row for `lookup`, and the one at the top level for `full-compaction`. A new key gives +I, a
//! vanished one -D with its old values, and any other -U and +U.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int8Array, RecordBatch, make_comparator};
use arrow::compute::{SortOptions, interleave};
use itertools::Itertools;
use paimon_format::options::{
    CHANGELOG_PRODUCER, CHANGELOG_PRODUCER_ROW_DEDUPLICATE,
    CHANGELOG_PRODUCER_ROW_DEDUPLICATE_IGNORE_FIELDS, ChangelogProducer, MERGE_ENGINE, MergeEngine,
};
use paimon_format::{DataFileMeta, RowKind};

use crate::merge::Window;
use crate::{Result, Table};

pub(super) struct Changelog {
    /// The shallowest level whose rows have been logged already.
    logged_from: i32,
    /// The columns of which one must differ for an update to be logged. `None` logs all updates.
    compared: Option<Vec<usize>>,
}

impl Changelog {
    /// The changelog that a compaction writes, if any. `top` is the output level, if it is the top one.
    pub fn new(table: &Table, top: Option<i32>) -> Result<Option<Self>> {
        let options = table.options();
        let logged_from = match (options.read(&CHANGELOG_PRODUCER)?, top) {
            (ChangelogProducer::Lookup, _) => 1,
            (ChangelogProducer::FullCompaction, Some(top)) => top,
            _ => return Ok(None),
        };
        let ignored = options.read(&CHANGELOG_PRODUCER_ROW_DEDUPLICATE_IGNORE_FIELDS)?;
        let compared = if options.read(&MERGE_ENGINE)? == MergeEngine::FirstRow {
            Some(Vec::new())
        } else {
            let columns = table
                .schema()
                .fields
                .iter()
                .positions(|field| !ignored.contains(&field.name));
            options
                .read(&CHANGELOG_PRODUCER_ROW_DEDUPLICATE)?
                .then(|| columns.collect())
        };
        Ok(Some(Self {
            logged_from,
            compared,
        }))
    }

    /// Whether a file holds rows that have not been logged.
    pub fn is_owed_for(&self, file: &DataFileMeta) -> bool {
        file.level < self.logged_from
    }

    /// The changes of a window. `merged` has a row for each key, which exists if it is `live`.
    pub fn changes(
        &self,
        window: &Window,
        merged: &RecordBatch,
        live: &BooleanArray,
    ) -> Result<RecordBatch> {
        let versions = window.columns(merged.num_columns())?;
        let comparator = |column: &usize| {
            make_comparator(
                &versions[*column],
                merged.column(*column),
                SortOptions::default(),
            )
        };
        let comparators: Vec<_> = self
            .compared
            .iter()
            .flatten()
            .map(comparator)
            .try_collect()?;
        let is_logged = |row: &u32| window.level(*row) >= self.logged_from;
        let (mut sources, mut kinds) = (Vec::new(), Vec::new());
        let mut log = |source, kind: RowKind| {
            sources.push(source);
            kinds.push(kind as i8);
        };
        for (key, rows) in window.versions.iter().enumerate() {
            let before = rows.iter().copied().find(is_logged).map(|row| row as usize);
            match (
                before.filter(|row| !RowKind::retracts(window.kinds()[*row])),
                live.value(key),
            ) {
                (None, false) => {}
                (None, true) => log((1, key), RowKind::Insert),
                (Some(before), false) => log((0, before), RowKind::Delete),
                (Some(before), true) => {
                    let same = || {
                        self.compared.is_some()
                            && comparators
                                .iter()
                                .all(|compare| compare(before, key).is_eq())
                    };
                    if !rows.iter().all(is_logged) && !same() {
                        log((0, before), RowKind::UpdateBefore);
                        log((1, key), RowKind::UpdateAfter);
                    }
                }
            }
        }
        let all_but_kind = versions
            .iter()
            .zip(merged.columns())
            .take(merged.num_columns() - 1);
        let mut columns: Vec<ArrayRef> = all_but_kind
            .map(|(old, new)| interleave(&[old, new], &sources))
            .try_collect()?;
        columns.push(Arc::new(Int8Array::from(kinds)));
        Ok(RecordBatch::try_new(merged.schema(), columns)?)
    }
}
