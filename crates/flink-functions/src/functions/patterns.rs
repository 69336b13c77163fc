//! `LIKE`, `SIMILAR TO` and the functions that take regular expressions.

use std::borrow::Cow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::Expr;
use flink_casts::types::{field_of, map_type};
use indexmap::IndexMap;
use itertools::Itertools;

use super::Function;
use crate::call::Call;
use crate::java::hash;
use crate::java::regex::{Regex, push_literal};
use crate::kernel::compiled::Compiled;
use crate::kernel::rows::{Answer, Stop};
use crate::short_circuit::is_repeatable;
use crate::signature::Parameter::*;
use crate::types::STRING;

pub(super) const FUNCTIONS: &[Function] = &[
    ("is like", &[Text, Text, Optional, Text], like),
    ("similar to", &[Text, Text, Optional, Text], similar),
    ("regexp", &[Text, Text], matches),
    ("regexp_replace", &[Text, Text, Text], replace),
    ("regexp_extract", &[Text, Text, Optional, Integer], extract),
    ("str_to_map", &[Text, Optional, Text, Text], to_map),
];

/// The character after `ESCAPE`. Without one, no character escapes.
fn escape_of(call: &Call) -> Result<Option<char>> {
    if call.args.len() < 3 {
        return Ok(None);
    }
    let escape = call.literal(2)?;

    let only = escape.chars().exactly_one();
    only.map(Some)
        .or_else(|_| plan_err!("ESCAPE takes one character, not '{escape}'"))
}

/// The characters of a pattern, each with whether it was escaped.
fn unescape(pattern: &str, escape: Option<char>, special: &str) -> Answer<Vec<(char, bool)>> {
    let resolved = pattern.chars().batching(|chars| {
        let first = chars.next()?;
        Some(match Some(first) == escape {
            true => chars
                .next()
                .filter(|c| *c == first || special.contains(*c))
                .map(|c| (c, true)),
            false => Some((first, false)),
        })
    });
    resolved.collect::<Option<_>>().ok_or_else(|| {
        Stop::Failed(format!(
            "in '{pattern}', the escape character must precede itself or one of {special}"
        ))
    })
}

/// DataFusion's LIKE is faster and prunes, but its `_` matches the end of a line too.
fn like(mut call: Call) -> Result<Expr> {
    let escape = escape_of(&call)?;
    call.name = "like";
    let has_wildcard = |pattern: &str| {
        let parts = unescape(pattern, escape, "%_");
        parts.is_ok_and(|parts| parts.contains(&('_', false)))
    };
    let wildcard = call.arg(1)?.constant_text().map(has_wildcard);
    if wildcard == Some(false) {
        return native_like(call, escape);
    }
    let loose = match wildcard.is_some() && is_repeatable(&call.arg(0)?.expr) {
        true => Some(native_like(call.clone(), escape)?),
        false => None,
    };
    let regex = Compiled::new(&call, 1, move |pattern| like_regex(pattern, escape));
    let is_second = loose.is_some();
    let exact = call.total().each(DataType::Boolean, move |row| {
        let text = row.text(0)?;
        Ok(is_second && !text.contains(LINE_ENDS) || regex.get(row)?.is_match(text)?)
    })?;
    Ok(loose
        .into_iter()
        .fold(exact, |exact, loose| loose.and(exact)))
}

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
/// Unlike a dot, it matches those too.
const ANY_TEXT: &str = r"[\s\S]*";

fn like_regex(pattern: &str, escape: Option<char>) -> Answer<Regex> {
    let mut regex = String::new();
    for part in unescape(pattern, escape, "%_")? {
        match part {
            ('%', false) => regex.push_str(ANY_TEXT),
            ('_', false) => regex.push('.'),
            (c, _) => push_literal(&mut regex, c),
        }
    }
    Regex::new(&format!(r"\A{regex}\z"))
}

