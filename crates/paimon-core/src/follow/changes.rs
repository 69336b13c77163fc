//! Reads the changes of one step, as rows with their kinds.
//!
//! Without a changelog of old and new rows, a commit holds only upserts. The rows that they replace
//! are found by merging the touched files twice: without the new files, and with them.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Int8Array, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use paimon_format::options::*;
use paimon_format::{CommitKind, Field, RowKind, Snapshot, arrow_schema};

use super::{FollowError, check_columns, has_exact_changelog};
use crate::predicate::{Predicate, Test};
use crate::read::{Layout, ReadRequest, changelog_between, read_split};
use crate::scan::{Content, KeyRange, Levels, Scan, Split, SplitFile, Version};
use crate::{BatchStream, Result, Table};

#[derive(Debug)]
pub struct Changes {
    snapshot: Snapshot,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Rows(Version, Levels),
    Log(Version),
    Overwrite,
}

/// What is opened only when its turn comes.
type Part = Box<dyn FnOnce() -> Result<BatchStream> + Send>;

impl Changes {
    pub(super) fn rows(snapshot: Snapshot, version: Version, levels: Levels) -> Self {
        let source = Source::Rows(version, levels);
        Self { snapshot, source }
    }

    /// `None` if the commit has none for a follower.
    pub(super) fn of_commit(table: &Table, snapshot: &Snapshot) -> Result<Option<Self>> {
        let (options, commit) = (table.options(), vec![snapshot.clone()]);
        let has_producer = options.read(&CHANGELOG_PRODUCER)? != ChangelogProducer::None;
        let source = match snapshot.commit_kind {
            CommitKind::Overwrite if options.read(&STREAMING_READ_OVERWRITE)? => Source::Overwrite,
            CommitKind::Overwrite
                if options.read(&STREAMING_READ_APPEND_OVERWRITE)?
                    && !table.schema().has_primary_key() =>
            {
                Source::Log(Version::Appended(commit))
            }
            _ if has_producer && snapshot.changelog_manifest_list.is_some() => {
                Source::Log(Version::Changelog(commit))
            }
            CommitKind::Append if !has_producer && snapshot.delta_record_count != Some(0) => {
                Source::Log(Version::Appended(commit))
            }
            _ => return Ok(None),
        };
        let snapshot = snapshot.clone();
        Ok(Some(Self { snapshot, source }))
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Whether each key is taken away at most once and added at most once, in that order.
    pub fn are_net(&self, table: &Table, needs_old_rows: bool) -> Result<bool> {
        Ok(!matches!(self.source, Source::Log(_))
            || has_exact_changelog(table)?
            || self.looks_up(table, needs_old_rows)?)
    }

    /// The requested columns, and then each row's [`RowKind`]. In any other layout than
    /// [`Layout::Rows`], records are shown as they were written, and all are inserts.
    ///
    /// With `needs_old_rows`, every update and delete retracts the whole row that it replaces.
    pub async fn read(
        &self,
        table: &Table,
        request: ReadRequest,
        needs_old_rows: bool,
    ) -> Result<BatchStream> {
        check_columns(table, &self.snapshot, &request.fields).await?;
        let is_plain = request.layout == Layout::Rows;
        let reader = Reader {
            table: table.clone(),
            request,
        };
        let parts = match &self.source {
            Source::Rows(version, levels) => {
                let splits = reader.splits(version.clone(), *levels).await?;
                reader.each(splits, |it, split| it.all_as(split, RowKind::Insert))
            }
            Source::Overwrite => reader.overwrite(&self.snapshot).await?,
            Source::Log(_) if is_plain && self.looks_up(table, needs_old_rows)? => {
                reader.upserts(&self.snapshot).await?
            }
            Source::Log(version) => {
                let splits = reader.splits(version.clone(), Levels::All).await?;
                match is_plain && table.schema().has_primary_key() {
                    true => reader.each(splits, Reader::as_written),
                    false => reader.each(splits, |it, split| it.all_as(split, RowKind::Insert)),
                }
            }
        };
        Ok(stream::iter(parts).map(open).try_flatten().boxed())
    }

    fn looks_up(&self, table: &Table, needs_old_rows: bool) -> Result<bool> {
        let options = table.options();
        if !table.schema().has_primary_key() || has_exact_changelog(table)? {
            return Ok(false);
        }
        // Here a written record need not be the key's new row.
        let is_merged = options.read(&MERGE_ENGINE)? != MergeEngine::Deduplicate
            || !options.read(&SEQUENCE_FIELD)?.is_empty();
        let has_no_changelog = matches!(self.source, Source::Log(Version::Appended(_)));
        Ok(match options.read(&SCAN_REMOVE_NORMALIZE)? {
            Some(as_written) => !as_written,
            None => needs_old_rows || is_merged && has_no_changelog,
        })
    }
}

fn open(part: Part) -> Result<BatchStream> {
    part()
}

#[derive(Clone)]
struct Reader {
    table: Table,
    request: ReadRequest,
}

impl Reader {
    async fn splits(&self, version: Version, levels: Levels) -> Result<Vec<Split>> {
        let scan = Scan {
            table: self.table.clone(),
            version,
            levels,
        };
        Ok(scan.plan(&self.request.predicate).await?.splits)
    }

