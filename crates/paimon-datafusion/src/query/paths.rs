//! What the dotted names in a query stand for, where DataFusion would not find it.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, DFSchemaRef, Result, TableReference};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult};
use datafusion::sql::sqlparser::ast::{self, AccessExpr, Ident, Query, VisitMut, VisitorMut};
use itertools::Itertools;

use crate::catalog::{AnyCase, names_within};

pub(super) fn table_reference(parts: &[Ident]) -> Option<TableReference> {
    let parts = parts.iter().map(|part| part.value.as_str()).collect_vec();
    Some(match parts[..] {
        [table] => TableReference::bare(table),
        [database, table] => TableReference::partial(database, table),
        [catalog, database, table] => TableReference::full(catalog, database, table),
        _ => return None,
    })
}

pub(super) fn column_named(parts: &[Ident]) -> Option<Column> {
    let (name, table) = parts.split_last()?;
    let relation = table_reference(table);
    (relation.is_some() || table.is_empty()).then(|| Column::new(relation, &name.value))
}

/// Respells `t.r.x` as `(t.r).x`, since DataFusion takes no field of an enclosing query's column.
/// `schemas` has the innermost first.
pub(super) fn field_access(path: &[Ident], schemas: &[&DFSchema]) -> Option<ast::Expr> {
    let mut candidates = schemas.iter().cartesian_product((1..=path.len()).rev());
    let length = candidates.find_map(|(schema, length)| {
        let column = column_named(&path[..length])?;
        let (_, field) = schema.qualified_field_from_column(&column).ok()?;
        (length == path.len() || matches!(field.data_type(), DataType::Struct(_))).then_some(length)
    })?;
    let root = match path.split_at(length) {
        (_, []) => return None,
        ([name], _) => ast::Expr::Identifier(name.clone()),
        (column, _) => ast::Expr::CompoundIdentifier(column.to_vec()),
    };
    let fields = path[length..].iter().cloned().map(ast::Expr::Identifier);
    Some(ast::Expr::CompoundFieldAccess {
        root: Box::new(ast::Expr::Nested(Box::new(root))),
        access_chain: fields.map(AccessExpr::Dot).collect(),
    })
}

/// Gives the names that match in any case the spelling that they have in some schemas.
pub(super) struct Speller<'a> {
    pub(super) any_case: &'a AnyCase,
    pub(super) schemas: Vec<&'a DFSchema>,
    /// Names that are no columns of those, and mean what they say.
    pub(super) aliases: &'a [String],
}

impl Speller<'_> {
    /// Leaves out the subqueries, which have columns of their own.
    pub(super) fn respell(&self, node: &mut impl VisitMut) {
        if !self.any_case.is_empty() {
            let _ = node.visit(&mut Respelling(self, 0));
        }
    }

    /// A table that comes before a column narrows the columns to its own.
    pub(super) fn respell_path(&self, path: &mut [Ident], ends_in_table: bool) {
        let columns = self.schemas.iter().flat_map(|schema| schema.iter());
        let mut columns = columns.collect_vec();
        let tables_end = path.len() - usize::from(!ends_in_table);
        for (index, Ident { value, .. }) in path.iter_mut().enumerate() {
            if index < tables_end {
                let tables = columns.iter().filter_map(|(table, _)| *table);
                let tables = tables.map(TableReference::table).collect_vec();
                let respelled = columns.iter().find_map(|(table, field)| {
                    let table = table.map(TableReference::table)?;
                    let folds = self.any_case.contains(field.name());
                    (folds && table.to_lowercase() == value.to_lowercase()).then_some(table)
                });
                if let Some(table) = respelled.filter(|_| !tables.contains(&value.as_str())) {
                    *value = table.to_owned();
                }
                if tables.contains(&value.as_str()) {
                    columns.retain(|(table, _)| table.is_some_and(|t| t.table() == value));
                    continue;
                }
            }
            let names = columns.iter().flat_map(|(_, field)| names_within(field));
            let aliases = self.aliases.iter().map(String::as_str);
            self.any_case.respell(value, names.chain(aliases));
        }
    }
}

/// With the number of queries that the visit is inside.
struct Respelling<'a>(&'a Speller<'a>, usize);

impl VisitorMut for Respelling<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.1 += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.1 -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        match expr {
            _ if self.1 > 0 => {}
            ast::Expr::Identifier(name) => self.0.respell_path(std::slice::from_mut(name), false),
            ast::Expr::CompoundIdentifier(path) => self.0.respell_path(path, false),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// Reads `s.x` as a column of the enclosing query's table `s`, where DataFusion would look for a
/// field in the subquery's column `s` although that is no ROW.
#[derive(Debug)]
pub(super) struct OuterTables(pub(super) Vec<DFSchemaRef>);

impl ExprPlanner for OuterTables {
    fn plan_compound_identifier(
        &self,
        field: &Field,
        _: Option<&TableReference>,
        nested_names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let table = TableReference::bare(field.name().as_str());
        let outer = self.0.iter().rev().find_map(|schema| {
            let name = nested_names.iter().exactly_one().ok()?;
            schema.qualified_field_with_name(Some(&table), name).ok()
        });
        Ok(
            match outer.filter(|_| !matches!(field.data_type(), DataType::Struct(_))) {
                Some(found) => PlannerResult::Planned(Expr::OuterReferenceColumn(
                    Arc::clone(found.1),
                    Column::from(found),
                )),
                None => PlannerResult::Original(Vec::new()),
            },
        )
    }
}
