//! The files and rows that a write finds in the table.

use std::collections::BTreeMap;
use std::sync::Arc;

use paimon_format::{
    BucketId, DELETION_VECTORS_INDEX, DataFileMeta, Field, IndexFileMeta, Snapshot,
};

use super::{WriteKind, kept_indexes};
use crate::commit::{FileChanges, Partitions};
use crate::data_file::BATCH_ROWS;
use crate::metadata::net_entries;
use crate::predicate::Predicate;
use crate::read::{Layout, ReadRequest, read_split};
use crate::scan::{Levels, Scan, Split, Version};
use crate::{BatchStream, Result, Table};

#[derive(Default)]
pub(super) struct Stored(pub BTreeMap<BucketId, StoredBucket>);

#[derive(Clone, Default)]
pub(super) struct StoredBucket {
    pub files: Vec<Arc<DataFileMeta>>,
    pub deletion_vectors: Vec<IndexFileMeta>,
}

impl Stored {
    /// What `partitions` hold at `snapshot`, unless the write replaces them.
    pub async fn load(
        table: &Table,
        snapshot: Option<&Snapshot>,
        kind: &WriteKind,
        partitions: &Partitions,
    ) -> Result<Self> {
        let mut buckets = BTreeMap::<_, StoredBucket>::new();
        let Some(snapshot) = snapshot else {
            return Ok(Self(buckets));
        };
        let manifests = table.manifests().data(snapshot).await?;
        for entry in net_entries(&partitions.entries(table, &manifests).await?) {
            if !kind.replaces(table, &entry.bucket.partition)? {
                let bucket = buckets.entry(entry.bucket.clone()).or_default();
                bucket.files.push(entry.file.clone());
            }
        }
        for entry in kept_indexes(table, Some(snapshot), kind).await? {
            if entry.file.index_type == DELETION_VECTORS_INDEX {
                let bucket = buckets.entry(entry.bucket).or_default();
                bucket.deletion_vectors.push(entry.file);
            }
        }
        Ok(Self(buckets))
    }

    pub fn bucket(&self, id: &BucketId) -> StoredBucket {
        self.0.get(id).cloned().unwrap_or_default()
    }

    /// The lowest number that makes a row newer than all that the bucket has.
    pub fn next_sequence_number(&self, id: &BucketId) -> i64 {
        let files = self.0.get(id).into_iter().flat_map(|bucket| &bucket.files);
        let after = files.map(|file| file.max_sequence_number.saturating_add(1));
        after.max().unwrap_or(0).max(0)
    }
}

impl StoredBucket {
    pub fn after(mut self, changes: &FileChanges) -> Self {
        self.files.retain(|file| !changes.removed.contains(file));
        self.files.extend(changes.added.iter().cloned());
        let vectors = &mut self.deletion_vectors;
        vectors.retain(|file| !changes.removed_indexes.contains(file));
        vectors.extend(changes.added_indexes.iter().cloned());
        vectors.retain(|file| file.index_type == DELETION_VECTORS_INDEX);
        self
    }
}

/// The splits of some partitions, with the rows that await compaction at level 0.
pub(super) async fn all_splits(
    table: &Table,
    snapshot: Option<&Snapshot>,
    partitions: &Predicate,
) -> Result<Vec<Split>> {
    let scan = Scan {
        table: table.clone(),
        version: snapshot.map_or(Version::Empty, |it| Version::Snapshot(Box::new(it.clone()))),
        levels: Levels::All,
    };
    Ok(scan.plan(partitions).await?.splits)
}

pub(super) fn read_rows(table: &Table, split: &Split, fields: &[Field]) -> Result<BatchStream> {
    let request = ReadRequest {
        layout: Layout::Rows,
        fields: fields.to_vec(),
        predicate: Predicate::TRUE,
        filters: Vec::new(),
        batch_size: BATCH_ROWS,
        counts: Arc::default(),
    };
    read_split(table, split, request)
}

pub(super) fn partitions_of<'a>(buckets: impl Iterator<Item = &'a BucketId>) -> Partitions {
    Partitions::Listed(buckets.map(|bucket| bucket.partition.clone()).collect())
}
