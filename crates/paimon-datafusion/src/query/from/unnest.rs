//! `UNNEST` in a FROM clause: each row on the left is repeated for each element of its collection.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, NullHandling, TableReference, UnnestOptions};
use datafusion::functions::core::expr_fn::get_field;
use datafusion::functions_nested::expr_fn::{array_length, array_repeat, gen_series, map_entries};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, lit};
use datafusion::sql::sqlparser::ast::{TableAlias, TableFactor};
use flink_casts::type_name;
use flink_casts::types::{declared, element};
use itertools::Itertools;

use super::Relation;
use crate::Result;
use crate::query::binder::{Binder, Scope};
use crate::query::columns::{
    all_columns, append, check_names, column, column_list, field_of, generated_name, project,
};
use crate::query::error::{QueryError, unsupported};
use crate::query::planner::Planner;

const ENTRY: &str = "#entry";
const ORDINAL: &str = "#ordinal";

impl Binder<'_> {
    /// With `keep_empty`, a row whose collection has no elements appears once, with nulls.
    pub async fn unnest(
        &mut self,
        left: Relation,
        factor: Box<TableFactor>,
        keep_empty: bool,
        scope: &Scope,
    ) -> Result<Relation> {
        let TableFactor::UNNEST {
            alias,
            mut array_exprs,
            with_offset: false,
            with_ordinality,
            ..
        } = *factor
        else {
            return Err(unsupported("WITH OFFSET, in place of WITH ORDINALITY,"));
        };
        left.resolve_join_columns(&mut array_exprs);
        let schema = left.plan.schema().clone();
        let mut planner = Planner::new(self.cx, scope);
        self.subqueries(&mut array_exprs, &mut planner, &scope.inside(&schema))
            .await?;
        let collections = array_exprs
            .into_iter()
            .map(|expr| planner.expr(expr, &schema));
        let collections = collections.collect::<Result<_>>()?;
        let table = match &alias {
            Some(alias) => TableReference::bare(alias.name.value.as_str()),
            None => self.anonymous(),
        };

        let kept = all_columns(&left.plan);
        let (plan, added) = elements(left.plan, collections, with_ordinality, keep_empty)?;
        let (defaults, exprs): (Vec<_>, Vec<_>) = added.into_iter().unzip();
        let names = column_names(alias.as_ref(), defaults)?;
        let added = exprs.into_iter().zip(&names);
        let added = added.map(|(expr, name)| expr.alias_qualified(Some(table.clone()), name));
        let plan = project(plan, kept.into_iter().chain(added).collect())?;
        let added = names
            .iter()
            .map(|name| Column::new(Some(table.clone()), name).into());
        let columns = left.columns.into_iter().chain(added).collect();
        Ok(Relation { plan, columns })
    }
}

/// A lone column takes the name of the alias.
fn column_names(alias: Option<&TableAlias>, defaults: Vec<String>) -> Result<Vec<String>> {
    match alias {
        Some(alias) if !alias.columns.is_empty() => {
            let names = column_list(alias);
            check_names(&alias.name.value, &names, defaults.len())
                .map_err(|error| error.at(alias.name.span.start))?;
            Ok(names)
        }
        Some(alias) if defaults.len() == 1 => Ok(vec![alias.name.value.clone()]),
        _ => Ok(defaults),
    }
}

/// The unnested plan, and the name and value of each new column. A ROW gives one for each field.
fn elements(
    mut plan: LogicalPlan,
    collections: Vec<Expr>,
    with_ordinality: bool,
    keep_empty: bool,
) -> Result<(LogicalPlan, Vec<(String, Expr)>)> {
    let names = (0..collections.len())
        .map(|i| format!("#element{i}"))
        .collect_vec();
    let mut lists = Vec::new();
    for (collection, name) in collections.into_iter().zip(&names) {
        let field = field_of(&collection, plan.schema())?;
        let list = match field.data_type() {
            DataType::Map(..) if declared(&field).is_none() => map_entries(collection),
            DataType::Map(..) if names.len() == 1 && !with_ordinality => {
                // A multiset maps each element to its count.
                plan = spread(plan, vec![(ENTRY, map_entries(collection))], keep_empty)?;
                let count = cast(get_field(column(ENTRY), "value"), DataType::Int64);
                array_repeat(get_field(column(ENTRY), "key"), count)
            }
            DataType::Map(..) => {
                return Err(unsupported("UNNEST of a MULTISET beside other values"));
            }
            other if element(other).is_some() => collection,
            _ => return Err(QueryError::NotACollection(type_name(&field)).into()),
        };
        lists.push((name.as_str(), list));
    }
    if with_ordinality {
        let Ok((_, list)) = lists.iter().exactly_one() else {
            return Err(unsupported("WITH ORDINALITY on several arrays"));
        };
        let length = cast(array_length(list.clone()), DataType::Int64);
        lists.push((ORDINAL, gen_series(lit(1_i64), length, lit(1_i64))));
    }
    let plan = spread(plan, lists, keep_empty)?;

    let mut added = Vec::new();
    for name in &names {
        match field_of(&column(name), plan.schema())?.data_type() {
            DataType::Struct(fields) => added.extend(fields.iter().map(|field| {
                (
                    field.name().clone(),
                    get_field(column(name), field.name().as_str()),
                )
            })),
            _ => added.push((generated_name(added.len()), column(name))),
        }
    }
    if with_ordinality {
        added.push((
            "ORDINALITY".to_owned(),
            cast(column(ORDINAL), DataType::Int32),
        ));
    }
    Ok((plan, added))
}

/// Adds a column for each named list, with a row for each position in the lists.
pub(super) fn spread(
    plan: LogicalPlan,
    lists: Vec<(&str, Expr)>,
    keep_empty: bool,
) -> Result<LogicalPlan> {
    let columns = lists
        .iter()
        .map(|(name, _)| Column::new_unqualified(*name))
        .collect();
    let plan = append(plan, lists.into_iter().map(|(name, list)| list.alias(name)))?;
    let options = UnnestOptions::new().with_null_handling(match keep_empty {
        true => NullHandling::PreserveAndExpandEmpty,
        false => NullHandling::Drop,
    });
    let unnested = LogicalPlanBuilder::from(plan).unnest_columns_with_options(columns, options)?;
    Ok(unnested.build()?)
}
