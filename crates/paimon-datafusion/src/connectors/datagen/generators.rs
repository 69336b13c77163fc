//! The generator of each type of column, as its `fields.<name>.*` options ask for it.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{cast, nullif};
use datafusion::arrow::datatypes::DataType as Arrow;
use flink_casts::types::{field_of, timestamp_field};
use flink_casts::{CastOptions, Rules, Zone};
use itertools::Itertools;
use paimon_format::{DataType, Options, TypeKind, UNBOUNDED_LENGTH};
use rand::prelude::*;

use crate::Result;
use crate::connectors::error::ConnectorError;

const TEXT_LENGTH: u32 = 100;
const COLLECTION_LENGTH: u16 = 3;

/// Makes the values of a range of rows.
pub(super) type Generator = Box<dyn Fn(Range<u64>, &mut StdRng) -> Result<ArrayRef> + Send + Sync>;

/// Reads the options, and notes each key that applies to some column.
pub(super) struct Setup<'a> {
    pub options: &'a Options,
    pub keys: Vec<String>,
    /// The least of `number-of-rows` and the lengths of the sequences.
    pub rows: Option<u64>,
    pub now: i64,
    pub zone: Zone,
}

impl Setup<'_> {
    pub fn read<T: FromStr>(&mut self, key: String) -> Result<Option<T>> {
        let parse = |text: &String| {
            let invalid =
                |_| ConnectorError::invalid(&key, text, "a value of the kind that it takes");
            text.trim().parse().map_err(invalid)
        };
        let value = self.options.get(&key).map(parse).transpose()?;
        self.keys.push(key);
        Ok(value)
    }

    fn option<T: FromStr>(&mut self, column: &str, key: &str) -> Result<Option<T>> {
        self.read(format!("fields.{column}.{key}"))
    }

    fn bounds<T: FromStr + PartialOrd + ToString + Copy>(
        &mut self,
        column: &str,
        least: T,
        most: T,
    ) -> Result<(T, T)> {
        let min = self.option(column, "min")?.unwrap_or(least);
        let max = self.option(column, "max")?.unwrap_or(most);
        if least <= min && min <= max && max <= most {
            return Ok((min, max));
        }
        let expected = "a value of the column's type that is not above its 'max'";
        Err(ConnectorError::invalid(&format!("fields.{column}.min"), min, expected).into())
    }

    pub fn generator(&mut self, column: &str, data_type: &DataType) -> Result<Generator> {
        let values = match self.option::<String>(column, "kind")?.as_deref() {
            None | Some("random") => self.random(column, data_type)?,
            Some("sequence") => self.sequence(column, data_type)?,
            Some(other) => {
                let key = format!("fields.{column}.kind");
                return Err(ConnectorError::invalid(&key, other, "'random' or 'sequence'").into());
            }
        };
        let null_rate: f64 = self.option(column, "null-rate")?.unwrap_or_default();
        let (target, zone) = (
            paimon_format::Field::new(0, column, data_type.clone()).to_arrow(),
            self.zone,
        );
        Ok(Box::new(move |rows, random| {
            let values = values(rows, random)?;
            let source = field_of(values.data_type().clone());
            let values = flink_casts::cast(
                &values,
                &source,
                &target,
                CastOptions {
                    rules: Rules::Cast,
                    zone,
                },
            )?;
            if null_rate <= 0.0 {
                return Ok(values);
            }
            let is_null = (0..values.len()).map(|_| Some(random.random::<f64>() < null_rate));
            Ok(nullif(&values, &is_null.collect())?)
        }))
    }

    fn sequence(&mut self, column: &str, data_type: &DataType) -> Result<Generator> {
        let arrow = data_type.to_arrow();
        if !arrow.is_numeric() && !arrow.is_string() {
            return Err(cannot_generate("a sequence of", column, data_type));
        }
        let mut required = |key| -> Result<i64> {
            let missing = || ConnectorError::MissingOption(format!("fields.{column}.{key}"));
            Ok(self.option(column, key)?.ok_or_else(missing)?)
        };
        let (start, end) = (required("start")?, required("end")?);
        let length = if end < start {
            0
        } else {
            end.abs_diff(start).saturating_add(1)
        };
        self.rows = Some(self.rows.map_or(length, |rows| rows.min(length)));
        Ok(Box::new(move |rows, _| {
            Ok(Arc::new(Int64Array::from_iter_values(
                rows.map(|row| start.wrapping_add_unsigned(row)),
            )))
        }))
    }

    fn random(&mut self, column: &str, data_type: &DataType) -> Result<Generator> {
        Ok(match &data_type.kind {
            TypeKind::Boolean => each::<BooleanArray, _>(|random| random.random::<bool>()),
            TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::BigInt => {
                let most =
                    i64::MAX >> (64 - 8 * data_type.to_arrow().primitive_width().unwrap_or(8));
                let (min, max) = self.bounds(column, -most - 1, most)?;
                each::<Int64Array, _>(move |random| random.random_range(min..=max))
            }
            TypeKind::Float => self.reals(column, f32::MAX.into())?,
            TypeKind::Double => self.reals(column, f64::MAX)?,
            &TypeKind::Decimal { precision, scale } => {
                // The largest is kept clear of what would round up out of the type.
                let (unit, limit) = (
                    0.1_f64.powi(scale.into()),
                    10_f64.powi(i32::from(precision - scale)),
                );
                self.reals(column, (limit - unit).min(limit * (1.0 - 1e-12)))?
            }
            &(TypeKind::Char(most)
            | TypeKind::VarChar(most)
            | TypeKind::Binary(most)
            | TypeKind::VarBinary(most)) => self.texts(column, most)?,
            TypeKind::Date
            | TypeKind::Time(_)
            | TypeKind::Timestamp(_)
            | TypeKind::TimestampLtz(_) => self.times(column)?,
            TypeKind::Array(element) => self.arrays(column, element)?,
            TypeKind::Map { key, value } => self.maps(column, data_type, [key, value])?,
            TypeKind::Multiset(element) => {
                self.maps(column, data_type, [element, &TypeKind::Int.not_null()])?
            }
            TypeKind::Row(fields) => {
                let parts = fields.iter().map(|field| {
                    self.generator(&format!("{column}.{}", field.name), &field.data_type)
                });
                let (parts, names): (Vec<_>, _) = (
                    parts.try_collect()?,
                    fields.iter().map(|f| f.name.clone()).collect_vec(),
                );
                Box::new(move |rows, random| {
                    let parts: Vec<_> = parts
                        .iter()
                        .map(|part| part(rows.clone(), random))
                        .try_collect()?;
                    let named = names.iter().map(String::as_str).zip(parts).collect_vec();
                    Ok(Arc::new(StructArray::try_from(named)?))
                })
            }
            _ => return Err(cannot_generate("random", column, data_type)),
        })
    }

    fn reals(&mut self, column: &str, most: f64) -> Result<Generator> {
        let (min, max) = self.bounds(column, -most, most)?;
        Ok(each::<Float64Array, _>(move |random| {
            let share: f64 = random.random();
            (min * (1.0 - share) + max * share).clamp(min, max)
        }))
    }

    fn texts(&mut self, column: &str, declared: u32) -> Result<Generator> {
        let usual = if declared == UNBOUNDED_LENGTH {
            TEXT_LENGTH
        } else {
            declared
        };
        let most = self
            .option(column, "length")?
            .unwrap_or(usual)
            .min(declared);
        let varies = self.option(column, "var-len")?.unwrap_or(false);
        Ok(each::<StringViewArray, _>(move |random| {
            let length = if varies {
                random.random_range(most.min(1)..=most)
            } else {
                most
            };
            let digits =
                (0..length).filter_map(|_| char::from_digit(random.random_range(0..16), 16));
            digits.collect::<String>()
        }))
    }

    fn times(&mut self, column: &str) -> Result<Generator> {
        let key = format!("fields.{column}.max-past");
        let past: Duration = self.options.read_key(&key)?.unwrap_or_default();
        self.keys.push(key);
        let range = self.now.saturating_sub_unsigned(past.as_millis() as u64)..=self.now;
        let millis = each::<Int64Array, _>(move |random| random.random_range(range.clone()));
        Ok(Box::new(move |rows, random| {
            Ok(cast(
                &millis(rows, random)?,
                timestamp_field(3, true).data_type(),
            )?)
        }))
    }

    fn arrays(&mut self, column: &str, element: &DataType) -> Result<Generator> {
        let length = self
            .option(column, "length")?
            .unwrap_or(COLLECTION_LENGTH)
            .into();
        let elements = self.generator(&format!("{column}.element"), element)?;
        Ok(Box::new(move |rows, random| {
            let (offsets, inner) = repeated(rows, length);
            let elements = elements(inner, random)?;
            let field = Arc::new(field_of(elements.data_type().clone()));
            Ok(Arc::new(ListArray::try_new(
                field, offsets, elements, None,
            )?))
        }))
    }

    fn maps(
        &mut self,
        column: &str,
        map: &DataType,
        [key, value]: [&DataType; 2],
    ) -> Result<Generator> {
        let length = self
            .option(column, "length")?
            .unwrap_or(COLLECTION_LENGTH)
            .into();
        let keys = self.generator(&format!("{column}.key"), key)?;
        let values = self.generator(&format!("{column}.value"), value)?;
        let Arrow::Map(entry, _) = map.to_arrow() else {
            return Err(cannot_generate("random", column, map));
        };
        let Arrow::Struct(parts) = entry.data_type().clone() else {
            return Err(cannot_generate("random", column, map));
        };
        Ok(Box::new(move |rows, random| {
            let (offsets, inner) = repeated(rows, length);
            let columns = vec![keys(inner.clone(), random)?, values(inner, random)?];
            let entries = StructArray::try_new(parts.clone(), columns, None)?;
            Ok(Arc::new(MapArray::try_new(
                entry.clone(),
                offsets,
                entries,
                None,
                false,
            )?))
        }))
    }
}

fn each<A: Array + FromIterator<Option<T>> + 'static, T>(
    value: impl Fn(&mut StdRng) -> T + Send + Sync + 'static,
) -> Generator {
    Box::new(move |rows, random| Ok(Arc::new(rows.map(|_| Some(value(random))).collect::<A>())))
}

/// The offsets of collections of one length, and the range of their elements.
fn repeated(rows: Range<u64>, length: usize) -> (OffsetBuffer<i32>, Range<u64>) {
    let offsets = OffsetBuffer::from_lengths(rows.clone().map(|_| length));
    (
        offsets,
        rows.start * length as u64..rows.end * length as u64,
    )
}

fn cannot_generate(kind: &'static str, column: &str, data_type: &DataType) -> crate::Error {
    let (column, data_type) = (column.to_owned(), data_type.kind.to_string());
    ConnectorError::CannotGenerate {
        kind,
        data_type,
        column,
    }
    .into()
}
