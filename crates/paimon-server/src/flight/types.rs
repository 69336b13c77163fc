//! Arrow has several types for each of SQL's. Clients get the one that all of them can read, and
//! may send any.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_flight::{IpcMessage, SchemaAsIpc};
use flink_casts::{SQL_TYPE, type_name};
use paimon_datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use paimon_datafusion::arrow::compute::{CastOptions, cast_with_options};
use paimon_datafusion::arrow::datatypes::{
    DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit,
};
use paimon_datafusion::arrow::error::ArrowError;
use paimon_datafusion::arrow::ipc::writer::IpcWriteOptions;
use prost::bytes::Bytes;

/// The field metadata from which JDBC and ODBC take a column's type and comment.
const TYPE_NAME: &str = "ARROW:FLIGHT:SQL:TYPE_NAME";
const REMARKS: &str = "ARROW:FLIGHT:SQL:REMARKS";

struct Spelling {
    scalar: fn(&DataType) -> DataType,
    /// The names of a list's and a map's child.
    element: &'static str,
    entries: &'static str,
}

const OF_CLIENTS: Spelling = Spelling {
    scalar: for_clients,
    element: "item",
    entries: "entries",
};
const OF_ENGINE: Spelling = Spelling {
    scalar: for_engine,
    element: "element",
    entries: "key_value",
};

fn for_clients(scalar: &DataType) -> DataType {
    use DataType::*;
    match scalar {
        Utf8View | LargeUtf8 => Utf8,
        BinaryView | LargeBinary => Binary,
        Interval(_) => Interval(IntervalUnit::MonthDayNano),
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        other => other.clone(),
    }
}

fn for_engine(scalar: &DataType) -> DataType {
    use DataType::*;
    match scalar {
        Utf8 | LargeUtf8 => Utf8View,
        BinaryView | LargeBinary | FixedSizeBinary(_) => Binary,
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Float16 => Float32,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        Decimal256(precision @ ..=38, scale) => Decimal128(*precision, *scale),
        Date64 => Date32,
        Time32(_) | Time64(_) => Time32(TimeUnit::Millisecond),
        Timestamp(unit, Some(_)) => Timestamp(*unit, Some("UTC".into())),
        Duration(_) | Interval(IntervalUnit::DayTime) => Interval(IntervalUnit::MonthDayNano),
        other => other.clone(),
    }
}

impl Spelling {
    /// It is nullable, and of its metadata keeps only the SQL type.
    fn field(&self, field: &Field, name: &str) -> Field {
        let declared = field.metadata().get(SQL_TYPE);
        let metadata = declared.map(|text| (SQL_TYPE.to_owned(), text.clone()));
        Field::new(name, self.data_type(field.data_type()), true)
            .with_metadata(HashMap::from_iter(metadata))
    }

    fn data_type(&self, data_type: &DataType) -> DataType {
        if let Some(element) = flink_casts::types::element(data_type) {
            return DataType::List(self.field(element, self.element).into());
        }
        match (data_type, flink_casts::types::map_parts(data_type)) {
            (DataType::Map(_, is_sorted), Some((key, value))) => {
                let key = self.field(key, "key").with_nullable(false);
                let pair = vec![key, self.field(value, "value")];
                let entries = Field::new_struct(self.entries, pair, false);
                DataType::Map(entries.into(), *is_sorted)
            }
            (DataType::Struct(fields), _) => {
                DataType::Struct(fields.iter().map(|it| self.field(it, it.name())).collect())
            }
            (DataType::Dictionary(_, values), _) => self.data_type(values),
            (DataType::RunEndEncoded(_, values), _) => self.data_type(values.data_type()),
            (scalar, _) => (self.scalar)(scalar),
        }
    }
}

fn column(field: &Field) -> Field {
    let mut column = OF_CLIENTS.field(field, field.name());
    (column.metadata_mut()).insert(TYPE_NAME.into(), type_name(field));
    column
}

/// A result's columns. All are nullable, since a plan may be wrong about that.
pub(super) fn outgoing(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| column(field));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

pub(super) fn of_table(fields: &[paimon_format::Field]) -> Schema {
    let fields = fields.iter().map(|field| {
        let mut column = column(&field.to_arrow()).with_nullable(field.data_type.nullable);
        let comment = field
            .description
            .clone()
            .map(|text| (REMARKS.to_owned(), text));
        column.metadata_mut().extend(comment);
        column
    });
    Schema::new(Vec::from_iter(fields))
}

pub(super) fn incoming(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter();
    let fields = fields.map(|it| {
        OF_ENGINE
            .field(it, it.name())
            .with_nullable(it.is_nullable())
    });
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

/// A value that does not fit is an error.
pub(super) fn converted(
    batch: &RecordBatch,
    schema: &SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let checked = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, to)| cast_with_options(column, to.data_type(), &checked));
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &rows)
}

pub(super) fn encoded(schema: &Schema) -> Result<Bytes, ArrowError> {
    let message: IpcMessage = SchemaAsIpc::new(schema, &IpcWriteOptions::default()).try_into()?;
    Ok(message.0)
}
