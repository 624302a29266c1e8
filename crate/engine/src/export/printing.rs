//! Has the pool turn the batches of a query into bytes, and gives those in order.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use quern_store::{Batch, Field, Result, Type};

use crate::expr::Expr;
use crate::runtime::Task;
use crate::{Call, Cursor};

/// About the bytes of values that one job prints.
const PIECE_BYTES: usize = 512 << 10;

type Print<T> = dyn Fn(Batch) -> Result<T> + Send + Sync;

/// Dropping it stops the work.
pub(super) struct Printing<T> {
    /// `None` once it has given its last batch.
    cursor: Option<Cursor>,
    call: Rc<Call>,
    print: Arc<Print<T>>,
    /// The rows and the bytes at which a job has enough. Without them, each piece of a batch is a job.
    pub group: Option<(usize, usize)>,
    waiting: VecDeque<Batch>,
    printing: VecDeque<Task<T>>,
}

/// A batch, which is not empty, cut into as much as one job should print.
pub fn pieces(batch: &Batch) -> impl Iterator<Item = Batch> {
    let step = batch.rows.div_ceil(1 + (batch.bytes() + batch.rows * batch.columns.len()) / PIECE_BYTES);
    (0..batch.rows).step_by(step).map(move |start| batch.slice(start, step.min(batch.rows - start)))
}

/// The fields as files have them, which is with text for intervals.
pub(super) fn printable(fields: &[Field]) -> Vec<Field> {
    fields
        .iter()
        .map(|field| Field::new(&field.name, if field.ty == Type::Interval { Type::Text } else { field.ty }))
        .collect()
}

impl<T: Send + 'static> Printing<T> {
    /// `print` is given batches of the [`printable`] fields.
    pub fn new(
        cursor: Cursor,
        fields: &[Field],
        call: Rc<Call>,
        print: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Printing<T>> {
        let cast = |(place, (field, printed)): (usize, (&Field, Field))| Expr::column(place, field.ty).cast(printed.ty);
        let columns = fields.iter().zip(printable(fields)).enumerate().map(cast).collect::<Result<Vec<_>>>()?;
        let print = Arc::new(move |batch| print(Expr::eval_all(&columns, &batch)?));
        let cursor = Some(cursor).filter(|_| !fields.is_empty());
        Ok(Printing { cursor, call, print, group: None, waiting: VecDeque::new(), printing: VecDeque::new() })
    }

    async fn next_job(&mut self) -> Result<Vec<Batch>> {
        let ((most_rows, most_bytes), mut batches) = (self.group.unwrap_or((1, 1)), Vec::new());
        let (mut rows, mut bytes) = (0, 0);
        while rows < most_rows && bytes < most_bytes {
            if let Some(batch) = self.waiting.pop_front() {
                (rows, bytes) = (rows + batch.rows, bytes + batch.bytes());
                batches.push(batch);
            } else if let Some(cursor) = &mut self.cursor {
                match cursor.next().await? {
                    Some(batch) => self.waiting.extend(pieces(&batch)),
                    None => self.cursor = None,
                }
            } else {
                break;
            }
        }
        Ok(batches)
    }

    pub async fn next(&mut self) -> Result<Option<T>> {
        while self.printing.len() < 2 * self.call.threads() {
            let (batches, print) = (self.next_job().await?, self.print.clone());
            if batches.is_empty() {
                break;
            }
            self.printing.push_back(self.call.spawn(move || print(Batch::concat(&batches)?)));
        }
        match self.printing.pop_front() {
            Some(task) => self.call.join(task).await.map(Some),
            None => Ok(None),
        }
    }
}

impl Printing<Vec<u8>> {
    pub fn into_stream(self) -> crate::runtime::Stream<Vec<u8>> {
        Box::pin(futures::stream::try_unfold(self, async |mut own| Ok(own.next().await?.map(|bytes| (bytes, own)))))
    }
}
