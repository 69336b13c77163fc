//! The SQL/JSON functions, lowered to plain calls with every clause filled in.
//!
//! | Call | Arguments |
//! |---|---|
//! | `is_json` | text, `'VALUE'`, `'OBJECT'`, `'ARRAY'` or `'SCALAR'` |
//! | `json_exists` | text, path, on error |
//! | `json_value` | text, path, on empty, its default, on error, its default, type |
//! | `json_query` | text, path, wrapper, on empty, on error, type |
//! | `json_object`, `json_objectagg` | `'NULL'` or `'ABSENT'`, then keys and values in turn |
//! | `json_array`, `json_arrayagg` | `'NULL'` or `'ABSENT'`, then values |

use sqlparser::ast::{Expr, Value};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::build::{call, negate_if, string};
use crate::parser::types;
use crate::parser::words::{Parsed, Words};

/// The reader of the arguments of the function with this upper-case name.
pub(super) fn arguments_of(name: &str) -> Option<fn(&mut Parser) -> Parsed<Expr>> {
    Some(match name {
        "JSON_EXISTS" => exists,
        "JSON_VALUE" => value,
        "JSON_QUERY" => query,
        "JSON_OBJECT" => |parser| construct(parser, "json_object", "NULL", entry),
        "JSON_OBJECTAGG" => |parser| construct(parser, "json_objectagg", "NULL", entry),
        "JSON_ARRAY" => |parser| construct(parser, "json_array", "ABSENT", element),
        "JSON_ARRAYAGG" => |parser| construct(parser, "json_arrayagg", "ABSENT", element),
        _ => return None,
    })
}

/// Reads what follows `IS [NOT] JSON`.
pub(super) fn is_json(parser: &mut Parser, text: Expr, negated: bool) -> Expr {
    let kind = parser
        .eat_any(&["VALUE", "OBJECT", "ARRAY", "SCALAR"])
        .unwrap_or("VALUE");
    let test = call("is_json", vec![text, string(kind)]);
    negate_if(test, negated)
}

fn text_and_path(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let text = parser.parse_expr()?;
    parser.expect_token(&Token::Comma)?;
    Ok(vec![text, parser.parse_expr()?])
}

fn returning(parser: &mut Parser) -> Parsed<Expr> {
    let data_type = parser
        .eat("RETURNING")
        .then(|| types::data_type(parser))
        .transpose()?;
    Ok(string(
        data_type.map_or_else(|| "STRING".to_owned(), |t| t.to_string()),
    ))
}

/// `[behaviour ON EMPTY] [behaviour ON ERROR]`, each with its default value or NULL.
fn behaviours(parser: &mut Parser, allowed: &[&str]) -> Parsed<[[Expr; 2]; 2]> {
    let null = || Expr::value(Value::Null);
    let mut chosen = [[string("NULL"), null()], [string("NULL"), null()]];
    while let Some(behaviour) = parser.eat_any(allowed) {
        let default = if behaviour == "DEFAULT" {
            parser.parse_expr()?
        } else {
            null()
        };
        let on_error = parser.require_any(&["ON EMPTY", "ON ERROR"])? == "ON ERROR";
        chosen[usize::from(on_error)] = [string(behaviour), default];
    }
    Ok(chosen)
}

fn exists(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = text_and_path(parser)?;
    let on_error = parser.eat_any(&["TRUE", "FALSE", "UNKNOWN", "ERROR"]);
    if on_error.is_some() {
        parser.require("ON ERROR")?;
    }
    arguments.push(string(on_error.unwrap_or("FALSE")));
    Ok(call("json_exists", arguments))
}

fn value(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = text_and_path(parser)?;
    let data_type = returning(parser)?;
    arguments.extend(
        behaviours(parser, &["NULL", "ERROR", "DEFAULT"])?
            .into_iter()
            .flatten(),
    );
    arguments.push(data_type);
    Ok(call("json_value", arguments))
}

fn query(parser: &mut Parser) -> Parsed<Expr> {
    let mut arguments = text_and_path(parser)?;
    let data_type = returning(parser)?;
    let wrapper = match parser.eat_any(&["WITHOUT", "WITH"]) {
        Some("WITH") => Some(
            parser
                .eat_any(&["CONDITIONAL", "UNCONDITIONAL"])
                .unwrap_or("UNCONDITIONAL"),
        ),
        without => without,
    };
    if wrapper.is_some() {
        parser.require_any(&["ARRAY WRAPPER", "WRAPPER"])?;
    }
    let [[on_empty, _], [on_error, _]] =
        behaviours(parser, &["NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"])?;
    arguments.extend([
        string(wrapper.unwrap_or("WITHOUT")),
        on_empty,
        on_error,
        data_type,
    ]);
    Ok(call("json_query", arguments))
}

fn construct(
    parser: &mut Parser,
    name: &str,
    on_null: &str,
    item: fn(&mut Parser) -> Parsed<Vec<Expr>>,
) -> Parsed<Expr> {
    let empty = parser.at_token(&Token::RParen) || parser.at("NULL ON") || parser.at("ABSENT ON");
    let items = if empty {
        Vec::new()
    } else {
        parser.parse_comma_separated(item)?
    };
    let written = parser.eat_any(&["NULL", "ABSENT"]);
    if written.is_some() {
        parser.require("ON NULL")?;
    }
    let on_null = string(written.unwrap_or(on_null));
    Ok(call(
        name,
        [on_null]
            .into_iter()
            .chain(items.into_iter().flatten())
            .collect(),
    ))
}

fn element(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    Ok(vec![parser.parse_expr()?])
}

/// `[KEY] key VALUE value` or `'key' : value`.
fn entry(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    if !parser.at("KEY VALUE") {
        parser.eat("KEY");
    }
    let key = if parser.peek_nth_token_ref(1).token == Token::Colon {
        parser.parse_prefix()?
    } else {
        parser.parse_expr()?
    };
    if !parser.consume_token(&Token::Colon) {
        parser.require("VALUE")?;
    }
    Ok(vec![key, parser.parse_expr()?])
}
