//! How a chunk's rows are grouped: which keys can wait, and be worked out once for each group from codes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use quern_store::column::Column;
use quern_store::selection::{STRIPE_ROWS, Selection};
use quern_store::{Batch, Physical, Result, Type, Value};

use crate::exec::scan::Source;
use crate::expr::Expr;
use crate::plan::rewrite::{as_column, columns_of, intern, replace};

/// The most combinations of codes that index arrays directly.
const DIRECT_SLOTS: u64 = 1 << 18;
/// So few slots cost nothing to set up, however small the chunk.
const FREE_SLOTS: u64 = 1 << 10;

/// Some codes of a row, as the digits of one number: its slot.
#[derive(Clone, Default)]
pub struct Layout {
    digits: Vec<Digit>,
    /// For each key that follows from the digits, how.
    pub late: Vec<Option<Expr>>,
    /// The count of slots, if every key is late and they are few enough to index arrays.
    pub direct_slots: Option<usize>,
}

#[derive(Clone)]
struct Digit {
    /// A column of the table; a position among the few values of a pick, or such a value if it is an integer; or the
    /// number of a timestamp's day or hour.
    of: Expr,
    column: Option<Arc<Column>>,
    /// The value of code 0, if there is no column.
    least: i64,
    /// The codes, and one more if there may be nulls.
    radix: u64,
}

impl PartialEq for Digit {
    /// Whether a code means the same in both.
    fn eq(&self, other: &Digit) -> bool {
        let domain = |digit: &Digit| digit.column.as_ref()?.domain().map(|domain| (domain.identity, domain.top));
        (&self.of, self.radix, domain(self)) == (&other.of, other.radix, domain(other))
    }
}

/// A function of the day, hour or the like of a timestamp column, in terms of a digit that numbers those in the chunk.
fn spell_grained(part: &Expr, source: &Source, digits: &mut Vec<Digit>) -> Option<Expr> {
    let (moment, grain) = part.as_grained()?;
    let column = source.column(as_column(moment)?);
    let (mut first, mut last) = (i64::MAX, i64::MIN);
    for summary in (0..source.rows.div_ceil(STRIPE_ROWS)).filter_map(|stripe| column.summary(stripe)) {
        let (Value::Int(min), Value::Int(max)) = (summary.min, summary.max) else { return None };
        (first, last) = (first.min(min.div_euclid(grain)), last.max(max.div_euclid(grain)));
    }
    let (start, span) = (first.checked_mul(grain)?, last.checked_sub(first)?);
    if !(0..DIRECT_SLOTS as i64).contains(&span) {
        return None;
    }
    let call = |name, operand, constant: Option<i64>| {
        Expr::call(name, [operand].into_iter().chain(constant.map(Expr::integer)).collect()).ok()
    };
    let of = call("//", call("-", call("epoch_us", moment.clone(), None)?, Some(start))?, Some(grain))?;
    let digit =
        Expr::column(intern(digits, Digit { of, column: None, least: 0, radix: span as u64 + 2 }), Type::Integer);
    let stand_in = call("make_timestamp", call("+", call("*", digit, Some(grain))?, Some(start))?, None)?;
    let mut part = part.clone();
    replace(&mut part, &mut |own| (own == moment).then(|| stand_in.clone()));
    Some(part)
}

