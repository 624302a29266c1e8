//! Functions of outside databases.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use async_trait::async_trait;
use futures::TryStreamExt;
use quern_engine::catalog::{Answers, Connection};
use quern_store::{Field, Result, Type, error};

use super::function;
use crate::cursor::{Count, Cursor, Origin, Source};
use crate::run::{Function, Invocation, Scope};
use crate::value::{Column, Handle, Holder, Name, Names, Receiver, Seq, Table, Val, cast};

pub const ALL: &[Function] = &[
    function!(
        Nothing,
        "connect",
        "name",
        "l",
        "Opens a connection by a [connector](connectors.md). `@l`: field names in lower case.",
        connect
    ),
    function!(
        Connection,
        "query",
        "sql,arg,…",
        "xi1d",
        "The table of a statement, with the arguments bound to its `?` marks. `@x`: then closes; `@i`: one column as a sequence; `@1`: the first row's values; `@d`: decimals as doubles.",
        query
    ),
    function!(Connection, "cursor", "sql,arg,…", "xid", "The same as a cursor.", query),
    function!(Connection, "execute", "sql,arg,…", "x", "Runs a statement for its effects.", query),
    function!(
        Connection,
        "close",
        "",
        "",
        "Closes it, once its cursors have been read. The end of the script does so too.",
        close
    ),
];

struct Link {
    connection: RefCell<Option<Rc<dyn Connection>>>,
    is_lower_case: bool,
}

impl Handle for Link {
    fn receiver(&self) -> Receiver {
        Receiver::Connection
    }
}

impl Holder for Link {
    fn empty(&self) {
        self.connection.take();
    }
}

/// A statement that has been sent.
struct Answer {
    scope: Scope,
    rows: Cell<Option<Answers>>,
    /// Known from the first batch on, even if that has no rows.
    names: RefCell<Names>,
    is_lower_case: bool,
    has_doubles: bool,
    is_plain: bool,
}

struct AnswerRows(Rc<Answer>, Answers);

#[async_trait(?Send)]
impl Origin for Answer {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let rows =
            self.rows.take().ok_or_else(|| error!(Unsupported, "a database's cursor is read once; ask again"))?;
        Ok(Box::new(AnswerRows(self, rows)))
    }
}

#[async_trait(?Send)]
impl Source for AnswerRows {
    async fn next(&mut self, _: usize) -> Result<Option<Column>> {
        let answer = &*self.0;
        let Some((fields, batch)) = answer.scope.runtime().waiting(self.1.try_next()).await? else { return Ok(None) };
        let name = |field: &Field| {
            if answer.is_lower_case { field.name.to_lowercase().into() } else { Name::from(&*field.name) }
        };
        let names = Table::check_names(fields.iter().map(name).collect())?;
        let column = |(values, field): (_, &Field)| match field.ty {
            Type::Decimal { .. } if answer.has_doubles => {
                Column::from_array(cast(&values, field.ty, Type::Double)?, Type::Double)
            }
            ty => Column::from_array(values, ty),
        };
        let mut columns = batch.columns.into_iter().zip(&fields).map(column).collect::<Result<Vec<_>>>()?;
        answer.names.replace(names.clone());
        if answer.is_plain && columns.len() == 1 {
            return Ok(columns.pop());
        }
        Ok(Some(Table::new(names, columns, batch.rows).passing(true).into_records()))
    }
}

async fn connect(call: &Invocation<'_>) -> Result<Val> {
    let (runtime, name) = (call.runtime(), call.value(0).await?);
    let name = name.str()?;
    let connection = runtime.waiting(runtime.database.connect(name, &runtime.call)).await?;
    let connection =
        connection.ok_or_else(|| error!(NotFound, "there is no connector \"{name}\"; add one with db.connect"))?;
    let link = Rc::new(Link { connection: RefCell::new(Some(connection)), is_lower_case: call.has('l') });
    runtime.watch(Rc::downgrade(&link) as _);
    Ok(Val::Handle(link))
}

async fn query(call: &Invocation<'_>) -> Result<Val> {
    let (link, sql, arguments) = (call.this::<Link>(), call.value(0).await?, call.values_from(1).await?);
    let parameters = arguments.iter().map(|value| value.as_any().ok_or_else(|| value.not("one value for each ?")));
    let connection = if call.has('x') { link.connection.take() } else { link.connection.borrow().clone() };
    let connection = connection.ok_or_else(|| error!(Closed, "the connection has been closed; connect again"))?;
    let answer = Rc::new(Answer {
        scope: call.scope.kept(),
        rows: Cell::new(Some(connection.query(sql.str()?, &parameters.collect::<Result<Vec<_>>>()?))),
        names: RefCell::default(),
        is_lower_case: link.is_lower_case,
        has_doubles: call.has('d'),
        is_plain: call.has('i') && !call.has('1'),
    });
    let cursor = Cursor::new(&call.scope.frame.runtime, answer.clone(), 1)?;
    match call.name() {
        "cursor" => return Ok(cursor.into()),
        "execute" => return cursor.drain(&mut Count::default()).await.map(|_| Val::Null),
        _ if call.has('1') => {
            let first = cursor.fetch(1, None, false).await?.first_record();
            return first.map_or(Ok(Val::Null), |record| record.values().map(Val::one_or_list));
        }
        _ => {}
    }
    let (rows, names) = (cursor.fetch_all().await?, answer.names.take());
    Ok(match rows {
        Val::Null if answer.is_plain && names.len() == 1 => Column::default().into(),
        Val::Null => Val::Seq(Seq::empty_table(names)),
        rows => rows,
    })
}

async fn close(call: &Invocation<'_>) -> Result<Val> {
    call.this::<Link>().empty();
    Ok(Val::Null)
}
