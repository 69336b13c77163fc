//! A streaming `INSERT INTO`: each commit of the source becomes one commit of the target.
//!
//! That commit holds the position in the source, under a commit user that is named for the source.
//! So the rows and the position land together or not at all.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, Int8Array, RecordBatch};
use datafusion::arrow::compute::{filter, filter_record_batch};
use datafusion::arrow::datatypes::Int8Type;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{TableFactor, VisitMut, VisitorMut};
use flink_sql::ast::{Insert, Statement};
use futures::TryStreamExt;
use futures::future::try_join_all;
use paimon_core::follow::{Changes, Follower, Position, acknowledge};
use paimon_core::stream::StreamWriter;
use paimon_core::{MAIN_BRANCH, Table, escape_folder_name};
use paimon_format::RowKind;
use paimon_format::options::{IGNORE_DELETE, MERGE_ENGINE, MergeEngine, ROWKIND_FIELD};

use super::shape::Origin;
use super::{Control, Query, StreamError};
use crate::session::{Context, Outcome};
use crate::write::Sink;
use crate::{Result, Session, dml};

pub(super) const USUAL_NAME: &str = "pipe";
const POSITION: &str = "paimon-sql.pipe.position";
const QUERY: &str = "paimon-sql.pipe.query";

/// Runs the inserts that follow no table, and then the others side by side.
pub(crate) async fn run(cx: &Context, inserts: Vec<Insert>) -> Result<Outcome> {
    let (mut pipes, mut once) = (Vec::new(), Vec::new());
    for insert in inserts {
        match Pipe::open(cx.fork(false), &insert).await? {
            Some(pipe) => pipes.push(pipe),
            None => once.push(insert),
        }
    }
    let mut rows = dml::run_set(cx, once).await?.affected_rows().unwrap_or(0);
    if !pipes.is_empty() {
        let control = cx.control();
        control.begin();
        let running = Vec::from_iter(pipes.into_iter().map(|pipe| pipe.run(control.clone())));
        rows += try_join_all(running).await?.into_iter().sum::<u64>();
        for note in control.take_notes() {
            cx.note(note);
        }
    }
    Ok(Outcome::affected(rows))
}

struct Pipe {
    /// The settings and names as they were at the start.
    session: Session,
    insert: Insert,
    fingerprint: String,
    query: Query,
    follower: Follower,
    writer: StreamWriter,
}

impl Pipe {
    async fn open(session: Session, insert: &Insert) -> Result<Option<Self>> {
        let Some((query, sink)) = plan(&session, insert).await? else {
            return Ok(None);
        };
        let cx = Context::new(&session);
        let (source, name) = (query.table(), cx.setting("pipeline.name"));
        let mut job = format!("{}-{}", name.unwrap_or(USUAL_NAME), source.name());
        if source.branch() != MAIN_BRANCH {
            job += &format!("$branch_{}", source.branch());
        }
        let mut user = String::new();
        escape_folder_name(&job, &mut user);
        let request = sink.stream_request(&user, &cx.state().runtime_env().memory_pool);
        let writer = StreamWriter::open(request).await?;
        let (fingerprint, mut resume) = (fingerprint(insert), None);
        if let Some(last) = writer.last_commit() {
            let (from, to) = (source.name().clone(), sink.table().name().clone());
            resume = last.property(POSITION).and_then(parse_position);
            if resume.is_none() {
                return Err(StreamError::NoPosition { user, to }.into());
            }
            if name.is_none() && last.property(QUERY) != Some(fingerprint.as_str()) {
                return Err(StreamError::OtherQuery { from, to }.into());
            }
        }
        let follower = Follower::start(source, resume, cx.zone()).await?;
        Ok(Some(Self {
            session,
            insert: insert.clone(),
            fingerprint,
            query,
            follower,
            writer,
        }))
    }

    /// Counts the changes that were committed.
    async fn run(mut self, control: Arc<Control>) -> Result<u64> {
        let mut total = 0;
        while let Some(step) = control.unless_stopped(self.follower.next()).await {
            let Some(step) = step? else { break };
            let rows = match &step.changes {
                Some(changes) => control.unless_stopped(self.write(changes)).await,
                None => Some(Ok(0)),
            };
            let Some(Ok(rows)) = rows else {
                self.writer.abort().await;
                rows.transpose()?;
                break;
            };
            let position = spell_position(&step.position);
            let properties = [(POSITION, &*position), (QUERY, &*self.fingerprint)];
            let identifier = self.writer.next_identifier();
            let commit = self.writer.commit(identifier, &properties).await?;
            acknowledge(self.query.table(), step.position.next_snapshot).await?;
            control.note(step.notes.into_iter().chain(commit.notes));
            control.count(rows);
            total += rows;
        }
        Ok(total)
    }

