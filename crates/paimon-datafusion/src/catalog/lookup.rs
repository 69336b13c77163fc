//! Finds what a table's name in a statement stands for.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::MemTable;
use flink_sql::ast::{Name, Properties};
use paimon_core::catalog::{self, SYSTEM_DATABASE, View};
use paimon_core::near::suggestion;
use paimon_core::system::OF_CATALOG;
use paimon_core::{MAIN_BRANCH, Table};
use paimon_format::TableSchema;

use super::{Catalogs, FullName, NameError, TemporaryKind, format_table, information_schema};
use crate::scan::open_global;
use crate::session::Context;
use crate::{Error, Result};

pub enum Entry {
    /// `suffix` is what follows the table's name after each `$`: a branch, a system table or both.
    Paimon {
        table: Table,
        suffix: Vec<String>,
    },
    View(View),
    /// A table of another connector. It has no fields if its files are to supply them.
    Connector(Arc<TableSchema>),
    /// A table of `sys` or `information_schema`.
    Provider(Arc<dyn TableProvider>),
}

/// The tables of a database that every catalog has without listing it.
pub(crate) fn built_in_tables(database: &str) -> Option<Vec<&'static str>> {
    match database {
        SYSTEM_DATABASE => Some(OF_CATALOG.iter().map(|listing| listing.name).collect()),
        _ if database.eq_ignore_ascii_case(information_schema::DATABASE) => {
            Some(information_schema::TABLES.into())
        }
        _ => None,
    }
}

impl Context {
    pub async fn lookup(&self, name: &FullName) -> Result<Entry> {
        if let Some((entry, any_case)) = self.catalogs().find_with_case(name).await? {
            if any_case {
                self.any_case().add(&entry);
            }
            if let Entry::Connector(schema) = &entry
                && self.catalogs().temporary(name).is_none()
                && let Some(path) = schema.options.get("path")
            {
                self.permit(path);
            }
            return Ok(entry);
        }
        if name.database == SYSTEM_DATABASE {
            let catalog = self.catalogs().catalog(&name.catalog).await?;
            return Ok(Entry::Provider(open_global(
                catalog,
                &name.object,
                self.zone(),
            )?));
        }
        if name
            .database
            .eq_ignore_ascii_case(information_schema::DATABASE)
            && let Some(rows) = information_schema::read(self.catalogs(), &name.object).await?
        {
            let table = MemTable::try_new(rows.schema(), vec![vec![rows]])?;
            return Ok(Entry::Provider(Arc::new(table)));
        }
        Err(self.catalogs().unknown(name).await)
    }

    /// The Paimon table or branch that a statement changes, with the options of `SET` and `hints`.
    pub async fn load_table(&self, name: &Name, hints: &Properties) -> Result<Table> {
        let name = self.catalogs().qualify(name)?;
        let entry = self.lookup(&name).await?;
        self.table_of(name, entry, hints).await
    }

    /// As [`Self::load_table`], for a name that has been looked up.
    pub(crate) async fn table_of(
        &self,
        name: FullName,
        entry: Entry,
        hints: &Properties,
    ) -> Result<Table> {
        let what = match entry {
            Entry::Paimon { table, suffix } => {
                let table = self.with_options(&name.catalog, &table, hints)?;
                match branch_of(table, &suffix).await? {
                    Some(table) => return Ok(table),
                    None => "a system table",
                }
            }
            Entry::View(_) => "a view",
            Entry::Connector(_) => "a table of another connector",
            Entry::Provider(_) => "a system table",
        };
        Err(NameError::NotPaimon { name, what }.into())
    }
}

/// The table on the branch that its suffix or options name. `None` for a system table.
pub(crate) async fn branch_of(table: Table, suffix: &[String]) -> Result<Option<Table>> {
    let branch = match suffix {
        [] if table.branch() == MAIN_BRANCH => return Ok(Some(table)),
        [] => Some(table.branch()),
        [part] => part.strip_prefix("branch_"),
        _ => None,
    };
    match branch {
        Some(branch) => Ok(Some(table.branches().open(branch).await?)),
        None => Ok(None),
    }
}

impl Catalogs {
    /// The session's or the catalog's table or view of this name.
    pub(crate) async fn find(&self, name: &FullName) -> Result<Option<Entry>> {
        Ok(self.find_with_case(name).await?.map(|(entry, _)| entry))
    }

    /// Also tells whether its columns match in any case.
    async fn find_with_case(&self, name: &FullName) -> Result<Option<(Entry, bool)>> {
        let unfenced = self.unfenced(&name.catalog).await?;
        let catalog = self.behind_fence(unfenced.clone());
        let mut parts = name.object.split('$').map(str::to_owned);
        let (base, suffix) = match self.temporary(name) {
            Some(_) => (name.clone(), Vec::new()),
            None => (
                name.sibling(parts.next().unwrap_or_default()),
                parts.collect(),
            ),
        };
        let entry = match self.temporary(&base).map(|found| found.kind) {
            Some(TemporaryKind::Connector(schema)) => {
                return Ok(suffix
                    .is_empty()
                    .then_some((Entry::Connector(schema), false)));
            }
            Some(TemporaryKind::View(view)) => Some(catalog::Entry::View(view)),
            Some(TemporaryKind::Paimon { table, .. }) => Some(catalog::Entry::External(table)),
            None => catalog.find(&base.table_name()).await?,
        };
        let is_external = matches!(entry, Some(catalog::Entry::External(_)));
        let any_case =
            self.temporary(&base).is_none() && (is_external || catalog.matches_any_case());
        let table = match entry {
            Some(catalog::Entry::Table(table)) => table,
            Some(catalog::Entry::External(external)) if self.temporary(&base).is_none() => {
                catalog.open_external(&base.table_name(), &external).await?
            }
            Some(catalog::Entry::External(external)) => {
                let folder = std::slice::from_ref(&external.location);
                let environment = self.reaching(unfenced.environment(), folder);
                external.open(&environment, &base.table_name()).await?
            }
            Some(catalog::Entry::View(view)) if suffix.is_empty() => {
                return Ok(Some((Entry::View(view), false)));
            }
            Some(catalog::Entry::Format(table)) if suffix.is_empty() => {
                let entry = format_table::open(unfenced.as_ref(), name, table)?;
                return Ok(Some((entry, any_case)));
            }
            Some(catalog::Entry::View(_) | catalog::Entry::Format(_)) | None => return Ok(None),
        };
        Ok(Some((Entry::Paimon { table, suffix }, any_case)))
    }

    /// The error for a name that stands for nothing, which tells which part of it is unknown.
    pub(super) async fn unknown(&self, name: &FullName) -> Error {
        match self.entries(&name.catalog, &name.database).await {
            Ok(entries) => {
                let base = name.object.split('$').next().unwrap_or_default();
                let suggestion = suggestion(base, entries.keys());
                let name = name.clone();
                NameError::Unknown { name, suggestion }.into()
            }
            Err(error) => error,
        }
    }
}
