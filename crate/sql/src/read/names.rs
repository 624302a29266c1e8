//! Names in expressions: columns, their members, and aliases from the select list.

use quern_engine::expr::Expr;
use quern_engine::suggest;
use quern_store::{Result, Type, bail, same_name};
use sqlparser::ast::{self, AccessExpr, Ident, Subscript};

use super::Reader;
use crate::term::{Shape, Term};

/// The most terms that a statement may make by repeating others. Aliases built on aliases can double at each step.
const MAX_COPIED: usize = 200_000;

impl<'t> Reader<'_, 't> {
    pub(super) fn copy(&self, term: &Term) -> Result<Term> {
        self.source.copied.set(self.source.copied.get() + term.weight());
        if self.source.copied.get() > MAX_COPIED {
            bail!(Limit, "the query grows past {MAX_COPIED} terms as its aliases are written out; use a subquery");
        }
        Ok(term.clone())
    }

    /// `table.column` or `column.member`, and then members.
    #[inline(never)]
    pub(super) fn qualified_name(&mut self, parts: &[Ident]) -> Result<Term> {
        let (mut term, rest) = match self.name(Some(&parts[0]), &parts[1]) {
            Err(_)
                if !self.source.lacks_analytics()
                    && let Ok(whole) = self.name(None, &parts[0])
                    && self.has_members(&whole) =>
            {
                (whole, &parts[1..])
            }
            column => (column?, &parts[2..]),
        };
        for name in rest {
            term = self.member(term, self.constant(Expr::text(&name.value)))?;
        }
        Ok(term)
    }

    fn has_members(&self, term: &Term) -> bool {
        !matches!(term.shape, Shape::Column { index, .. } if self.relation.fields[index].ty != Type::Any)
    }

    fn member(&self, whole: Term, by: Term) -> Result<Term> {
        self.source.need_analytics()?;
        Term::infix(Shape::Function("struct_extract".to_owned()), vec![whole, by])
    }

    #[inline(never)]
    pub(super) fn members(&mut self, root: &'t ast::Expr, chain: &'t [AccessExpr]) -> Result<Term> {
        let name = |access: &'t AccessExpr| {
            if let AccessExpr::Dot(ast::Expr::Identifier(name)) = access { Some(name) } else { None }
        };
        let (mut term, rest) = match (root, chain.first().and_then(name)) {
            (ast::Expr::Identifier(first), Some(second)) => {
                (self.qualified_name(&[first.clone(), second.clone()])?, &chain[1..])
            }
            _ => (self.read(root)?, chain),
        };
        for access in rest {
            let by = match (access, name(access)) {
                (_, Some(name)) => self.constant(Expr::text(&name.value)),
                (AccessExpr::Subscript(Subscript::Index { index }), _) => self.read(index)?,
                _ => return Err(self.unsupported("a slice or a chained call")),
            };
            term = self.member(term, by)?;
        }
        Ok(term)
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
                if let Some((reference, name)) = self.source.outer_column(qualifier, &name.value)? {
                    return Ok(Term::leaf(Shape::Constant(reference, Some(name)), self.place));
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
