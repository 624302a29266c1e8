//! Functions that run other code, or read the loop around them.

use std::rc::Rc;

use quern_store::{Result, bail, error};

use super::function;
use crate::files::{File, whole};
use crate::run::{Frame, Function, Invocation};
use crate::script::run_cells;
use crate::syntax::{Content, Grid, Keyword, Kind};
use crate::value::{Val, constant};

pub const ALL: &[Function] = &[
    function!(Nothing, "func", "cell,a,…", "", "Calls the function in a cell, or the one of that name.", func),
    function!(
        Nothing,
        "call",
        "path,a,…",
        "",
        "Runs another script, with the arguments as its parameters.",
        call_script
    ),
    function!(
        Nothing,
        "eval",
        "s,a,…",
        "",
        "Evaluates a string where it stands. Each `?` in it takes the next argument, and `?2` the second.",
        eval
    ),
    function!(Nothing, "cum", "x", "", "Inside a loop function, the running sum.", cum),
];

/// The name and the parameters of `func area(w,h)`.
fn declaration(text: &str) -> (&str, Vec<&str>) {
    let (name, parameters) = text.split_once('(').unwrap_or((text, ""));
    (name.trim(), parameters.trim_end_matches(')').split(',').map(str::trim).filter(|name| !name.is_empty()).collect())
}

async fn func(call: &Invocation<'_>) -> Result<Val> {
    let (named, grid) = (call.argument(0, 0).ok_or_else(|| call.misuse())?, &call.scope.frame.grid);
    let is_function = |&cell: &usize| grid.cells[cell].content == Content::Statement(Keyword::Func);
    let cell = match named.node.kind {
        Kind::Cell(cell) => Some(cell).filter(is_function),
        _ => (0..grid.cells.len())
            .filter(is_function)
            .find(|&cell| declaration(&grid.cells[cell].text).0 == &*named.text),
    };
    let cell = cell.ok_or_else(|| error!(NotFound, "{} is no func", named.text))?;
    let (arguments, frame) = (call.values_from(1).await?, Rc::new(call.scope.frame.for_call(cell)?));
    let (names, end) = (declaration(&grid.cells[cell].text).1, grid.cells[cell].block_end);
    let is_free = |own: &usize| {
        *own == cell || grid.cells[*own].content == Content::Empty || grid.cells[*own].content == Content::Constant
    };
    let room = if names.is_empty() {
        (cell..(cell / grid.columns + 1) * grid.columns).take_while(is_free).count()
    } else {
        names.len()
    };
    if arguments.len() > room {
        bail!(Argument, "{} has room for {room} arguments, and is given {}", named.text, arguments.len());
    }
    let mut arguments = arguments.into_iter();
    names.iter().for_each(|name| frame.define(name, arguments.next().unwrap_or_default()));
    arguments.zip(cell..).for_each(|(argument, cell)| frame.set_cell(cell, argument));
    call.runtime().descend(run_in(frame, cell + 1..end)).await
}

async fn run_in(frame: Rc<Frame>, cells: std::ops::Range<usize>) -> Result<Val> {
    let value = run_cells(&frame, cells).await;
    frame.leave();
    value
}

impl Frame {
    /// Gives the parameters that a script declares their defaults.
    pub fn define_defaults(&self) {
        self.grid
            .parameters
            .iter()
            .for_each(|(name, default)| self.define(name, default.as_deref().map(constant::parse).unwrap_or_default()));
    }
}

async fn call_script(call: &Invocation<'_>) -> Result<Val> {
    let (runtime, named) = (&call.scope.frame.runtime, call.value(0).await?);
    let file = File::of(&named)?;
    let text = file.utf8(whole(runtime, &*file.text(runtime).await?).await?)?;
    let (grid, arguments) = (Rc::new(Grid::parse(&text, Some(file.path.to_string()))?), call.values_from(1).await?);
    if arguments.len() > grid.parameters.len() {
        bail!(Argument, "{} has {} parameters, and is given {}", file.path, grid.parameters.len(), arguments.len());
    }
    let frame = Rc::new(Frame::new(runtime.clone(), grid.clone(), call.scope.frame.depth + 1)?);
    frame.define_defaults();
    grid.parameters.iter().zip(arguments).for_each(|((name, _), argument)| frame.define(name, argument));
    let own = frame.clone();
    match runtime.descend(async move { run_cells(&own, 0..own.grid.cells.len()).await }).await {
        // `end` stops only the script that it is in.
        Err(_) if runtime.has_ended.take() => Ok(crate::script::last_value(&frame, 0..grid.cells.len())),
        outcome => outcome.inspect(|_| frame.leave()),
    }
}

async fn eval(call: &Invocation<'_>) -> Result<Val> {
    const MOST_NESTED: usize = 1000;
    let (text, values, runtime) = (call.value(0).await?, call.values_from(1).await?, call.runtime());
    if text.is_null() {
        return Ok(text);
    } else if runtime.evals.get() == MOST_NESTED {
        bail!(Limit, "evals nest more than {MOST_NESTED} deep");
    }
    let text = call.scope.expand(text.str()?.trim_start().trim_start_matches('=')).await?;
    let (node, scope) = (call.scope.parser(&text, &values).whole_expression()?, call.scope.clone());
    runtime.evals.set(runtime.evals.get() + 1);
    let value = runtime.descend(async move { scope.eval(&node).await }).await;
    runtime.evals.set(runtime.evals.get() - 1);
    value
}

async fn cum(call: &Invocation<'_>) -> Result<Val> {
    let (value, address) = (call.value(0).await?, std::ptr::from_ref(call.call).addr());
    let mut sums = call.scope.current()?.sums.borrow_mut();
    let place = sums.iter().position(|(own, _)| *own == address).unwrap_or(sums.len());
    let (_, sum) = if place == sums.len() { sums.push_mut((address, Val::Null)) } else { &mut sums[place] };
    sum.add_to_sum(&value).map(|()| sum.clone())
}
