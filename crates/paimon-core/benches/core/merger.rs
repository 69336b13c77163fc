//! Merges one long run with four that each update a random fifth of its keys.

use std::sync::Arc;

use arrow::array::{Int8Array, Int64Array, RecordBatch};
use criterion::{Criterion, Throughput};
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, future, stream};
use paimon_core::merge::{MergePlan, Run, merge_runs};
use paimon_format::{Field, TableSchema, arrow_schema};
use rand::prelude::*;

use crate::rows::{BATCH_ROWS, KEYS, columns, schema};

const KEY_COUNT: i64 = 200_000;

pub fn bench(criterion: &mut Criterion) {
    let mut random = StdRng::seed_from_u64(0);
    let runs = [1, 5, 5, 5, 5].map(|one_in| {
        let ids = (0..KEY_COUNT).filter(|_| random.random_ratio(1, one_in));
        ids.collect::<Vec<_>>()
    });
    let mut group = criterion.benchmark_group("merger");
    group.throughput(Throughput::Elements(runs.concat().len() as u64));
    let mut measure = |name: &str, schema: TableSchema, ordered: bool| {
        let mut plan = MergePlan::of_schema(&schema, &schema.options, &schema.fields).unwrap();
        if ordered {
            plan = plan.of_ordered_runs();
        }
        let runs = (0..).zip(&runs);
        let runs = Vec::from_iter(runs.map(|(number, ids)| batches(&schema, &plan, ids, number)));
        group.bench_function(name, |it| it.iter(|| merge(&plan, &runs)));
    };
    for (name, key) in KEYS {
        measure(name, schema(key, &[]), true);
    }
    measure("by sequence numbers", schema(&["id"], &[]), false);
    let partial = [("merge-engine", "partial-update")];
    measure("partial update", schema(&["id"], &partial), true);
    let sums = [
        ("merge-engine", "aggregation"),
        ("fields.amount.aggregate-function", "sum"),
    ];
    measure("aggregation", schema(&["id"], &sums), true);
}

fn batches(schema: &TableSchema, plan: &MergePlan, ids: &[i64], number: i64) -> Vec<RecordBatch> {
    let mut fields = schema.fields.clone();
    fields.extend([Field::value_kind(), Field::sequence_number()]);
    assert!(fields.starts_with(plan.read_fields()));
    let batch = |ids: &[i64]| {
        let mut columns = columns(ids);
        columns.push(Arc::new(Int8Array::from_value(0, ids.len())));
        columns.push(Arc::new(Int64Array::from_value(number, ids.len())));
        columns.truncate(plan.read_fields().len());
        RecordBatch::try_new(arrow_schema(plan.read_fields()), columns).unwrap()
    };
    ids.chunks(BATCH_ROWS).map(batch).collect()
}

fn merge(plan: &MergePlan, runs: &[Vec<RecordBatch>]) {
    let runs = runs.iter().map(|batches| Run {
        level: 0,
        bytes: 0,
        batches: stream::iter(batches.clone()).map(Ok).boxed(),
    });
    let count = merge_runs(plan.clone(), runs.collect())
        .try_fold(0, |rows, batch| future::ok(rows + batch.num_rows() as i64));
    assert_eq!(block_on(count).unwrap(), KEY_COUNT);
}
