//! Writes a file piece by piece, so that it need not fit in memory.

use bytes::Bytes;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;

use super::Location;
use crate::Result;

/// Files up to this size go in one request, and larger ones in parts of it.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// The file appears when [`Self::finish`] succeeds, and not before.
#[derive(Debug)]
pub struct Upload {
    location: Location,
    /// `None` once it is finishing.
    writer: Option<BufWriter>,
    size: u64,
}

impl Upload {
    pub fn new(location: &Location) -> Result<Self> {
        let writer =
            BufWriter::with_capacity(location.store().clone(), location.path()?, PART_BYTES);
        Ok(Self {
            location: location.clone(),
            writer: Some(writer.with_max_concurrency(PARTS_IN_FLIGHT)),
            size: 0,
        })
    }

    pub async fn put(&mut self, bytes: Bytes) -> Result<()> {
        let Some(writer) = self.writer.as_mut().filter(|_| !bytes.is_empty()) else {
            return Ok(());
        };
        self.size += bytes.len() as u64;
        let result = writer.put(bytes).await;
        result.map_err(|cause| self.location.failed("write", cause))
    }

    /// The bytes that have been put so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// About how many of them still wait in memory.
    pub fn memory_size(&self) -> usize {
        PART_BYTES.min(self.size as usize)
    }

    pub async fn finish(mut self) -> Result<u64> {
        if let Some(mut writer) = self.writer.take() {
            let result = writer.shutdown().await;
            result.map_err(|cause| self.location.failed("write", cause))?;
        }
        Ok(self.size)
    }
}

/// A store keeps the parts of an unfinished upload, unseen and billed, until it is aborted.
impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut writer) = self.writer.take()
            && self.size >= PART_BYTES as u64
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { writer.abort().await });
        }
    }
}
