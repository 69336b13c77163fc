//! Plans one `SELECT` block.

mod group_by;
mod list;

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, GroupByExpr, Ident, NamedWindowExpr, ObjectNamePart, OrderByKind, Query,
    Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableWithJoins, WindowType,
    visit_expressions, visit_expressions_mut,
};
use itertools::Itertools;

use self::list::{aliases, name_columns};
use crate::Result;
use crate::query::binder::{Binder, Scope};
use crate::query::columns::{all_columns, project};
use crate::query::error::{QueryError, refuse_any, unsupported};
use crate::query::from::Relation;
use crate::query::paths::Speller;
use crate::query::planner::Planner;

impl Binder<'_> {
    /// Plans a query whose body is a `SELECT`. `input` replaces its FROM clause.
    pub(super) async fn select(
        &mut self,
        mut query: Box<Query>,
        input: Option<Relation>,
        scope: &Scope,
    ) -> Result<LogicalPlan> {
        let select = select_of(&mut query)?;
        check_clauses(select)?;
        let mut from = match input {
            Some(input) => input,
            None => self.from(std::mem::take(&mut select.from), scope).await?,
        };
        let mut planner = Planner::new(self.cx, scope);
        respell(&mut query, planner.speller(from.plan.schema()))?;
        let select = select_of(&mut query)?;
        self.expand_stars(select, &from, scope)?;
        name_columns(&mut select.projection, &from);
        let inner = scope.inside(from.plan.schema());
        self.subqueries(&mut query, &mut planner, &inner).await?;
        from.plan = group_by::rewrite(self.cx, &mut query, from.plan)?;
        finish(query, from, planner)
    }
}

/// Spells the block's names as the columns that match in any case are spelled.
fn respell(query: &mut Query, speller: Speller) -> Result<()> {
    if speller.any_case.is_empty() {
        return Ok(());
    }
    let select = select_of(query)?;
    speller.respell(select);
    for item in &mut select.projection {
        if let SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) =
            item
            && let Some(ObjectNamePart::Identifier(table)) = name.0.last_mut()
        {
            speller.respell_path(std::slice::from_mut(table), true);
        }
    }
    let aliases = &aliases(select).collect_vec();
    Speller { aliases, ..speller }.respell(&mut query.order_by);
    Ok(())
}

fn finish(mut query: Box<Query>, from: Relation, mut planner: Planner) -> Result<LogicalPlan> {
    inline_windows(&mut query)?;
    // A key that names an output column is not about the input.
    let names: HashSet<String> = aliases(select_of(&mut query)?).collect();
    let mut hidden = Vec::new();
    let select = select_of(&mut query)?;
    let (is_distinct, items) = (select.distinct.is_some(), select.projection.clone());
    let is_grouped =
        !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|by| &mut by.kind) {
        for key in keys.iter_mut() {
            // In `SELECT -n AS n … ORDER BY -n`, the key's `n` is the output.
            let aggregates = is_grouped || has_part(&key.expr, |part| planner.is_aggregate(part));
            if (is_distinct || aggregates || !names_any(&key.expr, &names))
                && let Some(alias) = alias_of(&key.expr, &items)
            {
                key.expr = Expr::Identifier(alias.clone());
            }
        }
        for key in keys
            .iter_mut()
            .filter(|key| !is_distinct && must_be_selected(&key.expr, &names))
        {
            let alias = Ident::new(format!("#key{}", hidden.len()));
            let expr = std::mem::replace(&mut key.expr, Expr::Identifier(alias.clone()));
            hidden.push(SelectItem::ExprWithAlias { expr, alias });
        }
        let is_output = |key: &Expr| matches!(key, Expr::Identifier(n) if names.contains(&n.value));
        for key in keys.iter_mut().filter(|key| !is_output(&key.expr)) {
            from.resolve_join_columns(&mut key.expr);
        }
    }
    let select = select_of(&mut query)?;
    let hidden_count = hidden.len();
    select.projection.append(&mut hidden);
    from.resolve_join_columns(select);
    let schema = from.plan.schema().clone();
    select.from = vec![TableWithJoins {
        relation: planner.input(from.plan),
        joins: Vec::new(),
    }];
    let plan = planner.query(query, &schema)?;
    if hidden_count == 0 {
        return Ok(plan);
    }
    let shown = all_columns(&plan)
        .into_iter()
        .dropping_back(hidden_count)
        .collect();
    project(plan, shown)
}

/// The name of the output that a sort key repeats. A bare name or a position means what it says.
fn alias_of<'a>(key: &Expr, items: &'a [SelectItem]) -> Option<&'a Ident> {
    items.iter().find_map(|item| match item {
        _ if matches!(key, Expr::Identifier(_) | Expr::Value(_)) => None,
        SelectItem::ExprWithAlias { expr, alias } if expr == key => Some(alias),
        _ => None,
    })
}

/// DataFusion sorts neither by a subquery, nor by `t.a` beside an output called `a`.
fn must_be_selected(key: &Expr, aliases: &HashSet<String>) -> bool {
    let is_needed = has_part(key, |part| match part {
        Expr::CompoundIdentifier(path) => path.last().is_some_and(|n| aliases.contains(&n.value)),
        other => matches!(other, Expr::Subquery(_) | Expr::Exists { .. }),
    });
    is_needed && !names_any(key, aliases)
}

fn names_any(key: &Expr, names: &HashSet<String>) -> bool {
    has_part(
        key,
        |part| matches!(part, Expr::Identifier(name) if names.contains(&name.value)),
    )
}

fn has_part(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    let search = visit_expressions(expr, |part| match test(part) {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    search.is_break()
}

/// DataFusion looks named windows up only in the select list, and elsewhere drops the `OVER`.
fn inline_windows(query: &mut Query) -> Result<()> {
    let windows = select_of(query)?.named_window.clone();
    let outcome = visit_expressions_mut(query, |expr| {
        if let Expr::Function(Function {
            over: Some(over), ..
        }) = expr
        {
            // A window may be another's name, but the names may not go round.
            for _ in 0..=windows.len() {
                let name = match &*over {
                    WindowType::NamedWindow(name) => name,
                    WindowType::WindowSpec(spec) if spec.window_name.is_none() => {
                        return ControlFlow::Continue(());
                    }
                    WindowType::WindowSpec(_) => {
                        return ControlFlow::Break(unsupported(
                            "a window that adds to a named one",
                        ));
                    }
                };
                *over = match windows
                    .iter()
                    .find(|window| window.0.value == name.value)
                    .map(|window| &window.1)
                {
                    Some(NamedWindowExpr::WindowSpec(spec)) => WindowType::WindowSpec(spec.clone()),
                    Some(NamedWindowExpr::NamedWindow(other)) => {
                        WindowType::NamedWindow(other.clone())
                    }
                    None => break,
                };
            }
            return ControlFlow::Break(QueryError::UnknownWindow(over.to_string()).into());
        }
        ControlFlow::Continue(())
    });
    outcome.break_value().map_or(Ok(()), Err)
}

pub(super) fn select_of(query: &mut Query) -> Result<&mut Select> {
    match query.body.as_mut() {
        SetExpr::Select(select) => Ok(select),
        other => Err(unsupported(format!("`{other}` in place of a SELECT"))),
    }
}

fn check_clauses(select: &Select) -> Result<()> {
    refuse_any([
        (select.into.is_some(), "SELECT … INTO"),
        (select.exclude.is_some(), "EXCLUDE after the select list"),
        (select.prewhere.is_some(), "PREWHERE"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
    ])
}
