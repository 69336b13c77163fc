//! Dynamic buckets: each partition has an index from key hash to bucket.
//!
//! A known hash must go to its old bucket, or the table gets the key twice. A new one goes to the
//! first bucket with room. Hashes are never removed, and a bucket's file always holds all of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use paimon_format::options::{DYNAMIC_BUCKET_MAX_BUCKETS, DYNAMIC_BUCKET_TARGET_ROW_NUM};
use paimon_format::{
    BinaryRow, BucketId, HASH_INDEX, IndexFileMeta, IndexManifestEntry, decode_hash_index,
    encode_hash_index,
};

use super::WriteError;
use super::assignments::{Assignment, Assignments};
use crate::commit::FileChanges;
use crate::memory::{MemoryBudget, Reservation, for_key_index};
use crate::spill::SpillFile;
use crate::{Result, Table};

/// Java keeps a dynamic bucket's number in a `short`.
const MOST_BUCKETS: i32 = i16::MAX as i32;
/// A damaged count must not make a huge table.
const MOST_EXPECTED_HASHES: usize = 1 << 25;

/// How many keys each bucket of a partition holds.
#[derive(Clone)]
pub(super) struct BucketSizes {
    keys: BTreeMap<i32, u64>,
    /// The buckets before this one are full.
    open: i32,
    target: u64,
    most_buckets: i32,
}

impl BucketSizes {
    pub fn empty(table: &Table) -> Result<Self> {
        Ok(Self {
            keys: BTreeMap::new(),
            open: 0,
            target: table.options().read(&DYNAMIC_BUCKET_TARGET_ROW_NUM)?,
            most_buckets: match table.options().read(&DYNAMIC_BUCKET_MAX_BUCKETS)? {
                limit @ 1..MOST_BUCKETS => limit,
                _ => MOST_BUCKETS,
            },
        })
    }

    pub fn add(&mut self, bucket: i32, keys: u64) {
        *self.keys.entry(bucket).or_default() += keys;
    }

    /// The bucket of a new key. When all are full, `hash` spreads the keys over them.
    pub fn admit(&mut self, hash: i32) -> i32 {
        while self.open < self.most_buckets {
            let keys = self.keys.entry(self.open).or_default();
            if *keys < self.target {
                *keys += 1;
                return self.open;
            }
            self.open += 1;
        }
        hash.rem_euclid(self.most_buckets)
    }
}

/// The indexes of the partitions that a write has met.
pub(super) struct DynamicIndex {
    table: Table,
    stored: HashMap<BinaryRow, Vec<IndexManifestEntry>>,
    loaded: BTreeMap<BinaryRow, PartitionIndex>,
    budget: Arc<dyn MemoryBudget>,
    memory: Reservation,
}

pub(super) struct PartitionIndex {
    files: Vec<IndexManifestEntry>,
    hashes: Assignments,
    sizes: BucketSizes,
    /// The buckets that have more hashes than their file.
    grown: BTreeSet<i16>,
}

impl DynamicIndex {
    pub fn new(
        table: &Table,
        indexes: Vec<IndexManifestEntry>,
        budget: &Arc<dyn MemoryBudget>,
    ) -> Self {
        let mut stored = HashMap::<_, Vec<_>>::new();
        for entry in indexes {
            if entry.file.index_type == HASH_INDEX {
                let partition = entry.bucket.partition.clone();
                stored.entry(partition).or_default().push(entry);
            }
        }
        Self {
            table: table.clone(),
            stored,
            loaded: BTreeMap::new(),
            budget: budget.clone(),
            memory: for_key_index(budget),
        }
    }

    /// Moves the hashes to a temporary file if they have outgrown their memory.
    pub fn make_room(&mut self) -> Result<()> {
        let sizes = self.loaded.values().map(|index| index.hashes.memory_size());
        if self.memory.resize(sizes.sum()) {
            return Ok(());
        }
        let file = SpillFile::create()?;
        (self.loaded.values_mut()).try_for_each(|index| index.hashes.spill(&file))
    }

