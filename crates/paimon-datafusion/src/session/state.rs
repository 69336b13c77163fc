//! DataFusion's `SessionState`, kept in step with the session's settings and functions.

use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::prelude::SessionConfig;

use super::progress::Watcher;
use super::settings::Settings;
use crate::cluster::{Attached, Cluster, ClusterPlanner};
use crate::scan::SafeDynamicFilters;
use crate::{Result, query};

/// A function that the application registered.
#[derive(Clone)]
pub(super) enum Function {
    Scalar(Arc<ScalarUDF>),
    Aggregate(Arc<AggregateUDF>),
    Window(Arc<WindowUDF>),
}

impl Function {
    fn add_to(&self, engine: &mut SessionState) -> Result<()> {
        let name = match self {
            Self::Scalar(function) => function.name(),
            Self::Aggregate(function) => function.name(),
            Self::Window(function) => function.name(),
        };
        flink_functions::yield_name(engine.config_mut(), name);
        match self {
            Self::Scalar(function) => drop(engine.register_udf(function.clone())?),
            Self::Aggregate(function) => drop(engine.register_udaf(function.clone())?),
            Self::Window(function) => drop(engine.register_udwf(function.clone())?),
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(super) struct State {
    settings: Arc<Settings>,
    functions: Vec<Function>,
    engine: SessionState,
    pub(super) cluster: Option<Arc<dyn Cluster>>,
    pub(super) watcher: Arc<Watcher>,
}

impl State {
    pub(super) fn new(runtime: Arc<RuntimeEnv>) -> Result<Self> {
        let settings = Settings::default();
        let watcher = Arc::default();
        Ok(Self {
            engine: engine(&settings, runtime, &watcher, None)?,
            cluster: None,
            watcher,
            settings: Arc::new(settings),
            functions: Vec::new(),
        })
    }

    pub(super) fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub(super) fn engine(&self) -> &SessionState {
        &self.engine
    }

    pub(super) fn function_names(&self) -> Vec<String> {
        let names = self.functions.iter().map(|function| match function {
            Function::Scalar(function) => function.name(),
            Function::Aggregate(function) => function.name(),
            Function::Window(function) => function.name(),
        });
        names.map(str::to_lowercase).collect()
    }

    pub(super) fn register(&mut self, function: Function) -> Result<()> {
        function.add_to(&mut self.engine)?;
        self.functions.push(function);
        Ok(())
    }

    /// Changes nothing if the new settings are refused.
    pub(super) fn change_settings(
        &mut self,
        change: impl FnOnce(&mut Settings) -> Result<()>,
    ) -> Result<()> {
        let mut settings = Settings::clone(&self.settings);
        change(&mut settings)?;
        let runtime = self.engine.runtime_env().clone();
        let mut engine = engine(&settings, runtime, &self.watcher, self.cluster.clone())?;
        for function in &self.functions {
            function.add_to(&mut engine)?;
        }
        (self.settings, self.engine) = (Arc::new(settings), engine);
        Ok(())
    }
}

fn engine(
    settings: &Settings,
    runtime: Arc<RuntimeEnv>,
    watcher: &Arc<Watcher>,
    cluster: Option<Arc<dyn Cluster>>,
) -> Result<SessionState> {
    let mut config = SessionConfig::new().with_extension(Arc::new(SafeDynamicFilters));
    let options = config.options_mut();
    options.sql_parser.collect_spans = true;
    // The planner hands DataFusion each query block as a subquery of the next.
    options.sql_parser.enable_subquery_sort_elimination = false;
    super::memory::fit(options, &runtime);
    for (key, value) in settings.datafusion_options() {
        options.set(key, value)?;
    }
    let is_set = settings
        .get("datafusion.execution.target_partitions")
        .is_some();
    let partitions = is_set.then_some(options.execution.target_partitions);
    let mut builder = SessionStateBuilder::new();
    if let Some(cluster) = cluster {
        config.set_extension(Arc::new(Attached {
            cluster,
            partitions,
        }));
        builder = builder.with_query_planner(Arc::new(ClusterPlanner));
    }
    let builder = builder
        .with_config(config)
        .with_runtime_env(runtime)
        .with_default_features()
        .with_optimizer_rules(query::optimizer_rules())
        .with_physical_optimizer_rules(crate::optimizer::rules())
        .with_physical_optimizer_rule(watcher.clone());
    Ok(flink_functions::install(builder, settings.zone()).build())
}
