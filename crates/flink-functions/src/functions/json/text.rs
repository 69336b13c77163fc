//! JSON text as Jackson reads and writes it.

use std::borrow::Cow;

use flink_casts::spell_double;
use serde_json::{Deserializer, Value};

/// The first value in `text`; what follows it is ignored, but a number must end in a space.
pub(super) fn parse(text: &str) -> Option<Value> {
    let text = &*with_long_integers_marked(text);
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next()?.ok()?;
    let next = text.get(values.byte_offset()..)?.chars().next();
    (!value.is_number() || next.is_none_or(char::is_whitespace)).then_some(value)
}

/// Starts a string that stands for an integer beyond 64 bits. Unicode keeps it for such uses.
const LONG_INTEGER: char = '\u{fdd0}';

/// `serde_json` would round those integers to doubles.
fn with_long_integers_marked(text: &str) -> Cow<'_, str> {
    const DIGITS: usize = 19;
    let mut runs = text.as_bytes().split(|byte| !byte.is_ascii_digit());
    if runs.all(|run| run.len() < DIGITS) {
        return text.into();
    }
    let (mut marked, mut in_string, mut escaped) = (String::new(), false, false);
    let is_numeric = |c: char| c.is_ascii_digit() || "+-.eE".contains(c);
    for piece in text.split_inclusive(|c| !is_numeric(c)) {
        let (number, end) = piece.split_at(piece.trim_end_matches(|c| !is_numeric(c)).len());
        let digits = number.strip_prefix('-').unwrap_or(number);
        let is_long = digits.len() >= DIGITS
            && !digits.starts_with('0')
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        match is_long && !in_string && number.parse::<i64>().is_err() {
            true => marked.push_str(&format!("\"{LONG_INTEGER}{number}\"{end}")),
            false => marked.push_str(piece),
        }
        escaped &= number.is_empty();
        in_string ^= end == "\"" && !escaped;
        escaped = end == "\\" && !escaped;
    }
    marked.into()
}

/// A number of any size, roughly.
pub(super) fn as_double(value: &Value) -> Option<f64> {
    let long = || value.as_str()?.strip_prefix(LONG_INTEGER)?.parse().ok();
    value.as_f64().or_else(long)
}

pub(super) fn quote(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\u{8}' => out.push_str(r"\b"),
            '\u{c}' => out.push_str(r"\f"),
            '\n' => out.push_str(r"\n"),
            '\r' => out.push_str(r"\r"),
            '\t' => out.push_str(r"\t"),
            ..' ' => out.push_str(&format!(r"\u{:04X}", u32::from(c))),
            _ => out.push(c),
        }
    }
    out.push('"');
}

/// Joins values that are JSON already.
pub(super) fn array(values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut out = String::from("[");
    for (i, value) in values.into_iter().enumerate() {
        out.extend([if i > 0 { "," } else { "" }, value.as_ref()]);
    }
    out + "]"
}

/// Joins keys and values that are JSON already.
pub(super) fn object(
    entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> String {
    let mut out = String::from("{");
    for (i, (key, value)) in entries.into_iter().enumerate() {
        out.extend((i > 0).then_some(','));
        quote(key.as_ref(), &mut out);
        out.extend([":", value.as_ref()]);
    }
    out + "}"
}

/// A number with a fraction or an exponent is a double, and is written as Java writes those.
pub(super) fn serialize(value: &Value) -> String {
    match value {
        Value::Array(values) => array(values.iter().map(serialize)),
        Value::Object(entries) => {
            object(entries.iter().map(|(key, value)| (key, serialize(value))))
        }
        Value::String(text) if let Some(digits) = text.strip_prefix(LONG_INTEGER) => digits.into(),
        Value::String(text) => {
            let mut out = String::new();
            quote(text, &mut out);
            out
        }
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map(spell_double).unwrap_or_default()
        }
        other => other.to_string(),
    }
}

/// As [`serialize`], but a string is without its quotes.
pub(super) fn unquoted(value: &Value) -> String {
    value
        .as_str()
        .filter(|text| !text.starts_with(LONG_INTEGER))
        .map_or_else(|| serialize(value), str::to_owned)
}
