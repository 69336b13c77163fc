//! `MERGE INTO`: one join of target and source, in which each row takes the first clause that fits.

use std::ops::ControlFlow;

use datafusion::common::TableReference;
use datafusion::logical_expr::{Expr as PlannedExpr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CaseWhen, Expr, Join, JoinConstraint, JoinOperator, Query, TableFactor,
    TableWithJoins, Value, VisitMut, VisitorMut,
};
use flink_sql::ast::{Assignment, Merge, MergeAction, MergeClause, MergeMatch, Name};
use flink_sql::build::{self, binary};
use itertools::Itertools;

use super::changes::{ChangeQuery, Rows};
use super::target::{Changed, aliased_table, qualified_column};
use super::{DmlError, Prepared};
use crate::Result;
use crate::session::Context;

/// The name of the source's plan, and of a column that is never NULL in its rows.
const SOURCE: &str = "$source";

pub(super) async fn prepare(cx: &Context, merge: &Merge) -> Result<Prepared> {
    let target = Changed::open(cx, &merge.target, "MERGE").await?;
    let (source, source_rows) = plan_source(cx, &merge.source).await?;
    if source.alias == target.alias {
        return Err(DmlError::SameAlias { name: source.alias }.into());
    }
    let own_columns = target.table.schema().fields.iter();
    let own = Side {
        alias: target.alias.clone(),
        columns: own_columns.map(|field| field.name.clone()).collect(),
        marker: target.identity().iter().take(1).cloned().collect(),
    };
    let sides = Sides {
        target: own,
        source,
    };
    let mut clauses = merge.clauses.clone();
    for clause in &mut clauses {
        sides.resolve(clause)?;
    }
    let has = |when| clauses.iter().any(|clause| clause.when == when);
    let chooser = sides.chooser(&clauses, has(MergeMatch::Matched));

    let mut query = ChangeQuery::new(cx, &target);
    query.rules.may_repeat = has(MergeMatch::Matched);
    for (number, clause) in clauses.iter().enumerate() {
        let guard = |value: &Expr| only_for_clause(&chooser, number, value.clone());
        match &clause.action {
            MergeAction::Delete => query.delete()?,
            MergeAction::Update(assignments) => {
                let guarded = assignments.iter().map(|it| Assignment {
                    column: it.column.clone(),
                    value: guard(&it.value),
                });
                query.update(guarded.collect())?;
            }
            MergeAction::UpdateAll => {
                let columns = sides.target.columns.iter().map(Name::bare);
                let pairs = columns.zip(sides.source_values()?);
                query.update(
                    pairs
                        .map(|(column, value)| Assignment { column, value })
                        .collect(),
                )?;
            }
            MergeAction::Insert { columns, values } => {
                query.insert(columns, values.iter().map(guard).collect())?;
            }
            MergeAction::InsertAll => query.insert(&[], sides.source_values()?)?,
        }
    }

    let on = JoinConstraint::On(merge.on.clone());
    let join = Join {
        relation: aliased_table(SOURCE, &sides.source.alias),
        global: false,
        join_operator: match (
            has(MergeMatch::NotMatchedBySource),
            has(MergeMatch::NotMatched),
        ) {
            (false, false) => JoinOperator::Inner(on),
            (true, false) => JoinOperator::LeftOuter(on),
            (false, true) => JoinOperator::RightOuter(on),
            (true, true) => JoinOperator::FullOuter(on),
        },
    };
    let rows = Rows {
        from: TableWithJoins {
            relation: target.relation(),
            joins: vec![join],
        },
        condition: None,
        tables: vec![(Name::bare(SOURCE), source_rows)],
        chooser: Some(chooser),
    };
    query.prepare(rows).await
}

async fn plan_source(cx: &Context, source: &TableFactor) -> Result<(Side, LogicalPlan)> {
    let plan = cx.plan_query(&build::select_all(source.clone())).await?;
    let alias = match source {
        TableFactor::Table {
            alias: Some(alias), ..
        }
        | TableFactor::Derived {
            alias: Some(alias), ..
        } => Some(alias.name.value.as_str()),
        TableFactor::Table { name, .. } => {
            let last = name.0.last().and_then(|part| part.as_ident());
            last.map(|name| name.value.as_str())
        }
        _ => plan
            .schema()
            .iter()
            .find_map(|(table, _)| table.map(TableReference::table)),
    };
    let side = Side {
        alias: alias.unwrap_or(SOURCE).to_owned(),
        columns: plan
            .schema()
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect(),
        marker: SOURCE.into(),
    };
    let columns = plan.schema().columns().into_iter().map(PlannedExpr::Column);
    let marked =
        LogicalPlanBuilder::from(plan).project(columns.chain([lit(true).alias(SOURCE)]))?;
    Ok((side, marked.build()?))
}

