//! Options that decide how data files and their indexes are named, encoded and described.

use super::declaration::table_options;
use super::value::option_enum;
use super::{ByteSize, OptionValue};

/// How much a manifest tells of a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatsMode {
    None,
    Counts,
    /// Bounds too, with strings and bytes cut to this length.
    Truncate(usize),
    Full,
}

impl OptionValue for StatsMode {
    fn parse(text: &str) -> Option<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "none" => Some(Self::None),
            "counts" => Some(Self::Counts),
            "full" => Some(Self::Full),
            other => {
                let length = other.strip_prefix("truncate(")?.strip_suffix(')')?;
                length.parse().ok().filter(|&n| n > 0).map(Self::Truncate)
            }
        }
    }

    fn expected() -> String {
        "one of none, counts, truncate(N) and full".into()
    }
}

/// Values for some levels of the LSM tree, written as `0:lz4,1:zstd`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PerLevel<T>(Vec<(i32, T)>);

impl<T> PerLevel<T> {
    pub fn at(self, level: i32) -> Option<T> {
        let found = self.0.into_iter().find(|(known, _)| *known == level);
        found.map(|(_, value)| value)
    }

    pub fn levels(&self) -> impl Iterator<Item = i32> {
        self.0.iter().map(|(level, _)| *level)
    }
}

impl<T: OptionValue> OptionValue for PerLevel<T> {
    fn parse(text: &str) -> Option<Self> {
        let pairs = Vec::<String>::parse(text)?.into_iter().map(|pair| {
            let (level, value) = pair.split_once(':')?;
            Some((i32::parse(level)?, T::parse(value.trim())?))
        });
        pairs.collect::<Option<_>>().map(Self)
    }

    fn expected() -> String {
        format!(
            "pairs `level:value` separated by commas, each value {}",
            T::expected()
        )
    }

    fn absent() -> Option<Self> {
        Some(Self(Vec::new()))
    }
}

option_enum! {
    /// How a new file picks one of the external paths.
    ExternalPathStrategy {
        None = "none",
        SpecificFs = "specific-fs",
        RoundRobin = "round-robin",
        EntropyInject = "entropy-inject",
        Weighted = "weight-robin",
    }
}

