//! Flink's statements and types as a typed AST, on `sqlparser`.
//!
//! This crate is internal to paimon-sql, and its API may change at any time.
//!
//! Queries and expressions are `sqlparser`'s nodes. Syntax that has no node there is lowered:
//! a hint becomes a table's `with_hints` (see [`hinted_options`]), a cast's type a custom type
//! (see [`ast::SqlType::from_cast_type`]), and a special form a plain call whose keywords are
//! string literals.

pub mod ast;
pub mod build;
mod error;
mod parser;
mod script;
mod text;

pub use error::ParseError;
pub use parser::{
    hinted_options, is_path, parameter_count, parameter_index, parse, parse_expr, parse_name,
    parse_query, parse_type,
};
pub use script::{Piece, Script, lexemes, split};
pub use text::{quote_identifier, quote_literal, replace_spans};
