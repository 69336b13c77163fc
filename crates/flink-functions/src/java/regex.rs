//! Java's regular expressions, translated for `fancy-regex`.
//!
//! The two differ in quiet ways: Java's `\d`, `\w` and `\s` are ASCII only, its `.` stops at every
//! line ending, its `$` matches before a last newline, and it finds an empty match after another.

use std::ops::Range;

use fancy_regex::{Error, ParseError};

use crate::kernel::rows::{Answer, Stop};

pub(crate) struct Regex {
    plain: fancy_regex::Regex,
    /// For a text that ends in a newline, where `$` needs a look-ahead and so the slower engine.
    before_newline: Option<fancy_regex::Regex>,
}

impl Regex {
    /// A pattern that Java would refuse as well gives NULL, as in Flink.
    pub fn new(pattern: &str) -> Answer<Regex> {
        use ParseError::*;
        let compile = |end| {
            fancy_regex::Regex::new(&translate(pattern, end)).map_err(|error| match error {
                Error::ParseError(
                    _,
                    UnclosedOpenParen | InvalidClass | TargetNotRepeatable | TrailingBackslash
                    | GeneralParseError(_),
                ) => Stop::Null,
                _ => Stop::Failed(format!("cannot use the pattern '{pattern}': {error}")),
            })
        };
        let has_end = pattern.contains('$') && !has_flag(pattern, 'm');
        Ok(Regex {
            plain: compile("$")?,
            before_newline: has_end.then(|| compile(END_OF_LAST_LINE)).transpose()?,
        })
    }

    fn engine(&self, text: &str) -> &fancy_regex::Regex {
        let special = self.before_newline.as_ref();
        special
            .filter(|_| text.ends_with('\n'))
            .unwrap_or(&self.plain)
    }

    pub fn is_match(&self, text: &str) -> Answer<bool> {
        self.engine(text).is_match(text).map_err(gave_up)
    }

    /// One group of the first match.
    pub fn group<'a>(&self, text: &'a str, group: usize) -> Answer<&'a str> {
        let groups = self.engine(text).captures(text).map_err(gave_up)?;
        let found = groups.and_then(|groups| groups.get(group));
        found.map(|found| found.as_str()).ok_or(Stop::Null)
    }

    /// The text around the first `limit` matches.
    pub fn split<'a>(&self, text: &'a str, limit: usize) -> Answer<Vec<&'a str>> {
        let (mut parts, mut start, mut from) = (Vec::new(), 0, Some(0));
        while let Some(position) = from.filter(|_| parts.len() < limit) {
            let found = self.engine(text).find_from_pos(text, position);
            let Some(found) = found.map_err(gave_up)?.map(|found| found.range()) else {
                break;
            };
            parts.extend(text.get(start..found.start));
            (start, from) = (found.end, resume(text, found));
        }
        parts.extend(text.get(start..));
        Ok(parts)
    }
}

/// Where the search goes on after a match.
fn resume(text: &str, found: Range<usize>) -> Option<usize> {
    match found.is_empty() {
        true => Some(found.end + text.get(found.end..)?.chars().next()?.len_utf8()),
        false => Some(found.end),
    }
}

fn gave_up(error: Error) -> Stop {
    Stop::Failed(format!(
        "the pattern backtracks too much ({error}); simplify it"
    ))
}

const END_OF_LAST_LINE: &str = r"(?=\r?\n?\z)";

fn has_flag(pattern: &str, flag: char) -> bool {
    let mut groups = pattern.split("(?").skip(1);
    groups.any(|rest| {
        rest.chars()
            .take_while(char::is_ascii_alphabetic)
            .any(|c| c == flag)
    })
}

/// Appends a character so that it means itself, in a class too.
pub(crate) fn push_literal(out: &mut String, c: char) {
    match c.is_alphanumeric() {
        true => out.push(c),
        false => out.push_str(&format!(r"\x{{{:x}}}", u32::from(c))),
    }
}

