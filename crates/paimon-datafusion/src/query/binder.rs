//! Plans a whole query: its `WITH` clause, its body, and the order and limit after it.

use std::collections::HashMap;

use datafusion::common::{DFSchemaRef, TableReference};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{LimitClause, Query, SetExpr, With};
use datafusion::sql::sqlparser::tokenizer::Span;
use flink_sql::ast::Name;
use flink_sql::build;
use futures::future::BoxFuture;

use super::columns::aliased;
use super::error::{QueryError, refuse_any, unsupported};
use super::from::Relation;
use super::from::tables::TableKey;
use super::{depth, values};
use crate::Result;
use crate::catalog::FullName;
use crate::session::Context;

/// Queries inside one another, counting those of views. Each level takes some of the stack.
const MAX_DEPTH: usize = 100;

/// What is remembered while one statement's query is planned.
pub(super) struct Binder<'a> {
    pub(super) cx: &'a Context,
    /// So that every mention of a table reads the same snapshot.
    pub(super) tables: HashMap<TableKey, LogicalPlan>,
    /// The replacements that make the statement's text mean the same in any database, at any time.
    pub(super) expansions: Vec<(Span, Expansion)>,
    /// The view that the query is to define.
    pub(super) defining: Option<FullName>,
    /// Whether there is any that could name outer columns.
    pub(super) has_subqueries: bool,
    anonymous_tables: usize,
}

pub(super) enum Expansion {
    Table(FullName),
    Text(String),
}

/// The names that a part of a query can see.
#[derive(Clone, Default)]
pub(super) struct Scope {
    /// The queries of `WITH` clauses, the innermost last.
    pub(super) named: Vec<(Name, LogicalPlan)>,
    /// The columns of the enclosing queries, the innermost last.
    pub(super) outer: Vec<DFSchemaRef>,
    /// The views whose text this is part of, the innermost last.
    pub(super) views: Vec<FullName>,
    pub(super) depth: usize,
}

impl Scope {
    pub(super) fn find(&self, name: &Name) -> Option<&LogicalPlan> {
        let mut named = self.named.iter().rev();
        named.find_map(|(known, plan)| (known == name).then_some(plan))
    }

    /// The scope of a subquery that can refer to `columns`.
    pub(super) fn inside(&self, columns: &DFSchemaRef) -> Self {
        let mut scope = self.clone();
        scope.outer.push(columns.clone());
        scope
    }
}

impl<'a> Binder<'a> {
    pub(super) fn new(cx: &'a Context) -> Self {
        Self {
            cx,
            tables: HashMap::new(),
            expansions: Vec::new(),
            defining: None,
            has_subqueries: false,
            anonymous_tables: 0,
        }
    }

    /// A qualifier for the columns of a FROM item that has no name.
    pub(super) fn anonymous(&mut self) -> TableReference {
        self.anonymous_tables += 1;
        TableReference::bare(format!("{}{}", Relation::ANONYMOUS, self.anonymous_tables))
    }

    pub(super) fn query<'s>(
        &'s mut self,
        mut query: Box<Query>,
        scope: &'s Scope,
    ) -> BoxFuture<'s, Result<LogicalPlan>> {
        Box::pin(async move {
            let mut scope = scope.clone();
            scope.depth += 1;
            if scope.depth > MAX_DEPTH {
                return Err(QueryError::TooDeep(MAX_DEPTH).into());
            }
            check_clauses(&mut query)?;
            if let Some(with) = query.with.take() {
                Box::pin(self.with(with, &mut scope)).await?;
            }
            let plan = Box::pin(self.ordered_body(query, &scope)).await?;
            depth::check(&plan)?;
            Ok(plan)
        })
    }

    async fn ordered_body(&mut self, mut query: Box<Query>, scope: &Scope) -> Result<LogicalPlan> {
        if matches!(*query.body, SetExpr::Select(_)) {
            return Box::pin(self.select(query, None, scope)).await;
        }
        let body = std::mem::replace(&mut query.body, build::select_star());
        let plan = Box::pin(self.body(body, scope)).await?;
        if query.order_by.is_none() && query.limit_clause.is_none() {
            return Ok(plan);
        }
        Box::pin(self.select(query, Some(plan.into()), scope)).await
    }

    async fn body(&mut self, body: Box<SetExpr>, scope: &Scope) -> Result<LogicalPlan> {
        match *body {
            SetExpr::Query(query) => self.query(query, scope).await,
            SetExpr::Values(rows) => match values::as_union(&rows, scope) {
                Some(union) => self.set_operations(union, scope).await,
                None => values::plan(self.cx, rows),
            },
            SetExpr::SetOperation { .. } => self.set_operations(body, scope).await,
            other => Err(unsupported(format!("`{other}` as a query"))),
        }
    }

    async fn with(&mut self, with: With, scope: &mut Scope) -> Result<()> {
        let inherited = scope.named.len();
        for cte in with.cte_tables {
            let name = Name::bare(&cte.alias.name.value);
            if scope.named.iter().skip(inherited).any(|(n, _)| *n == name) {
                return Err(QueryError::RepeatedWith(name.object).at(cte.alias.name.span.start));
            }
            let plan = if with.recursive {
                self.recursive(&cte.alias, cte.query, scope).await?
            } else {
                self.query(cte.query, scope).await?
            };
            scope.named.push((name, aliased(plan, &cte.alias)?));
        }
        Ok(())
    }
}

/// Refuses other dialects' clauses, and respells `FETCH` as `LIMIT`.
fn check_clauses(query: &mut Query) -> Result<()> {
    let fetch = query.fetch.take();
    refuse_any([
        (!query.locks.is_empty(), "FOR UPDATE"),
        (query.for_clause.is_some(), "FOR XML or JSON"),
        (query.settings.is_some(), "SETTINGS"),
        (query.format_clause.is_some(), "FORMAT"),
        (fetch.as_ref().is_some_and(|f| f.with_ties), "WITH TIES"),
        (fetch.as_ref().is_some_and(|f| f.percent), "FETCH … PERCENT"),
    ])?;
    let Some(fetch) = fetch else {
        return Ok(());
    };
    let offset = match query.limit_clause.take() {
        None => None,
        Some(LimitClause::LimitOffset {
            limit: None,
            offset,
            ..
        }) => offset,
        Some(_) => return Err(unsupported("FETCH together with LIMIT")),
    };
    query.limit_clause = Some(LimitClause::LimitOffset {
        limit: Some(fetch.quantity.unwrap_or_else(|| build::number(1))),
        offset,
        limit_by: Vec::new(),
    });
    Ok(())
}
