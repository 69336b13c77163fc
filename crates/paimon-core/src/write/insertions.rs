//! Refuses a row that `MERGE` inserts, unless a query would then show it as it is.
//!
//! An inserted row is one more version of its key. It may lose to a deleted row with a newer
//! sequence field, or be combined with a retraction or with a row that the `MERGE` did not match.
//! Rather than repeat each engine's rules, the key is merged with its other versions and without.

use arrow::array::AsArray;
use arrow::datatypes::Int8Type;
use futures::{StreamExt, TryStreamExt, stream};
use paimon_format::options::{MERGE_ENGINE, MergeEngine, SEQUENCE_FIELD};
use paimon_format::{BucketId, Field, RowKind};

use super::WriteError;
use super::stored::StoredBucket;
use crate::compact::Bucket;
use crate::data_file::BATCH_ROWS;
use crate::merge::{MergePlan, Pace, Run, Section, Window, merge_runs, sections, windows};
use crate::{BatchStream, Result, Table};

/// `new` reads the statement's sorted runs for the bucket, as `fields`, which end in the kind.
pub(super) async fn check(
    table: &Table,
    (id, stored): (&BucketId, &StoredBucket),
    fields: &[Field],
    new: impl Fn() -> Vec<Run>,
) -> Result<()> {
    let later_row_wins = table.options().read(&MERGE_ENGINE)? == MergeEngine::Deduplicate
        && table.options().read(&SEQUENCE_FIELD)?.is_empty();
    if later_row_wins || !has_inserts(new()).await? {
        return Ok(());
    }
    let plan = MergePlan::new(table, fields)?;
    let mut runs = vec![Run {
        level: 1,
        // That merge counts its own.
        bytes: 0,
        batches: merged(table, id, stored, plan.clone().keeping_retractions()).await?,
    }];
    runs.extend(new());
    let mut windows = windows(plan.clone(), runs);
    while let Some(window) = windows.try_next().await? {
        if !shows_inserts(&plan, window, table.schema().fields.len())? {
            let table = table.name().clone();
            return Err(WriteError::InsertOverruled { table }.into());
        }
    }
    Ok(())
}

async fn has_inserts(runs: Vec<Run>) -> Result<bool> {
    for Run { mut batches, .. } in runs {
        while let Some(batch) = batches.try_next().await? {
            let kinds = batch.column(batch.num_columns() - 1);
            let kinds = kinds.as_primitive::<Int8Type>().values();
            if kinds.contains(&(RowKind::Insert as i8)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

async fn merged(
    table: &Table,
    id: &BucketId,
    stored: &StoredBucket,
    plan: MergePlan,
) -> Result<BatchStream> {
    let mut bucket = Bucket::new(table, id, stored.files.clone(), &stored.deletion_vectors);
    bucket.load_vectors(&stored.files).await?;
    let merge = move |section: Section| {
        let pace = Pace::new(&plan, &section.run_files(), BATCH_ROWS);
        let read = pace.read(plan.read_fields().to_vec());
        let runs = section.runs.iter().map(|run| Run {
            level: run.level,
            bytes: pace.bytes(&run.files),
            batches: bucket.read(&run.files, &read),
        });
        merge_runs(plan.clone(), runs.collect())
    };
    let sections = sections(&table.schema().key_fields(), stored.files.clone())?;
    Ok(stream::iter(sections).flat_map(merge).boxed())
}

/// Whether the first `width` columns of the inserted keys owe nothing to their other versions.
fn shows_inserts(plan: &MergePlan, mut window: Window, width: usize) -> Result<bool> {
    let is_inserted = |row: &&u32| {
        window.level(**row) == 0 && window.kinds()[**row as usize] == RowKind::Insert as i8
    };
    let with_others = window.versions.select(|rows, kept| {
        if (1..rows.len()).contains(&rows.iter().filter(is_inserted).count()) {
            kept.extend(rows);
        }
    });
    let alone = with_others.select(|rows, kept| kept.extend(rows.iter().filter(is_inserted)));
    window.versions = with_others;
    let shown = plan.merge(&window)?;
    window.versions = alone;
    Ok(shown.columns()[..width] == plan.merge(&window)?.columns()[..width])
}
