//! What manifests, manifest lists and index manifests hold.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{BinaryRow, SchemaId};

/// The bucket whose files wait for a compaction to place their rows.
pub const POSTPONE_BUCKET: i32 = -2;

/// One bucket of one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BucketId {
    pub partition: BinaryRow,
    pub bucket: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    Add,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileSource {
    Append,
    Compact,
}

/// Bounds and null counts, by position. A null among them means unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SimpleStats {
    pub min_values: BinaryRow,
    pub max_values: BinaryRow,
    pub null_counts: Vec<Option<i64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DataFileMeta {
    pub file_name: String,
    pub file_size: u64,
    /// Retractions and rows masked by a deletion vector count too.
    pub row_count: u64,
    pub min_key: BinaryRow,
    pub max_key: BinaryRow,
    pub key_stats: SimpleStats,
    pub value_stats: SimpleStats,
    pub min_sequence_number: i64,
    pub max_sequence_number: i64,
    pub schema_id: SchemaId,
    pub level: i32,
    pub extra_files: Vec<String>,
    pub creation_time_millis: Option<i64>,
    /// `None` in old files, which may hold retractions.
    pub delete_row_count: Option<u64>,
    #[serde(with = "optional_bytes")]
    pub embedded_index: Option<Bytes>,
    pub file_source: Option<FileSource>,
    /// The columns that `value_stats` covers, by their names in `schema_id`. `None` is all of them.
    pub value_stats_columns: Option<Vec<String>>,
    pub external_path: Option<String>,
    pub first_row_id: Option<i64>,
    /// The columns that the file holds. `None` is all of them.
    pub write_columns: Option<Vec<String>>,
    pub write_columns_sequences: Option<Vec<i64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub kind: FileKind,
    pub bucket: BucketId,
    /// The partition's number of buckets when the file was written.
    pub total_buckets: i32,
    pub file: Arc<DataFileMeta>,
}

/// What a deletion must repeat to cancel an addition. A name is not enough: moving a file to
/// another level deletes and adds the same name.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct FileIdentity<'a> {
    bucket: &'a BucketId,
    level: i32,
    file_name: &'a str,
    extra_files: &'a [String],
    embedded_index: Option<&'a [u8]>,
    external_path: Option<&'a str>,
}

impl ManifestEntry {
    pub fn identity(&self) -> FileIdentity<'_> {
        FileIdentity {
            bucket: &self.bucket,
            level: self.file.level,
            file_name: &self.file.file_name,
            extra_files: &self.file.extra_files,
            embedded_index: self.file.embedded_index.as_deref(),
            external_path: self.file.external_path.as_deref(),
        }
    }
}

/// A manifest, as a manifest list describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ManifestFileMeta {
    pub file_name: String,
    pub file_size: u64,
    pub added_files: u64,
    pub deleted_files: u64,
    pub partition_stats: SimpleStats,
    pub schema_id: SchemaId,
    pub min_bucket: Option<i32>,
    pub max_bucket: Option<i32>,
    pub min_level: Option<i32>,
    pub max_level: Option<i32>,
    pub min_row_id: Option<i64>,
    pub max_row_id: Option<i64>,
}

pub const HASH_INDEX: &str = "HASH";
pub const DELETION_VECTORS_INDEX: &str = "DELETION_VECTORS";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexFileMeta {
    pub index_type: String,
    pub file_name: String,
    pub file_size: u64,
    pub row_count: u64,
    pub deletion_vectors: Vec<DeletionVectorMeta>,
    pub external_path: Option<String>,
}

/// Where in an index file one data file's deletion vector lies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeletionVectorMeta {
    pub data_file_name: String,
    pub offset: u32,
    pub length: u32,
    pub cardinality: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexManifestEntry {
    pub bucket: BucketId,
    pub file: IndexFileMeta,
}

mod optional_bytes {
    use bytes::Bytes;
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Option<Bytes>, to: S) -> Result<S::Ok, S::Error> {
        serde_bytes::serialize(&bytes.as_deref(), to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Bytes>, D::Error> {
        let bytes: Option<Vec<u8>> = serde_bytes::deserialize(from)?;
        Ok(bytes.map(Bytes::from))
    }
}
