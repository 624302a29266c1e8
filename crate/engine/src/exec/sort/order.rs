//! Orders rows by sorting plain words.
//!
//! The sort keys of a row read as one long string of bits. A word holds as many of them as fit above the row's number,
//! so sorting words sorts rows, stably. Rows that tie get the next bits and are sorted again.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use quern_store::encoding::bit_width;
use quern_store::strings::{Strings, common_prefix, word_at};
use quern_store::{Batch, Physical, Result, double_key};

use crate::plan::SortKey;

/// Bits of a text word that say how many bytes of the string are left.
const LENGTH_BITS: usize = 3;

/// A stretch of the key.
pub enum Part {
    /// `(value ^ flip) - least`, in `bits` bits.
    Number { values: ScalarBuffer<i64>, flip: i64, least: i64, bits: usize },
    /// The strings of null rows count as empty.
    Text { array: ArrayRef, descending: bool },
}

/// How far into the key a run of rows is known to agree: a part, and bits of a number or bytes of a text.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    part: usize,
    offset: usize,
}

pub struct Order {
    parts: Vec<Part>,
    row_bits: usize,
}

fn number(mut values: ScalarBuffer<i64>, valid: Option<&BooleanBuffer>, descending: bool) -> Part {
    if let Some(valid) = valid {
        // Nulls must tie with one another.
        let (mut filled, filler) = (values.to_vec(), valid.set_indices().next().map_or(0, |row| values[row]));
        (!valid).set_indices().for_each(|row| filled[row] = filler);
        values = filled.into();
    }
    let flip = -i64::from(descending);
    let (least, most) =
        values.iter().fold((i64::MAX, i64::MIN), |(least, most), v| (least.min(v ^ flip), most.max(v ^ flip)));
    Part::Number { values, flip, least, bits: bit_width(most.abs_diff(least)) }
}

/// Integers in the order of the doubles. Those that were decimals take far fewer bits as counts of their last digit.
fn doubles(values: &[f64]) -> ScalarBuffer<i64> {
    let scaled = |value: f64, scale: f64| (value * scale).round_ties_even();
    let fit = |values: &[f64], scale: f64| {
        values.iter().fold(true, |fit, &value| fit & (scaled(value, scale) / scale == value) & (value.abs() < 1e11))
    };
    match [1.0, 100.0, 10_000.0].into_iter().find(|&scale| values.chunks(256).all(|values| fit(values, scale))) {
        Some(scale) => values.iter().map(|&value| scaled(value, scale) as i64).collect(),
        None => values.iter().map(|value| double_key(value + 0.0)).collect(),
    }
}

/// The parts of one key, given its column.
pub fn parts(array: &ArrayRef, key: SortKey) -> Vec<Part> {
    let bits = |bits: &BooleanBuffer| bits.iter().map(i64::from).collect();
    let valid = array.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.inner());
    let mut parts: Vec<Part> = valid.map(|valid| number(bits(valid), None, !key.nulls_first)).into_iter().collect();
    let mut add = |values| parts.push(number(values, valid, key.descending));
    match Physical::of(array) {
        Physical::Bool => add(bits(array.as_boolean().values())),
        Physical::Int => add(array.as_primitive::<Int64Type>().values().clone()),
        Physical::Float => add(doubles(array.as_primitive::<Float64Type>().values())),
        Physical::Wide => {
            let values = array.as_primitive::<Decimal128Type>().values();
            add(values.iter().map(|value| (value >> 64) as i64).collect());
            add(values.iter().map(|&value| value as i64 ^ i64::MIN).collect());
        }
        Physical::Text | Physical::Bytes => parts.push(Part::Text { array: array.clone(), descending: key.descending }),
    }
    parts
}

/// The first `limit` rows of a batch that is not empty, in order.
pub fn first_rows(batch: &Batch, keys: &[SortKey], limit: usize) -> Result<Batch> {
    let order = Order::new(keys.iter().flat_map(|&key| parts(&batch.columns[key.column], key)).collect(), batch.rows);
    let mut words: Vec<u64> = (0..batch.rows as u64).collect();
    let depth = order.skip_shared(&words, Depth::default());
    let depth = order.fill(&mut words, depth);
    if words.len() / 4 > limit {
        let last = order.key(*words.select_nth_unstable(limit - 1).1);
        words.retain(|&word| order.key(word) <= last);
    }
    order.sort(&mut words, depth, limit);
    batch.pick(&words.iter().take(limit).map(|&word| order.row(word) as u32).collect::<Vec<_>>())
}

/// The rest of a row's string from `offset`, as its start and length.
#[inline(always)]
fn rest(array: &dyn Array, strings: Strings, offset: usize) -> impl Fn(usize) -> (usize, usize) {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    move |row| {
        let (start, length) = strings.span(row);
        let skipped = if nulls.is_some_and(|nulls| nulls.is_null(row)) { length } else { offset.min(length) };
        (start + skipped, length - skipped)
    }
}

