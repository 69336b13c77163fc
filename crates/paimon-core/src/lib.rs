//! Paimon's catalogs, scans, merging, writing and commits, without a query engine.
//!
//! This crate is internal to paimon-sql, and its API may change in any release.

pub mod commit;

pub mod compact;

pub mod data_file;

pub mod catalog;

mod environment;

mod error;

pub mod follow;

pub mod index;

pub mod maintenance;

mod memory;

pub mod merge;

pub mod metadata;

pub mod metrics;

pub mod near;

pub mod predicate;

pub mod read;

pub mod scan;

mod spill;

pub mod storage;

pub mod stream;

pub mod system;

mod table;

mod tasks;

pub mod upkeep;

pub mod write;

pub use environment::{Clock, Environment};
pub use error::{Error, Result};
pub use spill::SpillFile;
pub use table::{
    MAIN_BRANCH, OptionError, Refused, Table, TableAddress, TableName, UNSUPPORTED_OPTIONS,
    escape_folder_name,
};

/// Record batches of one schema.
pub type BatchStream = futures::stream::BoxStream<'static, Result<arrow::array::RecordBatch>>;
