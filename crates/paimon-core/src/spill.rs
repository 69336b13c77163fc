//! Rows that do not fit in memory, kept in a temporary file until they are needed.
//!
//! One file takes many stretches of rows, so that few descriptors are open. It has no name, so not
//! even a killed process leaves it behind.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, UInt32Array, make_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Schema};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parking_lot::Mutex;

use crate::{BatchStream, Error, Result};

/// About how large a spilled batch is. A merge holds a few of each of its runs.
pub(crate) const SPILL_BATCH_BYTES: usize = 128 << 10;
/// The first batch is this long, and tells how wide the rows are.
const FIRST_BATCH_ROWS: usize = 64;

#[derive(Clone)]
pub struct SpillFile(Arc<Mutex<File>>);

/// Some bytes of a [`SpillFile`]. Reading uses them up, and writing adds to them.
#[derive(Clone)]
pub struct Spilled {
    file: SpillFile,
    bytes: Range<u64>,
}

/// Adds batches to the end of a [`SpillFile`], which takes one writer at a time.
pub struct SpillWriter {
    stream: StreamWriter<BufWriter<Spilled>>,
    rows: usize,
}

impl SpillFile {
    pub fn create() -> Result<Self> {
        let file = tempfile::tempfile().map_err(spill_failed)?;
        Ok(Self(Arc::new(Mutex::new(file))))
    }

    /// No bytes yet, at the end of the file.
    pub fn end(&self) -> Result<Spilled> {
        let end = self.0.lock().seek(SeekFrom::End(0)).map_err(spill_failed)?;
        Ok(Spilled {
            file: self.clone(),
            bytes: end..end,
        })
    }

    pub fn writer(&self, schema: &Schema) -> Result<SpillWriter> {
        let sink = BufWriter::with_capacity(2 * SPILL_BATCH_BYTES, self.end()?);
        let stream = StreamWriter::try_new(sink, schema).map_err(spill_failed)?;
        Ok(SpillWriter { stream, rows: 0 })
    }
}

impl SpillWriter {
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut start = 0;
        while start < batch.num_rows() {
            let rows = self.rows_per_batch().min(batch.num_rows() - start);
            let (schema, columns, _) = batch.slice(start, rows).into_parts();
            let columns = columns.into_iter().map(|column| match column.data_type() {
                // A slice of these still holds all their parts.
                nested if nested.is_nested() => copied_array(&column),
                _ => unshared(column),
            });
            let slice = RecordBatch::try_new(schema, columns.try_collect()?)?;
            self.stream.write(&slice).map_err(spill_failed)?;
            start += rows;
            self.rows += rows;
        }
        Ok(())
    }

    fn rows_per_batch(&self) -> usize {
        let sink = self.stream.get_ref();
        let bytes = sink.get_ref().size() + sink.buffer().len() as u64;
        match bytes.checked_div(self.rows as u64) {
            Some(row_bytes) => SPILL_BATCH_BYTES.div_ceil(row_bytes.max(1) as usize),
            None => FIRST_BATCH_ROWS,
        }
    }

    pub fn finish(self) -> Result<Spilled> {
        let sink = self.stream.into_inner().map_err(spill_failed)?;
        sink.into_inner()
            .map_err(|failure| spill_failed(failure.into_error()))
    }
}

impl Spilled {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// All but the first `bytes`.
    pub fn after(&self, bytes: u64) -> Self {
        Self {
            file: self.file.clone(),
            bytes: self.bytes.end.min(self.bytes.start + bytes)..self.bytes.end,
        }
    }

    /// The batches that a [`SpillWriter`] was given, cut short. Nothing is read until it is polled.
    pub fn batches(&self) -> BatchStream {
        let bytes = self.clone();
        let open = async move { StreamReader::try_new(BufReader::new(bytes), None) };
        let batches = stream::once(open).map_ok(stream::iter).try_flatten();
        batches.map_err(spill_failed).boxed()
    }
}

impl Read for Spilled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.0.lock();
        file.seek(SeekFrom::Start(self.bytes.start))?;
        let count = (&*file).take(self.size()).read(buffer)?;
        self.bytes.start += count as u64;
        Ok(count)
    }
}

impl Write for Spilled {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let mut file = self.file.0.lock();
        file.seek(SeekFrom::Start(self.bytes.end))?;
        let count = file.write(buffer)?;
        self.bytes.end += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The same rows, in buffers that hold nothing else.
pub(crate) fn copied(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(copied_array).try_collect()?;
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}

fn copied_array(array: &ArrayRef) -> Result<ArrayRef> {
    let every_row = UInt32Array::from_iter_values(0..array.len() as u32);
    unshared(take(array, &every_row, None)?)
}

/// The array with its strings copied out of the buffers that they share with other rows.
fn unshared(array: ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Utf8View => Ok(Arc::new(array.as_string_view().gc())),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let children = data.child_data().iter().cloned().map(make_array);
            let children = children.map(|child| Ok(unshared(child)?.to_data()));
            let children = children.collect::<Result<Vec<ArrayData>>>()?;
            Ok(make_array(
                data.into_builder().child_data(children).build()?,
            ))
        }
        _ => Ok(array),
    }
}

pub(crate) fn spill_failed(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Spill {
        folder: std::env::temp_dir(),
        cause: Box::new(cause),
    }
}
