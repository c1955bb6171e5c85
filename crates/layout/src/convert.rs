//! Moves a tensor from one placement to another.
//!
//! The target leads: it is cut into bands of bytes that lie side by side, and each band asks the
//! source for its rows. So each byte is written once, threads share nothing, and block floats are
//! encoded once, in the target's blocks. Beyond input and output, a thread needs at most 1 MiB.

use crate::collapse::Axis;
use crate::cursor::{Cursor, Walk};
use crate::placement::Slot;
use crate::runs::{Copier, Run};
use crate::{DataType, Error, Placement, div_rem, scalars, sizes_text, stream, unravel};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// The rows of a band of scalars, and the most columns of any band that can be cut.
const BAND_ROWS: usize = 32;
const BAND_COLUMNS: usize = 1 << 14;
/// How many values are cast at a time. A multiple of the size of a block.
const STAGED: usize = 1024;
/// How many rows of scalars are read side by side.
const SCALAR_ROWS: usize = 8;
const MAX_PENDING_RUNS: usize = 1024;
/// A target this large would only push everything else out of the cache.
const BYPASS_BYTES: usize = 8 << 20;
const BYTES_PER_THREAD: usize = 256 << 10;

/// Writes every byte of `target`, padding included, on at most `threads` threads.
pub fn convert(
    from: &Placement,
    source: &[u8],
    to: &Placement,
    target: &mut [u8],
    threads: usize,
) -> Result<(), Error> {
    check(from, source, to)?;
    to.check_length(target.len())?;
    let flat = to.flattened().and_then(|to| Some((from.flattened()?, to)));
    let (from, to) = flat.as_ref().map_or((from, to), |(from, to)| (from, to));
    let threads = threads.min((source.len() + target.len()) / BYTES_PER_THREAD);
    let queue = Mutex::new((bands(to), target));
    let take = || {
        let (bands, rest) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
        let band = bands.next()?;
        Some((rest.split_off_mut(..band.bytes)?, band))
    };
    let work = || {
        let mut mover = Mover::new(from, source, to, to.bytes() >= BYPASS_BYTES);
        std::iter::from_fn(take).for_each(|(bytes, band)| mover.fill(&band, bytes));
        stream::finish();
    };
    std::thread::scope(|scope| {
        // The share of a thread that cannot start is left to the others.
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    Ok(())
}

fn check(from: &Placement, source: &[u8], to: &Placement) -> Result<(), Error> {
    ensure!(
        from.shape == to.shape,
        "the data has the shape {}, but the layout is for {}",
        sizes_text(&from.shape),
        sizes_text(&to.shape)
    );
    from.check_length(source.len())
}

impl Placement {
    pub fn check_length(&self, length: usize) -> Result<(), Error> {
        ensure!(
            length == self.bytes(),
            "there are {length} bytes, but the layout takes {}: {} shard(s) of {} {}, at {} bytes each",
            self.bytes(),
            self.shard_count(),
            sizes_text(&self.allocation),
            self.element,
            self.element.bytes()
        );
        Ok(())
    }
}

/// What storing a tensor did to its values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    pub values: usize,
    pub changed: usize,
    /// How many were not zero, and now are.
    pub flushed: usize,
    /// How many were finite, and now are not.
    pub overflowed: usize,
    /// Over the values that are finite on both sides.
    pub max_error: f64,
    pub rms_error: f64,
}

/// Compares what two placements of one tensor hold, a band at a time.
pub fn loss(from: &Placement, before: &[u8], to: &Placement, after: &[u8]) -> Result<Loss, Error> {
    let plain = Placement::plain(&from.shape, DataType::F64)?;
    check(from, before, &plain).and(check(to, after, &plain))?;
    let mut sides = [(from, before), (to, after)]
        .map(|(placement, bytes)| (Mover::new(placement, bytes, &plain, false), Vec::new()));
    let (mut loss, mut squares, mut finite) = (Loss::default(), 0.0, 0usize);
    for band in bands(&plain) {
        let [old, new] = sides.each_mut().map(|(mover, values)| {
            values.resize(band.bytes, 0);
            mover.fill(&band, values);
            values.as_chunks().0.iter().copied().map(f64::from_le_bytes)
        });
        for (old, new) in old.zip(new) {
            loss.values += 1;
            loss.changed += usize::from(old != new && !(old.is_nan() && new.is_nan()));
            loss.flushed += usize::from(old != 0.0 && new == 0.0);
            loss.overflowed += usize::from(old.is_finite() && !new.is_finite());
            if old.is_finite() && new.is_finite() {
                loss.max_error = loss.max_error.max((old - new).abs());
                (squares, finite) = (squares + (old - new).powi(2), finite + 1);
            }
        }
    }
    Ok(Loss { rms_error: (squares / finite.max(1) as f64).sqrt(), ..loss })
}

/// Some rows and columns, in scalars, of one matrix of one shard.
struct Band {
    /// Counts the matrices of all shards.
    matrix: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    bytes: usize,
}

/// The bands of a placement, in the order of their bytes.
fn bands(to: &Placement) -> impl Iterator<Item = Band> + Send + use<> {
    let (element, room) = (to.element, to.element.in_scalars(&to.allocation));
    let (rows, columns) = match room[..] {
        [.., rows, columns] => (rows, columns),
        _ => (1, room[0]),
    };
    let tile = element.extent();
    let (high, wide) = match element.tile {
        None if columns <= BAND_COLUMNS => (BAND_ROWS, columns),
        _ => (tile.rows, BAND_COLUMNS.next_multiple_of(tile.columns)),
    };
    let cut =
        |size: usize, step: usize| (0..size).step_by(step).map(move |at| at..size.min(at + step));
    let matrices = to.shard_count() * room.iter().product::<usize>() / (rows * columns);
    (0..matrices).flat_map(move |matrix| {
        cut(rows, high).flat_map(move |rows| {
            cut(columns, wide).map(move |columns| {
                let bytes = rows.len() * columns.len() / tile.area() * element.bytes();
                Band { matrix, rows: rows.clone(), columns, bytes }
            })
        })
    })
}

/// A rectangle of the target that is one of a shard of the source, or else padding.
#[derive(Clone, Copy)]
struct Piece {
    column: usize,
    /// Where its first corner comes from.
    source: Option<Slot>,
    columns: usize,
    rows: usize,
}

struct Mover<'a> {
    from: &'a Placement,
    source: &'a [u8],
    to: &'a Placement,
    reader: Walk,
    writer: Walk,
    copier: Copier,
    /// Whether each tile of the target that holds data is one of the source.
    moves_tiles: bool,
    /// The first point of the band's shard, and the band's place within the shard.
    origin: Vec<usize>,
    local: Vec<usize>,
    /// Scratch for a point of the target, an index, and a point of the source.
    point: Vec<usize>,
    rest: Vec<usize>,
    index: Vec<usize>,
    source_point: Vec<usize>,
    pieces: Vec<Piece>,
    runs: Vec<Run>,
    /// Values as the source's type, as the target's, and padding as the target's.
    read: Vec<u8>,
    staged: Vec<u8>,
    padding: Vec<u8>,
}

