//! The kinds of upkeep: how much of each is due, and doing it.

use paimon_format::BucketMode;
use paimon_format::options::CLUSTERING_INCREMENTAL;

use super::Upkeep;
use crate::compact::{Effort, TableCompaction, due_files};
use crate::maintenance::{self, ORPHAN_AGE, millis_ago};
use crate::predicate::Predicate;
use crate::storage::{FileInfo, Location};
use crate::write::place_postponed;
use crate::{Result, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    PartitionExpiry,
    Compaction,
    /// What compaction is for a table with `clustering.incremental`.
    Clustering,
    SnapshotExpiry,
    OrphanCleaning,
}

impl Task {
    /// No partition is compacted just before it goes, and expiry frees what the others replace.
    pub(super) const IN_ORDER: [Self; 4] = [
        Self::PartitionExpiry,
        Self::Compaction,
        Self::SnapshotExpiry,
        Self::OrphanCleaning,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::PartitionExpiry => "expire partitions",
            Self::Compaction => "compact files",
            Self::Clustering => "cluster files",
            Self::SnapshotExpiry => "expire snapshots",
            Self::OrphanCleaning => "remove orphan files",
        }
    }

    pub(super) fn as_done_to(self, table: &Table) -> Self {
        match (self, table.options().read(&CLUSTERING_INCREMENTAL)) {
            (Self::Compaction, Ok(true)) => Self::Clustering,
            _ => self,
        }
    }

    /// Changes nothing.
    pub(super) async fn due(self, table: &Table) -> Result<usize> {
        match self {
            Self::PartitionExpiry => maintenance::due_partitions(table).await,
            Self::Compaction | Self::Clustering => due_files(table).await,
            Self::SnapshotExpiry => maintenance::due_snapshots(table).await,
            Self::OrphanCleaning => Ok(orphans(table).await?.len()),
        }
    }

    /// Tells how much there was to do.
    pub(super) async fn run(self, table: &Table, upkeep: &Upkeep) -> Result<usize> {
        match self {
            Self::PartitionExpiry => maintenance::expire_due_partitions(table).await,
            Self::Compaction | Self::Clustering => compact(table, upkeep).await,
            Self::SnapshotExpiry => maintenance::expire_due_snapshots(table).await,
            Self::OrphanCleaning => {
                let files = Vec::from_iter(orphans(table).await?.into_iter().map(|it| it.location));
                let count = files.len();
                Location::delete_all(files).await.map(|()| count)
            }
        }
    }
}

async fn compact(table: &Table, upkeep: &Upkeep) -> Result<usize> {
    let due = due_files(table).await?;
    if due == 0 {
        return Ok(0);
    }
    if table.schema().bucket_mode()? == BucketMode::Postpone {
        place_postponed(
            table,
            &Predicate::TRUE,
            table.environment().memory().clone(),
        )
        .await?;
    }
    let compaction = TableCompaction {
        effort: Some(Effort::AsNeeded),
        ..TableCompaction::default()
    };
    compaction.run(table, &upkeep.sorter).await?;
    Ok(due)
}

async fn orphans(table: &Table) -> Result<Vec<FileInfo>> {
    maintenance::find_orphans(table, millis_ago(table, ORPHAN_AGE)).await
}
