//! Several values as one that sorts as the first of them do, so that `min` and `max` can carry the last along.
//!
//! A *pair* is two words in a wide integer. An *item* is bytes: keys that sort as their values do, the value, and the
//! lengths of those two. A run of items is read from its end.

use arrow_array::{Array, ArrayRef};
use quern_store::strings::Strings;
use quern_store::{Physical, Result, Type, bail, double_from_key, double_key};

use crate::expr::kernels::{Args, Datum, Native, append, nulls_of};
use crate::expr::{Expr, Function};

const NULL: u32 = u32::MAX;
const SIGN: u64 = 1 << 63;

/// The integer that sorts as each value does.
fn words(datum: &Datum) -> Vec<i64> {
    match datum.physical() {
        Physical::Float => f64::values(&datum.array).iter().map(|&value| double_key(value)).collect(),
        _ => i64::values(&datum.array).to_vec(),
    }
}

/// The two words of a pair.
#[inline]
pub fn halves(pair: i128) -> [i64; 2] {
    [(pair >> 64) as i64, pair as i64]
}

/// Null if either is. Both are held in a word.
pub fn pair(first: Expr, second: Expr) -> Expr {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        let [high, low] = [0, 1].map(|side| words(&args.values[side]));
        let at = |words: &[i64], row: usize| words[row.min(words.len() - 1)];
        let pairs = (0..args.rows).map(|row| i128::from(at(&high, row)) << 64 | i128::from(at(&low, row) as u64));
        args.numbers(pairs.collect::<Vec<_>>())
    }
    Function::new("pair", kernel).on(vec![first, second], Type::Decimal { precision: Type::MAX_PRECISION, scale: 0 })
}

/// Null if one of `required` is. Each key comes with whether it descends, and whether its nulls come first.
pub fn item<'a>(value: &Expr, keys: impl Iterator<Item = (&'a Expr, bool, bool)>, required: &[&Expr]) -> Result<Expr> {
    let (mut operands, mut flags) = (vec![value.clone()], String::new());
    let mut flag = |expr: &Expr, descending: bool, nulls_first: bool| {
        flags.push(char::from(
            b'0' + u8::from(descending) + 2 * u8::from(nulls_first) + 4 * u8::from(required.contains(&expr)),
        ));
    };
    flag(value, false, false);
    for (key, descending, nulls_first) in keys {
        if key.ty == Type::Any {
            bail!(Type, "values of type any have no order; cast them first");
        }
        flag(key, descending, nulls_first);
        operands.push(key.clone().comparable());
    }
    operands.push(Expr::text(flags));
    Ok(Function::new("item", items).taking_nulls().on(operands, Type::Binary))
}

/// By value, so that the copy has a fixed length even where it is not inlined.
fn put<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N]) {
    out.extend(bytes);
}

type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Appends a row's value. As a key, it sorts bytewise and is no prefix of another.
fn writer<'a>(datum: &'a Datum, is_key: bool, rows: usize) -> Writer<'a> {
    let word = |word: i64, out: &mut Vec<u8>| put(out, (word as u64 ^ SIGN).to_be_bytes());
    match datum.physical() {
        Physical::Bool => {
            let bits = datum.bits(rows);
            Box::new(move |row, out| out.push(bits.value(row).into()))
        }
        Physical::Int => {
            let values = datum.numbers();
            Box::new(move |row, out| word(values.at(row), out))
        }
        Physical::Float => {
            let (values, zero) = (datum.numbers::<f64>(), if is_key { 0.0 } else { -0.0 });
            Box::new(move |row, out| word(double_key(values.at(row) + zero), out))
        }
        Physical::Wide => {
            let values = datum.numbers::<i128>();
            Box::new(move |row, out| put(out, (values.at(row) ^ i128::MIN).to_be_bytes()))
        }
        Physical::Text | Physical::Bytes => {
            let slices = datum.slices();
            Box::new(move |row, out| {
                let bytes = slices.at(row);
                if is_key && bytes.contains(&0) {
                    bytes.iter().for_each(|&byte| out.extend_from_slice(&[byte, 1][..1 + usize::from(byte == 0)]));
                } else {
                    append(out, bytes);
                }
                if is_key {
                    put(out, [0, 0]);
                }
            })
        }
    }
}

