//! Compares two states of a bucket, each sorted by key with one record per key.
//!
//! A key that changed or is new gives its later record. A key that vanished gives a deletion.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{DynComparator, Int8Array, RecordBatch, make_comparator};
use arrow::compute::{SortOptions, interleave_record_batch};
use futures::{StreamExt, TryStreamExt, stream};
use paimon_format::RowKind;

use super::kinds;
use crate::{BatchStream, Result};

const BEFORE: usize = 0;
const AFTER: usize = 1;
const DELETE: i8 = RowKind::Delete as i8;

/// `key` holds the positions of the key's columns, and the first `width` columns are the row.
pub(super) fn difference(
    before: BatchStream,
    after: BatchStream,
    key: Vec<usize>,
    width: usize,
) -> BatchStream {
    compare([before, after], key, width, false)
}

/// Likewise, but a key that changed gives its old record as `-U` and its new one as `+U`.
pub(crate) fn changelog_between(
    before: BatchStream,
    after: BatchStream,
    key: Vec<usize>,
    width: usize,
) -> BatchStream {
    compare([before, after], key, width, true)
}

fn compare(sides: [BatchStream; 2], key: Vec<usize>, width: usize, pairs: bool) -> BatchStream {
    let sides = sides.map(|batches| Side {
        batches: batches.fuse().boxed(),
        rest: None,
    });
    let step = async |mut comparison: Comparison| {
        Ok(comparison.next().await?.map(|batch| (batch, comparison)))
    };
    stream::try_unfold(
        Comparison {
            sides,
            key,
            width,
            pairs,
        },
        step,
    )
    .boxed()
}

struct Side {
    batches: BatchStream,
    rest: Option<RecordBatch>,
}

impl Side {
    async fn take(&mut self) -> Result<Option<RecordBatch>> {
        while self.rest.as_ref().is_none_or(|rest| rest.num_rows() == 0) {
            self.rest = self.batches.try_next().await?;
            if self.rest.is_none() {
                break;
            }
        }
        Ok(self.rest.take())
    }
}

struct Comparison {
    sides: [Side; 2],
    key: Vec<usize>,
    width: usize,
    pairs: bool,
}

impl Comparison {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let before = self.sides[BEFORE].take().await?;
        let after = self.sides[AFTER].take().await?;
        let (before, after) = match (before, after) {
            (Some(before), Some(after)) => (before, after),
            (None, after) => return Ok(after),
            (Some(before), None) => {
                let gone =
                    (0..before.num_rows()).filter(|&row| !RowKind::retracts(kinds(&before)[row]));
                return gather(
                    [&before, &before],
                    gone.map(|row| (BEFORE, row, DELETE)).collect(),
                )
                .map(Some);
            }
        };
        let by_key = comparator(&before, &after, self.key.iter().copied())?;
        let by_value = comparator(&before, &after, 0..self.width)?;
        let retracts = |batch, row: usize| RowKind::retracts(kinds(batch)[row]);
        let (mut old, mut new, mut picks) = (0, 0, Vec::new());
        while old < before.num_rows() && new < after.num_rows() {
            let order = by_key(old, new);
            match order {
                Ordering::Less if retracts(&before, old) => {}
                Ordering::Less => picks.push((BEFORE, old, DELETE)),
                Ordering::Equal
                    if retracts(&before, old) == retracts(&after, new)
                        && by_value(old, new).is_eq() => {}
                Ordering::Equal if self.pairs => picks.extend([
                    (BEFORE, old, RowKind::UpdateBefore as i8),
                    (AFTER, new, RowKind::UpdateAfter as i8),
                ]),
                Ordering::Equal | Ordering::Greater => picks.push((AFTER, new, kinds(&after)[new])),
            }
            old += usize::from(order.is_le());
            new += usize::from(order.is_ge());
        }
        self.sides[BEFORE].rest = Some(before.slice(old, before.num_rows() - old));
        self.sides[AFTER].rest = Some(after.slice(new, after.num_rows() - new));
        gather([&before, &after], picks).map(Some)
    }
}

fn comparator(
    left: &RecordBatch,
    right: &RecordBatch,
    columns: impl Iterator<Item = usize>,
) -> Result<impl Fn(usize, usize) -> Ordering> {
    let compare = |column| {
        make_comparator(
            left.column(column),
            right.column(column),
            SortOptions::default(),
        )
    };
    let columns = columns
        .map(compare)
        .collect::<Result<Vec<DynComparator>, _>>()?;
    Ok(move |left, right| {
        let mut orders = columns.iter().map(|compare| compare(left, right));
        orders
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    })
}

/// Each pick is a side, a row, and the kind that the record is given.
fn gather(sides: [&RecordBatch; 2], picks: Vec<(usize, usize, i8)>) -> Result<RecordBatch> {
    let split = |(side, row, kind)| ((side, row), kind);
    let (rows, kinds): (Vec<_>, Vec<i8>) = picks.into_iter().map(split).unzip();
    let (schema, mut columns, _) = interleave_record_batch(&sides, &rows)?.into_parts();
    columns.pop();
    columns.push(Arc::new(Int8Array::from(kinds)));
    Ok(RecordBatch::try_new(schema, columns)?)
}
