//! What a kernel is given, and the loops that kernels are made of.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use quern_store::{Code, Error, Physical, Result, Type, Value};

use super::datum::{Datum, Native, nulls_of};
use crate::expr::{Expr, Kind, coerce};

/// The most text that one function may make of one batch.
const MAX_TEXT: usize = 1 << 28;

/// The longest text that [`append`] copies in line.
const SHORT: usize = 32;

/// Why a row has no value. It is cheap to make, since `TRY_CAST` may meet one in every row.
#[derive(Clone, Copy)]
pub struct Fault(pub Code, pub &'static str);

pub type Outcome<T = ()> = std::result::Result<T, Fault>;

pub const OVERFLOW: Fault = Fault(Code::Overflow, "the result is out of range");
const TOO_LONG: Fault = Fault(Code::Limit, "this makes over 256 MB of text from one batch of rows");

pub struct Args<'a> {
    expr: &'a Expr,
    operands: &'a [&'a Expr],
    pub values: &'a [Datum],
    /// One if every operand is constant.
    pub rows: usize,
    /// The rows that need no value: those that are not live and, for a strict function, those with a null operand.
    pub nulls: Option<NullBuffer>,
}

impl<'a> Args<'a> {
    pub fn new(
        expr: &'a Expr,
        operands: &'a [&'a Expr],
        values: &'a [Datum],
        rows: usize,
        live: Option<&BooleanBuffer>,
        strict: bool,
    ) -> Args<'a> {
        let mut nulls = live.cloned().map(NullBuffer::new);
        for value in values.iter().filter(|value| strict && value.array.null_count() > 0) {
            nulls = NullBuffer::union(nulls.as_ref(), value.array.nulls());
        }
        Args { expr, operands, values, rows, nulls }
    }

    /// The same call, with more rows that need no value.
    pub fn with_nulls(&self, nulls: Option<NullBuffer>) -> Args<'a> {
        Args { nulls: NullBuffer::union(self.nulls.as_ref(), nulls.as_ref()), ..*self }
    }

    /// The name of the function being called.
    pub fn name(&self) -> &'static str {
        if let Kind::Call(function, _) = &self.expr.kind { function.name } else { "" }
    }

    pub fn result_type(&self) -> Type {
        self.expr.ty
    }

    pub fn ty(&self, operand: usize) -> Type {
        self.operands[operand].ty
    }

    pub fn booleans(&self, bits: BooleanBuffer) -> ArrayRef {
        Arc::new(BooleanArray::new(bits, self.nulls.clone()))
    }

    pub fn numbers<T: Native>(&self, values: impl Into<ScalarBuffer<T>>) -> Result<ArrayRef> {
        Ok(T::array(values.into(), self.nulls.clone()))
    }

    /// 64-bit integers, widened if the result's type is wide.
    pub fn integers(&self, values: ScalarBuffer<i64>) -> Result<ArrayRef> {
        match self.expr.ty.physical() {
            Physical::Wide => self.numbers(values.iter().map(|&value| i128::from(value)).collect::<Vec<_>>()),
            _ => self.numbers(values),
        }
    }

    /// Maps the only operand that varies, which is the first, in a loop that can be vectorised.
    #[inline]
    pub fn map<A: Native, R: Native>(&self, function: impl Fn(A) -> R) -> Result<ArrayRef> {
        self.numbers(A::values(&self.values[0].array).iter().map(|&value| function(value)).collect::<Vec<_>>())
    }

    /// Combines two operands in a loop that can be vectorised.
    #[inline]
    pub fn zip<T: Native>(&self, function: impl Fn(T, T) -> T) -> Result<ArrayRef> {
        self.numbers(zip(T::values(&self.values[0].array), T::values(&self.values[1].array), function))
    }

    /// Calls `step` for each row that needs a value. Returns the nulls of the result.
    fn visit(&self, step: &mut dyn FnMut(usize) -> Outcome) -> Result<Option<NullBuffer>> {
        let lenient = matches!(self.expr.kind, Kind::Cast { lenient: true, .. });
        let mut failed = Vec::new();
        let mut visit = |row| match step(row) {
            Ok(()) => Ok(()),
            Err(fault) if lenient && fault.0 != Code::Limit => {
                failed.resize(self.rows, false);
                failed[row] = true;
                Ok(())
            }
            Err(fault) => Err(self.failure(row, fault)),
        };
        match &self.nulls {
            Some(nulls) => nulls.valid_indices().try_for_each(&mut visit)?,
            None => (0..self.rows).try_for_each(&mut visit)?,
        }
        let converted = nulls_of(BooleanBuffer::collect_bool(failed.len(), |row| !failed[row]));
        Ok(NullBuffer::union(self.nulls.as_ref(), converted.as_ref()))
    }

    /// The error for a row, which shows the operation with that row's values.
    #[cold]
    fn failure(&self, row: usize, Fault(code, reason): Fault) -> Error {
        let mut shown = self.expr.clone();
        for (operand, value) in shown.children_mut().into_iter().zip(self.values) {
            operand.kind = Kind::Literal(Value::at(&value.array, if value.constant { 0 } else { row }));
        }
        Error::new(code, format!("{} failed: {reason}", shown.display(&[])))
    }

    /// Computes a number for each row that needs one.
    #[inline]
    pub fn each<T: Native>(&self, mut function: impl FnMut(usize) -> Outcome<T>) -> Result<ArrayRef> {
        let mut values = vec![T::default(); self.rows];
        let nulls = self.visit(&mut |row| function(row).map(|value| values[row] = value))?;
        Ok(T::array(values.into(), nulls))
    }

    /// Like [`Args::each`], for a result that is held as an integer and must be in the range of its type.
    pub fn each_exact(&self, function: &mut dyn FnMut(usize) -> Outcome<i128>) -> Result<ArrayRef> {
        let range = coerce::range(self.expr.ty);
        let cast = matches!(self.expr.kind, Kind::Cast { .. });
        let fault = if cast { super::cast::OUT_OF_RANGE } else { OVERFLOW };
        let mut checked = |row| function(row).and_then(|value| range.contains(&value).then_some(value).ok_or(fault));
        match self.expr.ty.physical() {
            Physical::Wide => self.each(checked),
            _ => self.each(|row| checked(row).map(|value| value as i64)),
        }
    }

    pub fn each_boolean(&self, function: &mut dyn FnMut(usize) -> Outcome<bool>) -> Result<ArrayRef> {
        let mut values = vec![false; self.rows];
        let nulls = self.visit(&mut |row| function(row).map(|value| values[row] = value))?;
        Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(self.rows, |row| values[row]), nulls)))
    }

    /// Has `write` append the text or bytes of each row that needs them.
    pub fn each_text(&self, write: &mut dyn FnMut(usize, &mut Vec<u8>) -> Outcome) -> Result<ArrayRef> {
        let (mut bytes, mut offsets) = (Vec::with_capacity(16 * self.rows), Vec::with_capacity(self.rows + 1));
        let nulls = self.visit(&mut |row| {
            let start = bytes.len();
            while offsets.len() <= row {
                offsets.push(start as i32);
            }
            write(row, &mut bytes).inspect_err(|_| bytes.truncate(start))?;
            if bytes.len() > MAX_TEXT { Err(TOO_LONG) } else { Ok(()) }
        })?;
        offsets.resize(self.rows + 1, bytes.len() as i32);
        slices_array(self.expr.ty.physical(), offsets, bytes, nulls)
    }
}

