//! Loads what a name in a FROM clause stands for, at the version and with the options asked for.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, ObjectName, TableVersion};
use datafusion::sql::sqlparser::tokenizer::Span;
use flink_sql::ast::{Name, Properties};
use paimon_core::Table;
use paimon_format::{Field, Options};

use super::name_of;
use super::time_travel;
use crate::catalog::{Column, Columns, Entry, FullName, Source};
use crate::query::binder::{Binder, Expansion, Scope};
use crate::query::columns::{column, field_of, project, qualified};
use crate::query::error::{QueryError, unsupported};
use crate::query::plan_expr;
use crate::query::scans::{scan, scan_as};
use crate::scan::{self, PaimonTable};
use crate::session::Context;
use crate::streaming::Followed;
use crate::{Result, connectors};

/// One mention of a table.
pub(in crate::query) struct TableReading {
    name: Name,
    /// Whether the name is a string, and so the path of some files.
    is_path: bool,
    span: Span,
    options: ReadingOptions,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::query) struct ReadingOptions {
    hints: Properties,
    /// The option that `AS OF` stands for.
    version: Option<(String, String)>,
}

pub(in crate::query) type TableKey = (FullName, ReadingOptions);

impl TableReading {
    /// `left` is what the table will be joined to.
    pub fn new(
        cx: &Context,
        name: &ObjectName,
        hints: &[ast::Expr],
        version: Option<TableVersion>,
        left: Option<&LogicalPlan>,
    ) -> Result<Self> {
        let is_path =
            matches!(name.0.as_slice(), [only] if only.as_ident().is_some_and(flink_sql::is_path));
        let (name, span) = name_of(name)?;
        let hints = flink_sql::hinted_options(hints)
            .ok_or_else(|| unsupported("WITH (…) after a table"))?;
        let version = version.map(|version| time_travel::option_for(cx, version, left));
        let version = version
            .transpose()
            .map_err(|error| error.at(span.start))?
            .flatten();
        let options = ReadingOptions { hints, version };
        Ok(Self {
            name,
            is_path,
            span,
            options,
        })
    }
}

impl ReadingOptions {
    fn refuse_version(&self, name: &str) -> Result<()> {
        match self.version {
            Some(_) => Err(QueryError::NoVersions(name.into()).into()),
            None => Ok(()),
        }
    }

    fn refuse_all(&self, name: &str) -> Result<()> {
        match self.hints.is_empty() {
            true => self.refuse_version(name),
            false => Err(QueryError::HintOnView(name.into()).into()),
        }
    }
}

impl Binder<'_> {
    pub async fn table(&mut self, reading: TableReading, scope: &Scope) -> Result<LogicalPlan> {
        let start = reading.span.start;
        self.resolve(reading, scope)
            .await
            .map_err(|error| error.at(start))
    }

    async fn resolve(&mut self, reading: TableReading, scope: &Scope) -> Result<LogicalPlan> {
        let TableReading {
            mut name,
            is_path,
            span,
            options,
        } = reading;
        if is_path {
            return Box::pin(self.files(&name.object, span, &options, scope)).await;
        }
        if let Some(plan) = scope.find(&name) {
            options.refuse_all(&name.object)?;
            return Ok(plan.clone());
        }
        // A view's names are relative to where the view is.
        if let Some(view) = scope.views.last() {
            let missing = 2_usize.saturating_sub(name.qualifiers.len());
            let home = [view.catalog.clone(), view.database.clone()];
            name.qualifiers.splice(0..0, home.into_iter().take(missing));
        }
        let key = (self.cx.catalogs().qualify(&name)?, options);
        if scope.views.is_empty() {
            self.expansions
                .push((span, Expansion::Table(key.0.clone())));
        }
        if let Some(plan) = self.tables.get(&key) {
            return Ok(plan.clone());
        }
        let plan = self.load(&key, scope).await?;
        self.tables.insert(key, plan.clone());
        Ok(plan)
    }

    /// The files go by the first part of their name: `sales` for `'data/sales.csv'`.
    async fn files(
        &mut self,
        path: &str,
        span: Span,
        options: &ReadingOptions,
        scope: &Scope,
    ) -> Result<LogicalPlan> {
        options.refuse_version(path)?;
        let location = self.cx.environment().locate(path)?;
        if scope.views.is_empty() && span.start.line > 0 {
            let absolute = flink_sql::quote_literal(&location.to_string());
            self.expansions.push((span, Expansion::Text(absolute)));
        }
        let name = location.name().split('.').next().unwrap_or_default();
        let schema = connectors::table_of_path(self.cx, path, &options.hints).await?;
        qualified(
            connectors::read(self.cx, name, &schema).await?,
            TableReference::bare(name),
        )
    }

    async fn load(&mut self, (name, options): &TableKey, scope: &Scope) -> Result<LogicalPlan> {
        self.check_no_cycle(name, scope)?;
        match Box::pin(self.cx.lookup(name)).await? {
            Entry::Paimon { table, suffix } => {
                Box::pin(paimon_table(self.cx, name, table, &suffix, options)).await
            }
            Entry::View(view) => {
                options.refuse_all(&name.object)?;
                let plan = Box::pin(self.view(name, &view, scope)).await?;
                qualified(plan, reference(name))
            }
            Entry::Connector(schema) => {
                options.refuse_version(&name.object)?;
                let schema = connectors::with_hints(&schema, &options.hints);
                let plan = Box::pin(connectors::read(self.cx, &name.object, &schema)).await?;
                let plan = qualified(plan, reference(name))?;
                with_declared_columns(self.cx, name, plan, &schema.fields, &schema.options)
            }
            Entry::Provider(provider) => {
                options.refuse_all(&name.object)?;
                scan(reference(name), provider)
            }
        }
    }
}

