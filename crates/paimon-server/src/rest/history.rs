//! Requests about one branch of a table: its snapshots, partitions, tags and consumers.

use std::time::Duration;

use paimon_catalogs::rest::protocol::{
    CommitResponse, ConsumerInfo, CreateBranchRequest, CreateTagRequest, GetTagResponse, Instant,
    LatestSnapshotResponse, PAGE_TOKEN, PartitionsRequest, RenameBranchRequest,
    ResetConsumerRequest, Resource, RollbackRequest, TableSnapshot, VersionResponse,
    spell_duration,
};
use paimon_core::maintenance;
use paimon_format::{Consumer, Options};

use super::call::paged;
use super::{Call, Rejection, Reply, done, json};
use crate::store::Pattern;
use crate::warehouse::Branch;

pub(super) async fn commit(call: &Call, branch: &Branch<'_>) -> Reply {
    let success = branch.commit(call.message()?).await?;
    json(&CommitResponse { success })
}

pub(super) async fn rollback(call: &Call, branch: &Branch<'_>) -> Reply {
    let RollbackRequest {
        instant,
        from_snapshot,
    } = call.message()?;
    let table = &branch.table;
    if let Some(id) = from_snapshot
        && table.snapshots().latest_id().await? != Some(id)
    {
        return Err(Rejection::invalid(format!(
            "snapshot {id} is not the latest, so nothing was rolled back"
        )));
    }
    let target = match instant {
        Instant::Snapshot { snapshot_id } => maintenance::find_version(table, snapshot_id).await?,
        Instant::Tag { tag_name } => table.tags().get(&tag_name).await?.snapshot,
    };
    maintenance::rollback(table, &target).await?;
    done()
}

/// The snapshot comes from the files, so a table with damaged manifests can still be mended.
pub(super) async fn latest(branch: &Branch<'_>) -> Reply {
    branch.try_catch_up().await;
    let snapshot = branch.table.snapshots().require_latest().await?;
    let totals = branch.index().totals().await?;
    json(&LatestSnapshotResponse {
        snapshot: Some(TableSnapshot { snapshot, totals }),
    })
}

pub(super) async fn snapshots(call: &Call, branch: &Branch<'_>) -> Reply {
    let before = call.parameter(PAGE_TOKEN).map_or(Ok(i64::MAX), str::parse);
    let before = before.map_err(|_| Rejection::invalid("the pageToken is not one of this list"))?;
    branch.catch_up().await?;
    // An expiry makes no commit, so the index may still have what it took.
    let earliest = branch
        .table
        .snapshots()
        .earliest_id()
        .await?
        .unwrap_or_default();
    let found = branch
        .index()
        .snapshots(earliest, before, call.page_size()? + 1)
        .await?;
    let (found, next) = call.cut(found, |snapshot| snapshot.id.to_string())?;
    paged("snapshots", found, next)
}

pub(super) async fn version(branch: &Branch<'_>, version: &str) -> Reply {
    let snapshots = branch.table.snapshots();
    let found = match (version, version.parse()) {
        ("EARLIEST", _) => snapshots.earliest().await?,
        ("LATEST", _) => snapshots.latest().await?,
        (_, Ok(id)) => snapshots.find(id).await?,
        (tag, _) => branch.table.tags().find(tag).await?.map(|tag| tag.snapshot),
    };
    let snapshot = found.ok_or_else(|| Rejection::missing(Resource::Snapshot, version))?;
    json(&VersionResponse { snapshot })
}

pub(super) async fn partitions(call: &Call, branch: &Branch<'_>) -> Reply {
    let pattern = call.pattern("partitionNamePattern")?;
    branch.catch_up().await?;
    // The one row of a table without partitions has an empty name, and so is never listed.
    let after = call.parameter(PAGE_TOKEN).unwrap_or_default();
    let found = branch
        .index()
        .partitions(&pattern, after, call.page_size()? + 1)
        .await?;
    let (found, next) = call.cut(found, |(name, _)| name.clone())?;
    paged(
        "partitions",
        found.into_iter().map(|(_, it)| it).collect(),
        next,
    )
}

pub(super) async fn named_partitions(call: &Call, branch: &Branch<'_>) -> Reply {
    let mut found = Vec::new();
    for spec in specs(call, branch).await? {
        let one = branch
            .index()
            .partitions(&Pattern::of_partition(&spec), "", 1)
            .await?;
        found.extend(one.into_iter().map(|(_, partition)| partition));
    }
    paged("partitions", found, None)
}

pub(super) async fn mark_done(call: &Call, branch: &Branch<'_>) -> Reply {
    for spec in specs(call, branch).await? {
        if !branch.index().mark_done(&spec).await? {
            return Err(Rejection::missing(
                Resource::Partition,
                Pattern::of_partition(&spec).text,
            ));
        }
    }
    done()
}

