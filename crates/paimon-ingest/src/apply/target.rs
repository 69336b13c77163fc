//! One table that events are applied to: its pending rows, its schema's changes and its commits.

use std::sync::Arc;

use arrow::array::RecordBatch;
use flink_sql::quote_identifier;
use paimon_core::catalog::{self, SchemaChange};
use paimon_core::stream::{StreamRequest, StreamWriter};
use paimon_core::write::OnNull;
use paimon_core::{Table, TableName};
use paimon_format::options::BUCKET_KEY;
use paimon_format::{Field, RowKind, TypeKind};

use super::Place;
use super::buffer::Buffer;
use super::checkpoint::{Checkpoint, PROPERTY};
use super::computed::{Computed, nullable_schema};
use super::layout::{Layout, Unstaged, Untyped};
use super::widening::{self, Need};
use crate::error::BadEvent;
use crate::{Event, Position, Result, Types};

pub struct Target {
    writer: StreamWriter,
    shape: Shape,
    pub untyped: Untyped,
    /// The events that the table's last commit holds.
    pub applied: Position,
    pub has_pending: bool,
}

/// All that depends on the table's schema.
struct Shape {
    computed: Vec<Computed>,
    layout: Layout,
    buffer: Buffer,
    /// The declared types that the schema is known to allow for.
    allowed: Option<Types>,
}

impl Shape {
    fn new(place: &Place, table: &Table) -> Result<Self> {
        let computed = place.computed(&table.name().table, &table.schema().fields)?;
        let layout = Layout::new(table, &computed)?;
        Ok(Self {
            buffer: Buffer::new(nullable_schema(layout.inputs.values().map(|it| &it.field))),
            computed,
            layout,
            allowed: None,
        })
    }
}

impl Target {
    pub async fn open(place: &Place, table: Table) -> Result<Self> {
        let table = place.access.with_options(&place.catalog_name, &table)?;
        let request = StreamRequest {
            table: table.clone(),
            user: place.user.clone(),
            on_null: OnNull::Fail,
            budget: place.access.budget(),
        };
        let writer = StreamWriter::open(request).await?;
        Ok(Self {
            applied: Checkpoint::of(table.name(), writer.last_commit())?.applied(),
            shape: Shape::new(place, &table)?,
            writer,
            untyped: Untyped::new(),
            has_pending: false,
        })
    }

    pub fn table(&self) -> &Table {
        self.writer.table()
    }

    /// Takes all of the event, unless the schema must change first. Then it tells how.
    pub fn take(&mut self, place: &Place, event: &Event<'_>) -> Result<Vec<Need>> {
        let is_allowed = |types: &Types| {
            let allowed = self.shape.allowed.as_ref();
            allowed.is_some_and(|allowed| Arc::ptr_eq(&allowed.0, &types.0))
        };
        if !event.types.as_ref().is_none_or(is_allowed) {
            let needs = self.needs(place, event)?;
            if !needs.is_empty() {
                return Ok(needs);
            }
            self.shape.allowed.clone_from(&event.types);
        }
        match self
            .shape
            .layout
            .stage(event, place.fitter(event), &mut self.untyped)
        {
            Ok(rows) => {
                rows.iter()
                    .for_each(|(kind, cells)| self.shape.buffer.push(*kind, cells));
                self.has_pending = true;
                Ok(Vec::new())
            }
            Err(Unstaged::Bad(cause)) => Err(cause.into()),
            Err(Unstaged::Schema) => match self.needs(place, event)? {
                // Only the last value of a name is looked at there.
                needs if needs.is_empty() => Err(BadEvent::RepeatedColumn.into()),
                needs => Ok(needs),
            },
        }
    }

    fn needs(&self, place: &Place, event: &Event<'_>) -> Result<Vec<Need>> {
        let schema = self.table().schema();
        let bucket_key = schema.options.read(&BUCKET_KEY)?;
        let keys = [&schema.primary_keys, &schema.partition_keys, &bucket_key];
        let needs = widening::needs(event, place.fitter(event), |column| {
            let field = &self.shape.layout.inputs.get(column)?.field;
            Some((field.kind(), keys.iter().any(|it| it.contains(&field.name))))
        })?;
        let mut computed = self.shape.computed.iter().map(|it| &it.name);
        match computed.find(|name| needs.iter().any(|need| need.column == **name)) {
            Some(name) => Err(BadEvent::Computed(name.clone()).into()),
            None => Ok(needs),
        }
    }

