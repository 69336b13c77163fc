//! The values that a function of one row can give, and how a column is made of them.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::{Result, exec_err};
use flink_casts::time::Moment;
use flink_casts::types::unit_digits;
use indexmap::IndexMap;

use crate::types::MONTHS;

/// A value that rows give, and the array that Arrow's cast turns into the result.
pub(crate) trait Output: Sized {
    fn array(values: Vec<Option<Self>>, data_type: &DataType) -> Result<ArrayRef>;
}

macro_rules! outputs {
    ($($value:ty => $array:ty),*) => {$(
        impl Output for $value {
            fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
                Ok(Arc::new(<$array>::from_iter(values)))
            }
        }
    )*};
}

outputs!(bool => BooleanArray, i64 => Int64Array, f64 => Float64Array, Vec<u8> => BinaryArray);

/// An unscaled decimal.
impl Output for i128 {
    fn array(values: Vec<Option<i128>>, data_type: &DataType) -> Result<ArrayRef> {
        let &DataType::Decimal128(precision, scale) = data_type else {
            return exec_err!("a decimal is no {data_type}");
        };
        let values = Decimal128Array::from(values).null_if_overflow_precision(precision);
        Ok(Arc::new(values.with_precision_and_scale(precision, scale)?))
    }
}

impl Output for Moment {
    fn array(values: Vec<Option<Moment>>, data_type: &DataType) -> Result<ArrayRef> {
        let count = |moment: Moment| match data_type {
            DataType::Timestamp(unit, _) => moment.to_units(unit_digits(*unit)),
            DataType::Time32(unit) | DataType::Time64(unit) => {
                moment.time_of_day().to_units(unit_digits(*unit))
            }
            _ => Some(moment.days()),
        };
        let counts: Int64Array = values.into_iter().map(|v| v.and_then(count)).collect();
        match data_type {
            DataType::Date32 | DataType::Time32(_) => Ok(cast(&counts, &DataType::Int32)?),
            _ => Ok(Arc::new(counts)),
        }
    }
}

impl Output for Vec<Option<String>> {
    fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        lists.extend(values);
        Ok(Arc::new(lists.finish()))
    }
}

impl Output for IndexMap<String, Option<String>> {
    fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
        let mut maps = MapBuilder::new(None, StringViewBuilder::new(), StringViewBuilder::new());
        for map in values {
            for (key, value) in map.iter().flatten() {
                maps.keys().append_value(key);
                maps.values().append_option(value.as_ref());
            }
            maps.append(map.is_some())?;
        }
        Ok(Arc::new(maps.finish()))
    }
}

impl Output for IntervalMonthDayNano {
    fn array(values: Vec<Option<Self>>, data_type: &DataType) -> Result<ArrayRef> {
        if data_type != &MONTHS {
            return Ok(Arc::new(IntervalMonthDayNanoArray::from(values)));
        }
        let months = values.into_iter().map(|value| Some(value?.months));
        Ok(Arc::new(IntervalYearMonthArray::from_iter(months)))
    }
}
