//! Guesses how many rows a plan gives, from its tables' row counts and columns' bounds.
//!
//! A join is taken to follow a foreign key: its key has as many values as on the side that can have
//! fewer. So filters leave the count of a column's values alone, and scale only the rows.

use datafusion::common::{ColumnStatistics, JoinType, ScalarValue};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use itertools::Itertools;

use super::selectivity::{number, selectivity};
use super::{Expr, Plan};
use crate::scan::JoinKeys;

/// The share of its matches that pass a join's other conditions.
pub(super) const CONDITION_SHARE: f64 = 0.5;
/// Such a table lists things, so each of its columns is taken to name them.
const TINY_TABLE_ROWS: f64 = 100.0;

#[derive(Clone, Debug)]
pub(super) struct Estimate {
    pub size: Size,
    pub columns: Vec<Values>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub rows: f64,
    /// The rows that there would be without any filter.
    pub unfiltered: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Values {
    pub bounds: Option<(f64, f64)>,
    /// At most how many there are.
    pub distinct: Option<f64>,
}

impl Estimate {
    /// `None` if some table's size is unknown.
    pub fn of(plan: &Plan) -> Option<Self> {
        if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            Self::of_join(join)
        } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            let mut input = Self::of(filter.input())?;
            input.size.rows *= selectivity(filter.predicate(), &input.columns);
            Some(input.project(filter.projection().as_deref()))
        } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let (input, schema) = (Self::of(projection.input())?, projection.input().schema());
            let columns = projection.expr().iter().map(|shown| {
                let column = JoinKeys::column(&shown.expr, &schema);
                column.map_or_else(Values::default, |column| input.columns[column.index()])
            });
            Some(Self {
                columns: columns.collect(),
                size: input.size,
            })
        } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
            let Self { size, columns } = Self::of(aggregate.input())?;
            let keys = aggregate.group_expr().expr().iter();
            let mut columns = Vec::from_iter(keys.map(|(key, _)| values_of(key, &columns)));
            let groups = columns.iter().map(|it| it.distinct.unwrap_or(f64::MAX));
            let groups: f64 = groups.product();
            columns.resize(plan.schema().fields().len(), Values::default());
            let size = Size {
                rows: size.rows.min(groups),
                unfiltered: size.unfiltered.min(groups),
            };
            Some(Self { size, columns })
        } else {
            Self::by_datafusion(plan)
        }
    }

    fn of_join(join: &HashJoinExec) -> Option<Self> {
        use JoinType::*;
        let (left, right) = (Self::of(join.left())?, Self::of(join.right())?);
        let keys = key_count(join.on().iter().map(|(ours, theirs)| {
            [
                values_of(ours, &left.columns),
                values_of(theirs, &right.columns),
            ]
        }));
        let share = join.filter().map_or(1.0, |_| CONDITION_SHARE);
        let (a, b) = (left.size, right.size);
        let inner = a.joined(b, keys).times(share);
        let unmatched = |all: Size, matched: Size| Size {
            rows: (all.rows - matched.rows).max(all.rows / 10.0),
            ..all
        };
        let size = match join.join_type() {
            Inner => inner,
            Left => inner.max(a),
            Right => inner.max(b),
            Full => inner.max(a).max(b),
            LeftSemi => a.matched(b, keys).times(share),
            RightSemi => b.matched(a, keys).times(share),
            LeftAnti => unmatched(a, a.matched(b, keys).times(share)),
            RightAnti => unmatched(b, b.matched(a, keys).times(share)),
            LeftMark => a,
            RightMark => b,
        };
        let mut columns = match join.join_type() {
            LeftSemi | LeftAnti | LeftMark => left.columns,
            RightSemi | RightAnti | RightMark => right.columns,
            _ => [left.columns, right.columns].concat(),
        };
        columns.resize(join.join_schema().fields().len(), Values::default());
        Some(Self { size, columns }.project(join.projection.as_deref()))
    }

    fn by_datafusion(plan: &Plan) -> Option<Self> {
        if plan.boundedness().is_unbounded() {
            return None;
        }
        let statistics = StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new());
        let statistics = statistics.ok()?;
        let rows = (*statistics.num_rows.get_value()? as f64).max(1.0);
        let columns = statistics.column_statistics.iter();
        let mut columns = Vec::from_iter(columns.map(|column| Values::new(column, rows)));
        columns.resize(plan.schema().fields().len(), Values::default());
        let size = Size {
            rows,
            unfiltered: rows,
        };
        Some(Self { size, columns })
    }

    fn project(mut self, kept: Option<&[usize]>) -> Self {
        if let Some(kept) = kept {
            self.columns = kept.iter().map(|&index| self.columns[index]).collect();
        }
        self
    }
}

impl Size {
    /// Of an inner join on a key that has at most `keys` values.
    pub fn joined(self, other: Self, keys: Option<f64>) -> Self {
        let keys = self.keys_with(other, keys);
        Self {
            rows: self.rows * other.rows / keys,
            unfiltered: self.unfiltered * other.unfiltered / keys,
        }
    }

    /// Of the rows that have a match in `other`.
    pub fn matched(self, other: Self, keys: Option<f64>) -> Self {
        let keys = keys.unwrap_or(f64::MAX).min(self.unfiltered).max(1.0);
        self.times(other.rows / other.unfiltered.max(keys))
    }

    pub fn times(self, share: f64) -> Self {
        Self {
            rows: self.rows * share,
            ..self
        }
    }

    fn max(self, other: Self) -> Self {
        Self {
            rows: self.rows.max(other.rows),
            unfiltered: self.unfiltered.max(other.unfiltered),
        }
    }

    fn keys_with(self, other: Self, keys: Option<f64>) -> f64 {
        let most = self.unfiltered.min(other.unfiltered);
        keys.unwrap_or(most).min(most).max(1.0)
    }
}

impl Values {
    fn new(column: &ColumnStatistics, rows: f64) -> Self {
        let (min, max) = (column.min_value.get_value(), column.max_value.get_value());
        let bounds = min.and_then(number).zip(max.and_then(number));
        let is_whole = min.is_some_and(|min| min.data_type().is_integer())
            || matches!(min, Some(ScalarValue::Date32(_)));
        let span = bounds
            .filter(|_| is_whole)
            .map(|(min, max)| max - min + 1.0);
        let counted = column.distinct_count.get_value().map(|&count| count as f64);
        let counted = counted
            .or(span)
            .or((rows <= TINY_TABLE_ROWS).then_some(rows));
        Self {
            bounds,
            distinct: counted.map(|count| count.min(rows).max(1.0)),
        }
    }
}

/// A function of one column has at most as many values as that column.
pub(super) fn values_of(expr: &Expr, columns: &[Values]) -> Values {
    let column = collect_columns(expr).into_iter().exactly_one().ok();
    let values = column.and_then(|column| columns.get(column.index()).copied());
    let values = values.unwrap_or_default();
    Values {
        bounds: values.bounds.filter(|_| expr.children().is_empty()),
        ..values
    }
}

/// At most how many values a join's key has, from both sides of each of its columns.
pub(super) fn key_count(pairs: impl Iterator<Item = [Values; 2]>) -> Option<f64> {
    let counts = pairs.filter_map(|pair| pair.iter().filter_map(|it| it.distinct).reduce(f64::min));
    counts.reduce(|product, count| product * count)
}
