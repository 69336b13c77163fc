//! Chooses the order of joins, and the side of each that is held in memory.
//!
//! It is greedy: of all pairs of inputs that share a key, it joins the one that gives the fewest
//! rows, and repeats until one input is left.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, JoinType, Result, internal_datafusion_err};
use datafusion::physical_expr::conjunction;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use itertools::Itertools;

use super::estimate::{CONDITION_SHARE, Estimate, Size, key_count, values_of};
use super::join_graph::{Condition, Input, JoinGraph, Test, can_move, map_columns};
use super::{Expr, Plan, few_rows};

pub(super) fn choose(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    if !config.optimizer.join_reordering {
        return Ok(plan);
    }
    let sizes = plan.downcast_ref::<HashJoinExec>().and_then(|join| {
        let sizes = [
            Estimate::of(join.left())?.size,
            Estimate::of(join.right())?.size,
        ];
        let is_large = sizes.iter().any(|size| size.unfiltered >= few_rows(config));
        (is_large && !join.null_aware).then(|| (sizes, can_move(join)))
    });
    if let Some((_, true)) = sizes {
        return reorder(&plan, config);
    }
    let plan = plan
        .map_children(|child| choose(child, config).map(Transformed::yes))?
        .data;
    match (plan.downcast_ref::<HashJoinExec>(), sizes) {
        (Some(join), Some(([left, right], _))) => {
            with_smaller_side_built(join, left, right, config)
        }
        _ => Ok(plan),
    }
}

fn with_smaller_side_built(
    join: &HashJoinExec,
    left: Size,
    right: Size,
    config: &ConfigOptions,
) -> Result<Plan> {
    let swaps = left.rows > right.rows && join.join_type().supports_swap();
    let (built, probed) = if swaps { (right, left) } else { (left, right) };
    // One core builds a shared table, which saves shuffling the other side.
    let is_shared = !config.optimizer.repartition_joins
        || built.rows < few_rows(config)
        || built.rows * config.execution.target_partitions as f64 <= probed.rows
        || config.execution.target_partitions == 1;
    let mode = match is_shared {
        true => PartitionMode::CollectLeft,
        false => PartitionMode::Partitioned,
    };
    match swaps {
        true => join.swap_inputs(mode),
        false => join.builder().with_partition_mode(mode).build_exec(),
    }
}

fn reorder(plan: &Plan, config: &ConfigOptions) -> Result<Plan> {
    let mut graph = JoinGraph::default();
    let shown = graph.add(plan)?;
    for input in &mut graph.inputs {
        input.plan = choose(input.plan.clone(), config)?;
    }
    loop {
        let pairs = (0..graph.inputs.len()).permutations(2);
        let pairs = pairs.filter_map(|pair| Some((size_of_pair(&graph, pair[0], pair[1])?, pair)));
        let Some((size, pair)) = pairs.min_by(|a, b| a.0.rows.total_cmp(&b.0.rows)) else {
            break;
        };
        let joined = join_pair(&mut graph, [pair[0], pair[1]], size, &shown, config)?;
        graph.inputs.push(joined);
    }
    let ([joined], []) = (&graph.inputs[..], &graph.conditions[..]) else {
        return Err(internal_datafusion_err!("some tables could not be joined"));
    };
    let schema = plan.schema();
    let columns = shown.iter().zip(schema.fields()).map(|(&number, field)| {
        let column = Column::new(graph.fields[number].name(), place(&joined.columns, number));
        (Arc::new(column) as Expr, field.name().clone())
    });
    let input = joined.plan.clone();
    Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(
        columns, input, &schema,
    )?))
}

/// `None` unless the two can be joined now, on a key whose values are counted.
fn size_of_pair(graph: &JoinGraph, left: usize, right: usize) -> Option<Size> {
    let (left, right) = (&graph.inputs[left], &graph.inputs[right]);
    let is_ready = |condition: &&Condition| covers([left, right], condition);
    let is_semi = !right.semi_conditions.is_empty();
    if !left.semi_conditions.is_empty() || !right.semi_conditions.iter().all(|it| is_ready(&it)) {
        return None;
    }
    let conditions = if is_semi {
        &right.semi_conditions
    } else {
        &graph.conditions
    };
    let (mut keys, mut share) = (Vec::new(), 1.0);
    for condition in conditions.iter().filter(is_ready) {
        match &condition.test {
            Test::Keys(a, b) => keys.push([a, b].map(|key| values_of(key, &graph.values))),
            Test::Other(_) => share = CONDITION_SHARE,
        }
    }
    let keys = Some(key_count(keys.into_iter())?);
    let size = match is_semi {
        true => left.size.matched(right.size, keys),
        false => left.size.joined(right.size, keys),
    };
    Some(size.times(share))
}