fn translate(pattern: &str, end: &str) -> String {
    let dot = if has_flag(pattern, 's') {
        "."
    } else {
        r"[^\n\r\x{85}\x{2028}\x{2029}]"
    };
    let unicode = has_flag(pattern, 'U');
    let folds_ascii = has_flag(pattern, 'i') && !has_flag(pattern, 'u') && !unicode;
    let (mut out, mut rest, mut classes) = (String::new(), pattern.chars(), 0);
    // Where the character, escape or whole class starts in `out`.
    let mut start = 0;
    while let Some(c) = rest.next() {
        if classes == 0 {
            start = out.len();
        }
        match c {
            '\\' => rest = escape(rest.as_str(), unicode, &mut out).chars(),
            '.' if classes == 0 => out.push_str(dot),
            '$' if classes == 0 => out.push_str(end),
            '(' if classes == 0
                && let Some(flags) = rest.as_str().strip_prefix('?') =>
            {
                let after = flags.trim_start_matches(|c: char| c.is_ascii_alphabetic());
                // There, `U` would make the quantifiers lazy.
                let flags = &flags[..flags.len() - after.len()];
                out.push_str(&format!("(?{}", flags.replace('U', "u")));
                rest = after.chars();
            }
            _ => {
                classes += usize::from(c == '[');
                classes -= usize::from(c == ']' && classes > 0);
                out.push(c);
            }
        }
        if folds_ascii && classes == 0 && !out[start..].is_ascii() {
            let part = out.split_off(start);
            out.push_str(&folding_ascii(&part));
        }
    }
    out
}

/// A class or some characters, of which `(?i)` folds only those in ASCII.
fn folding_ascii(part: &str) -> String {
    if part.starts_with('[') {
        return format!(r"(?:[{part}&&[\x00-\x7f]]|(?-i:[{part}&&[^\x00-\x7f]]))");
    }
    let parts = part.chars().map(|c| match c.is_ascii() {
        true => c.to_string(),
        false => format!("(?-i:{c})"),
    });
    parts.collect()
}

/// Translates what follows a backslash, and returns the rest of the pattern.
fn escape<'a>(pattern: &'a str, unicode: bool, out: &mut String) -> &'a str {
    let mut chars = pattern.chars();
    let (letter, rest) = (chars.next(), chars.as_str());
    let negation = if letter.is_some_and(char::is_uppercase) {
        "^"
    } else {
        ""
    };
    let mut class = |members: &str| out.push_str(&format!("[{negation}{members}]"));
    match letter {
        Some(c @ ('d' | 'D' | 'w' | 'W' | 's' | 'S')) if unicode => out.extend(['\\', c]),
        Some('u')
            if let Some((digits, rest)) = rest.split_at_checked(4)
                && let Some(c) = u32::from_str_radix(digits, 16)
                    .ok()
                    .and_then(char::from_u32) =>
        {
            push_literal(out, c);
            return rest;
        }
        Some('d' | 'D') => class("0-9"),
        Some('w' | 'W') => class("0-9A-Za-z_"),
        Some('s' | 'S') => class(r"\t-\r\x20"),
        Some('h' | 'H') => class(r"\t\p{Zs}"),
        Some('v' | 'V') => class(r"\n-\r\x{85}\x{2028}\x{2029}"),
        Some('p' | 'P') if rest.starts_with('{') => {
            let (name, rest) = rest.split_once('}').unwrap_or((rest, ""));
            class(&property(name.trim_start_matches('{')));
            return rest;
        }
        Some('Q') => {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            quoted.chars().for_each(|c| push_literal(out, c));
            return rest;
        }
        Some('R') => out.push_str(r"(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])"),
        Some('Z') => out.push_str(END_OF_LAST_LINE),
        Some(c) if !c.is_ascii_alphanumeric() => push_literal(out, c),
        _ => out.extend(['\\'].into_iter().chain(letter)),
    }
    rest
}

fn property(name: &str) -> String {
    const POSIX: &[&str] = &[
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
        "Cntrl", "XDigit", "Space",
    ];
    match POSIX.contains(&name) {
        true => format!("[:{}:]", name.to_lowercase()),
        false => format!(r"\p{{{}}}", name.strip_prefix("Is").unwrap_or(name)),
    }
}
