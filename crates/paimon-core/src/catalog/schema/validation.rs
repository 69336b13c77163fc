//! What every schema must satisfy, after CREATE and after each ALTER.

use itertools::Itertools;
use paimon_format::options::*;
use paimon_format::{BucketMode, DataType, Field, TableSchema, TypeKind};

use super::{SchemaError, column_options};
use crate::table::unsupported_option;
use crate::{OptionError, Refused, Result, compact, data_file, merge, scan, write};

const RESERVED_NAMES: [&str; 5] = [
    "_SEQUENCE_NUMBER",
    "_VALUE_KIND",
    "_LEVEL",
    "rowkind",
    "_ROW_ID",
];

/// The parser of JSON stops at 128 levels, so a deeper schema could not be read back.
const MAX_JSON_LEVELS: usize = 120;

fn json_levels(kind: &TypeKind) -> usize {
    match kind {
        TypeKind::Array(element) | TypeKind::Multiset(element) => 1 + json_levels(&element.kind),
        TypeKind::Map { key, value } => 1 + json_levels(&key.kind).max(json_levels(&value.kind)),
        TypeKind::Row(fields) => {
            3 + fields
                .iter()
                .map(|field| json_levels(field.kind()))
                .max()
                .unwrap_or(0)
        }
        _ => 0,
    }
}

pub(super) fn check(schema: &TableSchema) -> Result<()> {
    let is_too_deep = |field: &Field| json_levels(field.kind()) > MAX_JSON_LEVELS;
    if schema.fields.iter().any(is_too_deep) {
        let reason = "a column's type is nested too deeply; at most 40 ROWs fit inside one another";
        return Err(SchemaError::Conflict(reason).into());
    }
    check_row(&schema.fields)?;
    let reserved = |name: &str| RESERVED_NAMES.contains(&name) || name.starts_with("_KEY_");
    if let Some(field) = schema.fields.iter().find(|field| reserved(&field.name)) {
        return Err(SchemaError::ReservedName(field.name.clone()).into());
    }
    schema.options.validate()?;
    check_key(schema, "the primary key", &schema.primary_keys)?;
    check_key(schema, "the partition key", &schema.partition_keys)?;
    check_key(
        schema,
        "option 'bucket-key'",
        &schema.options.read(&BUCKET_KEY)?,
    )?;
    for (key, name) in column_options::named_columns(&schema.options) {
        named_field(schema, &format!("option '{key}'"), name)?;
    }
    check_buckets(schema)?;
    check_retention(&schema.options)?;
    data_file::check_options(schema)?;
    scan::checked_mode(&schema.options)?;
    merge::check_options(schema)?;
    compact::check_options(schema)?;
    write::check_options(schema)?;
    check_read_defaults(schema)?;
    check_table_kind(schema)
}

/// Checks options that are being set. Those that a table already has don't stop other changes.
pub(super) fn check_supported(options: &Options) -> Result<()> {
    match unsupported_option(options, Refused::Setting) {
        Some(option) => Err(OptionError::Unsupported(option).into()),
        None => Ok(()),
    }
}

/// What Java up to 1.2 refuses to open. A table that a later release made so stays usable.
pub(super) fn check_portable(schema: &TableSchema) -> Result<()> {
    let in_primary_key = |name| schema.primary_keys.contains(name);
    refuse_if([
        (
            schema.has_primary_key()
                && !schema.partition_keys.iter().all(in_primary_key)
                && schema.options.read(&BUCKET)? != -1,
            "with 'bucket', the primary key must hold all partition columns, or one key could lie \
             in two partitions; add them to it, or leave 'bucket' out",
        ),
        (
            schema.partition_keys.is_empty() && schema.options.is_set(&PARTITION_EXPIRATION_TIME),
            "'partition.expiration-time' needs a partitioned table; leave it out",
        ),
    ])
}

/// `fields.<column>.default-value` is what a NULL reads as.
fn check_read_defaults(schema: &TableSchema) -> Result<()> {
    let mut as_defaults = schema.clone();
    for field in &mut as_defaults.fields {
        let key = format!("fields.{}.default-value", field.name);
        field.default_value = schema.options.get(&key).cloned();
        let is_key = schema.primary_keys.contains(&field.name)
            || schema.partition_keys.contains(&field.name);
        refuse_if([(
            is_key && field.default_value.is_some(),
            "a column of the primary or partition key can't have a 'default-value'",
        )])?;
    }
    write::check_options(&as_defaults)
}

