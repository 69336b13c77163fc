//! Functions in a FROM clause: Flink's window functions, and DataFusion's such as `generate_series`.

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::{DFSchema, TableReference};
use datafusion::logical_expr::{LogicalPlan, lit};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, TableAlias, TableFactor,
};
use flink_sql::build::as_call;
use paimon_core::near::suggestion;

use super::Relation;
use super::time_windows::{TimeWindows, WindowKind};
use crate::Result;
use crate::query::binder::{Binder, Scope};
use crate::query::error::{QueryError, unsupported};
use crate::query::planner::Planner;
use crate::query::{evaluate, scan_as};

const WINDOW_COLUMNS: [&str; 3] = ["window_start", "window_end", "window_time"];

/// A call in any of its spellings: `f(…)`, `TABLE(f(…))` or `LATERAL TABLE(f(…))`.
struct TableCall {
    /// In upper case.
    name: String,
    arguments: Vec<FunctionArg>,
    alias: Option<TableAlias>,
}

impl TableCall {
    fn of(factor: TableFactor) -> Result<Self> {
        let (name, arguments, alias) = match factor {
            TableFactor::Table {
                name,
                args: Some(args),
                alias,
                with_hints,
                version: None,
                ..
            } if with_hints.is_empty() => (name.to_string(), args.args, alias),
            TableFactor::Function {
                name,
                args,
                alias,
                with_ordinality: false,
                ..
            } => (name.to_string(), args, alias),
            TableFactor::TableFunction { expr, alias } => (
                "TABLE".to_owned(),
                vec![FunctionArg::Unnamed(expr.into())],
                alias,
            ),
            other => return Err(unsupported(format!("`{other}` in FROM"))),
        };
        let name = name.to_ascii_uppercase();
        let inner = match arguments.as_slice() {
            [only] if name == "TABLE" => as_call(value_of(only)?),
            _ => None,
        };
        let (name, arguments) = inner.unwrap_or((name, &arguments));
        let arguments = arguments.to_vec();
        Ok(Self {
            name,
            arguments,
            alias,
        })
    }
}

pub(in crate::query) fn value_of(argument: &FunctionArg) -> Result<&Expr> {
    let (FunctionArg::Named { arg, .. }
    | FunctionArg::ExprNamed { arg, .. }
    | FunctionArg::Unnamed(arg)) = argument;
    match arg {
        FunctionArgExpr::Expr(value) => Ok(value),
        other => Err(unsupported(format!(
            "`{other}` as this function's argument"
        ))),
    }
}

impl Binder<'_> {
    pub async fn table_function(
        &mut self,
        factor: Box<TableFactor>,
        scope: &Scope,
    ) -> Result<Relation> {
        let call = TableCall::of(*factor)?;
        if let Some(kind) = WindowKind::named(&call.name) {
            let plan = self.window_function(kind, &call.arguments, scope).await?;
            return self.named(plan, call.alias.as_ref(), None);
        }
        let name = call.name.to_lowercase();
        let plan = self.registered_function(&name, &call.arguments)?;
        self.named(plan, call.alias.as_ref(), Some(TableReference::bare(name)))
    }

    fn registered_function(&self, name: &str, arguments: &[FunctionArg]) -> Result<LogicalPlan> {
        let functions = self.cx.state().table_functions();
        let Some(function) = functions.get(name) else {
            let windows = ["tumble", "hop", "cumulate", "session"];
            let near = suggestion(name, functions.keys().map(String::as_str).chain(windows));
            let name = name.to_owned();
            return Err(QueryError::UnknownTableFunction { name, near }.into());
        };
        let mut planner = Planner::new(self.cx, &Scope::default());
        let mut constant = |argument: &FunctionArg| {
            if !matches!(argument, FunctionArg::Unnamed(_)) {
                return Err(unsupported(format!("a named argument of {name}")));
            }
            let expr = planner.expr(value_of(argument)?.clone(), &DFSchema::empty())?;
            let value = evaluate(self.cx, expr)?;
            // DataFusion's functions expect its own type of a whole number.
            Ok(lit(match value.data_type().is_integer() {
                true => value.cast_to(&DataType::Int64)?,
                false => value,
            }))
        };
        let arguments: Vec<_> = arguments.iter().map(&mut constant).collect::<Result<_>>()?;
        let table = function
            .create_table_provider_with_args(TableFunctionArgs::new(&arguments, self.cx.state()))?;
        scan_as(name, table)
    }

    async fn window_function(
        &mut self,
        kind: WindowKind,
        arguments: &[FunctionArg],
        scope: &Scope,
    ) -> Result<LogicalPlan> {
        let arguments = in_order(kind, arguments)?;
        let [data, descriptor, intervals @ ..] = arguments.as_slice() else {
            return Err(kind.misused("the table or its time column is missing"));
        };
        let parts = match data {
            Expr::Tuple(parts) if kind == WindowKind::Session => parts.as_slice(),
            data => std::slice::from_ref(data),
        };
        let [Expr::Subquery(query), keys @ ..] = parts else {
            return Err(kind.misused(format!("`{data}` is not a table")));
        };
        let time = match as_call(descriptor) {
            Some((name, [time])) if name == "DESCRIPTOR" => value_of(time)?,
            _ => return Err(kind.misused(format!("`{descriptor}` does not name the time column"))),
        };
        let input = self.query(query.clone(), scope).await?;
        let mut planner = Planner::new(self.cx, scope);
        let mut plan = |expr: &Expr| planner.expr(expr.clone(), input.schema());
        let windows = TimeWindows {
            kind,
            time: plan(time)?,
            intervals,
            keys: keys.iter().map(plan).collect::<Result<_>>()?,
        };
        windows.assign(input, WINDOW_COLUMNS, self.cx.zone())
    }
}

/// The arguments of a window function, with the named ones in their places.
fn in_order(kind: WindowKind, arguments: &[FunctionArg]) -> Result<Vec<Expr>> {
    let parameters = [&["DATA", "TIMECOL"], kind.intervals()].concat();
    let mut placed = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let place = match argument {
            FunctionArg::Named { name, .. } => {
                let place = parameters
                    .iter()
                    .position(|p| p.eq_ignore_ascii_case(&name.value));
                place
                    .ok_or_else(|| kind.misused(format!("there is no argument `{}`", name.value)))?
            }
            _ => index,
        };
        placed.push((place, value_of(argument)?.clone()));
    }
    placed.sort_by_key(|(place, _)| *place);
    if !placed.iter().map(|(place, _)| *place).eq(0..placed.len()) {
        return Err(kind.misused("an argument is missing or given twice"));
    }
    Ok(placed.into_iter().map(|(_, value)| value).collect())
}
