//! Creates, renames and deletes branches, and brings one's history over to another.

use paimon_format::options::SCAN_FALLBACK_BRANCH;
use paimon_format::{SchemaId, Snapshot};

use super::MaintenanceError;
use super::garbage::release;
use super::rollback::{
    delete_in_order, newest_first, remove_branch, remove_changelogs, remove_snapshots,
};
use super::tags::is_in_history;
use crate::metadata::{HistoryChange, Turn};
use crate::{Error, MAIN_BRANCH, Result, Table};

/// The new branch starts with the rows and schema of a tag, or else empty with the latest schema.
pub async fn create_branch(table: &Table, name: &str, tag: Option<&str>) -> Result<()> {
    table.branches().check_free(name).await?;
    if (HistoryChange::CreateBranch { name, tag })
        .delegate(table)
        .await?
    {
        return Ok(());
    }
    // It begins by clearing the folder, which a rival may be filling.
    Turn::during(&table.on_branch(MAIN_BRANCH), fill_branch(table, name, tag)).await
}

async fn fill_branch(table: &Table, name: &str, tag: Option<&str>) -> Result<()> {
    table.branches().check_free(name).await?;
    let branch = table.on_branch(name);
    let Some(tag_name) = tag else {
        branch.branch_location().delete_folder().await?;
        return copy_schemas(table, &branch, table.schema().id).await;
    };
    let tag = table.tags().get(tag_name).await?;
    // A creation that failed halfway may have left files here.
    branch.branch_location().delete_folder().await?;
    branch.tags().put(tag_name, &tag).await?;
    let snapshots = branch.snapshots();
    snapshots.create(&tag.snapshot).await?;
    snapshots.hint_earliest(tag.snapshot.id).await;
    snapshots.hint_latest(tag.snapshot.id).await;
    // If the tag is still there, whoever deletes it will see that the branch needs its files.
    let source = table.tags().find(tag_name).await?;
    if !source.is_some_and(|source| source.snapshot.is_same_commit(&tag.snapshot)) {
        branch.branch_location().delete_folder().await?;
        let reason = format!("tag `{tag_name}` changed meanwhile; try again");
        return Err(refusal(table, name, "create", reason));
    }
    copy_schemas(table, &branch, tag.snapshot.schema_id).await
}

/// Deletes none unless all can be deleted.
pub async fn delete_branches(table: &Table, names: &[String]) -> Result<()> {
    for name in names {
        check_spare(table, name, "delete").await?;
    }
    for name in names {
        if !HistoryChange::DeleteBranch(name).delegate(table).await? {
            remove_branch(table, name).await?;
        }
    }
    Ok(())
}

pub async fn rename_branch(table: &Table, name: &str, new_name: &str) -> Result<()> {
    check_spare(table, name, "rename").await?;
    table.branches().check_free(new_name).await?;
    if (HistoryChange::RenameBranch { name, to: new_name })
        .delegate(table)
        .await?
    {
        return Ok(());
    }
    let (from, to) = (table.on_branch(name), table.on_branch(new_name));
    from.branch_location()
        .move_folder(&to.branch_location())
        .await
}

