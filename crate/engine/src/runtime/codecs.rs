//! The engine's side of `crate/codecs`. Nothing here may be called before [`super::Part::Codecs`] is loaded.

use std::cell::Cell;
use std::sync::OnceLock;

use quern_formats::exchange::read_error;
use quern_store::{Reader, Result, Writer, error};

use super::Memory;

/// The most that the module's own addresses allow.
const MOST_BYTES: usize = 2000 << 20;
const LEAST_BYTES: usize = 64 << 20;
/// Its memory never shrinks, so an instance that has grown past this is not kept.
const KEPT_BYTES: usize = 64 << 20;

/// An instance of the module, which belongs to the thread that started it.
pub trait Instance {
    /// After an error, the instance is of no more use.
    fn ask(&mut self, request: &[u8], file: &[u8], budget: usize) -> Result<Vec<u8>>;
    fn memory_bytes(&self) -> usize;
}

type Start = fn() -> Result<Box<dyn Instance>>;

static START: OnceLock<Start> = OnceLock::new();

thread_local! {
    static IDLE: Cell<Option<Box<dyn Instance>>> = const { Cell::new(None) };
}

pub fn install(start: Start) {
    START.get_or_init(|| start);
}

fn start() -> Result<Box<dyn Instance>> {
    START.get().ok_or_else(|| error!(Unsupported, "Parquet, Arrow and Excel are read only in WebAssembly"))?()
}

fn parse<T>(reply: &[u8], read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
    let input = &mut Reader(reply);
    read_error(input).and_then(|()| read(input))
}

/// Asks whatever instance the thread has. It stands for the memory that a request may use.
#[derive(Clone, Copy)]
pub struct Codecs(usize);

/// An instance for requests that depend on earlier ones.
pub struct Session(Box<dyn Instance>, usize);

impl Codecs {
    pub fn new(memory: &Memory) -> Codecs {
        Codecs(memory.limit().clamp(LEAST_BYTES, MOST_BYTES))
    }

    pub fn ask<T>(self, request: &Writer, file: &[u8], read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        let mut instance = IDLE.take().map_or_else(start, Ok)?;
        let reply = instance.ask(&request.0, file, self.0)?;
        IDLE.set(Some(instance).filter(|instance| instance.memory_bytes() <= KEPT_BYTES));
        parse(&reply, read)
    }

    pub fn session(self) -> Result<Session> {
        Ok(Session(start()?, self.0))
    }
}

impl Session {
    pub fn ask<T>(&mut self, request: &Writer, file: &[u8], read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        parse(&self.0.ask(&request.0, file, self.1)?, read)
    }
}
