//! `EXPLAIN`, of a query or of what a statement would run.

use datafusion::arrow::compute::concat_batches;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use flink_sql::ast::{Ddl, Explain, Statement};

use super::error::SessionError;
use super::{Context, Outcome};
use crate::{Result, dml};

pub(super) async fn explain(cx: &Context, explain: Explain) -> Result<Outcome> {
    let mut frames = Vec::new();
    for plan in plans(cx, *explain.statement, explain.analyze).await? {
        let plan = LogicalPlanBuilder::from(plan).explain(explain.verbose, explain.analyze)?;
        frames.push(cx.deep_frame(plan.build()?)?);
    }
    if frames.len() == 1 {
        return Ok(Outcome::of_rows(frames.remove(0)));
    }
    // DataFusion explains only at the root of a plan, so a statement set's parts run in turn.
    let mut batches = Vec::new();
    for frame in frames {
        batches.extend(frame.collect().await?);
    }
    cx.rows(concat_batches(&LogicalPlan::explain_schema(), &batches)?)
}

async fn plans(cx: &Context, statement: Statement, analyze: bool) -> Result<Vec<LogicalPlan>> {
    let changes = match statement {
        Statement::Query(query) => return Ok(vec![cx.plan_query(&query).await?]),
        Statement::Ddl(ddl) => {
            let query = match *ddl {
                Ddl::CreateTable(table) => table.query,
                _ => None,
            };
            let query = query.ok_or(SessionError::NothingToExplain)?;
            if analyze {
                return Err(SessionError::AnalyzesDefinition.into());
            }
            return Ok(vec![cx.plan_query(&query).await?]);
        }
        Statement::StatementSet(inserts) => {
            let inserts = inserts.into_iter().map(Box::new);
            inserts.map(Statement::Insert).collect()
        }
        other => vec![other],
    };
    let mut plans = Vec::new();
    for change in &changes {
        plans.push((dml::plan(cx, change).await?).ok_or(SessionError::NothingToExplain)?);
    }
    Ok(plans)
}
