//! How a table is stored, apart from its rows.

use std::fmt;
use std::rc::Rc;

use quern_store::file::{Layout, Order};
use quern_store::{Field, Result};

use crate::Table;
use crate::catalog::{ChunkWriter, IndexDefinition};
use crate::expr::Expr;

/// What the user asks of a new table. On an append, whatever is given must be what the table has.
#[derive(Clone, Debug, Default)]
pub struct Arrangement {
    /// Columns that are unique together and never null. Rows are stored in their order.
    pub key: Vec<String>,
    /// Columns in whose order rows are stored.
    pub order_by: Vec<String>,
    pub layout: Option<Layout>,
    pub zone_by: Option<ZoneBy>,
}

type Compile = dyn Fn(&[Field]) -> Result<Expr>;

/// Makes the expression that gives a row's zone, once the columns' types are known.
#[derive(Clone)]
pub struct ZoneBy(pub Rc<Compile>);

impl fmt::Debug for ZoneBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ZoneBy")
    }
}

/// What every file of a table has alike.
pub struct Design {
    pub fields: Vec<Field>,
    pub layout: Layout,
    pub order: Vec<usize>,
    pub is_key: bool,
    pub indexes: Vec<IndexDefinition>,
}

impl Design {
    pub fn of(table: &Table) -> Design {
        Design {
            fields: table.fields().to_vec(),
            layout: table.layout(),
            order: table.order().columns.clone(),
            is_key: table.order().is_key,
            indexes: table.indexes().iter().map(|index| index.definition.clone()).collect(),
        }
    }

    pub fn order_with(&self, restarts: Vec<u64>) -> Order {
        Order { columns: self.order.clone(), is_key: self.is_key, restarts }
    }

    /// Gives the selected table, which is new, its columns and its empty indexes.
    pub(super) fn start(&self, chunks: &mut ChunkWriter) -> Result<()> {
        self.fields.iter().for_each(|field| chunks.file.add_column(field.clone()));
        chunks.file.set_layout(self.layout);
        chunks.file.set_order(self.order_with(Vec::new()));
        for index in &self.indexes {
            chunks.add_index(index)?;
        }
        self.resume(chunks);
        Ok(())
    }

    /// Readies the selected table for more rows. A column that held only nulls may have got a type since.
    pub(super) fn resume(&self, chunks: &mut ChunkWriter) {
        self.fields.iter().enumerate().for_each(|(column, field)| chunks.file.set_type(column, field.ty));
        chunks.look_up_by(self.order.iter().map(|&column| self.fields[column].name.clone()).collect(), self.is_key);
    }
}
