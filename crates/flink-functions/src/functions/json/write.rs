//! Making JSON text from SQL values. The keys of an object are sorted.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::arrow::array::{Array as _, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type};
use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use flink_casts::types::{array_type, declare, element, field_of, is_binary};
use flink_casts::{Speller, Style, Zone};

use super::text;
use crate::call::Call;
use crate::cast::failed;
use crate::functions::Function;
use crate::kernel::Kernel;
use crate::kernel::rows::{Answer, Row, Stop};
use crate::signature::Parameter::*;
use crate::types::STRING;

pub(in crate::functions) const FUNCTIONS: &[Function] = &[
    ("json_string", &[Any], string),
    ("json_array", &[Text, Optional, Any, More], array),
    ("json_object", &[Text, Optional, Any, More], object),
    ("json_array of", &[Text, Array], array_of),
    ("json_object of", &[Text, Array, Array], object_of),
];

/// What JSON_OBJECT and JSON_ARRAY have made is nested as it is, not quoted.
fn string(mut call: Call) -> Result<Expr> {
    if let Expr::ScalarFunction(inner) = &call.arg(0)?.expr
        && matches!(inner.name(), "json_array" | "json_object")
    {
        let [json] = call.take()?;
        return Ok(json.expr);
    }
    let kernel = Kernel::of_one(call.name, &field_of(STRING), |values| {
        Ok(Arc::new(serialize(values)?))
    });
    Ok(call.total().run(kernel))
}

/// Replaces the arguments at the chosen positions by their JSON.
fn serialize_args(call: &mut Call, chosen: impl Fn(usize) -> bool) -> Result<()> {
    for (_, arg) in call.args.iter_mut().enumerate().filter(|(i, _)| chosen(*i)) {
        *arg = call.scope.call("json_string", [arg.clone()])?;
    }
    Ok(())
}

/// Applies the `ON NULL` clause, which is the first argument.
fn or_null<'a>(row: Row, value: Option<&'a str>) -> Option<&'a str> {
    value.or(matches!(row.text(0), Ok("NULL")).then_some("null"))
}

fn null_key() -> Stop {
    Stop::Failed("a key must be a string that is not NULL".into())
}

fn array(mut call: Call) -> Result<Expr> {
    serialize_args(&mut call, |i| i > 0)?;
    call.never_null().each_text(|row| {
        let values = (1..row.columns.len()).filter_map(|i| or_null(row, row.text(i).ok()));
        Ok(text::array(values).into())
    })
}

fn object(mut call: Call) -> Result<Expr> {
    serialize_args(&mut call, |i| i > 0 && i % 2 == 0)?;
    call.never_null().each_text(|row| {
        let mut entries = BTreeMap::new();
        for i in (1..row.columns.len()).step_by(2) {
            let key = row.text(i).map_err(|_| null_key())?;
            entries.extend(or_null(row, row.text(i + 1).ok()).map(|value| (key, value)));
        }
        Ok(text::object(entries).into())
    })
}

/// The strings that an aggregate has collected, which are NULL if there was no row.
fn collected(row: Row<'_>, position: usize) -> impl Iterator<Item = Option<&str>> {
    row.texts(position).into_iter().flatten()
}

fn array_of(mut call: Call) -> Result<Expr> {
    call.name = "json_arrayagg";
    call.never_null().each_text(|row| {
        Ok(text::array(collected(row, 1).filter_map(|value| or_null(row, value))).into())
    })
}

fn object_of(mut call: Call) -> Result<Expr> {
    call.name = "json_objectagg";
    call.cast_args(|i| i == 1, &field_of(array_type(&field_of(STRING))))?;
    call.never_null().each_text(|row| -> Answer<_> {
        let mut entries = BTreeMap::new();
        for (key, value) in collected(row, 1).zip(collected(row, 2)) {
            let key = key.ok_or_else(null_key)?;
            if or_null(row, value)
                .and_then(|value| entries.insert(key, value))
                .is_some()
            {
                return Err(Stop::Failed(format!("the key '{key}' occurs twice")));
            }
        }
        Ok(text::object(entries).into())
    })
}

