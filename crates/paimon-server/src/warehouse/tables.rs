//! Creates, registers, describes and alters tables.

use paimon_catalogs::rest::protocol::{EXTERNAL_TABLE, PATH, TableChange};
use paimon_core::catalog::{
    CatalogError, FilesKind, alter_in_folder, create_table_at, first_schema, open_table_at,
    with_table_defaults,
};
use paimon_core::storage::Location;
use paimon_core::{MAIN_BRANCH, TableName};
use paimon_format::options::DATA_FILE_EXTERNAL_PATHS;
use paimon_format::{Options, TableSchema, TypeKind};

use super::{Warehouse, unknown_entry};
use crate::store::{Entry, Kind};
use crate::{Error, Result};

impl Warehouse {
    /// With a `path` option the table is external: its files stay when it is dropped.
    pub(crate) async fn create_table(
        &self,
        name: &TableName,
        mut schema: TableSchema,
    ) -> Result<()> {
        check_type(&TypeKind::Row(schema.fields.clone()))?;
        let path = schema.options.shift_remove(PATH);
        let mut entry = match FilesKind::of(&schema.options) {
            Some(kind) => {
                schema = kind.first_schema(schema)?;
                self.new_entry(name, Kind::Files, serde_json::to_string(&schema)?)?
            }
            None => {
                let overlay = schema.options.shift_remove_entry(EXTERNAL_TABLE);
                let overlay = Options::from_iter(overlay.filter(|_| path.is_some()));
                schema = with_table_defaults(&self.options, schema);
                self.new_entry(name, Kind::Paimon, serde_json::to_string(&overlay)?)?
            }
        };
        self.store.database(&name.database).await?;
        if let Some(path) = path {
            entry.folder = self.relative(&path).await?;
            let folder = self.folder(&entry.folder).await?;
            if entry.kind == Kind::Files || self.holds_table(name, &folder).await? {
                return self.add(&entry).await;
            }
            if !is_empty(&folder).await? {
                return Err(CatalogError::NoTableAt(path).into());
            }
            return self.add_with_files(&entry, schema).await;
        }
        entry.owns_folder = true;
        entry.folder = format!("{}.db/{}", name.database, name.table);
        let folder = self.folder(&entry.folder).await?;
        // On a disk that ignores case, even an empty folder may be another table's.
        if !folder.on_disk().is_some_and(|it| it.exists()) && is_empty(&folder).await? {
            match self.add_with_files(&entry, schema.clone()).await {
                Err(Error::AlreadyRegistered(_)) => {}
                added => return added,
            }
        }
        entry
            .folder
            .extend(['-'].into_iter().chain(entry.id.chars().take(18)));
        self.add_with_files(&entry, schema).await
    }

    /// Nobody sees the name before the files are there, and nobody else makes them.
    async fn add_with_files(&self, entry: &Entry, schema: TableSchema) -> Result<()> {
        let folder = self.folder(&entry.folder).await?;
        if entry.kind == Kind::Paimon {
            self.check_external_paths(&first_schema(schema.clone())?.options)
                .await?;
        }
        let Some(reservation) = self.store.reserve(entry).await? else {
            return Err(self.conflict(entry).await);
        };
        if entry.kind == Kind::Paimon {
            create_table_at(&self.environment, &entry.name, folder, schema).await?;
        } else {
            folder.create_folder().await?;
        }
        Ok(reservation.commit().await?)
    }

    /// Names the table that lies at `path`. It is external unless that is in a database's folder.
    pub(crate) async fn register(&self, name: &TableName, path: &str) -> Result<()> {
        let mut entry = self.new_entry(name, Kind::Paimon, "{}".into())?;
        entry.folder = self.relative(path).await?;
        let parts = entry.folder.split_once(".db/");
        entry.owns_folder = parts.is_some_and(|(a, b)| !a.contains('/') && !b.contains('/'));
        if !self
            .holds_table(name, &self.folder(&entry.folder).await?)
            .await?
        {
            return Err(CatalogError::NoTableAt(path.into()).into());
        }
        self.add(&entry).await
    }

    async fn holds_table(&self, name: &TableName, folder: &Location) -> Result<bool> {
        Ok(open_table_at(&self.environment, name, folder.clone())
            .await?
            .is_some())
    }

    async fn check_external_paths(&self, options: &Options) -> Result<()> {
        let paths = options
            .get(DATA_FILE_EXTERNAL_PATHS.key())
            .cloned()
            .unwrap_or_default();
        for path in paths.split(',').map(str::trim) {
            if !path.is_empty() {
                self.relative(path).await?;
            }
        }
        Ok(())
    }

