//! Flink's rules about types: how each is held in Arrow, and which holds the values of several.

use datafusion::arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use flink_casts::types::{
    array_type, child, declare, element, field_of, is_binary, map_parts, map_type, precision,
    timestamp_field,
};
use flink_sql::ast::{SqlType, TypeKind};

pub(crate) const MAX_PRECISION: i32 = 38;

pub(crate) const STRING: DataType = DataType::Utf8View;
pub(crate) const TIME: DataType = DataType::Time32(TimeUnit::Millisecond);
pub(crate) const MONTHS: DataType = DataType::Interval(IntervalUnit::YearMonth);
pub(crate) const DAY_TIME: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// A SQL type as an Arrow field without a name.
pub(crate) fn field_of_type(sql_type: &SqlType) -> Field {
    let declared = |data_type| declare(field_of(data_type), sql_type.kind.to_string());
    let field = match &sql_type.kind {
        TypeKind::Boolean => field_of(DataType::Boolean),
        TypeKind::TinyInt => field_of(DataType::Int8),
        TypeKind::SmallInt => field_of(DataType::Int16),
        TypeKind::Int => field_of(DataType::Int32),
        TypeKind::BigInt => field_of(DataType::Int64),
        TypeKind::Float => field_of(DataType::Float32),
        TypeKind::Double => field_of(DataType::Float64),
        TypeKind::Decimal { precision, scale } => decimal((*precision).into(), (*scale).into()),
        TypeKind::VarChar(SqlType::MAX_LENGTH) => field_of(STRING),
        TypeKind::Char(_) | TypeKind::VarChar(_) | TypeKind::Variant => declared(STRING),
        TypeKind::VarBinary(SqlType::MAX_LENGTH) => field_of(DataType::Binary),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) | TypeKind::Blob => declared(DataType::Binary),
        TypeKind::Date => field_of(DataType::Date32),
        TypeKind::Time(digits) => time_field((*digits).into()),
        TypeKind::Timestamp(digits) => timestamp_field((*digits).into(), false),
        TypeKind::TimestampLtz(digits) => timestamp_field((*digits).into(), true),
        TypeKind::Array(element) => field_of(array_type(&field_of_type(element))),
        TypeKind::Multiset(element) => multiset(&field_of_type(element)),
        TypeKind::Map(key, value) => field_of(map_type(&field_of_type(key), &field_of_type(value))),
        TypeKind::Row(fields) => {
            let fields = fields.iter();
            let fields = fields.map(|field| child(&field_of_type(&field.data_type), &field.name));
            field_of(DataType::Struct(fields.collect()))
        }
    };
    field.with_nullable(sql_type.nullable)
}

pub(crate) fn time_field(digits: u32) -> Field {
    match digits {
        0 => field_of(TIME),
        _ => declare(field_of(TIME), format!("TIME({digits})")),
    }
}

pub(crate) fn multiset(element: &Field) -> Field {
    let counts = map_type(element, &field_of(DataType::Int32));
    declare(field_of(counts), "MULTISET")
}

/// `DECIMAL(precision, scale)`, with each held to its range.
pub(crate) fn decimal(precision: i32, scale: i32) -> Field {
    let precision = precision.clamp(1, MAX_PRECISION);
    let scale = scale.clamp(0, precision);
    field_of(DataType::Decimal128(precision as u8, scale as i8))
}

/// The precision and scale of an exact number.
pub(crate) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    use DataType::*;
    Some(match data_type {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 | UInt64 => (19, 0),
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => {
            ((*p).into(), (*s).into())
        }
        _ => return None,
    })
}

/// The SQL type for one of Arrow's unsigned integers; any other type stays as it is.
pub(crate) fn signed(field: &Field) -> Field {
    match field.data_type() {
        DataType::UInt8 => field_of(DataType::Int16),
        DataType::UInt16 => field_of(DataType::Int32),
        DataType::UInt32 | DataType::UInt64 => field_of(DataType::Int64),
        _ => field.clone(),
    }
}

pub(crate) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

pub(crate) fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Time32(_) | DataType::Time64(_))
}

pub(crate) fn is_instant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

/// Whether values of the type have a day: dates and timestamps.
pub(crate) fn is_dated(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Date32 | Date64 | Timestamp(..))
}

/// The narrowest type for the values of all `fields`, as in a `CASE` or a `UNION`.
pub fn common_type(fields: &[Field]) -> Option<Field> {
    let widest = fields
        .iter()
        .try_fold(field_of(DataType::Null), |widest, next| {
            wider(&widest, next)
        })?;
    let nullable = fields.iter().any(Field::is_nullable);
    Some(widest.with_name("").with_nullable(nullable))
}

fn wider(a: &Field, b: &Field) -> Option<Field> {
    use DataType::*;
    let (left, right) = (a.data_type(), b.data_type());
    let both = |test: fn(&DataType) -> bool| test(left) && test(right);
    let finest = || precision(a).max(precision(b));
    Some(match (left, right) {
        (Null, _) => signed(b),
        (_, Null) => signed(a),
        _ if left == right && a.metadata() == b.metadata() => a.clone(),
        (Dictionary(_, values), _) => wider(&field_of(DataType::clone(values)), b)?,
        (_, Dictionary(..)) => wider(b, a)?,
        _ if both(DataType::is_numeric) => wider_number(&signed(a), &signed(b)),
        _ if both(DataType::is_string) => field_of(STRING),
        _ if both(is_binary) => field_of(Binary),
        _ if both(is_time) => time_field(finest()),
        _ if both(is_interval) => field_of(DAY_TIME),
        (Date32 | Date64, Date32 | Date64) => field_of(Date32),
        _ if both(is_dated) => timestamp_field(finest(), is_instant(left) || is_instant(right)),
        (Struct(ours), Struct(theirs)) if ours.len() == theirs.len() => {
            let pairs = ours.iter().zip(theirs);
            let fields = pairs.map(|(a, b)| Some(child(&wider(a, b)?, a.name())));
            field_of(Struct(fields.collect::<Option<_>>()?))
        }
        (Map(..), Map(..)) => {
            let (ours, theirs) = (map_parts(left)?, map_parts(right)?);
            let map = map_type(&wider(ours.0, theirs.0)?, &wider(ours.1, theirs.1)?);
            a.clone().with_data_type(map)
        }
        _ if left == right && !left.is_nested() => field_of(left.clone()),
        _ => field_of(array_type(&wider(element(left)?, element(right)?)?)),
    })
}

fn wider_number(a: &Field, b: &Field) -> Field {
    let (left, right) = (a.data_type(), b.data_type());
    let either = |test: fn(&DataType) -> bool| test(left) || test(right);
    match digits(left).zip(digits(right)) {
        Some(((p1, s1), (p2, s2))) if either(DataType::is_decimal) => {
            let whole = (p1 - s1).max(p2 - s2);
            let scale = s1.max(s2).min(MAX_PRECISION - whole);
            decimal(whole + scale, scale)
        }
        Some(((p1, _), (p2, _))) => field_of(if p1 < p2 { right } else { left }.clone()),
        None if either(|t| t.is_decimal() || t == &DataType::Float64) => {
            field_of(DataType::Float64)
        }
        None => field_of(DataType::Float32),
    }
}
