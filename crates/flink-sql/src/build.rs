//! Short ways to make `sqlparser`'s nodes, for code that rewrites queries.

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments,
    GroupByExpr, Ident, ObjectName, Query, Select, SelectFlavor, SelectItem, SetExpr, TableFactor,
    TableWithJoins, UnaryOperator, Value,
};

use crate::ast::{Name, SqlType};

/// A string literal.
pub fn string(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

/// A whole number.
pub fn number(value: u64) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

/// An identifier in backticks.
pub fn identifier(name: impl Into<String>) -> Ident {
    Ident::with_quote('`', name)
}

/// `left op right`.
pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp {
        left: Box::new(left),
        op,
        right: Box::new(right),
    }
}

/// `NOT condition` if `negated`, and otherwise the condition as it is.
pub fn negate_if(condition: Expr, negated: bool) -> Expr {
    match negated {
        true => Expr::UnaryOp {
            op: UnaryOperator::Not,
            expr: Box::new(condition),
        },
        false => condition,
    }
}

/// The terms joined by an associative operator, as a tree of the least depth.
pub fn balanced(mut terms: Vec<Expr>, op: &BinaryOperator) -> Option<Expr> {
    if terms.len() < 2 {
        return terms.pop();
    }
    let right = balanced(terms.split_off(terms.len().div_ceil(2)), op)?;
    Some(binary(balanced(terms, op)?, op.clone(), right))
}

/// `name(arguments)`.
pub fn call(name: &str, arguments: Vec<Expr>) -> Expr {
    let arguments = arguments.into_iter();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args: arguments
                .map(|expr| FunctionArg::Unnamed(expr.into()))
                .collect(),
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// `CAST(expr AS data_type)`.
pub fn cast(expr: Expr, data_type: &SqlType) -> Expr {
    Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(expr),
        data_type: data_type.to_cast_type(),
        array: false,
        format: None,
    }
}

/// A reference to a table by name.
pub fn table(name: ObjectName) -> TableFactor {
    TableFactor::Table {
        name,
        alias: None,
        args: None,
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    }
}

/// The name with each part in backticks.
pub fn object_name(name: &Name) -> ObjectName {
    ObjectName::from(name.parts().map(identifier).collect::<Vec<_>>())
}

/// The body `SELECT *`, with no FROM clause yet.
pub fn select_star() -> Box<SetExpr> {
    Box::new(SetExpr::Select(Box::new(Select {
        select_token: AttachedToken::empty(),
        optimizer_hints: Vec::new(),
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection: vec![SelectItem::Wildcard(Default::default())],
        exclude: None,
        into: None,
        from: Vec::new(),
        lateral_views: Vec::new(),
        prewhere: None,
        selection: None,
        connect_by: Vec::new(),
        group_by: GroupByExpr::Expressions(Vec::new(), Vec::new()),
        cluster_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        having: None,
        named_window: Vec::new(),
        qualify: None,
        window_before_qualify: false,
        value_table_mode: None,
        flavor: SelectFlavor::Standard,
    })))
}

/// A query that is only this body.
pub fn query(body: Box<SetExpr>) -> Box<Query> {
    Box::new(Query {
        with: None,
        body,
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    })
}

/// `SELECT * FROM relation [WHERE condition]`.
pub fn select_where(relation: TableFactor, condition: Option<Expr>) -> Box<Query> {
    let mut body = select_star();
    if let SetExpr::Select(select) = body.as_mut() {
        let joins = Vec::new();
        select.from.push(TableWithJoins { relation, joins });
        select.selection = condition;
    }
    query(body)
}

/// `SELECT * FROM relation`.
pub fn select_all(relation: TableFactor) -> Box<Query> {
    select_where(relation, None)
}

/// The upper-case name and the arguments of a call of an unqualified function.
pub fn as_call(expr: &Expr) -> Option<(String, &[FunctionArg])> {
    let Expr::Function(function) = expr else {
        return None;
    };
    let [name] = function.name.0.as_slice() else {
        return None;
    };
    let arguments = match &function.args {
        FunctionArguments::None => &[],
        FunctionArguments::List(list) => list.args.as_slice(),
        FunctionArguments::Subquery(_) => return None,
    };
    Some((name.as_ident()?.value.to_ascii_uppercase(), arguments))
}
