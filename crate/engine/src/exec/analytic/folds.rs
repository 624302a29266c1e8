//! The states of the aggregates whose partial results are bytes: moments, and all of a group's values.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use quern_store::strings::{Strings, StringsBuilder};
use quern_store::{Physical, Result, bail, double_key};

use crate::exec::group::{Fold, Groups, Input};
use crate::expr::analytic::moments::Moments;
use crate::expr::append;
use crate::plan::Function;

/// `most_bytes` is what the values of one group may take.
#[inline(never)]
pub fn new(function: Function, most_bytes: usize) -> Box<dyn Fold> {
    match function {
        Function::Moments => Box::new(Vec::<Moments>::new()),
        _ => Box::new(Collections { groups: Vec::new(), bytes: 0, most_bytes }),
    }
}

impl Fold for Vec<Moments> {
    fn resize(&mut self, groups: usize) {
        self.resize(groups, Moments::default());
    }

    fn memory_bytes(&self) -> usize {
        Moments::BYTES * self.capacity()
    }

    fn update(&mut self, groups: Groups, Input { values, valid }: &Input, seen: &mut [bool]) -> Result<()> {
        let source = Moments::reader(values.as_ref().expect("only a count takes no values"));
        groups.each_valid(
            valid.as_ref(),
            #[inline(always)]
            |group, row| {
                seen[group] = true;
                source.add_to(&mut self[group], row);
            },
        );
        Ok(())
    }

    fn finish(&self, groups: &[u32], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let mut all = StringsBuilder::with_capacity(groups.len(), Moments::BYTES * groups.len());
        groups.iter().for_each(|&group| all.push(&self[group as usize].to_bytes(), 0, Moments::BYTES));
        all.finish(Physical::Bytes, nulls)
    }
}

/// For each group, the words that sort as its numbers do, or its items.
struct Collections {
    groups: Vec<Vec<u8>>,
    bytes: usize,
    most_bytes: usize,
}

/// Appends what is collected of a row.
pub fn collector(values: &dyn Array) -> impl Fn(usize, &mut Vec<u8>) {
    let integers = values.as_primitive_opt::<Int64Type>().map(|values| &values.values()[..]);
    let doubles = values.as_primitive_opt::<Float64Type>().map(|values| &values.values()[..]);
    let items = (Physical::of(values) == Physical::Bytes).then(|| Strings::of(values));
    #[inline(always)]
    move |row, out| match (integers, doubles, items) {
        (Some(integers), ..) => out.extend_from_slice(&integers[row].to_le_bytes()),
        (_, Some(doubles), _) => out.extend_from_slice(&double_key(doubles[row] + 0.0).to_le_bytes()),
        (.., items) => append(out, items.map_or(&[], |items| items.get(row))),
    }
}

impl Fold for Collections {
    fn resize(&mut self, groups: usize) {
        self.groups.resize(groups, Vec::new());
    }

    fn memory_bytes(&self) -> usize {
        size_of::<Vec<u8>>() * self.groups.capacity() + self.gathered_bytes()
    }

    /// The result is a copy.
    fn gathered_bytes(&self) -> usize {
        2 * self.bytes
    }

    fn update(&mut self, groups: Groups, Input { values, valid }: &Input, seen: &mut [bool]) -> Result<()> {
        let (collect, mut longest) = (collector(values.as_ref().expect("only a count takes no values")), 0);
        groups.each_valid(
            valid.as_ref(),
            #[inline(always)]
            |group, row| {
                let own = &mut self.groups[group];
                let before = own.len();
                collect(row, own);
                (seen[group], self.bytes, longest) = (true, self.bytes + own.len() - before, own.len().max(longest));
            },
        );
        if longest > self.most_bytes {
            bail!(
                Memory,
                "the values of one group, which a quantile, mode or string_agg holds, pass a quarter of the memory limit; raise memoryLimit"
            );
        }
        Ok(())
    }

    fn finish(&self, groups: &[u32], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let each = groups.iter().map(|&group| &self.groups[group as usize]);
        let mut all = StringsBuilder::with_capacity(groups.len(), each.clone().map(Vec::len).sum());
        each.for_each(|own| all.push(own, 0, own.len()));
        all.finish(Physical::Bytes, nulls)
    }
}
