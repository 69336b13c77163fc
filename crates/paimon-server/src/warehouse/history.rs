//! Commits, and the index that follows them.
//!
//! The snapshot's file is the commit: creating it is the one atomic step, and the store takes no
//! part in it. Whatever reads the index first brings it up to the files. So it does no harm if a
//! server dies between the two, or if a writer goes round the server.

use std::time::Instant;

use paimon_catalogs::rest::protocol::{CommitRequest, PartitionStatistics};
use paimon_core::catalog::{CatalogError, open_table_at};
use paimon_core::metrics::record_publication;
use paimon_core::predicate::Predicate;
use paimon_core::scan::live_files;
use paimon_core::{MAIN_BRANCH, Table, commit};
use paimon_format::{Snapshot, TableSchema};

use super::{Warehouse, unknown_entry};
use crate::store::{Advance, Entry, Head, History, Kind, Store};
use crate::{Error, Result};

/// Beyond this many commits, counting the live files is cheaper than adding up the changes.
const MAX_STEPS: usize = 32;
const ATTEMPTS: usize = 5;

/// One branch of a Paimon table, as its files are now.
pub(crate) struct Branch<'a> {
    pub table: Table,
    id: String,
    store: &'a Store,
}

impl Warehouse {
    pub(crate) async fn branch(&self, entry: &Entry, name: &str) -> Result<Branch<'_>> {
        if entry.kind != Kind::Paimon {
            let reason = format!(
                "`{}` is a table of plain files, which has no history",
                entry.name
            );
            return Err(Error::Invalid(reason));
        }
        let folder = self.folder(&entry.folder).await?;
        let table = open_table_at(&self.environment, &entry.name, folder.clone()).await?;
        let mut table = table.ok_or_else(|| CatalogError::NoTableAt(folder.to_string()))?;
        // A stored `branch` option is for the client to obey.
        table = table.on_branch(MAIN_BRANCH);
        if name != MAIN_BRANCH {
            table = table.branches().open(name).await?;
        }
        Ok(Branch {
            table,
            id: entry.id.clone(),
            store: &self.store,
        })
    }
}

