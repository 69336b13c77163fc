//! Universal compaction: which of a bucket's sorted runs to merge, and into which level.
//!
//! Runs are listed newest first, and a pick is always a prefix of that list, so a deeper level never
//! holds a later write than a shallower one. The rules are those of Java's `UniversalCompaction`.

use std::cmp::Reverse;
use std::sync::Arc;

use chrono::{DateTime, Local, Timelike};
use itertools::Itertools;
use paimon_format::options::{
    COMPACTION_INCREMENTAL_SIZE_THRESHOLD, COMPACTION_MAX_SIZE_AMPLIFICATION_PERCENT,
    COMPACTION_OFFPEAK_END_HOUR, COMPACTION_OFFPEAK_RATIO, COMPACTION_OFFPEAK_START_HOUR,
    COMPACTION_OPTIMIZATION_INTERVAL, COMPACTION_SIZE_RATIO, COMPACTION_TOTAL_SIZE_THRESHOLD,
    NUM_SORTED_RUN_COMPACTION_TRIGGER,
};
use paimon_format::{DataFileMeta, Options};

use super::bucket::Files;
use crate::Result;
use crate::merge::top_level;

/// Files to merge, and the level of the result.
pub(super) struct Pick {
    pub files: Files,
    pub level: i32,
}

pub(super) struct Levels {
    runs: Vec<Run>,
    pub top: i32,
}

/// One file at level 0, or all files of another level.
struct Run {
    level: i32,
    files: Files,
    size: f64,
}

fn size_of(runs: &[Run]) -> f64 {
    runs.iter().map(|run| run.size).sum()
}

impl Levels {
    pub fn new(options: &Options, files: &[Arc<DataFileMeta>]) -> Result<Self> {
        let files = files
            .iter()
            .cloned()
            .sorted_by_key(|file| (file.level, Reverse(file.max_sequence_number)))
            .collect_vec();
        let runs = files
            .chunk_by(|a, b| a.level == b.level && a.level > 0)
            .map(|files| Run {
                level: files[0].level,
                files: files.to_vec(),
                size: files.iter().map(|file| file.file_size as f64).sum(),
            });
        // The table may have had more levels once.
        let top = top_level(options)?.max(files.last().map_or(0, |file| file.level));
        Ok(Self {
            runs: runs.collect(),
            top,
        })
    }

    pub fn all(&self) -> Pick {
        self.newest(self.runs.len())
    }

    /// What the options ask for, if anything. With `lifts`, that is at least all of level 0.
    pub fn pick(&self, options: &Options, now_millis: i64, lifts: bool) -> Result<Option<Pick>> {
        let Some((oldest, newer)) = self.runs.split_last() else {
            return Ok(None);
        };
        let trigger = options.read(&NUM_SORTED_RUN_COMPACTION_TRIGGER)?.max(1) as usize;
        let triggered = self.runs.len() >= trigger;
        let amplification = f64::from(options.read(&COMPACTION_MAX_SIZE_AMPLIFICATION_PERCENT)?);
        if self.wants_full_early(options, now_millis)?
            || (triggered && size_of(newer) * 100.0 > amplification * oldest.size)
        {
            return Ok(Some(self.all()));
        }
        let ratio = size_ratio(options, now_millis)?;
        let level_0 = self.runs.partition_point(|run| run.level == 0);
        let count = if triggered && self.joins(1, ratio) {
            2
        } else if self.runs.len() > trigger {
            self.runs.len() - trigger + 1
        } else if lifts && level_0 > 0 {
            level_0
        } else {
            return Ok(None);
        };
        // The result can't go to level 0, so runs at levels 0 and 1 join whatever their size.
        let count = (count..self.runs.len())
            .find(|next| self.runs[*next].level > 1 && !self.joins(*next, ratio));
        Ok(Some(self.newest(count.unwrap_or(self.runs.len()))))
    }

    /// Whether a run is about as small as all newer ones together.
    fn joins(&self, run: usize, ratio: f64) -> bool {
        self.runs
            .get(run)
            .is_some_and(|next| size_of(&self.runs[..run]) * ratio >= next.size)
    }

    fn newest(&self, count: usize) -> Pick {
        Pick {
            files: self.runs[..count]
                .iter()
                .flat_map(|run| run.files.iter().cloned())
                .collect(),
            level: self.runs.get(count).map_or(self.top, |next| next.level - 1),
        }
    }

    fn wants_full_early(&self, options: &Options, now_millis: i64) -> Result<bool> {
        let (rest, top) = self
            .runs
            .split_at(self.runs.partition_point(|run| run.level < self.top));
        let last_full = top
            .iter()
            .flat_map(|run| &run.files)
            .filter_map(|file| file.creation_time_millis)
            .max();
        let overdue = options
            .read(&COMPACTION_OPTIMIZATION_INTERVAL)?
            .is_some_and(|interval| {
                last_full.is_none_or(|time| {
                    now_millis.saturating_sub(time).max(0) as u128 > interval.as_millis()
                })
            });
        let small = options
            .read(&COMPACTION_TOTAL_SIZE_THRESHOLD)?
            .is_some_and(|limit| size_of(&self.runs) < limit.0 as f64);
        let grown = options
            .read(&COMPACTION_INCREMENTAL_SIZE_THRESHOLD)?
            .is_some_and(|limit| size_of(rest) > limit.0 as f64);
        Ok(self.runs.len() > 1 && (overdue || small || grown))
    }
}

