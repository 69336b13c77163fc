//! One statement's write, divided among processes.
//!
//! Each starts the same write on the same base, takes some of the rows, and turns them into a
//! [`Share`] of files. One process commits all shares at once. It does not hold the rows, so it
//! can repair no conflict: the shares must then be written again.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Int8Array, RecordBatch};
use paimon_format::BucketId;
use serde::{Deserialize, Serialize};

use super::flush::number_files;
use super::publish::Publisher;
use super::routing::Buckets;
use super::stored::Stored;
use super::{Lane, TableWrite, WriteError, WriteKind, Written};
use crate::Result;
use crate::commit::{BucketChange, Partitions};

/// Files that are written and not committed.
#[derive(Serialize, Deserialize)]
pub struct Share {
    /// Each with how many of its added files, which are the last, hold new rows.
    changes: Vec<(BucketChange, usize)>,
    /// An overwrite across partitions learns what it replaces only from its rows.
    kind: WriteKind,
    is_compacted: bool,
}

impl TableWrite {
    /// Groups the rows of a batch so that all rows of a group must go to one share. A group is a
    /// bucket where its rows alone tell it, and otherwise a partition or the whole table.
    pub async fn groups(
        &self,
        batch: &RecordBatch,
        kinds: Option<&Int8Array>,
    ) -> Result<Vec<(BucketId, Vec<u32>)>> {
        let batch = RecordBatch::try_new(batch.schema(), self.rules.filled(batch, kinds)?)?;
        if !matches!(self.router.buckets, Buckets::Dynamic { .. }) {
            return self.router.route(&batch).await;
        }
        let partitions = self.router.partitions(&batch)?.into_iter();
        let bucket = 0;
        Ok(Vec::from_iter(partitions.map(|(partition, rows)| {
            (BucketId { partition, bucket }, rows)
        })))
    }

    /// How many [`Self::groups`] there can be, unless that depends on the rows.
    pub fn most_groups(&self) -> Option<usize> {
        let buckets = self.router.total_buckets(&Default::default());
        match &self.router.buckets {
            Buckets::CrossPartition => Some(1),
            _ if !self.table.schema().partition_keys.is_empty() => None,
            _ => Some(buckets.max(1) as usize),
        }
    }

    /// The bucket of each of the base's data files, by its name.
    pub async fn buckets_of_files(&self) -> Result<HashMap<String, BucketId>> {
        let (base, all) = (self.base.as_ref(), Partitions::ALL);
        let stored = Stored::load(&self.table, base, &self.kind, &all).await?;
        let mut buckets = HashMap::new();
        for (id, bucket) in stored.0 {
            buckets.extend((bucket.files.iter()).map(|file| (file.file_name.clone(), id.clone())));
        }
        Ok(buckets)
    }

    /// Fails with a conflict if no share could be committed.
    pub async fn check_base(self: &Arc<Self>) -> Result<()> {
        let publisher = Publisher::new(self, Vec::new()).await?;
        publisher.check_columns_are_known().await
    }

    /// Writes the rows of `lanes`, and gives the files up.
    ///
    /// Only a share that `owns_buckets` compacts them. An append table's shares may add to the
    /// same bucket, but no two may delete from it.
    pub async fn share(self: &Arc<Self>, lanes: Vec<Lane>, owns_buckets: bool) -> Result<Share> {
        let mut publisher = Publisher::new(self, lanes).await?;
        let unrouted = publisher.begin().await?;
        publisher.repair(&unrouted).await?;
        let changes = publisher.changes(owns_buckets).await?;
        let counted = changes.into_iter().map(|change| {
            let flushed = publisher.flushed.get(&change.bucket);
            (change, flushed.map_or(0, |files| files.added.len()))
        });
        self.uncommitted.release();
        Ok(Share {
            changes: counted.collect(),
            kind: publisher.kind,
            is_compacted: owns_buckets,
        })
    }

    /// Commits the shares, of which the later have the later rows, or else removes their files.
    pub async fn commit_shares(self: &Arc<Self>, shares: Vec<Share>) -> Result<Written> {
        let changes = shares.iter().flat_map(|share| &share.changes);
        (self.uncommitted).restore(changes.map(|(change, _)| change.clone()).collect());
        let committed = async {
            let mut publisher = Publisher::new(self, Vec::new()).await?;
            let is_compacted = shares.iter().all(|share| share.is_compacted);
            if let Some(share) = shares.first() {
                publisher.kind = share.kind.clone();
            }
            let changes = self.joined(shares)?;
            let committed = publisher.publish(&changes).await?;
            self.conclude(committed, &changes, is_compacted).await
        };
        let written = committed.await;
        if written.is_err() {
            self.abort().await;
        }
        written
    }

    fn joined(&self, shares: Vec<Share>) -> Result<Vec<BucketChange>> {
        let mut buckets = BTreeMap::new();
        for share in shares {
            for (mut change, new) in share.changes {
                let added = &mut change.append.added;
                let new = added.split_off(added.len().saturating_sub(new));
                let (whole, all_new) = match buckets.entry(change.bucket.clone()) {
                    Entry::Vacant(entry) => {
                        entry.insert((change, new));
                        continue;
                    }
                    Entry::Occupied(entry) => entry.into_mut(),
                };
                if share.is_compacted || !(whole.append.is_empty() || change.append.is_empty()) {
                    let table = self.table.name().clone();
                    return Err(WriteError::SharedBucket { table }.into());
                }
                if whole.append.is_empty() {
                    whole.append = change.append;
                }
                // Every share has numbered its files from the same start.
                let mut new = Vec::from_iter(new.into_iter().map(Arc::unwrap_or_clone));
                if let Some(last) = all_new.last() {
                    number_files(&mut new, last.max_sequence_number.saturating_add(1));
                }
                all_new.extend(new.into_iter().map(Arc::new));
            }
        }
        let changes = buckets.into_values().map(|(mut change, new)| {
            change.append.added.extend(new);
            change
        });
        Ok(changes.collect())
    }
}
