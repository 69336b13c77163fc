//! The tokens of a statement, respelled where `sqlparser` would misread them.

use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::PATH_QUOTE;
use super::dialect::FlinkDialect;
use super::words::is_word;
use crate::{ParseError, text};

const SET_OPERATORS: &[&str] = &["UNION", "EXCEPT", "INTERSECT"];
/// The words that can follow a query's body.
const QUERY_ENDS: &[&str] = &[
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "ORDER",
    "LIMIT",
    "OFFSET",
    "FETCH",
];
/// The words that a query in parentheses can follow.
const BEFORE_SUBQUERY: &[&str] = &[
    "FROM",
    "JOIN",
    "IN",
    "EXISTS",
    "AS",
    "ANY",
    "SOME",
    "ALL",
    "DISTINCT",
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "COPY",
    "USING",
    "SELECT",
];

pub(super) fn tokenize(
    dialect: &FlinkDialect,
    sql: &str,
) -> Result<Vec<TokenWithSpan>, ParseError> {
    let (mut tokens, mut rest, mut start) = (Vec::new(), sql, Location::new(1, 1));
    loop {
        let placed = move |at: Location| match at.line {
            1 => Location::new(start.line, start.column + at.column - 1),
            line => Location::new(start.line + line - 1, at.column),
        };
        let place = |token: TokenWithSpan| TokenWithSpan {
            span: Span::new(placed(token.span.start), placed(token.span.end)),
            ..token
        };
        let mut tokenizer = Tokenizer::new(dialect, rest);
        let Err(error) = tokenizer.tokenize_with_location_into_buf_with_mapper(&mut tokens, place)
        else {
            return Ok(tokens);
        };
        // The tokenizer stops at the dot of `a[1]._name`, and goes on after it.
        let at = placed(error.location);
        let unread = rest.get(text::offset(rest, error.location)..);
        match unread.and_then(|unread| unread.strip_prefix('.')) {
            Some(name) if name.starts_with('_') => rest = name,
            _ => return Err(ParseError::at(at, error.message)),
        }
        start = Location::new(at.line, at.column + 1);
        tokens.push(TokenWithSpan::new(Token::Period, Span::new(at, start)));
    }
}

/// Drops white space, and respells the rest.
pub(super) fn significant(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    with_full_queries(with_plain_words(tokens))
}

fn with_plain_words(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut kept: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len() / 2);
    let mut open_types = 0_usize;
    for TokenWithSpan {
        mut token,
        mut span,
    } in tokens
    {
        let follows = |words: &[&str]| {
            let mut before = kept.iter().rev();
            words
                .iter()
                .rev()
                .all(|word| before.next().is_some_and(|t| is_word(&t.token, word)))
        };
        match &token {
            Token::Whitespace(_) => continue,
            Token::Lt
                if ["ARRAY", "MAP", "MULTISET", "ROW", "STRUCT"]
                    .iter()
                    .any(|name| follows(&[name])) =>
            {
                open_types += 1
            }
            Token::Gt => open_types = open_types.saturating_sub(1),
            Token::ShiftRight if open_types > 1 => {
                open_types -= 2;
                let middle = Location::new(span.start.line, span.start.column + 1);
                kept.push(TokenWithSpan::new(Token::Gt, Span::new(span.start, middle)));
                (token, span.start) = (Token::Gt, middle);
            }
            // Only a number is taken here, but a version may be a tag's name.
            Token::SingleQuotedString(tag) if follows(&["VERSION", "AS", "OF"]) => {
                token = Token::Number(tag.clone(), false)
            }
            // As a word, a file's path keeps its place in the text, by which a hint finds it.
            Token::SingleQuotedString(path) if follows(&["FROM"]) || follows(&["JOIN"]) => {
                token = Token::make_word(path, Some(PATH_QUOTE))
            }
            _ => {}
        }
        kept.push(TokenWithSpan::new(token, span));
    }
    kept
}

fn is_any(token: &Token, words: &[&str]) -> bool {
    words.iter().any(|word| is_word(token, word))
}

/// Spells out `TABLE t` as a query and the rows of `VALUES 1, 2`, and drops `LATERAL` before `UNNEST`.
fn with_full_queries(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut kept: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    // The depths of parentheses at which lists of bare values are open.
    let (mut depth, mut lists) = (0_usize, Vec::new());
    let mut rest = tokens.into_iter();
    while let Some(TokenWithSpan { token, span }) = rest.next() {
        let added = |token| TokenWithSpan::new(token, span);
        let next = rest
            .as_slice()
            .first()
            .map_or(&Token::EOF, |next| &next.token);
        let ends = matches!(token, Token::RParen | Token::SemiColon) || is_any(&token, QUERY_ENDS);
        if lists.pop_if(|open| *open == depth && ends).is_some() {
            kept.push(added(Token::RParen));
        }
        match token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
        if token == Token::Comma && lists.last() == Some(&depth) {
            kept.extend([Token::RParen, token, Token::LParen].map(added));
        } else if is_word(&token, "VALUES") && starts_bare_value(rest.as_slice()) {
            lists.push(depth);
            kept.extend([token, Token::LParen].map(added));
        } else if is_word(&token, "TABLE") && starts_query(&kept) && is_one_name(rest.as_slice()) {
            // The star is nowhere in the text.
            let star = TokenWithSpan::wrap(Token::Mul);
            let [select, from] = ["SELECT", "FROM"].map(Token::make_keyword).map(added);
            kept.extend([select, star, from]);
        } else if !(is_word(&token, "LATERAL") && is_word(next, "UNNEST")) {
            kept.push(added(token));
        }
    }
    let end = kept.last().map_or(Span::empty(), |last| last.span);
    kept.extend(lists.iter().map(|_| TokenWithSpan::new(Token::RParen, end)));
    kept
}

fn starts_bare_value(tokens: &[TokenWithSpan]) -> bool {
    let token = |index: usize| tokens.get(index).map_or(&Token::EOF, |it| &it.token);
    match (token(0), token(1)) {
        (Token::Number(..) | Token::SingleQuotedString(_) | Token::UnicodeStringLiteral(_), _) => {
            true
        }
        (Token::Minus, Token::Number(..)) => true,
        // A column may be called `values`, so most words after it start no value.
        (word, Token::LParen) => is_any(word, &["CAST", "TRY_CAST"]),
        (word, Token::SingleQuotedString(_)) => is_any(word, &["DATE", "TIME", "TIMESTAMP"]),
        (word, _) => is_any(word, &["TRUE", "FALSE"]),
    }
}

fn starts_query(before: &[TokenWithSpan]) -> bool {
    let mut before = before.iter().rev().map(|it| &it.token);
    match (before.next(), before.next()) {
        (None, _) => true,
        (Some(Token::LParen), Some(word @ Token::Word(_))) => is_any(word, BEFORE_SUBQUERY),
        (Some(Token::LParen), _) => true,
        (Some(last), Some(word)) if is_any(last, &["ALL", "DISTINCT"]) => {
            is_any(word, SET_OPERATORS)
        }
        (Some(last), _) => is_any(last, SET_OPERATORS),
    }
}

/// Whether the tokens start with a dotted name that ends a query.
fn is_one_name(tokens: &[TokenWithSpan]) -> bool {
    let mut tokens = tokens.iter().map(|it| &it.token);
    while let Some(Token::Word(_)) = tokens.next() {
        match tokens.next() {
            Some(Token::Period) => {}
            None | Some(Token::RParen | Token::SemiColon) => return true,
            Some(word) => return is_any(word, QUERY_ENDS),
        }
    }
    false
}
