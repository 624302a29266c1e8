//! Walks an expression's tree. It is written once, as a future; a plain expression is polled on the spot, with no box.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use quern_store::{Result, bail, error};

use super::{Loop, Scope};
use crate::scalar::{Operator, Scalar, Setting, negate};
use crate::syntax::{Call, Kind, Node};
use crate::value::{Column, Ids, Record, Seq, Val, equal};

/// What can be assigned to.
enum Target {
    Cell(usize),
    Variable(usize),
    Field(Record, usize),
    Member(Seq, usize),
    /// A field of null.
    Nothing,
}

impl Scope {
    #[inline]
    pub async fn eval(&self, node: &Node) -> Result<Val> {
        if node.is_plain { self.eval_plain(node) } else { self.boxed(node).await }
    }

    #[inline(never)]
    fn boxed<'a>(&'a self, node: &'a Node) -> LocalBoxFuture<'a, Result<Val>> {
        match &node.kind {
            Kind::Call(call) if call.scalar.is_none() => self.invoke(call).boxed_local(),
            Kind::Offset(..) | Kind::Window(..) => self.offset(node).boxed_local(),
            _ => self.walk(node).boxed_local(),
        }
    }

    fn eval_plain(&self, node: &Node) -> Result<Val> {
        match &node.kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Word(word) => self.value_of(word),
            Kind::Cell(cell) => Ok(self.frame.cell(*cell)),
            Kind::Binary(operator, a, b) => self.operate(*operator, &self.eval_plain(a)?, &self.eval_plain(b)?),
            _ => self.walk_at_once(node),
        }
    }

    #[inline(never)]
    fn walk_at_once(&self, node: &Node) -> Result<Val> {
        self.walk(node).now_or_never().expect("a plain expression never waits")
    }

    async fn walk(&self, node: &Node) -> Result<Val> {
        Ok(match &node.kind {
            Kind::Constant(_) | Kind::Word(_) | Kind::Cell(_) | Kind::Offset(..) | Kind::Window(..) => {
                unreachable!("they are evaluated sooner")
            }
            Kind::Cells(cells) => Val::list(cells.iter().map(|&cell| self.frame.cell(cell)).collect()),
            Kind::OwnCell => self.frame.cell(self.cell),
            Kind::Round(cell) => match self.frame.rounds.borrow().iter().rfind(|(own, _)| own == cell) {
                Some((_, round)) => Val::Int(*round),
                None => bail!(
                    Syntax,
                    "#{0} counts the rounds of a for in {0}, and none is under way",
                    self.frame.grid.name(*cell)
                ),
            },
            Kind::Dimension => bail!(Syntax, "#name marks a dimension, and has a meaning only in create and attach"),
            Kind::Member(of) => self.loop_over(of.as_deref())?.member()?,
            Kind::Position(of) => self.loop_over(of.as_deref()).map(|own| Val::count(own.before + own.at.get() + 1))?,
            Kind::Running => match self.loops().find(|own| own.running.is_some() || own.hides.is_some()) {
                Some(own) => {
                    own.check_real()?.running.as_ref().map(|running| running.borrow().clone()).unwrap_or_default()
                }
                None => bail!(Syntax, "~~ has a meaning only inside iterate"),
            },
            Kind::Field(of, word) => self.eval(of).await?.field_by(|table| {
                table.find_again(&word.name, &word.hint).map_or_else(|| table.require(&word.name), Ok)
            })?,
            Kind::FieldAt(None, number) => self.current()?.member()?.field_by(|table| table.numbered(*number))?,
            Kind::FieldAt(Some(of), number) => self.eval(of).await?.field_by(|table| table.numbered(*number))?,
            Kind::Index(of, position) => {
                let of = self.eval(of).await?;
                pick(&of, &self.eval(position).await?)?
            }
            Kind::List(items) => {
                let mut members = Vec::with_capacity(items.len());
                for item in items {
                    match (&item.kind, self.eval(item).await?) {
                        (Kind::Cells(_), cells) => members.extend(cells.members().iter()),
                        (_, member) => members.push(member),
                    }
                }
                Val::list(members)
            }
            Kind::Negate(operand) => negate(&self.eval(operand).await?)?,
            Kind::Not(operand) => Val::Bool(!self.eval(operand).await?.is_true()),
            Kind::Binary(operator, a, b) => {
                let a = self.eval(a).await?;
                self.operate(*operator, &a, &self.eval(b).await?)?
            }
            Kind::Connect(settling, terms) => {
                for term in terms {
                    if self.eval(term).await?.is_true() == *settling {
                        return Ok(Val::Bool(*settling));
                    }
                }
                Val::Bool(!settling)
            }
            Kind::Assign(target, operator, value) => {
                let (target, value) = (self.target(target).await?, self.eval(value).await?);
                self.assign(target, *operator, value)?
            }
            Kind::Steps(steps) | Kind::FirstOf(_, steps) => {
                let mut last = Val::Null;
                for step in steps {
                    last = self.eval(step).await?;
                    match (&node.kind, &last) {
                        (Kind::FirstOf(true, _), Val::Text(text)) if text.is_empty() => last = Val::Null,
                        (Kind::FirstOf(..), _) if !last.is_null() => break,
                        _ => {}
                    }
                }
                last
            }
            Kind::Choose { subject, branches, otherwise } => {
                let (subject, mut chosen) = (
                    if let Some(subject) = subject { Some(self.eval(subject).await?) } else { None },
                    otherwise.as_ref(),
                );
                for [test, value] in branches {
                    let test = self.eval(test).await?;
                    if subject.as_ref().map_or(Ok(test.is_true()), |subject| equal(subject, &test))? {
                        chosen = Some(value);
                        break;
                    }
                }
                if let Some(chosen) = chosen { self.eval(chosen).await? } else { Val::Null }
            }
            Kind::Call(call) => {
                let (scalar, operands) = call.scalar.as_ref().expect("other calls are evaluated sooner");
                if let Some(value) = self.computed(call)? {
                    return Ok(value);
                }
                let mut values = Vec::with_capacity(operands.len());
                for operand in operands {
                    values.push(if let Some(operand) = operand { self.eval(operand).await? } else { Val::Null });
                }
                self.apply(call, scalar, &values).map_err(|error| self.blame(error, &call.word.name))?
            }
        })
    }

    /// The value of an aggregate, if a grouping around the expression has computed it.
    pub(super) fn computed(&self, call: &Call) -> Result<Option<Val>> {
        let found = self.loops().filter(|_| call.is_aggregate).find_map(|own| Some((own, own.computed(call)?)));
        found.map(|(own, values)| Ok(values.get(own.check_real()?.at.get()))).transpose()
    }

    fn apply(&self, call: &Call, scalar: &Scalar, values: &[Val]) -> Result<Val> {
        match (&call.receiver, values) {
            (None, [position]) if let Some(seq @ Val::Seq(_)) = self.frame.variable(call.word.slot) => {
                pick(&seq, position)
            }
            _ => scalar.call(Setting { options: call.options, zone: &self.runtime().zone }, values),
        }
    }

    #[inline]
    fn operate(&self, operator: Operator, a: &Val, b: &Val) -> Result<Val> {
        match (operator, a, b) {
            (Operator::Multiply, Val::Seq(seq), &Val::Int(times))
            | (Operator::Multiply, &Val::Int(times), Val::Seq(seq)) => self
                .runtime()
                .make_room(crate::value::check_length((seq.len() as u64).saturating_mul(times.max(0) as u64))?)?,
            (Operator::Compare(_), ..) => {}
            (_, Val::Seq(_), _) | (_, _, Val::Seq(_)) => {
                self.runtime().make_room(a.members().len() + b.members().len())?
            }
            _ => {}
        }
        operator.apply(a, b)
    }

    /// The innermost loop, or the one over the sequence that a cell or a variable holds.
    fn loop_over(&self, of: Option<&Node>) -> Result<&Loop> {
        let Some(of) = of else { return self.current() };
        let seq = if of.is_plain { self.eval_plain(of)? } else { Val::Null };
        let own =
            self.loops().find(|own| own.hides.is_some() || matches!(&seq, Val::Seq(seq) if seq.is_same(&own.seq)));
        own.ok_or_else(|| error!(Syntax, "A.~ and A.# need a loop over the sequence that A holds"))?.check_real()
    }

    /// The loop whose member an expression such as `F`, `~` or `~.F.G` reads.
    fn loop_of(&self, node: &Node) -> Result<&Loop> {
        match &node.kind {
            Kind::Word(word) => self.field(word)?.map_or_else(|| self.current(), |(own, ..)| Ok(own)),
            Kind::Member(of) => self.loop_over(of.as_deref()),
            Kind::Field(of, _) | Kind::FieldAt(Some(of), _) => self.loop_of(of),
            _ => self.current(),
        }
    }

    async fn offset(&self, node: &Node) -> Result<Val> {
        let (of, ends) = match &node.kind {
            Kind::Offset(of, offset) => (of, [Some(offset), None]),
            Kind::Window(of, [from, to]) => (of, [from.as_ref(), to.as_ref()]),
            _ => unreachable!("only offsets are passed"),
        };
        let own = self.loop_of(of)?;
        let (here, last) = (own.at.get(), own.seq.len() as i64 - 1);
        let mut places = [0, last];
        for (place, end) in places.iter_mut().zip(ends) {
            if let Some(end) = end {
                *place = self.eval(end).await?.int()?.saturating_add(here as i64);
            }
        }
        let is_one = matches!(node.kind, Kind::Offset(..));
        let (from, to) =
            (places[0].clamp(0, last + 1) as usize, (places[usize::from(!is_one)].clamp(-1, last) + 1) as usize);
        if !is_one && matches!(of.kind, Kind::Member(_)) {
            return Ok(own.seq.view().slice(from.min(to), to).into());
        }
        let (mut values, defined) = (Vec::new(), own.defined.replace(usize::MAX));
        for at in from..to {
            own.at.set(at);
            values.push(self.eval(of).await);
        }
        own.at.set(here);
        own.defined.set(defined);
        if is_one {
            values.pop().unwrap_or(Ok(Val::Null))
        } else {
            values.into_iter().collect::<Result<Column>>().map(Val::from)
        }
    }

    async fn target(&self, node: &Node) -> Result<Target> {
        let field = |of: Val, choose: &dyn Fn(&Record) -> Result<usize>| match of.first_record() {
            Some(record) => choose(&record).map(|field| Target::Field(record, field)),
            None if of.is_null() => Ok(Target::Nothing),
            None => Err(of.not("a record")),
        };
        let member =
            |of: Val, position: Val| of.seq().and_then(|seq| Ok(Target::Member(seq.clone(), seq.place(&position)?)));
        Ok(match &node.kind {
            Kind::Cell(cell) => Target::Cell(*cell),
            Kind::OwnCell => Target::Cell(self.cell),
            Kind::Word(word) => match self.field(word)?.filter(|_| self.frame.variable(word.slot).is_none()) {
                Some((_, record, field)) => record.map_or(Target::Nothing, |record| Target::Field(record, field)),
                None => Target::Variable(word.slot),
            },
            Kind::Field(of, word) => field(self.eval(of).await?, &|record| record.table.require(&word.name))?,
            Kind::FieldAt(of, number) => {
                let of = if let Some(of) = of { self.eval(of).await? } else { self.current()?.member()? };
                field(of, &|record| record.table.numbered(*number))?
            }
            Kind::Member(of) => {
                self.loop_over(of.as_deref()).map(|own| Target::Member(own.seq.clone(), own.at.get()))?
            }
            Kind::Index(of, position) => member(self.eval(of).await?, self.eval(position).await?)?,
            Kind::Call(call) if let Some(position) = call.only_argument() => {
                let of = match &call.receiver {
                    Some(receiver) => self.eval(receiver).await?.field(&call.word.name)?,
                    None => self.value_of(&call.word)?,
                };
                member(of, self.eval(position).await?)?
            }
            _ => bail!(Syntax, "only a cell, a variable, a field or a member can be assigned to; to compare, write =="),
        })
    }

    fn assign(&self, target: Target, operator: Option<Operator>, mut value: Val) -> Result<Val> {
        if let Some(operator) = operator {
            let old = match &target {
                Target::Cell(cell) => self.frame.cell(*cell),
                Target::Variable(slot) => self.frame.variable(*slot).unwrap_or_default(),
                Target::Field(record, field) => record.get(*field)?,
                Target::Member(seq, at) => seq.get(*at),
                Target::Nothing => Val::Null,
            };
            value = self.operate(operator, &old, &value)?;
        }
        match &target {
            Target::Field(record, _) if !value.is_scalar() => self.runtime().watch_table(&record.table),
            Target::Member(seq, _) if !value.is_scalar() => self.runtime().watch_sequence(seq),
            _ => {}
        }
        match target {
            Target::Cell(cell) => self.frame.set_cell(cell, value.clone()),
            Target::Variable(slot) => self.frame.set_variable(slot, value.clone()),
            Target::Field(record, field) => record.set(field, value.clone())?,
            Target::Member(seq, at) => seq.set(at, value.clone()),
            Target::Nothing => {}
        }
        Ok(value)
    }
}

impl Call {
    /// The position, if this is `A(i)` for a variable or a field.
    pub fn only_argument(&self) -> Option<&Rc<Node>> {
        let only =
            self.arguments.part(0, 0, 0).filter(|_| self.letters.is_empty() && self.arguments.all().count() == 1);
        only.map(|only| &only.node)
    }
}

/// `A(i)` and `A([i,…])`.
pub(super) fn pick(of: &Val, position: &Val) -> Result<Val> {
    if of.is_null() {
        return Ok(Val::Null);
    }
    let seq = of.seq()?;
    match position {
        Val::Seq(positions) => {
            let places =
                positions.members().iter().map(|position| Ok(seq.place(&position)? as u32)).collect::<Result<Ids>>()?;
            seq.view().take(&places).map(Val::from)
        }
        _ => Ok(seq.get(seq.place(position)?)),
    }
}
