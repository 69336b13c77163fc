//! Functions of arrays. Positions count from 1, and a NULL element equals another.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ListArray, new_empty_array};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use flink_casts::types::{array_type, child, element, field_of};
use itertools::Itertools;

use super::Function;
use crate::call::Call;
use crate::kernel::Kernel;
use crate::kernel::items::Access::{self, ByPosition, ByValue};
use crate::kernel::items::{Item, Items, arrays, elements, offsets, values};
use crate::kernel::rows::{Answer, Row, Stop};
use crate::signature::Parameter::*;
use crate::types::STRING;

pub(super) const FUNCTIONS: &[Function] = &[
    ("array of", &[Optional, Any, More], construct),
    ("element", &[Array], |call| {
        pick(call.failing(), ByPosition, only)
    }),
    ("array_min", &[Array], |call| {
        pick(call, ByValue, |items| extreme(items, Ordering::Less))
    }),
    ("array_max", &[Array], |call| {
        pick(call, ByValue, |items| extreme(items, Ordering::Greater))
    }),
    ("array_contains", &[Array, Any], |call| {
        let gather = (ByValue, values as _);
        with_element(call)?.choose(&field_of(DataType::Boolean), gather, |items| {
            Ok(find(items)?.is_some())
        })
    }),
    ("array_position", &[Array, Any], |call| {
        with_element(call)?.choose(&field_of(DataType::Int32), (ByValue, values), position)
    }),
    ("array_append", &[Array, Any], |call| {
        select(with_element(call)?, ByPosition, |items| items.all())
    }),
    ("array_prepend", &[Any, Any], prepend),
    ("array_concat", &[Array, More], |call| {
        select(unified(call)?, ByPosition, |items| items.all())
    }),
    ("array_reverse", &[Array], |call| {
        select(call, ByPosition, |items| Ok(items.of(0)?.rev().collect()))
    }),
    (
        "array_slice",
        &[Array, Integer, Optional, Integer],
        |call| select(call, ByPosition, slice),
    ),
    ("array_sort", &[Array, Optional, Boolean, Boolean], |call| {
        select(call, ByValue, sort)
    }),
    ("array_remove", &[Array, Any], |call| {
        select(with_element(call)?, ByValue, |items| filter(items, false))
    }),
    ("array_distinct", &[Array], |call| {
        select(call, ByValue, union)
    }),
    ("array_union", &[Array, Array], |call| {
        select(unified(call)?, ByValue, union)
    }),
    ("array_except", &[Array, Array], |call| {
        select(unified(call)?, ByValue, |items| {
            Ok(distinct(items, filter(items, false)?))
        })
    }),
    ("array_intersect", &[Array, Array], |call| {
        select(unified(call)?, ByValue, |items| {
            Ok(distinct(items, filter(items, true)?))
        })
    }),
    ("array_join", &[Array, Text, Optional, Text], join),
];

/// The type of the elements of an argument.
pub(super) fn element_of(call: &Call, position: usize) -> Result<Field> {
    let element = element(call.arg(position)?.data_type());
    Ok(element.map_or(field_of(DataType::Null), |field| Field::clone(field)))
}

fn construct(mut call: Call) -> Result<Expr> {
    let element = child(&call.unify(|_| true)?, "element");
    let result = field_of(array_type(&element));
    let kernel = Kernel::new("array", &result, move |args, rows| {
        let columns = args.iter().map(|arg| arg.to_array(rows));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let sources: Vec<_> = columns.iter().map(AsRef::as_ref).collect();
        let offsets = offsets(std::iter::repeat_n(args.len(), rows))?;
        let cells = (0..rows).cartesian_product(0..args.len());
        let items: Vec<_> = cells.map(|(row, column)| (column, row)).collect();
        let values = match items.is_empty() {
            true => new_empty_array(element.data_type()),
            false => interleave(&sources, &items)?,
        };
        Ok(Arc::new(ListArray::try_new(
            element.clone(),
            offsets,
            values,
            None,
        )?))
    });
    Ok(call.never_null().run(kernel))
}

pub(super) fn unified(mut call: Call) -> Result<Call> {
    call.unify(|_| true)?;
    Ok(call)
}

/// Makes the second argument an array of one element, of the same type as the first.
fn with_element(mut call: Call) -> Result<Call> {
    let [array, element] = call.take()?;
    call.args = vec![array, call.scope.call("array of", [element])?];
    unified(call)
}

