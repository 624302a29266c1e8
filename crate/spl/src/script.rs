//! Runs the cells of a grid, and its statements.

use std::ops::Range;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use quern_store::{Code, Result, bail, error};

use crate::cursor::{Channel, Count, Cursor, Operation, Step};
use crate::run::{Frame, Scope};
use crate::scalar::Signature;
use crate::syntax::{Argument, Arguments, Content, Keyword, Kind, Node, Parser, macros};
use crate::value::{Column, Val, print};

/// Blocks recurse on the machine's stack.
const MAX_NESTING: usize = 64;

/// How a block was left.
enum Exit {
    Done,
    /// With the cell of the loop, if it is named.
    Next(Option<usize>),
    Break(Option<usize>),
    Return(Val),
}

/// Runs some cells as a script, a function or a task, and gives its value.
pub async fn run_cells(frame: &Rc<Frame>, cells: Range<usize>) -> Result<Val> {
    match block(frame, cells.clone(), 0).await? {
        Exit::Return(value) => Ok(value),
        Exit::Done => Ok(last_value(frame, cells)),
        Exit::Next(_) | Exit::Break(_) => {
            bail!(Syntax, "next and break need a for around them, in the same function or task")
        }
    }
}

pub fn last_value(frame: &Frame, cells: Range<usize>) -> Val {
    frame.grid.last_value(cells).map(|cell| frame.cell(cell)).unwrap_or_default()
}

fn block(frame: &Rc<Frame>, cells: Range<usize>, nesting: usize) -> LocalBoxFuture<'_, Result<Exit>> {
    async move {
        let mut cell = cells.start;
        while cell < cells.end {
            let (own, place) = (&frame.grid.cells[cell], Place { scope: Scope::of_cell(frame, cell), nesting });
            cell = match own.content {
                Content::Expression { keeps_value, skips_block } => {
                    let value = place.expression().await.map_err(|error| place.scope.blame(error, ""))?;
                    if keeps_value {
                        frame.set_cell(cell, value);
                    }
                    frame.runtime.tick().await.map_err(|error| place.scope.blame(error, ""))?;
                    if skips_block { own.block_end } else { cell + 1 }
                }
                Content::Statement(keyword) => {
                    match place.statement(keyword).await.map_err(|error| place.scope.blame(error, ""))? {
                        (Exit::Done, next) => next,
                        (exit, _) => return Ok(exit),
                    }
                }
                _ => cell + 1,
            };
        }
        Ok(Exit::Done)
    }
    .boxed_local()
}

impl Scope {
    /// The text with each `${x}` replaced by the value of `x`.
    pub async fn expand(&self, text: &str) -> Result<String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for span in macros(text)? {
            let inner = &text[span.start + 2..span.end - 1];
            let value = self.eval(&*self.parser(inner, &[]).whole_expression()?).await?;
            expanded.extend([&text[done..span.start], &print::to_string(&value)?]);
            done = span.end;
        }
        Ok(expanded + &text[done..])
    }

    pub fn parser<'a>(&'a self, text: &'a str, values: &'a [Val]) -> Parser<'a> {
        Parser::new(text, &self.frame.grid, &self.runtime().symbols, values)
    }
}

/// A cell that is being run.
struct Place {
    scope: Scope,
    nesting: usize,
}

impl Place {
    fn frame(&self) -> &Rc<Frame> {
        &self.scope.frame
    }

    fn at(&self, cell: usize) -> Place {
        Place { scope: Scope::of_cell(self.frame(), cell), nesting: self.nesting }
    }

    fn content(&self, cell: usize) -> Option<Keyword> {
        if let Content::Statement(keyword) = self.frame().grid.cells.get(cell)?.content { Some(keyword) } else { None }
    }

    fn end(&self) -> usize {
        self.frame().grid.cells[self.scope.cell].block_end
    }

    fn body(&self) -> Range<usize> {
        self.scope.cell + 1..self.end()
    }

    /// The cell in the same column directly after the block, if the row has nothing to the left of it.
    fn below(&self) -> Option<usize> {
        let (grid, end) = (&self.frame().grid, self.end());
        let cell = end + self.scope.cell % grid.columns;
        (cell < grid.cells.len() && grid.cells[end..cell].iter().all(|left| left.content == Content::Empty))
            .then_some(cell)
    }

    fn set(&self, value: Val) {
        self.frame().set_cell(self.scope.cell, value);
    }

