//! Turns a version's files into splits, merging only those whose keys overlap.
//!
//! Where versions of a key may lie in several files, only the key's part of the predicate may drop
//! a file: dropping the newest version of a row would bring back an older one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use paimon_format::options::*;
use paimon_format::{BucketMode, DataFileMeta, POSTPONE_BUCKET, Snapshot};
use tokio::time::Instant;

use super::file_stats::FileMatcher;
use super::state::{Buckets, State};
use super::{Content, FileStats, KeyRange, PlanCounts, ScanError, Split, SplitFile, Version};
use crate::merge::{sections, top_level};
use crate::metrics::ScanStats;
use crate::predicate::Predicate;
use crate::{Result, Table};

/// Which levels of a primary-key table are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Levels {
    /// Those that Java's batch reader sees. It skips level 0 of deletion-vector and first-row tables.
    #[default]
    Visible,
    All,
    /// All but level 0.
    Compacted,
    /// The result of the last full compaction.
    Top,
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Table,
    pub version: Version,
    pub levels: Levels,
}

#[derive(Debug)]
pub struct Plan {
    pub stats: FileStats,
    pub splits: Vec<Split>,
    pub counts: PlanCounts,
}

impl Scan {
    #[tracing::instrument(level = "debug", skip_all, fields(table = %self.table.name()))]
    pub async fn plan(&self, predicate: &Predicate) -> Result<Plan> {
        let started = Instant::now();
        let mut counts = PlanCounts::default();
        let table = &self.table;
        let mut before = None;
        let mut state = match &self.version {
            Version::Empty => State::default(),
            Version::Snapshot(snapshot) => self.state(snapshot, predicate, &mut counts).await?,
            Version::CreatedSince(snapshot, millis) => {
                let mut state = self.state(snapshot, predicate, &mut counts).await?;
                state.retain(|file| file.creation_time_millis >= Some(*millis));
                state
            }
            Version::Appended(commits) => {
                State::appended(table, commits, predicate, &mut counts).await?
            }
            Version::Changelog(commits) => {
                State::changelog(table, commits, predicate, &mut counts).await?
            }
            Version::Difference(ends) => {
                before = Some(self.state(&ends[0], predicate, &mut counts).await?);
                self.state(&ends[1], predicate, &mut counts).await?
            }
        };
        if let Some(old) = before.take_if(|_| !table.schema().has_primary_key()) {
            // Rows without keys can't be paired, so the difference is the new files, as in Java.
            let old: HashSet<_> = old.files().map(|file| &file.file_name).collect();
            state.retain(|file| !old.contains(&file.file_name));
        }

        let files = || state.files().chain(before.iter().flat_map(State::files));
        let listed = files().count();
        let stats = FileStats::new(table, files().map(|file| file.schema_id).collect_vec()).await?;
        let splitter = Splitter {
            scan: self,
            stats: &stats,
            whole: stats.matcher(predicate),
            key: stats.matcher(&predicate.restricted_to(&table.schema().key_fields())),
        };
        counts.buckets.read = state.buckets.len();
        let splits = match before {
            Some(before) if before.is_rescaled_in(&state) => {
                return Err(ScanError::RescaledBetween {
                    table: table.name().clone(),
                }
                .into());
            }
            Some(before) => splitter.differences(before.buckets, state.buckets),
            None => splitter.splits(state.buckets)?,
        };
        counts.files.read = splits.iter().flat_map(Split::files).count();
        counts.files.skipped = listed - counts.files.read;
        let scanned = ScanStats {
            snapshot_id: self.version.snapshot().map_or(0, |it| it.id),
            manifests: counts.manifests.read,
            files_skipped: counts.files.skipped,
            files_read: counts.files.read,
        };
        scanned.record(table, started.elapsed());
        Ok(Plan {
            stats,
            splits,
            counts,
        })
    }

    async fn state(
        &self,
        snapshot: &Snapshot,
        predicate: &Predicate,
        counts: &mut PlanCounts,
    ) -> Result<State> {
        let mut state = State::of(&self.table, snapshot, predicate, counts).await?;
        state.buckets.retain(|id, _| id.bucket != POSTPONE_BUCKET);
        let lowest = self.lowest_level()?;
        state.retain(|file| file.level >= lowest);
        Ok(state)
    }

    fn lowest_level(&self) -> Result<i32> {
        let options = self.table.options();
        Ok(match self.levels {
            _ if !self.table.schema().has_primary_key() => 0,
            Levels::Visible => hides_level_zero(&self.table)?.into(),
            Levels::All => 0,
            Levels::Compacted => 1,
            Levels::Top => top_level(options)?,
        })
    }
}

struct Splitter<'a> {
    scan: &'a Scan,
    stats: &'a FileStats,
    whole: FileMatcher<'a>,
    key: FileMatcher<'a>,
}

