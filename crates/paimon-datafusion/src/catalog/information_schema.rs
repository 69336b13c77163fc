//! The standard's `information_schema`, over all of a session's catalogs as they are now.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringViewArray};
use paimon_core::catalog::EntryKind;
use paimon_format::{Field, TypeKind};

use super::{Catalogs, Columns, Entry, FullName, type_text};
use crate::Result;

pub(super) const DATABASE: &str = "information_schema";
pub(super) const TABLES: [&str; 4] = ["columns", "schemata", "tables", "views"];

/// The rows of one of [`TABLES`], which match in any case.
pub(super) async fn read(catalogs: &Catalogs, table: &str) -> Result<Option<RecordBatch>> {
    let columns = match table.to_ascii_lowercase().as_str() {
        "columns" => columns(catalogs).await?,
        "schemata" => schemata(catalogs).await?,
        "tables" => tables(catalogs).await?,
        "views" => views(catalogs).await?,
        _ => return Ok(None),
    };
    let nullable = columns
        .into_iter()
        .map(|(name, values)| (name, values, true));
    Ok(Some(RecordBatch::try_from_iter_with_nullable(nullable)?))
}

type NamedArrays = Vec<(&'static str, ArrayRef)>;

async fn schemata(catalogs: &Catalogs) -> Result<NamedArrays> {
    let rows = databases(catalogs).await?;
    Ok(vec![
        ("catalog_name", texts(&rows, |row| Some(row.0.clone()))),
        ("schema_name", texts(&rows, |row| Some(row.1.clone()))),
    ])
}

async fn tables(catalogs: &Catalogs) -> Result<NamedArrays> {
    let rows = objects(catalogs).await?;
    let table_type = |(name, kind): &(FullName, EntryKind)| match kind {
        EntryKind::View => "VIEW",
        EntryKind::External | EntryKind::Format => "EXTERNAL",
        EntryKind::Table if catalogs.temporary(name).is_some() => "LOCAL TEMPORARY",
        EntryKind::Table => "BASE TABLE",
    };
    let types = texts(&rows, |row| Some(table_type(row).into()));
    Ok(after_names(&rows, [("table_type", types)]))
}

async fn views(catalogs: &Catalogs) -> Result<NamedArrays> {
    let mut rows = Vec::new();
    for (name, kind) in objects(catalogs).await? {
        if kind == EntryKind::View
            && let Some(Entry::View(view)) = catalogs.find(&name).await?
        {
            rows.push((name, view.query));
        }
    }
    let definitions = texts(&rows, |row| Some(row.1.clone()));
    Ok(after_names(&rows, [("view_definition", definitions)]))
}

impl Catalogs {
    /// The columns and the primary key of a table or view that is listed as of this kind.
    pub(crate) async fn declared(
        &self,
        name: &FullName,
        kind: EntryKind,
    ) -> Result<(Columns, Vec<String>)> {
        let (columns, key) = match self.find(name).await {
            Ok(Some(Entry::Paimon { table, .. })) => (
                Columns::of(&table.schema().fields, table.options()),
                table.schema().primary_keys.clone(),
            ),
            Ok(Some(Entry::Connector(schema))) => (
                Columns::of(&schema.fields, &schema.options),
                schema.primary_keys.clone(),
            ),
            Ok(Some(Entry::View(view))) => (Columns::of(&view.fields, &view.options), Vec::new()),
            Err(error) if matches!(kind, EntryKind::Table | EntryKind::View) => return Err(error),
            // An external table whose data has gone has no columns, nor has one that we can't read.
            _ => return Ok(Default::default()),
        };
        Ok((columns?, key))
    }
}

async fn columns(catalogs: &Catalogs) -> Result<NamedArrays> {
    let mut rows = Vec::new();
    for (name, kind) in objects(catalogs).await? {
        let placed = (1..).zip(catalogs.declared(&name, kind).await?.0.columns);
        rows.extend(placed.map(|(place, column)| (name.clone(), (place, column.field))));
    }
    let text = |of: fn(&Field) -> Option<String>| texts(&rows, |(_, (_, field))| of(field));
    let number = |of: fn(&TypeKind) -> Option<i32>| {
        let values = rows.iter().map(|(_, (_, field))| of(field.kind()));
        Arc::new(Int32Array::from_iter(values)) as ArrayRef
    };
    let places = Int32Array::from_iter_values(rows.iter().map(|(_, (place, _))| *place));
    let columns = [
        ("column_name", text(|field| Some(field.name.clone()))),
        ("ordinal_position", Arc::new(places) as ArrayRef),
        ("column_default", text(|field| field.default_value.clone())),
        (
            "is_nullable",
            text(|field| {
                Some(
                    if field.data_type.nullable {
                        "YES"
                    } else {
                        "NO"
                    }
                    .into(),
                )
            }),
        ),
        ("data_type", text(|field| Some(type_text(field.kind())))),
        ("character_maximum_length", number(length)),
        ("numeric_precision", number(|kind| Some(decimal(kind)?.0))),
        ("numeric_scale", number(|kind| Some(decimal(kind)?.1))),
        ("datetime_precision", number(second_digits)),
        ("comment", text(|field| field.description.clone())),
    ];
    Ok(after_names(&rows, columns))
}

fn length(kind: &TypeKind) -> Option<i32> {
    match *kind {
        TypeKind::Char(length) | TypeKind::VarChar(length) => length.try_into().ok(),
        _ => None,
    }
}

fn decimal(kind: &TypeKind) -> Option<(i32, i32)> {
    match *kind {
        TypeKind::Decimal { precision, scale } => Some((precision.into(), scale.into())),
        _ => None,
    }
}

fn second_digits(kind: &TypeKind) -> Option<i32> {
    match *kind {
        TypeKind::Time(n) | TypeKind::Timestamp(n) | TypeKind::TimestampLtz(n) => Some(n.into()),
        _ => None,
    }
}

async fn databases(catalogs: &Catalogs) -> Result<Vec<(String, String)>> {
    let mut all = Vec::new();
    for catalog in catalogs.names().await? {
        let databases = catalogs.catalog(&catalog).await?.databases().await?;
        all.extend(databases.into_iter().map(|name| (catalog.clone(), name)));
    }
    Ok(all)
}

async fn objects(catalogs: &Catalogs) -> Result<Vec<(FullName, EntryKind)>> {
    let mut all = Vec::new();
    for (catalog, database) in databases(catalogs).await? {
        for (object, kind) in catalogs.entries(&catalog, &database).await? {
            let (catalog, database) = (catalog.clone(), database.clone());
            all.push((
                FullName {
                    catalog,
                    database,
                    object,
                },
                kind,
            ));
        }
    }
    Ok(all)
}

fn texts<R>(rows: &[R], of: impl Fn(&R) -> Option<String>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter(rows.iter().map(of)))
}

fn after_names<T>(
    rows: &[(FullName, T)],
    columns: impl IntoIterator<Item = (&'static str, ArrayRef)>,
) -> NamedArrays {
    let names = [
        (
            "table_catalog",
            texts(rows, |row| Some(row.0.catalog.clone())),
        ),
        (
            "table_schema",
            texts(rows, |row| Some(row.0.database.clone())),
        ),
        ("table_name", texts(rows, |row| Some(row.0.object.clone()))),
    ];
    names.into_iter().chain(columns).collect()
}
