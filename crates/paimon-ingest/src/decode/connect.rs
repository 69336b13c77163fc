//! Kafka Connect's schemas, with the logical types that Debezium adds.

use std::collections::HashMap;

use paimon_format::TypeKind;
use serde::Deserialize;

use super::schemas::{Column, Schema, Wire, decimal_kind};
use crate::error::BadEvent;

const MILLISECOND: i64 = 1_000_000;
const MICROSECOND: i64 = 1_000;

#[derive(Deserialize)]
struct Node {
    #[serde(rename = "type")]
    literal: String,
    name: Option<String>,
    field: Option<String>,
    parameters: Option<HashMap<String, serde_json::Value>>,
    fields: Option<Vec<Node>>,
    items: Option<Box<Node>>,
}

/// The schema of the rows in an envelope's schema, or else that of a key.
pub fn read(text: &str) -> Result<Schema, BadEvent> {
    let root: Node = serde_json::from_str(text)?;
    let is_row = |node: &&Node| matches!(node.field.as_deref(), Some("before" | "after"));
    let row = root.fields.iter().flatten().rfind(is_row).unwrap_or(&root);
    let columns = row.fields.iter().flatten().map(|node| {
        let name = node.field.clone().ok_or(BadEvent::Missing("field"))?;
        match node.column() {
            Some(column) => Ok((name, column)),
            None => Err(BadEvent::Type {
                column: name,
                declared: node.name.as_ref().unwrap_or(&node.literal).clone(),
            }),
        }
    });
    columns.collect()
}

impl Node {
    fn number(&self, parameter: &str) -> Option<u32> {
        let value = self.parameters.as_ref()?.get(parameter)?;
        value.to_string().trim_matches('"').parse().ok()
    }

    fn column(&self) -> Option<Column> {
        let name = self.name.as_deref().unwrap_or_default();
        let prefixes = [
            "io.debezium.time.",
            "io.debezium.data.",
            "org.apache.kafka.connect.data.",
        ];
        let logical = prefixes.iter().find_map(|it| name.strip_prefix(it));
        let (kind, wire) = match (logical.unwrap_or_default(), self.literal.as_str()) {
            ("Decimal", _) => {
                let scale = self.number("scale")?.try_into().ok()?;
                let precision = self.number("connect.decimal.precision").unwrap_or(38);
                (decimal_kind(precision, scale), Wire::Decimal(scale))
            }
            ("VariableScaleDecimal", _) => return Some((None, Wire::ScaledDecimal)),
            ("Bits", _) => (TypeKind::BYTES, Wire::ReversedBase64),
            ("Date", _) => (TypeKind::Date, Wire::Days),
            ("Time", _) => (TypeKind::Time(3), Wire::Time(MILLISECOND)),
            ("MicroTime", _) => (TypeKind::Time(3), Wire::Time(MICROSECOND)),
            ("NanoTime", _) => (TypeKind::Time(3), Wire::Time(1)),
            ("Timestamp", _) => (TypeKind::Timestamp(3), Wire::Timestamp(MILLISECOND)),
            ("MicroTimestamp", _) => (TypeKind::Timestamp(6), Wire::Timestamp(MICROSECOND)),
            ("NanoTimestamp", _) => (TypeKind::Timestamp(9), Wire::Timestamp(1)),
            ("ZonedTimestamp", _) => (TypeKind::TimestampLtz(6), Wire::Plain),
            ("IsoDate", _) => (TypeKind::Date, Wire::LocalIso),
            ("IsoTime", _) => (TypeKind::Time(3), Wire::LocalIso),
            ("IsoTimestamp", _) => (TypeKind::Timestamp(6), Wire::LocalIso),
            (_, "boolean") => (TypeKind::Boolean, Wire::Plain),
            (_, "int8") => (TypeKind::TinyInt, Wire::Plain),
            (_, "int16") => (TypeKind::SmallInt, Wire::Plain),
            (_, "int32") => (TypeKind::Int, Wire::Plain),
            (_, "int64") => (TypeKind::BigInt, Wire::Plain),
            (_, "float" | "float32") => (TypeKind::Float, Wire::Float),
            (_, "double" | "float64") => (TypeKind::Double, Wire::Double),
            (_, "bytes") => (TypeKind::BYTES, Wire::Base64),
            (_, "string") => (TypeKind::STRING, Wire::Plain),
            (_, "struct" | "map") => return Some((None, Wire::Plain)),
            (_, "array") => {
                let (element, wire) = self.items.as_ref()?.column()?;
                let element = element.unwrap_or(TypeKind::STRING).nullable();
                (TypeKind::Array(element.into()), Wire::Array(wire.into()))
            }
            _ => return None,
        };
        Some((Some(kind), wire))
    }
}
