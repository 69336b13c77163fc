//! Keeps the metastore's list of a Paimon table's partitions in step, and reads that of a plain one.
//!
//! The list follows a commit, so a crash between the two leaves it behind until the next commit to
//! those partitions, or a repair. Paimon's own readers never use it.

use std::collections::BTreeSet;

use async_trait::async_trait;
use itertools::Itertools;
use paimon_core::catalog::CatalogError;
use paimon_core::metadata::{CreateIfAbsent, Publisher};
use paimon_core::predicate::Predicate;
use paimon_core::scan::live_partitions;
use paimon_core::{Error, MAIN_BRANCH, Result, Table};
use paimon_format::{BinaryRow, CommitKind, FileKind, Options, Snapshot};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use super::client::Client;
use super::record::{LOCATION, LOCATION_PARAMETER, Record, TAG_TO_PARTITION, file_format};
use super::wire::Struct;

// The fields of Hive's `Partition`.
const VALUES: i16 = 1;
const DATABASE: i16 = 2;
const TABLE: i16 = 3;
const STORAGE: i16 = 6;
const PARAMETERS: i16 = 7;

/// Up to this many partitions are looked for by their values, and more by listing all.
const MAX_FILTERED: usize = 100;

#[derive(Debug)]
pub(super) struct PartitionList {
    pub client: Client,
    pub record: Record,
}

impl PartitionList {
    /// Makes the list name exactly the partitions that some branch has.
    pub(super) async fn repair(&self, table: &Table) -> Result<()> {
        refuse_tag_partitions(table)?;
        let listed = self.client.partitions(table.name()).await?;
        let live = on_any_branch(table, &Predicate::TRUE).await?;
        let kept: BTreeSet<_> = live.iter().map(|it| values(table, it)).try_collect()?;
        for partition in &listed {
            let values = partition.texts(VALUES);
            if !kept.contains(&values) {
                self.client.drop_partition(table.name(), &values).await?;
            }
        }
        self.add(table, &on_any_branch(table, &Predicate::TRUE).await?)
            .await
    }

    async fn follow(&self, table: &Table, snapshot: &Snapshot) -> Result<()> {
        let manifests = table.manifests().delta(snapshot).await?;
        let (mut written, mut emptied) = (BTreeSet::new(), BTreeSet::new());
        for entry in table.manifests().all_entries(&manifests).await? {
            match entry.kind {
                FileKind::Add => written.insert(entry.bucket.partition),
                FileKind::Delete => emptied.insert(entry.bucket.partition),
            };
        }
        if snapshot.commit_kind != CommitKind::Compact {
            self.add(table, &written).await?;
        }
        let emptied = &emptied - &written;
        if emptied.is_empty() {
            return Ok(());
        }
        let among = among(table, &emptied)?;
        let gone = &emptied - &on_any_branch(table, &among).await?;
        for partition in &gone {
            self.client
                .drop_partition(table.name(), &values(table, partition)?)
                .await?;
        }
        // Another writer may have filled one again, and found it still listed.
        self.add(table, &(&gone & &on_any_branch(table, &among).await?))
            .await
    }

    async fn add(&self, table: &Table, partitions: &BTreeSet<BinaryRow>) -> Result<()> {
        let name = table.name();
        let in_parameters = self.record.parameters().contains_key(LOCATION_PARAMETER);
        let mut records = Vec::new();
        for partition in partitions {
            let folder = table.partition_location(partition)?.to_string();
            let parameters =
                Options::from_iter(in_parameters.then_some((LOCATION_PARAMETER, &folder)));
            let location = (!in_parameters).then_some(folder.as_str());
            let record = Struct::default()
                .with(VALUES, &values(table, partition)?[..])
                .with(DATABASE, &name.database)
                .with(TABLE, &name.table)
                .with(
                    STORAGE,
                    self.record
                        .storage()
                        .clone()
                        .with_optional(LOCATION, location),
                );
            records.push(record.with(PARAMETERS, &parameters));
        }
        self.client.add_partitions(name, &records).await
    }
}

/// Publishes as usual, and then updates the list.
#[derive(Debug)]
pub(super) struct ListingPublisher {
    pub list: PartitionList,
    pub failures: Mutex<Vec<Error>>,
}

#[async_trait]
impl Publisher for ListingPublisher {
    async fn publish(&self, table: &Table, snapshot: &Snapshot) -> Result<bool> {
        let published = CreateIfAbsent.publish(table, snapshot).await;
        // The write may have landed, whatever was answered.
        let has_landed = matches!(published, Ok(true))
            || matches!(table.snapshots().find(snapshot.id).await, Ok(Some(found)) if found.is_same_commit(snapshot));
        if has_landed && let Err(cause) = self.list.follow(table, snapshot).await {
            let stale = CatalogError::StalePartitions(Box::new(cause));
            self.failures.lock().push(stale.into());
        }
        published
    }

    async fn check(&self, table: &Table) -> Result<()> {
        refuse_tag_partitions(table)?;
        CreateIfAbsent.check(table).await
    }

    fn take_failures(&self) -> Vec<Error> {
        std::mem::take(&mut *self.failures.lock())
    }
}

/// A plain table's partitions as JSON: for each, its folder and then its values.
pub(super) async fn of_plain_table(client: &Client, record: &Record) -> Result<String> {
    if !record.is_partitioned() {
        return Ok(serde_json::json!([[record.folder()?]]).to_string());
    }
    let mut listed = Vec::new();
    for partition in client.partitions(&record.name()).await? {
        let storage = partition.child(STORAGE);
        let folder = storage
            .text(LOCATION)
            .filter(|_| file_format(storage) == file_format(record.storage()));
        let folder = folder.ok_or_else(|| record.unreadable("has partitions of another format"))?;
        listed.push([vec![folder.to_owned()], partition.texts(VALUES)].concat());
    }
    Ok(serde_json::json!(listed).to_string())
}

fn refuse_tag_partitions(table: &Table) -> Result<()> {
    if table.schema().partition_keys.is_empty() {
        let name = table.name();
        let reason =
            format!("`{name}` has '{TAG_TO_PARTITION}', which only Java keeps up; write it there");
        return Err(CatalogError::Unsupported(reason).into());
    }
    Ok(())
}

/// As the partition's folder spells them.
fn values(table: &Table, partition: &BinaryRow) -> Result<Vec<String>> {
    let path = table.partition_path(partition)?;
    let values = path.split('/').filter_map(|folder| folder.split_once('='));
    Ok(values
        .map(|(_, value)| percent_decode_str(value).decode_utf8_lossy().into())
        .collect())
}

fn among(table: &Table, partitions: &BTreeSet<BinaryRow>) -> Result<Predicate> {
    if partitions.len() > MAX_FILTERED {
        return Ok(Predicate::TRUE);
    }
    let fields = table.schema().partition_fields();
    let each = partitions
        .iter()
        .map(|it| Ok(Predicate::equals(&fields, &it.to_datums(&fields)?)));
    Ok(Predicate::any(each.collect::<Result<Vec<_>>>()?))
}

async fn on_any_branch(table: &Table, among: &Predicate) -> Result<BTreeSet<BinaryRow>> {
    let mut live = live_partitions(&table.on_branch(MAIN_BRANCH), among).await?;
    for branch in table.branches().all().await? {
        live.extend(live_partitions(&table.on_branch(&branch.name), among).await?);
    }
    Ok(live)
}
