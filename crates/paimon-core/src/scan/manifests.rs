//! Replays manifests into the files that they leave live, reading only those that can matter.
//!
//! Only what an addition and its deletion have in common may be filtered here: partition and bucket.
//! A deletion need not repeat a file's statistics.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use paimon_format::{BinaryRow, FileKind, ManifestEntry, ManifestFileMeta, Snapshot};

use super::PlanCounts;
use super::buckets::BucketFilter;
use crate::metadata::net_entries;
use crate::predicate::Predicate;
use crate::{Result, Table};

const CONCURRENT_MANIFESTS: usize = 8;

/// The snapshot's files in the partitions and buckets that `predicate` allows, oldest first.
pub async fn live_files(
    table: &Table,
    snapshot: &Snapshot,
    predicate: &Predicate,
) -> Result<Vec<ManifestEntry>> {
    let manifests = table.manifests().data(snapshot).await?;
    replay(table, manifests, predicate, &mut PlanCounts::default()).await
}

/// The partitions that `predicate` allows and that have files in the latest snapshot.
pub async fn live_partitions(table: &Table, predicate: &Predicate) -> Result<BTreeSet<BinaryRow>> {
    let Some(snapshot) = table.snapshots().latest().await? else {
        return Ok(BTreeSet::new());
    };
    let files = live_files(table, &snapshot, predicate).await?.into_iter();
    Ok(files.map(|entry| entry.bucket.partition).collect())
}

pub(super) async fn replay(
    table: &Table,
    mut manifests: Vec<ManifestFileMeta>,
    predicate: &Predicate,
    counts: &mut PlanCounts,
) -> Result<Vec<ManifestEntry>> {
    let mut filter = BucketFilter::new(table, predicate)?;
    let listed = manifests.len();
    manifests.retain(|manifest| filter.may_hold(manifest));
    counts.manifests.read += manifests.len();
    counts.manifests.skipped += listed - manifests.len();

    let read = |manifest| async move { table.manifests().entries(&manifest).await };
    let mut decoded = stream::iter(manifests)
        .map(read)
        .buffered(CONCURRENT_MANIFESTS);
    let mut entries = Vec::new();
    while let Some(manifest) = decoded.try_next().await? {
        for entry in manifest.iter() {
            if filter.allows(entry)? {
                entries.push(entry.clone());
            }
        }
    }
    counts.buckets.skipped += filter.skipped_buckets();
    if entries.iter().all(|entry| entry.kind == FileKind::Add) {
        return Ok(entries);
    }
    let live = net_entries(&entries).filter(|entry| entry.kind == FileKind::Add);
    Ok(live.cloned().collect())
}
