//! Bulk ingestion, as a `CREATE TABLE AS` or an `INSERT` that reads the client's rows.

use datafusion::common::DataFusionError;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use flink_sql::ast::{CreateMode, CreateTable, Ddl, Insert, Name, Properties, Statement, Target};
use futures::TryStreamExt;
use paimon_core::SpillFile;

use super::{Rows, supplied};
use crate::catalog::NameError;
use crate::session::Context;
use crate::{Error, Outcome, Result, Session};

pub struct Ingest {
    pub catalog: Option<String>,
    pub database: Option<String>,
    pub table: String,
    pub temporary: bool,
    /// Whether a missing table is made.
    pub creates: bool,
    pub existing: Existing,
    /// A new table's options. If none may be made, they are hints.
    pub options: Properties,
}

/// What becomes of a table that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Fail,
    Append,
    Replace,
}

pub(super) async fn ingest(session: &Session, request: Ingest, rows: Rows) -> Result<Outcome> {
    let schema = rows.schema();
    let (catalog, database) = session.catalogs().current();
    let name = Name {
        qualifiers: vec![
            request.catalog.unwrap_or(catalog),
            request.database.unwrap_or(database),
        ],
        object: request.table,
    };
    let full_name = session.catalogs().qualify(&name)?;
    let is_temporary = session.catalogs().temporary(&full_name).is_some();
    if request.temporary && !is_temporary && !request.creates {
        return Err(NameError::UnknownTemporary(full_name).into());
    }
    let cx = Context::new(session);
    cx.check_writable()?;
    if !request.creates {
        cx.lookup(&full_name).await?;
    }
    let mode = match request.existing {
        Existing::Fail => CreateMode::Create,
        Existing::Append => CreateMode::IfNotExists,
        Existing::Replace => CreateMode::OrReplace,
    };
    // As in SQL, a temporary table hides a lasting one from an append.
    let only_appends = request.existing == Existing::Append && (!request.creates || is_temporary);
    let (catalogs, temporary) = (session.catalogs(), request.temporary);
    let makes_table = !only_appends && catalogs.should_create(&full_name, mode, temporary).await?;
    let scan = match makes_table {
        true => supplied::scan(spooled(rows).await?)?,
        false => supplied::scan(rows)?,
    };
    let source = supplied::query();
    if makes_table {
        let create = CreateTable {
            name: name.clone(),
            mode,
            temporary,
            elements: Default::default(),
            comment: None,
            distribution: None,
            partitioned_by: Vec::new(),
            options: request.options.clone(),
            like: None,
            query: Some(source.clone()),
        };
        let create = Box::new(Ddl::CreateTable(Box::new(create)));
        let cx = supplied::context(session, scan.clone());
        let outcome = cx.run(Statement::Ddl(create)).await?;
        // Otherwise another client has just made the table.
        if outcome.affected_rows().is_some() {
            return Ok(outcome);
        }
    }
    let hints = Some(request.options).filter(|_| !request.creates);
    let insert = Insert {
        target: Target {
            name,
            options: hints.unwrap_or_default(),
            alias: None,
        },
        overwrite: false,
        partition: Vec::new(),
        columns: schema.fields().iter().map(|it| it.name().clone()).collect(),
        source,
    };
    let cx = supplied::context(session, scan);
    cx.run(Statement::Insert(Box::new(insert))).await
}

/// The same rows, once all have arrived. An upload that hangs would else hold the new table's name.
async fn spooled(mut rows: Rows) -> Result<Rows> {
    let schema = rows.schema();
    let mut file = SpillFile::create()?.writer(&schema)?;
    while let Some(batch) = rows.try_next().await? {
        file.write(&batch)?;
    }
    let batches = file.finish()?.batches();
    let batches = batches.map_err(|error| DataFusionError::from(Error::from(error)));
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
}
