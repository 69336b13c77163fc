//! How another process builds the same kernel.
//!
//! A closure cannot travel, but what made it can: a function's name, and the types and constant
//! values of its arguments. That call is planned again, and the kernel is picked from the result.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{Expr, Operator, ScalarUDF, ident};
use flink_casts::{Rules, Zone};

use crate::call::Scope;
use crate::cast::{cast_by, failed};
use crate::functions::decimals::compute_as;
use crate::kernel::Kernel;
use crate::typed::Typed;

// The makers that are not functions. Their last argument stands for the type of the result.
pub(crate) const CAST: &str = "#cast";
pub(crate) const TRY_CAST: &str = "#try_cast";
pub(crate) const ASSIGN: &str = "#assign";
pub(crate) const DECIMAL: &str = "#decimal";

/// The type of an argument, and its value if it is a literal.
pub type Argument = (Field, Option<ScalarValue>);

/// The call from which a kernel was built.
pub(crate) struct Origin {
    pub maker: &'static str,
    pub zone: Zone,
    pub arguments: Vec<Argument>,
}

impl Origin {
    pub fn of_call(maker: &'static str, args: &[Typed], zone: Zone) -> Arc<Self> {
        let argument = |arg: &Typed| (arg.field.clone(), arg.constant().cloned());
        Arc::new(Self {
            maker,
            zone,
            arguments: args.iter().map(argument).collect(),
        })
    }

    pub fn of_types(maker: &'static str, types: &[&Field], zone: Zone) -> Arc<Self> {
        let arguments = types.iter().map(|&field| (field.clone(), None));
        Arc::new(Self {
            maker,
            zone,
            arguments: arguments.collect(),
        })
    }
}

/// A call, and which of the kernels that it is planned as is meant.
#[derive(Debug)]
pub struct Recipe {
    pub maker: String,
    pub zone: String,
    pub arguments: Vec<Argument>,
    pub name: String,
    pub inputs: Vec<Field>,
    pub output: Field,
}

impl Recipe {
    /// None for a function that this crate did not build.
    pub fn of(function: &ScalarUDF) -> Option<Self> {
        function.inner().downcast_ref::<Kernel>()?.recipe()
    }

    pub fn build(&self) -> Result<Arc<ScalarUDF>> {
        let mut found = None;
        self.plan()?.apply(|node| {
            if let Expr::ScalarFunction(call) = node
                && let Some(kernel) = call.func.inner().downcast_ref::<Kernel>()
                && kernel.is_made_by(self)
            {
                found = Some(call.func.clone());
                return Ok(TreeNodeRecursion::Stop);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        found.ok_or_else(|| plan_datafusion_err!("`{}` cannot be built again", self.name))
    }

    fn plan(&self) -> Result<Expr> {
        let zone = Zone::parse(&self.zone).map_err(failed)?;
        let (mut args, mut columns) = (Vec::new(), Vec::new());
        for (position, (field, constant)) in self.arguments.iter().enumerate() {
            let expr = match constant {
                Some(value) => Typed::literal_of(value.clone(), field).expr,
                None => ident(position.to_string()),
            };
            columns.push(field.clone().with_name(position.to_string()));
            let field = field.clone();
            args.push(Typed { expr, field });
        }
        match (self.maker.as_str(), args.as_slice()) {
            (CAST, [value, to]) => Ok(cast_by(value.clone(), &to.field, Rules::Cast, zone)?.expr),
            (TRY_CAST, [value, to]) => {
                Ok(cast_by(value.clone(), &to.field, Rules::TryCast, zone)?.expr)
            }
            (ASSIGN, [value, to]) => {
                crate::assign(value.expr.clone(), &value.field, &to.field, zone)
            }
            (DECIMAL, [left, right, result]) => {
                use Operator::*;
                let mut operators = [Plus, Minus, Multiply, Divide, Modulo].into_iter();
                let Some(op) = operators.find(|op| self.name.ends_with(&op.to_string())) else {
                    return plan_err!("there is no function `{}`", self.name);
                };
                Ok(compute_as(left.clone(), op, right.clone(), &result.field))
            }
            (name, _) => {
                let schema = &DFSchema::try_from(Schema::new(columns))?;
                Ok(Scope { schema, zone }.call(name, args)?.expr)
            }
        }
    }
}
