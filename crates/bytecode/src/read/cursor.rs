//! Reads numbers and runs of bytes from a part of the file, and never past that part's end.

use crate::format::{PADDING, section};
use tilewright_ir::Diagnostic;

/// What is wrong with a file, and at which of its bytes.
#[derive(Debug)]
pub struct Fault {
    pub at: usize,
    pub message: String,
    pub help: Option<String>,
}

pub type Read<T = ()> = Result<T, Box<Fault>>;

#[cold]
pub fn fault(at: usize, message: impl Into<String>) -> Box<Fault> {
    Box::new(Fault { at, message: message.into(), help: None })
}

#[cold]
pub fn placed(at: usize, error: Diagnostic) -> Box<Fault> {
    Box::new(Fault { at, message: error.message, help: error.help })
}

#[derive(Clone, Copy, Default)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    /// The offset in the file of the end of `rest`.
    end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, end: file.len() }
    }

    /// The offset in the file.
    pub fn at(&self) -> usize {
        self.end - self.rest.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// `what` should have taken all of the part.
    pub fn finish(&self, what: &str) -> Read {
        match self.rest.len() {
            0 => Ok(()),
            left => Err(fault(self.at(), format!("{left} bytes are left over after {what}"))),
        }
    }

    /// The next `length` bytes, as a part of their own.
    pub fn take(&mut self, length: u64) -> Read<Self> {
        let split =
            usize::try_from(length).ok().and_then(|length| self.rest.split_at_checked(length));
        let Some((taken, rest)) = split else {
            let message = format!(
                "the data ends early: {length} bytes are needed, and {} are left",
                self.rest.len()
            );
            return Err(fault(self.at(), message));
        };
        self.rest = rest;
        Ok(Self { rest: taken, end: self.at() })
    }

    #[inline]
    pub fn byte(&mut self) -> Read<u8> {
        let Some((&first, rest)) = self.rest.split_first() else {
            return Err(fault(self.at(), "the data ends early"));
        };
        self.rest = rest;
        Ok(first)
    }

    /// The zeros at the low end of its first byte count the bytes that follow.
    #[inline]
    pub fn number(&mut self) -> Read<u64> {
        let first = self.byte()?;
        if first & 1 == 1 {
            return Ok(u64::from(first >> 1));
        }
        let following = first.trailing_zeros();
        let bytes = self.take(following.into())?.rest;
        let high = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (following + 1) })
    }

    pub fn signed(&mut self) -> Read<i64> {
        let zigzag = self.number()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A number with a flag in its lowest bit.
    pub fn flagged(&mut self) -> Read<(u64, bool)> {
        let both = self.number()?;
        Ok((both >> 1, both & 1 == 1))
    }

    /// Believes a count only if each item can have one of the bytes that are left.
    pub fn fitting(&self, count: u64) -> Read<usize> {
        if count > self.rest.len() as u64 {
            let message =
                format!("{count} items cannot fit the {} bytes that are left", self.rest.len());
            return Err(fault(self.at(), message));
        }
        Ok(count as usize)
    }

    pub fn count(&mut self) -> Read<usize> {
        let count = self.number()?;
        self.fitting(count)
    }

    /// A count, and then that many items.
    pub fn list<T, All: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Read<T>,
    ) -> Read<All> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    /// A length, and then that many bytes.
    pub fn blob(&mut self) -> Read<Self> {
        let length = self.number()?;
        self.take(length)
    }

    /// Holds a number that was just read to the `length` of the table that it points into.
    #[inline]
    pub fn within(&self, number: u64, length: usize, what: &str) -> Read<usize> {
        if number >= length as u64 {
            return Err(fault(
                self.at(),
                format!("there is no {what} {number}, but only {length} of them"),
            ));
        }
        Ok(number as usize)
    }

    #[inline]
    pub fn index(&mut self, length: usize, what: &str) -> Read<usize> {
        let number = self.number()?;
        self.within(number, length, what)
    }

    /// The item of `table` that the next number picks.
    pub fn pick<T: Copy>(&mut self, table: &[T], what: &str) -> Read<T> {
        Ok(table[self.index(table.len(), what)?])
    }

    /// The bytes before the next zero.
    pub fn terminated(&mut self) -> Read<&'a [u8]> {
        let Some(length) = memchr::memchr(0, self.rest) else {
            return Err(fault(self.at(), "the data ends early, within a string"));
        };
        Ok(&self.take(length as u64 + 1)?.rest[..length])
    }

    /// Skips the padding up to a multiple of `alignment`.
    pub fn align(&mut self, alignment: u64) -> Read {
        let at = self.at();
        if !alignment.is_power_of_two() {
            return Err(fault(at, format!("the alignment {alignment} is not a power of two")));
        }
        let padding = self.take((at as u64).wrapping_neg() % alignment)?;
        match padding.rest.iter().position(|&byte| byte != PADDING) {
            Some(other) => Err(fault(at + other, "expected padding")),
            None => Ok(()),
        }
    }

    /// A section's number and its contents.
    pub fn section(&mut self) -> Read<(u8, Self)> {
        let (first, length) = (self.byte()?, self.number()?);
        if first & section::IS_ALIGNED != 0 {
            let alignment = self.number()?;
            self.align(alignment)?;
        }
        Ok((first & !section::IS_ALIGNED, self.take(length)?))
    }

    /// The contents of a section that can only be `wanted`.
    pub fn inner_section(&mut self, wanted: u8) -> Read<Self> {
        let at = self.at();
        match self.section()? {
            (found, contents) if found == wanted => Ok(contents),
            _ => Err(fault(
                at,
                format!("expected a nested {} section", section::NAMES[usize::from(wanted)]),
            )),
        }
    }
}
