//! Turns the rows of one statement into files, and commits them.
//!
//! Each ordered stream of rows goes into a [`Lane`], and lanes fill in parallel. A lane only
//! routes and holds rows. When all have ended, each bucket is sorted, merged and written once,
//! however often memory ran out, so a statement adds one sorted run to a bucket.
//!
//! Sequence numbers are given out last, and the rows are held until the commit. A write that
//! loses a race can therefore number or route its rows again.

mod assignments;
mod buffer;
mod compaction;
mod cross_partition;
mod defaults;
mod dynamic;
mod error;
mod flush;
mod input;
mod insertions;
mod lane;
mod publish;
mod rebucket;
mod routing;
mod row_deletes;
mod shares;
mod sort;
mod stored;
#[cfg(test)]
mod tests;
mod uncommitted;

use std::num::NonZeroI32;
use std::sync::{Arc, OnceLock};

use paimon_format::options::{DATA_FILE_PREFIX, WRITE_BUFFER_SIZE};
use paimon_format::{
    BinaryRow, BucketFunction, BucketMode, IndexManifestEntry, ManifestEntry, Options, Snapshot,
};

use dynamic::DynamicIndex;
pub use error::WriteError;
use input::InputRules;
pub use input::{OnNull, check_options};
pub use lane::Lane;
pub use publish::Written;
pub use rebucket::{place_postponed, rescale, sort_buckets};
use routing::{BucketCounts, Buckets, Columns, Router};
pub use shares::Share;
pub use sort::encode_keys;
use uncommitted::Uncommitted;

use crate::commit::{self, Overwrite, Stamp};
use crate::compact::{RowOrder, Sorter, write_order};
use crate::data_file;
use crate::memory::Reservation;
pub use crate::memory::{FixedBudget, MemoryBudget};
use crate::predicate::Predicate;
use crate::{Result, Table};

/// What a write's rows are to the rows that the table has.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum WriteKind {
    Insert,
    Overwrite(Overwrite),
    /// Changes that were computed from the base snapshot. The commit fails with a conflict if the
    /// rows of a partition that they touch have changed since.
    Change,
    /// The base snapshot's own rows, which replace the partitions that they were read from.
    Rewrite(Predicate),
    /// The rows of these postponed files, which go to their buckets.
    Placement(Vec<ManifestEntry>),
}

#[derive(Clone, Debug)]
pub struct WriteRequest {
    pub table: Table,
    /// The latest snapshot, or the one from which the rows were computed.
    pub base: Option<Snapshot>,
    pub kind: WriteKind,
    pub on_null: OnNull,
    pub budget: Arc<dyn MemoryBudget>,
}

/// One statement's write. Dropping it and its lanes before the commit removes their files.
pub struct TableWrite {
    table: Table,
    base: Option<Snapshot>,
    kind: WriteKind,
    budget: Arc<dyn MemoryBudget>,
    rules: InputRules,
    router: Router,
    /// What the rows of a file are sorted by.
    sort_key: Option<Columns>,
    /// How the rows of an append table are sorted, if they are.
    clustering: OnceLock<(RowOrder, Sorter)>,
    /// The table with the options by which this write's files are named.
    file_table: Table,
    uncommitted: Uncommitted,
    /// Set if the write is one of a long-running job's.
    stamp: OnceLock<Stamp>,
}

/// Refuses a table that can't be written.
pub fn check_writable(table: &Table) -> Result<()> {
    commit::check_writable(table)?;
    if table.schema().has_primary_key() {
        crate::merge::check_options(table.schema())?;
    }
    data_file::check_writable(table)
}

