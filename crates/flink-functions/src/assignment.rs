//! The implicit casts by which INSERT and UPDATE put a value in a column.
//!
//! Flink never narrows an integer implicitly. We do, if the value fits: `1` may then go in a
//! TINYINT column, and a SUM, which is a BIGINT here, in an INT column.

use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::Expr;
use flink_casts::types::{element, map_parts};
use flink_casts::{Zone, type_name};

use crate::kernel::{Kernel, Nulls};
use crate::recipe::{self, Origin};
use crate::typed::Typed;
use crate::types::common_type;

/// Whether a value of type `from` may go in a column of type `to` without a `CAST`.
pub fn assignable(from: &Field, to: &Field) -> bool {
    narrows_integer(from, to) || is_implicit(from, to)
}

/// `expr`, whose type is `from`, as a value for `column`, to which it must be [`assignable`].
pub fn assign(expr: Expr, from: &Field, column: &Field, zone: Zone) -> Result<Expr> {
    if !narrows_integer(from, column) {
        return crate::cast(expr, from, column, zone);
    }
    let (name, type_name) = (column.name().clone(), type_name(column));
    let to = column.data_type().clone();
    let kernel = Kernel::of_one(format!("fit<{name}>"), column, move |values| {
        let checked = CastOptions {
            safe: false,
            ..Default::default()
        };
        cast_with_options(values, &to, &checked).map_err(|error| {
            exec_datafusion_err!(
                "a value is out of range for the {type_name} column `{name}`: {error}"
            )
        })
    });
    let field = from.clone();
    Ok(kernel
        .made_by(Origin::of_types(recipe::ASSIGN, &[from, column], zone))
        .nulls(Nulls::OfArguments)
        .call(vec![Typed { expr, field }])
        .expr)
}

fn narrows_integer(from: &Field, to: &Field) -> bool {
    let (from, to) = (from.data_type(), to.data_type());
    from.is_integer() && to.is_integer() && from.primitive_width() > to.primitive_width()
}

fn is_implicit(from: &Field, to: &Field) -> bool {
    let (source, target) = (from.data_type(), to.data_type());
    match (source, target) {
        (DataType::Null, _) => true,
        (DataType::Struct(from), DataType::Struct(to)) => {
            from.len() == to.len() && from.iter().zip(to).all(|(a, b)| is_implicit(a, b))
        }
        (DataType::Timestamp(..), DataType::Time32(_)) => true,
        _ if let Some((from, to)) = element(source).zip(element(target)) => is_implicit(from, to),
        _ if let Some((from, to)) = map_parts(source).zip(map_parts(target)) => {
            is_implicit(from.0, to.0) && is_implicit(from.1, to.1)
        }
        _ => common_type(&[from.clone(), to.clone()])
            .is_some_and(|common| !target.is_integer() || common.data_type() == target),
    }
}
