//! MySQL's column types as Canal spells them, mapped as Paimon's own CDC jobs map them.

use indexmap::IndexMap;
use paimon_format::TypeKind;

use super::schemas::{Column, Schema, Wire, decimal_kind};
use crate::error::BadEvent;

pub fn read(text: &str) -> Result<Schema, BadEvent> {
    let types: IndexMap<String, String> = serde_json::from_str(text)?;
    let columns = types
        .into_iter()
        .map(|(name, declared)| match column(&declared) {
            Some(column) => Ok((name, column)),
            None => Err(BadEvent::Type {
                column: name,
                declared,
            }),
        });
    columns.collect()
}

fn column(declared: &str) -> Option<Column> {
    use TypeKind::*;
    let (words, arguments) = match declared.split_once('(') {
        Some((name, rest)) => {
            let (arguments, suffix) = rest.rsplit_once(')')?;
            (format!("{name} {suffix}").to_ascii_lowercase(), arguments)
        }
        None => (declared.to_ascii_lowercase(), ""),
    };
    let unsigned = words.contains("unsigned") || words.contains("zerofill");
    let mut numbers = arguments.split(',').map(|it| it.trim().parse::<u32>().ok());
    let (length, scale) = (numbers.next().flatten(), numbers.next().flatten());
    let digits = |most: u32| length.unwrap_or(0).min(most) as u8;
    let plain = |kind| (kind, Wire::Plain);
    let (kind, wire) = match (words.split_whitespace().next()?, length) {
        ("bool" | "boolean", _) | ("bit", None | Some(1)) => plain(Boolean),
        ("bit", Some(bits)) => (TypeKind::BYTES, Wire::Bits(bits.div_ceil(8) as usize)),
        ("tinyint", _) if unsigned => plain(SmallInt),
        ("tinyint", Some(1)) => plain(Boolean),
        ("tinyint", _) => plain(TinyInt),
        ("smallint", _) if !unsigned => plain(SmallInt),
        ("int" | "integer" | "mediumint", _) if unsigned => plain(BigInt),
        ("smallint" | "int" | "integer" | "mediumint" | "year", _) => plain(Int),
        ("bigint" | "long", _) if !unsigned => plain(BigInt),
        ("bigint" | "serial", _) => plain(decimal_kind(20, 0)),
        ("float", _) => (Float, Wire::Float),
        ("double" | "real", _) => (Double, Wire::Double),
        // Some versions of Canal leave the digits out, and each value has its own.
        ("decimal" | "numeric" | "fixed", None) => return Some((None, Wire::SpelledDecimal)),
        ("decimal" | "numeric" | "fixed", Some(precision)) => {
            plain(decimal_kind(precision, scale.unwrap_or(0).try_into().ok()?))
        }
        ("date", _) => plain(Date),
        ("time", _) => plain(Time(digits(3))),
        ("datetime" | "timestamp", _) => plain(Timestamp(digits(6))),
        ("char" | "varchar", Some(length @ 1..)) => plain(VarChar(length)),
        ("enum", _) if !arguments.is_empty() => (TypeKind::STRING, Wire::Enum(names(arguments)?)),
        ("set", _) if !arguments.is_empty() => (
            Array(TypeKind::STRING.nullable().into()),
            Wire::Set(names(arguments)?),
        ),
        ("char" | "varchar" | "enum" | "set" | "json" | "string", _) => plain(TypeKind::STRING),
        (name, _) if name.ends_with("text") => plain(TypeKind::STRING),
        (name, _) if BYTES_SUFFIXES.iter().any(|it| name.ends_with(it)) => {
            (TypeKind::BYTES, Wire::Latin1)
        }
        _ => return None,
    };
    Some((Some(kind), wire))
}

/// Of binary and spatial types. The latter keep MySQL's own bytes: an SRID, then WKB.
const BYTES_SUFFIXES: [&str; 7] = [
    "binary",
    "blob",
    "geometry",
    "point",
    "linestring",
    "polygon",
    "collection",
];

/// The strings of `'a', 'b''s'`.
fn names(list: &str) -> Option<Vec<String>> {
    let (mut names, mut rest) = (Vec::<String>::new(), list);
    while let Some((gap, quoted)) = rest.split_once('\'') {
        let (name, after) = quoted.split_once('\'')?;
        match names.last_mut() {
            Some(last) if gap.is_empty() => last.extend(["'", name]),
            _ => names.push(name.into()),
        }
        rest = after;
    }
    Some(names)
}
