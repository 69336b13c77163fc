//! The bucket of each key hash of one partition, in memory while there is room.
//!
//! What does not fit lies in a temporary file, sorted by hash. The first hash of each block of that
//! file stays in memory, so that a lookup takes one short read.

use std::io::{BufWriter, Read, Write};
use std::mem;

use itertools::{EitherOrBoth, Itertools};

use super::routing::IntMap;
use crate::Result;
use crate::spill::{SpillFile, Spilled, spill_failed};

/// The most that a hash in memory takes: its table may be half empty, and is copied to grow.
pub(super) const BYTES_PER_HASH: usize = 32;
const ENTRY_BYTES: usize = 7;
const BLOCK_ENTRIES: usize = 128;
const BLOCK_BYTES: usize = BLOCK_ENTRIES * ENTRY_BYTES;
/// How much is read or written at a time when all entries are.
const STRETCH_BYTES: usize = 64 * BLOCK_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Assignment {
    pub bucket: i16,
    /// Whether this write has sent a row by it.
    pub used: bool,
}

type Entry = (i32, Assignment);

pub(super) struct Assignments {
    /// They override those in the file.
    recent: IntMap<Assignment>,
    most_recent: usize,
    spilled: Option<Spilled>,
    block_starts: Vec<i32>,
}

impl Assignments {
    /// With room for the `expected` hashes, as far as `most_bytes` allow.
    pub fn new(most_bytes: usize, expected: usize) -> Self {
        let most_recent = most_bytes / BYTES_PER_HASH;
        Self {
            recent: IntMap::with_capacity_and_hasher(expected.min(most_recent), Default::default()),
            most_recent,
            spilled: None,
            block_starts: Vec::new(),
        }
    }

    pub fn memory_size(&self) -> usize {
        self.recent.len() * BYTES_PER_HASH
    }

    pub fn get(&self, hash: i32) -> Result<Option<Assignment>> {
        let (None, Some(spilled)) = (self.recent.get(&hash), &self.spilled) else {
            return Ok(self.recent.get(&hash).copied());
        };
        let after = self.block_starts.partition_point(|start| *start <= hash);
        let block = read(spilled, after.saturating_sub(1) * BLOCK_BYTES, BLOCK_BYTES)?;
        let entries = block.as_chunks().0;
        let found = entries.binary_search_by_key(&hash, |entry| decode(*entry).0);
        Ok(found.ok().map(|at| decode(entries[at]).1))
    }

    pub fn insert(&mut self, hash: i32, assignment: Assignment) -> Result<()> {
        self.recent.insert(hash, assignment);
        if self.recent.len() > self.most_recent {
            self.spill(&SpillFile::create()?)?;
        }
        Ok(())
    }

    /// The entries that pass `test`, in no particular order.
    pub fn matching(
        &self,
        test: impl Fn(Assignment) -> bool + Copy,
    ) -> impl Iterator<Item = Result<Entry>> {
        let is_current = move |(hash, to): &Entry| test(*to) && !self.recent.contains_key(hash);
        let recent = self.recent.iter().filter(move |(_, to)| test(**to));
        let spilled = entries(self.spilled.clone()).filter_ok(is_current);
        spilled.chain(recent.map(|(hash, to)| Ok((*hash, *to))))
    }

    /// Moves all entries to the end of `file`.
    pub fn spill(&mut self, file: &SpillFile) -> Result<()> {
        let mut recent = Vec::from_iter(mem::take(&mut self.recent));
        recent.sort_unstable_by_key(|(hash, _)| *hash);
        let mut sink = BufWriter::with_capacity(STRETCH_BYTES, file.end()?);
        self.block_starts.clear();
        let written = entries(self.spilled.take()).process_results(|older| {
            let all = older.merge_join_by(recent, |old, new| old.0.cmp(&new.0));
            for (number, entry) in all.map(EitherOrBoth::into_right).enumerate() {
                if number % BLOCK_ENTRIES == 0 {
                    self.block_starts.push(entry.0);
                }
                sink.write_all(&encode(entry))?;
            }
            sink.into_inner().map_err(|failure| failure.into_error())
        });
        self.spilled = Some(written?.map_err(spill_failed)?);
        Ok(())
    }
}

fn entries(spilled: Option<Spilled>) -> impl Iterator<Item = Result<Entry>> {
    let stretches = spilled.into_iter().flat_map(|spilled| {
        let starts = (0..spilled.size() as usize).step_by(STRETCH_BYTES);
        starts.map(move |start| read(&spilled, start, STRETCH_BYTES))
    });
    let decoded = |bytes: Vec<u8>| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(decode));
    stretches.map_ok(decoded).flatten_ok()
}

fn read(spilled: &Spilled, start: usize, most: usize) -> Result<Vec<u8>> {
    let mut rest = spilled.after(start as u64);
    let mut bytes = vec![0; most.min(rest.size() as usize)];
    rest.read_exact(&mut bytes).map_err(spill_failed)?;
    Ok(bytes)
}

fn encode((hash, assignment): Entry) -> [u8; ENTRY_BYTES] {
    let ([a, b, c, d], [e, f]) = (hash.to_le_bytes(), assignment.bucket.to_le_bytes());
    [a, b, c, d, e, f, assignment.used.into()]
}

fn decode([a, b, c, d, e, f, used]: [u8; ENTRY_BYTES]) -> Entry {
    let (bucket, used) = (i16::from_le_bytes([e, f]), used != 0);
    (
        i32::from_le_bytes([a, b, c, d]),
        Assignment { bucket, used },
    )
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::prelude::*;

    use super::*;

    #[test]
    fn it_is_a_map_however_little_memory_it_has() {
        for (seed, most_hashes) in (0..).zip([700, 4000, 1 << 20]) {
            let mut random = StdRng::seed_from_u64(seed);
            let mut assignments = Assignments::new(most_hashes * BYTES_PER_HASH, 1000);
            let mut model = HashMap::new();
            for _ in 0..20_000 {
                let hash = random.random_range(-9000..9000) * 200_003;
                assert_eq!(assignments.get(hash).unwrap(), model.get(&hash).copied());
                let (bucket, used) = (random.random(), random.random());
                let assignment = Assignment { bucket, used };
                assignments.insert(hash, assignment).unwrap();
                model.insert(hash, assignment);
                assert!(assignments.memory_size() <= most_hashes * BYTES_PER_HASH);
            }
            model.retain(|_, it| it.used);
            let used: Vec<_> = assignments.matching(|it| it.used).try_collect().unwrap();
            assert_eq!(used.len(), model.len());
            assert_eq!(HashMap::from_iter(used), model);
        }
    }
}
