//! The changes that go into one snapshot, and the partitions that they replace.

use std::collections::BTreeSet;
use std::sync::Arc;

use paimon_format::{
    BinaryRow, BucketId, CommitKind, DELETION_VECTORS_INDEX, DataFileMeta, FileKind, ManifestEntry,
    Snapshot,
};
use serde::{Deserialize, Serialize};

use super::partitions::Partitions;
use super::{BucketChange, CommitError, FileChanges};
use crate::metrics::CommitStep;
use crate::predicate::Predicate;
use crate::{Result, Table};

/// Which partitions a commit empties before it adds its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Overwrite {
    /// Those that match a predicate on partition columns. [`Predicate::TRUE`] is the whole table.
    Matching(Predicate),
    Partitions(BTreeSet<BinaryRow>),
    /// Those that get files, or the whole of an unpartitioned table.
    Written,
}

#[derive(Debug)]
pub(super) struct Step<'a> {
    pub kind: CommitKind,
    pub buckets: Vec<BucketStep<'a>>,
    pub emptied: Partitions,
}

#[derive(Debug)]
pub(super) struct BucketStep<'a> {
    pub id: &'a BucketId,
    pub total_buckets: i32,
    pub files: &'a FileChanges,
}

impl<'a> Step<'a> {
    /// A step that changes no file.
    pub fn empty(kind: CommitKind) -> Self {
        Self {
            kind,
            buckets: Vec::new(),
            emptied: Partitions::Listed(BTreeSet::new()),
        }
    }

    pub fn append(changes: &'a [BucketChange]) -> Self {
        let mut step = Self::of(CommitKind::Append, changes, |change| &change.append);
        // Streaming readers take the files of an APPEND snapshot for new rows.
        if step.buckets.iter().any(BucketStep::removes_rows) {
            step.kind = CommitKind::Overwrite;
        }
        step
    }

    pub fn compact(changes: &'a [BucketChange]) -> Self {
        Self::of(CommitKind::Compact, changes, |change| &change.compact)
    }

    pub fn overwrite(table: &Table, changes: &'a [BucketChange], what: &Overwrite) -> Result<Self> {
        let mut step = Self::of(CommitKind::Overwrite, changes, |change| &change.append);
        let fields = table.schema().partition_fields();
        step.emptied = match what {
            Overwrite::Matching(predicate) => {
                let as_it_is = predicate.restricted_to(&table.schema().fields);
                if predicate.restricted_to(&fields) != as_it_is {
                    let table = table.name().clone();
                    return Err(CommitError::NotByPartition { table }.into());
                }
                Partitions::Matching(predicate.clone())
            }
            Overwrite::Partitions(listed) => Partitions::Listed(listed.clone()),
            Overwrite::Written if fields.is_empty() => Partitions::ALL,
            Overwrite::Written => step.partitions(),
        };
        Ok(step)
    }

    fn of(
        kind: CommitKind,
        changes: &'a [BucketChange],
        half: fn(&BucketChange) -> &FileChanges,
    ) -> Self {
        let buckets = changes.iter().map(|change| BucketStep {
            id: &change.bucket,
            total_buckets: change.total_buckets,
            files: half(change),
        });
        Self {
            buckets: buckets.filter(|step| !step.files.is_empty()).collect(),
            ..Self::empty(kind)
        }
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty() && self.emptied.is_none()
    }

    /// `earlier` is the step of the same commit that was published before.
    pub fn measured<'s>(
        &'s self,
        earlier: Option<&'s Step<'_>>,
        snapshot: &'s Snapshot,
        attempts: u32,
    ) -> CommitStep<'s> {
        let files = || self.buckets.iter().map(|step| step.files);
        let mut buckets = Vec::from_iter(self.buckets.iter().map(|step| step.id));
        buckets.extend(
            earlier
                .into_iter()
                .flat_map(|it| &it.buckets)
                .map(|step| step.id),
        );
        CommitStep {
            snapshot,
            is_second: earlier.is_some(),
            attempts,
            buckets,
            added: files().flat_map(|it| &it.added).collect(),
            removed: files().flat_map(|it| &it.removed).collect(),
            changelog: files().flat_map(|it| &it.changelog).collect(),
        }
    }

    /// The partitions of the changed buckets.
    pub fn partitions(&self) -> Partitions {
        let partitions = self.buckets.iter().map(|step| step.id.partition.clone());
        Partitions::Listed(partitions.collect())
    }
}

impl<'a> BucketStep<'a> {
    pub fn changes_deletion_vectors(&self) -> bool {
        let mut indexes = (self.files.added_indexes.iter()).chain(&self.files.removed_indexes);
        indexes.any(|file| file.index_type == DELETION_VECTORS_INDEX)
    }

    pub fn removes_rows(&self) -> bool {
        !self.files.removed.is_empty() || self.changes_deletion_vectors()
    }

    /// Whether a file is replaced by itself with other indexes, and so may regain an old identity.
    pub fn reindexes(&self) -> bool {
        let place = |file: &'a Arc<DataFileMeta>| (&file.file_name, file.level);
        let removed: BTreeSet<_> = self.files.removed.iter().map(place).collect();
        (self.files.added.iter()).any(|file| removed.contains(&place(file)))
    }

    pub fn entries(
        &self,
        kind: FileKind,
        files: &[Arc<DataFileMeta>],
    ) -> impl Iterator<Item = ManifestEntry> {
        files.iter().map(move |file| ManifestEntry {
            kind,
            bucket: self.id.clone(),
            total_buckets: self.total_buckets,
            file: file.clone(),
        })
    }
}
