//! Compacts a primary-key bucket, rewriting as little as it can.
//!
//! A large file that overlaps no other in the pick only changes level. The files between two such
//! files are merged together, so the output level stays one sorted run.

use std::mem;

use paimon_format::DataFileMeta;
use paimon_format::options::{
    CHANGELOG_PRODUCER, COMPACTION_FORCE_REWRITE_ALL_FILES, COMPACTION_FORCE_UP_LEVEL_0,
    ChangelogProducer, DELETION_VECTORS_ENABLED, FULL_COMPACTION_DELTA_COMMITS,
};

use super::Effort;
use super::bucket::{Bucket, Files};
use super::changelog::Changelog;
use super::expiry::Expiry;
use super::lookup::Lookup;
use super::rewrite::Rewrite;
use super::universal::{Levels, Pick};
use crate::Result;
use crate::merge::{MergePlan, Section, needs_lookup, sections};

struct Compaction<'a> {
    bucket: &'a mut Bucket,
    effort: Effort,
    level: i32,
    is_top: bool,
    /// Whether no older version of a key can outlive this compaction.
    drops_retractions: bool,
    expiry: Option<Expiry>,
}

pub(super) async fn compact(bucket: &mut Bucket, effort: Effort) -> Result<()> {
    let table = bucket.table.clone();
    let options = table.options();
    let levels = Levels::new(options, &bucket.files)?;
    let Some(mut pick) = pick(bucket, &levels, effort)? else {
        return Ok(());
    };
    // Such a delete may only be merged together with all that it removes. A lookup sees to that.
    let has_deletes = (pick.files.iter()).any(|file| file.delete_row_count != Some(0));
    if has_deletes && !needs_lookup(options)? && MergePlan::new(&table, &[])?.restarts_rows() {
        pick = levels.all();
    }
    let Pick { files, level } = pick;
    bucket.load_vectors(&files).await?;
    let drops_retractions =
        files.len() == bucket.files.len() || options.read(&DELETION_VECTORS_ENABLED)?;
    let expiry = match drops_retractions {
        true => Expiry::new(&table, &files).await?,
        false => None,
    };
    let is_top = level == levels.top;
    Compaction {
        bucket,
        effort,
        level,
        is_top,
        drops_retractions,
        expiry,
    }
    .run(files)
    .await
}

fn pick(bucket: &Bucket, levels: &Levels, effort: Effort) -> Result<Option<Pick>> {
    let options = bucket.table.options();
    // Every statement is a batch job, and Java ends each of those with a full compaction.
    let always_full = options.read(&CHANGELOG_PRODUCER)? == ChangelogProducer::FullCompaction
        || options
            .read(&FULL_COMPACTION_DELTA_COMMITS)?
            .is_some_and(|commits| commits > 0);
    let lifts = needs_lookup(options)? || options.read(&COMPACTION_FORCE_UP_LEVEL_0)?;
    Ok(match effort == Effort::Full || always_full {
        true => Some(levels.all()),
        false => levels.pick(options, bucket.table.environment().now_millis(), lifts)?,
    })
}

/// How many files the options ask to have compacted.
pub(super) fn due(bucket: &Bucket) -> Result<usize> {
    let levels = Levels::new(bucket.table.options(), &bucket.files)?;
    let is_settled = bucket.files.iter().all(|file| file.level == levels.top);
    let pick = pick(bucket, &levels, Effort::AsNeeded)?.filter(|_| !is_settled);
    Ok(pick.map_or(0, |it| it.files.len()))
}

impl Compaction<'_> {
    async fn run(&mut self, files: Files) -> Result<()> {
        let is_small = self.bucket.is_small()?;
        let mut waiting = Vec::new();
        for section in sections(&self.bucket.table.schema().key_fields(), files)? {
            if section.files().nth(1).is_none() && section.files().all(|file| !is_small(file)) {
                self.compact(mem::take(&mut waiting)).await?;
                self.compact(vec![section]).await?;
            } else {
                waiting.push(section);
            }
        }
        self.compact(waiting).await
    }

    async fn compact(&mut self, sections: Vec<Section>) -> Result<()> {
        let files: Files = sections.iter().flat_map(Section::files).cloned().collect();
        if files.is_empty() {
            return Ok(());
        }
        let lookup = Lookup::new(self.bucket, &files, self.level).await?;
        let changelog = Changelog::new(&self.bucket.table, self.is_top.then_some(self.level))?;
        let moves = match &files[..] {
            [file] => {
                !self.must_rewrite(file)? && !lookup.as_ref().is_some_and(Lookup::can_change_rows)
            }
            _ => false,
        };
        let rewrite = Rewrite {
            level: self.level,
            writes_data: !moves,
            drops_retractions: self.drops_retractions,
            expiry: self.expiry.as_ref().filter(|_| !moves).map(Expiry::cutoff),
            lookup,
            changelog: changelog
                .filter(|log| !moves || files.iter().any(|file| log.is_owed_for(file))),
        };
        let written = rewrite.run(self.bucket, sections).await?;
        if !moves {
            self.bucket.replace(files, written);
            return Ok(());
        }
        for file in files.into_iter().filter(|file| file.level != self.level) {
            self.bucket.upgrade(file, self.level);
        }
        Ok(())
    }

    fn must_rewrite(&self, file: &DataFileMeta) -> Result<bool> {
        let forced = self
            .bucket
            .table
            .options()
            .read(&COMPACTION_FORCE_REWRITE_ALL_FILES)?;
        Ok((self.drops_retractions && file.delete_row_count != Some(0))
            || (self.effort == Effort::Full && (forced || self.bucket.deleted_share(file) > 0.0))
            || self
                .expiry
                .as_ref()
                .is_some_and(|expiry| expiry.may_affect(file)))
    }
}
