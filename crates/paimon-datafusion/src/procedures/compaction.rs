//! Procedures that rewrite a table's files and keep its rows.

use std::num::NonZeroI32;

use paimon_core::commit::Commit;
use paimon_core::compact::{Effort, RowOrder, TableCompaction};
use paimon_core::{Table, maintenance, write};
use paimon_format::BucketMode;

use super::{Call, partitions};
use crate::Result;
use crate::session::Outcome;
use crate::write::PoolBudget;

pub(super) async fn compact(call: &Call<'_>) -> Result<Outcome> {
    call.check_exclusive(["partitions", "where"])?;
    let table = call.table_with_options().await?;
    let partitions = match call.text("where") {
        Some(condition) => partitions::passing(call, condition, &table).await?,
        None => partitions::listed(call, "partitions", &table)?,
    };
    let strategy = call.choice("order_strategy", &["order", "zorder", "hilbert", "none"])?;
    let order = match (strategy, call.text("order_by")) {
        (None | Some("none"), None) => None,
        (None | Some("none"), Some(_)) => return Err(call.missing("order_strategy")),
        (Some(strategy), _) => {
            call.check_exclusive(["order_strategy", "partition_idle_time"])?;
            call.check_exclusive(["order_strategy", "buckets"])?;
            let columns: Vec<String> = call.require("order_by")?;
            Some(RowOrder::new(table.schema(), strategy, &columns)?)
        }
    };
    let buckets = call.parse("buckets", "buckets such as '0-3,7'", |text| {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|it| !it.is_empty())
        };
        text.split(',').map(range).collect()
    })?;
    let request = TableCompaction {
        partitions,
        order,
        buckets,
        ..request(call)?
    };
    compact_table(call, &table, request).await?;
    call.success()
}

pub(super) async fn compact_database(call: &Call<'_>) -> Result<Outcome> {
    // It only chooses the shape of Flink's job.
    call.choice("mode", &["divided", "combined"])?;
    let databases = call.pattern("including_databases")?;
    let (including, excluding) = (
        call.pattern("including_tables")?,
        call.pattern("excluding_tables")?,
    );
    let options = call.options("table_options")?;
    let mut tables = Vec::new();
    for database in call.catalog().await?.databases().await? {
        if databases.as_ref().is_some_and(|it| !it.is_match(&database)) {
            continue;
        }
        for name in call.tables_in(&database).await? {
            let full_name = format!("{database}.{}", name.object);
            let matches = |it: &regex::Regex| it.is_match(&full_name) || it.is_match(&name.object);
            if including.as_ref().is_none_or(matches) && !excluding.as_ref().is_some_and(matches) {
                tables.push(call.open(&name, &options).await?);
            }
        }
    }
    if tables.is_empty() {
        call.cx.note("no table matches, so none was compacted");
    }
    for table in tables {
        compact_table(call, &table, request(call)?).await?;
    }
    call.success()
}

fn request(call: &Call) -> Result<TableCompaction> {
    Ok(TableCompaction {
        effort: call.choice("compact_strategy", &["full", "minor"])?.map(
            |strategy| match strategy {
                "minor" => Effort::AsNeeded,
                _ => Effort::Full,
            },
        ),
        idle_for: call.get("partition_idle_time")?,
        ..TableCompaction::default()
    })
}

async fn compact_table(call: &Call<'_>, table: &Table, request: TableCompaction) -> Result<()> {
    let mut placed = None;
    if table.schema().bucket_mode()? == BucketMode::Postpone {
        let budget = PoolBudget::new(&call.cx.state().runtime_env().memory_pool);
        placed = write::place_postponed(table, &request.partitions, budget)
            .await?
            .snapshot;
    }
    let compacted = crate::compact::run(table, request, call.cx.state()).await?;
    call.cx.after_commit(table, compacted.or(placed)).await;
    Ok(())
}

pub(super) async fn compact_manifest(call: &Call<'_>) -> Result<Outcome> {
    let table = call.table_with_options().await?;
    if let Some(latest) = table.snapshots().latest().await? {
        // One commit's worth of additions can't be made any smaller.
        let manifests = table.manifests().data(&latest).await?;
        if manifests.len() > 1 {
            Commit::new(&table, Some(latest))
                .compact_manifests()
                .await?;
        }
    }
    call.lines("result", ["success"])
}

pub(super) async fn rescale(call: &Call<'_>) -> Result<Outcome> {
    // These two only tune Flink's job.
    call.get::<u32>("scan_parallelism")?;
    call.get::<u32>("sink_parallelism")?;
    let positive = |text: &str| text.parse().ok().filter(|it: &NonZeroI32| it.is_positive());
    let buckets = call.parse("bucket_num", "a positive number", positive)?;
    let table = call.table().await?;
    let partitions = partitions::listed(call, "partition", &table)?;
    let budget = PoolBudget::new(&call.cx.state().runtime_env().memory_pool);
    let written = write::rescale(&table, partitions, buckets, budget).await?;
    call.cx.after_commit(&table, written.snapshot).await;
    call.success()
}

pub(super) async fn rewrite_file_index(call: &Call<'_>) -> Result<Outcome> {
    let table = call.table().await?;
    let partitions = partitions::listed(call, "partitions", &table)?;
    let snapshot = maintenance::rewrite_file_indexes(&table, &partitions).await?;
    call.cx.after_commit(&table, snapshot).await;
    call.success()
}
