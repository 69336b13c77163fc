//! Orders rows by key, keeping equal keys in their order of arrival.
//!
//! A key, or a part of it, and the row's position make one integer, so that sorting neither follows
//! pointers nor calls a comparator. Integer keys mostly fit whole, and are sorted by radix. Others
//! are encoded so that their bytes compare as the keys do, and sorted twelve bytes at a time.

use arrow::array::ArrayRef;
use arrow::row::Rows;

use crate::Result;
use crate::merge::{Packed, comparable_rows, pack_integers};

const WINDOW_BYTES: usize = 12;
/// The places to which one pass of the radix sort writes must stay in the processor's cache.
const DIGIT_BITS: u32 = 11;
/// Fewer rows are compared faster than the digits are counted.
const ROWS_FOR_RADIX: usize = 1 << DIGIT_BITS;

/// What sorting needs for each row: an integer key, its entry and the entry's next place.
pub(super) const SORT_BYTES_PER_ROW: usize = 24;

pub(super) struct KeyOrder {
    /// The rows' positions, in the order of their keys.
    pub positions: Vec<u32>,
    pub has_duplicates: bool,
}

/// Gives bytes that compare as the rows of `columns` do.
pub fn encode_keys(columns: &[ArrayRef]) -> Result<Rows> {
    Ok(comparable_rows(columns)?)
}

pub(super) fn sort_keys(columns: Vec<ArrayRef>) -> Result<KeyOrder> {
    if let Some(packed) = pack_integers(&columns) {
        drop(columns);
        return Ok(sort_numbers(packed));
    }
    let keys = encode_keys(&columns)?;
    drop(columns);
    Ok(sort_bytes(&keys))
}

fn sort_numbers(Packed { mut keys, greatest }: Packed) -> KeyOrder {
    let key_bits = u64::BITS - greatest.leading_zeros();
    let position_bits = usize::BITS - keys.len().leading_zeros();
    if key_bits + position_bits > u64::BITS {
        let entries = keys.into_iter().zip(0..);
        let mut entries = Vec::from_iter(entries.map(|(key, at)| u128::from(key) << 32 | at));
        entries.sort_unstable();
        return KeyOrder {
            has_duplicates: entries.windows(2).any(|two| two[0] >> 32 == two[1] >> 32),
            positions: entries.iter().map(|entry| *entry as u32).collect(),
        };
    }
    for (key, position) in keys.iter_mut().zip(0..) {
        *key = *key << position_bits | position;
    }
    if keys.len() < ROWS_FOR_RADIX {
        keys.sort_unstable();
    } else if !keys.is_sorted() {
        keys = radix_sorted(keys, position_bits, key_bits);
    }
    let same_key = |two: &[u64]| (two[0] ^ two[1]) >> position_bits == 0;
    let position = |entry: &u64| (entry & ((1 << position_bits) - 1)) as u32;
    KeyOrder {
        has_duplicates: keys.windows(2).any(same_key),
        positions: keys.iter().map(position).collect(),
    }
}

/// Sorts stably by the `bits` above the `lowest` ones, from the least significant digit up.
fn radix_sorted(mut entries: Vec<u64>, lowest: u32, bits: u32) -> Vec<u64> {
    let digit_bits = bits.div_ceil(bits.div_ceil(DIGIT_BITS).max(1)).max(1);
    let mask = (1 << digit_bits) - 1;
    let mut moved = vec![0; entries.len()];
    for shift in (lowest..lowest + bits).step_by(digit_bits as usize) {
        let digit = |entry: u64| (entry >> shift & mask) as usize;
        let mut places = [0_u32; 1 << DIGIT_BITS];
        for entry in &entries {
            places[digit(*entry)] += 1;
        }
        let mut next = 0;
        for place in &mut places {
            next += std::mem::replace(place, next);
        }
        for entry in &entries {
            let place = &mut places[digit(*entry)];
            moved[*place as usize] = *entry;
            *place += 1;
        }
        std::mem::swap(&mut entries, &mut moved);
    }
    entries
}

