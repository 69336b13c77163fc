//! One value in metadata: a partition value, a key bound, a statistic or a filter's literal.
//!
//! A datum means something only beside its column's type. Rows of data never become datums.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, PrimitiveArray, StringViewArray,
};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType as Arrow, Date32Type, Decimal128Type, Float32Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, Time32MillisecondType, TimeUnit,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType,
};
use flink_casts::time::Moment;
use flink_casts::types::unit_digits;
use serde::{Deserialize, Serialize};

use crate::{DataType, FormatError, Result};

/// Datums of one type are ordered as Paimon orders keys: nulls first, strings by their bytes,
/// and floats as Java's `Double.compare` does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Datum {
    Null,
    Boolean(bool),
    /// Any integer type, a date in days, or a time in milliseconds.
    Integer(i64),
    Float(f64),
    /// The unscaled value.
    Decimal(i128),
    /// Nanoseconds since 1970, whatever the precision.
    Timestamp(i128),
    String(String),
    Bytes(Vec<u8>),
}

impl Datum {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn from_array(array: &dyn Array, row: usize) -> Result<Self> {
        fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
            array.as_primitive::<T>().value(row)
        }
        if array.is_null(row) {
            return Ok(Self::Null);
        }
        Ok(match array.data_type() {
            Arrow::Null => Self::Null,
            Arrow::Boolean => Self::Boolean(array.as_boolean().value(row)),
            Arrow::Int8 => Self::Integer(at::<Int8Type>(array, row).into()),
            Arrow::Int16 => Self::Integer(at::<Int16Type>(array, row).into()),
            Arrow::Int32 => Self::Integer(at::<Int32Type>(array, row).into()),
            Arrow::Int64 => Self::Integer(at::<Int64Type>(array, row)),
            Arrow::Date32 => Self::Integer(at::<Date32Type>(array, row).into()),
            Arrow::Time32(TimeUnit::Millisecond) => {
                Self::Integer(at::<Time32MillisecondType>(array, row).into())
            }
            Arrow::Float32 => Self::Float(at::<Float32Type>(array, row).into()),
            Arrow::Float64 => Self::Float(at::<Float64Type>(array, row)),
            Arrow::Decimal128(..) => Self::Decimal(at::<Decimal128Type>(array, row)),
            Arrow::Timestamp(unit, _) => {
                let ticks = match unit {
                    TimeUnit::Second => at::<TimestampSecondType>(array, row),
                    TimeUnit::Millisecond => at::<TimestampMillisecondType>(array, row),
                    TimeUnit::Microsecond => at::<TimestampMicrosecondType>(array, row),
                    TimeUnit::Nanosecond => at::<TimestampNanosecondType>(array, row),
                };
                Self::Timestamp(ticks_to_nanos(ticks, *unit))
            }
            Arrow::Utf8 => Self::String(array.as_string::<i32>().value(row).into()),
            Arrow::LargeUtf8 => Self::String(array.as_string::<i64>().value(row).into()),
            Arrow::Utf8View => Self::String(array.as_string_view().value(row).into()),
            Arrow::Binary => Self::Bytes(array.as_binary::<i32>().value(row).into()),
            Arrow::BinaryView => Self::Bytes(array.as_binary_view().value(row).into()),
            other => {
                return Err(FormatError::unsupported_type(
                    other,
                    "as a key or partition value",
                ));
            }
        })
    }

    /// An array of the datums, in the Arrow type of `data_type`.
    pub fn to_array(datums: &[Self], data_type: &DataType) -> Result<ArrayRef> {
        let column = Column { datums, data_type };
        match data_type.to_arrow() {
            Arrow::Boolean => column.collect::<BooleanArray, _>(|datum| match datum {
                Self::Boolean(value) => Some(*value),
                _ => None,
            }),
            Arrow::Int8 => column.whole::<Int8Type>(),
            Arrow::Int16 => column.whole::<Int16Type>(),
            Arrow::Int32 => column.whole::<Int32Type>(),
            Arrow::Int64 => column.whole::<Int64Type>(),
            Arrow::Date32 => column.whole::<Date32Type>(),
            Arrow::Time32(_) => column.whole::<Time32MillisecondType>(),
            Arrow::Decimal128(..) => column.whole::<Decimal128Type>(),
            Arrow::Timestamp(unit, _) => match unit {
                TimeUnit::Second => column.whole::<TimestampSecondType>(),
                TimeUnit::Millisecond => column.whole::<TimestampMillisecondType>(),
                TimeUnit::Microsecond => column.whole::<TimestampMicrosecondType>(),
                TimeUnit::Nanosecond => column.whole::<TimestampNanosecondType>(),
            },
            Arrow::Float32 => column
                .collect::<PrimitiveArray<Float32Type>, _>(|datum| Some(datum.as_float()? as f32)),
            Arrow::Float64 => column.collect::<PrimitiveArray<Float64Type>, _>(Self::as_float),
            Arrow::Utf8View => column.collect::<StringViewArray, _>(Self::as_str),
            Arrow::Binary => column.collect::<BinaryArray, _>(Self::as_bytes),
            _ => Err(FormatError::unsupported_type(
                data_type,
                "as a key or partition value",
            )),
        }
    }

    /// The number behind an integer, date, time, decimal or timestamp.
    pub fn as_whole(&self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some((*value).into()),
            Self::Decimal(value) | Self::Timestamp(value) => Some(*value),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The bytes of a string or a binary value.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::String(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(crate) fn not_of(&self, data_type: impl ToString) -> FormatError {
        FormatError::ValueOutOfType {
            value: format!("{self:?}"),
            data_type: data_type.to_string(),
        }
    }

    /// A value that orders, equals and hashes as the datum does.
    fn sort_key(&self) -> Option<(i128, &[u8])> {
        Some(match self {
            Self::Null => return None,
            Self::Boolean(value) => ((*value).into(), &[]),
            Self::Integer(value) => ((*value).into(), &[]),
            Self::Decimal(value) | Self::Timestamp(value) => (*value, &[]),
            Self::Float(value) if value.is_nan() => (i128::MAX, &[]),
            Self::Float(value) => {
                let magnitude = i128::from(value.abs().to_bits());
                (
                    if value.is_sign_negative() {
                        !magnitude
                    } else {
                        magnitude
                    },
                    &[],
                )
            }
            Self::String(text) => (0, text.as_bytes()),
            Self::Bytes(bytes) => (0, bytes),
        })
    }
}

/// Nanoseconds since 1970, from a value of an Arrow timestamp.
pub fn ticks_to_nanos(ticks: i64, unit: TimeUnit) -> i128 {
    Moment::from_units(ticks, unit_digits(unit)).to_nanos()
}

/// The value of an Arrow timestamp, rounded down, or `None` if it is out of range.
pub fn nanos_to_ticks(nanos: i128, unit: TimeUnit) -> Option<i64> {
    Moment::from_nanos(nanos)?.to_units(unit_digits(unit))
}

struct Column<'a> {
    datums: &'a [Datum],
    data_type: &'a DataType,
}

