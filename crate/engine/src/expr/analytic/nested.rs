//! The members of lists and objects, which are values of type `any`, or JSON in text.

use arrow_array::ArrayRef;
use quern_formats::any::Any;
use quern_store::{Code, Result, Type, Value, bail, same_name};

use crate::expr::kernels::{Args, Fault, nulls_of};
use crate::expr::{Expr, Function};

const NO_JSON: Fault = Fault(Code::Conversion, "the text is not JSON");

#[derive(Clone, Copy)]
enum Step<'a> {
    /// With whether its letter case counts.
    Name(&'a str, bool),
    /// From 0, or back from -1.
    Place(i64),
}

/// A path such as `$.a[0]."b c"` or `/a/0`, or else one name.
fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    if let Some(pointer) = path.strip_prefix('/') {
        return Some(pointer.split('/').map(|name| Step::Name(name, true)).collect());
    }
    let (Some(mut rest), mut steps) = (path.strip_prefix('$'), Vec::new()) else {
        return Some(vec![Step::Name(path, true)]);
    };
    while !rest.is_empty() {
        let (step, later) = if let Some(quoted) = rest.strip_prefix(".\"") {
            quoted.split_once('"').map(|(name, later)| (Step::Name(name, true), later))?
        } else if let Some(plain) = rest.strip_prefix('.') {
            let (name, later) = plain.split_at(plain.find(['.', '[']).unwrap_or(plain.len()));
            (!matches!(name, "" | "*" | "**")).then_some((Step::Name(name, true), later))?
        } else {
            let (place, later) = rest.strip_prefix('[')?.split_once(']')?;
            (Step::Place(place.trim_start_matches('#').parse().ok()?), later)
        };
        steps.push(step);
        rest = later;
    }
    Some(steps)
}

fn member<'a>(value: Any<'a>, step: Step) -> Option<Any<'a>> {
    match (value, step) {
        (Any::Object(mut members), Step::Name(name, is_exact)) => {
            let exact = members.iter().position(|(own, _)| *own == name);
            let at = exact.or_else(|| members.iter().position(|(own, _)| !is_exact && same_name(own, name)))?;
            Some(members.swap_remove(at).1)
        }
        (list @ Any::List(_), Step::Name(name, true)) => member(list, Step::Place(name.parse::<u32>().ok()?.into())),
        (Any::List(mut items), Step::Place(place)) => {
            let at = usize::try_from(if place < 0 { place + items.len() as i64 } else { place }).ok()?;
            (at < items.len()).then(|| items.swap_remove(at))
        }
        _ => None,
    }
}

/// Has `write` append what it makes of each row's value, or say that there is nothing.
fn each_value(args: &Args, write: impl Fn(Any, usize, &mut Vec<u8>) -> Option<()>) -> Result<ArrayRef> {
    let (values, mut parsed, mut valid) = (args.values[0].slices(), Vec::new(), vec![false; args.rows]);
    let written = args.each_text(&mut |row, out| {
        let mut bytes = values.at(row);
        if args.ty(0) == Type::Text {
            parsed.clear();
            quern_formats::json::parse_value(bytes, &mut parsed).map_err(|_| NO_JSON)?;
            bytes = &parsed;
        }
        let value = Any::decode(bytes).map_err(|_| Fault(Code::Limit, "the value nests too deeply"))?;
        valid[row] = write(value, row, out).is_some();
        Ok(())
    })?;
    quern_store::take(&written, &(0..args.rows as u32).collect::<Vec<_>>(), nulls_of(valid.into()))
}

fn extract(args: &Args) -> Result<ArrayRef> {
    let (is_json, by) = (args.name().starts_with("json"), &args.values[1]);
    each_value(args, |value, row, out| {
        let found = match (args.ty(1), is_json) {
            (Type::Text, true) => steps(by.texts().at(row))?.into_iter().try_fold(value, member),
            (Type::Text, false) => member(value, Step::Name(by.texts().at(row), false)),
            (_, true) => member(value, Step::Place(by.numbers().at(row))),
            _ => Some(by.numbers::<i64>().at(row))
                .filter(|&at| at != 0)
                .and_then(|at| member(value, Step::Place(at - i64::from(at > 0)))),
        };
        let found = found.filter(|found| *found != Any::Null)?;
        if args.result_type() == Type::Text {
            found.write_text(out)
        } else {
            found.encode(out)
        }
        Some(())
    })
}

pub fn call_extract(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let [value, by] = &arguments[..] else { return Ok(None) };
    let (is_json, ty) = (name.starts_with("json"), if name == "json_extract_string" { Type::Text } else { Type::Any });
    if value.ty == Type::Null || by.ty == Type::Null {
        return Ok(Some(Expr::null(ty)));
    } else if !(value.ty == Type::Any || is_json && value.ty == Type::Text)
        || !matches!(by.ty, Type::Text | Type::Integer)
    {
        return Ok(None);
    } else if let Some(path) = by.as_text().filter(|path| is_json && steps(path).is_none()) {
        bail!(Unsupported, "the path '{path}' is not supported; it may have names and positions, as in '$.a[0].b'");
    }
    Ok(Some(
        Function { fails: value.ty == Type::Text, ..Function::new(name, extract) }.on(std::mem::take(arguments), ty),
    ))
}

/// The length of a list, or whether it has a constant.
pub fn call_list(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        each_value(args, |value, _, out| {
            let items = if let Any::List(items) = value { items } else { Vec::new() };
            let answer = match args.values.get(1) {
                Some(wanted) => {
                    let (wanted, mut text) = (wanted.slices().at(0), Vec::new());
                    Any::Boolean(items.iter().filter(|item| **item != Any::Null).any(|item| {
                        text.clear();
                        item.write_text(&mut text);
                        text == wanted
                    }))
                }
                None => Any::Integer(items.len() as i64),
            };
            answer.encode(out);
            Some(())
        })
    }
    let (operands, ty) = match (name, &arguments[..]) {
        ("array_length", [list]) if matches!(list.ty, Type::Any | Type::Text) => {
            (std::mem::take(arguments), Type::Integer)
        }
        ("list_contains", [list, wanted])
            if list.ty == Type::Any && wanted.as_literal().is_some_and(|value| !matches!(value, Value::Float(_))) =>
        {
            (vec![list.clone(), wanted.clone().cast(Type::Text)?], Type::Boolean)
        }
        _ => return Ok(None),
    };
    Function { fails: true, ..Function::new(name, kernel) }.on(operands, Type::Any).cast(ty).map(Some)
}

pub fn split(args: &Args) -> Result<ArrayRef> {
    let (texts, separators) = (args.values[0].texts(), args.values[1].texts());
    args.each_text(&mut |row, out| {
        let (text, separator) = (texts.at(row), separators.at(row));
        let pieces = match separator {
            "" if !text.is_empty() => text.split_inclusive(|_| true).map(Any::Text).collect(),
            "" => vec![Any::Text("")],
            _ => text.split(separator).map(Any::Text).collect(),
        };
        Any::List(pieces).encode(out);
        Ok(())
    })
}