impl Splitter<'_> {
    fn splits(&self, buckets: Buckets) -> Result<Vec<Split>> {
        let table = &self.scan.table;
        let has_column_groups = table.options().read(&DATA_EVOLUTION_ENABLED)?;
        let keeps_order = matches!(table.schema().bucket_mode()?, BucketMode::Fixed(_));
        let mut splits = Vec::new();
        for (bucket, mut files) in buckets {
            let contents = if has_column_groups {
                self.column_groups(files)
            } else if self.scan.version.is_log() {
                self.unmerged(files)
            } else if table.schema().has_primary_key() {
                self.merged(files)?
            } else {
                if keeps_order {
                    files.sort_by_key(|file| file.meta.min_sequence_number);
                }
                self.unmerged(files)
            };
            splits.extend(contents.into_iter().map(|content| Split {
                bucket: bucket.clone(),
                content,
            }));
        }
        Ok(splits)
    }

    fn unmerged(&self, files: Vec<SplitFile>) -> Vec<Content> {
        let matching = files
            .into_iter()
            .filter(|file| self.whole.may_match(&file.meta));
        matching
            .map(|file| Content::File { file, part: None })
            .collect()
    }

    fn merged(&self, mut files: Vec<SplitFile>) -> Result<Vec<Content>> {
        let table = &self.scan.table;
        let engine = table.options().read(&MERGE_ENGINE)?;
        if files
            .iter()
            .all(|file| self.holds_final_rows(&file.meta, engine))
        {
            return Ok(self.unmerged(files));
        }
        files.retain(|file| self.key.may_match(&file.meta));
        let sections = sections(
            &table.schema().key_fields(),
            files.iter().map(|file| file.meta.clone()),
        )?;
        let mut by_address: HashMap<_, _> = files
            .into_iter()
            .map(|file| (Arc::as_ptr(&file.meta), file))
            .collect();
        // The other engines can make a row that no file holds.
        let picks_a_stored_row = matches!(engine, MergeEngine::Deduplicate | MergeEngine::FirstRow);
        let mut contents = Vec::new();
        for section in sections {
            let files = section
                .files()
                .filter_map(|file| by_address.remove(&Arc::as_ptr(file)))
                .collect();
            if section.runs.len() == 1 {
                contents.extend(self.unmerged(files));
            } else if !picks_a_stored_row || section.files().any(|file| self.whole.may_match(file))
            {
                contents.push(Content::Section {
                    files,
                    keys: KeyRange::default(),
                });
            }
        }
        Ok(contents)
    }

    /// Whether its writer looked each key up in the deeper levels, and left only one version live.
    fn holds_final_rows(&self, file: &DataFileMeta, engine: MergeEngine) -> bool {
        let masks = |options: &Options| options.read(&DELETION_VECTORS_ENABLED).unwrap_or(false);
        let masked = masks(self.scan.table.options())
            && self
                .stats
                .schema(file)
                .is_some_and(|schema| masks(&schema.options));
        file.level > 0 && (masked || engine == MergeEngine::FirstRow)
    }

    /// Groups files by overlapping row ids. A newer file may replace any value, so only a file that
    /// stands alone is pruned.
    fn column_groups(&self, mut files: Vec<SplitFile>) -> Vec<Content> {
        files.sort_by_key(|file| file.meta.first_row_id);
        let mut groups: Vec<Vec<SplitFile>> = Vec::new();
        let mut end = None;
        for file in files {
            let start = file.meta.first_row_id;
            let joins = start.is_some() && start < end;
            end = end.max(start.map(|start| start.saturating_add_unsigned(file.meta.row_count)));
            match groups.last_mut().filter(|_| joins) {
                Some(group) => group.push(file),
                None => groups.push(vec![file]),
            }
        }
        let contents = groups.into_iter().map(|group| match &group[..] {
            [file] if file.meta.write_columns.is_none() => self.unmerged(group),
            _ => vec![Content::Columns(group)],
        });
        contents.flatten().collect()
    }

    fn differences(&self, mut before: Buckets, mut after: Buckets) -> Vec<Split> {
        let buckets = before
            .keys()
            .chain(after.keys())
            .unique()
            .cloned()
            .collect_vec();
        let difference = |bucket| {
            let [mut before, mut after] = [&mut before, &mut after].map(|state| {
                let mut files = state.swap_remove(&bucket).unwrap_or_default();
                files.retain(|file| self.key.may_match(&file.meta));
                files
            });
            // As in Java, a file that both states hold is read for neither.
            let shared = before.extract_if(.., |file| after.contains(file));
            let shared = shared.collect_vec();
            after.retain(|file| !shared.contains(file));
            (before != after).then(|| Split {
                bucket,
                content: Content::Difference { before, after },
            })
        };
        buckets.into_iter().filter_map(difference).collect()
    }
}

/// Whether queries miss a table's rows until a compaction has lifted them from level 0.
pub(crate) fn hides_level_zero(table: &Table) -> Result<bool> {
    let options = table.options();
    Ok(match options.read(&DELETION_VECTORS_ENABLED)? {
        _ if !table.schema().has_primary_key() => false,
        true => !options.read(&DELETION_VECTORS_MERGE_ON_READ)?,
        false => options.read(&MERGE_ENGINE)? == MergeEngine::FirstRow,
    })
}
