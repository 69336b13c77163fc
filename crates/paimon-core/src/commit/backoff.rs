//! Waits between the tries of a commit, for longer each time and with jitter.

use std::time::Duration;

use paimon_format::options::{
    COMMIT_MAX_RETRIES, COMMIT_MAX_RETRY_WAIT, COMMIT_MIN_RETRY_WAIT, COMMIT_TIMEOUT,
};
use tokio::time::Instant;

use super::CommitError;
use crate::{Result, Table};

#[derive(Debug)]
pub struct Backoff {
    table: Table,
    /// When the first try failed.
    started: Option<Instant>,
    attempts: u32,
    max_retries: Option<u32>,
    timeout: Duration,
    next_wait: Duration,
    max_wait: Duration,
}

impl Backoff {
    pub fn new(table: &Table) -> Result<Self> {
        let options = table.options();
        Ok(Self {
            table: table.clone(),
            started: None,
            attempts: 0,
            max_retries: options.read(&COMMIT_MAX_RETRIES)?,
            timeout: options.read(&COMMIT_TIMEOUT)?,
            next_wait: options.read(&COMMIT_MIN_RETRY_WAIT)?,
            max_wait: options.read(&COMMIT_MAX_RETRY_WAIT)?,
        })
    }

    pub fn failures(&self) -> u32 {
        self.attempts
    }

    /// Call it after a failed try. Fails once the table's options allow no further one.
    pub async fn wait(&mut self) -> Result<()> {
        self.attempts += 1;
        let elapsed = self.started.get_or_insert_with(Instant::now).elapsed();
        if elapsed > self.timeout || self.max_retries.is_some_and(|max| self.attempts > max) {
            let (table, attempts) = (self.table.name().clone(), self.attempts);
            return Err(CommitError::Contended { table, attempts }.into());
        }
        let longest = self.next_wait.min(self.max_wait);
        let thousandths = (self.table.environment().random() % 1000) as u32;
        tokio::time::sleep(longest / 1000 * thousandths).await;
        self.next_wait = longest.saturating_mul(2);
        Ok(())
    }
}