/// The JSON of each value that is not NULL.
fn serialize(values: &ArrayRef) -> Result<StringViewArray> {
    let nulls = values.logical_nulls();
    let each = |json: &dyn Fn(usize) -> String| {
        let valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        Ok((0..values.len())
            .map(|row| valid(row).then(|| json(row)))
            .collect())
    };
    fn at(json: &StringViewArray, row: usize) -> &str {
        if json.is_valid(row) {
            json.value(row)
        } else {
            "null"
        }
    }
    let span = |offsets: &[i32], row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    match values.data_type() {
        list if let Some(element) = element(list) => {
            let lists = cast(values, &DataType::List(element.clone()))?;
            let lists = lists.as_list::<i32>();
            let elements = serialize(lists.values())?;
            each(&|row| text::array(span(lists.offsets(), row).map(|i| at(&elements, i))))
        }
        DataType::Map(..) => {
            let maps = values.as_map();
            let (keys, values) = (cast(maps.keys(), &STRING)?, serialize(maps.values())?);
            let entry = |i| (keys.as_string_view().value(i), at(&values, i));
            each(&|row| {
                text::object(
                    span(maps.offsets(), row)
                        .map(entry)
                        .collect::<BTreeMap<_, _>>(),
                )
            })
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(values.as_struct().columns());
            let columns = columns.map(|(field, column)| Ok((field.name(), serialize(column)?)));
            let columns = columns.collect::<Result<BTreeMap<_, _>>>()?;
            each(&|row| text::object(columns.iter().map(|(name, column)| (name, at(column, row)))))
        }
        DataType::Decimal128(_, scale) => {
            each(&|row| decimal(values.as_primitive::<Decimal128Type>().value(row), *scale))
        }
        bytes if is_binary(bytes) => {
            let bytes = cast(values, &DataType::Binary)?;
            each(&|row| {
                format!(
                    "\"{}\"",
                    STANDARD.encode(bytes.as_binary::<i32>().value(row))
                )
            })
        }
        other => {
            // With no digits declared, a fraction is written without trailing zeros.
            let field = declare(field_of(other.clone()), "TIMESTAMP(0)");
            let speller =
                Speller::new(values, &field, Style::Lossless, Zone::UTC).map_err(failed)?;
            each(&|row| scalar(other, speller.spell(row)))
        }
    }
}

fn scalar(data_type: &DataType, spelled: String) -> String {
    let quoted = match data_type {
        DataType::Boolean => return spelled.to_lowercase(),
        DataType::Timestamp(_, None) => spelled.replace(' ', "T"),
        DataType::Timestamp(..) => spelled.replace(' ', "T") + "Z",
        number if number.is_numeric() && !spelled.ends_with(char::is_alphabetic) => return spelled,
        _ => spelled,
    };
    let mut out = String::new();
    text::quote(&quoted, &mut out);
    out
}

/// `BigDecimal.stripTrailingZeros().toString()`, which writes 100 as `1E+2`.
fn decimal(unscaled: i128, scale: i8) -> String {
    let written = unscaled.unsigned_abs().to_string();
    let digits = written.trim_end_matches('0');
    let scale = i64::from(scale) - (written.len() - digits.len()) as i64;
    let exponent = digits.len() as i64 - 1 - scale;
    let with_point = |digits: &str, whole: usize| {
        let (whole, fraction) = digits.split_at(whole);
        format!("{whole}.{fraction}")
            .trim_end_matches('.')
            .to_owned()
    };
    let sign = if unscaled < 0 { "-" } else { "" };
    match usize::try_from(scale) {
        _ if unscaled == 0 => "0".to_owned(),
        Ok(scale) if exponent >= -6 => {
            let padded = format!("{digits:0>width$}", width = scale + 1);
            format!("{sign}{}", with_point(&padded, padded.len() - scale))
        }
        _ => format!("{sign}{}E{exponent:+}", with_point(digits, 1)),
    }
}
