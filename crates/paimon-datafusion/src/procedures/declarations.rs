//! Every procedure, with its parameters in the order of Paimon's Flink connector. Binding,
//! `SHOW PROCEDURES` and the messages all follow from this list.

use std::fmt;

use futures::future::BoxFuture;
use itertools::Itertools;

use super::Call;
use crate::Result;
use crate::session::Outcome;

#[derive(Debug)]
pub(super) struct Procedure {
    pub name: &'static str,
    pub required: &'static [&'static str],
    optional: &'static [&'static str],
    pub run: for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Result<Outcome>>,
}

/// Declares procedures as `module::name(required…; optional…)`.
macro_rules! procedures {
    ($($module:ident::$name:ident($($required:ident),* $(; $($optional:ident),+)?);)+) => {
        pub(super) const PROCEDURES: &[Procedure] = &[$(Procedure {
            name: stringify!($name),
            required: &[$(stringify!($required)),*],
            optional: &[$($(stringify!($optional)),+)?],
            run: |call| Box::pin(super::$module::$name(call)),
        }),+];
    };
}

procedures! {
    compaction::compact(table;
        partitions, order_strategy, order_by, options, where, partition_idle_time,
        compact_strategy, buckets);
    compaction::compact_database(;
        including_databases, mode, including_tables, excluding_tables, table_options,
        partition_idle_time, compact_strategy);
    compaction::compact_manifest(table; options);
    compaction::rescale(table; bucket_num, partition, scan_parallelism, sink_parallelism);
    compaction::rewrite_file_index(table; partitions);

    merge_into::merge_into(target_table;
        target_alias, source_sqls, source_table, merge_condition,
        matched_upsert_condition, matched_upsert_setting,
        not_matched_insert_condition, not_matched_insert_values, matched_delete_condition,
        not_matched_by_source_upsert_condition, not_matched_by_source_upsert_setting,
        not_matched_by_source_delete_condition);

    tags::create_tag(table, tag; snapshot_id, time_retained);
    tags::create_tag_from_timestamp(table, tag, timestamp; time_retained);
    tags::create_tag_from_watermark(table, tag, watermark; time_retained);
    tags::replace_tag(table, tag; snapshot_id, time_retained);
    tags::rename_tag(table, tagName, targetTagName);
    tags::delete_tag(table, tag);
    tags::expire_tags(table; older_than);
    tags::trigger_tag_automatic_creation(table);

    branches::create_branch(table, branch; tag, ignoreIfExists);
    branches::rename_branch(table, from_branch, to_branch);
    branches::delete_branch(table, branch);
    branches::fast_forward(table, branch);
    branches::rollback_to(table; tag, snapshot_id);
    branches::rollback_to_timestamp(table, timestamp);
    branches::rollback_to_watermark(table, watermark);

    expiry::expire_snapshots(table; retain_max, retain_min, older_than, max_deletes, options);
    expiry::expire_changelogs(table; retain_max, retain_min, older_than, max_deletes, delete_all);
    expiry::remove_orphan_files(table; older_than, dry_run, parallelism, mode);
    expiry::purge_files(table);
    expiry::reset_consumer(table, consumer_id; next_snapshot_id);
    expiry::clear_consumers(table; including_consumers, excluding_consumers);

    partitions::expire_partitions(table;
        expiration_time, timestamp_formatter, timestamp_pattern, expire_strategy, max_expires,
        options);
    partitions::drop_partition(table, partitions);

    upkeep::maintain(; including_tables, excluding_tables, dry_run, orphans);
    verify::verify(table);
    views::alter_view_dialect(view, action; engine, query);

    columns::alter_column_default_value(table, column, default_value);
}

impl Procedure {
    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.required.iter().chain(self.optional).copied()
    }
}

/// The signature, with optional parameters in brackets.
impl fmt::Display for Procedure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let required = self.required.iter().map(ToString::to_string);
        let optional = self.optional.iter().map(|name| format!("[{name}]"));
        write!(
            f,
            "sys.{}({})",
            self.name,
            required.chain(optional).format(", ")
        )
    }
}
