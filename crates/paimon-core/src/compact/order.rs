//! Sorts rows by some columns, one after the other or along a curve.
//!
//! A curve takes a value's rank in a sample of its column, and not its bits. So all columns weigh
//! the same, whatever their type, range or skew.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, RecordBatch};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use paimon_format::options::{ClusteringStrategy, OptionValue};
use paimon_format::{Field, TableSchema, TypeKind, arrow_schema};
use serde::{Deserialize, Serialize};

use super::CompactError;
use super::curve::{Coordinate, straighten_hilbert, z_index};
use crate::merge::comparable_rows;
use crate::{BatchStream, Result};

const SAMPLE_ROWS: u64 = 1 << 14;

/// Sorts batches of a schema by their last column, spilling if they don't fit in memory.
/// The core has no such sort of its own, so the query engine lends one.
pub type Sorter = Arc<dyn Fn(SchemaRef, BatchStream) -> Result<BatchStream> + Send + Sync>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowOrder {
    strategy: ClusteringStrategy,
    /// Positions among the table's columns.
    columns: Vec<usize>,
}

/// For each column, its distinct sampled values in order, as comparable bytes.
type Sample = Vec<Vec<Box<[u8]>>>;

impl RowOrder {
    pub fn new(schema: &TableSchema, strategy: &str, columns: &[String]) -> Result<Self> {
        let unknown = || CompactError::UnknownStrategy {
            strategy: strategy.into(),
        };
        Self::by(
            schema,
            ClusteringStrategy::parse(strategy).ok_or_else(unknown)?,
            columns,
        )
    }

    pub(super) fn by(
        schema: &TableSchema,
        strategy: ClusteringStrategy,
        columns: &[String],
    ) -> Result<Self> {
        let fields = schema.fields_named(columns)?;
        if let Some(field) = fields.iter().find(|field| !field.kind().is_scalar()) {
            return Err(CompactError::Unsortable {
                column: field.name.clone(),
                data_type: field.data_type.to_string(),
            }
            .into());
        }
        let strategy = match (strategy, fields.len()) {
            (_, 0) => return Err(CompactError::NoSortColumn.into()),
            (_, 1) => ClusteringStrategy::Order,
            (ClusteringStrategy::Auto, 2..=4) => ClusteringStrategy::ZOrder,
            (ClusteringStrategy::Auto, _) => ClusteringStrategy::Hilbert,
            _ => strategy,
        };
        let columns = fields
            .iter()
            .filter_map(|field| schema.fields.iter().position(|column| column == field));
        Ok(Self {
            strategy,
            columns: columns.collect(),
        })
    }

    /// The rows in this order. `read` gives some of the table's `fields`, in about `row_count` rows.
    pub(crate) async fn sorted(
        &self,
        fields: &[Field],
        row_count: u64,
        read: impl Fn(Vec<Field>) -> BatchStream,
        sorter: &Sorter,
    ) -> Result<BatchStream> {
        let sample = match self.strategy {
            ClusteringStrategy::Order => Sample::new(),
            _ => {
                self.sample(
                    read(
                        self.columns
                            .iter()
                            .map(|column| fields[*column].clone())
                            .collect(),
                    ),
                    row_count,
                )
                .await?
            }
        };
        let place = Field::new(Field::ROW_ID_ID, "_PLACE", TypeKind::BYTES.not_null());
        let schema = arrow_schema(fields.iter().chain([&place]));
        let (order, placed_schema) = (self.clone(), schema.clone());
        let placed = read(fields.to_vec()).map(move |batch| {
            let batch = batch?;
            let columns = batch
                .columns()
                .iter()
                .cloned()
                .chain([order.places(&batch, &sample)?]);
            Ok(RecordBatch::try_new(
                placed_schema.clone(),
                columns.collect(),
            )?)
        });
        let own_columns = (0..fields.len()).collect_vec();
        Ok(sorter(schema, placed.boxed())?
            .map(move |batch| Ok(batch?.project(&own_columns)?))
            .boxed())
    }

    async fn sample(&self, mut batches: BatchStream, row_count: u64) -> Result<Sample> {
        let mut values = vec![BTreeSet::new(); self.columns.len()];
        let mut seen = 0_u64;
        // A fixed stride could fall in step with a pattern in the data. The golden ratio never does.
        let threshold = (u64::MAX / row_count.max(1)).saturating_mul(SAMPLE_ROWS);
        let mut is_sampled = || {
            seen = seen.wrapping_add(0x9e37_79b9_7f4a_7c15);
            seen <= threshold
        };
        while let Some(batch) = batches.try_next().await? {
            let sampled = (0..batch.num_rows()).filter(|_| is_sampled()).collect_vec();
            for (values, column) in values.iter_mut().zip(batch.columns()) {
                let rows = comparable_rows(std::slice::from_ref(column))?;
                values.extend(sampled.iter().map(|row| Box::from(rows.row(*row).data())));
            }
        }
        Ok(values.into_iter().map(Vec::from_iter).collect())
    }

    /// Bytes that order as the rows should.
    fn places(&self, batch: &RecordBatch, sample: &Sample) -> Result<ArrayRef> {
        let columns = self
            .columns
            .iter()
            .map(|column| batch.column(*column).clone())
            .collect_vec();
        if self.strategy == ClusteringStrategy::Order {
            return Ok(Arc::new(comparable_rows(&columns)?.try_into_binary()?));
        }
        let columns: Vec<_> = columns.chunks(1).map(comparable_rows).try_collect()?;
        let (mut places, mut point, mut place) = (BinaryBuilder::new(), Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            point.clear();
            point.extend(
                columns
                    .iter()
                    .zip(sample)
                    .map(|(column, sample)| coordinate(column.row(row).data(), sample)),
            );
            if self.strategy == ClusteringStrategy::Hilbert {
                straighten_hilbert(&mut point);
            }
            place.clear();
            z_index(&point, &mut place);
            places.append_value(&place);
        }
        Ok(Arc::new(places.finish()))
    }
}

/// A value's rank in `sample`, stretched over all coordinates.
fn coordinate(value: &[u8], sample: &[Box<[u8]>]) -> Coordinate {
    let rank = sample.partition_point(|sampled| **sampled < *value);
    Coordinate::try_from((rank << Coordinate::BITS) / sample.len().max(1))
        .unwrap_or(Coordinate::MAX)
}
