//! What names mean where an expression stands: cells, variables, and the current members of the loops around it.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use quern_engine::suggest;
use quern_store::{Error, Result, bail, error};

use super::Runtime;
use crate::syntax::{Call, Grid, Kind, Node, Word};
use crate::value::{Column, NONE, Name, Receiver, Record, Seq, Table, Val, no_field};

const MAX_CALLS: usize = 10_000;

/// The cells and variables of a script, a task or one call of a function.
pub struct Frame {
    pub runtime: Rc<Runtime>,
    pub grid: Rc<Grid>,
    /// The cells that are this frame's own. The rest, and the variables that it has not set, are those of `outer`.
    own: Range<usize>,
    outer: Option<Rc<Frame>>,
    cells: RefCell<Vec<Val>>,
    variables: RefCell<Vec<Option<Val>>>,
    /// The cell and the round of each `for` that is under way.
    pub rounds: RefCell<Vec<(usize, i64)>>,
    /// The calls that are under way around it. A task counts as many, since tasks nest on the machine's stack.
    pub depth: usize,
}

impl Frame {
    pub const TASK_DEPTH: usize = MAX_CALLS / 20;

    pub fn new(runtime: Rc<Runtime>, grid: Rc<Grid>, depth: usize) -> Result<Frame> {
        let cells = (0..grid.cells.len()).map(|cell| grid.constant(cell)).collect();
        Frame::of(runtime, grid, 0, cells, depth)
    }

    fn of(runtime: Rc<Runtime>, grid: Rc<Grid>, first: usize, cells: Vec<Val>, depth: usize) -> Result<Frame> {
        if depth > MAX_CALLS {
            bail!(Limit, "calls nest more than {MAX_CALLS} deep, or forks more than {}", MAX_CALLS / Frame::TASK_DEPTH);
        }
        let (own, (variables, rounds)) = (first..first + cells.len(), Default::default());
        Ok(Frame { runtime, grid, own, outer: None, cells: RefCell::new(cells), variables, rounds, depth })
    }

    /// For a call of the function in a cell.
    pub fn for_call(self: &Rc<Frame>, cell: usize) -> Result<Frame> {
        let outer = self.outer.clone().unwrap_or_else(|| self.clone());
        let cells = (cell..self.grid.cells[cell].block_end).map(|cell| outer.cell(cell)).collect();
        Ok(Frame {
            outer: Some(outer),
            ..Frame::of(self.runtime.clone(), self.grid.clone(), cell, cells, self.depth + 1)?
        })
    }

    /// With its own copy of every cell and variable.
    pub fn copy(&self, deeper: usize) -> Result<Frame> {
        let cells = (0..self.grid.cells.len()).map(|cell| self.cell(cell)).collect();
        let copy = Frame::of(self.runtime.clone(), self.grid.clone(), 0, cells, self.depth + deeper)?;
        let slots =
            self.variables.borrow().len().max(self.outer.as_ref().map_or(0, |outer| outer.variables.borrow().len()));
        copy.variables.replace((0..slots).map(|slot| self.variable(slot)).collect());
        copy.rounds.replace(self.rounds.borrow().clone());
        Ok(copy)
    }

    /// A cursor keeps the frame that its expressions were written in, so a frame that is left lets go of its cursors and connections.
    pub fn leave(&self) {
        let (mut cells, mut variables) = (self.cells.borrow_mut(), self.variables.borrow_mut());
        let held = cells.iter_mut().chain(variables.iter_mut().flatten());
        held.filter(|value| {
            matches!(value.receiver(), Some(Receiver::Cursor | Receiver::Channel | Receiver::Connection))
        })
        .for_each(|value| *value = Val::Null);
    }

    #[inline]
    fn owner(&self, cell: usize) -> &Frame {
        self.outer.as_deref().filter(|_| !self.own.contains(&cell)).unwrap_or(self)
    }

    #[inline]
    pub fn cell(&self, cell: usize) -> Val {
        let owner = self.owner(cell);
        owner.cells.borrow()[cell - owner.own.start].clone()
    }

