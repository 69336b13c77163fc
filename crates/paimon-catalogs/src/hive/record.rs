//! The metastore's record of a table or view, laid out as Java's `HiveCatalog` does it.

use itertools::Itertools;
use paimon_core::catalog::{CatalogError, EntryKind, ExternalTable, View};
use paimon_core::{Error, Result, TableName};
use paimon_format::{Field, Options, TableSchema};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::settings::Settings;
use super::types;
use super::wire::Struct;
use crate::listed::mirrored_properties;

// The fields of Hive's `Table`.
const NAME: i16 = 1;
const DATABASE: i16 = 2;
const OWNER: i16 = 3;
const RETENTION: i16 = 6;
const STORAGE: i16 = 7;
const PARTITION_KEYS: i16 = 8;
const PARAMETERS: i16 = 9;
const ORIGINAL_TEXT: i16 = 10;
const EXPANDED_TEXT: i16 = 11;
const TABLE_TYPE: i16 = 12;

// Those of its `StorageDescriptor`, and of the `SerDeInfo` in that.
const COLUMNS: i16 = 1;
pub(super) const LOCATION: i16 = 2;
const INPUT_FORMAT: i16 = 3;
const OUTPUT_FORMAT: i16 = 4;
const SERDE: i16 = 7;
const SERDE_CLASS: i16 = 2;
const SERDE_PARAMETERS: i16 = 3;

const PAIMON_INPUT: &str = "org.apache.paimon.hive.mapred.PaimonInputFormat";
const PAIMON_OUTPUT: &str = "org.apache.paimon.hive.mapred.PaimonOutputFormat";
const PAIMON_SERDE: &str = "org.apache.paimon.hive.PaimonSerDe";
const PAIMON_HANDLER: &str = "org.apache.paimon.hive.PaimonStorageHandler";

pub(super) const LOCATION_PARAMETER: &str = "paimon_location";
pub(super) const TAG_TO_PARTITION: &str = "metastore.tag-to-partition";
/// Parameters with the JSON of what Hive's own fields can't say.
const EXACT_VIEW: &str = "paimon-sql.view";
const EXACT_EXTERNAL: &str = "paimon-sql.external";

const MAX_COMMENT_CHARS: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record(pub Struct);

impl Record {
    fn new(name: &TableName, table_type: &str, settings: &Settings) -> Self {
        let record = Struct::default()
            .with(OWNER, &settings.user)
            .with(RETENTION, i32::MAX);
        Self(record.with(TABLE_TYPE, table_type)).named(name)
    }

    pub(super) fn of_table(
        name: &TableName,
        schema: &TableSchema,
        folder: &str,
        is_external: bool,
        settings: &Settings,
    ) -> Result<Self> {
        let mut parameters = Options::from_iter([
            ("table_type", "PAIMON"),
            ("storage_handler", PAIMON_HANDLER),
        ]);
        parameters.extend(is_external.then(|| ("EXTERNAL".into(), "TRUE".into())));
        let serde = Struct::default().with(SERDE_CLASS, PAIMON_SERDE);
        let mut storage = Struct::default()
            .with(INPUT_FORMAT, PAIMON_INPUT)
            .with(OUTPUT_FORMAT, PAIMON_OUTPUT)
            .with(SERDE, serde.with(SERDE_PARAMETERS, &Options::default()));
        match settings.location_in_properties {
            true => parameters.set(LOCATION_PARAMETER, folder),
            false => storage = storage.with(LOCATION, folder),
        }
        let table_type = if is_external {
            "EXTERNAL_TABLE"
        } else {
            "MANAGED_TABLE"
        };
        let record = Self::new(name, table_type, settings).0;
        let record = Self(record.with(STORAGE, storage).with(PARAMETERS, &parameters));
        record.with_schema(&TableSchema::default(), schema, settings)
    }

    /// This record after its table's schema has gone from `old` to `new`.
    pub(super) fn with_schema(
        self,
        old: &TableSchema,
        new: &TableSchema,
        settings: &Settings,
    ) -> Result<Self> {
        let mut parameters = self.parameters();
        let outdated = parameters_of(old, settings)?;
        parameters.retain(|key, _| !outdated.contains_key(key) || is_structural(key));
        let current = parameters_of(new, settings)?;
        let current = current.iter().filter(|(key, _)| !is_structural(key));
        parameters.extend(current.map(|(key, value)| (key.clone(), value.clone())));
        let partition_fields = match new.options.read_key("metastore.partitioned-table")? {
            Some(true) => new.partition_fields(),
            _ => Vec::new(),
        };
        let mut partition_keys = columns(&partition_fields);
        if let Some(tag) = new
            .options
            .get(TAG_TO_PARTITION)
            .filter(|_| partition_keys.is_empty())
        {
            partition_keys.push(Struct::default().with(1, tag).with(2, "string"));
        }
        let in_files = new
            .fields
            .iter()
            .filter(|field| !partition_fields.contains(field));
        let storage = self.storage().clone().with(COLUMNS, columns(in_files));
        let record = self
            .0
            .with(STORAGE, storage)
            .with(PARTITION_KEYS, partition_keys);
        Ok(Self(record.with(PARAMETERS, &parameters)))
    }

