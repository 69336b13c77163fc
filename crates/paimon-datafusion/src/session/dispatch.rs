//! Hands each statement to the module that runs it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use flink_sql::ast::{Ddl, Insert, Show, Statement, ViewDdl};
use futures::future::BoxFuture;

use super::error::SessionError;
use super::explain::explain;
use super::settings::{self, Settings};
use super::{Context, Outcome};
use crate::{Result, ddl, dml, query, streaming};

/// Its errors quote no secret.
pub(crate) fn parse(sql: &str) -> Result<Statement> {
    let parsed = flink_sql::parse(sql).map_err(|error| flink_sql::ParseError {
        message: crate::secrets::unquoted(error.message, sql),
        ..error
    });
    Ok(parsed?)
}

impl Context {
    pub(crate) fn run(self, statement: Statement) -> BoxFuture<'static, Result<Outcome>> {
        Box::pin(async move {
            let outcome = run(&self, statement).await?;
            Ok(outcome.with_notes(self.into_notes()))
        })
    }
}

async fn run(cx: &Context, mut statement: Statement) -> Result<Outcome> {
    check_fence(cx, &statement)?;
    if writes(&statement) {
        cx.check_writable()?;
    }
    cx.respell_columns(&mut statement).await;
    if let Some(waiting) = cx.session.0.statement_set.lock().as_mut() {
        match statement {
            Statement::EndStatementSet => {}
            _ if cx.supplied.is_some() || cx.parameters.are_bound() => {
                return Err(SessionError::ValuesInStatementSet.into());
            }
            Statement::Insert(insert) => {
                waiting.push(*insert);
                cx.note("the INSERT will run at END");
                return Ok(Outcome::done());
            }
            _ => return Err(SessionError::InStatementSet.into()),
        }
    }
    let done = |()| Outcome::done();
    let is_streaming = streaming::is_on(cx) && cx.supplied.is_none();
    streaming::note_batch_only(cx, &statement);
    match statement {
        Statement::Query(query) if is_streaming => streaming::select(cx, &query).await,
        Statement::Insert(insert) if is_streaming => insert_all(cx, vec![*insert]).await,

        Statement::Query(statement) => {
            let plan = query::plan(cx, statement, Vec::new()).await?;
            Ok(Outcome::of_rows(cx.deep_frame(plan)?))
        }

        Statement::View(statement) => query::run_view_statement(cx, *statement).await.map(done),

        Statement::Explain(statement) => explain(cx, statement).await,

        Statement::Insert(_)
        | Statement::Update(_)
        | Statement::Delete(_)
        | Statement::Merge(_)
        | Statement::Copy(_)
        | Statement::Truncate(_) => dml::run(cx, statement).await,
        Statement::StatementSet(inserts) => insert_all(cx, inserts).await,
        Statement::BeginStatementSet => {
            *cx.session.0.statement_set.lock() = Some(Vec::new());
            Ok(Outcome::done())
        }
        Statement::EndStatementSet => {
            let inserts = cx.session.0.statement_set.lock().take();
            insert_all(cx, inserts.ok_or(SessionError::NoStatementSet)?).await
        }

        Statement::Ddl(statement) => ddl::run(cx, *statement).await,
        Statement::Show(statement) => cx.rows(ddl::show(cx, statement).await?),
        Statement::CreateCatalog(statement) => ddl::create_catalog(cx, statement).await.map(done),
        Statement::AlterCatalog { name, change } => {
            ddl::alter_catalog(cx, &name, change).await.map(done)
        }
        Statement::DropCatalog { name, if_exists } => {
            ddl::drop_catalog(cx, &name, if_exists).await.map(done)
        }
        Statement::UseCatalog(name) => ddl::use_catalog(cx, &name).await.map(done),
        Statement::UseDatabase(name) => ddl::use_database(cx, &name).await.map(done),
        Statement::AddJar(jar) | Statement::RemoveJar(jar) => {
            cx.note(format!(
                "there is nothing to do: '{jar}' is not needed, and no jar is ever loaded"
            ));
            Ok(Outcome::done())
        }

        Statement::Call(call) => crate::procedures::call(cx, call).await,
        Statement::Analyze(statement) => crate::procedures::analyze(cx, statement).await,

        Statement::Set(None) => list_settings(cx),
        Statement::Set(Some((key, value))) => {
            if let Some(meant) = settings::misspelled(&key) {
                cx.note(format!("'{key}' has no effect; did you mean '{meant}'?"));
            }
            change_settings(cx, |settings| settings.set(key, value))
        }
        Statement::Reset(key) => change_settings(cx, |settings| {
            match key {
                Some(key) => settings.reset(&key),
                None => *settings = Settings::default(),
            }
            Ok(())
        }),
    }
}

