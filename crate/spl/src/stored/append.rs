//! Adds rows to a composite table. Its fields have no declared types, so a column widens when a value needs it to.

use std::rc::Rc;

use arrow_array::ArrayRef;
use quern_engine::expr::{Expr, common_type};
use quern_engine::plan::Plan;
use quern_engine::{Table as Stored, TableWriter, WriteMode};
use quern_store::{Batch, Result, Type, bail};

use super::{Composite, fields};
use crate::cursor::{Cursor, MANY};
use crate::rows::Pass;
use crate::run::{Runtime, Scope};
use crate::value::{Column, Ids, NONE, cast};

/// Rows on their way into one zone.
pub struct Appender<'a> {
    runtime: &'a Runtime,
    name: String,
    table: Rc<Stored>,
    writer: Option<TableWriter>,
}

/// The type of a column that is to hold values of both types. One that rows are in order of cannot be `any`.
fn widened(held: Type, added: Type, is_dimension: bool) -> Type {
    match Column::sql_type(held, added) {
        Type::Any if is_dimension && ![held, added].contains(&Type::Boolean) => {
            common_type(&[&Expr::column(0, held), &Expr::column(0, added)], "").unwrap_or(Type::Any)
        }
        ty => ty,
    }
}

impl<'a> Appender<'a> {
    pub fn new(runtime: &'a Runtime, table: Rc<Stored>) -> Appender<'a> {
        Appender { runtime, name: table.name().to_owned(), table, writer: None }
    }

    pub async fn writer(&mut self) -> Result<&mut TableWriter> {
        if self.writer.is_none() {
            self.writer =
                Some(self.runtime.database.writer(&self.name, WriteMode::Append, self.runtime.call.clone()).await?);
        }
        Ok(self.writer.as_mut().expect("it was just made"))
    }

    pub fn table(&self) -> &Rc<Stored> {
        &self.table
    }

    /// Makes the table's columns hold the rows, and gives those in its types. This may write the table again.
    pub async fn fit(&mut self, rows: &Column) -> Result<Batch> {
        let names = fields(&self.table);
        match rows.names() {
            Some(given) if given.len() == names.len() && names.iter().all(|name| given.contains(name)) => {}
            Some(given) => bail!(
                Argument,
                "{} has the fields {}, and the rows have {}",
                self.name,
                names.join(", "),
                given.join(", ")
            ),
            None => bail!(Type, "the rows must all be records with the fields of {}", self.name),
        }
        if matches!(rows, Column::Records(_, ids) if ids.has_none())
            || matches!(rows, Column::Vals(rows) if rows.iter().any(|row| row.is_null()))
        {
            bail!(Type, "one of the rows is null, and not a record");
        }
        let arrays =
            names.iter().map(|name| rows.field(name)?.to_sql_array()).collect::<Result<Vec<(ArrayRef, Type)>>>()?;
        let (table, writer) = (self.table.clone(), self.writer().await?);
        let held: Vec<Type> = writer.fields().iter().map(|field| field.ty).collect();
        let wanted = |column: usize| {
            let inherited = writer.inherited_type(&names[column]).filter(|_| table.order().columns.contains(&column));
            inherited
                .filter(|&ty| ty != Type::Null)
                .unwrap_or_else(|| widened(held[column], arrays[column].1, table.order().columns.contains(&column)))
        };
        let types: Vec<Type> = (0..names.len()).map(wanted).collect();
        if types.iter().zip(table.fields()).any(|(ty, field)| ![*ty, Type::Null].contains(&field.ty)) {
            self.rewrite(&types).await?;
        }
        let writer = self.writer().await?;
        for (column, &ty) in types.iter().enumerate() {
            let old = writer.fields()[column].ty;
            if old != ty {
                writer.retype(column, ty, &mut |_, earlier| cast(earlier, old, ty)).await?;
            }
        }
        let convert = |(((array, from), &to), name): ((&(ArrayRef, Type), &Type), &crate::value::Name)| {
            let converted = cast(array, *from, to).map_err(|error| error.context(format_args!("field {name}")))?;
            // Only a parent's key can be narrower than the values.
            if Column::sql_type(*from, to) != to && cast(&converted, to, *from).is_ok_and(|back| *back != **array) {
                bail!(
                    Conversion,
                    "field {name} is {to}, which cannot hold a value of type {from} that is given for it"
                );
            }
            Ok(converted)
        };
        Ok(Batch::new(arrays.iter().zip(&types).zip(&names).map(convert).collect::<Result<_>>()?, rows.len()))
    }

    /// Stores the table again with wider columns, and goes on with the rows that were pushed.
    async fn rewrite(&mut self, types: &[Type]) -> Result<()> {
        let Runtime { database, call, .. } = self.runtime;
        let pushed = self.writer.take().expect("a write is under way").withdraw().await?;
        let file = self.table.parent().unwrap_or(&self.table);
        let change = |member: &Rc<Stored>, design: &mut quern_engine::write::Design| {
            if member.name() == self.name {
                design.fields.iter_mut().zip(types).for_each(|(field, &ty)| field.ty = ty);
            } else if self.table.parent().is_none() {
                // The tables attached to this one have its key.
                design
                    .order
                    .iter()
                    .zip(&self.table.order().columns)
                    .for_each(|(&own, &key)| design.fields[own].ty = types[key]);
            }
            crate::lower::union(
                [Plan::scan(member.clone())].into_iter(),
                &design.fields.iter().map(|field| field.ty).collect::<Vec<_>>(),
            )
        };
        database.store_copy(file, file.name(), &change, call).await?;
        self.table = database.table(&self.name, call).await?;
        self.writer().await?.push_all(crate::lower::union([pushed].into_iter(), types)?, false).await
    }

    pub async fn push(&mut self, rows: &Column) -> Result<()> {
        let batch = self.fit(rows).await?;
        self.writer().await?.push(batch).await
    }
}

/// Commits each zone if `outcome` is good, and otherwise takes back what was written.
pub async fn finish(zones: Vec<Appender<'_>>, mut outcome: Result<()>) -> Result<()> {
    for writer in zones.into_iter().filter_map(|zone| zone.writer) {
        outcome = writer.finish(outcome).await.map(drop);
    }
    outcome
}

/// Tells which zone rows belong in.
pub struct Router {
    pass: Pass,
    /// The zone expression, and the numbers of the zones.
    rule: Option<(Rc<crate::syntax::Node>, Vec<i64>)>,
}

impl Router {
    /// The rows of each zone.
    pub async fn route(&self, rows: &Column) -> Result<Vec<Ids>> {
        let Some((rule, numbers)) = &self.rule else { return Ok(vec![Ids::first(rows.len())]) };
        let (mut zones, mut last) = (vec![Vec::new(); numbers.len()], NONE as usize);
        for (zone, row) in self.pass.values(&self.pass.next(rows), rule).await?.iter().zip(0..) {
            if numbers.get(last).is_none_or(|&number| Some(number) != zone.whole()) {
                let Some(place) = numbers.iter().position(|&number| Some(number) == zone.whole()) else {
                    bail!(
                        Argument,
                        "a row belongs in the zone that is {}, which the file group does not have",
                        zone.shown()
                    );
                };
                last = place;
            }
            zones[last].push(row);
        }
        Ok(zones.into_iter().map(Ids::from).collect())
    }
}

impl Composite {
    pub(super) async fn router(&self, scope: &Scope) -> Result<Router> {
        let rule = match (&self.group, self.zone_rule().await?) {
            (Some((_, numbers)), Some(text)) => Some((scope.parser(&text, &[]).whole_expression()?, numbers.clone())),
            (Some((path, numbers)), None) if numbers.len() > 1 => bail!(
                Argument,
                "{path} was created with no zone expression, so only a multicursor can be appended to it"
            ),
            _ => None,
        };
        Ok(Router { pass: Pass::new(scope), rule })
    }

