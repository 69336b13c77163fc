//! A table's metadata files: snapshots, schemas, manifests, tags, branches and consumers.
//!
//! Only files with a unique name, the manifests, are cached beyond one [`Table`]. Snapshot and
//! schema ids come back after a rollback, a fast-forward, or a table dropped and made again.

mod branches;
mod error;
mod keeper;
mod manifests;
mod named;
mod orc_manifests;
mod publisher;
mod relocation;
mod schemas;
mod snapshots;
mod strays;
mod turn;

use futures::{StreamExt, TryStreamExt, stream};
use paimon_format::{Consumer, FormatError, Snapshot, TableStatistics, Tag};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use branches::{Branch, Branches};
pub use error::MetadataError;
pub use keeper::{HistoryChange, Keeper};
pub use manifests::{Manifests, net_entries};
pub use named::{Named, NamedFiles};
pub use publisher::{CreateIfAbsent, Publisher};
pub(crate) use schemas::SchemaCache;
pub use schemas::Schemas;
pub use snapshots::Snapshots;
pub(crate) use turn::{HeldTurn, Turn};

use crate::storage::Location;
use crate::{Result, Table};

/// How many small files are read, written or deleted at once.
const CONCURRENT_FILES: usize = 16;

impl Table {
    pub fn snapshots(&self) -> Snapshots<'_> {
        Snapshots::new(self, "snapshot")
    }

    /// Expired snapshots whose changelog is kept for longer. Their other files may be gone.
    pub fn changelogs(&self) -> Snapshots<'_> {
        Snapshots::new(self, "changelog")
    }

    pub fn schemas(&self) -> Schemas {
        Schemas::cached(&self.branch_location(), self.schema_cache().clone())
    }

    /// The table with its latest schema, for work that goes on long after it was opened. With an
    /// older one, a compaction would drop the columns that have been added since.
    pub(crate) async fn as_it_is_now(&self) -> Result<Self> {
        let (ours, schemas) = (self.schema(), Schemas::new(&self.branch_location()));
        let Some(&latest) = schemas.ids().await?.last().filter(|id| **id > ours.id) else {
            return Ok(self.clone());
        };
        // Another table of the same name is for the commit to refuse.
        Ok(
            match schemas.get(ours.id).await?.time_millis == ours.time_millis {
                true => self.with_schema(schemas.get(latest).await?),
                false => self.clone(),
            },
        )
    }

    pub fn manifests(&self) -> Manifests<'_> {
        Manifests::new(self)
    }

    pub fn tags(&self) -> NamedFiles<'_, Tag> {
        NamedFiles::new(self, "tag")
    }

    pub fn consumers(&self) -> NamedFiles<'_, Consumer> {
        NamedFiles::new(self, "consumer")
    }

    pub fn branches(&self) -> Branches<'_> {
        Branches::new(self)
    }

    /// What the last `ANALYZE TABLE` up to `snapshot` found.
    pub async fn statistics(&self, snapshot: &Snapshot) -> Result<Option<TableStatistics>> {
        match &snapshot.statistics {
            Some(name) => read_json(&self.statistics_location(name), "statistics file").await,
            None => Ok(None),
        }
    }

    pub(crate) fn statistics_location(&self, name: &str) -> Location {
        self.location().child("statistics").child(name)
    }
}

/// Runs a few of `tasks` at a time, and gives their results in order.
pub(crate) fn concurrently<T, F: Future<Output = Result<T>>>(
    tasks: impl IntoIterator<Item = F>,
) -> stream::TryCollect<stream::Buffered<stream::Iter<std::vec::IntoIter<F>>>, Vec<T>> {
    // Collecting first keeps the callers' closures out of the future, which then stays `Send`.
    let tasks = Vec::from_iter(tasks);
    stream::iter(tasks).buffered(CONCURRENT_FILES).try_collect()
}

async fn read_json<T: DeserializeOwned>(file: &Location, what: &'static str) -> Result<Option<T>> {
    let parse = |bytes: bytes::Bytes| serde_json::from_slice(&bytes);
    let parsed = file.read_if_exists().await?.map(parse).transpose();
    parsed.map_err(|cause| file.undecodable(FormatError::damaged(what, cause)))
}

pub(crate) fn to_json(file: &Location, value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec_pretty(value).map_err(|cause| file.failed("write", cause))
}

/// The numbers of the files `<prefix>-<number>` in a folder, in order.
async fn numbered_files(folder: &Location, prefix: &str) -> Result<Vec<i64>> {
    let number = |name: &str| name.strip_prefix(prefix)?.strip_prefix('-')?.parse().ok();
    let files = folder.list().await?.files.into_iter();
    let mut numbers = Vec::from_iter(files.filter_map(|file| number(file.location.name())));
    numbers.sort_unstable();
    Ok(numbers)
}

/// Refuses a name that could not be part of a file's name, or would lead out of its folder.
fn check_name(kind: &'static str, name: &str) -> Result<(), MetadataError> {
    let rule = if name.trim().is_empty() {
        "may not be blank"
    } else if name.contains(|c: char| c.is_control() || c == '/' || c == '\\') {
        "may not hold slashes or control characters"
    } else if name.len() > 200 {
        "may not be longer than 200 bytes"
    } else {
        return Ok(());
    };
    Err(MetadataError::invalid_name(kind, name, rule))
}
