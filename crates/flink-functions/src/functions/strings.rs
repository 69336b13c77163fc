//! Functions of strings. Positions count characters, from 1.

use std::borrow::Cow;

use datafusion::arrow::datatypes::DataType::{self, Int32};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::{string, unicode};
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use flink_casts::number::parse_real;
use flink_casts::types::{array_type, field_of};

use super::Function;
use crate::call::Call;
use crate::java::url;
use crate::kernel::rows::{Answer, Row, Stop};
use crate::signature::Parameter::*;
use crate::typed::Typed;
use crate::types::STRING;

/// The longest string that padding may make.
const MAX_PADDED: i64 = 1 << 28;

pub(super) const FUNCTIONS: &[Function] = &[
    ("||", &[Any, Any], concatenate),
    ("concat", &[Text, More], concatenate),
    ("concat_ws", &[Text, More], |call| {
        call.or_default(1, "").native(string::concat_ws())
    }),
    ("char_length", &[Text], |call| {
        call.native(unicode::character_length())
    }),
    ("character_length", &[Text], |call| {
        call.native(unicode::character_length())
    }),
    ("upper", &[Text], |call| call.native(string::upper())),
    ("lower", &[Text], |call| call.native(string::lower())),
    ("trim", &[Text, Optional, Text], |call| {
        call.native(string::btrim())
    }),
    ("ltrim", &[Text, Optional, Text], |call| {
        call.native(string::ltrim())
    }),
    ("rtrim", &[Text, Optional, Text], |call| {
        call.native(string::rtrim())
    }),
    ("repeat", &[Text, Integer], |call| {
        call.native(string::repeat())
    }),
    ("reverse", &[Text], |call| call.native(unicode::reverse())),
    ("uuid", &[], |call| call.native(string::uuid())),
    ("initcap", &[Text], |call| {
        call.total().each_text(capitalize)
    }),
    ("substring", &[Text, Integer, Optional, Integer], substring),
    ("substr", &[Text, Integer, Optional, Integer], substring),
    ("left", &[Text, Integer], |call| {
        call.total()
            .each_text(|row| Ok(split(row.text(0)?, row.integer(1)?).0.into()))
    }),
    ("right", &[Text, Integer], |call| {
        call.total().each_text(right)
    }),
    ("lpad", &[Text, Integer, Optional, Text], |call| {
        call.each_text(|row| pad(row, true))
    }),
    ("rpad", &[Text, Integer, Optional, Text], |call| {
        call.each_text(|row| pad(row, false))
    }),
    (
        "overlay",
        &[Text, Text, Integer, Optional, Integer],
        |call| call.total().each_text(overlay),
    ),
    ("replace", &[Text, Text, Text], |call| {
        call.total()
            .each_text(|row| Ok(row.text(0)?.replace(row.text(1)?, row.text(2)?).into()))
    }),
    ("locate", &[Text, Text, Optional, Integer], |call| {
        call.total().each(Int32, locate)
    }),
    ("instr", &[Text, Text, Optional, Integer, Integer], |call| {
        call.each(Int32, instr)
    }),
    ("split_index", &[Text, Any, Integer], |call| {
        call.each_text(split_index)
    }),
    ("split", &[Text, Text], |call| {
        call.total().each(array_type(&field_of(STRING)), split_all)
    }),
    ("ascii", &[Text], |call| {
        // Flink gives the first byte, as Java's signed `byte`.
        let first = |text: &str| text.bytes().next().map_or(0, |byte| i64::from(byte as i8));
        call.total().each(Int32, move |row| Ok(first(row.text(0)?)))
    }),
    ("chr", &[Integer], |call| call.total().each_text(character)),
    ("is_digit", &[Any], |call| {
        spelled_as(call, |text| text.chars().all(char::is_numeric))
    }),
    ("is_alpha", &[Any], |call| {
        spelled_as(call, |text| text.chars().all(char::is_alphabetic))
    }),
    ("is_decimal", &[Any], |call| {
        spelled_as(call, |text| parse_real::<f64>(text).is_some())
    }),
    ("parse_url", &[Text, Text, Optional, Text], |call| {
        call.each_text(parse_url)
    }),
];