    pub async fn partition(&mut self, partition: &BinaryRow) -> Result<&mut PartitionIndex> {
        use std::collections::btree_map::Entry::{Occupied, Vacant};
        if !self.loaded.contains_key(partition) {
            self.make_room()?;
        }
        Ok(match self.loaded.entry(partition.clone()) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => {
                let files = self.stored.get(partition).cloned().unwrap_or_default();
                let (table, memory) = (&self.table, self.memory.limit());
                entry.insert(PartitionIndex::load_or_newer(table, partition, files, memory).await?)
            }
        })
    }

    /// Carries the assignments that were used over to newer index files. If those have put a key
    /// elsewhere, forgets all assignments and returns false: the rows must be routed again.
    pub async fn rebase(&mut self, indexes: Vec<IndexManifestEntry>) -> Result<bool> {
        let older = std::mem::replace(self, Self::new(&self.table, indexes, &self.budget));
        for (partition, old) in older.loaded {
            if self.stored.get(&partition).map_or(&[][..], Vec::as_slice) == old.files {
                self.loaded.insert(partition, old);
                continue;
            }
            let new = self.partition(&partition).await?;
            if !new.adopt(&old.hashes)? {
                self.loaded.clear();
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes the bucket's index, if it has grown.
    pub async fn write(&self, bucket: &BucketId) -> Result<FileChanges> {
        let number = bucket.bucket as i16;
        let index = self.loaded.get(&bucket.partition);
        let Some(index) = index.filter(|index| index.grown.contains(&number)) else {
            return Ok(FileChanges::default());
        };
        let bytes = (index.hashes.matching(|to| to.bucket == number))
            .map_ok(|(hash, _)| hash)
            .process_results(|hashes| encode_hash_index(hashes))?;
        let file = IndexFileMeta {
            index_type: HASH_INDEX.into(),
            file_name: format!("index-{}-0", self.table.environment().new_uuid()),
            file_size: bytes.len() as u64,
            row_count: (bytes.len() / size_of::<i32>()) as u64,
            ..IndexFileMeta::default()
        };
        let location = self.table.index_file_location(bucket, &file)?;
        location.write(bytes).await?;
        let replaced = index.files.iter().filter(|old| old.bucket == *bucket);
        Ok(FileChanges {
            removed_indexes: replaced.map(|old| old.file.clone()).collect(),
            added_indexes: vec![file],
            ..FileChanges::default()
        })
    }
}

impl PartitionIndex {
    /// The files may expire during a long write. Its commit then finds that the index has changed.
    async fn load_or_newer(
        table: &Table,
        partition: &BinaryRow,
        mut files: Vec<IndexManifestEntry>,
        memory: usize,
    ) -> Result<Self> {
        let mut tried = None;
        loop {
            let error = match Self::load(table, files.clone(), memory).await {
                Err(error) if error.is_not_found() => error,
                loaded => return loaded,
            };
            let latest = table.snapshots().latest_unless(tried.as_ref()).await?;
            let latest = tried.insert(latest.ok_or(error)?);
            match table.manifests().index_entries(latest).await {
                Ok(entries) => files = entries.to_vec(),
                Err(error) if error.is_not_found() => continue,
                Err(error) => return Err(error),
            }
            files
                .retain(|it| it.bucket.partition == *partition && it.file.index_type == HASH_INDEX);
        }
    }

    async fn load(table: &Table, files: Vec<IndexManifestEntry>, memory: usize) -> Result<Self> {
        let counts = files.iter().map(|entry| entry.file.row_count as usize);
        let expected = counts
            .fold(0, usize::saturating_add)
            .min(MOST_EXPECTED_HASHES);
        let mut hashes = Assignments::new(memory, expected);
        let mut sizes = BucketSizes::empty(table)?;
        for IndexManifestEntry { bucket: id, file } in &files {
            let bucket = i16::try_from(id.bucket).map_err(|_| WriteError::BucketNumber {
                table: table.name().clone(),
                bucket: id.bucket,
            })?;
            let location = table.index_file_location(id, file)?;
            let bytes = location.read().await?;
            let stored = decode_hash_index(&bytes, file.row_count);
            let stored = stored.map_err(|cause| location.undecodable(cause))?;
            let used = false;
            for hash in stored {
                hashes.insert(hash, Assignment { bucket, used })?;
            }
            sizes.add(id.bucket, file.row_count);
        }
        Ok(Self {
            files,
            hashes,
            sizes,
            grown: BTreeSet::new(),
        })
    }

    pub fn assign(&mut self, hash: i32) -> Result<i32> {
        let bucket = match self.hashes.get(hash)? {
            Some(known) if known.used => return Ok(known.bucket.into()),
            Some(known) => known.bucket,
            None => {
                let bucket = self.sizes.admit(hash) as i16;
                self.grown.insert(bucket);
                bucket
            }
        };
        self.hashes
            .insert(hash, Assignment { bucket, used: true })?;
        Ok(bucket.into())
    }

    /// Whether the hashes that were used can keep the buckets that an older index gave them.
    fn adopt(&mut self, older: &Assignments) -> Result<bool> {
        for entry in older.matching(|old| old.used) {
            let (hash, old) = entry?;
            match self.hashes.get(hash)? {
                Some(known) if known.bucket != old.bucket => return Ok(false),
                Some(_) => {}
                None => self.grown.extend([old.bucket]),
            }
            self.hashes.insert(hash, old)?;
        }
        Ok(true)
    }
}
