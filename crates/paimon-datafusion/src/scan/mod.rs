//! Paimon tables as DataFusion tables.
//!
//! A scan is DataFusion's own file scan, in which each "file" is a split of the core's plan. So idle
//! cores take over splits from busy ones, and joins and top-k sorts can send filters while they run.

mod column_filters;
mod counts;
mod filter;
mod join_keys;
mod listing;
mod open;
mod partitions;
mod provider;
mod shipped;
mod source;
mod statistics;

use datafusion::error::DataFusionError;
pub(crate) use filter::Translator;
pub(crate) use join_keys::JoinKeys;
pub(crate) use listing::open_objects;
pub(crate) use open::{Columns, open_global, open_table};
pub(crate) use partitions::passing_partitions;
pub(crate) use provider::PaimonTable;
pub(crate) use shipped::ShippedScan;
pub(crate) use source::{SafeDynamicFilters, with_join_keys};

fn external(error: impl Into<crate::Error>) -> DataFusionError {
    error.into().into()
}
