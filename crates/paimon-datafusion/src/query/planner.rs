//! DataFusion's SQL planner, with the session's functions and no tables of its own.
//!
//! Whatever it reads from has been planned before, and is handed to it as a named subquery.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, DFSchemaRef, DataFusionError, TableReference, plan_err};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner};
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use datafusion::sql::sqlparser::ast::{self, Visit, VisitMut};
use flink_sql::build;
use itertools::Itertools;

use super::binder::Scope;
use super::columns::field_of;
use super::parameters;
use super::paths::{OuterTables, Speller, field_access};
use crate::error::column_of;
use crate::session::Context;
use crate::{Error, Result};

const INPUT_PREFIX: &str = "#";

/// Plans one query block, or the expressions of one clause.
pub(super) struct Planner<'a> {
    cx: &'a Context,
    context: PlannerContext,
    hooks: Vec<Arc<dyn ExprPlanner>>,
    /// The columns of the enclosing queries, the innermost last.
    outer: Vec<DFSchemaRef>,
    inputs: usize,
}

impl<'a> Planner<'a> {
    pub(super) fn new(cx: &'a Context, scope: &Scope) -> Self {
        let mut context = PlannerContext::new();
        for columns in &scope.outer {
            context.append_outer_query_schema(columns.clone());
        }
        let mut hooks = cx.state().expr_planners().to_vec();
        hooks.insert(0, Arc::new(OuterTables(scope.outer.clone())));
        hooks.insert(0, cx.parameters.clone());
        Self {
            cx,
            hooks,
            context,
            outer: scope.outer.clone(),
            inputs: 0,
        }
    }

    /// A name for an input that is yet to be planned.
    pub(super) fn reserve(&mut self) -> String {
        self.inputs += 1;
        format!("{INPUT_PREFIX}{}", self.inputs)
    }

    pub(super) fn define(&mut self, name: &str, plan: LogicalPlan) {
        self.context.insert_cte(name, plan);
    }

    /// A FROM item that stands for `plan`.
    pub(super) fn input(&mut self, plan: LogicalPlan) -> ast::TableFactor {
        let name = self.reserve();
        self.define(&name, plan);
        input_named(&name)
    }

    /// The name and plan of the input that `query` selects from, if it selects from one.
    pub(super) fn input_of(&self, query: &ast::Query) -> Option<(String, &LogicalPlan)> {
        let name = input_name(query)?;
        Some((name.to_owned(), self.context.get_cte(name)?))
    }

    /// `schema` is that of the block's input.
    pub(super) fn query(
        &mut self,
        mut query: Box<ast::Query>,
        schema: &DFSchema,
    ) -> Result<LogicalPlan> {
        self.cx.parameters.guess_counts(&query.limit_clause);
        self.guess_parameters(&query, schema);
        let names = self.lower(&mut query, schema)?;
        let functions = Functions(self.cx.state(), &self.hooks);
        let statement = ast::Statement::Query(query);
        let planner = SqlToRel::new(&functions);
        let plan = planner.sql_statement_to_plan_with_context(statement, &mut self.context);
        plan.map_err(|error| located(error, &names))
    }

    pub(super) fn expr(&mut self, expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        self.guess_parameters(&expr, schema);
        self.plan_expr(expr, schema)
    }

    fn guess_parameters(&mut self, node: &impl Visit, schema: &DFSchema) {
        let parameters = self.cx.parameters.clone();
        parameters.guess_from_operands(node, |operand| {
            field_of(&self.plan_expr(operand.clone(), schema).ok()?, schema).ok()
        });
    }

    fn plan_expr(&mut self, mut expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        self.speller(schema).respell(&mut expr);
        let names = self.lower(&mut expr, schema)?;
        let functions = Functions(self.cx.state(), &self.hooks);
        let expr = SqlToRel::new(&functions).sql_to_expr(expr, schema, &mut self.context);
        expr.map_err(|error| located(error, &names))
    }

    pub(super) fn is_aggregate(&self, expr: &ast::Expr) -> bool {
        let functions = self.cx.state().aggregate_functions();
        build::as_call(expr).is_some_and(|(name, _)| {
            let name = name.to_lowercase();
            flink_functions::is_aggregate(&name) || find(functions, &name).is_some()
        })
    }

