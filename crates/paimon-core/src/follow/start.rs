//! Where a follower begins: at its consumer's position, or where the `scan.*` options say.

use flink_casts::Zone;
use paimon_format::options::*;

use super::FollowError;
use crate::scan::{Version, checked_mode, local_millis};
use crate::{Result, Table};

pub(super) enum Start {
    /// With these rows, and then the changes after them.
    Rows(Version),
    /// With the changes of this snapshot.
    Changes(i64),
}

pub(super) async fn choose(table: &Table, zone: Zone) -> Result<Start> {
    let (options, snapshots) = (table.options(), table.snapshots());
    let mode = checked_mode(options)?;
    if let Some(name) = options.read(&CONSUMER_ID)?
        && let Some(consumer) = table.consumers().find(&name).await?
        && !options.read(&CONSUMER_IGNORE_PROGRESS)?
    {
        return Ok(Start::Changes(consumer.next_snapshot));
    }
    let next = snapshots.latest_id().await?.unwrap_or(0) + 1;
    if let Some(id) = options.read(&SCAN_SNAPSHOT_ID)?
        && mode != ScanMode::FromSnapshotFull
    {
        let id = id.max(1);
        if id != next && table.changelogs().find(id).await?.is_none() {
            snapshots.get(id).await?;
        }
        return Ok(Start::Changes(id));
    }
    if let Some(millis) = start_time(options, zone)? {
        let first = match table.changelogs().at_or_after_time(millis).await? {
            None => snapshots.at_or_after_time(millis).await?,
            found => found,
        };
        return Ok(Start::Changes(first.map_or(next, |it| it.id)));
    }
    if let Some(millis) = options.read(&SCAN_CREATION_TIME_MILLIS)?
        && let (Some(_), Some(first)) = snapshots.around(&|it| it.time_millis < millis).await?
    {
        return Ok(Start::Changes(first.id));
    }
    Ok(match mode {
        ScanMode::Latest => Start::Changes(next),
        _ => Start::Rows(Version::choose(table, zone).await?),
    })
}

fn start_time(options: &Options, zone: Zone) -> Result<Option<i64>> {
    match options.read(&SCAN_TIMESTAMP)? {
        Some(text) => local_millis(&text, zone).map(Some).ok_or_else(|| {
            let expected = "a date and time, such as '2024-03-01 12:00:00'";
            SCAN_TIMESTAMP.invalid(text, expected).into()
        }),
        None => Ok(options.read(&SCAN_TIMESTAMP_MILLIS)?),
    }
}

/// Refuses a table or options with which following would be wrong or would mean nothing.
pub(super) fn check(table: &Table) -> Result<()> {
    table.check_readable()?;
    let (options, name) = (table.options(), table.name());
    let mode = checked_mode(options)?;
    let refuse = |what, remedy| Err(FollowError::Unsupported { what, remedy }.into());
    let starts = "start from a snapshot id or a time, or read it in batch mode";
    let fixed = [
        SCAN_TAG_NAME.key(),
        SCAN_VERSION.key(),
        SCAN_WATERMARK.key(),
    ];
    if let Some(key) = Version::chosen_by(options)
        && (fixed.contains(&key) || key.starts_with("incremental"))
    {
        return refuse(format!("`{name}` with '{key}'"), starts);
    }
    if mode == ScanMode::LatestDelta {
        return refuse(format!("`{name}` with 'scan.mode' = '{mode}'"), starts);
    }
    if options.read(&DATA_EVOLUTION_ENABLED)? {
        let what = format!("`{name}`, whose commits may hold single columns,");
        return refuse(what, "read it in batch mode");
    }
    let by_compaction = super::has_exact_changelog(table)?;
    if table.schema().bucket_mode()? == paimon_format::BucketMode::Postpone && !by_compaction {
        let what = format!("`{name}`, whose rows wait for their buckets,");
        return refuse(what, "give it 'changelog-producer' = 'lookup'");
    }
    if options.read(&STREAMING_READ_OVERWRITE)? && by_compaction {
        let what = format!("`{name}` with 'streaming-read-overwrite'");
        let remedy = "its changelog producer may repeat those changes, so leave the option out";
        return refuse(what, remedy);
    }
    if options.read(&CONTINUOUS_DISCOVERY_INTERVAL)?.is_zero() {
        let error = CONTINUOUS_DISCOVERY_INTERVAL.invalid("0", "1 ms or more");
        return Err(error.into());
    }
    Ok(())
}
