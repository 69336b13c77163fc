//! Parquet files.
//!
//! Java keeps timestamps above precision 6 as INT96. The `parquet` crate cannot write those from
//! Arrow, and lets far dates wrap around when it reads them. But their pages are byte for byte
//! those of a 12-byte binary column, so both directions show the crate such a column instead.

mod columns;
mod encoder;
mod footer;
#[cfg(test)]
mod page_tests;
mod pages;
mod pruning;
mod reader;
mod schema;
mod selective;
#[cfg(test)]
mod tests;

pub(super) use encoder::ParquetEncoder;
pub(crate) use pages::DISK_FETCH_BYTES;
pub(super) use reader::read;
