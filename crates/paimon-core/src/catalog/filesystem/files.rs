//! The files that hold what Java's filesystem catalog has no place for.
//!
//! | File in `<database>.db/` | Holds |
//! |---|---|
//! | `$database.json` | `properties` |
//! | `<name>$view.json` | A [`View`](crate::catalog::View) |
//! | `<name>$external.json` | An [`ExternalTable`](crate::catalog::ExternalTable) |
//!
//! Other engines take only folders for tables, so they pass these by, and no table's name holds a
//! `$`. Each is a JSON object with a `version`. Readers ignore keys that they don't know and
//! refuse a higher version.

use paimon_format::{FormatError, Options};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::catalog::EntryKind;
use crate::metadata::to_json;
use crate::storage::Location;

const VERSION: i64 = 1;

pub(super) const DATABASE_FILE: &str = "$database.json";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct DatabaseFile {
    #[serde(default)]
    pub properties: Options,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: i64,
    #[serde(flatten)]
    content: T,
}

/// What follows an entry's name in the name of its folder or file.
pub(super) fn suffix(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::Table | EntryKind::Format => "",
        EntryKind::View => "$view.json",
        EntryKind::External => "$external.json",
    }
}

/// The entry that a file defines.
pub(super) fn entry_of(file: &Location) -> Option<(String, EntryKind)> {
    [EntryKind::View, EntryKind::External]
        .into_iter()
        .find_map(|kind| Some((file.name().strip_suffix(suffix(kind))?.into(), kind)))
}

pub(super) fn encode(file: &Location, content: &impl Serialize) -> Result<Vec<u8>> {
    let version = VERSION;
    to_json(file, &Versioned { version, content })
}

pub(super) async fn read<T: DeserializeOwned>(file: &Location) -> Result<Option<T>> {
    let decoded = file.read_if_exists().await?.map(|bytes| decode(&bytes));
    decoded.transpose().map_err(|cause| file.undecodable(cause))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    let what = "definition";
    let damaged = |cause| FormatError::damaged(what, cause);
    let Versioned::<IgnoredAny> { version, .. } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > VERSION {
        return Err(FormatError::UnknownVersion { what, version });
    }
    serde_json::from_slice(bytes).map_err(damaged)
}
