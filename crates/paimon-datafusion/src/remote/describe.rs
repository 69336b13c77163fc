//! The columns and parameters of a statement, found without running it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, SelectItem, SetExpr};
use flink_sql::ast::{Assignment, Ddl, Insert, MergeAction, Statement, Target};
use paimon_core::catalog::EntryKind;

use crate::query::Parameters;
use crate::session::{Context, parse, writes};
use crate::{Result, Session, dml};

pub struct Description {
    /// `None` if only running the statement tells. One without rows has no columns.
    pub columns: Option<SchemaRef>,
    /// A parameter whose type nothing hints at is a string.
    pub parameters: SchemaRef,
}

pub(super) async fn describe(session: &Session, sql: &str) -> Result<Description> {
    let (statement, count) = (parse(sql)?, flink_sql::parameter_count(sql)?);
    let parameters = Arc::new(Parameters::Open(Default::default()));
    let mut cx = Context::new(session);
    cx.parameters = parameters.clone();
    if writes(&statement) {
        cx.check_writable()?;
    }
    let columns = match columns(cx, statement, count > 0).await {
        Ok(columns) => columns,
        // It may be for want of a value. If not, the execution will fail in the same way.
        Err(_) if !parameters.met().is_empty() => None,
        Err(error) => return Err(error),
    };
    let mut guesses = parameters.met();
    let fields = (0..count).map(|index| {
        let guess = guesses.remove(&index).flatten();
        let field = guess.unwrap_or_else(|| Field::new("", DataType::Utf8, true));
        field
            .with_name(format!("${}", index + 1))
            .with_nullable(true)
    });
    let parameters = Arc::new(Schema::new(Vec::from_iter(fields)));
    Ok(Description {
        columns,
        parameters,
    })
}

async fn columns(
    cx: Context,
    statement: Statement,
    has_parameters: bool,
) -> Result<Option<SchemaRef>> {
    match &statement {
        // A query is only planned until its rows are asked for.
        Statement::Query(_) | Statement::Show(_) | Statement::Set(None) => {
            let rows = cx.run(statement).await?.into_rows();
            return Ok(rows.map(|rows| rows.schema().inner().clone()));
        }
        Statement::Explain(_) => return Ok(Some(LogicalPlan::explain_schema())),
        Statement::Call(_) => return Ok(None),
        Statement::Ddl(ddl) if has_parameters => {
            if let Ddl::CreateTable(table) = &**ddl
                && let Some(query) = &table.query
            {
                cx.plan_query(query).await?;
            }
        }
        change if has_parameters => {
            guess_assigned(&cx, change).await?;
            dml::plan(&cx, change).await?;
        }
        _ => {}
    }
    Ok(Some(Arc::new(Schema::empty())))
}

/// A value, and the name of its column or else its place among the columns.
type Assigned<'a> = (Result<&'a String, usize>, &'a Expr);

/// Gives each parameter that is the whole value of a column that column's type.
async fn guess_assigned(cx: &Context, statement: &Statement) -> Result<()> {
    let Some((target, values)) = assigned(statement) else {
        return Ok(());
    };
    let name = cx.catalogs().qualify(&target.name)?;
    cx.lookup(&name).await?;
    let (mut declared, _) = cx.catalogs().declared(&name, EntryKind::Table).await?;
    if let Statement::Insert(insert) = statement {
        let mut named = insert.partition.clone();
        named.retain(|part| part.value.is_some());
        let is_named = |name: &String| named.iter().any(|part| part.column == *name);
        declared.columns.retain(|it| !is_named(&it.field.name));
    }
    let fields = declared.stored_fields();
    for (column, value) in values {
        let field = match column {
            Ok(name) => fields.iter().find(|field| field.name == *name),
            Err(place) => fields.get(place),
        };
        if let Some(field) = field {
            cx.parameters.guess(value, field.to_arrow());
        }
    }
    Ok(())
}

fn assigned(statement: &Statement) -> Option<(&Target, Vec<Assigned<'_>>)> {
    Some(match statement {
        Statement::Insert(insert) => (&insert.target, inserted(insert)),
        Statement::Update(update) => (&update.target, by_name(&update.assignments)),
        Statement::Merge(merge) => {
            let values = merge.clauses.iter().flat_map(|it| match &it.action {
                MergeAction::Update(assignments) => by_name(assignments),
                MergeAction::Insert { columns, values } => in_order(columns, values),
                _ => Vec::new(),
            });
            (&merge.target, values.collect())
        }
        _ => return None,
    })
}

fn inserted(insert: &Insert) -> Vec<Assigned<'_>> {
    match &*insert.source.body {
        SetExpr::Values(values) => (values.rows.iter())
            .flat_map(|row| in_order(&insert.columns, &row.content))
            .collect(),
        SetExpr::Select(select) => {
            let values = select.projection.iter().map_while(|item| match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                    Some(expr)
                }
                _ => None,
            });
            in_order(&insert.columns, values)
        }
        _ => Vec::new(),
    }
}

fn by_name(assignments: &[Assignment]) -> Vec<Assigned<'_>> {
    let assigned = assignments.iter();
    assigned
        .map(|it| (Ok(&it.column.object), &it.value))
        .collect()
}

fn in_order<'a>(
    columns: &'a [String],
    values: impl IntoIterator<Item = &'a Expr>,
) -> Vec<Assigned<'a>> {
    let placed = values.into_iter().enumerate();
    placed
        .map(|(place, value)| (columns.get(place).ok_or(place), value))
        .collect()
}
