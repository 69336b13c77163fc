//! Flink's functions and operators, one table for each family.

mod aggregates;
mod arithmetic;
mod arrays;
mod comparison;
mod conditional;
pub(crate) mod decimals;
mod encodings;
mod json;
mod literals;
mod maps;
mod numbers;
mod patterns;
mod rounding;
mod strings;
mod time_arithmetic;
mod time_conversions;
mod time_units;

use std::collections::HashMap;
use std::sync::LazyLock;

use datafusion::common::{Result, plan_datafusion_err};
use datafusion::logical_expr::Expr;
use sqlparser::ast::BinaryOperator;

use crate::call::Call;
use crate::signature::Parameter;

/// A name in lower case, what the function takes, and what a call of it is planned as.
pub(crate) type Function = (&'static str, &'static [Parameter], fn(Call) -> Result<Expr>);

const FAMILIES: &[&[Function]] = &[
    aggregates::FUNCTIONS,
    arithmetic::FUNCTIONS,
    arrays::FUNCTIONS,
    comparison::FUNCTIONS,
    conditional::FUNCTIONS,
    encodings::FUNCTIONS,
    json::read::FUNCTIONS,
    json::write::FUNCTIONS,
    literals::FUNCTIONS,
    maps::FUNCTIONS,
    numbers::FUNCTIONS,
    patterns::FUNCTIONS,
    rounding::FUNCTIONS,
    strings::FUNCTIONS,
    time_arithmetic::FUNCTIONS,
    time_conversions::FUNCTIONS,
    time_units::FUNCTIONS,
];

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let functions = FAMILIES.iter().copied().flatten();
    functions.map(|function| (function.0, function)).collect()
});

pub(crate) fn find(name: &str) -> Result<&'static Function> {
    let function = BY_NAME.get(name).copied();
    function.ok_or_else(|| plan_datafusion_err!("there is no function `{name}`"))
}

pub(crate) fn operator(op: &BinaryOperator) -> Option<&'static Function> {
    BY_NAME.get(op.to_string().to_lowercase().as_str()).copied()
}

/// Whether the name, in lower case, is that of one of Flink's aggregates that are planned here.
pub fn is_aggregate(name: &str) -> bool {
    let mut aggregates = aggregates::FUNCTIONS.iter();
    aggregates.any(|function| function.0 == name)
}

/// The names of Flink's functions that are planned here and not by DataFusion, in lower case.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    let is_word = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let functions = FAMILIES.iter().copied().flatten();
    functions.map(|function| function.0).filter(is_word)
}