    pub(super) fn with_external(self, external: &ExternalTable) -> Self {
        let mut parameters = self.parameters();
        parameters.set(EXACT_EXTERNAL, json(external));
        Self(self.0.with(PARAMETERS, &parameters))
    }

    pub(super) fn of_view(name: &TableName, view: &View, settings: &Settings) -> Self {
        let mut parameters = view.options.clone();
        parameters.extend(view.comment.clone().map(|text| ("comment".into(), text)));
        parameters.set(EXACT_VIEW, json(view));
        let serde = Struct::default().with(SERDE_PARAMETERS, &Options::default());
        let storage = Struct::default()
            .with(COLUMNS, columns(&view.fields))
            .with(SERDE, serde);
        let record = Self::new(name, "VIRTUAL_VIEW", settings).0;
        let record = record
            .with(ORIGINAL_TEXT, &view.query)
            .with(EXPANDED_TEXT, &view.query);
        let record = record
            .with(STORAGE, storage)
            .with(PARTITION_KEYS, columns([]));
        Self(record.with(PARAMETERS, &parameters))
    }

    /// This view with the other's definition. Its owner and its age stay.
    pub(super) fn redefined(mut self, mut other: Self) -> Self {
        for id in [STORAGE, PARAMETERS, ORIGINAL_TEXT, EXPANDED_TEXT] {
            self.0.0.extend(other.0.0.remove_entry(&id));
        }
        self
    }

    /// The metastore may move the folder that it knows of, and a parameter would not follow.
    pub(super) fn renamed(self, name: &TableName) -> Self {
        let mut parameters = self.parameters();
        if !self.has_spare_folder() {
            parameters.shift_remove(LOCATION_PARAMETER);
        }
        Self(self.0.with(PARAMETERS, &parameters)).named(name)
    }

    fn named(self, name: &TableName) -> Self {
        Self(
            self.0
                .with(DATABASE, &name.database)
                .with(NAME, &name.table),
        )
    }

    /// In lower case, as the metastore keeps it.
    pub(super) fn name(&self) -> TableName {
        let part = |id| self.0.text(id).unwrap_or_default().to_ascii_lowercase();
        TableName::new(part(DATABASE), part(NAME))
    }

    pub(super) fn kind(&self) -> EntryKind {
        if self.0.text(TABLE_TYPE) == Some("VIRTUAL_VIEW") {
            EntryKind::View
        } else if self.storage().text(INPUT_FORMAT) != Some(PAIMON_INPUT) {
            EntryKind::Format
        } else if self.parameters().contains_key(EXACT_EXTERNAL) {
            EntryKind::External
        } else {
            EntryKind::Table
        }
    }

    /// Whether its files go when it is dropped.
    pub(super) fn is_managed(&self) -> bool {
        let parameters = self.parameters();
        let is_external = parameters
            .get("EXTERNAL")
            .is_some_and(|it| it.eq_ignore_ascii_case("true"));
        self.0.text(TABLE_TYPE) == Some("MANAGED_TABLE") && !is_external
    }

    /// Whether the metastore has made it a folder other than the one that holds its files.
    pub(super) fn has_spare_folder(&self) -> bool {
        self.parameters()
            .get(LOCATION_PARAMETER)
            .is_some_and(|real| {
                let own = self.storage().text(LOCATION).unwrap_or_default();
                own.replace("//", "") != real.replace("//", "")
            })
    }

    pub(super) fn is_partitioned(&self) -> bool {
        self.0.children(PARTITION_KEYS).next().is_some()
    }

    pub(super) fn parameters(&self) -> Options {
        self.0.options(PARAMETERS)
    }

    pub(super) fn storage(&self) -> &Struct {
        self.0.child(STORAGE)
    }

    pub(super) fn folder(&self) -> Result<String> {
        let stored = || self.storage().text(LOCATION).map(str::to_owned);
        let folder = self
            .parameters()
            .shift_remove(LOCATION_PARAMETER)
            .or_else(stored);
        let folder = folder.filter(|folder| !folder.is_empty());
        folder.ok_or_else(|| self.unreadable("has no location"))
    }

    pub(super) fn to_external(&self) -> Result<ExternalTable> {
        let exact = self
            .exact(EXACT_EXTERNAL)
            .ok_or_else(|| self.unreadable("is damaged"))?;
        Ok(ExternalTable {
            location: self.folder()?,
            ..exact
        })
    }