    pub fn set_cell(&self, cell: usize, value: Val) {
        let owner = self.owner(cell);
        let _old = std::mem::replace(&mut owner.cells.borrow_mut()[cell - owner.own.start], value);
    }

    #[inline]
    pub fn variable(&self, slot: usize) -> Option<Val> {
        let own = |frame: &Frame| frame.variables.borrow().get(slot)?.clone();
        own(self).or_else(|| own(self.outer.as_deref()?))
    }

    pub fn set_variable(&self, slot: usize, value: Val) {
        let mut variables = self.variables.borrow_mut();
        let slots = variables.len().max(slot + 1);
        variables.resize(slots, None);
        variables[slot] = Some(value);
    }

    pub fn define(&self, name: &str, value: Val) {
        self.set_variable(self.runtime.symbols.word(name).slot, value);
    }
}

/// The running sum of each call of `cum`, by the call's address.
pub type Sums = Rc<RefCell<Vec<(usize, Val)>>>;
type Hides = Rc<dyn Fn(&str) -> bool>;

/// A function's way through the members of a sequence.
#[derive(Clone)]
pub struct Loop {
    pub seq: Seq,
    pub at: Cell<usize>,
    /// The members of a cursor that came before the sequence.
    pub before: usize,
    pub sums: Sums,
    /// The records being made of the members, and how many of their fields are defined so far.
    pub made: Option<Rc<Table>>,
    pub defined: Cell<usize>,
    /// For each member, the values of the aggregates that a grouping has computed, by the addresses of their calls.
    pub computed: Rc<[(usize, Column)]>,
    /// `~~`
    pub running: Option<RefCell<Val>>,
    /// Set if there is no member, because the question is whether an expression needs one. It tells the member's fields.
    pub hides: Option<Hides>,
    pub outer: Option<Rc<Loop>>,
}

impl Loop {
    pub fn over(seq: Seq) -> Loop {
        let (at, sums, made, defined, computed, running, hides, outer) = Default::default();
        Loop { seq, at, before: 0, sums, made, defined, computed, running, hides, outer }
    }

    pub fn check_real(&self) -> Result<&Loop> {
        if self.hides.is_some() { Err(error!(Internal, "it depends on the member")) } else { Ok(self) }
    }

    pub fn member(&self) -> Result<Val> {
        Ok(self.check_real()?.seq.get(self.at.get()))
    }

    pub fn computed(&self, call: &Call) -> Option<&Column> {
        self.computed.iter().find(|(known, _)| *known == std::ptr::from_ref(call).addr()).map(|(_, values)| values)
    }

    /// The record, which may be null, that has a field of that name for the current member, and the field's number.
    #[inline]
    fn field(&self, word: &Word) -> Option<(Option<Record>, usize)> {
        let (at, find) = (self.at.get(), |table: &Table| table.find_again(&word.name, &word.hint));
        let own = match &*self.seq.view() {
            Column::Records(table, ids) => find(table).map(|field| {
                let row = if at < ids.len() { ids.get(at) } else { NONE };
                ((row != NONE).then(|| Record { table: table.clone(), row }), field)
            }),
            members @ Column::Vals(values) => match values.get(at).and_then(Val::first_record) {
                Some(record) => find(&record.table).map(|field| (Some(record), field)),
                None if self.outer.is_some() && self.is_blank() => {
                    members.table().and_then(|table| find(&table)).map(|field| (None, field))
                }
                None => None,
            },
            _ => None,
        };
        own.or_else(|| {
            let (made, field) = self.made.as_ref().and_then(|made| Some((made, find(made)?)))?;
            (field < self.defined.get()).then(|| (Some(Record { table: made.clone(), row: at as u32 }), field))
        })
    }

    /// Whether the member is null or an empty group.
    fn is_blank(&self) -> bool {
        self.hides.is_none() && self.seq.get(self.at.get()).members().len() == 0
    }
}

#[derive(Clone)]
pub struct Scope {
    pub frame: Rc<Frame>,
    /// The cell that the expression is written in.
    pub cell: usize,
    pub innermost: Option<Rc<Loop>>,
}

