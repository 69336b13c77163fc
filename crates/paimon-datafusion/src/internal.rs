//! What the other crates of paimon-sql need of a session. It is no part of the offered API, and
//! may change in any release.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::common::{DFSchema, plan_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ExprSchemable;
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::{Expr, visit_expressions};
use flink_casts::{Zone, type_name};
use paimon_core::Table;
use paimon_core::catalog::Catalog;
use paimon_core::compact::Sorter;
use paimon_core::write::MemoryBudget;

pub use crate::cluster::{
    Cluster, FilterCodec, Worker, aggregates, attach, pack_node, unpack_node,
};
pub use crate::error::message_of;
pub use crate::remote::{Description, Existing, Fault, Ingest, Permissions, Remote};
pub use crate::secrets::{blotted, masked, unquoted};
use crate::session::{Context, memory};
pub use crate::session::{Progress, with_large_stack};
use crate::write::PoolBudget;
use crate::{Result, Session, SessionBuilder, query};

/// Starts to follow the session's next statement, for a progress bar.
pub fn watch(session: &Session) -> Progress {
    session.watch()
}

/// Makes the `print` connector write to standard error, for a program whose standard output carries
/// a protocol. Nothing else in a session prints.
pub fn reserve_stdout(builder: SessionBuilder, is_reserved: bool) -> SessionBuilder {
    builder.reserve_stdout(is_reserved)
}

/// A memory pool without a session, as a sort that spills and a budget for merges.
pub fn lend_memory(limit: Option<usize>) -> Result<(Sorter, Arc<dyn MemoryBudget>)> {
    let (runtime, mut config) = (memory::runtime(limit)?, SessionConfig::new());
    memory::fit(config.options_mut(), &runtime);
    let budget: Arc<dyn MemoryBudget> = PoolBudget::for_merges(&runtime.memory_pool);
    let context = TaskContext::default().with_session_config(config);
    let sorter = crate::compact::sorter(Arc::new(context.with_runtime(runtime)));
    Ok((sorter, budget))
}

/// A session that may write, with the settings that it had when this was made.
pub struct Access {
    session: Session,
    cx: Context,
}

impl Access {
    pub fn new(session: &Session) -> Result<Self> {
        let cx = Context::new(session);
        cx.check_writable()?;
        let session = session.clone();
        Ok(Self { session, cx })
    }

    /// The catalog, database and table that a name in SQL stands for.
    pub fn resolve(
        &self,
        name: &str,
        is_database: bool,
    ) -> Result<(String, String, Option<String>)> {
        let name = flink_sql::parse_name(name)?;
        if is_database {
            let (catalog, database) = self.cx.catalogs().qualify_database(&name)?;
            return Ok((catalog, database, None));
        }
        let name = self.cx.catalogs().qualify(&name)?;
        Ok((name.catalog, name.database, Some(name.object)))
    }

    pub async fn catalog(&self, name: &str) -> Result<Arc<dyn Catalog>> {
        self.cx.catalogs().catalog(name).await
    }

    /// The table with the options that `SET` gives it.
    pub fn with_options(&self, catalog: &str, table: &Table) -> Result<Table> {
        self.cx.with_options(catalog, table, &Default::default())
    }

    pub fn zone(&self) -> Zone {
        self.cx.zone()
    }

    pub fn budget(&self) -> Arc<dyn MemoryBudget> {
        PoolBudget::new(&self.cx.state().runtime_env().memory_pool)
    }

    pub async fn has_rows(&self, query: &str) -> Result<bool> {
        let batches = self.session.sql(query).await?.collect().await?;
        Ok(batches.iter().any(|batch| batch.num_rows() > 0))
    }

    /// The columns that an expression names, whether they exist or not.
    pub fn columns_in(&self, expression: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let _ = visit_expressions(&flink_sql::parse_expr(expression)?, |part| {
            match part {
                Expr::Identifier(name) => names.push(name.value.clone()),
                Expr::CompoundIdentifier(path) => {
                    names.extend(path.first().map(|it| it.value.clone()))
                }
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
        Ok(names)
    }

    /// The type of an expression, and the columns that it reads.
    pub fn describe(&self, expression: &str, columns: &SchemaRef) -> Result<(Field, Vec<String>)> {
        let schema = DFSchema::try_from(columns.clone())?;
        let planned = self
            .cx
            .plan_expr(&flink_sql::parse_expr(expression)?, &schema)?;
        let read = planned.column_refs().into_iter().map(|it| it.name.clone());
        Ok((Field::clone(&planned.to_field(&schema)?.1), read.collect()))
    }

    /// An expression's values, as an INSERT would put them into a column.
    pub fn evaluate(&self, expression: &str, rows: &RecordBatch, into: &Field) -> Result<ArrayRef> {
        // A new context has a new time for NOW().
        let cx = Context::new(&self.session);
        let schema = DFSchema::try_from(rows.schema())?;
        let planned = cx.plan_expr(&flink_sql::parse_expr(expression)?, &schema)?;
        let (from, to) = (
            planned.to_field(&schema)?.1,
            into.clone().with_nullable(true),
        );
        if !flink_functions::assignable(&from, &to) {
            let (from, to) = (type_name(&from), type_name(&to));
            return Err(
                plan_datafusion_err!("it is {from}, but its column is {to}; add a CAST").into(),
            );
        }
        let assigned = flink_functions::assign(planned, &from, &to, cx.zone())?;
        let simplified = query::simplify(&cx, assigned, &schema)?;
        let physical = cx.state().create_physical_expr(simplified, &schema)?;
        Ok(physical.evaluate(rows)?.into_array(rows.num_rows())?)
    }
}