async fn insert_all(cx: &Context, inserts: Vec<Insert>) -> Result<Outcome> {
    match streaming::is_on(cx) {
        true => Box::pin(streaming::run_inserts(cx, inserts)).await,
        false => dml::run_set(cx, inserts).await,
    }
}

/// Refuses what would get past a fence without opening a path, which the fence itself stops.
fn check_fence(cx: &Context, statement: &Statement) -> Result<()> {
    use Statement::{AddJar, AlterCatalog, CreateCatalog, DropCatalog, RemoveJar, Set};
    let what = match statement {
        CreateCatalog(_) | AlterCatalog { .. } | DropCatalog { .. } => "define catalogs",
        Statement::Show(Show::CreateCatalog(_) | Show::DescribeCatalog { extended: true, .. }) => {
            "show a catalog's options"
        }
        AddJar(_) | RemoveJar(_) => "name jars",
        Set(Some((key, _))) if key.starts_with(settings::DATAFUSION) => "set DataFusion's options",
        Set(Some((key, _))) => return cx.catalogs().check_keys([key]),
        _ => return Ok(()),
    };
    cx.catalogs().check_unfenced(what)
}

/// Whether the statement changes anything outside the session.
pub(crate) fn writes(statement: &Statement) -> bool {
    use Statement::*;
    match statement {
        Query(_) | Show(_) | Set(_) | Reset(_) | UseCatalog(_) | UseDatabase(_) => false,
        CreateCatalog(_) | AlterCatalog { .. } | DropCatalog { .. } => false,
        AddJar(_) | RemoveJar(_) => false,
        Explain(explain) => explain.analyze && writes(&explain.statement),
        Ddl(ddl) => defines_lasting_table(ddl),
        View(view) => match view.as_ref() {
            ViewDdl::Create(view) => !view.temporary,
            ViewDdl::Drop { temporary, .. } => !temporary,
            ViewDdl::Rename { .. } | ViewDdl::Redefine { .. } => true,
        },
        Insert(_) | Update(_) | Delete(_) | Merge(_) | Truncate(_) | Copy(_) => true,
        StatementSet(_) | BeginStatementSet | EndStatementSet | Analyze(_) => true,
        Call(call) => crate::procedures::writes(call),
    }
}

fn defines_lasting_table(ddl: &Ddl) -> bool {
    match ddl {
        Ddl::CreateTable(table) => !table.temporary || table.query.is_some(),
        Ddl::CreateExternalTable(table) => {
            matches!(table.storage, flink_sql::ast::ExternalStorage::Handler(_))
        }
        Ddl::DropTable { temporary, .. } => !temporary,
        _ => true,
    }
}

fn change_settings(
    cx: &Context,
    change: impl FnOnce(&mut Settings) -> Result<()>,
) -> Result<Outcome> {
    cx.session.0.state.write().change_settings(change)?;
    Ok(Outcome::done())
}

fn list_settings(cx: &Context) -> Result<Outcome> {
    let shown = cx.shown_settings();
    let pairs = shown
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()));
    let (keys, values): (Vec<_>, Vec<_>) = pairs.unzip();
    let column = |texts| Arc::new(StringViewArray::from_iter_values(texts)) as ArrayRef;
    cx.rows(RecordBatch::try_from_iter([
        ("key", column(keys)),
        ("value", column(values)),
    ])?)
}