table_options! {
    /// The format of new files at some levels, such as `0:avro,5:parquet`.
    FILE_FORMAT_PER_LEVEL: PerLevel<String> = "file.format.per.level";
    /// The codec of new data files. Each format has its own list.
    FILE_COMPRESSION: String = "file.compression", default "zstd";
    /// The codec of new files at some levels, such as `0:lz4,5:zstd`.
    FILE_COMPRESSION_PER_LEVEL: PerLevel<String> = "file.compression.per.level";
    /// The level of zstd in Parquet files, from 1 (fastest) to 22.
    FILE_COMPRESSION_ZSTD_LEVEL: i32 = "file.compression.zstd-level", default "1";
    /// The size of a Parquet row group or an ORC stripe.
    FILE_BLOCK_SIZE: ByteSize = "file.block-size" | "parquet.block.size" | "orc.stripe.size", default "16 mb";
    /// Puts the codec into the names of new files, as in `.zstd.parquet`.
    FILE_SUFFIX_INCLUDE_COMPRESSION: bool = "file.suffix.include.compression", default "false";
    /// The size at which a new file is begun. Unset, 128 mb with a primary key and 256 mb without.
    TARGET_FILE_SIZE: Option<ByteSize> = "target-file-size";
    /// The number of rows at which a new file is begun.
    TARGET_FILE_ROW_NUM: Option<u64> = "target-file-row-num";
    /// How the names of data files begin.
    DATA_FILE_PREFIX: String = "data-file.prefix", default "data-";
    /// Leaves the second copy of the key columns out of new files.
    DATA_FILE_THIN_MODE: bool = "data-file.thin-mode", default "false";
    /// URIs of folders outside the table that take its new data files.
    DATA_FILE_EXTERNAL_PATHS: Vec<String> = "data-file.external-paths";
    /// How a new file picks one of the external paths.
    DATA_FILE_EXTERNAL_PATHS_STRATEGY: ExternalPathStrategy = "data-file.external-paths.strategy", default "none";
    /// The scheme of the external paths that the strategy `specific-fs` uses.
    DATA_FILE_EXTERNAL_PATHS_SPECIFIC_FS: Option<String> = "data-file.external-paths.specific-fs";
    /// The share of files that each external path gets under the strategy `weight-robin`.
    DATA_FILE_EXTERNAL_PATHS_WEIGHTS: Vec<String> = "data-file.external-paths.weights";
    /// How the names of changelog files begin.
    CHANGELOG_FILE_PREFIX: String = "changelog-file.prefix", default "changelog-";
    /// The format of changelog files, if not that of data files.
    CHANGELOG_FILE_FORMAT: Option<String> = "changelog-file.format";
    /// The codec of changelog files, if not that of data files.
    CHANGELOG_FILE_COMPRESSION: Option<String> = "changelog-file.compression";
    /// The statistics of changelog files, if not those of data files.
    CHANGELOG_FILE_STATS_MODE: Option<StatsMode> = "changelog-file.stats-mode";
    /// What manifests tell of each column. `fields.<name>.stats-mode` overrides it for one.
    METADATA_STATS_MODE: StatsMode = "metadata.stats-mode", default "truncate(16)";
    /// The statistics of files at some levels, such as `0:none`.
    METADATA_STATS_MODE_PER_LEVEL: PerLevel<StatsMode> = "metadata.stats-mode.per.level";
    /// Leaves the columns without statistics out of manifests.
    METADATA_STATS_DENSE_STORE: bool = "metadata.stats-dense-store", default "true";
    /// Keeps statistics for only this many leading columns, or for all if it is -1.
    METADATA_STATS_KEEP_FIRST_N_COLUMNS: i64 = "metadata.stats-keep-first-n-columns", default "-1";
    /// The codec of Parquet files, in place of `file.compression`.
    PARQUET_COMPRESSION: Option<String> = "parquet.compression";
    /// The size at which a Parquet column gives up its dictionary, for the rest of a row group.
    PARQUET_DICTIONARY_PAGE_SIZE: ByteSize = "parquet.dictionary.page.size", default "1 mb";
    /// The size of a Parquet page.
    PARQUET_PAGE_SIZE: ByteSize = "parquet.page.size", default "1 mb";
    /// The most rows in a Parquet page.
    PARQUET_PAGE_ROW_COUNT_LIMIT: usize = "parquet.page.row.count.limit", default "8192";
    /// Encodes Parquet columns with dictionaries, until one grows too large.
    PARQUET_ENABLE_DICTIONARY: bool = "parquet.enable.dictionary", default "true";
    /// The codec of ORC files, in place of `file.compression`.
    ORC_COMPRESS: Option<String> = "orc.compress";
    /// Says that zoned timestamps in ORC files are shifted by their writer's time zone.
    ORC_TIMESTAMP_LTZ_LEGACY_TYPE: bool = "orc.timestamp-ltz.legacy.type", default "true";
    /// The codec of Avro files, in place of `file.compression`.
    AVRO_CODEC: Option<String> = "avro.codec";
    /// The columns that get a Bloom filter, tuned by `file-index.bloom-filter.<name>.items` and `.fpp`.
    FILE_INDEX_BLOOM_FILTER_COLUMNS: Vec<String> = "file-index.bloom-filter.columns";
    /// The columns that get a bitmap index, tuned by `file-index.bitmap.<name>.version` and `.index-block-size`.
    FILE_INDEX_BITMAP_COLUMNS: Vec<String> = "file-index.bitmap.columns";
    /// The columns that get a bit-slice index.
    FILE_INDEX_BSI_COLUMNS: Vec<String> = "file-index.bsi.columns";
    /// The columns that get a range bitmap, tuned by `file-index.range-bitmap.<name>.chunk-size`.
    FILE_INDEX_RANGE_BITMAP_COLUMNS: Vec<String> = "file-index.range-bitmap.columns";
    /// The largest file index that is kept in the manifest, and not in a file of its own.
    FILE_INDEX_IN_MANIFEST_THRESHOLD: ByteSize = "file-index.in-manifest-threshold", default "500 b";
    /// Lets reads skip files and rows by file indexes.
    FILE_INDEX_READ_ENABLED: bool = "file-index.read.enabled", default "true";
    /// Reads a BLOB as Java's descriptor of where it lies, in place of its bytes.
    BLOB_AS_DESCRIPTOR: bool = "blob-as-descriptor", default "false";
    /// Writes deletion vectors in the 64-bit form, which Iceberg reads too.
    DELETION_VECTORS_BITMAP64: bool = "deletion-vectors.bitmap64", default "false";
}
