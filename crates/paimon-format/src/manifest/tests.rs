use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use rand::prelude::*;

use super::*;
use crate::{AvroCompression, BinaryRow, DataType, Datum, Field};

fn encoder(compression: AvroCompression) -> ManifestEncoder {
    let int = DataType::parse_atomic("INT").unwrap();
    ManifestEncoder {
        partition_fields: vec![Field::new(0, "p", int)],
        schema_id: 0,
        compression,
        target_size: 8 << 20,
    }
}

fn row(value: Datum) -> BinaryRow {
    BinaryRow::from_datums(&[value], &encoder(AvroCompression::None).partition_fields).unwrap()
}

fn random_entry(random: &mut StdRng, partition: Datum) -> ManifestEntry {
    let number = random.random::<i64>() >> random.random_range(0..64);
    let text: String = (0..number % 9).map(|_| random.random::<char>()).collect();
    let key = row(Datum::Integer((number as i32).into()));
    let mut present = || random.random_bool(0.5);
    let file = DataFileMeta {
        file_name: text.clone(),
        row_count: number.unsigned_abs() / 2,
        max_key: key.clone(),
        value_stats: SimpleStats {
            min_values: key,
            null_counts: vec![present().then_some(number), None],
            ..SimpleStats::default()
        },
        min_sequence_number: number,
        level: number as i32,
        extra_files: vec![text.clone(); usize::from(present())],
        creation_time_millis: present().then_some(number),
        embedded_index: present().then(|| text.clone().into()),
        file_source: present().then_some(FileSource::Compact),
        value_stats_columns: present().then(Vec::new),
        external_path: present().then(|| text.clone()),
        first_row_id: present().then_some(number),
        write_columns: present().then(|| vec![text]),
        write_columns_sequences: present().then(|| vec![number, 0]),
        ..DataFileMeta::default()
    };
    ManifestEntry {
        kind: [FileKind::Add, FileKind::Delete][usize::from(present())],
        bucket: BucketId {
            partition: row(partition),
            bucket: (number % 3) as i32,
        },
        total_buckets: -1,
        file: Arc::new(file),
    }
}

fn one_manifest(seed: u64, size: usize, codec: AvroCompression) -> (Vec<ManifestEntry>, Bytes) {
    let mut random = StdRng::seed_from_u64(seed);
    let entries = (0..size).map(|_| random_entry(&mut random, Datum::Null));
    let entries = entries.collect_vec();
    let (_, bytes) = encoder(codec).encode(&entries).unwrap().remove(0);
    (entries, bytes)
}

#[test]
fn entries_survive_every_codec() {
    use AvroCompression::*;
    for (seed, codec) in (0..).zip([None, Deflate, Snappy, Zstd, Bzip2, Xz]) {
        let (entries, bytes) = one_manifest(seed, 700, codec);
        assert_eq!(decode_manifest(&bytes).unwrap().records, entries);
    }
}

#[test]
fn a_cut_or_altered_file_never_passes_for_the_whole() {
    let (entries, bytes) = one_manifest(1, 3, AvroCompression::Snappy);
    let header = bytes.windows(16).position(|w| bytes.ends_with(w)).unwrap() + 16;
    for length in (0..header).step_by(97).chain(header + 1..bytes.len()) {
        assert!(decode_manifest(&bytes.slice(..length)).is_err(), "{length}");
    }
    for position in header..bytes.len() {
        let mut altered = bytes.to_vec();
        altered[position] ^= 0x55;
        let decoded = decode_manifest(&altered.into());
        assert!(decoded.ok().is_none_or(|read| read.records == entries));
    }
}

#[test]
fn manifests_are_sorted_narrow_and_truly_described() {
    let mut random = StdRng::seed_from_u64(2);
    let partition = |n: i64| {
        if n % 50 == 0 {
            Datum::Null
        } else {
            Datum::Integer(n % 50 * 100 - 900)
        }
    };
    let entries = (0..3500).map(|n| random_entry(&mut random, partition(n)));
    let encoder = encoder(AvroCompression::Zstd);
    let (metas, files): (Vec<_>, Vec<_>) = encoder
        .encode(&entries.collect_vec())
        .unwrap()
        .into_iter()
        .unzip();
    assert_eq!(metas.len(), 4);
    let value = |row: &BinaryRow| row.to_datums(&encoder.partition_fields).unwrap().remove(0);
    let mut previous_max = Datum::Null;
    for (meta, file) in metas.iter().zip(&files) {
        let read = decode_manifest(file).unwrap().records;
        assert_eq!(read.len() as u64, meta.added_files + meta.deleted_files);
        let values = read.iter().map(|entry| value(&entry.bucket.partition));
        let (nulls, values): (Vec<_>, Vec<_>) = values.partition(Datum::is_null);
        let stats = &meta.partition_stats;
        assert_eq!(stats.null_counts, [Some(nulls.len() as i64)]);
        assert_eq!(Some(&value(&stats.min_values)), values.first());
        assert_eq!(Some(&value(&stats.max_values)), values.last());
        assert!(values.is_sorted() && previous_max < values[0]);
        previous_max = value(&stats.max_values);
    }
    let list = encode_manifest_list(&metas, AvroCompression::Zstd).unwrap();
    assert_eq!(decode_manifest_list(&list).unwrap().records, metas);
}

#[test]
fn deletion_vectors_under_a_damaged_index_type_are_refused() {
    let file = IndexFileMeta {
        index_type: DELETION_VECTORS_INDEX.into(),
        deletion_vectors: vec![DeletionVectorMeta {
            data_file_name: "data".into(),
            offset: 1,
            length: 19,
            cardinality: None,
        }],
        ..IndexFileMeta::default()
    };
    let bucket = BucketId::default();
    let entries = [IndexManifestEntry { bucket, file }];
    let sound = encode_index_manifest(&entries, AvroCompression::None).unwrap();
    assert_eq!(decode_index_manifest(&sound).unwrap().records, entries);
    let name = DELETION_VECTORS_INDEX.as_bytes();
    let mut damaged = sound.to_vec();
    damaged[sound
        .windows(name.len())
        .rposition(|it| it == name)
        .unwrap()] ^= 1;
    assert!(decode_index_manifest(&damaged.into()).is_err());
}
