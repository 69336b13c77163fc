//! Waits between the tries of a commit, for longer each time and with jitter.

use std::sync::Arc;
use std::time::Duration;

use paimon_format::options::{
    COMMIT_MAX_RETRIES, COMMIT_MAX_RETRY_WAIT, COMMIT_MIN_RETRY_WAIT, COMMIT_TIMEOUT,
};
use tokio::time::Instant;

use super::CommitError;
use crate::metadata::Turn;
use crate::{Result, Table};

#[derive(Debug)]
pub struct Backoff {
    table: Table,
    /// When the first try failed, or the turn began.
    started: Option<Instant>,
    attempts: u32,
    max_retries: Option<u32>,
    timeout: Duration,
    min_wait: Duration,
    next_wait: Duration,
    max_wait: Duration,
    insists: bool,
    turn: Option<Arc<Turn>>,
}

impl Backoff {
    pub fn new(table: &Table) -> Result<Self> {
        let options = table.options();
        let min_wait = options.read(&COMMIT_MIN_RETRY_WAIT)?;
        Ok(Self {
            table: table.clone(),
            started: None,
            attempts: 0,
            max_retries: options.read(&COMMIT_MAX_RETRIES)?,
            timeout: options.read(&COMMIT_TIMEOUT)?,
            min_wait,
            next_wait: min_wait,
            max_wait: options.read(&COMMIT_MAX_RETRY_WAIT)?,
            insists: false,
            turn: None,
        })
    }

    pub fn failures(&self) -> u32 {
        self.attempts
    }

    /// For work that must get through. Once it has kept losing for `commit.max-retry-wait`, other
    /// writers wait until the table's next commit, or until this is dropped.
    pub fn insisting(table: &Table) -> Result<Self> {
        Ok(Self {
            insists: true,
            ..Self::new(table)?
        })
    }

    /// Extends the precedence that was won, if any, to the table as it was opened for another try.
    pub fn favour(&self, table: &Table) {
        self.turn.iter().for_each(|turn| turn.lend_to(table));
    }

    /// Call it after a failed try. Fails once the table's options allow no further one.
    pub async fn wait(&mut self) -> Result<()> {
        self.attempts += 1;
        let mut elapsed = self.started.get_or_insert_with(Instant::now).elapsed();
        let may_retry = self.max_retries.is_none_or(|max| self.attempts <= max);
        let is_outrun = self.attempts > 1 && elapsed >= self.max_wait;
        if may_retry && self.insists && is_outrun && self.turn.is_none() {
            self.turn = Turn::take(&self.table).await;
            if self.turn.is_some() {
                (self.started, elapsed) = (Some(Instant::now()), Duration::ZERO);
                self.next_wait = self.min_wait;
            }
        }
        if !may_retry || elapsed > self.timeout {
            let (table, attempts) = (self.table.name().clone(), self.attempts);
            return Err(CommitError::Contended { table, attempts }.into());
        }
        let longest = self.next_wait.min(self.max_wait);
        let thousandths = (self.table.environment().random() % 1000) as u32;
        // Even a sleep of no length ends by the clock, which would keep a seed from replaying.
        if !longest.is_zero() {
            tokio::time::sleep(longest / 1000 * thousandths).await;
        }
        self.next_wait = longest.saturating_mul(2);
        Ok(())
    }
}
