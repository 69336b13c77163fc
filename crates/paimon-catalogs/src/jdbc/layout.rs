//! The tables in which a JDBC catalog is kept. All but [`EXTERNAL_TABLES`] are Java's.

use paimon_core::catalog::EntryKind;

use super::address::Dialect;

pub(super) const TABLES: &str = "paimon_tables";
pub(super) const VIEWS: &str = "paimon_views";
pub(super) const EXTERNAL_TABLES: &str = "paimon_sql_external_tables";
pub(super) const DATABASE_PROPERTIES: &str = "paimon_database_properties";
/// A copy of each table's options for those who query the database. No catalog reads it.
pub(super) const TABLE_PROPERTIES: &str = "paimon_table_properties";
pub(super) const LOCKS: &str = "paimon_distributed_locks";

pub(super) const MAX_KEY_CHARS: usize = 255;
pub(super) const MAX_VALUE_CHARS: usize = 1000;

/// Where the entries of one kind are listed.
#[derive(Clone, Copy)]
pub(super) struct Register {
    pub kind: EntryKind,
    pub table: &'static str,
    pub name: &'static str,
    /// The column of the entry's JSON. A table's definition is in its folder instead.
    pub definition: &'static str,
}

/// If a name is in several, the first wins.
pub(super) const REGISTERS: [Register; 3] = [
    Register::of(EntryKind::Table),
    Register::of(EntryKind::View),
    Register::of(EntryKind::External),
];

impl Register {
    pub(super) const fn of(kind: EntryKind) -> Self {
        let (table, name, definition) = match kind {
            EntryKind::View => (VIEWS, "view_name", "view_schema"),
            EntryKind::External => (EXTERNAL_TABLES, "table_name", "definition"),
            _ => (TABLES, "table_name", "table_name"),
        };
        Self {
            kind,
            table,
            name,
            definition,
        }
    }
}

/// Each table, and the statement that makes it.
pub(super) fn definitions(dialect: Dialect, lock_id_length: u32) -> [(&'static str, String); 6] {
    let name = "VARCHAR(255) NOT NULL";
    let database = format!("catalog_key {name}, database_name {name}");
    let property = format!("property_key {name}, property_value VARCHAR({MAX_VALUE_CHARS})");
    let entry_key = |column| format!("PRIMARY KEY (catalog_key, database_name, {column})");
    // Four whole columns of four-byte characters are more than MySQL can index.
    let property_key = match dialect {
        Dialect::MySql => "catalog_key(64), database_name(230), table_name(230), property_key(240)",
        _ => "catalog_key, database_name, table_name, property_key",
    };
    let (by_table, by_view) = (entry_key("table_name"), entry_key("view_name"));
    let columns = [
        (TABLES, format!("{database}, table_name {name}, {by_table}")),
        (
            VIEWS,
            format!("{database}, view_name {name}, view_schema TEXT NOT NULL, {by_view}"),
        ),
        (
            EXTERNAL_TABLES,
            format!("{database}, table_name {name}, definition TEXT NOT NULL, {by_table}"),
        ),
        (
            DATABASE_PROPERTIES,
            format!("{database}, {property}, {}", entry_key("property_key")),
        ),
        (
            TABLE_PROPERTIES,
            format!("{database}, table_name {name}, {property}, PRIMARY KEY ({property_key})"),
        ),
        (
            LOCKS,
            format!(
                "lock_id VARCHAR({lock_id_length}) NOT NULL, \
                 acquired_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL, \
                 expire_time_seconds BIGINT DEFAULT 0 NOT NULL, PRIMARY KEY (lock_id)"
            ),
        ),
    ];
    columns.map(|(table, columns)| (table, format!("CREATE TABLE {table} ({columns})")))
}
