//! Outside databases, whose connectors are in the page. `web/worker/outside.ts` carries the requests.

use std::rc::Rc;

use async_trait::async_trait;
use futures::stream::{self, StreamExt};
use js_sys::{Promise, Uint8Array};
use quern_engine::catalog::{Answers, Connection, Connectors};
use quern_engine::expr::Expr;
use quern_engine::import::parse_type;
use quern_formats::any::Any;
use quern_store::{Batch, Field, Result};
use wasm_bindgen::prelude::*;

use crate::js::{from_js, settle};
use crate::receive::{SentBatch, receive};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "object")]
    pub type Outside;
    #[wasm_bindgen(method)]
    fn number(this: &Outside) -> u32;
    #[wasm_bindgen(method)]
    fn open(this: &Outside, connection: u32, connector: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn describe(this: &Outside, connection: u32, table: Vec<String>) -> Promise;
    #[wasm_bindgen(method)]
    fn start(this: &Outside, query: u32, connection: u32, sql: &str, parameters: Uint8Array, types: Vec<String>);
    #[wasm_bindgen(method)]
    fn pull(this: &Outside, query: u32) -> Promise;
    #[wasm_bindgen(method)]
    fn end(this: &Outside, number: u32);

    /// The type that the connector declares for each column, or an empty string.
    #[wasm_bindgen(extends = SentBatch)]
    type OutsideBatch;
    #[wasm_bindgen(method, getter)]
    fn types(this: &OutsideBatch) -> Vec<String>;
}

/// A connection or a query in the page. It is numbered before it is asked for, so that it is ended however that goes.
struct Held(Outside, u32);

impl Held {
    fn new(outside: &Outside) -> Held {
        Held(JsValue::clone(outside).unchecked_into(), outside.number())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.end(self.1);
    }
}

#[async_trait(?Send)]
impl Connectors for Outside {
    async fn connect(&self, name: &str) -> Result<Option<Rc<dyn Connection>>> {
        let held = Held::new(self);
        Ok(settle(self.open(held.1, name)).await?.is_truthy().then(|| Rc::new(held) as _))
    }
}

fn typed(sent: &OutsideBatch) -> Result<(Vec<Field>, Batch)> {
    let (mut fields, mut batch) = receive(sent)?;
    for (column, name) in sent.types().iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        let field = &mut fields[column];
        let cast = parse_type(name).and_then(|ty| Ok((Expr::column(column, field.ty).cast(ty)?.eval(&batch)?, ty)));
        (batch.columns[column], field.ty) =
            cast.map_err(|error| error.context(format_args!("column \"{}\"", field.name)))?;
    }
    Ok((fields, batch))
}

#[async_trait(?Send)]
impl Connection for Held {
    async fn columns(&self, table: &[String]) -> Result<Vec<(Field, bool)>> {
        let columns: Vec<(String, String)> = from_js(settle(self.0.describe(self.1, table.to_vec())).await?)?;
        let column = |(name, ty): (String, String)| {
            let (ty, is_filterable) = ty.strip_suffix('?').map_or((&*ty, false), |ty| (ty, true));
            Ok((Field::new(name, parse_type(ty)?), is_filterable))
        };
        columns.into_iter().map(column).collect()
    }

    fn query(self: Rc<Self>, sql: &str, parameters: &[Any]) -> Answers {
        let (query, mut bytes) = (Held::new(&self.0), Vec::new());
        Any::List(parameters.to_vec()).encode(&mut bytes);
        let types = parameters.iter().map(|parameter| parameter.ty().to_string()).collect();
        self.0.start(query.1, self.1, sql, Uint8Array::from(&bytes[..]), types);
        // The query ends before its connection does.
        let next = async |held: (Held, Rc<Held>)| {
            let sent = settle(held.0.0.pull(held.0.1)).await?;
            if sent.is_undefined() { Ok(None) } else { Ok(Some((typed(sent.unchecked_ref())?, held))) }
        };
        stream::try_unfold((query, self), next).boxed_local()
    }
}
