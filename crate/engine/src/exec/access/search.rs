//! Runs probes for as long as they pay, intersecting and uniting the rows that they find.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, try_join_all};
use futures::stream::TryStreamExt;
use quern_store::Result;

use super::cost::Cost;
use super::probe::Probe;
use crate::catalog::{Index, IndexKind};
use crate::exec::pipeline::Context;
use crate::exec::scan::{Survey, survey};
use crate::plan::{Plan, Scan};

/// Rising row ids, or nothing if finding them would cost too much.
type Found = Option<Vec<u64>>;

pub fn rows<'a>(
    probe: &'a Probe,
    cost: &'a Cost,
    context: &'a Context,
    notes: &'a mut Vec<String>,
) -> LocalBoxFuture<'a, Result<Found>> {
    async move {
        match probe {
            Probe::Entries(..) => unreachable!("a search is always part of `All`"),
            Probe::All(parts) => intersect(parts, *cost, context, notes).await,
            Probe::Any(parts) => {
                let (mut all, share) = (Vec::new(), cost.divided(parts.len()));
                for part in parts {
                    let Some(mut found) = rows(part, &share, context, notes).await? else { return Ok(None) };
                    all.append(&mut found);
                }
                Ok(Some(in_order(all)))
            }
        }
    }
    .boxed_local()
}

async fn intersect(parts: &[Probe], mut cost: Cost, context: &Context, notes: &mut Vec<String>) -> Result<Found> {
    // A text index is in many runs, which makes even a survey dear, so it waits to see what the others find.
    let is_text = |part: &&Probe| matches!(part, Probe::Entries(index, _) if index.definition.kind == IndexKind::Text);
    let (texts, others): (Vec<&Probe>, Vec<&Probe>) = parts.iter().partition(is_text);
    let kept = narrow(&others, None, &mut cost, context, notes).await?;
    narrow(&texts, kept, &mut cost, context, notes).await
}

/// Intersects what the parts find with the rows `kept` so far.
async fn narrow(
    parts: &[&Probe],
    mut kept: Found,
    cost: &mut Cost,
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<Found> {
    let before = *cost;
    let surveys = parts.iter().map(|part| async move {
        match part {
            Probe::Entries(index, scan) if before.affords(index, 0) => survey(scan, context).await.map(Some),
            _ => Ok(None),
        }
    });
    let mut ranked: Vec<(&Probe, Option<Survey>)> = parts.iter().copied().zip(try_join_all(surveys).await?).collect();
    ranked.sort_by_key(|(_, survey)| survey.map_or((u64::MAX, 0), |survey| (survey.certain, survey.possible)));
    for (part, survey) in ranked {
        let found = match part {
            Probe::Entries(index, scan) => {
                let is_affordable = survey.is_some_and(|survey| cost.affords_search(index, &survey));
                let found = if is_affordable { search(index, scan, cost, context).await? } else { None };
                let outcome = match (&found, &kept) {
                    (Some(found), _) => format!("gave {} of {} entries", found.len(), index.entries.rows()),
                    (None, None) => "skipped: scanning costs less".to_owned(),
                    (None, Some(_)) => "skipped: testing the rows found so far costs less".to_owned(),
                };
                let note = format!("Index {} {outcome}", index.definition.name);
                notes.extend((notes.last() != Some(&note)).then_some(note));
                found
            }
            _ => rows(part, cost, context, notes).await?,
        };
        if let Some(mut found) = found {
            if let Some(kept) = &kept {
                let mut rest = &kept[..];
                found.retain(|id| {
                    rest = &rest[rest.iter().take_while(|other| *other < id).count()..];
                    rest.first() == Some(id)
                });
            }
            *cost = cost.with_candidates(found.len());
            kept = Some(found);
        }
    }
    Ok(kept)
}

async fn search(index: &Index, scan: &Scan, cost: &Cost, context: &Context) -> Result<Found> {
    let most = cost.most_entries(index).min(context.database.memory().available() as u64 / 32);
    let (mut ids, mut batches) = (Vec::new(), crate::exec::batches(&Plan::Scan(scan.clone()), context));
    while let Some(batch) = batches.try_next().await? {
        ids.extend_from_slice(bytemuck::cast_slice(batch.columns[0].as_primitive::<Int64Type>().values()));
        if ids.len() as u64 > most {
            return Ok(None);
        }
    }
    Ok(Some(in_order(ids)))
}

/// Sorts ids and drops repeats; through a bitmap if they are dense enough.
fn in_order(mut ids: Vec<u64>) -> Vec<u64> {
    let words = ids.iter().max().map_or(0, |last| last / 64 + 1);
    if ids.is_sorted() || words > 8 * ids.len() as u64 {
        ids.sort_unstable();
        ids.dedup();
        return ids;
    }
    let mut bits = vec![0u64; words as usize];
    ids.drain(..).for_each(|id| bits[(id / 64) as usize] |= 1 << (id % 64));
    for (first, mut word) in (0..).step_by(64).zip(bits) {
        while word != 0 {
            ids.push(first + u64::from(word.trailing_zeros()));
            word &= word - 1;
        }
    }
    ids
}
