//! Spells a partition's folder, such as `dt=2024-01-01/hr=5`, exactly as Java does.
//!
//! Manifests hold no folder names, so a different spelling loses the partition's files. The
//! spelling is not reversible: take partition values from manifests, never from paths.

use std::fmt::Write;

use arrow::datatypes::{Decimal128Type, DecimalType};
use chrono::{DateTime, NaiveDateTime, Timelike};
use flink_casts::{spell_double, spell_float};
use paimon_format::options::{PARTITION_DEFAULT_NAME, PARTITION_LEGACY_NAME};
use paimon_format::{BinaryRow, Datum, FormatError, Options, TypeKind};

use super::Table;
use crate::Result;

const NANOS_PER_SECOND: i128 = 1_000_000_000;

impl Table {
    /// The partition's folder, relative to the table's data. Empty if there are no partitions.
    pub fn partition_path(&self, partition: &BinaryRow) -> Result<String> {
        self.spell_partition(partition, escape_folder_name)
    }

    /// The partition as `SHOW PARTITIONS` lists it: its folder, unescaped.
    pub fn partition_name(&self, partition: &BinaryRow) -> Result<String> {
        self.spell_partition(partition, |text, name| name.push_str(text))
    }

    fn spell_partition(
        &self,
        partition: &BinaryRow,
        escape: fn(&str, &mut String),
    ) -> Result<String> {
        let mut path = String::new();
        for (index, (key, value)) in self.partition_spec(partition)?.iter().enumerate() {
            if index > 0 {
                path.push('/');
            }
            escape(key, &mut path);
            path.push('=');
            escape(value, &mut path);
        }
        Ok(path)
    }

    /// The partition's values by column, as its folder and catalogs spell them.
    pub fn partition_spec(&self, partition: &BinaryRow) -> Result<Options> {
        let mut spec = Options::default();
        for (index, field) in self.schema().partition_fields().into_iter().enumerate() {
            let value = partition.get(index, field.kind())?;
            let legacy = self.options().read(&PARTITION_LEGACY_NAME)?;
            let mut text = spell(&value, field.kind(), legacy).ok_or_else(|| {
                FormatError::unsupported_type(field.kind(), "in this partition folder's name")
            })?;
            if text.chars().all(is_java_whitespace) {
                text = self.options().read(&PARTITION_DEFAULT_NAME)?;
            }
            spec.insert(field.name, text);
        }
        Ok(spec)
    }

    /// The partition's values as a cast to STRING spells them.
    pub fn partition_texts(&self, partition: &BinaryRow) -> Result<Vec<Option<String>>> {
        let fields = self.schema().partition_fields();
        let values = partition.to_datums(&fields)?.into_iter().zip(&fields);
        let texts = values.map(|(value, field)| match value {
            Datum::Null => None,
            value => spell(&value, field.kind(), false),
        });
        Ok(texts.collect())
    }
}

/// The legacy spelling is Java's `toString` of the stored value; the other is its cast to STRING.
pub(crate) fn spell(value: &Datum, kind: &TypeKind, legacy: bool) -> Option<String> {
    Some(match (value, kind) {
        (Datum::Null, _) => String::new(),
        (Datum::String(text), _) => text.clone(),
        (Datum::Boolean(value), _) => value.to_string(),
        (Datum::Float(value), TypeKind::Float) => spell_float(*value as f32),
        (Datum::Float(value), _) => spell_double(*value),
        (Datum::Decimal(unscaled), &TypeKind::Decimal { precision, scale }) => {
            Decimal128Type::format_decimal(*unscaled, precision, scale.cast_signed())
        }
        (Datum::Integer(days), TypeKind::Date) if !legacy => {
            let midnight = date_time(i128::from(*days) * 86_400 * NANOS_PER_SECOND)?;
            midnight.date().to_string()
        }
        (Datum::Integer(millis), &TypeKind::Time(precision)) if !legacy => {
            let time = date_time(i128::from(*millis) * 1_000_000)?;
            let digits = significant_digits(time)
                .min(precision)
                .max(precision.min(1));
            with_fraction(time, "%H:%M:%S", digits)
        }
        (Datum::Integer(value), _) => value.to_string(),
        (Datum::Timestamp(nanos), _) if legacy => {
            let time = date_time(*nanos)?;
            match (time.second(), significant_digits(time).next_multiple_of(3)) {
                (0, 0) => with_fraction(time, "%Y-%m-%dT%H:%M", 0),
                (_, digits) => with_fraction(time, "%Y-%m-%dT%H:%M:%S", digits),
            }
        }
        // Java spells the zoned type in its JVM's zone, which no file records. We take UTC.
        (Datum::Timestamp(nanos), TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits)) => {
            let time = date_time(*nanos)?;
            with_fraction(
                time,
                "%Y-%m-%d %H:%M:%S",
                significant_digits(time).max(*digits),
            )
        }
        // The legacy name of a binary value is the address of a Java array, which nobody can repeat.
        (Datum::Bytes(bytes), _) if !legacy => String::from_utf8_lossy(bytes).into_owned(),
        _ => return None,
    })
}