impl TableWrite {
    pub async fn start(mut request: WriteRequest) -> Result<Arc<Self>> {
        loop {
            match Self::buckets(&request).await {
                Ok(buckets) => return Self::with_buckets(request, buckets),
                // The base has expired already.
                Err(error) if error.is_not_found() && request.kind.ignores_stored_rows() => {
                    let snapshots = request.table.snapshots();
                    let latest = snapshots.latest_unless(request.base.as_ref()).await?;
                    request.base = Some(latest.ok_or(error)?);
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn buckets(request: &WriteRequest) -> Result<Buckets> {
        let table = &request.table;
        let schema = table.schema();
        Ok(match schema.bucket_mode()? {
            BucketMode::Unaware => Buckets::Unaware,
            BucketMode::CrossPartition => Buckets::CrossPartition,
            BucketMode::Fixed(count) => {
                let count = NonZeroI32::new(count).unwrap_or(NonZeroI32::MAX);
                hashed(table, count.into())?
            }
            // A change must show at once, so it can't wait in the postponed bucket.
            BucketMode::Postpone if matches!(request.kind, WriteKind::Change) => {
                hashed(table, rebucket::counts_for_change(request).await?)?
            }
            BucketMode::Postpone => Buckets::Postponed,
            BucketMode::Dynamic => {
                let indexes = kept_indexes(table, request.base.as_ref(), &request.kind).await?;
                Buckets::Dynamic {
                    key: Columns::new(schema, &schema.key_fields()),
                    index: DynamicIndex::new(table, indexes, &request.budget).into(),
                }
            }
        })
    }

    fn with_buckets(request: WriteRequest, buckets: Buckets) -> Result<Arc<Self>> {
        let table = request.table;
        check_writable(&table)?;
        let schema = table.schema();
        let postponed = matches!(buckets, Buckets::Postponed);
        let is_change = matches!(request.kind, WriteKind::Change);
        let sorted = schema.has_primary_key() && !postponed;
        Ok(Arc::new(Self {
            base: request.base,
            kind: request.kind,
            budget: request.budget,
            rules: InputRules::new(&table, request.on_null, is_change)?,
            router: Router::new(schema, buckets),
            sort_key: sorted.then(|| Columns::new(schema, &schema.key_fields())),
            clustering: OnceLock::new(),
            stamp: OnceLock::new(),
            file_table: match postponed {
                true => with_postponed_names(&table)?,
                false => table.clone(),
            },
            uncommitted: Uncommitted::new(&table),
            table,
        }))
    }

    /// Lends the sort that `clustering.columns` takes. Call it before a lane gets rows.
    pub fn cluster_with(&self, sorter: Sorter) -> Result<()> {
        if let Some(order) = write_order(self.table.schema(), self.table.options())? {
            self.clustering.get_or_init(|| (order, sorter));
        }
        Ok(())
    }

    /// One of `lanes` lanes that share the memory budget.
    pub fn lane(self: &Arc<Self>, lanes: usize) -> Result<Lane> {
        // These rows are held twice: as they came, and once they are routed.
        let copies = 1 + usize::from(matches!(self.router.buckets, Buckets::CrossPartition));
        let share = self.budget.limit() / lanes.max(1) / copies;
        let wanted = self.table.options().read(&WRITE_BUFFER_SIZE)?.0;
        let limit = share.min(wanted.try_into().unwrap_or(usize::MAX));
        let memory = Reservation::new(self.budget.clone(), limit);
        Ok(Lane::new(self.clone(), memory))
    }

    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    /// Makes the commit a job's next. Call it once, before the commit.
    pub(crate) fn stamp(&self, stamp: Stamp) {
        self.stamp.get_or_init(|| stamp);
    }

    /// Removes the files that were written, after a failure.
    pub async fn abort(&self) {
        self.uncommitted.discard().await;
    }
}

impl WriteKind {
    /// Whether the write's rows hold whatever the table comes to hold before the commit.
    fn ignores_stored_rows(&self) -> bool {
        matches!(self, Self::Insert | Self::Overwrite(_))
    }

    /// Whether the write empties a partition that it has rows for.
    fn replaces(&self, table: &Table, partition: &BinaryRow) -> Result<bool> {
        let fields = table.schema().partition_fields();
        Ok(match self {
            Self::Insert | Self::Change | Self::Placement(_) => false,
            Self::Overwrite(Overwrite::Written) => true,
            Self::Overwrite(Overwrite::Partitions(listed)) => listed.contains(partition),
            Self::Overwrite(Overwrite::Matching(test)) | Self::Rewrite(test) => {
                test.may_match_values(&fields, &partition.to_datums(&fields)?)
            }
        })
    }
}

fn hashed(table: &Table, counts: BucketCounts) -> Result<Buckets> {
    let function = BucketFunction::new(table.schema(), &table.schema().options)?;
    Ok(Buckets::Hashed {
        key: Columns::new(table.schema(), function.fields()),
        function,
        counts,
    })
}

/// The index files of the partitions that the write doesn't replace.
async fn kept_indexes(
    table: &Table,
    base: Option<&Snapshot>,
    kind: &WriteKind,
) -> Result<Vec<IndexManifestEntry>> {
    let mut kept = Vec::new();
    if let Some(base) = base {
        for entry in table.manifests().index_entries(base).await?.iter() {
            if !kind.replaces(table, &entry.bucket.partition)? {
                kept.push(entry.clone());
            }
        }
    }
    Ok(kept)
}

/// Java's compaction reads a writer's number from the name of a postponed file, and keeps only
/// the files of one writer in order. So all of ours have the same.
fn with_postponed_names(table: &Table) -> Result<Table> {
    let prefix = table.options().read(&DATA_FILE_PREFIX)?;
    let user = table.environment().new_uuid();
    let prefix = format!("{prefix}-u-{user}-s-0-w-");
    table.with_options(&Options::from_iter([(DATA_FILE_PREFIX.key(), prefix)]))
}
