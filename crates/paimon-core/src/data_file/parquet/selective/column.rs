//! Walks once through the pages of a column: first to filter, if at all, and then to read.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use arrow::datatypes::FieldRef;
use parquet::column::page::{Page as StoredPage, PageReader};
use parquet::file::serialized_reader::SerializedPageReader;

use super::chunk::Chunk;
use super::page::Page;
use super::plain::{Plain, ValueType};
use super::{CUT_SHORT, drops_enough};
use crate::data_file::error::Cause;
use crate::data_file::parquet::pages::Pages;

pub(super) struct Column {
    pub field: FieldRef,
    value_type: ValueType,
    nullable: bool,
    pages: SerializedPageReader<Pages>,
    /// The rows of the pages that `pages` has yet to pass.
    ahead: VecDeque<Range<usize>>,
    /// It is decompressed only if a wanted page needs it.
    dictionary_page: Option<SerializedPageReader<Pages>>,
    dictionary: Option<ArrayRef>,
    /// Pages that hold rows which are still to be read.
    decoded: VecDeque<Page>,
}

impl Column {
    pub fn new(chunk: Chunk, source: Arc<Pages>) -> Result<Self, Cause> {
        let rows = chunk.rows.last().map_or(0, |it| it.end);
        if chunk.dictionary().start > chunk.dictionary().end {
            return Err("its page index is damaged".into());
        }
        let open = || {
            let pages = Some(chunk.pages.to_vec());
            SerializedPageReader::new(source.clone(), chunk.metadata, rows, pages)
        };
        let (mut pages, mut dictionary_page) = (open()?, None);
        if !chunk.dictionary().is_empty() {
            dictionary_page = Some(open()?);
            pages.skip_next_page()?;
        }
        Ok(Self {
            field: chunk.field.clone(),
            value_type: chunk.value_type,
            nullable: chunk.metadata.column_descr().max_def_level() > 0,
            pages,
            ahead: chunk.rows.into(),
            dictionary_page,
            dictionary: None,
            decoded: VecDeque::new(),
        })
    }

    /// The wanted rows whose value passes, or `None` if the first page shows that most do.
    pub fn filter(
        &mut self,
        wanted: &BooleanBuffer,
        passes: impl Fn(&ArrayRef) -> Option<BooleanBuffer>,
    ) -> Result<Option<BooleanBuffer>, Cause> {
        let wanted_count = wanted.count_set_bits();
        let mut kept = BooleanBufferBuilder::new(wanted.len());
        let (mut verdicts, mut is_first) = (None::<Option<Vec<bool>>>, true);
        for rows in self.ahead.clone() {
            let asked = wanted.slice(rows.start, rows.len());
            if !asked.has_true() {
                kept.append_n(rows.len(), false);
                continue;
            }
            let page = self.decode(rows.start)?;
            let dictionary = page.dictionary().filter(|it| it.len() <= wanted_count);
            let by_dictionary = dictionary.and_then(|dictionary| {
                let judge = || -> Option<Vec<bool>> { Some(passes(dictionary)?.iter().collect()) };
                page.look_up(verdicts.get_or_insert_with(judge).as_deref()?)
            });
            let passed = match by_dictionary {
                Some(all) => &all & &asked,
                None => passing(&page, &asked, &passes)?.unwrap_or_else(|| asked.clone()),
            };
            kept.append_buffer(&passed);
            if passed.has_true() {
                self.decoded.push_back(page);
            }
            if std::mem::take(&mut is_first)
                && !drops_enough(asked.count_set_bits(), passed.count_set_bits())
            {
                return Ok(None);
            }
        }
        Ok(Some(kept.finish()))
    }

    /// The values of rows that come after all that were read before, in rising order.
    pub fn read(&mut self, mut rows: &[usize]) -> Result<ArrayRef, Cause> {
        let mut pieces: Vec<ArrayRef> = Vec::new();
        while let Some(&first) = rows.first() {
            let page = match self.decoded.pop_front() {
                Some(page) if page.rows.end <= first => continue,
                Some(page) => page,
                None => self.decode(first)?,
            };
            let (inside, rest) = rows.split_at(rows.partition_point(|&row| row < page.rows.end));
            let start = page.rows.start;
            pieces.push(page.take(inside.iter().map(|row| row - start))?);
            self.decoded.push_front(page);
            rows = rest;
        }
        let pieces: Vec<&dyn Array> = pieces.iter().map(|piece| piece.as_ref()).collect();
        Ok(concat(&pieces)?)
    }

    /// Moves on to the page that holds `row`.
    fn decode(&mut self, row: usize) -> Result<Page, Cause> {
        let rows = loop {
            match self.ahead.pop_front().ok_or(CUT_SHORT)? {
                rows if rows.end > row => break rows,
                _ => self.pages.skip_next_page()?,
            }
        };
        let stored = self.pages.get_next_page()?.ok_or(CUT_SHORT)?;
        let dictionary = || -> Result<ArrayRef, Cause> {
            if let Some(dictionary) = &self.dictionary {
                return Ok(dictionary.clone());
            }
            let page = self.dictionary_page.take().map(|mut it| it.get_next_page());
            let Some(StoredPage::DictionaryPage {
                buf, num_values, ..
            }) = page.transpose()?.flatten()
            else {
                return Err("a column lacks its dictionary".into());
            };
            let count = num_values as usize;
            let values = Plain::new(&self.value_type, buf, count)?.take(0..count)?;
            Ok(self.dictionary.insert(values).clone())
        };
        Page::new(&stored, rows, (&self.value_type, self.nullable), dictionary)
    }
}

/// Those of a page's `asked` rows that pass.
fn passing(
    page: &Page,
    asked: &BooleanBuffer,
    passes: impl Fn(&ArrayRef) -> Option<BooleanBuffer>,
) -> Result<Option<BooleanBuffer>, Cause> {
    if !asked.has_false() {
        return Ok(passes(&page.take(0..asked.len())?));
    }
    let rows = Vec::from_iter(asked.set_indices());
    let passed = passes(&page.take(rows.iter().copied())?).map(|passed| {
        let mut kept = BooleanBufferBuilder::new(asked.len());
        kept.append_n(asked.len(), false);
        (passed.set_indices()).for_each(|index| kept.set_bit(rows[index], true));
        kept.finish()
    });
    Ok(passed)
}
