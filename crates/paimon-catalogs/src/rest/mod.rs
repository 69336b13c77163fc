//! The client of Paimon's REST catalog, and the protocol that it shares with our server.

mod answer;
mod auth;
mod catalog;
mod client;
mod data_token;
mod history;
pub mod protocol;
mod tables;

pub use catalog::RestCatalog;
