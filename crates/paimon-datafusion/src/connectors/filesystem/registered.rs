//! The partitions that a metastore lists for a table of plain files.
//!
//! Hive reads exactly those, wherever their folders lie, and no other folder under the table's.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use paimon_core::Environment;
use paimon_core::catalog::LISTED_PARTITIONS;
use paimon_core::storage::{FileInfo, Location};
use paimon_format::TableSchema;

use super::listing::{is_hidden, relative};
use crate::Result;
use crate::connectors::error::ConnectorError;

const FOLDERS_AT_ONCE: usize = 16;

/// By the URI of its folder.
#[derive(Debug)]
pub(super) struct Registered(BTreeMap<String, Partition>);

#[derive(Debug)]
struct Partition {
    folder: Location,
    values: Vec<(String, String)>,
}

impl Registered {
    /// `None` if no metastore lists the table's partitions.
    pub(super) fn of(
        environment: &Environment,
        table: &Location,
        schema: &TableSchema,
    ) -> Result<Option<Self>> {
        let Some(text) = schema.options.get(LISTED_PARTITIONS) else {
            return Ok(None);
        };
        let listed: Vec<Vec<String>> = serde_json::from_str(text).map_err(|_| {
            ConnectorError::invalid(LISTED_PARTITIONS, text, "what a metastore lists")
        })?;
        let mut partitions = BTreeMap::new();
        for (folder, values) in listed
            .iter()
            .filter_map(|partition| partition.split_first())
        {
            let folder = environment.locate(folder)?;
            let (uri, is_elsewhere) = (
                folder.to_string(),
                folder.store_root() != table.store_root(),
            );
            let values = schema
                .partition_keys
                .iter()
                .cloned()
                .zip(values.iter().cloned())
                .collect();
            if is_elsewhere
                || partitions
                    .insert(uri.clone(), Partition { folder, values })
                    .is_some()
            {
                return Err(ConnectorError::PartitionFolder(uri).into());
            }
        }
        Ok(Some(Self(partitions)))
    }

    pub(super) async fn files(&self) -> Result<Vec<FileInfo>> {
        let listings = self
            .0
            .values()
            .map(|partition| self.files_in(&partition.folder));
        let listings = stream::iter(listings.collect_vec()).buffered(FOLDERS_AT_ONCE);
        listings.try_concat().await
    }

    /// Each key of the file's partition, with its value.
    pub(super) fn values(&self, file: &Location) -> Vec<(String, String)> {
        self.around(file)
            .next()
            .map(|it| it.values.clone())
            .unwrap_or_default()
    }

    async fn files_in(&self, folder: &Location) -> Result<Vec<FileInfo>> {
        let mut files = folder.list_all().await?;
        files.retain(|file| !relative(folder, &file.location).split('/').any(is_hidden));
        if files
            .iter()
            .any(|file| self.around(&file.location).count() != 1)
        {
            return Err(ConnectorError::PartitionFolder(folder.to_string()).into());
        }
        files.sort_by_cached_key(|file| file.location.to_string());
        Ok(files)
    }

    fn around(&self, file: &Location) -> impl Iterator<Item = &Partition> {
        let uri = file.to_string();
        let folders = uri
            .match_indices('/')
            .filter_map(|(end, _)| self.0.get(&uri[..end]));
        folders.collect_vec().into_iter()
    }
}