/// Appends bytes. In wasm a copy of unknown length is a call into the host, so a short one is made of two copies of a
/// fixed length, which overlap.
#[inline]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    #[inline(always)]
    fn copy_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        if let (Some(first), Some(last)) = (from.first_chunk::<N>(), from.last_chunk::<N>()) {
            to[..N].copy_from_slice(first);
            to[from.len() - N..][..N].copy_from_slice(last);
        }
    }
    let start = out.len();
    if bytes.len() > SHORT || out.capacity() - start < SHORT {
        return out.extend_from_slice(bytes);
    }
    out.extend_from_slice(&[0; SHORT]);
    let to = &mut out[start..];
    match bytes.len() {
        16.. => copy_ends::<16>(to, bytes),
        8.. => copy_ends::<8>(to, bytes),
        4.. => copy_ends::<4>(to, bytes),
        2.. => copy_ends::<2>(to, bytes),
        _ => copy_ends::<1>(to, bytes),
    }
    out.truncate(start + bytes.len());
}

/// Makes room for text that may be far longer than the operands that it is made from.
#[inline]
pub fn make_room(out: &mut Vec<u8>, bytes: u64) -> Outcome {
    if bytes > MAX_TEXT.saturating_sub(out.len()) as u64 {
        return Err(TOO_LONG);
    }
    out.try_reserve(bytes as usize).map_err(|_| Fault(Code::Memory, "there is no memory for the text"))
}

pub fn slices_array(kind: Physical, offsets: Vec<i32>, bytes: Vec<u8>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let offsets = OffsetBuffer::new(offsets.into());
    Ok(match kind {
        Physical::Text => Arc::new(StringArray::try_new(offsets, bytes.into(), nulls)?),
        _ => Arc::new(BinaryArray::try_new(offsets, bytes.into(), nulls)?),
    })
}

/// Combines two slices, either of which may be one value that stands for all rows.
#[inline]
pub fn zip<T: Copy>(left: &[T], right: &[T], function: impl Fn(T, T) -> T) -> Vec<T> {
    match (left, right) {
        (_, &[right]) => left.iter().map(|&left| function(left, right)).collect(),
        (&[left], _) => right.iter().map(|&right| function(left, right)).collect(),
        _ => left.iter().zip(right).map(|(&left, &right)| function(left, right)).collect(),
    }
}
