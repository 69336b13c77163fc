//! Where the pages of one column of a row group lie.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::FieldRef;
use itertools::Itertools;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::{Encoding, Type as Physical};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;

use super::plain::ValueType;

pub(super) struct Chunk<'a> {
    pub field: &'a FieldRef,
    pub value_type: ValueType,
    pub metadata: &'a ColumnChunkMetaData,
    pub pages: &'a [PageLocation],
    /// The rows of each page.
    pub rows: Vec<Range<usize>>,
}

impl<'a> Chunk<'a> {
    /// `None` unless the column is flat, has a page index, and is plain or dictionary-encoded.
    pub fn find(file: &'a ArrowReaderMetadata, group: usize, name: &str) -> Option<Self> {
        let (_, field) = file.schema().fields().find(name)?;
        let row_group = file.metadata().row_groups().get(group)?;
        let mut chunks = row_group.columns().iter();
        let (leaf, metadata) = chunks.find_position(|it| it.column_path().parts() == [name])?;
        #[expect(
            deprecated,
            reason = "parquet-mr lists BIT_PACKED for levels that it omits"
        )]
        let is_known = |encoding| {
            use Encoding::*;
            matches!(
                encoding,
                PLAIN | RLE | BIT_PACKED | PLAIN_DICTIONARY | RLE_DICTIONARY
            )
        };
        let pages = file.metadata().offset_index()?.get(group)?.get(leaf)?;
        let pages = pages.page_locations();
        let edges = pages.iter().map(|page| page.first_row_index);
        let edges = edges.chain([row_group.num_rows()]).map(|row| row as usize);
        let rows = (edges.tuple_windows().map(|(start, end)| start..end)).collect_vec();
        let is_readable = metadata.column_descr().max_rep_level() == 0
            && metadata.encodings().all(is_known)
            && rows.first()?.start == 0
            && rows.iter().all(|rows| rows.start <= rows.end);
        is_readable.then_some(Self {
            field,
            value_type: ValueType::new(metadata.column_type(), field.data_type())?,
            metadata,
            pages,
            rows,
        })
    }

    /// A string that is not a dictionary's key takes at least the four bytes of its length.
    pub fn has_plain_strings(&self) -> bool {
        self.metadata.column_type() == Physical::BYTE_ARRAY
            && self.metadata.uncompressed_size() / 4 > self.metadata.num_values()
    }

    /// The bytes before the first data page.
    pub fn dictionary(&self) -> Range<u64> {
        let start = self.metadata.dictionary_page_offset();
        let start = start.unwrap_or(self.metadata.data_page_offset());
        let end = self.pages.first().map_or(start, |page| page.offset);
        start.cast_unsigned()..end.cast_unsigned()
    }

    /// The bytes of the dictionary, and of the pages that hold a wanted row.
    pub fn ranges(&self, wanted: &BooleanBuffer) -> Vec<Range<u64>> {
        let is_wanted = |rows: &Range<usize>| wanted.slice(rows.start, rows.len()).has_true();
        let pages = self.pages.iter().zip(&self.rows);
        let pages = pages.filter(|(_, rows)| is_wanted(rows)).map(|(page, _)| {
            let start = page.offset.cast_unsigned();
            start..start.saturating_add(page.compressed_page_size.cast_unsigned().into())
        });
        let dictionary = Some(self.dictionary()).filter(|range| !range.is_empty());
        let ranges = dictionary.into_iter().chain(pages);
        let join = |a: Range<u64>, b: Range<u64>| match a.end == b.start {
            true => Ok(a.start..b.end),
            false => Err((a, b)),
        };
        ranges.coalesce(join).collect()
    }
}
