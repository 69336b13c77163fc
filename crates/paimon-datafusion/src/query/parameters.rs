//! Parameters, which enter a plan as typed literals and never as text.
//!
//! A statement can also be planned before it has values, in order to describe it. Each parameter is
//! then NULL, and its type is guessed from what it is compared with or assigned to.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawDictionaryExpr};
use datafusion::logical_expr::{Expr, lit};
use datafusion::sql::sqlparser::ast::{self, Visit, visit_expressions};
use flink_casts::types::field_of;
use flink_sql::parameter_index;
use parking_lot::Mutex;

use super::error::QueryError;
use crate::Error;

const PREFIX: &str = "parameter:";

#[derive(Debug)]
pub(crate) enum Parameters {
    Bound(Vec<ScalarValue>),
    /// Those that planning has met, by index, with the types that it could guess.
    Open(Mutex<BTreeMap<usize, Option<Field>>>),
}

impl Default for Parameters {
    fn default() -> Self {
        Self::Bound(Vec::new())
    }
}

impl Parameters {
    pub(crate) fn are_bound(&self) -> bool {
        matches!(self, Self::Bound(values) if !values.is_empty())
    }

    pub(crate) fn met(&self) -> BTreeMap<usize, Option<Field>> {
        match self {
            Self::Bound(_) => BTreeMap::new(),
            Self::Open(met) => met.lock().clone(),
        }
    }

    /// Does nothing unless `expr` is an open parameter that has no type yet.
    pub(crate) fn guess(&self, expr: &ast::Expr, field: Field) {
        if let (Self::Open(met), Some(index)) = (self, parameter_index(expr))
            && !field.data_type().is_null()
        {
            met.lock().entry(index).or_default().get_or_insert(field);
        }
    }

    pub(super) fn guess_counts(&self, clause: &impl Visit) {
        let _ = visit_expressions(clause, |expr| {
            self.guess(expr, field_of(DataType::Int64));
            ControlFlow::<()>::Continue(())
        });
    }

    /// Gives each parameter the type of an operand beside it.
    pub(super) fn guess_from_operands(
        &self,
        node: &impl Visit,
        mut type_of: impl FnMut(&ast::Expr) -> Option<Field>,
    ) {
        if matches!(self, Self::Bound(_)) {
            return;
        }
        let _ = visit_expressions(node, |expr| {
            let (open, others): (Vec<_>, Vec<_>) = alike(expr)
                .into_iter()
                .partition(|it| parameter_index(it).is_some());
            let model = others.first().filter(|_| !open.is_empty());
            if let Some(field) = model.and_then(|model| type_of(model)) {
                open.iter().for_each(|it| self.guess(it, field.clone()));
            }
            ControlFlow::<()>::Continue(())
        });
    }

    fn value(&self, name: &str) -> Option<ScalarValue> {
        let index = name.strip_prefix('$')?.parse::<usize>().ok()?;
        let index = index.checked_sub(1)?;
        match self {
            Self::Bound(values) => values.get(index).cloned(),
            Self::Open(met) => {
                met.lock().entry(index).or_default();
                Some(ScalarValue::Null)
            }
        }
    }
}

/// The parts of an expression that are likely to have one type.
fn alike(whole: &ast::Expr) -> Vec<&ast::Expr> {
    use ast::Expr::*;
    match whole {
        BinaryOp { left, right, .. }
        | IsDistinctFrom(left, right)
        | IsNotDistinctFrom(left, right) => vec![&**left, &**right],
        Between {
            expr, low, high, ..
        } => vec![&**expr, &**low, &**high],
        InList { expr, list, .. } => [&**expr].into_iter().chain(list).collect(),
        Cast { expr, .. } => vec![&**expr, whole],
        _ => Vec::new(),
    }
}

/// Respells a parameter as a dictionary literal, since DataFusion has a hook for those.
pub(super) fn lower(expr: &mut ast::Expr) {
    if let ast::Expr::Value(literal) = &*expr
        && let ast::Value::Placeholder(name) = &literal.value
    {
        *expr = ast::Expr::Dictionary(vec![ast::DictionaryField {
            key: ast::Ident::new(format!("{PREFIX}{name}")),
            value: Box::new(ast::Expr::value(ast::Value::Null)),
        }]);
    }
}

impl ExprPlanner for Parameters {
    fn plan_dictionary_literal(
        &self,
        raw: RawDictionaryExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawDictionaryExpr>> {
        let name = match raw.keys.as_slice() {
            [Expr::Literal(ScalarValue::Utf8(Some(key)), _)] => key.strip_prefix(PREFIX),
            _ => None,
        };
        let Some(name) = name else {
            return Ok(PlannerResult::Original(raw));
        };
        let unbound = || Error::from(QueryError::UnboundParameter(name.into()));
        let value = self.value(name).ok_or_else(unbound)?;
        Ok(PlannerResult::Planned(lit(value)))
    }
}
