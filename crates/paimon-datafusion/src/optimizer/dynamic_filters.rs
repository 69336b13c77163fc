//! Runs DataFusion's pushdown of the filters of joins and top-k sorts, where that is safe.
//!
//! On the way down it finds a filter's column by name. Where two columns have one name, such as the
//! `id` of two joined tables, the filter can reach the wrong table and skip files that are needed.

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_plan::joins::HashJoinExec;
use itertools::Itertools;

use super::Plan;

pub(super) fn push_down(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    match could_mislead(&plan, false) {
        true => Ok(plan),
        false => FilterPushdown::new_post_optimization().optimize(plan, config),
    }
}

fn could_mislead(plan: &Plan, is_filtered: bool) -> bool {
    let schema = plan.schema();
    if is_filtered && !schema.fields().iter().map(|it| it.name()).all_unique() {
        return true;
    }
    let filters = plan.downcast_ref::<HashJoinExec>().is_some()
        || !plan.dynamic_expressions_produced().is_empty();
    let mut children = plan.children().into_iter();
    children.any(|child| could_mislead(child, is_filtered || filters))
}
