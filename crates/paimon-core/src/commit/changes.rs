//! What a statement did to the files of one bucket.

use std::sync::Arc;

use paimon_format::{BucketId, DataFileMeta, IndexFileMeta};
use serde::{Deserialize, Serialize};

use crate::storage::Location;
use crate::{Result, Table};

/// One step of change to a bucket. A file that only moves to another level is removed and added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileChanges {
    pub removed: Vec<Arc<DataFileMeta>>,
    pub added: Vec<Arc<DataFileMeta>>,
    pub changelog: Vec<Arc<DataFileMeta>>,
    /// An index file is never replaced implicitly: list the old one here.
    pub removed_indexes: Vec<IndexFileMeta>,
    pub added_indexes: Vec<IndexFileMeta>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BucketChange {
    pub bucket: BucketId,
    /// The partition's number of buckets, or -1 or -2 as in the `bucket` option.
    pub total_buckets: i32,
    /// The change of rows.
    pub append: FileChanges,
    /// A rewrite that keeps the rows, of the files as they are after `append`.
    pub compact: FileChanges,
}

impl FileChanges {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty()
            && self.added.is_empty()
            && self.changelog.is_empty()
            && self.removed_indexes.is_empty()
            && self.added_indexes.is_empty()
    }

    /// Extends this step by the one after it. Returns, as additions to [`Self::discard`], the
    /// files that this step wrote and the next made needless.
    #[must_use]
    pub fn then(&mut self, next: Self) -> Self {
        let mut needless = Self::default();
        for file in next.removed {
            match self.added.iter().position(|added| *added == file) {
                Some(index) => needless.added.push(self.added.remove(index)),
                None => self.removed.push(file),
            }
        }
        for file in next.removed_indexes {
            match self.added_indexes.iter().position(|added| *added == file) {
                Some(index) => (needless.added_indexes).push(self.added_indexes.remove(index)),
                None => self.removed_indexes.push(file),
            }
        }
        self.added.extend(next.added);
        self.changelog.extend(next.changelog);
        self.added_indexes.extend(next.added_indexes);
        // A file that changed level lives on under the same name.
        needless.removed = [self.removed.as_slice(), &self.added].concat();
        needless
    }

    /// Deletes the files that this step wrote. They must not have been committed.
    ///
    /// A file that can't be deleted is an orphan and does no harm, so that is no error.
    pub async fn discard(&self, table: &Table, bucket: &BucketId) {
        let deleted = async { Location::delete_all(self.written(table, bucket)?).await };
        if let Err(error) = deleted.await {
            tracing::warn!(%error, "uncommitted files were left behind");
        }
    }

    /// The files that did not exist before this step.
    pub(super) fn written(&self, table: &Table, bucket: &BucketId) -> Result<Vec<Location>> {
        let mut written = Vec::new();
        for file in self.added.iter().chain(&self.changelog) {
            let older = (self.removed.iter()).filter(|old| old.file_name == file.file_name);
            let location = table.data_file_location(bucket, file)?;
            for extra in &file.extra_files {
                if !older.clone().any(|old| old.extra_files.contains(extra)) {
                    written.push(location.parent().child(extra));
                }
            }
            if older.count() == 0 {
                written.push(location);
            }
        }
        for file in &self.added_indexes {
            written.push(table.index_file_location(bucket, file)?);
        }
        Ok(written)
    }
}

/// Deletes all files that `changes` wrote, after a commit that surely published nothing.
pub async fn discard(table: &Table, changes: &[BucketChange]) {
    for change in changes {
        change.append.discard(table, &change.bucket).await;
        change.compact.discard(table, &change.bucket).await;
    }
}
