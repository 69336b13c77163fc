//! `INSERT INTO` and `INSERT OVERWRITE`, with their `PARTITION` clause and column list.

use std::slice;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use flink_sql::ast::{CopyTo, Insert, PartitionSpec};
use itertools::Itertools;
use paimon_core::TableName;
use paimon_core::predicate::Predicate;
use paimon_format::{Datum, Field, TableSchema};

use super::Prepared;
use super::assignment::{Columns, assigned};
use crate::catalog::Entry;
use crate::ddl::partition_values;
use crate::session::Context;
use crate::write::{Mode, overwrite};
use crate::{Result, connectors};

pub(super) async fn prepare(cx: &Context, insert: &Insert) -> Result<Prepared> {
    let Insert {
        target,
        partition,
        columns,
        ..
    } = insert;
    let name = cx.catalogs().qualify(&target.name)?;
    let entry = cx.lookup(&name).await?;
    if let Entry::Connector(schema) = &entry {
        let schema = connectors::with_hints(schema, &target.options);
        return into_connector(cx, &name.table_name(), &schema, insert).await;
    }
    let table = cx.table_of(name, entry, &target.options).await?;
    let query = cx.plan_query(&insert.source).await?;
    let values = values(cx, table.schema(), table.name(), partition, columns, query)?;
    let mode = if insert.overwrite {
        let (fields, named) = static_values(cx, table.schema(), partition)?;
        overwrite(&table, Predicate::equals(&fields, &named))?
    } else {
        Mode::Insert
    };
    Prepared::new(cx, table, mode, values)
}

async fn into_connector(
    cx: &Context,
    name: &TableName,
    schema: &TableSchema,
    insert: &Insert,
) -> Result<Prepared> {
    let query = cx.plan_query(&insert.source).await?;
    let rows = values(cx, schema, name, &insert.partition, &insert.columns, query)?;
    let (fields, named) = static_values(cx, schema, &insert.partition)?;
    let named = schema.partition_keys.iter().filter_map(|key| {
        named
            .get(fields.iter().position(|field| field.name == *key)?)
            .cloned()
    });
    let sink = connectors::sink(cx, schema, &named.collect_vec())?;
    let operation = match insert.overwrite {
        true => InsertOp::Overwrite,
        false => InsertOp::Append,
    };
    Prepared::for_provider(name.to_string(), sink, operation, rows)
}

/// `COPY … TO` inserts into a table of files that has the query's columns.
pub(super) async fn prepare_copy(cx: &Context, copy: &CopyTo) -> Result<Prepared> {
    let query = cx.plan_query(&copy.source).await?;
    let (schema, sink) = connectors::copy_target(cx, copy, query.schema().fields())?;
    let name = TableName::new("", &copy.path);
    let rows = values(cx, &schema, &name, &Vec::new(), &[], query)?;
    Prepared::for_provider(copy.path.clone(), sink, InsertOp::Append, rows)
}

/// The query's rows as rows of the table, with the values of the `PARTITION` clause.
pub(super) fn values(
    cx: &Context,
    schema: &TableSchema,
    table: &TableName,
    partition: &PartitionSpec,
    listed: &[String],
    query: LogicalPlan,
) -> Result<LogicalPlan> {
    let columns = Columns { table, schema };
    let (fields, named) = static_values(cx, schema, partition)?;
    let taken: Vec<_> = fields
        .iter()
        .map(|it| columns.position(&it.name))
        .try_collect()?;
    let sources = columns.sources(listed, &taken, query.schema().fields().len())?;
    let mut values = Vec::new();
    for (column, source) in schema.fields.iter().zip(sources) {
        let value = match fields
            .iter()
            .zip(&named)
            .find(|(field, _)| *field == column)
        {
            Some((_, value)) => literal(value, column)?,
            None => assigned(cx, query.schema(), source, column)?,
        };
        values.push(value.alias(&column.name));
    }
    Ok(LogicalPlanBuilder::from(query).project(values)?.build()?)
}

/// A partition column that the clause only names takes its values from the query.
fn static_values(
    cx: &Context,
    schema: &TableSchema,
    clause: &PartitionSpec,
) -> Result<(Vec<Field>, Vec<Datum>)> {
    let mut clause = clause.clone();
    clause.retain(|part| part.value.is_some() || !schema.partition_keys.contains(&part.column));
    partition_values(cx, schema, &clause)
}

pub(super) fn literal(value: &Datum, column: &Field) -> Result<Expr> {
    let value = Datum::to_array(slice::from_ref(value), &column.data_type)?;
    Ok(lit(ScalarValue::try_from_array(&value, 0)?))
}
