//! Estimates a scan's output, from manifests and from `ANALYZE TABLE`.
//!
//! DataFusion answers aggregates from exact statistics without reading. Bounds in manifests may be
//! cut short or belong to replaced rows, so only the row count is ever exact.

use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use paimon_core::scan::{Plan, Split};
use paimon_format::{Datum, Field, TableStatistics};

/// `fields` are the scan's columns by position, with `None` for those that need no estimate.
pub(super) fn estimate(
    plan: &Plan,
    fields: &[Option<&Field>],
    primary_key: &[String],
    exact_rows: Option<u64>,
    analyzed: Option<&TableStatistics>,
) -> Statistics {
    let most_rows = plan.splits.iter().map(Split::most_rows).sum::<u64>();
    let merges = plan
        .splits
        .iter()
        .any(|split| split.files().nth(1).is_some());
    let merged_rows = analyzed
        .filter(|_| merges)
        .and_then(|found| u64::try_from(found.merged_record_count?).ok());
    let num_rows = match exact_rows {
        Some(rows) => Precision::Exact(rows as usize),
        None => Precision::Inexact(most_rows.min(merged_rows.unwrap_or(u64::MAX)) as usize),
    };
    let columns = fields.iter().map(|field| {
        field.map_or_else(ColumnStatistics::new_unknown, |field| {
            let mut column = column(plan, field, analyzed);
            if matches!(primary_key, [only] if *only == field.name) {
                column.distinct_count = num_rows.to_inexact();
            }
            column
        })
    });
    Statistics {
        num_rows,
        total_byte_size: Precision::Absent,
        column_statistics: columns.collect(),
    }
}

fn column(plan: &Plan, field: &Field, analyzed: Option<&TableStatistics>) -> ColumnStatistics {
    let (mut min, mut max, mut nulls) = (None::<Datum>, None, Some(0));
    for file in plan.splits.iter().flat_map(Split::files) {
        let stored = plan
            .stats
            .schema(&file.meta)
            .and_then(|schema| schema.field_by_id(field.id));
        let stats = plan.stats.column(&file.meta, field);
        nulls = nulls
            .zip(stats.null_count)
            .map(|(sum, count)| sum + count as usize);
        if stored.is_some_and(|stored| stored.kind() == field.kind()) {
            min = min.into_iter().chain(stats.min).min();
            max = max.max(stats.max);
        }
    }
    let scalar = |bound: Option<Datum>| {
        let finite = bound.filter(|bound| bound.as_float().is_none_or(f64::is_finite));
        let array = Datum::to_array(&[finite?], &field.data_type).ok()?;
        ScalarValue::try_from_array(&array, 0).ok()
    };
    let (min, max) = scalar(min).zip(scalar(max)).unzip();
    let distinct = analyzed
        .and_then(|found| {
            found
                .col_stats
                .values()
                .find(|column| column.col_id == field.id)
        })
        .and_then(|column| usize::try_from(column.distinct_count?).ok());
    ColumnStatistics {
        min_value: min.map_or(Precision::Absent, Precision::Inexact),
        max_value: max.map_or(Precision::Absent, Precision::Inexact),
        null_count: nulls.map_or(Precision::Absent, Precision::Inexact),
        distinct_count: distinct.map_or(Precision::Absent, Precision::Inexact),
        ..ColumnStatistics::new_unknown()
    }
}
