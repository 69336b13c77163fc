//! Translates a filter into the predicate that prunes for it.
//!
//! Every row that passes the filter passes the predicate. What can't be translated prunes nothing.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr,
    Literal, NotExpr, TryCastExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::scalar::ScalarValue;
use paimon_core::predicate::{Predicate, Test};
use paimon_format::{Datum, Field, TypeKind};

type Expr = Arc<dyn PhysicalExpr>;

/// The scan's columns by position, with `None` for those that are not stored as they are shown.
#[derive(Debug)]
pub(crate) struct Translator(pub Vec<Option<Field>>);

impl Translator {
    pub fn all<'a>(&self, filters: impl IntoIterator<Item = &'a Expr>) -> Predicate {
        Predicate::all(
            filters
                .into_iter()
                .map(|filter| self.rows_where(filter, true)),
        )
    }

    /// The rows in which `expr` may have the value `outcome`. Those where it is null have neither.
    fn rows_where(&self, expr: &Expr, outcome: bool) -> Predicate {
        self.translate(expr, outcome).unwrap_or(Predicate::TRUE)
    }

    fn translate(&self, expr: &Expr, outcome: bool) -> Option<Predicate> {
        let null_test = |arg, is_null| {
            let test = if is_null {
                Test::IsNull
            } else {
                Test::IsNotNull
            };
            Some(Predicate::column(self.column(arg)?, test))
        };
        if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            self.binary(binary, outcome)
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            self.translate(not.arg(), !outcome)
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            null_test(test.arg(), outcome)
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            null_test(test.arg(), !outcome)
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            let literals = list
                .list()
                .iter()
                .map(literal)
                .collect::<Option<Vec<_>>>()?;
            membership(
                self.column(list.expr())?,
                &literals,
                outcome != list.negated(),
            )
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
            let prefix = text(like.pattern())?.split(['%', '_', '\\']).next()?;
            self.prefix(like.expr(), prefix)
                .filter(|_| outcome != like.negated() && !like.case_insensitive())
        } else if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
            match (call.name(), call.args()) {
                ("starts_with", [column, prefix]) if outcome => self.prefix(column, text(prefix)?),
                _ => None,
            }
        } else if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            // A partitioned join sends one branch for each partition.
            let results = case
                .when_then_expr()
                .iter()
                .map(|(_, then)| then)
                .chain(case.else_expr());
            Some(Predicate::any(
                results.map(|result| self.rows_where(result, outcome)),
            ))
        } else if let Some(value) = literal(expr) {
            (value.is_null() || *value == ScalarValue::from(!outcome)).then_some(Predicate::FALSE)
        } else {
            membership(self.column(expr)?, &[&outcome.into()], true)
        }
    }

    fn binary(&self, binary: &BinaryExpr, outcome: bool) -> Option<Predicate> {
        let (left, op, right) = (binary.left(), *binary.op(), binary.right());
        if matches!(op, Operator::And | Operator::Or) {
            let sides = [left, right].map(|side| self.rows_where(side, outcome));
            let needs_both = (op == Operator::And) == outcome;
            return Some(if needs_both {
                Predicate::all(sides)
            } else {
                Predicate::any(sides)
            });
        }
        let (field, op, value) = match literal(right) {
            Some(value) => (self.column(left)?, op, value),
            None => (self.column(right)?, op.swap()?, literal(left)?),
        };
        match if outcome { op } else { op.negate()? } {
            Operator::IsNotDistinctFrom if value.is_null() => {
                Some(Predicate::column(field, Test::IsNull))
            }
            Operator::Eq | Operator::IsNotDistinctFrom => membership(field, &[value], true),
            Operator::NotEq => membership(field, &[value], false),
            op => comparison(field, op, value),
        }
    }

    fn prefix(&self, column: &Expr, prefix: &str) -> Option<Predicate> {
        let field = self
            .column(column)
            .filter(|field| field.kind().is_string())?;
        Some(Predicate::column(field, Test::StartsWith(prefix.into())))
    }

    /// The column that `expr` is, perhaps behind a cast that keeps its values and their order.
    fn column(&self, expr: &Expr) -> Option<&Field> {
        let cast = expr
            .downcast_ref::<CastExpr>()
            .map(|cast| (cast.expr(), cast.cast_type()));
        let try_cast = || {
            expr.downcast_ref::<TryCastExpr>()
                .map(|cast| (cast.expr(), cast.cast_type()))
        };
        let (inner, target) = cast.or_else(try_cast).unzip();
        let index = inner.unwrap_or(expr).downcast_ref::<Column>()?.index();
        let field = self
            .0
            .get(index)?
            .as_ref()
            .filter(|field| field.kind().is_scalar())?;
        target
            .is_none_or(|target| is_lossless(&field.data_type.to_arrow(), target))
            .then_some(field)
    }
}

