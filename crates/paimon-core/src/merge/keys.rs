//! Turns key columns into plain values that order as the keys do, and compare quickly.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, Rows, SortField};

use super::versions::Versions;
use crate::Result;

/// Keys that lie at most this far apart on average are counted faster than they are compared.
const DENSE_GAP: u64 = 8;

/// Keys as numbers from 0 that order and equal as they do.
pub(crate) struct Packed {
    pub keys: Vec<u64>,
    /// No key is above it.
    pub greatest: u64,
}

/// Groups the rows of `keys` by key. Each of `pieces`, which cover the rows, must be sorted.
pub(super) fn group_by_key(keys: &[ArrayRef], pieces: &[Range<usize>]) -> Result<Versions> {
    if let Some(Packed { keys, greatest }) = pack_integers(keys) {
        return match greatest / DENSE_GAP < keys.len() as u64 {
            true => Versions::of_dense(&keys, greatest as usize, pieces),
            false => Versions::of(&keys, pieces),
        };
    }
    if let [key] = keys
        && let Some(strings) = key.as_string_view_opt()
        && strings.null_count() == 0
    {
        return Versions::of(&abbreviate(strings.bytes_iter().collect(), pieces), pieces);
    }
    let rows = comparable_rows(keys)?;
    let bytes = rows.iter().map(|row| row.data()).collect();
    Versions::of(&abbreviate(bytes, pieces), pieces)
}

/// Each row of `columns` as bytes that order and equal as the row does, nulls first.
pub(crate) fn comparable_rows(columns: &[ArrayRef]) -> Result<Rows, ArrowError> {
    let fields = columns
        .iter()
        .map(|column| SortField::new(column.data_type().clone()));
    RowConverter::new(fields.collect())?.convert_columns(columns)
}

/// One number per row, if the columns are integers whose ranges fit 64 bits together.
/// The keys of a window lie close to each other, so they nearly always do.
pub(crate) fn pack_integers(columns: &[ArrayRef]) -> Option<Packed> {
    let mut packed = Packed {
        keys: vec![0; columns.first()?.len()],
        greatest: 0,
    };
    let mut free_bits = u64::BITS;
    for column in columns {
        let values = integers(column)?;
        let widen =
            |(least, greatest): (i64, i64), value: &i64| (least.min(*value), greatest.max(*value));
        let first = *values.values().first()?;
        let (least, greatest) = values.values().iter().fold((first, first), widen);
        let bits = u64::BITS - greatest.abs_diff(least).leading_zeros();
        free_bits = free_bits.checked_sub(bits)?;
        packed.greatest = packed.greatest.unbounded_shl(bits) | greatest.abs_diff(least);
        for (key, value) in packed.keys.iter_mut().zip(values.values()) {
            *key = key.unbounded_shl(bits) | value.wrapping_sub(least).cast_unsigned();
        }
    }
    Some(packed)
}

fn integers(column: &ArrayRef) -> Option<Int64Array> {
    let data_type = column.data_type();
    if column.null_count() > 0 || !(data_type.is_integer() || data_type.is_temporal()) {
        return None;
    }
    let widened = cast(column, &DataType::Int64).ok()?;
    Some(widened.as_primitive::<Int64Type>().clone())
}

/// Drops the prefix that all keys share, and puts the next eight bytes in front as a number,
/// which settles most comparisons.
fn abbreviate<'a>(keys: Vec<&'a [u8]>, pieces: &[Range<usize>]) -> Vec<(u64, &'a [u8])> {
    let ends = pieces
        .iter()
        .flat_map(|piece| [keys[piece.start], keys[piece.end - 1]]);
    let shared = ends.reduce(|prefix, key| {
        &prefix[..prefix.iter().zip(key).take_while(|(a, b)| a == b).count()]
    });
    let shared = shared.map_or(0, <[u8]>::len);
    let abbreviated = keys.into_iter().map(|key| {
        let rest = key.get(shared..).unwrap_or_default();
        let head = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        (u64::from_be_bytes(head), rest)
    });
    abbreviated.collect()
}
