//! Tables whose primary key lacks a partition column, so that a key may turn up in any partition.
//!
//! No file says where each key lives. So the statement's rows are held until all their keys are
//! known, and the table's keys are then read once. If the statement's keys don't fit in memory, that
//! is done for one share of them after the other.
//!
//! When a key comes with another partition, the deduplicate engine moves it, first-row drops the
//! newcomer, and the engines that combine versions send the row to the old partition.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{AsArray, Int8Array, RecordBatch, UInt32Array};
use arrow::compute::{take, take_record_batch};
use arrow::datatypes::Int8Type;
use futures::TryStreamExt;
use indexmap::IndexSet;
use itertools::Itertools;
use paimon_format::options::{IGNORE_DELETE, MERGE_ENGINE, MergeEngine};
use paimon_format::{BinaryRow, BucketId, Datum, RowKind, Snapshot};

use super::dynamic::BucketSizes;
use super::lane::{Collected, Lane};
use super::routing::{Columns, RowNumbers};
use super::sort::encode_keys;
use super::stored::{all_splits, read_rows};
use super::{TableWrite, WriteError, WriteKind};
use crate::memory::for_key_index;
use crate::predicate::Predicate;
use crate::spill::copied;
use crate::{Result, Table};

/// What a key takes in the index beside its bytes, when the table has just doubled.
const BYTES_PER_KEY: usize = 112;
/// A pass reads all rows, so it takes at least this much whatever the limit.
const LEAST_PASS_BYTES: usize = 1 << 10;

/// The partitions that the statement's rows name.
pub(super) async fn partitions(
    write: &TableWrite,
    input: &Collected,
) -> Result<BTreeSet<BinaryRow>> {
    let mut named = BTreeSet::new();
    let mut batches = input.replay();
    while let Some(batch) = batches.try_next().await? {
        let partitions = write.router.partitions(&batch)?.into_iter();
        named.extend(partitions.map(|(partition, _)| partition));
    }
    Ok(named)
}

/// Gives the rows of `input` to `lane`, with a delete for each key that leaves its partition.
pub(super) async fn route(
    write: &TableWrite,
    base: Option<&Snapshot>,
    kind: &WriteKind,
    input: &Collected,
    lane: &mut Lane,
) -> Result<()> {
    let mut index = KeyIndex::new(&write.table)?;
    let mut memory = for_key_index(&write.budget);
    let bytes = index.bytes_for(input).await?;
    let passes = bytes.div_ceil(memory.limit().max(LEAST_PASS_BYTES));
    memory.resize(bytes.min(memory.limit()));
    for pass in 0..passes {
        index.choose_keys(input, pass, passes).await?;
        index.find_stored(base, kind, pass == 0).await?;
        let mut batches = input.replay();
        while let Some(batch) = batches.try_next().await? {
            let sent = index.send(&batch, write.router.partitions(&batch)?, kind)?;
            let (mut batch, routes) = index.arrange(&batch, sent)?;
            if passes > 1 {
                batch = copied(&batch)?;
            }
            lane.keep(batch, routes).await?;
        }
    }
    Ok(())
}

struct KeyIndex {
    table: Table,
    key: Columns,
    /// Each key of this pass, and where among `buckets` it lives.
    homes: HashMap<Box<[u8]>, Option<usize>>,
    buckets: IndexSet<BucketId>,
    sizes: HashMap<BinaryRow, BucketSizes>,
    no_sizes: BucketSizes,
}

/// For some of [`KeyIndex::buckets`], the rows of a batch that go there, each with its kind.
type Sent = BTreeMap<usize, Vec<(u32, i8)>>;

impl KeyIndex {
    fn new(table: &Table) -> Result<Self> {
        let schema = table.schema();
        Ok(Self {
            table: table.clone(),
            key: Columns::new(schema, &schema.fields_named(&schema.primary_keys)?),
            homes: HashMap::new(),
            buckets: IndexSet::new(),
            sizes: HashMap::new(),
            no_sizes: BucketSizes::empty(table)?,
        })
    }

    /// The most memory that all keys of `input` can take.
    async fn bytes_for(&self, input: &Collected) -> Result<usize> {
        let mut bytes = 0;
        let mut batches = input.replay();
        while let Some(batch) = batches.try_next().await? {
            let keys = encode_keys(&self.key.of(&batch))?;
            bytes += keys.size() + keys.num_rows() * BYTES_PER_KEY;
        }
        Ok(bytes)
    }

    /// Forgets its keys, and takes one share of those of `input`.
    async fn choose_keys(&mut self, input: &Collected, share: usize, shares: usize) -> Result<()> {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let is_chosen =
            |key: &&[u8]| shares == 1 || hasher.hash_one(key) as usize % shares == share;
        self.homes.clear();
        let mut batches = input.replay();
        while let Some(batch) = batches.try_next().await? {
            let keys = encode_keys(&self.key.of(&batch))?;
            let chosen = keys.iter().map(|key| key.data()).filter(is_chosen);
            self.homes.extend(chosen.map(|key| (key.into(), None)));
        }
        Ok(())
    }

