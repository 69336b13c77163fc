//! The one formatter: Arrow values as text, the way Flink spells them.
//!
//! It takes every Arrow type, since DataFusion's own functions can return any of them.

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Field, Float32Type, Float64Type, IntervalMonthDayNanoType, IntervalUnit,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::time::{Moment, Moments, SECONDS_PER_DAY};
use crate::types::{element, is_binary, map_parts, precision};
use crate::{CastError, Zone, spell_double, spell_float};

/// Who the text is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// As Flink's SQL client prints.
    Client,
    /// As `Client`, but a TIME keeps its fraction.
    Lossless,
    /// As `CAST(… AS STRING)`: bytes are read as UTF-8.
    Cast,
    /// As Paimon's casts to a string: `true`, `null`, `{k -> v}`, and rows in braces.
    Paimon,
    /// As Java's `toString`, which the `print` connector uses: `true`, `2024-02-29T13:45`, `+I[1, a]`.
    Java,
}

type Writer = Box<dyn Fn(usize, &mut String) + Send + Sync>;

/// Spells the values of one array.
pub struct Speller(Writer);

impl Speller {
    /// `zone` is the one in which `TIMESTAMP_LTZ` values are shown.
    pub fn new(
        array: &dyn Array,
        field: &Field,
        style: Style,
        zone: Zone,
    ) -> Result<Speller, CastError> {
        let write = Spelling { style, zone }.writer(make_array(array.to_data()), field)?;
        Ok(Speller(write))
    }

    /// Appends the value at `row`, which must be within the array. A null is `NULL`.
    pub fn write(&self, row: usize, out: &mut String) {
        (self.0)(row, out);
    }

    /// The value at `row`, as [`Speller::write`] gives it.
    pub fn spell(&self, row: usize) -> String {
        let mut text = String::new();
        self.write(row, &mut text);
        text
    }
}

#[derive(Clone, Copy)]
struct Spelling {
    style: Style,
    zone: Zone,
}

impl Spelling {
    fn pick<T>(self, flink: T, paimon: T) -> T {
        if self.style == Style::Paimon {
            paimon
        } else {
            flink
        }
    }

    fn is_lower_case(self) -> bool {
        matches!(self.style, Style::Paimon | Style::Java)
    }

    fn writer(self, array: ArrayRef, field: &Field) -> Result<Writer, CastError> {
        let nulls = array.logical_nulls();
        let null = if self.is_lower_case() { "null" } else { "NULL" };
        let write = self.value_writer(array, field)?;
        Ok(Box::new(move |row, out| match &nulls {
            Some(nulls) if nulls.is_null(row) => out.push_str(null),
            _ => write(row, out),
        }))
    }

    fn value_writer(self, array: ArrayRef, field: &Field) -> Result<Writer, CastError> {
        use DataType::*;
        let data_type = array.data_type().clone();
        if let Some(element) = element(&data_type) {
            let array = cast(&array, &List(element.clone()))?;
            let list = array.as_list::<i32>();
            let write = self.writer(list.values().clone(), element)?;
            return Ok(sequence(list.offsets().clone(), ['[', ']'], write));
        }
        if let Some((key, value)) = map_parts(&data_type) {
            let map = array.as_map();
            let key = self.writer(map.keys().clone(), key)?;
            let value = self.writer(map.values().clone(), value)?;
            let entry = move |row: usize, out: &mut String| {
                key(row, out);
                out.push_str(self.pick("=", " -> "));
                value(row, out);
            };
            return Ok(sequence(map.offsets().clone(), ['{', '}'], Box::new(entry)));
        }
        Ok(match data_type {
            Boolean => {
                let values = array.as_boolean().clone();
                let [no, yes] = match self.is_lower_case() {
                    true => ["false", "true"],
                    false => ["FALSE", "TRUE"],
                };
                Box::new(move |row, out| out.push_str(if values.value(row) { yes } else { no }))
            }
            Float32 => {
                let values = array.as_primitive::<Float32Type>().clone();
                Box::new(move |row, out| out.push_str(&spell_float(values.value(row))))
            }
            Float64 => {
                let values = array.as_primitive::<Float64Type>().clone();
                Box::new(move |row, out| out.push_str(&spell_double(values.value(row))))
            }
            Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) => {
                self.moments(&array, field)?
            }
            Interval(_) | Duration(_) => intervals(&array)?,
            Struct(fields) => {
                let columns = array.as_struct().columns().iter().zip(&fields);
                let parts = columns.map(|(column, field)| self.writer(column.clone(), field));
                let parts = parts.collect::<Result<Vec<_>, _>>()?;
                let [open, close] = match self.style {
                    Style::Java => ["+I[", "]"],
                    _ => self.pick(["(", ")"], ["{", "}"]),
                };
                Box::new(move |row, out| {
                    out.push_str(open);
                    for (i, part) in parts.iter().enumerate() {
                        out.push_str(if i > 0 { ", " } else { "" });
                        part(row, out);
                    }
                    out.push_str(close);
                })
            }
            Dictionary(_, values) => self.value_writer(cast(&array, &values)?, field)?,
            _ if is_binary(&data_type) => self.bytes(&array)?,
            _ => {
                let text = arrow_text(&array)?;
                Box::new(move |row, out| out.push_str(text.as_string_view().value(row)))
            }
        })
    }

    fn moments(self, array: &dyn Array, field: &Field) -> Result<Writer, CastError> {
        let moments = Moments::new(array, self.zone)?;
        let digits = precision(field);
        let data_type = array.data_type().clone();
        Ok(Box::new(move |row, out| {
            let Some(moment) = moments.get(row) else {
                return;
            };
            match (&data_type, self.style) {
                (DataType::Date32 | DataType::Date64, _) => moment.write_date(out),
                (_, Style::Java) => write_iso(moment, &data_type, out),
                (DataType::Timestamp(..), _) => {
                    moment.write_date(out);
                    out.push(' ');
                    moment.write_time(digits, out);
                }
                (_, Style::Lossless) => moment.write_time(digits, out),
                (_, Style::Paimon) => moment.truncate(digits).write_time(digits.min(1), out),
                _ => moment.truncate(0).write_time(0, out),
            }
        }))
    }

    fn bytes(self, array: &dyn Array) -> Result<Writer, CastError> {
        let values = cast(array, &DataType::LargeBinary)?
            .as_binary::<i64>()
            .clone();
        Ok(Box::new(move |row, out| {
            let bytes = values.value(row);
            if matches!(self.style, Style::Cast | Style::Paimon) {
                return out.push_str(&String::from_utf8_lossy(bytes));
            }
            if self.style == Style::Java {
                let numbers = bytes.iter().map(|byte| *byte as i8).collect::<Vec<_>>();
                return out.push_str(&format!("{numbers:?}"));
            }
            let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            out.push_str("x'");
            out.extend(nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)));
            out.push('\'');
        }))
    }
}

