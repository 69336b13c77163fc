//! How functions travel: DataFusion's by name, and Flink's by the call that built them.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use ballista_core::registry::BallistaFunctionRegistry;
use datafusion::arrow::datatypes::Field;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err, plan_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf;
use flink_functions::Recipe;
use prost::Message;

static REGISTRY: LazyLock<Arc<BallistaFunctionRegistry>> = LazyLock::new(|| {
    let mut registry = BallistaFunctionRegistry::default();
    for function in paimon_datafusion::internal::aggregates() {
        (registry.aggregate_functions).insert(function.name().into(), function);
    }
    Arc::new(registry)
});

/// The functions that every process knows by name.
pub(crate) fn registry() -> &'static Arc<BallistaFunctionRegistry> {
    &REGISTRY
}

/// A context in which plans are decoded.
pub(super) fn context(config: SessionConfig) -> TaskContext {
    TaskContext::new(
        None,
        String::new(),
        config,
        REGISTRY.scalar_functions.clone(),
        REGISTRY.higher_order_functions.clone(),
        REGISTRY.aggregate_functions.clone(),
        REGISTRY.window_functions.clone(),
        Arc::default(),
    )
}

/// Refuses a function of the application's, which may have the name of a known one.
pub(super) fn check_known(name: &str, function: &dyn Any, known: Option<&dyn Any>) -> Result<()> {
    match known.is_some_and(|known| Any::type_id(known) == Any::type_id(function)) {
        true => Ok(()),
        false => plan_err!("the executors do not have the function `{name}`"),
    }
}

#[derive(Message)]
struct Call {
    #[prost(string, tag = "1")]
    maker: String,
    #[prost(string, tag = "2")]
    zone: String,
    #[prost(message, repeated, tag = "3")]
    arguments: Vec<Argument>,
    #[prost(message, repeated, tag = "4")]
    inputs: Vec<protobuf::Field>,
    #[prost(message, required, tag = "5")]
    output: protobuf::Field,
}

#[derive(Message)]
struct Argument {
    #[prost(message, required, tag = "1")]
    field: protobuf::Field,
    #[prost(message, optional, tag = "2")]
    constant: Option<protobuf::ScalarValue>,
}

pub(super) fn encode_recipe(recipe: Recipe) -> Result<Vec<u8>> {
    let mut call = Call {
        maker: recipe.maker,
        zone: recipe.zone,
        output: protobuf::Field::try_from(&recipe.output)?,
        ..Call::default()
    };
    for (field, constant) in &recipe.arguments {
        call.arguments.push(Argument {
            field: protobuf::Field::try_from(field)?,
            constant: (constant.as_ref().map(protobuf::ScalarValue::try_from)).transpose()?,
        });
    }
    for field in &recipe.inputs {
        call.inputs.push(protobuf::Field::try_from(field)?);
    }
    Ok(call.encode_to_vec())
}

pub(super) fn decode_recipe(name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
    let call = Call::decode(bytes).map_err(|error| internal_datafusion_err!("{error}"))?;
    let mut recipe = Recipe {
        maker: call.maker,
        zone: call.zone,
        name: name.into(),
        output: Field::try_from(&call.output)?,
        arguments: Vec::new(),
        inputs: Vec::new(),
    };
    for Argument { field, constant } in &call.arguments {
        let constant = constant.as_ref().map(ScalarValue::try_from).transpose()?;
        recipe.arguments.push((Field::try_from(field)?, constant));
    }
    for field in &call.inputs {
        recipe.inputs.push(Field::try_from(field)?);
    }
    recipe.build()
}
