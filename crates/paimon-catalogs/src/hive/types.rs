//! Hive's names of types, such as `map<string,decimal(10,2)>`.

use itertools::Itertools;
use paimon_format::{DataType, Field, TypeKind};

const MAX_CHAR: u32 = 255;
const MAX_VARCHAR: u32 = 65_535;
const MAX_DEPTH: u32 = 64;

/// The nearest type that Hive 2 has, as Java chooses it.
pub(super) fn hive_name(kind: &TypeKind) -> String {
    use TypeKind::*;
    match kind {
        Boolean | TinyInt | SmallInt | Int | BigInt | Float | Double | Date => {
            kind.to_string().to_ascii_lowercase()
        }
        Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        Char(length @ ..=MAX_CHAR) => format!("char({length})"),
        VarChar(length @ ..=MAX_VARCHAR) => format!("varchar({length})"),
        Char(_) | VarChar(_) | Time(_) => "string".into(),
        Binary(_) | VarBinary(_) | Blob | Unknown { .. } => "binary".into(),
        Timestamp(_) | TimestampLtz(_) => "timestamp".into(),
        Variant => "struct<value:binary,metadata:binary>".into(),
        Array(element) => format!("array<{}>", hive_name(&element.kind)),
        Multiset(element) => format!("map<{},int>", hive_name(&element.kind)),
        Map { key, value } => format!("map<{},{}>", hive_name(&key.kind), hive_name(&value.kind)),
        Row(fields) => {
            let fields = fields
                .iter()
                .map(|it| format!("{}:{}", it.name, hive_name(it.kind())));
            format!("struct<{}>", fields.format(","))
        }
    }
}

/// `None` for a type that Paimon does not have.
pub(super) fn parse(name: &str) -> Option<DataType> {
    parse_within(name, 0)
}

fn parse_within(name: &str, depth: u32) -> Option<DataType> {
    let Some((outer, inner)) = name.trim().split_once('<') else {
        return match name.trim().eq_ignore_ascii_case("binary") {
            true => Some(TypeKind::BYTES.nullable()),
            false => DataType::parse_atomic(name),
        };
    };
    let parts = top_level_parts(inner.strip_suffix('>').filter(|_| depth < MAX_DEPTH)?);
    let part = |text: &str| parse_within(text, depth + 1);
    let kind = match (outer.trim().to_ascii_lowercase().as_str(), &parts[..]) {
        ("array", [element]) => TypeKind::Array(part(element)?.into()),
        ("map", [key, value]) => TypeKind::Map {
            key: part(key)?.into(),
            value: part(value)?.into(),
        },
        ("struct", fields) => {
            let fields = fields.iter().zip(0..).map(|(field, id)| {
                let (name, data_type) = field.split_once(':')?;
                Some(Field::new(
                    id,
                    name.trim().trim_matches('`'),
                    part(data_type)?,
                ))
            });
            TypeKind::Row(fields.collect::<Option<_>>()?)
        }
        _ => return None,
    };
    Some(kind.nullable())
}

/// Splits at the commas that are in no brackets.
fn top_level_parts(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|character: char| {
        depth +=
            i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        character == ',' && depth == 0
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hives_types_come_back_as_they_were() {
        for name in [
            "struct<a:tinyint,b:smallint,c:int,d:bigint,e:float,f:double,g:boolean>",
            "map<varchar(7),array<struct<Price:decimal(10,2),at:timestamp,on:date>>>",
            "struct<a:char(3),b:string,c:binary>",
        ] {
            assert_eq!(hive_name(&parse(name).unwrap().kind), name);
        }
        for name in ["uniontype<int,string>", "map<int>", "array<int", "void", ""] {
            assert_eq!(parse(name), None, "{name}");
        }
    }
}
