//! The writer for programs that have changes of their own.

use std::fmt;

use datafusion::arrow::array::{Int8Array, RecordBatch};
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::catalog::TableProvider;
use flink_casts::type_name;
use flink_sql::ast::{Name, Properties};
use itertools::Itertools;
use paimon_core::stream;
use paimon_core::write::OnNull;

use super::{RowKind, StreamError};
use crate::Result;
use crate::session::{Context, Outcome};
use crate::write::{Mode, Sink, conform};

const POSITION: &str = "paimon-sql.position";

/// Writes to one table and commits again and again, from
/// [`Session::stream_writer`](crate::Session::stream_writer).
///
/// Commits are told apart by user and identifier, as in Java's `StreamTableCommit`. After a write
/// or a commit has failed or been cancelled, open a new writer and go on from its last commit.
/// Dropping the writer drops the rows since the last commit.
pub struct StreamWriter {
    writer: stream::StreamWriter,
    schema: SchemaRef,
    rows: u64,
}

impl StreamWriter {
    pub(crate) async fn open(
        cx: &Context,
        database: &str,
        table: &str,
        user: &str,
    ) -> Result<Self> {
        cx.check_writable()?;
        let mut name = Name::bare(table);
        name.qualifiers.push(database.into());
        let table = cx.load_table(&name, &Properties::new()).await?;
        let sink = Sink::new(table, Mode::Insert, OnNull::Fail)?;
        let request = sink.stream_request(user, &cx.state().runtime_env().memory_pool);
        Ok(Self {
            writer: stream::StreamWriter::open(request).await?,
            schema: sink.schema(),
            rows: 0,
        })
    }

    /// The columns that rows must have, in this order. Another Arrow type for the same SQL type,
    /// such as `Utf8` for `Utf8View`, will do.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The identifier of the user's last commit.
    pub fn last_identifier(&self) -> Option<i64> {
        self.writer.last_commit().map(|it| it.commit_identifier)
    }

    /// The position that the user's last commit was given.
    pub fn last_position(&self) -> Option<&str> {
        self.writer.last_commit()?.property(POSITION)
    }

    /// Takes rows as `INSERT` does.
    pub async fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let rows = self.conform(rows)?;
        self.rows += self.writer.write(&rows, None).await? as u64;
        Ok(())
    }

    /// Takes rows with a kind for each.
    pub async fn write_changes(&mut self, rows: &RecordBatch, kinds: &[RowKind]) -> Result<()> {
        if kinds.len() != rows.num_rows() {
            let (kinds, rows) = (kinds.len(), rows.num_rows());
            return Err(StreamError::Kinds { kinds, rows }.into());
        }
        let kinds = Int8Array::from_iter_values(kinds.iter().map(|kind| kind.stored() as i8));
        let rows = self.conform(rows)?;
        self.rows += self.writer.write(&rows, Some(&kinds)).await? as u64;
        Ok(())
    }

    /// Commits the rows since the last commit, even if there are none, together with the position
    /// in their source.
    ///
    /// If `identifier` is not above the last one, the rows are dropped and the outcome has no count
    /// of rows. It fails if another process has committed as this user since the writer opened.
    pub async fn commit(&mut self, identifier: i64, position: Option<&str>) -> Result<Outcome> {
        let properties = Vec::from_iter(position.map(|position| (POSITION, position)));
        let commit = self.writer.commit(identifier, &properties).await?;
        let rows = std::mem::take(&mut self.rows);
        let outcome = match commit.snapshot {
            Some(_) => Outcome::affected(rows),
            None => Outcome::done(),
        };
        Ok(outcome.with_notes(commit.notes))
    }

    fn conform(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let (given, wanted) = (rows.schema_ref().fields(), self.schema.fields());
        let sql_type = |field: &FieldRef| {
            let plain = flink_casts::types::field_of(field.data_type().clone());
            type_name(&plain)
        };
        let spell = |field: &FieldRef| format!("{} {}", field.name(), sql_type(field));
        if !given.iter().map(spell).eq(wanted.iter().map(spell)) {
            return Err(StreamError::Columns {
                table: self.writer.table().name().clone(),
                given: given.iter().map(spell).join(", "),
                wanted: wanted.iter().map(spell).join(", "),
            }
            .into());
        }
        conform(rows, &self.schema)
    }
}

impl fmt::Debug for StreamWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamWriter").finish_non_exhaustive()
    }
}
