//! `quern-split engine.wasm spl.wasm` moves the functions that only scripts and `.ctx` files use out of the first file
//! into the second.
//!
//! The second module imports the engine's memory, tables and globals, and puts its functions in the engine's table.
//! Where the engine refers to one of them it has a stub, which calls its export `link_spl` and then the table.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use walrus::ir::{Value, Visitor, dfs_in_order};
use walrus::{
    ConstExpr, ElementItems, ElementKind, ExportItem, FunctionBuilder, FunctionId, FunctionKind, GlobalKind,
    ImportKind, ImportedFunction, Module, Result, TableId, TagKind,
};

/// A function is SPL's if its name, which has its type arguments, has one of these.
const MARKS: [&str; 4] = ["quern_spl", "quern_wasm::spl::", "]::spl::", "::ctx::"];

/// Functions go by their numbers, which are the same in two parses of a module.
type Functions = BTreeSet<usize>;

struct Callees(Vec<FunctionId>);

impl Visitor<'_> for Callees {
    fn visit_function_id(&mut self, function: &FunctionId) {
        self.0.push(*function);
    }
}

fn callees(module: &Module, function: FunctionId) -> Vec<FunctionId> {
    let mut found = Callees(Vec::new());
    if let FunctionKind::Local(body) = &module.funcs.get(function).kind {
        dfs_in_order(&mut found, body, body.entry_block());
    }
    found.0
}

/// The table of functions, and what is in each of its slots.
fn slots(module: &Module) -> Result<(TableId, Vec<(i32, FunctionId)>)> {
    let (table, mut slots) = (module.tables.main_function_table()?.expect("the engine has a table"), Vec::new());
    for element in module.elements.iter() {
        match (&element.kind, &element.items) {
            (ElementKind::Active { offset: ConstExpr::Value(Value::I32(first)), .. }, ElementItems::Functions(all)) => {
                slots.extend((*first..).zip(all.iter().copied()));
            }
            _ => panic!("the table is filled in a way that is not expected"),
        }
    }
    Ok((table, slots))
}

/// The functions that stay, and the others that those refer to.
fn divide(module: &Module) -> Result<(Functions, Functions)> {
    let exported = module.exports.iter().filter_map(|export| match export.item {
        ExportItem::Function(function) => Some(function),
        _ => None,
    });
    let imported = module.funcs.iter().filter(|function| matches!(function.kind, FunctionKind::Import(_)));
    let mut reached: Vec<FunctionId> = slots(module)?.1.into_iter().map(|(_, function)| function).collect();
    reached.extend(exported.chain(module.start).chain(imported.map(|function| function.id())));
    let (mut kept, mut entries) = (Functions::new(), Functions::new());
    while let Some(id) = reached.pop() {
        let function = module.funcs.get(id);
        let is_marked = function.name.as_ref().is_some_and(|name| MARKS.iter().any(|mark| name.contains(mark)));
        if is_marked && matches!(function.kind, FunctionKind::Local(_)) {
            entries.insert(id.index());
        } else if kept.insert(id.index()) {
            reached.extend(callees(module, id));
        }
    }
    assert!(!entries.is_empty(), "no function has SPL's name");
    Ok((kept, entries))
}

/// Whatever the two modules share besides functions, each with the name by which it is exported. The names
/// differ from build to build, so that a module from a cache is never linked to another engine.
fn shared(module: &Module, build: u64) -> Vec<(String, ExportItem)> {
    let memories = module.memories.iter().map(|memory| memory.id().into());
    let tables = module.tables.iter().map(|table| table.id().into());
    let globals = module.globals.iter().map(|global| global.id().into());
    let tags = module.tags.iter().map(|tag| ExportItem::Tag(tag.id()));
    (0..).map(|number| format!("{build:x}-{number}")).zip(memories.chain(tables).chain(globals).chain(tags)).collect()
}

fn by_number(module: &Module) -> BTreeMap<usize, FunctionId> {
    module.funcs.iter().map(|function| (function.id().index(), function.id())).collect()
}

