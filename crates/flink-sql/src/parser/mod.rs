//! Reads Flink's statements, and leaves queries and expressions to `sqlparser`.
//!
//! Every query, expression and table must be read through [`Reader`], which attaches their hints.

mod alter;
mod ddl;
mod dialect;
mod dml;
mod expressions;
mod external;
mod hints;
mod limits;
mod parameters;
mod show;
mod statement;
mod table;
#[cfg(test)]
mod tests;
mod tokens;
mod types;
mod words;

use sqlparser::ast::Ident;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use self::dialect::FlinkDialect;
use self::hints::Hints;
pub use self::hints::hinted_options;
pub use self::parameters::{parameter_count, parameter_index};
use self::words::{Parsed, Words, error_at, is_word};
use crate::ast::{Expr, Query, SqlType, Statement, Written};
use crate::{ParseError, build, text};

/// The quote that a string after `FROM` or `JOIN` is given as a word. No word is written in it.
const PATH_QUOTE: char = '[';

/// Whether a table's name was written as a string, and so is the path of some files.
pub fn is_path(name: &Ident) -> bool {
    matches!(name.quote_style, Some(PATH_QUOTE | '\''))
}

/// Parses one statement, with or without its semicolon.
pub fn parse(sql: &str) -> Result<Statement, ParseError> {
    read(sql, |reader| reader.statement())
}

/// Parses a query, such as the text of a view.
pub fn parse_query(sql: &str) -> Result<Box<Query>, ParseError> {
    read(sql, |reader| reader.query())
}

/// Parses an expression, such as that of a computed column.
pub fn parse_expr(sql: &str) -> Result<Expr, ParseError> {
    read(sql, |reader| reader.expr())
}

/// Parses the name of a table or database.
pub fn parse_name(sql: &str) -> Result<crate::ast::Name, ParseError> {
    read(sql, |reader| reader.parser.name())
}

/// Parses a data type.
pub fn parse_type(sql: &str) -> Result<SqlType, ParseError> {
    read(sql, |reader| types::data_type(&mut reader.parser))
}

struct Reader<'a> {
    parser: Parser<'a>,
    sql: &'a str,
    hints: Hints,
}

impl<'a> Reader<'a> {
    fn new(
        dialect: &'a FlinkDialect,
        sql: &'a str,
        tokens: Vec<TokenWithSpan>,
        hints: Hints,
    ) -> Self {
        // A level of nesting takes up to four of `sqlparser`'s.
        let parser = Parser::new(dialect).with_recursion_limit(4 * limits::MAX_NESTING);
        Self {
            parser: parser.with_tokens_with_locations(tokens),
            sql,
            hints,
        }
    }

    fn query(&mut self) -> Parsed<Box<Query>> {
        let query = if self.parser.eat("TABLE") {
            build::select_all(self.parser.parse_table_factor()?)
        } else {
            self.parser.parse_query()?
        };
        Ok(self.hints.attach(query))
    }

    fn expr(&mut self) -> Parsed<Expr> {
        let expr = self.parser.parse_expr()?;
        Ok(self.hints.attach(expr))
    }

    /// Reads a node and keeps its text, with any hint that ends it.
    fn written<T>(&mut self, read: fn(&mut Self) -> Parsed<T>) -> Parsed<Written<T>> {
        let (start, first) = (self.parser.location(), self.parser.index());
        let node = read(self)?;
        let mut tokens = (first..self.parser.index()).map(|index| self.parser.token_at(index));
        if let Some(found) = tokens.find(|it| matches!(it.token, Token::Placeholder(_))) {
            let reason = "a definition is stored as text, so it can't hold a parameter";
            return error_at(found.span.start, reason);
        }
        let last = self.parser.get_current_token().span.end;
        Ok(Written {
            node,
            text: self
                .text(start, self.hints.end_of_hint_after(last))
                .to_owned(),
        })
    }

    fn text(&self, start: Location, end: Location) -> &'a str {
        let range = text::offset(self.sql, start)..text::offset(self.sql, end);
        self.sql.get(range).unwrap_or_default()
    }

    fn at_end(&self) -> bool {
        self.parser.at_token(&Token::EOF) || self.parser.at_token(&Token::SemiColon)
    }

    fn finish(&mut self) -> Parsed<()> {
        let mut expected = "the end of the statement";
        while self.parser.consume_token(&Token::SemiColon) {
            expected = "only one statement";
        }
        if !self.parser.at_token(&Token::EOF) {
            return self.parser.missing(expected);
        }
        self.hints.check_all_claimed()
    }
}

fn read<T>(sql: &str, node: fn(&mut Reader) -> Parsed<T>) -> Result<T, ParseError> {
    limits::check_size(sql)?;
    let dialect = FlinkDialect::for_text(sql);
    let mut tokens = tokens::tokenize(&dialect, sql)?;
    parameters::number(&mut tokens)?;
    let hints = Hints::find(&tokens)?;
    let tokens = tokens::significant(tokens);
    limits::check_depth(&tokens)?;
    let mut reader = Reader::new(&dialect, sql, tokens, hints);
    let outcome = node(&mut reader).and_then(|node| reader.finish().map(|()| node));
    outcome.map_err(|error| {
        innermost(
            ParseError::from_parser(error, sql),
            sql,
            &reader.parser.into_tokens(),
        )
    })
}

/// `sqlparser` rereads a malformed subquery as a join, and reports that failure at its start.
/// Reading the subquery alone finds the real place.
fn innermost(mut error: ParseError, sql: &str, tokens: &[TokenWithSpan]) -> ParseError {
    let dialect = FlinkDialect::for_text(sql);
    loop {
        let opens_subquery = |pair: &[TokenWithSpan]| {
            pair[0].token == Token::LParen
                && pair[0].span.start < error.location()
                && ["SELECT", "WITH", "VALUES"]
                    .iter()
                    .any(|word| is_word(&pair[1].token, word))
        };
        let Some(start) = tokens.windows(2).rposition(opens_subquery) else {
            return error;
        };
        let mut reader = Reader::new(&dialect, sql, tokens[start..].to_vec(), Hints::default());
        let outcome = reader.parser.parse_parenthesized(Parser::parse_query);
        match outcome.map_err(|inner| ParseError::from_parser(inner, sql)) {
            Err(inner) if inner.location() > error.location() => error = inner,
            _ => return error,
        }
    }
}
