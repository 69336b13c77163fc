//! Reads the definition of a view, an external table or a plain table from its record.

use itertools::Itertools;
use paimon_core::Result;
use paimon_core::catalog::{ExternalTable, View};
use paimon_format::{Field, Options, TableSchema};
use serde::de::DeserializeOwned;

use super::{
    COLUMNS, EXACT_EXTERNAL, EXACT_VIEW, EXPANDED_TEXT, ORIGINAL_TEXT, PARTITION_KEYS, Record,
    file_format,
};
use crate::hive::types;

impl Record {
    pub fn to_external(&self) -> Result<ExternalTable> {
        let exact = self
            .exact(EXACT_EXTERNAL)
            .ok_or_else(|| self.unreadable("is damaged"))?;
        Ok(ExternalTable {
            location: self.folder()?,
            ..exact
        })
    }

    pub fn to_view(&self) -> Result<View> {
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
    pub fn to_format_table(&self) -> Result<TableSchema> {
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
}
