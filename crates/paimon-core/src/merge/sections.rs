//! Finds which of a bucket's files overlap, so that only those are merged.

use std::sync::Arc;

use itertools::Itertools;
use paimon_format::{DataFileMeta, Datum, Field};

use crate::Result;

/// Files of one level that do not overlap, in key order.
#[derive(Clone, Debug, PartialEq)]
pub struct SortedRun {
    pub level: i32,
    pub files: Vec<Arc<DataFileMeta>>,
}

/// Files that share no key with any file outside them.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub runs: Vec<SortedRun>,
}

impl Section {
    pub fn files(&self) -> impl Iterator<Item = &Arc<DataFileMeta>> {
        self.runs.iter().flat_map(|run| &run.files)
    }

    pub(crate) fn run_files(&self) -> Vec<&[Arc<DataFileMeta>]> {
        self.runs.iter().map(|run| &run.files[..]).collect()
    }

    /// Whether each run has only higher sequence numbers than those before it.
    pub fn is_ordered(&self) -> bool {
        self.runs.windows(2).all(|two| {
            let last = two[0].files.iter().map(|file| file.max_sequence_number);
            let first = two[1].files.iter().map(|file| file.min_sequence_number);
            last.max() < first.min()
        })
    }
}

/// Cuts one bucket's files into as many sections as possible, in key order.
pub fn sections(
    key_fields: &[Field],
    files: impl IntoIterator<Item = Arc<DataFileMeta>>,
) -> Result<Vec<Section>> {
    let with_keys = |file: Arc<DataFileMeta>| -> Result<_> {
        Ok((
            file.min_key.to_datums(key_fields)?,
            file.max_key.to_datums(key_fields)?,
            file,
        ))
    };
    let mut files: Vec<_> = files.into_iter().map(with_keys).try_collect()?;
    files.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));

    let mut sections = Vec::new();
    // The runs of the section being built, each with its last key.
    let mut open: Vec<(Vec<Datum>, SortedRun)> = Vec::new();
    for (first, last, file) in files {
        if open.iter().all(|(end, _)| *end < first) {
            sections.extend(close(&mut open));
        }
        match open
            .iter_mut()
            .find(|(end, run)| run.level == file.level && *end < first)
        {
            Some((end, run)) => {
                *end = last;
                run.files.push(file);
            }
            None => open.push((
                last,
                SortedRun {
                    level: file.level,
                    files: vec![file],
                },
            )),
        }
    }
    sections.extend(close(&mut open));
    Ok(sections)
}

/// Puts older runs first, so that versions mostly meet in their order and need no sorting.
fn close(open: &mut Vec<(Vec<Datum>, SortedRun)>) -> Option<Section> {
    let age = |run: &SortedRun| {
        (
            -run.level,
            run.files.first().map(|file| file.max_sequence_number),
        )
    };
    let runs = open
        .drain(..)
        .map(|(_, run)| run)
        .sorted_by_key(age)
        .collect_vec();
    (!runs.is_empty()).then_some(Section { runs })
}
