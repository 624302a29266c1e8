//! Calls of the functions that decide for themselves what their arguments are: values, names, or expressions to evaluate
//! for each member.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use quern_engine::suggest;
use quern_store::{Error, Result, bail, error};

use super::eval::pick;
use super::{Runtime, Scope};
use crate::scalar::{Scalar, Signature};
use crate::syntax::{Argument, Call, Item, Node};
use crate::value::{Column, Handle, Name, Receiver, Seq, Val, check_length};

pub type Run = for<'a> fn(&'a Invocation<'a>) -> LocalBoxFuture<'a, Result<Val>>;

pub struct Function {
    pub on: &'static [Receiver],
    pub signature: Signature,
    pub run: Run,
}

pub struct Invocation<'a> {
    pub scope: &'a Scope,
    pub call: &'a Call,
    pub receiver: Val,
    signature: &'static Signature,
}

impl Scope {
    pub(super) async fn invoke(&self, call: &Call) -> Result<Val> {
        if let Some(value) = self.computed(call)? {
            return Ok(value);
        }
        let (name, runtime) = (&*call.word.name, self.runtime());
        let mut receiver = match &call.receiver {
            Some(receiver) if let Some(count) = self.counted_rows(call, receiver).await? => return Ok(count),
            Some(receiver) => self.eval(receiver).await?,
            None if let Some((seq, position)) = self.frame.variable(call.word.slot).zip(call.only_argument()) => {
                return pick(&seq, &self.eval(position).await?);
            }
            None => Val::Null,
        };
        match receiver {
            Val::Null if call.receiver.is_some() => return Ok(Val::Null),
            Val::Int(count) if matches!(name, "" | "new" | "run" | "conj" | "select" | "sum" | "count" | "iterate") => {
                receiver = Column::count(1, check_length(count.max(0) as u64)?).into()
            }
            Val::Handle(_) if self.is_probing() => bail!(Internal, "it may have effects"),
            _ => {}
        }
        let on = if call.receiver.is_none() { Some(Receiver::Nothing) } else { receiver.receiver() };
        let shown = if name.is_empty() { ".(x)" } else { name };
        let Some(function) =
            on.map_or(Ok(None), |on| runtime.function(call, on)).map_err(|error| self.blame(error, shown))?
        else {
            let field = match receiver.first_record() {
                Some(record) => record.table.find(name).map(|field| record.get(field)).transpose()?,
                None => self.look_up(&call.word)?.filter(|_| call.receiver.is_none()),
            };
            let Some((seq, position)) = field.zip(call.only_argument()) else {
                return Err(self.unknown_function(call, &receiver));
            };
            return pick(&seq, &self.eval(position).await?);
        };
        let invocation = Invocation { scope: self, call, receiver, signature: &function.signature };
        (function.run)(&invocation).await.map_err(|error| self.blame(error, shown))
    }

    /// `cs.fetch().len()` needs no row to be made: it is `cs.skip()`, but null for none.
    async fn counted_rows(&self, call: &Call, receiver: &Node) -> Result<Option<Val>> {
        let is_bare = |call: &Call, name: &str| {
            &*call.word.name == name && call.letters.is_empty() && call.arguments.all().next().is_none()
        };
        let fetch = receiver.as_call().filter(|fetch| is_bare(call, "len") && is_bare(fetch, "fetch"));
        let Some((fetch, cursor)) = fetch.and_then(|fetch| Some((fetch, fetch.receiver.as_ref()?))) else {
            return Ok(None);
        };
        let receiver = self.eval(cursor).await?;
        let is_skip =
            |function: &&&Function| function.signature.name == "skip" && function.on.contains(&Receiver::Cursor);
        let skip = self.runtime().library.iter().find(is_skip).expect("a cursor can skip");
        if !receiver.is_null() && receiver.receiver() != Some(Receiver::Cursor) {
            return Err(self.blame(receiver.not("a cursor"), "fetch"));
        }
        let invocation = Invocation { scope: self, call: fetch, receiver, signature: &skip.signature };
        let count = if invocation.receiver.is_null() {
            0
        } else {
            (skip.run)(&invocation).await.map_err(|error| self.blame(error, "fetch"))?.int()?
        };
        Ok(Some(if count == 0 { Val::Null } else { Val::Int(count) }))
    }

    fn unknown_function(&self, call: &Call, receiver: &Val) -> Error {
        let (name, is_method) = (&*call.word.name, call.receiver.is_some());
        if let Some(Err(misuse)) = Scalar::find(name, is_method).map(|scalar| call.operands(scalar)) {
            return self.blame(misuse, name);
        }
        let on = receiver.receiver().unwrap_or(Receiver::Nothing);
        let functions = self
            .runtime()
            .library
            .iter()
            .filter(|function| function.on.contains(&on))
            .map(|function| function.signature.name);
        let hint = suggest::nearest(
            name,
            functions.chain(
                Scalar::all().filter(|scalar| scalar.is_method == is_method).map(|scalar| scalar.signature.name),
            ),
        );
        match is_method {
            true => error!(NotFound, "{} has no function \"{name}\"{hint}", receiver.kind()),
            false => error!(NotFound, "there is no function \"{name}\"{hint}"),
        }
    }
}