/// DataFusion's LIKE, on the pattern rewritten for its fixed escape character, the backslash.
fn native_like(mut call: Call, escape: Option<char>) -> Result<Expr> {
    call.cast_args(|_| true, &field_of(STRING))?;
    let [text] = call.take()?;
    let pattern = call.total().each_text(move |row| {
        let mut pattern = String::new();
        for (c, escaped) in unescape(row.text(0)?, escape, "%_")? {
            pattern.extend((c == '\\' || escaped && matches!(c, '%' | '_')).then_some('\\'));
            pattern.push(c);
        }
        Ok(pattern.into())
    })?;
    Ok(text.expr.like(pattern))
}

fn similar(call: Call) -> Result<Expr> {
    let escape = escape_of(&call)?;
    let regex = Compiled::new(&call, 1, move |pattern| similar_regex(pattern, escape));
    call.total().each(DataType::Boolean, move |row| {
        regex.get(row)?.is_match(row.text(0)?)
    })
}

fn similar_regex(pattern: &str, escape: Option<char>) -> Answer<Regex> {
    let mut regex = String::new();
    for (c, escaped) in unescape(pattern, escape, "[]()|^-+*_%?{}")? {
        match c {
            _ if escaped || matches!(c, '\\' | '$') => push_literal(&mut regex, c),
            '%' => regex.push_str(ANY_TEXT),
            '_' => regex.push('.'),
            _ => regex.push(c),
        }
    }
    for class in ["ALPHA", "UPPER", "LOWER", "DIGIT", "ALNUM", "SPACE"] {
        regex = regex.replace(
            &format!("[:{class}:]"),
            &format!("[:{}:]", class.to_lowercase()),
        );
    }
    let regex = regex.replace("[:WHITESPACE:]", r"\s");
    Regex::new(&format!(r"\A(?:{regex})\z"))
        .map_err(|_| Stop::Failed(format!("the pattern '{pattern}' is malformed")))
}

/// An empty or malformed pattern matches nothing.
fn matches(call: Call) -> Result<Expr> {
    let regex = Compiled::new(&call, 1, Regex::new);
    call.total().each(DataType::Boolean, move |row| {
        let (text, pattern) = (row.text(0)?, row.text(1)?);
        match regex.get(row) {
            Err(Stop::Null) => Ok(false),
            regex => Ok(!pattern.is_empty() && regex?.is_match(text)?),
        }
    })
}

/// Replaces every match. The replacement is plain text, and cannot refer to groups.
fn replace(call: Call) -> Result<Expr> {
    let regex = Compiled::new(&call, 1, Regex::new);
    call.each_text(move |row| {
        let kept = regex.get(row)?.split(row.text(0)?, usize::MAX)?;
        Ok(kept.join(row.text(2)?).into())
    })
}

fn extract(call: Call) -> Result<Expr> {
    let regex = Compiled::new(&call, 1, Regex::new);
    call.or_default(2, 0).each_text(move |row| {
        let group = usize::try_from(row.integer(2)?).or(Err(Stop::Null))?;
        regex.get(row)?.group(row.text(0)?, group).map(Cow::from)
    })
}

/// Both separators are regular expressions.
fn to_map(call: Call) -> Result<Expr> {
    let call = call.or_default(1, ",").or_default(2, "=");
    let [entries, parts] = [1, 2].map(|position| Compiled::new(&call, position, Regex::new));
    let strings = field_of(STRING);
    call.each(map_type(&strings, &strings), move |row| {
        let mut entries = entries.get(row)?.split(row.text(0)?, usize::MAX)?;
        while entries.pop_if(|entry| entry.is_empty()).is_some() {}
        let capacity = hash::capacity_for(entries.len());
        let mut map = IndexMap::new();
        for entry in entries {
            let mut parts = parts
                .get(row)?
                .split(entry, 1)?
                .into_iter()
                .map(str::to_owned);
            map.insert(parts.next().unwrap_or_default(), parts.next());
        }
        let mut map = Vec::from_iter(map);
        hash::sort_as_table(&mut map, capacity, |(key, _)| hash::of_string(key));
        Ok(IndexMap::<String, Option<String>>::from_iter(map))
    })
}
