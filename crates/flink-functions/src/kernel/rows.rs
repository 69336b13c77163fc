//! Kernels for functions that are simplest to state for one row.
//!
//! The arguments are converted once per batch, and the function reads its values straight from the
//! columns. Reading a NULL with `?` makes the result NULL, which is what most functions want.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, IntervalMonthDayNano};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{ColumnarValue, Expr};
use flink_casts::Zone;
use flink_casts::time::{Moment, Moments};
use flink_casts::types::{element, field_of, is_binary};

use crate::call::Call;
use crate::kernel::Kernel;
use crate::kernel::output::Output;
use crate::types::{DAY_TIME, STRING, is_interval};

/// Why a row has no value.
#[derive(Debug, Clone)]
pub(crate) enum Stop {
    Null,
    /// The statement fails, for this reason.
    Failed(String),
}

pub(crate) type Answer<T> = std::result::Result<T, Stop>;

/// Turns the answer for one row into a value, a NULL or the statement's error.
pub(crate) fn settle<T>(function: &str, answer: Answer<T>) -> Result<Option<T>> {
    match answer {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Null) => Ok(None),
        Err(Stop::Failed(reason)) => exec_err!("{}: {reason}", function.to_uppercase()),
    }
}

enum Values {
    Other,
    Boolean(BooleanArray),
    Integer(Int64Array),
    Real(Float64Array),
    Decimal(Decimal128Array),
    Text(StringViewArray),
    Bytes(BinaryArray),
    Moment(Moments),
    Interval(IntervalMonthDayNanoArray),
    Collections(Collections),
}

/// A column of arrays or maps. An array's elements are both its keys and its values.
pub(crate) struct Collections {
    offsets: OffsetBuffer<i32>,
    pub keys: ArrayRef,
    pub values: ArrayRef,
}

pub(crate) struct Column {
    values: Values,
    nulls: Option<NullBuffer>,
    constant: bool,
}

impl Column {
    pub fn all(args: &[ColumnarValue]) -> Result<Vec<Column>> {
        args.iter().map(Column::new).collect()
    }

    pub fn collections(&self) -> Option<&Collections> {
        match &self.values {
            Values::Collections(collections) => Some(collections),
            _ => None,
        }
    }

    fn new(arg: &ColumnarValue) -> Result<Column> {
        let (array, constant) = match arg {
            ColumnarValue::Array(array) => (array.clone(), false),
            ColumnarValue::Scalar(value) => (value.to_array()?, true),
        };
        let to = |data_type| cast(&array, &data_type);
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean().clone()),
            DataType::Decimal128(..) => Values::Decimal(array.as_primitive().clone()),
            t if t.is_integer() => Values::Integer(to(DataType::Int64)?.as_primitive().clone()),
            t if t.is_floating() => Values::Real(to(DataType::Float64)?.as_primitive().clone()),
            t if t.is_string() => Values::Text(to(STRING)?.as_string_view().clone()),
            t if is_binary(t) => Values::Bytes(to(DataType::Binary)?.as_binary().clone()),
            t if is_interval(t) => Values::Interval(to(DAY_TIME)?.as_primitive().clone()),
            t if t.is_temporal() => Values::Moment(Moments::new(&array, Zone::UTC)?),
            DataType::Map(..) => Values::Collections(Collections {
                offsets: array.as_map().offsets().clone(),
                keys: array.as_map().keys().clone(),
                values: array.as_map().values().clone(),
            }),
            t if let Some(element) = element(t) => {
                let lists = to(DataType::List(element.clone()))?;
                let (_, offsets, values, _) = lists.as_list::<i32>().clone().into_parts();
                let keys = values.clone();
                Values::Collections(Collections {
                    offsets,
                    keys,
                    values,
                })
            }
            _ => Values::Other,
        };
        Ok(Column {
            values,
            nulls: array.logical_nulls(),
            constant,
        })
    }
}

/// The arguments of one row, by position.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub columns: &'a [Column],
    pub index: usize,
}

macro_rules! readers {
    ($($name:ident: $variant:ident -> $value:ty;)*) => {$(
        #[inline]
        pub fn $name(self, position: usize) -> Answer<$value> {
            match self.cell(position)? {
                (Values::$variant(values), index) => Ok(values.value(index)),
                _ => Err(mistyped(position)),
            }
        }
    )*};
}

