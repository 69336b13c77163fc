//! Hands the keys of each hash join's build side to the scan that its other side comes from.
//!
//! A row that the join will drop may as well be dropped at its source. So the key's column is
//! followed down, by position, through the operators that treat each of its values apart.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;

use super::collect_keys::CollectKeysExec;
use super::estimate::Estimate;
use super::{Expr, Plan, few_rows};
use crate::scan::{JoinKeys, with_join_keys};

pub(super) fn add(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    if !config.optimizer.enable_join_dynamic_filter_pushdown {
        return Ok(plan);
    }
    let added = plan.transform_up(|plan| {
        let join = plan.downcast_ref::<HashJoinExec>();
        let Some(join) = join.filter(|join| drops_unmatched_probes(join)) else {
            return Ok(Transformed::no(plan));
        };
        let (mut built, mut probed) = (join.left().clone(), join.right().clone());
        for (ours, theirs) in join.on() {
            let (schema, key_type) = (probed.schema(), ours.data_type(&built.schema())?);
            let column = JoinKeys::column(theirs, &schema).map(|column| column.index());
            let is_usable = JoinKeys::supports(&key_type)
                && key_type == theirs.data_type(&schema)?
                && !is_volatile(ours);
            let collect = CollectKeysExec::new(built.clone(), ours.clone());
            if let Some(column) = column.filter(|_| is_usable)
                && let Some(told) = tell_scan(&probed, column, collect.keys(), config)
            {
                (built, probed) = (Arc::new(collect) as Plan, told);
            }
        }
        replace_children_if_necessary(plan, vec![built, probed]).map(Transformed::yes)
    });
    Ok(added?.data)
}

fn drops_unmatched_probes(join: &HashJoinExec) -> bool {
    use JoinType::*;
    matches!(
        join.join_type(),
        Inner | Left | LeftSemi | RightSemi | LeftAnti
    ) && join.null_equality() == NullEquality::NullEqualsNothing
        && !join.null_aware
}

/// The plan, with the large scan that gives its `column` told of the keys.
fn tell_scan(
    plan: &Plan,
    column: usize,
    keys: &Arc<JoinKeys>,
    config: &ConfigOptions,
) -> Option<Plan> {
    if plan.fetch().is_some() {
        return None;
    }
    if let Some(scan) = plan.downcast_ref::<DataSourceExec>() {
        Estimate::of(plan).filter(|estimate| estimate.size.rows >= few_rows(config))?;
        return Some(Arc::new(with_join_keys(scan, column, keys)?));
    }
    let (child, column) = source_of(plan, column)?;
    let mut children = Vec::from_iter(plan.children().into_iter().cloned());
    children[child] = tell_scan(&children[child], column, keys, config)?;
    replace_children_if_necessary(plan.clone(), children).ok()
}

/// The child and its column from which `column` comes, if dropping that child's rows of some value
/// changes only the output's rows of that value.
fn source_of(plan: &Plan, column: usize) -> Option<(usize, usize)> {
    let through =
        |expr: &Expr, input: &Plan| Some((0, JoinKeys::column(expr, &input.schema())?.index()));
    let unprojected = |kept: Option<&[usize]>| kept.map_or(column, |kept| kept[column]);
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        through(&projection.expr().get(column)?.expr, projection.input())
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        Some((0, unprojected(filter.projection().as_deref())))
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let groups = aggregate.group_expr();
        let is_plain = groups.is_single() && aggregate.limit_options().is_none();
        through(
            &groups.expr().get(column).filter(|_| is_plain)?.0,
            aggregate.input(),
        )
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        use JoinType::*;
        let column = unprojected(join.projection.as_deref());
        let of_right = column.checked_sub(join.left().schema().fields().len());
        match (join.join_type(), of_right) {
            _ if join.null_aware => None,
            (RightSemi | RightAnti, _) => Some((1, column)),
            (Inner | Left | LeftSemi | LeftAnti, None) => Some((0, column)),
            (Inner | Right, Some(column)) => Some((1, column)),
            _ => None,
        }
    } else {
        let passes_rows = plan.downcast_ref::<RepartitionExec>().is_some()
            || plan.downcast_ref::<CoalescePartitionsExec>().is_some()
            || plan.downcast_ref::<CooperativeExec>().is_some()
            || plan.downcast_ref::<CollectKeysExec>().is_some();
        passes_rows.then_some((0, column))
    }
}
