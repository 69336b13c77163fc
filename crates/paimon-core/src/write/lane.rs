//! Takes one ordered stream of a statement's rows, and holds them until the commit.
//!
//! Rows are buffered, and spilled when the lane's share of the memory is full. An append table's
//! rows seldom need sorting, so those of its busiest few buckets go straight to their files.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;

use arrow::array::{Int8Array, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use paimon_format::{BucketId, DataFileMeta, DeletionVector};

use super::TableWrite;
use super::buffer::{Buffer, RowAddress};
use super::flush::read_parts;
use super::routing::RowNumbers;
use crate::data_file::{FileRole, RollingWriter};
use crate::memory::Reservation;
use crate::metrics::BufferMeter;
use crate::spill::{SpillFile, Spilled};
use crate::{BatchStream, Result};

/// The most files that a lane keeps open.
const MOST_STREAMS: usize = 8;
/// A bucket with fewer rows shares a file with the same bucket of the other lanes.
const ROWS_TO_STREAM: usize = 4096;
/// After so many spills one more costs little, and frees the memory for merging them.
const MANY_SPILLS: usize = 4;

pub struct Lane {
    write: Arc<TableWrite>,
    memory: Reservation,
    meter: BufferMeter,
    buffer: Buffer,
    buffered: HashMap<BucketId, Vec<RowAddress>>,
    streams: BTreeMap<BucketId, RollingWriter>,
    /// What came before the rows that are buffered or streamed now.
    parts: BTreeMap<BucketId, Vec<Part>>,
    spill: Option<SpillFile>,
    spills: usize,
    deletions: HashMap<String, DeletionVector>,
}

/// A stretch of one bucket's rows. Where the table sorts its rows, a spilled part is sorted.
pub(super) enum Part {
    Buffered(Arc<Vec<RowAddress>>),
    Spilled { batches: Spilled, rows: usize },
    Written(Vec<DataFileMeta>),
}

/// All that a statement has given to its lanes.
pub(super) struct Collected {
    pub buffer: Arc<Buffer>,
    /// In the statement's order.
    pub buckets: BTreeMap<BucketId, Arc<Vec<Part>>>,
    /// By the name of the data file.
    pub deletions: HashMap<String, DeletionVector>,
    _memory: Vec<(Reservation, BufferMeter)>,
}

impl Lane {
    pub(super) fn new(write: Arc<TableWrite>, memory: Reservation) -> Self {
        Self {
            meter: BufferMeter::new(&write.table, memory.limit()),
            write,
            memory,
            buffer: Buffer::default(),
            buffered: HashMap::new(),
            streams: BTreeMap::new(),
            parts: BTreeMap::new(),
            spill: None,
            spills: 0,
            deletions: HashMap::new(),
        }
    }

    /// Takes rows of the table's columns, and tells how many of them the table accepts.
    ///
    /// `kinds` holds a [`RowKind`](paimon_format::RowKind) for each; without it they are inserts,
    /// or what the table's `rowkind.field` says.
    pub async fn write(&mut self, batch: &RecordBatch, kinds: Option<&Int8Array>) -> Result<usize> {
        let batch = self.write.rules.admit(batch, kinds)?;
        let rows = batch.num_rows();
        self.route(batch).await?;
        Ok(rows)
    }

    /// Removes rows of a file of an append table.
    pub fn delete(&mut self, file_name: &str, positions: impl IntoIterator<Item = u64>) {
        let deleted = self.deletions.entry(file_name.into()).or_default();
        deleted.extend(positions);
    }

    /// Takes rows that have passed the table's rules.
    pub(super) async fn route(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let routes = self.write.router.route(&batch).await?;
        self.keep(batch, routes).await
    }

    pub(super) async fn keep(
        &mut self,
        batch: RecordBatch,
        routes: Vec<(BucketId, RowNumbers)>,
    ) -> Result<()> {
        let mut to_buffer = Vec::new();
        for (bucket, rows) in routes {
            self.consider_stream(&bucket, rows.len()).await?;
            match self.streams.get_mut(&bucket) {
                Some(stream) if rows.len() == batch.num_rows() => stream.write(&batch).await?,
                Some(stream) => {
                    let rows = take_record_batch(&batch, &UInt32Array::from(rows))?;
                    stream.write(&rows).await?;
                }
                None => to_buffer.push((bucket, rows)),
            }
        }
        if !to_buffer.is_empty() {
            let number = self.buffer.push(batch, self.memory.limit() / 4)?;
            for (bucket, rows) in to_buffer {
                let addresses = rows.into_iter().map(|row| (number, row));
                self.buffered.entry(bucket).or_default().extend(addresses);
            }
        }
        self.make_room().await
    }

    async fn consider_stream(&mut self, bucket: &BucketId, arriving: usize) -> Result<()> {
        if self.write.table.schema().has_primary_key()
            || self.write.clustering.get().is_some()
            || self.streams.len() == MOST_STREAMS
            || self.streams.contains_key(bucket)
            || self.buffered.get(bucket).map_or(0, Vec::len) + arriving < ROWS_TO_STREAM
        {
            return Ok(());
        }
        let mut stream = self.write.file_writer(bucket, FileRole::Data)?;
        let earlier = self.buffered.remove(bucket).unwrap_or_default();
        for rows in earlier.chunks(ROWS_TO_STREAM) {
            stream.write(&self.buffer.gather(rows)?).await?;
        }
        self.streams.insert(bucket.clone(), stream);
        Ok(())
    }

    async fn make_room(&mut self) -> Result<()> {
        let buffered = self.buffer.memory_size();
        let streamed: usize = self.streams.values().map(RollingWriter::memory_size).sum();
        self.meter.hold(buffered + streamed);
        if self.memory.resize(buffered + streamed) {
            return Ok(());
        }
        self.meter.preempt();
        match self.streams.values_mut().max_by_key(|it| it.memory_size()) {
            Some(largest) if streamed > buffered => largest.flush().await,
            _ => self.spill(),
        }
    }

    fn spill(&mut self) -> Result<()> {
        let file = match &self.spill {
            Some(file) => file,
            None => self.spill.insert(SpillFile::create()?),
        };
        let buffer = mem::take(&mut self.buffer);
        self.meter.release(buffer.memory_size());
        self.spills += 1;
        for (bucket, mut rows) in mem::take(&mut self.buffered) {
            if let Some(key) = &self.write.sort_key {
                (rows, _) = buffer.sorted(&rows, &key.positions)?;
            }
            let mut writer = file.writer(&self.write.rules.schema)?;
            for rows in rows.chunks(buffer.batch_rows()) {
                writer.write(&buffer.gather(rows)?)?;
            }
            let part = Part::Spilled {
                batches: writer.finish()?,
                rows: rows.len(),
            };
            self.parts.entry(bucket).or_default().push(part);
        }
        Ok(())
    }

    /// Completes the open files. Call it when the lane's rows end, so that lanes do it at once.
    pub async fn close_streams(&mut self) -> Result<()> {
        while let Some((bucket, stream)) = self.streams.pop_first() {
            let files = self.write.finish_files(&bucket, stream).await?;
            let parts = self.parts.entry(bucket).or_default();
            parts.push(Part::Written(files));
        }
        if self.spills >= MANY_SPILLS {
            self.spill()?;
            self.memory.resize(0);
        }
        Ok(())
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let open = mem::take(&mut self.streams).into_values();
        self.write.uncommitted.abandon(open);
    }
}

impl Collected {
    /// The rows of a later lane count as later rows.
    pub async fn from_lanes(lanes: Vec<Lane>) -> Result<Self> {
        let mut buffer = Buffer::default();
        let mut buckets = BTreeMap::<_, Vec<_>>::new();
        let mut deletions = HashMap::<_, DeletionVector>::new();
        let mut memory = Vec::new();
        for mut lane in lanes {
            lane.close_streams().await?;
            for (bucket, parts) in mem::take(&mut lane.parts) {
                buckets.entry(bucket).or_default().extend(parts);
            }
            let shift = buffer.append(mem::take(&mut lane.buffer));
            for (bucket, rows) in mem::take(&mut lane.buffered) {
                let rows = rows.into_iter().map(|(batch, row)| (batch + shift, row));
                let parts = buckets.entry(bucket).or_default();
                match parts.last_mut() {
                    Some(Part::Buffered(earlier)) => Arc::make_mut(earlier).extend(rows),
                    _ => parts.push(Part::Buffered(Arc::new(rows.collect()))),
                }
            }
            for (file, deleted) in mem::take(&mut lane.deletions) {
                *deletions.entry(file).or_default() |= deleted;
            }
            memory.push((lane.memory.take(), lane.meter.take()));
        }
        let buckets = buckets.into_iter().map(|(id, parts)| (id, Arc::new(parts)));
        Ok(Self {
            buffer: Arc::new(buffer),
            buckets: buckets.collect(),
            deletions,
            _memory: memory,
        })
    }

    /// Reads the rows again. Those of one key keep their order.
    pub fn replay(&self) -> BatchStream {
        let parts = self.buckets.values().flat_map(|parts| parts.iter());
        read_parts(parts, &self.buffer)
    }
}
