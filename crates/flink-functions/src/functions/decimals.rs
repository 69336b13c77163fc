//! Decimal arithmetic, by the rules of Flink's `LogicalTypeMerging`.
//!
//! A result that needs more than 38 digits gives up scale, down to six places, and is rounded half
//! up. One that still does not fit is NULL.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Decimal128Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{Decimal128Type, Field, i256};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{Expr, Operator};
use flink_casts::Zone;
use flink_casts::number::{divide_rounding, power_of_ten, rescale};

use crate::call::Call;
use crate::kernel::Kernel;
use crate::recipe::{self, Origin};
use crate::typed::Typed;
use crate::types::{MAX_PRECISION, decimal, digits};

const MIN_SCALE: i32 = 6;

/// `common` is the type that an untyped NULL takes.
pub(super) fn operate(mut call: Call, op: Operator, common: &Field) -> Result<Expr> {
    let zone = call.scope.zone;
    let [left, right] = call.take()?.map(|arg| {
        let (p, s) = digits(arg.data_type())
            .or(digits(common.data_type()))
            .unwrap_or_default();
        arg.cast(&decimal(p, s), zone).map(|arg| (arg, p, s))
    });
    let ((left, p1, s1), (right, p2, s2)) = (left?, right?);
    let (whole, scale) = match op {
        Operator::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Operator::Divide => (p1 - s1 + s2, MIN_SCALE.max(s1 + p2 + 1)),
        Operator::Modulo => ((p1 - s1).min(p2 - s2), s1.max(s2)),
        _ => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
    };
    if whole + scale <= MAX_PRECISION && !matches!(op, Operator::Divide | Operator::Modulo) {
        // Arrow's result has the same type, and cannot overflow.
        return Ok(super::arithmetic::native(left, op, right));
    }
    let scale = scale.min((MAX_PRECISION - whole).max(MIN_SCALE));
    Ok(compute_as(left, op, right, &decimal(whole + scale, scale)))
}

/// Operates on two decimals exactly, and rounds to the type `result`.
pub(crate) fn compute_as(left: Typed, op: Operator, right: Typed, result: &Field) -> Expr {
    let [(_, s1), (_, s2), (precision, scale)] =
        [&left.field, &right.field, result].map(|f| digits(f.data_type()).unwrap_or_default());
    let operation = Operation {
        op,
        scales: [s1, s2],
        precision,
        scale,
    };
    let name = format!("decimal {op}");
    let kernel = Kernel::of_columns(name, result, move |args| operation.on_columns(args));
    let divides = matches!(op, Operator::Divide | Operator::Modulo) && right.constant().is_none();
    let types = [&left.field, &right.field, result];
    let kernel = kernel.made_by(Origin::of_types(recipe::DECIMAL, &types, Zone::UTC));
    kernel.failing(divides).call(vec![left, right]).expr
}

#[derive(Clone, Copy)]
struct Operation {
    op: Operator,
    scales: [i32; 2],
    precision: i32,
    scale: i32,
}

impl Operation {
    fn on_columns(self, args: &[ArrayRef]) -> Result<ArrayRef> {
        let columns = args
            .iter()
            .map(|arg| arg.as_primitive_opt::<Decimal128Type>());
        let Some(&[left, right]) = columns.collect::<Option<Vec<_>>>().as_deref() else {
            return exec_err!("decimal arithmetic was given other values");
        };
        let [s1, s2] = self.scales;
        let result = match self.op {
            Operator::Multiply if s1 + s2 == self.scale => self.each(left, right, product),
            Operator::Multiply => self.each(left, right, |a, b| {
                rescale(product(a, b)?, self.scale - s1 - s2)
            }),
            Operator::Divide | Operator::Modulo
                if (right.iter().zip(left)).any(|(b, a)| b == Some(0) && a.is_some()) =>
            {
                return exec_err!("division by zero");
            }
            Operator::Divide if self.scale + s2 >= s1 => self.each(left, right, |a, b| {
                divide_rounding(rescale(a, self.scale + s2 - s1)?, b)
            }),
            Operator::Divide => self.each(left, right, |_, _| None),
            op => self.each(left, right, |a, b| {
                let common = s1.max(s2);
                let (a, b) = (rescale(a, common - s1)?, rescale(b, common - s2)?);
                let exact = match op {
                    Operator::Plus => a.checked_add(b),
                    Operator::Minus => a.checked_sub(b),
                    _ => a.checked_rem(b),
                };
                rescale(exact?, self.scale - common)
            }),
        };
        Ok(Arc::new(result.with_precision_and_scale(
            self.precision as u8,
            self.scale as i8,
        )?))
    }

    /// Computes each row by `narrow`, and again in 256 bits where that overflows.
    fn each(
        self,
        left: &Decimal128Array,
        right: &Decimal128Array,
        narrow: impl Fn(i128, i128) -> Option<i128>,
    ) -> Decimal128Array {
        let limit = power_of_ten(self.precision as u32).unwrap_or(i128::MAX);
        let mut overflowed = false;
        let pairs = left.values().iter().zip(right.values());
        let values = pairs.map(|(&a, &b)| {
            let value = narrow(a, b).or_else(|| self.wide(a, b)).unwrap_or(limit);
            overflowed |= value <= -limit || value >= limit;
            value
        });
        let nulls = NullBuffer::union(left.nulls(), right.nulls());
        let result = Decimal128Array::new(values.collect(), nulls);
        match overflowed {
            true => result.null_if_overflow_precision(self.precision as u8),
            false => result,
        }
    }

    #[cold]
    fn wide(self, a: i128, b: i128) -> Option<i128> {
        let [s1, s2] = self.scales;
        let (a, b) = (i256::from_i128(a), i256::from_i128(b));
        let shift = |value: i256, digits: i32| {
            value.checked_mul(i256::from_i128(10).checked_pow(digits.max(0) as u32)?)
        };
        // The exact result is `dividend / divisor`, at `scale`.
        let common = s1.max(s2);
        let aligned = || shift(a, common - s1).zip(shift(b, common - s2));
        let (dividend, divisor, scale) = match self.op {
            Operator::Multiply => (a.checked_mul(b)?, i256::ONE, s1 + s2),
            Operator::Divide => (a, b, s1 - s2),
            Operator::Plus => (
                aligned().and_then(|(a, b)| a.checked_add(b))?,
                i256::ONE,
                common,
            ),
            Operator::Minus => (
                aligned().and_then(|(a, b)| a.checked_sub(b))?,
                i256::ONE,
                common,
            ),
            _ => (
                aligned().and_then(|(a, b)| a.checked_rem(b))?,
                i256::ONE,
                common,
            ),
        };
        let dividend = shift(dividend, self.scale - scale)?;
        let divisor = shift(divisor, scale - self.scale)?;
        let rest = dividend.checked_rem(divisor)?.wrapping_abs();
        let mut quotient = dividend.checked_div(divisor)?;
        if rest >= divisor.wrapping_abs() - rest {
            quotient += dividend.signum() * divisor.signum();
        }
        quotient.to_i128()
    }
}

#[inline]
fn product(a: i128, b: i128) -> Option<i128> {
    // Most factors fit 64 bits, and their product is one instruction with no check.
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}
