//! Carries out the statements that write. Each is bound in full before anything is written, and is one commit.

use quern_engine::catalog::IndexDefinition;
use quern_engine::expr::{Expr, array_of, common_type};
use quern_engine::plan::Plan;
use quern_engine::{Arrangement, Table, WriteMode};
use quern_store::{Batch, Field, Result, Type, Value, bail, error, same_name};
use sqlparser::ast::{self, Ident, SetExpr};
use sqlparser::tokenizer::Location;

use crate::Query;
use crate::bind::Binder;
use crate::parse::{Placed, START};
use crate::query::Planner;
use crate::read::Reader;
use crate::relation::Relation;
use crate::source::Source;
use crate::statement::{NewIndex, NewTable, Write};

pub fn index_condition(source: &Source, table: &Table, condition: &ast::Expr) -> Result<Expr> {
    let relation = Relation { name: Some(table.name().to_owned()), fields: table.fields().to_vec() };
    let term = Reader::new(source, &relation, &[], START).read(condition)?;
    Binder::over_rows(&relation.fields, "an index's condition").condition(&term)
}

fn positions(table: &Table, names: &[Ident]) -> Result<Vec<usize>> {
    names.iter().map(|name| table.column(&name.value).placed(name.span.start)).collect()
}

fn check_storable(Field { name, ty }: &Field) -> Result<()> {
    if *ty == Type::Interval {
        bail!(Unsupported, "column \"{name}\" is an interval, which a table cannot hold; make it text or a number");
    }
    Ok(())
}

/// A decimal with room for larger values than those that it was made for.
fn widened(ty: Type) -> Type {
    let Type::Decimal { precision, scale } = ty else { return ty };
    Type::Decimal { precision: precision.max(Type::NARROW_PRECISION), scale }
}

/// Casts to a column's type. A column that has only seen nulls first takes the type of what it is given.
fn assign(value: Expr, field: &mut Field) -> Result<Expr> {
    if field.ty == Type::Null {
        field.ty = widened(value.ty);
    }
    check_storable(field)?;
    value.cast(field.ty).map_err(|error| error.context(format_args!("column \"{}\"", field.name)))
}

fn check_width(given: usize, wanted: usize, place: Location) -> Result<()> {
    if given != wanted {
        let error = error!(Syntax, "INSERT has {given} values for {wanted} columns; name the columns after the table");
        return Err(error.placed(place));
    }
    Ok(())
}

