//! Drops partitions that have grown old, by the time in their values or of their newest file.

use std::collections::BTreeMap;

use chrono::NaiveDateTime;
use flink_casts::Zone;
use flink_casts::pattern::{DateFormat, Kind};
use flink_casts::time::parse_timestamp;
use itertools::Itertools;
use paimon_format::options::{
    END_INPUT_CHECK_PARTITION_EXPIRE, PARTITION_EXPIRATION_CHECK_INTERVAL,
    PARTITION_EXPIRATION_MAX_NUM, PARTITION_EXPIRATION_STRATEGY, PARTITION_EXPIRATION_TIME,
    PARTITION_TIMESTAMP_FORMATTER, PARTITION_TIMESTAMP_PATTERN, PartitionExpirationStrategy,
    SINK_PROCESS_TIME_ZONE,
};
use paimon_format::{BinaryRow, Snapshot};

use super::{MaintenanceError, local_time, millis, millis_ago, read_zone};
use crate::commit::{Commit, Overwrite};
use crate::predicate::Predicate;
use crate::scan::live_files;
use crate::{Result, Table};

/// Looks for expired partitions at the first commit of each check interval.
pub(super) async fn expire_if_due(table: &Table, snapshot: &Snapshot) -> Result<()> {
    let options = table.options();
    if !has_expiry(table) {
        return Ok(());
    }
    let interval = millis(options.read(&PARTITION_EXPIRATION_CHECK_INTERVAL)?);
    if interval > 0 && !options.read(&END_INPUT_CHECK_PARTITION_EXPIRE)? {
        // A commit has up to two snapshots.
        let earlier = vec![snapshot.id - 1, snapshot.id - 2];
        let earlier = table.snapshots().find_each(earlier).await?;
        let commit = |it: &Snapshot| (it.commit_user.clone(), it.commit_identifier);
        let previous = earlier.iter().find(|it| commit(it) != commit(snapshot));
        let previous = previous.map_or(table.schema().time_millis, |it| it.time_millis);
        if previous / interval == snapshot.time_millis / interval {
            return Ok(());
        }
    }
    expire_due_partitions(table).await.map(drop)
}

fn has_expiry(table: &Table) -> bool {
    table.options().is_set(&PARTITION_EXPIRATION_TIME) && !table.schema().partition_keys.is_empty()
}

/// Drops the partitions that the table's options call old, and counts them.
pub(crate) async fn expire_due_partitions(table: &Table) -> Result<usize> {
    if !has_expiry(table) {
        return Ok(0);
    }
    let zone = read_zone(table, &SINK_PROCESS_TIME_ZONE)?;
    Ok(expire_partitions(table, zone).await?.len())
}

/// Only counts them.
pub(crate) async fn due_partitions(table: &Table) -> Result<usize> {
    if !has_expiry(table) {
        return Ok(0);
    }
    let zone = read_zone(table, &SINK_PROCESS_TIME_ZONE)?;
    Ok(find_expired(table, zone).await?.1.len())
}

fn is_by_values(table: &Table) -> Result<bool> {
    let strategy = table.options().read(&PARTITION_EXPIRATION_STRATEGY)?;
    Ok(strategy == PartitionExpirationStrategy::ValuesTime)
}

/// A partition's values as text, and as a row.
type Expired = (Vec<Option<String>>, BinaryRow);

/// The latest snapshot, and its expired partitions.
async fn find_expired(table: &Table, zone: Zone) -> Result<(Option<Snapshot>, Vec<Expired>)> {
    let (options, fields) = (table.options(), table.schema().partition_fields());
    let name = table.name().clone();
    if fields.is_empty() {
        return Err(MaintenanceError::NotPartitioned { table: name }.into());
    }
    let age = options.read(&PARTITION_EXPIRATION_TIME)?;
    let age = age.ok_or(MaintenanceError::NoExpirationTime { table: name })?;
    let cutoff = millis_ago(table, age);
    let Some(snapshot) = table.snapshots().latest().await? else {
        return Ok((None, Vec::new()));
    };
    let mut updated = BTreeMap::<BinaryRow, i64>::new();
    for entry in live_files(table, &snapshot, &Predicate::TRUE).await? {
        let created = entry.file.creation_time_millis.unwrap_or(i64::MAX);
        let newest = updated.entry(entry.bucket.partition).or_insert(created);
        *newest = created.max(*newest);
    }
    let by_values = is_by_values(table)?;
    let (time, mut expired) = (ValuesTime::new(table)?, Vec::new());
    for (partition, updated) in updated {
        let texts = table.partition_texts(&partition)?;
        let is_expired = match by_values {
            true => time
                .of(&texts)
                .is_some_and(|it| Some(it) < local_time(cutoff, zone)),
            false => updated < cutoff,
        };
        expired.extend(is_expired.then_some((texts, partition)));
    }
    expired.sort();
    expired.truncate(options.read(&PARTITION_EXPIRATION_MAX_NUM)? as usize);
    Ok((Some(snapshot), expired))
}