    async fn parsed(&self, is_expression: bool) -> Result<Rc<Arguments>> {
        let cell = &self.frame().grid.cells[self.scope.cell];
        if let Some(parsed) = cell.parsed.get() {
            return Ok(parsed.clone());
        }
        let text = Box::pin(self.scope.expand(&cell.text)).await?;
        let parsed = Rc::new(match self.scope.parser(&text, &[]) {
            parser if is_expression => {
                Arguments(vec![vec![vec![Some(Argument { node: parser.whole_expression()?, text: "".into() })]]])
            }
            parser => parser.whole_arguments()?,
        });
        Ok(if text == cell.text { cell.parsed.get_or_init(|| parsed).clone() } else { parsed })
    }

    async fn expression(&self) -> Result<Val> {
        let parsed = self.parsed(true).await?;
        self.scope.eval(&parsed.part(0, 0, 0).expect("an expression is the only argument").node).await
    }

    async fn arguments(&self, name: &'static str, forms: &'static str) -> Result<Rc<Arguments>> {
        let arguments = self.parsed(false).await?;
        Signature { name, forms, options: "", summary: "" }.check("", &arguments).map(|()| arguments)
    }

    async fn values(&self, arguments: &Arguments) -> Result<Vec<Val>> {
        let mut values = Vec::new();
        for item in arguments.section(0) {
            values.push(if let Some(argument) = &item[0] { self.scope.eval(&argument.node).await? } else { Val::Null });
        }
        Ok(values)
    }

    async fn run(&self, cells: Range<usize>) -> Result<Exit> {
        if self.nesting == MAX_NESTING {
            bail!(Limit, "blocks nest more than {MAX_NESTING} deep");
        }
        block(self.frame(), cells, self.nesting + 1).await
    }

    /// Also gives the cell to go on with.
    async fn statement(&self, keyword: Keyword) -> Result<(Exit, usize)> {
        let exit = match keyword {
            Keyword::If => return self.choose().await,
            Keyword::Fork => return Box::pin(self.fork()).await,
            Keyword::Cursor => return Box::pin(self.channels()).await,
            Keyword::Else | Keyword::ElseIf => bail!(Syntax, "this else follows no if"),
            Keyword::For => Box::pin(self.repeat()).await?,
            Keyword::Func => Exit::Done,
            Keyword::Next => Exit::Next(self.named_loop("next").await?),
            Keyword::Break => Exit::Break(self.named_loop("break").await?),
            Keyword::Return => {
                let values = self.values(&*self.arguments("return", "x,…").await?).await?;
                Exit::Return(if values.is_empty() { Val::Null } else { Val::one_or_list(values) })
            }
            Keyword::End => match self.values(&*self.arguments("end", "s").await?).await?.pop() {
                Some(message) => bail!(Script, "{}", print::to_string(&message)?),
                None => {
                    self.frame().runtime.has_ended.set(true);
                    bail!(Aborted, "the script has ended")
                }
            },
            Keyword::Try => {
                self.arguments("try", "").await?;
                self.set(Val::Null);
                match self.run(self.body()).await {
                    Err(error) if error.code() != Code::Aborted => {
                        self.set(Val::text(error.message()));
                        Exit::Done
                    }
                    outcome => outcome?,
                }
            }
        };
        Ok((exit, self.end()))
    }

    async fn named_loop(&self, name: &'static str) -> Result<Option<usize>> {
        let (arguments, rounds) = (self.arguments(name, "cell").await?, self.frame().rounds.borrow());
        match arguments.part(0, 0, 0).map(|argument| &argument.node.kind) {
            None if !rounds.is_empty() => Ok(None),
            Some(&Kind::Cell(cell)) if rounds.iter().any(|(own, _)| *own == cell) => Ok(Some(cell)),
            _ => bail!(Syntax, "{name} needs a for around it, which it may name by its cell"),
        }
    }

    /// The `else` on the row of this `if` that belongs to it.
    fn else_beside(&self) -> Option<usize> {
        let (columns, mut open) = (self.frame().grid.columns, 0);
        (self.scope.cell + 1..(self.scope.cell / columns + 1) * columns).find(|&cell| {
            match self.content(cell) {
                Some(Keyword::Else | Keyword::ElseIf) if open == 0 => return true,
                Some(Keyword::If) => open += 1,
                Some(Keyword::Else) => open -= 1,
                _ => {}
            }
            false
        })
    }