fn literal(expr: &Expr) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

fn text(expr: &Expr) -> Option<&str> {
    literal(expr)?.try_as_str()?
}

fn is_lossless(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    // Digits before and after the point that hold every value of the type.
    let digits = |data_type: &DataType| match *data_type {
        Int8 => Some((3, 0)),
        Int16 => Some((5, 0)),
        Int32 => Some((10, 0)),
        Int64 => Some((19, 0)),
        Decimal128(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ => None,
    };
    match (from, to, digits(from), digits(to)) {
        (_, Decimal128(..), Some(from), Some(to)) => from.0 <= to.0 && from.1 <= to.1,
        (Int8 | Int16 | Int32, Int16 | Int32 | Int64, Some(from), Some(to)) => from <= to,
        (Int8 | Int16 | Int32 | Float32, Float64, ..)
        | (Utf8View, Utf8 | LargeUtf8, ..)
        | (Date32, Timestamp(_, None), ..) => true,
        (Timestamp(from, from_zone), Timestamp(to, to_zone), ..) => {
            from <= to && from_zone == to_zone
        }
        _ => from == to,
    }
}

/// A literal, in the type of the column that it is compared with.
enum Converted {
    Exact(Datum),
    /// No value of the column lies between this and the literal.
    Nearest(Datum),
    /// Null, or beyond the column's values.
    Absent,
}

fn convert(field: &Field, value: &ScalarValue) -> Option<Converted> {
    let original = value.to_array().ok()?;
    let narrowed: ArrayRef = cast(&original, &field.data_type.to_arrow()).ok()?;
    let datum = Datum::from_array(&narrowed, 0).ok()?;
    let is_nan = Datum::from_array(&original, 0)
        .ok()?
        .as_float()
        .is_some_and(f64::is_nan);
    Some(if is_nan {
        return None;
    } else if datum.is_null() {
        Converted::Absent
    } else if cast(&narrowed, original.data_type()).ok()?.to_data() == original.to_data() {
        Converted::Exact(datum)
    } else {
        Converted::Nearest(datum)
    })
}

fn membership(field: &Field, literals: &[&ScalarValue], is_member: bool) -> Option<Predicate> {
    let mut values = Vec::with_capacity(literals.len());
    for literal in literals {
        match convert(field, literal)? {
            Converted::Exact(Datum::Float(0.0)) | Converted::Nearest(Datum::Float(0.0)) => {
                values.extend([0.0, -0.0].map(Datum::Float));
            }
            Converted::Exact(value) => values.push(value),
            Converted::Nearest(_) | Converted::Absent => {}
        }
    }
    let is_float = matches!(field.kind(), TypeKind::Float | TypeKind::Double);
    Some(match is_member {
        true if values.is_empty() => Predicate::FALSE,
        true => Predicate::column(field, Test::one_of(values)),
        false if is_float || values.is_empty() => Predicate::column(field, Test::IsNotNull),
        false => Predicate::column(field, Test::none_of(values)),
    })
}

fn comparison(field: &Field, op: Operator, literal: &ScalarValue) -> Option<Predicate> {
    let (value, exact) = match convert(field, literal)? {
        Converted::Exact(value) => (value, true),
        Converted::Nearest(value) => (value, false),
        Converted::Absent => return None,
    };
    let test = match op {
        Operator::Lt if exact => Test::Less(value),
        Operator::Gt if exact => Test::Greater(value),
        Operator::Lt | Operator::LtEq => Test::LessOrEqual(value),
        Operator::Gt | Operator::GtEq => Test::GreaterOrEqual(value),
        _ => return None,
    };
    Some(Predicate::column(field, test))
}
