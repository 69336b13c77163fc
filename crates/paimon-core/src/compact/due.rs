//! How much of a table a compaction would take up now, from its metadata alone.

use itertools::Itertools;
use paimon_format::POSTPONE_BUCKET;

use super::bucket::Bucket;
use super::{Effort, append, cluster, keyed};
use crate::predicate::Predicate;
use crate::scan::live_files;
use crate::{Result, Table};

/// The files that the table's options ask to have merged, sorted, or put into their buckets.
pub async fn due_files(table: &Table) -> Result<usize> {
    let Some(snapshot) = table.snapshots().latest().await? else {
        return Ok(0);
    };
    let files = live_files(table, &snapshot, &Predicate::TRUE).await?;
    let buckets = files
        .into_iter()
        .map(|it| (it.bucket, it.file))
        .into_group_map();
    let indexes = table.manifests().index_entries(&snapshot).await?;
    let indexes = (indexes
        .iter()
        .map(|it| (it.bucket.clone(), it.file.clone())))
    .into_group_map();
    let clusters = cluster::incremental_order(table.schema(), table.options())?.is_some();
    let mut due = 0;
    for (id, files) in buckets {
        let indexes = indexes.get(&id).map_or(&[][..], Vec::as_slice);
        let bucket = Bucket::new(table, &id, files, indexes);
        due += if id.bucket == POSTPONE_BUCKET {
            bucket.files.len()
        } else if clusters {
            let pick = cluster::pick(&bucket, Effort::AsNeeded).await?;
            pick.map_or(0, |it| it.files.len())
        } else if table.schema().has_primary_key() {
            keyed::due(&bucket)?
        } else {
            append::groups(&bucket, Effort::AsNeeded)?.concat().len()
        };
    }
    Ok(due)
}
