//! A script's text as a grid of cells, and a cell's text as a tree.

mod grid;
mod parse;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

pub use grid::{Content, Grid, Keyword};
pub use parse::{Parser, Symbols, macros};
use quern_store::{Result, bail};

use crate::scalar::{Operator, Options, Scalar, Signature};
use crate::value::{Name, Val};

/// Calls of these change something, or read what another call may change.
const EFFECTS: &str = "append attach call channel close connect create delete eval execute export fetch func index insert keys \
    modify movefile push query record rename reset result run skip switch update write";
const AGGREGATES: &str = "sum count avg min max icount median top maxp minp iterate";

pub struct Node {
    pub kind: Kind,
    /// It is evaluated without ever waiting.
    pub is_plain: bool,
    pub has_effects: bool,
    pub is_volatile: bool,
    /// It reads other members than the current one, as `F[-1]` does.
    pub has_offsets: bool,
    pub depth: usize,
}

/// A bare name, which may turn out to be a variable or a field.
pub struct Word {
    pub name: Name,
    /// The place of a variable of this name.
    pub slot: usize,
    /// Where a field of this name was last found.
    pub hint: Cell<usize>,
}

pub enum Kind {
    Constant(Val),
    Word(Word),
    Cell(usize),
    /// `A2:B3`, in a list.
    Cells(Vec<usize>),
    /// `@`
    OwnCell,
    /// `#A2`
    Round(usize),
    /// `~`, or `A.~`
    Member(Option<Rc<Node>>),
    /// `#`, or `A.#`
    Position(Option<Rc<Node>>),
    /// `~~`
    Running,
    /// `#K`, among the fields of a composite table.
    Dimension,
    Field(Rc<Node>, Word),
    /// `r.#2`, or `#2`
    FieldAt(Option<Rc<Node>>, i64),
    /// `x[i]`
    Offset(Rc<Node>, Rc<Node>),
    /// `x[a:b]`
    Window(Rc<Node>, [Option<Rc<Node>>; 2]),
    /// `A(i)`
    Index(Rc<Node>, Rc<Node>),
    List(Vec<Rc<Node>>),
    Negate(Rc<Node>),
    Not(Rc<Node>),
    Binary(Operator, Rc<Node>, Rc<Node>),
    /// `&&`, or with `true` `||`: the value of a term that settles the whole.
    Connect(bool, Vec<Rc<Node>>),
    Assign(Rc<Node>, Option<Operator>, Rc<Node>),
    /// `a,b`
    Steps(Vec<Rc<Node>>),
    /// `if`, or with a subject `case`.
    Choose {
        subject: Option<Rc<Node>>,
        branches: Vec<[Rc<Node>; 2]>,
        otherwise: Option<Rc<Node>>,
    },
    /// `ifn`, or with `true` `nvl`.
    FirstOf(bool, Vec<Rc<Node>>),
    Call(Box<Call>),
}

pub struct Call {
    pub receiver: Option<Rc<Node>>,
    /// Empty for `A.(x)`.
    pub word: Word,
    pub letters: Name,
    pub options: Options,
    pub arguments: Arguments,
    /// If it is a call of a scalar function: that, and its operands in a row, the receiver first.
    pub scalar: Option<(&'static Scalar, Vec<Option<Rc<Node>>>)>,
    /// Whether a grouping would take it for an aggregate.
    pub is_aggregate: bool,
    /// The library's entry that it was last checked against.
    pub checked: Cell<Option<usize>>,
}

#[derive(Clone)]
pub struct Argument {
    pub node: Rc<Node>,
    pub text: Name,
}

/// The parts of one item, which `:` separates.
pub type Item = Vec<Option<Argument>>;

/// Sections of items. A section in which nothing is written has none.
#[derive(Clone, Default)]
pub struct Arguments(pub Vec<Vec<Item>>);

fn is_among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|known| known == name)
}

impl Node {
    pub fn new(kind: Kind) -> Rc<Node> {
        let mut node =
            Node { kind, is_plain: true, has_effects: false, is_volatile: false, has_offsets: false, depth: 0 };
        let (mut is_plain, mut has_effects, mut is_volatile, mut has_offsets, mut depth) =
            (true, false, false, false, 0);
        match &node.kind {
            Kind::Assign(..) => has_effects = true,
            Kind::Offset(..) | Kind::Window(..) => (has_offsets, is_plain) = (true, false),
            Kind::Call(call) => match call.scalar {
                Some((scalar, _)) => is_volatile = scalar.is_volatile,
                None => (is_plain, has_effects) = (false, is_among(&call.word.name, EFFECTS)),
            },
            _ => {}
        }
        for child in node.children() {
            is_plain &= child.is_plain;
            has_effects |= child.has_effects;
            is_volatile |= child.is_volatile;
            has_offsets |= child.has_offsets;
            depth = depth.max(child.depth + 1);
        }
        node = Node { kind: node.kind, is_plain, has_effects, is_volatile, has_offsets, depth };
        Rc::new(node)
    }

    pub fn member() -> Rc<Node> {
        Node::new(Kind::Member(None))
    }

    /// `~.F`, which no variable can hide.
    pub fn field(name: &Name) -> Rc<Node> {
        Node::new(Kind::Field(Node::member(), Word { name: name.clone(), slot: usize::MAX, hint: Cell::new(0) }))
    }