/// A function that chooses one element of its first argument.
pub(super) fn pick(call: Call, access: Access, choose: fn(Items) -> Answer<Item>) -> Result<Expr> {
    let result = element_of(&call, 0)?;
    call.choose(&result, (access, elements), choose)
}

/// A function that chooses the elements of an array like its first argument.
fn select(call: Call, access: Access, choose: fn(Items) -> Answer<Vec<Item>>) -> Result<Expr> {
    let result = field_of(array_type(&element_of(&call, 0)?));
    call.total().choose(&result, (access, arrays), choose)
}

fn only(items: Items) -> Answer<Item> {
    match items.of(0)?.at_most_one() {
        Ok(only) => only.ok_or(Stop::Null),
        Err(_) => Err(Stop::Failed("the array has more than one element".into())),
    }
}

fn extreme(items: Items, wanted: Ordering) -> Answer<Item> {
    let keyed = items
        .of(0)?
        .filter_map(|item| Some((items.key(item)?, item)));
    let best = keyed.reduce(|best, next| {
        if next.0.cmp(&best.0) == wanted {
            next
        } else {
            best
        }
    });
    best.map(|(_, item)| item).ok_or(Stop::Null)
}

/// Where the first array holds the element of the second.
fn find(items: Items) -> Answer<Option<usize>> {
    let wanted = items.of(1)?.next().and_then(|item| items.key(item));
    Ok(items.of(0)?.position(|item| items.key(item) == wanted))
}

fn position(items: Items) -> Answer<i64> {
    items
        .of(1)?
        .find_map(|item| items.key(item))
        .ok_or(Stop::Null)?;
    Ok(find(items)?.map_or(0, |index| index as i64 + 1))
}

/// Flink puts the array first, and DataFusion the element.
fn prepend(mut call: Call) -> Result<Expr> {
    if element(call.arg(0)?.data_type()).is_none() {
        call.args.reverse();
    }
    let choose = |items: Items| Ok(items.of(1)?.chain(items.of(0)?).collect());
    select(with_element(call)?, ByPosition, choose)
}

/// Both ends are included. A negative one counts from the end, and zero is the first element.
fn slice(items: Items) -> Answer<Vec<Item>> {
    let elements = items.of(0)?;
    let length = elements.len() as i64;
    let resolve = |end: i64| {
        if end < 0 {
            length + 1 + end
        } else {
            end.max(1)
        }
    };
    let first = resolve(items.row.integer(1)?).max(1);
    let last = items.row.optional(2, Row::integer)?.map_or(length, resolve);
    Ok(elements
        .take(last.max(0) as usize)
        .skip(first as usize - 1)
        .collect())
}

fn sort(items: Items) -> Answer<Vec<Item>> {
    let ascending = items.row.optional(1, Row::boolean)?.unwrap_or(true);
    let nulls_first = items.row.optional(2, Row::boolean)?.unwrap_or(ascending);
    let sorted = items.of(0)?.sorted_by(|a, b| {
        let (a, b) = (items.key(*a), items.key(*b));
        let forward = if a.is_some() && b.is_some() {
            ascending
        } else {
            nulls_first
        };
        if forward { a.cmp(&b) } else { b.cmp(&a) }
    });
    Ok(sorted.collect())
}

/// The elements of the first array that the second holds, or those that it does not.
fn filter(items: Items, held: bool) -> Answer<Vec<Item>> {
    let others: HashSet<_> = items.of(1)?.map(|item| items.key(item)).collect();
    Ok(items
        .of(0)?
        .filter(|item| others.contains(&items.key(*item)) == held)
        .collect())
}

fn distinct(items: Items, chosen: Vec<Item>) -> Vec<Item> {
    chosen
        .into_iter()
        .unique_by(|item| items.key(*item))
        .collect()
}

fn union(items: Items) -> Answer<Vec<Item>> {
    Ok(distinct(items, items.all()?))
}

fn join(mut call: Call) -> Result<Expr> {
    call.cast_args(|i| i == 0, &field_of(array_type(&field_of(STRING))))?;
    call.total().each_text(|row| {
        let (separator, replacement) = (row.text(1)?, row.optional(2, Row::text)?);
        let mut texts = row.texts(0)?.filter_map(|text| text.or(replacement));
        Ok(texts.join(separator).into())
    })
}
