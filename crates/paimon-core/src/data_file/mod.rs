//! Reads and writes single data files, whatever their format.
//!
//! Above this module a file is a stream of batches in the table's *current* columns. Below it, each
//! format only decodes named columns of chosen rows, and encodes batches. What lies between is
//! done once, here: matching fields by id, casting, deletion vectors, statistics and file names.
//!
//! Batches of a table with a primary key hold the table's columns, then `_SEQUENCE_NUMBER` and
//! `_VALUE_KIND`. The `_KEY_` copies of the key columns are written for Java and never read.

mod avro;
mod blob;
mod columns;
mod encoding;
mod error;
mod evolution;
mod file_writer;
mod filter;
mod format;
mod group;
#[cfg(test)]
mod group_tests;
mod naming;
mod nested;
mod orc;
mod parquet;
mod physical;
mod plain;
mod read;
mod reindex;
mod rolling;
mod selection;
mod statistics;
mod stored;
#[cfg(test)]
pub(crate) mod tests;
mod variant;

pub use columns::row_position_field;
pub use encoding::{check_options, check_writable};
pub use error::DataFileError;
pub(crate) use evolution::evolve_rows;
pub use filter::ColumnFilter;
pub(crate) use format::may_lose_padding;
pub use group::read_column_group;
pub(crate) use nested::{map_leaf_types, map_leaves};
pub(crate) use parquet::DISK_FETCH_BYTES;
pub(crate) use physical::with_canonical_nans;
pub use plain::PlainWriter;
pub(crate) use read::{BATCH_ROWS, FETCH_BYTES};
pub use read::{FileRead, ReadCounts, read_file};
pub use reindex::rewrite_index;
pub use rolling::{FileRole, FileWrite, RollingWriter, target_file_size};
pub(crate) use stored::guarded;
