//! The tables and rows that the benchmarks share.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray};
use object_store::memory::InMemory;
use paimon_core::catalog::create_table_at;
use paimon_core::{Environment, Table, TableName};
use paimon_format::{Field, TableSchema, TypeKind};

pub const BATCH_ROWS: usize = 8192;

/// A name, and the columns of a primary key. Each orders the rows as their ids do.
pub const KEYS: [(&str, &[&str]); 4] = [
    ("dense integers", &["id"]),
    ("sparse integers", &["sparse"]),
    ("strings", &["name"]),
    ("integer and string", &["shop", "name"]),
];

pub fn schema(key: &[&str], options: &[(&str, &str)]) -> TableSchema {
    let numbers = ["id", "sparse", "shop", "amount"].map(|name| (name, TypeKind::BigInt));
    let columns = numbers.into_iter().chain([("name", TypeKind::STRING)]);
    let field = |(id, (name, kind)): (i32, (&str, TypeKind))| Field::new(id, name, kind.not_null());
    TableSchema {
        fields: (0..).zip(columns).map(field).collect(),
        highest_field_id: 4,
        primary_keys: key.iter().map(ToString::to_string).collect(),
        options: options.iter().copied().collect(),
        ..TableSchema::default()
    }
}

pub async fn table(schema: TableSchema) -> Table {
    let environment = Environment::default().with_store("memory://b", Arc::new(InMemory::new()));
    let location = environment.locate("memory://b/t").unwrap();
    let name = TableName::new("db", "t");
    let table = create_table_at(&Arc::new(environment), &name, location, schema).await;
    table.unwrap()
}

/// The columns of [`schema`] for these ids.
pub fn columns(ids: &[i64]) -> Vec<ArrayRef> {
    let numbers: [fn(&i64) -> i64; 4] = [|id| *id, |id| id * 1009, |id| id / 1000, |id| id % 97];
    let numbers = numbers.map(|of| Arc::new(Int64Array::from_iter_values(ids.iter().map(of))) as _);
    let names = ids.iter().map(|id| format!("customer-{id:09}"));
    let names: ArrayRef = Arc::new(StringViewArray::from_iter_values(names));
    numbers.into_iter().chain([names]).collect()
}
