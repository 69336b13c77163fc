//! Rules for physical plans, beside DataFusion's own.
//!
//! DataFusion joins tables in the order in which a query names them, and filters rows only once
//! they are decoded. These rules choose the order, and hand a join's keys to the scans below it.
//! Plans that read few rows are left as they are.

mod collect_keys;
mod dynamic_filters;
mod estimate;
mod join_graph;
mod join_order;
mod key_filters;
mod selectivity;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};

type Plan = Arc<dyn ExecutionPlan>;
type Expr = Arc<dyn PhysicalExpr>;

/// DataFusion's rules, with ours in their places.
pub(crate) fn rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> = Vec::new();
    for rule in PhysicalOptimizer::new().rules {
        if rule.name() == FilterPushdown::new_post_optimization().name() {
            rules.push(Arc::new(Rule("join_key_filters", key_filters::add)));
            rules.push(Arc::new(Rule(
                "dynamic_filters",
                dynamic_filters::push_down,
            )));
            continue;
        }
        if rule.name() == EnsureRequirements::new().name() {
            rules.push(Arc::new(Rule("join_order", join_order::choose)));
        }
        rules.push(rule);
    }
    rules
}

/// Below this many rows, DataFusion too takes an input for small.
fn few_rows(config: &ConfigOptions) -> f64 {
    config.optimizer.hash_join_single_partition_threshold_rows as f64
}

#[derive(Debug)]
struct Rule(&'static str, fn(Plan, &ConfigOptions) -> Result<Plan>);

impl PhysicalOptimizerRule for Rule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        (self.1)(plan, config)
    }

    fn name(&self) -> &str {
        self.0
    }

    fn schema_check(&self) -> bool {
        true
    }
}
