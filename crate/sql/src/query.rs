//! A query's frame: what it reads from, and its `LIMIT`.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use quern_engine::plan::Plan;
use quern_engine::{Call, Database};
use quern_store::{Batch, Result, Type, Value, bail, error};
use sqlparser::ast::{self, LimitClause, SetExpr, TableAlias, TableFactor, TableWithJoins};
use sqlparser::tokenizer::Location;

use crate::Query;
use crate::bind::Binder;
use crate::parse::Placed;
use crate::read::Reader;
use crate::relation::{Relation, plain_name};
use crate::select::Select;
use crate::source::Source;

pub struct Planner<'a> {
    pub database: &'a Database,
    pub call: &'a Rc<Call>,
    pub source: &'a Source<'a>,
}

impl Planner<'_> {
    /// `place` is at or before the query's start.
    pub fn query<'a>(&'a self, query: &'a ast::Query, place: Location) -> LocalBoxFuture<'a, Result<Query>> {
        async move {
            self.refuse_clauses(query, place)?;
            let (select, (input, relation)) = match &*query.body {
                SetExpr::Select(select) => {
                    let select = Select::new(self.source, select)?;
                    let from = self.from(select.from, select.place).await?;
                    (select, from)
                }
                SetExpr::Query(inner) => {
                    let Query { plan, fields } = self.query(inner, place).await?;
                    (Select::everything(self.source, place), (plan, Relation { name: None, fields }))
                }
                SetExpr::SetOperation { op, .. } => return Err(self.source.unsupported(&op.to_string(), place)),
                SetExpr::Values(_) => return Err(self.source.unsupported("VALUES", place)),
                SetExpr::Table(_) => return Err(self.source.unsupported("TABLE", place)),
                SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                    return Err(self.source.unsupported("INSERT, UPDATE, DELETE or MERGE", place));
                }
            };
            let rows = self.rows(query, select.place)?;
            select.plan(input, &relation, query.order_by.as_ref(), rows)
        }
        .boxed_local()
    }

    pub fn refuse_clauses(&self, query: &ast::Query, place: Location) -> Result<()> {
        let ast::Query {
            with,
            body: _,
            order_by: _,
            limit_clause: _,
            fetch: _,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let constructs = [
            (with.is_some(), "WITH"),
            (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
            (for_clause.is_some(), "FOR XML, FOR JSON or FOR BROWSE"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "the |> operator"),
        ];
        self.source.refuse(&constructs, place)
    }

    async fn from(&self, from: &[TableWithJoins], place: Location) -> Result<(Plan, Relation)> {
        let factor = match from {
            [] => {
                return Ok((Plan::Values { types: Vec::new(), batch: Batch::new(Vec::new(), 1) }, Relation::default()));
            }
            [TableWithJoins { relation, joins }] if joins.is_empty() => relation,
            [_] => return Err(self.source.unsupported("JOIN", place)),
            _ => return Err(self.source.unsupported("FROM with several tables (a join)", place)),
        };
        let (query, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let name = plain_name(name, "table")?;
                if args.is_some() {
                    return Err(self.source.unsupported(&format!("the table function {name}"), name.span.start));
                }
                let constructs = [
                    (sample.is_some(), "TABLESAMPLE"),
                    (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                    (version.is_some(), "a table version"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a path into a table"),
                    (inheritance.is_some(), "ONLY, or * after a table,"),
                ];
                self.source.refuse(&constructs, name.span.start)?;
                let table = self.database.table(&name.value, self.call).await.placed(name.span.start)?;
                let fields = table.fields().to_vec();
                if alias.is_none() {
                    return Ok((Plan::scan(table), Relation { name: Some(name.value.clone()), fields }));
                }
                (Query { fields, plan: Plan::scan(table) }, alias)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                self.source.refuse(&[(*lateral, "LATERAL"), (sample.is_some(), "TABLESAMPLE")], place)?;
                (self.query(subquery, place).await?, alias)
            }
            other => return Err(self.source.unsupported(unsupported_name(other), place)),
        };
        self.aliased(query, alias.as_ref())
    }

    fn aliased(&self, query: Query, alias: Option<&TableAlias>) -> Result<(Plan, Relation)> {
        let Query { plan, mut fields } = query;
        let Some(TableAlias { explicit: _, name, columns, at }) = alias else {
            return Ok((plan, Relation::new(None, fields)));
        };
        let typed = columns.iter().any(|column| column.data_type.is_some());
        self.source.refuse(&[(at.is_some(), "AT"), (typed, "a type in a table's alias")], name.span.start)?;
        if columns.len() > fields.len() {
            let error = error!(Syntax, "{name} names {} columns, and there are {}", columns.len(), fields.len());
            return Err(error.placed(name.span.start));
        }
        for (field, column) in fields.iter_mut().zip(columns) {
            field.name.clone_from(&column.name.value);
        }
        Ok((plan, Relation::new(Some(name.value.clone()), fields)))
    }

    /// The offset and the limit.
    fn rows(&self, query: &ast::Query, place: Location) -> Result<(u64, Option<u64>)> {
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                self.source.refuse(&[(!limit_by.is_empty(), "LIMIT BY")], place)?;
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
            Some(LimitClause::OffsetCommaLimit { .. }) => {
                return Err(self.source.unsupported("LIMIT with a comma", place));
            }
        };
        let limit = match &query.fetch {
            None => self.count(limit, "LIMIT", place)?,
            Some(ast::Fetch { with_ties, percent, quantity }) => {
                let constructs =
                    [(*with_ties, "FETCH WITH TIES"), (*percent, "PERCENT"), (limit.is_some(), "FETCH beside LIMIT")];
                self.source.refuse(&constructs, place)?;
                if quantity.is_some() { self.count(quantity.as_ref(), "FETCH", place)? } else { Some(1) }
            }
        };
        Ok((self.count(offset, "OFFSET", place)?.unwrap_or(0), limit))
    }

    /// A null count is as good as none.
    fn count(&self, expr: Option<&ast::Expr>, clause: &'static str, place: Location) -> Result<Option<u64>> {
        let Some(expr) = expr else { return Ok(None) };
        let term = Reader::new(self.source, &Relation::default(), &[], place).read(expr)?;
        let count = || match Binder::over_rows(&[], clause).bind(&term)?.cast(Type::Integer)?.value()? {
            Value::Int(count @ ..0) => bail!(Argument, "{clause} cannot be negative, and is {count}"),
            Value::Int(count) => Ok(Some(count as u64)),
            _ => Ok(None),
        };
        count().placed(term.place)
    }
}

fn unsupported_name(factor: &TableFactor) -> &'static str {
    match factor {
        TableFactor::NestedJoin { .. } => "JOIN",
        TableFactor::UNNEST { .. } => "UNNEST",
        TableFactor::Pivot { .. } => "PIVOT",
        TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => "UNPIVOT",
        TableFactor::MatchRecognize { .. } => "MATCH_RECOGNIZE",
        _ => "a table function",
    }
}