impl<'a> Column<'a> {
    fn gather<A: FromIterator<Option<V>>, V>(
        &self,
        value: impl Fn(&'a Datum) -> Option<V>,
    ) -> Result<A> {
        let convert = |datum: &'a Datum| match datum {
            Datum::Null => Ok(None),
            _ => value(datum)
                .map(Some)
                .ok_or_else(|| datum.not_of(self.data_type)),
        };
        Ok(self
            .datums
            .iter()
            .map(convert)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .collect())
    }

    fn collect<A: Array + FromIterator<Option<V>> + 'static, V>(
        &self,
        value: impl Fn(&'a Datum) -> Option<V>,
    ) -> Result<ArrayRef> {
        Ok(Arc::new(self.gather::<A, V>(value)?))
    }

    fn whole<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(&self) -> Result<ArrayRef> {
        let values: Vec<Option<T::Native>> = self.gather(|datum| match T::DATA_TYPE {
            Arrow::Timestamp(unit, _) => i128::from(nanos_to_ticks(datum.as_whole()?, unit)?)
                .try_into()
                .ok(),
            _ => datum.as_whole()?.try_into().ok(),
        })?;
        Ok(Arc::new(
            PrimitiveArray::<T>::from_iter(values).with_data_type(self.data_type.to_arrow()),
        ))
    }
}

impl Ord for Datum {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl PartialOrd for Datum {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Datum {}

impl Hash for Datum {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sort_key().hash(state);
    }
}
