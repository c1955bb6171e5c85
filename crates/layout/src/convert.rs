//! Moves a tensor from one placement to another.
//!
//! The target leads: it is cut into bands of bytes that lie side by side, and each band asks the
//! source for its rows. So each byte is written once, threads share nothing, and block floats are
//! encoded once, in the target's blocks. Beyond input and output, a thread needs a few KiB.

use crate::collapse::Stretch;
use crate::cursor::{Cursor, Walk};
use crate::placement::Slot;
use crate::{DataType, Error, Placement, scalars, sizes_text, stream, unravel};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// The rows of a band of scalars, and the most columns of any band that can be cut.
const BAND_ROWS: usize = 32;
const BAND_COLUMNS: usize = 1 << 14;
/// How many values are cast at a time. A multiple of the size of a block.
const STAGED: usize = 1024;
/// Rows are copied in turn, this many bytes of each, so that tiles are visited in order.
const TURN_BYTES: usize = 512;
const MAX_PENDING_RUNS: usize = 512;
/// The processor does not foresee reads that jump from face to face.
const PREFETCH_TILES: usize = 4;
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
        let mut mover = Mover::new(from, source, to);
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
    let mut sides = [(from, before), (to, after)].map(|(placement, bytes)| {
        (Mover { bypass: false, ..Mover::new(placement, bytes, &plain) }, Vec::new())
    });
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

/// Values that follow each other on both sides.
struct Run {
    column: usize,
    from: Cursor,
    to: Cursor,
    length: usize,
}

struct Mover<'a> {
    from: &'a Placement,
    source: &'a [u8],
    to: &'a Placement,
    reader: Walk,
    writer: Walk,
    bypass: bool,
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
    runs: Vec<Run>,
    /// Values as the source's type, as the target's, and padding as the target's.
    read: Vec<u8>,
    staged: Vec<u8>,
    padding: Vec<u8>,
}

impl<'a> Mover<'a> {
    fn new(from: &'a Placement, source: &'a [u8], to: &'a Placement) -> Self {
        let (reader, writer, rank) = (Walk::of(from.element), Walk::of(to.element), to.grid.len());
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
            bypass: to.bytes() >= BYPASS_BYTES,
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

    /// Where the source has the values from `column` on, or `None` for padding, and for how many
    /// columns before `end` that holds.
    fn find(&mut self, row: usize, column: usize, end: usize) -> (Option<Cursor>, usize) {
        if !self.go_to(row, column) {
            return (None, end - column);
        }
        let (from, left) = (self.from, end.min(self.to.shard[self.point.len() - 1]) - column);
        match self.to.collapse.invert(&self.point, &mut self.index, &mut self.rest) {
            Stretch::Gap(length) => (None, length.min(left)),
            Stretch::Data { dim, length } => {
                from.collapse.write_point(&self.index, &mut self.source_point);
                let last = self.source_point.len() - 1;
                let in_shard = from.shard[last] - self.source_point[last] % from.shard[last];
                let length =
                    length.min(left).min(in_shard).min(from.collapse.run(&self.index, dim));
                (Some(self.reader.start(from.slot(&self.source_point))), length)
            }
        }
    }

    /// The place in the band's bytes.
    fn cursor(&self, band: &Band, row: usize, column: usize) -> Cursor {
        let (row, column) = (row - band.rows.start, column - band.columns.start);
        let tile = self.to.element.extent();
        let number = row / tile.rows * band.columns.len() + column / tile.columns;
        let start = number * self.to.element.bytes();
        self.writer.start(Slot { start, row: row % tile.rows, column: column % tile.columns })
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
            stream::copy(tiles, &mut place[..tiles.len()], self.bypass);
            column += columns.next_multiple_of(wide);
        }
        self.cast_rows(band, column..band.columns.end, target);
    }

    fn copy_rows(&mut self, band: &Band, target: &mut [u8]) {
        // Faces are best read whole, but few rows of scalars can be followed at once.
        let together = if self.from.element.tile.is_some() { BAND_ROWS } else { 8 };
        for (count, row) in (1usize..).zip(band.rows.clone()) {
            let mut column = band.columns.start;
            while column < band.columns.end {
                let (from, mut length) = self.find(row, column, band.columns.end);
                let to = self.cursor(band, row, column);
                if let Some(from) = from {
                    self.runs.push(Run { column, from, to, length });
                } else {
                    length = length.min(STAGED);
                    self.writer.write(&self.padding[..length * self.writer.size], target, to);
                }
                column += length;
                if self.runs.len() == MAX_PENDING_RUNS {
                    self.copy_runs(target);
                }
            }
            if count.is_multiple_of(together) {
                self.copy_runs(target);
            }
        }
        self.copy_runs(target);
    }

    fn copy_runs(&mut self, target: &mut [u8]) {
        let (reader, writer, source, bypass) = (self.reader, self.writer, self.source, self.bypass);
        let ahead = self.from.element.tile.map(|_| PREFETCH_TILES * self.from.element.bytes());
        let has_tiles = ahead.is_some() || self.to.element.tile.is_some();
        let turn = if has_tiles { TURN_BYTES / reader.size } else { usize::MAX };
        self.runs.sort_by_key(|run| run.column);
        for runs in self.runs.chunk_by_mut(|a, b| a.column == b.column) {
            while runs.iter().any(|run| run.length > 0) {
                for run in &mut *runs {
                    let (mut from, mut to, mut left) = (run.from, run.to, run.length.min(turn));
                    run.length -= left;
                    while left > 0 {
                        let count = left.min(from.left).min(to.left);
                        let (at, bytes) = (reader.byte(&from), count * reader.size);
                        ahead.inspect(|ahead| stream::prefetch(source, at + ahead));
                        stream::copy(
                            &source[at..][..bytes],
                            &mut target[writer.byte(&to)..][..bytes],
                            bypass,
                        );
                        reader.advance(&mut from, count);
                        writer.advance(&mut to, count);
                        left -= count;
                    }
                    (run.from, run.to) = (from, to);
                }
            }
        }
        self.runs.clear();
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
                self.stage(row, start..end);
                let values = &self.staged[..(end - start) * self.writer.size];
                self.writer.write(values, target, self.cursor(band, row, start));
            }
        }
    }

    fn stage(&mut self, row: usize, columns: Range<usize>) {
        let [from, to] = [self.from, self.to].map(|side| side.element.data.carrier());
        let mut done = 0;
        while done < columns.len() {
            let (found, length) = self.find(row, columns.start + done, columns.end);
            let staged = &mut self.staged[done * self.writer.size..][..length * self.writer.size];
            match found {
                None => staged.copy_from_slice(&self.padding[..staged.len()]),
                Some(at) if from == to => self.reader.read(self.source, at, staged),
                Some(at) => {
                    let read = &mut self.read[..length * self.reader.size];
                    self.reader.read(self.source, at, read);
                    scalars::cast(from, read, to, staged);
                }
            }
            done += length;
        }
    }
}
