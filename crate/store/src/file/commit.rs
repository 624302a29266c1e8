//! The two slots at the front of a file, which say what is committed.

use xxhash_rust::xxh3::xxh3_64;

use super::{Extent, Meter};
use crate::storage::{Distance, File, ReadAt};
use crate::{Error, Reader, Result, Writer, bail};

const VERSION: u64 = 1;
/// Each slot has a disk block to itself, so a torn write cannot reach both.
const BLOCK: usize = 4096;
const SLOT_BYTES: usize = 72;
/// What a far reader asks for first, in the hope that the root is in it.
const FAR_FRONT_BYTES: usize = 64 << 10;
pub const DATA_START: u64 = 2 * BLOCK as u64;

#[derive(Clone, Copy, Debug)]
pub struct Commit {
    magic: &'static [u8; 8],
    sequence: u64,
    /// Bytes past this belong to no commit.
    pub length: u64,
    pub root: Extent,
    /// In a copy that was handed out, how far everything after the slots has moved back.
    pub(super) shift: u64,
    /// A slot known to hold this commit. The next one goes to the other first.
    slot: usize,
}

/// A commit that failed.
pub struct Failure {
    pub error: Error,
    /// Whether the file is known to be back at the commit before. If not, it is at one or the other, and
    /// nothing may be written until [`Commit::restore`] succeeds.
    pub undone: bool,
}

impl Commit {
    /// The state of a file to which nothing has been committed.
    pub fn blank(magic: &'static [u8; 8]) -> Commit {
        Commit { magic, sequence: 0, length: DATA_START, root: Extent::default(), shift: 0, slot: 1 }
    }

    pub fn is_blank(&self) -> bool {
        self.sequence == 0
    }

    /// The newest commit that is whole.
    pub async fn read(source: &dyn ReadAt, magic: &'static [u8; 8], meter: &Meter) -> Result<Commit> {
        Commit::newest(&Commit::read_front(source, meter).await?, magic)
    }

    /// The slots, and of a far file what follows them.
    pub(super) async fn read_front(source: &dyn ReadAt, meter: &Meter) -> Result<Vec<u8>> {
        let mut front =
            vec![0; if source.distance() == Distance::Remote { FAR_FRONT_BYTES } else { BLOCK + SLOT_BYTES }];
        meter.read(source, 0, &mut front).await?;
        Ok(front)
    }

    pub(super) fn newest(front: &[u8], magic: &'static [u8; 8]) -> Result<Commit> {
        let (mut newest, mut has_magic) = (Commit::blank(magic), false);
        for (slot, bytes) in front.chunks(BLOCK).take(2).enumerate() {
            has_magic |= bytes.starts_with(magic);
            let input = &mut Reader(&bytes[8..]);
            let mut words = [0; 8];
            for word in &mut words {
                *word = input.word()?;
            }
            let [version, sequence, length, offset, size, hash, shift, checksum] = words;
            if !bytes.starts_with(magic) || checksum != xxh3_64(&bytes[..SLOT_BYTES - 8]) {
                continue;
            }
            if version != VERSION {
                bail!(
                    Unsupported,
                    "the file has format version {version}, and this Quern reads {VERSION}; upgrade Quern"
                );
            }
            if sequence > newest.sequence
                && size <= 1 << 30
                && offset <= length
                && size <= length - offset
                && length | shift < 1 << 53
            {
                newest =
                    Commit { magic, sequence, length, root: Extent { offset, bytes: size as u32, hash }, shift, slot };
            }
        }
        match (newest.is_blank(), has_magic) {
            (false, _) => Ok(newest),
            (true, true) => bail!(Corrupt, "both commit slots at the front of the file are damaged"),
            (true, false) => {
                bail!(Corrupt, "this is not a Quern file, or its first bytes are damaged; import other formats instead")
            }
        }
    }

    fn slot_bytes(&self) -> Vec<u8> {
        let mut out = Writer(self.magic.to_vec());
        for word in
            [VERSION, self.sequence, self.length, self.root.offset, self.root.bytes.into(), self.root.hash, self.shift]
        {
            out.word(word);
        }
        out.word(xxh3_64(&out.0));
        out.0
    }

    pub fn is_same(&self, other: &Commit) -> bool {
        (self.sequence, self.root) == (other.sequence, other.root)
    }

    /// Records the commit in another file, whose word then counts over the slots'.
    pub fn write_record(&self, out: &mut Writer) {
        out.number(self.sequence);
        self.root.write(out);
    }

    /// A commit of a table file.
    pub fn read_record(input: &mut Reader) -> Result<Commit> {
        let (sequence, root) = (input.number()?, Extent::read(input, 1 << 53)?);
        Ok(Commit { sequence, length: root.end(), root, ..Commit::blank(super::MAGIC) })
    }

    pub(super) fn copy_shift(&self) -> u64 {
        u64::from(self.root.bytes).next_multiple_of(8)
    }

    /// The first [`DATA_START`] bytes of a copy of the file at this commit.
    pub(super) fn front_of_copy(&self) -> Vec<u8> {
        let mut block = Commit { shift: self.copy_shift(), ..*self }.slot_bytes();
        block.resize(BLOCK, 0);
        block.repeat(2)
    }

    async fn write_slot(&self, file: &dyn File, slot: usize) -> Result<()> {
        file.write((slot * BLOCK) as u64, &self.slot_bytes()).await?;
        file.flush().await
    }

    /// Puts this commit in the slot that a later one would take first, so that no failed commit can come back.
    pub async fn restore(&self, file: &dyn File) -> Result<()> {
        self.write_slot(file, 1 - self.slot).await
    }

    /// Writes `root` at `offset` and commits it, along with everything written before.
    pub async fn advance(&self, file: &dyn File, offset: u64, root: &[u8]) -> Result<Commit, Failure> {
        let prepare = async {
            file.write(offset, root).await?;
            file.flush().await
        };
        prepare.await.map_err(|error| Failure { error, undone: true })?;
        let root = Extent::of(offset, root);
        let next = Commit { sequence: self.sequence + 1, length: root.end(), root, slot: 1 - self.slot, ..*self };
        if let Err(error) = next.write_slot(file, next.slot).await {
            return Err(Failure { error, undone: self.restore(file).await.is_ok() });
        }
        // The commit stands whether or not its second copy lands, so that needs no flush and cannot fail it.
        let _ = file.write((self.slot * BLOCK) as u64, &next.slot_bytes()).await;
        Ok(next)
    }
}
