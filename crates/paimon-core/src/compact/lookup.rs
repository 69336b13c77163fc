//! Finds the stored rows of the keys that are being lifted out of level 0.
//!
//! The deeper levels join the merge as further runs, cut down to the files and pages that can hold
//! those keys. So a lookup needs no index, and no more memory than any merge.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, new_null_array};
use arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use paimon_format::options::{
    CHANGELOG_PRODUCER, ChangelogProducer, DELETION_VECTORS_ENABLED, MERGE_ENGINE, MergeEngine,
    SEQUENCE_FIELD,
};
use paimon_format::{DataFileMeta, Datum, DeletionVector, Field, TypeKind};

use super::bucket::{Bucket, Files};
use crate::data_file::{FileRead, row_position_field};
use crate::merge::{Pace, Run, Window, needs_lookup};
use crate::predicate::{Predicate, Test};
use crate::{BatchStream, Result};

/// Up to this many new rows, their keys are listed, which skips more than their range does.
const FEW_ROWS: u64 = 1024;

/// Positions of rows, by the number of their file in the lookup.
pub(super) type Replaced = BTreeMap<usize, DeletionVector>;

pub(super) struct Lookup {
    /// The level that is being written.
    level: i32,
    /// The deeper files that may hold the keys, by level and then key.
    files: Files,
    keys: Predicate,
    engine: MergeEngine,
    /// Whether a stored row can outlast a new one, in whole or in part.
    stored_rows_count: bool,
    logs_stored_rows: bool,
    marks_stored_rows: bool,
}

impl Lookup {
    /// The lookup that merging `input` into `level` takes, if any.
    pub async fn new(
        bucket: &Bucket,
        input: &[Arc<DataFileMeta>],
        level: i32,
    ) -> Result<Option<Self>> {
        let (options, key_fields) = (bucket.table.options(), bucket.table.schema().key_fields());
        let lifted: Files = input
            .iter()
            .filter(|file| file.level == 0)
            .cloned()
            .collect();
        if lifted.is_empty() || !needs_lookup(options)? {
            return Ok(None);
        }
        let engine = options.read(&MERGE_ENGINE)?;
        let mut lookup = Self {
            level,
            files: Vec::new(),
            keys: Predicate::TRUE,
            engine,
            stored_rows_count: engine != MergeEngine::Deduplicate
                || !options.read(&SEQUENCE_FIELD)?.is_empty(),
            logs_stored_rows: options.read(&CHANGELOG_PRODUCER)? == ChangelogProducer::Lookup,
            marks_stored_rows: options.read(&DELETION_VECTORS_ENABLED)?,
        };
        if lookup.stored_rows_count || lookup.logs_stored_rows || lookup.marks_stored_rows {
            let deeper = bucket.files.iter().filter(|file| file.level > level);
            lookup.files = overlapping(&key_fields, &lifted, deeper)?;
        }
        if !lookup.files.is_empty() {
            lookup.keys = key_filter(bucket, &key_fields, &lifted).await?;
        }
        Ok(Some(lookup))
    }

    /// Whether the lifted rows may be written otherwise than they are read.
    pub fn can_change_rows(&self) -> bool {
        self.stored_rows_count && !self.files.is_empty()
    }

    pub fn can_mark_rows(&self) -> bool {
        self.marks_stored_rows && !self.files.is_empty()
    }

    fn needs_values(&self) -> bool {
        self.engine != MergeEngine::FirstRow && (self.stored_rows_count || self.logs_stored_rows)
    }

    /// The files of each deeper level.
    pub fn levels(&self) -> impl Iterator<Item = &[Arc<DataFileMeta>]> {
        self.files.chunk_by(|a, b| a.level == b.level)
    }

    /// The deeper levels, as batches of `fields` and then each row's file and position.
    pub fn runs(&self, bucket: &Bucket, fields: &[Field], pace: Pace) -> Vec<Run> {
        let keys = bucket.table.schema().key_fields();
        let is_read =
            |field: &&Field| self.needs_values() || field.is_system() || keys.contains(field);
        let read = FileRead {
            predicate: self.keys.clone(),
            ..pace.read(
                fields
                    .iter()
                    .filter(is_read)
                    .cloned()
                    .chain([row_position_field()])
                    .collect(),
            )
        };
        let fields: Arc<[Field]> = fields.into();
        let mut numbers = 0..;
        let run = |files: &[Arc<DataFileMeta>]| {
            let batches = files.iter().zip(&mut numbers).map(|(file, number)| {
                let fields = fields.clone();
                let batches = bucket.read(std::slice::from_ref(file), &read);
                batches.map(move |batch| addressed(&fields, batch?, Some(number)))
            });
            Run {
                level: files[0].level,
                bytes: pace.bytes(files),
                batches: stream::iter(batches.collect_vec()).flatten().boxed(),
            }
        };
        self.levels().map(run).collect()
    }

    /// Gives the batches of the compaction's own input the same columns as [`Self::runs`].
    pub fn widen(batches: BatchStream, fields: &[Field]) -> BatchStream {
        let fields = fields.to_vec();
        batches
            .map(move |batch| addressed(&fields, batch?, None))
            .boxed()
    }

