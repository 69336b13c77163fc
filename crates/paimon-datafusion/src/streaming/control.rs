//! What a streaming statement and its [`Progress`](crate::session::Progress) tell each other.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;

/// A statement may run for years with nobody taking its notes.
const MOST_NOTES: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Control {
    is_streaming: AtomicBool,
    must_stop: watch::Sender<bool>,
    rows_piped: AtomicU64,
    notes: Mutex<Vec<String>>,
}

impl Control {
    pub(super) fn begin(&self) {
        self.is_streaming.store(true, Ordering::SeqCst);
    }

    pub fn is_streaming(&self) -> bool {
        self.is_streaming.load(Ordering::SeqCst)
    }

    pub fn stop(&self) {
        self.must_stop.send_replace(true);
    }

    /// `None` if the statement is asked to stop first.
    pub(super) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut must_stop = self.must_stop.subscribe();
        let stopped = async move { drop(must_stop.wait_for(|must| *must).await) };
        tokio::select! {
            biased;
            () = stopped => None,
            result = work => Some(result),
        }
    }

    pub(super) fn count(&self, rows: u64) {
        self.rows_piped.fetch_add(rows, Ordering::Relaxed);
    }

    pub fn rows_piped(&self) -> u64 {
        self.rows_piped.load(Ordering::Relaxed)
    }

    pub(super) fn note(&self, new: impl IntoIterator<Item = String>) {
        let mut notes = self.notes.lock();
        for note in new {
            tracing::warn!("{note}");
            if notes.len() < MOST_NOTES && !notes.contains(&note) {
                notes.push(note);
            }
        }
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.notes.lock())
    }
}