impl<'a> Mover<'a> {
    fn new(from: &'a Placement, source: &'a [u8], to: &'a Placement, bypass: bool) -> Self {
        let (reader, writer, rank) = (Walk::of(from), Walk::of(to), to.grid.len());
        let mut padding = vec![0; writer.size];
        scalars::cast(
            DataType::F64,
            &to.padding.to_le_bytes(),
            to.element.data.carrier(),
            &mut padding,
        );
        // Others' padding is not to be trusted, unless it has shaped the exponents anyway.
        let extent = &to.collapse.extent;
        let has_full_tiles = to.element.in_scalars(&to.element.covering(extent)) == *extent
            && crate::product(extent) == crate::product(&to.shape)
            && to.splits_between(to.element);
        Self {
            from,
            source,
            to,
            reader,
            writer,
            copier: Copier {
                reader,
                writer,
                has_tiles: from.element.tile.or(to.element.tile).is_some(),
                bypass,
            },
            moves_tiles: to.element.tile.is_some()
                && from.element == to.element
                && from.has_same_tiles(to, to.element)
                && (has_full_tiles || to.element.data.is_block()),
            origin: vec![0; rank],
            local: vec![0; rank],
            point: vec![0; rank],
            rest: vec![0; rank],
            index: vec![0; to.shape.len()],
            source_point: vec![0; from.grid.len()],
            pieces: Vec::new(),
            runs: Vec::new(),
            read: vec![0; STAGED * reader.size],
            staged: vec![0; STAGED * writer.size],
            padding: padding.repeat(STAGED),
        }
    }