    /// The latest schema of a table of any kind.
    pub(crate) async fn schema(&self, entry: &Entry, branch: &str) -> Result<TableSchema> {
        if entry.kind == Kind::Files && branch == MAIN_BRANCH {
            return Ok(serde_json::from_str(&entry.definition)?);
        }
        let mut schema = self.branch(entry, branch).await?.index_schemas().await?;
        let overlay: Options = serde_json::from_str(&entry.definition)?;
        schema.options.extend((*overlay).clone());
        Ok(schema)
    }

    /// A table whose files are damaged is listed as it was last seen, so that it can be dropped.
    pub(crate) async fn schema_to_list(&self, entry: &Entry) -> Result<TableSchema> {
        match self.schema(entry, MAIN_BRANCH).await {
            Err(Error::Core(_) | Error::OutsideWarehouse(_)) => {
                let history = self.store.history(&entry.id, MAIN_BRANCH);
                Ok(history.latest_schema().await?.unwrap_or_default())
            }
            schema => schema,
        }
    }

    pub(crate) async fn alter_table(
        &self,
        mut entry: Entry,
        branch: &str,
        changes: Vec<TableChange>,
    ) -> Result<()> {
        if entry.kind == Kind::Files && branch == MAIN_BRANCH {
            while !self
                .redefine(&entry, &changed_files(&entry, &changes)?)
                .await?
            {
                let found = self.store.entry_by_id(&entry.id).await?;
                entry = found.ok_or_else(|| unknown_entry(&entry.name))?;
            }
            return Ok(());
        }
        for change in &changes {
            if let TableChange::AddColumn { data_type, .. }
            | TableChange::UpdateColumnType {
                new_data_type: data_type,
                ..
            } = change
            {
                check_type(&data_type.kind)?;
            }
        }
        let set = changes.iter().filter_map(|change| match change {
            TableChange::SetOption { key, value } => Some((key, value)),
            _ => None,
        });
        let set = Options::from_iter(set);
        self.check_external_paths(&set).await?;
        let mut branch = self.branch(&entry, branch).await?;
        let changes = TableChange::to_core(changes, branch.table.schema())?;
        branch.table = alter_in_folder(&branch.table, &changes).await?;
        // The change stands, and the next request would catch up as well.
        if let Err(error) = branch.index_schemas().await {
            tracing::warn!(%error, table = %entry.name, "the index lags behind the files");
        }
        Ok(())
    }
}

/// Plain files have no field ids, so other columns would misread them.
fn changed_files(entry: &Entry, changes: &[TableChange]) -> Result<TableSchema> {
    let mut schema: TableSchema = serde_json::from_str(&entry.definition)?;
    let is_free = |key: &str| !["type", "file.format", PATH].contains(&key);
    for change in changes {
        match change {
            TableChange::SetOption { key, value } if is_free(key) => schema.options.set(key, value),
            TableChange::RemoveOption { key } if is_free(key) => {
                drop(schema.options.shift_remove(key))
            }
            TableChange::UpdateComment { comment } => schema.comment.clone_from(comment),
            _ => {
                let reason = "a table of plain files keeps its columns, type, format and path; create another";
                return Err(Error::Invalid(reason.into()));
            }
        }
    }
    FilesKind::check_options(&schema.options)?;
    schema.id += 1;
    Ok(schema)
}

/// A type that we can't read is kept if Java has it. Any other would leave the table unreadable.
fn check_type(kind: &TypeKind) -> Result<()> {
    const JAVAS: [&str; 3] = ["GEOGRAPHY", "GEOMETRY", "VECTOR"];
    match kind {
        TypeKind::Array(element) | TypeKind::Multiset(element) => check_type(&element.kind),
        TypeKind::Map { key, value } => check_type(&key.kind).and(check_type(&value.kind)),
        TypeKind::Row(fields) => fields.iter().try_for_each(|field| check_type(field.kind())),
        TypeKind::Unknown { name, .. } if !JAVAS.iter().any(|known| name.starts_with(known)) => {
            Err(Error::Invalid(format!(
                "`{name}` is not one of Paimon's types"
            )))
        }
        _ => Ok(()),
    }
}

async fn is_empty(folder: &Location) -> Result<bool> {
    let listing = folder.list().await?;
    Ok(listing.files.is_empty() && listing.folders.is_empty())
}
