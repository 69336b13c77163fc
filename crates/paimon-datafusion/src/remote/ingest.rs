//! Bulk ingestion, as a `CREATE TABLE AS` or an `INSERT` that reads the client's rows.

use flink_sql::ast::{CreateMode, CreateTable, Ddl, Insert, Name, Properties, Statement, Target};
use flink_sql::build;

use super::{Rows, supplied};
use crate::catalog::NameError;
use crate::{Outcome, Result, Session};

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
    let scan = supplied::scan(rows)?;
    let source = build::select_all(build::table(build::object_name(&supplied::name())));
    let cx = supplied::context(session, scan.clone());
    if !request.creates {
        cx.lookup(&full_name).await?;
    }
    // As in SQL, a temporary table hides a lasting one from an append.
    let only_appends = request.existing == Existing::Append && (!request.creates || is_temporary);
    if !only_appends {
        let create = CreateTable {
            name: name.clone(),
            mode: match request.existing {
                Existing::Fail => CreateMode::Create,
                Existing::Append => CreateMode::IfNotExists,
                Existing::Replace => CreateMode::OrReplace,
            },
            temporary: request.temporary,
            elements: Default::default(),
            comment: None,
            distribution: None,
            partitioned_by: Vec::new(),
            options: request.options.clone(),
            like: None,
            query: Some(source.clone()),
        };
        let create = Box::new(Ddl::CreateTable(Box::new(create)));
        let outcome = cx.run(Statement::Ddl(create)).await?;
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
