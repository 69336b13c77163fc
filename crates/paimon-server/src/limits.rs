//! Bounds on the size, number and duration of requests.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// How long a client may take to send a request, and a stopping server to finish one.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
/// How long a client is kept waiting for an answer.
const ANSWER_TIME: Duration = Duration::from_secs(100);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub request_bytes: usize,
    /// How many requests may be in progress.
    pub requests: u16,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 16 << 20,
            requests: 256,
        }
    }
}

/// Lets requests in while there is room.
pub(crate) struct Gate {
    pub limits: Limits,
    room: Arc<Semaphore>,
}

/// The room for one request.
pub(crate) struct Ticket(OwnedSemaphorePermit);

pub(crate) enum Unfinished {
    TimedOut,
    Crashed,
}

impl Gate {
    pub(crate) fn new(limits: Limits) -> Self {
        let room = Semaphore::new(limits.requests.into()).into();
        Self { limits, room }
    }

    pub(crate) fn admit(&self) -> Option<Ticket> {
        self.room.clone().try_acquire_owned().ok().map(Ticket)
    }

    /// Waits for the work that has begun, though its clients may have left.
    pub(crate) async fn drain(&self) {
        let all = self.room.acquire_many(self.limits.requests.into());
        if timeout(PATIENCE, all).await.is_err() {
            tracing::warn!("stopping with requests unfinished");
        }
    }
}

impl Ticket {
    /// Runs `work` to its end even if the client hangs up or the wait is over, so that no change
    /// is cut off halfway.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Unfinished> {
        let task = tokio::spawn(async move {
            let _room = self.0;
            work.await
        });
        let joined = timeout(ANSWER_TIME, task)
            .await
            .map_err(|_| Unfinished::TimedOut)?;
        joined.map_err(|_| Unfinished::Crashed)
    }
}
