//! A catalog's table of plain files, which the `filesystem` connector reads.

use paimon_format::{Options, TableSchema};

/// The table with the connector's options in place of Paimon's.
pub(super) fn as_connector(mut table: TableSchema) -> TableSchema {
    let format = table.options.get("file.format");
    let format = format.map_or("parquet".into(), |name| name.to_ascii_lowercase());
    let mut options = Options::from_iter([("connector", "filesystem"), ("format", &format)]);
    let is_kept = |key: &str| {
        ["path", "partition.default-name", "metastore.partitions"].contains(&key)
            || key.starts_with(&format!("{format}."))
    };
    options.extend(table.options.drain(..).filter(|(key, _)| is_kept(key)));
    TableSchema { options, ..table }
}
