//! Walks an expression's tree for a row that is only described. What does not depend on the row is evaluated once.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use quern_engine::expr::{Comparison, Expr};
use quern_store::Type;

use super::vector::{Inputs, Path, Root};
use super::{Nulls, Scalar, Sym, kernels, operators};
use crate::run::{Loop, Scope};
use crate::scalar::{Operator, Setting, negate};
use crate::syntax::{Call, Kind, Node, Word};
use crate::value::{Column, Name, Names, Receiver, Seq, Val};

/// A field that is an expression is repeated wherever it is named, so a chain of them can grow without end.
const MOST_TERMS: usize = 5000;
const MOST_DEPTH: usize = 200;

pub struct Lowering<'a> {
    /// Where the loop over the rows stands.
    scope: &'a Scope,
    row: Sym,
    names: Names,
    /// The fields that a `new` has defined so far.
    pub made: Vec<(Name, Sym)>,
    /// Set if the rows are in memory.
    pub(super) inputs: Option<Inputs<'a>>,
}

impl<'a> Lowering<'a> {
    /// For the rows of a plan.
    pub fn new(scope: &'a Scope, row: &Sym) -> Option<Lowering<'a>> {
        Lowering::always(scope, row).filter(|_| scope.runtime().lowers())
    }

    /// For what only the engine can do.
    pub fn always(scope: &'a Scope, row: &Sym) -> Option<Lowering<'a>> {
        Some(Lowering { scope, names: row.names()?, row: row.clone(), made: Vec::new(), inputs: None })
    }

    pub(super) fn in_memory(scope: &'a Scope, members: &'a Loop) -> Option<Lowering<'a>> {
        let mut inputs = Inputs::new(members);
        let row = inputs.bind(Path::of(Root::Members))?;
        Some(Lowering { inputs: Some(inputs), ..Lowering::new(scope, &row)? })
    }

    pub async fn value(&mut self, node: &Node) -> Option<Sym> {
        self.whole(node, false).await
    }

    /// For a sum or a mean, to which 0 is as good as 0.0.
    pub async fn number(&mut self, node: &Node) -> Option<Sym> {
        self.whole(node, true).await
    }

    pub async fn condition(&mut self, node: &Node) -> Option<Expr> {
        self.admits(node).then_some(())?;
        self.truth(node).await.filter(is_tractable)
    }

    /// In a plan an expression is evaluated as often as it is named, so there it must always give the same.
    fn admits(&self, node: &Node) -> bool {
        !(node.has_effects || node.has_offsets || node.is_volatile && self.inputs.is_none())
    }

    async fn whole(&mut self, node: &Node, is_loose: bool) -> Option<Sym> {
        self.admits(node).then_some(())?;
        self.lower(node, is_loose).await.filter(|sym| match sym {
            Sym::Scalar(scalar) => is_tractable(&scalar.expr),
            // Each row may need a sequence or a record of its own.
            Sym::Constant(value) => value.is_scalar() || matches!(node.kind, Kind::Cell(_) | Kind::Word(_)),
            _ => true,
        })
    }

    /// The value of an expression, if it needs no row.
    async fn constant(&self, node: &Node) -> Option<Val> {
        (!node.is_volatile).then_some(())?;
        let made = self
            .inputs
            .iter()
            .flat_map(|inputs| inputs.made_names())
            .chain(self.made.iter().map(|(name, _)| name.clone()));
        let names: Vec<Name> = self.names.iter().cloned().chain(made).collect();
        let probe = Loop {
            hides: Some(Rc::new(move |name| names.iter().any(|own| **own == *name))),
            computed: self.inputs.as_ref().map(|inputs| inputs.members.computed.clone()).unwrap_or_default(),
            ..Loop::over(Seq::new(Column::default()))
        };
        self.scope.inside(probe).eval(node).await.ok()
    }

    fn field(&mut self, of: &Sym, name: &Name) -> Option<Sym> {
        match of {
            Sym::Aligned(path, Some(_)) => self.inputs.as_mut()?.bind(path.then(name)),
            _ => of.field(name),
        }
    }

    fn word(&mut self, word: &Word) -> Option<Sym> {
        if let Some(value) = self.scope.frame.variable(word.slot) {
            return Some(Sym::Constant(value));
        } else if self.names.contains(&word.name) {
            return self.field(&self.row.clone(), &word.name);
        } else if let Some((_, made)) = self.made.iter().find(|(name, _)| *name == word.name) {
            return Some(made.clone());
        } else if let Some(inputs) = &mut self.inputs
            && let Some(field) = inputs.made_names().iter().position(|name| *name == word.name)
        {
            return inputs.bind(Path::of(Root::Made(field)));
        }
        self.scope.look_up(word).ok()?.map(Sym::Constant)
    }

    async fn scalar(&mut self, node: &Node, is_loose: bool) -> Option<Scalar> {
        self.lower(node, is_loose).await?.scalar()
    }

    fn truth<'b>(&'b mut self, node: &'b Node) -> LocalBoxFuture<'b, Option<Expr>> {
        async move {
            match &node.kind {
                Kind::Connect(settling, terms) => {
                    let mut lowered = Vec::new();
                    for term in terms {
                        lowered.push(self.truth(term).await?);
                    }
                    if *settling { Expr::or(lowered) } else { Expr::and(lowered) }.ok()
                }
                Kind::Call(call)
                    if matches!(&*call.word.name, "pos" | "contain")
                        && !call.options.has('a')
                        && !call.options.has('s')
                        && let Some((seq, operand)) = self.search(call).await =>
                {
                    kernels::among(&operand, &seq.members())
                        .or_else(|| kernels::look_up(seq.index(&[]).ok()?, &[operand]).is_null().negate().ok())
                }
                Kind::Call(call) if &*call.word.name == "contain" => {
                    self.constant(node).await.map(|value| Expr::boolean(value.is_true()))
                }
                _ => self.lower(node, false).await?.truth(),
            }
        }
        .boxed_local()
    }

    /// For `A.f(x)`: the sequence, which is the same for all rows, and the value that it is searched for.
    async fn search(&mut self, call: &Call) -> Option<(Seq, Scalar)> {
        let only = call.arguments.part(0, 0, 0).filter(|_| call.arguments.all().count() == 1)?;
        let seq = self.constant(call.receiver.as_ref()?).await?.seq().ok()?.clone();
        let operand =
            self.lower(&only.node, false).await.filter(|operand| !matches!(operand, Sym::Constant(_)))?.scalar()?;
        self.scope.runtime().check_as(call, Receiver::Sequence).ok().map(|()| (seq, operand))
    }

    fn lower<'b>(&'b mut self, node: &'b Node, is_loose: bool) -> LocalBoxFuture<'b, Option<Sym>> {
        async move {
            match &node.kind {
                Kind::Constant(value) => Some(Sym::Constant(value.clone())),
                Kind::Word(word) => self.word(word),
                Kind::Member(None) => Some(self.row.clone()),
                Kind::Position(None) => self.inputs.as_mut()?.bind(Path::of(Root::Position)),
                Kind::Field(of, word) => self.lower(of, false).await.and_then(|of| self.field(&of, &word.name)),
                Kind::FieldAt(of, number) => {
                    let of = if let Some(of) = of { self.lower(of, false).await? } else { self.row.clone() };
                    match &of {
                        Sym::Constant(_) => self.constant(node).await.map(Sym::Constant),
                        _ => self.field(&of, of.names()?.get(usize::try_from(number - 1).ok()?)?),
                    }
                }
                Kind::Index(of, position) => {
                    let of = self.lower(of, false).await?;
                    self.member(node, of, position).await
                }
                Kind::Negate(operand) => match self.lower(operand, is_loose).await? {
                    Sym::Constant(value) => negate(&value).ok().map(Sym::Constant),
                    operand => operators::negate(&operand.scalar()?),
                },
                Kind::Not(operand) => {
                    let truth = self.truth(operand).await?;
                    let is_certain =
                        matches!(truth.kind, quern_engine::expr::Kind::IsNull(_)) || self.is_never_null(&truth);
                    let nulls = if is_certain { Nulls::Never } else { Nulls::MeanFalse };
                    Some(Sym::new(Scalar { expr: truth, nulls }.expr().negate().ok()?, Nulls::Never))
                }
                Kind::Connect(..) => Some(Sym::new(self.truth(node).await?, Nulls::MeanFalse)),
                Kind::Binary(operator, a, b) => {
                    let is_comparison = matches!(operator, Operator::Compare(_));
                    let is_loose = is_comparison || is_loose && matches!(operator, Operator::Add | Operator::Subtract);
                    match (operator, self.lower(a, is_loose).await?, self.lower(b, is_loose).await?) {
                        (_, Sym::Constant(a), Sym::Constant(b)) if a.is_scalar() && b.is_scalar() => {
                            operator.apply(&a, &b).ok().map(Sym::Constant)
                        }
                        (_, Sym::Constant(_), Sym::Constant(_)) => self.constant(node).await.map(Sym::Constant),
                        (Operator::Compare(comparison), a, b) => operators::compare(*comparison, &a, &b),
                        (_, a, b) => operators::arithmetic(*operator, &a.scalar()?, &b.scalar()?, is_loose),
                    }
                }
                Kind::Choose { .. } | Kind::FirstOf(false, _) => match self.constant(node).await {
                    Some(value) => Some(Sym::Constant(value)),
                    None => self.choice(node, is_loose).await,
                },
                Kind::Call(call) => self.call(node, call).await,
                _ => self.constant(node).await.map(Sym::Constant),
            }
        }
        .boxed_local()
    }

    /// Whether a condition reads only columns of the row that are never null, by kernels that make no null.
    fn is_never_null(&self, condition: &Expr) -> bool {
        use quern_engine::expr::Kind::*;
        let Sym::Record(shape) = &self.row else { return false };
        let is_filled = |column: &Expr| {
            shape
                .fields
                .iter()
                .any(|field| matches!(field, Sym::Scalar(own) if own.expr == *column && own.nulls == Nulls::Never))
        };
        !condition.any(&|part| match &part.kind {
            Column(_) => !is_filled(part),
            Literal(value) => value.is_null(),
            kind => !matches!(kind, Compare(..) | And(_) | Or(_) | Not(_) | IsNull(_) | In(..) | Like(..)),
        })
    }

    async fn member(&mut self, node: &Node, of: Sym, position: &Node) -> Option<Sym> {
        match (of, self.lower(position, false).await?) {
            (Sym::Constant(_), Sym::Constant(_)) => self.constant(node).await.map(Sym::Constant),
            (Sym::Constant(Val::Seq(seq)), position) => {
                Sym::among(&seq.members(), kernels::place(&position.scalar()?, seq.len()), false)
            }
            _ => None,
        }
    }

    async fn choice(&mut self, node: &Node, is_loose: bool) -> Option<Sym> {
        let (mut tests, mut values) = (Vec::new(), Vec::new());
        let Kind::Choose { subject, branches, otherwise } = &node.kind else {
            for option in node.children() {
                values.push(self.scalar(option, is_loose).await?);
            }
            let nulls = Nulls::possible_if(values.iter().all(Scalar::is_nullable));
            return Some(Sym::new(Expr::coalesce(operators::unified(&values, is_loose)?).ok()?, nulls));
        };
        let subject = if let Some(subject) = subject {
            Some(self.lower(subject, false).await.filter(|_| !subject.is_volatile)?)
        } else {
            None
        };
        for [test, value] in branches {
            tests.push(match &subject {
                Some(subject) => {
                    operators::compare(Comparison::Eq, subject, &self.lower(test, false).await?)?.truth()?
                }
                None => self.truth(test).await?,
            });
            values.push(self.scalar(value, is_loose).await?);
        }
        values.push(if let Some(otherwise) = otherwise {
            self.scalar(otherwise, is_loose).await?
        } else {
            Sym::Constant(Val::Null).scalar()?
        });
        let mut results = operators::unified(&values, is_loose)?;
        let last = results.pop().filter(|last| last.ty != Type::Null)?;
        let nulls = Nulls::possible_if(values.iter().any(Scalar::is_nullable));
        Some(Sym::new(Expr::case(tests.into_iter().zip(results).collect(), last).ok()?, nulls))
    }

    async fn call(&mut self, node: &Node, call: &Call) -> Option<Sym> {
        if let Some(inputs) = self.inputs.as_mut().filter(|inputs| inputs.members.computed(call).is_some()) {
            return inputs.bind(Path::of(Root::Computed(std::ptr::from_ref(call).addr())));
        } else if let (None, Some(of @ Val::Seq(_)), Some(position)) =
            (&call.receiver, self.scope.frame.variable(call.word.slot), call.only_argument())
        {
            return self.member(node, Sym::Constant(of), position).await;
        } else if let Some((function, operands)) = &call.scalar {
            let mut arguments = Vec::new();
            for operand in operands {
                arguments.push(if let Some(operand) = operand {
                    self.lower(operand, false).await?
                } else {
                    Sym::Constant(Val::Null)
                });
            }
            let zone = &self.scope.runtime().zone;
            let constants = arguments
                .iter()
                .map(|argument| if let Sym::Constant(value) = argument { Some(value.clone()) } else { None });
            return match constants.collect::<Option<Vec<Val>>>().filter(|_| !function.is_volatile && !call.is_aggregate)
            {
                Some(values) => function.call(Setting { options: call.options, zone }, &values).ok().map(Sym::Constant),
                None if function.uses_zone && !zone.is_utc() || call.is_aggregate => {
                    self.constant(node).await.map(Sym::Constant)
                }
                None => operators::call(function, call.options, &arguments),
            };
        }
        let is_first = call.letters.is_empty() || &*call.letters == "b";
        match &*call.word.name {
            "contain" => return Some(Sym::new(self.truth(node).await?, Nulls::MeanFalse)),
            "pos" if is_first && let Some((seq, operand)) = self.search(call).await => {
                return Sym::among(
                    &Column::count(1, seq.len()),
                    kernels::look_up(seq.index(&[]).ok()?, &[operand]),
                    true,
                );
            }
            "find" if is_first && let Some((seq, operand)) = self.search(call).await => {
                let key = seq.key().ok().filter(|key| key.len() == 1)?;
                return Sym::among(&seq.members(), kernels::look_up(seq.index(&key).ok()?, &[operand]), true);
            }
            _ => {}
        }
        self.constant(node).await.map(Sym::Constant)
    }
}

fn is_tractable(expr: &Expr) -> bool {
    expr.size() <= MOST_TERMS && expr.depth() <= MOST_DEPTH
}
