//! JSON paths, in the syntax of Jayway's JsonPath that Flink uses.
//!
//! A path of plain names and positions finds one value. Any other finds an array of all matches.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value;

use super::text;
use crate::kernel::rows::{Answer, Stop};

pub(super) struct Path {
    /// Whether finding nothing is an error, as it is unless the path begins with `lax`.
    pub strict: bool,
    steps: Vec<Step>,
    /// Whether the path ends in `.length()`.
    length: bool,
}

enum Step {
    Name(String),
    Position(i64),
    Positions(Vec<i64>),
    Slice(Option<i64>, Option<i64>),
    All,
    /// The value itself and everything below it: `..`.
    Descend,
    /// `[?(@.path op value)]`, with the orderings that `op` accepts.
    Filter(Box<Path>, &'static [Ordering], Value),
}

const COMPARISONS: &[(&str, &[Ordering])] = &[
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

impl Path {
    /// NULL stands for a malformed path, which `ON ERROR` handles.
    pub fn new(written: &str) -> Answer<Path> {
        let (strict, path) = match written.trim().split_once(' ') {
            Some((mode, path)) if mode.eq_ignore_ascii_case("lax") => (false, path.trim()),
            Some((mode, path)) if mode.eq_ignore_ascii_case("strict") => (true, path.trim()),
            _ => (true, written.trim()),
        };
        let rooted = path
            .strip_prefix(['$', '@'])
            .map_or_else(|| format!(".{path}"), str::to_owned);
        let counted = [".length()", ".size()"]
            .iter()
            .find_map(|end| rooted.strip_suffix(end));
        let (mut rest, mut steps) = (counted.unwrap_or(&rooted), Vec::new());
        while !rest.is_empty() {
            if rest.starts_with("..") {
                steps.push(Step::Descend);
            }
            let (step, after) = next_step(rest).map_err(|stop| match stop {
                Stop::Failed(part) => {
                    Stop::Failed(format!("`{part}` in the path '{written}' is not supported"))
                }
                malformed => malformed,
            })?;
            steps.push(step);
            rest = after;
        }
        let length = counted.is_some();
        Ok(Path {
            strict,
            steps,
            length,
        })
    }

    /// `None` if the path leads nowhere or to JSON's null.
    pub fn find<'a>(&self, document: &'a Value) -> Option<Cow<'a, Value>> {
        let (mut found, mut single) = (vec![document], true);
        for step in &self.steps {
            if single && found.is_empty() && self.strict {
                return None;
            }
            single &= matches!(step, Step::Name(_) | Step::Position(_));
            found = found
                .into_iter()
                .flat_map(|value| step.apply(value))
                .collect();
        }
        let found = match single {
            true => Cow::Borrowed(found.pop().filter(|value| !value.is_null())?),
            false => Cow::Owned(found.into_iter().cloned().collect()),
        };
        match self.length {
            true => (found.is_array() || found.is_object())
                .then(|| Cow::Owned(children(&found).len().into())),
            false => Some(found),
        }
    }
}

/// Fails with the part that JsonPath knows and we do not.
fn next_step(path: &str) -> Answer<(Step, &str)> {
    let rest = path.trim_start_matches('.');
    let Some(rest) = rest.strip_prefix('[') else {
        let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return match name {
            _ if name.is_empty() || name.contains(' ') || !path.starts_with('.') => Err(Stop::Null),
            _ if name.ends_with(')') => Err(Stop::Failed(name.into())),
            "*" => Ok((Step::All, after)),
            _ => Ok((Step::Name(name.into()), after)),
        };
    };
    let rest = rest.trim_start();
    if let Some(rest) = rest.strip_prefix("?(") {
        let (condition, after) = rest.split_once(")]").ok_or(Stop::Null)?;
        return Ok((
            filter(condition).ok_or_else(|| Stop::Failed(condition.into()))?,
            after,
        ));
    }
    if let Some((name, rest)) = quoted(rest) {
        let (others, after) = rest.split_once(']').ok_or(Stop::Null)?;
        return match others.trim() {
            "" => Ok((Step::Name(name.into()), after)),
            others => Err(Stop::Failed(others.into())),
        };
    }
    let (inside, after) = rest.split_once(']').ok_or(Stop::Null)?;
    let number = |text: &str| text.trim().parse().or(Err(Stop::Null));
    let bound = |text: &str| (!text.trim().is_empty()).then(|| number(text)).transpose();
    let step = match inside.split_once(':') {
        Some((from, to)) => Step::Slice(bound(from)?, bound(to)?),
        None if inside.trim() == "*" => Step::All,
        None if inside.contains(',') => {
            Step::Positions(inside.split(',').map(number).collect::<Answer<_>>()?)
        }
        None => Step::Position(number(inside)?),
    };
    Ok((step, after))
}

/// The text in quotes at the start, and what follows.
fn quoted(text: &str) -> Option<(&str, &str)> {
    ['\'', '"']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.split_once(quote))
}

fn filter(condition: &str) -> Option<Step> {
    let ((path, operand), orderings) = COMPARISONS
        .iter()
        .find_map(|(op, orderings)| Some((condition.split_once(op)?, *orderings)))?;
    let operand = match quoted(operand.trim()) {
        Some((text, "")) => text.into(),
        _ => text::parse(operand).filter(|_| !operand.contains(['&', '|']))?,
    };
    let path = path
        .trim()
        .strip_prefix('@')
        .filter(|path| !path.contains("?("))?;
    Some(Step::Filter(
        Box::new(Path::new(&format!("${path}")).ok()?),
        orderings,
        operand,
    ))
}

fn children(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(values) => values.iter().collect(),
        Value::Object(entries) => entries.values().collect(),
        _ => Vec::new(),
    }
}

impl Step {
    fn apply<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let elements = value.as_array().map_or(&[][..], Vec::as_slice);
        let length = elements.len() as i64;
        let resolve = |position: i64| {
            if position < 0 {
                length + position
            } else {
                position
            }
        };
        let at = |position: &i64| elements.get(usize::try_from(resolve(*position)).ok()?);
        match self {
            Step::Name(name) => value.get(name).into_iter().collect(),
            Step::Position(position) => at(position).into_iter().collect(),
            Step::Positions(positions) => positions.iter().filter_map(at).collect(),
            Step::Slice(from, to) => {
                let range = from.map_or(0, resolve).max(0)..to.map_or(length, resolve).min(length);
                range.filter_map(|position| at(&position)).collect()
            }
            Step::All => children(value),
            Step::Descend => {
                let below = children(value)
                    .into_iter()
                    .flat_map(|child| self.apply(child));
                [value].into_iter().chain(below).collect()
            }
            Step::Filter(path, orderings, operand) => {
                let candidates = if value.is_array() {
                    children(value)
                } else {
                    vec![value]
                };
                let holds = |candidate: &&Value| {
                    let found = path.find(candidate).unwrap_or_default();
                    match compare(&found, operand) {
                        Some(ordering) => orderings.contains(&ordering),
                        None => *orderings == [Ordering::Less, Ordering::Greater],
                    }
                };
                candidates.into_iter().filter(holds).collect()
            }
        }
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        _ if let Some((a, b)) = text::as_double(left).zip(text::as_double(right)) => {
            a.partial_cmp(&b)
        }
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => (left == right).then_some(Ordering::Equal),
    }
}
