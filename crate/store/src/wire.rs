//! The scalars that directories and headers are written in. Every read is checked.

use crate::{Result, Type, Value, bail, error};

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

pub struct Reader<'a>(pub &'a [u8]);

/// The types without parameters, in the order of their tags. A decimal's tag follows them.
const TYPES: [Type; 11] = {
    use Type::*;
    [Null, Boolean, Integer, Double, Text, Binary, Date, Time, Timestamp, Interval, Any]
};

impl Writer {
    /// LEB128.
    pub fn number(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    pub fn signed(&mut self, value: i64) {
        self.number(((value << 1) ^ (value >> 63)) as u64);
    }

    pub fn word(&mut self, value: u64) {
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    pub fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&T, &mut Writer)) {
        self.count(items.len());
        items.iter().for_each(|item| write(item, self));
    }

    pub fn ty(&mut self, ty: Type) {
        self.count(TYPES.iter().position(|known| *known == ty).unwrap_or(TYPES.len()));
        if let Type::Decimal { precision, scale } = ty {
            self.0.extend([precision, scale]);
        }
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.number(0),
            Value::Bool(value) => self.number(1 + *value as u64),
            Value::Int(value) => {
                self.number(3);
                self.signed(*value);
            }
            Value::Float(value) => {
                self.number(4);
                self.word(value.to_bits());
            }
            Value::Wide(value) => {
                self.number(5);
                self.0.extend_from_slice(&value.to_le_bytes());
            }
            Value::Text(_) | Value::Bytes(_) => {
                self.number(6);
                self.bytes(value.as_bytes().unwrap_or_default());
            }
        }
    }
}

impl<'a> Reader<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| error!(Corrupt, "a record ends early"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("`take` returns the count asked for"))
    }

    pub fn number(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        bail!(Corrupt, "a number is too long")
    }

    /// A number that is at most `limit`.
    pub fn count(&mut self, limit: usize) -> Result<usize> {
        match self.number()? {
            count if count <= limit as u64 => Ok(count as usize),
            count => bail!(Corrupt, "a count of {count} is past its limit of {limit}"),
        }
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.number().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    pub fn word(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.count(self.0.len())?;
        self.take(count)
    }

    pub fn text(&mut self) -> Result<String> {
        String::from_utf8(self.bytes()?.to_vec()).map_err(|_| error!(Corrupt, "a name is not UTF-8"))
    }

    /// Every item takes a byte at least, so a false count cannot size an allocation.
    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Reader<'a>) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count(self.0.len())?).map(|_| read(self)).collect()
    }

    pub fn ty(&mut self) -> Result<Type> {
        if let Some(ty) = TYPES.get(self.count(TYPES.len())?) {
            return Ok(*ty);
        }
        let precision = self.count(Type::MAX_PRECISION.into())?;
        Ok(Type::Decimal { precision: precision as u8, scale: self.count(precision)? as u8 })
    }

    /// Text comes back as bytes, because a stored bound may be cut inside a character.
    pub fn value(&mut self) -> Result<Value> {
        Ok(match self.count(6)? {
            0 => Value::Null,
            tag @ (1 | 2) => Value::Bool(tag == 2),
            3 => Value::Int(self.signed()?),
            4 => Value::Float(f64::from_bits(self.word()?)),
            5 => Value::Wide(i128::from_le_bytes(self.array()?)),
            _ => Value::Bytes(self.bytes()?.to_vec()),
        })
    }
}
