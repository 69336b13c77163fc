//! Filtered reads give the rows that were written, as reads by the `parquet` crate do.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take_record_batch;
use arrow::datatypes::Int64Type;
use paimon_format::{Datum, DeletionVector, TypeKind};
use rand::prelude::*;

use crate::data_file::tests::{
    passes, random_batch, random_test, read, scalar_kinds, table, write,
};
use crate::data_file::{ColumnFilter, FileRead, row_position_field};

#[tokio::test]
async fn filters_drop_only_rows_that_fail_them() {
    let (mut dropped, mut failing) = (0, 0);
    for seed in 0..12_u64 {
        let mut random = StdRng::seed_from_u64(seed);
        let options = [
            (
                "parquet.page.row.count.limit",
                ["7", "64", "1000"][seed as usize % 3],
            ),
            (
                "parquet.enable.dictionary",
                ["true", "false"][seed as usize % 2],
            ),
        ];
        let mut kinds = scalar_kinds("parquet");
        kinds.push(TypeKind::Array(TypeKind::Int.nullable().into()));
        let table = table(kinds, &options);
        let fields = &table.schema().fields;
        // Few distinct rows make dictionaries, and some of these columns have no null.
        let distinct = [5, 700][seed as usize / 6];
        let picks = (0..700).map(|_| random.random_range(0..distinct as i64));
        let picks = arrow::array::Int64Array::from_iter_values(picks);
        let batch =
            take_record_batch(&random_batch(&mut random, &table, distinct), &picks).unwrap();
        let file = write(&table, &batch).await;
        let whole = read(&table, &file, FileRead::new(fields.clone()))
            .await
            .unwrap();
        assert_eq!(whole, batch);

        for round in 0..8 {
            let deleted = (0..700).filter(|_| random.random_ratio([0, 1, 19][round % 3], 20));
            let deleted = Arc::new(DeletionVector::from_iter(deleted));
            let mut stays = Vec::from_iter((0..700).map(|row| !deleted.contains(row)));
            let live = stays.iter().filter(|stays| **stays).count();
            let mut filters = Vec::new();
            for _ in 0..round % 4 {
                let index = random.random_range(0..fields.len() - 1);
                let test = random_test(&mut random, fields[index].kind());
                let verdicts = move |values: &ArrayRef| {
                    let verdict = |row| passes(&test, &Datum::from_array(values, row).unwrap());
                    Some(BooleanBuffer::collect_bool(values.len(), verdict))
                };
                let expected = verdicts(batch.column(index)).unwrap();
                (stays.iter_mut().zip(&expected)).for_each(|(stays, passes)| *stays &= passes);
                filters.push(ColumnFilter {
                    field: fields[index].clone(),
                    passes: Arc::new(verdicts),
                });
            }
            let request = FileRead {
                filters,
                deleted: (round % 3 > 0).then(|| deleted.clone()),
                batch_size: 50,
                ..FileRead::new([&fields[..], &[row_position_field()]].concat())
            };
            let mut found = read(&table, &file, request).await.unwrap();
            let positions = found.remove_column(fields.len());
            assert_eq!(
                found,
                take_record_batch(&batch, &positions).unwrap(),
                "seed {seed}"
            );

            let positions = positions.as_primitive::<Int64Type>().values();
            assert!(positions.is_sorted_by(|a, b| a < b));
            assert!(!positions.iter().any(|&row| deleted.contains(row as u64)));
            let passing = stays.iter().filter(|stays| **stays).count();
            let found = positions.iter().filter(|&&row| stays[row as usize]).count();
            assert_eq!(found, passing, "seed {seed}, round {round}");
            dropped += live - positions.len();
            failing += live - passing;
        }
    }
    assert!(
        dropped * 2 > failing,
        "{dropped} of {failing} rows were dropped"
    );
}
