//! Kernels for functions of arrays and maps.
//!
//! Such a function only chooses among the items of its arguments, so it is written once for all
//! element types: it names the items that it wants, and they are gathered column by column.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::row::{self, RowConverter, SortField};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::logical_expr::Expr;
use flink_casts::types::map_parts;

use crate::call::Call;
use crate::kernel::Kernel;
use crate::kernel::output::Output;
use crate::kernel::rows::{Answer, Collections, Column, Row, settle};

/// The position of an argument, and of an element or entry among all of that argument's.
pub(crate) type Item = (usize, usize);

/// Whether a function compares items, for which they must first be encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    ByPosition,
    ByValue,
}

/// One row of arguments, with access to the items of those that are arrays or maps.
#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    pub row: Row<'a>,
    keys: &'a [Option<row::Rows>],
}

impl<'a> Items<'a> {
    pub fn of(
        self,
        position: usize,
    ) -> Answer<impl DoubleEndedIterator<Item = Item> + ExactSizeIterator + Clone> {
        Ok(self.row.span(position)?.map(move |index| (position, index)))
    }

    /// The items of all arguments, one after the other.
    pub fn all(self) -> Answer<Vec<Item>> {
        let spans = (0..self.row.columns.len()).map(|position| self.of(position));
        Ok(spans
            .collect::<Answer<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// What an element, or an entry's key, is compared by. `None` is NULL.
    pub fn key(self, (position, index): Item) -> Option<row::Row<'a>> {
        let keys = &self.row.columns.get(position)?.collections()?.keys;
        let encoded = self.keys.get(position)?.as_ref()?;
        (keys.is_valid(index) && !keys.data_type().is_null()).then(|| encoded.row(index))
    }
}

/// Makes the result from what each row chose.
pub(crate) type Gather<T> = fn(Vec<Option<T>>, &[Column], &DataType) -> Result<ArrayRef>;

impl Call<'_> {
    pub fn choose<T: 'static>(
        self,
        result: &Field,
        (access, gather): (Access, Gather<T>),
        choose: impl Fn(Items) -> Answer<T> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let (name, data_type) = (self.name, result.data_type().clone());
        let kernel = Kernel::new(name, result, move |args, rows| {
            let columns = &Column::all(args)?;
            let keys = &match access {
                Access::ByValue => encode_keys(columns)?,
                Access::ByPosition => Vec::new(),
            };
            let chosen = (0..rows).map(|index| {
                let row = Row { columns, index };
                settle(name, choose(Items { row, keys }))
            });
            gather(chosen.collect::<Result<_>>()?, columns, &data_type)
        });
        Ok(self.run(kernel))
    }
}

/// Encodes the keys that have the type of the first argument's.
fn encode_keys(columns: &[Column]) -> Result<Vec<Option<row::Rows>>> {
    let Some(first) = columns.first().and_then(Column::collections) else {
        return Ok(Vec::new());
    };
    let data_type = first.keys.data_type();
    let converter = RowConverter::new(vec![SortField::new(data_type.clone())])?;
    let encoded = columns.iter().map(|column| {
        let keys = column
            .collections()
            .map(|collections| collections.keys.clone());
        let keys = keys.filter(|keys| keys.data_type() == data_type);
        keys.map(|keys| converter.convert_columns(&[keys]))
            .transpose()
    });
    Ok(encoded.collect::<Result<_, _>>()?)
}

/// The keys or values of `items`, and NULL for each `None`.
fn collect(
    items: impl Iterator<Item = Option<Item>>,
    columns: &[Column],
    part: fn(&Collections) -> &ArrayRef,
    data_type: &DataType,
) -> Result<ArrayRef> {
    let null = new_null_array(data_type, 1);
    let sources = columns.iter().map(|column| {
        let source = column.collections().map(part);
        source
            .filter(|source| source.data_type() == data_type)
            .unwrap_or(&null)
    });
    let sources: Vec<&dyn Array> = sources.chain([&null]).map(AsRef::as_ref).collect();
    let items: Vec<_> = items
        .map(|item| item.unwrap_or((columns.len(), 0)))
        .collect();
    Ok(interleave(&sources, &items)?)
}

/// The offsets and nulls of one collection for each row.
fn layout<T>(rows: &[Option<Vec<T>>]) -> Result<(OffsetBuffer<i32>, Option<NullBuffer>)> {
    let lengths = rows.iter().map(|row| row.as_ref().map_or(0, Vec::len));
    let nulls = rows.iter().map(Option::is_some).collect();
    Ok((offsets(lengths)?, Some(nulls)))
}

pub(crate) fn offsets(lengths: impl Iterator<Item = usize> + Clone) -> Result<OffsetBuffer<i32>> {
    i32::try_from(lengths.clone().sum::<usize>())
        .map_err(|_| exec_datafusion_err!("the arrays of one batch have too many elements"))?;
    Ok(OffsetBuffer::from_lengths(lengths))
}

/// Each row chose a value that is no item.
pub(crate) fn values<T: Output>(
    rows: Vec<Option<T>>,
    _: &[Column],
    to: &DataType,
) -> Result<ArrayRef> {
    Ok(datafusion::arrow::compute::cast(&T::array(rows, to)?, to)?)
}

/// Each row chose one element, or one entry for its value.
pub(crate) fn elements(
    rows: Vec<Option<Item>>,
    columns: &[Column],
    to: &DataType,
) -> Result<ArrayRef> {
    collect(rows.into_iter(), columns, |source| &source.values, to)
}

/// Each row chose the elements of an array.
pub(crate) fn arrays(
    rows: Vec<Option<Vec<Item>>>,
    columns: &[Column],
    to: &DataType,
) -> Result<ArrayRef> {
    let DataType::List(element) = to else {
        return exec_err!("an array is no {to}");
    };
    let (offsets, nulls) = layout(&rows)?;
    let items = rows.into_iter().flatten().flatten().map(Some).collect();
    let values = elements(items, columns, element.data_type())?;
    Ok(Arc::new(ListArray::try_new(
        element.clone(),
        offsets,
        values,
        nulls,
    )?))
}

/// Each row chose the keys of a map, and an item for the value of each.
pub(crate) fn maps(
    rows: Vec<Option<Vec<(Item, Item)>>>,
    columns: &[Column],
    to: &DataType,
) -> Result<ArrayRef> {
    keyed(rows, columns, to, elements)
}

/// Each row chose the elements of a multiset, and counted them.
pub(crate) fn multisets(
    rows: Vec<Option<Vec<(Item, i64)>>>,
    columns: &[Column],
    to: &DataType,
) -> Result<ArrayRef> {
    keyed(rows, columns, to, values)
}

fn keyed<T>(
    rows: Vec<Option<Vec<(Item, T)>>>,
    columns: &[Column],
    to: &DataType,
    gather: Gather<T>,
) -> Result<ArrayRef> {
    let (DataType::Map(entry, _), Some((key, value))) = (to, map_parts(to)) else {
        return exec_err!("a map is no {to}");
    };
    let (offsets, nulls) = layout(&rows)?;
    let entries = rows.into_iter().flatten().flatten();
    let (keys, values): (Vec<_>, _) = entries.map(|(key, value)| (Some(key), Some(value))).unzip();
    let parts = vec![
        collect(
            keys.into_iter(),
            columns,
            |source| &source.keys,
            key.data_type(),
        )?,
        gather(values, columns, value.data_type())?,
    ];
    let entries = StructArray::try_new([key.clone(), value.clone()].into(), parts, None)?;
    Ok(Arc::new(MapArray::try_new(
        entry.clone(),
        offsets,
        entries,
        nulls,
        false,
    )?))
}