impl Scope {
    pub fn of_cell(frame: &Rc<Frame>, cell: usize) -> Scope {
        Scope { frame: frame.clone(), cell, innermost: None }
    }

    #[inline]
    pub fn runtime(&self) -> &Runtime {
        &self.frame.runtime
    }

    pub fn blame(&self, error: Error, function: &str) -> Error {
        self.frame.grid.blame(error, self.cell, function)
    }

    pub fn inside(&self, members: Loop) -> Scope {
        Scope { innermost: Some(Rc::new(Loop { outer: self.innermost.clone(), ..members })), ..self.clone() }
    }

    /// For expressions that are evaluated later: the loops around them stay at the members that they are at now.
    pub fn kept(&self) -> Scope {
        let mut loops: Vec<&Loop> = self.loops().collect();
        loops.reverse();
        loops.into_iter().fold(Scope::of_cell(&self.frame, self.cell), |scope, own| scope.inside(own.clone()))
    }

    /// Like [`Scope::kept`], and the cells and variables stay as they are now too.
    pub fn frozen(&self) -> Result<Scope> {
        Ok(Scope { frame: Rc::new(self.frame.copy(0)?), ..self.kept() })
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        std::iter::successors(self.innermost.as_deref(), |inner| inner.outer.as_deref())
    }

    pub fn current(&self) -> Result<&Loop> {
        self.innermost
            .as_deref()
            .ok_or_else(|| error!(Syntax, "~ and # have a meaning only inside a loop function"))?
            .check_real()
    }

    pub fn is_probing(&self) -> bool {
        self.loops().any(|own| own.hides.is_some())
    }

    /// The innermost loop whose member has a field of that name.
    #[inline]
    pub fn field(&self, word: &Word) -> Result<Option<(&Loop, Option<Record>, usize)>> {
        for own in self.loops() {
            if let Some((record, field)) = own.field(word) {
                return Ok(Some((own, record, field)));
            } else if own.hides.as_ref().is_some_and(|hides| hides(&word.name)) {
                own.check_real()?;
            }
        }
        Ok(None)
    }

    /// A variable, or else a field. `None` if there is neither.
    #[inline]
    pub fn look_up(&self, word: &Word) -> Result<Option<Val>> {
        if let Some(value) = self.frame.variable(word.slot) {
            return Ok(Some(value));
        }
        match self.field(word)? {
            Some((_, Some(record), field)) => record.get(field).map(Some),
            found => Ok(found.map(|_| Val::Null)),
        }
    }

    #[inline]
    pub fn value_of(&self, word: &Word) -> Result<Val> {
        match self.look_up(word)? {
            Some(value) => Ok(value),
            None if self.loops().any(Loop::is_blank) => Ok(Val::Null),
            None => Err(self.unknown(&word.name)),
        }
    }

    /// Fails, even if there turn out to be no rows, on a name that is no variable and none of some fields.
    pub fn check_names(&self, node: &Node, fields: &[Name]) -> Result<()> {
        match &node.kind {
            Kind::Word(word) if !fields.contains(&word.name) && self.look_up(word)?.is_none() => {
                Err(no_field(&word.name, fields))
            }
            // Other names are in scope inside a loop function, and an assignment makes one.
            _ if !node.is_plain || node.has_effects => Ok(()),
            _ => node.children().into_iter().try_for_each(|child| self.check_names(child, fields)),
        }
    }

    #[cold]
    fn unknown(&self, name: &str) -> Error {
        let variables =
            self.runtime().symbols.names().into_iter().filter(|(_, slot)| self.frame.variable(*slot).is_some());
        let fields = self.loops().filter_map(|own| own.seq.view().table()).flat_map(|table| table.names().to_vec());
        let known: Vec<_> = variables.map(|(name, _)| name).chain(fields).collect();
        error!(
            NotFound,
            "there is no cell, variable or field \"{name}\"{}",
            suggest::nearest(name, known.iter().map(|name| &**name))
        )
    }
}
