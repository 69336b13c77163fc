//! A long-running job's writer: it commits again and again, under one user and rising identifiers.
//!
//! The job puts its source's position into each commit's properties, and finds it there after a
//! restart. Rows that a failure has lost must not be passed over by a later position, so a writer
//! that has failed or been cancelled once refuses to go on.

use std::sync::Arc;

use arrow::array::{Int8Array, RecordBatch};
use paimon_format::options::IGNORE_DELETE;
use paimon_format::{RowKind, Snapshot};
use parking_lot::Mutex;

use crate::commit::{Commit, Overwrite, Stamp, last_commit};
use crate::data_file::evolve_rows;
use crate::maintenance::after_commit;
use crate::predicate::Predicate;
use crate::write::{
    Lane, MemoryBudget, OnNull, TableWrite, WriteError, WriteKind, WriteRequest, check_writable,
};
use crate::{Result, Table};

/// The write of the next commit, with its two lanes.
type Pending = (Arc<TableWrite>, Vec<Lane>);
const EARLIER: usize = 0;
const LATER: usize = 1;

#[derive(Clone, Debug)]
pub struct StreamRequest {
    pub table: Table,
    /// What the job is called across restarts. Without it, each writer is a new job.
    pub user: Option<String>,
    pub on_null: OnNull,
    pub budget: Arc<dyn MemoryBudget>,
}

#[derive(Debug, Default)]
pub struct StreamCommit {
    /// There is none if the identifier had been committed before, and the rows were dropped.
    pub snapshot: Option<Snapshot>,
    /// What went wrong after the rows were committed.
    pub notes: Vec<String>,
}

pub struct StreamWriter {
    request: StreamRequest,
    user: String,
    last: Option<Snapshot>,
    /// Never locked. The mutex only makes the writer `Sync`, which open files are not.
    pending: Mutex<Option<Pending>>,
    is_broken: bool,
}

impl StreamWriter {
    pub async fn open(request: StreamRequest) -> Result<Self> {
        let table = &request.table;
        check_writable(table)?;
        let (user, last) = match &request.user {
            Some(user) => (user.clone(), last_commit(table, user).await?),
            None => (table.environment().new_uuid().to_string(), None),
        };
        Ok(Self {
            request,
            user,
            last,
            pending: Mutex::default(),
            is_broken: false,
        })
    }

    pub fn table(&self) -> &Table {
        &self.request.table
    }

    pub fn last_commit(&self) -> Option<&Snapshot> {
        self.last.as_ref()
    }

    pub fn next_identifier(&self) -> i64 {
        (self.last.as_ref()).map_or(1, |it| it.commit_identifier.saturating_add(1))
    }

    /// Goes on with another schema of the same table. Commit the rows so far first.
    pub fn use_table(&mut self, table: Table) -> Result<()> {
        if self.pending.get_mut().is_some() {
            let table = table.name().clone();
            return Err(WriteError::PendingRows { table }.into());
        }
        check_writable(&table)?;
        self.request.table = table;
        Ok(())
    }

    /// As [`Lane::write`]. If others have altered the table, the rows are converted.
    pub async fn write(&mut self, batch: &RecordBatch, kinds: Option<&Int8Array>) -> Result<usize> {
        self.write_to(LATER, batch, kinds).await
    }

    /// Likewise, for rows that count as earlier than all that [`Self::write`] adds to this commit.
    pub async fn write_first(&mut self, batch: &RecordBatch, kinds: &Int8Array) -> Result<usize> {
        self.write_to(EARLIER, batch, Some(kinds)).await
    }

    async fn write_to(
        &mut self,
        lane: usize,
        batch: &RecordBatch,
        kinds: Option<&Int8Array>,
    ) -> Result<usize> {
        self.begin_step()?;
        let pending = self.take_pending().await?;
        let (write, lanes) = self.pending.get_mut().insert(pending);
        let table = write.table();
        if !table.schema().has_primary_key()
            && kinds.is_some_and(|it| it.values().iter().copied().any(RowKind::retracts))
            && !table.options().read(&IGNORE_DELETE)?
        {
            let table = table.name().clone();
            return Err(WriteError::AppendRetraction { table }.into());
        }
        let (given, stored) = (&self.request.table.schema().fields, &table.schema().fields);
        let batch = match given == stored {
            true => batch.clone(),
            false => evolve_rows(batch, given, stored)?,
        };
        let rows = lanes[lane].write(&batch, kinds).await?;
        self.is_broken = false;
        Ok(rows)
    }

