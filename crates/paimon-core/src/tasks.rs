//! Spreads CPU-heavy work over tasks, which stop when their caller does.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock};

use futures::stream::{BoxStream, try_unfold};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::Result;

pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));

/// Runs as many jobs at a time as there are cores. The results come in no particular order.
pub(crate) async fn in_parallel<T: Send + 'static>(
    jobs: Vec<impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let mut jobs = jobs.into_iter();
    let mut running = JoinSet::from_iter(jobs.by_ref().take(*CORES));
    let mut results = Vec::new();
    while let Some(ended) = running.join_next().await {
        match ended? {
            Ok(result) => results.push(result),
            Err(error) => {
                running.shutdown().await;
                return Err(error);
            }
        }
        running.extend(jobs.next());
    }
    Ok(results)
}

/// Runs short jobs on this thread, and on any worker that has nothing else to do. The results
/// come in no particular order.
///
/// It waits only for jobs that are running, so it costs next to nothing while all cores are busy.
pub(crate) fn with_idle_cores<T: Send + 'static>(
    jobs: Vec<impl FnOnce() -> T + Send + 'static>,
) -> Vec<T> {
    let count = jobs.len();
    let waiting = Arc::new(Mutex::new(jobs.into_iter()));
    let (sender, results) = std::sync::mpsc::channel();
    let work = move || {
        for job in std::iter::from_fn(|| waiting.lock().next()) {
            if sender.send(catch_unwind(AssertUnwindSafe(job))).is_err() {
                break;
            }
        }
    };
    if let (Ok(runtime), helpers @ 2..) = (Handle::try_current(), count.min(*CORES)) {
        // One too many, since no other worker can take the task that was spawned last.
        for _ in 0..helpers {
            let work = work.clone();
            runtime.spawn(async move { work() });
        }
    }
    work();
    let results = results.iter().take(count);
    results
        .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
        .collect()
}

/// The same items, made by another task that stays a little ahead of their consumer.
pub(crate) fn ahead<T: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let (sender, receiver) = mpsc::channel(1);
    let mut producer = JoinSet::new();
    producer.spawn(async move {
        let mut items = std::pin::pin!(items);
        while let Some(item) = items.next().await {
            let failed = item.is_err();
            if sender.send(item).await.is_err() || failed {
                break;
            }
        }
    });
    let items = try_unfold(
        (receiver, producer),
        |(mut receiver, mut producer)| async move {
            match receiver.recv().await {
                Some(item) => Ok(Some((item?, (receiver, producer)))),
                // A producer that panicked must not look like the end of the items.
                None => Ok(producer.join_next().await.transpose().map(|_| None)?),
            }
        },
    );
    items.boxed()
}
