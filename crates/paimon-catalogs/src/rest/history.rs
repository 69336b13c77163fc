//! Commits, tags, branches and rollbacks, all of which go through the server.

use std::sync::Arc;

use async_trait::async_trait;
use http::StatusCode;
use paimon_core::commit::CommitError;
use paimon_core::metadata::{HistoryChange, Keeper, MetadataError, Publisher};
use paimon_core::{MAIN_BRANCH, Result, Table};
use paimon_format::Snapshot;
use serde::Serialize;

use super::answer::{Answer, unless};
use super::client::Client;
use super::protocol::{
    BRANCH_MARK, CommitRequest, CommitResponse, CreateBranchRequest, CreateTagRequest,
    ForwardBranchRequest, GetTableResponse, Instant, LatestSnapshotResponse, PartitionStatistics,
    RenameBranchRequest, Resource, RollbackRequest, spell_duration,
};

#[derive(Debug)]
pub(super) struct ServedHistory {
    pub client: Arc<Client>,
    /// Keeps a commit from going to another table that has taken the name.
    pub table_id: Option<String>,
}

/// What the protocol calls a table on a branch.
pub(super) fn object_name(table: &str, branch: &str) -> String {
    match branch {
        MAIN_BRANCH => table.into(),
        branch => format!("{table}{BRANCH_MARK}{branch}"),
    }
}

fn object_of(table: &Table) -> String {
    object_name(&table.name().table, table.branch())
}

fn path<'a>(table: &'a Table, object: &'a str, rest: &[&'a str]) -> Vec<&'a str> {
    [
        &[
            "databases",
            table.name().database.as_str(),
            "tables",
            object,
        ][..],
        rest,
    ]
    .concat()
}

impl ServedHistory {
    async fn post(
        &self,
        table: &Table,
        rest: &[&str],
        message: impl Serialize + Sync,
    ) -> Answer<()> {
        self.client
            .post(&path(table, &object_of(table), rest), &message)
            .await
    }

    async fn delete(&self, table: &Table, rest: &[&str]) -> Answer<()> {
        self.client
            .delete(&path(table, &object_of(table), rest))
            .await
    }
}

#[async_trait]
impl Publisher for ServedHistory {
    async fn publish(&self, table: &Table, snapshot: &Snapshot) -> Result<bool> {
        let parent = table.snapshots().find(snapshot.id - 1).await?;
        let request = CommitRequest {
            table_id: self.table_id.clone(),
            base_snapshot_uuid: parent.and_then(|parent| parent.uuid),
            snapshot: snapshot.clone(),
            statistics: PartitionStatistics::of_commit(table, snapshot).await?,
        };
        let object = object_of(table);
        let answer: CommitResponse = self
            .client
            .ask(&path(table, &object, &["commit"]), &request)
            .await?;
        Ok(answer.success)
    }

    fn keeper(&self) -> Option<&dyn Keeper> {
        Some(self)
    }
}

#[async_trait]
impl Keeper for ServedHistory {
    async fn latest(&self, table: &Table) -> Result<Option<Snapshot>> {
        let object = object_of(table);
        let answer = self.client.get(&path(table, &object, &["snapshot"])).await;
        let latest = match answer {
            Ok(LatestSnapshotResponse { snapshot }) => snapshot.map(|it| it.snapshot),
            Err(failure) if failure.resource == Some(Resource::Snapshot) => None,
            Err(failure) if failure.is(StatusCode::NOT_IMPLEMENTED) => {
                return table.snapshots().latest_in_files().await;
            }
            Err(failure) => return Err(failure.into()),
        };
        // The server answers by name, so an answer that the files don't bear out may be about
        // another table.
        let is_borne_out = match &latest {
            Some(latest) => table
                .snapshots()
                .find(latest.id)
                .await?
                .is_some_and(|it| it.is_same_commit(latest)),
            None => table.snapshots().ids().await?.is_empty(),
        };
        if !is_borne_out {
            let now: GetTableResponse = self
                .client
                .get(&path(table, &table.name().table, &[]))
                .await?;
            if now.id != self.table_id {
                let table = table.name().clone();
                return Err(CommitError::TableGone { table }.into());
            }
        }
        Ok(latest)
    }

    async fn apply(&self, table: &Table, change: HistoryChange<'_>) -> Result<bool> {
        let answer = match change {
            HistoryChange::CreateTag {
                name,
                snapshot,
                retained,
            } => {
                let request = CreateTagRequest {
                    tag_name: name.into(),
                    snapshot_id: Some(snapshot.id),
                    time_retained: retained.map(spell_duration),
                    ignore_if_exists: None,
                };
                match self.post(table, &["tags"], request).await {
                    // Automatic tags count on this error.
                    Err(failure) if failure.is(StatusCode::CONFLICT) => {
                        let (table, kind, name) = (table.name().clone(), "tag", name.into());
                        return Err(MetadataError::NameTaken { table, kind, name }.into());
                    }
                    answer => answer,
                }
            }
            HistoryChange::DeleteTag(name) => self.delete(table, &["tags", name]).await,
            HistoryChange::CreateBranch { name, tag } => {
                let (branch, from_tag) = (name.into(), tag.map(Into::into));
                self.post(
                    table,
                    &["branches"],
                    CreateBranchRequest { branch, from_tag },
                )
                .await
            }
            HistoryChange::DeleteBranch(name) => self.delete(table, &["branches", name]).await,
            HistoryChange::RenameBranch { name, to } => {
                let request = RenameBranchRequest {
                    to_branch: to.into(),
                };
                self.post(table, &["branches", name, "rename"], request)
                    .await
            }
            HistoryChange::FastForward(name) => {
                let request = ForwardBranchRequest {
                    branch: name.into(),
                };
                self.post(table, &["branches", name, "forward"], request)
                    .await
            }
            HistoryChange::Rollback(target) => {
                let request = RollbackRequest {
                    instant: instant(table, target).await?,
                    from_snapshot: None,
                };
                self.post(table, &["rollback"], request).await
            }
        };
        Ok(unless(&[StatusCode::NOT_IMPLEMENTED], answer)?.is_some())
    }
}

/// A snapshot that has expired is named by the tag that keeps it.
async fn instant(table: &Table, target: &Snapshot) -> Result<Instant> {
    let is_target = |snapshot: &Snapshot| snapshot.is_same_commit(target);
    if !table
        .snapshots()
        .find(target.id)
        .await?
        .is_some_and(|it| is_target(&it))
    {
        let mut tags = table.tags().all().await?.into_iter();
        if let Some(tag) = tags.find(|tag| is_target(&tag.value.snapshot)) {
            return Ok(Instant::Tag { tag_name: tag.name });
        }
    }
    Ok(Instant::Snapshot {
        snapshot_id: target.id,
    })
}
