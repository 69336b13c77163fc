//! Swaps two folders in one step, which only a local disk under Linux or macOS can.

use std::io;
use std::path::Path;

use super::Location;
use crate::Result;

impl Location {
    /// Gives each folder the other's name, durably. False if nothing was done, because the store
    /// can't or a folder is missing.
    pub async fn exchange_folder(&self, other: &Self) -> Result<bool> {
        let (Some(left), Some(right)) = (self.on_disk(), other.on_disk()) else {
            return Ok(false);
        };
        let exchanged = tokio::task::spawn_blocking(move || exchange(&left, &right)).await?;
        if exchanged.is_ok() {
            self.parent().sync().await?;
        }
        Ok(exchanged.is_ok())
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(left: &Path, right: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, left, CWD, right, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