    fn each(
        &self,
        splits: Vec<Split>,
        read: impl Fn(&Self, &Split) -> Result<BatchStream> + Clone + Send + 'static,
    ) -> Vec<Part> {
        let reader = Arc::new(self.clone());
        let part = |split| {
            let (reader, read) = (reader.clone(), read.clone());
            Box::new(move || read(&reader, &split)) as Part
        };
        splits.into_iter().map(part).collect()
    }

    fn all_as(&self, split: &Split, kind: RowKind) -> Result<BatchStream> {
        let schema = arrow_schema(self.request.fields.iter().chain([&Field::value_kind()]));
        let with_kind = move |batch: Result<RecordBatch>| {
            let (_, mut columns, rows) = batch?.into_parts();
            columns.push(Arc::new(Int8Array::from_value(kind as i8, rows)));
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        };
        let batches = read_split(&self.table, split, self.request.clone())?;
        Ok(batches.map(with_kind).boxed())
    }

    fn as_written(&self, split: &Split) -> Result<BatchStream> {
        let mut request = self.request.clone();
        request.layout = Layout::AuditLog;
        request.fields.push(Field::value_kind());
        read_split(&self.table, split, request)
    }

    /// All deletes come before all inserts, since a key may have moved to another bucket.
    async fn overwrite(&self, snapshot: &Snapshot) -> Result<Vec<Part>> {
        let before = match snapshot.id {
            1 => Version::Empty,
            id => self.state(id - 1).await?,
        };
        let mut before = self.splits(before, Levels::All).await?;
        let mut after = (self.splits(self.state(snapshot.id).await?, Levels::All)).await?;
        let identity = |split: &Split| {
            let file = |it: &SplitFile| {
                let vector = it.deletions.as_ref().map(|(_, vector)| vector.cardinality);
                (it.meta.file_name.clone(), vector)
            };
            split.files().map(file).sorted().collect_vec()
        };
        let [old, new] =
            [&before, &after].map(|it| it.iter().map(identity).collect::<HashSet<_>>());
        // A deletion vector only grows, so its size tells whether it changed, if that is recorded.
        let is_changed = |split: &Split, others: &HashSet<_>| {
            let identity = identity(split);
            identity.iter().any(|(_, vector)| *vector == Some(None)) || !others.contains(&identity)
        };
        before.retain(|split| is_changed(split, &new));
        after.retain(|split| is_changed(split, &old));
        let mut parts = self.each(before, |it, split| it.all_as(split, RowKind::Delete));
        parts.extend(self.each(after, |it, split| it.all_as(split, RowKind::Insert)));
        Ok(parts)
    }

