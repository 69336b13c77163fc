//! A new table that is dropped again unless it is kept, even if its statement is cancelled.
//!
//! One that is to replace another is made under a name of its own, so that the old table can still
//! be read, and is untouched if anything fails.

use std::sync::Arc;

use flink_sql::ast::CreateMode;
use paimon_core::catalog::{Catalog, EntryKind};
use paimon_core::{Result, Table, TableName};
use paimon_format::TableSchema;

pub(super) struct Pending {
    catalog: Arc<dyn Catalog>,
    table: Table,
    replaces: Option<(EntryKind, TableName)>,
    is_settled: bool,
}

impl Pending {
    pub(super) async fn create(
        catalog: Arc<dyn Catalog>,
        mut name: TableName,
        schema: TableSchema,
        mode: CreateMode,
    ) -> Result<Self> {
        let mut replaces = None;
        if matches!(mode, CreateMode::OrReplace | CreateMode::Replace)
            && let Some(kind) = catalog.kind_of(&name).await?
        {
            if kind == EntryKind::View {
                return Err(EntryKind::Table.mistaken(&name, kind));
            }
            replaces = Some((kind, name.clone()));
            name.table = format!("replacement_{}", catalog.environment().new_uuid().simple());
        }
        // Each step is a task of its own, so that a cancel can't leave it half done.
        let create = tokio::spawn(async move {
            Ok(Self {
                table: catalog.create_table(&name, schema).await?,
                catalog,
                replaces,
                is_settled: false,
            })
        });
        create.await?
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    pub(super) async fn keep(mut self) -> Result<()> {
        self.is_settled = true;
        let Some((kind, name)) = self.replaces.take() else {
            return Ok(());
        };
        let swap =
            tokio::spawn(async move { self.catalog.replace(kind, &name, self.table.name()).await });
        swap.await?
    }

    pub(super) async fn abandon(mut self) -> Result<()> {
        self.is_settled = true;
        tokio::spawn(self.removal()).await?
    }

    /// A table under its own name stays if it has a commit, which may be another writer's.
    fn removal(&self) -> impl Future<Output = Result<()>> + use<> {
        let (catalog, table) = (self.catalog.clone(), self.table.clone());
        let is_replacement = self.replaces.is_some();
        async move {
            if !is_replacement && table.snapshots().latest_id().await?.is_some() {
                return Ok(());
            }
            catalog.remove(EntryKind::Table, table.name()).await
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !self.is_settled
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.removal());
        }
    }
}
