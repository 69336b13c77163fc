//! Creates a table for an event, and holds one that exists to the settings of its destination.

use paimon_core::catalog::SchemaChange;
use paimon_core::{Table, TableName};
use paimon_format::{Field, TableSchema, TypeKind};

use super::computed::Computed;
use super::destination::ByTable;
use super::{Place, widening};
use crate::error::{BadEvent, Failure};
use crate::{Event, Result};

impl Place {
    pub(super) async fn create(&mut self, name: &TableName, event: &Event<'_>) -> Result<Table> {
        let mut fields = Vec::new();
        for mut need in widening::needs(event, self.fitter(event), |_| None)? {
            fields.push(Field::new(
                0,
                need.column,
                need.kinds.swap_remove(0).nullable(),
            ));
        }
        if fields.is_empty() {
            return Err(BadEvent::NoValues.into());
        }
        for column in self.computed(&name.table, &fields)? {
            fields.push(Field::new(0, column.name, column.kind.nullable()));
        }
        let has = |column: &String| fields.iter().any(|field| field.name == *column);
        let chosen = |keys: &ByTable<Vec<String>>| {
            let settings = keys
                .of(&name.table)
                .map(|(it, named)| (it, self.destination.insists(named)));
            let usable = settings.filter(|(keys, insists)| *insists || keys.iter().all(has));
            usable.last().map(|(keys, insists)| (keys.clone(), insists))
        };
        let partition_keys = chosen(&self.destination.partition_keys)
            .unwrap_or_default()
            .0;
        let primary_keys = match chosen(&self.destination.primary_keys) {
            Some((keys, insists)) if insists || event.key.is_empty() => keys,
            _ => event.key.iter().map(|name| name.to_string()).collect(),
        };
        if let Some(missing) = primary_keys
            .iter()
            .chain(&partition_keys)
            .find(|it| !has(it))
        {
            return Err(BadEvent::NoKeyColumn(missing.clone()).into());
        }
        for field in &mut fields {
            // A key's type can never change, so its length is left open.
            let is_key = primary_keys.contains(&field.name) || partition_keys.contains(&field.name);
            if is_key && field.kind().is_string() {
                field.data_type.kind = TypeKind::STRING;
            }
        }
        if primary_keys.is_empty()
            && event
                .changes
                .iter()
                .any(|it| !matches!(it, crate::Change::Insert(_)))
        {
            return Err(
                BadEvent::Retraction("no primary key is known for it; name one".into()).into(),
            );
        }
        let note = match primary_keys.is_empty() {
            true => format!("created `{name}` without a primary key, so it takes only inserts"),
            false => format!(
                "created `{name}` with the primary key ({})",
                primary_keys.join(", ")
            ),
        };
        if self.catalog.find_database(&name.database).await?.is_none() {
            let created = self
                .catalog
                .create_database(&name.database, Default::default())
                .await;
            // Another job may have been quicker.
            if self.catalog.find_database(&name.database).await?.is_none() {
                created?;
            }
        }
        let definition = TableSchema {
            fields,
            partition_keys,
            primary_keys,
            options: self.destination.options.iter().cloned().collect(),
            ..TableSchema::default()
        };
        let table = self.catalog.create_table(name, definition).await?;
        self.notes.push(note);
        Ok(table)
    }

    /// Refuses other keys than the table has, and gives it the options and computed columns.
    pub(super) async fn adopt(&mut self, table: Table) -> Result<Table> {
        let (name, schema, destination) = (table.name(), table.schema(), &self.destination);
        for (what, wanted, stored) in [
            (
                "primary key",
                &destination.primary_keys,
                &schema.primary_keys,
            ),
            (
                "partition key",
                &destination.partition_keys,
                &schema.partition_keys,
            ),
        ] {
            let wanted = wanted
                .of(&name.table)
                .filter(|(_, named)| destination.insists(*named));
            let is_same = |keys: &[String]| {
                keys.len() == stored.len() && keys.iter().all(|it| stored.contains(it))
            };
            if let Some((wanted, _)) = wanted.last().filter(|(keys, _)| !is_same(keys)) {
                let (table, stored, wanted) = (name.clone(), stored.join(", "), wanted.join(", "));
                return Err(Failure::OtherKey {
                    table,
                    what,
                    stored,
                    wanted,
                }
                .into());
            }
        }
        let mut changes = Vec::new();
        for (key, value) in destination.options.iter().cloned() {
            if schema.options.get(&key) != Some(&value) {
                changes.push(SchemaChange::SetOption { key, value });
            }
        }
        for column in self.computed(&name.table, &schema.fields)? {
            if schema.field(&column.name).is_err() {
                changes.push(SchemaChange::AddColumn {
                    parents: Vec::new(),
                    field: Field::new(0, column.name, column.kind.nullable()),
                    position: None,
                });
            }
        }
        match changes.is_empty() {
            true => Ok(table),
            false => Ok(self.catalog.alter_table(&table, &changes).await?),
        }
    }

    /// The computed columns of a table that has these fields.
    pub(super) fn computed(&self, table: &str, fields: &[Field]) -> Result<Vec<Computed>> {
        let mut columns = Vec::<Computed>::new();
        for ((name, sql), named) in self.destination.computed.of(table) {
            let is_input = |field: &&Field| {
                field.name != *name && columns.iter().all(|it| it.name != field.name)
            };
            let inputs = Vec::from_iter(fields.iter().filter(is_input).cloned());
            let has = |column: &String| inputs.iter().any(|field| field.name == *column);
            if self.destination.insists(named) || self.access.columns_in(sql)?.iter().all(has) {
                let column = Computed::plan(&self.access, name, sql, &inputs)?;
                columns.retain(|other| other.name != *name);
                columns.push(column);
            }
        }
        Ok(columns)
    }
}