impl Branch<'_> {
    pub(crate) fn index(&self) -> History<'_> {
        self.store.history(&self.id, self.table.branch())
    }

    /// Drops the index of another branch, which is gone.
    pub(crate) async fn forget(&self, branch: &str) -> Result<()> {
        self.store.history(&self.id, branch).forget().await
    }

    /// Gives the latest schema.
    pub(super) async fn index_schemas(&self) -> Result<TableSchema> {
        let latest = TableSchema::clone(self.table.schema());
        if self.index().latest_schema().await?.as_ref() != Some(&latest) {
            self.index()
                .set_schemas(self.table.schemas().all().await?)
                .await?;
        }
        Ok(latest)
    }

    /// False if the snapshot does not follow the latest. True again if it is repeated.
    pub(crate) async fn commit(&self, request: CommitRequest) -> Result<bool> {
        let (table, snapshot) = (&self.table, &request.snapshot);
        if request.table_id.is_some_and(|id| id != self.id) {
            return Err(unknown_entry(table.name()));
        }
        let (snapshots, started) = (table.snapshots(), Instant::now());
        let parent = snapshots.latest().await?;
        if snapshot.id != parent.as_ref().map_or(1, |it| it.id.saturating_add(1)) {
            return self.has_landed(snapshot).await;
        }
        let base = request.base_snapshot_uuid.as_ref();
        if base.is_some() && base != parent.as_ref().and_then(|it| it.uuid.as_ref()) {
            return Ok(false);
        }
        self.check_complete(snapshot).await?;
        if !commit::publish(table, parent.as_ref(), snapshot).await? {
            return Ok(false);
        }
        // If the table was dropped meanwhile, its folder may already be another's.
        if self.store.entry_by_id(&self.id).await?.is_none() {
            if snapshots
                .find(snapshot.id)
                .await?
                .is_some_and(|it| it.is_same_commit(snapshot))
            {
                snapshots.location(snapshot.id).delete().await?;
            }
            return Err(unknown_entry(table.name()));
        }
        record_publication(table, snapshot, started.elapsed());
        self.try_catch_up().await;
        Ok(true)
    }

    async fn has_landed(&self, snapshot: &Snapshot) -> Result<bool> {
        let snapshots = self.table.snapshots();
        Ok(match snapshots.find(snapshot.id).await? {
            Some(found) => found.is_same_commit(snapshot),
            // It may have expired since.
            None => {
                snapshots
                    .earliest()
                    .await?
                    .and_then(|it| it.descends_from(snapshot))
                    == Some(true)
            }
        })
    }

    /// Refuses a snapshot that would leave the table unreadable.
    async fn check_complete(&self, snapshot: &Snapshot) -> Result<()> {
        let invalid = |cause: String| {
            Error::Invalid(format!(
                "snapshot {} can't be committed: {cause}",
                snapshot.id
            ))
        };
        if snapshot.version > Some(Snapshot::VERSION) {
            return Err(invalid(
                "its version is newer than this server reads".into(),
            ));
        }
        let manifests = self.table.manifests();
        let read = async {
            self.table.schemas().get(snapshot.schema_id).await?;
            manifests.data(snapshot).await?;
            manifests.changelog(snapshot).await?;
            manifests.index_entries(snapshot).await.map(drop)
        };
        read.await
            .map_err(|cause: paimon_core::Error| invalid(cause.to_string()))
    }

    /// For callers whose answer does not depend on the index.
    pub(crate) async fn try_catch_up(&self) {
        if let Err(error) = self.catch_up().await {
            tracing::warn!(%error, table = %self.table.name(), "the index lags behind the files");
        }
    }

    /// Brings the index up to a snapshot that was the latest during this call.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        let mut wanted = None;
        for attempt in 1.. {
            // In this order, so that the head is never taken back to an older reading of the files.
            let head = self.index().head().await?;
            let latest = self.table.snapshots().latest().await?;
            let to = Head::of(latest.as_ref());
            let first_seen = *wanted.get_or_insert(to.0);
            if head == to || (attempt > 1 && (first_seen..to.0).contains(&head.0)) {
                break;
            }
            match self.advance(head, latest).await {
                Ok(advance) => {
                    if self.index().advance(advance).await? {
                        break;
                    }
                }
                // An expiry took what was being read.
                Err(error) if error.is_not_found() && attempt < ATTEMPTS => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    async fn advance(&self, from: Head, latest: Option<Snapshot>) -> paimon_core::Result<Advance> {
        let (table, to) = (&self.table, Head::of(latest.as_ref()));
        let history = table.snapshots();
        let replaces = from.0 >= to.0 || Head::of(history.find(from.0).await?.as_ref()) != from;
        let earliest = history.earliest_id().await?.unwrap_or_default();
        let first = if replaces { earliest } else { from.0 + 1 };
        let steps = to.0 - first + 1;
        let ids = match usize::try_from(steps) {
            Ok(..=MAX_STEPS) => Vec::from_iter(first..=to.0),
            _ => Vec::from_iter(
                history
                    .ids()
                    .await?
                    .into_iter()
                    .filter(|id| (first..=to.0).contains(id)),
            ),
        };
        let snapshots = history.find_each(ids).await?;
        let recounts = replaces || snapshots.len() > MAX_STEPS || snapshots.len() as i64 != steps;
        let mut partitions = Vec::new();
        if !recounts {
            for snapshot in &snapshots {
                partitions.extend(PartitionStatistics::of_commit(table, snapshot).await?);
            }
        } else if let Some(latest) = &latest {
            let files = live_files(table, latest, &Predicate::TRUE).await?;
            partitions = PartitionStatistics::of_entries(table, &files)?;
        }
        let kept_from = if replaces { i64::MAX } else { earliest };
        Ok(Advance {
            from,
            to,
            kept_from,
            snapshots,
            recounts,
            partitions,
        })
    }
}
