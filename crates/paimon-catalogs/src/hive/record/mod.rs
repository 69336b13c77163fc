//! The metastore's record of a table or view, laid out as Java's `HiveCatalog` does it.

mod decode;
mod encode;

use paimon_core::catalog::{CatalogError, EntryKind};
use paimon_core::{Error, Result, TableName};
use paimon_format::Options;

use super::wire::Struct;

// The fields of Hive's `Table`.
const NAME: i16 = 1;
const DATABASE: i16 = 2;
const OWNER: i16 = 3;
const RETENTION: i16 = 6;
const STORAGE: i16 = 7;
const PARTITION_KEYS: i16 = 8;
const PARAMETERS: i16 = 9;
const ORIGINAL_TEXT: i16 = 10;
const EXPANDED_TEXT: i16 = 11;
const TABLE_TYPE: i16 = 12;

// Those of its `StorageDescriptor`, and of the `SerDeInfo` in that.
const COLUMNS: i16 = 1;
pub(super) const LOCATION: i16 = 2;
const INPUT_FORMAT: i16 = 3;
const OUTPUT_FORMAT: i16 = 4;
const SERDE: i16 = 7;
const SERDE_CLASS: i16 = 2;
const SERDE_PARAMETERS: i16 = 3;

const PAIMON_INPUT: &str = "org.apache.paimon.hive.mapred.PaimonInputFormat";

pub(super) const LOCATION_PARAMETER: &str = "paimon_location";
pub(super) const TAG_TO_PARTITION: &str = "metastore.tag-to-partition";
/// Parameters with the JSON of what Hive's own fields can't say.
const EXACT_VIEW: &str = "paimon-sql.view";
const EXACT_EXTERNAL: &str = "paimon-sql.external";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record(pub Struct);

impl Record {
    /// This view with the other's definition. Its owner and its age stay.
    pub(super) fn redefined(mut self, mut other: Self) -> Self {
        for id in [STORAGE, PARAMETERS, ORIGINAL_TEXT, EXPANDED_TEXT] {
            self.0.0.extend(other.0.0.remove_entry(&id));
        }
        self
    }

    /// The metastore may move the folder that it knows of, and a parameter would not follow.
    pub(super) fn renamed(self, name: &TableName) -> Self {
        let mut parameters = self.parameters();
        if !self.has_spare_folder() {
            parameters.shift_remove(LOCATION_PARAMETER);
        }
        Self(self.0.with(PARAMETERS, &parameters)).named(name)
    }

    fn named(self, name: &TableName) -> Self {
        Self(
            self.0
                .with(DATABASE, &name.database)
                .with(NAME, &name.table),
        )
    }

    /// In lower case, as the metastore keeps it.
    pub(super) fn name(&self) -> TableName {
        let part = |id| self.0.text(id).unwrap_or_default().to_ascii_lowercase();
        TableName::new(part(DATABASE), part(NAME))
    }

    pub(super) fn kind(&self) -> EntryKind {
        if self.0.text(TABLE_TYPE) == Some("VIRTUAL_VIEW") {
            EntryKind::View
        } else if self.storage().text(INPUT_FORMAT) != Some(PAIMON_INPUT) {
            EntryKind::Format
        } else if self.parameters().contains_key(EXACT_EXTERNAL) {
            EntryKind::External
        } else {
            EntryKind::Table
        }
    }

    /// Whether its files go when it is dropped.
    pub(super) fn is_managed(&self) -> bool {
        let parameters = self.parameters();
        let is_external = parameters
            .get("EXTERNAL")
            .is_some_and(|it| it.eq_ignore_ascii_case("true"));
        self.0.text(TABLE_TYPE) == Some("MANAGED_TABLE") && !is_external
    }

    /// Whether the metastore has made it a folder other than the one that holds its files.
    pub(super) fn has_spare_folder(&self) -> bool {
        self.parameters()
            .get(LOCATION_PARAMETER)
            .is_some_and(|real| {
                let own = self.storage().text(LOCATION).unwrap_or_default();
                own.replace("//", "") != real.replace("//", "")
            })
    }

    pub(super) fn is_partitioned(&self) -> bool {
        self.0.children(PARTITION_KEYS).next().is_some()
    }

    pub(super) fn parameters(&self) -> Options {
        self.0.options(PARAMETERS)
    }

    pub(super) fn storage(&self) -> &Struct {
        self.0.child(STORAGE)
    }

    pub(super) fn folder(&self) -> Result<String> {
        let stored = || self.storage().text(LOCATION).map(str::to_owned);
        let folder = self
            .parameters()
            .shift_remove(LOCATION_PARAMETER)
            .or_else(stored);
        let folder = folder.filter(|folder| !folder.is_empty());
        folder.ok_or_else(|| self.unreadable("has no location"))
    }

    pub(super) fn unreadable(&self, reason: &str) -> Error {
        let name = self.name();
        CatalogError::Unsupported(format!(
            "`{name}` {reason}; read it with the engine that made it"
        ))
        .into()
    }
}

/// Of a plain table, or of one of its partitions.
pub(super) fn file_format(storage: &Struct) -> Option<&'static str> {
    // Hudi's tables have Parquet's serde too, so the input format decides.
    match storage.text(INPUT_FORMAT)?.rsplit('.').next()? {
        "MapredParquetInputFormat" | "DeprecatedParquetInputFormat" => Some("parquet"),
        "OrcInputFormat" => Some("orc"),
        _ => None,
    }
}
