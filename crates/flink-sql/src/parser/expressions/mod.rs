//! Flink's expression syntax that `sqlparser` lacks, lowered to nodes that it has.
//!
//! | Written | Node |
//! |---|---|
//! | `MAP[k, v]` | `map(k, v)` |
//! | `FLOOR(x TO DAY)`, `CEIL(x)` | `floor(x, 'DAY')`, `ceil(x)` |
//! | `TIMESTAMPADD(DAY, n, t)`, `TIMESTAMPDIFF` | the same call, with `'DAY'` |
//! | `POSITION(t IN s FROM i)` | `locate(t, s, i)` |
//! | `TABLE t` in a window function | the subquery `SELECT * FROM t` |
//! | `TABLE t PARTITION BY k` | the tuple of that subquery and `k` |

mod calls;
mod json;
mod literals;

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{BinaryOperator, CaseWhen, CastKind, Expr};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use self::calls::{
    cast, position, rounding, table_argument, trim_spaces, trims_spaces, unit_first,
};
use self::literals::{
    LOCAL_TIMESTAMP, continued_string, interval, local_timestamp, unicode_literal,
};
use crate::build::{self, call, string};
use crate::parser::PATH_QUOTE;
use crate::parser::words::{Parsed, Words, error_at};

/// The longest text of an operand that a lowering may copy. Copies of copies grow exponentially.
const MAX_COPIED_TEXT: usize = 10_000;

pub(super) fn prefix(parser: &mut Parser) -> Option<Parsed<Expr>> {
    let word = match &parser.peek_token_ref().token {
        // Spares long lists of literals `sqlparser`'s attempt to read each as a type.
        Token::Number(..) => return Some(parser.parse_value().map(Expr::Value)),
        Token::SingleQuotedString(_) => return Some(continued_string(parser)),
        Token::NationalStringLiteral(text) => {
            let literal = string(text.clone());
            parser.advance_token();
            return Some(Ok(literal));
        }
        Token::Word(word) if word.quote_style == Some(PATH_QUOTE) => {
            return Some(parser.string().map(string));
        }
        Token::UnicodeStringLiteral(_) => return Some(unicode_literal(parser)),
        Token::Word(word) if word.quote_style.is_none() => word.value.to_ascii_uppercase(),
        _ => return None,
    };
    // After a dot any word names a field.
    if parser.get_current_token().token == Token::Period {
        return None;
    }
    Some(match (word.as_str(), &parser.peek_nth_token_ref(1).token) {
        ("CASE", _) => case(parser),
        ("_UTF8" | "_UTF16" | "_LATIN1", Token::SingleQuotedString(_)) => {
            parser.advance_token();
            continued_string(parser)
        }
        (
            "INTERVAL",
            Token::SingleQuotedString(_) | Token::Number(..) | Token::Minus | Token::Plus,
        ) => interval(parser),
        ("TIMESTAMP", _) if parser.at(LOCAL_TIMESTAMP) => local_timestamp(parser),
        ("MAP", Token::LBracket) => map(parser),
        ("TABLE", Token::Word(next)) if !matches!(next.keyword, Keyword::FROM | Keyword::AS) => {
            table_argument(parser)
        }
        ("CAST", Token::LParen) => arguments(parser, |parser| cast(parser, CastKind::Cast)),
        ("TRY_CAST", Token::LParen) => arguments(parser, |parser| cast(parser, CastKind::TryCast)),
        ("FLOOR", Token::LParen) => arguments(parser, |parser| rounding(parser, "floor")),
        ("CEIL" | "CEILING", Token::LParen) => arguments(parser, |parser| rounding(parser, "ceil")),
        ("TIMESTAMPADD" | "TIMESTAMPDIFF", Token::LParen) => {
            arguments(parser, |parser| unit_first(parser, &word))
        }
        ("POSITION", Token::LParen) => arguments(parser, position),
        ("TRIM", Token::LParen) if trims_spaces(parser) => arguments(parser, trim_spaces),
        (name, Token::LParen) => arguments(parser, json::arguments_of(name)?),
        _ => return None,
    })
}

