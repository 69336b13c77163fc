//! Values in Parquet's PLAIN encoding, of which any can be taken without decoding the others.

use std::sync::Arc;

use arrow::array::{ArrayRef, PrimitiveArray, StringViewBuilder};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
};
use bytes::Bytes;
use parquet::basic::Type as Physical;

use super::CUT_SHORT;
use crate::data_file::error::Cause;

/// How a column's values are stored, and what the `parquet` crate would decode them as.
#[derive(Clone)]
pub(super) struct ValueType {
    physical: Physical,
    arrow: DataType,
}

impl ValueType {
    /// `None` for the types that are left to that crate.
    pub fn new(physical: Physical, arrow: &DataType) -> Option<Self> {
        use DataType::*;
        let is_known = matches!(
            (physical, arrow),
            (
                Physical::INT32,
                Int8 | Int16 | Int32 | Date32 | Time32(_) | Decimal128(..)
            ) | (Physical::INT64, Int64 | Timestamp(..) | Decimal128(..))
                | (Physical::FLOAT, Float32)
                | (Physical::DOUBLE, Float64)
                | (Physical::BYTE_ARRAY, Utf8View)
        );
        is_known.then(|| Self {
            physical,
            arrow: arrow.clone(),
        })
    }
}

pub(super) struct Plain {
    value_type: ValueType,
    bytes: Bytes,
    /// Where each string's length lies, and where the last string ends.
    starts: Vec<usize>,
}

impl Plain {
    /// Fails unless `bytes` hold `count` values.
    pub fn new(value_type: &ValueType, bytes: Bytes, count: usize) -> Result<Self, Cause> {
        let mut starts = Vec::new();
        let end = match value_type.physical {
            Physical::BYTE_ARRAY => {
                let mut end = 0;
                starts.reserve(count.min(bytes.len()) + 1);
                for _ in 0..count {
                    starts.push(end);
                    let length = bytes.get(end..).and_then(<[u8]>::first_chunk);
                    end += 4 + u32::from_le_bytes(*length.ok_or(CUT_SHORT)?) as usize;
                }
                starts.push(end);
                end
            }
            Physical::INT32 | Physical::FLOAT => 4 * count,
            _ => 8 * count,
        };
        if end > bytes.len() {
            return Err(CUT_SHORT.into());
        }
        Ok(Self {
            value_type: value_type.clone(),
            bytes,
            starts,
        })
    }

    pub fn take(&self, at: impl Iterator<Item = usize>) -> Result<ArrayRef, Cause> {
        let ValueType { physical, arrow } = &self.value_type;
        let decimals =
            |values: PrimitiveArray<Decimal128Type>| values.with_data_type(arrow.clone());
        Ok(match (physical, arrow) {
            (Physical::BYTE_ARRAY, _) => self.strings(at)?,
            (Physical::INT32, DataType::Decimal128(..)) => {
                Arc::new(decimals(self.numbers::<Decimal128Type, 4>(at, |it| {
                    i32::from_le_bytes(it).into()
                })))
            }
            (_, DataType::Decimal128(..)) => {
                Arc::new(decimals(self.numbers::<Decimal128Type, 8>(at, |it| {
                    i64::from_le_bytes(it).into()
                })))
            }
            (Physical::FLOAT, _) => {
                Arc::new(self.numbers::<Float32Type, 4>(at, f32::from_le_bytes))
            }
            (Physical::DOUBLE, _) => {
                Arc::new(self.numbers::<Float64Type, 8>(at, f64::from_le_bytes))
            }
            (Physical::INT32, _) => {
                cast(&self.numbers::<Int32Type, 4>(at, i32::from_le_bytes), arrow)?
            }
            _ => cast(&self.numbers::<Int64Type, 8>(at, i64::from_le_bytes), arrow)?,
        })
    }

    fn numbers<T: ArrowPrimitiveType, const WIDTH: usize>(
        &self,
        at: impl Iterator<Item = usize>,
        read: impl Fn([u8; WIDTH]) -> T::Native,
    ) -> PrimitiveArray<T> {
        let (stored, _) = self.bytes.as_chunks::<WIDTH>();
        let values: Vec<_> = at.map(|index| read(stored[index])).collect();
        PrimitiveArray::new(values.into(), None)
    }

    fn strings(&self, at: impl Iterator<Item = usize>) -> Result<ArrayRef, Cause> {
        let mut strings = StringViewBuilder::with_capacity(at.size_hint().0);
        for index in at {
            let bytes = &self.bytes[self.starts[index] + 4..self.starts[index + 1]];
            strings.try_append_value(str::from_utf8(bytes)?)?;
        }
        Ok(Arc::new(strings.finish()))
    }
}
