//! What the tasks of one process share: its memory, its caches and its clients of stores.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_expr::PhysicalExpr;
use paimon_core::{Environment, Table, TableAddress};
use paimon_format::Options;
use parking_lot::Mutex;

use super::ClusterError;
use crate::Result;
use crate::session::memory;
use crate::write::PoolBudget;

/// Temporary keys differ for each table, and change.
const KEPT_CLIENTS: usize = 32;

type Filter = Arc<dyn PhysicalExpr>;

/// How the filters of a scan travel.
pub struct FilterCodec {
    /// It fails for a filter that cannot travel.
    pub encode: fn(&Filter) -> datafusion::common::Result<Vec<u8>>,
    /// The schema is that of the rows which the filter tests.
    pub decode: fn(&[u8], &Schema) -> datafusion::common::Result<Filter>,
}

/// One for each process of a cluster.
pub struct Worker {
    runtime: Arc<RuntimeEnv>,
    environment: Environment,
    /// By their stores' options, the newest first.
    opened: Mutex<VecDeque<(Options, Arc<Environment>)>>,
    pub(crate) filters: FilterCodec,
}

impl Worker {
    /// Without a limit it takes a share of the memory, as a session does.
    pub fn new(memory_limit: Option<usize>, filters: FilterCodec) -> Result<Arc<Self>> {
        let runtime = memory::runtime(memory_limit)?;
        let merges = PoolBudget::for_merges(&runtime.memory_pool);
        Ok(Arc::new(Self {
            runtime,
            environment: Environment::default().with_memory(merges),
            opened: Mutex::default(),
            filters,
        }))
    }

    /// It has the memory pool that all tasks share.
    pub fn runtime(&self) -> &Arc<RuntimeEnv> {
        &self.runtime
    }

    /// Makes sure that the table is there, or a write could fill a folder that no one else sees.
    pub(crate) async fn open(&self, address: &TableAddress) -> Result<Table> {
        let found = async {
            let table = address.open(self.environment(&address.store_options))?;
            let schema = table.schemas().location(table.schema().id);
            Ok::<_, paimon_core::Error>(schema.exists().await?.then_some(table))
        };
        let (table, location) = (address.name.clone(), address.location.clone());
        match found.await {
            Ok(Some(table)) => Ok(table),
            Ok(None) => Err(ClusterError::Missing { table, location }.into()),
            Err(cause) => Err(ClusterError::Unreachable {
                table,
                location,
                cause: Box::new(cause),
            }
            .into()),
        }
    }

    fn environment(&self, options: &Options) -> Arc<Environment> {
        let mut opened = self.opened.lock();
        if let Some((_, known)) = opened.iter().find(|(theirs, _)| theirs == options) {
            return known.clone();
        }
        let environment = Arc::new(self.environment.with_options(options));
        opened.push_front((options.clone(), environment.clone()));
        opened.truncate(KEPT_CLIENTS);
        environment
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}
