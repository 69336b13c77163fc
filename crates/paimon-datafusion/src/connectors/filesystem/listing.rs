//! Finds a table's files, and the values that their paths hold.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, StringViewArray, TimestampMillisecondArray};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use flink_casts::types::field_of;
use flink_casts::{CastOptions, Rules};
use itertools::Itertools;
use object_store::ObjectStoreExt;
use paimon_core::storage::{FileInfo, Location};
use regex::Regex;

use super::FileTable;
use crate::Result;
use crate::connectors::error::ConnectorError;

const HIVE_DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The file at `path`, or else those that are not hidden under it. `*` matches within a name, and
/// `**` across folders.
pub(super) async fn list(path: &Location) -> Result<Vec<FileInfo>> {
    if let Some(file) = file_at(path).await? {
        return Ok(vec![file]);
    }
    let folder = root_of(path);
    let pattern = relative(&folder, path);
    let pattern = regex::escape(&pattern)
        .replace(r"\*\*/", "(.*/)?")
        .replace(r"\*\*", ".*")
        .replace(r"\*", "[^/]*");
    let pattern = Regex::new(&format!("^{pattern}(/|$)"))
        .ok()
        .filter(|_| is_pattern(path));
    let mut files = folder.list_all().await?;
    files.retain(|file| {
        let name = relative(&folder, &file.location);
        !name.split('/').any(is_hidden)
            && pattern
                .as_ref()
                .is_none_or(|pattern| pattern.is_match(&name))
    });
    if files.is_empty() && path.on_disk().is_some_and(|folder| !folder.exists()) {
        return Err(ConnectorError::NoSuchPath(path.to_string()).into());
    }
    files.sort_by_cached_key(|file| file.location.to_string());
    Ok(files)
}

pub(super) async fn file_at(location: &Location) -> Result<Option<FileInfo>> {
    match location.store().head(&location.path()?).await {
        Ok(object) => Ok(Some(FileInfo {
            location: location.clone(),
            size: object.size,
            modified_millis: object.last_modified.timestamp_millis(),
        })),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(cause) => Err(location.failed("look for", cause).into()),
    }
}

pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

pub(super) fn is_pattern(path: &Location) -> bool {
    path.to_string().contains('*')
}

/// The path up to its first wildcard.
fn root_of(path: &Location) -> Location {
    let mut root = path.clone();
    while is_pattern(&root) && !root.name().is_empty() {
        root = root.parent();
    }
    root
}

pub(super) fn relative(folder: &Location, file: &Location) -> String {
    let (folder, file) = (folder.to_string(), file.to_string());
    file.strip_prefix(&folder)
        .unwrap_or_default()
        .trim_start_matches('/')
        .to_owned()
}

/// The `key=value` folders between a table's path and one of its files.
pub(super) fn partition_folders(table: &Location, file: &Location) -> Vec<(String, String)> {
    let folders = relative(&root_of(table), &file.parent());
    let pairs = folders
        .split('/')
        .filter_map(|folder| folder.split_once('='));
    pairs
        .map(|(key, value)| (unescape(key), unescape(value)))
        .collect()
}

/// Hive escapes a character as `%` and two hexadecimal digits.
fn unescape(name: &str) -> String {
    let mut parts = name.split('%');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let escaped = part
            .split_at_checked(2)
            .and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest)));
        let (character, rest) = escaped
            .filter(|(code, _)| code.is_ascii())
            .unwrap_or((b'%', part));
        text.push(character.into());
        text.push_str(rest);
    }
    text
}

impl FileTable {
    /// Those that can hold rows.
    pub(super) async fn files(&self) -> Result<Vec<FileInfo>> {
        let mut files = match &self.registered {
            Some(partitions) => partitions.files().await?,
            None => list(&self.location).await?,
        };
        files.retain(|file| {
            let pattern = self.path_pattern.as_ref();
            file.size > 0 && pattern.is_none_or(|pattern| pattern.is_match(&path_of(file)))
        });
        Ok(files)
    }

    /// The columns that have one value in each file: those of the partition, then the metadata.
    pub(super) fn constant_fields(&self) -> Result<Vec<FieldRef>> {
        let partition = self
            .partition_fields
            .iter()
            .map(|field| Ok(field.to_arrow()));
        let metadata = self.metadata.iter().map(|(name, key)| {
            Ok(field_of(metadata(key, &[])?.data_type().clone()).with_name(name))
        });
        partition.chain(metadata).map_ok(Arc::new).collect()
    }

    /// The values of [`Self::constant_fields`], with a row for each file.
    pub(super) fn constants(&self, files: &[FileInfo]) -> Result<Vec<ArrayRef>> {
        let folders = files
            .iter()
            .map(|file| match &self.registered {
                Some(partitions) => partitions.values(&file.location),
                None => partition_folders(&self.location, &file.location),
            })
            .collect_vec();
        let partition = self.partition_fields.iter().map(|field| {
            let texts = files.iter().zip(&folders).map(|(file, folders)| {
                match folders
                    .iter()
                    .find(|(key, _)| key.eq_ignore_ascii_case(&field.name))
                {
                    Some((_, text)) => Ok(Some(text).filter(|text| {
                        **text != self.default_partition && *text != HIVE_DEFAULT_PARTITION
                    })),
                    None => Err(ConnectorError::OutsidePartitions {
                        file: file.location.to_string(),
                        key: field.name.clone(),
                    }),
                }
            });
            let texts: ArrayRef = Arc::new(texts.collect::<Result<StringViewArray, _>>()?);
            let options = CastOptions {
                rules: Rules::Cast,
                zone: self.zone,
            };
            Ok(flink_casts::cast(
                &texts,
                &field_of(DataType::Utf8View),
                &field.to_arrow(),
                options,
            )?)
        });
        partition
            .chain(self.metadata.iter().map(|(_, key)| metadata(key, files)))
            .collect()
    }
}

fn path_of(file: &FileInfo) -> String {
    file.location
        .to_string()
        .replacen(file.location.store_root(), "", 1)
}

fn metadata(key: &str, files: &[FileInfo]) -> Result<ArrayRef> {
    let files = files.iter();
    Ok(match key {
        "file.path" => Arc::new(StringViewArray::from_iter_values(files.map(path_of))),
        "file.name" => Arc::new(StringViewArray::from_iter_values(
            files.map(|file| file.location.name()),
        )),
        "file.size" => Arc::new(Int64Array::from_iter_values(
            files.map(|file| file.size.cast_signed()),
        )),
        "file.modification-time" => Arc::new(
            TimestampMillisecondArray::from_iter_values(files.map(|file| file.modified_millis))
                .with_timezone("UTC"),
        ),
        _ => return Err(ConnectorError::UnknownMetadata(key.into()).into()),
    })
}