    /// A changelog that has outlived its snapshot is not enough here.
    async fn state(&self, id: i64) -> Result<Version> {
        let table = self.table.name().clone();
        let found = self.table.snapshots().find(id).await?;
        Ok(found.ok_or(FollowError::Expired { table, id })?.into())
    }

    async fn upserts(mut self, snapshot: &Snapshot) -> Result<Vec<Part>> {
        let schema = self.table.schema().clone();
        let (key, partition) = (schema.key_fields(), schema.partition_fields());
        let unchanging = [key.as_slice(), &partition].concat();
        self.request.predicate = self.request.predicate.restricted_to(&unchanging);
        let appended = Version::Appended(vec![snapshot.clone()]);
        let appended = self.splits(appended, Levels::All).await?;
        let mut touched = Vec::new();
        for row in appended.iter().map(|it| &it.bucket.partition).unique() {
            touched.push(Predicate::equals(&partition, &row.to_datums(&partition)?));
        }
        let mut planner = self.clone();
        planner.request.predicate =
            Predicate::all([self.request.predicate.clone(), Predicate::any(touched)]);
        let state = self.state(snapshot.id).await?;
        let mut splits = planner.splits(state, Levels::All).await?;
        let names = appended.iter().flat_map(Split::files);
        let names: Arc<HashSet<_>> = Arc::new(names.map(|it| it.meta.file_name.clone()).collect());
        splits.retain(|split| split.files().any(|it| names.contains(&it.meta.file_name)));
        Ok(self.each(splits, move |it, split| it.compare(split, &names)))
    }

    /// What the files named in `new` do to the other files of the split.
    fn compare(&self, split: &Split, new: &HashSet<String>) -> Result<BatchStream> {
        let key = self.table.schema().key_fields();
        let (added, old): (Vec<_>, Vec<_>) =
            (split.files().cloned()).partition(|file| new.contains(&file.meta.file_name));
        let mut reader = self.clone();
        let ReadRequest {
            fields, predicate, ..
        } = &mut reader.request;
        *predicate = Predicate::all([predicate.clone(), key_span(&key, &added)?]);
        let mut key_positions = Vec::new();
        for column in key {
            let position = fields.iter().position(|field| field.id == column.id);
            key_positions.push(position.unwrap_or(fields.len()));
            fields.extend(position.is_none().then_some(column));
        }
        let (wanted, width) = (self.request.fields.len(), fields.len());
        let merged = |files| {
            let content = Content::Section {
                files,
                keys: KeyRange::default(),
            };
            let bucket = split.bucket.clone();
            reader.all_as(&Split { bucket, content }, RowKind::Insert)
        };
        let (before, after) = (merged(old)?, merged(split.files().cloned().collect())?);
        let shown = (0..wanted).chain([width]).collect_vec();
        let changes = changelog_between(before, after, key_positions, width);
        Ok(changes.map(move |it| Ok(it?.project(&shown)?)).boxed())
    }
}

/// Holds every key of `files`, so that the rest of a large file can be skipped.
fn key_span(key: &[Field], files: &[SplitFile]) -> Result<Predicate> {
    let is_plainly_ordered =
        |it: &&Field| it.kind().integer_bits().is_some() || it.kind().is_string();
    let Some(first) = key.first().filter(is_plainly_ordered) else {
        return Ok(Predicate::TRUE);
    };
    let mut spans = Vec::new();
    for file in files {
        let (min, max) = (&file.meta.min_key, &file.meta.max_key);
        spans.push(Predicate::all([
            Predicate::column(first, Test::GreaterOrEqual(min.get(0, first.kind())?)),
            Predicate::column(first, Test::LessOrEqual(max.get(0, first.kind())?)),
        ]));
    }
    Ok(Predicate::any(spans))
}
