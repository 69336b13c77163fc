//! The arguments of functions that have keywords among them, such as `CAST` and `TRIM`.

use sqlparser::ast::{CastKind, Expr, TrimWhereField};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::build::{self, call, string};
use crate::parser::types;
use crate::parser::words::{Parsed, Words, is_word};

pub(super) fn cast(parser: &mut Parser, kind: CastKind) -> Parsed<Expr> {
    let expr = Box::new(parser.parse_expr()?);
    parser.require("AS")?;
    let data_type = if types::at_type(parser) {
        types::data_type(parser)?.to_cast_type()
    } else {
        parser.parse_data_type()?
    };
    Ok(Expr::Cast {
        kind,
        expr,
        data_type,
        array: false,
        format: None,
    })
}

pub(super) fn table_argument(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    let table = Expr::Subquery(build::select_all(build::table(
        parser.parse_object_name(false)?,
    )));
    if !parser.eat("PARTITION BY") {
        return Ok(table);
    }
    let keys = match parser.parse_expr()? {
        Expr::Tuple(keys) => keys,
        key => vec![key],
    };
    Ok(Expr::Tuple([table].into_iter().chain(keys).collect()))
}

fn time_unit(parser: &mut Parser) -> Parsed<Expr> {
    let unit = parser
        .string()
        .or_else(|_| parser.identifier())?
        .to_ascii_uppercase();
    Ok(string(
        unit.trim_start_matches("SQL_TSI_").trim_end_matches('S'),
    ))
}

pub(super) fn rounding(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let mut arguments = parser.parse_comma_separated(Parser::parse_expr)?;
    if parser.eat("TO") {
        arguments.push(time_unit(parser)?);
    }
    Ok(call(name, arguments))
}

pub(super) fn unit_first(parser: &mut Parser, name: &str) -> Parsed<Expr> {
    let mut arguments = vec![time_unit(parser)?];
    parser.expect_token(&Token::Comma)?;
    arguments.extend(parser.parse_comma_separated(Parser::parse_expr)?);
    Ok(call(&name.to_ascii_lowercase(), arguments))
}

pub(super) fn position(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = vec![parser.parse_subexpr(GenericDialect.prec_value(Precedence::Between))?];
    parser.require("IN")?;
    arguments.push(parser.parse_expr()?);
    arguments.extend(
        parser
            .eat("FROM")
            .then(|| parser.parse_expr())
            .transpose()?,
    );
    Ok(call("locate", arguments))
}

/// Whether this is `TRIM([BOTH | LEADING | TRAILING] FROM …)`, which names no characters.
pub(super) fn trims_spaces(parser: &Parser) -> bool {
    let word_at = |index, word| is_word(&parser.peek_nth_token_ref(index).token, word);
    word_at(2, "FROM")
        || (word_at(3, "FROM")
            && ["BOTH", "LEADING", "TRAILING"]
                .iter()
                .any(|side| word_at(2, side)))
}

pub(super) fn trim_spaces(parser: &mut Parser) -> Parsed<Expr> {
    let side = if parser.at("FROM") {
        TrimWhereField::Both
    } else {
        parser.parse_trim_where()?
    };
    parser.require("FROM")?;
    Ok(Expr::Trim {
        expr: Box::new(parser.parse_expr()?),
        trim_where: Some(side),
        trim_what: Some(Box::new(string(" "))),
        trim_characters: None,
    })
}
