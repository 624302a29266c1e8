//! esProc's SPL.
//!
//! Each module uses only those after it: `inspect`, `library`, `script`, `stored` and `files`, `cursor`, `rows`, `lower`, `run`,
//! `syntax`, `scalar`, `value`. `run` interprets one value at a time, and `lower` turns the same expressions into the
//! engine's, so that work on many rows runs as SQL's does.

mod cursor;
mod files;
mod inspect;
mod library;
mod lower;
mod rows;
mod run;
mod scalar;
mod script;
mod stored;
mod syntax;
mod value;

use std::rc::Rc;

pub use library::reference;
use quern_engine::expr::functions::seed_random;
use quern_engine::runtime::clock;
use quern_engine::{Call, Database};
use quern_formats::any::Any;
use quern_formats::zone::Zone;
use quern_store::{Batch, Field, Result};
pub use run::Decoder;

use crate::cursor::Cursor;
use crate::run::{Frame, Runtime};
use crate::syntax::Grid;
use crate::value::{Column, Val};

/// Below this many rows, lowering an expression takes longer than interpreting it.
const LEAST_LOWERED: usize = 128;

/// When expressions are turned into the engine's. No choice changes an answer.
#[derive(Clone, Copy, Debug, Default)]
pub enum Lowered {
    #[default]
    WhereItPays,
    Always,
    Never,
}

pub struct Settings<'a> {
    pub parameters: Vec<(String, Any<'a>)>,
    pub zone: Zone,
    pub decoder: Decoder,
    pub lowered: Lowered,
    /// Gets the values of the cells, even if the script fails.
    pub cells: Option<&'a mut Vec<u8>>,
}

/// A script's value.
pub enum Outcome {
    /// Records of one structure.
    Table(Vec<Field>, Batch),
    /// Anything else, in the bytes of the type `any`.
    Value(Vec<u8>),
}

/// Frees a script's values however it ends, even if its future is dropped.
struct Ending(Rc<Runtime>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.end();
        _ = self.0.database.make_room(0);
    }
}

pub async fn run(database: &Database, script: &str, settings: Settings<'_>, call: &Rc<Call>) -> Result<Outcome> {
    let Settings { parameters, zone, decoder, lowered, cells } = settings;
    let least = [LEAST_LOWERED, 0, usize::MAX][lowered as usize];
    let ending =
        Ending(Rc::new(Runtime::new(database.clone(), call.clone(), zone, decoder, least, library::functions())));
    let (runtime, grid) = (&ending.0, Rc::new(Grid::parse(script, None)?));
    let frame = Rc::new(Frame::new(runtime.clone(), grid.clone(), 0)?);
    seed_random(clock::now().unwrap_or(0) as u64);
    frame.define_defaults();
    for (name, mut value) in parameters {
        localize(&mut value, &runtime.zone);
        frame.define(&name, Val::from_any(&value, true));
    }
    let value = async {
        let value = match script::run_cells(&frame, 0..grid.cells.len()).await {
            Err(_) if runtime.has_ended.get() => script::last_value(&frame, 0..grid.cells.len()),
            value => value?,
        };
        if let Some(cursor) = value.handle::<Cursor>() { cursor.fetch_all().await } else { Ok(value) }
    };
    let value = runtime.strand(value).await;
    if let Some(cells) = cells {
        match inspect::cells(&frame) {
            Ok(found) => *cells = found,
            Err(error) => return Err(value.err().unwrap_or(error)),
        }
    }
    outcome(&value?)
}

/// A caller's timestamps are instants, and a script's are what its zone's clocks show.
fn localize(value: &mut Any, zone: &Zone) {
    match value {
        Any::Timestamp(instant) => *instant = zone.local(*instant),
        Any::List(members) => members.iter_mut().for_each(|member| localize(member, zone)),
        Any::Object(members) => members.iter_mut().for_each(|(_, member)| localize(member, zone)),
        _ => {}
    }
}

fn outcome(value: &Val) -> Result<Outcome> {
    let members = value.members();
    let has_gaps = match &members {
        Column::Records(_, ids) => ids.has_none(),
        Column::Vals(values) => values.iter().any(Val::is_null),
        _ => true,
    };
    let Some(names) = members.names().filter(|names| value.seq().is_ok() && !has_gaps && !names.is_empty()) else {
        let mut bytes = Vec::new();
        return value.encode(&mut bytes).map(|()| Outcome::Value(bytes));
    };
    let column =
        |name: &value::Name| members.field(name)?.to_sql_array().map(|(array, ty)| (Field::new(&**name, ty), array));
    let (fields, arrays) = names.iter().map(column).collect::<Result<_>>()?;
    Ok(Outcome::Table(fields, Batch::new(arrays, members.len())))
}
