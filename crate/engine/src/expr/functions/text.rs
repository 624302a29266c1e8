//! Functions of text.

use std::mem::take;

use quern_store::Type::{Binary, Boolean, Integer, Text};
use quern_store::{Result, Type};

use super::{Definition, Form, Function, fallible, form, plain, ruled};
use crate::expr::kernels::text;
use crate::expr::{Expr, Pattern};

const TRIM: &[Form] = &[form(&[Text], Text, text::trim), form(&[Text, Text], Text, text::trim)];
const PAD: &[Form] = &[fallible(&[Text, Integer, Text], Text, text::pad)];
const CASE: &[Form] = &[form(&[Text], Text, text::case)];
const CODE: &[Form] = &[form(&[Text], Integer, text::first_code_point)];
const HAS: &str = "(text, text) → boolean";

pub const DEFINITIONS: &[Definition] = &[
    ruled("||", "Joins two values as text. Null if either is.", "(T, T) → text", concat),
    ruled("concat", "Joins values as text, leaving out nulls.", "(T, ...) → text", concat),
    ruled("concat_ws", "The same, with the first value between the others.", "(text, T, ...) → text", concat),
    plain(
        "length len char_length character_length",
        "The number of characters.",
        &[form(&[Text], Integer, text::length)],
    ),
    plain(
        "strlen octet_length",
        "The number of bytes.",
        &[form(&[Text], Integer, text::byte_length), form(&[Binary], Integer, text::byte_length)],
    ),
    plain("lower lcase", "In lower case.", CASE),
    plain("upper ucase", "In upper case.", CASE),
    plain("trim", "Without spaces, or the given characters, at either end.", TRIM),
    plain("ltrim", "The same, at the start.", TRIM),
    plain("rtrim", "The same, at the end.", TRIM),
    plain(
        "substring substr",
        "The characters from a position (negative: from the end), to the end or for a length.",
        &[form(&[Text, Integer], Text, text::substring), form(&[Text, Integer, Integer], Text, text::substring)],
    ),
    plain("left", "The first n characters, or all but the last -n.", &[form(&[Text, Integer], Text, text::left)]),
    plain("right", "The last n characters, or all but the first -n.", &[form(&[Text, Integer], Text, text::right)]),
    plain("replace", "With the third text in place of the second.", &[form(&[Text, Text, Text], Text, text::replace)]),
    plain(
        "strpos instr position",
        "Where the second text first occurs in the first, or 0.",
        &[form(&[Text, Text], Integer, text::position)],
    ),
    ruled("contains", "Whether the first text holds the second.", HAS, has),
    ruled("starts_with prefix", "Whether it starts with the second.", HAS, has),
    ruled("ends_with suffix", "Whether it ends with the second.", HAS, has),
    plain(
        "split_part",
        "The nth piece between separators (negative: from the end), or empty text.",
        &[form(&[Text, Text, Integer], Text, text::split_part)],
    ),
    plain("lpad", "Cut to a length, or filled to it on the left.", PAD),
    plain("rpad", "Cut to a length, or filled to it on the right.", PAD),
    plain("repeat", "The text n times.", &[fallible(&[Text, Integer], Text, text::repeat)]),
    plain("reverse", "The code points in reverse order.", &[form(&[Text], Text, text::reverse)]),
    plain("ascii", "The first code point, or 0.", CODE),
    plain("unicode ord", "The first code point, or -1.", CODE),
    plain("chr", "The character with a code point.", &[fallible(&[Integer], Text, text::character)]),
];

fn concat(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    if arguments.len() < if name == "concat" { 1 } else { 2 } {
        return Ok(None);
    }
    let ty = if name == "||" && arguments.iter().all(|argument| argument.ty == Binary) { Binary } else { Text };
    let mut operands = Vec::new();
    for argument in take(arguments) {
        let argument = argument.cast(ty)?;
        match argument.kind {
            // A chain of `||` is joined in one pass.
            crate::expr::Kind::Call(inner, parts) if name == "||" && inner.name == name => operands.extend(parts),
            _ => operands.push(argument),
        }
    }
    let function = Function::new(name, text::concat);
    Ok(Some(if name == "||" { function } else { function.taking_nulls() }.on(operands, ty)))
}

/// With a constant to look for, these are `LIKE`, which the scan knows.
fn has(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let needle = match &arguments[..] {
        [haystack, needle] if haystack.ty == Text => needle.as_text(),
        _ => None,
    };
    let Some(needle) = needle else {
        return super::overload(name, arguments, const { &[form(&[Text, Text], Boolean, text::has)] });
    };
    let escaped = needle.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
    let open = |anchored_by| if name == anchored_by { "" } else { "%" };
    let source = format!("{}{escaped}{}", open("starts_with"), open("ends_with"));
    let pattern = Pattern::new(&source, (escaped != needle).then_some('\\'), false);
    Ok(pattern.map(|pattern| arguments.swap_remove(0).matching(pattern)))
}

/// `LIKE` with a pattern that is not constant.
pub fn like(operand: Expr, pattern: Expr, escape: Option<char>, insensitive: bool) -> Expr {
    let arguments = [operand, pattern].into_iter().chain(escape.map(Expr::text)).collect();
    let function = Function::new(if insensitive { "ilike" } else { "like" }, text::like);
    function.failing_if(escape.is_some()).on(arguments, Type::Boolean)
}