    /// Alters the table. No rows may be pending.
    pub async fn evolve(&mut self, place: &mut Place, needs: Vec<Need>) -> Result<()> {
        if self.refresh(place).await? {
            return Ok(());
        }
        let (table, mut changes, mut notes) = (self.table().clone(), Vec::new(), Vec::new());
        for mut need in needs {
            let (name, column) = (table.name(), need.column.clone());
            let Ok(old) = table.schema().field(&column) else {
                let kind = need.kinds.swap_remove(0);
                notes.push(format!("added `{column}` {kind} to `{name}`"));
                changes.push(SchemaChange::AddColumn {
                    parents: Vec::new(),
                    position: self.place_of(&column),
                    field: Field::new(0, column, kind.nullable()),
                });
                continue;
            };
            let mut to = old.data_type.clone();
            to.kind = first_harmless(place, name, old, need).await?;
            notes.push(format!(
                "widened `{column}` of `{name}` from {} to {}",
                old.kind(),
                to.kind
            ));
            changes.push(SchemaChange::SetType {
                path: vec![column],
                to,
            });
        }
        match place.catalog.alter_table(&table, &changes).await {
            Ok(altered) => self.use_table(place, &altered)?,
            // Another job may have made the same change.
            Err(_) if self.refresh(place).await? => return Ok(()),
            Err(paimon_core::Error::Schema(cause)) => return Err(BadEvent::Schema(cause).into()),
            Err(error) => return Err(error.into()),
        }
        place.notes.extend(notes);
        Ok(())
    }

    /// A column that began as NULL goes where events have it. Others go last.
    fn place_of(&self, column: &str) -> Option<catalog::Position> {
        let mut previous = self.untyped.get(column)?;
        while let Some(name) = previous {
            match self.untyped.get(name) {
                Some(earlier) => previous = earlier,
                None => return Some(catalog::Position::After(name.clone())),
            }
        }
        Some(catalog::Position::First)
    }

    /// Takes in what others have altered, and tells if they had. No rows may be pending.
    pub async fn refresh(&mut self, place: &Place) -> Result<bool> {
        let latest = place.catalog.table(self.table().name()).await?;
        let has_changed = latest.schema() != self.table().schema();
        if has_changed {
            self.use_table(place, &latest)?;
        }
        Ok(has_changed)
    }

    fn use_table(&mut self, place: &Place, table: &Table) -> Result<()> {
        let table = place.access.with_options(&place.catalog_name, table)?;
        self.shape = Shape::new(place, &table)?;
        self.untyped
            .retain(|name, _| table.schema().field(name).is_err());
        Ok(self.writer.use_table(table)?)
    }

    pub fn is_full(&self) -> bool {
        self.shape.buffer.is_full()
    }

    /// Hands the gathered rows to the writer.
    pub async fn flush(&mut self, place: &Place) -> Result<()> {
        if self.shape.buffer.is_empty() {
            return Ok(());
        }
        let (inputs, kinds) = self.shape.buffer.take()?;
        let (fields, mut given) = (&self.table().schema().fields, inputs.columns().iter());
        let mut columns = Vec::new();
        for field in fields {
            match self.shape.computed.iter().find(|it| it.name == field.name) {
                Some(computed) => columns.push(computed.evaluate(&place.access, &inputs, field)?),
                None => columns.extend(given.next().cloned()),
            }
        }
        let batch = RecordBatch::try_new(nullable_schema(fields), columns)?;
        // Plain inserts leave the kinds to the table's `rowkind.field`.
        let are_inserts = kinds
            .values()
            .iter()
            .all(|kind| *kind == RowKind::Insert as i8);
        self.writer
            .write(&batch, (!are_inserts).then_some(&kinds))
            .await?;
        Ok(())
    }

    /// Commits the pending rows as the table's share of the events up to `seen`, or with
    /// `truncates` an empty table. All tables have those up to `complete`.
    pub async fn commit(
        &mut self,
        place: &mut Place,
        seen: &Position,
        complete: &Position,
        truncates: bool,
    ) -> Result<()> {
        self.flush(place).await?;
        self.applied.merge(seen);
        let checkpoint = Checkpoint::to_json(&self.applied, complete, place.scope)?;
        let properties = [(PROPERTY, checkpoint.as_str())];
        let properties = &properties[..usize::from(place.user.is_some())];
        let identifier = self.writer.next_identifier();
        let committed = match truncates {
            true => self.writer.truncate(identifier, properties).await?,
            false => self.writer.commit(identifier, properties).await?,
        };
        self.has_pending = false;
        place.notes.extend(committed.notes);
        place.commits += 1;
        Ok(())
    }

    pub async fn abort(&mut self) {
        self.writer.abort().await;
    }
}

/// The first of the types that leaves each stored value of the column as it is.
async fn first_harmless(
    place: &Place,
    name: &TableName,
    old: &Field,
    need: Need,
) -> Result<TypeKind> {
    let column = quote_identifier(&old.name);
    let table = [&place.catalog_name, &name.database, &name.table].map(|it| quote_identifier(it));
    for new in need.kinds {
        let changed = format!(
            "SELECT 1 FROM {} WHERE CAST(CAST({column} AS {new}) AS {}) IS DISTINCT FROM {column} LIMIT 1",
            table.join("."),
            old.kind(),
        );
        if widening::keeps_values(old.kind(), &new) || !place.access.has_rows(&changed).await? {
            return Ok(new);
        }
    }
    Err(need.refusal.unwrap_or(BadEvent::RepeatedColumn).into())
}
