//! Options of a query that follows a table.

use std::time::Duration;

use super::declaration::table_options;
use super::value::option_enum;

option_enum! {
    /// Where following ends.
    BoundedMode {
        Unbounded = "unbounded",
        LatestSnapshot = "latest-snapshot",
    }
}

table_options! {
    /// How long a follower that has caught up waits before it looks for a new snapshot.
    CONTINUOUS_DISCOVERY_INTERVAL: Duration = "continuous.discovery-interval", default "10 s";
    /// Keeps a follower this far behind the time of each commit.
    STREAMING_READ_SNAPSHOT_DELAY: Option<Duration> = "streaming.read.snapshot.delay";
    /// Makes streaming mode read the table once, as batch mode does.
    SCAN_BOUNDED: bool = "scan.bounded", default "false";
    /// Whether a follower ends at the snapshot that was the latest when it began. Java has no such option.
    SCAN_BOUNDED_MODE: BoundedMode = "scan.bounded.mode", default "unbounded";
    /// Ends a follower at the first snapshot whose watermark is above this.
    SCAN_BOUNDED_WATERMARK: Option<i64> = "scan.bounded.watermark";
    /// Whether a follower takes upserts as written, and never looks up the rows that they replace. Unset, the query decides.
    SCAN_REMOVE_NORMALIZE: Option<bool> = "scan.remove-normalize" | "log.scan.remove-normalize";
    /// Shows a follower an overwrite, as deletes of the old rows and inserts of the new.
    STREAMING_READ_OVERWRITE: bool = "streaming-read-overwrite", default "false";
    /// Shows a follower the new files of an append table's overwrite.
    STREAMING_READ_APPEND_OVERWRITE: bool = "streaming-read-append-overwrite", default "false";
    /// The name under which a follower records how far it has come. Unread snapshots don't expire.
    CONSUMER_ID: Option<String> = "consumer-id";
    /// Starts a follower by its `scan.*` options, even if its consumer has a position.
    CONSUMER_IGNORE_PROGRESS: bool = "consumer.ignore-progress", default "false";
}
