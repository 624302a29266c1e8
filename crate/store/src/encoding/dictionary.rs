//! Hash tables that number distinct values while a dictionary is built.

use super::{bit_width, mix};
use crate::strings::{Strings, StringsBuilder, common_prefix, word_at};

/// Numbers up to `limit` distinct words, at most 2^16.
pub struct Numbers {
    /// An id plus one, or zero where empty.
    slots: Vec<u32>,
    values: Vec<u64>,
    limit: usize,
}

impl Numbers {
    pub fn new(limit: usize) -> Numbers {
        Numbers { slots: vec![0; (4 * limit).next_power_of_two()], values: Vec::new(), limit }
    }

    pub fn values(&self) -> &[u64] {
        &self.values
    }

    #[inline]
    pub fn id(&mut self, value: u64) -> Option<u16> {
        let mut slot = (mix(mix(value)) >> 40) as usize;
        loop {
            slot &= self.slots.len() - 1;
            match self.slots[slot] {
                0 if self.values.len() == self.limit => return None,
                0 => {
                    self.values.push(value);
                    self.slots[slot] = self.values.len() as u32;
                }
                id if self.values[id as usize - 1] == value => return Some((id - 1) as u16),
                _ => slot += 1,
            }
        }
    }
}

/// A string's length and first 16 bytes, which for most strings settle equality without a loop.
#[derive(Clone, Copy, PartialEq)]
struct Head {
    words: [u64; 2],
    length: u32,
    hash: u32,
}

/// Numbers distinct strings.
pub struct Interner {
    /// An id plus one, or zero where empty. At most a quarter full, so that the first probe nearly always decides.
    slots: Vec<u32>,
    heads: Vec<Head>,
    values: StringsBuilder,
}

impl Default for Interner {
    fn default() -> Interner {
        Interner { slots: vec![0; 1 << 13], heads: Vec::new(), values: StringsBuilder::with_capacity(0, 0) }
    }
}

impl Interner {
    pub fn strings(&self) -> Strings<'_> {
        self.values.strings()
    }

    #[inline(always)]
    pub fn id(&mut self, data: &[u8], start: usize, length: usize) -> u32 {
        let words = [word_at(data, start, length), word_at(data, start + 8, length.saturating_sub(8))];
        let rest =
            if length > 16 { xxhash_rust::xxh3::xxh3_64(&data[start + 16..start + length]) } else { length as u64 };
        let hash = (mix(mix(words[0] ^ rest << 56) ^ words[1].wrapping_add(rest)) >> 32) as u32;
        let head = Head { words, length: length as u32, hash };
        let mut slot = self.home(hash);
        loop {
            let Some(id) = self.slots[slot].checked_sub(1) else { return self.insert(slot, head, data, start) };
            let known = &self.heads[id as usize];
            if (known.words[0] ^ words[0]) | (known.words[1] ^ words[1]) | u64::from(known.length ^ head.length) == 0
                && (length <= 16
                    || known.hash == hash
                        && common_prefix(self.strings().get(id as usize), &data[start..start + length]) == length)
            {
                return id;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        (hash >> (33 - bit_width(self.slots.len() as u64))) as usize
    }

    #[inline(never)]
    fn insert(&mut self, slot: usize, head: Head, data: &[u8], start: usize) -> u32 {
        self.values.push(data, start, head.length as usize);
        self.heads.push(head);
        self.slots[slot] = self.heads.len() as u32;
        if 4 * self.heads.len() > self.slots.len() {
            self.slots = vec![0; 4 * self.slots.len()];
            for (id, head) in self.heads.iter().enumerate() {
                let mut slot = self.home(head.hash);
                while self.slots[slot] != 0 {
                    slot = (slot + 1) & (self.slots.len() - 1);
                }
                self.slots[slot] = id as u32 + 1;
            }
        }
        self.heads.len() as u32 - 1
    }

    /// The ids in the order of their strings.
    pub fn sorted_ids(&self) -> Vec<u32> {
        let strings = self.strings();
        let mut order: Vec<(u64, u32)> = (0..strings.count() as u32).map(|id| (0, id)).collect();
        // Each run of strings that agree up to a depth is sorted by its next seven bytes and the count left.
        let mut runs = vec![(0..order.len(), 0)];
        while let Some((run, depth)) = runs.pop() {
            let mut next = run.start;
            let run = &mut order[run];
            for (key, id) in run.iter_mut() {
                let (start, length) = strings.span(*id as usize);
                let left = length - depth;
                *key = word_at(strings.data, start + depth, left.min(7)).swap_bytes() | left.min(8) as u64;
            }
            run.sort_unstable_by_key(|(key, _)| *key);
            for tied in run.chunk_by(|a, b| a.0 == b.0) {
                if tied.len() > 1 {
                    runs.push((next..next + tied.len(), depth + 7));
                }
                next += tied.len();
            }
        }
        order.into_iter().map(|(_, id)| id).collect()
    }
}
