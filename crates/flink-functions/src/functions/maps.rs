//! Maps and rows, and the subscript that reaches into them and into arrays.
//!
//! A map keeps its entries in the order in which their keys first appear.

use std::sync::Arc;

use datafusion::arrow::array::{Array as _, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::functions::core::get_field;
use datafusion::logical_expr::Expr;
use flink_casts::types::{array_type, child, field_of, map_parts, map_type};
use indexmap::IndexMap;
use itertools::Itertools;

use super::Function;
use super::arrays::{element_of, pick, unified};
use crate::call::Call;
use crate::kernel::Kernel;
use crate::kernel::items::Access::{ByPosition, ByValue};
use crate::kernel::items::{Item, Items, elements, maps};
use crate::kernel::rows::{Answer, Stop};
use crate::signature::Parameter::*;
use crate::types::common_type;

pub(super) const FUNCTIONS: &[Function] = &[
    ("row", &[Any, More], row),
    ("map", &[Any, Any, More], construct),
    ("item of", &[Any, Any], item),
    ("cardinality", &[Any], cardinality),
    ("map_keys", &[Map], |call| {
        part(call, |key, _| key, |map| map.keys().clone())
    }),
    ("map_values", &[Map], |call| {
        part(call, |_, value| value, |map| map.values().clone())
    }),
    ("map_entries", &[Map], |call| {
        let entry = |key, value| {
            field_of(DataType::Struct(
                [child(&key, "key"), child(&value, "value")].into(),
            ))
        };
        part(call, entry, |map| Arc::new(map.entries().clone()))
    }),
    ("map_from_arrays", &[Array, Array], from_arrays),
    ("multiset of", &[Any], super::aggregates::multiset_of),
    ("map_union", &[Map, More], union),
];

fn row(call: Call) -> Result<Expr> {
    let args = call.args.iter().enumerate();
    let fields: Fields = args
        .map(|(i, arg)| child(&arg.field, &format!("EXPR${i}")))
        .collect();
    let result = field_of(DataType::Struct(fields.clone()));
    let kernel = Kernel::of_columns("row", &result, move |columns| {
        Ok(Arc::new(StructArray::try_new(
            fields.clone(),
            columns.to_vec(),
            None,
        )?))
    });
    Ok(call.never_null().run(kernel))
}

fn construct(mut call: Call) -> Result<Expr> {
    if call.args.len() % 2 == 1 {
        return call.mismatch();
    }
    let (keys, values): (Vec<_>, Vec<_>) =
        std::mem::take(&mut call.args).into_iter().tuples().unzip();
    call.args = vec![
        call.scope.call("array of", keys)?,
        call.scope.call("array of", values)?,
    ];
    from_arrays(call)
}

fn from_arrays(call: Call) -> Result<Expr> {
    let result = field_of(map_type(&element_of(&call, 0)?, &element_of(&call, 1)?));
    call.total().choose(&result, (ByValue, maps), |items| {
        let (keys, values) = (items.of(0)?, items.of(1)?);
        if keys.len() != values.len() {
            let reason = format!("there are {} keys but {} values", keys.len(), values.len());
            return Err(Stop::Failed(reason));
        }
        last_wins(items, keys.zip(values))
    })
}

fn union(call: Call) -> Result<Expr> {
    let call = unified(call)?;
    let result = call.field(0)?;
    call.total().choose(&result, (ByValue, maps), |items| {
        last_wins(items, items.all()?.into_iter().map(|entry| (entry, entry)))
    })
}

fn last_wins(
    items: Items,
    entries: impl Iterator<Item = (Item, Item)>,
) -> Answer<Vec<(Item, Item)>> {
    let null_key = || Stop::Failed("a map's key cannot be NULL".into());
    let keyed = entries.map(|entry| Ok((items.key(entry.0).ok_or_else(null_key)?, entry)));
    Ok(keyed
        .collect::<Answer<IndexMap<_, _>>>()?
        .into_values()
        .collect())
}

fn parts(call: &Call) -> Result<(Field, Field)> {
    match map_parts(call.arg(0)?.data_type()) {
        Some((key, value)) => Ok((Field::clone(key), Field::clone(value))),
        None => call.mismatch(),
    }
}

/// An array with one element for each entry of a map.
fn part(
    call: Call,
    element: fn(Field, Field) -> Field,
    column: fn(&MapArray) -> ArrayRef,
) -> Result<Expr> {
    let (key, value) = parts(&call)?;
    let element = child(&element(key, value), "element");
    let kernel = Kernel::of_one(call.name, &field_of(array_type(&element)), move |maps| {
        let Some(map) = maps.as_map_opt() else {
            return exec_err!("a function of maps was given other values");
        };
        let values = datafusion::arrow::compute::cast(&column(map), element.data_type())?;
        let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
        Ok(Arc::new(ListArray::try_new(
            element.clone(),
            offsets,
            values,
            nulls,
        )?))
    });
    Ok(call.total().run(kernel))
}

fn cardinality(call: Call) -> Result<Expr> {
    let data_type = call.arg(0)?.data_type();
    if !Array.accepts(data_type) && !Map.accepts(data_type) {
        return call.mismatch();
    }
    call.total()
        .each(DataType::Int32, |row| Ok(row.span(0)?.len() as i64))
}

/// `array[position]`, `map[key]` or `row.name`. What is not there is NULL.
fn item(mut call: Call) -> Result<Expr> {
    call.name = "item";
    let subscript = call.arg(1)?;
    match call.arg(0)?.data_type() {
        DataType::Struct(_) if subscript.constant_text().is_some() => call.native(get_field()),
        DataType::Map(..) => lookup(call),
        array if Array.accepts(array) && Integer.accepts(subscript.data_type()) => {
            if let Some(ScalarValue::Int32(Some(position @ ..1))) = subscript.constant() {
                return plan_err!("an array has no element {position}; the first is number 1");
            }
            pick(call, ByPosition, |items| {
                let skipped = usize::try_from(items.row.integer(1)?.saturating_sub(1));
                let element = items.of(0)?.nth(skipped.or(Err(Stop::Null))?);
                element.ok_or(Stop::Null)
            })
        }
        _ => call.mismatch(),
    }
}

fn lookup(mut call: Call) -> Result<Expr> {
    let (key, value) = parts(&call)?;
    let Some(key) = common_type(&[key, call.field(1)?]) else {
        return call.mismatch();
    };
    let ([map, wanted], scope) = (call.take()?, call.scope);
    call.args = vec![
        map.cast(&field_of(map_type(&key, &value)), scope.zone)?,
        scope.call("array of", [wanted.cast(&key, scope.zone)?])?,
    ];
    call.choose(&value, (ByValue, elements), |items| {
        let wanted = items.of(1)?.next().and_then(|item| items.key(item));
        let found = items.of(0)?.rfind(|entry| items.key(*entry) == wanted);
        found.ok_or(Stop::Null)
    })
}