/// Fails with the reason of the first rule that is broken.
fn refuse_if<const N: usize>(rules: [(bool, &'static str); N]) -> Result<()> {
    match rules.into_iter().find(|(broken, _)| *broken) {
        Some((_, reason)) => Err(SchemaError::Conflict(reason).into()),
        None => Ok(()),
    }
}

fn check_row(fields: &[Field]) -> Result<(), SchemaError> {
    if fields.is_empty() {
        return Err(SchemaError::NoColumns);
    }
    if let Some(name) = fields.iter().map(|field| &field.name).duplicates().next() {
        return Err(SchemaError::ColumnExists(name.clone()));
    }
    if fields.iter().any(|field| field.name.trim().is_empty()) {
        return Err(SchemaError::Conflict("a column's name may not be blank"));
    }
    fields
        .iter()
        .try_for_each(|field| check_type(&field.data_type))
}

fn check_type(data_type: &DataType) -> Result<(), SchemaError> {
    match &data_type.kind {
        TypeKind::Array(element) | TypeKind::Multiset(element) => check_type(element),
        TypeKind::Map { key, value } => check_type(key).and_then(|()| check_type(value)),
        TypeKind::Row(fields) => check_row(fields),
        _ => Ok(()),
    }
}

fn named_field<'a>(
    schema: &'a TableSchema,
    place: &str,
    name: &str,
) -> Result<&'a Field, SchemaError> {
    schema
        .field(name)
        .map_err(|_| SchemaError::UnknownColumnIn {
            place: place.into(),
            name: name.into(),
            existing: schema.fields.iter().map(|field| &field.name).join(", "),
        })
}

fn check_key(schema: &TableSchema, place: &str, names: &[String]) -> Result<(), SchemaError> {
    if let Some(name) = names.iter().duplicates().next() {
        let (place, name) = (place.into(), name.clone());
        return Err(SchemaError::NamedTwice { place, name });
    }
    for name in names {
        let field = named_field(schema, place, name)?;
        if !field.kind().is_scalar() {
            return Err(SchemaError::WrongType {
                name: name.clone(),
                data_type: field.data_type.to_string(),
                place: place.into(),
            });
        }
    }
    Ok(())
}

fn check_buckets(schema: &TableSchema) -> Result<()> {
    let (mode, keyed) = (schema.bucket_mode()?, schema.has_primary_key());
    let bucket_key = schema.options.read(&BUCKET_KEY)?;
    let is_fixed = matches!(mode, BucketMode::Fixed(_));
    let is_partition = |name| schema.partition_keys.contains(name);
    let in_primary_key = |name| schema.primary_keys.contains(name);
    let function = schema.options.read(&BUCKET_FUNCTION_TYPE)?;
    let hashed = schema.bucket_key_fields()?;
    let is_one_integer =
        matches!(&hashed[..], [field] if matches!(field.kind(), TypeKind::Int | TypeKind::BigInt));
    refuse_if([
        (
            keyed && schema.key_fields().is_empty(),
            "the primary key holds only partition columns, so a partition could hold only one row; \
             add a column to it",
        ),
        (
            schema.options.read(&BUCKET)? == -1 && schema.options.is_set(&BUCKET_KEY),
            "'bucket-key' needs a fixed number of buckets; set 'bucket', or leave 'bucket-key' out",
        ),
        (
            mode == BucketMode::Postpone && !keyed,
            "'bucket' = '-2' needs a primary key; add one, or leave 'bucket' out",
        ),
        (
            is_fixed && !keyed && bucket_key.is_empty(),
            "a table with 'bucket' and no primary key needs a 'bucket-key'; \
             set that, or leave 'bucket' out",
        ),
        (
            keyed && !bucket_key.iter().all(in_primary_key),
            "'bucket-key' must be part of the primary key, or one key could lie in two buckets",
        ),
        (
            bucket_key.iter().any(is_partition),
            "'bucket-key' may not hold partition columns; leave them out",
        ),
        (
            is_fixed && function == BucketFunctionType::Mod && !is_one_integer,
            "'bucket-function.type' = 'mod' needs a bucket key of one INT or BIGINT column",
        ),
    ])
}