    pub(super) fn to_view(&self) -> Result<View> {
        let query = self
            .0
            .text(EXPANDED_TEXT)
            .or(self.0.text(ORIGINAL_TEXT))
            .unwrap_or_default();
        // Another engine may have redefined the view, and kept its parameters.
        if let Some(view) = self
            .exact::<View>(EXACT_VIEW)
            .filter(|view| view.query == query)
        {
            return Ok(view);
        }
        let mut options = self.parameters();
        options.shift_remove(EXACT_VIEW);
        Ok(View {
            fields: self.fields()?,
            query: query.into(),
            comment: options.shift_remove("comment"),
            options,
            ..View::default()
        })
    }

    /// A plain table's columns and format.
    pub(super) fn to_format_table(&self) -> Result<TableSchema> {
        let parameters = self.parameters();
        if parameters
            .get("transactional")
            .is_some_and(|it| it.eq_ignore_ascii_case("true"))
        {
            return Err(self.unreadable("is one of Hive's transactional tables"));
        }
        let format =
            file_format(self.storage()).filter(|_| !parameters.contains_key("storage_handler"));
        let format = format.ok_or_else(|| self.unreadable("is neither Paimon, Parquet nor ORC"))?;
        // Spark then keeps the columns, the partitions or the files' list in its own way.
        if parameters.contains_key("spark.sql.sources.provider")
            && self
                .storage()
                .children(COLUMNS)
                .map(|it| it.text(2))
                .eq([Some("array<string>")])
        {
            return Err(self.unreadable("is in a layout that only Spark reads"));
        }
        let keys = self
            .0
            .children(PARTITION_KEYS)
            .filter_map(|key| key.text(1));
        let options = [
            ("type", "format-table"),
            ("file.format", format),
            ("path", &self.folder()?),
        ];
        Ok(TableSchema {
            fields: self.fields()?,
            partition_keys: keys.map_into().collect(),
            options: Options::from_iter(options),
            comment: parameters.get("comment").cloned(),
            ..TableSchema::default()
        })
    }

    fn fields(&self) -> Result<Vec<Field>> {
        let columns = self
            .storage()
            .children(COLUMNS)
            .chain(self.0.children(PARTITION_KEYS));
        let fields = columns.zip(0..).map(|(column, id)| {
            let [name, type_name] = [1, 2].map(|id| column.text(id).unwrap_or_default());
            let unknown =
                || self.unreadable(&format!("has the column `{name}` of type {type_name}"));
            Ok(Field {
                description: column.text(3).map(str::to_owned),
                ..Field::new(id, name, types::parse(type_name).ok_or_else(unknown)?)
            })
        });
        fields.collect()
    }

    fn exact<T: DeserializeOwned>(&self, parameter: &str) -> Option<T> {
        serde_json::from_str(self.parameters().get(parameter)?).ok()
    }

    pub(super) fn unreadable(&self, reason: &str) -> Error {
        let name = self.name();
        CatalogError::Unsupported(format!(
            "`{name}` {reason}; read it with the engine that made it"
        ))
        .into()
    }
}

/// Of a plain table, or of one of its partitions.
pub(super) fn file_format(storage: &Struct) -> Option<&'static str> {
    // Hudi's tables have Parquet's serde too, so the input format decides.
    match storage.text(INPUT_FORMAT)?.rsplit('.').next()? {
        "MapredParquetInputFormat" | "DeprecatedParquetInputFormat" => Some("parquet"),
        "OrcInputFormat" => Some("orc"),
        _ => None,
    }
}

/// A table option of such a key must not change what the record is, or where it points.
fn is_structural(key: &str) -> bool {
    [
        "table_type",
        "storage_handler",
        "EXTERNAL",
        LOCATION_PARAMETER,
        EXACT_EXTERNAL,
    ]
    .contains(&key)
}

fn parameters_of(schema: &TableSchema, settings: &Settings) -> Result<Options> {
    let mut parameters = match settings.syncs_all_properties {
        true => mirrored_properties(schema)?,
        false => Options::from_iter(schema.options.iter().filter_map(|(key, value)| {
            let is_needed =
                ["partition.expiration-time", "data-file.path-directory"].contains(&key.as_str());
            Some((
                key.strip_prefix("hive.")
                    .or(is_needed.then_some(key.as_str()))?,
                value,
            ))
        })),
    };
    parameters.extend(schema.comment.clone().map(|text| ("comment".into(), text)));
    Ok(parameters)
}

/// Hive's `FieldSchema`s: name, type and comment.
fn columns<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Vec<Struct> {
    let column = |field: &Field| {
        let comment = field
            .description
            .as_ref()
            .map(|text| text.replace(['\n', '\r'], " "));
        let comment = comment.map(|text| String::from_iter(text.chars().take(MAX_COMMENT_CHARS)));
        let column = Struct::default()
            .with(1, &field.name)
            .with(2, &types::hive_name(field.kind()));
        column.with_optional(3, comment.as_deref())
    };
    fields.into_iter().map(column).collect()
}

fn json(definition: &impl Serialize) -> String {
    serde_json::json!(definition).to_string()
}