pub(super) fn infix(parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed<Expr>> {
    for (word, op) in [("AND", BinaryOperator::And), ("OR", BinaryOperator::Or)] {
        if parser.at(word) {
            return Some(connect(parser, left, word, &op, precedence));
        }
    }
    let phrase = parser.eat_any(&[
        "IS JSON",
        "IS NOT JSON",
        "IS DISTINCT FROM",
        "IS NOT DISTINCT FROM",
        "BETWEEN SYMMETRIC",
        "NOT BETWEEN SYMMETRIC",
        "BETWEEN ASYMMETRIC",
        "NOT BETWEEN ASYMMETRIC",
    ])?;
    let (left, negated) = (left.clone(), phrase.contains("NOT"));
    Some(if phrase.ends_with("JSON") {
        Ok(json::is_json(parser, left, negated))
    } else if phrase.ends_with("FROM") {
        // `sqlparser` would take a following AND into the right operand.
        let node = if negated {
            Expr::IsNotDistinctFrom
        } else {
            Expr::IsDistinctFrom
        };
        let right = parser.parse_subexpr(GenericDialect.prec_value(Precedence::Is));
        right.map(|right| node(Box::new(left), Box::new(right)))
    } else if phrase.ends_with("ASYMMETRIC") {
        parser.parse_between(left, negated)
    } else {
        between_symmetric(parser, left, negated)
    })
}

/// Reads a whole chain of ANDs or ORs, so that a long one is not a deep tree.
fn connect(
    parser: &mut Parser,
    first: &Expr,
    word: &str,
    op: &BinaryOperator,
    precedence: u8,
) -> Parsed<Expr> {
    let mut terms = vec![first.clone()];
    while parser.eat(word) {
        terms.push(parser.parse_subexpr(precedence)?);
    }
    build::balanced(terms, op).map_or_else(|| parser.missing("a condition"), Ok)
}

fn copy(parser: &Parser, expr: &Expr) -> Parsed<Expr> {
    if expr.to_string().len() > MAX_COPIED_TEXT {
        return error_at(
            parser.location(),
            "an operand before this point is too long; compute it in a subquery",
        );
    }
    Ok(expr.clone())
}

fn between_symmetric(parser: &mut Parser, operand: Expr, negated: bool) -> Parsed<Expr> {
    let forward = parser.parse_between(operand, negated)?;
    let mut backward = copy(parser, &forward)?;
    if let Expr::Between { low, high, .. } = &mut backward {
        std::mem::swap(low, high);
    }
    let op = if negated {
        BinaryOperator::And
    } else {
        BinaryOperator::Or
    };
    Ok(Expr::Nested(Box::new(build::binary(forward, op, backward))))
}

/// Flink lets one `WHEN` list several values.
fn case(parser: &mut Parser) -> Parsed<Expr> {
    let case_token = AttachedToken(parser.next_token());
    let operand = (!parser.at("WHEN"))
        .then(|| parser.parse_expr())
        .transpose()?;
    let mut conditions = Vec::new();
    parser.require("WHEN")?;
    loop {
        let mut others = Vec::new();
        let mut condition = parser.parse_expr()?;
        while operand.is_some() && parser.consume_token(&Token::Comma) {
            others.push(std::mem::replace(&mut condition, parser.parse_expr()?));
        }
        parser.require("THEN")?;
        let result = parser.parse_expr()?;
        for condition in others {
            conditions.push(CaseWhen {
                condition,
                result: copy(parser, &result)?,
            });
        }
        conditions.push(CaseWhen { condition, result });
        if !parser.eat("WHEN") {
            break;
        }
    }
    let else_result = parser
        .eat("ELSE")
        .then(|| parser.parse_expr())
        .transpose()?;
    Ok(Expr::Case {
        case_token,
        end_token: AttachedToken(parser.expect_keyword(Keyword::END)?),
        operand: operand.map(Box::new),
        conditions,
        else_result: else_result.map(Box::new),
    })
}

/// Reads `name(`, the arguments, and `)`.
fn arguments(parser: &mut Parser, inner: impl FnOnce(&mut Parser) -> Parsed<Expr>) -> Parsed<Expr> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let expr = inner(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(expr)
}

fn map(parser: &mut Parser) -> Parsed<Expr> {
    parser.advance_token();
    parser.expect_token(&Token::LBracket)?;
    let entries = parser.parse_comma_separated(Parser::parse_expr)?;
    if entries.len() % 2 == 1 {
        return parser.missing("a value for the map's last key");
    }
    parser.expect_token(&Token::RBracket)?;
    Ok(call("map", entries))
}
