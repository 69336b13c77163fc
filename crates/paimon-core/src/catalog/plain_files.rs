//! Tables that are only a folder of files, with no snapshots.

use paimon_format::{FormatError, Options, TableSchema};

use super::{CatalogError, first_schema};
use crate::Result;

const FORMATS: [&str; 5] = ["parquet", "orc", "csv", "json", "avro"];
/// With these, the folders' names are not what says which partitions there are.
const UNSUPPORTED: [&str; 2] = [
    "metastore.partitioned-table",
    "format-table.partition-path-only-value",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilesKind {
    /// A format table, whose files hold its rows.
    Format,
    /// An object table, which has a row for each file.
    Object,
}

impl FilesKind {
    /// What a table's `type` option says. `None` for any other kind of table.
    pub fn of(options: &Options) -> Option<Self> {
        match options.get("type")?.trim().to_ascii_lowercase().as_str() {
            "format-table" => Some(Self::Format),
            "object-table" => Some(Self::Object),
            _ => None,
        }
    }

    /// Checks a new table's definition, and numbers its fields.
    pub fn first_schema(self, mut schema: TableSchema) -> Result<TableSchema> {
        let refuse = |reason: &str| Err(CatalogError::Unsupported(reason.into()).into());
        if schema.has_primary_key() || schema.options.contains_key("primary-key") {
            return refuse("a table of plain files has no primary key; leave it out");
        }
        Self::check_options(&schema.options)?;
        if self == Self::Object {
            return match schema.fields.is_empty() && schema.partition_keys.is_empty() {
                true => Ok(schema),
                false => refuse("an object table's columns are fixed; leave the columns out"),
            };
        }
        // The rules for Paimon's options don't hold for these.
        let options = std::mem::take(&mut schema.options);
        Ok(TableSchema {
            options,
            ..first_schema(schema)?
        })
    }

    /// Fails on an option with which we would misread the files.
    pub fn check_options(options: &Options) -> Result<()> {
        for key in UNSUPPORTED {
            if options.read_key(key)? == Some(true) {
                return Err(crate::OptionError::Unsupported(format!("'{key}' = 'true'")).into());
            }
        }
        match options.get("file.format") {
            Some(format) if !FORMATS.contains(&format.to_ascii_lowercase().as_str()) => {
                let (key, value, expected) =
                    ("file.format".into(), format.clone(), FORMATS.join(", "));
                Err(FormatError::InvalidOption {
                    key,
                    value,
                    expected,
                }
                .into())
            }
            _ => Ok(()),
        }
    }
}
