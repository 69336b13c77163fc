//! The guarantees of `docs/guarantees.md` that take a session, and neither a process nor a store.

mod concurrency;
mod damage;
mod names;

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use sql_tests::Result;

pub fn trials() -> Vec<Trial> {
    let areas = [concurrency::trials(), damage::trials(), names::trials()];
    areas.into_iter().flatten().collect()
}

/// In order, at any depth.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        match path.is_dir() {
            true => files.extend(files_in(&path)?),
            false => files.push(path),
        }
    }
    files.sort();
    Ok(files)
}
