//! The parameters of a prepared statement. Each `?` is read as `$1`, `$2` and so on.

use sqlparser::ast::{Expr, Value};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::FlinkDialect;
use super::{limits, tokens};
use crate::ParseError;

/// How many values the statement takes.
pub fn parameter_count(sql: &str) -> Result<usize, ParseError> {
    limits::check_size(sql)?;
    match sql.contains(['?', '$']) {
        true => number(&mut tokens::tokenize(&FlinkDialect::for_text(sql), sql)?),
        false => Ok(0),
    }
}

/// Which parameter the expression is, counted from 0.
pub fn parameter_index(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Value(literal) => match &literal.value {
            Value::Placeholder(text) => index_of(text),
            _ => None,
        },
        _ => None,
    }
}

fn index_of(text: &str) -> Option<usize> {
    usize::from(text.strip_prefix('$')?.parse::<u16>().ok()?).checked_sub(1)
}

/// Gives the highest number.
pub(super) fn number(tokens: &mut [TokenWithSpan]) -> Result<usize, ParseError> {
    let (mut count, mut first_is_mark) = (0, None);
    for TokenWithSpan { token, span } in tokens {
        let Token::Placeholder(text) = token else {
            continue;
        };
        let is_mark = text == "?";
        if is_mark {
            *text = format!("${}", count + 1);
        }
        let is_alike = *first_is_mark.get_or_insert(is_mark) == is_mark;
        let Some(index) = index_of(text).filter(|_| is_alike) else {
            let reason = "write the parameters either all as ? or all as $1, $2 … $65535";
            return Err(ParseError::at(span.start, reason));
        };
        count = count.max(index + 1);
    }
    Ok(count)
}
