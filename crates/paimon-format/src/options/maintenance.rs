//! Options of commits, manifests, expiry and automatic tags.

use std::time::Duration;

use super::ByteSize;
use super::declaration::table_options;
use super::value::option_enum;
use crate::AvroCompression;

option_enum! {
    /// What tells a partition's age.
    PartitionExpirationStrategy {
        ValuesTime = "values-time",
        UpdateTime = "update-time",
    }
}

option_enum! {
    /// Which time decides that a period is over and gets a tag.
    TagCreationMode {
        None = "none",
        ProcessTime = "process-time",
        Watermark = "watermark",
        Batch = "batch",
    }
}

option_enum! {
    /// How often a tag is made.
    TagPeriod {
        Daily = "daily",
        Hourly = "hourly",
        TwoHours = "two-hours",
    }
}

option_enum! {
    /// How a period is spelled in its tag's name.
    TagPeriodFormatter {
        WithDashes = "with_dashes",
        WithoutDashes = "without_dashes",
        WithoutDashesAndSpaces = "without_dashes_and_spaces",
    }
}

table_options! {
    /// How often a commit that lost a race is tried again. Unset, until it gets through.
    COMMIT_MAX_RETRIES: Option<u32> = "commit.max-retries";
    /// How long a commit that loses races is tried again.
    COMMIT_TIMEOUT: Duration = "commit.timeout", default "10 min";
    /// The wait after the first lost race, which doubles with each further one.
    COMMIT_MIN_RETRY_WAIT: Duration = "commit.min-retry-wait", default "10 ms";
    /// The longest wait between two tries of a commit. One that keeps losing for this long makes the others wait.
    COMMIT_MAX_RETRY_WAIT: Duration = "commit.max-retry-wait", default "1 s";
    /// Makes a snapshot even for an insert of no rows.
    COMMIT_FORCE_CREATE_SNAPSHOT: bool = "commit.force-create-snapshot", default "false";
    /// The start of the commit user that snapshots record.
    COMMIT_USER_PREFIX: Option<String> = "commit.user-prefix";
    /// Lets the later snapshot win, whatever the sequence numbers in its files.
    SEQUENCE_SNAPSHOT_ORDERING: bool = "sequence.snapshot-ordering", default "false";
    /// The codec of new manifests.
    MANIFEST_COMPRESSION: AvroCompression = "manifest.compression", default "zstd";
    /// The size at which a manifest is cut, even within a partition.
    MANIFEST_TARGET_FILE_SIZE: ByteSize = "manifest.target-file-size", default "8 mb";
    /// How many small or overlapping manifests pile up before a commit merges them.
    MANIFEST_MERGE_MIN_COUNT: u32 = "manifest.merge-min-count", default "30";
    /// The fewest snapshots to keep.
    SNAPSHOT_NUM_RETAINED_MIN: u32 = "snapshot.num-retained.min", default "10";
    /// The most snapshots to keep.
    SNAPSHOT_NUM_RETAINED_MAX: u32 = "snapshot.num-retained.max", default "2147483647";
    /// How long a snapshot is kept after a newer one has replaced it.
    SNAPSHOT_TIME_RETAINED: Duration = "snapshot.time-retained", default "1 h";
    /// The most snapshots that expire at once.
    SNAPSHOT_EXPIRE_LIMIT: u32 = "snapshot.expire.limit", default "50";
    /// The fewest changelogs to keep. Unset, as for snapshots.
    CHANGELOG_NUM_RETAINED_MIN: Option<u32> = "changelog.num-retained.min";
    /// The most changelogs to keep. Unset, as for snapshots.
    CHANGELOG_NUM_RETAINED_MAX: Option<u32> = "changelog.num-retained.max";
    /// How long a changelog is kept. Unset, as for snapshots.
    CHANGELOG_TIME_RETAINED: Option<Duration> = "changelog.time-retained";
    /// Forgets a consumer that has not moved for this long.
    CONSUMER_EXPIRATION_TIME: Option<Duration> = "consumer.expiration-time";
    /// Lets consumers hold back only changelogs, not snapshots.
    CONSUMER_CHANGELOG_ONLY: bool = "consumer.changelog-only", default "false";
    /// Drops partitions that are older than this.
    PARTITION_EXPIRATION_TIME: Option<Duration> = "partition.expiration-time";
    /// Whether a partition's age comes from its values or from its newest file.
    PARTITION_EXPIRATION_STRATEGY: PartitionExpirationStrategy = "partition.expiration-strategy", default "values-time";
    /// How often commits look for expired partitions.
    PARTITION_EXPIRATION_CHECK_INTERVAL: Duration = "partition.expiration-check-interval", default "1 h";
    /// Looks for expired partitions after every statement, whatever the interval.
    END_INPUT_CHECK_PARTITION_EXPIRE: bool = "end-input.check-partition-expire", default "false";
    /// The most partitions that expire at once.
    PARTITION_EXPIRATION_MAX_NUM: u32 = "partition.expiration-max-num", default "100";
    /// Builds a partition's time from its columns, as in `$year-$month-$day`. Unset, the first.
    PARTITION_TIMESTAMP_PATTERN: Option<String> = "partition.timestamp-pattern";
    /// The Java pattern of a partition's time. Unset, `yyyy-MM-dd` with an optional time of day.
    PARTITION_TIMESTAMP_FORMATTER: Option<String> = "partition.timestamp-formatter";
    /// Tags the first snapshot after each period, or with `batch` the newest of each day.
    TAG_AUTOMATIC_CREATION: TagCreationMode = "tag.automatic-creation", default "none";
    /// The period of automatic tags.
    TAG_CREATION_PERIOD: TagPeriod = "tag.creation-period", default "daily";
    /// A period of any length, in place of `tag.creation-period`.
    TAG_CREATION_PERIOD_DURATION: Option<Duration> = "tag.creation-period-duration";
    /// How long after the end of a period its tag is made, to let late rows in.
    TAG_CREATION_DELAY: Duration = "tag.creation-delay", default "0 ms";
    /// How a period is spelled in its tag's name.
    TAG_PERIOD_FORMATTER: TagPeriodFormatter = "tag.period-formatter", default "with_dashes";
    /// Names each automatic tag for the period after the last tag's, so that none is skipped.
    TAG_AUTOMATIC_COMPLETION: bool = "tag.automatic-completion", default "false";
    /// The name of the tag that `batch` mode makes. Unset, `batch-write-` and the date.
    TAG_BATCH_CUSTOMIZED_NAME: Option<String> = "tag.batch.customized-name";
    /// The most automatic tags to keep.
    TAG_NUM_RETAINED_MAX: Option<u32> = "tag.num-retained-max";
    /// How long a tag is kept unless it says otherwise.
    TAG_DEFAULT_TIME_RETAINED: Option<Duration> = "tag.default-time-retained";
    /// Lets commits delete the tags whose time is over.
    TAG_TIME_EXPIRE_ENABLED: bool = "tag.time-expire-enabled", default "true";
    /// The time zone of `process-time` and `batch` tags.
    SINK_PROCESS_TIME_ZONE: String = "sink.process-time-zone", default "UTC";
    /// The time zone of `watermark` tags.
    SINK_WATERMARK_TIME_ZONE: String = "sink.watermark-time-zone", default "UTC";
}
