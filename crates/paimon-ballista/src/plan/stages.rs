//! Rewrites a plan so that it means the same when Ballista cuts it into stages, and checks that.

use std::sync::Arc;

use ballista_scheduler::planner::{DefaultDistributedPlanner, DistributedPlanner};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, plan_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::{Partitioning, PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::prelude::SessionConfig;
use flink_functions::Recipe;

use super::pinned::{Pin, PinnedExec};
use super::{Codec, Plan, Subqueries};

/// The operators whose partitions share nothing, once [`adapt`] has seen to the joins.
const OPERATORS: &[&str] = &[
    "AggregateExec",
    "BoundedWindowAggExec",
    "CoalescePartitionsExec",
    "CooperativeExec",
    "CrossJoinExec",
    "EmptyExec",
    "FilterExec",
    "GlobalLimitExec",
    "HashJoinExec",
    "InterleaveExec",
    "LazyMemoryExec",
    "LocalLimitExec",
    "NestedLoopJoinExec",
    "PaimonCompactExec",
    "PaimonRouteExec",
    "PaimonWriteShareExec",
    "PinnedExec",
    "PlaceholderRowExec",
    "ProjectionExec",
    "SortExec",
    "SortExec(TopK)",
    "SortMergeJoinExec",
    "SortPreservingMergeExec",
    "UnionExec",
    "UnnestExec",
    "WindowAggExec",
];

/// Whether the join gives rows of its left side for what all of its right side holds or lacks.
fn needs_whole_right(join: JoinType) -> bool {
    use JoinType::*;
    !matches!(join, Inner | Right | RightSemi | RightAnti | RightMark)
}

/// Such a join must not share its left side among tasks, which cannot tell each other of matches.
pub(crate) fn adapt(plan: Plan) -> Result<Plan> {
    let with_whole_right = |plan: Plan| {
        let sides = plan.children();
        let sides = vec![sides[0].clone(), Pin::Whole.on(sides[1].clone())];
        replace_children_if_necessary(plan, sides).map(Transformed::yes)
    };
    let adapted = plan.transform_up(|plan| {
        if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
            let in_mode = |mode| join.builder().with_partition_mode(mode).build_exec();
            if join.null_aware {
                return with_whole_right(in_mode(PartitionMode::CollectLeft)?);
            } else if needs_whole_right(*join.join_type()) {
                return in_mode(PartitionMode::Partitioned).map(Transformed::yes);
            }
        }
        let nested = plan.downcast_ref::<NestedLoopJoinExec>();
        match nested.is_some_and(|join| needs_whole_right(*join.join_type())) {
            true => with_whole_right(plan),
            false => Ok(Transformed::no(plan)),
        }
    });
    Ok(adapted?.data)
}

/// The plan to submit. It fails unless the scheduler would get the same plan, and cut it rightly.
pub(crate) fn prepare(plan: &Plan, codec: &Codec, config: &SessionConfig) -> Result<Plan> {
    plan.apply(|node| check_operator(node).map(|()| TreeNodeRecursion::Continue))?;
    let pinned = plan
        .clone()
        .transform_up(|node| pin(node).map(Transformed::yes));
    let pinned = pinned?.data;
    let received = codec.decode(&codec.encode(&pinned, Subqueries::Pending)?, config)?;
    check_same(&pinned, &received)?;

    let (mut planner, job) = (DefaultDistributedPlanner::new(), String::new().into());
    let stages = planner.plan_query_stages(&job, received, config.options());
    let stages = stages.map_err(|error| error.into_datafusion())?;
    let mut last = None;
    for stage in &stages {
        let root = stage.children()[0].clone();
        if root.exists(|node| Ok(node.is::<RepartitionExec>()))? {
            return plan_err!("a stage would repartition its rows without a shuffle");
        }
        last = Some(partitions(&root));
    }
    match last == Some(partitions(plan)) {
        true => Ok(pinned),
        false => plan_err!("the last stage would have other partitions"),
    }
}

fn partitions(plan: &Plan) -> usize {
    plan.properties().partitioning.partition_count()
}

