//! The JSON files of a table's history: snapshots, tags, consumers and statistics.
//!
//! Java ignores keys that it doesn't know, and so do we. A snapshot keeps them all the same,
//! because tags and branches are copies of it.

mod statistics;
mod tag;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use statistics::{ColumnStatistics, TableStatistics};
pub use tag::Tag;

/// The property in which we record the size of the index manifest, for which Java has no field.
const INDEX_MANIFEST_SIZE: &str = "paimon-sql.index-manifest-size";
/// The property in which we record fingerprints of the snapshots before this one, newest first.
const LINEAGE: &str = "paimon-sql.lineage";
const LINEAGE_LENGTH: usize = 16;

/// What kind of change made a snapshot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum CommitKind {
    #[default]
    Append,
    /// Files were rewritten; the rows are the same.
    Compact,
    Overwrite,
    Analyze,
}

impl CommitKind {
    /// The name in the snapshot file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Append => "APPEND",
            Self::Compact => "COMPACT",
            Self::Overwrite => "OVERWRITE",
            Self::Analyze => "ANALYZE",
        }
    }
}

/// The state of a table after one commit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    pub id: i64,
    pub schema_id: i64,
    /// The manifests of everything before this commit.
    pub base_manifest_list: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_manifest_list_size: Option<u64>,
    /// The manifests of this commit alone.
    pub delta_manifest_list: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_manifest_list_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_manifest_list: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_manifest_list_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_manifest: Option<String>,
    pub commit_user: String,
    pub commit_identifier: i64,
    pub commit_kind: CommitKind,
    pub time_millis: i64,
    /// The rows of all live files, before merging.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_record_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_record_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changelog_record_count: Option<i64>,
    /// Flink's batch jobs write `i64::MIN` for "none"; see [`Self::known_watermark`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<i64>,
    /// The name of a file in `statistics/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statistics: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<IndexMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_row_id: Option<i64>,
    /// Keys that we don't use.
    #[serde(flatten)]
    pub other: serde_json::Map<String, serde_json::Value>,
}

impl Snapshot {
    /// The newest version of the snapshot format, and the one that we write.
    pub const VERSION: i32 = 3;

    pub fn known_watermark(&self) -> Option<i64> {
        self.watermark.filter(|&watermark| watermark != i64::MIN)
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.as_ref()?.get(key).map(String::as_str)
    }

    /// Known only for snapshots that we wrote.
    pub fn index_manifest_size(&self) -> Option<u64> {
        let recorded = self.property(INDEX_MANIFEST_SIZE)?;
        // Another engine may copy the properties to a snapshot with a different index manifest.
        let (name, size) = recorded.rsplit_once(':')?;
        (Some(name) == self.index_manifest.as_deref()).then(|| size.parse().ok())?
    }

    pub fn set_index_manifest(&mut self, name: String, size: Option<u64>) {
        if let Some(size) = size {
            let properties = self.properties.get_or_insert_default();
            properties.insert(INDEX_MANIFEST_SIZE.to_owned(), format!("{name}:{size}"));
        }
        self.index_manifest = Some(name);
    }

    /// Ids are reused after a rollback, but each commit has a delta list of its own.
    pub fn is_same_commit(&self, other: &Self) -> bool {
        self.id == other.id && self.delta_manifest_list == other.delta_manifest_list
    }

    /// Records that this snapshot was built on `parent`.
    pub fn set_parent(&mut self, parent: &Self) {
        let newest = parent.fingerprint();
        let lineage = std::iter::once(newest.as_str()).chain(parent.lineage());
        let lineage = lineage.take(LINEAGE_LENGTH).join(",");
        let properties = self.properties.get_or_insert_default();
        properties.insert(LINEAGE.to_owned(), lineage);
    }

    /// Whether this snapshot was built, directly or not, on the older snapshot `ancestor`.
    /// Unknown if they are far apart or another engine committed in between.
    pub fn descends_from(&self, ancestor: &Self) -> Option<bool> {
        let between = self.id.checked_sub(ancestor.id)?.checked_sub(1)?;
        let recorded = self.lineage().nth(between.try_into().ok()?)?;
        Some(recorded == ancestor.fingerprint())
    }

    fn lineage(&self) -> impl Iterator<Item = &str> {
        let recorded = self.property(LINEAGE);
        recorded.into_iter().flat_map(|list| list.split(','))
    }

    /// Known only for snapshots that we wrote.
    pub fn parent_fingerprint(&self) -> Option<&str> {
        self.lineage().next()
    }

    /// A short name for the commit, by which its descendants know it.
    pub fn fingerprint(&self) -> String {
        let hash = crc32fast::hash(self.delta_manifest_list.as_bytes());
        format!("{hash:08x}")
    }
}

/// How far a streaming reader has come. Snapshots from `next_snapshot` on must not expire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    pub next_snapshot: i64,
}
