//! The forms of `GROUP BY` that DataFusion lacks: lists in parentheses, and Flink's group windows.
//!
//! `GROUP BY TUMBLE(…)` groups by hidden columns that hold the window's bounds, and
//! `TUMBLE_START(…)` and its kin name those columns.

use std::ops::ControlFlow;

use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, GroupByExpr, Ident, Query, Select, Spanned,
    visit_expressions_mut,
};
use flink_sql::ast::{SqlType, TypeKind};
use flink_sql::build::{self, as_call};
use itertools::Itertools;

use super::select_of;
use crate::Result;
use crate::query::binder::Scope;
use crate::query::error::{QueryError, unsupported};
use crate::query::from::table_functions::value_of;
use crate::query::from::time_windows::{TimeWindows, WindowKind};
use crate::query::planner::Planner;
use crate::session::Context;

const WINDOW_COLUMNS: [&str; 3] = ["#window_start", "#window_end", "#window_time"];
const WINDOW_SUFFIXES: [&str; 3] = ["_START", "_END", "_ROWTIME"];

/// A call such as `TUMBLE(ts, INTERVAL '1' HOUR)`.
type WindowCall = (WindowKind, Vec<FunctionArg>);

/// Rewrites a `SELECT` block, and gives the input that it must then read.
pub(super) fn rewrite(cx: &Context, query: &mut Query, input: LogicalPlan) -> Result<LogicalPlan> {
    let select = select_of(query)?;
    flatten_lists(select)?;
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else {
        return Ok(input);
    };
    if keys.is_empty() {
        return Ok(input);
    }
    let mut windows: Vec<WindowCall> = keys.iter().filter_map(window_call).collect();
    keys.retain(|key| window_call(key).is_none());
    let window = windows.pop();
    let input = match &window {
        None => input,
        Some(_) if !windows.is_empty() => return Err(unsupported("grouping by two windows")),
        Some(window) => {
            let input = assign(cx, window, keys, input)?;
            keys.extend(WINDOW_COLUMNS.map(|name| Expr::Identifier(Ident::new(name))));
            input
        }
    };
    let mut rewrite = |expr: &mut Expr| match replacement(expr, window.as_ref()) {
        Ok(Some(replacement)) => {
            *expr = replacement;
            ControlFlow::Continue(())
        }
        Ok(None) => ControlFlow::Continue(()),
        Err(error) => ControlFlow::Break(error),
    };
    let outcome = visit_expressions_mut(query, &mut rewrite);
    outcome.break_value().map_or(Ok(input), Err)
}

fn flatten_lists(select: &mut Select) -> Result<()> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    if let Some(modifier) = modifiers.first() {
        return Err(unsupported(format!("GROUP BY … {modifier}")));
    }
    if let GroupByExpr::Expressions(keys, _) = &mut select.group_by
        && !keys.is_empty()
    {
        let flat = std::mem::take(keys).into_iter().flat_map(|key| match key {
            Expr::Tuple(keys) => keys,
            key => vec![as_grouping_sets(key)],
        });
        *keys = flat.collect();
        // `GROUP BY ()` makes one group, even if nothing is aggregated.
        if keys.is_empty() && select.having.is_none() {
            let count = build::call("count", vec![build::number(1)]);
            select.having = Some(build::binary(count, BinaryOperator::GtEq, build::number(0)));
        }
    }
    Ok(())
}

/// Spells out a `ROLLUP` or `CUBE` that has lists in it, or that stands inside `GROUPING SETS`.
fn as_grouping_sets(key: Expr) -> Expr {
    const MAX_CUBE_KEYS: usize = 12;
    let rollup = |keys: &[Vec<Expr>]| {
        (0..=keys.len())
            .rev()
            .map(|count| keys[..count].concat())
            .collect_vec()
    };
    let cube = |keys: &[Vec<Expr>]| {
        keys.iter()
            .cloned()
            .powerset()
            .map(|set| set.concat())
            .collect_vec()
    };
    let has_list = |keys: &[Vec<Expr>]| keys.iter().any(|key| key.len() > 1);
    let expand = |set: Vec<Expr>| {
        let call = set.iter().exactly_one().ok().and_then(as_call);
        let (name, arguments) = call.unwrap_or_default();
        let keys = arguments.iter().flat_map(value_of).map(|key| match key {
            Expr::Tuple(keys) => keys.clone(),
            key => vec![key.clone()],
        });
        match (name.as_str(), keys.collect_vec()) {
            ("ROLLUP", keys) => rollup(&keys),
            ("CUBE", keys) if keys.len() <= MAX_CUBE_KEYS => cube(&keys),
            _ => vec![set],
        }
    };
    Expr::GroupingSets(match key {
        Expr::Rollup(keys) if has_list(&keys) => rollup(&keys),
        Expr::Cube(keys) if has_list(&keys) && keys.len() <= MAX_CUBE_KEYS => cube(&keys),
        Expr::GroupingSets(sets) => sets.into_iter().flat_map(expand).collect(),
        other => return other,
    })
}

fn window_call(key: &Expr) -> Option<WindowCall> {
    let (name, arguments) = as_call(key)?;
    Some((WindowKind::named(&name)?, arguments.to_vec()))
}

fn assign(
    cx: &Context,
    (kind, arguments): &WindowCall,
    keys: &[Expr],
    input: LogicalPlan,
) -> Result<LogicalPlan> {
    let arguments = arguments.iter().map(|argument| value_of(argument).cloned());
    let arguments: Vec<Expr> = arguments.collect::<Result<_>>()?;
    let Some((time, intervals)) = arguments.split_first() else {
        return Err(kind.misused("the time column is missing"));
    };
    let mut planner = Planner::new(cx, &Scope::default());
    let mut plan = |expr: &Expr| planner.expr(expr.clone(), input.schema());
    let session_keys = keys.iter().filter(|_| *kind == WindowKind::Session);
    let windows = TimeWindows {
        kind: *kind,
        time: plan(time)?,
        intervals,
        keys: session_keys.map(plan).collect::<Result<_>>()?,
    };
    windows.assign(input, WINDOW_COLUMNS, cx.zone())
}

/// What a call that is about the grouping stands for.
fn replacement(expr: &Expr, window: Option<&WindowCall>) -> Result<Option<Expr>> {
    let Some((name, arguments)) = as_call(expr) else {
        return Ok(None);
    };
    if name == "GROUPING" || name == "GROUPING_ID" {
        let keys = arguments.iter().map(|key| value_of(key).cloned());
        let bits = build::call("grouping", keys.collect::<Result<_>>()?);
        return Ok(Some(build::cast(
            bits,
            &SqlType::nullable(TypeKind::BigInt),
        )));
    }
    let mut bounds = WINDOW_SUFFIXES.into_iter().zip(WINDOW_COLUMNS);
    let bound = bounds.find_map(|(suffix, column)| {
        Some((WindowKind::named(name.strip_suffix(suffix)?)?, column))
    });
    match (bound, window) {
        (None, _) => Ok(None),
        (Some((kind, column)), Some(window)) if (kind, arguments) == (window.0, &window.1) => {
            Ok(Some(Expr::Identifier(Ident::new(column))))
        }
        _ => Err(QueryError::NoGroupWindow(name).at(expr.span().start)),
    }
}