    /// Commits the rows since the last commit, even if there are none.
    pub async fn commit(
        &mut self,
        identifier: i64,
        properties: &[(&str, &str)],
    ) -> Result<StreamCommit> {
        let Some(stamp) = self.begin_commit(identifier, properties).await? else {
            return Ok(StreamCommit::default());
        };
        let (write, lanes) = self.take_pending().await?;
        write.stamp(stamp.clone());
        let written = write.commit(lanes).await?;
        let failure = written.compaction_failure;
        let note = failure.map(|it| format!("a compaction failed: {it}"));
        self.conclude(write.table(), stamp, written.snapshot, note)
            .await
    }

    /// Commits an empty table. The rows since the last commit go too.
    pub async fn truncate(
        &mut self,
        identifier: i64,
        properties: &[(&str, &str)],
    ) -> Result<StreamCommit> {
        let Some(stamp) = self.begin_commit(identifier, properties).await? else {
            return Ok(StreamCommit::default());
        };
        self.drop_pending().await;
        let table = self.request.table.as_it_is_now().await?;
        let commit = Commit::new(&table, None).stamped(stamp.clone());
        let commit = commit.overwrite(Overwrite::Matching(Predicate::TRUE));
        let committed = commit.publish(&[]).await?;
        self.conclude(&table, stamp, committed.snapshot, None).await
    }

    /// Removes the files of the rows since the last commit, and ends the writer.
    pub async fn abort(&mut self) {
        self.is_broken = true;
        self.drop_pending().await;
    }

    /// The writer counts as broken until the step has succeeded.
    fn begin_step(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.is_broken, true) {
            true => {
                let table = self.table().name().clone();
                Err(WriteError::Broken { table }.into())
            }
            false => Ok(()),
        }
    }

    /// `None` for a commit that has been made before.
    async fn begin_commit(
        &mut self,
        identifier: i64,
        properties: &[(&str, &str)],
    ) -> Result<Option<Stamp>> {
        self.begin_step()?;
        let previous = self.last.as_ref().map(|it| it.commit_identifier);
        if previous >= Some(identifier) {
            self.drop_pending().await;
            self.is_broken = false;
            return Ok(None);
        }
        let owned = |(key, value): &(&str, &str)| (key.to_string(), value.to_string());
        Ok(Some(Stamp {
            user: self.user.clone(),
            identifier,
            properties: properties.iter().map(owned).collect(),
            previous,
            is_resumable: self.request.user.is_some(),
        }))
    }

    async fn conclude(
        &mut self,
        table: &Table,
        stamp: Stamp,
        newest: Option<Snapshot>,
        note: Option<String>,
    ) -> Result<StreamCommit> {
        // The newest may be a compaction that was done over, under another user.
        self.last = newest.clone().map(|it| stamp.put_on(it));
        self.is_broken = false;
        let mut notes = Vec::from_iter(note);
        if let Some(snapshot) = &newest {
            let failures = after_commit(table, snapshot).await.into_iter();
            notes.extend(failures.map(|it| format!("the upkeep after a commit failed: {it}")));
        }
        Ok(StreamCommit {
            snapshot: newest,
            notes,
        })
    }

    async fn take_pending(&mut self) -> Result<Pending> {
        if let Some(pending) = self.pending.get_mut().take() {
            return Ok(pending);
        }
        let request = self.request.clone();
        let write = TableWrite::start(WriteRequest {
            base: request.table.snapshots().latest().await?,
            table: request.table.as_it_is_now().await?,
            kind: WriteKind::Insert,
            on_null: request.on_null,
            budget: request.budget,
        });
        let write = write.await?;
        let lanes = vec![write.lane(4)?, write.lane(1)?];
        Ok((write, lanes))
    }

    async fn drop_pending(&mut self) {
        if let Some((write, lanes)) = self.pending.get_mut().take() {
            drop(lanes);
            write.abort().await;
        }
    }
}
