//! Keeps the effect of a delete that makes an aggregated or partially updated row start afresh.
//!
//! One merged record can't say "forget the older versions, then take these values". So such a
//! delete is merged with its neighbours only when every older version of its key is there too.
//! Otherwise the deleted values would come back.

use futures::{StreamExt, TryStreamExt, future};

use super::engine::Engine;
use super::{MergePlan, Run, windows};
use crate::BatchStream;

impl MergePlan {
    /// Whether the engine combines versions, and a delete can make it start afresh.
    pub(crate) fn restarts_rows(&self) -> bool {
        matches!(&*self.engine, Engine::Fold(fold) if fold.restarts_rows())
    }
}

/// What to merge of a key's versions, so that the two results together stand for all of them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Half {
    /// The last delete that starts the row afresh, if any.
    Removal,
    AfterRemoval,
}

pub(crate) fn merge_half(plan: MergePlan, runs: Vec<Run>, half: Half) -> BatchStream {
    windows(plan.clone(), runs)
        .map(move |window| {
            let mut window = window?;
            let restarts = match &*plan.engine {
                Engine::Fold(fold) => fold.restarts(&window)?,
                Engine::Deduplicate { .. } | Engine::FirstRow { .. } => Vec::new(),
            };
            let mut restarts = restarts.into_iter();
            window.versions = window.versions.select(|rows, kept| {
                let own = (0..rows.len()).filter(|_| restarts.next() == Some(true));
                let removal = own.max();
                match half {
                    Half::Removal => kept.extend(removal.map(|at| rows[at])),
                    Half::AfterRemoval => kept.extend(&rows[removal.map_or(0, |at| at + 1)..]),
                }
            });
            plan.merge(&window)
        })
        .try_filter(|rows| future::ready(rows.num_rows() > 0))
        .boxed()
}
