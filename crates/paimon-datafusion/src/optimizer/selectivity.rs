//! Guesses the share of rows that pass a filter, taking values to be spread evenly.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, InListExpr, IsNotNullExpr, LikeExpr, Literal, NotExpr,
};
use datafusion::physical_expr::split_conjunction;
use paimon_format::Datum;

use super::Expr;
use super::estimate::{Values, values_of};

/// Of one value, in a column whose values are not counted.
const ONE_VALUE: f64 = 0.05;
const PATTERN: f64 = 0.1;
const COMPARED_COLUMNS: f64 = 0.5;
const OTHER: f64 = 0.2;
/// No guess is sure enough to go lower.
const LEAST: f64 = 1e-6;

pub(super) fn selectivity(filter: &Expr, columns: &[Values]) -> f64 {
    let mut share = 1.0;
    // The two ends of a range are not independent of each other.
    let mut ranges: HashMap<usize, (f64, f64)> = HashMap::new();
    for part in split_conjunction(filter) {
        match range(part, columns) {
            Some((column, (from, to))) => {
                let range = ranges.entry(column).or_insert((from, to));
                *range = (range.0.max(from), range.1.min(to));
            }
            None => share *= of_part(part, columns),
        }
    }
    let widths = ranges.iter().map(|(column, (from, to))| {
        let one = columns[*column].distinct.map_or(0.01, f64::recip);
        (to - from).max(one)
    });
    (share * widths.product::<f64>()).clamp(LEAST, 1.0)
}

/// The column that is compared with a literal, and the stretch of its values, from 0 to 1, that passes.
fn range(part: &Expr, columns: &[Values]) -> Option<(usize, (f64, f64))> {
    let binary = part.downcast_ref::<BinaryExpr>()?;
    let column = binary.left().downcast_ref::<Column>()?.index();
    let (min, max) = columns.get(column)?.bounds?;
    let value = number(binary.right().downcast_ref::<Literal>()?.value())?;
    let at = Some((value - min) / (max - min)).filter(|at| at.is_finite())?;
    match binary.op() {
        Operator::Lt | Operator::LtEq => Some((column, (0.0, at.min(1.0)))),
        Operator::Gt | Operator::GtEq => Some((column, (at.max(0.0), 1.0))),
        _ => None,
    }
}

fn of_part(part: &Expr, columns: &[Values]) -> f64 {
    let one_value = |of| {
        values_of(of, columns)
            .distinct
            .map_or(ONE_VALUE, f64::recip)
    };
    let unless = |negated: bool, share: f64| {
        if negated {
            (1.0 - share).max(ONE_VALUE)
        } else {
            share
        }
    };
    if let Some(binary) = part.downcast_ref::<BinaryExpr>() {
        let (left, right) = (binary.left(), binary.right());
        match binary.op() {
            Operator::Or => (selectivity(left, columns) + selectivity(right, columns)).min(1.0),
            Operator::Eq | Operator::IsNotDistinctFrom => one_value(left),
            Operator::NotEq | Operator::IsDistinctFrom => unless(true, one_value(left)),
            _ if right.downcast_ref::<Literal>().is_none() => COMPARED_COLUMNS,
            _ => OTHER,
        }
    } else if let Some(list) = part.downcast_ref::<InListExpr>() {
        let share = one_value(list.expr()) * list.list().len() as f64;
        unless(list.negated(), share.min(1.0))
    } else if let Some(like) = part.downcast_ref::<LikeExpr>() {
        unless(like.negated(), PATTERN)
    } else if let Some(not) = part.downcast_ref::<NotExpr>() {
        unless(true, selectivity(not.arg(), columns))
    } else if part.downcast_ref::<IsNotNullExpr>().is_some() {
        1.0
    } else {
        OTHER
    }
}

/// A value's place among those of its type.
pub(super) fn number(value: &ScalarValue) -> Option<f64> {
    let datum = Datum::from_array(&value.to_array().ok()?, 0).ok()?;
    match datum {
        Datum::Integer(number) => Some(number as f64),
        Datum::Float(number) => Some(number),
        Datum::Decimal(number) | Datum::Timestamp(number) => Some(number as f64),
        _ => None,
    }
}
