//! The keys of a hash join's build side, as a filter for a scan on its other side.
//!
//! They are kept as a bitmap: exact for integers that lie close together, and otherwise a Bloom
//! filter with one hash. Either is much smaller than the join's table, and so cheaper to ask.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::{BooleanBuffer, ScalarBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, Schema};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use paimon_core::data_file::ColumnFilter;
use paimon_format::Field;
use parking_lot::Mutex;

/// More keys than this are not collected: they would take 16 MB, and seldom rule out much.
const MOST_KEYS: usize = 1 << 21;
const BITS_PER_HASHED_KEY: u64 = 16;
/// An exact bitmap may have this many bits however few its keys are.
const SMALL_BITMAP_BITS: u64 = 1 << 23;

#[derive(Debug)]
pub struct JoinKeys(Mutex<State>);

#[derive(Debug)]
enum State {
    Collecting { codes: Vec<i64>, unfinished: usize },
    Complete(Arc<Bitmap>),
    GivenUp,
}

impl JoinKeys {
    pub fn new(partitions: usize) -> Self {
        Self(Mutex::new(State::Collecting {
            codes: Vec::new(),
            unfinished: partitions,
        }))
    }

    /// The types whose values are equal only if their codes are.
    pub fn supports(key: &DataType) -> bool {
        use DataType::*;
        key.is_signed_integer() || matches!(key, Date32 | Utf8View | Decimal128(..) | Timestamp(..))
    }

    /// The column whose values have the same codes as those of `expr`.
    pub fn column<'a>(expr: &'a Arc<dyn PhysicalExpr>, schema: &Schema) -> Option<&'a Column> {
        let Some(cast) = expr.downcast_ref::<CastExpr>() else {
            return expr.downcast_ref();
        };
        let (from, to) = (cast.expr().data_type(schema).ok()?, cast.cast_type());
        let widens = from.is_signed_integer()
            && to.is_signed_integer()
            && from.primitive_width() <= to.primitive_width();
        cast.expr().downcast_ref().filter(|_| widens)
    }

    pub fn add(&self, keys: &ArrayRef) {
        let mut state = self.0.lock();
        match (&mut *state, codes_of(keys)) {
            (State::Collecting { codes, .. }, Some(more)) if codes.len() < MOST_KEYS => {
                let valid = more
                    .iter()
                    .enumerate()
                    .filter(|(row, _)| keys.is_valid(*row));
                codes.extend(valid.map(|(_, code)| code));
            }
            _ => *state = State::GivenUp,
        }
    }

    pub fn finish_partition(&self) {
        let mut state = self.0.lock();
        match &mut *state {
            State::Collecting {
                codes,
                unfinished: 1,
            } => {
                *state = State::Complete(Arc::new(Bitmap::new(codes)));
            }
            State::Collecting { unfinished, .. } => *unfinished -= 1,
            _ => {}
        }
    }

    pub fn give_up(&self) {
        *self.0.lock() = State::GivenUp;
    }

    /// `None` until all keys are known.
    pub(super) fn filter(&self, field: &Field) -> Option<ColumnFilter> {
        let bitmap = match &*self.0.lock() {
            State::Complete(bitmap) => bitmap.clone(),
            _ => return None,
        };
        Some(ColumnFilter {
            field: field.clone(),
            passes: Arc::new(move |values: &ArrayRef| Some(bitmap.may_hold(&codes_of(values)?))),
        })
    }
}

/// Integers stand for themselves, and other values are hashed.
fn codes_of(values: &ArrayRef) -> Option<ScalarBuffer<i64>> {
    if values.data_type().is_signed_integer() || *values.data_type() == DataType::Date32 {
        let wide = cast(values, &DataType::Int64).ok()?;
        return Some(wide.as_primitive::<Int64Type>().values().clone());
    }
    let mut hashes = vec![0; values.len()];
    create_hashes([values], &RandomState::default(), &mut hashes).ok()?;
    Some(hashes.into_iter().map(u64::cast_signed).collect())
}

#[derive(Debug)]
struct Bitmap {
    words: Vec<u64>,
    /// A code's bit is its distance from `least`, times `factor`, shifted right by `shift`.
    least: i64,
    factor: u64,
    shift: u32,
}

impl Bitmap {
    fn new(codes: &[i64]) -> Self {
        let least = codes.iter().copied().min().unwrap_or(0);
        let span = codes.iter().copied().max().unwrap_or(0).abs_diff(least);
        let hashed_bits = (codes.len() as u64 * BITS_PER_HASHED_KEY).next_power_of_two();
        let (bits, factor, shift) = match span < hashed_bits.max(SMALL_BITMAP_BITS) {
            true => (span + 1, 1, 0),
            false => (hashed_bits, 0x9e37_79b9_7f4a_7c15, 64 - hashed_bits.ilog2()),
        };
        let mut bitmap = Self {
            words: vec![0; bits.div_ceil(64) as usize],
            least,
            factor,
            shift,
        };
        for &code in codes {
            let bit = bitmap.bit(code);
            bitmap.words[(bit / 64) as usize] |= 1 << (bit % 64);
        }
        bitmap
    }

    fn bit(&self, code: i64) -> u64 {
        let distance = code.wrapping_sub(self.least).cast_unsigned();
        distance.wrapping_mul(self.factor) >> self.shift
    }

    fn may_hold(&self, codes: &[i64]) -> BooleanBuffer {
        BooleanBuffer::collect_bool(codes.len(), |row| {
            let bit = self.bit(codes[row]);
            let word = usize::try_from(bit / 64)
                .ok()
                .and_then(|at| self.words.get(at));
            word.unwrap_or(&0) >> (bit % 64) & 1 == 1
        })
    }
}
