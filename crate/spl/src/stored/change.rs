//! `update` and `delete`, by the values of the dimensions.

use quern_engine::plan::Plan;
use quern_store::{Batch, Result, Type, bail};

use super::Composite;
use super::append::{Appender, finish};
use super::read::{ROW_ID, Reading};
use crate::rows::Fields;
use crate::run::Scope;
use crate::value::{Column, Ids, Index, NONE, Name, Seq, Val, print};

/// The rows of a zone that have the keys of some records: their ids, and an index of their keys.
async fn existing(scope: &Scope, zone: &Appender<'_>, key: &[Name], keys: &[Column]) -> Result<(Column, Index)> {
    let reading = Reading::new(scope, vec![zone.table().clone()]).with_keys(key, keys)?.with_ids();
    let found = reading.cursor(Fields::default(), Vec::new(), "update", 1).await?;
    found
        .attach(crate::cursor::Step::new(
            scope,
            "update",
            crate::cursor::Operation::Build(Fields::picking(&[key, &[ROW_ID.into()]].concat())),
        ))
        .await?;
    let (found, mut index) = (found.fetch_all().await?.members(), Index::with_capacity(0));
    index.extend(&Seq::key_columns(&found, key)?)?;
    Ok((found.field(ROW_ID)?, index))
}

async fn remove(zone: &mut Appender<'_>, ids: &Column) -> Result<()> {
    if ids.len() == 0 {
        return Ok(());
    }
    let batch = Batch::new(vec![ids.to_array()?.0], ids.len());
    zone.writer().await?.push_all(Plan::Values { types: vec![Type::Integer], batch }, true).await
}

impl Composite {
    /// Gives the records whose keys were there.
    pub async fn delete(&self, scope: &Scope, records: &Column) -> Result<Column> {
        let (key, _turns, mut zones) = (self.key().await?, self.turns().await?, self.appenders().await?);
        let (keys, mut was_there) = (Seq::key_columns(records, &key)?, vec![false; records.len()]);
        let removed = async {
            for zone in zones.iter_mut().filter(|_| records.len() > 0) {
                let (ids, index) = existing(scope, zone, &key, &keys).await?;
                was_there
                    .iter_mut()
                    .zip(index.positions(&keys)?)
                    .for_each(|(was_there, place)| *was_there |= place != NONE);
                remove(zone, &ids).await?;
            }
            Ok(())
        };
        let outcome = removed.await;
        finish(zones, outcome).await?;
        records.take(&(0..records.len() as u32).filter(|&row| was_there[row as usize]).collect())
    }

    /// `only` is `u` to only replace, or `i` to only insert. Gives the records that were written.
    pub async fn update(&self, scope: &Scope, records: &Column, only: Option<char>) -> Result<Column> {
        let (key, _turns, mut zones) = (self.key().await?, self.turns().await?, self.appenders().await?);
        if records.len() == 0 {
            return Ok(records.clone());
        }
        // Of several records with one key, the last counts.
        let backwards = records.take(&Ids::first(records.len()).iter().rev().collect())?;
        let last = crate::value::KeyMap::default().add(&Seq::key_columns(&backwards, &key)?)?.1;
        let records = backwards.take(&last.into_iter().rev().collect())?;
        let (keys, mut written) = (Seq::key_columns(&records, &key)?, Ids::first(0));
        let changed = async {
            let routes = self.router(scope).await?.route(&records).await?;
            // Widening a column writes the table again, which gives its rows other ids.
            for (zone, own) in zones.iter_mut().zip(&routes).filter(|(_, own)| own.len() > 0) {
                zone.fit(&records.take(own)?).await?;
            }
            let (mut found, mut matches) = (Vec::new(), vec![0; records.len()]);
            for zone in &zones {
                let (ids, index) = existing(scope, zone, &key, &keys).await?;
                let places = index.positions(&keys)?;
                for (row, _) in places.iter().enumerate().filter(|(_, place)| **place != NONE) {
                    matches[row] += 1;
                    if matches[row] > 1 || index.repeat.is_some() && only != Some('i') {
                        let shown = print::to_string(&Val::one_or_list(keys.iter().map(|key| key.get(row)).collect()))?;
                        bail!(
                            Key,
                            "several rows have one of the keys to update, such as or after {shown}; delete them and append instead"
                        );
                    }
                }
                found.push(ids);
            }
            let is_written = |row: &u32| only != Some(if matches[*row as usize] == 0 { 'u' } else { 'i' });
            written = Ids::first(records.len()).iter().filter(is_written).collect();
            for (zone, ids) in zones.iter_mut().zip(&found).filter(|_| only != Some('i')) {
                remove(zone, ids).await?;
            }
            for (zone, own) in zones.iter_mut().zip(&routes) {
                let own = records.take(&own.iter().filter(is_written).collect())?;
                if own.len() > 0 {
                    zone.push(&own).await?;
                }
            }
            Ok(())
        };
        let outcome = changed.await;
        finish(zones, outcome).await?;
        records.take(&written)
    }
}