impl<'a> Row<'a> {
    readers! {
        boolean: Boolean -> bool;
        integer: Integer -> i64;
        real: Real -> f64;
        unscaled: Decimal -> i128;
        text: Text -> &'a str;
        interval: Interval -> IntervalMonthDayNano;
    }

    /// Bytes, or a string as UTF-8.
    pub fn bytes(self, position: usize) -> Answer<&'a [u8]> {
        match self.cell(position)? {
            (Values::Bytes(values), index) => Ok(values.value(index)),
            _ => self.text(position).map(str::as_bytes),
        }
    }

    /// A date, time or timestamp. An instant is as UTC shows it.
    #[inline]
    pub fn moment(self, position: usize) -> Answer<Moment> {
        match self.cell(position)? {
            (Values::Moment(values), index) => values.get(index).ok_or(Stop::Null),
            _ => Err(mistyped(position)),
        }
    }

    /// Where the items of an array or map are among those of its column.
    pub fn span(self, position: usize) -> Answer<Range<usize>> {
        match self.cell(position)? {
            (Values::Collections(Collections { offsets, .. }), index) => {
                Ok(offsets[index] as usize..offsets[index + 1] as usize)
            }
            _ => Err(mistyped(position)),
        }
    }

    /// The elements of an `ARRAY<STRING>`.
    pub fn texts(self, position: usize) -> Answer<impl Iterator<Item = Option<&'a str>>> {
        let span = self.span(position)?;
        let lists = self.columns.get(position).and_then(Column::collections);
        let texts = lists.and_then(|lists| lists.values.as_string_view_opt());
        let texts = texts.ok_or_else(|| mistyped(position))?;
        Ok(span.map(|i| texts.is_valid(i).then(|| texts.value(i))))
    }

    /// Reads an argument that may have been left out.
    pub fn optional<T>(
        self,
        position: usize,
        read: fn(Self, usize) -> Answer<T>,
    ) -> Answer<Option<T>> {
        let given = position < self.columns.len();
        given.then(|| read(self, position)).transpose()
    }

    #[inline]
    fn cell(self, position: usize) -> Answer<(&'a Values, usize)> {
        let column = self.columns.get(position).ok_or(Stop::Null)?;
        let index = if column.constant { 0 } else { self.index };
        match &column.nulls {
            Some(nulls) if nulls.is_null(index) => Err(Stop::Null),
            _ => Ok((&column.values, index)),
        }
    }
}

#[cold]
fn mistyped(position: usize) -> Stop {
    Stop::Failed(format!("argument {} has the wrong type", position + 1))
}

impl Call<'_> {
    /// The call as a function that gives each row a value of the type `result`.
    pub fn each_as<T: Output>(
        self,
        result: &Field,
        value: impl Fn(Row) -> Answer<T> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let (name, data_type) = (self.name, result.data_type().clone());
        let kernel = Kernel::new(name, result, move |args, rows| {
            let columns = &Column::all(args)?;
            let mut values = Vec::with_capacity(rows);
            for index in 0..rows {
                values.push(settle(name, value(Row { columns, index }))?);
            }
            Ok(cast(&T::array(values, &data_type)?, &data_type)?)
        });
        Ok(self.run(kernel))
    }

    /// As [`Call::each_as`], for a type that Arrow tells in full.
    pub fn each<T: Output>(
        self,
        result: DataType,
        value: impl Fn(Row) -> Answer<T> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.each_as(&field_of(result), value)
    }

    /// The call as a function that gives each row a string, which may be part of an argument.
    pub fn each_text(
        self,
        text: impl for<'a> Fn(Row<'a>) -> Answer<Cow<'a, str>> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let name = self.name;
        let kernel = Kernel::new(name, &field_of(STRING), move |args, rows| {
            let columns = &Column::all(args)?;
            let mut texts = StringViewBuilder::with_capacity(rows);
            for index in 0..rows {
                match settle(name, text(Row { columns, index }))? {
                    Some(text) => texts.try_append_value(text)?,
                    None => texts.append_null(),
                }
            }
            Ok(Arc::new(texts.finish()))
        });
        Ok(self.run(kernel))
    }
}
