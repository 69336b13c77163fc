//! The listings of catalogs, databases, tables and keys, with the columns of `FlightSql.proto`.

use std::sync::Arc;

use arrow_flight::sql::{Command, CommandGetPrimaryKeys, CommandGetTables};
use paimon_core::catalog::EntryKind;
use paimon_datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use paimon_datafusion::arrow::compute::kernels::comparison::like;
use paimon_datafusion::arrow::datatypes::{DataType, Field, Schema};

use super::status::{Reply, invalid};
use super::{Call, facts, types};

const TABLE: &str = "TABLE";
const VIEW: &str = "VIEW";

impl Call {
    pub(super) async fn metadata(&self, command: Command) -> Reply<RecordBatch> {
        Ok(match command {
            Command::CommandGetCatalogs(command) => {
                let mut listing = command.into_builder();
                for catalog in self.client.session.catalogs().await? {
                    listing.append(catalog);
                }
                listing.build()?
            }
            Command::CommandGetDbSchemas(command) => {
                let databases = self.databases(command.catalog.as_deref()).await?;
                let mut listing = command.into_builder();
                for (catalog, database) in databases {
                    listing.append(catalog, database);
                }
                listing.build()?
            }
            Command::CommandGetTables(command) => self.tables(command).await?,
            Command::CommandGetTableTypes(command) => {
                let mut listing = command.into_builder();
                listing.append(TABLE);
                listing.append(VIEW);
                listing.build()?
            }
            Command::CommandGetPrimaryKeys(command) => self.primary_keys(command).await?,
            Command::CommandGetImportedKeys(_)
            | Command::CommandGetExportedKeys(_)
            | Command::CommandGetCrossReference(_) => no_foreign_keys(),
            Command::CommandGetSqlInfo(command) => {
                let known = facts::of_server(self.grant.read_only)?;
                command.into_builder(&known).build()?
            }
            Command::CommandGetXdbcTypeInfo(command) => {
                facts::of_types()?.record_batch(command.data_type)?
            }
            _ => return Err(invalid("the command is no query, and asks for no metadata")),
        })
    }

    /// Opens no catalog but the one that is asked for.
    async fn databases(&self, asked: Option<&str>) -> Reply<Vec<(String, String)>> {
        let (session, mut found) = (&self.client.session, Vec::new());
        for catalog in session.catalogs().await? {
            if asked.is_none_or(|asked| asked == catalog) {
                for database in session.databases(&catalog).await? {
                    found.push((catalog.clone(), database));
                }
            }
        }
        Ok(found)
    }

    async fn tables(&self, command: CommandGetTables) -> Reply<RecordBatch> {
        let (session, mut listing) = (&self.client.session, command.clone().into_builder());
        for (catalog, database) in self.databases(command.catalog.as_deref()).await? {
            if !is_like(&database, command.db_schema_filter_pattern.as_deref())? {
                continue;
            }
            for (table, kind) in session.entries(&catalog, &database).await? {
                let mut schema = Schema::empty();
                if command.include_schema
                    && is_like(&table, command.table_name_filter_pattern.as_deref())?
                {
                    let name = [&catalog, &database, &table].map(String::as_str);
                    schema = types::of_table(&session.columns(name, kind).await?.0);
                }
                let kind = if kind == EntryKind::View { VIEW } else { TABLE };
                listing.append(&catalog, &database, &table, kind, &schema)?;
            }
        }
        Ok(listing.build()?)
    }

    async fn primary_keys(&self, command: CommandGetPrimaryKeys) -> Reply<RecordBatch> {
        let (session, mut rows) = (&self.client.session, Vec::new());
        for (catalog, database) in self.databases(command.catalog.as_deref()).await? {
            if command.db_schema.as_ref().is_some_and(|it| *it != database) {
                continue;
            }
            for (table, kind) in session.entries(&catalog, &database).await? {
                if table == command.table {
                    let name = [&catalog, &database, &table].map(String::as_str);
                    let (_, key) = session.columns(name, kind).await?;
                    for (place, column) in (1_i32..).zip(key) {
                        let names = [catalog.clone(), database.clone(), table.clone(), column];
                        rows.push((names, place));
                    }
                }
            }
        }
        let texts = |index: usize| -> ArrayRef {
            Arc::new(StringArray::from_iter_values(
                rows.iter().map(|row| &row.0[index]),
            ))
        };
        let unnamed: ArrayRef = Arc::new(StringArray::new_null(rows.len()));
        let places: ArrayRef = Arc::new(Int32Array::from_iter_values(rows.iter().map(|it| it.1)));
        Ok(RecordBatch::try_from_iter_with_nullable([
            ("catalog_name", texts(0), true),
            ("db_schema_name", texts(1), true),
            ("table_name", texts(2), false),
            ("column_name", texts(3), false),
            ("key_name", unnamed, true),
            ("key_sequence", places, false),
        ])?)
    }
}

fn is_like(name: &str, pattern: Option<&str>) -> Reply<bool> {
    let pattern = StringArray::new_scalar(pattern.unwrap_or("%"));
    Ok(like(&StringArray::from(vec![name]), &pattern)?.true_count() > 0)
}

fn no_foreign_keys() -> RecordBatch {
    use DataType::{Int32, UInt8, Utf8};
    let fields = [
        ("pk_catalog_name", Utf8, true),
        ("pk_db_schema_name", Utf8, true),
        ("pk_table_name", Utf8, false),
        ("pk_column_name", Utf8, false),
        ("fk_catalog_name", Utf8, true),
        ("fk_db_schema_name", Utf8, true),
        ("fk_table_name", Utf8, false),
        ("fk_column_name", Utf8, false),
        ("key_sequence", Int32, false),
        ("fk_key_name", Utf8, true),
        ("pk_key_name", Utf8, true),
        ("update_rule", UInt8, false),
        ("delete_rule", UInt8, false),
    ];
    let fields = fields.map(|(name, data_type, nullable)| Field::new(name, data_type, nullable));
    RecordBatch::new_empty(Arc::new(Schema::new(fields.to_vec())))
}