async fn paimon_table(
    cx: &Context,
    name: &FullName,
    table: Table,
    suffix: &[String],
    reading: &ReadingOptions,
) -> Result<LogicalPlan> {
    let hints = reading
        .hints
        .iter()
        .chain(&reading.version)
        .cloned()
        .collect();
    let table = cx.with_options(&name.catalog, &table, &hints)?;
    let columns = match reading.version {
        Some(_) => scan::Columns::OfThatTime,
        None => scan::Columns::Newest,
    };
    let followed = match reading.version {
        Some(_) => None,
        None => Followed::open(cx, &table, suffix).await?,
    };
    let suffix: Vec<&str> = suffix.iter().map(String::as_str).collect();
    let provider = match followed.clone() {
        Some(followed) => Arc::new(followed) as Arc<dyn TableProvider>,
        None => scan::open_table(table, &suffix, cx.zone(), columns).await?,
    };
    let plan = match reading.hints.is_empty() && reading.version.is_none() {
        true => scan(reference(name), provider.clone())?,
        false => qualified(scan_as(&name.object, provider.clone())?, reference(name))?,
    };
    let is_system_table = suffix.iter().any(|part| !part.starts_with("branch_"));
    match provider
        .downcast_ref::<PaimonTable>()
        .map(PaimonTable::table)
        .or(followed.as_ref().map(|it| &it.table))
    {
        Some(table) if !is_system_table => {
            with_declared_columns(cx, name, plan, &table.schema().fields, table.options())
        }
        _ => Ok(plan),
    }
}

fn reference(name: &FullName) -> TableReference {
    TableReference::full(&*name.catalog, &*name.database, &*name.object)
}

/// Puts the computed columns among those that `plan` reads.
pub(crate) fn with_declared_columns(
    cx: &Context,
    name: &FullName,
    plan: LogicalPlan,
    stored: &[Field],
    options: &Options,
) -> Result<LogicalPlan> {
    let declared = Columns::of(stored, options)?;
    if declared.read_as_stored(options) {
        return Ok(plan);
    }
    let mut columns = declared.columns;
    for column in &mut columns {
        if let Some(expression) = column.with_read_default(options) {
            column.source = Source::Computed(expression);
        }
    }
    let exprs = columns.iter().map(|column| {
        value_of(cx, column, &plan).map_err(|cause| {
            let (table, column) = (name.object.clone(), column.field.name.clone());
            QueryError::BrokenColumn {
                table,
                column,
                cause,
            }
            .into()
        })
    });
    let exprs = exprs.collect::<Result<_>>()?;
    qualified(project(plan, exprs)?, reference(name))
}

fn value_of(cx: &Context, Column { field, source }: &Column, plan: &LogicalPlan) -> Result<Expr> {
    let value = match source {
        Source::Stored => return Ok(column(&field.name)),
        Source::Computed(text) => plan_expr(cx, flink_sql::parse_expr(text)?, plan.schema())?,
        Source::Metadata { .. } if plan.schema().has_column_with_unqualified_name(&field.name) => {
            column(&field.name)
        }
        Source::Metadata { key, .. } => {
            return Err(unsupported(format!("the metadata key '{key}'")));
        }
    };
    let found = field_of(&value, plan.schema())?;
    Ok(flink_functions::cast(value, &found, &field.to_arrow(), cx.zone())?.alias(&field.name))
}
