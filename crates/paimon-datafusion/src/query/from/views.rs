//! Defines views and reads them.
//!
//! A view is kept as text in which `*` is spelled out and every table has its database, so that it
//! means the same wherever and whenever it is read. Tables of its own catalog are not given that
//! catalog's name, since another session may know the warehouse by another.

use datafusion::logical_expr::LogicalPlan;
use flink_sql::ast::{CreateMode, CreateView, Name, ViewDdl};
use itertools::Itertools;
use paimon_core::catalog::{EntryKind, View};
use paimon_format::Field;

use crate::Result;
use crate::catalog::{Entry, FullName, field_of_arrow};
use crate::query::binder::{Binder, Expansion, Scope};
use crate::query::columns::renamed;
use crate::query::error::QueryError;
use crate::session::Context;

pub(crate) async fn run(cx: &Context, statement: ViewDdl) -> Result<()> {
    let catalogs = cx.catalogs();
    match statement {
        ViewDdl::Create(statement) => create(cx, statement).await,
        ViewDdl::Redefine { name, query } => redefine(cx, &catalogs.qualify(&name)?, &query).await,
        ViewDdl::Rename { name, to } => {
            let from = catalogs.qualify(&name)?;
            let to = match to.qualifiers.is_empty() {
                true => from.sibling(to.object),
                false => catalogs.qualify(&to)?,
            };
            catalogs.rename(EntryKind::View, &from, &to).await
        }
        ViewDdl::Drop {
            name,
            if_exists,
            temporary,
        } => {
            let name = catalogs.qualify(&name)?;
            catalogs
                .remove(EntryKind::View, &name, if_exists, temporary)
                .await
        }
    }
}

async fn create(cx: &Context, statement: CreateView) -> Result<()> {
    let CreateView {
        mode, temporary, ..
    } = statement;
    let name = cx.catalogs().qualify(&statement.name)?;
    if !cx.catalogs().should_create(&name, mode, temporary).await? {
        return Ok(());
    }
    let (fields, text) = define(cx, &name, &statement.query, &statement.columns).await?;
    let view = View::new(fields, text, statement.comment);
    cx.catalogs()
        .create_view(&name, view, mode, temporary)
        .await
}

async fn redefine(cx: &Context, name: &FullName, query: &str) -> Result<()> {
    let Entry::View(old) = cx.lookup(name).await? else {
        return Err(EntryKind::View
            .mistaken(&name.table_name(), EntryKind::Table)
            .into());
    };
    let (fields, text) = define(cx, name, query, &[]).await?;
    let view = View {
        options: old.options,
        ..View::new(fields, text, old.comment)
    };
    let temporary = cx.catalogs().temporary(name).is_some();
    cx.catalogs()
        .create_view(name, view, CreateMode::OrReplace, temporary)
        .await
}

/// The columns and the expanded text of the view `name`.
async fn define(
    cx: &Context,
    name: &FullName,
    query: &str,
    columns: &[String],
) -> Result<(Vec<Field>, String)> {
    let mut binder = Binder::new(cx);
    binder.defining = Some(name.clone());
    let plan = binder
        .query(flink_sql::parse_query(query)?, &Scope::default())
        .await?;
    let plan = renamed(plan, &name.object, columns)?;
    let fields = plan.schema().fields().iter().zip(0..);
    let fields = fields.map(|(field, id)| {
        Ok(Field {
            id,
            ..field_of_arrow(field)?
        })
    });
    let edits = binder
        .expansions
        .into_iter()
        .map(|(span, expansion)| match expansion {
            Expansion::Text(text) => (span, text),
            Expansion::Table(table) if table.catalog != name.catalog => (span, table.to_string()),
            Expansion::Table(FullName {
                database, object, ..
            }) => {
                let qualifiers = vec![database];
                (span, Name { qualifiers, object }.to_string())
            }
        });
    let text = flink_sql::replace_spans(query, edits.collect());
    Ok((fields.collect::<Result<_>>()?, text))
}

impl Binder<'_> {
    pub fn check_no_cycle(&self, name: &FullName, scope: &Scope) -> Result<()> {
        let path = self.defining.iter().chain(&scope.views);
        let cycle = path.skip_while(|view| *view != name).collect_vec();
        if cycle.is_empty() {
            return Ok(());
        }
        let mut names = cycle.into_iter().chain([name]).map(|view| &view.object);
        Err(QueryError::ViewCycle(names.join(" → ")).into())
    }

    /// Plans the first of the view's spellings that can be planned.
    pub async fn view(
        &mut self,
        name: &FullName,
        view: &View,
        scope: &Scope,
    ) -> Result<LogicalPlan> {
        let inner = Scope {
            views: scope.views.iter().chain([name]).cloned().collect(),
            depth: scope.depth,
            ..Scope::default()
        };
        let names = view
            .fields
            .iter()
            .map(|field| field.name.clone())
            .collect_vec();
        let mut texts = view.texts().unique().collect_vec().into_iter();
        let first = texts.next().unwrap_or_default();
        let cause = match self.view_text(first, &inner).await {
            Ok(plan) => return renamed(plan, &name.object, &names),
            Err(cause) => cause,
        };
        for text in texts {
            if let Ok(plan) = self.view_text(text, &inner).await {
                return renamed(plan, &name.object, &names);
            }
        }
        if let Some(
            QueryError::BrokenView { .. } | QueryError::ViewCycle(_) | QueryError::TooDeep(_),
        ) = cause.cause()
        {
            return Err(cause.without_position());
        }
        let view = name.object.clone();
        Err(QueryError::BrokenView { view, cause }.into())
    }

    async fn view_text(&mut self, text: &str, scope: &Scope) -> Result<LogicalPlan> {
        self.query(flink_sql::parse_query(text)?, scope).await
    }
}