/// Takes two inputs and their conditions out of the graph, and joins them.
fn join_pair(
    graph: &mut JoinGraph,
    [left, right]: [usize; 2],
    size: Size,
    shown: &[usize],
    config: &ConfigOptions,
) -> Result<Input> {
    let (later, earlier) = (
        graph.inputs.remove(left.max(right)),
        graph.inputs.remove(left.min(right)),
    );
    let (left, right) = if left < right {
        (earlier, later)
    } else {
        (later, earlier)
    };
    let (join_type, conditions, columns) = match right.semi_conditions.is_empty() {
        true => {
            let ready = graph
                .conditions
                .extract_if(.., |it| covers([&left, &right], it));
            let columns = [&left.columns[..], &right.columns].concat();
            (JoinType::Inner, ready.collect(), columns)
        }
        false => (
            JoinType::LeftSemi,
            right.semi_conditions.clone(),
            left.columns.clone(),
        ),
    };

    let (mut on, mut others, mut tested) = (Vec::new(), Vec::new(), Vec::new());
    for Condition { test, columns } in conditions {
        match test {
            Test::Keys(a, b) => {
                let (a, b) = if left.columns.contains(&columns[0]) {
                    (a, b)
                } else {
                    (b, a)
                };
                on.push((placed(&a, &left.columns)?, placed(&b, &right.columns)?));
            }
            Test::Other(expr) => {
                others.push(expr);
                tested.extend(columns);
            }
        }
    }
    let filter = (!others.is_empty()).then(|| filter(graph, [&left, &right], others, &tested));

    let waiting = graph.inputs.iter().flat_map(|input| &input.semi_conditions);
    let waiting = waiting.chain(&graph.conditions).flat_map(|it| &it.columns);
    let needed = waiting.chain(shown).collect_vec();
    let mut kept = columns
        .iter()
        .positions(|it| needed.contains(&it))
        .collect_vec();
    if kept.is_empty() {
        kept.push(0);
    }
    let columns = kept.iter().map(|&index| columns[index]).collect();
    let join = HashJoinExecBuilder::new(left.plan, right.plan, on, join_type)
        .with_filter(filter.transpose()?)
        .with_projection(Some(kept))
        .build()?;
    Ok(Input {
        plan: with_smaller_side_built(&join, left.size, right.size, config)?,
        columns,
        size,
        semi_conditions: Vec::new(),
    })
}

fn filter(
    graph: &JoinGraph,
    [left, right]: [&Input; 2],
    parts: Vec<Expr>,
    tested: &[usize],
) -> Result<JoinFilter> {
    let (mut indices, mut numbers) = (Vec::new(), Vec::new());
    for (input, side) in [(left, JoinSide::Left), (right, JoinSide::Right)] {
        for index in input
            .columns
            .iter()
            .positions(|number| tested.contains(number))
        {
            indices.push(ColumnIndex { index, side });
            numbers.push(input.columns[index]);
        }
    }
    let fields = numbers.iter().map(|&number| graph.fields[number].clone());
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    Ok(JoinFilter::new(
        placed(&conjunction(parts), &numbers)?,
        indices,
        schema,
    ))
}

fn covers(pair: [&Input; 2], condition: &Condition) -> bool {
    let is_held = |number| pair.iter().any(|input| input.columns.contains(number));
    condition.columns.iter().all(is_held)
}

/// The expression for batches that hold the columns with these numbers.
fn placed(expr: &Expr, numbers: &[usize]) -> Result<Expr> {
    map_columns(expr, |old| {
        Column::new(old.name(), place(numbers, old.index()))
    })
}

/// A number that is missing gets a place that DataFusion refuses.
fn place(numbers: &[usize], number: usize) -> usize {
    numbers
        .iter()
        .position(|&it| it == number)
        .unwrap_or(usize::MAX)
}
