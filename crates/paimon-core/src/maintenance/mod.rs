//! Upkeep of a table's history: expiry, tags, branches, rollback and orphan files.
//!
//! All of it deletes in the same order. First the snapshots, tags or branches go, so that nothing
//! new can come to depend on them. Then `garbage` looks at every version that is left, on every
//! branch, and deletes only files that none of them needs. A crash in between leaves orphans.

mod automatic_tags;
mod branches;
mod error;
mod expiry;
mod file_indexes;
mod garbage;
mod holders;
mod orphans;
mod partitions;
mod rollback;
mod tags;
#[cfg(test)]
mod tests;
mod verify;

use std::time::Duration;

use chrono::NaiveDateTime;
use flink_casts::Zone;
use flink_casts::time::Moment;
use paimon_format::Snapshot;
use paimon_format::options::{
    CONSUMER_EXPIRATION_TIME, TAG_TIME_EXPIRE_ENABLED, TableOption, WRITE_ONLY,
};

pub use automatic_tags::create_due_tags;
pub use branches::{create_branch, delete_branches, fast_forward, rename_branch};
pub use error::MaintenanceError;
pub use expiry::{Retention, delete_changelogs, expire_changelogs, expire_snapshots};
pub(crate) use expiry::{due_snapshots, expire_due_snapshots};
pub use file_indexes::rewrite_file_indexes;
pub use orphans::{ORPHAN_AGE, find_orphans, remove_orphans};
pub use partitions::expire_partitions;
pub(crate) use partitions::{due_partitions, expire_due_partitions};
pub use rollback::{purge, rollback};
pub use tags::{create_tag, delete_tag, expire_tags, find_version, rename_tag, replace_tag};
pub use verify::{Verdict, verify};

use crate::{Error, Result, Table};

/// Does what the table's options ask for after the commit of `snapshot`.
///
/// The commit stands whatever happens here, so failures are returned as warnings.
pub async fn after_commit(table: &Table, snapshot: &Snapshot) -> Vec<Error> {
    let mut results = vec![
        automatic_tags::create_batch_tag(table, snapshot).await,
        expire_consumers(table).await,
    ];
    if matches!(table.options().read(&WRITE_ONLY), Ok(false)) {
        // Tags come first, so that they find the snapshots that are about to expire.
        results.push(automatic_tags::create_periodic_tags(table, snapshot).await);
        results.push(expire_tags_by_options(table).await);
        results.push(partitions::expire_if_due(table, snapshot).await);
        results.push(expiry::expire_by_options(table, snapshot).await);
    }
    results.extend(table.publisher().take_failures().into_iter().map(Err));
    let errors = results.into_iter().filter_map(Result::err);
    errors.filter(|error| !error.is_conflict()).collect()
}

/// The part of [`after_commit`] that concerns tags and consumers, whatever `write-only` says.
pub(crate) async fn keep_tags_and_consumers(table: &Table) -> Result<()> {
    expire_consumers(table).await?;
    if let Some(latest) = table.snapshots().latest().await? {
        automatic_tags::create_periodic_tags(table, &latest).await?;
    }
    expire_tags_by_options(table).await
}

async fn expire_tags_by_options(table: &Table) -> Result<()> {
    if table.options().read(&TAG_TIME_EXPIRE_ENABLED)? {
        expire_tags(table, None).await?;
    }
    Ok(())
}

async fn expire_consumers(table: &Table) -> Result<()> {
    let Some(age) = table.options().read(&CONSUMER_EXPIRATION_TIME)? else {
        return Ok(());
    };
    for consumer in table.consumers().all().await? {
        if consumer.modified_millis < millis_ago(table, age) {
            table.consumers().delete(&consumer.name).await?;
        }
    }
    Ok(())
}

/// The time that lies `age` before now.
pub fn millis_ago(table: &Table, age: Duration) -> i64 {
    (table.environment().now_millis()).saturating_sub(millis(age))
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// What a clock in `zone` shows at an instant.
fn local_time(instant_millis: i64, zone: Zone) -> Option<NaiveDateTime> {
    Moment::from_units(instant_millis, 3)
        .to_local(zone)
        .to_calendar()
}

fn read_zone(table: &Table, option: &TableOption<String>) -> Result<Zone> {
    let name = table.options().read(option)?;
    let invalid = |_| option.invalid(&name, "a time zone such as 'UTC' or 'Asia/Shanghai'");
    Ok(Zone::parse(&name).map_err(invalid)?)
}
