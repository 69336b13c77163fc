//! Creates, lists, renames and drops tables and views, temporary or lasting.

use std::collections::BTreeMap;
use std::sync::Arc;

use flink_sql::ast::CreateMode;
use paimon_core::catalog::{Catalog, CatalogError, EntryKind, ExternalTable, View};
use paimon_format::TableSchema;
use tempfile::TempDir;

use super::{Catalogs, FullName, NameError, built_in_tables};
use crate::Result;

/// A table or view that ends with the session.
#[derive(Clone)]
pub(crate) struct Temporary {
    pub kind: TemporaryKind,
    /// Whether it was made with `TEMPORARY`. Only then does it hide a lasting name, and need that
    /// word to be dropped.
    pub is_declared: bool,
}

#[derive(Clone)]
pub(crate) enum TemporaryKind {
    View(View),
    Connector(Arc<TableSchema>),
    Paimon {
        table: ExternalTable,
        /// The table's folder, if that goes with the table.
        scratch: Option<Arc<TempDir>>,
    },
}

impl Temporary {
    fn entry_kind(&self) -> EntryKind {
        match self.kind {
            TemporaryKind::View(_) => EntryKind::View,
            TemporaryKind::Connector(_) | TemporaryKind::Paimon { .. } => EntryKind::Table,
        }
    }
}

impl Catalogs {
    pub(crate) fn temporary(&self, name: &FullName) -> Option<Temporary> {
        self.0.read().temporary.get(name).cloned()
    }

    /// Whether the name stands for a Paimon table that was made elsewhere.
    pub(crate) async fn is_external(&self, name: &FullName) -> Result<bool> {
        if let Some(found) = self.temporary(name) {
            return Ok(matches!(
                found.kind,
                TemporaryKind::Paimon { scratch: None, .. }
            ));
        }
        Ok(self.lasting_kind(EntryKind::Table, name).await? == Some(EntryKind::External))
    }

    /// Whether `CREATE` has anything to do under this name. Fails if `mode` forbids what it finds.
    pub(crate) async fn should_create(
        &self,
        name: &FullName,
        mode: CreateMode,
        temporary: bool,
    ) -> Result<bool> {
        let (catalog, table_name) = (self.catalog(&name.catalog).await?, name.table_name());
        catalog.database(&name.database).await?;
        let in_session = self.temporary(name);
        let in_session = in_session.is_some_and(|found| found.is_declared == temporary);
        let lasting = match temporary {
            true => None,
            false => catalog.find(&table_name).await?,
        };
        match (mode, in_session, lasting) {
            (CreateMode::Replace, false, None) => Err(self.unknown(name).await),
            (_, false, None) | (CreateMode::OrReplace | CreateMode::Replace, ..) => Ok(true),
            (CreateMode::IfNotExists, ..) => Ok(false),
            (CreateMode::Create, _, Some(entry)) => {
                let (name, kind) = (table_name, entry.kind());
                Err(paimon_core::Error::from(CatalogError::EntryExists { name, kind }).into())
            }
            (CreateMode::Create, true, None) => {
                Err(NameError::TemporaryExists(name.clone()).into())
            }
        }
    }

    /// The catalog in which to make a lasting object, unless a table of the session has its place.
    pub(crate) async fn catalog_for(&self, name: &FullName) -> Result<Arc<dyn Catalog>> {
        match self.temporary(name) {
            Some(found) if !found.is_declared => {
                Err(NameError::TemporaryExists(name.clone()).into())
            }
            _ => self.catalog(&name.catalog).await,
        }
    }

    /// Keeps the object for the session, in place of one of its name and kind.
    pub(crate) fn put_temporary(&self, name: &FullName, object: Temporary) -> Result<()> {
        let temporary = &mut self.0.write().temporary;
        if let Some(old) = temporary.get(name)
            && (old.entry_kind(), old.is_declared) != (object.entry_kind(), object.is_declared)
        {
            return Err(NameError::TemporaryExists(name.clone()).into());
        }
        temporary.insert(name.clone(), object);
        Ok(())
    }

