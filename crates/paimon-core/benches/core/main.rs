//! Criterion benchmarks of the merger, the write buffer and planning. All tables lie in memory.
#![expect(clippy::unwrap_used, reason = "a failure ends the benchmark")]

mod merger;
mod planning;
mod rows;
mod write_buffer;

use criterion::{criterion_group, criterion_main};

criterion_group!(all, merger::bench, write_buffer::bench, planning::bench);
criterion_main!(all);
