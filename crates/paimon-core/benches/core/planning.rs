//! Plans reads of 100,000 files, of which only the manifests exist.

use std::sync::Arc;

use criterion::Criterion;
use paimon_core::Table;
use paimon_core::commit::{BucketChange, Commit, FileChanges};
use paimon_core::predicate::Predicate;
use paimon_core::scan::{Levels, Scan};
use paimon_format::{BinaryRow, BucketId, DataFileMeta, Datum, Snapshot, TableSchema};
use tokio::runtime::Builder;

use crate::rows::{schema, table};

const COMMITS: i64 = 100;
const PARTITIONS_PER_COMMIT: i64 = 10;
const BUCKETS: i32 = 100;

pub fn bench(criterion: &mut Criterion) {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let table = runtime.block_on(table(TableSchema {
        partition_keys: vec!["shop".into()],
        ..schema(&["shop", "id"], &[("bucket", &BUCKETS.to_string())])
    }));
    let scan = Scan {
        version: runtime.block_on(fill(&table)).into(),
        table: table.clone(),
        levels: Levels::Visible,
    };
    let key = table.schema().fields_named(["shop", "id"]).unwrap();
    let values = [500, 7].map(Datum::Integer);
    let mut group = criterion.benchmark_group("planning");
    group.sample_size(10);
    for (name, columns, files) in [
        ("all files", 0, 100_000),
        ("one partition", 1, 100),
        ("one key", 2, 1),
    ] {
        let predicate = Predicate::equals(&key[..columns], &values[..columns]);
        for (state, is_cold) in [("cold", true), ("cached", false)] {
            group.bench_function(format!("{name}, {state}"), |it| {
                it.iter(|| {
                    if is_cold {
                        table.environment().clear_cache();
                    }
                    let plan = runtime.block_on(scan.plan(&predicate)).unwrap();
                    assert_eq!(plan.counts.files.read, files);
                });
            });
        }
    }
}

async fn fill(table: &Table) -> Option<Snapshot> {
    let mut latest = None;
    for commit in 0..COMMITS {
        let partitions = commit * PARTITIONS_PER_COMMIT..(commit + 1) * PARTITIONS_PER_COMMIT;
        let changes = partitions
            .flat_map(|partition| (0..BUCKETS).map(move |it| one_file(table, partition, it)));
        let (commit, changes) = (Commit::new(table, latest), Vec::from_iter(changes));
        latest = commit.publish(&changes).await.unwrap().snapshot;
    }
    latest
}

fn one_file(table: &Table, partition: i64, bucket: i32) -> BucketChange {
    let key = table.schema().key_fields();
    let row = |value| BinaryRow::from_datums(&[Datum::Integer(value)], &key).unwrap();
    let file = DataFileMeta {
        file_name: format!("data-{partition}-{bucket}.parquet"),
        row_count: 10,
        min_key: row(0),
        max_key: row(1000),
        delete_row_count: Some(0),
        value_stats_columns: Some(Vec::new()),
        ..DataFileMeta::default()
    };
    BucketChange {
        bucket: BucketId {
            partition: row(partition),
            bucket,
        },
        total_buckets: BUCKETS,
        append: FileChanges {
            added: vec![Arc::new(file)],
            ..FileChanges::default()
        },
        compact: FileChanges::default(),
    }
}