    async fn find_stored(
        &mut self,
        base: Option<&Snapshot>,
        kind: &WriteKind,
        counts_rows: bool,
    ) -> Result<()> {
        for split in all_splits(&self.table, base, &Predicate::TRUE).await? {
            if kind.replaces(&self.table, &split.bucket.partition)? {
                continue;
            }
            let (home, _) = self.buckets.insert_full(split.bucket.clone());
            let mut batches = read_rows(&self.table, &split, &self.key.fields)?;
            while let Some(batch) = batches.try_next().await? {
                for key in &encode_keys(batch.columns())? {
                    if let Some(found) = self.homes.get_mut(key.data()) {
                        *found = Some(home);
                    }
                }
                if counts_rows {
                    let sizes = self.sizes_of(&split.bucket.partition);
                    sizes.add(split.bucket.bucket, batch.num_rows() as u64);
                }
            }
        }
        Ok(())
    }

    fn sizes_of(&mut self, partition: &BinaryRow) -> &mut BucketSizes {
        let sizes = self.sizes.entry(partition.clone());
        sizes.or_insert_with(|| self.no_sizes.clone())
    }

    fn send(
        &mut self,
        batch: &RecordBatch,
        named: Vec<(BinaryRow, RowNumbers)>,
        write: &WriteKind,
    ) -> Result<Sent> {
        let engine = self.table.options().read(&MERGE_ENGINE)?;
        let ignores_deletes = self.table.options().read(&IGNORE_DELETE)?;
        let must_move = matches!(write, WriteKind::Change) && engine != MergeEngine::Deduplicate;
        let keys = encode_keys(&self.key.of(batch))?;
        let kinds = batch
            .column(batch.num_columns() - 1)
            .as_primitive::<Int8Type>();
        let rows = (named.iter())
            .map(|(partition, rows)| rows.iter().map(move |row| (*row, partition)))
            .kmerge_by(|left, right| left.0 < right.0);
        let mut sent = Sent::new();
        for (row, partition) in rows {
            let key = keys.row(row as usize).data();
            let Some(&old) = self.homes.get(key) else {
                continue;
            };
            let home = match (old, engine) {
                (Some(old), _) if self.buckets[old].partition == *partition => old,
                (Some(_), _) if must_move => {
                    let table = self.table.name().clone();
                    return Err(WriteError::InsertOverruled { table }.into());
                }
                (Some(old), MergeEngine::PartialUpdate | MergeEngine::Aggregation) => old,
                (Some(_), MergeEngine::FirstRow) => continue,
                (Some(_), MergeEngine::Deduplicate) if ignores_deletes => {
                    let table = self.table.name().clone();
                    return Err(WriteError::MoveIgnored { table }.into());
                }
                (old, _) => {
                    if let Some(old) = old {
                        sent.entry(old)
                            .or_default()
                            .push((row, RowKind::Delete as i8));
                    }
                    self.settle(key, partition, row)
                }
            };
            let kind = kinds.value(row as usize);
            sent.entry(home).or_default().push((row, kind));
        }
        Ok(sent)
    }

    fn settle(&mut self, key: &[u8], partition: &BinaryRow, row: u32) -> usize {
        let bucket = self.sizes_of(partition).admit(row.cast_signed());
        let partition = partition.clone();
        let (home, _) = self.buckets.insert_full(BucketId { partition, bucket });
        self.homes.insert(key.into(), Some(home));
        home
    }

    /// The rows that were sent, bucket after bucket, each with its bucket's partition values.
    fn arrange(
        &self,
        batch: &RecordBatch,
        sent: Sent,
    ) -> Result<(RecordBatch, Vec<(BucketId, RowNumbers)>)> {
        let rows = UInt32Array::from_iter_values(sent.values().flatten().map(|(row, _)| *row));
        let (schema, mut columns, _) = take_record_batch(batch, &rows)?.into_parts();
        columns.pop();
        let kinds = sent.values().flatten().map(|(_, kind)| *kind);
        columns.push(Arc::new(Int8Array::from_iter_values(kinds)));

        let buckets = Vec::from_iter(sent.keys().map(|home| &self.buckets[*home]));
        let bucket_of_rows = sent
            .values()
            .zip(0..)
            .flat_map(|(rows, n)| repeat_n(n, rows.len()));
        let bucket_of_rows = UInt32Array::from_iter_values(bucket_of_rows);
        let partition = Columns::new(self.table.schema(), &self.table.schema().partition_fields());
        for (index, field) in partition.fields.iter().enumerate() {
            let values = buckets
                .iter()
                .map(|id| id.partition.get(index, field.kind()));
            let values =
                Datum::to_array(&values.collect::<Result<Vec<_>, _>>()?, &field.data_type)?;
            columns[partition.positions[index]] = take(&values, &bucket_of_rows, None)?;
        }

        let mut numbers = 0..;
        let routes = (buckets.into_iter().zip(sent.values()))
            .map(|(id, rows)| (id.clone(), numbers.by_ref().take(rows.len()).collect()));
        Ok((RecordBatch::try_new(schema, columns)?, routes.collect()))
    }
}