    /// Leaves in the window only what is to be merged, and notes the stored rows that it replaces.
    pub fn resolve(&self, window: &mut Window, replaced: &mut Replaced) -> Result<()> {
        let from_end = |place| window.column(window.width() - place).cloned();
        let (files, positions) = (from_end(2)?, from_end(1)?);
        let (files, positions) = (
            files.as_primitive::<Int64Type>(),
            positions.as_primitive::<Int64Type>(),
        );
        let is_deeper = |row: &u32| window.level(*row) > self.level;
        window.versions = window.versions.select(|rows, kept| {
            let Some(stored) = window.stored_version(rows).filter(is_deeper) else {
                return kept.extend(rows.iter().filter(|row| !is_deeper(row)));
            };
            if self.engine == MergeEngine::FirstRow || rows.iter().all(is_deeper) {
                return;
            }
            if self.marks_stored_rows {
                let file = replaced
                    .entry(files.value(stored as usize) as usize)
                    .or_default();
                file.insert(positions.value(stored as usize) as u64);
            }
            kept.extend(
                rows.iter()
                    .filter(|row| self.needs_values() || **row != stored),
            );
        });
        Ok(())
    }

    pub fn mark(&self, bucket: &mut Bucket, replaced: Replaced) {
        for (file, rows) in replaced {
            bucket.delete_rows(&self.files[file], rows);
        }
    }
}

/// `fields`, a file number and a row position. A column that `batch` lacks is NULL.
///
/// The batches of a looked-up `file` end in their positions. Other rows need no address.
fn addressed(fields: &[Field], mut batch: RecordBatch, file: Option<usize>) -> Result<RecordBatch> {
    let rows = batch.num_rows();
    let files: ArrayRef = Arc::new(Int64Array::from_value(file.unwrap_or(0) as i64, rows));
    let positions = match file {
        Some(_) => batch.remove_column(batch.num_columns() - 1),
        None => files.clone(),
    };
    let column = |field: &Field| {
        batch
            .column_by_name(&field.name)
            .cloned()
            .unwrap_or_else(|| new_null_array(&field.data_type.to_arrow(), rows))
    };
    let columns = fields.iter().map(column).chain([files, positions]);
    Ok(RecordBatch::try_from_iter_with_nullable(
        columns.map(|column| ("", column, true)),
    )?)
}

/// The `deeper` files whose key range meets that of `lifted`, by level and then key.
fn overlapping<'a>(
    key_fields: &[Field],
    lifted: &Files,
    deeper: impl Iterator<Item = &'a Arc<DataFileMeta>>,
) -> Result<Files> {
    let (first, last) = key_range(key_fields, lifted)?;
    let mut found = Vec::new();
    for file in deeper {
        let (min, max) = key_range(key_fields, std::slice::from_ref(file))?;
        if min <= last && first <= max {
            found.push((file.level, min, file.clone()));
        }
    }
    found.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    Ok(found.into_iter().map(|(.., file)| file).collect())
}

fn key_range(
    key_fields: &[Field],
    files: &[Arc<DataFileMeta>],
) -> Result<(Vec<Datum>, Vec<Datum>)> {
    let ends = files.iter().flat_map(|file| [&file.min_key, &file.max_key]);
    let ends: Vec<_> = ends.map(|key| key.to_datums(key_fields)).try_collect()?;
    Ok(ends.into_iter().minmax().into_option().unwrap_or_default())
}

/// A predicate that all keys of `lifted` pass.
async fn key_filter(bucket: &Bucket, key_fields: &[Field], lifted: &Files) -> Result<Predicate> {
    // A predicate can't name NULL or NaN.
    let plain = |field: &Field| {
        !field.data_type.nullable && !matches!(field.kind(), TypeKind::Float | TypeKind::Double)
    };
    if !key_fields.iter().all(plain) {
        return Ok(Predicate::TRUE);
    }
    if lifted.iter().map(|file| file.row_count).sum::<u64>() > FEW_ROWS {
        let (first, last) = key_range(key_fields, lifted)?;
        let leading = key_fields.iter().zip(first).zip(last).take(1);
        let tests = leading.flat_map(|((field, first), last)| {
            [Test::GreaterOrEqual(first), Test::LessOrEqual(last)]
                .map(|test| Predicate::column(field, test))
        });
        return Ok(Predicate::all(tests));
    }
    let batches: Vec<_> = bucket
        .read(lifted, &FileRead::new(key_fields.to_vec()))
        .try_collect()
        .await?;
    let listed = |(index, field)| -> Result<_> {
        let values = batches.iter().flat_map(|batch| {
            (0..batch.num_rows()).map(move |row| Datum::from_array(batch.column(index), row))
        });
        Ok(Predicate::column(
            field,
            Test::one_of(values.collect::<Result<Vec<_>, _>>()?),
        ))
    };
    Ok(Predicate::all(
        key_fields
            .iter()
            .enumerate()
            .map(listed)
            .collect::<Result<Vec<_>>>()?,
    ))
}
