//! The unit of reading: part of one bucket that can be read without looking at any other.

use std::ops::Range;
use std::sync::Arc;

use paimon_format::{BucketId, DataFileMeta, Datum, DeletionVectorMeta, IndexFileMeta};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Split {
    pub bucket: BucketId,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    /// A file that needs no merge, or those of its row groups that start within `part`.
    File {
        file: SplitFile,
        part: Option<Range<u64>>,
    },
    /// Files that hold different columns of the same rows.
    Columns(Vec<SplitFile>),
    /// Files whose keys overlap.
    Section {
        files: Vec<SplitFile>,
        keys: KeyRange,
    },
    /// Two states of some keys.
    Difference {
        before: Vec<SplitFile>,
        after: Vec<SplitFile>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitFile {
    pub meta: Arc<DataFileMeta>,
    /// The index file that holds this file's deletion vector, and its place there.
    pub deletions: Option<(Arc<IndexFileMeta>, DeletionVectorMeta)>,
}

/// Values of the key's first column. The default holds them all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyRange {
    pub from: Option<Datum>,
    pub before: Option<Datum>,
}

impl Split {
    pub fn files(&self) -> impl Iterator<Item = &SplitFile> {
        let (first, second): (&[_], &[_]) = match &self.content {
            Content::File { file, .. } => (std::slice::from_ref(file), &[]),
            Content::Columns(files) | Content::Section { files, .. } => (files, &[]),
            Content::Difference { before, after } => (before, after),
        };
        first.iter().chain(second)
    }

    /// The size of its files, even if it reads only part of them.
    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.meta.file_size).sum()
    }

    /// At most how many rows an uncut split gives.
    pub fn most_rows(&self) -> u64 {
        let rows = self.files().map(|file| file.meta.row_count);
        match self.content {
            Content::Columns(_) => rows.max().unwrap_or(0),
            _ => rows.sum(),
        }
    }

    /// How many rows an uncut split gives, where the metadata alone can tell.
    pub fn exact_rows(&self, may_hold_retractions: bool) -> Option<u64> {
        let Content::File { file, part: None } = &self.content else {
            return None;
        };
        if may_hold_retractions && file.meta.delete_row_count != Some(0) {
            return None;
        }
        let deleted = file
            .deletions
            .as_ref()
            .map_or(Some(0), |(_, vector)| vector.cardinality);
        file.meta.row_count.checked_sub(deleted?)
    }
}
