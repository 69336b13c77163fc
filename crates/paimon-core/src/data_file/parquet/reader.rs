//! Reads the wanted rows of a Parquet file, a row group at a time.
//!
//! A row group's compressed columns stay in memory while it is decoded, unless they lie on a local
//! disk, and a merge has many open at once. So a large row group is read in windows, each of which
//! fetches only its own pages.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use futures::{StreamExt, TryStreamExt, stream};
use paimon_format::Field;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderBuilder, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;

use super::footer::Footer;
use super::pages::Pages;
use super::pruning::{matching_pages, row_group_may_match};
use super::selective::{RowGroup, SelectiveReader, drops_enough};
use crate::Result;
use crate::data_file::selection::Rows;
use crate::data_file::stored::{StoredRead, Stretch, Stretches, guarded};

pub(in crate::data_file) async fn read(read: StoredRead) -> Result<Stretches> {
    let footer = Footer::load(&read.file).await?;
    let roots = roots(&footer, &read.fields);
    let projection = ProjectionMask::roots(footer.plain.parquet_schema(), roots);
    let reader = Arc::new(Reader {
        read,
        footer,
        projection,
    });
    let windows = stream::iter(reader.windows()).map(Ok);
    let stretches = windows.try_filter_map(move |window| {
        let reader = reader.clone();
        async move { reader.fetch(window).await }
    });
    Ok(stretches.boxed())
}

/// The positions among the file's columns of those that it has.
fn roots<'a>(footer: &Footer, fields: impl IntoIterator<Item = &'a Field>) -> Vec<usize> {
    let position = |field: &Field| footer.plain.schema().index_of(&field.name).ok();
    fields.into_iter().filter_map(position).collect()
}

struct Reader {
    read: StoredRead,
    footer: Arc<Footer>,
    projection: ProjectionMask,
}

struct Window {
    group: usize,
    group_rows: Range<u64>,
    rows: Range<u64>,
}

impl Reader {
    fn windows(&self) -> Vec<Window> {
        let mut windows = Vec::new();
        let mut first = 0;
        let groups = self.footer.plain.metadata().row_groups();
        for (group, metadata) in groups.iter().enumerate() {
            let rows = metadata.num_rows().cast_unsigned();
            let (group_rows, chunks) = (first..first + rows, metadata.columns());
            first += rows;
            let bytes = self.stored_bytes(group, &self.projection);
            let seekable = chunks
                .iter()
                .all(|chunk| chunk.offset_index_offset().is_some());
            let count = if seekable {
                bytes.div_ceil(self.read.fetch_bytes).max(1)
            } else {
                1
            };
            let length = rows.div_ceil(count).max(1);
            let starts = group_rows.clone().step_by(length as usize);
            windows.extend(
                starts
                    .filter(|&start| self.read.selection.takes(start))
                    .map(|start| Window {
                        group,
                        group_rows: group_rows.clone(),
                        rows: start..group_rows.end.min(start + length),
                    }),
            );
        }
        windows
    }

    fn stored_bytes(&self, group: usize, columns: &ProjectionMask) -> u64 {
        let chunks = self.footer.plain.metadata().row_group(group).columns();
        let wanted = (chunks.iter().enumerate()).filter(|(leaf, _)| columns.leaf_included(*leaf));
        let bytes = wanted.map(|(_, chunk)| chunk.compressed_size().cast_unsigned());
        bytes.fold(0, u64::saturating_add).min(self.read.file.size)
    }

    /// The rows of the window that the statistics and the selection leave.
    async fn wanted_rows(&self, window: &Window) -> Result<Option<(Rows, bool)>> {
        let StoredRead {
            file,
            predicate,
            selection,
            ..
        } = &self.read;
        if !row_group_may_match(&self.footer.plain, window.group, predicate) {
            return Ok(None);
        }
        let mut rows = selection.within(window.rows.clone());
        let before = rows.count();
        if before > 0 && !predicate.is_true() {
            let indexed = self.footer.indexed(file).await?;
            if let Some(pages) = matching_pages(indexed, window.group, predicate) {
                let (offset, length) = window.place_in_group();
                rows.keep(pages.slice(offset, length));
            }
        }
        let after = rows.count();
        file.counts
            .rows_skipped_by_pages
            .fetch_add((before - after) as u64, Relaxed);
        // Fetching page by page costs more than it saves where a deletion vector drops odd rows.
        let skips_pages =
            after < before || selection.matching.is_some() || window.rows != window.group_rows;
        Ok((after > 0).then_some((rows, skips_pages)))
    }