    fn fill(&mut self, band: &Band, target: &mut [u8]) {
        let to = self.to;
        let leading = &to.allocation[..to.grid.len().saturating_sub(2)];
        let per_shard: usize = leading.iter().product();
        unravel(band.matrix / per_shard, &to.grid, &mut self.origin);
        self.origin.iter_mut().zip(&to.shard).for_each(|(origin, size)| *origin *= size);
        unravel(band.matrix % per_shard, leading, &mut self.local[..leading.len()]);
        if self.moves_tiles {
            self.copy_tiles(band, target);
        } else if self.from.element.data == to.element.data && !to.element.data.is_block() {
            self.copy_rows(band, target);
        } else {
            self.cast_rows(band, band.columns.clone(), target);
        }
    }

    /// Sets `point` to a place of the band's shard. False if that lies outside the shard's share.
    fn go_to(&mut self, row: usize, column: usize) -> bool {
        self.local.iter_mut().rev().zip([column, row]).for_each(|(local, at)| *local = at);
        for ((point, origin), local) in self.point.iter_mut().zip(&self.origin).zip(&self.local) {
            *point = origin + local;
        }
        self.local.iter().zip(&self.to.shard).all(|(local, size)| local < size)
    }

    /// The piece whose first corner is at `row` and `column`, and which ends by the column `end`.
    fn find(&mut self, row: usize, column: usize, end: usize) -> Piece {
        let (from, to, last) = (self.from, self.to, self.point.len() - 1);
        let is_inside = self.go_to(row, column);
        let padding = |columns, rows| Piece { column, source: None, columns, rows };
        if column >= to.shard[last] || self.point[last] >= to.collapse.extent[last] {
            return padding(end - column, usize::MAX);
        }
        if !is_inside || to.collapse.invert(&self.point, &mut self.index, &mut self.rest).is_none()
        {
            let ends_row = !is_inside || to.collapse.ends_row(&self.point);
            return padding(if ends_row { end - column } else { 1 }, 1);
        }
        from.collapse.write_point(&self.index, &mut self.source_point);
        let [columns, rows] = [Axis::Across, Axis::Down].map(|axis| {
            let in_shard = |side: &Placement, point: &[usize]| {
                let dim = point.len().checked_sub(1 + axis as usize);
                dim.map_or(1, |dim| side.shard[dim] - div_rem(point[dim], side.shard[dim]).1)
            };
            let run = to.collapse.run(&from.collapse, &self.index, axis);
            run.min(in_shard(to, &self.point)).min(in_shard(from, &self.source_point))
        });
        Piece {
            column,
            source: Some(from.slot(&self.source_point)),
            columns: columns.min(end - column),
            rows,
        }
    }

    /// The place in the band's bytes.
    fn cursor(&self, band: &Band, row: usize, column: usize) -> Cursor {
        let (row, column) = (row - band.rows.start, column - band.columns.start);
        let tile = self.to.element.extent();
        let ((down, row), (across, column)) =
            (div_rem(row, tile.rows), div_rem(column, tile.columns));
        let number = down * band.columns.len() + across;
        let start = number * self.to.element.bytes();
        self.writer.start(Slot { start, row, column })
    }

    fn copy_tiles(&mut self, band: &Band, target: &mut [u8]) {
        let (from, to, last) = (self.from, self.to, self.point.len() - 1);
        let (wide, bytes) = (to.element.extent().columns, to.element.bytes());
        let mut column = band.columns.start;
        while column < band.columns.end
            && self.go_to(band.rows.start, column)
            && self.point.iter().zip(&to.collapse.extent).all(|(at, end)| at < end)
        {
            let columns = (band.columns.end.min(to.shard[last]) - column)
                .min(from.shard[last] - self.point[last] % from.shard[last])
                .min(to.collapse.extent[last] - self.point[last]);
            let tiles =
                &self.source[from.slot(&self.point).start..][..columns.div_ceil(wide) * bytes];
            let place = &mut target[(column - band.columns.start) / wide * bytes..];
            stream::copy(tiles, &mut place[..tiles.len()], self.copier.bypass);
            column += columns.next_multiple_of(wide);
        }
        self.cast_rows(band, column..band.columns.end, target);
    }

