//! Errors and small values on their way to and from JavaScript.

use futures::TryFutureExt;
use js_sys::futures::JsFuture;
use js_sys::{Object, Promise, Reflect};
use quern_store::{Code, Error, Result, error};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

pub fn object(members: &[(&str, &JsValue)]) -> JsValue {
    let object = Object::new();
    for (name, value) in members {
        Reflect::set(&object, &JsValue::from_str(name), value).expect("a new object takes any member");
    }
    object.into()
}

pub fn to_js(value: &impl Serialize) -> Result<JsValue> {
    serde_wasm_bindgen::to_value(value).map_err(|cause| error!(Internal, "{cause}"))
}

/// The page has checked what it sends, so a failure here is Quern's own fault.
pub fn from_js<T: DeserializeOwned>(value: JsValue) -> Result<T> {
    serde_wasm_bindgen::from_value(value).map_err(|cause| error!(Internal, "{cause}"))
}

pub fn error_to_js(error: &Error) -> JsValue {
    let place = error.place();
    let number = |value: Option<u64>| JsValue::from(value.map(|value| value as f64));
    object(&[
        ("code", &error.code().name().into()),
        ("message", &error.message().into()),
        ("file", &place.file.as_deref().into()),
        ("cell", &place.cell.as_deref().into()),
        ("line", &number(place.line)),
        ("column", &number(place.column)),
    ])
}

/// A member of something thrown, if it is text.
pub fn text_member(thrown: &JsValue, name: &str) -> Option<String> {
    Reflect::get(thrown, &name.into()).ok()?.as_string()
}

/// A `QuernError` keeps its code and file; anything else that was thrown gets `fallback`.
pub fn error_from_js(thrown: &JsValue, fallback: Code) -> Error {
    let code = text_member(thrown, "code").and_then(|name| Code::from_name(&name)).unwrap_or(fallback);
    let error = Error::new(code, text_member(thrown, "message").unwrap_or_else(|| format!("{thrown:?}")));
    match text_member(thrown, "file") {
        Some(file) => error.in_file(&file),
        None => error,
    }
}

/// Waits for a promise of the worker's, which rejects with a `QuernError`.
///
/// The rejection counts as handled from this call on, even if the future is never polled. One that nothing handled
/// would be taken for a trap.
pub fn settle(promise: Promise) -> impl Future<Output = Result<JsValue>> {
    JsFuture::from(promise).map_err(|thrown| error_from_js(&thrown, Code::Internal))
}
