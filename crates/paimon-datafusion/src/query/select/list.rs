//! The select list: expands its stars, and names its columns as Flink does.

use std::collections::HashSet;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ExprSchema};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, ObjectName, Select, SelectFlavor, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};
use datafusion::sql::sqlparser::tokenizer::Span;
use flink_sql::build::identifier;
use itertools::Itertools;
use paimon_core::near::suggestion;

use crate::Result;
use crate::query::binder::{Binder, Expansion, Scope};
use crate::query::columns::generated_name;
use crate::query::error::QueryError;
use crate::query::from::{Relation, Visible, name_of};
use crate::query::paths::{column_named, table_reference};

impl Binder<'_> {
    pub(super) fn expand_stars(
        &mut self,
        select: &mut Select,
        from: &Relation,
        scope: &Scope,
    ) -> Result<()> {
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.projection = vec![SelectItem::Wildcard(Default::default())];
        }
        let plain = WildcardAdditionalOptions::default();
        for item in std::mem::take(&mut select.projection) {
            let (span, items) = match &item {
                SelectItem::Wildcard(options) if *options == plain => {
                    let span = options.wildcard_token.0.span;
                    if from.columns.is_empty() {
                        return Err(QueryError::StarWithoutFrom.at(span.start));
                    }
                    let items = from.columns.iter().map(|column| star_item(column, from));
                    (span, items.collect_vec())
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) if *options == plain => {
                    let (_, start) = name_of(table)?;
                    let span = Span::new(start.start, options.wildcard_token.0.span.end);
                    (span, qualified_star(table, from)?)
                }
                _ => {
                    select.projection.push(item);
                    continue;
                }
            };
            if scope.views.is_empty() && span.end.line > 0 && !from.has_anonymous_table() {
                let text = items.iter().join(", ");
                self.expansions.push((span, Expansion::Text(text)));
            }
            select.projection.extend(items);
        }
        Ok(())
    }
}

fn star_item(column: &Visible, from: &Relation) -> SelectItem {
    let expr = column.expr(from.plan.schema());
    if column.merged {
        let alias = identifier(&column.name);
        SelectItem::ExprWithAlias { expr, alias }
    } else {
        SelectItem::UnnamedExpr(expr)
    }
}

/// The columns of a table, or else the fields of a ROW.
fn qualified_star(table: &ObjectName, from: &Relation) -> Result<Vec<SelectItem>> {
    let schema = from.plan.schema();
    let (name, span) = name_of(table)?;
    let parts = name.parts().map(identifier).collect_vec();
    let reference = table_reference(&parts);
    let of_table = schema.columns().into_iter().filter(|column| {
        let both = column.relation.as_ref().zip(reference.as_ref());
        both.is_some_and(|(relation, reference)| relation.resolved_eq(reference))
    });
    let items = of_table.map(|c| star_item(&c.into(), from)).collect_vec();
    if !items.is_empty() {
        return Ok(items);
    }
    let row = column_named(&parts).and_then(|column| schema.field_from_column(&column).ok());
    let Some(DataType::Struct(fields)) = row.map(|row| row.data_type()) else {
        let tables = schema.iter().filter_map(|(table, _)| Some(table?.table()));
        let near = suggestion(&name.object, tables);
        let name = name.parts().join(".");
        return Err(QueryError::UnknownStar { name, near }.at(span.start));
    };
    let path = |field: &str| [parts.as_slice(), &[identifier(field)]].concat();
    let items = fields.iter().map(|field| path(field.name()));
    Ok(items
        .map(|path| SelectItem::UnnamedExpr(Expr::CompoundIdentifier(path)))
        .collect())
}

/// The parts of an expression that is only a name.
fn path_of(expr: &Expr) -> Option<&[Ident]> {
    match expr {
        Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(parts) => Some(parts),
        Expr::Nested(inner) => path_of(inner),
        _ => None,
    }
}

pub(super) fn aliases(select: &Select) -> impl Iterator<Item = String> {
    let items = select.projection.iter();
    items
        .filter(|item| matches!(item, SelectItem::ExprWithAlias { .. }))
        .filter_map(written_name)
}

fn written_name(item: &SelectItem) -> Option<String> {
    match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
        SelectItem::UnnamedExpr(expr) => Some(path_of(expr)?.last()?.value.clone()),
        _ => None,
    }
}

/// An expression is called `EXPR$n` by its position, and a second `a` becomes `a0`.
pub(super) fn name_columns(items: &mut Vec<SelectItem>, from: &Relation) {
    let mut taken = HashSet::new();
    for (index, item) in std::mem::take(items).into_iter().enumerate() {
        let wanted = written_name(&item).unwrap_or_else(|| generated_name(index));
        let mut name = wanted.clone();
        let mut suffixes = 0_usize..;
        while !taken.insert(name.clone()) {
            name = format!("{wanted}{}", suffixes.next().unwrap_or_default());
        }
        items.push(match item {
            // Without an alias, a column can still be sorted by its qualified name.
            SelectItem::UnnamedExpr(expr)
                if name == wanted
                    && !from.is_merged(&name)
                    && is_column(&expr, from.plan.schema()) =>
            {
                SelectItem::UnnamedExpr(expr)
            }
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                let alias = identifier(name);
                SelectItem::ExprWithAlias { expr, alias }
            }
            other => other,
        });
    }
}

fn is_column(expr: &Expr, schema: &DFSchema) -> bool {
    let column = path_of(expr).and_then(column_named);
    column.is_some_and(|column| schema.has_column(&column))
}