/// Rows that tie are sorted again, on the next bytes in which they differ.
fn sort_bytes(keys: &Rows) -> KeyOrder {
    let key_of = |entry: u128| keys.row(entry as u32 as usize).data();
    let mut entries = Vec::from_iter(0..keys.num_rows() as u128);
    let mut has_duplicates = false;
    // Stretches of `entries` whose keys are equal before an offset.
    let mut unsorted = vec![(0..entries.len(), 0)];
    while let Some((range, offset)) = unsorted.pop() {
        let mut start = range.start;
        let group = &mut entries[range];
        let [first, others @ ..] = &*group else {
            continue;
        };
        let first = key_of(*first);
        let shared = others.iter().fold(first.len(), |shared, other| {
            common_prefix(&first[..shared], key_of(*other), offset)
        });
        // No encoded key is the start of another, so these are all equal.
        if shared == first.len() {
            has_duplicates |= !others.is_empty();
            continue;
        }
        for entry in group.iter_mut() {
            *entry = window(&key_of(*entry)[shared..]) | u128::from(*entry as u32);
        }
        group.sort_unstable();
        for ties in group.chunk_by(|left, right| left >> 32 == right >> 32) {
            if ties.len() > 1 {
                unsorted.push((start..start + ties.len(), shared));
            }
            start += ties.len();
        }
    }
    KeyOrder {
        positions: entries.iter().map(|entry| *entry as u32).collect(),
        has_duplicates,
    }
}

/// The length of the start that two keys share, which is at least `known`.
fn common_prefix(left: &[u8], right: &[u8], known: usize) -> usize {
    let pairs = left[known..].iter().zip(&right[known..]);
    known + pairs.take_while(|(left, right)| left == right).count()
}

/// The first bytes, above 32 bits of room for a position.
fn window(bytes: &[u8]) -> u128 {
    let mut padded = [0; 16];
    let length = bytes.len().min(WINDOW_BYTES);
    padded[..length].copy_from_slice(&bytes[..length]);
    u128::from_be_bytes(padded)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringViewArray};
    use itertools::Itertools;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn integers_sort_as_their_bytes_do() {
        for seed in 0..80 {
            let mut random = StdRng::seed_from_u64(seed);
            let rows = [0, 1, 100, 2 * ROWS_FOR_RADIX][seed as usize % 4];
            let columns = Vec::from_iter((0..random.random_range(1..3)).map(|_| {
                let spread = i64::MAX >> random.random_range(0..64);
                let values = (0..rows).map(|_| random.random_range(-spread..=spread));
                Arc::new(Int64Array::from_iter_values(values)) as ArrayRef
            }));
            let expected = sort_bytes(&encode_keys(&columns).unwrap());
            let order = sort_keys(columns).unwrap();
            assert_eq!(order.positions, expected.positions, "seed {seed}");
            assert_eq!(order.has_duplicates, expected.has_duplicates);
        }
    }

    #[test]
    fn sorts_as_a_stable_comparison_sort_does() {
        for seed in 0..200 {
            let mut random = StdRng::seed_from_u64(seed);
            let spread = 1 << random.random_range(0..62);
            let prefix = "p".repeat(random.random_range(0..50));
            let rows = Vec::from_iter((0..random.random_range(0..100)).map(|_| {
                let tail = ["", "\0", "a", "é"][random.random_range(0..4)];
                let text = prefix.clone() + &tail.repeat(random.random_range(0..20));
                (text, random.random_range(-spread..spread))
            }));
            let texts = StringViewArray::from_iter_values(rows.iter().map(|row| &row.0));
            let numbers = Int64Array::from_iter_values(rows.iter().map(|row| row.1));

            let order = sort_keys(vec![Arc::new(texts), Arc::new(numbers)]).unwrap();

            let expected = (0..rows.len() as u32).sorted_by_key(|row| &rows[*row as usize]);
            assert_eq!(order.positions, expected.collect_vec(), "seed {seed}");
            assert_eq!(order.has_duplicates, !rows.iter().all_unique());
        }
    }
}
