//! Processes that share a table on a faulty store.
//!
//! `seeds` runs them side by side at random, `cuts` cuts one off at every request, and `overtaken`
//! puts one step between two others. `SIMULATION_SEEDS=first..end` chooses the seeds.
#![cfg(test)]

mod cuts;
mod ledger;
mod overtaken;
mod seeds;
mod store;
mod world;
