//! The columns that a `FROM` clause offers.

use quern_engine::suggest;
use quern_store::{Field, Result, bail, error, same_name};
use sqlparser::ast::{Ident, ObjectName, ObjectNamePart};
use sqlparser::tokenizer::Location;

use crate::parse::Placed;
use crate::term::{Shape, Term};

#[derive(Default)]
pub struct Relation {
    /// The table's name or alias.
    pub name: Option<String>,
    pub fields: Vec<Field>,
}

impl Relation {
    /// A repeated name gets `_1`, `_2` and so on, as in DuckDB, so that every column can be named.
    pub fn new(name: Option<String>, mut fields: Vec<Field>) -> Relation {
        let mut uses = std::collections::BTreeMap::new();
        for field in &mut fields {
            let base = field.name.clone();
            while uses.contains_key(&field.name.to_ascii_lowercase()) {
                let count = uses.entry(base.to_ascii_lowercase()).or_insert(0usize);
                *count += 1;
                field.name = format!("{base}_{count}");
            }
            uses.insert(field.name.to_ascii_lowercase(), 0);
        }
        Relation { name, fields }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| same_name(&field.name, name))
    }

    pub fn column(&self, index: usize, place: Location) -> Term {
        Term::leaf(Shape::Column { index, name: self.fields[index].name.clone() }, place)
    }

    /// The position of a column that must exist.
    pub fn require(&self, name: &Ident) -> Result<usize> {
        self.find(&name.value).ok_or_else(|| {
            let hint = suggest::nearest(&name.value, self.fields.iter().map(|field| field.name.as_str()));
            error!(NotFound, "there is no column \"{}\"{hint}", name.value).placed(name.span.start)
        })
    }

    /// Checks the `t` of `t.column` or `t.*`.
    pub fn check_name(&self, table: &Ident) -> Result<()> {
        match &self.name {
            Some(name) if same_name(name, &table.value) => Ok(()),
            Some(name) => Err(error!(NotFound, "FROM has no table \"{}\"; did you mean \"{name}\"?", table.value)),
            None => Err(error!(NotFound, "FROM has no table \"{}\"", table.value)),
        }
        .placed(table.span.start)
    }
}

/// The name of a table, column or function. There are no schemas to qualify it with.
pub fn plain_name<'a>(name: &'a ObjectName, kind: &str) -> Result<&'a Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(only)] => Ok(only),
        [ObjectNamePart::Identifier(first), ..] => {
            let error = error!(
                Unsupported,
                "the qualified {kind} name {name} is not supported; if it is one name, put it in double quotes"
            );
            Err(error.placed(first.span.start))
        }
        _ => bail!(Unsupported, "a computed {kind} name is not supported"),
    }
}
