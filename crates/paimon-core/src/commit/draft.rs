//! Writes the manifests of the snapshot that one step makes of its parent.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use paimon_format::options::{
    MANIFEST_COMPRESSION, MANIFEST_TARGET_FILE_SIZE, SEQUENCE_SNAPSHOT_ORDERING,
};
use paimon_format::{
    CommitKind, FileKind, IndexManifestEntry, ManifestEncoder, ManifestEntry, ManifestFileMeta,
    SchemaId, Snapshot, encode_index_manifest, encode_manifest_list,
};

use super::manifest_merge::{merge_all, merge_some};
use super::step::{BucketStep, Step};
use super::writable::check_indexes;
use crate::metadata::{concurrently, net_entries};
use crate::storage::Location;
use crate::{Result, Table};

/// A snapshot that is not yet published, with the new files that only it names.
#[derive(Debug)]
pub(super) struct Draft<'a> {
    table: &'a Table,
    encoder: ManifestEncoder,
    pub snapshot: Snapshot,
    files: Vec<(Location, Bytes)>,
}

impl<'a> Draft<'a> {
    /// `snapshot` holds what the committer chose: user, identifier and properties.
    pub async fn new(
        table: &'a Table,
        snapshot: Snapshot,
        schema_id: SchemaId,
        parent: Option<&Snapshot>,
        step: &Step<'_>,
    ) -> Result<Self> {
        let mut draft = Self {
            table,
            encoder: ManifestEncoder {
                partition_fields: table.schema().partition_fields(),
                schema_id,
                compression: table.options().read(&MANIFEST_COMPRESSION)?,
                target_size: table.options().read(&MANIFEST_TARGET_FILE_SIZE)?.0,
            },
            snapshot: Snapshot {
                version: Some(Snapshot::VERSION),
                id: 1,
                schema_id,
                commit_kind: step.kind,
                time_millis: table.environment().now_millis(),
                ..snapshot
            },
            files: Vec::new(),
        };
        let mut manifests = Vec::new();
        let mut indexes = Arc::default();
        if let Some(parent) = parent {
            draft.inherit(parent);
            let reader = table.manifests();
            (manifests, indexes) =
                futures::try_join!(reader.data(parent), reader.index_entries(parent))?;
        }
        let rows_before = match parent.and_then(|parent| parent.total_record_count) {
            Some(rows) => rows,
            None => row_count(&table.manifests().all_entries(&manifests).await?),
        };
        draft.add_delta(step, &manifests, rows_before).await?;
        draft.add_base(step, manifests).await?;
        draft.add_changelog(step)?;
        draft.add_indexes(step, parent, &indexes)?;
        Ok(draft)
    }

    /// Writes the manifests, and makes them and the new files of `step` durable.
    pub async fn write(&self, step: &Step<'_>) -> Result<()> {
        let writes = (self.files.iter()).map(|(file, bytes)| file.write(bytes.clone()));
        concurrently(writes).await?;
        for (file, bytes) in &self.files {
            self.table.manifests().remember(file, bytes).await?;
        }
        let mut written = Vec::from_iter(self.files.iter().map(|(file, _)| file.clone()));
        for bucket in &step.buckets {
            written.extend(bucket.files.written(self.table, bucket.id)?);
        }
        self.table.location().sync_within(written).await
    }

    /// Deletes the draft's files. It must be sure that its snapshot was not published.
    pub async fn discard(self) {
        if let Err(error) = Location::delete_all(self.files.into_iter().map(|it| it.0)).await {
            tracing::warn!(%error, "unused manifests were left behind");
        }
    }

    fn inherit(&mut self, parent: &Snapshot) {
        let snapshot = &mut self.snapshot;
        snapshot.id = parent.id.saturating_add(1);
        // Time travel bisects by time, so a slow clock must not turn it back.
        snapshot.time_millis = snapshot.time_millis.max(parent.time_millis);
        snapshot.watermark = snapshot.watermark.max(parent.watermark);
        snapshot.next_row_id = parent.next_row_id;
        if snapshot.statistics.is_none() && snapshot.schema_id == parent.schema_id {
            snapshot.statistics = parent.statistics.clone();
        }
        snapshot.set_parent(parent);
        super::sweeps::inherit(snapshot, parent);
    }

