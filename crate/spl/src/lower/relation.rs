//! A plan with what its rows are to a script, and the way between such rows and plain columns.

use std::rc::Rc;

use arrow_array::ArrayRef;
use quern_engine::expr::{Expr, Kind};
use quern_engine::plan::Plan;
use quern_store::{Batch, Result, Type};

use super::{Nulls, Shape, Sym};
use crate::value::{Column, Ids, Names, Table, cast, same_kind};

#[derive(Clone)]
pub struct Relation {
    pub plan: Plan,
    /// In terms of the plan's columns.
    pub row: Sym,
}

/// How rows lie in consecutive columns.
#[derive(Clone)]
pub enum Layout {
    Value(Type),
    /// The rows of a table in memory.
    Row(Rc<Table>),
    /// Each field in turn. The records are made afresh when they are read.
    Record {
        names: Names,
        key: Vec<usize>,
        fields: Vec<Layout>,
    },
}

impl Layout {
    pub fn types(&self) -> Vec<Type> {
        match self {
            Layout::Value(ty) => vec![*ty],
            Layout::Row(_) => vec![Type::Integer],
            Layout::Record { fields, .. } => fields.iter().flat_map(Layout::types).collect(),
        }
    }

    /// One that holds the rows of both, with the same columns.
    pub fn merge(&self, other: &Layout) -> Option<Layout> {
        Some(match (self, other) {
            (Layout::Value(a), Layout::Value(b)) => Layout::Value(same_kind(*a, *b).unwrap_or(Type::Any)),
            (Layout::Row(a), Layout::Row(b)) if Rc::ptr_eq(a, b) => self.clone(),
            (Layout::Value(Type::Null), row @ Layout::Row(_)) | (row @ Layout::Row(_), Layout::Value(Type::Null)) => {
                row.clone()
            }
            (Layout::Record { names, key, fields }, Layout::Record { names: same, fields: others, .. })
                if names == same =>
            {
                let fields = fields.iter().zip(others).map(|(a, b)| a.merge(b)).collect::<Option<_>>()?;
                Layout::Record { names: names.clone(), key: key.clone(), fields }
            }
            _ => return None,
        })
    }

    /// Adds the arrays of some values. Only the outermost records, if they are passing through, are taken apart.
    pub fn of_values(values: &Column, is_outermost: bool, arrays: &mut Vec<ArrayRef>) -> Result<Layout> {
        Ok(match values.as_records() {
            Some((table, ids)) if is_outermost && table.is_passing && !ids.has_none() => {
                let field = |field: usize| Layout::of_values(&table.column_at(field, &ids)?, false, arrays);
                Layout::Record {
                    names: table.names(),
                    key: table.key(),
                    fields: (0..table.names().len()).map(field).collect::<Result<_>>()?,
                }
            }
            Some((table, ids)) => {
                arrays.push(ids.to_array());
                Layout::Row(table)
            }
            None => {
                let (array, ty) = values.to_array()?;
                arrays.push(array);
                Layout::Value(ty)
            }
        })
    }

    /// Arrays of the layout `from` in this one.
    pub fn convert(&self, from: &Layout, arrays: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        arrays
            .iter()
            .zip(from.types().into_iter().zip(self.types()))
            .map(|(array, (from, to))| cast(array, from, to))
            .collect()
    }

    /// The rows that the next columns are.
    pub fn sym(&self, columns: &mut dyn Iterator<Item = Expr>) -> Sym {
        let mut next = || columns.next().expect("there is a column for each value");
        match self {
            Layout::Value(_) => Sym::new(next(), Nulls::Possible),
            Layout::Row(table) => Sym::Row(table.clone(), next()),
            Layout::Record { names, key, fields } => {
                Sym::record(names.clone(), fields.iter().map(|field| field.sym(columns)).collect(), key.clone())
            }
        }
    }

    /// The values in the next arrays.
    pub fn read(&self, arrays: &mut dyn Iterator<Item = ArrayRef>, rows: usize) -> Result<Column> {
        let mut next = || arrays.next().expect("there is an array for each value");
        Ok(match self {
            Layout::Value(ty) => Column::from_array(next(), *ty)?,
            Layout::Row(table) => Column::Records(table.clone(), Ids::from_array(&next())),
            Layout::Record { names, key, fields } => {
                let columns = fields.iter().map(|field| field.read(arrays, rows)).collect::<Result<_>>()?;
                Table::new(names.clone(), columns, rows).keyed(key.clone()).passing(true).into_records()
            }
        })
    }

