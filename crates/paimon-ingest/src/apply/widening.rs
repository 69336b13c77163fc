//! Which columns and types a table needs in order to take an event.

use indexmap::IndexSet;
use paimon_format::TypeKind::{self, *};

use super::fit::Fitter;
use crate::error::BadEvent;
use crate::{Event, Value, spelling};

const MOST_DIGITS: u8 = 38;

/// A column to add or to widen.
pub struct Need {
    pub column: String,
    /// The types that would take the event's values, the best first.
    pub kinds: Vec<TypeKind>,
    /// The error if each of them would change a value that the table has.
    pub refusal: Option<BadEvent>,
}

/// `stored` gives a column's type, and whether that must stay, as a key's must.
pub fn needs<'a>(
    event: &Event<'_>,
    fitter: Fitter,
    stored: impl Fn(&str) -> Option<(&'a TypeKind, bool)>,
) -> Result<Vec<Need>, BadEvent> {
    let given = event
        .rows()
        .flat_map(|row| row.0.iter().map(|(name, _)| &**name));
    let declared = event.types.iter().flat_map(|types| types.0.iter());
    let mut needs = Vec::new();
    for column in IndexSet::<&str>::from_iter(given.chain(declared.map(|(name, _)| &**name))) {
        let values = event.rows().filter_map(|row| row.get(column));
        let values = Vec::from_iter(values.filter(|value| **value != Value::Null));
        let declared = event.types.as_ref().and_then(|types| types.of(column));
        let (old, is_fixed) =
            stored(column).map_or((None, false), |(old, fixed)| (Some(old), fixed));
        let kind = match (old, declared, values.first()) {
            (Some(old), Some(new), _) => match widened(old, new) {
                Some(kind) if !is_fixed => kind,
                Some(_) => old.clone(),
                None => {
                    let (column, from, to) = (column.into(), old.to_string(), new.to_string());
                    return Err(BadEvent::TypeChange { column, from, to });
                }
            },
            (Some(kind), ..) | (_, Some(kind), _) => kind.clone(),
            (None, None, Some(value)) => inferred(value, fitter),
            (None, None, None) => continue,
        };
        let misfit = |kind: &TypeKind| {
            values
                .iter()
                .find(|value| fitter.fit(value, kind).is_none())
        };
        let refusal = misfit(&kind).map(|value| BadEvent::Value {
            column: column.into(),
            kind: kind.to_string(),
            value: spelling::excerpt(value),
            is_key: is_fixed,
        });
        let kinds = match refusal {
            None if old == Some(&kind) => continue,
            None => vec![kind],
            Some(_) => {
                let wider = values.iter().flat_map(|value| wider(&kind, value, fitter));
                // Where the source declares a type, values may stretch it but not overrule it.
                let is_allowed =
                    |wider: &TypeKind| declared.is_none() || keeps_values(&kind, wider);
                Vec::from_iter(
                    wider.filter(|it| !is_fixed && is_allowed(it) && misfit(it).is_none()),
                )
            }
        };
        match refusal {
            Some(refusal) if kinds.is_empty() => return Err(refusal),
            _ => needs.push(Need {
                column: column.into(),
                kinds,
                refusal,
            }),
        }
    }
    Ok(needs)
}

/// Whether `new` holds each value of `old`, whatever those are.
pub fn keeps_values(old: &TypeKind, new: &TypeKind) -> bool {
    widened(old, new).as_ref() == Some(new)
}

/// A column's type once the source declares `new` for it. `None` if the two don't go together.
///
/// Types widen within their family, as by Java's `canConvert`. Across families the column stays as
/// it is, where formats blur the difference, and then each value must fit.
fn widened(old: &TypeKind, new: &TypeKind) -> Option<TypeKind> {
    let is_number = |kind: &TypeKind| {
        kind.integer_bits().is_some() || matches!(kind, Boolean | Float | Double | Decimal { .. })
    };
    Some(match (old, new) {
        (Char(old), Char(new) | VarChar(new)) | (VarChar(old), Char(new) | VarChar(new))
            if new > old =>
        {
            VarChar(*new)
        }
        (Binary(old) | VarBinary(old), Binary(new) | VarBinary(new)) if new > old => {
            VarBinary(*new)
        }
        (Float, Double) => Double,
        (Time(old), Time(new)) => Time(*old.max(new)),
        (Timestamp(old), Timestamp(new) | TimestampLtz(new)) => Timestamp(*old.max(new)),
        (TimestampLtz(old), Timestamp(new) | TimestampLtz(new)) => TimestampLtz(*old.max(new)),
        (
            Decimal { precision, scale },
            Decimal {
                precision: new_precision,
                scale: new_scale,
            },
        ) => {
            let whole = precision
                .saturating_sub(*scale)
                .max(new_precision.saturating_sub(*new_scale));
            decimal(whole, *scale.max(new_scale)).unwrap_or(old.clone())
        }
        (Array(old), Array(new)) => {
            let mut element = old.clone();
            element.kind = widened(&old.kind, &new.kind)?;
            Array(element)
        }
        _ if old.integer_bits().is_some() && new.integer_bits() > old.integer_bits() => new.clone(),
        (Binary(_) | VarBinary(_), Binary(_) | VarBinary(_))
        | (Timestamp(_) | TimestampLtz(_), Date)
        | (Row(_), Row(_))
        | (Map { .. }, Map { .. })
        | (Decimal { .. } | Date | Time(_) | Timestamp(_) | TimestampLtz(_), VarChar(_))
        | (Array(_) | Map { .. } | Row(_), VarChar(_)) => old.clone(),
        _ if old == new || old.is_string() || (is_number(old) && is_number(new)) => old.clone(),
        _ => return None,
    })
}

