//! Pages that are read from a disk one by one give what fetched ones do.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use paimon_format::{
    BucketId, DataFileMeta, Datum, DeletionVector, FileSource, TypeKind, arrow_schema,
};
use rand::prelude::*;
use tempfile::TempDir;

use super::DISK_FETCH_BYTES;
use crate::data_file::tests::{read, table};
use crate::data_file::{ColumnFilter, FileRead, FileWrite, RollingWriter, read_file};
use crate::predicate::{Predicate, Test};
use crate::{Environment, Table};

const ROWS: i64 = 3 * DISK_FETCH_BYTES as i64 / 16;

/// The same rows in memory and on a disk. Each column of the file is too large to be fetched.
async fn twins(folder: &TempDir) -> [(Table, Arc<DataFileMeta>); 2] {
    let options = [("file.compression", "none")];
    let in_memory = table(vec![TypeKind::BigInt, TypeKind::STRING], &options);
    let environment = Environment::default();
    let location = environment.locate(folder.path().to_str().unwrap()).unwrap();
    let (name, schema) = (in_memory.name().clone(), in_memory.schema().clone());
    let on_disk = Table::new(environment.into(), name, location, schema);
    let texts = (0..ROWS).map(|row| (row % 7 > 0).then(|| format!("the text of row {row}")));
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter_values(0..ROWS)),
        Arc::new(StringViewArray::from_iter(texts)),
    ];
    let batch = RecordBatch::try_new(arrow_schema(&on_disk.schema().fields), columns).unwrap();
    let written = async |table: Table| {
        let write = FileWrite::new(0, FileSource::Append);
        let mut writer = RollingWriter::new(&table, &BucketId::default(), write).unwrap();
        writer.write(&batch).await.unwrap();
        (table, Arc::new(writer.finish().await.unwrap().remove(0)))
    };
    [written(in_memory).await, written(on_disk).await]
}

#[tokio::test]
async fn a_disk_gives_the_rows_that_a_store_gives() {
    let folder = tempfile::tempdir().unwrap();
    let [(in_memory, fetched), (on_disk, paged)] = twins(&folder).await;
    let fields = &on_disk.schema().fields;
    for seed in 0..8 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut request = FileRead::new(fields.clone());
        if seed & 1 > 0 {
            let least = Datum::Integer(random.random_range(0..ROWS / 4));
            request.predicate = Predicate::column(&fields[0], Test::Greater(least));
        }
        if seed & 2 > 0 {
            let deleted = (0..ROWS as u64).filter(|_| random.random_ratio(1, 20));
            request.deleted = Some(DeletionVector::from_iter(deleted).into());
        }
        if seed & 4 > 0 {
            let passes = |values: &ArrayRef| {
                let values = values.as_primitive::<Int64Type>().values();
                Some(BooleanBuffer::from_iter(
                    values.iter().map(|it| it % 10 == 0),
                ))
            };
            request.filters.push(ColumnFilter {
                field: fields[0].clone(),
                passes: Arc::new(passes),
            });
        }
        let expected = read(&in_memory, &fetched, request.clone()).await.unwrap();
        assert!(expected.num_rows() as i64 > ROWS / 20);
        assert!(
            read(&on_disk, &paged, request).await.unwrap() == expected,
            "seed {seed}"
        );
    }
}

#[tokio::test]
async fn a_file_that_expires_between_two_pages_is_reported_missing() {
    let folder = tempfile::tempdir().unwrap();
    let [_, (table, file)] = twins(&folder).await;
    let (bucket, request) = (
        BucketId::default(),
        FileRead::new(table.schema().fields.clone()),
    );
    let mut batches = read_file(&table, &bucket, &file, request);
    assert!(batches.try_next().await.unwrap().is_some());
    let location = table.data_file_location(&bucket, &file).unwrap();
    location.delete().await.unwrap();
    let error = batches.try_collect::<Vec<_>>().await.unwrap_err();
    assert!(error.is_not_found(), "{error}");
}