/// Leaves stubs for the entries. Gives each slot that the other module is to fill, with its function.
fn keep(engine: &mut Module, kept: &Functions, entries: &Functions) -> Result<Vec<(i32, usize)>> {
    let (functions, link, (table, slots)) = (by_number(engine), engine.exports.get_func("link_spl")?, slots(engine)?);
    let mut filled: Vec<(i32, usize)> = slots.iter().map(|(slot, function)| (*slot, function.index())).collect();
    filled.retain(|(_, function)| entries.contains(function));
    let known: BTreeMap<usize, i32> = filled.iter().map(|&(slot, function)| (function, slot)).collect();
    for &entry in entries {
        let slot = known.get(&entry).copied().unwrap_or_else(|| {
            let table = engine.tables.get_mut(table);
            table.initial += 1;
            table.maximum = table.maximum.map(|most| most.max(table.initial));
            filled.push_mut((table.initial as i32 - 1, entry)).0
        });
        let ty = engine.funcs.get(functions[&entry]).ty();
        let (takes, gives) = (engine.types.params(ty).to_vec(), engine.types.results(ty).to_vec());
        let arguments: Vec<_> = takes.iter().map(|&ty| engine.locals.add(ty)).collect();
        let mut stub = FunctionBuilder::new(&mut engine.types, &takes, &gives);
        let mut body = stub.func_body();
        body.call(link);
        arguments.iter().for_each(|&argument| _ = body.local_get(argument));
        body.i32_const(slot).call_indirect(ty, table);
        engine.funcs.get_mut(functions[&entry]).kind = FunctionKind::Local(stub.local_func(arguments));
    }
    let moved = functions.iter().filter(|(number, _)| !kept.contains(number) && !entries.contains(number));
    moved.for_each(|(_, &function)| engine.funcs.delete(function));
    Ok(filled)
}

/// Turns all that the engine keeps into imports. Gives the names of those that are used.
fn take(spl: &mut Module, kept: &Functions, filled: &[(i32, usize)], build: u64) -> Result<BTreeSet<String>> {
    let (functions, table) = (by_number(spl), slots(spl)?.0);
    spl.start = None;
    spl.imports.iter().map(|it| it.id()).collect::<Vec<_>>().into_iter().for_each(|it| spl.imports.delete(it));
    spl.exports.iter().map(|it| it.id()).collect::<Vec<_>>().into_iter().for_each(|it| spl.exports.delete(it));
    spl.elements.iter().map(|it| it.id()).collect::<Vec<_>>().into_iter().for_each(|it| spl.elements.delete(it));
    spl.data.iter().map(|it| it.id()).collect::<Vec<_>>().into_iter().for_each(|it| spl.data.delete(it));
    spl.memories.iter_mut().for_each(|memory| memory.data_segments.clear());
    spl.tables.iter_mut().for_each(|table| (table.elem_segments, table.maximum) = Default::default());
    for (name, item) in shared(spl, build) {
        let mut import = |kind: ImportKind| spl.imports.add("engine", &name, kind);
        match item {
            ExportItem::Memory(id) => spl.memories.get_mut(id).import = Some(import(ImportKind::Memory(id))),
            ExportItem::Table(id) => spl.tables.get_mut(id).import = Some(import(ImportKind::Table(id))),
            ExportItem::Global(id) => spl.globals.get_mut(id).kind = GlobalKind::Import(import(ImportKind::Global(id))),
            ExportItem::Tag(id) => spl.tags.get_mut(id).kind = TagKind::Import(import(ImportKind::Tag(id))),
            ExportItem::Function(_) => unreachable!("functions are shared below"),
        }
    }
    for number in kept {
        let function = spl.funcs.get_mut(functions[number]);
        let import = spl.imports.add("engine", &format!("f{number}"), function.id());
        function.kind = FunctionKind::Import(ImportedFunction { import, ty: function.ty() });
    }
    for &(slot, function) in filled {
        let place = ElementKind::Active { table, offset: ConstExpr::Value(Value::I32(slot)) };
        let element = spl.elements.add(place, ElementItems::Functions(vec![functions[&function]]));
        spl.tables.get_mut(table).elem_segments.insert(element);
    }
    walrus::passes::gc::run(spl);
    Ok(spl.imports.iter().map(|import| import.name.clone()).collect())
}

fn main() -> Result<()> {
    let [_, engine_path, spl_path] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: quern-split engine.wasm spl.wasm");
    };
    let whole = std::fs::read(engine_path)?;
    let build = BuildHasherDefault::<DefaultHasher>::new().hash_one(&whole);
    let (mut engine, mut spl) = (Module::from_buffer(&whole)?, Module::from_buffer(&whole)?);
    let (kept, entries) = divide(&engine)?;
    let used = take(&mut spl, &kept, &keep(&mut engine, &kept, &entries)?, build)?;
    let functions = by_number(&engine).into_iter().map(|(number, id)| (format!("f{number}"), id.into()));
    for (name, item) in shared(&engine, build).into_iter().chain(functions).filter(|(name, _)| used.contains(name)) {
        engine.exports.add(&name, item);
    }
    engine.emit_wasm_file(engine_path)?;
    spl.emit_wasm_file(spl_path)
}
