//! A table in an outside database, and the statement that asks for no more of it than a plan needs.

use std::rc::Rc;

use quern_store::{Field, Result, Type, Value, error};

use super::Plan;
use super::rewrite::as_column;
use crate::catalog::Connection;
use crate::expr::{Comparison, Expr, Kind};
use crate::{Call, Database};

/// Longer lists are left to Quern, since every database has some limit on parameters.
const MOST_PARAMETERS: usize = 900;

pub struct OutsideTable {
    pub connector: String,
    pub name: Vec<String>,
    /// Each with whether it may be filtered there.
    pub columns: Vec<(Field, bool)>,
}

#[derive(Clone)]
pub struct Outside {
    pub table: Rc<OutsideTable>,
    pub columns: Vec<usize>,
    /// On the table's columns. They only spare rows their journey: a filter above still applies them.
    pub conditions: Vec<Expr>,
}

pub type Parameters = Vec<(Value, Type)>;

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Database {
    pub async fn connect(&self, connector: &str, call: &Call) -> Result<Option<Rc<dyn Connection>>> {
        let Some(connectors) = self.connectors() else { return Ok(None) };
        call.waiting(connectors.connect(connector)).await
    }

    /// `None` if there is no such connector.
    pub async fn outside(&self, connector: &str, name: Vec<String>, call: &Call) -> Result<Option<(Plan, Vec<Field>)>> {
        let Some(connection) = self.connect(connector, call).await? else { return Ok(None) };
        let columns = call.waiting(connection.columns(&name)).await?;
        let fields: Vec<Field> = columns.iter().map(|(field, _)| field.clone()).collect();
        if fields.is_empty() {
            return Err(error!(NotFound, "{connector} has no table \"{}\"; letter case counts", name.join(".")));
        }
        let table = Rc::new(OutsideTable { connector: connector.to_owned(), name, columns });
        let all = Outside { table, columns: (0..fields.len()).collect(), conditions: Vec::new() };
        Ok(Some((Plan::Outside(all), fields)))
    }
}

impl Outside {
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().map(|&column| &self.table.columns[column].0)
    }

    /// SQL that passes at least the rows that the condition does. Databases order text and NaN each in their own way,
    /// and may take more strings for equal, so doubles are never tested there, and text only for equality.
    fn test(&self, condition: &Expr, parameters: &mut Parameters) -> Option<String> {
        let column = |operand: &Expr| {
            let (field, is_filterable) = &self.table.columns[as_column(operand)?];
            (*is_filterable && field.ty == operand.ty && field.ty != Type::Double).then(|| quoted(&field.name))
        };
        let mut joined = |terms: &[Expr], word: &str| {
            let terms = terms.iter().map(|term| self.test(term, parameters)).collect::<Option<Vec<_>>>()?;
            Some(format!("({})", terms.join(word)))
        };
        let (operand, sign, values) = match &condition.kind {
            Kind::And(terms) => return joined(terms, " and "),
            Kind::Or(terms) => return joined(terms, " or "),
            Kind::IsNull(operand) => return Some(column(operand)? + " is null"),
            Kind::Not(inner) if let Kind::IsNull(operand) = &inner.kind => {
                return Some(column(operand)? + " is not null");
            }
            Kind::In(operand, values) if !values.is_empty() => (operand, "in", &values[..]),
            Kind::Compare(comparison, operand, other) if *comparison == Comparison::Eq || operand.ty != Type::Text => {
                let sign = ["=", "<>", "<", "<=", ">", ">="][*comparison as usize];
                let is_alike = other.ty == operand.ty
                    || matches!(other.ty, Type::Decimal { .. }) && matches!(operand.ty, Type::Decimal { .. });
                (operand, sign, std::slice::from_ref(other.as_literal().filter(|_| is_alike)?))
            }
            _ => return None,
        };
        parameters.extend(values.iter().map(|value| (value.clone(), operand.ty)));
        let marks = vec!["?"; values.len()].join(", ");
        (parameters.len() <= MOST_PARAMETERS).then_some(format!("{} {sign} ({marks})", column(operand)?))
    }

    pub fn statement(&self) -> (String, Parameters) {
        let (mut tests, mut parameters) = (Vec::new(), Vec::new());
        for condition in &self.conditions {
            let before = parameters.len();
            match self.test(condition, &mut parameters) {
                Some(test) => tests.push(test),
                None => parameters.truncate(before),
            }
        }
        let columns = self.fields().map(|field| quoted(&field.name)).collect::<Vec<_>>().join(", ");
        let table = self.table.name.iter().map(|part| quoted(part)).collect::<Vec<_>>().join(".");
        let (columns, clause) =
            (if columns.is_empty() { "1" } else { &columns }, if tests.is_empty() { "" } else { " where " });
        (format!("select {columns} from {table}{clause}{}", tests.join(" and ")), parameters)
    }
}
