//! The Avro records of manifests, manifest lists and index manifests.
//!
//! Fields that came after Paimon 0.9 are nullable and last, and `_VERSION` never rose for them.
//! Global indexes have a further field, which we lack: never rewrite an entry of that type.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value as Json, json};

use super::{
    BucketId, DELETION_VECTORS_INDEX, DataFileMeta, DeletionVectorMeta, FileKind, FileSource,
    IndexFileMeta, IndexManifestEntry, ManifestEntry, ManifestFileMeta, SimpleStats,
};
use crate::BinaryRow;
use crate::avro::{Avro, AvroError, AvroResult, Decoder, Type, avro_record, put_bytes};

avro_record!(ManifestEntry, |entry| {
    "_VERSION" _version: Version2 = Version2::Only,
    "_KIND" kind: FileKind = entry.kind,
    "_PARTITION" partition: BinaryRow = entry.bucket.partition,
    "_BUCKET" bucket: i32 = entry.bucket.bucket,
    "_TOTAL_BUCKETS" total_buckets: i32 = entry.total_buckets,
    "_FILE" file: Arc<DataFileMeta> = entry.file,
} => Self { kind, bucket: BucketId { partition, bucket }, total_buckets, file });

avro_record!(DataFileMeta, |file| {
    "_FILE_NAME" file_name: String = file.file_name,
    "_FILE_SIZE" file_size: u64 = file.file_size,
    "_ROW_COUNT" row_count: u64 = file.row_count,
    "_MIN_KEY" min_key: BinaryRow = file.min_key,
    "_MAX_KEY" max_key: BinaryRow = file.max_key,
    "_KEY_STATS" key_stats: SimpleStats = file.key_stats,
    "_VALUE_STATS" value_stats: SimpleStats = file.value_stats,
    "_MIN_SEQUENCE_NUMBER" min_sequence_number: i64 = file.min_sequence_number,
    "_MAX_SEQUENCE_NUMBER" max_sequence_number: i64 = file.max_sequence_number,
    "_SCHEMA_ID" schema_id: i64 = file.schema_id,
    "_LEVEL" level: i32 = file.level,
    "_EXTRA_FILES" extra_files: Vec<String> = file.extra_files,
    "_CREATION_TIME" created: Option<Millis> = file.creation_time_millis.map(Millis),
    "_DELETE_ROW_COUNT" delete_row_count: Option<u64> = file.delete_row_count,
    "_EMBEDDED_FILE_INDEX" embedded_index: Option<Bytes> = file.embedded_index,
    "_FILE_SOURCE" file_source: Option<FileSource> = file.file_source,
    "_VALUE_STATS_COLS" value_stats_columns: Option<Vec<String>> = file.value_stats_columns,
    "_EXTERNAL_PATH" external_path: Option<String> = file.external_path,
    "_FIRST_ROW_ID" first_row_id: Option<i64> = file.first_row_id,
    "_WRITE_COLS" write_columns: Option<Vec<String>> = file.write_columns,
    "_WRITE_COLS_SEQUENCES" write_columns_sequences: Option<Vec<i64>> =
        file.write_columns_sequences,
} => Self {
    file_name, file_size, row_count, min_key, max_key, key_stats, value_stats,
    min_sequence_number, max_sequence_number, schema_id, level, extra_files,
    creation_time_millis: created.map(|Millis(millis)| millis),
    delete_row_count, embedded_index, file_source, value_stats_columns, external_path,
    first_row_id, write_columns, write_columns_sequences,
});

avro_record!(SimpleStats, |stats| {
    "_MIN_VALUES" min_values: BinaryRow = stats.min_values,
    "_MAX_VALUES" max_values: BinaryRow = stats.max_values,
    "_NULL_COUNTS" counts: Option<Vec<Option<i64>>> = Some(stats.null_counts.clone()),
} => Self { min_values, max_values, null_counts: counts.unwrap_or_default() });

avro_record!(ManifestFileMeta, |meta| {
    "_VERSION" _version: Version2 = Version2::Only,
    "_FILE_NAME" file_name: String = meta.file_name,
    "_FILE_SIZE" file_size: u64 = meta.file_size,
    "_NUM_ADDED_FILES" added_files: u64 = meta.added_files,
    "_NUM_DELETED_FILES" deleted_files: u64 = meta.deleted_files,
    "_PARTITION_STATS" partition_stats: SimpleStats = meta.partition_stats,
    "_SCHEMA_ID" schema_id: i64 = meta.schema_id,
    "_MIN_BUCKET" min_bucket: Option<i32> = meta.min_bucket,
    "_MAX_BUCKET" max_bucket: Option<i32> = meta.max_bucket,
    "_MIN_LEVEL" min_level: Option<i32> = meta.min_level,
    "_MAX_LEVEL" max_level: Option<i32> = meta.max_level,
    "_MIN_ROW_ID" min_row_id: Option<i64> = meta.min_row_id,
    "_MAX_ROW_ID" max_row_id: Option<i64> = meta.max_row_id,
} => Self {
    file_name, file_size, added_files, deleted_files, partition_stats, schema_id,
    min_bucket, max_bucket, min_level, max_level, min_row_id, max_row_id,
});

