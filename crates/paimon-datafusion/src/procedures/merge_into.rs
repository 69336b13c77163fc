//! `sys.merge_into`, which is a `MERGE INTO` statement given in pieces.

use flink_sql::ast::{Name, Properties};
use flink_sql::quote_identifier;
use itertools::Itertools;
use paimon_core::Table;

use super::{Call, ProcedureError};
use crate::session::Outcome;
use crate::{Result, Session};

pub(super) async fn merge_into(call: &Call<'_>) -> Result<Outcome> {
    let target = call.table_name("target_table")?;
    let table = call.open(&target, &Properties::new()).await?;
    let source = call.parse("source_table", "a table's name", |text| {
        let parts = text
            .split('.')
            .map(|part| part.trim().trim_matches('`').into());
        Name::from_parts(parts.collect())
    })?;
    let source = source.ok_or_else(|| call.missing("source_table"))?;
    let on: String = call.require("merge_condition")?;
    check_conditions(call)?;

    // What these statements define or select lasts for this call only.
    let session = call.cx.fork(false);
    let script = flink_sql::split(call.text("source_sqls").unwrap_or_default());
    for piece in script.statements.into_iter().chain(script.rest) {
        run(&session, piece.text).await?;
    }
    let source_rows = run(&session, &format!("SELECT * FROM {source}"))
        .await?
        .into_rows();
    let source_fields = source_rows.iter().flat_map(|rows| rows.schema().fields());
    let qualifier = quote_identifier(&source.object);
    let star = source_fields.map(|field| format!("{qualifier}.{}", quote_identifier(field.name())));
    let clauses = clauses(call, &table, &star.collect_vec())?;

    let alias = quote_identifier(call.text("target_alias").unwrap_or(&target.object));
    let sql = format!("MERGE INTO {target} AS {alias} USING {source} ON {on} {clauses}");
    for note in run(&session, &sql).await?.notes() {
        call.cx.note(note);
    }
    call.success()
}

async fn run(session: &Session, sql: &str) -> Result<Outcome> {
    let statement = sql.trim().to_owned();
    let outcome = Box::pin(session.execute(sql)).await;
    Ok(outcome.map_err(|cause| ProcedureError::InStatement { statement, cause })?)
}

/// A condition needs its action, and an update beside a delete needs its condition.
fn check_conditions(call: &Call) -> Result<()> {
    for (given, also_given, needed) in [
        ("matched_upsert_condition", None, "matched_upsert_setting"),
        (
            "not_matched_insert_condition",
            None,
            "not_matched_insert_values",
        ),
        (
            "not_matched_by_source_upsert_condition",
            None,
            "not_matched_by_source_upsert_setting",
        ),
        (
            "matched_upsert_setting",
            Some("matched_delete_condition"),
            "matched_upsert_condition",
        ),
        (
            "not_matched_by_source_upsert_setting",
            Some("not_matched_by_source_delete_condition"),
            "not_matched_by_source_upsert_condition",
        ),
    ] {
        if also_given
            .into_iter()
            .chain([given])
            .all(|it| call.text(it).is_some())
        {
            call.require::<String>(needed)?;
        }
    }
    Ok(())
}

/// `star` are the source's columns, which a `*` gives to the table's by position.
fn clauses(call: &Call, table: &Table, star: &[String]) -> Result<String> {
    let schema = table.schema();
    let is_star = |text: &str| text.trim().rsplit('.').next() == Some("*");
    let star = || match star.len() == schema.fields.len() {
        true => Ok(star),
        false => Err(ProcedureError::StarMismatch {
            table: table.name().clone(),
            columns: schema.fields.len(),
            source_columns: star.len(),
        }),
    };
    let update = match call.text("matched_upsert_setting") {
        Some(text) if is_star(text) => {
            let pairs = schema.fields.iter().zip(star()?);
            let pairs = pairs.filter(|(field, _)| !schema.primary_keys.contains(&field.name));
            let set =
                pairs.map(|(field, value)| format!("{} = {value}", quote_identifier(&field.name)));
            Some(set.collect_vec().join(", "))
        }
        other => other.map(str::to_owned),
    };
    let values = match call.text("not_matched_insert_values") {
        Some(text) if is_star(text) => Some(star()?.join(", ")),
        other => other.map(str::to_owned),
    };
    let update_unmatched = call.text("not_matched_by_source_upsert_setting");
    let set = |assignments: &str| format!("UPDATE SET {assignments}");
    let delete = |condition| call.text(condition).map(|_| "DELETE".to_owned());
    let clauses = [
        (
            "MATCHED",
            "matched_upsert_condition",
            update.as_deref().map(set),
        ),
        (
            "MATCHED",
            "matched_delete_condition",
            delete("matched_delete_condition"),
        ),
        (
            "NOT MATCHED",
            "not_matched_insert_condition",
            values.map(|it| format!("INSERT VALUES ({it})")),
        ),
        (
            "NOT MATCHED BY SOURCE",
            "not_matched_by_source_upsert_condition",
            update_unmatched.map(set),
        ),
        (
            "NOT MATCHED BY SOURCE",
            "not_matched_by_source_delete_condition",
            delete("not_matched_by_source_delete_condition"),
        ),
    ];
    let clauses = clauses.into_iter().filter_map(|(when, condition, action)| {
        let condition = call.text(condition).map(|it| format!(" AND ({it})"));
        Some(format!(
            "WHEN {when}{} THEN {}",
            condition.unwrap_or_default(),
            action?
        ))
    });
    match clauses.collect_vec().as_slice() {
        [] => Err(call.missing("matched_upsert_setting")),
        clauses => Ok(clauses.join(" ")),
    }
}