/// Drops the expired partitions and returns them, as `dt=2024-01-01, hr=5`. Times in their values
/// are taken to be in `zone`; a partition whose values spell no time never expires.
pub async fn expire_partitions(table: &Table, zone: Zone) -> Result<Vec<String>> {
    let (snapshot, expired) = find_expired(table, zone).await?;
    let fields = table.schema().partition_fields();
    let (texts, partitions): (Vec<_>, Vec<_>) = expired.into_iter().unzip();
    let mut commit = Commit::new(table, snapshot);
    if !is_by_values(table)? {
        // A partition that has just been written to is not idle after all.
        let values: Vec<_> = partitions
            .iter()
            .map(|it| it.to_datums(&fields))
            .try_collect()?;
        let each = values
            .iter()
            .map(|values| Predicate::equals(&fields, values));
        commit = commit.if_unchanged(Predicate::any(each));
    }
    let commit = commit.overwrite(Overwrite::Partitions(partitions.into_iter().collect()));
    commit.publish(&[]).await?;
    let describe = |texts: Vec<Option<String>>| {
        let pairs = fields.iter().zip(texts);
        let spell = |text: Option<String>| text.unwrap_or_else(|| "null".into());
        (pairs.map(|(field, text)| format!("{}={}", field.name, spell(text)))).join(", ")
    };
    Ok(texts.into_iter().map(describe).collect())
}

/// Reads the time that a partition's values spell.
struct ValuesTime<'a> {
    columns: &'a [String],
    pattern: Option<String>,
    format: Option<DateFormat>,
}

impl<'a> ValuesTime<'a> {
    fn new(table: &'a Table) -> Result<Self> {
        let format = |text: String| {
            // A field that is left out would count as its earliest, and rows would go too soon.
            let is_whole = text.contains(['y', 'u']) && text.contains(['d', 'D']);
            let format = DateFormat::new(&text, Kind::DateTimeFormatter).ok();
            let expected = "a Java pattern with a whole date, such as 'yyyyMMdd'";
            (format.filter(|_| is_whole))
                .ok_or(PARTITION_TIMESTAMP_FORMATTER.invalid(text, expected))
        };
        let options = table.options();
        Ok(Self {
            columns: &table.schema().partition_keys,
            pattern: options.read(&PARTITION_TIMESTAMP_PATTERN)?,
            format: options
                .read(&PARTITION_TIMESTAMP_FORMATTER)?
                .map(format)
                .transpose()?,
        })
    }

    fn of(&self, values: &[Option<String>]) -> Option<NaiveDateTime> {
        let text = match &self.pattern {
            Some(pattern) => fill_in(pattern, self.columns, values)?,
            None => values.first()?.clone()?,
        };
        let moment = match &self.format {
            Some(format) => format.parse_local(&text),
            // A cast would take `2024` for a date too.
            None => parse_timestamp(&text).filter(|_| text.matches('-').count() == 2),
        };
        moment?.to_calendar()
    }
}

/// Replaces each `$column` by its value. `None` if one of those is null.
fn fill_in(pattern: &str, columns: &[String], values: &[Option<String>]) -> Option<String> {
    let mut pieces = pattern.split('$');
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        let named = (columns.iter().zip(values)).filter(|(name, _)| piece.starts_with(*name));
        let (name, value) = named.max_by_key(|(name, _)| name.len())?;
        text.extend([value.as_deref()?, &piece[name.len()..]]);
    }
    Some(text)
}
