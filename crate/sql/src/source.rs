//! One run of a statement: its parameters, its time, and the places of its keywords.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use quern_engine::expr::Expr;
use quern_engine::suggest;
use quern_store::{Error, Result, bail, error, same_name};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token};

use crate::Params;
use crate::lists::List;
use crate::parse::{Notes, Placed};
use crate::tokens::keyword;

/// What every part of a statement may need of the whole.
pub struct Source<'a> {
    pub notes: &'a Notes,
    params: &'a Params,
    now: OnceCell<Option<i64>>,
    /// The terms made by repeating others, as an alias does.
    pub copied: Cell<usize>,
    pub joins: Cell<usize>,
}

impl<'a> Source<'a> {
    pub fn new(notes: &'a Notes, params: &'a Params) -> Result<Source<'a>> {
        match params {
            Params::Positional(values) if values.len() as u64 != notes.positions && !values.is_empty() => {
                let (taken, given) = (notes.positions, values.len());
                bail!(Argument, "the query takes {taken} parameters by position, and was given {given}")
            }
            _ => Ok(Source { notes, params, now: OnceCell::new(), copied: Cell::new(0), joins: Cell::new(0) }),
        }
    }

    /// Read once, so that a statement sees one time.
    pub fn now(&self) -> Option<i64> {
        *self.now.get_or_init(quern_engine::runtime::clock::now)
    }

    /// The list that a placeholder stands for, if it is no parameter.
    pub fn list(&self, placeholder: &str) -> Option<&'a Rc<List>> {
        self.notes.lists.get(List::number(placeholder)?)
    }

    /// The value of `$1` or `$name`.
    pub fn parameter(&self, placeholder: &str) -> Result<Expr> {
        let name = placeholder.get(1..).unwrap_or_default();
        let found = match (self.params, name.parse::<usize>()) {
            (Params::Positional(values), Ok(number)) => values.get(number.wrapping_sub(1)),
            (Params::Named(values), Err(_)) => {
                let exact = values.iter().find(|(known, _)| known == name);
                let Some((_, value)) = exact.or_else(|| values.iter().find(|(known, _)| same_name(known, name))) else {
                    let hint = suggest::nearest(name, values.iter().map(|(known, _)| known.as_str()));
                    bail!(Argument, "the parameter {placeholder} has no value{hint}");
                };
                Some(value)
            }
            _ => None,
        };
        match found {
            Some((value, ty)) => Ok(Expr::literal(value.clone(), *ty)),
            None => {
                bail!(Argument, "the parameter {placeholder} has no value; pass an array for ?, an object for $name")
            }
        }
    }

    /// Refuses a construct by name. It is placed at the first keyword after `from` that begins its name.
    pub fn unsupported(&self, name: &str, from: Location) -> Error {
        let first = name.split(' ').next().unwrap_or_default();
        let wanted = keyword(&Token::make_keyword(first));
        // A SELECT at `from` itself is the one that holds the construct.
        let is_later = |place| place > from || place == from && wanted != Some(Keyword::SELECT);
        let found = self.notes.keywords.iter().find(|&&(keyword, place)| Some(keyword) == wanted && is_later(place));
        error!(Unsupported, "{name} is not supported").placed(found.map_or(from, |(_, place)| *place))
    }

    /// Refuses the first of these constructs that is present.
    pub fn refuse(&self, constructs: &[(bool, &str)], from: Location) -> Result<()> {
        constructs.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(self.unsupported(name, from)))
    }
}
