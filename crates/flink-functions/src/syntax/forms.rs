//! Each form of expression as a call by name.
//!
//! A name with a space in it is one that no SQL can spell, so such a function has no other caller.

use std::collections::HashSet;

use datafusion::common::{Result, plan_err};
use flink_sql::ast::SqlType;
use flink_sql::build::{balanced, binary, negate_if, string};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, ObjectName, Subscript, TimezoneInfo, TrimWhereField, UnaryOperator,
    Value, ValueWithSpan,
};

use super::{FOREIGN_CALL, PI_OR_COLUMN, call, interval, null};
use crate::functions;

/// Rewrites the forms that must see their operands as they were written.
pub(super) fn before_operands(expr: Expr) -> Result<Expr> {
    Ok(match expr {
        Expr::Interval(literal) => match interval::parts(&literal) {
            Some(parts) => call("interval literal", parts.map(string)),
            None => Expr::Interval(literal),
        },
        Expr::UnaryOp { op, expr } => match (op, number(&expr)) {
            (UnaryOperator::Minus, Some(digits)) => {
                call("number literal", [string(format!("-{digits}"))])
            }
            _ => Expr::UnaryOp { op, expr },
        },
        Expr::CompoundFieldAccess { root, access_chain } => access(*root, access_chain)?,
        Expr::BinaryOp { left, op, right } => match (&op, rows_equal(&left, &right)) {
            (BinaryOperator::Eq, Some(equal)) => equal,
            (BinaryOperator::NotEq, Some(equal)) => negate_if(equal, true),
            (BinaryOperator::Overlaps, _) => match (*left, *right) {
                (Expr::Tuple(left), Expr::Tuple(right)) => {
                    call("periods overlap", [left, right].concat())
                }
                _ => return plan_err!("OVERLAPS compares two periods, each written (start, end)"),
            },
            _ => Expr::BinaryOp { left, op, right },
        },
        Expr::InList {
            expr,
            list,
            negated,
        } => {
            let rows: Option<_> = list.iter().map(|row| rows_equal(&expr, row)).collect();
            match rows.and_then(|rows| balanced(rows, &BinaryOperator::Or)) {
                Some(any) => negate_if(any, negated),
                None => negate_if(call("in list", [*expr].into_iter().chain(list)), negated),
            }
        }
        other => other,
    })
}

/// Rewrites a form whose operands are already rewritten.
pub(super) fn after_operands(expr: Expr) -> Expr {
    if let Some(digits) = number(&expr) {
        return call("number literal", [string(digits)]);
    }
    match expr {
        Expr::TypedString(literal) => {
            let kind = match &literal.data_type {
                DataType::Date => "DATE",
                DataType::Time(_, TimezoneInfo::None) => "TIME",
                DataType::Timestamp(_, TimezoneInfo::None) => "TIMESTAMP",
                _ => return Expr::TypedString(literal),
            };
            call(
                "temporal literal",
                [Expr::Value(literal.value), string(kind)],
            )
        }
        Expr::Cast {
            kind,
            expr,
            data_type,
            array: false,
            format: None,
        } if SqlType::from_cast_type(&data_type).is_some() => {
            let name = match kind {
                CastKind::TryCast | CastKind::SafeCast => "try_cast as",
                CastKind::Cast | CastKind::DoubleColon => "cast as",
            };
            call(name, [*expr, string(data_type.to_string())])
        }
        Expr::Identifier(name) if is_pi(&name) => call(PI_OR_COLUMN, [Expr::Identifier(name)]),
        Expr::IsDistinctFrom(left, right) => call("is distinct from", [*left, *right]),
        Expr::IsNotDistinctFrom(left, right) => call("is not distinct from", [*left, *right]),
        Expr::Between {
            expr,
            negated,
            low,
            high,
        } => negate_if(call("between and", [*expr, *low, *high]), negated),
        Expr::Case {
            operand,
            conditions,
            else_result,
            ..
        } => {
            let name = operand.as_ref().map_or("case when", |_| "case of");
            let branches = conditions.into_iter();
            let branches = branches.flat_map(|when| [when.condition, when.result]);
            let otherwise = else_result.map_or_else(null, |result| *result);
            call(name, branches.chain([otherwise]).chain(operand.map(|e| *e)))
        }
        other => special_call(other),
    }
}

