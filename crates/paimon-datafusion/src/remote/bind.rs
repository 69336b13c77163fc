//! Runs a statement with rows of values for its parameters.
//!
//! With many rows, a query gives its results one after another, and an INSERT commits those at
//! once. Any other statement runs and commits for each row in turn.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{DataFusionError, ScalarValue};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::{
    Expr, Query, SelectItem, SetExpr, visit_expressions, visit_expressions_mut,
};
use flink_sql::ast::Statement;
use flink_sql::{build, parameter_index};
use futures::future::{BoxFuture, ready};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use super::error::RemoteError;
use super::{Rows, supplied};
use crate::query::Parameters;
use crate::session::{Context, on_large_stack, parse, writes};
use crate::write::conform;
use crate::{Error, Outcome, Result, Session};

type Values = Vec<ScalarValue>;

pub(super) async fn execute(session: &Session, sql: &str, rows: Option<Rows>) -> Result<Outcome> {
    let (statement, wanted) = (parse(sql)?, flink_sql::parameter_count(sql)?);
    let given = rows.as_ref().map_or(0, |it| it.schema().fields().len());
    if wanted != given {
        return Err(RemoteError::ValueCount { wanted, given }.into());
    }
    let Some(mut rows) = rows.filter(|_| given > 0) else {
        return run(session, statement, Vec::new()).await;
    };
    let (mut head, mut count) = (Vec::new(), 0);
    while count < 2
        && let Some(batch) = rows.try_next().await?
    {
        count += batch.num_rows();
        head.extend(Some(batch).filter(|it| it.num_rows() > 0));
    }
    let Some(first) = head.first().map(|it| values_at(it, 0)).transpose()? else {
        return match statement {
            Statement::Query(_) => Err(RemoteError::NoValues.into()),
            _ => Ok(Outcome::affected(0)),
        };
    };
    if count == 1 {
        return run(session, statement, first).await;
    }
    let schema = rows.schema();
    let rows = stream::iter(head).map(Ok).chain(rows);
    let rows: Rows = Box::pin(RecordBatchStreamAdapter::new(schema, rows));
    match statement {
        Statement::Query(_) => {
            let results = results(session, sql, first, rows).await?;
            Ok(Outcome::of_rows(Context::new(session).frame(results)))
        }
        Statement::Insert(mut insert) => {
            let mut source = supplied::query();
            let scan = match (as_projection(&insert.source), &mut *source.body) {
                (Some(projection), SetExpr::Select(select)) => {
                    select.projection = projection;
                    supplied::scan(numbered(rows))?
                }
                _ => results(session, sql, first, rows).await?,
            };
            insert.source = source;
            let cx = supplied::context(session, scan);
            cx.run(Statement::Insert(insert)).await
        }
        other => in_turn(session, other, rows).await,
    }
}

fn context(session: &Session, values: Values) -> Context {
    let mut cx = Context::new(session);
    cx.parameters = Arc::new(Parameters::Bound(values));
    cx
}

async fn run(session: &Session, statement: Statement, values: Values) -> Result<Outcome> {
    // Otherwise it would write when, and as often as, its rows are fetched.
    let writes_lazily = matches!(statement, Statement::Explain(_)) && writes(&statement);
    let outcome = context(session, values).run(statement).await?;
    if !writes_lazily {
        return Ok(outcome);
    }
    let mut batches = Vec::new();
    if let Some(rows) = outcome.into_rows() {
        batches = rows.collect().await?;
    }
    Context::new(session).rows(concat_batches(&LogicalPlan::explain_schema(), &batches)?)
}

async fn in_turn(session: &Session, statement: Statement, rows: Rows) -> Result<Outcome> {
    let (mut rows, mut done, mut affected) = (each_row(rows), 0, 0);
    while let Some(values) = rows.next().await {
        let statement = statement.clone();
        let outcome = async move { run(session, statement, values?).await }.await;
        let outcome = outcome.map_err(|cause| match done {
            0 => cause,
            _ => RemoteError::PartOfValues { done, cause }.into(),
        })?;
        affected += outcome.affected_rows().unwrap_or(0);
        done += 1;
    }
    Ok(Outcome::affected(affected))
}

