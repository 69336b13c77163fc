//! Holds the encoder's shortcuts to what the `parquet` crate's own reader finds in its files.

use arrow::array::RecordBatch;
use arrow::compute::{cast, concat_batches};
use bytes::Bytes;
use itertools::Itertools;
use paimon_format::{Datum, Field, Options, TypeKind, arrow_schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::file::metadata::PageIndexPolicy;

use super::ParquetEncoder;
use crate::data_file::format::Encoder;
use crate::data_file::tests::{datum, scalar_kinds};

const ROWS: usize = 3000;

/// Two row groups of a unique and a repeating key column, after their copies.
fn file(kind: &TypeKind) -> (RecordBatch, Bytes) {
    let key =
        [(0, "unique"), (1, "few")].map(|(id, it)| Field::new(id, it, kind.clone().not_null()));
    let fields = [key.each_ref().map(Field::key_copy), key].concat();
    let column = |distinct: usize| {
        let values = (0..ROWS).map(|row| datum(kind, (row % distinct) as i64 - 1500));
        Datum::to_array(&values.collect_vec(), &fields[0].data_type).unwrap()
    };
    let columns = [ROWS, 7, ROWS, 7].map(column).to_vec();
    let batch = RecordBatch::try_new(arrow_schema(&fields), columns).unwrap();
    let options = Options::from_iter([("parquet.page.row.count.limit", "400")]);
    let mut encoder = Box::new(ParquetEncoder::new(&fields, "zstd", &options).unwrap());
    let mut bytes = Vec::new();
    for start in [0, ROWS / 2] {
        bytes.extend(encoder.write(&batch.slice(start, ROWS / 2)).unwrap());
        bytes.extend(encoder.flush().unwrap());
    }
    bytes.extend(encoder.finish().unwrap());
    (batch, bytes.into())
}

fn open(file: Bytes) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
    ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_and_its_copy_both_read_back_by_their_page_index() {
    for kind in scalar_kinds("parquet") {
        let (batch, file) = file(&kind);
        let rows = RowSelection::from_consecutive_ranges(std::iter::once(900..2500), ROWS);
        let reader = open(file).with_row_selection(rows).build().unwrap();
        let read: Vec<_> = reader.try_collect().unwrap();
        let read = concat_batches(read[0].schema_ref(), &read).unwrap();
        for (read, written) in read.columns().iter().zip(batch.slice(900, 1600).columns()) {
            assert_eq!(&cast(read, written.data_type()).unwrap(), written, "{kind}");
        }
    }
}

#[test]
fn only_values_that_repeat_get_a_dictionary() {
    for kind in [TypeKind::BigInt, TypeKind::STRING] {
        let reader = open(file(&kind).1);
        for group in reader.metadata().row_groups() {
            let chunks = group.columns().iter();
            let dictionaries = chunks.map(|chunk| chunk.dictionary_page_offset().is_some());
            assert_eq!(dictionaries.collect_vec(), [false, true, false, true]);
            assert_eq!(group.column(0).statistics(), group.column(2).statistics());
            assert!(group.column(2).statistics().is_some());
        }
    }
}
