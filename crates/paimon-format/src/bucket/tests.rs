use arrow::compute::cast;
use itertools::Itertools;
use serde::Deserialize;

use super::*;
use crate::{DataType, Datum};

#[derive(Debug, Deserialize)]
struct Case {
    types: Vec<String>,
    values: Vec<Option<String>>,
    row_hex: String,
    hash: i32,
    bucket_of_4: i32,
    bucket_of_7: i32,
}

fn datum(text: Option<&str>, data_type: &DataType) -> Datum {
    match (text, &data_type.kind) {
        (None, _) => Datum::Null,
        (Some(hex), TypeKind::Binary(_) | TypeKind::VarBinary(_)) => {
            let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
            Datum::Bytes((0..hex.len()).step_by(2).map(byte).collect())
        }
        (Some(text), _) => {
            let strings = arrow::array::StringArray::from(vec![text]);
            Datum::from_array(&cast(&strings, &data_type.to_arrow()).unwrap(), 0).unwrap()
        }
    }
}

fn function(kind: &str, types: &[impl AsRef<str>]) -> Result<BucketFunction> {
    let field = |(id, name): (i32, &str)| {
        Field::new(id, format!("f{id}"), DataType::parse_atomic(name).unwrap())
    };
    let fields = (0..)
        .zip(types.iter().map(AsRef::as_ref))
        .map(field)
        .collect_vec();
    let schema = TableSchema {
        primary_keys: fields.iter().map(|field| field.name.clone()).collect(),
        fields,
        ..TableSchema::default()
    };
    BucketFunction::new(
        &schema,
        &Options::from_iter([("bucket-function.type", kind)]),
    )
}

fn bucket(function: &BucketFunction, key: &[Datum], total_buckets: i32) -> i32 {
    let columns = key.iter().zip(function.fields()).map(|(datum, field)| {
        Datum::to_array(std::slice::from_ref(datum), &field.data_type).unwrap()
    });
    let codes = function.codes(&columns.collect_vec()).unwrap();
    codes[0].among(NonZeroI32::new(total_buckets).unwrap())
}

#[test]
fn rows_hashes_and_buckets_are_javas() {
    let golden = include_str!("../../../../sql-tests/golden/bucket-hash.json");
    let golden: serde_json::Value = serde_json::from_str(golden).unwrap();
    let cases = Vec::<Case>::deserialize(&golden["cases"]).unwrap();
    assert_eq!(cases.len(), 162);
    for case in cases {
        let function = function("default", &case.types).unwrap();
        let (key, arrays): (Vec<_>, Vec<_>) = (function.fields().iter().zip(&case.values))
            .map(|(field, text)| {
                let value = datum(text.as_deref(), &field.data_type);
                let padded = Datum::to_array(&[Datum::Null, value.clone()], &field.data_type);
                (value, padded.unwrap().slice(1, 1))
            })
            .unzip();
        let rows = ColumnRows::new(function.fields(), &arrays).unwrap();
        let mut hex = String::new();
        rows.for_each(|row| hex.extend(row.body().iter().map(|byte| format!("{byte:02x}"))));
        assert_eq!(hex, case.row_hex, "{case:?}");
        assert_eq!(rows.hashes(), [case.hash], "{case:?}");
        assert_eq!(bucket(&function, &key, 4), case.bucket_of_4);
        assert_eq!(bucket(&function, &key, 7), case.bucket_of_7);
    }
}

#[test]
fn mod_buckets_are_never_negative() {
    for name in ["INT", "BIGINT"] {
        let function = function("mod", &[name]).unwrap();
        let buckets = [17, -3, 5].map(|key| bucket(&function, &[Datum::Integer(key)], 5));
        assert_eq!(buckets, [2, 2, 0]);
    }
    assert!(function("mod", &["STRING"]).is_err());
}

#[test]
fn hive_buckets_follow_javas_hash_codes() {
    let bucket = |types: &[&str], key: &[Datum]| {
        let function = function("hive", types).unwrap();
        bucket(&function, key, i32::MAX)
    };
    assert_eq!(
        bucket(&["STRING"], &[Datum::String("hello".into())]),
        99162322
    );
    assert_eq!(bucket(&["BIGINT"], &[Datum::Integer((5 << 32) + 1)]), 4);
    assert_eq!(bucket(&["TINYINT"], &[Datum::Integer(-2)]), i32::MAX - 1);
    assert_eq!(bucket(&["DOUBLE"], &[Datum::Float(-0.0)]), 0);
    assert_eq!(
        bucket(&["DECIMAL(9, 3)"], &[Datum::Decimal(1500)]),
        15 * 31 + 1
    );
    assert_eq!(
        bucket(&["INT", "INT"], &[Datum::Integer(2), Datum::Null]),
        62
    );
    assert!(function("hive", &["TIMESTAMP(3)"]).is_err());
}

#[test]
fn a_cut_hash_index_is_damaged() {
    let bytes = encode_hash_index([1, -2]);
    assert_eq!(bytes, [0, 0, 0, 1, 255, 255, 255, 254]);
    assert_eq!(decode_hash_index(&bytes, 2).unwrap().collect_vec(), [1, -2]);
    assert!(decode_hash_index(&bytes[..4], 2).is_err());
    assert!(decode_hash_index(&bytes[..7], 1).is_err());
}
