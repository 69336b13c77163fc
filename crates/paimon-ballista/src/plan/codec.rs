//! Plans to bytes and back, with our nodes and functions beside DataFusion's and Ballista's.

use std::any::Any;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ColumnarValue, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::{
    serialize_physical_expr, serialize_physical_expr_with_converter,
};
use datafusion_proto::physical_plan::{
    AsExecutionPlan, DefaultPhysicalProtoConverter, PhysicalExtensionCodec,
    PhysicalPlanDecodeContext, PhysicalPlanNodeExt, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};
use flink_functions::Recipe;
use paimon_datafusion::internal::{FilterCodec, Worker, pack_node, unpack_node};
use prost::Message;

use super::Plan;
use super::functions::{check_known, context, decode_recipe, encode_recipe, registry};
use super::pinned::{Pin, PinnedExec};
use crate::error::Cause;

type Expr = Arc<dyn PhysicalExpr>;

// The first byte of a node.
const BALLISTA: u8 = 0;
const PAIMON: u8 = 1;
const PINNED: u8 = 2;

/// Without a worker it serves only expressions.
#[derive(Clone, Debug)]
pub(crate) struct Codec(Option<Arc<Worker>>);

impl Codec {
    pub fn new(memory_limit: Option<usize>) -> Result<(Self, Arc<Worker>), Cause> {
        let filters = FilterCodec {
            encode: |filter| Ok(serialize_physical_expr(filter, &Codec(None))?.encode_to_vec()),
            decode: |bytes, schema| {
                let filter = PhysicalExprNode::decode(bytes);
                let filter = filter.map_err(|error| internal_datafusion_err!("{error}"))?;
                parse_physical_expr(
                    &filter,
                    &context(SessionConfig::new()),
                    schema,
                    &Codec(None),
                )
            },
        };
        let worker = Worker::new(memory_limit, filters).map_err(Cause::Session)?;
        Ok((Self(Some(worker.clone())), worker))
    }

    pub fn encode(&self, plan: &Plan, subqueries: Subqueries) -> Result<Vec<u8>> {
        let node = subqueries.execution_plan_to_proto(plan, self)?;
        Ok(node.encode_to_vec())
    }

    pub fn decode(&self, bytes: &[u8], config: &SessionConfig) -> Result<Plan> {
        let node = PhysicalPlanNode::try_decode(bytes)?;
        node.try_into_physical_plan(&context(config.clone()), self)
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match (bytes, inputs, &self.0) {
            ([BALLISTA, node @ ..], ..) => {
                BallistaPhysicalExtensionCodec::default().try_decode(node, inputs, task, converter)
            }
            ([PAIMON, node @ ..], _, Some(worker)) => Ok(unpack_node(node, inputs, worker)?),
            ([PINNED, pin], [input], _) if usize::from(*pin) < Pin::ALL.len() => {
                Ok(Pin::ALL[usize::from(*pin)].on(input.clone()))
            }
            _ => internal_err!("a plan has an unknown node"),
        }
    }

    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        if let Some(pinned) = node.downcast_ref::<PinnedExec>() {
            bytes.extend([PINNED, pinned.pin as u8]);
        } else if let Some(packed) = pack_node(&node)? {
            bytes.push(PAIMON);
            bytes.extend(packed);
        } else {
            bytes.push(BALLISTA);
            BallistaPhysicalExtensionCodec::default().try_encode(node, bytes, converter)?;
        }
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        decode_recipe(name, bytes)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        if let Some(recipe) = Recipe::of(function) {
            bytes.extend(encode_recipe(recipe)?);
            return Ok(());
        }
        let known = registry().scalar_functions.get(function.name());
        let known = known.map(|it| it.inner().as_ref() as &dyn Any);
        check_known(function.name(), function.inner().as_ref(), known)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, _: &mut Vec<u8>) -> Result<()> {
        let known = registry().aggregate_functions.get(function.name());
        let known = known.map(|it| it.inner().as_ref() as &dyn Any);
        check_known(function.name(), function.inner().as_ref(), known)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, _: &mut Vec<u8>) -> Result<()> {
        let known = registry().window_functions.get(function.name());
        let known = known.map(|it| it.inner().as_ref() as &dyn Any);
        check_known(function.name(), function.inner().as_ref(), known)
    }
}

/// A scalar subquery runs as a job of its own, and the plan that uses it gets its value.
#[derive(Clone, Copy)]
pub(crate) enum Subqueries {
    /// They have not run, so NULL stands in.
    Pending,
    Answered,
}

impl PhysicalProtoConverterExtension for Subqueries {
    fn physical_expr_to_proto(
        &self,
        expr: &Expr,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        if expr.downcast_ref::<ScalarSubqueryExpr>().is_none() {
            return serialize_physical_expr_with_converter(expr, codec, self);
        }
        let value = match self {
            Self::Pending => ScalarValue::try_from(expr.data_type(&Schema::empty())?)?,
            Self::Answered => {
                match expr.evaluate(&RecordBatch::new_empty(Schema::empty().into()))? {
                    ColumnarValue::Scalar(value) => value,
                    ColumnarValue::Array(values) => ScalarValue::try_from_array(&values, 0)?,
                }
            }
        };
        serialize_physical_expr(&lit(value), codec)
    }

    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        PhysicalPlanNode::try_from_physical_plan_with_converter(plan.clone(), codec, self)
    }

    fn proto_to_execution_plan(
        &self,
        node: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        DefaultPhysicalProtoConverter {}.proto_to_execution_plan(node, context)
    }

    fn proto_to_physical_expr(
        &self,
        node: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Expr> {
        DefaultPhysicalProtoConverter {}.proto_to_physical_expr(node, schema, context)
    }
}
