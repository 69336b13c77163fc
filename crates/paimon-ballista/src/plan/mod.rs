//! Makes a physical plan fit for Ballista's stages, and turns it into bytes and back.

mod codec;
mod functions;
mod pinned;
mod stages;

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;

pub(crate) use codec::{Codec, Subqueries};
pub(crate) use functions::registry;
pub(crate) use stages::{adapt, prepare};

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
