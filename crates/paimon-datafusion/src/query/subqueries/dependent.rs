//! Computes a correlated subquery for all rows of the enclosing query at once.
//!
//! The distinct values of the outer columns, called the keys, are joined in at the subquery's leaves.
//! Each node above carries them along and keeps their groups apart. This is the method of Neumann and
//! Kemper, "Unnesting Arbitrary Queries".

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, Result, not_impl_err};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprFunctionExt, FetchType, Join, Limit, LogicalPlan,
    LogicalPlanBuilder, Operator, SkipType, Union, WindowFrame, binary_expr, lit,
};
use itertools::Itertools;

use super::outer_columns::{beyond, free_columns, is_lateral, replace_in_node, replace_in_plan};
use crate::query::columns::{all_columns, column, project};

pub(super) struct Dependent {
    outer_columns: Vec<Column>,
    /// How the names of the keys start. Another subquery's may pass through the same nodes.
    prefix: String,
    /// The rows of keys.
    domain: LogicalPlan,
}

impl Dependent {
    pub(super) fn on(outer: &LogicalPlan, outer_columns: Vec<Column>) -> Result<Self> {
        static SUBQUERIES: AtomicU64 = AtomicU64::new(1);
        // The outer rows are computed a second time for the keys.
        if outer.exists(|node| Ok(node.expressions().iter().any(Expr::is_volatile)))? {
            return not_impl_err!(
                "this correlated subquery on rows that depend on chance; keep those rows in a table first"
            );
        }
        let prefix = format!("#outer{}_", SUBQUERIES.fetch_add(1, Ordering::Relaxed));
        let keys = outer_columns.iter().enumerate();
        let keys =
            keys.map(|(index, key)| Expr::from(key.clone()).alias(format!("{prefix}{index}")));
        let domain = LogicalPlanBuilder::from(outer.clone()).project(keys)?;
        Ok(Self {
            domain: domain.distinct()?.build()?,
            outer_columns,
            prefix,
        })
    }