    /// For the names in an expression on rows of `schema`.
    pub(super) fn speller<'s>(&'s self, schema: &'s DFSchema) -> Speller<'s> {
        Speller {
            any_case: self.cx.any_case(),
            schemas: self.visible(schema),
            aliases: &[],
        }
    }

    fn visible<'s>(&'s self, schema: &'s DFSchema) -> Vec<&'s DFSchema> {
        let outer = self.outer.iter().rev().map(Arc::as_ref);
        [schema].into_iter().chain(outer).collect()
    }

    /// Gives the column names that the node holds, with their places in the text.
    fn lower(&self, node: &mut impl VisitMut, schema: &DFSchema) -> Result<Vec<Vec<ast::Ident>>> {
        let mut names = Vec::new();
        let visible = self.visible(schema);
        let _ = ast::visit_expressions_mut(node, |expr| {
            match &*expr {
                ast::Expr::Identifier(name) => names.push(vec![name.clone()]),
                ast::Expr::CompoundIdentifier(parts) => names.push(parts.clone()),
                _ => {}
            }
            if let ast::Expr::CompoundIdentifier(path) = &*expr
                && let Some(access) = field_access(path, &visible)
            {
                *expr = access;
            }
            if let Some(name) = self.current_name(expr) {
                *expr = build::string(name);
            }
            parameters::lower(expr);
            ControlFlow::<()>::Continue(())
        });
        flink_functions::lower(node, self.cx.state().config())?;
        Ok(names)
    }

    /// The value of `CURRENT_CATALOG` or `CURRENT_DATABASE()`.
    fn current_name(&self, expr: &ast::Expr) -> Option<String> {
        let (name, []) = build::as_call(expr)? else {
            return None;
        };
        match name.as_str() {
            "CURRENT_CATALOG" => Some(self.cx.catalogs().current().0),
            "CURRENT_DATABASE" => Some(self.cx.catalogs().current().1),
            _ => None,
        }
    }
}

/// DataFusion loses the place of an unknown column when it looks for the column's type.
fn located(error: DataFusionError, names: &[Vec<ast::Ident>]) -> Error {
    let start = column_of(error.find_root()).and_then(|column| {
        let wanted = column.flat_name();
        let mut names = names.iter();
        let parts = names.find(|parts| parts.iter().map(|part| &part.value).join(".") == wanted)?;
        Some(parts.first()?.span.start)
    });
    match start {
        Some(start) => Error::from(error).at(start),
        None => error.into(),
    }
}

pub(super) fn input_named(name: &str) -> ast::TableFactor {
    build::table(vec![ast::Ident::new(name)].into())
}

/// No name that a user writes starts with the prefix, unless it is quoted.
pub(super) fn input_name(query: &ast::Query) -> Option<&str> {
    let from = query.body.as_select()?.from.first()?;
    let ast::TableFactor::Table { name, .. } = &from.relation else {
        return None;
    };
    let name = name.0.first()?.as_ident()?;
    (name.quote_style.is_none() && name.value.starts_with(INPUT_PREFIX)).then_some(&name.value)
}

struct Functions<'a>(&'a SessionState, &'a [Arc<dyn ExprPlanner>]);

/// Functions match in any case, even those that an application registered in mixed case.
fn find<T>(functions: &HashMap<String, Arc<T>>, name: &str) -> Option<Arc<T>> {
    let in_any_case = || {
        let mut functions = functions.iter();
        functions.find_map(|(known, function)| known.eq_ignore_ascii_case(name).then_some(function))
    };
    functions.get(name).or_else(in_any_case).cloned()
}

impl ContextProvider for Functions<'_> {
    fn get_table_source(&self, name: TableReference) -> DataFusionResult<Arc<dyn TableSource>> {
        plan_err!("table `{name}` cannot be read here")
    }

    fn create_cte_work_table(
        &self,
        name: &str,
        schema: SchemaRef,
    ) -> DataFusionResult<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(
            name, schema,
        ))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.1
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        find(self.0.scalar_functions(), name)
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        find(self.0.higher_order_functions(), name)
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        find(self.0.aggregate_functions(), name)
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        find(self.0.window_functions(), name)
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.0.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        let flink = flink_functions::function_names().map(str::to_owned);
        flink
            .chain(self.0.scalar_functions().keys().cloned())
            .collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.0.higher_order_functions().keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.0.aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.0.window_functions().keys().cloned().collect()
    }
}
