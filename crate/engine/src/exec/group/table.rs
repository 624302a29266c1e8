//! The hash table that numbers groups in the order they are first seen.

use std::ops::Range;

use arrow_array::ArrayRef;
use quern_store::{Physical, Result};

use crate::exec::keys::{self, Keys};

/// Up to this many slots the table stays sparse, since a collision costs more than the cache that it would save.
const SPARSE_SLOTS: usize = 1 << 14;

pub struct GroupTable {
    /// A hash above the position of its record; zero where empty. The hash's top bits are also the slot's home, so
    /// growing never looks at a key.
    slots: Vec<u64>,
    /// An unused word, then for each group a word of its key's length and its number, and the key.
    records: Vec<u64>,
    groups: usize,
}

/// How many groups a table of this many slots takes.
fn capacity(slots: usize) -> usize {
    if slots <= SPARSE_SLOTS { slots / 8 } else { slots / 5 * 2 }
}

impl GroupTable {
    pub fn with_capacity(groups: usize) -> GroupTable {
        let mut slots = 64;
        while capacity(slots) < groups {
            slots *= 2;
        }
        GroupTable { slots: vec![0; slots], records: vec![0], groups: 0 }
    }

    pub fn groups(&self) -> usize {
        self.groups
    }

    pub fn memory_bytes(&self) -> usize {
        8 * (self.slots.len() + self.records.capacity())
    }

    /// Reads the table from end to end, which brings it into cache far sooner than lookups would.
    pub fn warm(&self) {
        let lines = self.slots.iter().step_by(8).chain(self.records.iter().step_by(8));
        std::hint::black_box(lines.fold(0, |all, word| all ^ word));
    }

    /// Sets `groups` to the groups of some of the keys.
    pub fn number(&mut self, keys: &Keys, rows: Range<usize>, groups: &mut Vec<u32>) {
        groups.resize(rows.len(), 0);
        let hashes = &keys.hashes[rows.clone()];
        match keys.width {
            Some(1) => self.number_each(keys.fixed::<1>()[rows].iter().map(|key| &key[..]), hashes, groups),
            Some(2) => self.number_each(keys.fixed::<2>()[rows].iter().map(|key| &key[..]), hashes, groups),
            _ => self.number_each(rows.map(|row| keys.get(row)), hashes, groups),
        }
    }

    #[inline(never)]
    fn number_each<'a>(&mut self, keys: impl Iterator<Item = &'a [u64]>, hashes: &[u32], groups: &mut [u32]) {
        let mut shift = 32 - self.slots.len().ilog2();
        for ((key, &hash), group) in keys.zip(hashes).zip(groups) {
            let mut index = (hash >> shift) as usize;
            *group = loop {
                let slot = self.slots[index];
                if (slot >> 32) as u32 == hash
                    && let Some([head, known @ ..]) =
                        self.records.get(slot as u32 as usize..slot as u32 as usize + 1 + key.len())
                    && slot != 0
                    && (0..key.len())
                        .fold((head >> 32) ^ key.len() as u64, |differs, at| differs | (known[at] ^ key[at]))
                        == 0
                {
                    break *head as u32;
                }
                if slot == 0 {
                    self.insert(index, key, hash);
                    shift = 32 - self.slots.len().ilog2();
                    break self.groups as u32 - 1;
                }
                index = (index + 1) & (self.slots.len() - 1);
            };
        }
    }

    #[inline(always)]
    fn insert(&mut self, index: usize, key: &[u64], hash: u32) {
        self.slots[index] = u64::from(hash) << 32 | self.records.len() as u64;
        self.records.push((key.len() as u64) << 32 | self.groups as u64);
        key.iter().for_each(|&word| self.records.push(word));
        self.groups += 1;
        if self.groups > capacity(self.slots.len()) {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let length = self.slots.len() * if self.slots.len() < SPARSE_SLOTS { 4 } else { 2 };
        let mut taken = std::mem::replace(&mut self.slots, vec![0; length]);
        // Moving the used slots together first spares a branch on each that cannot be predicted.
        let mut used = 0;
        for index in 0..taken.len() {
            taken[used] = taken[index];
            used += usize::from(taken[index] != 0);
        }
        for &slot in &taken[..used] {
            let mut index = (slot >> (64 - length.ilog2())) as usize;
            while self.slots[index] != 0 {
                index = (index + 1) & (length - 1);
            }
            self.slots[index] = slot;
        }
    }

    /// The keys, in the order of their groups.
    pub fn into_keys(self, kinds: &[Physical]) -> Result<Vec<ArrayRef>> {
        let mut end = 1;
        let next = |_| {
            let start = end + 1;
            end = start + (self.records[end as usize] >> 32) as u32;
            (start, end)
        };
        keys::decode(&self.records, (0..self.groups).map(next).collect(), kinds)
    }
}
