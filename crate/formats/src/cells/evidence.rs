//! What a column's cells have shown about its type.

use quern_store::Type;

pub(super) const BOOLEAN: u16 = 1;
pub(super) const INTEGER: u16 = 1 << 1;
pub(super) const DOUBLE: u16 = 1 << 2;
pub(super) const DECIMAL: u16 = 1 << 3;
/// A number of some kind, perhaps with another decimal mark or with its digits in groups.
pub(super) const NUMERIC: u16 = 1 << 4;
pub(super) const TIME: u16 = 1 << 5;
pub(super) const DATE: u16 = 1 << 6;
pub(super) const TIMESTAMP: u16 = 1 << 7;
/// A date of some kind, perhaps without its century.
pub(super) const CALENDAR: u16 = 1 << 8;
pub(super) const MONTH_FIRST: u16 = 1 << 9;
pub(super) const DAY_FIRST: u16 = 1 << 10;

pub(super) const NUMBERS: u16 = INTEGER | DOUBLE | DECIMAL | NUMERIC;
pub(super) const EITHER_ORDER: u16 = MONTH_FIRST | DAY_FIRST;

const VALUE: u8 = 1;
const MARKER: u8 = 2;

/// Why a column cannot be read without an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// `3,50` or `1,234`
    Mark = 4,
    /// `3/4/2024`
    Order = 8,
    /// `3/14/24`
    Century = 16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Evidence {
    /// The readings that every value so far allows.
    pub(super) fits: u16,
    seen: u8,
    /// The most digits before the point, and after it.
    whole: u8,
    scale: u8,
}

/// How cells become values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub ty: Type,
    pub(super) day_first: bool,
}

impl Default for Evidence {
    fn default() -> Evidence {
        Evidence { fits: u16::MAX, seen: 0, whole: 0, scale: 0 }
    }
}

impl Evidence {
    /// A word such as `NA`, which is text only among text.
    pub(super) fn marker() -> Evidence {
        Evidence { seen: MARKER, ..Evidence::default() }
    }

    pub(super) fn value(fits: u16) -> Evidence {
        Evidence { fits, seen: VALUE, whole: 0, scale: 0 }
    }

    pub(super) fn with_digits(self, whole: i64, scale: i64) -> Evidence {
        Evidence { whole: whole.clamp(1, 99) as u8, scale: scale.clamp(0, 99) as u8, ..self }
    }

    pub(super) fn with_doubt(self, doubt: Doubt) -> Evidence {
        Evidence { seen: self.seen | doubt as u8, ..self }
    }

    pub(super) fn raises(&self, doubt: Doubt) -> bool {
        self.seen & doubt as u8 != 0
    }

    pub fn merge(&mut self, other: Evidence) {
        self.fits &= other.fits;
        self.seen |= other.seen;
        self.whole = self.whole.max(other.whole);
        self.scale = self.scale.max(other.scale);
        if self.whole + self.scale > Type::MAX_PRECISION {
            self.fits &= !DECIMAL;
        }
        if self.fits & EITHER_ORDER == 0 {
            self.fits &= !(DATE | TIMESTAMP | CALENDAR);
        }
    }

    /// Whether the cells are text, whatever follows.
    pub fn is_text(&self) -> bool {
        self.fits & !EITHER_ORDER == 0
    }

    /// Whether there are values, and all are numbers, dates or the like.
    pub fn is_typed(&self) -> bool {
        self.seen & VALUE != 0 && !self.is_text()
    }

    /// Whether there are values, and all are read as numbers.
    pub(crate) fn is_number(&self) -> bool {
        matches!(self.reading().ty, Type::Integer | Type::Double | Type::Decimal { .. })
    }

    #[inline]
    pub fn reading(&self) -> Reading {
        let fits = |reading: u16| self.fits & reading != 0;
        // Dates come first for the sake of a date format that is all digits.
        let ty = match self.seen {
            0 => Type::Null,
            MARKER => Type::Text,
            _ if fits(DATE) => Type::Date,
            _ if fits(TIMESTAMP) => Type::Timestamp,
            _ if fits(TIME) => Type::Time,
            _ if fits(BOOLEAN) => Type::Boolean,
            _ if fits(INTEGER) => Type::Integer,
            _ if fits(DOUBLE) => Type::Double,
            _ if fits(DECIMAL) => {
                let narrow = self.whole + self.scale <= Type::NARROW_PRECISION;
                let precision = if narrow { Type::NARROW_PRECISION } else { Type::MAX_PRECISION };
                Type::Decimal { precision, scale: self.scale }
            }
            _ => Type::Text,
        };
        Reading { ty, day_first: matches!(ty, Type::Date | Type::Timestamp) && !fits(MONTH_FIRST) }
    }

    /// What stands in the way if the column ends here.
    pub fn doubt(&self) -> Option<Doubt> {
        let needs = [(Doubt::Mark, NUMERIC), (Doubt::Century, CALENDAR), (Doubt::Order, CALENDAR | EITHER_ORDER)];
        needs.into_iter().find(|&(doubt, fits)| self.raises(doubt) && self.fits & fits == fits).map(|(doubt, _)| doubt)
    }
}

impl Doubt {
    /// What is unclear about the cell, and the way out.
    pub fn explain(self, cell: &[u8], column: &str) -> String {
        let (unclear, option) = match self {
            Doubt::Mark => ("is a number whose decimal mark is not known", "decimal: ',' or decimal: '.'"),
            Doubt::Order => ("may have its day or its month first", "a dateFormat such as '%d/%m/%Y' or '%m/%d/%Y'"),
            Doubt::Century => ("is a date without a century", "a dateFormat such as '%d/%m/%y' or '%m/%d/%y'"),
        };
        let cell = super::quoted(cell);
        format!("{cell} in column \"{column}\" {unclear}; pass {option}, or make the column text with types")
    }
}
