//! The hash table that numbers groups in the order they are first seen.

use arrow_array::ArrayRef;
use quern_store::{Physical, Result};

use super::keys::{self, Keys};

const FIRST_SLOTS: usize = 64;
/// Up to this many slots the table stays sparse, since a collision costs more than the cache that it would save.
const SPARSE_SLOTS: usize = 1 << 13;
/// Past this many slots, lookups miss the nearest caches.
const CACHED_SLOTS: usize = 1 << 15;
/// Rows whose memory is touched ahead of their lookups.
const TOUCH_ROWS: usize = 256;

pub struct GroupTable {
    /// The high half of a hash above the position of its record; zero where empty. The hash's top bits are also the
    /// slot's home, so growing never looks at a key.
    slots: Vec<u64>,
    /// An unused word, then for each group a word of its key's length and its number, and the key.
    records: Vec<u64>,
    groups: usize,
    shift: u32,
}

impl Default for GroupTable {
    fn default() -> GroupTable {
        GroupTable { slots: vec![0; FIRST_SLOTS], records: vec![0], groups: 0, shift: 64 - FIRST_SLOTS.ilog2() }
    }
}

impl GroupTable {
    pub fn groups(&self) -> usize {
        self.groups
    }

    pub fn memory_bytes(&self) -> usize {
        8 * (self.slots.len() + self.records.capacity())
    }

    /// Sets `groups` to the group of every key.
    pub fn number_all(&mut self, keys: &Keys, groups: &mut Vec<u32>) {
        groups.clear();
        let hashes = &keys.hashes;
        if self.slots.len() > CACHED_SLOTS {
            for start in (0..hashes.len()).step_by(TOUCH_ROWS) {
                self.append(keys, start..hashes.len().min(start + TOUCH_ROWS), groups);
            }
            return;
        }
        match keys.width {
            Some(1) => groups.extend(keys.fixed::<1>().iter().zip(hashes).map(|(key, &hash)| self.number(key, hash))),
            Some(2) => groups.extend(keys.fixed::<2>().iter().zip(hashes).map(|(key, &hash)| self.number(key, hash))),
            _ => groups.extend(hashes.iter().enumerate().map(|(row, &hash)| self.number(keys.get(row), hash))),
        }
    }

    /// Sets `groups` to the groups of some keys, expecting none of the table to be in cache.
    pub fn number_some(&mut self, keys: &Keys, rows: &[u32], groups: &mut Vec<u32>) {
        groups.clear();
        rows.chunks(TOUCH_ROWS).for_each(|rows| self.append(keys, rows.iter().map(|&row| row as usize), groups));
    }

    /// wasm has no prefetch. Plain loads with no branch between them overlap their cache misses just as well.
    fn append(&mut self, keys: &Keys, rows: impl Iterator<Item = usize> + Clone, groups: &mut Vec<u32>) {
        let mut found = [0u32; TOUCH_ROWS];
        for (found, row) in found.iter_mut().zip(rows.clone()) {
            let (hash, home) = (keys.hashes[row], (keys.hashes[row] >> self.shift) as usize);
            let record = |slot: u64| if (slot ^ hash) >> 32 == 0 { slot as u32 } else { 0 };
            *found = record(self.slots[home]).max(record(self.slots[(home + 1) & (self.slots.len() - 1)]));
        }
        let last = self.records.len() - 1;
        let touch = |&at: &u32| self.records[at as usize] ^ self.records[last.min(at as usize + 3)];
        std::hint::black_box(found.iter().take(rows.size_hint().0).map(touch).fold(0, |all, word| all ^ word));
        groups.extend(rows.map(|row| self.number(keys.get(row), keys.hashes[row])));
    }

    #[inline(always)]
    fn number(&mut self, key: &[u64], hash: u64) -> u32 {
        let mut index = (hash >> self.shift) as usize;
        loop {
            let slot = self.slots[index];
            if slot == 0 {
                return self.insert(index, key, hash);
            }
            if (slot ^ hash) >> 32 == 0
                && let Some([head, known @ ..]) =
                    self.records.get(slot as u32 as usize..slot as u32 as usize + 1 + key.len())
                && known.iter().zip(key).fold((head >> 32) ^ key.len() as u64, |differs, (a, b)| differs | (a ^ b)) == 0
            {
                return *head as u32;
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(never)]
    fn insert(&mut self, index: usize, key: &[u64], hash: u64) -> u32 {
        self.slots[index] = hash >> 32 << 32 | self.records.len() as u64;
        self.records.push((key.len() as u64) << 32 | self.groups as u64);
        key.iter().for_each(|&word| self.records.push(word));
        self.groups += 1;
        if self.groups * (if self.slots.len() <= SPARSE_SLOTS { 8 } else { 2 }) > self.slots.len() {
            self.grow();
        }
        self.groups as u32 - 1
    }

    #[cold]
    fn grow(&mut self) {
        let length = 2 * self.slots.len();
        self.shift -= 1;
        for slot in std::mem::replace(&mut self.slots, vec![0; length]).into_iter().filter(|&slot| slot != 0) {
            let mut index = (slot >> self.shift) as usize;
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
