//! Checks that every snapshot and tag of a branch can be read.

use std::collections::HashMap;

use futures::TryStreamExt;
use paimon_format::options::BLOB_AS_DESCRIPTOR;
use paimon_format::{FileKind, ManifestEntry, ManifestFileMeta, Options, Snapshot};

use super::MaintenanceError;
use crate::data_file::{FileRead, read_file};
use crate::index::{load_file_index, read_deletion_vectors};
use crate::metadata::{MetadataError, net_entries};
use crate::storage::Location;
use crate::{Result, Table};

#[derive(Debug, Default)]
pub struct Verdict {
    pub last_sound_snapshot: Option<i64>,
    /// The snapshots, then the tags, that can't be read, each with the first reason found.
    pub damaged: Vec<(String, String)>,
}

/// Reads every file once, past any cache, and holds it to the sizes and counts recorded for it.
pub async fn verify(table: &Table) -> Result<Verdict> {
    table.environment().clear_cache();
    // A BLOB may point outside the table, and what lies there is not ours to check.
    let table = &table.with_options(&Options::from_iter([(BLOB_AS_DESCRIPTOR.key(), "true")]))?;
    let mut checker = Checker {
        table,
        faults: HashMap::new(),
    };
    let mut verdict = Verdict::default();
    let (snapshots, tags) = (table.snapshots(), table.tags());
    let ids = snapshots.ids().await?;
    for (position, &id) in ids.iter().enumerate() {
        if let Some(missing) = ids[..position]
            .last()
            .map(|it| it + 1)
            .filter(|&it| it < id)
        {
            let fault = snapshots.location(missing).not_found().to_string();
            verdict.damaged.push((format!("snapshot {missing}"), fault));
        }
        let checked = async { checker.version(&snapshots.get(id).await?, true).await };
        match checked.await {
            Ok(()) => verdict.last_sound_snapshot = Some(id),
            // It has expired since the listing.
            Err(_) if !snapshots.location(id).exists().await? => {}
            Err(fault) => (verdict.damaged).push((format!("snapshot {id}"), fault.to_string())),
        }
    }
    for name in tags.names().await? {
        let checked = async {
            checker
                .version(&tags.get(&name).await?.snapshot, false)
                .await
        };
        if let Err(fault) = checked.await {
            verdict
                .damaged
                .push((format!("tag {name}"), fault.to_string()));
        }
    }
    Ok(verdict)
}

struct Checker<'a> {
    table: &'a Table,
    /// What was wrong with each file that has been read, if anything.
    faults: HashMap<String, Option<String>>,
}

impl Checker<'_> {
    async fn version(&mut self, snapshot: &Snapshot, with_changelog: bool) -> Result<()> {
        let (table, manifests) = (self.table, self.table.manifests());
        table.schemas().get(snapshot.schema_id).await?;
        let rows = self.data_files(&manifests.data(snapshot).await?).await?;
        let list = manifests.location(&snapshot.base_manifest_list);
        let recorded = snapshot.total_record_count.map(i64::cast_unsigned);
        check_count(&list, "rows", rows, recorded.unwrap_or(rows))?;
        if with_changelog {
            self.data_files(&manifests.changelog(snapshot).await?)
                .await?;
        }
        for entry in manifests.index_entries(snapshot).await?.iter() {
            let file = table.index_file_location(&entry.bucket, &entry.file)?;
            let check = async {
                check_count(&file, "bytes", file.size().await?, entry.file.file_size)?;
                read_deletion_vectors(table, &entry.bucket, [&entry.file])
                    .await
                    .map(drop)
            };
            self.once(&entry.file.file_name, check).await?;
        }
        table.statistics(snapshot).await.map(drop)
    }

    /// Checks the live files of some manifests, and counts their rows.
    async fn data_files(&mut self, manifests: &[ManifestFileMeta]) -> Result<u64> {
        let table = self.table;
        let entries = table.manifests().all_entries(manifests).await?;
        let live = Vec::from_iter(net_entries(&entries).filter(|it| it.kind == FileKind::Add));
        let mut rows = 0_u64;
        for entry in live {
            let file = table.data_file_location(&entry.bucket, &entry.file)?;
            self.once(&entry.file.file_name, read_whole(table, entry, &file))
                .await?;
            for name in &entry.file.extra_files {
                let extra = file.parent().child(name);
                self.once(name, async { extra.size().await.map(drop) })
                    .await?;
            }
            rows = rows.saturating_add(entry.file.row_count);
        }
        Ok(rows)
    }

    async fn once(&mut self, name: &str, check: impl Future<Output = Result<()>>) -> Result<()> {
        if !self.faults.contains_key(name) {
            let fault = check.await.err().map(|fault| fault.to_string());
            self.faults.insert(name.into(), fault);
        }
        match self.faults.get(name).cloned().flatten() {
            Some(fault) => Err(MaintenanceError::DamagedFile(fault).into()),
            None => Ok(()),
        }
    }
}

async fn read_whole(table: &Table, entry: &ManifestEntry, file: &Location) -> Result<()> {
    check_count(file, "bytes", file.size().await?, entry.file.file_size)?;
    load_file_index(table.environment(), file, &entry.file).await?;
    // Its values are opaque, so its size is all that there is to check.
    if file.name().ends_with(".blob") {
        return Ok(());
    }
    let mut fields = table
        .schemas()
        .get(entry.file.schema_id)
        .await?
        .fields
        .clone();
    let stored = entry.file.write_columns.as_ref();
    fields.retain(|field| stored.is_none_or(|stored| stored.contains(&field.name)));
    let batches = read_file(table, &entry.bucket, &entry.file, FileRead::new(fields));
    let rows = batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows() as u64));
    check_count(file, "rows", rows.await?, entry.file.row_count)
}

fn check_count(file: &Location, unit: &'static str, actual: u64, expected: u64) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    let error = MetadataError::WrongSize {
        location: file.to_string(),
        unit,
        actual,
        expected,
    };
    Err(error.into())
}