    pub async fn create_view(
        &self,
        name: &FullName,
        view: View,
        mode: CreateMode,
        temporary: bool,
    ) -> Result<()> {
        if !self.should_create(name, mode, temporary).await? {
            return Ok(());
        }
        if temporary {
            let (kind, is_declared) = (TemporaryKind::View(view), true);
            return self.put_temporary(name, Temporary { kind, is_declared });
        }
        let replace = matches!(mode, CreateMode::OrReplace | CreateMode::Replace);
        let catalog = self.catalog_for(name).await?;
        Ok(catalog
            .create_view(&name.table_name(), &view, replace)
            .await?)
    }

    /// Drops a view, or for [`EntryKind::Table`] a table of any kind.
    pub(crate) async fn remove(
        &self,
        kind: EntryKind,
        name: &FullName,
        if_exists: bool,
        temporary: bool,
    ) -> Result<()> {
        match self.temporary(name) {
            Some(found) if found.entry_kind() != kind => {
                Err(kind.mistaken(&name.table_name(), found.entry_kind()).into())
            }
            Some(found) if found.is_declared && !temporary => {
                Err(NameError::DropsTemporary(name.clone()).into())
            }
            Some(_) => {
                self.0.write().temporary.remove(name);
                Ok(())
            }
            None if temporary && if_exists => Ok(()),
            None if temporary => Err(NameError::UnknownTemporary(name.clone()).into()),
            None => match self.lasting_kind(kind, name).await? {
                Some(kind) => {
                    let catalog = self.catalog(&name.catalog).await?;
                    Ok(catalog.remove(kind, &name.table_name()).await?)
                }
                None if if_exists => Ok(()),
                None => Err(self.unknown(name).await),
            },
        }
    }

    /// Renames a view, or for [`EntryKind::Table`] a table of any kind.
    pub(crate) async fn rename(
        &self,
        kind: EntryKind,
        from: &FullName,
        to: &FullName,
    ) -> Result<()> {
        if from.catalog != to.catalog {
            return Err(NameError::AcrossCatalogs(from.clone()).into());
        }
        if let Some(found) = self.temporary(from) {
            if found.entry_kind() != kind {
                return Err(kind.mistaken(&from.table_name(), found.entry_kind()).into());
            }
            self.should_create(to, CreateMode::Create, found.is_declared)
                .await?;
            self.put_temporary(to, found)?;
            self.0.write().temporary.remove(from);
            return Ok(());
        }
        let kind = self.lasting_kind(kind, from).await?.unwrap_or(kind);
        let catalog = self.catalog_for(to).await?;
        Ok(catalog
            .rename(kind, &from.table_name(), &to.table_name())
            .await?)
    }

    /// The kind that the catalog knows a table or view by, if the name exists.
    async fn lasting_kind(&self, asked: EntryKind, name: &FullName) -> Result<Option<EntryKind>> {
        let found = self
            .catalog(&name.catalog)
            .await?
            .kind_of(&name.table_name())
            .await?;
        Ok(found.map(|found| match (asked, found) {
            (EntryKind::Table, EntryKind::External | EntryKind::Format) => found,
            _ => asked,
        }))
    }

    /// The tables and views of a database, temporary ones too.
    pub(crate) async fn entries(
        &self,
        catalog: &str,
        database: &str,
    ) -> Result<BTreeMap<String, EntryKind>> {
        let lasting = self.catalog(catalog).await?.entries(database).await;
        let mut entries = BTreeMap::from_iter(match (lasting, built_in_tables(database)) {
            (Err(_), Some(names)) => Vec::from_iter(
                names
                    .into_iter()
                    .map(|name| (name.into(), EntryKind::Table)),
            ),
            (lasting, _) => lasting?,
        });
        for (name, object) in &self.0.read().temporary {
            if name.catalog == catalog && name.database == database {
                entries.insert(name.object.clone(), object.entry_kind());
            }
        }
        Ok(entries)
    }

    pub(crate) fn forget_temporaries(&self, catalog: &str, database: &str) {
        let temporary = &mut self.0.write().temporary;
        temporary.retain(|name, _| name.catalog != catalog || name.database != database);
    }
}