fn items(args: &Args) -> Result<ArrayRef> {
    let (flags, operands) = args.values.split_last().expect("the flags come last");
    let (flags, rows) = (flags.slices().at(0), args.rows);
    let valid: Vec<_> = operands.iter().map(|operand| operand.valid(rows)).collect();
    let required = valid.iter().zip(flags).filter(|(_, flag)| *flag & 4 != 0).map(|(valid, _)| valid.clone());
    let writers: Vec<_> = operands.iter().enumerate().map(|(at, operand)| writer(operand, at > 0, rows)).collect();
    args.with_nulls(required.reduce(|a, b| &a & &b).and_then(nulls_of)).each_text(&mut |row, out| {
        let start = out.len();
        for ((write, valid), flag) in writers.iter().zip(&valid).zip(flags).skip(1) {
            out.push(u8::from(valid.value(row) == (flag & 2 != 0)));
            if valid.value(row) {
                let own = out.len();
                write(row, out);
                if flag & 1 != 0 {
                    out[own..].iter_mut().for_each(|byte| *byte = !*byte);
                }
            }
        }
        let (middle, mut length) = (out.len(), NULL);
        if valid[0].value(row) {
            writers[0](row, out);
            length = (out.len() - middle) as u32;
        }
        put(out, (u64::from(length) << 32 | (middle - start) as u64).to_le_bytes());
        Ok(())
    })
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub keys: &'a [u8],
    pub value: Option<&'a [u8]>,
}

/// The items of a run, last first.
pub fn split(mut run: &[u8]) -> impl Iterator<Item = Item<'_>> {
    std::iter::from_fn(move || {
        let (rest, lengths) = run.split_last_chunk()?;
        let (length, keys) = ((u64::from_le_bytes(*lengths) >> 32) as u32, u64::from_le_bytes(*lengths) as u32);
        let (rest, value) = rest.split_at(rest.len() - if length == NULL { 0 } else { length as usize });
        let (rest, keys) = rest.split_at(rest.len() - keys as usize);
        run = rest;
        Some(Item { keys, value: (length != NULL).then_some(value) })
    })
}

/// The result of a kernel, from the words of its values.
pub fn from_words(args: &Args, words: impl Iterator<Item = i64>) -> Result<ArrayRef> {
    match args.result_type().physical() {
        Physical::Float => args.numbers(words.map(double_from_key).collect::<Vec<_>>()),
        _ => args.numbers(words.collect::<Vec<_>>()),
    }
}

/// The result of a kernel, from the value that `choose` takes out of each row's items.
pub fn from_items<'a>(args: &'a Args, choose: &dyn Fn(&'a [u8]) -> Option<&'a [u8]>) -> Result<ArrayRef> {
    let (runs, array) = (Strings::of(&args.values[0].array), &args.values[0].array);
    let values: Vec<_> =
        (0..args.rows).map(|row| array.is_valid(row).then(|| choose(runs.get(row))).flatten()).collect();
    let args = args.with_nulls(nulls_of(values.iter().map(Option::is_some).collect()));
    let bytes = |row: usize| values[row].unwrap_or(&[0; 16]);
    match args.result_type().physical() {
        Physical::Bool => args.each_boolean(&mut |row| Ok(bytes(row)[0] != 0)),
        Physical::Wide => {
            args.each(|row| Ok(bytes(row).first_chunk().map_or(0, |own| i128::from_be_bytes(*own) ^ i128::MIN)))
        }
        Physical::Int | Physical::Float => {
            let word = |row| bytes(row).first_chunk().map_or(0, |own| (u64::from_be_bytes(*own) ^ SIGN) as i64);
            from_words(&args, (0..args.rows).map(word))
        }
        Physical::Text | Physical::Bytes => args.each_text(&mut |row, out| {
            append(out, bytes(row));
            Ok(())
        }),
    }
}

/// The last value of a pair, or that of an item.
pub fn value(packed: Expr, ty: Type) -> Expr {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        match args.values[0].physical() {
            Physical::Wide => from_words(args, i128::values(&args.values[0].array).iter().map(|&pair| halves(pair)[1])),
            _ => from_items(args, &|item| split(item).next()?.value),
        }
    }
    Function::new("value", kernel).on(vec![packed], ty)
}
