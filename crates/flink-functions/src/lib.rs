//! Flink's functions and typing rules for DataFusion. Internal to paimon-sql.
//!
//! What a Flink expression means depends on the types of its operands, and DataFusion shows those
//! to only a few of its planning hooks. So an expression is planned in two steps:
//!
//! 1. [`lower`] rewrites each literal, cast, special form and call in the syntax tree into one
//!    generic node, which DataFusion hands to a hook together with the schema.
//! 2. The hook that [`install`] adds types the operands, finds the function's definition and lets
//!    it build the expression: DataFusion's own where that means the same, else a kernel of ours.
//!
//! A plan therefore has Flink's types from the start. Its fields carry `sql.type` metadata where
//! the Arrow type is ambiguous; the optimizer may drop that, so read it from the logical plan.

mod assignment;
mod call;
mod cast;
mod functions;
mod java;
mod kernel;
mod planner;
mod recipe;
mod short_circuit;
mod signature;
mod syntax;
mod typed;
mod types;

pub use assignment::{assign, assignable};
pub use cast::{cast, undeclared_elements};
pub use functions::{function_names, is_aggregate};
pub use planner::install;
pub use recipe::{Argument, Recipe};
pub use syntax::{interval_millis, lower, yield_name};
pub use types::common_type;
