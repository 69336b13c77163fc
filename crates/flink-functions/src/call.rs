//! One call being planned: what a function's definition is handed.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{Expr, ScalarUDF, Volatility};
use flink_casts::Zone;
use itertools::Itertools;

use crate::functions::{self, Function};
use crate::kernel::{Kernel, Nulls};
use crate::recipe::Origin;
use crate::signature::bind;
use crate::typed::Typed;
use crate::types::common_type;

/// Some definitions repeat an argument, so that nested calls could grow exponentially.
const MAX_OPERATIONS: usize = 50_000;

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub schema: &'a DFSchema,
    pub zone: Zone,
}

impl Scope<'_> {
    pub fn typed(self, expr: Expr) -> Result<Typed> {
        Typed::new(expr, self.schema)
    }

    pub fn plan(self, function: &Function, mut args: Vec<Expr>) -> Result<Expr> {
        let mut clauses = None;
        if functions::is_aggregate(function.0) {
            clauses = args.pop();
            args = match &mut clauses {
                Some(Expr::AggregateFunction(call)) => std::mem::take(&mut call.params.args),
                Some(Expr::WindowFunction(call)) => std::mem::take(&mut call.params.args),
                _ => return plan_err!("{} is an aggregate function", function.0),
            };
        }
        let args = args.into_iter().map(|arg| self.typed(arg));
        let planned = self.define(function, args.collect::<Result<_>>()?, clauses)?;
        let mut operations = 0;
        let too_large = planned.exists(|node| {
            operations += usize::from(node.as_literal().is_none());
            Ok(operations > MAX_OPERATIONS)
        })?;
        if too_large {
            return plan_err!(
                "an expression expands to more than {MAX_OPERATIONS} operations; compute part of it in a subquery"
            );
        }
        Ok(planned)
    }

    /// Calls another of Flink's scalar functions or operators.
    pub fn call(self, name: &str, args: impl Into<Vec<Typed>>) -> Result<Typed> {
        self.typed(self.define(functions::find(name)?, args.into(), None)?)
    }

    fn define(self, function: &Function, args: Vec<Typed>, clauses: Option<Expr>) -> Result<Expr> {
        let (name, parameters, definition) = *function;
        definition(Call {
            name,
            origin: Origin::of_call(name, &args, self.zone),
            args: bind(name, parameters, args, self.zone)?,
            scope: self,
            clauses,
            nulls: Nulls::Possible,
            volatility: Volatility::Immutable,
            can_fail: false,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub name: &'static str,
    pub args: Vec<Typed>,
    pub scope: Scope<'a>,
    /// For an aggregate, a call without arguments that has its DISTINCT, FILTER, OVER and so on.
    pub clauses: Option<Expr>,
    origin: Arc<Origin>,
    nulls: Nulls,
    volatility: Volatility,
    can_fail: bool,
}

impl Call<'_> {
    /// Promises that the result is NULL only where an argument is.
    pub fn total(mut self) -> Self {
        self.nulls = Nulls::OfArguments;
        self
    }

    pub fn never_null(mut self) -> Self {
        self.nulls = Nulls::Never;
        self
    }

    /// Says that the same arguments need not give the same result.
    pub fn volatile(mut self) -> Self {
        self.volatility = Volatility::Volatile;
        self
    }

    /// Says that everyday values make the function fail.
    pub fn failing(mut self) -> Self {
        self.can_fail = true;
        self
    }

    /// The error for arguments that do not go together.
    pub fn mismatch<T>(&self) -> Result<T> {
        let types = self.args.iter().map(Typed::type_name).join(", ");
        let name = self.name.to_uppercase();
        plan_err!("cannot apply {name} to ({types}); use CAST to convert an argument")
    }

    pub fn arg(&self, index: usize) -> Result<&Typed> {
        self.args.get(index).map_or_else(|| self.mismatch(), Ok)
    }

    pub fn field(&self, index: usize) -> Result<Field> {
        Ok(self.arg(index)?.field.clone())
    }

    /// Removes the first `N` arguments.
    pub fn take<const N: usize>(&mut self) -> Result<[Typed; N]> {
        if self.args.len() < N {
            return self.mismatch();
        }
        let taken: Vec<_> = self.args.drain(..N).collect();
        taken.try_into().or_else(|_| self.mismatch())
    }

    /// An argument that must be a string literal.
    pub fn literal(&self, index: usize) -> Result<String> {
        let text = self.arg(index)?.constant_text().map(str::to_owned);
        let name = self.name.to_uppercase();
        text.ok_or_else(|| {
            plan_datafusion_err!("argument {} of {name} must be a literal", index + 1)
        })
    }

    /// Casts the arguments at the chosen positions to their common type, and returns that.
    pub fn unify(&mut self, chosen: impl Fn(usize) -> bool) -> Result<Field> {
        let args = self.args.iter().enumerate().filter(|(i, _)| chosen(*i));
        let fields: Vec<_> = args.map(|(_, arg)| arg.field.clone()).collect();
        let common = common_type(&fields).map_or_else(|| self.mismatch(), Ok)?;
        self.cast_args(chosen, &common)?;
        Ok(common)
    }

    pub fn cast_args(&mut self, chosen: impl Fn(usize) -> bool, to: &Field) -> Result<()> {
        let args = std::mem::take(&mut self.args).into_iter().enumerate();
        let args = args.map(|(i, arg)| match chosen(i) {
            true => arg.cast(to, self.scope.zone),
            false => Ok(arg),
        });
        self.args = args.collect::<Result<_>>()?;
        Ok(())
    }

    /// Supplies an optional argument if the call stops just before it.
    pub fn or_default(mut self, index: usize, value: impl Into<ScalarValue>) -> Self {
        if self.args.len() == index {
            self.args.push(Typed::literal(value));
        }
        self
    }

    /// The call as one of a function of DataFusion's that means the same.
    pub fn native(self, function: Arc<ScalarUDF>) -> Result<Expr> {
        Ok(function.call(self.exprs()))
    }

    /// The call as one of `kernel`.
    pub fn run(self, kernel: Kernel) -> Expr {
        let kernel = kernel.nulls(self.nulls).volatility(self.volatility);
        let kernel = kernel.failing(self.can_fail).made_by(self.origin);
        kernel.call(self.args).expr
    }

    pub fn exprs(self) -> Vec<Expr> {
        self.args.into_iter().map(|arg| arg.expr).collect()
    }
}
