//! Expressions that have far fewer values than their operands, so that a grouping can work them out once for each.

use quern_formats::text::MICROS_PER_DAY;
use quern_store::{Result, Type, Value};

use super::kernels::calendar::Part;
use super::kernels::strftime::{self, Item};
use super::{Expr, Interval, Kind, array_of};

/// The microseconds for which a part stays the same, up to a day.
fn grain_of(part: Part) -> i64 {
    part.length().filter(|_| part.is_of_clock()).map_or(MICROS_PER_DAY, |length| length.micros)
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

impl Expr {
    /// A timestamp that this reads, and a length of time. Counted from 1970, each such stretch gives one value throughout.
    pub fn as_grained(&self) -> Option<(&Expr, i64)> {
        let (moment, grain) = match &self.kind {
            Kind::Cast { operand, .. } if self.ty == Type::Date => (&**operand, MICROS_PER_DAY),
            Kind::Call(function, operands) => match (function.name, &operands[..]) {
                ("date_trunc", [unit, moment]) => (moment, grain_of(Part::parse(unit.as_text()?)?)),
                ("time_bucket", [width, moment]) => {
                    let &Value::Wide(width) = width.as_literal()? else { return None };
                    (moment, common_divisor(MICROS_PER_DAY, Interval::unpack(width).micros.rem_euclid(MICROS_PER_DAY)))
                }
                ("strftime", [moment, format]) => {
                    let grain = |item: &Item| match *item {
                        Item::Plain(_) => MICROS_PER_DAY,
                        Item::Number(part, ..) | Item::Name(part, ..) => grain_of(part),
                    };
                    (moment, strftime::compile(format.as_text()?).ok()?.iter().map(grain).min()?)
                }
                (name, [moment]) => (moment, grain_of(Part::parse(name)?)),
                _ => return None,
            },
            _ => return None,
        };
        (moment.ty == Type::Timestamp).then_some((moment, grain))
    }

    /// A `CASE` of constant texts as a pick among them, which gives a number for each row. Anything else stays as it is.
    pub fn labels_as_pick(self) -> Result<Expr> {
        let (Kind::Case(branches, otherwise), Type::Text) = (&self.kind, self.ty) else { return Ok(self) };
        let results = branches.iter().map(|(_, result)| result).chain([&**otherwise]);
        let Some(labels) = results.map(|result| result.as_literal().cloned()).collect::<Option<Vec<_>>>() else {
            return Ok(self);
        };
        let numbered = branches.iter().zip(0..).map(|((condition, _), at)| (condition.clone(), Expr::integer(at)));
        let position = Expr::case(numbered.collect(), Expr::integer(branches.len() as i64))?;
        Ok(Expr::pick(array_of(&labels, Type::Text)?, position, Type::Text))
    }
}
