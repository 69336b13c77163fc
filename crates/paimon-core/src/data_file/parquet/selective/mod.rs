//! Decodes only those values of a row group that survive its filters.
//!
//! The `parquet` crate decodes whole columns and then drops rows, or skips at a cost for each gap.
//! Here the filtered columns come first, cheapest first. A filter is asked once about each value of
//! a dictionary, and otherwise only about the rows that are left. Then just the survivors' values
//! are taken from the pages of the other columns, and pages without any are not even fetched.
//!
//! That crate still decompresses the pages. It also reads the columns that are nested or of a rarer
//! type or encoding, and the row groups from which little is dropped.

mod chunk;
mod column;
mod hybrid;
mod page;
mod plain;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Schema;
use bytes::Bytes;
use itertools::Itertools;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;

use self::chunk::Chunk;
use self::column::Column;
use super::pages::Pages;
use crate::Result;
use crate::data_file::error::Cause;
use crate::data_file::physical::normalize;
use crate::data_file::stored::{StoredRead, guarded};

const CUT_SHORT: &str = "a page is cut short";

/// Strings are checked and copied one by one, which pays only for so small a share of the rows.
const SPARSE_STRINGS: usize = 8;

/// Whether picking out the rows that stay is faster than decoding them all.
pub(super) fn drops_enough(before: usize, after: usize) -> bool {
    after * 4 <= before * 3
}

/// Some columns of one row group.
pub(super) struct SelectiveReader {
    /// A bit for each row of the row group.
    pub wanted: BooleanBuffer,
    columns: Vec<Column>,
    next_row: usize,
}

/// Where to find a row group.
#[derive(Clone, Copy)]
pub(super) struct RowGroup<'a> {
    pub read: &'a StoredRead,
    /// With the page index.
    pub metadata: &'a ArrowReaderMetadata,
    pub index: usize,
    /// The last bytes of the file.
    pub tail: &'a Bytes,
}

impl SelectiveReader {
    pub fn new(wanted: BooleanBuffer) -> Self {
        Self {
            wanted,
            columns: Vec::new(),
            next_row: 0,
        }
    }

    pub fn reads(&self, name: &str) -> bool {
        self.columns.iter().any(|it| it.field.name() == name)
    }

    /// Takes on the columns that have filters, and narrows the wanted rows by them.
    pub async fn filter(&mut self, group: RowGroup<'_>) -> Result<()> {
        let StoredRead { file, filters, .. } = group.read;
        let names = filters.iter().map(|filter| filter.field.name.as_str());
        let mut chunks = self.chunks(group, names.unique());
        chunks.sort_by_key(|chunk| chunk.metadata.uncompressed_size());
        for mut column in self.open(group, chunks).await? {
            let name = column.field.name().clone();
            let passes = |values: &ArrayRef| {
                let own = filters.iter().filter(|filter| filter.field.name == name);
                let verdicts = own.filter_map(|filter| {
                    (filter.passes)(&normalize(values, &filter.field.data_type).ok()?)
                });
                verdicts.reduce(|all, next| &all & &next)
            };
            let kept = guarded(|| column.filter(&self.wanted, passes));
            if let Some(kept) = kept.map_err(|cause| file.unreadable(cause))? {
                self.wanted = kept;
            }
            self.columns.push(column);
        }
        Ok(())
    }

    /// Takes on every other column that it can read well.
    pub async fn add_others(&mut self, group: RowGroup<'_>) -> Result<()> {
        let names = group.read.fields.iter().map(|field| field.name.as_str());
        let chunks = self.chunks(group, names.filter(|name| !self.reads(name)));
        let columns = self.open(group, chunks).await?;
        self.columns.extend(columns);
        Ok(())
    }

    /// The next wanted rows, up to `most`, after the columns that another reader gave for them.
    pub fn next(
        &mut self,
        most: usize,
        others: Option<&RecordBatch>,
    ) -> Result<Option<RecordBatch>, Cause> {
        let first = self.next_row;
        let left = self.wanted.slice(first, self.wanted.len() - first);
        let mut rows = Vec::with_capacity(most.min(left.len()));
        rows.extend(left.set_indices().take(most).map(|row| first + row));
        let Some(last) = rows.last() else {
            return Ok(None);
        };
        self.next_row = last + 1;
        let (mut fields, mut arrays) = others.map_or_else(Default::default, |batch| {
            (
                batch.schema_ref().fields().to_vec(),
                batch.columns().to_vec(),
            )
        });
        for column in &mut self.columns {
            fields.push(column.field.clone());
            arrays.push(column.read(&rows)?);
        }
        Ok(Some(RecordBatch::try_new(
            Arc::new(Schema::new(fields)),
            arrays,
        )?))
    }

    pub fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    fn chunks<'a, 'b>(
        &self,
        group: RowGroup<'a>,
        names: impl Iterator<Item = &'b str>,
    ) -> Vec<Chunk<'a>> {
        let is_sparse = self.wanted.count_set_bits() * SPARSE_STRINGS <= self.wanted.len();
        let chunks = names.filter_map(|name| Chunk::find(group.metadata, group.index, name));
        (chunks.filter(|chunk| is_sparse || !chunk.has_plain_strings())).collect()
    }

    /// Fetches the pages that hold wanted rows, for all columns at once.
    async fn open(&mut self, group: RowGroup<'_>, chunks: Vec<Chunk<'_>>) -> Result<Vec<Column>> {
        let file = &group.read.file;
        let ranges = chunks.iter().flat_map(|chunk| chunk.ranges(&self.wanted));
        let pages = Arc::new(Pages::open(file, ranges.collect(), group.tail).await?);
        let columns = chunks.into_iter().map(|chunk| {
            guarded(|| Column::new(chunk, pages.clone())).map_err(|cause| file.unreadable(cause))
        });
        columns.collect()
    }
}