fn check_operator(node: &Plan) -> Result<()> {
    if let Some(exchange) = node.downcast_ref::<RepartitionExec>() {
        // Ballista sends the keys of a shuffle with only the names of their functions.
        let is_flinks = |expr: &Arc<dyn PhysicalExpr>| {
            let call = expr.downcast_ref::<ScalarFunctionExpr>();
            Ok(call.is_some_and(|call| Recipe::of(call.fun()).is_some()))
        };
        let is_plain = |key: &Arc<dyn PhysicalExpr>| matches!(key.exists(is_flinks), Ok(false));
        return match exchange.partitioning() {
            Partitioning::Hash(keys, _) if !keys.iter().all(is_plain) => {
                plan_err!("a shuffle's key calls a function of Flink's")
            }
            Partitioning::Hash(..) if !exchange.preserve_order() => Ok(()),
            _ => plan_err!("Ballista has no such shuffle"),
        };
    }
    if let Some(scan) = node.downcast_ref::<DataSourceExec>() {
        let files = scan.data_source().downcast_ref::<FileScanConfig>();
        let is_table = files.is_some_and(|files| files.file_source.file_type() == "paimon");
        return match is_table || is_in_memory(node) {
            true => Ok(()),
            false => plan_err!("a scan reads the client's files"),
        };
    }
    match node.name() {
        name if OPERATORS.contains(&name) => Ok(()),
        name => plan_err!("{name} runs only in the client"),
    }
}

fn is_in_memory(node: &Plan) -> bool {
    let source = node
        .downcast_ref::<DataSourceExec>()
        .map(|it| it.data_source());
    source.is_some_and(|it| it.downcast_ref::<MemorySourceConfig>().is_some())
}

fn pin(node: Plan) -> Result<Plan> {
    let hash_mode = node
        .downcast_ref::<HashJoinExec>()
        .map(|it| *it.partition_mode());
    if hash_mode.is_some() || node.is::<CrossJoinExec>() || node.is::<NestedLoopJoinExec>() {
        let (left, right) = (node.children()[0].clone(), node.children()[1].clone());
        // A shared side gets a stage of its own, so that it is computed once.
        let shared = || {
            let rows = Pin::Broadcast.on(uncoalesced(&left));
            Arc::new(CoalescePartitionsExec::new(rows)) as Plan
        };
        let sides = match hash_mode {
            Some(PartitionMode::Partitioned) => {
                vec![Pin::Partitioned.on(left), Pin::Partitioned.on(right)]
            }
            _ => vec![shared(), right],
        };
        // A join can give rows for hours without reading any, and must still be cancellable.
        let join = replace_children_if_necessary(node, sides)?;
        return Ok(Arc::new(CooperativeExec::new(join)));
    }
    if let Some(rows) = node.fetch().filter(|_| is_in_memory(&node)) {
        // Ballista drops the limit of such a scan.
        let unlimited = node.with_fetch(None).unwrap_or(node);
        return Ok(Arc::new(LocalLimitExec::new(unlimited, rows)));
    }
    if node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>() {
        // The optimizer replaces these two, and may forget their limit.
        return Ok(match node.fetch() {
            Some(rows) => {
                Arc::new(GlobalLimitExec::new(Pin::Whole.on(node), 0, Some(rows))) as Plan
            }
            None => Pin::Whole.on(node),
        });
    }
    Ok(match node.is::<SortExec>() {
        true if partitions(&node) == 1 => Pin::Whole.on(node),
        true => Pin::Sorted.on(node),
        false => node,
    })
}

/// The partitions that `plan` only gathers, or else itself.
fn uncoalesced(plan: &Plan) -> Plan {
    let pinned = plan.downcast_ref::<PinnedExec>();
    let gathering = pinned.and_then(|it| it.input.downcast_ref::<CoalescePartitionsExec>());
    gathering.map_or(plan, |it| it.input()).clone()
}

fn check_same(sent: &Plan, received: &Plan) -> Result<()> {
    let outline = |node: &Plan| {
        let schema = node.schema();
        let types = Vec::from_iter(schema.fields().iter().map(|it| it.data_type().clone()));
        (node.children().len(), partitions(node), node.fetch(), types)
    };
    if window_traits(sent) != window_traits(received) {
        return plan_err!("a window function has FILTER or IGNORE NULLS, or runs in reverse");
    }
    if outline(sent) != outline(received) {
        return plan_err!("{} would change on its way", sent.name());
    }
    let mut pairs = sent.children().into_iter().zip(received.children());
    pairs.try_for_each(|(sent, received)| check_same(sent, received))
}

/// Counts what DataFusion's encoding of windows leaves out. Only their debug form shows it.
fn window_traits(node: &Plan) -> [usize; 3] {
    let bounded = node
        .downcast_ref::<BoundedWindowAggExec>()
        .map(|it| it.window_expr());
    let whole = node
        .downcast_ref::<WindowAggExec>()
        .map(|it| it.window_expr());
    let text = format!("{:?}", bounded.or(whole));
    ["filter: Some(", "ignore_nulls: true", "is_reversed: true"].map(|it| text.matches(it).count())
}
