//! When a catalog's lock is used, and how long it is waited for.

use std::sync::Arc;
use std::time::Duration;

use paimon_core::catalog::CatalogError;
use paimon_core::storage::{CatalogLock, Location, TableLock};
use paimon_core::{Result, TableName};
use paimon_format::Options;
use tokio::time::Instant;

/// Java's pauses grow to seconds, but a commit holds the lock only for one small write.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Locking {
    lock: Arc<dyn CatalogLock>,
    is_enabled: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    timeout: Duration,
    longest_pause: Duration,
}

/// One wait for a lock.
pub(crate) struct Wait {
    patience: Patience,
    start: Instant,
    pause: Duration,
}

impl Locking {
    pub(crate) fn new(lock: Arc<dyn CatalogLock>, options: &Options) -> Result<Self> {
        if let Some(value) = options
            .get("lock.type")
            .filter(|it| Some(*it) != options.get("metastore"))
        {
            let (key, value) = ("lock.type".into(), value.clone());
            return Err(CatalogError::UnsupportedOption { key, value }.into());
        }
        Ok(Self {
            lock,
            is_enabled: options.read_key("lock.enabled")?,
        })
    }

    /// The lock of the table in `folder`. As in Java, by default only object stores need one.
    pub(crate) fn of(&self, name: &TableName, folder: &Location) -> Option<TableLock> {
        let is_enabled = self.is_enabled.unwrap_or(!folder.has_folders());
        is_enabled.then(|| TableLock::new(self.lock.clone(), name.clone()))
    }

    pub(crate) fn guard(&self, name: &TableName, folder: Location) -> Location {
        match self.of(name, &folder) {
            Some(lock) => folder.under_lock(lock),
            None => folder,
        }
    }
}

impl Patience {
    pub(crate) fn of(options: &Options) -> Result<Self> {
        let pause = options
            .read_key("lock-check-max-sleep")?
            .unwrap_or(LONGEST_PAUSE);
        Ok(Self {
            timeout: options
                .read_key("lock-acquire-timeout")?
                .unwrap_or(Duration::from_mins(8)),
            longest_pause: pause.min(LONGEST_PAUSE),
        })
    }

    pub(crate) fn start(self) -> Wait {
        Wait {
            patience: self,
            start: Instant::now(),
            pause: Duration::from_millis(5),
        }
    }
}

impl Wait {
    /// Sleeps until the next try, or fails if there is to be none.
    pub(crate) async fn pause(&mut self, table: &TableName) -> Result<()> {
        let waited = self.patience.timeout;
        if self.start.elapsed() >= waited {
            return Err(CatalogError::Locked {
                table: table.clone(),
                waited,
            }
            .into());
        }
        self.pause = (2 * self.pause).min(self.patience.longest_pause);
        tokio::time::sleep(self.pause).await;
        Ok(())
    }
}