struct Side {
    alias: String,
    columns: Vec<String>,
    /// A column that is NULL only where the join found no row of this side.
    marker: String,
}

struct Sides {
    target: Side,
    source: Side,
}

impl Sides {
    /// Makes the names in a clause for unmatched rows mean the side that those rows have.
    fn resolve(&self, clause: &mut MergeClause) -> Result<(), DmlError> {
        let (present, absent, when) = match clause.when {
            MergeMatch::Matched => return Ok(()),
            MergeMatch::NotMatched => (&self.source, &self.target, "NOT MATCHED"),
            MergeMatch::NotMatchedBySource => (&self.target, &self.source, "NOT MATCHED BY SOURCE"),
        };
        let mut exprs = clause.condition.iter_mut().collect_vec();
        match &mut clause.action {
            MergeAction::Update(assignments) => {
                exprs.extend(assignments.iter_mut().map(|it| &mut it.value))
            }
            MergeAction::Insert { values, .. } => exprs.extend(values),
            MergeAction::UpdateAll | MergeAction::InsertAll | MergeAction::Delete => {}
        }
        let mut resolver = OneSide {
            present,
            absent,
            subqueries: 0,
        };
        match exprs
            .into_iter()
            .try_for_each(|expr| expr.visit(&mut resolver))
        {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(column) => Err(DmlError::UnmatchedSide {
                column,
                when,
                side: absent.alias.clone(),
            }),
        }
    }

    /// The number of a row's clause. With `keeps_matches`, a matched row that no clause takes
    /// still gets a number, so that a second match of it is noticed.
    fn chooser(&self, clauses: &[MergeClause], keeps_matches: bool) -> Expr {
        let marker = |side: &Side| Box::new(qualified_column(&side.alias, &side.marker));
        let and = |left, right| binary(left, BinaryOperator::And, right);
        let (target, source) = (marker(&self.target), marker(&self.source));
        let matched = and(
            Expr::IsNotNull(target.clone()),
            Expr::IsNotNull(source.clone()),
        );
        let fits = clauses.iter().map(|clause| {
            let found = match clause.when {
                MergeMatch::Matched => matched.clone(),
                MergeMatch::NotMatched => Expr::IsNull(target.clone()),
                MergeMatch::NotMatchedBySource => Expr::IsNull(source.clone()),
            };
            let condition = clause.condition.clone().map(Box::new).map(Expr::Nested);
            condition.into_iter().fold(found, and)
        });
        let fits = fits.chain(keeps_matches.then(|| matched.clone()));
        case(fits.enumerate().map(|(index, fits)| (fits, number(index))))
    }

    /// What `*` stands for: the source's columns by the names of the target's.
    fn source_values(&self) -> Result<Vec<Expr>, DmlError> {
        let value = |column: &String| match self.source.columns.contains(column) {
            true => Ok(qualified_column(&self.source.alias, column)),
            false => Err(DmlError::MissingInSource {
                column: column.clone(),
            }),
        };
        self.target.columns.iter().map(value).collect()
    }
}

/// Keeps a value from being computed, and perhaps failing, for the rows of other clauses.
fn only_for_clause(chooser: &Expr, clause: usize, value: Expr) -> Expr {
    match value {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) => value,
        _ => case([(
            binary(chooser.clone(), BinaryOperator::Eq, number(clause)),
            value,
        )]),
    }
}

fn number(value: usize) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

fn case(branches: impl IntoIterator<Item = (Expr, Expr)>) -> Expr {
    let branches = branches.into_iter();
    Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions: branches
            .map(|(condition, result)| CaseWhen { condition, result })
            .collect(),
        else_result: None,
    }
}

/// Qualifies the columns of the present side, and stops at one of the absent side.
struct OneSide<'a> {
    present: &'a Side,
    absent: &'a Side,
    /// How many subqueries deep the visit is. Their names may be their own.
    subqueries: usize,
}

impl VisitorMut for OneSide<'_> {
    type Break = String;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<String> {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<String> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<String> {
        match expr {
            _ if self.subqueries > 0 => {}
            Expr::Identifier(name) if self.present.columns.contains(&name.value) => {
                let alias = build::identifier(&self.present.alias);
                *expr = Expr::CompoundIdentifier(vec![alias, name.clone()]);
            }
            Expr::Identifier(name)
                if self
                    .absent
                    .columns
                    .iter()
                    .any(|it| it.eq_ignore_ascii_case(&name.value)) =>
            {
                return ControlFlow::Break(name.value.clone());
            }
            Expr::CompoundIdentifier(parts)
                if parts
                    .first()
                    .is_some_and(|it| it.value == self.absent.alias) =>
            {
                return ControlFlow::Break(parts.iter().map(|part| &part.value).join("."));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
