//! Lets one writer go first, so that a slow one is not outrun for ever.
//!
//! The writer creates `snapshot/TURN` and rewrites it every second. The others wait while it keeps
//! changing, so no clocks need agree, and a holder that was killed delays them only briefly.
//!
//! This is courtesy and no lock. Whoever ignores it, as Java does, still commits correctly, and so
//! nothing that goes wrong here is an error.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use paimon_format::options::{COMMIT_MIN_RETRY_WAIT, COMMIT_TIMEOUT};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::Table;
use crate::storage::Location;

const RENEWAL: Duration = Duration::from_secs(1);
/// A file that stays the same for this long has lost its holder.
const LAPSE: Duration = Duration::from_secs(3);

/// The turn that a statement holds, which all of its copies of a table share.
pub(crate) type HeldTurn = Arc<Mutex<Weak<Turn>>>;

/// Ends in the background when it is dropped.
#[derive(Debug)]
pub(crate) struct Turn(Mutex<Option<Renewer>>);

/// The task deletes the file once the sender is gone.
type Renewer = (oneshot::Sender<()>, JoinHandle<()>);

impl Turn {
    /// Waits for those who came first, for up to `commit.timeout`.
    pub async fn take(table: &Table) -> Option<Arc<Self>> {
        if let Some(turn) = Self::held(table) {
            return Some(turn);
        }
        let (file, started) = (location(table), Instant::now());
        let holder = table.environment().new_uuid().to_string();
        while !file.write_new(holder.clone()).await.ok()? {
            // A write that the client repeated finds itself in the way.
            match file.read_if_exists().await.ok()? {
                Some(found) if found == holder => break,
                _ if started.elapsed() > patience(table) => return None,
                _ => Self::give_way(table).await,
            };
        }
        let (stop, stopped) = oneshot::channel();
        let renewer = tokio::spawn(renew(file, holder, stopped));
        let turn = Arc::new(Self(Mutex::new(Some((stop, renewer)))));
        turn.lend_to(table);
        Some(turn)
    }

    pub async fn during<T>(table: &Table, work: impl Future<Output = T>) -> T {
        let _turn = Self::take(table).await;
        let outcome = work.await;
        Self::end(table).await;
        outcome
    }

    pub fn held(table: &Table) -> Option<Arc<Self>> {
        let turn = table.held_turn().lock().upgrade();
        turn.filter(|turn| turn.0.lock().is_some())
    }

    pub fn lend_to(self: &Arc<Self>, table: &Table) {
        *table.held_turn().lock() = Arc::downgrade(self);
    }

    /// Ends the turn that the table holds, if any.
    pub async fn end(table: &Table) {
        let renewer = Self::held(table).and_then(|turn| turn.0.lock().take());
        if let Some((stop, renewer)) = renewer {
            drop(stop);
            let _ = renewer.await;
        }
    }

    /// Waits while it is another's turn, for up to `commit.timeout`. False if it was not.
    pub async fn give_way(table: &Table) -> bool {
        let (file, started) = (location(table), Instant::now());
        let mut seen: Option<(Bytes, Instant)> = None;
        while Self::held(table).is_none()
            && let Ok(Some(content)) = file.read_if_exists().await
        {
            seen.take_if(|(earlier, _)| *earlier != content);
            let (_, since) = seen.get_or_insert_with(|| (content, Instant::now()));
            if since.elapsed() > LAPSE {
                let _ = file.delete().await;
                break;
            }
            if started.elapsed() > patience(table) {
                break;
            }
            match table.options().read(&COMMIT_MIN_RETRY_WAIT) {
                Ok(pause) if !pause.is_zero() => sleep(pause.min(RENEWAL)).await,
                _ => tokio::task::yield_now().await,
            }
        }
        seen.is_some()
    }
}

async fn renew(file: Location, holder: String, mut stopped: oneshot::Receiver<()>) {
    let mut renewals = 0_u64;
    while timeout(RENEWAL, &mut stopped).await.is_err() {
        renewals += 1;
        let _ = file.write(format!("{holder} {renewals}")).await;
    }
    let _ = file.delete().await;
}

fn location(table: &Table) -> Location {
    table.branch_location().child("snapshot/TURN")
}

fn patience(table: &Table) -> Duration {
    table.options().read(&COMMIT_TIMEOUT).unwrap_or_default()
}