fn decimal(whole_digits: u8, scale: u8) -> Option<TypeKind> {
    let precision = whole_digits.checked_add(scale)?.max(1);
    (precision <= MOST_DIGITS).then_some(Decimal { precision, scale })
}

fn widest_decimal(scale: u8) -> Option<TypeKind> {
    decimal(MOST_DIGITS.checked_sub(scale)?, scale)
}

/// The type of a new column. A number that no numeric type holds exactly stays text.
fn inferred(value: &Value<'_>, fitter: Fitter) -> TypeKind {
    let kinds = match value {
        Value::Boolean(_) => vec![Boolean],
        Value::Integer(_) => vec![BigInt],
        Value::Float(_) => vec![Double],
        Value::Number(text) if !text.contains(['.', 'e', 'E']) => Vec::from_iter(widest_decimal(0)),
        Value::Number(_) => wider(&Float, value, fitter),
        Value::Decimal(_, scale) => Vec::from_iter(widest_decimal(*scale)),
        Value::Bytes(_) => vec![TypeKind::BYTES],
        Value::Date(_) => vec![Date],
        Value::Time(_) => vec![Time(3)],
        Value::Timestamp(_) => wider(&Timestamp(0), value, fitter),
        Value::Instant(_) => wider(&TimestampLtz(0), value, fitter),
        Value::Null | Value::Text(_) | Value::Array(_) | Value::Json(_) => Vec::new(),
    };
    let mut fitting = kinds
        .into_iter()
        .filter(|kind| fitter.fit(value, kind).is_some());
    fitting.next().unwrap_or(TypeKind::STRING)
}

/// The types to try for a value that `kind` can't hold.
fn wider(kind: &TypeKind, value: &Value<'_>, fitter: Fitter) -> Vec<TypeKind> {
    let finer = |old: u8| [3, 6, 9].into_iter().filter(move |new| *new > old);
    let numeral = spelling::text(value).unwrap_or_default();
    let needed = spelling::scale_of(&numeral).unwrap_or(0);
    let decimals = |scale: u8| {
        [scale, scale.max(18)]
            .into_iter()
            .filter_map(widest_decimal)
    };
    match kind {
        Char(_) | VarChar(_) => vec![TypeKind::STRING],
        Binary(_) | VarBinary(_) => vec![TypeKind::BYTES],
        // A count would mean another time in a finer column.
        Timestamp(_) | TimestampLtz(_) if matches!(value, Value::Integer(_)) => Vec::new(),
        Timestamp(old) => finer(*old).map(Timestamp).collect(),
        TimestampLtz(old) => finer(*old).map(TimestampLtz).collect(),
        // Any Base64 would pass for a decimal, at whatever scale was tried.
        _ if fitter.is_debezium() && matches!(value, Value::Text(_)) => Vec::new(),
        Decimal { precision, scale } => {
            let scale_now = needed.max(*scale);
            let kept = decimal(precision.saturating_sub(*scale), scale_now);
            kept.into_iter()
                .chain(widest_decimal(scale_now))
                .chain([Double])
                .collect()
        }
        Float | Double => [Double].into_iter().chain(decimals(needed)).collect(),
        _ if kind.integer_bits().is_none() => Vec::new(),
        _ if needed == 0 => [BigInt]
            .into_iter()
            .chain(widest_decimal(0))
            .chain([Double])
            .collect(),
        _ => [Double].into_iter().chain(decimals(needed)).collect(),
    }
}
