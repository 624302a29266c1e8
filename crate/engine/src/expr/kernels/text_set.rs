//! The texts of an `IN` list, hashed.

use quern_store::Value;
use quern_store::encoding::mix;
use quern_store::strings::{compare, word_at};

pub struct TextSet<'a> {
    list: &'a [Value],
    /// Each has a text's hash and its place in the list, from 1. Most are empty.
    slots: Vec<(u32, u32)>,
}

#[inline]
fn hash(data: &[u8], (start, length): (usize, usize)) -> u32 {
    let words = (0..length).step_by(8).map(|at| word_at(data, start + at, length - at));
    (mix(words.fold(length as u64, |hash, word| mix(hash ^ word))) >> 32) as u32
}

fn bytes_of(value: &Value) -> &[u8] {
    value.as_bytes().unwrap_or_default()
}

impl<'a> TextSet<'a> {
    pub fn new(list: &'a [Value]) -> TextSet<'a> {
        let mut slots = vec![(0, 0); (4 * list.len()).next_power_of_two()];
        for (text, place) in list.iter().map(bytes_of).zip(1..) {
            let (hash, last) = (hash(text, (0, text.len())), slots.len() - 1);
            let mut at = hash as usize & last;
            while slots[at].1 != 0 {
                at = (at + 1) & last;
            }
            slots[at] = (hash, place);
        }
        TextSet { list, slots }
    }

    #[inline]
    pub fn has(&self, data: &[u8], (start, length): (usize, usize)) -> bool {
        let (hash, last) = (hash(data, (start, length)), self.slots.len() - 1);
        let mut at = hash as usize & last;
        while let (own, place @ 1..) = self.slots[at] {
            if own == hash && compare(bytes_of(&self.list[place as usize - 1]), &data[start..start + length]).is_eq() {
                return true;
            }
            at = (at + 1) & last;
        }
        false
    }
}
