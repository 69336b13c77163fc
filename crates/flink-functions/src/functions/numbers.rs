//! Functions of numbers. As in Java, an argument outside the domain gives NaN or an infinity.

use std::f64::consts;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Float64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::DataType::{Float64, Int32};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::common::{Result, exec_err};
use datafusion::functions::math::expr_fn as math;
use datafusion::logical_expr::{Expr, lit};
use flink_casts::number::power_of_ten;
use flink_casts::types::field_of;
use parking_lot::Mutex;

use super::Function;
use crate::call::Call;
use crate::java::random::Random;
use crate::kernel::Kernel;
use crate::kernel::rows::{Answer, Row, Stop};
use crate::signature::Parameter::*;
use crate::types::digits;

pub(super) const FUNCTIONS: &[Function] = &[
    ("abs", &[Number], abs),
    ("sign", &[Number], sign),
    ("pi", &[], |_| Ok(lit(consts::PI))),
    ("e", &[], |_| Ok(lit(consts::E))),
    ("power", &[Double, Double], |call| real(call, f64::powf)),
    ("sqrt", &[Double], |call| real(call, |x, _| x.sqrt())),
    ("exp", &[Double], |call| real(call, |x, _| x.exp())),
    ("ln", &[Double], |call| real(call, |x, _| x.ln())),
    ("log10", &[Double], |call| real(call, |x, _| x.log10())),
    ("log2", &[Double], |call| {
        real(call, |x, _| x.ln() / consts::LN_2)
    }),
    ("log", &[Double, Optional, Double], |call| {
        match call.args.len() {
            1 => real(call, |x, _| x.ln()),
            _ => real(call, |base, x| x.ln() / base.ln()),
        }
    }),
    ("sin", &[Double], |call| real(call, |x, _| x.sin())),
    ("cos", &[Double], |call| real(call, |x, _| x.cos())),
    ("tan", &[Double], |call| real(call, |x, _| x.tan())),
    ("cot", &[Double], |call| real(call, |x, _| 1.0 / x.tan())),
    // Java and `libm` both take these from FDLIBM, so they agree to the last bit.
    ("asin", &[Double], |call| real(call, |x, _| libm::asin(x))),
    ("acos", &[Double], |call| real(call, |x, _| libm::acos(x))),
    ("atan", &[Double], |call| real(call, |x, _| libm::atan(x))),
    ("atan2", &[Double, Double], |call| real(call, libm::atan2)),
    ("sinh", &[Double], |call| real(call, |x, _| libm::sinh(x))),
    ("cosh", &[Double], |call| real(call, |x, _| libm::cosh(x))),
    ("tanh", &[Double], |call| real(call, |x, _| libm::tanh(x))),
    ("degrees", &[Double], |call| {
        real(call, |x, _| x.to_degrees())
    }),
    ("radians", &[Double], |call| {
        real(call, |x, _| x.to_radians())
    }),
    ("bin", &[Integer], |call| {
        call.total()
            .each_text(|row| Ok(format!("{:b}", row.integer(0)?).into()))
    }),
    ("rand", &[Optional, Integer], rand),
    ("rand_integer", &[Integer, Optional, Integer], rand_integer),
];

/// A function of one or two doubles. A lone argument is passed twice.
fn real(call: Call, function: fn(f64, f64) -> f64) -> Result<Expr> {
    let kernel = Kernel::of_columns(call.name, &field_of(Float64), move |args| {
        let doubles = || {
            args.iter()
                .filter_map(|arg| arg.as_primitive_opt::<Float64Type>())
        };
        let Some((x, y)) = doubles().next().zip(doubles().next_back()) else {
            return exec_err!("a function of doubles was given other values");
        };
        let values: Float64Array = binary(x, y, function)?;
        Ok(Arc::new(values))
    });
    Ok(call.total().run(kernel))
}

/// The integer that wraps to itself when negated is its own absolute value.
fn abs(mut call: Call) -> Result<Expr> {
    let field = call.field(0)?;
    let Some(bytes) = field
        .data_type()
        .primitive_width()
        .filter(|_| field.data_type().is_integer())
    else {
        let [value] = call.take()?;
        return Ok(math::abs(value.expr));
    };
    let least = i64::MIN >> (64 - 8 * bytes);
    call.total().each_as(&field, move |row| {
        let value = row.integer(0)?;
        Ok(if value == least { value } else { value.abs() })
    })
}

fn sign(call: Call) -> Result<Expr> {
    let field = call.field(0)?;
    match digits(field.data_type()) {
        Some((_, scale)) if field.data_type().is_decimal() => {
            let one = power_of_ten(scale.unsigned_abs()).unwrap_or_default();
            call.each_as(&field, move |row| Ok(row.unscaled(0)?.signum() * one))
        }
        Some(_) => call
            .total()
            .each_as(&field, |row| Ok(row.integer(0)?.signum())),
        None => call.total().each_as(&field, |row| {
            let value = row.real(0)?;
            Ok(if value == 0.0 { value } else { value.signum() })
        }),
    }
}

fn rand(call: Call) -> Result<Expr> {
    let source = Source::new(&call, 1);
    call.total()
        .volatile()
        .each(Float64, move |row| source.draw(row, Random::double))
}

fn rand_integer(call: Call) -> Result<Expr> {
    let (source, last) = (Source::new(&call, 2), call.args.len() - 1);
    call.total().volatile().each(Int32, move |row| {
        let bound = row.integer(last)?;
        let drawn = source.draw(row, |random| random.below(bound))?;
        drawn.ok_or_else(|| Stop::Failed(format!("the bound {bound} is not a positive INT")))
    })
}

/// A constant seed starts one sequence for all rows; a column starts one in each row.
enum Source {
    Unseeded,
    Shared(Mutex<Option<Random>>),
    PerRow,
}

impl Source {
    /// The call has a seed, first, if it has `seeded` arguments.
    fn new(call: &Call, seeded: usize) -> Source {
        match call.args.first().filter(|_| call.args.len() == seeded) {
            None => Source::Unseeded,
            Some(seed) if seed.constant().is_some() => Source::Shared(Mutex::new(None)),
            Some(_) => Source::PerRow,
        }
    }

    fn draw<T>(&self, row: Row, draw: impl FnOnce(&mut Random) -> T) -> Answer<T> {
        Ok(match self {
            Source::Unseeded => draw(&mut Random::new(rand::random())),
            Source::Shared(shared) => {
                draw(shared.lock().get_or_insert(Random::new(row.integer(0)?)))
            }
            Source::PerRow => draw(&mut Random::new(row.integer(0)?)),
        })
    }
}
