//! The rows of one catalog. Several catalogs, each with its key, can share a database.
//!
//! MySQL compares names in any case, while folders differ by it. So names are compared again here.

use std::sync::Arc;

use itertools::Itertools;
use paimon_core::catalog::EntryKind;
use paimon_core::{Result, TableName};
use paimon_format::Options;

use super::database::{Database, Statement, statement};
use super::layout::{
    DATABASE_PROPERTIES, MAX_KEY_CHARS, MAX_VALUE_CHARS, REGISTERS, Register, TABLE_PROPERTIES,
};

const IN_DATABASE: &str = "catalog_key = ? AND database_name = ?";

#[derive(Debug)]
pub(super) struct Rows {
    pub database: Arc<Database>,
    pub key: String,
}

pub(super) struct Found {
    pub kind: EntryKind,
    /// As it is stored.
    pub name: TableName,
    pub definition: String,
}

impl Rows {
    /// As in Java, a database exists while any row names it.
    pub(super) async fn databases(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for table in REGISTERS
            .map(|it| it.table)
            .into_iter()
            .chain([DATABASE_PROPERTIES])
        {
            let sql = format!("SELECT DISTINCT database_name FROM {table} WHERE catalog_key = ?");
            let rows = self.database.rows(statement(sql, &[&self.key])).await?;
            names.extend(rows.into_iter().map(|[name]| name));
        }
        Ok(names)
    }

    pub(super) async fn properties(&self, database: &str) -> Result<Options> {
        let columns = "database_name, property_key, property_value";
        let sql = format!("SELECT {columns} FROM {DATABASE_PROPERTIES} WHERE {IN_DATABASE}");
        let rows = self
            .database
            .rows(statement(sql, &[&self.key, database]))
            .await?;
        let rows = rows.into_iter().filter(|[found, _, _]| found == database);
        Ok(rows.map(|[_, key, value]| (key, value)).sorted().collect())
    }

    pub(super) async fn names(&self, register: Register, database: &str) -> Result<Vec<String>> {
        let Register { table, name, .. } = register;
        let sql = format!("SELECT database_name, {name} FROM {table} WHERE {IN_DATABASE}");
        let rows = self
            .database
            .rows(statement(sql, &[&self.key, database]))
            .await?
            .into_iter();
        Ok(rows
            .filter_map(|[found, name]| (found == database).then_some(name))
            .collect())
    }

    pub(super) async fn find(&self, asked: &TableName) -> Result<Option<Found>> {
        for Register {
            kind,
            table,
            name,
            definition,
        } in REGISTERS
        {
            let sql = format!(
                "SELECT database_name, {name}, {definition} FROM {table} WHERE {IN_DATABASE}"
            );
            let query = match kind {
                EntryKind::External => statement(sql, &[&self.key, &asked.database]),
                _ => self.about(format!("{sql} AND {name} = ?"), asked, &[]),
            };
            for [database, name, definition] in self.database.rows(query).await? {
                if database == asked.database && kind.answers_to(&name, &asked.table) {
                    let name = TableName::new(database, name);
                    return Ok(Some(Found {
                        kind,
                        name,
                        definition,
                    }));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn add_property(&self, database: &str, key: &str, value: &str) -> Statement {
        let columns = "catalog_key, database_name, property_key, property_value";
        let sql = format!("INSERT INTO {DATABASE_PROPERTIES} ({columns}) VALUES (?, ?, ?, ?)");
        statement(sql, &[&self.key, database, key, value])
    }

    pub(super) fn delete_property(&self, database: &str, key: &str) -> Statement {
        let sql =
            format!("DELETE FROM {DATABASE_PROPERTIES} WHERE {IN_DATABASE} AND property_key = ?");
        statement(sql, &[&self.key, database, key])
    }

    pub(super) fn add_table(&self, name: &TableName) -> Statement {
        let table = Register::of(EntryKind::Table).table;
        let sql = format!(
            "INSERT INTO {table} (catalog_key, database_name, table_name) VALUES (?, ?, ?)"
        );
        self.about(sql, name, &[])
    }

    pub(super) fn add_definition(
        &self,
        kind: EntryKind,
        entry: &TableName,
        json: &str,
    ) -> Statement {
        let Register {
            table,
            name,
            definition,
            ..
        } = Register::of(kind);
        let columns = format!("catalog_key, database_name, {name}, {definition}");
        self.about(
            format!("INSERT INTO {table} ({columns}) VALUES (?, ?, ?, ?)"),
            entry,
            &[json],
        )
    }

    pub(super) fn delete(&self, kind: EntryKind, entry: &TableName) -> Statement {
        let Register { table, name, .. } = Register::of(kind);
        self.about(
            format!("DELETE FROM {table} WHERE {IN_DATABASE} AND {name} = ?"),
            entry,
            &[],
        )
    }

    pub(super) fn rename(
        &self,
        kind: EntryKind,
        from: &TableName,
        to: &TableName,
    ) -> Vec<Statement> {
        let Register { table, name, .. } = Register::of(kind);
        let update = |table: &str| {
            let sql = format!(
                "UPDATE {table} SET database_name = ?, {name} = ? WHERE {IN_DATABASE} AND {name} = ?"
            );
            statement(
                sql,
                &[
                    &to.database,
                    &to.table,
                    &self.key,
                    &from.database,
                    &from.table,
                ],
            )
        };
        let mut statements = vec![update(table)];
        if kind == EntryKind::Table {
            statements.extend(self.mirror(to, &Options::default()));
            statements.push(update(TABLE_PROPERTIES));
        }
        statements
    }

    /// Replaces the copy of a table's properties, leaving out any that is too long for its column.
    pub(super) fn mirror(&self, name: &TableName, properties: &Options) -> Vec<Statement> {
        let delete =
            format!("DELETE FROM {TABLE_PROPERTIES} WHERE {IN_DATABASE} AND table_name = ?");
        let columns = "catalog_key, database_name, table_name, property_key, property_value";
        let insert = format!("INSERT INTO {TABLE_PROPERTIES} ({columns}) VALUES (?, ?, ?, ?, ?)");
        let rows = properties.iter().filter(|(key, value)| fits(key, value));
        let rows = rows.unique_by(|(key, _)| key.to_lowercase());
        let rows = rows.map(|(key, value)| self.about(insert.clone(), name, &[key, value]));
        std::iter::once(self.about(delete, name, &[]))
            .chain(rows)
            .collect()
    }

    /// A statement whose first values are the catalog's key and the parts of the name.
    fn about(&self, sql: String, name: &TableName, more: &[&str]) -> Statement {
        statement(
            sql,
            &[&[self.key.as_str(), &name.database, &name.table], more].concat(),
        )
    }
}

pub(super) fn fits(key: &str, value: &str) -> bool {
    key.chars().count() <= MAX_KEY_CHARS && value.chars().count() <= MAX_VALUE_CHARS
}
