//! Testing JSON text, and taking values out of it.

use std::borrow::Cow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::Expr;
use flink_casts::types::{element, field_of};
use serde_json::Value;

use super::path::Path;
use super::text::{parse, serialize, unquoted};
use crate::call::Call;
use crate::functions::Function;
use crate::functions::literals::named_type;
use crate::kernel::compiled::Compiled;
use crate::kernel::rows::{Answer, Row, Stop};
use crate::signature::Parameter::*;
use crate::types::STRING;

pub(in crate::functions) const FUNCTIONS: &[Function] = &[
    ("is_json", &[Text, Text], is_json),
    ("json_exists", &[Text, Text, Text], exists),
    (
        "json_value",
        &[Text, Text, Text, Any, Text, Any, Text],
        value,
    ),
    ("json_query", &[Text, Text, Text, Text, Text, Text], query),
];

/// Which clause decides a row that has no value.
enum Missing {
    Empty,
    Error,
}

/// Searches the document at position 0, and keeps what `accept` makes of the value found.
fn search<T>(
    row: Row,
    path: &Compiled<Path>,
    accept: impl Fn(&Value) -> Option<T>,
) -> Answer<Result<T, Missing>> {
    let (text, _) = (row.text(0)?, row.text(1)?);
    let path = match path.get(row) {
        Err(Stop::Null) => return Ok(Err(Missing::Error)),
        path => path?,
    };
    let document = parse(text);
    if document == Some(Value::Null) {
        return Ok(Err(Missing::Error));
    }
    let accepted = document.and_then(|document| accept(&*path.find(&document)?));
    Ok(accepted.ok_or(if path.strict {
        Missing::Error
    } else {
        Missing::Empty
    }))
}

fn nothing_found(row: Row) -> Stop {
    let path = row.text(1).unwrap_or_default();
    Stop::Failed(format!(
        "the path '{path}' finds no such value, or the JSON is malformed"
    ))
}

fn is_json(call: Call) -> Result<Expr> {
    call.never_null().each(DataType::Boolean, |row| {
        let value = row.text(0).ok().and_then(parse);
        Ok(match (value, row.text(1)?) {
            (None, _) => false,
            (Some(value), "OBJECT") => value.is_object(),
            (Some(value), "ARRAY") => value.is_array(),
            (Some(value), "SCALAR") => !value.is_object() && !value.is_array(),
            _ => true,
        })
    })
}

fn exists(call: Call) -> Result<Expr> {
    let path = Compiled::new(&call, 1, Path::new);
    call.each(DataType::Boolean, move |row| {
        match (search(row, &path, |_| Some(()))?, row.text(2)?) {
            (Ok(()), _) | (Err(Missing::Error), "TRUE") => Ok(true),
            (Err(Missing::Empty), _) | (_, "FALSE") => Ok(false),
            (_, "UNKNOWN") => Err(Stop::Null),
            _ => Err(nothing_found(row)),
        }
    })
}

/// The scalar is taken as text, and cast to the type after RETURNING.
fn value(mut call: Call) -> Result<Expr> {
    let (result, scope) = (named_type(&call.literal(6)?)?, call.scope);
    let path = Compiled::new(&call, 1, Path::new);
    call.cast_args(|i| i == 3 || i == 5, &field_of(STRING))?;
    let text = call.each_text(move |row| {
        let scalar =
            |value: &Value| (!value.is_object() && !value.is_array()).then(|| unquoted(value));
        let clause = match search(row, &path, scalar)? {
            Ok(text) => return Ok(text.into()),
            Err(Missing::Empty) => 2,
            Err(Missing::Error) => 4,
        };
        match row.text(clause)? {
            "ERROR" => Err(nothing_found(row)),
            _ => row.text(clause + 1).map(Cow::from),
        }
    })?;
    Ok(scope.typed(text)?.cast(&result, scope.zone)?.expr)
}

fn query(call: Call) -> Result<Expr> {
    let result = named_type(&call.literal(5)?)?;
    let path = Compiled::new(&call, 1, Path::new);
    if result.data_type().is_string() {
        let text =
            |value: &Value| (value.is_object() || value.is_array()).then(|| serialize(value));
        return call.each_text(move |row| structure(row, &path, text).map(Cow::from));
    }
    if !element(result.data_type()).is_some_and(|element| element.data_type().is_string()) {
        return plan_err!("JSON_QUERY returns STRING or ARRAY<STRING>");
    }
    let text = |value: &Value| (!value.is_null()).then(|| unquoted(value));
    let texts = move |value: &Value| Some(value.as_array()?.iter().map(text).collect::<Vec<_>>());
    call.each_as(&result, move |row| structure(row, &path, texts))
}

fn structure<T>(
    row: Row,
    path: &Compiled<Path>,
    accept: impl Fn(&Value) -> Option<T>,
) -> Answer<T> {
    let wrapper = row.text(2)?;
    let wrapped = |value: &Value| match (wrapper, value.is_array()) {
        ("WITHOUT", _) | ("CONDITIONAL", true) => accept(value),
        _ => accept(&Value::Array(vec![value.clone()])),
    };
    let clause = match search(row, path, wrapped)? {
        Ok(found) => return Ok(found),
        Err(Missing::Empty) => 3,
        Err(Missing::Error) => 4,
    };
    match row.text(clause)? {
        "EMPTY ARRAY" => accept(&Value::Array(Vec::new())).ok_or(Stop::Null),
        "EMPTY OBJECT" => accept(&Value::Object(Default::default())).ok_or(Stop::Null),
        "ERROR" => Err(nothing_found(row)),
        _ => Err(Stop::Null),
    }
}
