//! A catalog's tables of plain files. The `filesystem` connector reads those that hold rows.

use paimon_core::catalog::{Catalog, FilesKind};
use paimon_format::{Options, TableSchema};

use super::{Entry, FullName, is_column_option};
use crate::Result;
use crate::scan::open_objects;

/// The connector's key for one of Paimon's CSV options, Paimon's keys, and Paimon's default.
const CSV: [(&str, &[&str], &str); 5] = [
    (
        "csv.escape-character",
        &["csv.escape-character", "escape"],
        "\\",
    ),
    (
        "csv.field-delimiter",
        &["csv.field-delimiter", "field-delimiter", "seq", "delimiter"],
        ",",
    ),
    (
        "csv.header",
        &["csv.include-header", "header", "csv.header"],
        "false",
    ),
    ("csv.null-literal", &["csv.null-literal", "nullvalue"], ""),
    (
        "csv.quote-character",
        &["csv.quote-character", "quote"],
        "\"",
    ),
];
/// Values of Paimon's options that say what the connector does anyway.
const IMPLIED: [(&str, &str); 3] = [
    ("csv.line-delimiter", "\n"),
    ("csv.mode", "failfast"),
    ("json.line-delimiter", "\n"),
];

pub(super) fn open(catalog: &dyn Catalog, name: &FullName, table: TableSchema) -> Result<Entry> {
    if FilesKind::of(&table.options) == Some(FilesKind::Object) {
        let folder = catalog.environment().locate(&path(name, &table))?;
        return Ok(Entry::Provider(open_objects(folder)));
    }
    Ok(Entry::Connector(as_connector(name, table).into()))
}

/// Where the catalog manages the folder, the files are reached through it, with its permissions.
fn path(name: &FullName, table: &TableSchema) -> String {
    let virtual_path = || {
        format!(
            "{}/{}/{}",
            super::pvfs::root(&name.catalog),
            name.database,
            name.object
        )
    };
    table
        .options
        .get("path")
        .cloned()
        .unwrap_or_else(virtual_path)
}

/// The table with the connector's options in place of Paimon's.
pub(crate) fn as_connector(name: &FullName, mut table: TableSchema) -> TableSchema {
    let format = table.options.get("file.format");
    let format = format.map_or("parquet".into(), |name| name.to_ascii_lowercase());
    let mut options = Options::from_iter([("connector", "filesystem"), ("format", &format)]);
    options.set("path", path(name, &table));
    if format == "csv" {
        for (ours, theirs, default) in CSV {
            let given = Vec::from_iter(
                theirs
                    .iter()
                    .filter_map(|key| table.options.shift_remove(*key)),
            );
            options.set(ours, given.first().map_or(default, String::as_str));
        }
    }
    let is_kept = |key: &str, value: &str| {
        let is_implied = IMPLIED.contains(&(key, value.to_ascii_lowercase().as_str()));
        ["partition.default-name", "metastore.partitions"].contains(&key)
            || is_column_option(key)
            || (key.starts_with(&format!("{format}.")) && !is_implied)
    };
    options.extend(
        table
            .options
            .drain(..)
            .filter(|(key, value)| is_kept(key, value)),
    );
    TableSchema { options, ..table }
}
