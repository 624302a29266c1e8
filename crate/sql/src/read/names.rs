//! Names in expressions: columns, and aliases from the select list.

use quern_engine::suggest;
use quern_store::{Result, bail, same_name};
use sqlparser::ast::Ident;

use super::Reader;
use crate::term::Term;

/// The most terms that a statement may make by repeating others. Aliases built on aliases can double at each step.
const MAX_COPIED: usize = 200_000;

impl Reader<'_> {
    pub(super) fn copy(&self, term: &Term) -> Result<Term> {
        self.source.copied.set(self.source.copied.get() + term.weight());
        if self.source.copied.get() > MAX_COPIED {
            bail!(Limit, "the query grows past {MAX_COPIED} terms as its aliases are written out; use a subquery");
        }
        Ok(term.clone())
    }

    #[inline(never)]
    pub(super) fn qualified_name(&mut self, parts: &[Ident]) -> Result<Term> {
        self.place = parts[0].span.start;
        match parts {
            [table, column] => self.name(Some(table), column),
            _ => bail!(Unsupported, "a name of {} parts is not supported; write table.column", parts.len()),
        }
    }

    #[inline(never)]
    pub(super) fn name(&mut self, table: Option<&Ident>, name: &Ident) -> Result<Term> {
        self.place = table.unwrap_or(name).span.start;
        let qualifier = table.map(|table| table.value.as_str());
        let aliases = self.items.iter().filter(|item| item.aliased && table.is_none());
        let alias = aliases.clone().rfind(|item| same_name(&item.name, &name.value));
        let found =
            self.relation.find(qualifier, &name.value).or_else(|ambiguous| alias.map(|_| None).ok_or(ambiguous))?;
        let column = found.map(|index| self.relation.column(index, self.place));
        let is_usable = |column: &Term| {
            self.keys.is_none_or(|keys| keys.iter().any(|key| key.contains(&|shape| *shape == column.shape)))
        };
        match (column, alias) {
            (Some(column), None) => Ok(column),
            (Some(column), _) if is_usable(&column) => Ok(column),
            (_, Some(item)) if item.term.is_volatile() => {
                bail!(Unsupported, "\"{}\" would get another random value here; compute it in a subquery", item.name)
            }
            (_, Some(item)) => self.copy(&item.term),
            (None, None) => {
                if let (None, None, Some(now)) = (table, name.quote_style, self.clock(&name.value, true)?) {
                    return Ok(now);
                }
                table.map(|table| self.relation.columns_of(table)).transpose()?;
                let columns = self.relation.names(qualifier);
                let mut hint = suggest::nearest(&name.value, columns.chain(aliases.map(|item| item.name.as_str())));
                if hint.is_empty() && name.quote_style.is_some() {
                    hint = "; text goes in single quotes".to_owned();
                }
                bail!(NotFound, "there is no column \"{}\"{hint}", name.value)
            }
        }
    }
}
