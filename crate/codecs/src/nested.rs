//! Lists, records, maps and unions as values of the type `any`.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait};
use arrow_schema::{DataType, Field};
use quern_formats::any::Any;
use quern_store::strings::{Strings, StringsBuilder};
use quern_store::{Physical, Result, Type};

use crate::convert::{Column, Converter};

/// The part of a child array that some rows use, so that a slice of a long array costs only its own share.
struct Child {
    column: Column,
    first: usize,
}

impl Child {
    fn new(array: &ArrayRef, field: &Field, spans: &[Range<usize>], converter: Converter) -> Result<Child> {
        let first = spans.iter().map(|span| span.start).min().unwrap_or(0);
        let end = spans.iter().map(|span| span.end).max().unwrap_or(0);
        Ok(Child { column: converter.convert(&array.slice(first, end - first), field)?, first })
    }

    fn at(&self, row: usize) -> Result<Any<'_>> {
        Any::at(&self.column.0, row - self.first, self.column.1)
    }

    fn encode(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match &self.column {
            (array, Type::Any) if array.is_valid(row - self.first) => {
                out.extend_from_slice(Strings::of(array).get(row - self.first))
            }
            _ => self.at(row)?.encode(out),
        }
        Ok(())
    }
}

fn spans<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
    offsets.windows(2).map(|pair| pair[0].as_usize()..pair[1].as_usize()).collect()
}

fn views<O: OffsetSizeTrait>(array: &dyn Array) -> (&ArrayRef, Vec<Range<usize>>) {
    let lists = array.as_list_view::<O>();
    let spans =
        lists.offsets().iter().zip(lists.sizes()).map(|(&start, &size)| start.as_usize()..(start + size).as_usize());
    (lists.values(), spans.collect())
}

/// The items of all the lists, and which are each row's.
fn items(array: &dyn Array) -> (&ArrayRef, Vec<Range<usize>>) {
    match array.data_type() {
        DataType::List(_) => (array.as_list::<i32>().values(), spans(array.as_list::<i32>().offsets())),
        DataType::LargeList(_) => (array.as_list::<i64>().values(), spans(array.as_list::<i64>().offsets())),
        DataType::ListView(_) => views::<i32>(array),
        DataType::LargeListView(_) => views::<i64>(array),
        _ => {
            let size = array.as_fixed_size_list().value_length() as usize;
            (array.as_fixed_size_list().values(), (0..array.len()).map(|row| row * size..(row + 1) * size).collect())
        }
    }
}

fn build(array: &dyn Array, encode: impl Fn(usize, &mut Vec<u8>) -> Result<()>) -> Result<ArrayRef> {
    let (mut values, mut bytes) = (StringsBuilder::with_capacity(array.len(), 0), Vec::new());
    let nulls = array.logical_nulls();
    for row in 0..array.len() {
        bytes.clear();
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            encode(row, &mut bytes)?;
        }
        values.push(&bytes, 0, bytes.len());
    }
    values.finish(Physical::Bytes, nulls)
}

/// A map with text for keys is an object, and any other a list of objects with a `key` and a `value`.
fn maps(array: &dyn Array, converter: Converter) -> Result<ArrayRef> {
    let (maps, spans) = (array.as_map(), spans(array.as_map().offsets()));
    let (fields, inner) = (maps.entries().fields(), converter.inner()?);
    let keys = Child::new(maps.keys(), &fields[0], &spans, inner)?;
    let values = Child::new(maps.values(), &fields[1], &spans, inner)?;
    let begin = if keys.column.1 == Type::Text { Any::begin_object } else { Any::begin_list };
    build(array, |row, out| {
        begin(out, spans[row].len());
        for entry in spans[row].clone() {
            if keys.column.1 == Type::Text {
                Any::begin_member(out, keys.column.0.as_string::<i32>().value(entry - keys.first));
            } else {
                Any::begin_object(out, 2);
                Any::begin_member(out, "key");
                keys.encode(entry, out)?;
                Any::begin_member(out, "value");
            }
            values.encode(entry, out)?;
        }
        Ok(())
    })
}

/// `converter` is for the values inside.
pub fn tagged(array: &dyn Array, converter: Converter) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Map(..) => maps(array, converter),
        DataType::Struct(fields) => {
            let all = 0..array.len();
            let members = fields.iter().zip(array.as_struct().columns());
            let members =
                members.map(|(field, values)| Child::new(values, field, std::slice::from_ref(&all), converter));
            let members = members.collect::<Result<Vec<_>>>()?;
            build(array, |row, out| {
                Any::begin_object(out, fields.len());
                fields.iter().zip(&members).try_for_each(|(field, member)| {
                    Any::begin_member(out, field.name());
                    member.encode(row, out)
                })
            })
        }
        DataType::Union(fields, _) => {
            let union = array.as_union();
            let kinds = fields.iter().map(|(id, field)| {
                let rows = (0..array.len()).filter(|&row| union.type_id(row) == id).map(|row| union.value_offset(row));
                let spans: Vec<_> = rows.map(|row| row..row + 1).collect();
                Ok((id, Child::new(union.child(id), field, &spans, converter)?))
            });
            let kinds = kinds.collect::<Result<std::collections::BTreeMap<_, _>>>()?;
            build(array, |row, out| kinds[&union.type_id(row)].encode(union.value_offset(row), out))
        }
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => {
            let (items, spans) = items(array);
            let items = Child::new(items, item, &spans, converter)?;
            build(array, |row, out| {
                Any::begin_list(out, spans[row].len());
                spans[row].clone().try_for_each(|item| items.encode(item, out))
            })
        }
        other => unreachable!("{other} is not nested"),
    }
}
