//! The system tables that list metadata, such as `t$snapshots` and `sys.all_table_options`.
//!
//! Columns and spellings are those of Java Paimon 1.2. The system tables that hold a table's own
//! rows, such as `t$audit_log`, are [layouts](crate::read::Layout) of a read.

mod definition;
mod files;
mod global;
mod history;
mod metrics;
mod objects;
mod text;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::json::{ReaderBuilder, StructMode};
use flink_casts::Zone;
use futures::future::BoxFuture;
use paimon_format::{DataType, Field, TypeKind, arrow_schema};
use serde_json::Value;

pub use self::objects::OBJECTS;
use crate::catalog::Catalog;
use crate::{Result, Table};

pub const OF_TABLE: &[Listing<Table>] = &[
    definition::AGGREGATION_FIELDS,
    history::BRANCHES,
    files::BUCKETS,
    history::CONSUMERS,
    files::FILES,
    files::MANIFESTS,
    metrics::OF_ONE,
    definition::OPTIONS,
    files::PARTITIONS,
    definition::SCHEMAS,
    history::SNAPSHOTS,
    history::STATISTICS,
    files::TABLE_INDEXES,
    history::TAGS,
];

/// The tables of the `sys` database.
pub const OF_CATALOG: &[Listing<Arc<dyn Catalog>>] = &[
    global::ALL_TABLE_OPTIONS,
    global::CATALOG_OPTIONS,
    metrics::OF_ALL,
    global::PARTITIONS,
    global::TABLES,
];

/// One JSON array a row, with timestamps in milliseconds.
type Rows = Vec<Value>;

/// A system table about a `T`.
#[derive(Debug)]
pub struct Listing<T> {
    pub name: &'static str,
    columns: fn() -> Vec<(&'static str, DataType)>,
    rows: for<'a> fn(&'a T, Zone) -> BoxFuture<'a, Result<Rows>>,
}

impl<T> Listing<T> {
    pub fn schema(&self) -> SchemaRef {
        arrow_schema(&fields((self.columns)()))
    }

    /// Times are shown in `zone`.
    pub async fn read(&self, subject: &T, zone: Zone) -> Result<RecordBatch> {
        let rows = (self.rows)(subject, zone).await?;
        let mut decoder = ReaderBuilder::new(self.schema())
            .with_struct_mode(StructMode::ListOnly)
            .with_batch_size(rows.len().max(1))
            .build_decoder()?;
        decoder.serialize(&rows)?;
        let batch = decoder.flush()?;
        Ok(batch.unwrap_or_else(|| RecordBatch::new_empty(self.schema())))
    }
}

fn fields(columns: Vec<(&'static str, DataType)>) -> Vec<Field> {
    let field = |(id, (name, data_type))| Field::new(id, name, data_type);
    (0..).zip(columns).map(field).collect()
}

const STRING: TypeKind = TypeKind::STRING;
const INT: TypeKind = TypeKind::Int;
const BIGINT: TypeKind = TypeKind::BigInt;
const BOOLEAN: TypeKind = TypeKind::Boolean;
const TIMESTAMP: TypeKind = TypeKind::Timestamp(3);

/// Declares columns as `name: TYPE`, with `=> null` after those that may be null.
macro_rules! columns {
    ($($name:ident: $kind:expr $(=> $null:ident)?),* $(,)?) => {
        || vec![$((
            stringify!($name),
            paimon_format::DataType { kind: $kind, nullable: !stringify!($($null)?).is_empty() },
        )),*]
    };
}
use columns;