fn size_ratio(options: &Options, now_millis: i64) -> Result<f64> {
    let (start, end) = (
        options.read(&COMPACTION_OFFPEAK_START_HOUR)?,
        options.read(&COMPACTION_OFFPEAK_END_HOUR)?,
    );
    let off_peak = start >= 0
        && end >= 0
        && DateTime::from_timestamp_millis(now_millis).is_some_and(|now| {
            let hour = now.with_timezone(&Local).hour().cast_signed();
            (hour - start).rem_euclid(24) < (end - start).rem_euclid(24)
        });
    let extra = if off_peak {
        options.read(&COMPACTION_OFFPEAK_RATIO)?
    } else {
        0
    };
    Ok(1.0 + (f64::from(options.read(&COMPACTION_SIZE_RATIO)?) + f64::from(extra)) / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of files picked among runs of one file each, and their new level.
    fn pick(options: &[(&str, &str)], runs: &[(i32, u64)], lifts: bool) -> Option<(usize, i32)> {
        pick_at(0, options, runs, lifts)
    }

    /// The files were all made at time 0.
    fn pick_at(
        now_millis: i64,
        options: &[(&str, &str)],
        runs: &[(i32, u64)],
        lifts: bool,
    ) -> Option<(usize, i32)> {
        let file = |(age, &(level, file_size)): (i64, _)| {
            Arc::new(DataFileMeta {
                level,
                file_size,
                max_sequence_number: -age,
                creation_time_millis: Some(0),
                ..DataFileMeta::default()
            })
        };
        let options = Options::from_iter(options.iter().copied());
        let levels = Levels::new(&options, &(0..).zip(runs).map(file).collect_vec()).unwrap();
        levels
            .pick(&options, now_millis, lifts)
            .unwrap()
            .map(|pick| (pick.files.len(), pick.level))
    }

    #[test]
    fn runs_are_picked_by_amplification_ratio_and_count() {
        assert_eq!(pick(&[], &[(0, 9), (0, 9), (0, 9), (5, 1)], false), None);
        assert_eq!(
            pick(&[], &[(0, 1), (0, 5), (0, 50), (4, 200), (5, 100)], false),
            Some((5, 5))
        );
        assert_eq!(
            pick(&[], &[(0, 1), (0, 1), (3, 2), (4, 20), (5, 100)], false),
            Some((3, 3))
        );
        let steep = [(0, 1), (0, 3), (2, 10), (3, 30), (4, 100), (5, 300)];
        assert_eq!(pick(&[], &steep[1..], false), None);
        assert_eq!(pick(&[], &steep, false), Some((2, 1)));
    }

    #[test]
    fn lifting_never_ends_at_level_0() {
        assert_eq!(pick(&[], &[(0, 1), (5, 100)], true), Some((1, 4)));
        assert_eq!(pick(&[], &[(0, 1), (1, 10), (3, 100)], true), Some((2, 2)));
        assert_eq!(pick(&[], &[(2, 1), (5, 100)], true), None);
    }

    #[test]
    fn off_peak_hours_widen_the_size_ratio() {
        use chrono::TimeZone;
        let runs = [(0, 10), (0, 14), (3, 100), (4, 1000), (5, 10_000)];
        for (start, end, expected) in [
            ("2", "5", vec![2, 3, 4]),
            ("22", "2", vec![0, 1, 22, 23]),
            ("3", "3", vec![]),
            ("-1", "5", vec![]),
        ] {
            let options = [
                ("compaction.offpeak.start.hour", start),
                ("compaction.offpeak.end.hour", end),
                ("compaction.offpeak-ratio", "40"),
            ];
            let compacts = |hour: &u32| {
                let time = Local.with_ymd_and_hms(2025, 1, 15, *hour, 30, 0).unwrap();
                pick_at(time.timestamp_millis(), &options, &runs, false) == Some((2, 2))
            };
            assert_eq!((0..24).filter(compacts).collect_vec(), expected);
        }
    }

    #[test]
    fn an_old_or_missing_top_level_makes_a_full_compaction_due() {
        let options = [("compaction.optimization-interval", "1 min")];
        let at = |now, runs: &[_]| pick_at(now, &options, runs, false);
        assert_eq!(at(60_000, &[(0, 1), (5, 100)]), None);
        assert_eq!(at(60_001, &[(0, 1), (5, 100)]), Some((2, 5)));
        assert_eq!(at(0, &[(0, 1), (4, 100)]), Some((2, 5)));
        assert_eq!(at(60_001, &[(5, 100)]), None);
    }

    #[test]
    fn options_force_a_full_compaction_early() {
        let runs = [(0, 10), (5, 100)];
        for (key, forces, spares) in [
            ("compaction.total-size-threshold", "111", "110"),
            ("compaction.incremental-size-threshold", "9", "10"),
        ] {
            assert_eq!(pick(&[(key, forces)], &runs, false), Some((2, 5)));
            assert_eq!(pick(&[(key, spares)], &runs, false), None);
        }
    }
}
