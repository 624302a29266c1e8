//! Puts members into groups: by equal keys anywhere, or into runs.

use std::rc::Rc;

use quern_store::{Result, bail};

use super::{Fields, Pass, sorted_rows};
use crate::run::{Invocation, Runtime};
use crate::syntax::Node;
use crate::value::{Column, Ids, KeyMap, NONE, Table, Val, check_length, equal};

/// Keys are hashed so many at a time, between which an abort gets through.
const STEP: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Equal {
        is_sorted: bool,
    },
    /// Neighbours with equal keys.
    Adjacent,
    /// A group starts wherever the key is true.
    Starting,
    /// The key is the group's number.
    Numbered,
}

/// Numbers the groups of members that come in batches.
pub struct Runs {
    grouping: Grouping,
    keys: KeyMap,
    last: Option<Vec<Val>>,
    pub count: usize,
}

/// The members of each group, one group after another.
pub struct Groups {
    pub rows: Ids,
    /// Where each group starts among `rows`, and then where the last ends.
    pub starts: Vec<u32>,
}

impl Grouping {
    pub fn of(call: &Invocation) -> Result<Grouping> {
        Ok(match call.mode("oin")? {
            Some('o') => Grouping::Adjacent,
            Some('i') => Grouping::Starting,
            Some(_) => Grouping::Numbered,
            None => Grouping::Equal { is_sorted: !call.has('u') },
        })
    }

    pub fn is_by_runs(self) -> bool {
        matches!(self, Grouping::Adjacent | Grouping::Starting)
    }
}

impl Runs {
    pub fn new(grouping: Grouping) -> Runs {
        Runs { grouping, keys: KeyMap::default(), last: None, count: 0 }
    }

    /// The group of each row, and the rows at which new ones began. Numbered groups begin at no row.
    pub async fn add(&mut self, runtime: &Runtime, keys: &[Column], rows: usize) -> Result<(Vec<u32>, Vec<u32>)> {
        runtime.make_room(rows / 2)?;
        let (mut groups, mut firsts) = (Vec::with_capacity(rows), Vec::new());
        for start in (0..rows).step_by(STEP) {
            let end = rows.min(start + STEP);
            if matches!(self.grouping, Grouping::Equal { .. }) && !keys.is_empty() {
                let (numbers, new) =
                    self.keys.add(&keys.iter().map(|key| key.slice(start, end)).collect::<Vec<_>>())?;
                groups.extend(numbers);
                firsts.extend(new.into_iter().map(|row| start as u32 + row));
                self.count = self.keys.len();
            } else {
                (start..end)
                    .try_for_each(|row| self.group_of(keys, row, &mut firsts).map(|group| groups.push(group)))?;
            }
            runtime.breathe().await?;
        }
        Ok((groups, firsts))
    }

    fn group_of(&mut self, keys: &[Column], row: usize, firsts: &mut Vec<u32>) -> Result<u32> {
        let begins = match (self.grouping, &self.last) {
            (Grouping::Numbered, _) if let [number] = keys => match number.get(row) {
                Val::Null => return Ok(NONE),
                number if number.int()? < 1 => {
                    bail!(Argument, "with @n the key is a group's number from 1, not {}", number.shown())
                }
                number => {
                    self.count = self.count.max(check_length(16 * number.size()? as u64)? / 16);
                    return Ok(number.size()? as u32 - 1);
                }
            },
            (Grouping::Numbered | Grouping::Starting, _) if keys.len() != 1 => {
                bail!(Argument, "@n and @i take one key")
            }
            (_, None) => true,
            (Grouping::Starting, _) => keys[0].get(row).is_true(),
            (_, Some(last)) => !keys
                .iter()
                .zip(last)
                .try_fold(true, |same, (key, last)| equal(&key.get(row), last).map(|equal| same && equal))?,
        };
        if begins {
            let last = self.last.get_or_insert_default();
            last.clear();
            last.extend(keys.iter().map(|key| key.get(row)));
            firsts.push(row as u32);
            self.count += 1;
        }
        Ok(self.count as u32 - 1)
    }

    /// The groups that rows already belong to, or [`NONE`].
    pub fn find(&self, keys: &[Column]) -> Result<Vec<u32>> {
        self.keys.find(keys)
    }
}

/// The first row with each distinct key: in the order of the keys, or as they come.
pub async fn first_distinct(runtime: &Runtime, keys: &[Column], grouping: Grouping) -> Result<Ids> {
    let firsts = Ids::from(Runs::new(grouping).add(runtime, keys, keys[0].len()).await?.1);
    if grouping != (Grouping::Equal { is_sorted: true }) {
        return Ok(firsts);
    }
    Ok(firsts.take(
        &sorted_rows(runtime, &keys.iter().map(|key| key.take(&firsts)).collect::<Result<Vec<_>>>()?, &[]).await?,
    ))
}

