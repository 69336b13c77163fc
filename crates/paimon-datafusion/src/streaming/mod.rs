//! Streaming mode: queries that follow a table, pipes between tables, and a writer for programs.
//!
//! A statement is planned as in batch mode, with a [`Followed`] in place of each Paimon table. If
//! the plan only filters and projects one of those, it is run on each batch of changes. That keeps
//! no state, so a position in the source is all that a restart needs.

mod changes;
mod control;
mod error;
mod follower;
mod frame;
mod pipe;
mod query;
mod shape;
mod source;
mod writer;

use flink_sql::ast::{self, Ddl, Statement};

pub use changes::{Changes, Position, RowKind};
pub(crate) use control::Control;
pub use follower::Follower;
pub(crate) use pipe::run as run_inserts;
pub(crate) use source::Followed;
pub use writer::StreamWriter;

use self::error::StreamError;
use self::follower::Following;
use self::query::Query;
use crate::Result;
use crate::session::{Context, Outcome};

pub(crate) fn is_on(cx: &Context) -> bool {
    let mode = cx.setting("execution.runtime-mode");
    mode.is_some_and(|mode| mode.eq_ignore_ascii_case("streaming"))
}

/// Says so if a statement reads its tables once, though the mode suggests otherwise.
pub(crate) fn note_batch_only(cx: &Context, statement: &Statement) {
    let has_query = match statement {
        Statement::Copy(_) | Statement::Merge(_) | Statement::Explain(_) => true,
        Statement::Ddl(ddl) => matches!(&**ddl, Ddl::CreateTable(table) if table.query.is_some()),
        _ => false,
    };
    if has_query && is_on(cx) {
        cx.note("only SELECT and INSERT INTO follow tables; this statement is a batch statement");
    }
}

/// A query without a table to follow, such as one of a system table, runs as in batch mode.
pub(crate) async fn select(cx: &Context, statement: &ast::Query) -> Result<Outcome> {
    cx.follow_tables();
    let plan = cx.plan_query(statement).await?;
    let plan = match Query::new(cx, plan.clone())? {
        Some(query) => frame::plan(cx, Following::start(cx, query).await?)?,
        None => plan,
    };
    Ok(Outcome::of_rows(cx.deep_frame(plan)?))
}

pub(crate) async fn follow(cx: &Context, sql: &str) -> Result<Follower> {
    cx.follow_tables();
    let plan = cx.plan_query(&*flink_sql::parse_query(sql)?).await?;
    let query = Query::new(cx, plan)?.ok_or(StreamError::NothingToFollow)?;
    Ok(Following::start(cx, query).await?.into_stream())
}
