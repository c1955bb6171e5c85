//! Draws a tiling: for each level, the points of the op as a box, and beside it what they touch.
//!
//! Each row zooms in on the coloured tile of the row above.

use super::html::Svg;
use super::tiling::{Operand, Tile, Tiling};
use super::{bytes_text, shape_text};
use tilewright_driver::Machine;

const WIDTH: f64 = 860.0;
const ROW: f64 = 234.0;
/// The longest side of a drawing, and the shortest.
const SIDE: f64 = 104.0;
const THIN: f64 = 14.0;
const MAX_OPERANDS: usize = 3;
/// Where a step into the depth of the box goes on the page.
const DEPTH: [f64; 2] = [0.42, -0.3];

pub fn picture(tiling: &Tiling, machine: &Machine, step: usize) -> String {
    let whole = [tiling.tiles[0].clone(), tiling.tiles[0].clone()];
    let rows: Vec<&[Tile]> =
        if tiling.tiles.len() == 1 { vec![&whole] } else { tiling.tiles.windows(2).collect() };
    let mut svg = Svg::new(
        WIDTH,
        ROW * rows.len() as f64,
        &format!("How the loops of {} are tiled", tiling.name),
    );
    let mut operands: Vec<&Operand> = tiling.operands.iter().collect();
    while operands.len() > MAX_OPERANDS {
        let bytes = |at: &usize| operands[*at].bytes(&whole[0].extents) as u64;
        operands.remove((0..operands.len()).min_by_key(bytes).unwrap_or(0));
    }
    for (number, pair) in rows.iter().enumerate() {
        let row = Row {
            tiling,
            outer: &pair[0].extents,
            inner: &pair[1].extents,
            top: ROW * number as f64,
        };
        if pair[1].step == step && row.outer != row.inner {
            svg.rectangle("fresh", [1.0, row.top + 1.0], [WIDTH - 2.0, ROW - 6.0]);
        }
        let is_vector = tiling.is_vectorized && number + 1 == rows.len();
        svg.text("strong", [14.0, row.top + 22.0], &row.title(&pair[1]));
        svg.text("dim", [14.0, row.top + 40.0], &row.footprint(machine, is_vector));
        row.draw_box(&mut svg);
        for (column, operand) in operands.iter().enumerate() {
            row.draw_operand(&mut svg, operand, 330.0 + 180.0 * column as f64);
        }
    }
    svg.finish()
}

/// One tile, cut into smaller ones.
struct Row<'a> {
    tiling: &'a Tiling,
    outer: &'a [i64],
    inner: &'a [i64],
    top: f64,
}

