//! Holds rows in the batches that they came in, and gathers one bucket's rows out of them.
//!
//! Batches are not split by bucket as they arrive: with thousands of partitions the pieces would
//! cost more than their rows. A bucket is a list of addresses, and each value is copied once.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::{interleave, interleave_record_batch};
use itertools::Itertools;

use super::sort::{SORT_BYTES_PER_ROW, sort_keys};
use crate::Result;
use crate::data_file::BATCH_ROWS;
use crate::spill::copied;

/// A batch of the buffer, and a row in it.
pub(super) type RowAddress = (u32, u32);

const BATCH_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Buffer {
    batches: Vec<RecordBatch>,
    /// Where the allocations that `bytes` counts begin. Batches often share them.
    allocations: HashSet<usize>,
    bytes: usize,
    rows: usize,
}

impl Buffer {
    /// Keeps the batch and gives its number. If it pins more than `large` bytes, as a slice of a
    /// much longer batch does, a copy is kept.
    pub fn push(&mut self, mut batch: RecordBatch, large: usize) -> Result<u32> {
        let mut pinned = self.new_allocations(&batch);
        if pinned.iter().map(|(_, bytes)| bytes).sum::<usize>() > large {
            batch = copied(&batch)?;
            pinned = self.new_allocations(&batch);
        }
        for (start, bytes) in pinned {
            self.allocations.insert(start);
            self.bytes += bytes;
        }
        self.rows += batch.num_rows();
        self.batches.push(batch);
        Ok(self.batches.len() as u32 - 1)
    }

    /// Takes over another buffer's batches, and tells by how much their numbers rose.
    pub fn append(&mut self, other: Self) -> u32 {
        let shift = self.batches.len() as u32;
        self.batches.extend(other.batches);
        self.bytes += other.bytes;
        self.rows += other.rows;
        shift
    }

    /// The memory that the rows hold, with what it takes to address and sort them.
    pub fn memory_size(&self) -> usize {
        self.bytes + self.rows * (size_of::<RowAddress>() + SORT_BYTES_PER_ROW)
    }

    /// How many rows to gather at a time.
    pub fn batch_rows(&self) -> usize {
        (BATCH_BYTES / self.row_bytes()).clamp(1, BATCH_ROWS)
    }

    pub fn row_bytes(&self) -> usize {
        self.bytes.div_ceil(self.rows.max(1)).max(1)
    }

    /// `rows` in the order of their key columns, and whether a key repeats.
    pub fn sorted(&self, rows: &[RowAddress], key: &[usize]) -> Result<(Vec<RowAddress>, bool)> {
        let addresses = widened(rows);
        let column = |index: &usize| {
            let arrays = self.batches.iter().map(|batch| &**batch.column(*index));
            interleave(&arrays.collect_vec(), &addresses)
        };
        let keys = key.iter().map(column).try_collect()?;
        drop(addresses);
        let order = sort_keys(keys)?;
        let sorted = order.positions.iter().map(|at| rows[*at as usize]);
        Ok((sorted.collect(), order.has_duplicates))
    }

    pub fn gather(&self, rows: &[RowAddress]) -> Result<RecordBatch> {
        let batches = self.batches.iter().collect_vec();
        let (schema, mut columns, _) =
            interleave_record_batch(&batches, &widened(rows))?.into_parts();
        // The strings lie all over the memory. A tight loop fetches many at once, where an encoder
        // would wait for each.
        for column in &mut columns {
            if let Some(strings) = column.as_string_view_opt() {
                *column = Arc::new(strings.gc());
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }

    fn new_allocations(&self, batch: &RecordBatch) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        let mut arrays = Vec::from_iter(batch.columns().iter().map(Array::to_data));
        while let Some(array) = arrays.pop() {
            let nulls = array.nulls().map(|nulls| nulls.buffer());
            let buffers = array.buffers().iter().chain(nulls);
            found.extend(buffers.map(|buffer| {
                let bytes = buffer.capacity().max(buffer.len());
                (buffer.data_ptr().addr().get(), bytes)
            }));
            arrays.extend_from_slice(array.child_data());
        }
        found.retain(|(start, _)| !self.allocations.contains(start));
        found.into_iter().unique_by(|(start, _)| *start).collect()
    }
}

fn widened(rows: &[RowAddress]) -> Vec<(usize, usize)> {
    let widen = |(batch, row): &RowAddress| (*batch as usize, *row as usize);
    rows.iter().map(widen).collect()
}
