//! Makes the metastore's record of a table or view.

use paimon_core::catalog::{ExternalTable, View};
use paimon_core::{Result, TableName};
use paimon_format::{Field, Options, TableSchema};
use serde::Serialize;

use super::{
    COLUMNS, EXACT_EXTERNAL, EXACT_VIEW, EXPANDED_TEXT, INPUT_FORMAT, LOCATION, LOCATION_PARAMETER,
    ORIGINAL_TEXT, OUTPUT_FORMAT, OWNER, PAIMON_INPUT, PARAMETERS, PARTITION_KEYS, RETENTION,
    Record, SERDE, SERDE_CLASS, SERDE_PARAMETERS, STORAGE, TABLE_TYPE, TAG_TO_PARTITION,
};
use crate::hive::settings::Settings;
use crate::hive::types;
use crate::hive::wire::Struct;
use crate::listed::mirrored_properties;

const PAIMON_OUTPUT: &str = "org.apache.paimon.hive.mapred.PaimonOutputFormat";
const PAIMON_SERDE: &str = "org.apache.paimon.hive.PaimonSerDe";
const PAIMON_HANDLER: &str = "org.apache.paimon.hive.PaimonStorageHandler";
const MAX_COMMENT_CHARS: usize = 255;

impl Record {
    fn new(name: &TableName, table_type: &str, settings: &Settings) -> Self {
        let record = Struct::default()
            .with(OWNER, &settings.user)
            .with(RETENTION, i32::MAX);
        Self(record.with(TABLE_TYPE, table_type)).named(name)
    }

    pub fn of_table(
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
    pub fn with_schema(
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

    pub fn with_external(self, external: &ExternalTable) -> Self {
        let mut parameters = self.parameters();
        parameters.set(EXACT_EXTERNAL, json(external));
        Self(self.0.with(PARAMETERS, &parameters))
    }

    pub fn of_view(name: &TableName, view: &View, settings: &Settings) -> Self {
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
