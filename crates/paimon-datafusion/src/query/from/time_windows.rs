//! Assigns rows to `TUMBLE`, `HOP`, `CUMULATE` and `SESSION` windows.
//!
//! Windows are computed in milliseconds on the local clock, and a row without a time is in none.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::functions_aggregate::min_max::max_udaf;
use datafusion::functions_nested::expr_fn::range;
use datafusion::functions_window::expr_fn::lag;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, WindowFrame, cast, lit, when,
};
use datafusion::sql::sqlparser::ast;
use flink_casts::types::timestamp_field;
use flink_casts::{Zone, type_name};

use super::unnest::spread;
use crate::query::columns::{all_columns, append, column, field_of, project};
use crate::query::error::QueryError;
use crate::{Error, Result};

const TIME: &str = "#time";
const BOUND: &str = "#bound";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::query) enum WindowKind {
    Tumble,
    Hop,
    Cumulate,
    Session,
}

impl WindowKind {
    /// The kind that an upper-case function name stands for.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "TUMBLE" => Self::Tumble,
            "HOP" => Self::Hop,
            "CUMULATE" => Self::Cumulate,
            "SESSION" => Self::Session,
            _ => return None,
        })
    }

    /// The names of the intervals, in order. Only `OFFSET` may be left out.
    pub fn intervals(self) -> &'static [&'static str] {
        match self {
            Self::Tumble => &["SIZE", "OFFSET"],
            Self::Hop => &["SLIDE", "SIZE", "OFFSET"],
            Self::Cumulate => &["STEP", "SIZE", "OFFSET"],
            Self::Session => &["GAP"],
        }
    }

    pub fn misused(self, problem: impl Into<String>) -> Error {
        let usage = match self {
            Self::Tumble => "TUMBLE(TABLE t, DESCRIPTOR(time), size [, offset])",
            Self::Hop => "HOP(TABLE t, DESCRIPTOR(time), slide, size [, offset])",
            Self::Cumulate => "CUMULATE(TABLE t, DESCRIPTOR(time), step, size [, offset])",
            Self::Session => "SESSION(TABLE t [PARTITION BY keys], DESCRIPTOR(time), gap)",
        };
        let problem = problem.into();
        QueryError::TimeWindow { problem, usage }.into()
    }
}

pub(in crate::query) struct TimeWindows<'a> {
    pub kind: WindowKind,
    pub time: Expr,
    pub intervals: &'a [ast::Expr],
    /// Sessions are found among the rows that agree in these.
    pub keys: Vec<Expr>,
}

impl TimeWindows<'_> {
    /// Adds three columns of these names: the window's start, its end, and its last instant.
    pub fn assign(self, input: LogicalPlan, names: [&str; 3], zone: Zone) -> Result<LogicalPlan> {
        let time_field = field_of(&self.time, input.schema())?;
        let DataType::Timestamp(_, instant_zone) = time_field.data_type() else {
            let found = type_name(&time_field);
            return Err(self.kind.misused(format!(
                "a window's time must be a timestamp, and not {found}"
            )));
        };
        let local = timestamp_field(3, false);
        let time = flink_functions::cast(self.time.clone(), &time_field, &local, zone)?;
        let kept = all_columns(&input);
        let timed = LogicalPlanBuilder::from(input).filter(self.time.clone().is_not_null())?;
        let timed = append(timed.build()?, [cast(time, DataType::Int64).alias(TIME)])?;
        let (plan, start, end) = self.bounds(timed)?;

        let timestamp = |millis| cast(millis, local.data_type().clone());
        let last: Field = timestamp_field(3, instant_zone.is_some());
        let last = flink_functions::cast(timestamp(end.clone() - lit(1_i64)), &local, &last, zone)?;
        let added = [timestamp(start), timestamp(end), last]
            .into_iter()
            .zip(names);
        let added = added.map(|(expr, name)| expr.alias(name));
        project(plan, kept.into_iter().chain(added).collect())
    }

    /// A row for each window that an input row is in, with the window's start and end.
    fn bounds(self, plan: LogicalPlan) -> Result<(LogicalPlan, Expr, Expr)> {
        let lengths = self.intervals.iter().map(flink_functions::interval_millis);
        let mut lengths: Vec<i64> = lengths.collect::<Result<_, _>>()?;
        let has_offset =
            self.kind != WindowKind::Session && lengths.len() == self.kind.intervals().len();
        let offset = lengths.pop_if(|_| has_offset).unwrap_or_default();
        if lengths.iter().any(|length| *length <= 0) {
            return Err(self.kind.misused("a window's intervals must be positive"));
        }
        let (time, bound) = (column(TIME), column(BOUND));
        let aligned = |period: i64| {
            let remainder = (column(TIME) - lit(offset)) % lit(period);
            column(TIME) - (remainder + lit(period)) % lit(period)
        };
        match (self.kind, lengths.as_slice()) {
            (WindowKind::Tumble, &[size]) => Ok((plan, aligned(size), aligned(size) + lit(size))),
            (WindowKind::Hop, &[slide, size]) => {
                let starts = range(aligned(slide), time - lit(size), lit(-slide));
                let plan = spread(plan, vec![(BOUND, starts)], false)?;
                Ok((plan, bound.clone(), bound + lit(size)))
            }
            (WindowKind::Cumulate, &[step, size]) if size % step == 0 => {
                let ends = range(aligned(size) + lit(size), time, lit(-step));
                Ok((
                    spread(plan, vec![(BOUND, ends)], false)?,
                    aligned(size),
                    bound,
                ))
            }
            (WindowKind::Cumulate, [_, _]) => {
                Err(self.kind.misused("the size must be a multiple of the step"))
            }
            (WindowKind::Session, &[gap]) => sessions(plan, self.keys, gap),
            _ => Err(self
                .kind
                .misused("the window has the wrong number of intervals")),
        }
    }
}

/// A row more than `gap` after the one before it starts a session, which ends `gap` after its last.
fn sessions(plan: LogicalPlan, keys: Vec<Expr>, gap: i64) -> Result<(LogicalPlan, Expr, Expr)> {
    const PREVIOUS: &str = "#previous";
    const LAST: &str = "#last";
    let greatest = |value| Expr::from(WindowFunction::new(max_udaf(), vec![value]));
    let up_to_row = |function: Expr| {
        let in_order = function
            .partition_by(keys.clone())
            .order_by(vec![column(TIME).sort(true, false)]);
        in_order.window_frame(WindowFrame::new(Some(false))).build()
    };
    let previous = up_to_row(lag(column(TIME), Some(1), None))?;
    let continues = (column(TIME) - column(PREVIOUS)).lt_eq(lit(gap));
    let start = up_to_row(greatest(when(continues.is_not_true(), column(TIME)).end()?))?;
    let session = keys.iter().cloned().chain([column(BOUND)]).collect();
    let last = greatest(column(TIME)).partition_by(session).build()?;
    let plan = LogicalPlanBuilder::from(plan)
        .window([previous.alias(PREVIOUS)])?
        .window([start.alias(BOUND)])?
        .window([last.alias(LAST)])?;
    Ok((plan.build()?, column(BOUND), column(LAST) + lit(gap)))
}
