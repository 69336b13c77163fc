//! Finds the last commit of a long-running job, even after its snapshot has expired.
//!
//! The history alone can't tell a job that never committed from one whose commits have expired.
//! So a job claims each try in a record under `stream/` before it publishes, and settles the record
//! afterwards. Each record is true whenever it is read, so copies of a job can't spoil each other's.
//! A claim that a killed job left open is kept up to date by our expiry. If another engine expires
//! the snapshots after it, the outcome is lost, and that is an error.

use itertools::Itertools;
use paimon_format::Snapshot;
use serde::{Deserialize, Serialize};

use super::CommitError;
use crate::metadata::NamedFiles;
use crate::{Result, Table};

/// How many snapshots are read at once, going back.
const STRIDE: usize = 16;
/// It leaves room for a record's number in a file name.
const LONGEST_USER: usize = 160;

/// Up to snapshot `through`, the user's last commit was `last`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    last: Option<Snapshot>,
    through: i64,
    /// Whether a later commit may follow without a newer record.
    open: bool,
}

/// `<number>-<random>-<user>`. The record with the highest number counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RecordName {
    number: u64,
    user: String,
    text: String,
}

impl RecordName {
    fn parse(text: String) -> Option<Self> {
        let (number, _, user) = text.splitn(3, '-').collect_tuple()?;
        let (number, user) = (number.parse().ok()?, user.to_owned());
        Some(Self { number, user, text })
    }
}

/// One try to publish a job's next commit.
pub(super) struct Claim {
    name: String,
    outdated: Vec<RecordName>,
}

impl Claim {
    /// Fails unless the user's last commit as of `latest` has the identifier `previous`.
    pub async fn make(
        table: &Table,
        user: &str,
        previous: Option<i64>,
        latest: Option<&Snapshot>,
    ) -> Result<Self> {
        let through = latest.map_or(0, |it| it.id);
        let (outdated, last) = look_up(table, user, through).await?;
        if last.as_ref().map(|it| it.commit_identifier) != previous {
            let (table, user) = (table.name().clone(), user.to_owned());
            return Err(CommitError::Superseded { table, user }.into());
        }
        let number = outdated.last().map_or(0, |it| it.number.saturating_add(1));
        let name = format!("{number}-{:x}-{user}", table.environment().random());
        let record = Record {
            last,
            through,
            open: true,
        };
        records(table).put(&name, &record).await?;
        Ok(Self { name, outdated })
    }

    /// `published` is `None` if the try surely failed. An error here only leaves the claim open.
    pub async fn settle(self, table: &Table, published: Option<&Snapshot>) {
        let settled = async {
            let Some(snapshot) = published else {
                return records(table).delete(&self.name).await;
            };
            let record = Record {
                last: Some(snapshot.clone()),
                through: snapshot.id,
                open: false,
            };
            records(table).put(&self.name, &record).await?;
            for name in &self.outdated {
                records(table).delete(&name.text).await?;
            }
            Ok(())
        };
        if let Err(error) = settled.await {
            tracing::warn!(%error, "the record of a streaming commit was left open");
        }
    }
}

/// The newest snapshot that `user` has committed, with its identifier and properties.
pub async fn last_commit(table: &Table, user: &str) -> Result<Option<Snapshot>> {
    let is_forbidden = |c: char| c.is_control() || c == '/' || c == '\\';
    if user.trim().is_empty() || user.len() > LONGEST_USER || user.contains(is_forbidden) {
        let (user, longest) = (user.to_owned(), LONGEST_USER);
        return Err(CommitError::InvalidUser { user, longest }.into());
    }
    let latest = table.snapshots().latest_id().await?;
    Ok(look_up(table, user, latest.unwrap_or(0)).await?.1)
}

/// Notes in the records what the snapshots that are about to expire say about them.
pub(crate) async fn note_expiring(table: &Table, expiring: &[Snapshot]) -> Result<()> {
    let names = names(table).await?.into_iter();
    let newest = names.rev().unique_by(|it| it.user.clone()).collect_vec();
    for name in newest {
        let Some(record) = records(table).find(&name.text).await? else {
            continue;
        };
        let is_replaced = |last: &Snapshot| {
            (expiring.iter()).any(|it| it.id == last.id && !it.is_same_commit(last))
        };
        let is_rolled_back = record.last.as_ref().is_some_and(is_replaced);
        let is_behind = record.open && expiring.iter().any(|it| it.id > record.through);
        if !is_rolled_back && !is_behind {
            continue;
        }
        let through = table.snapshots().latest_id().await?.unwrap_or(0);
        let (last, through) = match search(table, &name.user, record, through).await? {
            Found::Last(last) => (last.map(|it| *it), through),
            Found::Unknown if is_rolled_back => (None, 0),
            Found::Unknown => continue,
        };
        let record = Record {
            last,
            through,
            open: true,
        };
        records(table).put(&name.text, &record).await?;
    }
    Ok(())
}

fn records(table: &Table) -> NamedFiles<'_, Record> {
    NamedFiles::new(table, "stream")
}

/// Oldest first.
async fn names(table: &Table) -> Result<Vec<RecordName>> {
    let names = records(table).names().await?.into_iter();
    Ok(names.filter_map(RecordName::parse).sorted().collect())
}

/// The user's records, and the last commit. `latest` must have been looked up before.
async fn look_up(
    table: &Table,
    user: &str,
    latest: i64,
) -> Result<(Vec<RecordName>, Option<Snapshot>)> {
    let mut tried = None;
    loop {
        let mut names = names(table).await?;
        names.retain(|name| name.user == user);
        let record = match names.last() {
            Some(name) => records(table).find(&name.text).await?,
            None => Some(Record::default()),
        };
        // Another process may have replaced the record while we searched.
        let attempt = Some((names.clone(), record.clone()));
        if attempt == tried {
            let (table, user) = (table.name().clone(), user.to_owned());
            return Err(CommitError::PositionLost { table, user }.into());
        }
        tried = attempt;
        if let Some(record) = record
            && let Found::Last(last) = search(table, user, record, latest).await?
        {
            return Ok((names, last.map(|it| *it)));
        }
    }
}

enum Found {
    Last(Option<Box<Snapshot>>),
    Unknown,
}

/// Goes back from `latest` over the snapshots that the record does not cover.
async fn search(table: &Table, user: &str, mut record: Record, latest: i64) -> Result<Found> {
    if let Some(last) = &record.last
        && is_rolled_back(table, last).await?
    {
        record = Record {
            open: true,
            ..Record::default()
        };
    }
    let mut newest = latest;
    while newest > record.through {
        let ids = Vec::from_iter((record.through + 1..=newest).rev().take(STRIDE));
        for snapshot in table.snapshots().find_each(ids.clone()).await? {
            if snapshot.id != newest {
                break;
            }
            if snapshot.commit_user == user {
                return Ok(Found::Last(Some(snapshot.into())));
            }
            newest -= 1;
        }
        if ids.contains(&newest) {
            break;
        }
    }
    Ok(match record.open && newest > record.through {
        true => Found::Unknown,
        false => Found::Last(record.last.map(Box::new)),
    })
}

async fn is_rolled_back(table: &Table, snapshot: &Snapshot) -> Result<bool> {
    let snapshots = table.snapshots();
    Ok(match snapshots.find(snapshot.id).await? {
        Some(found) => !found.is_same_commit(snapshot),
        None => snapshots.earliest_id().await? <= Some(snapshot.id),
    })
}
