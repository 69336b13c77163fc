//! Routes, sorts, encodes and commits shuffled rows, on one thread.

use std::sync::Arc;

use arrow::array::RecordBatch;
use criterion::{Criterion, Throughput};
use paimon_core::write::{FixedBudget, OnNull, TableWrite, WriteKind, WriteRequest};
use paimon_format::arrow_schema;
use rand::prelude::*;
use tokio::runtime::Builder;

use crate::rows::{BATCH_ROWS, KEYS, columns, schema, table};

const ROWS: i64 = 500_000;
const OPTIONS: [(&str, &str); 2] = [("bucket", "4"), ("write-only", "true")];

pub fn bench(criterion: &mut Criterion) {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let mut ids = Vec::from_iter(0..ROWS);
    ids.shuffle(&mut StdRng::seed_from_u64(0));
    let fields = arrow_schema(&schema(&[], &[]).fields);
    let batch = |ids| RecordBatch::try_new(fields.clone(), columns(ids)).unwrap();
    let batches = Vec::from_iter(ids.chunks(BATCH_ROWS).map(batch));

    let mut group = criterion.benchmark_group("write buffer");
    group.sample_size(10);
    group.throughput(Throughput::Elements(ROWS as u64));
    let in_memory = KEYS.map(|(name, key)| (name, key, usize::MAX));
    let spilling = ("spilling", KEYS[0].1, 8 << 20);
    for (name, key, memory) in in_memory.into_iter().chain([spilling]) {
        group.bench_function(name, |it| {
            it.iter(|| runtime.block_on(write(key, memory, &batches)));
        });
    }
}

async fn write(key: &[&str], memory: usize, batches: &[RecordBatch]) {
    let request = WriteRequest {
        table: table(schema(key, &OPTIONS)).await,
        base: None,
        kind: WriteKind::Insert,
        on_null: OnNull::Fail,
        budget: Arc::new(FixedBudget(memory)),
    };
    let write = TableWrite::start(request).await.unwrap();
    let mut lane = write.lane(1).unwrap();
    for batch in batches {
        lane.write(batch, None).await.unwrap();
    }
    let snapshot = write.commit(vec![lane]).await.unwrap().snapshot.unwrap();
    assert_eq!(snapshot.total_record_count, Some(ROWS));
}