impl Planner<'_> {
    /// Returns the number of rows written.
    pub async fn write(&self, write: &Write) -> Result<u64> {
        match write {
            Write::CreateTable(table) => return self.create_table(table).await,
            Write::Insert { table, columns, rows } => return self.insert(table, columns, rows).await,
            Write::DropTable { table, if_exists: true } if !self.exists(table) => {}
            Write::DropTable { table, .. } => self.database.drop_table(&table.value).await.placed(table.span.start)?,
            Write::CreateIndex(index) => self.create_index(index).await?,
            Write::DropIndex { name, table, if_exists } => self.drop_index(name, table.as_ref(), *if_exists).await?,
        }
        Ok(0)
    }

    fn exists(&self, table: &Ident) -> bool {
        self.database.table_names().iter().any(|name| same_name(name, &table.value))
    }

    /// Writes rows that have the types of `fields`, which are all the table's columns.
    async fn store(&self, name: &str, mode: WriteMode, arrangement: &Arrangement, rows: Query) -> Result<u64> {
        let mut writer = self.database.writer(name, mode, self.call.clone()).await?;
        let outcome = async {
            writer.arrange(arrangement)?;
            for (column, field) in rows.fields.into_iter().enumerate() {
                match writer.fields().get(column) {
                    None => writer.add_column(field)?,
                    Some(old) if old.ty == field.ty => {}
                    Some(_) => writer.retype(column, field.ty, &mut |_, _| unreachable!("it held only nulls")).await?,
                }
            }
            writer.push_all(rows.plan).await
        }
        .await;
        let count = writer.rows();
        writer.finish(outcome).await.map(|_| count)
    }

    async fn create_table(&self, table: &NewTable) -> Result<u64> {
        let NewTable { name, replace, if_not_exists, columns, key, order_by, layout, query } = table;
        let Query { plan, mut fields } = match query {
            Some(query) => self.query(query, name.span.start).await?,
            None => {
                let nothing = Plan::Values { types: Vec::new(), batch: Batch::new(Vec::new(), 0) };
                let plan = nothing.project(vec![Expr::null(Type::Null); columns.len()]);
                Query { plan, fields: vec![Field::new("", Type::Null); columns.len()] }
            }
        };
        if columns.len() > fields.len() {
            let error = error!(Syntax, "{name} names {} columns, and the query has {}", columns.len(), fields.len());
            return Err(error.placed(name.span.start));
        }
        for (index, (field, (column, ty))) in fields.iter_mut().zip(columns).enumerate() {
            if ty.is_none() && query.is_none() {
                return Err(error!(Syntax, "column {column} needs a type").placed(column.span.start));
            }
            if columns[..index].iter().any(|(other, _)| same_name(&other.value, &column.value)) {
                return Err(error!(Exists, "column {column} is named twice").placed(column.span.start));
            }
            *field = Field::new(&column.value, ty.unwrap_or(field.ty));
        }
        let mut relation = Relation::new(None, fields);
        relation.fields.iter_mut().filter(|field| field.ty == Type::Null).for_each(|field| field.ty = Type::Integer);
        let exprs = plan.columns().into_iter().zip(&mut relation.fields).map(|(value, field)| assign(value, field));
        let exprs = exprs.collect::<Result<_>>().placed(name.span.start)?;
        let names = |columns: &[Ident]| -> Result<Vec<String>> {
            columns.iter().map(|column| relation.require(column).map(|_| column.value.clone())).collect()
        };
        let arrangement = Arrangement { key: names(key)?, order_by: names(order_by)?, layout: *layout };
        if let Some(first) = order_by.first().filter(|_| !key.is_empty()) {
            let error = error!(Argument, "a table is stored in the order of its primary key, so it takes no order_by");
            return Err(error.placed(first.span.start));
        }
        if !replace && self.exists(name) {
            let error = error!(Exists, "there is already a table \"{}\"; use CREATE OR REPLACE TABLE", name.value);
            return if *if_not_exists { Ok(0) } else { Err(error.placed(name.span.start)) };
        }
        let mode = if *replace { WriteMode::Replace } else { WriteMode::Create };
        self.store(&name.value, mode, &arrangement, Query { plan: plan.project(exprs), fields: relation.fields }).await
    }

    async fn insert(&self, name: &Ident, columns: &[Ident], rows: &ast::Query) -> Result<u64> {
        let place = name.span.start;
        let table = self.database.table(&name.value, self.call).await.placed(place)?;
        let mut fields = table.fields().to_vec();
        let targets = if columns.is_empty() { (0..fields.len()).collect() } else { positions(&table, columns)? };
        let mut is_given = vec![false; fields.len()];
        if let Some(twice) = targets.iter().position(|&target| std::mem::replace(&mut is_given[target], true)) {
            return Err(error!(Syntax, "column {} is named twice", columns[twice]).placed(columns[twice].span.start));
        }
        let plan = match &*rows.body {
            SetExpr::Values(values)
                if rows.order_by.is_none() && rows.limit_clause.is_none() && rows.fetch.is_none() =>
            {
                self.refuse_clauses(rows, place)?;
                self.values(values, targets.iter().map(|&target| fields[target].clone()).collect())?
            }
            _ => self.query(rows, place).await?.plan,
        };
        let given = plan.columns();
        check_width(given.len(), targets.len(), place)?;
        let mut exprs: Vec<Expr> = fields.iter().map(|field| Expr::null(field.ty)).collect();
        for (value, target) in given.into_iter().zip(targets) {
            exprs[target] = assign(value, &mut fields[target]).placed(place)?;
        }
        let rows = Query { plan: plan.project(exprs), fields };
        self.store(&name.value, WriteMode::Append, &Arrangement::default(), rows).await
    }

    /// Each value is cast straight to its column's type, so the rows need not agree among themselves.
    fn values(&self, values: &ast::Values, mut fields: Vec<Field>) -> Result<Plan> {
        let (nothing, mut columns) = (Relation::default(), vec![Vec::new(); fields.len()]);
        for row in &values.rows {
            let place = row.opening_token.0.span.start;
            check_width(row.content.len(), fields.len(), place)?;
            for (value, column) in row.content.iter().zip(&mut columns) {
                let is_default = |name: &Ident| name.quote_style.is_none() && same_name(&name.value, "default");
                // No column has a default other than null.
                column.push(if matches!(value, ast::Expr::Identifier(name) if is_default(name)) {
                    (Expr::null(Type::Null), place)
                } else {
                    let term = Reader::new(self.source, &nothing, &[], place).read(value)?;
                    (Binder::over_rows(&[], "VALUES").bind(&term)?, term.place)
                });
            }
        }
        let mut arrays = Vec::with_capacity(fields.len());
        for (column, field) in columns.into_iter().zip(&mut fields) {
            if field.ty == Type::Null {
                let all: Vec<&Expr> = column.iter().map(|(value, _)| value).collect();
                field.ty = widened(common_type(&all, "VALUES").placed(column[0].1)?);
            }
            let constant = |(value, place)| assign(value, field).and_then(|value| value.value()).placed(place);
            let values: Vec<Value> = column.into_iter().map(constant).collect::<Result<_>>()?;
            arrays.push(array_of(&values, field.ty)?);
        }
        let types = fields.iter().map(|field| field.ty).collect();
        Ok(Plan::Values { types, batch: Batch::new(arrays, values.rows.len()) })
    }

    async fn create_index(&self, index: &NewIndex) -> Result<()> {
        let NewIndex { name, if_not_exists, table, kind, on, include, condition } = index;
        let table = self.database.table(&table.value, self.call).await.placed(table.span.start)?;
        let definition = IndexDefinition {
            name: name.value.clone(),
            kind: *kind,
            on: positions(&table, on)?,
            include: positions(&table, include)?,
            condition: condition.as_ref().map(|test| index_condition(self.source, &table, test)).transpose()?,
        };
        if !(*if_not_exists && table.index(&name.value).is_ok()) {
            self.database.create_index(table.name(), definition, self.call.clone()).await?;
        }
        Ok(())
    }

    async fn drop_index(&self, name: &Ident, table: Option<&Ident>, if_exists: bool) -> Result<()> {
        // An index's name is unique only within its table.
        let mut owners = Vec::new();
        for candidate in table.map_or_else(|| self.database.table_names(), |table| vec![table.value.clone()]) {
            let found = self.database.table(&candidate, self.call).await;
            let found = found.placed(table.unwrap_or(name).span.start)?;
            if found.index(&name.value).is_ok() || table.is_some() && !if_exists {
                owners.push(candidate);
            }
        }
        match &owners[..] {
            [] if if_exists => Ok(()),
            [] => Err(error!(NotFound, "there is no index \"{}\"", name.value)),
            [owner] => self.database.drop_index(owner, &name.value, self.call.clone()).await.map(drop),
            [first, second, ..] => Err(error!(
                Argument,
                "tables \"{first}\" and \"{second}\" both have an index \"{}\"; add ON and the table's name",
                name.value
            )),
        }
        .placed(name.span.start)
    }
}
