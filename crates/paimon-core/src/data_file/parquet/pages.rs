//! Where the decoders take a file's pages from.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::Result;
use crate::data_file::ReadCounts;
use crate::data_file::stored::StoredFile;

/// More of a local file than this is not held at once.
pub(crate) const DISK_FETCH_BYTES: u64 = 1 << 20;
/// Most page headers fit.
const HEADER_BYTES: usize = 256;

pub(super) enum Pages {
    /// Pieces of the file, each with its offset.
    Fetched(Vec<(u64, Bytes)>),
    /// Each page is read as it is decoded. The file is not kept open, since a merge may have more
    /// runs than the process has descriptors.
    OnDisk {
        path: PathBuf,
        size: u64,
        counts: Arc<ReadCounts>,
    },
}

impl Pages {
    /// `None` if so many bytes are better fetched.
    pub fn on_disk(file: &StoredFile, bytes: u64) -> Option<Self> {
        let path = (bytes > DISK_FETCH_BYTES).then(|| file.location.on_disk())??;
        Some(Self::OnDisk {
            path,
            size: file.size,
            counts: file.counts.clone(),
        })
    }

    /// At least those in `ranges`. `tail` is the last bytes of the file.
    pub async fn open(
        file: &StoredFile,
        mut ranges: Vec<Range<u64>>,
        tail: &Bytes,
    ) -> Result<Self> {
        let bytes = ranges.iter().map(|it| it.end.saturating_sub(it.start));
        if let Some(pages) = Self::on_disk(file, bytes.fold(0, u64::saturating_add)) {
            return Ok(pages);
        }
        ranges.sort_by_key(|range| range.start);
        let bytes = file.ranges(&ranges, tail).await?;
        let starts = ranges.iter().map(|range| range.start);
        Ok(Self::Fetched(starts.zip(bytes).collect()))
    }
}

fn open_at(path: &Path, start: u64) -> std::io::Result<File> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}

impl Length for Pages {
    fn len(&self) -> u64 {
        match self {
            Self::Fetched(pieces) => (pieces.last()).map_or(0, |(at, it)| at + it.len() as u64),
            Self::OnDisk { size, .. } => *size,
        }
    }
}

impl ChunkReader for Pages {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(match self {
            Self::Fetched(_) => {
                let length = self.len().saturating_sub(start) as usize;
                Box::new(self.get_bytes(start, length)?.reader())
            }
            Self::OnDisk { path, .. } => Box::new(BufReader::with_capacity(
                HEADER_BYTES,
                open_at(path, start)?,
            )),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let found = match self {
            Self::Fetched(pieces) => {
                let before = &pieces[..pieces.partition_point(|(offset, _)| *offset <= start)];
                before.last().and_then(|(offset, bytes)| {
                    let first = (start - offset) as usize;
                    let end = first.checked_add(length)?;
                    (end <= bytes.len()).then(|| bytes.slice(first..end))
                })
            }
            Self::OnDisk { path, size, counts } if start.saturating_add(length as u64) <= *size => {
                let mut bytes = vec![0; length];
                open_at(path, start)?.read_exact(&mut bytes)?;
                counts.bytes_read.fetch_add(length as u64, Relaxed);
                Some(bytes.into())
            }
            Self::OnDisk { .. } => None,
        };
        found.ok_or_else(|| ParquetError::General("a page is not where its index says".into()))
    }
}
