//! Counts presses of Ctrl-C, so that none is missed between two statements.

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::failure::Failure;

/// This many presses end the process, in case it is stuck where it cannot notice them.
const PRESSES_TO_EXIT: u32 = 4;

#[derive(Clone)]
pub struct Interrupts {
    presses: watch::Sender<u32>,
    /// A runtime that runs no statement, and so is never too busy to notice.
    sentry: Handle,
}

impl Interrupts {
    pub fn listen(sentry: Handle) -> Self {
        let presses = watch::Sender::new(0);
        let counter = presses.clone();
        sentry.spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                counter.send_modify(|count| *count += 1);
                if *counter.borrow() >= PRESSES_TO_EXIT {
                    std::process::exit(1);
                }
            }
        });
        Self { presses, sentry }
    }

    /// A timer that fires however busy the statement is.
    pub fn alarm(&self, time: Instant) -> Sleep {
        let _entered = self.sentry.enter();
        sleep_until(time)
    }

    /// Waits until there have been `count` presses.
    pub async fn reach(&self, count: u32) {
        let _ = self
            .presses
            .subscribe()
            .wait_for(|seen| *seen >= count)
            .await;
    }

    pub fn forget(&self) {
        self.presses.send_replace(0);
    }

    /// Runs `work` until the first press. Work that has nothing to wait for is done even after it.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            result = work => Ok(result),
            () = self.reach(1) => Err(Failure::Cancelled),
        }
    }
}
