//! Executing, preparing and ingesting.

use std::sync::Arc;

use arrow_flight::FlightInfo;
use arrow_flight::sql::{
    ActionCreatePreparedStatementResult, CommandStatementIngest, TableExistsOption,
    TableNotExistOption,
};
use futures::TryStreamExt;
use paimon_datafusion::arrow::array::RecordBatch;
use paimon_datafusion::arrow::compute::concat_batches;
use paimon_datafusion::arrow::datatypes::{Schema, SchemaRef};
use paimon_datafusion::internal::{Existing, Ingest};
use tonic::Status;

use super::status::{Reply, invalid};
use super::upload::{Rows, Upload};
use super::{Call, types};

/// It is planned anew for each execution, in the caller's session as that is then.
pub(super) struct Prepared {
    pub sql: String,
    pub values: Option<RecordBatch>,
    /// The session with which it ends.
    pub session: String,
}

fn size_of(sql: &str, values: Option<&RecordBatch>) -> usize {
    sql.len() + values.map_or(0, RecordBatch::get_array_memory_size)
}

impl Call {
    pub(super) async fn query(&self, sql: &str, values: Option<&RecordBatch>) -> Reply<FlightInfo> {
        let session = &self.client.session;
        let outcome = session.execute(sql, values.map(Upload::replay)).await?;
        self.offer(outcome, size_of(sql, values))
    }

    /// Rows that the statement gives are read and dropped.
    pub(super) async fn update(&self, sql: &str, values: Option<Rows>) -> Reply<u64> {
        let outcome = self.client.session.execute(sql, values).await?;
        let count = outcome.affected_rows().unwrap_or(0);
        if let Some(rows) = outcome.into_rows() {
            let mut rows = rows.execute_stream().await?;
            while rows.try_next().await?.is_some() {}
        }
        Ok(count)
    }

    /// None for a statement whose columns only its execution tells.
    pub(super) async fn columns(&self, sql: &str) -> Reply<SchemaRef> {
        let columns = self.client.session.describe(sql).await?.columns;
        let columns = columns.unwrap_or_else(|| Schema::empty().into());
        Ok(types::outgoing(&columns))
    }

    pub(super) async fn prepare(&self, sql: String) -> Reply<ActionCreatePreparedStatementResult> {
        let description = self.client.session.describe(&sql).await?;
        let encoded = |schema: SchemaRef| types::encoded(&types::outgoing(&schema));
        let dataset_schema = description.columns.map(encoded).transpose()?;
        let parameter_schema = encoded(description.parameters)?;
        let handle = self.service.new_id();
        let prepared = Prepared {
            sql,
            values: None,
            session: self.client.id.clone(),
        };
        self.keep(&handle, prepared);
        Ok(ActionCreatePreparedStatementResult {
            prepared_statement_handle: handle.into(),
            dataset_schema: dataset_schema.unwrap_or_default(),
            parameter_schema,
        })
    }

    fn keep(&self, handle: &str, prepared: Prepared) {
        let bytes = size_of(&prepared.sql, prepared.values.as_ref());
        (self.service.statements).put(self.grant.token, handle, bytes, prepared);
    }

    pub(super) fn prepared(&self, handle: &[u8]) -> Reply<Arc<Prepared>> {
        let handle = String::from_utf8_lossy(handle);
        let found = self.service.statements.get(self.grant.token, &handle);
        let reason = "the prepared statement is unknown, closed or expired; prepare it again";
        Ok(found.ok_or_else(|| Status::not_found(reason))?)
    }

    pub(super) fn close(&self, handle: &[u8]) {
        let handle = String::from_utf8_lossy(handle);
        self.service.statements.remove(self.grant.token, &handle);
    }

    /// Keeps the values for the executions that follow.
    pub(super) async fn bind(&self, handle: &[u8], upload: Upload) -> Reply<()> {
        let old = self.prepared(handle)?;
        let mut values = None;
        let upload = upload.at_most(self.service.gate.limits.request_bytes);
        if let Some(rows) = upload.rows().await? {
            let schema = rows.schema();
            let batches: Vec<RecordBatch> = rows.try_collect().await?;
            values = Some(concat_batches(&schema, &batches)?);
        }
        let prepared = Prepared {
            sql: old.sql.clone(),
            values,
            session: old.session.clone(),
        };
        self.keep(&String::from_utf8_lossy(handle), prepared);
        Ok(())
    }

    pub(super) async fn ingest(
        &self,
        command: CommandStatementIngest,
        upload: Upload,
    ) -> Reply<u64> {
        let unspecified = || invalid("say what to do if the table exists, and if it does not");
        let definition = command.table_definition_options.unwrap_or_default();
        let request = Ingest {
            catalog: command.catalog.filter(|it| !it.is_empty()),
            database: command.schema.filter(|it| !it.is_empty()),
            table: command.table,
            temporary: command.temporary,
            creates: match definition.if_not_exist() {
                TableNotExistOption::Create => true,
                TableNotExistOption::Fail => false,
                TableNotExistOption::Unspecified => return Err(unspecified()),
            },
            existing: match definition.if_exists() {
                TableExistsOption::Fail => Existing::Fail,
                TableExistsOption::Append => Existing::Append,
                TableExistsOption::Replace => Existing::Replace,
                TableExistsOption::Unspecified => return Err(unspecified()),
            },
            options: Vec::from_iter(command.options),
        };
        let rows = upload.rows().await?;
        let rows = rows.ok_or_else(|| invalid("the rows to ingest have no columns"))?;
        let outcome = self.client.session.ingest(request, rows).await?;
        Ok(outcome.affected_rows().unwrap_or(0))
    }
}
