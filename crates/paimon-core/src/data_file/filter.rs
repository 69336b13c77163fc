//! A test of one column's values, by which a reader may drop rows before it decodes the rest.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use paimon_format::Field;

type Passes = dyn Fn(&ArrayRef) -> Option<BooleanBuffer> + Send + Sync;

/// Like a predicate it is only an offer: rows that fail it may still come back.
#[derive(Clone)]
pub struct ColumnFilter {
    pub field: Field,
    /// A bit for each value, or `None` if it cannot tell. It may be asked about any value of the
    /// file, in any order.
    pub passes: Arc<Passes>,
}

impl ColumnFilter {
    /// The filter on the same column among a file's, if it had the same type then.
    pub(super) fn for_stored(&self, stored: &[Field]) -> Option<Self> {
        let is_same = |old: &&Field| old.id == self.field.id && old.kind() == self.field.kind();
        Some(Self {
            field: stored.iter().find(is_same)?.clone(),
            passes: self.passes.clone(),
        })
    }
}

impl fmt::Debug for ColumnFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ColumnFilter({})", self.field.name)
    }
}
