//! One pass over neighbouring sections, which yields data files, changelog and deletion vectors.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::{and, filter_record_batch};
use arrow::datatypes::Int8Type;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use paimon_format::{DataFileMeta, Field, FileSource, RowKind};

use super::bucket::Bucket;
use super::changelog::Changelog;
use super::expiry::Cutoff;
use super::lookup::{Lookup, Replaced};
use crate::Result;
use crate::data_file::{BATCH_ROWS, FileRole, FileWrite, RollingWriter};
use crate::merge::{MergePlan, Pace, Run, Section, Window, windows};
use crate::tasks::ahead;

pub(super) struct Rewrite {
    pub level: i32,
    /// Not so for a file that only changes level. It is read if it owes a changelog or vectors.
    pub writes_data: bool,
    pub drops_retractions: bool,
    pub expiry: Option<Cutoff>,
    pub lookup: Option<Lookup>,
    pub changelog: Option<Changelog>,
}

#[derive(Default)]
struct Output {
    data: Option<RecordBatch>,
    changes: Option<RecordBatch>,
    replaced: Replaced,
}

impl Rewrite {
    /// Returns the new data files. The changelog and deleted rows go straight to `bucket`.
    pub async fn run(
        self,
        bucket: &mut Bucket,
        sections: Vec<Section>,
    ) -> Result<Vec<DataFileMeta>> {
        let mut wanted = Vec::new();
        if self.needs_rows() {
            wanted.extend(bucket.table.schema().fields.iter().cloned());
            wanted.extend([Field::sequence_number(), Field::value_kind()]);
        } else if !self.lookup.as_ref().is_some_and(Lookup::can_mark_rows) {
            return Ok(Vec::new());
        }
        let mut plan = MergePlan::new(&bucket.table, &wanted)?.keeping_retractions();
        if self.lookup.is_some() && self.writes_data {
            plan = plan.folding_lone_versions();
        }
        let write = FileWrite::new(self.level, FileSource::Compact);
        let mut data = RollingWriter::new(&bucket.table, &bucket.id, write)?;
        let write = FileWrite {
            role: FileRole::Changelog,
            source: FileSource::Append,
            ..write
        };
        let mut changelog = RollingWriter::new(&bucket.table, &bucket.id, write)?;

        let windows = windows(plan.clone(), self.runs(bucket, &sections, &plan));
        let this = Arc::new(self);
        let merging = this.clone();
        let mut outputs = ahead(windows.map(move |window| merging.output(&plan, window?)));
        while let Some(output) = outputs.try_next().await? {
            if let Some(rows) = &output.data {
                data.write(rows).await?;
            }
            if let Some(rows) = &output.changes {
                changelog.write(rows).await?;
            }
            if let Some(lookup) = &this.lookup {
                lookup.mark(bucket, output.replaced);
            }
        }
        bucket
            .changes
            .changelog
            .extend(changelog.finish().await?.into_iter().map(Arc::new));
        data.finish().await
    }

    fn needs_rows(&self) -> bool {
        self.writes_data || self.changelog.is_some()
    }

    /// The sections' runs, with those of one level joined end to end, after the looked-up levels.
    fn runs(&self, bucket: &Bucket, sections: &[Section], plan: &MergePlan) -> Vec<Run> {
        let mut joined = BTreeMap::<_, Vec<_>>::new();
        for section in sections {
            for (level, runs) in &section.runs.iter().chunk_by(|run| run.level) {
                for (number, run) in runs.enumerate() {
                    joined
                        .entry((-level, number))
                        .or_default()
                        .extend(run.files.iter().cloned());
                }
            }
        }
        let fields = plan.read_fields();
        let looked_up = self.lookup.iter().flat_map(Lookup::levels);
        let runs = joined.values().map(Vec::as_slice).chain(looked_up);
        let pace = Pace::new(plan, &runs.collect_vec(), BATCH_ROWS);
        let read = pace.read(fields.to_vec());
        let own = joined.into_iter().map(|((level, _), files)| Run {
            level: -level,
            bytes: pace.bytes(&files),
            batches: bucket.read(&files, &read),
        });
        let Some(lookup) = &self.lookup else {
            return own.collect();
        };
        let own = own.map(|run| Run {
            batches: Lookup::widen(run.batches, fields),
            ..run
        });
        lookup
            .runs(bucket, fields, pace)
            .into_iter()
            .chain(own)
            .collect()
    }

    fn output(&self, plan: &MergePlan, mut window: Window) -> Result<Output> {
        let mut output = Output::default();
        if let Some(lookup) = &self.lookup {
            lookup.resolve(&mut window, &mut output.replaced)?;
        }
        if !self.needs_rows() {
            return Ok(output);
        }
        let merged = plan.merge(&window)?;
        let kinds = merged
            .column(merged.num_columns() - 1)
            .as_primitive::<Int8Type>();
        let mut live = BooleanArray::from_unary(kinds, |kind| !RowKind::retracts(kind));
        if let Some(cutoff) = &self.expiry {
            live = and(&live, &cutoff.unexpired(&merged)?)?;
        }
        if let Some(changelog) = &self.changelog {
            output.changes = Some(changelog.changes(&window, &merged, &live)?);
        }
        output.data = match (self.writes_data, self.drops_retractions) {
            (false, _) => None,
            (true, false) => Some(merged),
            (true, true) => Some(filter_record_batch(&merged, &live)?),
        };
        Ok(output)
    }
}