/// Replaces the table's snapshots, schemas and tags, from where the branch begins, by the branch's.
///
/// The rows change in one step, unless the table has schemas that the branch lacks. If it is
/// interrupted, running it again ends it.
pub async fn fast_forward(table: &Table, name: &str) -> Result<()> {
    let refuse = |reason: String| refusal(table, name, "fast-forward to", reason);
    if name == MAIN_BRANCH || name == table.branch() {
        return Err(refuse("name another branch".into()));
    }
    let branch = table.branches().open(name).await?;
    if HistoryChange::FastForward(name).delegate(table).await? {
        return Ok(());
    }
    let incoming = branch.snapshots().all().await?;
    let Some((first, last)) = incoming.first().zip(incoming.last()) else {
        return Err(refuse("it has no snapshot; write to it first".into()));
    };
    let shared_schemas = count_shared_schemas(table, &branch).await?;
    let incoming_tags = branch.tags().all().await?;
    let (replaced_tags, kept_tags): (Vec<_>, Vec<_>) = (table.tags().all().await?.into_iter())
        .partition(|tag| {
            tag.value.snapshot.id >= first.id || incoming_tags.iter().any(|it| it.name == tag.name)
        });
    if let Some(tag) = (kept_tags.iter()).find(|it| it.value.snapshot.schema_id >= shared_schemas) {
        let name = &tag.name;
        let reason = format!("it would replace the schema of tag `{name}`; delete that tag first");
        return Err(refuse(reason));
    }

    // Expiry takes each snapshot for the parent of the next, so others can't stay before them.
    let first_removed = if continues(table, first).await? {
        first.id
    } else {
        0
    };
    let snapshots = table.snapshots();
    let _turn = Turn::take(table).await;
    let mut removed = remove_changelogs(table, first_removed).await?;
    // No snapshot may outlive its schema, or its files would be read by another.
    if table.schemas().ids().await?.last() >= Some(&shared_schemas) {
        removed.extend(remove_snapshots(table, first_removed).await?);
    }
    for tag in replaced_tags {
        table.tags().delete(&tag.name).await?;
        removed.push(tag.value.snapshot);
    }
    copy_schemas(&branch, table, branch.schema().id).await?;
    for id in table.schemas().ids().await?.into_iter().rev() {
        if id > branch.schema().id {
            table.schemas().location(id).delete().await?;
        }
    }
    removed.extend(switch_snapshots(table, first_removed, &incoming).await?);
    snapshots.hint_latest(last.id).await;
    if let Some(&earliest) = snapshots.ids().await?.first() {
        snapshots.hint_earliest(earliest).await;
    }
    for tag in incoming_tags {
        table.tags().put(&tag.name, &tag.value).await?;
    }
    Turn::end(table).await;
    release(table, removed).await
}

/// Puts `incoming` in place of the snapshots from `first_removed` on, and returns those. At every
/// moment the highest id is that of the old latest snapshot or of the new one.
async fn switch_snapshots(
    table: &Table,
    first_removed: i64,
    incoming: &[Snapshot],
) -> Result<Vec<Snapshot>> {
    let snapshots = table.snapshots();
    let Some((last, earlier)) = incoming.split_last() else {
        return Ok(Vec::new());
    };
    let (mut ids, mut removed) = newest_first(&snapshots, first_removed).await?;
    removed.retain(|old| !incoming.iter().any(|new| new.is_same_commit(old)));
    snapshots.record_rollback(&removed).await?;
    snapshots.forget_latest().await?;
    snapshots.replace(last).await?;
    ids.retain(|id| !incoming.iter().any(|new| new.id == *id));
    ids.reverse();
    delete_in_order(&snapshots, ids).await?;
    for snapshot in earlier.iter().rev() {
        snapshots.replace(snapshot).await?;
    }
    removed.extend(remove_snapshots(table, last.id + 1).await?);
    Ok(removed)
}

/// Whether `snapshot` is known to follow the table's snapshot before it.
async fn continues(table: &Table, snapshot: &Snapshot) -> Result<bool> {
    let previous = table.snapshots().find(snapshot.id - 1).await?;
    let descends = previous.and_then(|previous| snapshot.descends_from(&previous));
    Ok(descends == Some(true) || is_in_history(table, snapshot).await?)
}

/// The id of the first schema that two branches don't have in common.
async fn count_shared_schemas(left: &Table, right: &Table) -> Result<SchemaId> {
    let (left, right) = (left.schemas().all().await?, right.schemas().all().await?);
    let shared = left.iter().zip(&right).take_while(|(a, b)| a == b);
    Ok(shared.last().map_or(0, |(schema, _)| schema.id + 1))
}

/// Newest first, so that a new branch never shows with an older schema than its snapshot's.
async fn copy_schemas(from: &Table, to: &Table, last: SchemaId) -> Result<()> {
    for id in from.schemas().ids().await?.into_iter().rev() {
        if id <= last {
            let json = from.schemas().location(id).read().await?;
            to.schemas().location(id).replace(json).await?;
        }
    }
    Ok(())
}

/// Fails unless the branch exists and the table can do without it.
async fn check_spare(table: &Table, name: &str, action: &'static str) -> Result<()> {
    table.branches().open(name).await?;
    let reason = if name == MAIN_BRANCH {
        "every table has one"
    } else if table.options().read(&SCAN_FALLBACK_BRANCH)?.as_deref() == Some(name) {
        "it is the table's 'scan.fallback-branch'; reset that option first"
    } else {
        return Ok(());
    };
    Err(refusal(table, name, action, reason.into()))
}

fn refusal(table: &Table, branch: &str, action: &'static str, reason: String) -> Error {
    Error::from(MaintenanceError::Branch {
        table: table.name().clone(),
        branch: branch.into(),
        action,
        reason,
    })
}
