//! Reads Java's `BinaryRow`: a header of null flags, an 8-byte slot per field, then longer values.
//!
//! Rows are equal when their bytes are. The order of the bytes is not the order of the values:
//! decode keys before comparing them.

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    BinaryRowWriter, NANOS_PER_MILLI, SLOT_DECIMAL_DIGITS, SLOT_TIMESTAMP_DIGITS, header_size,
};
use crate::{Datum, Field, FormatError, Result, TypeKind};

/// A row as manifests store it, with its arity in front.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BinaryRow(Bytes);

const ARITY_SIZE: usize = 4;

impl Default for BinaryRow {
    /// The row of no fields: the partition of an unpartitioned table, the key of an append table.
    fn default() -> Self {
        Self(Bytes::from_static(&[0; 12]))
    }
}

impl Serialize for BinaryRow {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&self.0)
    }
}

impl<'a> Deserialize<'a> for BinaryRow {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        let bytes: Vec<u8> = serde_bytes::deserialize(from)?;
        Ok(Self(bytes.into()))
    }
}

impl BinaryRow {
    pub fn from_datums(datums: &[Datum], fields: &[Field]) -> Result<Self> {
        let mut writer = BinaryRowWriter::new(fields.len());
        for (index, (datum, field)) in datums.iter().zip(fields).enumerate() {
            writer.put_datum(index, datum, field.kind())?;
        }
        Ok(writer.to_row())
    }

    pub fn from_serialized(bytes: Bytes) -> Result<Self> {
        let row = Self(bytes);
        if row.0.len() < ARITY_SIZE + header_size(row.arity()) + row.arity().saturating_mul(8) {
            return Err(FormatError::damaged(
                "binary row",
                "it is shorter than its fields",
            ));
        }
        Ok(row)
    }

    pub(super) fn from_parts(arity: usize, body: &[u8]) -> Self {
        Self([&(arity as u32).to_be_bytes(), body].concat().into())
    }

    pub fn serialized(&self) -> &[u8] {
        &self.0
    }

    /// The row without its arity, which is what Java hashes.
    pub fn body(&self) -> &[u8] {
        &self.0[ARITY_SIZE..]
    }

    pub fn arity(&self) -> usize {
        self.0
            .first_chunk()
            .map_or(0, |arity| u32::from_be_bytes(*arity) as usize)
    }

    pub fn to_datums(&self, fields: &[Field]) -> Result<Vec<Datum>> {
        fields
            .iter()
            .enumerate()
            .map(|(index, field)| self.get(index, field.kind()))
            .collect()
    }

    pub fn get(&self, index: usize, kind: &TypeKind) -> Result<Datum> {
        self.decode(index, kind).ok_or_else(|| {
            FormatError::damaged("binary row", format!("field {index} is not a valid {kind}"))
        })
    }

