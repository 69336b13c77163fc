//! Shows where in a script a statement went wrong.
//!
//! ```text
//! error: syntax error at line 7, column 10: expected an expression, found FROM
//!  --> load.sql:7:10
//! 7 | SELECT a, FROM t
//!   |           ^
//! ```

use paimon_datafusion::internal::{blotted, unquoted};
use std::fmt::{self, Display};

use unicode_width::UnicodeWidthStr;

use crate::failure::Failure;
use crate::terminal::printable;

/// How many characters of a long line are shown before and after the caret.
const BEFORE: usize = 48;
const AFTER: usize = 24;

/// A line and a column, which count characters from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    line: usize,
    column: usize,
}

impl Place {
    pub const START: Place = Place { line: 1, column: 1 };

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &str) -> Place {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        self.plus(Place {
            line: 1 + text.matches('\n').count(),
            column: 1 + last_line.chars().count(),
        })
    }

    /// Where a place within some text is, if that text starts here.
    fn plus(self, within: Place) -> Place {
        let indent = if within.line == 1 { self.column - 1 } else { 0 };
        Place {
            line: self.line + within.line - 1,
            column: indent + within.column,
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// The failure of `sql`, which begins at `start` in the script called `name`.
/// `position` is the engine's, and counts from the start of the statement.
pub fn locate(
    message: String,
    position: Option<(u64, u64)>,
    sql: &str,
    start: Place,
    name: Option<&str>,
) -> Failure {
    let (mut message, sql) = (unquoted(message, sql), blotted(sql));
    let within = position.map(|(line, column)| Place {
        line: line.max(1) as usize,
        column: column.max(1) as usize,
    });
    let place = within.map_or(start, |within| start.plus(within));
    let mut excerpt = String::new();
    if let Some(name) = name {
        excerpt += &format!(" --> {name}:{}:{}\n", place.line, place.column);
    }
    if let Some(within) = within {
        message = message.replacen(&within.to_string(), &place.to_string(), 1);
        let line = sql.lines().nth(within.line - 1).unwrap_or_default();
        excerpt += &point_at(line, within.column - 1, &place.line.to_string());
    }
    Failure::Located { message, excerpt }
}

/// `line` behind its number, and under it a caret at the character `index`.
fn point_at(line: &str, index: usize, number: &str) -> String {
    let characters: Vec<char> = line.replace('\t', " ").chars().collect();
    let index = index.min(characters.len());
    let from = index.saturating_sub(BEFORE);
    let to = characters.len().min(from + BEFORE + AFTER);
    let text = |range: std::ops::Range<usize>| {
        printable(&characters[range].iter().collect::<String>()).into_owned()
    };
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    let before = ellipsis(from > 0).to_owned() + &text(from..index);
    let after = text(index..to) + ellipsis(to < characters.len());
    let (gutter, indent) = (" ".repeat(number.len()), " ".repeat(before.width()));
    format!("{number} | {before}{after}\n{gutter} | {indent}^\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_counts_from_the_start_of_the_script() {
        let start = Place::START.after("-- one\nUSE db; ");
        let message = "bad at line 1, column 13: why".to_owned();
        let failure = locate(
            message,
            Some((1, 13)),
            "SELECT '日本',,",
            start,
            Some("a.sql"),
        );
        let expected = "\
bad at line 2, column 21: why
 --> a.sql:2:21
2 | SELECT '日本',,
  |               ^
";
        assert_eq!(failure.to_string(), expected);
    }

    #[test]
    fn a_long_line_is_shown_around_the_caret() {
        let line = format!("{}!{}", "a".repeat(500), "b".repeat(500));
        let shown = format!("…{}!{}…", "a".repeat(BEFORE), "b".repeat(AFTER - 1));
        let caret = format!("{}^", " ".repeat(BEFORE + 1));
        assert_eq!(
            point_at(&line, 500, "9"),
            format!("9 | {shown}\n  | {caret}\n")
        );
    }
}
