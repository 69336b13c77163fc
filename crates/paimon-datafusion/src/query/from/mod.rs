//! Plans the items of a FROM clause.

mod joins;
pub(super) mod table_functions;
pub(super) mod tables;
mod time_travel;
pub(super) mod time_windows;
mod unnest;
pub(super) mod views;

use std::ops::ControlFlow;

use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, Spanned, TableAlias, TableFactor,
    TableWithJoins, VisitMut, visit_expressions_mut,
};
use datafusion::sql::sqlparser::tokenizer::Span;
use flink_sql::ast::Name;
use flink_sql::build::{self, identifier};
use futures::future::BoxFuture;
use itertools::Itertools;

use self::tables::TableReading;
use crate::Result;
use crate::query::binder::{Binder, Scope};
use crate::query::columns::{aliased, qualified};
use crate::query::error::{QueryError, refuse_any, unsupported};

/// Those between commas. The parser limits the others.
const MAX_TABLES: usize = 500;

/// A planned FROM clause, or a part of one.
pub(super) struct Relation {
    pub(super) plan: LogicalPlan,
    /// What `*` stands for.
    pub(super) columns: Vec<Visible>,
}

/// A column as a name without a table sees it.
#[derive(Clone)]
pub(super) struct Visible {
    pub(super) name: String,
    /// Its value is the first of these that is not null.
    pub(super) sources: Vec<Column>,
    /// Whether it is a column of `USING`, which stands for one of each side.
    pub(super) merged: bool,
}

impl From<Column> for Visible {
    fn from(column: Column) -> Self {
        Self {
            name: column.name.clone(),
            sources: vec![column],
            merged: false,
        }
    }
}

impl Visible {
    pub(super) fn expr(&self, schema: &DFSchema) -> Expr {
        let sources = self.sources.iter().map(|column| reference(column, schema));
        sources
            .exactly_one()
            .unwrap_or_else(|several| build::call("COALESCE", several.collect()))
    }
}

/// The column's name with as much of its table's as tells it from the others.
fn reference(column: &Column, schema: &DFSchema) -> Expr {
    let Some(table) = &column.relation else {
        return Expr::Identifier(identifier(&column.name));
    };
    let mut others = schema.iter().filter_map(|(other, _)| other);
    let parts = match others.any(|other| other != table && other.table() == table.table()) {
        true => table.to_vec(),
        false => vec![table.table().to_owned()],
    };
    Expr::CompoundIdentifier(parts.iter().chain([&column.name]).map(identifier).collect())
}

impl From<LogicalPlan> for Relation {
    fn from(plan: LogicalPlan) -> Self {
        let columns = plan.schema().columns().into_iter().map_into().collect();
        Self { plan, columns }
    }
}

impl Relation {
    /// How the qualifier of an item without a name starts.
    pub(super) const ANONYMOUS: &'static str = "subquery#";

    pub(super) fn has_anonymous_table(&self) -> bool {
        let mut tables = self.plan.schema().iter().filter_map(|(table, _)| table);
        tables.any(|table| table.table().starts_with(Self::ANONYMOUS))
    }

    pub(super) fn is_merged(&self, name: &str) -> bool {
        self.columns.iter().any(|c| c.merged && c.name == name)
    }

    /// Replaces each bare name of a `USING` column by what it stands for.
    pub(super) fn resolve_join_columns(&self, node: &mut impl VisitMut) {
        if !self.columns.iter().any(|column| column.merged) {
            return;
        }
        let _ = visit_expressions_mut(node, |expr| {
            if let Expr::Identifier(Ident { value, .. }) = expr
                && let Ok(column) = self
                    .columns
                    .iter()
                    .filter(|c| c.name == *value)
                    .exactly_one()
                && column.merged
            {
                *expr = column.expr(self.plan.schema());
            }
            ControlFlow::<()>::Continue(())
        });
    }
}

/// A dotted name, and where it stands in the text.
pub(super) fn name_of(name: &ObjectName) -> Result<(Name, Span)> {
    let parts = name
        .0
        .iter()
        .map(|part| Some(part.as_ident()?.value.clone()));
    let parsed = parts.collect::<Option<_>>().and_then(Name::from_parts);
    let parsed = parsed.ok_or_else(|| unsupported(format!("the name `{name}`")))?;
    Ok((parsed, name.span()))
}

