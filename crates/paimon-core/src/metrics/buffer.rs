//! The `writeBuffer` group: the memory that the table's writes hold now.

use std::mem::take;

use super::record;
use crate::Table;

const GROUP: &str = "writeBuffer";

/// One writer's part of the gauges, taken back when it is dropped.
pub(crate) struct BufferMeter {
    table: Table,
    writers: f64,
    limit: usize,
    held: usize,
}

impl BufferMeter {
    pub fn new(table: &Table, limit: usize) -> Self {
        let meter = Self {
            table: table.clone(),
            writers: 1.0,
            limit,
            held: 0,
        };
        meter.add([1.0, limit as f64, 0.0, 0.0]);
        meter
    }

    pub fn hold(&mut self, bytes: usize) {
        self.add([0.0, 0.0, bytes as f64 - self.held as f64, 0.0]);
        self.held = bytes;
    }

    pub fn release(&mut self, bytes: usize) {
        self.hold(self.held.saturating_sub(bytes));
    }

    /// Moves the writer's part to a new meter.
    pub fn take(&mut self) -> Self {
        Self {
            table: self.table.clone(),
            writers: take(&mut self.writers),
            limit: take(&mut self.limit),
            held: take(&mut self.held),
        }
    }

    /// Counts one time that the writer had to give its memory up.
    pub fn preempt(&self) {
        self.add([0.0, 0.0, 0.0, 1.0]);
    }

    fn add(&self, changes: [f64; 4]) {
        let names = [
            "numWriters",
            "totalWriteBufferSizeByte",
            "usedWriteBufferSizeByte",
            "bufferPreemptCount",
        ];
        record(&self.table, |recorded| {
            for (name, change) in names.into_iter().zip(changes) {
                *recorded.gauge(GROUP, name) += change;
            }
        });
    }
}

impl Drop for BufferMeter {
    fn drop(&mut self) {
        self.add([
            -self.writers,
            -(self.limit as f64),
            -(self.held as f64),
            0.0,
        ]);
    }
}