    async fn choose(&self) -> Result<(Exit, usize)> {
        let (mut head, mut branch, mut chosen) = (self.at(self.scope.cell), self.at(self.scope.cell), None);
        loop {
            let is_last = self.content(branch.scope.cell) == Some(Keyword::Else);
            let beside = branch.else_beside().filter(|_| !is_last);
            if is_last {
                branch.arguments("else", "").await?;
            }
            if chosen.is_none()
                && (is_last || branch.expression().await.map_err(|error| branch.scope.blame(error, ""))?.is_true())
            {
                chosen = Some(branch.scope.cell + 1..beside.unwrap_or(head.end()));
            }
            match (
                beside,
                head.below()
                    .filter(|&cell| !is_last && matches!(self.content(cell), Some(Keyword::Else | Keyword::ElseIf))),
            ) {
                (Some(cell), _) => branch = self.at(cell),
                (_, Some(cell)) => (head, branch) = (self.at(cell), self.at(cell)),
                _ => return Ok((self.run(chosen.unwrap_or_default()).await?, head.end())),
            }
        }
    }

    async fn repeat(&self) -> Result<Exit> {
        let arguments = self.arguments("for", "a,b,s|cs;x").await?;
        let mut rounds = match (&self.values(&arguments).await?[..], arguments.part(1, 0, 0)) {
            ([cursor, rest @ ..], run) if let Some(cursor) = cursor.handle::<Cursor>() => {
                if self.frame().grid.cells[self.body()]
                    .iter()
                    .all(|cell| matches!(cell.content, Content::Empty | Content::Comment { .. }))
                {
                    return cursor.drain(&mut Count::default()).await.map(|_| Exit::Done);
                }
                let count = match rest {
                    [] => crate::cursor::MANY,
                    [count] if count.int()? > 0 => count.size()?,
                    _ => bail!(Argument, "for over a cursor takes a number of rows from 1, or ;x"),
                };
                Rounds::Batches(cursor, count, run.map(|run| run.node.clone()))
            }
            ([Val::Null, ..], _) => return Ok(Exit::Done),
            ([other, ..], Some(_)) => return Err(other.not("a cursor")),
            ([], _) => Rounds::While(None, true),
            ([Val::Bool(first)], _) => Rounds::While(arguments.part(0, 0, 0).map(|test| test.node.clone()), *first),
            ([Val::Seq(seq)], _) => Rounds::Members(seq.members()),
            ([count], _) if count.is_number() => Rounds::Numbers(Some(1), count.int()?, 1),
            ([other], _) => return Err(other.not("a number, a boolean, a sequence or a cursor")),
            ([first, last, step @ ..], _) => match (first.int()?, last.int()?, step.first().map(Val::int).transpose()?)
            {
                (_, _, Some(0)) => bail!(Argument, "the step of a for cannot be 0"),
                (first, last, step) => {
                    Rounds::Numbers(Some(first), last, step.unwrap_or(if first > last { -1 } else { 1 }))
                }
            },
        };
        let (cell, depth) = (self.scope.cell, self.frame().rounds.borrow().len());
        let outcome = async {
            for round in 1.. {
                let Some(value) = rounds.next(&self.scope, round).await? else { break };
                self.set(value);
                self.frame().rounds.borrow_mut().splice(depth.., [(cell, round)]);
                match self.run(self.body()).await? {
                    Exit::Done => {}
                    Exit::Next(named) if named.is_none_or(|named| named == cell) => {}
                    Exit::Break(named) if named.is_none_or(|named| named == cell) => break,
                    outward => return Ok(outward),
                }
                self.frame().runtime.tick().await?;
            }
            Ok(Exit::Done)
        };
        let outcome = outcome.await;
        self.frame().rounds.borrow_mut().truncate(depth);
        outcome
    }

    /// This cell, and those with the same word that follow it directly in its column for as long as `goes_on`.
    fn with_followers(&self, goes_on: impl Fn(usize) -> bool) -> Vec<Place> {
        let keyword = self.content(self.scope.cell);
        let next = |place: &Place| {
            place.below().filter(|&cell| self.content(cell) == keyword && goes_on(cell)).map(|cell| self.at(cell))
        };
        std::iter::successors(Some(self.at(self.scope.cell)), next).collect()
    }