impl Binder<'_> {
    pub(super) async fn from(
        &mut self,
        items: Vec<TableWithJoins>,
        scope: &Scope,
    ) -> Result<Relation> {
        if items.len() > MAX_TABLES {
            return Err(QueryError::TooManyTables(MAX_TABLES).into());
        }
        let mut items = items.into_iter();
        let Some(first) = items.next() else {
            return Ok(LogicalPlanBuilder::empty(true).build()?.into());
        };
        let mut left = self.item(first, scope).await?;
        for item in items {
            for join in after_comma(item) {
                left = Box::pin(self.join(left, join, scope)).await?;
            }
        }
        Ok(left)
    }

    fn item<'s>(
        &'s mut self,
        item: TableWithJoins,
        scope: &'s Scope,
    ) -> BoxFuture<'s, Result<Relation>> {
        Box::pin(async move {
            let mut left = self.factor(Box::new(item.relation), None, scope).await?;
            for join in item.joins {
                left = Box::pin(self.join(left, join, scope)).await?;
            }
            Ok(left)
        })
    }

    /// Plans a table, subquery or function. `left` is what it will be joined to.
    pub(super) async fn factor(
        &mut self,
        factor: Box<TableFactor>,
        left: Option<&LogicalPlan>,
        scope: &Scope,
    ) -> Result<Relation> {
        check_clauses(&factor)?;
        let (plan, alias) = match *factor {
            TableFactor::Table {
                name,
                args: None,
                with_hints,
                version,
                alias,
                ..
            } => {
                let reading = TableReading::new(self.cx, &name, &with_hints, version, left)?;
                let plan = Box::pin(self.table(reading, scope)).await?;
                match alias {
                    Some(alias) => (plan, Some(alias)),
                    None => return Ok(plan.into()),
                }
            }
            TableFactor::Derived {
                subquery, alias, ..
            } => (self.query(subquery, scope).await?, alias),
            TableFactor::NestedJoin {
                table_with_joins,
                alias,
            } => {
                let joined = self.item(*table_with_joins, scope).await?;
                match alias {
                    Some(alias) => (joined.plan, Some(alias)),
                    None => return Ok(joined),
                }
            }
            TableFactor::UNNEST { .. } => {
                let one_row = LogicalPlanBuilder::empty(true).build()?.into();
                return Box::pin(self.unnest(one_row, factor, false, scope)).await;
            }
            _ => return Box::pin(self.table_function(factor, scope)).await,
        };
        self.named(plan, alias.as_ref(), None)
    }

    /// Qualifies a FROM item's columns by its alias, or else by `name`.
    pub(super) fn named(
        &mut self,
        plan: LogicalPlan,
        alias: Option<&TableAlias>,
        name: Option<TableReference>,
    ) -> Result<Relation> {
        let plan = match alias {
            Some(alias) => aliased(plan, alias)?,
            None => qualified(plan, name.unwrap_or_else(|| self.anonymous()))?,
        };
        Ok(plan.into())
    }
}

/// Whether the item can name the columns of those before it.
pub(super) fn is_lateral(factor: &TableFactor) -> bool {
    matches!(
        factor,
        TableFactor::Derived { lateral: true, .. } | TableFactor::UNNEST { .. }
    )
}

/// A comma binds less tightly than `JOIN`. That only shows with joins that pad or merge the left side.
fn after_comma(item: TableWithJoins) -> Vec<Join> {
    use JoinOperator::{CrossJoin, Inner, Left, LeftOuter};
    let cross = |relation| Join {
        relation,
        global: false,
        join_operator: CrossJoin(JoinConstraint::None),
    };
    let associates = item.joins.iter().all(|join| match &join.join_operator {
        JoinOperator::Join(on) | Inner(on) | Left(on) | LeftOuter(on) | CrossJoin(on) => {
            matches!(on, JoinConstraint::On(_) | JoinConstraint::None)
        }
        _ => false,
    });
    if associates || is_lateral(&item.relation) {
        return [cross(item.relation)]
            .into_iter()
            .chain(item.joins)
            .collect();
    }
    vec![cross(TableFactor::NestedJoin {
        table_with_joins: Box::new(item),
        alias: None,
    })]
}

fn check_clauses(factor: &TableFactor) -> Result<()> {
    match factor {
        TableFactor::Table {
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_hints,
            ..
        } => refuse_any([
            (*with_ordinality, "WITH ORDINALITY without UNNEST"),
            (
                !partitions.is_empty(),
                "PARTITION in FROM, in place of WHERE,",
            ),
            (json_path.is_some(), "a path after a table's name"),
            (sample.is_some(), "TABLESAMPLE"),
            (!index_hints.is_empty(), "an index hint"),
        ]),
        TableFactor::Derived { sample, .. } => refuse_any([(sample.is_some(), "TABLESAMPLE")]),
        TableFactor::MatchRecognize { .. } => Err(unsupported("MATCH_RECOGNIZE")),
        TableFactor::Pivot { .. } => Err(unsupported("PIVOT")),
        TableFactor::Unpivot { .. } => Err(unsupported("UNPIVOT")),
        _ => Ok(()),
    }
}