fn date_time(nanos: i128) -> Option<NaiveDateTime> {
    let seconds = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
    let instant = DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32)?;
    Some(instant.naive_utc())
}

/// The digits of the fraction of a second, without trailing zeros.
fn significant_digits(time: NaiveDateTime) -> u8 {
    let fraction = format!("{:09}", time.nanosecond());
    fraction.trim_end_matches('0').len() as u8
}

fn with_fraction(time: NaiveDateTime, pattern: &str, digits: u8) -> String {
    let (whole, fraction) = (time.format(pattern), format!("{:09}", time.nanosecond()));
    match usize::from(digits) {
        0 => whole.to_string(),
        digits => format!("{whole}.{fraction:.digits$}"),
    }
}

/// `Character.isWhitespace`, which leaves out no-break spaces and takes in four separators.
fn is_java_whitespace(character: char) -> bool {
    match character {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        other => other.is_whitespace(),
    }
}

/// Appends a partition's key or value to a path, escaped as in Hive.
pub fn escape_folder_name(text: &str, path: &mut String) {
    for character in text.chars() {
        if character.is_ascii_control() || "\"#%'*/:=?\\{}[]^".contains(character) {
            let _ = write!(path, "%{:02X}", u32::from(character));
        } else {
            path.push(character);
        }
    }
}

#[cfg(test)]
mod tests {
    use paimon_format::DataType;

    use super::*;

    #[test]
    fn values_have_javas_two_spellings() {
        let at = |nanos: i128| Datum::Timestamp(1_654_070_400 * NANOS_PER_SECOND + nanos);
        for (name, value, legacy, cast) in [
            ("DATE", Datum::Integer(-165), "-165", "1969-07-20"),
            (
                "TIME(0)",
                Datum::Integer(27_000_000),
                "27000000",
                "07:30:00",
            ),
            ("TIME(3)", Datum::Integer(1_000), "1000", "00:00:01.0"),
            ("TIME(3)", Datum::Integer(1_250), "1250", "00:00:01.25"),
            ("DECIMAL(4, 2)", Datum::Decimal(-7), "-0.07", "-0.07"),
            ("FLOAT", Datum::Float(1e7), "1.0E7", "1.0E7"),
            (
                "TIMESTAMP(0)",
                at(0),
                "2022-06-01T08:00",
                "2022-06-01 08:00:00",
            ),
            (
                "TIMESTAMP(6)",
                at(250_000_000),
                "2022-06-01T08:00:00.250",
                "2022-06-01 08:00:00.250000",
            ),
            (
                "TIMESTAMP(6)",
                at(30_000_123_000),
                "2022-06-01T08:00:30.000123",
                "2022-06-01 08:00:30.000123",
            ),
        ] {
            let kind = DataType::parse_atomic(name).unwrap().kind;
            assert_eq!(spell(&value, &kind, true).unwrap(), legacy);
            assert_eq!(spell(&value, &kind, false).unwrap(), cast);
        }
    }

    #[test]
    fn a_value_stays_inside_its_folder() {
        let mut path = String::new();
        escape_folder_name("../a b+é\n50%", &mut path);
        assert_eq!(path, "..%2Fa b+é%0A50%25");
    }
}