    pub fn read_batch(&self, batch: Batch) -> Result<Column> {
        self.read(&mut batch.columns.into_iter(), batch.rows)
    }
}

impl Sym {
    /// Adds the expressions of its columns. A record inside another has an identity, which columns cannot keep.
    pub fn lay_out(&self, is_outermost: bool, exprs: &mut Vec<Expr>) -> Option<Layout> {
        let expr = match self {
            Sym::Record(shape) if is_outermost && shape.present.is_none() => {
                let fields = shape.fields.iter().map(|field| field.lay_out(false, exprs)).collect::<Option<_>>()?;
                return Some(Layout::Record { names: shape.names.clone(), key: shape.key.clone(), fields });
            }
            Sym::Row(table, row) => {
                exprs.push(row.clone());
                return Some(Layout::Row(table.clone()));
            }
            Sym::Scalar(scalar) => scalar.expr(),
            other => other.scalar()?.expr(),
        };
        Some(Layout::Value(exprs.push_mut(expr).ty))
    }

    /// The same for columns that come `by` places later. If they are `padded`, they are all null where that is.
    pub fn moved(&self, by: usize, padded: Option<&Expr>) -> Option<Sym> {
        fn shift(expr: &mut Expr, by: usize) {
            if let Kind::Column(column) = &mut expr.kind {
                *column += by;
            }
            expr.children_mut().into_iter().for_each(|child| shift(child, by));
        }
        let moved = |mut expr: Expr| {
            shift(&mut expr, by);
            match padded {
                Some(present) if !matches!(expr.kind, Kind::Column(_)) => {
                    Expr::case(vec![(present.clone(), expr.clone())], Expr::null(expr.ty)).ok()
                }
                _ => Some(expr),
            }
        };
        Some(match self {
            Sym::Constant(value) if padded.is_none() || value.is_null() => self.clone(),
            Sym::Scalar(scalar) => {
                Sym::new(moved(scalar.expr())?, Nulls::possible_if(scalar.is_nullable() || padded.is_some()))
            }
            Sym::Constant(_) => Sym::new(moved(self.scalar()?.expr())?, Nulls::Possible),
            Sym::Row(table, row) => Sym::Row(table.clone(), moved(row.clone())?),
            Sym::Record(shape) => {
                let fields = shape.fields.iter().map(|field| field.moved(by, padded)).collect::<Option<_>>()?;
                let present = if let Some(own) = &shape.present { Some(moved(own.clone())?) } else { padded.cloned() };
                Sym::Record(Rc::new(Shape { fields, present, ..Shape::clone(shape) }))
            }
            Sym::Aligned(..) => return None,
        })
    }
}

impl Relation {
    /// A plan whose columns are the rows, followed by `more`.
    pub fn laid_out(&self, more: Vec<Expr>) -> Option<(Plan, Layout)> {
        let mut exprs = Vec::new();
        let layout = self.row.lay_out(true, &mut exprs)?;
        Some((self.plan.clone().project([exprs, more].concat()), layout))
    }

    pub fn of_layout(plan: Plan, layout: &Layout) -> Relation {
        Relation { row: layout.sym(&mut plan.columns().into_iter()), plan }
    }

    pub fn filter(&mut self, condition: Expr) {
        self.plan = self.plan.clone().filter_all(vec![condition]);
    }

    /// The rows of each in turn, if they all have the same fields.
    pub fn union(mut relations: Vec<Relation>) -> Option<Relation> {
        if relations.len() == 1 {
            return relations.pop();
        }
        let parts: Vec<(Plan, Layout)> =
            relations.iter().map(|relation| relation.laid_out(Vec::new())).collect::<Option<_>>()?;
        let layout = parts.iter().try_fold(parts.first()?.1.clone(), |all, (_, layout)| all.merge(layout))?;
        Some(Relation::of_layout(union(parts.into_iter().map(|(plan, _)| plan), &layout.types()).ok()?, &layout))
    }
}

/// The rows of each plan in turn, in those types.
pub fn union(plans: impl Iterator<Item = Plan>, types: &[Type]) -> Result<Plan> {
    let convert = |plan: Plan| {
        let exprs =
            plan.columns().into_iter().zip(types).map(|(column, &ty)| column.cast(ty)).collect::<Result<_>>()?;
        Ok(plan.project(exprs))
    };
    let mut inputs = plans.map(convert).collect::<Result<Vec<Plan>>>()?;
    Ok(if inputs.len() == 1 { inputs.remove(0) } else { Plan::Union { inputs } })
}
