//! Copies rows of values that keep their type, at the speed of memory.
//!
//! The rows of a group take turns, a few cache lines each, so that tiles are visited in the order
//! of their bytes. Each turn fetches what the next will read, which the processor cannot foresee.

use crate::cursor::{Cursor, Walk};
use crate::format::FACE;
use crate::stream::{self, LINE};

const TURN_BYTES: usize = 512;

/// Values that follow each other on both sides.
pub(crate) struct Run {
    pub group: (usize, usize),
    pub from: Cursor,
    pub to: Cursor,
    pub length: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Copier {
    pub reader: Walk,
    pub writer: Walk,
    /// On either side.
    pub has_tiles: bool,
    pub bypass: bool,
}

impl Copier {
    /// Leaves `runs` empty.
    pub fn copy(&self, runs: &mut Vec<Run>, source: &[u8], target: &mut [u8]) {
        runs.sort_by_key(|run| run.group);
        match self.reader.size {
            1 => self.take_turns::<1>(runs, source, target),
            2 => self.take_turns::<2>(runs, source, target),
            4 => self.take_turns::<4>(runs, source, target),
            _ => self.take_turns::<8>(runs, source, target),
        }
        runs.clear();
    }

    fn take_turns<const SIZE: usize>(&self, runs: &mut [Run], source: &[u8], target: &mut [u8]) {
        let turn = if self.has_tiles { TURN_BYTES } else { 4 * TURN_BYTES } / SIZE;
        let turn_stride = self.reader.distance(turn);
        let mut buffer = [0; TURN_BYTES + 2 * 8 * FACE];
        let mut groups = runs.chunk_by_mut(|a, b| a.group == b.group).peekable();
        while let Some(group) = groups.next() {
            let next = groups.peek().map_or(&[][..], |next| next);
            while group.iter().any(|run| run.length > 0) {
                for (row, run) in group.iter_mut().enumerate() {
                    // A turn ends where a cache line of the target does.
                    let skew = (target.as_ptr().addr() + run.to.byte(SIZE)) % LINE;
                    let count = run.length.min(turn - skew / SIZE);
                    run.length -= count;
                    let ahead = match next.get(row).filter(|_| run.length == 0) {
                        Some(later) => later.from.byte(SIZE).wrapping_sub(run.from.byte(SIZE)),
                        None => turn_stride,
                    };
                    match self.reader.face_start(&run.from) {
                        // Faces that are out of step with the target's lines go through a buffer.
                        Some((start, before)) if before * SIZE % LINE != skew % (SIZE * FACE) => {
                            let after = self.read_faces::<SIZE>(
                                start,
                                before + count,
                                ahead,
                                source,
                                &mut buffer,
                            );
                            run.from = Cursor::of_scalar(before * SIZE);
                            self.copy_directly::<SIZE>(run, count, 0, &buffer, target);
                            run.from = after;
                        }
                        _ => self.copy_directly::<SIZE>(run, count, ahead, source, target),
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn copy_directly<const SIZE: usize>(
        &self,
        run: &mut Run,
        mut left: usize,
        ahead: usize,
        source: &[u8],
        target: &mut [u8],
    ) {
        let (Self { reader, writer, bypass, .. }, mut from, mut to) = (*self, run.from, run.to);
        while left > 0 {
            let (at, place) = (from.byte(SIZE), to.byte(SIZE));
            let mut count = left.min(from.left).min(to.left);
            stream::prefetch(source, at.wrapping_add(ahead));
            // The usual case, whose known size makes it a few instructions.
            if count >= FACE
                && (!bypass || (target.as_ptr().addr() + place).is_multiple_of(SIZE * FACE))
            {
                count = FACE;
                stream::copy_lines(
                    &source[at..][..SIZE * FACE],
                    &mut target[place..][..SIZE * FACE],
                    bypass,
                );
            } else {
                stream::copy(
                    &source[at..][..count * SIZE],
                    &mut target[place..][..count * SIZE],
                    bypass,
                );
            }
            reader.advance(&mut from, count);
            writer.advance(&mut to, count);
            left -= count;
        }
        (run.from, run.to) = (from, to);
    }

    /// Reads the whole faces' rows that hold `count` values, and returns the place after those.
    #[inline(always)]
    fn read_faces<const SIZE: usize>(
        &self,
        mut from: Cursor,
        count: usize,
        ahead: usize,
        source: &[u8],
        buffer: &mut [u8],
    ) -> Cursor {
        let (reader, mut done) = (self.reader, 0);
        while done < count {
            let (at, whole, place) = (from.byte(SIZE), from.left, &mut buffer[done * SIZE..]);
            stream::prefetch(source, at.wrapping_add(ahead));
            match whole {
                FACE => place[..FACE * SIZE].copy_from_slice(&source[at..][..FACE * SIZE]),
                _ => place[..whole * SIZE].copy_from_slice(&source[at..][..whole * SIZE]),
            }
            reader.advance(&mut from, whole.min(count - done));
            done += whole;
        }
        from
    }
}
