//! Reads manifest lists, manifests and index manifests, which all branches share.
//!
//! An Avro file that is cut between two blocks still decodes, so every size and count that is
//! recorded for a file is checked here. Their names are unique, which makes them safe to cache.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use paimon_format::{
    Decoded, FileKind, IndexManifestEntry, ManifestEntry, ManifestFileMeta, Snapshot,
    decode_index_manifest, decode_manifest, decode_manifest_list,
};

use super::orc_manifests::as_avro;
use super::{MetadataError, concurrently};
use crate::storage::Location;
use crate::{Result, Table};

/// Larger files are decoded on another thread, so that several can be at once.
const INLINE_DECODE_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Copy)]
pub struct Manifests<'a> {
    table: &'a Table,
}

impl<'a> Manifests<'a> {
    pub(super) fn new(table: &'a Table) -> Self {
        Self { table }
    }

    pub fn location(self, name: &str) -> Location {
        self.table.location().child("manifest").child(name)
    }

    pub async fn list(self, name: &str, size: Option<u64>) -> Result<Arc<Vec<ManifestFileMeta>>> {
        self.read(name, size, decode_manifest_list).await
    }

    /// The manifests that, applied in order, give the snapshot's live files.
    pub async fn data(self, snapshot: &Snapshot) -> Result<Vec<ManifestFileMeta>> {
        let counts = snapshot.total_record_count.zip(snapshot.delta_record_count);
        let has_rows = counts.is_some_and(|(total, delta)| total > delta.max(0));
        let name = &snapshot.base_manifest_list;
        let base = self.counted_list(name, snapshot.base_manifest_list_size, has_rows);
        let (base, delta) = futures::try_join!(base, self.delta(snapshot))?;
        Ok([base.as_slice(), &delta].concat())
    }

    /// The manifests of the snapshot's own commit.
    pub async fn delta(self, snapshot: &Snapshot) -> Result<Arc<Vec<ManifestFileMeta>>> {
        let has_rows = snapshot.delta_record_count.is_some_and(|rows| rows != 0);
        let name = &snapshot.delta_manifest_list;
        self.counted_list(name, snapshot.delta_manifest_list_size, has_rows)
            .await
    }

    /// The manifests of the changelog files of the snapshot's own commit.
    pub async fn changelog(self, snapshot: &Snapshot) -> Result<Arc<Vec<ManifestFileMeta>>> {
        match &snapshot.changelog_manifest_list {
            Some(name) => self.list(name, snapshot.changelog_manifest_list_size).await,
            None => Ok(Arc::default()),
        }
    }

    pub async fn entries(self, manifest: &ManifestFileMeta) -> Result<Arc<Vec<ManifestEntry>>> {
        let name = &manifest.file_name;
        let entries = self.read(name, Some(manifest.file_size), decode_manifest);
        let entries = entries.await?;
        let recorded = manifest.added_files.saturating_add(manifest.deleted_files);
        self.check(name, "entries", entries.len(), Some(recorded))?;
        Ok(entries)
    }

    /// The entries of several manifests, in order.
    pub async fn all_entries(self, manifests: &[ManifestFileMeta]) -> Result<Vec<ManifestEntry>> {
        let entries = self.each_entries(manifests).await?;
        Ok(entries.iter().flat_map(|all| all.iter()).cloned().collect())
    }

    /// The entries of each of several manifests.
    pub async fn each_entries(
        self,
        manifests: &[ManifestFileMeta],
    ) -> Result<Vec<Arc<Vec<ManifestEntry>>>> {
        concurrently(manifests.iter().map(|meta| self.entries(meta))).await
    }

    /// Every index file of the snapshot.
    pub async fn index_entries(self, snapshot: &Snapshot) -> Result<Arc<Vec<IndexManifestEntry>>> {
        let size = snapshot.index_manifest_size();
        match &snapshot.index_manifest {
            Some(name) => self.read(name, size, decode_index_manifest).await,
            None => Ok(Arc::default()),
        }
    }

    /// Caches a small file that was just written, which spares the next commit a request.
    pub(crate) async fn remember(self, file: &Location, bytes: &Bytes) -> Result<()> {
        match file.name() {
            _ if !file.is_remote() || bytes.len() > INLINE_DECODE_BYTES => Ok(()),
            name if name.starts_with("index-") => {
                self.keep(file, decode_index_manifest(bytes)?).await
            }
            name if name.starts_with("manifest-list-") => {
                self.keep(file, decode_manifest_list(bytes)?).await
            }
            _ => self.keep(file, decode_manifest(bytes)?).await,
        }
    }

    async fn keep<T: Send + Sync + 'static>(
        self,
        file: &Location,
        decoded: Decoded<T>,
    ) -> Result<()> {
        let load = async { Ok((decoded.records, decoded.memory)) };
        self.table.environment().cached(file, load).await.map(drop)
    }

    /// Before Paimon 1.1 a list had no recorded size, and only row counts show one that is cut.
    async fn counted_list(
        self,
        name: &str,
        size: Option<u64>,
        has_rows: bool,
    ) -> Result<Arc<Vec<ManifestFileMeta>>> {
        let list = self.list(name, size).await?;
        if size.is_none() && has_rows && list.is_empty() {
            let location = self.location(name).to_string();
            return Err(MetadataError::EmptyList { location }.into());
        }
        Ok(list)
    }

    async fn read<T: Send + Sync + 'static>(
        self,
        name: &str,
        size: Option<u64>,
        decode: fn(&Bytes) -> paimon_format::Result<Decoded<T>>,
    ) -> Result<Arc<Vec<T>>> {
        let file = self.location(name);
        let load = async {
            let bytes = file.read().await?;
            self.check(name, "bytes", bytes.len(), size)?;
            let is_large = bytes.len() > INLINE_DECODE_BYTES;
            let decode = move || decode(&as_avro(bytes)?);
            let decoded = match is_large {
                true => tokio::task::spawn_blocking(decode).await?,
                false => decode(),
            };
            let decoded = decoded.map_err(|cause| file.undecodable(cause))?;
            Ok((decoded.records, decoded.memory))
        };
        self.table.environment().cached(&file, load).await
    }

    fn check(
        self,
        name: &str,
        unit: &'static str,
        actual: usize,
        recorded: Option<u64>,
    ) -> Result<(), MetadataError> {
        match recorded {
            Some(expected) if expected != actual as u64 => Err(MetadataError::WrongSize {
                location: self.location(name).to_string(),
                unit,
                actual: actual as u64,
                expected,
            }),
            _ => Ok(()),
        }
    }
}

/// The entries, in order, without the additions that a later deletion cancels and without those
/// deletions. Of all of a snapshot's entries, that leaves its live files.
pub fn net_entries<'a>(
    entries: impl IntoIterator<Item = &'a ManifestEntry>,
) -> impl Iterator<Item = &'a ManifestEntry> {
    let mut kept = Vec::new();
    let mut additions = HashMap::new();
    for entry in entries {
        if entry.kind == FileKind::Add {
            additions.insert(entry.identity(), kept.len());
        } else if let Some(index) = additions.remove(&entry.identity()) {
            kept[index] = None;
            continue;
        }
        kept.push(Some(entry));
    }
    kept.into_iter().flatten()
}
