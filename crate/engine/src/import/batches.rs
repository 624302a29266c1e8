//! Imports batches whose columns may appear late or change their type, as those made of JavaScript values do.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef};
use quern_formats::any::Any;
use quern_formats::cells::{Cells, Locale, Markers, Rule, refusal};
use quern_formats::csv::MAX_COLUMNS;
use quern_store::{Batch, Code, Error, Field, Result, Type, bail};

use super::BatchSource;
use super::target::Target;
use crate::expr::{Expr, common_type, widen};

/// Batches are converted so many rows at a time, between which an abort gets through.
const STEP_ROWS: usize = 32 << 10;

/// What a `bigint` past 64 bits arrives as.
const LONG_INTEGER: Type = Type::Decimal { precision: Type::MAX_PRECISION, scale: 0 };

/// A column of the source.
struct Source {
    name: String,
    place: usize,
    rule: Rule,
    /// Whether doubles hold all its integers so far.
    fits_double: bool,
}

/// The columns that a source has had so far.
pub(super) struct Columns {
    locale: Locale,
    known: HashMap<String, Source>,
}

pub(super) async fn import(target: &mut Target<'_>, source: &mut dyn BatchSource) -> Result<()> {
    let mut columns = Columns::new(target)?;
    while !target.has_sample()
        && let Some((fields, batch)) = source.next().await?
    {
        let bytes = batch.bytes();
        columns.push(target, &fields, batch, bytes).await?;
    }
    target.check_types()
}

impl Columns {
    pub fn new(target: &Target) -> Result<Columns> {
        Ok(Columns { locale: Locale { markers: Markers::None, ..target.options.locale()? }, known: HashMap::new() })
    }

    /// `bytes` are those that the batch took in the source. One with no rows gives its columns their types.
    pub async fn push(
        &mut self,
        target: &mut Target<'_>,
        fields: &[Field],
        batch: Batch,
        mut bytes: usize,
    ) -> Result<()> {
        for start in (0..batch.rows.max(1)).step_by(STEP_ROWS) {
            let part = batch.slice(start, STEP_ROWS.min(batch.rows - start));
            let mut arrays = Vec::with_capacity(fields.len());
            for (field, array) in fields.iter().zip(&part.columns) {
                let key = field.name.to_ascii_lowercase();
                if !self.known.contains_key(&key) {
                    if self.known.len() == MAX_COLUMNS {
                        bail!(Limit, "there are more columns than the limit of {MAX_COLUMNS}");
                    }
                    let (place, rule) = target.place(&field.name)?;
                    target.settle(place, rule.ty()).await?;
                    self.known.insert(key.clone(), Source { name: field.name.clone(), place, rule, fits_double: true });
                }
                let column = self.known.get_mut(&key).expect("it was just added");
                if column.name != field.name {
                    bail!(
                        Argument,
                        "the names \"{}\" and \"{}\" differ only in case; rename one",
                        column.name,
                        field.name
                    );
                }
                if field.ty != Type::Null && array.null_count() < array.len() {
                    arrays.push((column.place, column.take(target, array, field.ty, &self.locale).await?));
                    target.call.breathe().await?;
                } else if batch.rows == 0 && matches!(column.rule, Rule::Inferred(_)) {
                    target.settle(column.place, field.ty).await?;
                }
            }
            target.push(arrays, part.rows, std::mem::take(&mut bytes)).await?;
        }
        Ok(())
    }
}

impl Source {
    /// The values in the column's type, which widens first if it may and must.
    async fn take(
        &mut self,
        target: &mut Target<'_>,
        array: &ArrayRef,
        from: Type,
        locale: &Locale,
    ) -> Result<ArrayRef> {
        let held = target.writer.fields()[self.place].ty;
        if !matches!(self.rule, Rule::Inferred(_)) {
            return self.convert(array, from, locale, target.imported.rows);
        }
        if from == Type::Integer {
            let (integers, is_exact) =
                (array.as_primitive::<Int64Type>(), |value: i64| value as f64 as i128 == i128::from(value));
            let are_small = || integers.values().iter().fold(0, |all, value| all | value.unsigned_abs()) >> 53 == 0;
            self.fits_double = self.fits_double && (are_small() || integers.iter().flatten().all(is_exact));
        }
        // Decimals of several scales meet in the finest.
        let decimal = common_type(&[&Expr::column(0, held), &Expr::column(0, from)], "").ok();
        let to = match (held, from) {
            (Type::Null, _) => from,
            _ if held == from => from,
            (Type::Integer, Type::Double) | (Type::Double, Type::Integer) if self.fits_double => Type::Double,
            (Type::Integer, LONG_INTEGER) | (LONG_INTEGER, Type::Integer) => LONG_INTEGER,
            (Type::Decimal { .. }, Type::Decimal { .. }) => decimal.unwrap_or(Type::Any),
            _ => Type::Any,
        };
        if to != held {
            target.writer.retype(self.place, to, &mut |_, earlier| widen(earlier, held, to)).await?;
        }
        widen(array, from, to)
    }

    /// Converts through text, so that values are held to the same rules as the cells of a file.
    fn convert(&self, array: &ArrayRef, from: Type, locale: &Locale, rows_before: u64) -> Result<ArrayRef> {
        let to = self.rule.ty();
        if from == to || to == Type::Any {
            return widen(array, from, to);
        }
        let refuse = |row: usize, message: String| {
            Error::new(Code::Conversion, message).context(format_args!("row {}", rows_before + row as u64 + 1))
        };
        let (mut cells, mut printed) = (Cells::default(), Vec::new());
        for row in 0..array.len() {
            let value = Any::at(array, row, from)?;
            printed.clear();
            match value {
                Any::Null => {
                    cells.push(None);
                    continue;
                }
                // The shortest digits of a large double are not the integer that it is.
                Any::Double(double) if to == Type::Integer && double as i64 as f64 == double => {
                    Any::Decimal { value: double as i128, scale: 0 }.write_text(&mut printed)
                }
                _ => value.write_text(&mut printed),
            }
            let is_number = matches!(value, Any::Integer(_) | Any::Double(_) | Any::Decimal { .. });
            let changes_kind = match self.rule {
                Rule::Existing(Type::Text) => !matches!(value, Any::Text(_)),
                _ => to == Type::Binary && !matches!(value, Any::Text(_) | Any::Binary(_)),
            };
            if changes_kind {
                let (name, shown) = (&self.name, quern_formats::cells::quoted(&printed));
                return Err(refuse(
                    row,
                    format!("column \"{name}\" is {to}, and the value that prints as {shown} is not; convert it first"),
                ));
            }
            if is_number && to != Type::Text {
                printed.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = locale.mark);
            }
            cells.push(Some(&String::from_utf8_lossy(&printed)));
        }
        // Even where the user asks for doubles, an integer is not rounded.
        let rule = if from == Type::Integer && to == Type::Double { Rule::Existing(to) } else { self.rule };
        let column = cells.read(rule, locale)?;
        match column.refused.first() {
            Some(&row) => Err(refuse(row, refusal(cells.get(row), &Field::new(&self.name, to), locale))),
            None => Ok(column.array),
        }
    }
}
