//! The crate's error, which gathers those of its modules.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),

    #[error(transparent)]
    Commit(#[from] crate::commit::CommitError),

    #[error(transparent)]
    Compact(#[from] crate::compact::CompactError),

    #[error(transparent)]
    DataFile(#[from] crate::data_file::DataFileError),

    #[error(transparent)]
    Catalog(#[from] crate::catalog::CatalogError),

    #[error(transparent)]
    Follow(#[from] crate::follow::FollowError),

    #[error(transparent)]
    Format(#[from] paimon_format::FormatError),

    #[error(transparent)]
    Merge(#[from] crate::merge::MergeError),

    #[error(transparent)]
    Maintenance(#[from] crate::maintenance::MaintenanceError),

    #[error(transparent)]
    Metadata(#[from] crate::metadata::MetadataError),

    #[error(transparent)]
    Option(#[from] crate::OptionError),

    #[error(transparent)]
    Schema(#[from] crate::catalog::SchemaError),

    #[error(transparent)]
    Scan(#[from] crate::scan::ScanError),

    #[error(
        "cannot keep rows in a temporary file in {}: {cause}; make room there, or set TMPDIR",
        .folder.display()
    )]
    Spill {
        folder: std::path::PathBuf,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },

    #[error(transparent)]
    Storage(#[from] crate::storage::StorageError),

    #[error("a background task stopped: {0}")]
    Task(#[from] tokio::task::JoinError),

    #[error(transparent)]
    Write(#[from] crate::write::WriteError),
}
