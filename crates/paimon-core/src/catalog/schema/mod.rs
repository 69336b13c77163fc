//! What a table's schema may be, and what a change makes of it. Nothing here does I/O.
//!
//! The rules are those of Java's `SchemaManager` and `SchemaValidation`: a schema that Java would
//! refuse can't even be opened by it.

mod change;
mod column_options;
mod error;
mod retype;
mod validation;

use itertools::Itertools;
use paimon_format::options::{BRANCH, BUCKET, BUCKET_KEY, PARTITION, PRIMARY_KEY};
use paimon_format::{DataType, Field, FieldId, TableSchema, TypeKind};

pub use change::{Position, SchemaChange, changed_schema, index_of};
pub use error::SchemaError;

use crate::{MAIN_BRANCH, Result};

/// The schema that a new table starts with.
pub fn first_schema(mut schema: TableSchema) -> Result<TableSchema> {
    (schema.id, schema.highest_field_id) = (0, -1);
    for (option, keys) in [
        (PRIMARY_KEY, &mut schema.primary_keys),
        (PARTITION, &mut schema.partition_keys),
    ] {
        if schema.options.is_set(&option) {
            if !keys.is_empty() {
                return Err(SchemaError::KeysGivenTwice(option.key()).into());
            }
            *keys = schema.options.read(&option)?;
            schema.options.shift_remove(option.key());
        }
    }
    for field in &mut schema.fields {
        number_field(field, &mut schema.highest_field_id);
        field.data_type.nullable &= !schema.primary_keys.contains(&field.name);
    }
    if spreads_by_primary_key(&schema)? {
        schema.options.shift_remove(BUCKET_KEY.key());
    }
    validation::check_supported(&schema.options)?;
    validation::check(&schema)?;
    validation::check_portable(&schema)?;
    if schema.options.read(&BRANCH)? != MAIN_BRANCH {
        let reason = "a new table has only the branch `main`; leave 'branch' out";
        return Err(SchemaError::Conflict(reason).into());
    }
    Ok(schema)
}

/// Whether a `bucket-key` without a `bucket` only says what dynamic buckets do anyway.
fn spreads_by_primary_key(schema: &TableSchema) -> Result<bool> {
    let trimmed = |names: &[String]| {
        let names = names.iter();
        let names = names.filter(|name| !schema.partition_keys.contains(name));
        names.cloned().sorted().collect_vec()
    };
    let bucket_key = schema.options.read(&BUCKET_KEY)?;
    Ok(schema.has_primary_key()
        && !schema.options.is_set(&BUCKET)
        && trimmed(&bucket_key) == trimmed(&schema.primary_keys))
}

/// Gives new ids to a field and then to the fields inside it.
fn number_field(field: &mut Field, highest_id: &mut FieldId) {
    *highest_id += 1;
    field.id = *highest_id;
    number_nested_fields(&mut field.data_type, highest_id);
}

fn number_nested_fields(data_type: &mut DataType, highest_id: &mut FieldId) {
    match &mut data_type.kind {
        TypeKind::Array(element) | TypeKind::Multiset(element) => {
            number_nested_fields(element, highest_id);
        }
        TypeKind::Map { key, value } => {
            number_nested_fields(key, highest_id);
            number_nested_fields(value, highest_id);
        }
        TypeKind::Row(fields) => {
            for field in fields {
                number_field(field, highest_id);
            }
        }
        _ => {}
    }
}
