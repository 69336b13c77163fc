//! Chooses a row's bucket exactly as Java does. A row in another bucket is lost to key lookups.

mod hash_index;
mod hive;
#[cfg(test)]
mod tests;

use std::num::NonZeroI32;

use arrow::array::ArrayRef;
pub use hash_index::{decode_hash_index, encode_hash_index};

use crate::options::{BUCKET_FUNCTION_TYPE, BucketFunctionType};
use crate::row::Values;
use crate::{ColumnRows, Field, Options, Result, TableSchema, TypeKind};

/// Maps the bucket key of a table with fixed or postponed buckets to a bucket.
#[derive(Clone, Debug)]
pub struct BucketFunction {
    kind: BucketFunctionType,
    fields: Vec<Field>,
}

/// What a [`BucketFunction`] makes of a key, before the number of buckets is known.
#[derive(Clone, Copy, Debug)]
pub struct BucketCode(i64);

impl BucketCode {
    pub fn among(self, total_buckets: NonZeroI32) -> i32 {
        self.0.rem_euclid(total_buckets.get().into()) as i32
    }
}

impl BucketFunction {
    /// Fails if the function doesn't take the bucket key's types.
    pub fn new(schema: &TableSchema, options: &Options) -> Result<Self> {
        let kind = options.read(&BUCKET_FUNCTION_TYPE)?;
        let fields = schema.bucket_key_fields()?;
        let kinds: Vec<_> = fields.iter().map(Field::kind).collect();
        match kind {
            BucketFunctionType::Mod if !matches!(kinds[..], [TypeKind::Int | TypeKind::BigInt]) => {
                let expected = "'default', or make the bucket key one INT or BIGINT column";
                Err(BUCKET_FUNCTION_TYPE.invalid("mod", expected))
            }
            BucketFunctionType::Hive if !kinds.into_iter().all(hive::can_hash) => {
                let expected = "'default', or take the timestamps out of the bucket key";
                Err(BUCKET_FUNCTION_TYPE.invalid("hive", expected))
            }
            _ => Ok(Self { kind, fields }),
        }
    }

    /// The bucket key.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The code of each row of the bucket key's columns.
    pub fn codes(&self, key: &[ArrayRef]) -> Result<Vec<BucketCode>> {
        let rows = ColumnRows::new(&self.fields, key)?;
        Ok(match self.kind {
            // Java takes the absolute value of a signed remainder, which comes to the same.
            BucketFunctionType::Default => {
                let hashes = rows.hashes().into_iter();
                hashes
                    .map(|hash| BucketCode(i64::from(hash).abs()))
                    .collect()
            }
            BucketFunctionType::Mod => (0..rows.length())
                .map(|row| BucketCode(integer_at(&rows, row)))
                .collect(),
            BucketFunctionType::Hive => (0..rows.length())
                .map(|row| BucketCode((hive::hash(&rows, row) & i32::MAX).into()))
                .collect(),
        })
    }
}

/// The value of a key of one INT or BIGINT. Java reads a null's empty slot as zero.
fn integer_at(rows: &ColumnRows, row: usize) -> i64 {
    let Some(column) = rows.columns.first().filter(|column| !column.is_null(row)) else {
        return 0;
    };
    match (&column.values, column.kind) {
        (Values::Slots(slots), TypeKind::Int) => (slots[row] as i32).into(),
        (Values::Slots(slots), _) => slots[row].cast_signed(),
        _ => 0,
    }
}