    async fn add_delta(
        &mut self,
        step: &Step<'_>,
        before: &[ManifestFileMeta],
        rows_before: i64,
    ) -> Result<()> {
        let emptied = step.emptied.entries(self.table, before).await?;
        let emptied = net_entries(&emptied).map(|entry| ManifestEntry {
            kind: FileKind::Delete,
            ..entry.clone()
        });
        let buckets = || step.buckets.iter();
        let removed = buckets().flat_map(|it| it.entries(FileKind::Delete, &it.files.removed));
        let mut added = buckets()
            .flat_map(|it| it.entries(FileKind::Add, &it.files.added))
            .collect_vec();
        if step.kind != CommitKind::Compact
            && self.table.options().read(&SEQUENCE_SNAPSHOT_ORDERING)?
        {
            for entry in &mut added {
                let file = Arc::make_mut(&mut entry.file);
                file.min_sequence_number = self.snapshot.id;
                file.max_sequence_number = self.snapshot.id;
            }
        }
        // Java lets a deletion cancel an addition that follows it too, so such pairs must go.
        let both = added
            .into_iter()
            .chain(emptied)
            .chain(removed)
            .collect_vec();
        let mut entries = net_entries(&both).cloned().collect_vec();
        entries.sort_by_key(|entry| entry.kind == FileKind::Add);

        let rows = row_count(&entries);
        self.snapshot.delta_record_count = Some(rows);
        self.snapshot.total_record_count = Some(rows_before.saturating_add(rows));
        let (name, size) = self.add_list(Vec::new(), &entries)?;
        self.snapshot.delta_manifest_list = name;
        self.snapshot.delta_manifest_list_size = Some(size);
        Ok(())
    }

    async fn add_base(&mut self, step: &Step<'_>, list: Vec<ManifestFileMeta>) -> Result<()> {
        let only_for_manifests = step.kind == CommitKind::Compact && step.is_empty();
        // A file that regains an old identity must not meet the old deletion of that.
        let merged = if only_for_manifests || step.buckets.iter().any(BucketStep::reindexes) {
            merge_all(self.table, &list).await?
        } else {
            merge_some(self.table, list, self.snapshot.id as usize).await?
        };
        let (name, size) = self.add_list(merged.kept, &merged.entries)?;
        self.snapshot.base_manifest_list = name;
        self.snapshot.base_manifest_list_size = Some(size);
        Ok(())
    }

    fn add_changelog(&mut self, step: &Step) -> Result<()> {
        let buckets = step.buckets.iter();
        let entries = buckets.flat_map(|it| it.entries(FileKind::Add, &it.files.changelog));
        let entries = entries.collect_vec();
        self.snapshot.changelog_record_count = Some(row_count(&entries));
        if !entries.is_empty() {
            let (name, size) = self.add_list(Vec::new(), &entries)?;
            self.snapshot.changelog_manifest_list = Some(name);
            self.snapshot.changelog_manifest_list_size = Some(size);
        }
        Ok(())
    }

    fn add_indexes(
        &mut self,
        step: &Step,
        parent: Option<&Snapshot>,
        before: &[IndexManifestEntry],
    ) -> Result<()> {
        check_indexes(self.table, before)?;
        let removed = step.buckets.iter().flat_map(|it| &it.files.removed_indexes);
        let removed: HashSet<_> = removed.map(|file| &file.file_name).collect();
        let mut entries = Vec::new();
        for entry in before {
            let fields = &self.encoder.partition_fields;
            if !removed.contains(&entry.file.file_name)
                && !step.emptied.contains(fields, &entry.bucket.partition)?
            {
                entries.push(entry.clone());
            }
        }
        let kept = entries.len();
        for bucket in &step.buckets {
            entries.extend(
                bucket
                    .files
                    .added_indexes
                    .iter()
                    .map(|file| IndexManifestEntry {
                        bucket: bucket.id.clone(),
                        file: file.clone(),
                    }),
            );
        }
        if kept < before.len() || kept < entries.len() {
            let bytes = encode_index_manifest(&entries, self.encoder.compression)?;
            let (name, size) = self.add_file("index-manifest", bytes);
            self.snapshot.set_index_manifest(name, Some(size));
        } else if let Some(parent) = parent
            && let Some(name) = parent.index_manifest.clone()
        {
            (self.snapshot).set_index_manifest(name, parent.index_manifest_size());
        }
        Ok(())
    }

    /// A list of the manifests in `list`, followed by new ones that hold `entries`.
    fn add_list(
        &mut self,
        mut list: Vec<ManifestFileMeta>,
        entries: &[ManifestEntry],
    ) -> Result<(String, u64)> {
        for (meta, bytes) in self.encoder.encode(entries)? {
            let (file_name, _) = self.add_file("manifest", bytes);
            list.push(ManifestFileMeta { file_name, ..meta });
        }
        let bytes = encode_manifest_list(&list, self.encoder.compression)?;
        Ok(self.add_file("manifest-list", bytes))
    }

    fn add_file(&mut self, prefix: &str, bytes: Bytes) -> (String, u64) {
        let name = format!("{prefix}-{}-0", self.table.environment().new_uuid());
        let size = bytes.len() as u64;
        (self.files).push((self.table.manifests().location(&name), bytes));
        (name, size)
    }
}

/// The rows of the added files, less those of the deleted ones.
fn row_count(entries: &[ManifestEntry]) -> i64 {
    let rows = entries.iter().map(|entry| match entry.kind {
        FileKind::Add => entry.file.row_count.cast_signed(),
        FileKind::Delete => entry.file.row_count.cast_signed().wrapping_neg(),
    });
    rows.fold(0, i64::wrapping_add)
}
