//! Obeys `scan.partitions`, which lists partitions by their folders' values.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use paimon_format::options::{PARTITION_DEFAULT_NAME, SCAN_PARTITIONS};
use paimon_format::{BinaryRow, Datum, Field, ManifestEntry};

use super::live_files;
use crate::predicate::Predicate;
use crate::table::spell_value;
use crate::{Result, Table};

pub(super) async fn keep_listed_partitions(
    table: &Table,
    entries: &mut Vec<ManifestEntry>,
) -> Result<()> {
    let Some(list) = table.options().read(&SCAN_PARTITIONS)? else {
        return Ok(());
    };
    let fields = table.schema().partition_fields();
    let invalid = || {
        let expected = "partitions of this table, such as 'dt=1,hh=2;dt=3,hh=4', or 'max_pt()'";
        SCAN_PARTITIONS.invalid(&list, expected)
    };
    let null = table.options().read(&PARTITION_DEFAULT_NAME)?;
    let spell = |value: &Datum, field: &Field| match value {
        Datum::Null => Some(null.clone()),
        value => spell_value(value, field.kind(), false),
    };
    // Each is some columns, by position, with the spelling of their values.
    let wanted: Vec<Vec<(usize, Option<String>)>> = if list.to_lowercase().contains("_pt()") {
        let (levels, count) = latest_asked(&list, &fields).ok_or_else(invalid)?;
        let spelled = |values: Vec<Datum>| {
            let values = values.iter().zip(&fields);
            values
                .map(|(value, field)| spell(value, field))
                .enumerate()
                .collect()
        };
        let latest = greatest(table, &fields[..levels]).await?.into_iter();
        latest.take(count).map(spelled).collect()
    } else {
        let column = |part: &str| {
            let (name, value) = part.split_once('=')?;
            let position = fields.iter().position(|field| field.name == name.trim())?;
            Some((position, Some(value.trim().to_owned())))
        };
        let partitions = list
            .split(';')
            .map(|one| one.split(',').map(column).collect());
        partitions.collect::<Option<_>>().ok_or_else(invalid)?
    };
    let mut kept = HashSet::<BinaryRow>::new();
    for partition in entries.iter().map(|entry| &entry.bucket.partition).unique() {
        let values = partition.to_datums(&fields)?;
        let holds = |(at, text): &(usize, _)| spell(&values[*at], &fields[*at]) == *text;
        if wanted.iter().any(|columns| columns.iter().all(holds)) {
            kept.insert(partition.clone());
        }
    }
    entries.retain(|entry| kept.contains(&entry.bucket.partition));
    Ok(())
}

/// By how many leading columns the latest partitions are chosen, and how many of them.
fn latest_asked(list: &str, fields: &[Field]) -> Option<(usize, usize)> {
    let is_max = |(level, part): (usize, &str)| {
        let named = part.split_once('=').zip(fields.get(level));
        named.is_some_and(|((name, value), field)| {
            name.trim() == field.name && value.trim().eq_ignore_ascii_case("max_pt()")
        })
    };
    match list.to_lowercase().as_str() {
        _ if fields.is_empty() => None,
        "max_pt()" => Some((fields.len(), 1)),
        "max_two_pt()" => Some((fields.len(), 2)),
        _ => (list.split(',').enumerate().all(is_max)).then(|| (list.split(',').count(), 1)),
    }
}

/// The values of the leading partition columns, the greatest first, whatever the query's own filter.
async fn greatest(table: &Table, leading: &[Field]) -> Result<Vec<Vec<Datum>>> {
    let Some(latest) = table.snapshots().latest().await? else {
        return Ok(Vec::new());
    };
    let files = live_files(table, &latest, &Predicate::TRUE).await?;
    let mut values = BTreeSet::new();
    for partition in files.iter().map(|entry| &entry.bucket.partition).unique() {
        values.insert(partition.to_datums(leading)?);
    }
    Ok(values.into_iter().rev().collect())
}
