//! GROUP BY, in two levels: each thread combines rows in a [`Local`], and those feed one [`SharedGrouper`]. Rows that
//! are stored in the order of the keys need neither.

mod accumulator;
mod grouper;
mod keys;
mod layout;
mod local;
mod operands;
mod ordered;
mod route;
mod shared;
mod table;

use std::sync::{Arc, OnceLock};

use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result};

use self::accumulator::Groups;
use self::grouper::Spec;
use self::layout::Layout;
use self::local::Local;
use self::operands::Operands;
use self::route::Route;
use self::shared::{Remainder, SharedGrouper};
use super::pipeline::{Context, Stream, Work, later, ready};
use super::scan::{self, Morsel, Source};
use crate::expr::Expr;
use crate::plan::rewrite::{columns_of, renumber};
use crate::plan::{Aggregate, Plan, Scan};

/// Groups leave in batches of this many rows.
const OUTPUT_ROWS: usize = 1 << 14;

pub fn group(input: &Plan, keys: &[Expr], aggregates: &[Aggregate], context: &Context) -> Stream<Work> {
    let is_in_order = input.is_grouped_by(keys);
    let (mut keys, mut aggregates, input, context) =
        (keys.to_vec(), aggregates.to_vec(), input.clone(), context.clone());
    if let Plan::Scan(scan) = &input {
        let exprs = keys.iter_mut().chain(aggregates.iter_mut().flat_map(Aggregate::exprs_mut));
        exprs.for_each(|expr| renumber(expr, &|column| scan.columns[column]));
    }
    let columns = columns_of(keys.iter().chain(aggregates.iter().flat_map(Aggregate::exprs)));
    let kinds = keys.iter().map(|key| key.ty.physical()).collect();
    let spec = Spec { kinds, aggregates, memory: context.database.memory().clone() };
    if let (Plan::Scan(scan), true) = (&input, is_in_order) {
        return ordered::group(scan, columns, keys.into(), spec, &context).map_ok(ready).boxed_local();
    }
    let shared = Arc::new(SharedGrouper::new(spec));
    later(async move {
        let locals = match &input {
            Plan::Scan(scan) => from_scan(scan, columns, keys.into(), &shared, &context).await?,
            _ => from_batches(super::work(&input, &context), keys.into(), &shared, &context).await?,
        };
        for mut local in locals {
            local.flush()?;
            context.call.breathe().await?;
        }
        Ok(stream::iter(shared.remainders()).map(move |remainder| Ok(finish(remainder, shared.clone()))).boxed_local())
    })
}

fn finish(remainder: Remainder, shared: Arc<SharedGrouper>) -> Work {
    Box::new(move |emit: &mut dyn FnMut(Batch) -> Result<()>| {
        let all = shared.finish(remainder)?;
        (0..all.rows)
            .step_by(OUTPUT_ROWS)
            .try_for_each(|start| emit(all.slice(start, OUTPUT_ROWS.min(all.rows - start))))
    })
}

fn new_local(shared: &Arc<SharedGrouper>, keys: &Arc<[Expr]>) -> impl Fn() -> Local + Send + Sync + 'static {
    let (shared, keys) = (shared.clone(), keys.clone());
    move || Local::new(shared.clone(), keys.clone())
}

async fn from_batches(
    input: Stream<Work>,
    keys: Arc<[Expr]>,
    shared: &Arc<SharedGrouper>,
    context: &Context,
) -> Result<Vec<Local>> {
    let operands = Operands::new(keys.to_vec(), &shared.spec.aggregates, None, keys.is_empty());
    let add = move |local: &mut Local, _, work: Work| {
        work(&mut |batch| {
            let rows = operands.rows(&super::evaluate(&operands.exprs, &batch)?);
            let all = Groups::single(rows.count);
            if rows.keys.is_empty() {
                local.add_direct(all, &all.for_all(rows.inputs))
            } else {
                local.add_hashed(&rows)
            }
        })
    };
    context.fold(input, new_local(shared, &keys), add).await
}

/// The route that uses codes, and the one taken by threads that pass their rows straight to the shared table.
struct Routes {
    by_codes: Route,
    plain: OnceLock<Route>,
}

/// Groups a scan's rows before they are decoded. The expressions name the table's `columns`.
async fn from_scan(
    scan: &Scan,
    columns: Vec<usize>,
    keys: Arc<[Expr]>,
    shared: &Arc<SharedGrouper>,
    context: &Context,
) -> Result<Vec<Local>> {
    let (for_routes, for_morsels) = ((keys.clone(), shared.clone()), (keys.clone(), shared.clone()));
    let routes = move |source: &Source| {
        let (keys, shared) = &for_routes;
        Routes {
            by_codes: Route::new(Layout::choose(keys, source), keys, &shared.spec.aggregates, source),
            plain: OnceLock::new(),
        }
    };
    let add = move |local: &mut Local, _, (morsel, routes): (Morsel, Arc<Routes>)| {
        let (keys, shared) = &for_morsels;
        if !local.passes_through || routes.by_codes.layout.direct_slots.is_some() {
            return routes.by_codes.run(morsel, local);
        }
        let plain = || Route::new(Layout::plain(keys.len()), keys, &shared.spec.aggregates, &morsel.chunk.source);
        routes.plain.get_or_init(plain).run(morsel, local)
    };
    let morsels = scan::prepared(scan::morsels(scan, columns, None, context), routes);
    context.fold(morsels, new_local(shared, &keys), add).await
}
