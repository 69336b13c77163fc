//! Procedures on partitions, and the two ways in which arguments choose some.

use datafusion::common::DFSchema;
use flink_sql::ast::PartitionValue;
use itertools::Itertools;
use paimon_core::commit::{Commit, Overwrite};
use paimon_core::predicate::Predicate;
use paimon_core::scan::live_partitions;
use paimon_core::{Table, maintenance};
use paimon_format::options::{
    PARTITION_EXPIRATION_MAX_NUM, PARTITION_EXPIRATION_STRATEGY, PARTITION_EXPIRATION_TIME,
    PARTITION_TIMESTAMP_FORMATTER, PARTITION_TIMESTAMP_PATTERN,
};
use paimon_format::{Field, arrow_schema};

use super::arguments::pairs;
use super::{Call, ProcedureError};
use crate::Result;
use crate::ddl::matching_partitions;
use crate::session::Outcome;

pub(super) async fn expire_partitions(call: &Call<'_>) -> Result<Outcome> {
    let mut options = call.options("options")?;
    for (parameter, key) in [
        ("expiration_time", PARTITION_EXPIRATION_TIME.key()),
        ("timestamp_formatter", PARTITION_TIMESTAMP_FORMATTER.key()),
        ("timestamp_pattern", PARTITION_TIMESTAMP_PATTERN.key()),
        ("expire_strategy", PARTITION_EXPIRATION_STRATEGY.key()),
        ("max_expires", PARTITION_EXPIRATION_MAX_NUM.key()),
    ] {
        options.extend(call.text(parameter).map(|text| (key.into(), text.into())));
    }
    let table = call.open(&call.table_name("table")?, &options).await?;
    let expired = maintenance::expire_partitions(&table, call.cx.zone()).await?;
    match expired.is_empty() {
        true => call.lines("expired_partitions", ["No expired partitions."]),
        false => call.lines("expired_partitions", expired),
    }
}

pub(super) async fn drop_partition(call: &Call<'_>) -> Result<Outcome> {
    let table = call.table().await?;
    let partitions = Overwrite::Matching(listed(call, "partitions", &table)?);
    let committed = Commit::new(&table, None)
        .overwrite(partitions)
        .publish(&[])
        .await?;
    call.cx.after_commit(&table, committed.snapshot).await;
    call.success()
}

/// The partitions that an argument lists, as in `dt=1,hr=2;dt=3`. Without it, all.
pub(super) fn listed(call: &Call, parameter: &'static str, table: &Table) -> Result<Predicate> {
    let specs = call.parse(parameter, "partitions such as 'dt=1,hr=2;dt=3'", |text| {
        let specs = text.split(';').filter(|spec| !spec.trim().is_empty());
        specs.map(pairs).collect::<Option<Vec<_>>>()
    })?;
    let Some(specs) = specs else {
        return Ok(Predicate::TRUE);
    };
    let mut partitions = Vec::new();
    for spec in specs {
        let mut values = Vec::new();
        for (column, text) in spec {
            partition_field(table, &column)?;
            let value = Some(flink_sql::build::string(text));
            values.push(PartitionValue { column, value });
        }
        partitions.push(matching_partitions(call.cx, table, &values)?);
    }
    Ok(Predicate::any(partitions))
}

/// The partitions of the latest snapshot that pass a SQL condition.
pub(super) async fn passing(call: &Call<'_>, condition: &str, table: &Table) -> Result<Predicate> {
    let in_statement = |cause| ProcedureError::InStatement {
        statement: condition.into(),
        cause,
    };
    let schema = DFSchema::try_from(arrow_schema(&table.schema().fields))?;
    let plan = || {
        call.cx
            .plan_expr(&flink_sql::parse_expr(condition)?, &schema)
    };
    let condition = plan().map_err(in_statement)?;
    for column in condition.column_refs() {
        partition_field(table, &column.name)?;
    }
    let live = live_partitions(table, &Predicate::TRUE).await?;
    let passing =
        crate::scan::passing_partitions(call.cx.state(), table, condition, Vec::from_iter(live))?;
    let fields = table.schema().partition_fields();
    let values: Vec<_> = passing
        .iter()
        .map(|it| it.to_datums(&fields))
        .try_collect()?;
    Ok(Predicate::any(
        values
            .iter()
            .map(|values| Predicate::equals(&fields, values)),
    ))
}

pub(super) fn partition_field(table: &Table, column: &str) -> Result<Field> {
    let mut fields = table.schema().partition_fields().into_iter();
    let found = fields.find(|field| field.name == column);
    Ok(found.ok_or_else(|| ProcedureError::NotPartitionColumn {
        table: table.name().clone(),
        column: column.into(),
        columns: table.schema().partition_keys.clone(),
    })?)
}