impl Groups {
    /// From each row's group, which may be [`NONE`]. Rows keep their order.
    pub fn of(groups: &[u32], count: usize) -> Groups {
        let mut starts = vec![0u32; count + 1];
        groups.iter().filter(|&&group| group != NONE).for_each(|&group| starts[group as usize + 1] += 1);
        (0..count).for_each(|group| starts[group + 1] += starts[group]);
        if groups.is_sorted() && starts[count] as usize == groups.len() {
            return Groups { rows: Ids::first(groups.len()), starts };
        }
        let (mut rows, mut next) = (vec![0; starts[count] as usize], starts.clone());
        for (row, &group) in groups.iter().enumerate().filter(|(_, group)| **group != NONE) {
            rows[next[group as usize] as usize] = row as u32;
            next[group as usize] += 1;
        }
        Groups { rows: rows.into(), starts }
    }

    /// Each row's group, numbered in the order that `grouping` asks for, and how many there are.
    pub async fn numbers(runtime: &Runtime, keys: &[Column], grouping: Grouping) -> Result<(Vec<u32>, usize)> {
        let mut runs = Runs::new(grouping);
        let (mut groups, firsts) = runs.add(runtime, keys, keys[0].len()).await?;
        if grouping == (Grouping::Equal { is_sorted: true }) {
            let (firsts, mut places) = (Ids::from(firsts), vec![0; runs.count]);
            let order =
                sorted_rows(runtime, &keys.iter().map(|key| key.take(&firsts)).collect::<Result<Vec<_>>>()?, &[])
                    .await?;
            order.iter().zip(0..).for_each(|(group, place)| places[group as usize] = place);
            groups.iter_mut().for_each(|group| *group = places[*group as usize]);
        }
        Ok((groups, runs.count))
    }

    /// Also gives each group's keys. If `drops_null`, there is no group whose first key is null.
    pub async fn by(
        pass: &Pass,
        members: &crate::run::Loop,
        nodes: &[Rc<Node>],
        grouping: Grouping,
        drops_null: bool,
    ) -> Result<(Groups, Vec<Column>)> {
        let keys = pass.columns(members, nodes).await?;
        let (numbers, count) = if keys.is_empty() {
            (vec![0; members.seq.len()], 1)
        } else {
            Groups::numbers(pass.runtime(), &keys, grouping).await?
        };
        pass.runtime().make_room(8 * count)?;
        let mut groups = Groups::of(&numbers, count);
        if drops_null && !keys.is_empty() {
            let kept: Vec<usize> = (0..count)
                .filter(|&group| {
                    groups.rows_of(group).iter().next().is_some_and(|row| !keys[0].get(row as usize).is_null())
                })
                .collect();
            let numbers =
                numbers.iter().map(|&group| kept.binary_search(&(group as usize)).map_or(NONE, |place| place as u32));
            groups = Groups::of(&numbers.collect::<Vec<_>>(), kept.len());
        }
        let firsts = groups.firsts();
        Ok((groups, keys.iter().map(|key| key.take(&firsts)).collect::<Result<_>>()?))
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows_of(&self, group: usize) -> Ids {
        self.rows.take(&Ids::between(self.starts[group] as usize, self.starts[group + 1] as usize))
    }

    /// [`NONE`] for a group that is empty.
    pub fn firsts(&self) -> Ids {
        self.starts
            .windows(2)
            .map(|ends| if ends[0] < ends[1] { self.rows.get(ends[0] as usize) } else { NONE })
            .collect()
    }

    /// A record for each group, of its keys and then of `outputs`, in which `~` is the group.
    pub async fn records(
        &self,
        pass: &Pass,
        members: &Column,
        (keys, values): (&Fields, Vec<Column>),
        outputs: &Fields,
        is_passing: bool,
    ) -> Result<Column> {
        let names = Table::check_names(keys.names(&members.names().unwrap_or_default()))?;
        let heads = Table::new(names, values, self.count()).keyed((0..keys.nodes.len()).collect()).into_records();
        outputs.build_on(pass, pass.next(&self.sequences(members)?), Some(heads), is_passing).await
    }

    /// Each group as a sequence.
    pub fn sequences(&self, members: &Column) -> Result<Column> {
        (0..self.count()).map(|group| members.take(&self.rows_of(group)).map(Val::from)).collect()
    }
}
