//! SHOW, ADD and DROP for partitions.
//!
//! A partition exists exactly while the latest snapshot has files in it, so there is never one to
//! add. Only a metastore's copy of the list may need repair.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use flink_casts::types::field_of;
use flink_sql::ast::{Expr, Name, PartitionSpec};
use itertools::Itertools;
use paimon_core::Table;
use paimon_core::catalog::LISTED_PARTITIONS;
use paimon_core::commit::{Commit, Overwrite};
use paimon_core::predicate::Predicate;
use paimon_core::scan::live_partitions;
use paimon_format::options::PARTITION_DEFAULT_NAME;
use paimon_format::{Datum, Field, FormatError, TableSchema, TypeKind};

use super::columns::{cast, constant, text_of};
use super::error::DdlError;
use crate::Result;
use crate::catalog::{Entry, FullName};
use crate::session::Context;

pub(super) async fn names(cx: &Context, name: &Name, spec: &PartitionSpec) -> Result<Vec<String>> {
    let table = partitioned_table(cx, &cx.catalogs().qualify(name)?).await?;
    let partitions = live_partitions(&table, &matching_partitions(cx, &table, spec)?).await?;
    let names = partitions
        .iter()
        .map(|partition| table.partition_name(partition));
    Ok(names.process_results(|names| names.sorted().collect())?)
}

pub(super) async fn add(
    cx: &Context,
    name: &FullName,
    specs: &[PartitionSpec],
    if_not_exists: bool,
) -> Result<()> {
    if !is_paimon(cx, name).await? {
        return Ok(());
    }
    let table = partitioned_table(cx, name).await?;
    // Hive's users add the partitions that an external table already has, to make them known.
    let may_exist = if_not_exists || cx.catalogs().is_external(name).await?;
    for spec in specs {
        let predicate = matching_partitions(cx, &table, spec)?;
        if !may_exist && !live_partitions(&table, &predicate).await?.is_empty() {
            return Err(DdlError::PartitionExists(spelled(spec)).into());
        }
    }
    cx.note("there is nothing to add: a Paimon table has a partition as soon as it has rows in it");
    Ok(())
}

/// Drops all the partitions in one commit, which changes only metadata.
pub(super) async fn remove(
    cx: &Context,
    name: &FullName,
    specs: &[PartitionSpec],
    if_exists: bool,
) -> Result<()> {
    let table = partitioned_table(cx, name).await?;
    let mut dropped = Vec::new();
    for spec in specs {
        let predicate = matching_partitions(cx, &table, spec)?;
        if !live_partitions(&table, &predicate).await?.is_empty() {
            dropped.push(predicate);
        } else if !if_exists {
            return Err(DdlError::UnknownPartition(spelled(spec)).into());
        }
    }
    if dropped.is_empty() {
        return Ok(());
    }
    let commit = Commit::new(&table, None).overwrite(Overwrite::Matching(Predicate::any(dropped)));
    cx.after_commit(&table, commit.publish(&[]).await?.snapshot)
        .await;
    Ok(())
}

pub(super) async fn repair(cx: &Context, name: &Name) -> Result<()> {
    let name = cx.catalogs().qualify(name)?;
    if is_paimon(cx, &name).await? {
        let table = cx.load_table(&name.to_name(), &Vec::new()).await?;
        let catalog = cx.catalogs().catalog(&name.catalog).await?;
        if !catalog.repair(&table).await? {
            cx.note("there is nothing to repair: a Paimon table always knows its partitions");
        }
    }
    Ok(())
}

async fn is_paimon(cx: &Context, name: &FullName) -> Result<bool> {
    let Entry::Connector(schema) = cx.lookup(name).await? else {
        return Ok(true);
    };
    if schema.options.contains_key(LISTED_PARTITIONS) {
        let reason = "the metastore lists this table's partitions; change them with Hive";
        return Err(DdlError::Refused(reason).into());
    }
    cx.note("there is nothing to do: each query finds this table's partitions anew");
    Ok(false)
}

async fn partitioned_table(cx: &Context, name: &FullName) -> Result<Table> {
    let table = cx.load_table(&name.to_name(), &Vec::new()).await?;
    if table.schema().partition_keys.is_empty() {
        return Err(DdlError::NotPartitioned(name.clone()).into());
    }
    Ok(table)
}

/// The partitions that have the given values. As in Java, a DATE may be given as `SHOW PARTITIONS`
/// spells it: in days since 1970.
pub(crate) fn matching_partitions(
    cx: &Context,
    table: &Table,
    spec: &PartitionSpec,
) -> Result<Predicate> {
    let mut schema = TableSchema::clone(table.schema());
    for part in spec {
        let is_number = |value: &Expr| value.to_string().trim_matches('\'').parse::<i32>().is_ok();
        let field = schema.fields.iter_mut().find(|it| it.name == part.column);
        if let Some(field) = field
            && *field.kind() == TypeKind::Date
            && part.value.as_ref().is_some_and(is_number)
        {
            field.data_type.kind = TypeKind::Int;
        }
    }
    let (fields, values) = partition_values(cx, &schema, spec)?;
    let fields = table
        .schema()
        .fields_named(fields.iter().map(|field| &field.name))?;
    Ok(Predicate::equals(&fields, &values))
}

/// The columns of a `PARTITION` clause and their values. The default partition's name is NULL.
pub(crate) fn partition_values(
    cx: &Context,
    schema: &TableSchema,
    spec: &PartitionSpec,
) -> Result<(Vec<Field>, Vec<Datum>)> {
    let (mut fields, mut values) = (Vec::new(), Vec::new());
    let default_name = schema.options.read(&PARTITION_DEFAULT_NAME)?;
    for part in spec {
        if !schema.partition_keys.contains(&part.column) {
            let (name, keys) = (part.column.clone(), schema.partition_keys.clone());
            return Err(DdlError::NotPartitionColumn { name, keys }.into());
        }
        let no_value = || DdlError::column(&part.column, "needs a value here");
        let (value, from) = constant(cx, part.value.as_ref().ok_or_else(no_value)?)?;
        let field = schema.field(&part.column)?;
        let is_null = value.is_null() || value.try_as_str() == Some(Some(&default_name));
        values.push(match is_null {
            true => Datum::Null,
            false => exactly(cx, &text_of(cx, &value, &from)?, field)?,
        });
        fields.push(field.clone());
    }
    Ok((fields, values))
}

/// A cast that wrapped, rounded or cut the value would name another partition.
fn exactly(cx: &Context, text: &str, field: &Field) -> Result<Datum> {
    let column = field.to_arrow();
    let value = cast(
        cx,
        &ScalarValue::new_utf8view(text),
        &field_of(DataType::Utf8View),
        &column,
    )?;
    let kept = text_of(cx, &value, &column)?;
    let is_exact = match column.data_type() {
        _ if value.is_null() => false,
        DataType::Utf8View => kept.trim_end() == text.trim_end(),
        number if number.is_numeric() => kept.parse::<f64>() == text.trim().parse(),
        _ => true,
    };
    if !is_exact {
        let (value, data_type) = (format!("'{text}'"), field.kind().to_string());
        return Err(FormatError::ValueOutOfType { value, data_type }.into());
    }
    Ok(Datum::from_array(&value.to_array()?, 0)?)
}

fn spelled(spec: &PartitionSpec) -> String {
    let values = spec
        .iter()
        .flat_map(|part| Some(format!("{} = {}", part.column, part.value.as_ref()?)));
    format!("({})", values.format(", "))
}
