//! Options that decide how the versions of a key are ordered and merged.

use super::declaration::table_options;
use super::value::option_enum;

option_enum! {
    /// Whether the greatest or the least value is the newest.
    SortOrder {
        Ascending = "ascending",
        Descending = "descending",
    }
}

option_enum! {
    /// What becomes of a nested row whose `fields.<name>.nested-key` holds a NULL.
    NestedKeyNullStrategy {
        Merge = "merge",
        Ignore = "ignore",
        Error = "error",
    }
}

table_options! {
    /// The columns that order the versions of a key. Ties go to the later write.
    SEQUENCE_FIELD: Vec<String> = "sequence.field";
    /// Whether the greatest or the least `sequence.field` is the newest.
    SEQUENCE_FIELD_SORT_ORDER: SortOrder = "sequence.field.sort-order", default "ascending";
    /// Ignores -D and -U records.
    IGNORE_DELETE: bool = "ignore-delete" | "first-row.ignore-delete" | "deduplicate.ignore-delete" | "partial-update.ignore-delete", default "false";
    /// The aggregate function of columns that have no `fields.<name>.aggregate-function`.
    FIELDS_DEFAULT_AGGREGATE_FUNCTION: Option<String> = "fields.default-aggregate-function";
    /// Makes a -D record remove the whole row of an aggregation table.
    AGGREGATION_REMOVE_RECORD_ON_DELETE: bool = "aggregation.remove-record-on-delete", default "false";
    /// Makes a -D record remove the whole row of a partial-update table.
    PARTIAL_UPDATE_REMOVE_RECORD_ON_DELETE: bool = "partial-update.remove-record-on-delete", default "false";
    /// The sequence fields of the groups in which a -D record removes the whole row.
    PARTIAL_UPDATE_REMOVE_RECORD_ON_SEQUENCE_GROUP: Vec<String> = "partial-update.remove-record-on-sequence-group";
    /// The most sorted runs that are merged at once. Unset, as many as the memory limit allows.
    SORT_SPILL_THRESHOLD: Option<u32> = "sort-spill-threshold";
    /// Merges new rows with the stored ones at every commit, whatever the changelog producer.
    FORCE_LOOKUP: bool = "force-lookup", default "false";
}
