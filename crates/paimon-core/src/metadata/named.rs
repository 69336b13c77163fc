//! The tags or the consumers of one branch: JSON files called `<kind>/<kind>-<name>`.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{MetadataError, check_name, concurrently, read_json, to_json};
use crate::storage::{FileInfo, Location};
use crate::{Result, Table};

/// A tag or a consumer.
#[derive(Debug, Clone)]
pub struct Named<T> {
    pub name: String,
    pub value: T,
    pub modified_millis: i64,
}

#[derive(Debug)]
pub struct NamedFiles<'a, T> {
    table: &'a Table,
    kind: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<'a, T: Serialize + DeserializeOwned> NamedFiles<'a, T> {
    pub(crate) fn new(table: &'a Table, kind: &'static str) -> Self {
        Self {
            table,
            kind,
            value: PhantomData,
        }
    }

    /// In order.
    pub async fn names(&self) -> Result<Vec<String>> {
        let files = self.files().await?.into_iter();
        Ok(files.map(|(name, _)| name).collect())
    }

    /// In the order of their names.
    pub async fn all(&self) -> Result<Vec<Named<T>>> {
        // One that is gone since the listing may have been renamed, and must not be missed.
        let mut found = self.read_listed().await?;
        if found.iter().any(Option::is_none) {
            found = self.read_listed().await?;
        }
        Ok(found.into_iter().flatten().collect())
    }

    async fn read_listed(&self) -> Result<Vec<Option<Named<T>>>> {
        let files = self.files().await?.into_iter();
        let read = files.map(|(name, file)| async move {
            let value = read_json(&file.location, self.kind).await?;
            Ok(value.map(|value| Named {
                name,
                value,
                modified_millis: file.modified_millis,
            }))
        });
        concurrently(read).await
    }

    pub async fn find(&self, name: &str) -> Result<Option<T>> {
        read_json(&self.location(name)?, self.kind).await
    }

    /// Fails with an error that says which names do exist.
    pub async fn get(&self, name: &str) -> Result<T> {
        if let Some(value) = self.find(name).await? {
            return Ok(value);
        }
        let error = MetadataError::UnknownName {
            table: self.table.name().clone(),
            kind: self.kind,
            name: name.into(),
            existing: self.names().await?,
        };
        Err(error.into())
    }

    /// Fails if the name is taken.
    pub async fn create(&self, name: &str, value: &T) -> Result<()> {
        let file = self.new_location(name)?;
        let json = to_json(&file, value)?;
        if !file.exists().await? {
            let created = file.write_new(json.clone()).await;
            // A write may land and report a failure, or be repeated and find itself in the way.
            let is_doubtful = !matches!(created, Ok(true)) && file.on_disk().is_none();
            if is_doubtful && file.read_if_exists().await?.is_some_and(|it| it == json) || created?
            {
                return Ok(());
            }
        }
        let error = MetadataError::NameTaken {
            table: self.table.name().clone(),
            kind: self.kind,
            name: name.into(),
        };
        Err(error.into())
    }

    /// Creates or replaces.
    pub async fn put(&self, name: &str, value: &T) -> Result<()> {
        let file = self.new_location(name)?;
        file.replace(to_json(&file, value)?).await
    }

    /// Deletes this one file, if it exists, and none that it names.
    pub async fn delete(&self, name: &str) -> Result<()> {
        self.location(name)?.delete().await
    }

    fn folder(&self) -> Location {
        self.table.branch_location().child(self.kind)
    }

    fn location(&self, name: &str) -> Result<Location> {
        check_name(self.kind, name)?;
        Ok(self.folder().child(format!("{}-{name}", self.kind)))
    }

    fn new_location(&self, name: &str) -> Result<Location> {
        if is_unlisted(name) {
            let rule = "may not end in `#` and a number";
            return Err(MetadataError::invalid_name(self.kind, name, rule).into());
        }
        self.location(name)
    }

    async fn files(&self) -> Result<Vec<(String, FileInfo)>> {
        let prefix = format!("{}-", self.kind);
        // Expiry would not know of such a tag or consumer, and would delete what it keeps.
        let on_disk = self
            .folder()
            .on_disk()
            .into_iter()
            .flat_map(std::fs::read_dir);
        let mut names = on_disk
            .flatten()
            .flatten()
            .map(|it| it.file_name().display().to_string());
        if let Some(name) = names.find(|name| name.starts_with(&prefix) && is_unlisted(name)) {
            let cause = "its name ends in `#` and a number; rename the file";
            return Err(self.folder().child(name).failed("read", cause));
        }
        drop(names);
        let files = self.folder().list().await?.files.into_iter();
        let named =
            |file: FileInfo| Some((file.location.name().strip_prefix(&prefix)?.into(), file));
        let mut files: Vec<(String, _)> = files.filter_map(named).collect();
        files.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(files)
    }
}

/// `object_store` takes such a local file for an unfinished upload, and neither lists nor reads it.
fn is_unlisted(name: &str) -> bool {
    let end = name.split_once('#').map_or("", |(_, end)| end);
    !end.is_empty() && end.bytes().all(|byte| byte.is_ascii_digit())
}
