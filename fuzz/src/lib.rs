//! What the targets share.

use paimon_format::{DataType, Datum, TypeKind};

/// A type for each way in which rows and indexes lay out a value, with a value of it.
pub fn samples() -> Vec<(TypeKind, Datum)> {
    let samples = [
        ("BOOLEAN", Datum::Boolean(true)),
        ("TINYINT", Datum::Integer(-3)),
        ("SMALLINT", Datum::Integer(300)),
        ("INT", Datum::Integer(7)),
        ("BIGINT", Datum::Integer(1 << 40)),
        ("FLOAT", Datum::Float(0.0)),
        ("DOUBLE", Datum::Float(1.5)),
        ("DECIMAL(10, 2)", Datum::Decimal(1250)),
        ("DECIMAL(38, 2)", Datum::Decimal(-1 << 80)),
        ("TIMESTAMP(3)", Datum::Timestamp(1 << 60)),
        ("TIMESTAMP(9)", Datum::Timestamp(-1)),
        ("STRING", Datum::String("b".into())),
        ("BYTES", Datum::Bytes(vec![1, 2])),
    ];
    let parse = |(name, value)| (DataType::parse_atomic(name).unwrap().kind, value);
    samples.map(parse).into()
}
