//! The one kind of function that this crate gives DataFusion: a closure made for one call.
//!
//! A kernel is built when the types of its arguments are known, so it resolves no overloads and
//! does not depend on the metadata that reaches it at run time.

pub(crate) mod compiled;
pub(crate) mod items;
pub(crate) mod output;
pub(crate) mod rows;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};

use crate::recipe::{Origin, Recipe};
use crate::typed::Typed;

/// When a result may be NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Nulls {
    Never,
    /// Only where an argument is.
    OfArguments,
    Possible,
}

/// Computes as many rows as it is told from arguments that may be constants.
type Compute = dyn Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync;

pub(crate) struct Kernel {
    /// With the types of arguments and result, this must tell what `compute` does.
    name: String,
    inputs: Vec<Field>,
    output: Field,
    nulls: Nulls,
    signature: Signature,
    /// Whether Arrow's cast does the same, which the optimizer and the scan can see through.
    is_arrow_cast: bool,
    can_fail: bool,
    compute: Box<Compute>,
    origin: Option<Arc<Origin>>,
}

impl Kernel {
    pub fn new(
        name: impl Into<String>,
        output: &Field,
        compute: impl Fn(&[ColumnarValue], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Kernel {
        Kernel {
            name: name.into(),
            inputs: Vec::new(),
            output: output.clone().with_name("").with_nullable(true),
            nulls: Nulls::Possible,
            signature: Signature::variadic_any(Volatility::Immutable),
            is_arrow_cast: false,
            can_fail: false,
            compute: Box::new(compute),
            origin: None,
        }
    }

    /// A kernel that sees each constant as a whole column.
    pub fn of_columns(
        name: impl Into<String>,
        output: &Field,
        compute: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Kernel {
        Kernel::new(name, output, move |args, rows| {
            let columns = args.iter().map(|arg| arg.to_array(rows));
            compute(&columns.collect::<Result<Vec<_>>>()?)
        })
    }

    /// A kernel of one column.
    pub fn of_one(
        name: impl Into<String>,
        output: &Field,
        compute: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Kernel {
        Kernel::of_columns(name, output, move |args| match args {
            [values] => compute(values),
            _ => exec_err!("a function of one value was given {}", args.len()),
        })
    }

    /// Says that everyday values make it fail, as a zero divisor or a malformed number does.
    pub fn failing(self, can_fail: bool) -> Kernel {
        Kernel { can_fail, ..self }
    }

    /// Tells what built it, without which it runs only in this process.
    pub fn made_by(self, origin: Arc<Origin>) -> Kernel {
        let origin = Some(origin);
        Kernel { origin, ..self }
    }

    pub fn recipe(&self) -> Option<Recipe> {
        let origin = self.origin.as_ref()?;
        Some(Recipe {
            maker: origin.maker.into(),
            zone: origin.zone.to_string(),
            arguments: origin.arguments.clone(),
            name: self.name.clone(),
            inputs: self.inputs.clone(),
            output: self.output.clone(),
        })
    }

    pub fn is_made_by(&self, recipe: &Recipe) -> bool {
        (&self.name, &self.inputs, &self.output) == (&recipe.name, &recipe.inputs, &recipe.output)
    }

    pub fn can_fail(&self) -> bool {
        self.can_fail
    }

    pub fn nulls(self, nulls: Nulls) -> Kernel {
        Kernel { nulls, ..self }
    }

    pub fn volatility(mut self, volatility: Volatility) -> Kernel {
        self.signature.volatility = volatility;
        self
    }

    pub fn arrow_cast(self, is_arrow_cast: bool) -> Kernel {
        Kernel {
            is_arrow_cast,
            ..self
        }
    }

    pub fn call(mut self, args: Vec<Typed>) -> Typed {
        let field = self.result(args.iter().any(|arg| arg.field.is_nullable()));
        if args.is_empty() {
            self.signature = Signature::nullary(self.signature.volatility);
        }
        let args = args.into_iter();
        let (exprs, inputs) = args
            .map(|arg| (arg.expr, arg.field.with_nullable(true)))
            .unzip();
        self.inputs = inputs;
        let expr = ScalarUDF::new_from_impl(self).call(exprs);
        Typed { expr, field }
    }

    pub fn result(&self, nullable_argument: bool) -> Field {
        self.output.clone().with_nullable(match self.nulls {
            Nulls::Never => false,
            Nulls::OfArguments => nullable_argument,
            Nulls::Possible => true,
        })
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.output.data_type().clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let nullable = args.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(self.result(nullable).with_name(&self.name)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constant = |arg: &ColumnarValue| matches!(arg, ColumnarValue::Scalar(_));
        if self.signature.volatility == Volatility::Volatile || !call.args.iter().all(constant) {
            return (self.compute)(&call.args, call.number_rows).map(ColumnarValue::Array);
        }
        only_value(&(self.compute)(&call.args, 1)?).map(ColumnarValue::Scalar)
    }

    fn simplify(&self, mut args: Vec<Expr>, info: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let Some(arg) = args.pop_if(|_| self.is_arrow_cast) else {
            return Ok(ExprSimplifyResult::Original(args));
        };
        let to = self.output.data_type();
        Ok(ExprSimplifyResult::Simplified(
            match &arg.get_type(info.schema())? == to {
                true => arg,
                false => Expr::Cast(Cast::new(Box::new(arg), to.clone())),
            },
        ))
    }
}

/// The value of an array of one row.
pub(crate) fn only_value(array: &ArrayRef) -> Result<ScalarValue> {
    match array.as_list_opt::<i32>() {
        // DataFusion's conversion would drop the metadata of the elements.
        Some(list) => Ok(ScalarValue::List(Arc::new(list.clone()))),
        None => ScalarValue::try_from_array(array, 0),
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Kernel) -> bool {
        (&self.name, &self.inputs, &self.output) == (&other.name, &other.inputs, &other.output)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}