    fn copy_rows(&mut self, band: &Band, target: &mut [u8]) {
        // Faces are best read whole, but only a few rows of scalars can be followed at once.
        let together = match (self.from.element.tile, self.to.element.tile) {
            (Some(_), _) => usize::MAX,
            (None, Some(_)) => SCALAR_ROWS,
            (None, None) => 1,
        };
        let (mut top, mut pieces) = (band.rows.start, std::mem::take(&mut self.pieces));
        while top < band.rows.end {
            let (mut column, mut rows) = (band.columns.start, band.rows.end - top);
            pieces.clear();
            while column < band.columns.end {
                let piece = self.find(top, column, band.columns.end);
                (column, rows) = (column + piece.columns, rows.min(piece.rows));
                pieces.push(piece);
            }
            for piece in &pieces {
                (top..top + rows).for_each(|row| {
                    self.add_row(band, piece, row, row - top, row / together, target)
                });
            }
            top += rows;
        }
        self.pieces = pieces;
        self.copier.copy(&mut self.runs, self.source, target);
    }

    /// Writes a row of padding, or queues one of data, which lies `down` from the piece's top.
    fn add_row(
        &mut self,
        band: &Band,
        piece: &Piece,
        row: usize,
        down: usize,
        group: usize,
        target: &mut [u8],
    ) {
        let Piece { column, source, columns, .. } = *piece;
        let Some(corner) = source else {
            for start in (0..columns).step_by(STAGED) {
                let padding = &self.padding[..STAGED.min(columns - start) * self.writer.size];
                self.writer.write(padding, target, self.cursor(band, row, column + start), false);
            }
            return;
        };
        let (from, to) = (self.reader.start_below(corner, down), self.cursor(band, row, column));
        self.runs.push(Run { group: (group, column), from, to, length: columns });
        if self.runs.len() == MAX_PENDING_RUNS {
            self.copier.copy(&mut self.runs, self.source, target);
        }
    }

    /// `columns` are whole tiles.
    fn cast_rows(&mut self, band: &Band, columns: Range<usize>, target: &mut [u8]) {
        let element = self.to.element;
        if element.data.is_block() {
            // The exponents of a small tile do not fill their section.
            let first = (columns.start - band.columns.start) / element.extent().columns;
            let tiles = target.chunks_exact_mut(element.bytes()).skip(first);
            tiles.for_each(|tile| tile[..element.exponent_bytes()].fill(0));
        }
        for row in band.rows.clone() {
            for start in columns.clone().step_by(STAGED) {
                let end = columns.end.min(start + STAGED);
                let (writer, at) = (self.writer, self.cursor(band, row, start));
                let bypass = self.copier.bypass;
                writer.write(self.stage(row, start..end), target, at, bypass);
            }
        }
    }

    /// The values of some columns of a row, as the target's carrier type.
    fn stage(&mut self, row: usize, columns: Range<usize>) -> &[u8] {
        let [from, to] = [self.from, self.to].map(|side| side.element.data.carrier());
        let (source, size, mut done) = (self.source, self.reader.size, 0);
        while done < columns.len() {
            let piece = self.find(row, columns.start + done, columns.end);
            let (found, length) = (piece.source.map(|slot| self.reader.start(slot)), piece.columns);
            let staged = &mut self.staged[done * self.writer.size..][..length * self.writer.size];
            match found {
                None => staged.copy_from_slice(&self.padding[..staged.len()]),
                Some(at) if self.from.element.tile.is_none() => {
                    let values = &source[at.byte(size)..][..length * size];
                    if from == to && length == columns.len() {
                        return values;
                    }
                    scalars::cast(from, values, to, staged);
                }
                Some(at) if from == to => self.reader.read(source, at, staged),
                Some(at) => {
                    let read = &mut self.read[..length * size];
                    self.reader.read(source, at, read);
                    scalars::cast(from, read, to, staged);
                }
            }
            done += length;
        }
        &self.staged[..done * self.writer.size]
    }
}
