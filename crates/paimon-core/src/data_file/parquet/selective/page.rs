//! One data page of a flat column, decompressed so that any of its rows can be taken.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{TakeOptions, take};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page as StoredPage;

use super::plain::{Plain, ValueType};
use super::{CUT_SHORT, hybrid};
use crate::data_file::error::Cause;

pub(super) struct Page {
    /// In its row group.
    pub rows: Range<usize>,
    /// Nulls are not stored. If there are any, this gives each row the place of its value.
    places: Option<Vec<Option<u32>>>,
    values: Values,
}

enum Values {
    Plain(Plain),
    Keyed {
        keys: Vec<u32>,
        dictionary: ArrayRef,
    },
}

impl Page {
    pub fn new(
        stored: &StoredPage,
        rows: Range<usize>,
        (value_type, nullable): (&ValueType, bool),
        dictionary: impl FnOnce() -> Result<ArrayRef, Cause>,
    ) -> Result<Self, Cause> {
        if stored.num_values() as usize != rows.len() {
            return Err("a page's rows are not as many as its index says".into());
        }
        let (flags, bytes) = flags_and_values(stored, nullable).ok_or(CUT_SHORT)?;
        let (mut count, mut places) = (rows.len(), None);
        if nullable && !hybrid::repeats_one(&flags, rows.len()) {
            let flags = hybrid::decode(&flags, 1, rows.len()).ok_or(CUT_SHORT)?;
            count = flags.iter().map(|flag| flag & 1).sum::<u32>() as usize;
            let place = |next: &mut u32, flag: &u32| {
                *next += flag & 1;
                Some((flag & 1 == 1).then(|| *next - 1))
            };
            places = (count < rows.len()).then(|| flags.iter().scan(0, place).collect());
        }
        let values = match stored.encoding() {
            _ if count == 0 => Values::Plain(Plain::new(value_type, Bytes::new(), 0)?),
            Encoding::PLAIN => Values::Plain(Plain::new(value_type, bytes, count)?),
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => {
                let (&width, keys) = bytes.split_first().ok_or(CUT_SHORT)?;
                Values::Keyed {
                    keys: hybrid::decode(keys, width.into(), count).ok_or(CUT_SHORT)?,
                    dictionary: dictionary()?,
                }
            }
            other => return Err(format!("a page is in {other}, which its footer omits").into()),
        };
        Ok(Self {
            rows,
            places,
            values,
        })
    }

    /// The values of some rows, which are counted from the page's first.
    pub fn take(&self, rows: impl Iterator<Item = usize>) -> Result<ArrayRef, Cause> {
        let Some(places) = &self.places else {
            return self.values.take(rows);
        };
        let mut present = Vec::new();
        let spread = rows.map(|row| {
            present.push(places[row]? as usize);
            Some(present.len() as u32 - 1)
        });
        let spread = UInt32Array::from_iter(spread);
        Ok(take(
            &self.values.take(present.into_iter())?,
            &spread,
            None,
        )?)
    }

    /// The dictionary, if every row's value is in it.
    pub fn dictionary(&self) -> Option<&ArrayRef> {
        match (&self.values, &self.places) {
            (Values::Keyed { dictionary, .. }, None) => Some(dictionary),
            _ => None,
        }
    }

    /// Each row's verdict, given one for each value of [`Self::dictionary`].
    pub fn look_up(&self, verdicts: &[bool]) -> Option<BooleanBuffer> {
        let (Values::Keyed { keys, .. }, None) = (&self.values, &self.places) else {
            return None;
        };
        // A damaged key passes, and is reported when its value is taken.
        let verdict = |key: &u32| verdicts.get(*key as usize).copied().unwrap_or(true);
        let words = keys.chunks(64).map(|keys| {
            let bits = keys.iter().rev().map(verdict);
            bits.fold(0_u64, |word, bit| word << 1 | u64::from(bit))
                .to_le()
        });
        Some(BooleanBuffer::new(
            Vec::from_iter(words).into(),
            0,
            keys.len(),
        ))
    }
}

impl Values {
    fn take(&self, at: impl Iterator<Item = usize>) -> Result<ArrayRef, Cause> {
        match self {
            Self::Plain(plain) => plain.take(at),
            Self::Keyed { keys, dictionary } => {
                let keys = UInt32Array::from(Vec::from_iter(at.map(|index| keys[index])));
                let checked = TakeOptions { check_bounds: true };
                Ok(take(dictionary, &keys, Some(checked))?)
            }
        }
    }
}

/// A page's null flags, and its values.
fn flags_and_values(page: &StoredPage, nullable: bool) -> Option<(Bytes, Bytes)> {
    let bytes = page.buffer();
    let (start, length) = match page {
        StoredPage::DataPage { .. } if !nullable => (0, 0),
        StoredPage::DataPage {
            def_level_encoding: Encoding::RLE,
            ..
        } => (4, u32::from_le_bytes(*bytes.first_chunk()?)),
        StoredPage::DataPageV2 {
            rep_levels_byte_len,
            def_levels_byte_len,
            ..
        } => (*rep_levels_byte_len, *def_levels_byte_len),
        _ => return None,
    };
    let (start, end) = (start as usize, start as usize + length as usize);
    (end <= bytes.len()).then(|| (bytes.slice(start..end), bytes.slice(end..)))
}