fn values_at(batch: &RecordBatch, row: usize) -> Result<Values> {
    let columns = batch.columns().iter();
    columns
        .map(|column| Ok(ScalarValue::try_from_array(column, row)?))
        .collect()
}

fn each_row(rows: Rows) -> BoxStream<'static, Result<Values>> {
    let split = |batch: RecordBatch| {
        stream::iter((0..batch.num_rows()).map(move |row| values_at(&batch, row)))
    };
    let batches = rows.map_err(Error::from);
    batches.map_ok(split).try_flatten().boxed()
}

/// A scan of what the statement's query gives for each row of values.
async fn results(session: &Session, sql: &str, first: Values, rows: Rows) -> Result<LogicalPlan> {
    let (session, sql) = (session.clone(), Arc::<str>::from(sql));
    let schema = schema_of(&plan(session.clone(), sql.clone(), first).await?);
    let (expected, target) = (schema.clone(), schema.clone());
    let batches = each_row(rows)
        .and_then(move |values| plan(session.clone(), sql.clone(), values))
        .and_then(move |frame| start(frame, expected.clone()))
        .map_ok(|rows| rows.map_err(Error::from))
        .try_flatten()
        .and_then(move |batch| ready(conform(&batch, &target)))
        .map_err(DataFusionError::from);
    supplied::scan(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
}

/// Takes text, since only a large stack can hold or drop a deep syntax tree.
fn plan(session: Session, sql: Arc<str>, values: Values) -> BoxFuture<'static, Result<DataFrame>> {
    on_large_stack(async move {
        let query = match parse(&sql)? {
            Statement::Insert(insert) => insert.source,
            _ => flink_sql::parse_query(&sql)?,
        };
        let cx = context(&session, values);
        let plan = cx.plan_query(&query).await?;
        cx.deep_frame(plan)
    })
}

async fn start(frame: DataFrame, expected: SchemaRef) -> Result<Rows> {
    if schema_of(&frame) != expected {
        return Err(RemoteError::VaryingTypes.into());
    }
    Ok(frame.execute_stream().await?)
}

fn schema_of(frame: &DataFrame) -> SchemaRef {
    let fields = frame.schema().fields().iter();
    let fields = fields.map(|field| Field::clone(field).with_nullable(true));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

/// One row of `VALUES` as a select list on the values' columns, so that it is planned only once.
fn as_projection(source: &Query) -> Option<Vec<SelectItem>> {
    let SetExpr::Values(values) = &*source.body else {
        return None;
    };
    let [row] = values.rows.as_slice() else {
        return None;
    };
    let subquery = visit_expressions(values, |expr| match expr {
        Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    if subquery.is_break() || *source != *build::query(source.body.clone()) {
        return None;
    }
    let mut cells = row.content.clone();
    let _ = visit_expressions_mut(&mut cells, |expr| {
        if let Some(index) = parameter_index(expr) {
            *expr = Expr::Identifier(build::identifier(column_name(index)));
        }
        ControlFlow::<()>::Continue(())
    });
    Some(cells.into_iter().map(SelectItem::UnnamedExpr).collect())
}

fn column_name(index: usize) -> String {
    format!("${}", index + 1)
}

/// Clients give the values' columns any names, or none.
fn numbered(rows: Rows) -> Rows {
    let given = rows.schema();
    let fields = given.fields().iter().enumerate();
    let fields = fields.map(|(index, field)| Field::clone(field).with_name(column_name(index)));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let target = schema.clone();
    let rows = rows.map(move |batch| -> Result<RecordBatch, DataFusionError> {
        let columns = batch?.columns().to_vec();
        Ok(RecordBatch::try_new(target.clone(), columns)?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, rows))
}