/// The key in terms of `digits`, to which it adds those that it needs; none if some column has no codes. If it
/// `computes`, a digit may be worked out for each row.
fn spell(key: &Expr, source: &Source, computes: bool, digits: &mut Vec<Digit>) -> Option<Expr> {
    let (mut key, mut is_coded) = (key.clone(), !key.is_volatile());
    replace(&mut key, &mut |part| {
        if let Some((pick, position)) = part.as_pick().filter(|_| computes) {
            let values = &pick.values;
            let (count, most_span) = (values.len() as u64, DIRECT_SLOTS.min(values.len() as u64 / 2));
            if let Some((least, most)) = pick.integer_bounds().filter(|(least, most)| most.abs_diff(*least) < most_span)
            {
                let digit = Digit { of: part.clone(), column: None, least, radix: most.abs_diff(least) + 2 };
                return Some(Expr::column(intern(digits, digit), part.ty));
            }
            if count <= DIRECT_SLOTS {
                let digit = intern(digits, Digit { of: position.clone(), column: None, least: 0, radix: count + 1 });
                return Some(Expr::pick(values.clone(), Expr::column(digit, Type::Integer), part.ty));
            }
        }
        if let Some(spelled) = computes.then(|| spell_grained(part, source, digits)).flatten() {
            return Some(spelled);
        }
        let column = source.column(as_column(part)?).clone();
        let top = column.domain().map(|domain| domain.top).filter(|&top| top < 1 << 31);
        is_coded &= top.is_some();
        let radix = top.unwrap_or(0) + 1 + u64::from(column.has_nulls());
        Some(Expr::column(intern(digits, Digit { of: part.clone(), column: Some(column), least: 0, radix }), part.ty))
    });
    is_coded.then_some(key)
}

fn slot_count(digits: &[Digit]) -> Option<u64> {
    digits.iter().try_fold(1u64, |slots, digit| slots.checked_mul(digit.radix))
}

impl Layout {
    /// Every key is worked out for every row.
    pub fn plain(keys: usize) -> Layout {
        Layout { late: vec![None; keys], direct_slots: (keys == 0).then_some(1), digits: Vec::new() }
    }

    pub fn choose(keys: &[Expr], source: &Source) -> Layout {
        let most = DIRECT_SLOTS.min(source.rows as u64 / 2).max(FREE_SLOTS);
        let direct = |computes| {
            let mut digits = Vec::new();
            let late =
                keys.iter().map(|key| spell(key, source, computes, &mut digits).map(Some)).collect::<Option<_>>()?;
            let slots = slot_count(&digits).filter(|&slots| slots <= most)?;
            Some(Layout { digits, late, direct_slots: Some(slots as usize) })
        };
        // A column's own codes spare the join its look-ups, unless they are many.
        let by_columns = direct(false);
        let is_few = by_columns.as_ref().is_some_and(|layout| layout.direct_slots <= Some(16 * FREE_SLOTS as usize));
        let is_coarse = keys.iter().any(|key| key.any(&|part| part.as_pick().is_some() || part.as_grained().is_some()));
        if let Some(layout) = (is_coarse && !is_few).then(|| direct(true)).flatten().or(by_columns) {
            return layout;
        }
        // Hashing one word beats hashing text, and beats hashing several small keys.
        let mut digits = Vec::new();
        let late = |key: &Expr| {
            let mut own = Vec::new();
            spell(key, source, true, &mut own)?;
            let is_text = |ty: Type| matches!(ty.physical(), Physical::Text | Physical::Bytes);
            let pays = matches!(&own[..], [digit] if digit.radix <= FREE_SLOTS || is_text(digit.of.ty) || (digit.column.is_none() && is_text(key.ty)));
            (pays && !columns_of([key]).is_empty()).then(|| spell(key, source, true, &mut digits))?
        };
        let late = keys.iter().map(late).collect();
        if slot_count(&digits).is_some() {
            Layout { digits, late, direct_slots: None }
        } else {
            Layout::plain(keys.len())
        }
    }

    pub fn has_codes(&self) -> bool {
        !self.digits.is_empty()
    }

    /// What must be evaluated for each row to give its slot.
    pub fn positions(&self) -> impl Iterator<Item = &Expr> {
        self.digits.iter().filter(|digit| digit.column.is_none()).map(|digit| &digit.of)
    }

    /// Whether a slot means the same in both, so that groups can carry over from one chunk to the next.
    pub fn matches(&self, other: &Layout) -> bool {
        (&self.digits, &self.late, self.direct_slots) == (&other.digits, &other.late, other.direct_slots)
    }