    pub fn children(&self) -> Vec<&Rc<Node>> {
        match &self.kind {
            Kind::Constant(_) | Kind::Word(_) | Kind::Cell(_) | Kind::Cells(_) | Kind::OwnCell | Kind::Round(_) => {
                Vec::new()
            }
            Kind::Running | Kind::Dimension => Vec::new(),
            Kind::Member(of) | Kind::Position(of) | Kind::FieldAt(of, _) => of.iter().collect(),
            Kind::Field(only, _) | Kind::Negate(only) | Kind::Not(only) => vec![only],
            Kind::Offset(a, b) | Kind::Index(a, b) | Kind::Binary(_, a, b) | Kind::Assign(a, _, b) => vec![a, b],
            Kind::Window(of, ends) => ends.iter().flatten().chain([of]).collect(),
            Kind::List(all) | Kind::Connect(_, all) | Kind::Steps(all) | Kind::FirstOf(_, all) => all.iter().collect(),
            Kind::Choose { subject, branches, otherwise } => {
                subject.iter().chain(branches.as_flattened()).chain(otherwise).collect()
            }
            Kind::Call(call) => {
                call.receiver.iter().chain(call.arguments.all().map(|argument| &argument.node)).collect()
            }
        }
    }

    pub fn as_call(&self) -> Option<&Call> {
        if let Kind::Call(call) = &self.kind { Some(call) } else { None }
    }

    /// Adds the names that may be fields. Says whether those are all that it can read of the current record.
    pub fn mentions(&self, names: &mut BTreeSet<Name>) -> bool {
        match &self.kind {
            Kind::Field(of, word) if matches!(of.kind, Kind::Member(None)) => {
                names.insert(word.name.clone());
                return true;
            }
            Kind::Member(_) | Kind::FieldAt(None, _) => return false,
            Kind::Word(word) | Kind::Field(_, word) => _ = names.insert(word.name.clone()),
            Kind::Call(call) if &*call.word.name == "eval" => return false,
            Kind::Call(call) => _ = names.insert(call.word.name.clone()),
            _ => {}
        }
        self.children().into_iter().fold(true, |is_all, child| child.mentions(names) & is_all)
    }
}

impl Argument {
    /// As the name of a field, an index or the like.
    pub fn name(&self) -> Result<Name> {
        let text = self
            .text
            .strip_prefix('#')
            .filter(|_| matches!(self.node.kind, Kind::Dimension | Kind::Round(_)))
            .unwrap_or(&self.text);
        match &self.node.kind {
            Kind::Word(word) => Ok(word.name.clone()),
            Kind::Constant(Val::Text(text)) => Ok((**text).into()),
            Kind::Dimension | Kind::Round(_) => Ok(text.trim_matches('\'').into()),
            Kind::Cell(_) | Kind::Constant(Val::Int(_)) => Ok(text.into()),
            _ => bail!(Syntax, "a name is needed, not {text}"),
        }
    }
}

impl Arguments {
    pub fn section(&self, section: usize) -> &[Item] {
        self.0.get(section).map_or(&[], Vec::as_slice)
    }

    pub fn part(&self, section: usize, item: usize, part: usize) -> Option<&Argument> {
        self.section(section).get(item)?.get(part)?.as_ref()
    }

    pub fn all(&self) -> impl Iterator<Item = &Argument> {
        self.0.iter().flatten().flatten().flatten()
    }

    /// Whether nothing is given that a form such as `x:F,…;w` has no place for.
    fn fit(&self, form: &str) -> bool {
        let sections: Vec<&str> = form.split(';').collect();
        self.0.iter().enumerate().all(|(at, items)| {
            let section = match sections.iter().position(|section| *section == "…") {
                Some(repeat) if at >= repeat => sections[repeat - 1],
                _ => sections.get(at).copied().unwrap_or(""),
            };
            items.iter().enumerate().all(|(at, item)| item.len() <= parts_of(section, at))
        })
    }
}

/// How many parts an item of a section may have.
fn parts_of(section: &str, item: usize) -> usize {
    let count = |form: &str| if form.ends_with(":…") { usize::MAX } else { form.split(':').count() };
    let forms: Vec<&str> = section.split_terminator(',').collect();
    match forms.iter().position(|form| *form == "…") {
        Some(repeat) if item >= repeat => count(forms[repeat - 1]),
        _ => forms.get(item).map_or(0, |form| count(form)),
    }
}

impl Signature {
    pub fn check(&self, letters: &str, arguments: &Arguments) -> Result<()> {
        if let Some(letter) = letters.chars().find(|letter| !self.options.contains(*letter)) {
            let known: Vec<String> = self.options.chars().map(|letter| format!("@{letter}")).collect();
            let known = if known.is_empty() { "it has none".to_owned() } else { format!("it has {}", known.join(" ")) };
            bail!(Unsupported, "there is no option @{letter}; {known}");
        } else if !self.forms.split('|').any(|form| arguments.fit(form)) {
            return Err(self.misuse());
        }
        Ok(())
    }

    pub fn misuse(&self) -> quern_store::Error {
        let forms: Vec<String> = self.forms.split('|').map(|form| format!("{}({form})", self.name)).collect();
        quern_store::error!(Argument, "the arguments do not fit {}", forms.join(" or "))
    }
}