    async fn write(&mut self, changes: &Changes) -> Result<u64> {
        if changes.snapshot().schema_id > self.query.table().schema().id {
            let table = self.query.table().name().clone();
            let planned = self.plan_again().await;
            planned.map_err(|cause| StreamError::Outgrown { table, cause })?;
        }
        let retracts = self.query.shape.source.may_retract()?;
        let are_net = changes.are_net(self.query.table(), true)?;
        let (mut batches, mut count) = (self.query.run(changes).await?, 0);
        while let Some((rows, kinds)) = batches.try_next().await? {
            count += if !retracts {
                self.writer.write(&rows, None).await?
            } else if are_net {
                // One source row may give up the target's key that another takes, in any order.
                let (old, old_kinds) = select(&rows, &kinds, true)?;
                let (new, new_kinds) = select(&rows, &kinds, false)?;
                let retracted = self.writer.write_first(&old, &old_kinds).await?;
                retracted + self.writer.write(&new, Some(&new_kinds)).await?
            } else {
                self.writer.write(&rows, Some(&kinds)).await?
            };
        }
        Ok(count as u64)
    }

    async fn plan_again(&mut self) -> Result<()> {
        let planned = plan(&self.session, &self.insert).await?;
        match planned {
            Some((query, sink))
                if is_same(query.table(), self.query.table())
                    && is_same(sink.table(), self.writer.table()) =>
            {
                self.writer.use_table(sink.table().clone())?;
                self.query = query;
                Ok(())
            }
            _ => Err(StreamError::Pipe("go on with other tables than it began with").into()),
        }
    }
}

/// `None` if the statement follows no table.
async fn plan(session: &Session, insert: &Insert) -> Result<Option<(Query, Sink)>> {
    let cx = Context::new(session);
    cx.follow_tables();
    let statement = Statement::Insert(Box::new(insert.clone()));
    let Some(LogicalPlan::Dml(write)) = dml::plan(&cx, &statement).await? else {
        return Ok(None);
    };
    let Some(mut query) = Query::new(&cx, LogicalPlan::clone(&write.input))? else {
        return Ok(None);
    };
    query.needs_old_rows = true;
    let target = source_as_provider(&write.target)?;
    let refused = match target.downcast_ref::<Sink>() {
        None => "write to a table of another connector",
        Some(_) if insert.overwrite => "be an INSERT OVERWRITE",
        Some(_) if query.shape.limit.is_some() => "have a LIMIT",
        Some(sink) if is_same(sink.table(), query.table()) => "write to the table that it follows",
        Some(sink) => {
            check_retractions(&query, sink.table())?;
            return Ok(Some((query, sink.clone())));
        }
    };
    Err(StreamError::Pipe(refused).into())
}

fn check_retractions(query: &Query, target: &Table) -> Result<()> {
    let (schema, options) = (target.schema(), target.options());
    if !query.shape.source.may_retract()? {
        return Ok(());
    }
    let refuse = |reason| {
        let (from, to) = (query.table().name().clone(), target.name().clone());
        Err(StreamError::Retractions { from, to, reason }.into())
    };
    if options.is_set(&ROWKIND_FIELD) {
        return refuse("its 'rowkind.field' decides the kinds; follow the source's $audit_log");
    }
    if options.read(&IGNORE_DELETE)? {
        return Ok(());
    }
    if !schema.has_primary_key() {
        return refuse(
            "it has no primary key; give it one, or set 'ignore-delete' to keep only new rows, \
             or follow the source's $audit_log",
        );
    }
    let aggregates = options.read(&MERGE_ENGINE)? == MergeEngine::Aggregation;
    for (field, origin) in schema.fields.iter().zip(&query.shape.origins) {
        let must_match = aggregates || schema.primary_keys.contains(&field.name);
        if must_match && *origin == Origin::Unrepeatable {
            return Err(StreamError::Unrepeatable(format!("column `{}`", field.name)).into());
        }
    }
    Ok(())
}

fn is_same(left: &Table, right: &Table) -> bool {
    left.branch_location().to_string() == right.branch_location().to_string()
}

/// The retractions, or else the other rows.
fn select(rows: &RecordBatch, kinds: &Int8Array, old: bool) -> Result<(RecordBatch, Int8Array)> {
    let chosen = BooleanArray::from_unary(kinds, |kind| RowKind::retracts(kind) == old);
    let kinds = filter(kinds, &chosen)?.as_primitive::<Int8Type>().clone();
    Ok((filter_record_batch(rows, &chosen)?, kinds))
}

fn spell_position(position: &Position) -> String {
    let after = position.after.as_deref().unwrap_or_default();
    format!("{}:{after}", position.next_snapshot)
}

fn parse_position(text: &str) -> Option<Position> {
    let (next_snapshot, after) = text.split_once(':')?;
    Some(Position {
        next_snapshot: next_snapshot.parse().ok()?,
        after: (!after.is_empty()).then(|| after.to_owned()),
    })
}

/// Tells one statement from another, whatever their layout and hints.
fn fingerprint(insert: &Insert) -> String {
    struct WithoutHints;
    impl VisitorMut for WithoutHints {
        type Break = Infallible;

        fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Infallible> {
            if let TableFactor::Table { with_hints, .. } = table {
                with_hints.clear();
            }
            ControlFlow::Continue(())
        }
    }
    let mut source = insert.source.clone();
    let ControlFlow::Continue(()) = source.visit(&mut WithoutHints);
    let mut text = format!("{source} ({})", insert.columns.join(","));
    for part in &insert.partition {
        text.extend((part.value.iter()).map(|value| format!(" {}={value}", part.column)));
    }
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}