    /// What the cell holds in each task, or `None` for a bare `fork`.
    async fn tasks(&self) -> Result<Option<Vec<Val>>> {
        let mut lists = Vec::new();
        for value in self.values(&*self.arguments("fork", "A,…").await?).await? {
            lists.push(match value.handle::<Cursor>() {
                Some(cursor) => Ok(cursor.split().await?.into_iter().map(Val::from).collect::<Column>()),
                None if let Val::Seq(seq) = &value => Ok(seq.members()),
                None => Err(value),
            });
        }
        let count = lists.iter().flatten().next().map_or(1, Column::len);
        if let Some(other) = lists.iter().flatten().find(|list| list.len() != count) {
            bail!(Argument, "the arguments of fork have {count} and {} members, and must have as many", other.len());
        }
        self.frame().runtime.make_room(count.saturating_mul(32))?;
        let task = |task: usize| {
            Val::one_or_list(
                lists.iter().map(|list| list.as_ref().map_or_else(Val::clone, |list| list.get(task))).collect(),
            )
        };
        Ok((!lists.is_empty()).then(|| (0..count).map(task).collect()))
    }

    async fn fork(&self) -> Result<(Exit, usize)> {
        let (places, mut counts, mut tasks) = (self.with_followers(|_| true), Vec::new(), Vec::new());
        for place in &places {
            let values = place.tasks().await.map_err(|error| place.scope.blame(error, ""))?;
            counts.push(values.as_ref().map(Vec::len));
            tasks.extend(
                values.unwrap_or_else(|| vec![Val::Null]).into_iter().map(|value| place.task(value).boxed_local()),
            );
        }
        let runtime = &self.frame().runtime;
        let mut results = runtime.together(tasks, runtime.call.threads().max(places.len()).max(2)).await?.into_iter();
        for (place, count) in places.iter().zip(counts) {
            place.set(if let Some(count) = count {
                Val::list(results.by_ref().take(count).collect())
            } else {
                results.next().unwrap_or_default()
            });
        }
        Ok((Exit::Done, places[places.len() - 1].end()))
    }

    async fn task(&self, value: Val) -> Result<Val> {
        let frame = Rc::new(self.frame().copy(Frame::TASK_DEPTH)?);
        frame.rounds.take();
        frame.set_cell(self.scope.cell, value);
        let result = run_cells(&frame, self.body()).await;
        frame.leave();
        result
    }

    /// A `cursor` statement and the bare ones below it.
    async fn channels(&self) -> Result<(Exit, usize)> {
        let source = self.values(&*self.arguments("cursor", "cs").await?).await?.pop();
        let cursor = Cursor::of(
            &self.scope,
            &source.ok_or_else(|| error!(Syntax, "the first of a group of cursor blocks names the cursor"))?,
        )?;
        let (places, mut channels) =
            (self.with_followers(|cell| self.frame().grid.cells[cell].text.is_empty()), Vec::new());
        for place in &places {
            let channel = channels.push_mut(Channel::new(&self.frame().runtime));
            cursor.attach(Step::new(&place.scope, "cursor", Operation::Tap(channel.clone()))).await?;
            place.set(Val::Handle(channel.clone()));
            if !matches!(place.run(place.body()).await?, Exit::Done) {
                bail!(Syntax, "a cursor block cannot be left by return, next or break");
            }
        }
        cursor.drain(&mut Count::default()).await?;
        for (place, channel) in places.iter().zip(channels) {
            place.set(channel.result().await?);
        }
        Ok((Exit::Done, places[places.len() - 1].end()))
    }
}

/// What the cell of a `for` holds in each round.
enum Rounds {
    /// The next, the last and the step.
    Numbers(Option<i64>, i64, i64),
    Members(Column),
    /// With the condition's first value.
    While(Option<Rc<Node>>, bool),
    Batches(Rc<Cursor>, usize, Option<Rc<Node>>),
}

impl Rounds {
    async fn next(&mut self, scope: &Scope, round: i64) -> Result<Option<Val>> {
        Ok(match self {
            Rounds::Numbers(next, last, step) => {
                let number = next.filter(|next| if *step > 0 { next <= last } else { next >= last });
                *next = number.and_then(|number| number.checked_add(*step));
                number.map(Val::Int)
            }
            Rounds::Members(members) => (round as usize <= members.len()).then(|| members.get(round as usize - 1)),
            Rounds::While(Some(test), _) if round > 1 => Some(scope.eval(test).await?).filter(Val::is_true),
            Rounds::While(None, _) => Some(Val::Int(round)),
            Rounds::While(_, first) => first.then_some(Val::Bool(true)),
            Rounds::Batches(cursor, count, run) => {
                Some(cursor.fetch(*count, run.as_deref().map(|run| (scope, run)), false).await?)
                    .filter(|rows| !rows.is_null())
            }
        })
    }
}
