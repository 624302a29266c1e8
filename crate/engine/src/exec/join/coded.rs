//! Holds a build's text as codes where it has few values. It then takes little memory, and a grouping above the join
//! can index its arrays by the codes.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use futures::future::ready;
use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Result, Type};

use super::Shape;
use crate::exec::pieces::pieces;
use crate::exec::pipeline::{Context, Stream};
use crate::exec::scan::chunks_in_question;
use crate::expr::{Dictionary, Expr, Mapping, Pick};
use crate::plan::rewrite::as_column;
use crate::plan::{Plan, Scan};

/// The most that the dictionaries of a column's chunks may add up to.
const MOST_BYTES: usize = 2 << 20;
/// A build of fewer rows has few enough to stand as codes themselves.
const LEAST_ROWS: f64 = 256.0;

#[derive(Clone)]
pub struct Coded(Arc<Dictionary>);

impl Coded {
    fn encode(&self, text: Expr) -> Result<Expr> {
        Ok(match text.as_pick() {
            Some((Pick { values, .. }, position)) if is_small(values) => {
                Expr::pick(self.0.apply(std::slice::from_ref(values), values.len())?, position.clone(), Type::Integer)
            }
            _ => Expr::map(self.0.clone(), vec![text], Type::Integer),
        })
    }

    /// The text of codes that have been given so far.
    pub fn decode(&self, code: Expr) -> Result<Expr> {
        Ok(Expr::pick(self.0.values()?, code, Type::Text))
    }
}

fn is_small(values: &ArrayRef) -> bool {
    quern_store::array_bytes(values) <= MOST_BYTES
}

async fn has_few_values(scan: &Scan, column: usize, context: &Context) -> Result<bool> {
    let mut bytes = 0;
    for chunk in chunks_in_question(scan, context).await? {
        let stored = scan.table.columns(&chunk, &[column], &context.call).await?.remove(0);
        bytes += if stored.domain().is_some() { stored.header_bytes() } else { 64 * chunk.rows() };
        if bytes > MOST_BYTES {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The pieces of the build, with codes in place of some text. `shape` is told which.
pub async fn encode(build: Plan, shape: &mut Shape, context: &Context) -> Result<Stream<Plan>> {
    shape.coded = vec![None; shape.build_types.len()];
    let is_worthwhile =
        shape.build_types[shape.key_count()..].contains(&Type::Text) && build.estimated_rows() >= LEAST_ROWS;
    let (first, rest) = pieces(build, context).into_future().await;
    let first = first.transpose()?;
    if let Some((scan, exprs)) = first.as_ref().and_then(Plan::as_projected_scan).filter(|_| is_worthwhile) {
        for (place, expr) in exprs.iter().enumerate().skip(shape.key_count()).filter(|(_, expr)| expr.ty == Type::Text)
        {
            let has_few = match as_column(expr) {
                Some(column) => !scan.table.is_far() && has_few_values(scan, column, context).await?,
                None => expr.as_pick().is_some_and(|(pick, _)| is_small(&pick.values)),
            };
            if has_few {
                shape.coded[place] = Some(Coded(Arc::new(Dictionary::default())));
                shape.build_types[place] = Type::Integer;
            }
        }
    }
    let coded = shape.coded.clone();
    let encode = move |piece: Plan| {
        if coded.iter().all(Option::is_none) {
            return Ok(piece);
        }
        let (input, exprs) = match piece {
            Plan::Project { input, exprs } => (*input, exprs),
            piece => (piece.clone(), piece.columns()),
        };
        let exprs = exprs.into_iter().zip(&coded).map(|(expr, coded)| match coded {
            Some(coded) => coded.encode(expr),
            None => Ok(expr),
        });
        Ok(input.project(exprs.collect::<Result<_>>()?))
    };
    Ok(stream::iter(first).map(Ok).chain(rest).and_then(move |piece| ready(encode(piece))).boxed_local())
}