/// The request's partitions, with their values in the table's order, once the index has caught up.
async fn specs(call: &Call, branch: &Branch<'_>) -> Reply<Vec<Options>> {
    let PartitionsRequest { specs } = call.message()?;
    branch.catch_up().await?;
    let keys = &branch.table.schema().partition_keys;
    let ordered = |spec: &Options| {
        let values: Option<Options> = keys.iter().map(|key| spec.get_key_value(key)).collect();
        let wrong =
            || Rejection::invalid(format!("a partition has one value for each of {keys:?}"));
        values
            .filter(|_| spec.len() == keys.len())
            .ok_or_else(wrong)
    };
    specs.iter().map(ordered).collect()
}

pub(super) async fn branches(branch: &Branch<'_>) -> Reply {
    let all = branch.table.branches().all().await?;
    let names = Vec::from_iter(all.into_iter().map(|it| it.name));
    json(&serde_json::json!({"branches": names}))
}

pub(super) async fn create_branch(call: &Call, from: &Branch<'_>) -> Reply {
    let CreateBranchRequest { branch, from_tag } = call.message()?;
    maintenance::create_branch(&from.table, &branch, from_tag.as_deref()).await?;
    done()
}

pub(super) async fn delete_branch(branch: &Branch<'_>, name: &str) -> Reply {
    maintenance::delete_branches(&branch.table, &[name.into()]).await?;
    branch.forget(name).await?;
    done()
}

pub(super) async fn rename_branch(call: &Call, branch: &Branch<'_>, name: &str) -> Reply {
    let RenameBranchRequest { to_branch } = call.message()?;
    maintenance::rename_branch(&branch.table, name, &to_branch).await?;
    branch.forget(name).await?;
    done()
}

pub(super) async fn fast_forward(branch: &Branch<'_>, name: &str) -> Reply {
    maintenance::fast_forward(&branch.table, name).await?;
    done()
}

pub(super) async fn tags(call: &Call, branch: &Branch<'_>) -> Reply {
    let prefix = call.parameter("tagNamePrefix").unwrap_or_default();
    let names = branch.table.tags().names().await?.into_iter();
    call.names("tags", names.filter(|name| name.starts_with(prefix)))
}

pub(super) async fn tag(branch: &Branch<'_>, name: &str) -> Reply {
    let tag = branch.table.tags().get(name).await?;
    json(&GetTagResponse {
        tag_name: name.into(),
        snapshot: tag.snapshot,
        tag_create_time: tag.create_time.map(|it| it.and_utc().timestamp_millis()),
        tag_time_retained: tag.time_retained.map(spell_duration),
    })
}

pub(super) async fn create_tag(call: &Call, branch: &Branch<'_>) -> Reply {
    const RETAINED: &str = "timeRetained";
    let (table, request) = (&branch.table, call.message::<CreateTagRequest>()?);
    let retained = Options::from_iter(request.time_retained.map(|text| (RETAINED, text)));
    let retained = retained.read_key::<Duration>(RETAINED)?;
    let snapshot = match request.snapshot_id {
        Some(id) => maintenance::find_version(table, id).await?,
        None => table.snapshots().require_latest().await?,
    };
    if request.ignore_if_exists != Some(true)
        || table.tags().find(&request.tag_name).await?.is_none()
    {
        maintenance::create_tag(table, &request.tag_name, &snapshot, retained).await?;
    }
    done()
}

pub(super) async fn delete_tag(branch: &Branch<'_>, name: &str) -> Reply {
    if !maintenance::delete_tag(&branch.table, name).await? {
        return Err(Rejection::missing(Resource::Tag, name));
    }
    done()
}

pub(super) async fn consumers(call: &Call, branch: &Branch<'_>) -> Reply {
    let all = branch.table.consumers().all().await?.into_iter();
    let all = all.map(|it| ConsumerInfo {
        consumer_id: it.name,
        next_snapshot: it.value.next_snapshot,
    });
    let (found, next) = call.page(all.collect(), |it| it.consumer_id.clone())?;
    paged("consumers", found, next)
}

pub(super) async fn reset_consumer(call: &Call, branch: &Branch<'_>) -> Reply {
    let ResetConsumerRequest {
        consumer_id,
        next_snapshot_id,
    } = call.message()?;
    let consumers = branch.table.consumers();
    match next_snapshot_id {
        Some(next_snapshot) => {
            consumers
                .put(&consumer_id, &Consumer { next_snapshot })
                .await?
        }
        None => consumers.delete(&consumer_id).await?,
    }
    done()
}
