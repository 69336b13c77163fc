//! Stands for a followed table in a logical plan. It is never scanned.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::not_impl_err;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use paimon_core::Table;
use paimon_core::read::Layout;
use paimon_format::options::{SCAN_BOUNDED, STREAMING_READ_OVERWRITE};
use paimon_format::{Field, arrow_schema};

use super::StreamError;
use crate::Result;
use crate::catalog::branch_of;
use crate::session::Context;

#[derive(Clone, Debug)]
pub(crate) struct Followed {
    pub table: Table,
    pub(super) layout: Layout,
    pub(super) fields: Vec<Field>,
}

impl Followed {
    /// `suffix` holds the parts of the name after each `$`. `None` for what is read only once.
    pub async fn open(cx: &Context, table: &Table, suffix: &[String]) -> Result<Option<Self>> {
        if !cx.follows_tables() || table.options().read(&SCAN_BOUNDED)? {
            return Ok(None);
        }
        let last = suffix
            .last()
            .map(|it| it.to_lowercase())
            .unwrap_or_default();
        let layout = match last.as_str() {
            "audit_log" => Layout::AuditLog,
            "binlog" => Layout::Binlog {
                pairs_updates: true,
            },
            _ => Layout::Rows,
        };
        let is_log = layout != Layout::Rows;
        let branch = &suffix[..suffix.len() - usize::from(is_log)];
        let Some(table) = branch_of(table.clone(), branch).await? else {
            return Ok(None);
        };
        if is_log && table.options().read(&STREAMING_READ_OVERWRITE)? {
            return Err(StreamError::OverwriteInLog(last).into());
        }
        Ok(Some(Self {
            fields: layout.fields(&table)?,
            table,
            layout,
        }))
    }

    pub(super) fn may_retract(&self) -> Result<bool> {
        Ok(self.layout == Layout::Rows && paimon_core::follow::may_retract(&self.table)?)
    }
}

#[async_trait]
impl TableProvider for Followed {
    fn schema(&self) -> SchemaRef {
        arrow_schema(&self.fields)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("following `{}` in this place", self.table.name())
    }
}
