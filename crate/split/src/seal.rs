//! Some libraries of `crate/codecs` link wasm-bindgen, for clocks and random numbers that no reader asks for. This
//! takes out its exports, and makes its imports trap, so that the module needs nothing but the engine.

use walrus::{ImportKind, Module, Result};

const EXPORTS: [&str; 2] = ["answer", "memory"];

pub fn seal(module: &mut Module) -> Result<()> {
    let exports = module.exports.iter().filter(|export| !EXPORTS.contains(&export.name.as_str()));
    exports.map(|export| export.id()).collect::<Vec<_>>().into_iter().for_each(|id| module.exports.delete(id));
    let imports = module.imports.iter().filter(|import| import.module != "engine").map(|import| import.kind.clone());
    for import in imports.collect::<Vec<_>>() {
        if let ImportKind::Function(function) = import {
            module.replace_imported_func(function, |(body, _)| _ = body.unreachable())?;
        }
    }
    module
        .customs
        .iter()
        .map(|(id, _)| id)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|id| _ = module.customs.delete(id));
    walrus::passes::gc::run(module);
    Ok(())
}