/// The calls that have keywords between their arguments, and the constructors.
fn special_call(expr: Expr) -> Expr {
    let unboxed = |args: [Option<Box<Expr>>; 4]| args.into_iter().flatten().map(|arg| *arg);
    let matching = |name, text: Box<Expr>, pattern: Box<Expr>, escape: Option<ValueWithSpan>| {
        call(
            name,
            [*text, *pattern].into_iter().chain(escape.map(Expr::Value)),
        )
    };
    match expr {
        Expr::Tuple(fields) if !fields.is_empty() => call("row", fields),
        Expr::Array(array) => call("array of", array.elem),
        Expr::Extract { field, expr, .. } => {
            let unit = field.to_string().trim_matches('\'').to_uppercase();
            call("extract", [*expr, string(unit)])
        }
        Expr::Position { expr, r#in } => call("locate", [*expr, *r#in]),
        Expr::Substring {
            expr,
            substring_from,
            substring_for,
            ..
        } => {
            let from =
                substring_from.or_else(|| Some(Box::new(call("number literal", [string("1")]))));
            call(
                "substring",
                unboxed([Some(expr), from, substring_for, None]),
            )
        }
        Expr::Overlay {
            expr,
            overlay_what: what,
            overlay_from: from,
            overlay_for: length,
        } => call(
            "overlay",
            unboxed([Some(expr), Some(what), Some(from), length]),
        ),
        Expr::Trim {
            expr,
            trim_where,
            trim_what,
            trim_characters,
        } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                Some(TrimWhereField::Both) | None => "trim",
            };
            let args = unboxed([Some(expr), trim_what, None, None]);
            call(name, args.chain(trim_characters.into_iter().flatten()))
        }
        Expr::Like {
            negated,
            any: false,
            expr,
            pattern,
            escape_char,
        } => negate_if(matching("is like", expr, pattern, escape_char), negated),
        Expr::SimilarTo {
            negated,
            expr,
            pattern,
            escape_char,
        } => negate_if(matching("similar to", expr, pattern, escape_char), negated),
        other => other,
    }
}

pub(super) fn named_call(mut function: Function, yielded: &HashSet<String>) -> Expr {
    let name = match function.name.0.as_slice() {
        [only] => only.as_ident().map(|name| name.value.to_lowercase()),
        _ => None,
    };
    let name = name.filter(|name| !name.contains(' ') && !yielded.contains(name));
    let Some(name) = name.filter(|name| functions::find(name).is_ok()) else {
        return call(FOREIGN_CALL, [Expr::Function(function)]);
    };
    if functions::is_aggregate(&name) {
        // ARRAY_AGG admits every clause, and DataFusion does not look at its arguments yet.
        function.name = ObjectName::from(vec![Ident::new("array_agg")]);
        return call(&name, [Expr::Function(function)]);
    }
    match plain_arguments(&mut function) {
        Some(args) => call(&name, args),
        None => Expr::Function(function),
    }
}

/// Takes the arguments, unless there is a name among them or a clause around them.
fn plain_arguments(function: &mut Function) -> Option<Vec<Expr>> {
    let list = match &mut function.args {
        _ if function.over.is_some() || function.filter.is_some() => return None,
        FunctionArguments::None => return Some(Vec::new()),
        FunctionArguments::List(list) if list.duplicate_treatment.is_none() => list,
        _ => return None,
    };
    let args = list.args.iter_mut().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    let args: Vec<_> = args.collect::<Option<_>>()?;
    let take = |arg| std::mem::replace(arg, null());
    (list.clauses.is_empty()).then(|| args.into_iter().map(take).collect())
}

/// `a.b[1].c`. The names before the first subscript may still qualify a column.
fn access(root: Expr, chain: Vec<AccessExpr>) -> Result<Expr> {
    chain.into_iter().try_fold(root, |value, step| {
        Ok(match (value, step) {
            (Expr::Identifier(first), AccessExpr::Dot(Expr::Identifier(name))) => {
                Expr::CompoundIdentifier(vec![first, name])
            }
            (Expr::CompoundIdentifier(mut names), AccessExpr::Dot(Expr::Identifier(name))) => {
                names.push(name);
                Expr::CompoundIdentifier(names)
            }
            (value, AccessExpr::Dot(Expr::Identifier(name))) => {
                call("item of", [value, string(name.value)])
            }
            (value, AccessExpr::Subscript(Subscript::Index { index })) => {
                call("item of", [value, index])
            }
            (_, AccessExpr::Subscript(_)) => {
                return plan_err!("a slice is written ARRAY_SLICE(array, first, last)");
            }
            (_, AccessExpr::Dot(other)) => return plan_err!("{other} is not the name of a field"),
        })
    })
}

/// Compares two lists in parentheses field by field, as NULLs and pruning both require.
fn rows_equal(left: &Expr, right: &Expr) -> Option<Expr> {
    let (Expr::Tuple(left), Expr::Tuple(right)) = (left, right) else {
        return None;
    };
    let equal = |(a, b): (&Expr, &Expr)| binary(a.clone(), BinaryOperator::Eq, b.clone());
    let terms = left.iter().zip(right).map(equal).collect();
    balanced(terms, &BinaryOperator::And).filter(|_| left.len() == right.len())
}

fn number(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(ValueWithSpan {
            value: Value::Number(digits, _),
            ..
        }) => Some(digits),
        _ => None,
    }
}

fn is_pi(name: &Ident) -> bool {
    name.quote_style.is_none() && name.value.eq_ignore_ascii_case("pi")
}
