//! Expressions as SQL, for plans and error messages.

use std::fmt;

use quern_store::{Type, Value};

use super::rows::ROW;
use super::{Expr, Kind};

/// Longer lists and texts are cut short.
const SHOWN_ITEMS: usize = 8;
const SHOWN_CHARACTERS: usize = 80;

struct Shown<'a> {
    expr: &'a Expr,
    names: &'a [String],
    /// Whether the expression is the operand of an operator, and needs parentheses if it is an operator too.
    nested: bool,
}

impl Expr {
    /// The expression as SQL, given the names of the input's columns.
    pub fn display<'a>(&'a self, names: &'a [String]) -> impl fmt::Display + 'a {
        Shown { expr: self, names, nested: false }
    }
}

fn write_quoted(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let end = text.char_indices().nth(SHOWN_CHARACTERS).map_or(text.len(), |(end, _)| end);
    write!(f, "'{}{}'", text[..end].replace('\'', "''"), if end < text.len() { "..." } else { "" })
}

fn write_literal(f: &mut fmt::Formatter<'_>, value: &Value, ty: Type) -> fmt::Result {
    let printed = Expr::literal(value.clone(), ty).cast(Type::Text).ok();
    let Some(text) = printed.as_ref().and_then(Expr::as_text) else { return f.write_str("NULL") };
    match ty {
        Type::Boolean | Type::Integer | Type::Double | Type::Decimal { .. } => f.write_str(text),
        Type::Text => write_quoted(f, text),
        _ => write!(f, "{ty} ").and_then(|()| write_quoted(f, text)),
    }
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_lowercase())
}

impl<'a> Shown<'a> {
    fn part(&self, expr: &'a Expr, nested: bool) -> Shown<'a> {
        Shown { expr, names: self.names, nested }
    }

    fn list(&self, f: &mut fmt::Formatter<'_>, items: &'a [Expr], between: &str, nested: bool) -> fmt::Result {
        for (index, item) in items.iter().enumerate() {
            write!(f, "{}{}", if index > 0 { between } else { "" }, self.part(item, nested))?;
        }
        Ok(())
    }

    fn call(&self, f: &mut fmt::Formatter<'_>, name: &str, arguments: &'a [Expr]) -> fmt::Result {
        write!(f, "{name}(")?;
        self.list(f, arguments, ", ", false)?;
        f.write_str(")")
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Expr { kind, ty } = self.expr;
        let operand = |expr| self.part(expr, true);
        let term = |expr: &Expr| !matches!(expr.kind, Kind::And(_) | Kind::Or(_));
        match kind {
            Kind::Column(index) => match self.names.get(*index) {
                Some(name) => f.write_str(name),
                None => write!(f, "#{index}"),
            },
            Kind::Literal(value) => write_literal(f, value, *ty),
            Kind::Coalesce(operands) => self.call(f, "coalesce", operands),
            Kind::Map(mapped, operands) => self.call(f, mapped.0.name(), operands),
            Kind::Cast { operand, lenient } => {
                write!(f, "{}CAST({} AS {ty})", if *lenient { "TRY_" } else { "" }, self.part(operand, false))
            }
            Kind::Case(branches, otherwise) => {
                f.write_str("CASE")?;
                for (condition, result) in branches {
                    write!(f, " WHEN {} THEN {}", self.part(condition, false), self.part(result, false))?;
                }
                write!(f, " ELSE {} END", self.part(otherwise, false))
            }
            Kind::Call(function, arguments) if !is_operator(function.name) => self.call(f, function.name, arguments),
            _ if self.nested => write!(f, "({})", self.part(self.expr, false)),
            Kind::Call(function, arguments) => match &arguments[..] {
                [only] => write!(f, "{}({})", function.name, self.part(only, false)),
                _ => self.list(f, arguments, &format!(" {} ", function.name), true),
            },
            Kind::Compare(op, left, right) => write!(f, "{} {} {}", operand(left), op.symbol(), operand(right)),
            Kind::And(terms) | Kind::Or(terms) => {
                let between = if matches!(kind, Kind::And(_)) { " AND " } else { " OR " };
                self.list(f, terms, between, !terms.iter().all(term))
            }
            Kind::Not(inner) => write!(f, "NOT {}", operand(inner)),
            Kind::IsNull(inner) => write!(f, "{} IS NULL", operand(inner)),
            Kind::In(inner, values) if matches!(&inner.kind, Kind::Call(function, _) if function.name == ROW) => {
                write!(f, "{} IN ({} rows)", operand(inner), values.len())
            }
            Kind::In(inner, values) => {
                write!(f, "{} IN (", operand(inner))?;
                for (index, value) in values.iter().take(SHOWN_ITEMS).enumerate() {
                    f.write_str(if index > 0 { ", " } else { "" })?;
                    write_literal(f, value, inner.ty)?;
                }
                if values.len() > SHOWN_ITEMS {
                    write!(f, " and {} more", values.len() - SHOWN_ITEMS)?;
                }
                f.write_str(")")
            }
            Kind::Like(inner, pattern) => {
                write!(f, "{} {}LIKE ", operand(inner), if pattern.insensitive { "I" } else { "" })?;
                write_quoted(f, &pattern.source)?;
                pattern.escape.map_or(Ok(()), |escape| write!(f, " ESCAPE '{escape}'"))
            }
        }
    }
}
