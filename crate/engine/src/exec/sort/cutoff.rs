//! A place in an order as a condition, which a scan can hold against its bounds.

use quern_store::{Type, Value};

use crate::expr::{Comparison, Expr, Kind};
use crate::plan::SortKey;

/// Passes the rows that come before those with `values` for the keys, and these too if `or_tied`. `columns` are what the
/// keys refer to.
///
/// It is `a <= x and (a < x or b <= y and (b < y or ...))`, so that most rows are settled by one comparison.
pub fn comes_before(columns: &[Expr], keys: &[SortKey], values: &[Value], or_tied: bool) -> Expr {
    let node = |kind| Expr { kind, ty: Type::Boolean };
    let before = |key: &SortKey, value: &Value, or_tied: bool| {
        let column = Box::new(columns[key.column].clone());
        let is_null = node(Kind::IsNull(column.clone()));
        let comparison = [[Comparison::Lt, Comparison::Le], [Comparison::Gt, Comparison::Ge]][key.descending as usize]
            [or_tied as usize];
        let literal = Box::new(Expr::literal(value.clone(), column.ty));
        match (value.is_null(), key.nulls_first, or_tied) {
            (true, true, true) => is_null,
            (true, true, false) => Expr::boolean(false),
            (true, false, true) => Expr::boolean(true),
            (true, false, false) => node(Kind::Not(Box::new(is_null))),
            (false, true, _) => node(Kind::Or(vec![is_null, node(Kind::Compare(comparison, column, literal))])),
            (false, false, _) => node(Kind::Compare(comparison, column, literal)),
        }
    };
    let mut keys = keys.iter().zip(values).rev();
    let last = keys.next().map_or_else(|| Expr::boolean(or_tied), |(key, value)| before(key, value, or_tied));
    keys.fold(last, |rest, (key, value)| {
        node(Kind::And(vec![before(key, value, true), node(Kind::Or(vec![before(key, value, false), rest]))]))
    })
}
