//! Finds the partition and the bucket of each row of a batch.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::num::NonZeroI32;

use arrow::array::{ArrayRef, RecordBatch};
use itertools::Itertools;
use paimon_format::{
    BinaryRow, BucketFunction, BucketId, ColumnRows, Field, POSTPONE_BUCKET, TableSchema,
};
use tokio::sync::Mutex;

use super::dynamic::DynamicIndex;
use crate::Result;

/// Some rows of a batch, in rising order.
pub(super) type RowNumbers = Vec<u32>;

pub(super) struct Router {
    partition: Columns,
    pub buckets: Buckets,
}

/// How a row finds its bucket within a partition.
pub(super) enum Buckets {
    Unaware,
    Postponed,
    Hashed {
        function: BucketFunction,
        key: Columns,
        counts: BucketCounts,
    },
    Dynamic {
        key: Columns,
        index: Mutex<DynamicIndex>,
    },
    /// Rows wait together until all are known; see [`super::cross_partition`].
    CrossPartition,
}

/// The number of buckets of each partition.
#[derive(Clone, Debug)]
pub(super) struct BucketCounts {
    pub usual: NonZeroI32,
    pub exceptions: HashMap<BinaryRow, NonZeroI32>,
}

impl BucketCounts {
    pub fn of(&self, partition: &BinaryRow) -> NonZeroI32 {
        *self.exceptions.get(partition).unwrap_or(&self.usual)
    }
}

impl From<NonZeroI32> for BucketCounts {
    fn from(usual: NonZeroI32) -> Self {
        let exceptions = HashMap::new();
        Self { usual, exceptions }
    }
}

impl Router {
    pub fn new(schema: &TableSchema, buckets: Buckets) -> Self {
        let partition = Columns::new(schema, &schema.partition_fields());
        Self { partition, buckets }
    }

    /// What manifests record as the partition's number of buckets.
    pub fn total_buckets(&self, partition: &BinaryRow) -> i32 {
        match &self.buckets {
            Buckets::Hashed { counts, .. } => counts.of(partition).get(),
            Buckets::Postponed => POSTPONE_BUCKET,
            Buckets::Unaware | Buckets::Dynamic { .. } | Buckets::CrossPartition => -1,
        }
    }

    pub async fn route(&self, batch: &RecordBatch) -> Result<Vec<(BucketId, RowNumbers)>> {
        let mut routes = Vec::new();
        match &self.buckets {
            Buckets::CrossPartition => routes.push((BucketId::default(), every_row(batch))),
            Buckets::Unaware | Buckets::Postponed => {
                let postponed = matches!(self.buckets, Buckets::Postponed);
                let bucket = if postponed { POSTPONE_BUCKET } else { 0 };
                for (partition, rows) in self.partitions(batch)? {
                    routes.push((BucketId { partition, bucket }, rows));
                }
            }
            Buckets::Hashed {
                function,
                key,
                counts,
            } => {
                let codes = function.codes(&key.of(batch))?;
                for (partition, rows) in self.partitions(batch)? {
                    let total = counts.of(&partition);
                    routes.extend(by_bucket(partition, rows, |row| {
                        Ok(codes[row].among(total))
                    })?);
                }
            }
            Buckets::Dynamic { key, index } => {
                let hashes = ColumnRows::new(&key.fields, &key.of(batch))?.hashes();
                let partitions = self.partitions(batch)?;
                let mut index = index.lock().await;
                for (partition, rows) in partitions {
                    let index = index.partition(&partition).await?;
                    routes.extend(by_bucket(partition, rows, |row| index.assign(hashes[row]))?);
                }
                index.make_room()?;
            }
        }
        Ok(routes)
    }

    pub fn partitions(&self, batch: &RecordBatch) -> Result<Vec<(BinaryRow, RowNumbers)>> {
        if self.partition.fields.is_empty() {
            return Ok(vec![(BinaryRow::default(), every_row(batch))]);
        }
        let mut groups: Vec<(BinaryRow, RowNumbers)> = Vec::new();
        let mut known: HashMap<Vec<u8>, usize> = HashMap::new();
        let (mut row, mut group) = (0, 0);
        let columns = self.partition.of(batch);
        ColumnRows::new(&self.partition.fields, &columns)?.for_each(|values| {
            // Neighbouring rows often share their partition, which saves the lookup.
            if groups.get(group).map(|(last, _)| last.body()) != Some(values.body()) {
                group = known.get(values.body()).copied().unwrap_or_else(|| {
                    known.insert(values.body().to_vec(), groups.len());
                    groups.push((values.to_row(), Vec::new()));
                    groups.len() - 1
                });
            }
            groups[group].1.push(row);
            row += 1;
        });
        Ok(groups)
    }
}

fn every_row(batch: &RecordBatch) -> RowNumbers {
    (0..batch.num_rows() as u32).collect()
}

fn by_bucket(
    partition: BinaryRow,
    rows: RowNumbers,
    mut bucket_of: impl FnMut(usize) -> Result<i32>,
) -> Result<impl Iterator<Item = (BucketId, RowNumbers)>> {
    let mut buckets = IntMap::<RowNumbers>::default();
    for row in rows {
        let bucket = bucket_of(row as usize)?;
        buckets.entry(bucket).or_default().push(row);
    }
    Ok(buckets.into_iter().map(move |(bucket, rows)| {
        let partition = partition.clone();
        (BucketId { partition, bucket }, rows)
    }))
}

/// Some of a table's columns, and where a batch of its rows has them.
#[derive(Clone)]
pub(super) struct Columns {
    pub fields: Vec<Field>,
    pub positions: Vec<usize>,
}

impl Columns {
    pub fn new(schema: &TableSchema, fields: &[Field]) -> Self {
        let position = |field: &Field| schema.fields.iter().position(|own| own.id == field.id);
        Self {
            fields: fields.to_vec(),
            positions: fields.iter().filter_map(position).collect(),
        }
    }

    pub fn of(&self, batch: &RecordBatch) -> Vec<ArrayRef> {
        let columns = self.positions.iter().map(|index| batch.column(*index));
        columns.cloned().collect_vec()
    }
}

/// A map from bucket numbers or key hashes, which is looked up once for each row.
pub(super) type IntMap<V> = HashMap<i32, V, BuildHasherDefault<IntHasher>>;

#[derive(Default)]
pub(super) struct IntHasher(u64);

impl Hasher for IntHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = (bytes.iter()).fold(self.0, |bits, byte| bits << 8 | u64::from(*byte));
    }

    fn write_i32(&mut self, number: i32) {
        self.0 = number.cast_unsigned().into();
    }

    fn finish(&self) -> u64 {
        let product = self.0.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        product ^ product >> 32
    }
}
