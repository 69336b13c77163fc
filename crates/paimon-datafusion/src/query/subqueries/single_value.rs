//! The aggregate that makes a scalar subquery yield its one row, or fail if it has several.
//!
//! DataFusion turns a correlated subquery into a join only if it is an aggregation.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, exec_err, internal_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, LogicalPlan, LogicalPlanBuilder, Signature,
    Volatility,
};

use crate::query::columns::all_columns;

pub(crate) fn single_value_function() -> AggregateUDF {
    AggregateUDF::from(SingleValue(Signature::any(1, Volatility::Immutable)))
}

pub(super) fn single_value(plan: LogicalPlan) -> crate::Result<LogicalPlan> {
    let function = single_value_function();
    let values = all_columns(&plan)
        .into_iter()
        .map(|c| function.call(vec![c]));
    let aggregated = LogicalPlanBuilder::from(plan).aggregate(Vec::<Expr>::new(), values)?;
    Ok(aggregated.build()?)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SingleValue(Signature);

impl AggregateUDFImpl for SingleValue {
    fn name(&self) -> &str {
        "single_value"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |part, data_type| {
            Arc::new(Field::new(
                format!("{}[{part}]", args.name),
                data_type,
                true,
            ))
        };
        Ok(vec![
            field("value", args.return_type().clone()),
            field("seen", DataType::Boolean),
        ])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneRow {
            value: ScalarValue::try_from(args.return_type())?,
            seen: false,
        }))
    }
}

#[derive(Debug)]
struct OneRow {
    value: ScalarValue,
    seen: bool,
}

impl OneRow {
    fn take(&mut self, values: &dyn Array, row: usize) -> Result<()> {
        if std::mem::replace(&mut self.seen, true) {
            return exec_err!("a scalar subquery returned more than one row");
        }
        self.value = ScalarValue::try_from_array(values, row)?.compacted();
        Ok(())
    }
}

impl Accumulator for OneRow {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let [values] = arguments else {
            return internal_err!("single_value takes one argument");
        };
        (0..values.len()).try_for_each(|row| self.take(values, row))
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let [values, seen] = states else {
            return internal_err!("single_value has two state columns");
        };
        let mut rows = seen.as_boolean().values().set_indices();
        rows.try_for_each(|row| self.take(values, row))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.value.clone(), self.seen.into()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.value.clone())
    }

    fn size(&self) -> usize {
        size_of::<bool>() + self.value.size()
    }
}
