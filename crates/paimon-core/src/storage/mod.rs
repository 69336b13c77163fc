//! Files and folders in an object store.

mod clients;
mod create;
mod disk;
mod error;
mod exchange;
mod folder;
mod location;
mod lock;
mod renewing;
mod stores;
mod upload;
mod uri;

pub use clients::SetupError;
pub use error::StorageError;
pub use folder::{FileInfo, Listing};
pub use location::Location;
pub use lock::{CatalogLock, Lease, TableLock};
pub use renewing::ExpiringOptions;
pub(crate) use stores::{Kind, Stores};
pub use upload::Upload;
pub(crate) use uri::LOCAL_STORE;
