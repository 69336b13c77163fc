//! Messages about a table's snapshots, partitions, tags, branches and consumers.

use std::collections::BTreeMap;
use std::time::Duration;

use paimon_core::{Result, Table};
use paimon_format::{FileKind, ManifestEntry, Options, Snapshot};
use serde::{Deserialize, Serialize};

use super::messages;

messages! {
    CommitRequest {
        table_id: Option<String>,
        base_snapshot_uuid: Option<String>,
        snapshot: Snapshot,
        /// What the commit adds to each partition that it touches.
        #[serde(default)]
        statistics: Vec<PartitionStatistics>,
    }

    CommitResponse { success: bool }

    #[derive(Copy, Default)]
    #[serde(default)]
    Totals {
        record_count: i64,
        file_size_in_bytes: i64,
        file_count: i64,
        last_file_creation_time: i64,
    }

    PartitionStatistics {
        #[serde(default)]
        spec: Options,
        #[serde(flatten)]
        totals: Totals,
        #[serde(default)]
        total_buckets: i32,
    }

    Partition {
        #[serde(flatten)]
        statistics: PartitionStatistics,
        done: bool,
    }

    PartitionsRequest { specs: Vec<Options> }

    TableSnapshot {
        snapshot: Snapshot,
        #[serde(flatten)]
        totals: Totals,
    }

    LatestSnapshotResponse { snapshot: Option<TableSnapshot> }

    VersionResponse { snapshot: Snapshot }

    RollbackRequest {
        instant: Instant,
        /// The rollback fails unless this is the latest snapshot.
        from_snapshot: Option<i64>,
    }

    CreateBranchRequest { branch: String, from_tag: Option<String> }

    RenameBranchRequest { to_branch: String }

    ForwardBranchRequest { branch: String }

    CreateTagRequest {
        tag_name: String,
        snapshot_id: Option<i64>,
        time_retained: Option<String>,
        ignore_if_exists: Option<bool>,
    }

    GetTagResponse {
        tag_name: String,
        snapshot: Snapshot,
        tag_create_time: Option<i64>,
        tag_time_retained: Option<String>,
    }

    ConsumerInfo { consumer_id: String, next_snapshot: i64 }

    /// Without a snapshot, the consumer is deleted.
    ResetConsumerRequest { consumer_id: String, next_snapshot_id: Option<i64> }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Instant {
    Snapshot { snapshot_id: i64 },
    Tag { tag_name: String },
}

pub fn spell_duration(duration: Duration) -> String {
    format!("{} ms", duration.as_millis())
}

impl Totals {
    pub fn add(&mut self, other: Self) {
        self.record_count = self.record_count.saturating_add(other.record_count);
        self.file_size_in_bytes =
            (self.file_size_in_bytes).saturating_add(other.file_size_in_bytes);
        self.file_count = self.file_count.saturating_add(other.file_count);
        self.last_file_creation_time =
            (self.last_file_creation_time).max(other.last_file_creation_time);
    }
}

impl PartitionStatistics {
    /// What one commit adds to each partition. Files that it deletes count as negative.
    pub async fn of_commit(table: &Table, snapshot: &Snapshot) -> Result<Vec<Self>> {
        let manifests = table.manifests().delta(snapshot).await?;
        Self::of_entries(table, &table.manifests().all_entries(&manifests).await?)
    }

    pub fn of_entries(table: &Table, entries: &[ManifestEntry]) -> Result<Vec<Self>> {
        let mut partitions = BTreeMap::<_, (Totals, i32)>::new();
        for entry in entries {
            let sign = if entry.kind == FileKind::Add { 1 } else { -1 };
            let signed = |count: u64| sign * i64::try_from(count).unwrap_or(i64::MAX);
            let (totals, buckets) = partitions.entry(&entry.bucket.partition).or_default();
            totals.add(Totals {
                record_count: signed(entry.file.row_count),
                file_size_in_bytes: signed(entry.file.file_size),
                file_count: sign,
                last_file_creation_time: entry.file.creation_time_millis.unwrap_or_default(),
            });
            *buckets = entry.total_buckets;
        }
        let mut statistics = Vec::new();
        for (partition, (totals, total_buckets)) in partitions {
            statistics.push(Self {
                spec: table.partition_spec(partition)?,
                totals,
                total_buckets,
            });
        }
        Ok(statistics)
    }
}
