//! Reads the records of each kind of split, with deletion vectors applied.

use std::collections::HashMap;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use arrow::array::{RecordBatch, make_comparator};
use arrow::compute::SortOptions;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use itertools::Itertools;
use paimon_format::{BucketId, Datum, DeletionVector, Field};

use super::difference::difference;
use crate::data_file::{ColumnFilter, FileRead, ReadCounts, read_column_group, read_file};
use crate::index::read_deletion_vector;
use crate::merge::{MergePlan, Pace, Run, Section, merge_runs, sections};
use crate::predicate::{Predicate, Test};
use crate::scan::{Content, KeyRange, SplitFile};
use crate::{BatchStream, Result, Table};

#[derive(Clone)]
pub(super) struct Records {
    pub table: Table,
    pub bucket: BucketId,
    pub fields: Vec<Field>,
    pub predicate: Predicate,
    pub filters: Vec<ColumnFilter>,
    /// Whether a merge yields the keys that end up retracted.
    pub keeps_retractions: bool,
    pub batch_size: usize,
    pub fetch_bytes: u64,
    pub counts: Arc<ReadCounts>,
}

impl Records {
    pub fn read(self, content: &Content) -> Result<BatchStream> {
        match content {
            Content::File { file, part } => Ok(self.file(file.clone(), part.clone())),
            Content::Columns(files) => Ok(self.columns(files.clone())),
            Content::Section { files, keys } => self.merged(files, keys),
            Content::Difference { before, after } => self.difference(before, after),
        }
    }

    fn file(self, file: SplitFile, part: Option<Range<u64>>) -> BatchStream {
        let open = async move {
            let read = FileRead {
                part,
                ..self.file_read(slice::from_ref(&file)).await?
            };
            Ok(read_file(&self.table, &self.bucket, &file.meta, read))
        };
        open.try_flatten_stream().boxed()
    }

    fn columns(self, files: Vec<SplitFile>) -> BatchStream {
        let open = async move {
            let read = self.file_read(&files).await?;
            let files = files.into_iter().map(|file| file.meta).collect_vec();
            Ok(read_column_group(&self.table, &self.bucket, &files, read))
        };
        open.try_flatten_stream().boxed()
    }

    /// Of files that hold the same rows, at most one has a deletion vector.
    async fn file_read(&self, files: &[SplitFile]) -> Result<FileRead> {
        let mut deleted: Option<Arc<DeletionVector>> = None;
        if let Some((index, vector)) = files.iter().find_map(|file| file.deletions.as_ref()) {
            deleted = Some(
                read_deletion_vector(&self.table, &self.bucket, index, vector)
                    .await?
                    .into(),
            );
        }
        Ok(FileRead {
            predicate: self.predicate.clone(),
            filters: self.filters.clone(),
            deleted,
            batch_size: self.batch_size,
            fetch_bytes: self.fetch_bytes,
            counts: self.counts.clone(),
            ..FileRead::new(self.fields.clone())
        })
    }

    fn merged(mut self, files: &[SplitFile], keys: &KeyRange) -> Result<BatchStream> {
        let mut plan = MergePlan::new(&self.table, &self.fields)?;
        if self.keeps_retractions {
            plan = plan.keeping_retractions();
        }
        let key = self.table.schema().key_fields();
        let window = key
            .first()
            .map(|first| KeyWindow::new(keys, first, plan.read_fields()))
            .transpose()?;
        let in_window = window
            .as_ref()
            .map_or(Predicate::TRUE, |window| window.predicate.clone());
        let predicate = Predicate::all([self.predicate.restricted_to(&key), in_window]);
        (self.filters).retain(|filter| key.iter().any(|part| part.id == filter.field.id));

        let sections = sections(&key, files.iter().map(|file| file.meta.clone()))?;
        let files: HashMap<_, _> = files
            .iter()
            .map(|file| (file.meta.file_name.clone(), file.clone()))
            .collect();
        let merge = move |section: Section| {
            let plan = match section.is_ordered() {
                true => plan.clone().of_ordered_runs(),
                false => plan.clone(),
            };
            let pace = Pace::new(&plan, &section.run_files(), self.batch_size);
            let records = Self {
                fields: plan.read_fields().to_vec(),
                predicate: predicate.clone(),
                batch_size: pace.batch_rows,
                fetch_bytes: pace.fetch_bytes,
                ..self.clone()
            };
            let runs = section.runs.iter().map(|run| {
                let files = run
                    .files
                    .iter()
                    .filter_map(|file| files.get(&file.file_name));
                let batches = files
                    .map(|file| records.clone().file(file.clone(), None))
                    .collect_vec();
                let window = window.clone();
                let trim = move |batch| match &window {
                    Some(window) => window.trim(batch?),
                    None => batch,
                };
                Run {
                    level: run.level,
                    bytes: pace.bytes(&run.files),
                    batches: stream::iter(batches).flatten().map(trim).boxed(),
                }
            });
            merge_runs(plan, runs.collect())
        };
        Ok(stream::iter(sections).flat_map(merge).boxed())
    }

    fn difference(self, before: &[SplitFile], after: &[SplitFile]) -> Result<BatchStream> {
        let schema = self.table.schema().clone();
        let mut whole = self.clone();
        whole.fields = schema.fields.clone();
        whole
            .fields
            .extend([Field::sequence_number(), Field::value_kind()]);
        let position = |field: &Field| whole.fields.iter().position(|known| known.id == field.id);
        let wanted = self.fields.iter().filter_map(position).collect_vec();
        let key = schema
            .key_fields()
            .iter()
            .filter_map(position)
            .collect_vec();
        let [before, after] =
            [before, after].map(|files| whole.clone().merged(files, &KeyRange::default()));
        let changes = difference(before?, after?, key, schema.fields.len());
        Ok(changes
            .and_then(move |batch| std::future::ready(batch.project(&wanted).map_err(Into::into)))
            .boxed())
    }
}

/// Keeps the rows of a sorted run that lie in a [`KeyRange`]. Its predicate only skips whole pages.
#[derive(Clone)]
struct KeyWindow {
    column: usize,
    /// The range's two ends, each as an array of one value.
    ends: [Option<arrow::array::ArrayRef>; 2],
    predicate: Predicate,
}

impl KeyWindow {
    fn new(range: &KeyRange, key: &Field, fields: &[Field]) -> Result<Self> {
        let array = |end: &Option<Datum>| {
            end.as_ref()
                .map(|end| Datum::to_array(slice::from_ref(end), &key.data_type))
                .transpose()
        };
        let tests = [
            range.from.clone().map(Test::GreaterOrEqual),
            range.before.clone().map(Test::Less),
        ];
        Ok(Self {
            column: fields
                .iter()
                .position(|field| field.id == key.id)
                .unwrap_or_default(),
            ends: [array(&range.from)?, array(&range.before)?],
            predicate: Predicate::all(
                tests
                    .into_iter()
                    .flatten()
                    .map(|test| Predicate::column(key, test)),
            ),
        })
    }

    fn trim(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let mut edges = [0, batch.num_rows()];
        for (edge, end) in edges.iter_mut().zip(&self.ends) {
            if let Some(end) = end {
                let compare =
                    make_comparator(batch.column(self.column), end, SortOptions::default())?;
                let mut open = 0..batch.num_rows();
                while !open.is_empty() {
                    let middle = open.start.midpoint(open.end);
                    open = if compare(middle, 0).is_lt() {
                        middle + 1..open.end
                    } else {
                        open.start..middle
                    };
                }
                *edge = open.start;
            }
        }
        Ok(batch.slice(edges[0], edges[1].saturating_sub(edges[0])))
    }
}
