//! The `commit` group. A commit has up to two snapshots, and its figures are their sums.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use paimon_format::{BucketId, CommitKind, DataFileMeta, Snapshot};

use super::{Recorded, millis, record};
use crate::Table;

const GROUP: &str = "commit";

type Files<'a> = Vec<&'a Arc<DataFileMeta>>;

/// One snapshot that was published.
pub(crate) struct CommitStep<'a> {
    pub snapshot: &'a Snapshot,
    /// Whether it is the compaction that follows the snapshot of the same commit's rows.
    pub is_second: bool,
    pub attempts: u32,
    /// Those of the whole commit so far.
    pub buckets: Vec<&'a BucketId>,
    pub added: Files<'a>,
    pub removed: Files<'a>,
    pub changelog: Files<'a>,
}

impl CommitStep<'_> {
    pub fn record(&self, table: &Table, took: Duration) {
        let rows = |files: &Files| files.iter().map(|it| it.row_count as f64).sum::<f64>();
        let bytes = |files: &Files| files.iter().map(|it| it.file_size as f64).sum::<f64>();
        let (added, removed) = (self.added.len() as f64, self.removed.len() as f64);
        let (files, logs) = (added + removed, self.changelog.len() as f64);
        let (records, logged) = (
            rows(&self.added) + rows(&self.removed),
            rows(&self.changelog),
        );
        let compacts = self.snapshot.commit_kind == CommitKind::Compact;
        let appended = |value| if compacts { 0.0 } else { value };
        let compacted = |value| if compacts { value } else { 0.0 };
        let parts = [
            ("lastCommitAttempts", self.attempts.into()),
            ("lastGeneratedSnapshots", 1.0),
            ("lastTableFilesAdded", added),
            ("lastTableFilesDeleted", removed),
            ("lastTableFilesAppended", appended(files)),
            ("lastTableFilesCommitCompacted", compacted(files)),
            ("lastChangelogFilesAppended", appended(logs)),
            ("lastChangelogFileCommitCompacted", compacted(logs)),
            ("lastDeltaRecordsAppended", appended(records)),
            ("lastDeltaRecordsCommitCompacted", compacted(records)),
            ("lastChangelogRecordsAppended", appended(logged)),
            ("lastChangelogRecordsCommitCompacted", compacted(logged)),
            (
                "lastCompactionInputFileSize",
                compacted(bytes(&self.removed)),
            ),
            (
                "lastCompactionOutputFileSize",
                compacted(bytes(&self.added)),
            ),
        ];
        let buckets = self.buckets.iter().unique().count();
        let partitions = self.buckets.iter().unique_by(|it| &it.partition).count();
        record(table, |recorded| {
            conclude(recorded, self.snapshot, took, self.is_second);
            for (name, part) in parts {
                *recorded.gauge(GROUP, name) += part;
            }
            *recorded.gauge(GROUP, "lastBucketsWritten") = buckets as f64;
            *recorded.gauge(GROUP, "lastPartitionsWritten") = partitions as f64;
        });
    }
}

/// For a server that publishes a snapshot whose files a client has written.
pub fn record_publication(table: &Table, snapshot: &Snapshot, took: Duration) {
    record(table, |recorded| conclude(recorded, snapshot, took, false));
}

fn conclude(recorded: &mut Recorded, snapshot: &Snapshot, took: Duration, is_second: bool) {
    if is_second {
        (recorded.histogram(GROUP, "commitDuration")).extend_last(millis(took));
    } else {
        recorded.gauges.retain(|(group, _), _| *group != GROUP);
        (recorded.histogram(GROUP, "commitDuration")).observe(millis(took));
    }
    *recorded.gauge(GROUP, "lastCommitDuration") += millis(took);
    *recorded.gauge(GROUP, "lastCommittedSnapshotId") = snapshot.id as f64;
}
