//! Parses expressions, straight from their characters.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use quern_store::{Error, Result, bail, error};

use super::{AGGREGATES, Argument, Arguments, Call, Grid, Item, Kind, Node, Word, is_among, parts_of};
use crate::scalar::{Operator, Options, Scalar, Signature};
use crate::value::{Name, Val, constant};

/// Evaluation recurses, on a small stack.
const MAX_DEPTH: usize = 250;
const ASSIGNMENT: u8 = 1;

/// The functions that evaluate only some of their arguments.
pub const CHOICES: [Signature; 4] = [
    Signature {
        name: "if",
        forms: "c,a,b|c:a,…;b",
        options: "",
        summary: "The `a` of the first true `c`, or else `b`.",
    },
    Signature {
        name: "case", forms: "v,k:a,…;b", options: "", summary: "The `a` whose `k` equals `v`, or else `b`."
    },
    Signature { name: "ifn", forms: "a,…", options: "", summary: "The first argument that is not null." },
    Signature { name: "nvl", forms: "a,…", options: "", summary: "The first that is neither null nor `\"\"`." },
];

/// Gives each name one copy, and a place among the variables.
#[derive(Default)]
pub struct Symbols(RefCell<BTreeMap<Name, usize>>);

impl Symbols {
    pub fn word(&self, name: &str) -> Word {
        let mut known = self.0.borrow_mut();
        let (name, slot) =
            known.get_key_value(name).map_or_else(|| (name.into(), known.len()), |(name, slot)| (name.clone(), *slot));
        known.insert(name.clone(), slot);
        Word { name, slot, hint: Cell::new(0) }
    }

    pub fn names(&self) -> Vec<(Name, usize)> {
        self.0.borrow().iter().map(|(name, slot)| (name.clone(), *slot)).collect()
    }
}

/// The length of the string or quoted name that the text begins with.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != text[0] {
        at += 1 + usize::from(text[at] == b'\\');
    }
    Some(at + 1)
}

/// Where each `${x}` outside a string is.
pub fn macros(text: &str) -> Result<Vec<Range<usize>>> {
    let (bytes, mut found, mut open, mut at) = (text.as_bytes(), Vec::new(), Vec::new(), 0);
    while at < bytes.len() {
        match bytes[at..] {
            [b'"', ..] => at += quoted_length(&bytes[at..]).unwrap_or(1) - 1,
            [b'$', b'{', ..] => open.push(at),
            [b'}', ..] => found.extend(open.pop().filter(|_| open.is_empty()).map(|start| start..at + 1)),
            _ => {}
        }
        at += 1;
    }
    if !open.is_empty() {
        bail!(Syntax, "a macro's ${{ is never closed");
    }
    Ok(found)
}

