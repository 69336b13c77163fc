//! The merge engines: how the versions of each key in a window become one row.

use arrow::array::RecordBatch;
use itertools::Itertools;
use paimon_format::options::{IGNORE_DELETE, MERGE_ENGINE, MergeEngine};
use paimon_format::{Field, Options, RowKind, TableSchema};

use super::fold::Fold;
use super::plan::ReadFields;
use super::window::Window;
use super::{MergeError, MergePlan};
use crate::Result;

/// Writers drop retractions under `ignore-delete`, but files from before it was set hold some.
#[derive(Debug)]
pub(super) enum Engine {
    Deduplicate { ignore_delete: bool },
    FirstRow { ignore_delete: bool },
    Fold(Fold),
}

impl Engine {
    pub(super) fn new(
        schema: &TableSchema,
        options: &Options,
        wanted: &[Field],
        read: &mut ReadFields,
    ) -> Result<Self> {
        let ignore_delete = options.read(&IGNORE_DELETE)?;
        Ok(match options.read(&MERGE_ENGINE)? {
            MergeEngine::Deduplicate => Self::Deduplicate { ignore_delete },
            MergeEngine::FirstRow => Self::FirstRow { ignore_delete },
            MergeEngine::Aggregation => Self::Fold(Fold::aggregation(schema, options, wanted)?),
            MergeEngine::PartialUpdate => {
                Self::Fold(Fold::partial_update(schema, options, wanted, read)?)
            }
        })
    }
}

impl MergePlan {
    /// Fails if a -D or -U record of this kind could not be merged later.
    ///
    /// Writers ask first, since such a record would leave its key unreadable.
    pub fn check_retraction(&self, kind: RowKind) -> Result<()> {
        match &*self.engine {
            Engine::FirstRow {
                ignore_delete: false,
            } => Err(MergeError::FirstRowRetraction.into()),
            Engine::Deduplicate { .. } | Engine::FirstRow { .. } => Ok(()),
            Engine::Fold(fold) => fold.check_retraction(kind),
        }
    }

    /// One row for each key of the window, less the retracted ones unless the plan keeps them.
    pub(crate) fn merge(&self, window: &Window) -> Result<RecordBatch> {
        let (versions, kinds) = (&window.versions, window.kinds());
        let adds = |row: &&u32| !RowKind::retracts(kinds[**row as usize]);
        let mut rows = match *self.engine {
            Engine::Fold(ref fold) if versions.any_repeats() || self.folds_lone_versions => {
                return fold.merge(self, window);
            }
            Engine::Deduplicate {
                ignore_delete: true,
            } => versions
                .iter()
                .map(|rows| *rows.iter().rfind(adds).unwrap_or(&rows[0]))
                .collect_vec(),
            Engine::FirstRow { ignore_delete } => {
                if !ignore_delete
                    && versions
                        .iter()
                        .any(|rows| rows.len() > 1 && !rows.iter().all(|row| adds(&row)))
                {
                    return Err(MergeError::FirstRowRetraction.into());
                }
                versions
                    .iter()
                    .map(|rows| *rows.iter().find(adds).unwrap_or(&rows[0]))
                    .collect_vec()
            }
            Engine::Deduplicate { .. } | Engine::Fold(_) => versions.newest(),
        };
        // Without an early exit the loop is vectorised.
        let any_retracts = (kinds.iter()).fold(false, |any, kind| any | RowKind::retracts(*kind));
        if any_retracts && !self.keeps_retractions {
            rows.retain(|row| adds(&row));
        }
        let count = rows.len();
        self.batch_of(window.gather(self.width(), rows)?, count)
    }
}