impl Row<'_> {
    fn pieces(&self, dim: usize) -> i64 {
        (self.outer[dim] - 1) / self.inner[dim] + 1
    }

    fn title(&self, tile: &Tile) -> String {
        let cut = (0..self.outer.len()).filter(|&dim| self.pieces(dim) > 1);
        let names: Vec<String> = cut.clone().map(|dim| format!("d{dim}")).collect();
        if names.is_empty() {
            return format!(
                "Not tiled: {} runs over all {} points at once",
                self.tiling.name,
                shape_text(self.outer)
            );
        }
        format!(
            "Step {} cuts {} along {} into {} tiles of {}, {}",
            tile.step,
            shape_text(self.outer),
            names.join(", "),
            cut.map(|dim| self.pieces(dim) as f64).product::<f64>(),
            shape_text(self.inner),
            if tile.is_parallel { "shared among the threads" } else { "one after another" }
        )
    }

    fn footprint(&self, machine: &Machine, is_vector: bool) -> String {
        let bytes: f64 = self.tiling.operands.iter().map(|operand| operand.bytes(self.inner)).sum();
        let caches = [("L1", machine.l1), ("L2", machine.l2)];
        let fit = match caches.into_iter().find(|cache| bytes <= cache.1 as f64) {
            Some((name, size)) => format!("fits in {name} ({})", bytes_text(size as f64)),
            None => format!("is more than L2 holds ({})", bytes_text(machine.l2 as f64)),
        };
        let vectors = if is_vector { " It is computed as vectors." } else { "" };
        let count = |sizes: &[i64]| sizes.iter().map(|&size| size as f64).product::<f64>();
        let operands = &self.tiling.operands;
        let elements: f64 = operands.iter().map(|operand| count(&operand.shape(self.inner))).sum();
        let uses = count(self.inner) * operands.len() as f64 / elements.max(1.0);
        let uses = if uses < 1.5 { "once".to_owned() } else { format!("about {uses:.0} times") };
        format!(
            "One tile touches {}, which {fit}, and uses each value {uses}.{vectors}",
            bytes_text(bytes)
        )
    }

    /// The `count` dimensions that show the most, in their given order.
    fn telling(&self, mut dims: Vec<usize>, count: usize) -> Vec<usize> {
        let mut ranked = dims.clone();
        let whole = &self.tiling.tiles[0].extents;
        ranked.sort_by_key(|&dim| (self.pieces(dim) == 1, std::cmp::Reverse(whole[dim])));
        dims.retain(|dim| ranked[..count.min(ranked.len())].contains(dim));
        dims
    }

    /// Long sides are drawn shorter than they are, so that short ones can be seen.
    fn side(&self, dim: Option<usize>) -> Side {
        let Some(dim) = dim else { return Side { length: THIN, piece: THIN, pieces: 1 } };
        let longest = self.outer.iter().copied().max().unwrap_or(1) as f64;
        let length = (SIDE * (self.outer[dim] as f64 / longest).powf(0.3)).max(THIN);
        let piece = (length * self.inner[dim] as f64 / self.outer[dim] as f64).max(3.0);
        Side { length, piece, pieces: self.pieces(dim) }
    }

    fn label(&self, dim: usize) -> String {
        format!(
            "d{dim}{}: {}",
            if self.tiling.reduces[dim] { " (sum)" } else { "" },
            self.outer[dim]
        )
    }

    fn draw_box(&self, svg: &mut Svg) {
        let dims = self.telling((0..self.outer.len()).collect(), 3);
        let [down, across, deep] = match dims[..] {
            [only] => [None, Some(only), None],
            _ => [0, 1, 2].map(|at| dims.get(at).copied()),
        };
        let sides = [across, down, deep].map(|dim| self.side(dim));
        let depth = if deep.is_some() { 1.0 } else { 0.0 };
        let at = |[x, y, z]: [f64; 3]| {
            [84.0 + x + depth * DEPTH[0] * z, self.top + 86.0 + y + depth * DEPTH[1] * z]
        };
        let faces = |svg: &mut Svg, class: &str, [w, h, d]: [f64; 3]| {
            svg.polygon(
                class,
                &[[0.0, 0.0, 0.0], [w, 0.0, 0.0], [w, h, 0.0], [0.0, h, 0.0]].map(at),
            );
            svg.polygon(
                class,
                &[[0.0, 0.0, 0.0], [w, 0.0, 0.0], [w, 0.0, d], [0.0, 0.0, d]].map(at),
            );
            if w >= sides[0].length {
                svg.polygon(class, &[[w, 0.0, 0.0], [w, h, 0.0], [w, h, d], [w, 0.0, d]].map(at));
            }
        };
        let [w, h, d] = sides.each_ref().map(|side| side.length);
        faces(svg, "whole", [w, h, d]);
        sides[0]
            .cuts()
            .for_each(|x| svg.line("cut", &[[x, h, 0.0], [x, 0.0, 0.0], [x, 0.0, d]].map(at)));
        sides[1]
            .cuts()
            .for_each(|y| svg.line("cut", &[[0.0, y, 0.0], [w, y, 0.0], [w, y, d]].map(at)));
        sides[2]
            .cuts()
            .for_each(|z| svg.line("cut", &[[0.0, 0.0, z], [w, 0.0, z], [w, h, z]].map(at)));
        faces(svg, "tile", sides.each_ref().map(|side| side.piece));
        let places = [
            ("dim middle", [w / 2.0, h + 15.0, 0.0]),
            ("dim end", [-6.0, h / 2.0 + 4.0, 0.0]),
            ("dim", [w + 10.0, h + 8.0, d / 2.0]),
        ];
        for (dim, (class, place)) in [across, down, deep].into_iter().zip(places) {
            dim.inspect(|&dim| svg.text(class, at(place), &self.label(dim)));
        }
    }

    fn draw_operand(&self, svg: &mut Svg, operand: &Operand, left: f64) {
        let whole = &self.tiling.tiles[0].extents;
        // An index that sums loops, as a convolution's does, is drawn by the longest of them.
        let main = |index: &tilewright_ir::AffineExpr| {
            (0..whole.len()).filter(|&dim| index.uses_dim(dim)).max_by_key(|&dim| whole[dim])
        };
        let dims = self.telling(operand.map.results().iter().filter_map(main).collect(), 2);
        let [down, across] = [dims.len().checked_sub(2).map(|at| dims[at]), dims.last().copied()]
            .map(|dim| self.side(dim));
        let top = self.top + 86.0;
        svg.rectangle("whole", [left, top], [across.length, down.length]);
        across
            .cuts()
            .for_each(|x| svg.line("cut", &[[left + x, top], [left + x, top + down.length]]));
        down.cuts()
            .for_each(|y| svg.line("cut", &[[left, top + y], [left + across.length, top + y]]));
        let is_shared =
            self.outer != self.inner && operand.shape(self.outer) == operand.shape(self.inner);
        svg.rectangle(
            if is_shared { "shared" } else { "tile" },
            [left, top],
            [across.piece, down.piece],
        );
        let indices: Vec<String> =
            operand.map.results().iter().map(|index| index.to_string().replace(' ', "")).collect();
        svg.text(
            "code",
            [left, top - 8.0],
            &abridged(&format!("{}[{}]", operand.name, indices.join(","))),
        );
        let size = format!(
            "{}, {}",
            shape_text(&operand.shape(self.inner)),
            bytes_text(operand.bytes(self.inner))
        );
        svg.text("dim", [left, top + down.length + 15.0], &size);
        if is_shared {
            svg.text("dim", [left, top + down.length + 29.0], "the same for every tile");
        }
    }
}

fn abridged(text: &str) -> String {
    const MOST: usize = 23;
    if text.chars().count() <= MOST {
        text.to_owned()
    } else {
        text.chars().take(MOST - 1).chain(['…']).collect()
    }
}

/// One dimension as it is drawn.
struct Side {
    length: f64,
    piece: f64,
    pieces: i64,
}

impl Side {
    /// Where tiles meet. Of very many, only as many are drawn as can be told apart.
    fn cuts(&self) -> impl Iterator<Item = f64> {
        (1..self.pieces)
            .map(|number| number as f64 * self.piece)
            .take_while(|&at| at < self.length - 0.5)
    }
}