pub struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    grid: &'a Grid,
    symbols: &'a Symbols,
    /// What `?` stands for, and how many have been met.
    values: (&'a [Val], usize),
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, grid: &'a Grid, symbols: &'a Symbols, values: &'a [Val]) -> Parser<'a> {
        Parser { text, at: 0, depth: 0, grid, symbols, values: (values, 0) }
    }

    pub fn choices() -> &'static [Signature] {
        &CHOICES
    }

    /// All the text as one expression.
    pub fn whole_expression(mut self) -> Result<Rc<Node>> {
        if self.rest().is_empty() {
            return Ok(Node::new(Kind::Constant(Val::Null)));
        }
        let node = self.steps()?;
        self.end().map(|()| node)
    }

    /// All the text as the arguments of a statement.
    pub fn whole_arguments(mut self) -> Result<Arguments> {
        let arguments = self.arguments()?;
        self.end().map(|()| arguments)
    }

    fn end(&mut self) -> Result<()> {
        if self.rest().is_empty() { Ok(()) } else { Err(self.unexpected("an operator")) }
    }

    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let is_next = self.rest().starts_with(symbol);
        self.at += if is_next { symbol.len() } else { 0 };
        is_next
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(symbol)) }
    }

    fn unexpected(&mut self, wanted: &str) -> Error {
        let (rest, place) = (self.rest(), self.text[..self.at].chars().count() + 1);
        match rest.chars().next() {
            Some(curly @ ('“' | '”' | '‘' | '’')) => {
                error!(Syntax, "{curly} at character {place} is a curly quote; write a straight one")
            }
            Some(other) => error!(Syntax, "{wanted} is expected at character {place}, not {other}"),
            None => error!(Syntax, "the expression ends where {wanted} is expected"),
        }
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let taken = &rest[..rest.find(|character| !test(character)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn node(&self, kind: Kind) -> Result<Rc<Node>> {
        Some(Node::new(kind)).filter(|node| node.depth <= MAX_DEPTH).ok_or_else(too_deep)
    }

    fn steps(&mut self) -> Result<Rc<Node>> {
        let mut steps = vec![self.expression(ASSIGNMENT)?];
        while self.eat(",") {
            steps.push(self.expression(ASSIGNMENT)?);
        }
        if steps.len() == 1 { Ok(steps.remove(0)) } else { self.node(Kind::Steps(steps)) }
    }

    /// Takes the operators that bind at least as tightly as `least`.
    fn expression(&mut self, least: u8) -> Result<Rc<Node>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let mut left = self.operand()?;
        loop {
            let rest = self.rest();
            let operator = Operator::ALL.iter().find(|(symbol, ..)| rest.starts_with(symbol));
            let compound =
                operator.filter(|(symbol, ..)| "+-*/\\%|&^".contains(symbol) && rest[symbol.len()..].starts_with('='));
            let kind = if let Some(&(symbol, precedence)) =
                [("||", 2), ("&&", 3)].iter().find(|(symbol, _)| rest.starts_with(symbol))
            {
                if precedence < least {
                    break;
                }
                let mut terms = vec![left];
                while self.eat(symbol) {
                    terms.push(self.expression(precedence + 1)?);
                }
                Kind::Connect(symbol == "||", terms)
            } else if compound.is_some() || operator.is_none() && rest.starts_with('=') {
                if ASSIGNMENT < least {
                    break;
                }
                self.at += 1 + compound.iter().len();
                Kind::Assign(left, compound.map(|(_, operator, _)| *operator), self.expression(ASSIGNMENT)?)
            } else if let Some(&(symbol, operator, precedence)) =
                operator.filter(|(.., precedence)| *precedence >= least)
            {
                self.at += symbol.len();
                Kind::Binary(operator, left, self.expression(precedence + 1)?)
            } else {
                break;
            };
            left = self.node(kind)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Rc<Node>> {
        const TIGHTEST: u8 = u8::MAX;
        if self.eat("-") {
            let operand = self.expression(TIGHTEST)?;
            return match &operand.kind {
                Kind::Constant(number) if number.is_number() => {
                    self.node(Kind::Constant(crate::scalar::negate(number)?))
                }
                _ => self.node(Kind::Negate(operand)),
            };
        } else if self.eat("!") {
            return self.expression(TIGHTEST).and_then(|operand| self.node(Kind::Not(operand)));
        } else if self.eat("+") {
            return self.expression(TIGHTEST);
        }
        let mut node = self.primary()?;
        loop {
            node = if self.eat(".") {
                self.after_dot(node)?
            } else if self.eat("(") {
                let position = self.expression(ASSIGNMENT)?;
                self.expect(")")?;
                self.node(Kind::Index(node, position))?
            } else if self.eat("[") {
                let item = self.item()?;
                self.expect("]")?;
                match item.into_iter().map(|part| part.map(|part| part.node)).collect::<Vec<_>>()[..] {
                    [Some(ref offset)] => self.node(Kind::Offset(node, offset.clone()))?,
                    [ref from, ref to] => self.node(Kind::Window(node, [from.clone(), to.clone()]))?,
                    _ => bail!(Syntax, "an offset is written [i] or [a:b]"),
                }
            } else {
                return Ok(node);
            };
        }
    }

    fn after_dot(&mut self, of: Rc<Node>) -> Result<Rc<Node>> {
        let kind = if self.eat("~") {
            Kind::Member(Some(of))
        } else if self.eat("#") {
            match self.take_while(|character| character.is_ascii_digit()) {
                "" => Kind::Position(Some(of)),
                digits => Kind::FieldAt(Some(of), digits.parse().unwrap_or(i64::MAX)),
            }
        } else {
            let name = if self.rest().starts_with('(') { String::new() } else { self.name()? };
            if self.rest().starts_with(['(', '@']) {
                return self.call(Some(of), &name);
            } else {
                Kind::Field(of, self.symbols.word(&name))
            }
        };
        self.node(kind)
    }

    fn name(&mut self) -> Result<String> {
        if self.rest().starts_with('\'') {
            return self.quoted();
        }
        match self.take_while(is_name_character) {
            "" => Err(self.unexpected("a name or a value")),
            name => Ok(name.to_owned()),
        }
    }

    fn quoted(&mut self) -> Result<String> {
        let rest = self.rest();
        let Some(length) = quoted_length(rest.as_bytes()) else { bail!(Syntax, "a quote is never closed") };
        self.at += length;
        let (mut characters, mut text) = (rest[1..length - 1].chars(), String::new());
        while let Some(character) = characters.next() {
            match if character == '\\' { characters.next() } else { None } {
                None => text.push(character),
                Some(letter @ ('t' | 'n' | 'r')) => text.push(if letter == 't' {
                    '\t'
                } else if letter == 'n' {
                    '\n'
                } else {
                    '\r'
                }),
                Some(mark @ ('"' | '\'' | '\\')) => text.push(mark),
                Some(other) => text.extend(['\\', other]),
            }
        }
        Ok(text)
    }

    fn number(&mut self) -> Result<Val> {
        let start = self.at;
        self.take_while(is_name_character);
        let digit_follows = |parser: &Parser, marks: &[u8]| matches!(parser.text.as_bytes()[parser.at..], [mark, b'0'..=b'9', ..] if marks.contains(&mark));
        if digit_follows(self, b".") {
            self.at += 1;
            self.take_while(is_name_character);
        }
        if self.text[start..self.at].ends_with(['e', 'E'])
            && !self.text[start..].starts_with("0x")
            && digit_follows(self, b"+-")
        {
            self.at += 1;
            self.take_while(is_name_character);
        }
        let written = &self.text[start..self.at];
        let number = constant::number(written.as_bytes())
            .ok_or_else(|| error!(Syntax, "{written} is no number, or is too large for one"))?;
        Ok(Val::from_any(&number, false))
    }

    fn primary(&mut self) -> Result<Rc<Node>> {
        let kind = match self.rest().as_bytes() {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Kind::Constant(self.number()?),
            [b'"', ..] => Kind::Constant(Val::text(self.quoted()?)),
            [b'\'', ..] => Kind::Word(self.symbols.word(&self.quoted()?)),
            _ if self.eat("(") => return self.steps().and_then(|inner| self.expect(")").map(|()| inner)),
            _ if self.eat("[") => self.list()?,
            _ if self.eat("~~") => Kind::Running,
            _ if self.eat("~") => Kind::Member(None),
            _ if self.eat("@") => Kind::OwnCell,
            _ if self.eat("?") => {
                self.values.1 += 1;
                let number = self.take_while(|character| character.is_ascii_digit()).parse().unwrap_or(self.values.1);
                let value = self.values.0.get(number.wrapping_sub(1));
                Kind::Constant(
                    value
                        .cloned()
                        .ok_or_else(|| error!(Argument, "there is no argument {number} for a ? to stand for"))?,
                )
            }
            [b'#', b'\'', ..] if self.eat("#") => self.quoted().map(|_| Kind::Dimension)?,
            _ if self.eat("#") => match self.take_while(is_name_character) {
                "" => Kind::Position(None),
                word => word.parse().map_or_else(
                    |_| self.grid.find(word).map_or(Kind::Dimension, Kind::Round),
                    |number| Kind::FieldAt(None, number),
                ),
            },
            _ => match &*self.name()? {
                "null" => Kind::Constant(Val::Null),
                word @ ("true" | "false") => Kind::Constant(Val::Bool(word == "true")),
                word if let Some(cell) = self.grid.find(word) => Kind::Cell(cell),
                word if self.rest().starts_with(['(', '@']) => return self.call(None, word),
                word => Kind::Word(self.symbols.word(word)),
            },
        };
        self.node(kind)
    }

    fn list(&mut self) -> Result<Kind> {
        let items = self.items()?;
        self.expect("]")?;
        let member = |item: Item| match &item[..] {
            [only] => Ok(only.as_ref().map_or_else(|| Node::new(Kind::Constant(Val::Null)), |only| only.node.clone())),
            [Some(first), Some(last)]
                if let (Kind::Cell(first), Kind::Cell(last)) = (&first.node.kind, &last.node.kind) =>
            {
                Ok(Node::new(Kind::Cells(self.grid.rectangle(*first, *last))))
            }
            _ => bail!(Syntax, "in a list, a colon stands between two cells of the grid"),
        };
        items.into_iter().map(member).collect::<Result<_>>().map(Kind::List)
    }

    fn item(&mut self) -> Result<Item> {
        let mut parts = Vec::new();
        loop {
            let (rest, start) = (self.rest(), self.at);
            parts.push(if rest.is_empty() || rest.starts_with([':', ',', ';', ')', ']']) {
                None
            } else {
                Some(Argument { node: self.expression(ASSIGNMENT)?, text: self.text[start..self.at].trim_end().into() })
            });
            if !self.eat(":") {
                return Ok(parts);
            }
        }
    }

    fn items(&mut self) -> Result<Vec<Item>> {
        let mut items = vec![self.item()?];
        while self.eat(",") {
            items.push(self.item()?);
        }
        Ok(if matches!(&items[..], [only] if matches!(only[..], [None])) { Vec::new() } else { items })
    }

    fn arguments(&mut self) -> Result<Arguments> {
        let mut sections = vec![self.items()?];
        while self.eat(";") {
            sections.push(self.items()?);
        }
        Ok(Arguments(sections))
    }

    fn call(&mut self, receiver: Option<Rc<Node>>, name: &str) -> Result<Rc<Node>> {
        let letters = if self.eat("@") { self.take_while(is_name_character) } else { "" };
        self.expect("(")?;
        let arguments = self.arguments()?;
        self.expect(")")?;
        if let Some(signature) = CHOICES.iter().find(|signature| signature.name == name && receiver.is_none()) {
            let kind = signature
                .check(letters, &arguments)
                .and_then(|()| choice(name, &arguments).ok_or_else(|| signature.misuse()));
            return self.node(kind.map_err(|error| error.context(name))?);
        }
        let is_aggregate = receiver.is_none() && is_among(name, AGGREGATES);
        let mut call = Call {
            receiver,
            word: self.symbols.word(name),
            letters: letters.into(),
            options: Options::of(letters),
            arguments,
            scalar: None,
            is_aggregate,
            checked: Cell::new(None),
        };
        // A call that does not fit is refused when it is made, since its name may turn out to be a variable's.
        call.scalar =
            Scalar::find(name, call.receiver.is_some()).and_then(|scalar| Some((scalar, call.operands(scalar).ok()?)));
        call.is_aggregate &= call.scalar.as_ref().is_none_or(|(_, operands)| operands.len() == 1);
        self.node(Kind::Call(Box::new(call)))
    }
}

fn too_deep() -> Error {
    error!(Limit, "the expression nests more than {MAX_DEPTH} levels deep; spread it over several cells")
}

fn choice(name: &str, arguments: &Arguments) -> Option<Kind> {
    let node = |part: &Option<Argument>| {
        part.as_ref().map_or_else(|| Node::new(Kind::Constant(Val::Null)), |part| part.node.clone())
    };
    let pairs = |items: &[Item]| {
        items.iter().map(|item| Some([node(item.first()?), node(item.get(1)?)])).collect::<Option<Vec<_>>>()
    };
    let (items, last) = (arguments.section(0), arguments.part(1, 0, 0).map(|last| last.node.clone()));
    let first = &items.first()?[0].as_ref()?.node;
    Some(match name {
        "case" => Kind::Choose { subject: Some(first.clone()), branches: pairs(&items[1..])?, otherwise: last },
        "if" if items[0].len() == 2 => Kind::Choose { subject: None, branches: pairs(items)?, otherwise: last },
        "if" if items.len() == 1 => Kind::Connect(false, vec![first.clone()]),
        "if" if items.len() <= 3 && last.is_none() && items.iter().all(|item| item.len() == 1) => Kind::Choose {
            subject: None,
            branches: vec![[first.clone(), node(&items[1][0])]],
            otherwise: items.get(2).map(|item| node(&item[0])),
        },
        "if" => return None,
        _ => Kind::FirstOf(name == "nvl", items.iter().map(|item| node(&item[0])).collect()),
    })
}

impl Call {
    /// The arguments of a scalar function in a row, with a gap for each part that is left out.
    pub fn operands(&self, scalar: &Scalar) -> Result<Vec<Option<Rc<Node>>>> {
        scalar.signature.check(&self.letters, &self.arguments)?;
        let mut operands: Vec<_> = self.receiver.iter().cloned().map(Some).collect();
        for (at, item) in self.arguments.section(0).iter().enumerate() {
            let parts = parts_of(scalar.signature.forms, at).max(1);
            operands.extend((0..parts).map(|part| Some(item.get(part)?.as_ref()?.node.clone())));
        }
        if operands.iter().take(scalar.least).flatten().count() < scalar.least {
            return Err(scalar.signature.misuse());
        }
        Ok(operands)
    }
}
