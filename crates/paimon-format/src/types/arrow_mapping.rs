//! The one mapping between Paimon's types and Arrow's.
//!
//! Children of nested types are always nullable in Arrow, so that types which differ only in that
//! respect can be mixed in a query. Map keys never are, since Arrow forbids it.

use std::sync::Arc;

use arrow::datatypes::{DataType as Arrow, Field as ArrowField, Schema, SchemaRef, TimeUnit};

use super::{DataType, Field, TypeKind, UNBOUNDED_LENGTH};
use crate::{FormatError, Result};

/// Field metadata that holds the SQL type, where the Arrow type alone does not tell it.
const SQL_TYPE_KEY: &str = "sql.type";

pub fn arrow_schema<'a>(fields: impl IntoIterator<Item = &'a Field>) -> SchemaRef {
    Arc::new(Schema::new(
        fields.into_iter().map(Field::to_arrow).collect::<Vec<_>>(),
    ))
}

pub fn timestamp_unit(precision: u8) -> TimeUnit {
    match precision {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

impl Field {
    pub fn to_arrow(&self) -> ArrowField {
        self.data_type
            .arrow_field(&self.name, self.data_type.nullable)
    }
}

impl DataType {
    /// An unknown type maps to Arrow's `Null`; whoever reads such a column must refuse it.
    pub fn to_arrow(&self) -> Arrow {
        match &self.kind {
            TypeKind::Boolean => Arrow::Boolean,
            TypeKind::TinyInt => Arrow::Int8,
            TypeKind::SmallInt => Arrow::Int16,
            TypeKind::Int => Arrow::Int32,
            TypeKind::BigInt => Arrow::Int64,
            TypeKind::Float => Arrow::Float32,
            TypeKind::Double => Arrow::Float64,
            TypeKind::Decimal { precision, scale } => {
                Arrow::Decimal128(*precision, scale.cast_signed())
            }
            TypeKind::Char(_) | TypeKind::VarChar(_) | TypeKind::Variant => Arrow::Utf8View,
            TypeKind::Binary(_) | TypeKind::VarBinary(_) | TypeKind::Blob => Arrow::Binary,
            TypeKind::Date => Arrow::Date32,
            TypeKind::Time(_) => Arrow::Time32(TimeUnit::Millisecond),
            TypeKind::Timestamp(precision) => Arrow::Timestamp(timestamp_unit(*precision), None),
            TypeKind::TimestampLtz(precision) => {
                Arrow::Timestamp(timestamp_unit(*precision), Some("UTC".into()))
            }
            TypeKind::Array(element) => Arrow::List(element.arrow_field("element", true).into()),
            TypeKind::Multiset(element) => arrow_map(element, &TypeKind::Int.not_null()),
            TypeKind::Map { key, value } => arrow_map(key, value),
            TypeKind::Row(fields) => Arrow::Struct(
                fields
                    .iter()
                    .map(|field| field.data_type.arrow_field(&field.name, true))
                    .collect(),
            ),
            TypeKind::Unknown { .. } => Arrow::Null,
        }
    }

    /// The type that stores an Arrow field's values. Nested fields all get the id 0.
    pub fn from_arrow(field: &ArrowField) -> Result<Self> {
        let declared = field.metadata().get(SQL_TYPE_KEY).map(String::as_str);
        let atomic = declared.and_then(Self::parse_atomic);
        let child = |field: &ArrowField| Self::from_arrow(field).map(Box::new);
        let kind = match (field.data_type(), atomic) {
            (_, Some(atomic)) => atomic.kind,
            (
                Arrow::List(element) | Arrow::LargeList(element) | Arrow::FixedSizeList(element, _),
                _,
            ) => TypeKind::Array(child(element)?),
            (Arrow::Map(entries, _), _) => match entries.data_type() {
                Arrow::Struct(pair) if pair.len() == 2 => {
                    let key = Box::new(Self::from_arrow(&pair[0])?.kind.nullable());
                    match declared {
                        Some("MULTISET") => TypeKind::Multiset(key),
                        _ => TypeKind::Map {
                            key,
                            value: child(&pair[1])?,
                        },
                    }
                }
                other => return Err(FormatError::unsupported_type(other, "as a map's entries")),
            },
            (Arrow::Struct(fields), _) => TypeKind::Row(
                fields
                    .iter()
                    .map(|field| Ok(Field::new(0, field.name(), Self::from_arrow(field)?)))
                    .collect::<Result<_>>()?,
            ),
            (scalar, _) => scalar_kind(scalar).ok_or_else(|| {
                let place = format!("in a table; cast column `{}` to another type", field.name());
                FormatError::unsupported_type(scalar, place)
            })?,
        };
        Ok(Self {
            kind,
            nullable: field.is_nullable(),
        })
    }

    fn arrow_field(&self, name: &str, nullable: bool) -> ArrowField {
        let field = ArrowField::new(name, self.to_arrow(), nullable);
        let sql_type = match &self.kind {
            TypeKind::Multiset(_) => "MULTISET".to_owned(),
            TypeKind::Array(_) | TypeKind::Map { .. } | TypeKind::Row(_) => return field,
            kind if scalar_kind(field.data_type()).as_ref() == Some(kind) => return field,
            kind => kind.to_string(),
        };
        field.with_metadata([(SQL_TYPE_KEY.to_owned(), sql_type)].into())
    }
}

fn arrow_map(key: &DataType, value: &DataType) -> Arrow {
    let pair = vec![
        key.arrow_field("key", false),
        value.arrow_field("value", true),
    ];
    Arrow::Map(
        ArrowField::new_struct("key_value", pair, false).into(),
        false,
    )
}

fn scalar_kind(arrow: &Arrow) -> Option<TypeKind> {
    let digits = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    };
    Some(match arrow {
        Arrow::Boolean => TypeKind::Boolean,
        Arrow::Int8 => TypeKind::TinyInt,
        Arrow::Int16 | Arrow::UInt8 => TypeKind::SmallInt,
        Arrow::Int32 | Arrow::UInt16 => TypeKind::Int,
        Arrow::Int64 | Arrow::UInt32 => TypeKind::BigInt,
        Arrow::UInt64 => TypeKind::Decimal {
            precision: 20,
            scale: 0,
        },
        Arrow::Float16 | Arrow::Float32 => TypeKind::Float,
        Arrow::Float64 => TypeKind::Double,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale) => TypeKind::Decimal {
            precision: *precision,
            scale: u8::try_from(*scale).ok()?,
        },
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => TypeKind::VarChar(UNBOUNDED_LENGTH),
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
            TypeKind::BYTES
        }
        Arrow::Date32 | Arrow::Date64 => TypeKind::Date,
        Arrow::Time32(_) => TypeKind::Time(0),
        Arrow::Time64(_) => TypeKind::Time(3),
        Arrow::Timestamp(unit, None) => TypeKind::Timestamp(digits(unit)),
        Arrow::Timestamp(unit, Some(_)) => TypeKind::TimestampLtz(digits(unit)),
        Arrow::Dictionary(_, values) => return scalar_kind(values),
        _ => return None,
    })
}