impl Runtime {
    /// The function that a call names, once its options and arguments are seen to fit.
    fn function(&self, call: &Call, on: Receiver) -> Result<Option<&'static Function>> {
        if let Some(known) =
            call.checked.get().map(|number| self.library[number]).filter(|known| known.on.contains(&on))
        {
            return Ok(Some(known));
        }
        let is_named = |function: &&Function| function.signature.name == &*call.word.name && function.on.contains(&on);
        let Some(number) = self.library.iter().position(is_named) else { return Ok(None) };
        self.library[number].signature.check(&call.letters, &call.arguments)?;
        call.checked.set(Some(number));
        Ok(Some(self.library[number]))
    }

    /// Checks a call that something other than the library carries out.
    pub fn check_as(&self, call: &Call, on: Receiver) -> Result<()> {
        self.function(call, on).map(drop)
    }
}

impl<'a> Invocation<'a> {
    pub fn runtime(&self) -> &'a Runtime {
        self.scope.runtime()
    }

    pub fn name(&self) -> &'static str {
        self.signature.name
    }

    pub fn has(&self, letter: char) -> bool {
        self.call.options.has(letter)
    }

    /// The one among some options that is given.
    pub fn mode(&self, letters: &str) -> Result<Option<char>> {
        let mut given = letters.chars().filter(|&letter| self.has(letter));
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => bail!(Argument, "@{first} and @{second} cannot be given together"),
            (only, _) => Ok(only),
        }
    }

    pub fn misuse(&self) -> Error {
        self.signature.misuse()
    }

    pub fn seq(&self) -> &Seq {
        self.receiver.seq().expect("the function was chosen by its receiver")
    }

    pub fn this<T: Handle>(&self) -> Rc<T> {
        self.receiver.handle().expect("the function was chosen by its receiver")
    }

    /// The receiver, as the call's own value.
    pub fn itself(&self) -> Result<Val> {
        Ok(self.receiver.clone())
    }

    pub fn section(&self, section: usize) -> &'a [Item] {
        self.call.arguments.section(section)
    }

    /// How many sections are written, empty ones too.
    pub fn sections(&self) -> usize {
        self.call.arguments.0.len()
    }

    pub fn argument(&self, section: usize, item: usize) -> Option<&'a Argument> {
        self.call.arguments.part(section, item, 0)
    }

    pub fn first_of<'b>(&self, item: &'b Item) -> Result<&'b Argument> {
        item[0].as_ref().ok_or_else(|| self.misuse())
    }

    pub fn node(&self, section: usize, item: usize) -> Result<Rc<Node>> {
        self.argument(section, item).map(|argument| argument.node.clone()).ok_or_else(|| self.misuse())
    }

    /// An expression that defaults to `~`.
    pub fn node_or_member(&self, item: usize) -> Rc<Node> {
        self.node(0, item).unwrap_or_else(|_| Node::member())
    }

    pub fn nodes(&self, section: usize) -> Result<Vec<Rc<Node>>> {
        self.section(section).iter().map(|item| Ok(self.first_of(item)?.node.clone())).collect()
    }

    pub fn names(&self, section: usize) -> Result<Vec<Name>> {
        self.section(section).iter().map(|item| self.first_of(item)?.name()).collect()
    }

    /// `None` if the part is left out.
    pub async fn part(&self, section: usize, item: usize, part: usize) -> Result<Option<Val>> {
        let Some(argument) = self.call.arguments.part(section, item, part) else { return Ok(None) };
        self.scope.eval(&argument.node).await.map(Some)
    }

    /// An item of the first section.
    pub async fn optional(&self, item: usize) -> Result<Option<Val>> {
        self.part(0, item, 0).await
    }

    pub async fn value(&self, item: usize) -> Result<Val> {
        self.optional(item).await?.ok_or_else(|| self.misuse())
    }

    /// The items of the first section from one on.
    pub async fn values_from(&self, first: usize) -> Result<Vec<Val>> {
        let mut values = Vec::new();
        for item in first..self.section(0).len() {
            values.push(self.optional(item).await?.unwrap_or_default());
        }
        Ok(values)
    }

    /// `k:n` as the first item of a section.
    pub async fn segment(&self, section: usize) -> Result<Option<(u64, u64)>> {
        match (self.part(section, 0, 0).await?, self.part(section, 0, 1).await?) {
            (None, None) => Ok(None),
            (Some(part), Some(parts)) => match (part.int()?, parts.int()?) {
                (part, parts) if (1..=parts).contains(&part) && parts < 1 << 31 => {
                    Ok(Some((part as u64, parts as u64)))
                }
                (part, parts) => bail!(Argument, "there is no segment {part} of {parts}; they are counted from 1"),
            },
            _ => bail!(Argument, "a segment is written k:n; for n parts at once, use @m"),
        }
    }

    /// The parts of a multicursor, as the first item of a section.
    pub async fn parts(&self, section: usize) -> Result<u64> {
        if self.call.arguments.part(section, 0, 1).is_some() {
            bail!(Argument, "@m takes the number of parts, and no segment");
        }
        let parts = self.part(section, 0, 0).await?.map_or(Ok(self.runtime().call.threads()), |parts| parts.size())?;
        Ok(parts.clamp(1, 1024) as u64)
    }
}