    /// Each digit's radix and codes. It takes the values of [`Layout::positions`] from the front of `evaluated`.
    fn codes<'a>(
        &'a self,
        selections: &'a [Selection],
        evaluated: &'a mut Vec<ArrayRef>,
    ) -> impl Iterator<Item = (u64, Vec<u32>)> + 'a {
        self.digits.iter().map(move |Digit { column, least, radix, .. }| {
            let Some(column) = column else {
                let (positions, null) = (evaluated.remove(0), *radix as u32 - 1);
                let mut codes: Vec<u32> = positions
                    .as_primitive::<Int64Type>()
                    .values()
                    .iter()
                    .map(|at| at.wrapping_sub(*least) as u32)
                    .collect();
                positions
                    .nulls()
                    .iter()
                    .for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| codes[row] = null));
                return (*radix, codes);
            };
            (*radix, column.read_codes(selections))
        })
    }

    /// Each row's slot, for a direct layout that has codes.
    pub fn slots(&self, selections: &[Selection], evaluated: &mut Vec<ArrayRef>) -> Vec<u32> {
        let mut digits = self.codes(selections, evaluated);
        let mut slots = digits.next().map(|(_, codes)| codes).unwrap_or_default();
        for (radix, codes) in digits {
            slots.iter_mut().zip(codes).for_each(|(slot, code)| *slot = *slot * radix as u32 + code);
        }
        slots
    }

    /// Each row's slot as a key to hash.
    pub fn wide_slots(&self, selections: &[Selection], evaluated: &mut Vec<ArrayRef>, rows: usize) -> ArrayRef {
        let mut slots = vec![0u64; rows];
        for (radix, codes) in self.codes(selections, evaluated) {
            slots.iter_mut().zip(codes).for_each(|(slot, code)| *slot = *slot * radix + u64::from(code));
        }
        Arc::new(Int64Array::from_iter_values(slots.into_iter().map(|slot| slot as i64)))
    }

    /// All the keys of some groups, from what was hashed: their slots, if there are codes, and the other keys.
    pub fn keys_of_hashed(&self, mut hashed: Vec<ArrayRef>, rows: usize) -> Result<Vec<ArrayRef>> {
        let slots = self.has_codes().then(|| hashed.remove(0));
        let slots = slots.iter().flat_map(|slots| slots.as_primitive::<Int64Type>().values());
        self.keys(slots.map(|&slot| slot as u64).collect(), hashed, rows)
    }

    /// All the keys of some groups, from their slots and their keys that were not late.
    pub fn keys(&self, mut slots: Vec<u64>, early: Vec<ArrayRef>, rows: usize) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::new();
        for Digit { column, least, radix, .. } in self.digits.iter().rev() {
            let domain = column.as_ref().and_then(|column| column.domain());
            let (count, mut codes) =
                (domain.map_or(radix - 1, |domain| domain.top + 1), Vec::with_capacity(slots.len()));
            slots.iter_mut().for_each(|slot| codes.push(std::mem::replace(slot, *slot / radix) - *slot * radix));
            let nulls = (*radix > count)
                .then(|| NullBuffer::new(BooleanBuffer::collect_bool(codes.len(), |row| codes[row] < count)));
            codes.iter_mut().for_each(|code| *code = count.saturating_sub(1).min(*code));
            columns.push(match domain {
                Some(domain) => domain.values(&codes, nulls)?,
                None => Arc::new(Int64Array::new(codes.into_iter().map(|code| least + code as i64).collect(), nulls)),
            });
        }
        columns.reverse();
        let (values, mut early) = (Batch::new(columns, rows), early.into_iter());
        let key = |late: &Option<Expr>| match late {
            Some(key) => key.eval(&values),
            None => Ok(early.next().expect("a key that is not late was hashed")),
        };
        self.late.iter().map(key).collect()
    }
}
