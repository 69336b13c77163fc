//! The rows of a window, grouped by key.

use std::cmp::Ordering;
use std::ops::Range;

use super::MergeError;
use super::tournament::merged_order;
use crate::Result;

/// For each key in ascending order, the rows that hold its versions. No key is without one.
pub(crate) struct Versions {
    rows: Vec<u32>,
    /// Where each key starts in `rows`, and then where the last one ends.
    bounds: Vec<u32>,
}

impl Versions {
    pub(super) fn of<K: Ord + Copy>(keys: &[K], pieces: &[Range<usize>]) -> Result<Self> {
        let rows = merged_order(keys, pieces);
        let mut sorted = rows.len() == keys.len();
        let mut bounds = vec![0; rows.len() + 1];
        let mut count = 1;
        // Without a branch, since whether a key repeats is as good as random.
        for (index, pair) in rows.windows(2).enumerate() {
            let order = keys[pair[0] as usize].cmp(&keys[pair[1] as usize]);
            sorted &= order.is_le();
            bounds[count] = index as u32 + 1;
            count += usize::from(order.is_lt());
        }
        if !sorted {
            return Err(MergeError::Unsorted.into());
        }
        bounds.truncate(count);
        bounds.push(rows.len() as u32);
        Ok(Self { rows, bounds })
    }

    /// The same by a counting sort, for keys of which none is above `greatest`.
    pub(super) fn of_dense(keys: &[u64], greatest: usize, pieces: &[Range<usize>]) -> Result<Self> {
        if !pieces.iter().all(|piece| keys[piece.clone()].is_sorted()) {
            return Err(MergeError::Unsorted.into());
        }
        let mut places = vec![0_u32; greatest + 1];
        for key in keys {
            places[*key as usize] += 1;
        }
        let mut bounds = vec![0; keys.len() + 1];
        let (mut count, mut next) = (0, 0);
        for place in &mut places {
            bounds[count] = next;
            count += usize::from(*place > 0);
            next += std::mem::replace(place, next);
        }
        bounds.truncate(count);
        bounds.push(next);
        let mut rows = vec![0; keys.len()];
        for (row, key) in keys.iter().enumerate() {
            let place = &mut places[*key as usize];
            rows[*place as usize] = row as u32;
            *place += 1;
        }
        Ok(Self { rows, bounds })
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.bounds
            .windows(2)
            .map(|pair| &self.rows[pair[0] as usize..pair[1] as usize])
    }

    /// The last row of each key.
    pub(crate) fn newest(&self) -> Vec<u32> {
        self.bounds
            .iter()
            .skip(1)
            .map(|end| self.rows[*end as usize - 1])
            .collect()
    }

    pub(super) fn any_repeats(&self) -> bool {
        self.rows.len() >= self.bounds.len()
    }

    pub(super) fn sort_each(&mut self, compare: impl Fn(usize, usize) -> Ordering) {
        for pair in self.bounds.windows(2).filter(|pair| pair[1] - pair[0] > 1) {
            self.rows[pair[0] as usize..pair[1] as usize]
                .sort_by(|a, b| compare(*a as usize, *b as usize));
        }
    }

    /// Keeps the rows that `choose` appends for each key, and drops the keys that get none.
    pub(crate) fn select(&self, mut choose: impl FnMut(&[u32], &mut Vec<u32>)) -> Self {
        let (mut rows, mut bounds) = (Vec::new(), vec![0]);
        for versions in self.iter() {
            let before = rows.len();
            choose(versions, &mut rows);
            if rows.len() > before {
                bounds.push(rows.len() as u32);
            }
        }
        Self { rows, bounds }
    }
}
