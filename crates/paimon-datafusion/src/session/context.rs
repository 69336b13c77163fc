//! What one statement may ask of its session.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::prelude::DataFrame;
use flink_casts::Zone;
use flink_sql::ast::{self, Name, Properties};
use paimon_core::{Environment, Table};
use paimon_format::{Options, Snapshot};
use parking_lot::Mutex;

use super::error::SessionError;
use super::settings::Settings;
use super::{Outcome, Session};
use crate::catalog::{AnyCase, Catalogs};
use crate::query::Parameters;
use crate::streaming::Control;
use crate::{Result, query};

/// The session as it was when a statement began.
pub struct Context {
    pub(super) session: Session,
    pub(super) settings: Arc<Settings>,
    state: SessionState,
    environment: Arc<Environment>,
    notes: Mutex<Vec<String>>,
    follows_tables: AtomicBool,
    any_case: AnyCase,
    /// The folders that the statement may reach in spite of a fence.
    permitted: Mutex<Vec<String>>,
    pub(crate) parameters: Arc<Parameters>,
    /// Rows that come with the statement, by the name under which its query reads them.
    pub(crate) supplied: Option<(Name, LogicalPlan)>,
}

impl Context {
    pub(crate) fn new(session: &Session) -> Self {
        let current = session.0.state.read();
        let mut state = current.engine().clone();
        state.mark_start_execution();
        Self {
            session: session.clone(),
            settings: current.settings().clone(),
            state,
            environment: session.0.catalogs.current_environment(),
            notes: Mutex::default(),
            follows_tables: AtomicBool::new(false),
            any_case: AnyCase::default(),
            permitted: Mutex::default(),
            parameters: Arc::default(),
            supplied: None,
        }
    }

    pub fn state(&self) -> &SessionState {
        &self.state
    }

    /// With the stores of the current catalog, which serve the paths that a statement names.
    pub fn environment(&self) -> Arc<Environment> {
        self.catalogs()
            .reaching(&self.environment, &self.permitted.lock())
    }

    /// For a folder that a table's definition or the session chose, and not the statement.
    pub(crate) fn permit(&self, folder: &str) {
        self.permitted.lock().push(folder.into());
    }

    /// With no catalog's options, so that one catalog's keys never serve another.
    pub(crate) fn bare_environment(&self) -> &Arc<Environment> {
        &self.session.0.environment
    }

    pub fn catalogs(&self) -> &Catalogs {
        &self.session.0.catalogs
    }

    pub(crate) fn any_case(&self) -> &AnyCase {
        &self.any_case
    }

    pub(crate) fn is_stdout_reserved(&self) -> bool {
        self.session.0.stdout_reserved
    }

    /// Fails in a read-only session.
    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.session.0.read_only {
            true => Err(SessionError::ReadOnly.into()),
            false => Ok(()),
        }
    }

    /// The names of the functions that the application registered.
    pub(crate) fn user_functions(&self) -> Vec<String> {
        self.session.0.state.read().function_names()
    }

    /// From here on, the tables in a plan stand for their changes.
    pub(crate) fn follow_tables(&self) {
        self.follows_tables.store(true, Ordering::Relaxed);
    }

    pub(crate) fn follows_tables(&self) -> bool {
        self.follows_tables.load(Ordering::Relaxed)
    }

    /// The link to whoever watches the statement.
    pub(crate) fn control(&self) -> Arc<Control> {
        self.session.0.state.read().watcher.control()
    }

    pub fn zone(&self) -> Zone {
        self.settings.zone()
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key)
    }

    /// With their secrets masked.
    pub(crate) fn shown_settings(&self) -> Options {
        Options::from_iter(self.settings.iter()).masked()
    }

    /// The table with the options that `SET` gives it, overridden by its hints.
    pub fn with_options(&self, catalog: &str, table: &Table, hints: &Properties) -> Result<Table> {
        self.catalogs()
            .check_keys(hints.iter().map(|(key, _)| key))?;
        let mut options = self.settings.table_options(catalog, table.name());
        options.extend(hints.iter().cloned());
        Ok(table.with_options(&options)?)
    }

    /// Tells the user something, once, if the statement succeeds.
    pub fn note(&self, text: impl Into<String>) {
        let (text, mut notes) = (text.into(), self.notes.lock());
        if !notes.contains(&text) {
            notes.push(text);
        }
    }

    /// Runs the table's upkeep if there was a commit. A failure of that is only a note.
    pub(crate) async fn after_commit(&self, table: &Table, committed: Option<Snapshot>) {
        if let Some(snapshot) = committed {
            for error in paimon_core::maintenance::after_commit(table, &snapshot).await {
                self.note(format!("the upkeep after the commit failed: {error}"));
            }
        }
    }

    /// A session that starts out as this one, and whose changes this one doesn't see.
    pub(crate) fn fork(&self, read_only: bool) -> Session {
        let shared = &self.session.0;
        Session(Arc::new(super::Shared {
            stdout_reserved: self.session.0.stdout_reserved,
            statement_set: Mutex::default(),
            catalogs: shared.catalogs.fork(),
            environment: shared.environment.clone(),
            read_only: shared.read_only || read_only,
            state: shared.state.read().clone().into(),
        }))
    }

    pub(super) fn into_notes(self) -> Vec<String> {
        self.notes.into_inner()
    }

    /// For a plan that the user wrote, which may be deep.
    pub(crate) fn deep_frame(&self, plan: LogicalPlan) -> Result<DataFrame> {
        super::deep_frame(self.state.clone(), plan)
    }

    pub fn frame(&self, plan: LogicalPlan) -> DataFrame {
        DataFrame::new(self.state.clone(), plan)
    }

    /// The outcome of a statement whose rows are already known.
    pub fn rows(&self, batch: RecordBatch) -> Result<Outcome> {
        Ok(Outcome::of_rows(self.frame(query::scan_of(batch)?)))
    }

    pub async fn plan_query(&self, query: &ast::Query) -> Result<LogicalPlan> {
        self.plan_query_with(query, Vec::from_iter(self.supplied.clone()))
            .await
    }

    /// Plans a query in which each table written as one of these names stands for its plan.
    pub async fn plan_query_with(
        &self,
        query: &ast::Query,
        tables: Vec<(Name, LogicalPlan)>,
    ) -> Result<LogicalPlan> {
        query::plan(self, Box::new(query.clone()), tables).await
    }

    /// Plans an expression that has no subquery.
    pub fn plan_expr(&self, expr: &ast::Expr, schema: &DFSchema) -> Result<Expr> {
        query::plan_expr(self, expr.clone(), schema)
    }

    /// The value of an expression that names no column.
    pub fn evaluate(&self, expr: &ast::Expr) -> Result<ScalarValue> {
        query::evaluate(self, self.plan_expr(expr, &DFSchema::empty())?)
    }
}