/// As `java.time` writes a time, a local timestamp or an instant. Only an instant has its zero seconds.
fn write_iso(moment: Moment, data_type: &DataType, out: &mut String) {
    if matches!(data_type, DataType::Timestamp(..)) {
        moment.write_date(out);
        out.push('T');
    }
    let mut digits = [0, 3, 6].into_iter();
    let digits = digits.find(|digits| moment.truncate(*digits) == moment);
    moment.write_time(digits.unwrap_or(9), out);
    if matches!(data_type, DataType::Timestamp(_, Some(_))) {
        out.push('Z');
    } else if moment.nanos == 0 && moment.seconds % 60 == 0 {
        out.truncate(out.len() - ":00".len());
    }
}

/// Strings, integers, decimals and what Flink does not have, as Arrow spells them.
fn arrow_text(array: &dyn Array) -> Result<ArrayRef, CastError> {
    if arrow::compute::can_cast_types(array.data_type(), &DataType::Utf8View) {
        return Ok(cast(array, &DataType::Utf8View)?);
    }
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    let texts = (0..array.len()).map(|row| formatter.value(row).to_string());
    Ok(std::sync::Arc::new(
        arrow::array::StringViewArray::from_iter_values(texts),
    ))
}

fn sequence(offsets: OffsetBuffer<i32>, [open, close]: [char; 2], item: Writer) -> Writer {
    Box::new(move |row, out| {
        out.push(open);
        for i in offsets[row]..offsets[row + 1] {
            out.push_str(if i > offsets[row] { ", " } else { "" });
            item(i as usize, out);
        }
        out.push(close);
    })
}

/// `+1-02` for months, `+1 02:03:04.500` for days and time, and both for an interval that has both.
fn intervals(array: &dyn Array) -> Result<Writer, CastError> {
    let only_months = array.data_type() == &DataType::Interval(IntervalUnit::YearMonth);
    let values = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let values = values.as_primitive::<IntervalMonthDayNanoType>().clone();
    Ok(Box::new(move |row, out| {
        let value = values.value(row);
        let millis = i64::from(value.days) * SECONDS_PER_DAY * 1000 + value.nanoseconds / 1_000_000;
        let sign = |negative| if negative { '-' } else { '+' };
        if only_months || value.months != 0 {
            let months = value.months.unsigned_abs();
            out.push_str(&format!(
                "{}{}-{:02}",
                sign(value.months < 0),
                months / 12,
                months % 12
            ));
            if millis == 0 {
                return;
            }
            out.push(' ');
        }
        let length = Moment::from_units(millis.abs(), 3);
        out.push_str(&format!("{}{} ", sign(millis < 0), length.days()));
        length.write_time(3, out);
    }))
}
