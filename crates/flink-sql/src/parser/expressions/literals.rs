//! Flink's literals of strings, intervals and local timestamps.

use sqlparser::ast::{DateTimeField, Expr, Value};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::ast::{SqlType, TypeKind};
use crate::build::{self, string};
use crate::parser::words::{Parsed, Words, error_at};

pub(super) const LOCAL_TIMESTAMP: &str = "TIMESTAMP WITH LOCAL TIME ZONE";

/// A string, with those that continue it on the next lines.
pub(super) fn continued_string(parser: &mut Parser) -> Parsed<Expr> {
    let mut literal = parser.parse_value()?;
    while let Token::SingleQuotedString(more) = &parser.peek_token_ref().token
        && let Value::SingleQuotedString(text) = &mut literal.value
    {
        if parser.location().line == parser.get_current_token().span.end.line {
            let message =
                "a string follows another; join them with ||, or put an alias in backticks";
            return error_at(parser.location(), message);
        }
        text.push_str(more);
        parser.advance_token();
    }
    Ok(Expr::Value(literal))
}

pub(super) fn local_timestamp(parser: &mut Parser) -> Parsed<Expr> {
    parser.require(LOCAL_TIMESTAMP)?;
    let text = parser.string()?;
    let digits = text
        .rsplit_once('.')
        .map_or(0, |(_, fraction)| fraction.len().min(9));
    let data_type = SqlType::nullable(TypeKind::TimestampLtz(digits as u8));
    Ok(build::cast(string(text), &data_type))
}

pub(super) fn interval(parser: &mut Parser) -> Parsed<Expr> {
    use DateTimeField::*;
    parser.advance_token();
    let mut expr = parser.parse_interval()?;
    if let Expr::Interval(interval) = &mut expr {
        for field in [&mut interval.leading_field, &mut interval.last_field]
            .into_iter()
            .flatten()
        {
            *field = match field {
                Years => Year,
                Months => Month,
                Weeks => Week(None),
                Days => Day,
                Hours => Hour,
                Minutes => Minute,
                Seconds => Second,
                _ => continue,
            };
        }
    }
    Ok(expr)
}

/// `U&'…' [UESCAPE 'c']`. The tokenizer has already replaced the escapes that use a backslash.
pub(super) fn unicode_literal(parser: &mut Parser) -> Parsed<Expr> {
    let location = parser.location();
    let text = parser.string()?;
    let Some(escape) = parser
        .string_after("UESCAPE")?
        .filter(|escape| escape != "\\")
    else {
        return Ok(string(text));
    };
    match unescape(&text, &escape) {
        Some(text) => Ok(string(text)),
        None => error_at(
            location,
            format!("each {escape} must be followed by four hexadecimal digits"),
        ),
    }
}

fn unescape(text: &str, escape: &str) -> Option<String> {
    let mut parts = text.split(escape);
    let mut units: Vec<u16> = parts.next()?.encode_utf16().collect();
    while let Some(part) = parts.next() {
        if part.is_empty() {
            units.extend(escape.encode_utf16().chain(parts.next()?.encode_utf16()));
        } else {
            let (digits, rest) = part.split_at_checked(4)?;
            units.push(u16::from_str_radix(digits, 16).ok()?);
            units.extend(rest.encode_utf16());
        }
    }
    String::from_utf16(&units).ok()
}