/// NULL if any argument is. Bytes and arrays are joined by DataFusion's rules.
fn concatenate(mut call: Call) -> Result<Expr> {
    let common = call.unify(|_| true)?;
    if common.data_type().is_string() || common.data_type().is_null() {
        call.cast_args(|_| true, &field_of(STRING))?;
    } else if common.data_type().is_nested() {
        return Ok(call.scope.call("array_concat", call.args)?.expr);
    }
    let join = |left, right| binary_expr(left, Operator::StringConcat, right);
    Ok(call.exprs().into_iter().reduce(join).unwrap_or_default())
}

/// The first `count` characters and the others.
fn split(text: &str, count: i64) -> (&str, &str) {
    let end = text.char_indices().nth(count.max(0) as usize);
    text.split_at(end.map_or(text.len(), |(end, _)| end))
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

fn substring(call: Call) -> Result<Expr> {
    let is_positive = |arg: &Typed| matches!(arg.constant(), Some(ScalarValue::Int32(Some(1..))));
    if call.args.iter().skip(1).all(is_positive) {
        return call.native(unicode::substr());
    }
    call.each_text(|row| {
        let (text, count) = (row.text(0)?, row.optional(2, Row::integer)?);
        let skipped = match row.integer(1)? {
            from @ ..0 => length(text) + from,
            from => (from - 1).max(0),
        };
        match count.unwrap_or(i64::MAX) {
            ..0 => Err(Stop::Null),
            _ if skipped < 0 => Ok("".into()),
            count => Ok(split(split(text, skipped).1, count).0.into()),
        }
    })
}

fn right(row: Row) -> Answer<Cow<str>> {
    let text = row.text(0)?;
    Ok(split(text, length(text) - row.integer(1)?.max(0)).1.into())
}

/// Java counts UTF-16 units here, so a character beyond the basic plane counts as two.
fn pad(row: Row, left: bool) -> Answer<Cow<str>> {
    let (text, width) = (row.text(0)?, row.integer(1)?);
    let padding = row.optional(2, Row::text)?.unwrap_or(" ");
    if width < 0 || padding.is_empty() {
        return Err(Stop::Null);
    }
    if width > MAX_PADDED {
        return Err(Stop::Failed(format!(
            "the length {width} is above the limit of {MAX_PADDED}"
        )));
    }
    let mut units: Vec<u16> = text.encode_utf16().take(width as usize).collect();
    let filler = padding
        .encode_utf16()
        .cycle()
        .take(width as usize - units.len());
    let at = if left { 0 } else { units.len() };
    units.splice(at..at, filler);
    let chars = char::decode_utf16(units).map(|c| c.unwrap_or('?'));
    Ok(chars.collect::<String>().into())
}

/// Flink keeps the text if the position is outside it, and drops the tail if the length is zero.
fn overlay(row: Row) -> Answer<Cow<str>> {
    let (text, inserted, from) = (row.text(0)?, row.text(1)?, row.integer(2)?);
    let count = row.optional(3, Row::integer)?.unwrap_or(length(inserted));
    if !(1..=length(text)).contains(&from) {
        return Ok(text.into());
    }
    let (head, rest) = split(text, from - 1);
    let tail = if count > 0 { split(rest, count).1 } else { "" };
    Ok([head, inserted, tail].concat().into())
}

/// Only ASCII letters and digits belong to words.
fn capitalize(row: Row) -> Answer<Cow<str>> {
    let mut in_word = false;
    let chars = row.text(0)?.chars().map(|c| {
        match std::mem::replace(&mut in_word, c.is_ascii_alphanumeric()) {
            true => c.to_ascii_lowercase(),
            false => c.to_ascii_uppercase(),
        }
    });
    Ok(chars.collect::<String>().into())
}

fn locate(row: Row) -> Answer<i64> {
    let (needle, text) = (row.text(0)?, row.text(1)?);
    let from = row.optional(2, Row::integer)?.unwrap_or(1).max(1);
    let found = split(text, from - 1).1.split_once(needle);
    Ok(match found {
        _ if needle.is_empty() => 1,
        Some((before, _)) => from + length(before),
        None => 0,
    })
}

/// The position of the nth occurrence; a negative start searches backwards from the end.
fn instr(row: Row) -> Answer<i64> {
    let (text, needle) = (row.text(0)?, row.text(1)?);
    let from = row.optional(2, Row::integer)?.unwrap_or(1);
    let skipped = match row.optional(3, Row::integer)?.unwrap_or(1) {
        nth @ 1.. => nth as usize - 1,
        nth => return Err(Stop::Failed(format!("occurrence {nth} is not positive"))),
    };
    let occurs = |(offset, _): &(usize, char)| text.split_at(*offset).1.starts_with(needle);
    let found = match from {
        _ if needle.is_empty() => return Ok(1),
        0 => None,
        1.. => text
            .char_indices()
            .skip(from as usize - 1)
            .filter(occurs)
            .nth(skipped),
        _ => {
            let ignored = from.unsigned_abs() as usize - 1 + needle.chars().count() - 1;
            text.char_indices()
                .rev()
                .skip(ignored)
                .filter(occurs)
                .nth(skipped)
        }
    };
    Ok(found.map_or(0, |(offset, _)| length(text.split_at(offset).0) + 1))
}

/// The separator may be a character's code; an empty one stands for any white space.
fn split_index(row: Row) -> Answer<Cow<str>> {
    let text = row.text(0)?;
    let index = usize::try_from(row.integer(2)?).or(Err(Stop::Null))?;
    let part = match row.text(1) {
        _ if text.is_empty() => None,
        Ok("") => text.split(char::is_whitespace).nth(index),
        Ok(separator) => text.split(separator).nth(index),
        Err(_) => text.split(char::from(row.integer(1)? as u8)).nth(index),
    };
    part.map(Cow::from).ok_or(Stop::Null)
}

fn split_all(row: Row) -> Answer<Vec<Option<String>>> {
    Ok(match (row.text(0)?, row.text(1)?) {
        ("", _) => Vec::new(),
        (text, "") => text.chars().map(|c| Some(c.into())).collect(),
        (text, separator) => text
            .split(separator)
            .map(|part| Some(part.into()))
            .collect(),
    })
}

fn character(row: Row) -> Answer<Cow<str>> {
    Ok(match row.integer(0)? {
        ..0 => "".into(),
        code => char::from(code as u8).to_string().into(),
    })
}

/// Tests the spelling of any value. NULL and the empty string fail every test, and a whole number
/// is made of digits whatever its sign.
fn spelled_as(mut call: Call, test: fn(&str) -> bool) -> Result<Expr> {
    let signed = call.arg(0)?.data_type().is_integer();
    call.cast_args(|_| true, &field_of(STRING))?;
    call.never_null().each(DataType::Boolean, move |row| {
        let text = row.text(0).unwrap_or_default();
        Ok(!text.is_empty() && test(text.strip_prefix('-').filter(|_| signed).unwrap_or(text)))
    })
}

fn parse_url(row: Row) -> Answer<Cow<str>> {
    let name = row.text(1)?;
    let part = url::part(row.text(0)?, name).ok_or(Stop::Null)?;
    let Some(key) = row.optional(2, Row::text)? else {
        return Ok(part.into());
    };
    let mut pairs = part.split('&').filter(|_| name == "QUERY");
    let value = pairs.find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
    value.map(Cow::from).ok_or(Stop::Null)
}