    fn decode(&self, index: usize, kind: &TypeKind) -> Option<Datum> {
        if index >= self.arity() {
            return None;
        }
        let body = self.body();
        if body[1 + index / 8] & (1 << (index % 8)) != 0 {
            return Some(Datum::Null);
        }
        let slot_bytes: &[u8; 8] = body[header_size(self.arity()) + index * 8..].first_chunk()?;
        let slot = i64::from_le_bytes(*slot_bytes);
        let (offset, low_half) = ((slot >> 32) as u32 as usize, slot as u32 as usize);
        let bytes = || match slot_bytes[7] {
            mark @ 0x80.. => slot_bytes.get(..usize::from(mark & 0x7f)),
            _ => body.get(offset..)?.get(..low_half),
        };
        Some(match kind {
            TypeKind::Boolean => Datum::Boolean(slot_bytes[0] != 0),
            TypeKind::TinyInt => Datum::Integer((slot as i8).into()),
            TypeKind::SmallInt => Datum::Integer((slot as i16).into()),
            TypeKind::Int | TypeKind::Date | TypeKind::Time(_) => {
                Datum::Integer((slot as i32).into())
            }
            TypeKind::BigInt => Datum::Integer(slot),
            TypeKind::Float => Datum::Float(f32::from_bits(slot as u32).into()),
            TypeKind::Double => Datum::Float(f64::from_le_bytes(*slot_bytes)),
            TypeKind::Decimal {
                precision: ..=SLOT_DECIMAL_DIGITS,
                ..
            } => Datum::Decimal(slot.into()),
            TypeKind::Decimal { .. } => {
                let (first, rest) = bytes().filter(|bytes| bytes.len() <= 16)?.split_first()?;
                let sign_extended = i128::from(first.cast_signed());
                Datum::Decimal(
                    rest.iter()
                        .fold(sign_extended, |value, byte| value << 8 | i128::from(*byte)),
                )
            }
            TypeKind::Timestamp(..=SLOT_TIMESTAMP_DIGITS)
            | TypeKind::TimestampLtz(..=SLOT_TIMESTAMP_DIGITS) => {
                Datum::Timestamp(i128::from(slot) * NANOS_PER_MILLI)
            }
            TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => {
                let millis = i64::from_le_bytes(*body.get(offset..)?.first_chunk()?);
                Datum::Timestamp(i128::from(millis) * NANOS_PER_MILLI + low_half as i128)
            }
            TypeKind::Char(_) | TypeKind::VarChar(_) => {
                Datum::String(str::from_utf8(bytes()?).ok()?.into())
            }
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => Datum::Bytes(bytes()?.into()),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::DataType;

    fn random_column(random: &mut StdRng) -> (Field, Datum) {
        let length = random.random_range(0..20);
        let whole = random.random::<i128>() >> random.random_range(2..128);
        let (name, datum) = match random.random_range(0..10) {
            0 => ("BOOLEAN", Datum::Boolean(random.random())),
            1 => ("TINYINT", Datum::Integer((whole as i8).into())),
            2 => ("DATE", Datum::Integer((whole as i32).into())),
            3 => (
                "FLOAT",
                Datum::Float(f32::from_bits(random.random()).into()),
            ),
            4 => ("DECIMAL(18, 2)", Datum::Decimal(whole % 10_i128.pow(18))),
            5 => ("DECIMAL(38, 2)", Datum::Decimal(whole)),
            6 => (
                "TIMESTAMP(3)",
                Datum::Timestamp(i128::from(whole as i64) * NANOS_PER_MILLI),
            ),
            7 => ("TIMESTAMP(9)", Datum::Timestamp((whole as i64).into())),
            8 => (
                "STRING",
                Datum::String((0..length).map(|_| random.random::<char>()).collect()),
            ),
            _ => (
                "BYTES",
                Datum::Bytes((0..length).map(|_| random.random()).collect()),
            ),
        };
        let field = Field::new(0, "f", DataType::parse_atomic(name).unwrap());
        (
            field,
            if random.random_ratio(1, 5) {
                Datum::Null
            } else {
                datum
            },
        )
    }

    #[test]
    fn values_survive_rows_and_arrays() {
        let mut random = StdRng::seed_from_u64(1);
        for arity in 0..130 {
            let (fields, datums): (Vec<_>, Vec<_>) =
                (0..arity).map(|_| random_column(&mut random)).unzip();
            let bytes = BinaryRow::from_datums(&datums, &fields).unwrap().0;
            assert_eq!(
                BinaryRow::from_serialized(bytes.clone())
                    .unwrap()
                    .to_datums(&fields)
                    .unwrap(),
                datums
            );
            let half = BinaryRow::from_serialized(bytes.slice(..bytes.len() / 4));
            assert!(half.and_then(|row| row.to_datums(&fields)).is_err());
            for (field, datum) in fields.iter().zip(datums) {
                let array =
                    Datum::to_array(std::slice::from_ref(&datum), &field.data_type).unwrap();
                assert_eq!(Datum::from_array(&array, 0).unwrap(), datum);
            }
        }
    }
}
