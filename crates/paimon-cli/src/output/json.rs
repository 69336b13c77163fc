//! Rows as JSON objects. Nested values keep their structure, and numbers all their digits.

use std::collections::HashSet;
use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields};
use flink_casts::types::{declared, element, map_parts};
use flink_casts::{CastError, Speller, Style, Zone};

use super::{Columns, Printer};
use crate::terminal::is_control;

pub struct Json {
    columns: Columns,
    in_array: bool,
    started: bool,
    /// Whether a comma starts the next line, so that each row's line can end at once.
    leading_commas: bool,
}

impl Json {
    pub fn array(columns: Columns) -> Self {
        Self {
            in_array: true,
            ..Self::lines(columns)
        }
    }

    pub fn array_at_once(columns: Columns) -> Self {
        Self {
            leading_commas: true,
            ..Self::array(columns)
        }
    }

    pub fn lines(columns: Columns) -> Self {
        Self {
            columns,
            in_array: false,
            started: false,
            leading_commas: false,
        }
    }
}

impl Printer for Json {
    fn write(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), CastError> {
        let write = object(batch.columns(), &self.columns.fields, self.columns.zone)?;
        for row in 0..batch.num_rows() {
            if self.in_array {
                let comma = if self.leading_commas { "," } else { ",\n" };
                out.push_str(if self.started { comma } else { "[" });
            }
            write(row, out);
            if !self.in_array || self.leading_commas {
                out.push('\n');
            }
            self.started = true;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut String) -> Option<String> {
        if self.in_array {
            out.push_str(if self.started { "]\n" } else { "[]\n" });
        }
        None
    }
}

/// Appends the value at a row.
type Writer = Box<dyn Fn(usize, &mut String)>;

fn nullable(array: &ArrayRef, field: &Field, zone: Zone) -> Result<Writer, CastError> {
    let nulls = array.logical_nulls();
    let write = value(array, field, zone)?;
    Ok(Box::new(move |row, out| match &nulls {
        Some(nulls) if nulls.is_null(row) => out.push_str("null"),
        _ => write(row, out),
    }))
}

fn value(array: &ArrayRef, field: &Field, zone: Zone) -> Result<Writer, CastError> {
    let data_type = array.data_type();
    if let Some(element) = element(data_type) {
        let array = cast(array, &DataType::List(element.clone()))?;
        let list = array.as_list::<i32>();
        let item = nullable(list.values(), element, zone)?;
        return Ok(sequence(list.offsets().clone(), ['[', ']'], item));
    }
    if let Some((key, value)) = map_parts(data_type) {
        let map = array.as_map();
        let key = Speller::new(map.keys(), key, Style::Lossless, zone)?;
        let value = nullable(map.values(), value, zone)?;
        let entry = move |row: usize, out: &mut String| {
            write_string(&key.spell(row), out);
            out.push(':');
            value(row, out);
        };
        return Ok(sequence(map.offsets().clone(), ['{', '}'], Box::new(entry)));
    }
    match data_type {
        DataType::Struct(fields) => object(array.as_struct().columns(), fields, zone),
        DataType::Dictionary(_, values) => value(&cast(array, values)?, field, zone),
        DataType::Boolean => {
            let values = array.as_boolean().clone();
            Ok(Box::new(move |row, out| {
                out.push_str(if values.value(row) { "true" } else { "false" });
            }))
        }
        _ => {
            let speller = Speller::new(array, field, Style::Lossless, zone)?;
            let is_number = data_type.is_numeric();
            let is_variant = matches!(declared(field), Some(("VARIANT", _)));
            Ok(Box::new(move |row, out| {
                let text = speller.spell(row);
                // JSON has no number for NaN and the infinities.
                let is_finite_number = is_number && text.ends_with(|c: char| c.is_ascii_digit());
                if is_finite_number || (is_variant && is_json(&text)) {
                    text.chars().for_each(|c| write_char(c, out));
                } else {
                    write_string(&text, out);
                }
            }))
        }
    }
}

/// Whether `text` is JSON on one line.
fn is_json(text: &str) -> bool {
    !text.contains(['\n', '\r', '\t'])
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn object(columns: &[ArrayRef], fields: &Fields, zone: Zone) -> Result<Writer, CastError> {
    let mut members = Vec::new();
    for ((array, field), name) in columns.iter().zip(fields).zip(distinct_names(fields)) {
        let mut key = String::from(if members.is_empty() { "" } else { "," });
        write_string(&name, &mut key);
        members.push((key + ":", nullable(array, field, zone)?));
    }
    Ok(Box::new(move |row, out| {
        out.push('{');
        for (key, write) in &members {
            out.push_str(key);
            write(row, out);
        }
        out.push('}');
    }))
}

/// A reader would keep only one of two equal keys, so a second `id` becomes `id0`, as in Flink.
fn distinct_names(fields: &Fields) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().map(|field| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let mut distinct = |name: &String| match seen.insert(name.clone()) {
        true => Some(name.clone()),
        false => (0..)
            .map(|n| format!("{name}{n}"))
            .find(|numbered| taken.insert(numbered.clone())),
    };
    let names = fields.iter().filter_map(|field| distinct(field.name()));
    names.collect()
}

fn sequence(offsets: OffsetBuffer<i32>, [open, close]: [char; 2], item: Writer) -> Writer {
    Box::new(move |row, out| {
        out.push(open);
        for (nth, index) in (offsets[row]..offsets[row + 1]).enumerate() {
            out.push_str(if nth > 0 { "," } else { "" });
            item(index as usize, out);
        }
        out.push(close);
    })
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ => write_char(character, out),
        }
    }
    out.push('"');
}

/// Escapes more than JSON requires, so that the text is safe on a terminal too.
fn write_char(character: char, out: &mut String) {
    if is_control(character) {
        let _ = write!(out, "\\u{:04x}", u32::from(character));
    } else {
        out.push(character);
    }
}
