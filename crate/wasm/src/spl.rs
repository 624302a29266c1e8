//! Runs a script. The build moves this module, along with the crate that it calls, out of the engine's own file.

use std::cell::Cell;
use std::rc::Rc;

use js_sys::{ArrayBuffer, Uint8Array};
use quern_engine::{Call, Database};
use quern_formats::any::Any;
use quern_spl::{Lowered, Outcome, Settings};
use quern_store::{Result, error};
use wasm_bindgen::prelude::*;

use crate::gather::Gather;
use crate::query::{Request, Sink};
use crate::receive::split_values;

#[wasm_bindgen]
extern "C" {
    type TextDecoder;
    #[wasm_bindgen(constructor, catch)]
    fn new(label: &str, options: &JsValue) -> Result<TextDecoder, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn decode(this: &TextDecoder, bytes: &ArrayBuffer) -> Result<String, JsValue>;
}

fn decode(label: &str, bytes: &[u8]) -> Result<String> {
    let decoder = TextDecoder::new(label, &crate::js::object(&[("fatal", &JsValue::TRUE)]));
    let decoder = decoder.map_err(|_| error!(Argument, "there is no encoding \"{label}\"; try \"windows-1252\""))?;
    decoder.decode(&Uint8Array::from(bytes).buffer()).map_err(|_| error!(Format, "the text is not valid {label}"))
}

/// `offsets` are those of the time zone, as [`crate::host::zone`] takes them.
/// The value is a result if the script gives a table, and otherwise the bytes of a value of the type `any`.
pub async fn run(
    database: Database,
    request: Request,
    offsets: Vec<f64>,
    has_effects: bool,
    inspector: Option<Sink>,
    call: Rc<Call>,
) -> Result<JsValue> {
    let last_cells = Cell::new(Vec::new());
    let once = async || {
        let mut cells = Vec::new();
        let value = run_once(&database, &request, &offsets, inspector.is_some().then_some(&mut cells), &call).await;
        last_cells.set(cells);
        value
    };
    // What a script asks of an outside database may have effects there.
    let value = if has_effects || request.text().contains("connect") {
        once().await
    } else {
        database.until_settled(&call, once).await
    };
    if let (Some(inspector), cells @ [_, ..]) = (&inspector, &last_cells.take()[..]) {
        // The script's writes are committed, so nothing that happens to the listener may fail it.
        _ = inspector.send(&Uint8Array::from(cells)).await;
    }
    value
}

async fn run_once(
    database: &Database,
    request: &Request,
    offsets: &[f64],
    cells: Option<&mut Vec<u8>>,
    call: &Rc<Call>,
) -> Result<JsValue> {
    let sent = request.params().map(|sent| Uint8Array::new(&sent).to_vec()).unwrap_or_default();
    let values = split_values(&sent).map(Any::decode).collect::<Result<Vec<_>>>()?;
    let settings = Settings {
        parameters: request.names().into_iter().flatten().zip(values).collect(),
        zone: crate::host::zone(offsets),
        decoder: decode,
        lowered: Lowered::default(),
        cells,
    };
    match quern_spl::run(database, &request.text(), settings, call).await? {
        Outcome::Value(bytes) => Ok(Uint8Array::from(&bytes[..]).into()),
        Outcome::Table(fields, batch) => {
            let mut gather = Gather::new(&fields, database.memory().reservation("the script's value"));
            gather.push(&batch)?;
            gather.finish(call).await
        }
    }
}