fn check_retention(options: &Options) -> Result<()> {
    let min = options.read(&SNAPSHOT_NUM_RETAINED_MIN)?;
    let max = options.read(&SNAPSHOT_NUM_RETAINED_MAX)?;
    let changelog_min = options.read(&CHANGELOG_NUM_RETAINED_MIN)?.unwrap_or(min);
    let changelog_max = options.read(&CHANGELOG_NUM_RETAINED_MAX)?.unwrap_or(max);
    refuse_if([
        (min == 0, "'snapshot.num-retained.min' must be at least 1"),
        (
            min > max,
            "'snapshot.num-retained.min', which is 10 unless set, is above \
             'snapshot.num-retained.max'; lower it",
        ),
        (
            changelog_min == 0,
            "'changelog.num-retained.min' must be at least 1",
        ),
        (
            changelog_min > changelog_max,
            "'changelog.num-retained.min', which is that of snapshots unless set, is above \
             'changelog.num-retained.max'; lower it",
        ),
    ])
}

fn check_table_kind(schema: &TableSchema) -> Result<()> {
    let (options, keyed) = (&schema.options, schema.has_primary_key());
    let is_on = |key| Ok::<_, crate::Error>(options.read_key(key)?.unwrap_or(false));
    let producer = options.read(&CHANGELOG_PRODUCER)?;
    let by_compaction = matches!(
        producer,
        ChangelogProducer::Lookup | ChangelogProducer::FullCompaction
    );
    let is_unaware = schema.bucket_mode()? == BucketMode::Unaware;
    let compacts_periodically = options.is_set(&FULL_COMPACTION_DELTA_COMMITS);
    let tracks_rows = options.read(&ROW_TRACKING_ENABLED)?;
    let evolves = options.read(&DATA_EVOLUTION_ENABLED)?;
    let clusters = options.read(&CLUSTERING_INCREMENTAL)?;
    let has_blob = schema
        .fields
        .iter()
        .any(|field| *field.kind() == TypeKind::Blob);
    refuse_if([
        (
            is_on("streaming-read-overwrite")? && (!keyed || by_compaction),
            "'streaming-read-overwrite' needs a primary key, and would repeat the changes of \
             the 'lookup' and 'full-compaction' changelog producers",
        ),
        (
            compacts_periodically && (is_unaware || producer == ChangelogProducer::Lookup),
            "'full-compaction.delta-commits' works neither with 'changelog-producer' = 'lookup' \
             nor in an append table without buckets; leave it out",
        ),
        (
            !keyed && is_on("table-read.sequence-number.enabled")?,
            "'table-read.sequence-number.enabled' needs a primary key",
        ),
        (
            tracks_rows && !is_unaware,
            "'row-tracking.enabled' needs a table with no primary key and no 'bucket'",
        ),
        (
            evolves && (!tracks_rows || clusters),
            "'data-evolution.enabled' needs 'row-tracking.enabled', and no 'clustering.incremental'",
        ),
        (
            has_blob && !keyed && !evolves,
            "a BLOB column needs 'data-evolution.enabled'; set that, or use BYTES",
        ),
        (
            clusters && keyed,
            "'clustering.incremental' is for tables without a primary key",
        ),
        (
            clusters
                && !is_unaware
                && (options.read_key("bucket-append-ordered")?.unwrap_or(true)
                    || options.read(&DELETION_VECTORS_ENABLED)?),
            "with 'bucket', 'clustering.incremental' needs 'bucket-append-ordered' = 'false' \
             and no deletion vectors",
        ),
        (
            options.is_set(&SCAN_FALLBACK_BRANCH) && options.contains_key("scan.primary-branch"),
            "set only one of 'scan.fallback-branch' and 'scan.primary-branch'",
        ),
        (
            is_on("auto-create")?,
            "'auto-create' is for a TEMPORARY table with a 'path'; leave it out",
        ),
    ])
}