avro_record!(IndexManifestEntry, |entry| {
    "_VERSION" _version: Version1 = Version1::Only,
    "_KIND" _kind: Addition = Addition::Only,
    "_PARTITION" partition: BinaryRow = entry.bucket.partition,
    "_BUCKET" bucket: i32 = entry.bucket.bucket,
    "_INDEX_TYPE" index_type: String = entry.file.index_type,
    "_FILE_NAME" file_name: String = entry.file.file_name,
    "_FILE_SIZE" file_size: u64 = entry.file.file_size,
    "_ROW_COUNT" row_count: u64 = entry.file.row_count,
    // Java writes files with no vectors, and fails on a null in place of their empty list.
    "_DELETIONS_VECTORS_RANGES" vectors: Option<Vec<Option<DeletionVectorMeta>>> =
        (entry.file.index_type == DELETION_VECTORS_INDEX)
            .then(|| entry.file.deletion_vectors.iter().cloned().map(Some).collect()),
    "_EXTERNAL_PATH" external_path: Option<String> = entry.file.external_path,
} => {
    let deletion_vectors = Vec::from_iter(vectors.into_iter().flatten().flatten());
    // Readers would pass them by, and show the deleted rows.
    if index_type != DELETION_VECTORS_INDEX && !deletion_vectors.is_empty() {
        return Err(AvroError::Malformed("deletion vectors in an index of another type"));
    }
    let file = IndexFileMeta {
        index_type, file_name, file_size, row_count, external_path, deletion_vectors,
    };
    Self { bucket: BucketId { partition, bucket }, file }
});

avro_record!(DeletionVectorMeta, |vector| {
    "f0" data_file_name: String = vector.data_file_name,
    "f1" offset: u32 = vector.offset,
    "f2" length: u32 = vector.length,
    "_CARDINALITY" cardinality: Option<u64> = vector.cardinality,
} => Self { data_file_name, offset, length, cardinality });

enum Version1 {
    Only,
}

enum Version2 {
    Only,
}

/// An index manifest is a whole state, so it holds no deletions.
enum Addition {
    Only,
}

/// Enums that are stored as an `int`. Any other number is an error.
macro_rules! numbered {
    ($($name:ident { $($variant:ident = $number:literal),+ })+) => {$(
        impl Avro for $name {
            fn schema(name: &str) -> Json {
                i32::schema(name)
            }

            fn encode(&self, out: &mut Vec<u8>) {
                let number: i32 = match self { $(Self::$variant => $number),+ };
                number.encode(out);
            }

            fn decode_present(ty: &Type, input: &mut Decoder) -> AvroResult<Self> {
                match i32::decode_present(ty, input)? {
                    $($number => Ok(Self::$variant),)+
                    other => Err(AvroError::UnknownValue(other)),
                }
            }
        }
    )+};
}

numbered! {
    Version1 { Only = 1 }
    Version2 { Only = 2 }
    Addition { Only = 0 }
    FileKind { Add = 0, Delete = 1 }
    FileSource { Append = 0, Compact = 1 }
}

struct Millis(i64);

impl Avro for Millis {
    fn schema(_: &str) -> Json {
        json!({"type": "long", "logicalType": "timestamp-millis"})
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
    }

    fn decode_present(ty: &Type, input: &mut Decoder) -> AvroResult<Self> {
        i64::decode_present(ty, input).map(Self)
    }
}

impl Avro for BinaryRow {
    fn schema(name: &str) -> Json {
        Bytes::schema(name)
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_bytes(self.serialized(), out);
    }

    fn decode_present(ty: &Type, input: &mut Decoder) -> AvroResult<Self> {
        match Bytes::decode_present(ty, input)? {
            // Java spells the empty row in 12 bytes, but not every writer does.
            bytes if bytes.len() <= 4 && bytes.iter().all(|&byte| byte == 0) => Ok(Self::default()),
            bytes => Self::from_serialized(bytes).map_err(|_| AvroError::WrongType("binary row")),
        }
    }
}