    pub(super) async fn appenders(&self) -> Result<Vec<Appender<'_>>> {
        Ok(self.tables().await?.into_iter().map(|table| Appender::new(&self.runtime, table)).collect())
    }

    /// Unless `is_routed`, a multicursor with a part for each zone is appended part by part.
    pub async fn append(&self, scope: &Scope, cursor: Rc<Cursor>, is_routed: bool) -> Result<()> {
        let (_turns, mut zones) = (self.turns().await?, self.appenders().await?);
        let pushed = async {
            let parts = if is_routed || zones.len() == 1 || cursor.parts != zones.len() as u64 {
                vec![cursor]
            } else {
                cursor.split().await?
            };
            if parts.len() == zones.len() && zones.len() > 1 {
                for (part, zone) in parts.iter().zip(&mut zones) {
                    while let Some(rows) = part.next(2 * MANY).await? {
                        zone.push(&rows).await?;
                    }
                }
                return Ok(());
            }
            let router = self.router(scope).await?;
            while let Some(rows) = parts[0].next(2 * MANY).await? {
                for (zone, own) in zones.iter_mut().zip(router.route(&rows).await?).filter(|(_, own)| own.len() > 0) {
                    zone.push(&rows.take(&own)?).await?;
                }
            }
            Ok(())
        };
        let outcome = pushed.await;
        finish(zones, outcome).await
    }
}
