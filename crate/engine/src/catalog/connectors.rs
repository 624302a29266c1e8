//! Outside databases, which the host reaches.

use std::rc::Rc;

use async_trait::async_trait;
use quern_formats::any::Any;
use quern_store::{Batch, Field, Result};

use crate::runtime::Stream;

/// The batches of a statement. Their types may differ, and the first names the columns even if it has no rows.
pub type Answers = Stream<(Vec<Field>, Batch)>;

#[async_trait(?Send)]
pub trait Connectors {
    /// `None` if no connector has the name.
    async fn connect(&self, name: &str) -> Result<Option<Rc<dyn Connection>>>;
}

/// Dropping it closes it.
#[async_trait(?Send)]
pub trait Connection {
    /// The table's columns, each with whether the database compares its values as Quern does.
    async fn columns(&self, table: &[String]) -> Result<Vec<(Field, bool)>>;

    /// The parameters are for the statement's `?` marks. Dropping the stream cancels it.
    fn query(self: Rc<Self>, sql: &str, parameters: &[Any]) -> Answers;
}
