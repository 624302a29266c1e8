//! `T.new`, `T.news` and `T.derive`: the rows of a composite table that match those of an ordered cursor.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use quern_store::{Result, Type, bail};

use super::Reading;
use crate::cursor::{Cursor, Operation, Origin, Source, Windows};
use crate::rows::{self, Aggregates, Fields, Grouping, JoinMode, Pass, Runs, SortKeys};
use crate::run::Scope;
use crate::syntax::Node;
use crate::value::{Column, Ids, Name, Seq, Table};

pub struct Related {
    pub scope: Scope,
    pub name: &'static str,
    pub table: Reading,
    pub dimensions: Vec<Name>,
    pub input: [Rc<Cursor>; 1],
    /// The input's fields that match the dimensions. With none, those of its key.
    pub keys: Vec<Name>,
    pub fields: Fields,
    pub conditions: Vec<Rc<Node>>,
    /// Whether there is a row for each of the input's, rather than for each of the table's.
    pub is_per_input: bool,
    /// Whether that is so even if nothing is aggregated. Otherwise each pair then gives a row.
    pub is_always_grouped: bool,
}

struct RelatedRows {
    related: Rc<Related>,
    windows: Windows,
    aggregates: Aggregates,
    pairs: Pass,
    results: Pass,
    /// As in esProc, a fetch from `T.new@r` goes on to the last row that has the same row of `T`.
    cuts: Cell<Vec<u32>>,
}

#[async_trait(?Send)]
impl Origin for Related {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let (mut keys, first) = (self.keys.clone(), self.input[0].next_table().await?);
        if let Some(first) = first.filter(|_| keys.is_empty()) {
            keys = first.key_names();
            if keys.is_empty() {
                bail!(Key, "the rows to match have no key; set one with keys(F), or name the fields as in A:K");
            }
        }
        keys.truncate(self.dimensions.len());
        let windows = Windows::new(
            &self.scope,
            [(self.input[0].clone(), SortKeys::ascending(keys.iter().map(Node::field).collect()))],
        );
        let aggregates = Aggregates::within(&self.scope, &self.fields.nodes).await?;
        Ok(Box::new(RelatedRows {
            windows,
            aggregates,
            pairs: Pass::new(&self.scope),
            results: Pass::new(&self.scope),
            cuts: Cell::default(),
            related: self,
        }))
    }

    fn inputs(&self) -> &[Rc<Cursor>] {
        &self.input
    }
}

impl RelatedRows {
    /// The table's rows that have some keys, with the fields that are needed.
    async fn matches(&self, keys: &[Column]) -> Result<Column> {
        let Related { table, dimensions, fields, conditions, name, .. } = &*self.related;
        let mut needed: BTreeSet<Name> = dimensions.iter().cloned().collect();
        let (is_all, mut listed) = (fields.mentions(&mut needed), table.visible());
        listed.retain(|name| !is_all || needed.contains(name));
        let filters = conditions.iter().map(|condition| Operation::Select(condition.clone(), None)).collect();
        let cursor = table
            .clone()
            .with_keys(&dimensions[..keys.len()], keys)?
            .cursor(Fields::picking(&listed), filters, name, 1)
            .await?;
        Ok(cursor.fetch_all().await?.members())
    }

    async fn of_window(&self, own: Column, keys: Vec<Column>) -> Result<Column> {
        let (related, runtime, found) = (&*self.related, self.pairs.runtime(), self.matches(&keys).await?);
        if found.len() == 0 {
            return Ok(found);
        }
        let found_keys = Seq::key_columns(&found, &related.dimensions[..keys.len()])?;
        let sides = rows::join(runtime, &[keys, found_keys], JoinMode::Inner).await?;
        let (of_input, of_table) = (own.take(&sides[0])?, found.take(&sides[1])?);
        let (table_names, input_names) = (found.names().unwrap_or_default(), own.names().unwrap_or_default());
        let names: Vec<Name> =
            table_names.iter().chain(input_names.iter().filter(|name| !table_names.contains(name))).cloned().collect();
        let mut fields = related.fields.clone();
        fields.bind_to(&names);
        let (all, both) = (names.clone(), [of_table, of_input.clone()]);
        let field =
            move |field: usize, ids: &Ids| both[usize::from(field >= table_names.len())].take(ids)?.field(&all[field]);
        let pairs = Table::lazy(names.into(), sides[0].len(), field).into_records();
        let (members, heads) = if related.is_always_grouped || !self.aggregates.is_empty() {
            let owners = Column::Typed(sides[usize::from(!related.is_per_input)].to_array(), Type::Integer);
            let (groups, firsts) =
                Runs::new(Grouping::Equal { is_sorted: false }).add(runtime, &[owners], pairs.len()).await?;
            let firsts = Ids::from(firsts);
            (
                self.aggregates
                    .over_groups(&self.pairs, &self.pairs.next(&pairs), &groups, pairs.take(&firsts)?)
                    .await?,
                firsts,
            )
        } else {
            let is_cut = |&row: &usize| row % pairs.len() == 0 || sides[1].get(row - 1) != sides[1].get(row);
            if related.name == "new" && pairs.len() > 0 {
                self.cuts.set((0..=pairs.len()).filter(is_cut).map(|row| row as u32).collect());
            }
            (self.results.next(&pairs), Ids::first(pairs.len()))
        };
        let base = fields.extends.then(|| of_input.take(&heads)).transpose()?;
        fields.build_on(&self.results, members, base, true).await
    }
}

#[async_trait(?Send)]
impl Source for RelatedRows {
    async fn next(&mut self, _: usize) -> Result<Option<Column>> {
        let rows = async {
            let Some((own, keys)) = self.windows.next().await?.and_then(|mut window| window.pop()) else {
                return Ok(None);
            };
            self.of_window(own, keys).await.map(Some)
        };
        rows.await.map_err(|error| self.related.scope.blame(error, self.related.name))
    }

    fn cuts(&mut self) -> Vec<u32> {
        self.cuts.take()
    }
}