impl Order {
    pub fn new(mut parts: Vec<Part>, rows: usize) -> Order {
        parts.retain(|part| !matches!(part, Part::Number { bits: 0, .. }));
        // The sort is stable, so a last key that the rows already rise by, such as an id, decides nothing more.
        while parts.pop_if(|part| matches!(part, Part::Number { values, flip, .. } if values.is_sorted_by_key(|value| value ^ *flip))).is_some() {}
        Order { parts, row_bits: bit_width(rows as u64).max(8) }
    }

    #[inline(always)]
    pub fn row(&self, word: u64) -> usize {
        (word & ((1 << self.row_bits) - 1)) as usize
    }

    #[inline(always)]
    pub fn key(&self, word: u64) -> u64 {
        word >> self.row_bits
    }

    pub fn is_exhausted(&self, depth: Depth) -> bool {
        depth.part >= self.parts.len()
    }

    pub fn is_text(&self, depth: Depth) -> bool {
        matches!(self.parts.get(depth.part), Some(Part::Text { .. }))
    }

    /// For text: how many more bytes the rows all share with row `model`, or `None` if they equal it to their ends.
    pub fn shared_bytes(&self, words: &[u64], model: usize, depth: Depth) -> Option<usize> {
        let Some(Part::Text { array, .. }) = self.parts.get(depth.part) else { return Some(0) };
        let strings = Strings::of(array);
        let rest = rest(array, strings, depth.offset);
        let bytes = |row| {
            let (start, length) = rest(row);
            &strings.data[start..start + length]
        };
        let (model, mut least) = (bytes(model), None);
        for other in words.iter().map(|&word| bytes(self.row(word))) {
            let shared = common_prefix(&model[..least.unwrap_or(model.len())], other);
            if shared < model.len().max(other.len()) {
                least = Some(shared);
                if shared == 0 {
                    break;
                }
            }
        }
        least
    }

    /// The depth past the bytes that [`Order::shared_bytes`] found.
    pub fn skip(depth: Depth, shared: Option<usize>) -> Depth {
        shared.map_or(Depth { part: depth.part + 1, offset: 0 }, |shared| Depth {
            offset: depth.offset + shared,
            ..depth
        })
    }

    /// Puts the key's next bits into the words, and returns the depth after them.
    pub fn fill(&self, words: &mut [u64], mut depth: Depth) -> Depth {
        let mut room = 64 - self.row_bits;
        words.iter_mut().for_each(|word| *word = self.row(*word) as u64);
        while let Some(part) = self.parts.get(depth.part) {
            match part {
                Part::Number { values, flip, least, bits } => {
                    let taken = room.min(bits - depth.offset);
                    room -= taken;
                    let (below, mask, place) = (bits - depth.offset - taken, (1u64 << taken) - 1, room + self.row_bits);
                    for word in words.iter_mut() {
                        *word |=
                            ((values[self.row(*word)] ^ flip).wrapping_sub(*least) as u64 >> below & mask) << place;
                    }
                    depth.offset += taken;
                    if below == 0 {
                        depth = Depth { part: depth.part + 1, offset: 0 };
                    }
                    if room == 0 {
                        break;
                    }
                }
                // Strings end at different places, so nothing can follow them in a word.
                Part::Text { array, descending } => {
                    let count = room.saturating_sub(LENGTH_BITS) / 8;
                    if count > 0 {
                        let strings = Strings::of(array);
                        let (rest, bits) = (rest(array, strings, depth.offset), 8 * count + LENGTH_BITS);
                        let (flip, place) =
                            (if *descending { (1 << bits) - 1 } else { 0 }, room - bits + self.row_bits);
                        for word in words.iter_mut() {
                            let (start, length) = rest(self.row(*word));
                            let bytes = word_at(strings.data, start, length).swap_bytes() >> (64 - 8 * count);
                            *word |= ((bytes << LENGTH_BITS | length.min(count + 1) as u64) ^ flip) << place;
                        }
                    }
                    depth.offset += count;
                    break;
                }
            }
        }
        depth
    }

    /// Sorts words that were filled up to `depth`, then breaks their ties. Only the first `wanted` need end in order.
    pub fn sort(&self, words: &mut [u64], depth: Depth, wanted: usize) {
        words.sort_unstable();
        let mut runs = vec![(0..words.len(), depth)];
        while let Some((sorted, depth)) = runs.pop() {
            let mut start = sorted.start;
            while start < sorted.end.min(wanted) && !self.is_exhausted(depth) {
                let key = self.key(words[start]);
                let end = start + words[start..sorted.end].iter().take_while(|&&word| self.key(word) == key).count();
                if end - start > 1 {
                    let run = &mut words[start..end];
                    let depth = self.skip_shared(run, depth);
                    if !self.is_exhausted(depth) {
                        runs.push((start..end, self.fill(run, depth)));
                        run.sort_unstable();
                    }
                }
                start = end;
            }
        }
    }

    pub fn skip_shared(&self, words: &[u64], mut depth: Depth) -> Depth {
        while self.is_text(depth) {
            let shared = self.shared_bytes(words, self.row(words[0]), depth);
            depth = Order::skip(depth, shared);
            if shared.is_some() {
                break;
            }
        }
        depth
    }
}