    async fn fetch(&self, window: Window) -> Result<Option<Stretch>> {
        let file = &self.read.file;
        let wanted = self.wanted_rows(&window).await?;
        if window.rows.start == window.group_rows.start {
            file.counts.add_row_group(wanted.is_some());
        }
        let Some((mut rows, mut skips_pages)) = wanted else {
            return Ok(None);
        };
        let StoredRead {
            filters,
            selection,
            batch_size,
            ..
        } = &self.read;
        let is_scattered =
            rows.mask.is_some() && (selection.deleted.is_some() || selection.matching.is_some());
        if filters.is_empty() && !is_scattered {
            let batches = self.decode(&window, &rows, skips_pages, self.projection.clone());
            let batches = Box::new(batches.await?.map(|batch| Ok(batch?)));
            return Ok(Some(Stretch { rows, batches }));
        }

        let group = RowGroup {
            read: &self.read,
            metadata: self.footer.indexed(file).await?,
            index: window.group,
            tail: &self.footer.content,
        };
        let mut selective = SelectiveReader::new(window.mask_in_group(&rows));
        selective.filter(group).await?;
        let (before, (offset, length)) = (rows.count(), window.place_in_group());
        rows.keep(selective.wanted.slice(offset, length));
        let after = rows.count();
        let dropped = &file.counts.rows_skipped_by_filters;
        dropped.fetch_add((before - after) as u64, Relaxed);
        if after == 0 {
            return Ok(None);
        }
        skips_pages |= after < before;
        if is_scattered || drops_enough(length, after) {
            selective.add_others(group).await?;
        }

        let others = self
            .read
            .fields
            .iter()
            .filter(|it| !selective.reads(&it.name));
        let others = roots(&self.footer, others);
        let mut others = match others.is_empty() && selective.has_columns() {
            true => None,
            false => {
                let others = ProjectionMask::roots(self.footer.plain.parquet_schema(), others);
                Some(self.decode(&window, &rows, skips_pages, others).await?)
            }
        };
        let batch_size = *batch_size;
        let mut next = move || match others.as_mut().map(Iterator::next) {
            None => selective.next(batch_size, None),
            Some(Some(Ok(batch))) if selective.has_columns() => {
                selective.next(batch.num_rows(), Some(&batch))
            }
            Some(batch) => Ok(batch.transpose()?),
        };
        let batches = Box::new(std::iter::from_fn(move || next().transpose()));
        Ok(Some(Stretch { rows, batches }))
    }

    /// Fetches some columns, for the `parquet` crate to decode.
    async fn decode(
        &self,
        window: &Window,
        rows: &Rows,
        skips_pages: bool,
        columns: ProjectionMask,
    ) -> Result<ParquetRecordBatchReader> {
        let file = &self.read.file;
        let metadata = match skips_pages {
            true => self.footer.indexed(file).await?,
            false => &self.footer.plain,
        };
        let unreadable = |cause| file.unreadable(cause);
        let batch_size = self.read.batch_size;
        if let Some(pages) = Pages::on_disk(file, self.stored_bytes(window.group, &columns)) {
            let all = ParquetRecordBatchReaderBuilder::new_with_metadata(pages, metadata.clone());
            let builder = window
                .narrow(all, rows, columns)
                .with_batch_size(batch_size);
            return guarded(|| Ok(builder.build()?)).map_err(|cause| file.unreadable(cause));
        }
        let all = ParquetPushDecoderBuilder::new_with_metadata(metadata.clone());
        let builder = window
            .narrow(all, rows, columns)
            .with_batch_size(batch_size);
        let mut decoder = builder.build().map_err(unreadable)?;
        loop {
            match decoder.try_next_reader().map_err(unreadable)? {
                DecodeResult::NeedsData(ranges) => {
                    let bytes = file.ranges(&ranges, &self.footer.content).await?;
                    decoder.push_ranges(ranges, bytes).map_err(unreadable)?;
                }
                DecodeResult::Data(batches) => return Ok(batches),
                DecodeResult::Finished => return Err(file.unreadable("a row group is missing")),
            }
        }
    }
}

impl Window {
    /// Its offset and length in the row group.
    fn place_in_group(&self) -> (usize, usize) {
        let offset = self.rows.start - self.group_rows.start;
        (offset as usize, (self.rows.end - self.rows.start) as usize)
    }

    fn narrow<T>(
        &self,
        reader: ArrowReaderBuilder<T>,
        rows: &Rows,
        columns: ProjectionMask,
    ) -> ArrowReaderBuilder<T> {
        let reader = (reader.with_row_groups(vec![self.group])).with_projection(columns);
        match self.row_selection(rows) {
            Some(selection) => reader.with_row_selection(selection),
            None => reader,
        }
    }

    /// `None` for the whole row group.
    fn row_selection(&self, rows: &Rows) -> Option<RowSelection> {
        let (offset, length) = self.place_in_group();
        let total = (self.group_rows.end - self.group_rows.start) as usize;
        if rows.mask.is_some() {
            return Some(RowSelection::from_boolean_buffer(self.mask_in_group(rows)));
        }
        let window = std::iter::once(offset..offset + length);
        (length < total).then(|| RowSelection::from_consecutive_ranges(window, total))
    }

    /// A bit for each row of the row group.
    fn mask_in_group(&self, rows: &Rows) -> BooleanBuffer {
        let (offset, length) = self.place_in_group();
        let total = (self.group_rows.end - self.group_rows.start) as usize;
        let mut mask = BooleanBufferBuilder::new(total);
        mask.append_n(offset, false);
        match &rows.mask {
            Some(kept) => mask.append_buffer(kept),
            None => mask.append_n(length, true),
        }
        mask.append_n(total - offset - length, false);
        mask.finish()
    }
}
