//! How rows pass from one operator to the next.

use futures::stream::LocalBoxStream;
use quern_store::{Batch, Result};

pub type Stream<T> = LocalBoxStream<'static, Result<T>>;

/// Passes some batches, none of them empty, to the function that it is given. Any thread may run it.
pub type Work = Box<dyn FnOnce(&mut dyn FnMut(Batch) -> Result<()>) -> Result<()> + Send>;
