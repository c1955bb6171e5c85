//! A placement as an SVG picture: the shards of the grid, with their data, padding and tiles.

use crate::{Chip, Core, Home, Placement, summary};
use std::fmt::Write;
use std::ops::Range;

/// The most shards that are drawn along each side.
const MAX_DRAWN: usize = 16;
const MAX_SAMPLED_ROWS: usize = 512;
const CANVAS: f64 = 620.0;
const GAP: f64 = 8.0;
const LINE: f64 = 19.0;
const STYLE: &str = "text{font:13px system-ui,sans-serif;fill:#1f2328}.dim{fill:#59636e}\
.tag{font-size:10px;paint-order:stroke;stroke:#fff;stroke-width:3px}.page{fill:#fff}\
.data{fill:#6cb2f0}.pad{fill:#f8dcae}.tile{stroke:#fff;fill:none}.edge{stroke:#59636e;fill:none}\
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.dim{fill:#9198a1}.page{fill:#0d1117}\
.tag,.tile{stroke:#0d1117}.data{fill:#2f6fb5}.pad{fill:#6b4f22}.edge{stroke:#9198a1}}";

/// The last two dimensions of the first shards.
pub fn picture(placement: &Placement, chip: &Chip) -> String {
    let plane = |sizes: &[usize]| match *sizes {
        [.., rows, columns] => [rows, columns],
        _ => [1, sizes[0]],
    };
    let room = plane(&placement.element.in_scalars(&placement.allocation));
    let [grid, shard, extent, tiles] =
        [&placement.grid, &placement.shard, &placement.collapse.extent, &placement.allocation]
            .map(|sizes| plane(sizes));
    let drawn = grid.map(|count| count.min(MAX_DRAWN));
    let scale = [0, 1].map(|dim| (CANVAS / drawn[dim] as f64 - GAP) / room[dim] as f64);
    // To scale, unless a shard would be too thin to see.
    let cell = room.map(|size| (size as f64 * scale[0].min(scale[1])).clamp(26.0, 320.0));

    let mut rows = summary(placement, chip);
    if drawn[0] * drawn[1] < placement.shard_count() {
        rows.push(("shown", format!("the first {}x{} shards", drawn[0], drawn[1])));
    }
    let top = LINE * (rows.len() + 2) as f64 + GAP;
    let size = [0, 1].map(|dim| drawn[dim] as f64 * (cell[dim] + GAP));
    let (width, height) = (size[1].max(540.0) + 3.0 * GAP, top + size[0] + GAP);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" role=\"img\">\n<title>The shards of a layout</title>\n\
         <style>{STYLE}</style>\n<rect class=\"page\" width=\"100%\" height=\"100%\"/>\n"
    );
    for (line, (name, value)) in (1..).zip(&rows) {
        text(&mut svg, "dim", [LINE * f64::from(line), 2.0 * GAP], name);
        text(&mut svg, "", [LINE * f64::from(line), 90.0], value);
    }
    let legend = top - LINE;
    for (class, name, x) in [("data", "data", 2.0 * GAP), ("pad", "padding", 90.0)] {
        rectangle(&mut svg, class, [legend - 2.0, x], [12.0, 12.0]);
        text(&mut svg, "dim", [legend + 9.0, x + 17.0], name);
    }
    for place in (0..drawn[0]).flat_map(|y| (0..drawn[1]).map(move |x| [y, x])) {
        let corner =
            [0, 1].map(|dim| [top, 2.0 * GAP][dim] + place[dim] as f64 * (cell[dim] + GAP));
        let columns = extent[1].saturating_sub(place[1] * shard[1]).min(shard[1]);
        let filled = cell[1] * columns as f64 / room[1] as f64;
        rectangle(&mut svg, "pad", corner, cell);
        let first = place[0] * shard[0];
        for rows in rows_with_data(placement, first..extent[0].min(first + shard[0])) {
            let [top, high] =
                [rows.start - first, rows.len()].map(|rows| cell[0] * rows as f64 / room[0] as f64);
            rectangle(&mut svg, "data", [corner[0] + top, corner[1]], [high, filled]);
        }
        if placement.element.tile.is_some() {
            tile_lines(&mut svg, corner, cell, tiles);
        }
        rectangle(&mut svg, "edge", corner, cell);
        let first_byte = (place[0] * grid[1] + place[1]) * placement.shard_bytes();
        let label = match placement.address(chip, first_byte).0 {
            _ if placement.deal(chip).homes > placement.shard_count() => "interleaved".to_owned(),
            Home::Core(Core { y, x }) => format!("{y},{x}"),
            Home::Bank(bank) => format!("b{bank}"),
            Home::Host => "host".to_owned(),
        };
        text(&mut svg, "tag", [corner[0] + 12.0, corner[1] + 3.0], &label);
    }
    svg + "</svg>\n"
}

/// Rows between the matrices of a batch may be padding. Of very many rows, a sample decides.
fn rows_with_data(placement: &Placement, rows: Range<usize>) -> Vec<Range<usize>> {
    let mut index = vec![0; placement.shape.len()];
    let (mut point, mut runs) = (placement.collapse.point(&index), Vec::<Range<usize>>::new());
    // Odd, so that it does not keep step with the tiles.
    let (mut rest, step) = (point.clone(), rows.len().div_ceil(MAX_SAMPLED_ROWS) | 1);
    for row in rows.clone().step_by(step) {
        point.iter_mut().rev().skip(1).take(1).for_each(|entry| *entry = row);
        if placement.collapse.invert(&point, &mut index, &mut rest).is_some() {
            let start = runs.pop_if(|run| run.end == row).map_or(row, |run| run.start);
            runs.push(start..rows.end.min(row + step));
        }
    }
    runs
}

fn tile_lines(svg: &mut String, [y, x]: [f64; 2], [high, wide]: [f64; 2], tiles: [usize; 2]) {
    // Lines that lie too close would hide the data.
    let lines = |count: usize, size: f64| {
        let step = size / count as f64;
        (1..if step < 4.0 { 1 } else { count }).map(move |at| at as f64 * step)
    };
    let across = lines(tiles[0], high).map(|at| format!("M{x:.1} {:.1}h{wide:.1}", y + at));
    let down = lines(tiles[1], wide).map(|at| format!("M{:.1} {y:.1}v{high:.1}", x + at));
    let path: String = across.chain(down).collect();
    if !path.is_empty() {
        let _ = writeln!(svg, "<path class=\"tile\" d=\"{path}\"/>");
    }
}

fn rectangle(svg: &mut String, class: &str, [y, x]: [f64; 2], [height, width]: [f64; 2]) {
    let _ = writeln!(
        svg,
        "<rect class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"/>"
    );
}

/// `words` are our own, and hold no markup.
fn text(svg: &mut String, class: &str, [y, x]: [f64; 2], words: &str) {
    let _ = writeln!(svg, "<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{words}</text>");
}
