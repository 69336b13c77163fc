//! What a local disk gets beyond `object_store`: writes that survive a loss of power, and reads on
//! the calling thread, since handing one to another takes longer than the read itself.
//!
//! A file's content and its name are synced apart: the name is part of the folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;

/// The ranges as far as the file reaches, and its size.
pub(super) fn read_ranges(path: &Path, ranges: &[Range<u64>]) -> io::Result<(Vec<Bytes>, u64)> {
    let mut file = File::open(path)?;
    let size = size_of_file(&file.metadata()?)?;
    let read = ranges.iter().map(|range| {
        let mut bytes = vec![0; range.end.min(size).saturating_sub(range.start) as usize];
        file.seek(SeekFrom::Start(range.start.min(size)))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.into())
    });
    Ok((read.collect::<io::Result<_>>()?, size))
}

pub(super) fn size(path: &Path) -> io::Result<u64> {
    size_of_file(&fs::metadata(path)?)
}

/// To an object store, a folder is no file.
fn size_of_file(metadata: &fs::Metadata) -> io::Result<u64> {
    match metadata.is_dir() {
        true => Err(ErrorKind::NotFound.into()),
        false => Ok(metadata.len()),
    }
}

/// Gives `path` its content in one step. Without `replace`, returns false if it exists.
pub(super) fn write(path: &Path, bytes: &[u8], replace: bool) -> io::Result<bool> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    create_folder(folder)?;
    let mut temporary = tempfile::Builder::new()
        .prefix(".")
        .suffix(".tmp")
        .rand_bytes(16)
        .make_in(folder, |path| File::create_new(path))?;
    temporary.write_all(bytes)?;
    temporary.as_file().sync_all()?;
    let named = match replace {
        true => temporary.persist(path),
        false => temporary.persist_noclobber(path),
    };
    let written = match named {
        Ok(_) => true,
        Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => false,
        Err(refused) => return Err(refused.error),
    };
    sync(folder)?;
    Ok(written)
}

/// Syncs a file or a folder.
pub(super) fn sync(path: &Path) -> io::Result<()> {
    // Windows opens no folders, and syncs only files that are open for writing.
    match cfg!(windows) {
        true if path.is_dir() => Ok(()),
        true => File::options().write(true).open(path)?.sync_all(),
        false => File::open(path)?.sync_all(),
    }
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else {
        return Ok(());
    };
    create_folder(parent)?;
    fs::create_dir_all(folder)?;
    sync(parent)
}