    /// The plan's rows for each row of keys: its columns, then the keys.
    pub(super) fn compute(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if free_columns(&plan)?.is_empty() {
            let joined = LogicalPlanBuilder::from(plan).cross_join(self.domain.clone())?;
            return joined.build();
        }
        let schema = plan.schema().clone();
        let computed = match plan {
            LogicalPlan::Join(join) => self.join(join)?,
            LogicalPlan::Limit(limit) => self.limit(limit)?,
            LogicalPlan::Union(union) => {
                let inputs = union.inputs.iter().map(|input| self.input(input));
                let inputs = inputs.map_ok(Arc::new).collect::<Result<_>>()?;
                LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?)
            }
            node => {
                let Ok(input) = node.inputs().into_iter().exactly_one() else {
                    return refuse(&node);
                };
                let input = self.input(input)?;
                self.over(self.with_keys(node, &input)?, input)?
            }
        };
        // Expressions are named by their text, which has changed.
        let own = self.own_columns(&computed).into_iter().zip(schema.iter());
        let own = own.map(
            |(own, (table, field))| match own == Column::from((table, field)) {
                true => Expr::Column(own),
                false => Expr::Column(own).alias_qualified(table.cloned(), field.name()),
            },
        );
        let exprs = own.chain(self.keys(&computed)).collect();
        Ok(project(computed, exprs)?)
    }

    fn input(&self, input: &LogicalPlan) -> Result<LogicalPlan> {
        self.compute(input.clone())
    }

    fn is_key(&self, column: &Column) -> bool {
        column.name.starts_with(&self.prefix)
    }

    fn keys(&self, plan: &LogicalPlan) -> Vec<Expr> {
        let columns = plan.schema().columns().into_iter();
        columns.filter(|c| self.is_key(c)).map_into().collect()
    }

    fn own_columns(&self, plan: &LogicalPlan) -> Vec<Column> {
        let columns = plan.schema().columns().into_iter();
        columns.filter(|c| !self.is_key(c)).collect()
    }

    /// The keys of `input` as a subquery on its rows names them.
    fn outer_keys(&self, input: &DFSchema) -> Vec<(Column, Expr)> {
        let keys = input
            .iter()
            .map(|key| (Arc::clone(key.1), Column::from(key)));
        let keys = keys.filter(|(_, key)| self.is_key(key));
        let keys = keys.map(|(field, key)| Expr::OuterReferenceColumn(field, key));
        self.outer_columns.iter().cloned().zip(keys).collect()
    }

    /// The node with the keys of `input` in place of the outer columns.
    fn with_keys(&self, node: LogicalPlan, input: &LogicalPlan) -> Result<LogicalPlan> {
        let own = self.outer_columns.iter().cloned().zip(self.keys(input));
        replace_in_node(node, &own.collect_vec(), &self.outer_keys(input.schema()))
    }

    /// A node of one input, on `input`.
    fn over(&self, node: LogicalPlan, input: LogicalPlan) -> Result<LogicalPlan> {
        let keys = self.keys(&input);
        let builder = LogicalPlanBuilder::from(input);
        let built = match node {
            LogicalPlan::Filter(filter) => builder.filter(filter.predicate)?,
            LogicalPlan::Projection(projection) => {
                builder.project([projection.expr, keys].concat())?
            }
            LogicalPlan::SubqueryAlias(alias) => builder.alias(alias.alias)?,
            LogicalPlan::Distinct(Distinct::All(_)) => builder.distinct()?,
            // Only a limit makes the order of a subquery matter.
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => builder,
            LogicalPlan::Unnest(unnest) => {
                builder.unnest_columns_with_options(unnest.exec_columns, unnest.options)?
            }
            LogicalPlan::Window(window) => {
                let by_keys = |mut part: Expr| {
                    if let Expr::WindowFunction(call) = &mut part {
                        call.params.partition_by.extend(keys.clone());
                    }
                    Ok(Transformed::yes(part))
                };
                let calls = window.window_expr.into_iter();
                let calls = calls.map(|call| Ok(call.transform_up(by_keys)?.data));
                builder.window(calls.collect::<Result<Vec<_>>>()?)?
            }
            LogicalPlan::Aggregate(aggregate)
                if !matches!(aggregate.group_expr.first(), Some(Expr::GroupingSet(_))) =>
            {
                return self.aggregate(aggregate, builder.build()?);
            }
            other => return refuse(&other),
        };
        built.build()
    }

    fn aggregate(&self, aggregate: Aggregate, input: LogicalPlan) -> Result<LogicalPlan> {
        let (groups, calls) = (aggregate.group_expr, aggregate.aggr_expr);
        let is_grouped = !groups.is_empty();
        // A group may be a bare outer column, which is now a key too.
        let groups = groups.into_iter().enumerate();
        let groups = groups.map(|(index, group)| group.unalias().alias(format!("#group{index}")));
        let groups = groups.chain(self.keys(&input)).collect();
        let grouped = Aggregate::try_new(Arc::new(input), groups, calls.clone())?;
        let grouped = LogicalPlan::Aggregate(grouped);
        if is_grouped {
            return Ok(grouped);
        }
        // Without groups there is a row even for keys that have no input.
        let mut exprs = Vec::new();
        for (call, value) in calls.into_iter().zip(self.own_columns(&grouped)) {
            let field = grouped.schema().qualified_field_from_column(&value)?.1;
            exprs.push(match call.unalias() {
                Expr::AggregateFunction(call) if !field.is_nullable() => {
                    let of_no_rows = lit(call.func.default_value(field.data_type())?);
                    coalesce(vec![value.into(), of_no_rows]).alias(field.name())
                }
                _ => value.into(),
            });
        }
        let keys = self.keys(&self.domain);
        let (grouped, same_keys) = self.paired(&keys, grouped)?;
        let joined = LogicalPlanBuilder::from(self.domain.clone());
        let joined = joined.join_on(grouped, JoinType::Left, same_keys)?;
        joined.project([exprs, keys].concat())?.build()
    }

    /// `right` with other names for its keys, and the terms that equate them with `left_keys`.
    fn paired(&self, left_keys: &[Expr], right: LogicalPlan) -> Result<(LogicalPlan, Vec<Expr>)> {
        let mut exprs: Vec<Expr> = self.own_columns(&right).into_iter().map_into().collect();
        let mut terms = Vec::new();
        for (index, (left, key)) in left_keys.iter().zip(self.keys(&right)).enumerate() {
            let name = format!("{}right{index}", self.prefix);
            terms.push(binary_expr(
                left.clone(),
                Operator::IsNotDistinctFrom,
                column(&name),
            ));
            exprs.push(key.alias(name));
        }
        Ok((project(right, exprs)?, terms))
    }

    fn join(&self, join: Join) -> Result<LogicalPlan> {
        use JoinType::*;
        let left = self.input(&join.left)?;
        let left_keys = self.keys(&left);
        let follows_left = matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti);
        let (right, same_keys) = if is_lateral(&join.right) {
            let keys = beyond(&[&join.left], &self.outer_keys(left.schema()));
            let right = replace_in_plan(LogicalPlan::clone(&join.right), &keys)?;
            (right, Vec::new())
        } else if follows_left && free_columns(&join.right)?.is_empty() {
            (LogicalPlan::clone(&join.right), Vec::new())
        } else {
            self.paired(&left_keys, self.input(&join.right)?)?
        };
        let right_keys = self.keys(&right);
        let join = match self.with_keys(LogicalPlan::Join(join), &left)? {
            LogicalPlan::Join(join) => join,
            other => return refuse(&other),
        };
        let joined = LogicalPlan::Join(Join::try_new(
            Arc::new(left),
            Arc::new(right),
            join.on,
            conjunction(join.filter.into_iter().chain(same_keys)),
            join.join_type,
            join.join_constraint,
            join.null_equality,
            join.null_aware,
        )?);
        let keys = match join.join_type {
            _ if follows_left => left_keys,
            Full => (left_keys.into_iter().zip(right_keys))
                .map(|(left, right)| coalesce(vec![left, right]))
                .collect(),
            _ => right_keys,
        };
        let keys = keys.into_iter().enumerate();
        let keys = keys.map(|(index, key)| key.alias(format!("{}{index}", self.prefix)));
        let own = self.own_columns(&joined).into_iter().map_into();
        Ok(project(joined, own.chain(keys).collect())?)
    }

    /// Keeps the rows by their rank among those of the same keys.
    fn limit(&self, mut limit: Limit) -> Result<LogicalPlan> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return refuse(&LogicalPlan::Limit(limit));
        };
        let (input, order) = match LogicalPlan::clone(&limit.input) {
            // The sort may be by columns that the projection drops.
            LogicalPlan::Projection(mut projection) => {
                limit.input = projection.input;
                projection.input = Arc::new(LogicalPlan::Limit(limit));
                return self.compute(LogicalPlan::Projection(projection));
            }
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => {
                let input = self.input(&sort.input)?;
                match self.with_keys(LogicalPlan::Sort(sort), &input)? {
                    LogicalPlan::Sort(sort) => (input, sort.expr),
                    other => return refuse(&other),
                }
            }
            unordered => (self.compute(unordered)?, Vec::new()),
        };
        let rank = row_number().partition_by(self.keys(&input)).order_by(order);
        let rank = rank.window_frame(WindowFrame::new(None)).build()?;
        let last = fetch.map_or(u64::MAX, |fetch| skip.saturating_add(fetch) as u64);
        let kept = column("#rank").between(lit(skip as u64 + 1), lit(last));
        let columns = all_columns(&input);
        let ranked = LogicalPlanBuilder::from(input).window([rank.alias("#rank")])?;
        ranked.filter(kept)?.project(columns)?.build()
    }
}

fn refuse<T>(node: &LogicalPlan) -> Result<T> {
    let node = node.display().to_string();
    let kind = node.split(':').next().unwrap_or_default();
    not_impl_err!("this {kind} in a subquery that names outer columns; write it as a join")
}
