//! The three Winograd transforms. Each maps a tile `X` to `M X Mᵀ` for a fixed matrix `M`.
//!
//! A convolution along one axis only has tiles of height or width 1, and there `M` is left out.
//! The matrices are part of the ops' meaning, since programs may store the transformed values.

use tilewright_runtime::Element;

use crate::fault::{Result, fault};
use crate::view::{View, for_each_index};

/// Whole numbers over a common denominator.
#[derive(Clone, Copy)]
struct Matrix {
    rows: &'static [&'static [i8]],
    denominator: f64,
}

const UNIT: Matrix = Matrix { rows: &[&[1]], denominator: 1.0 };

/// F(m, r): `m` outputs of a filter with `r` taps.
pub(crate) struct Form {
    filter: Matrix,
    input: Matrix,
    output: Matrix,
}

#[rustfmt::skip]
const F_2_3: Form = Form {
    filter: Matrix { rows: &[&[-2, 0, 0], &[1, -1, 1], &[1, 1, 1], &[0, 0, 2]], denominator: 2.0 },
    input: Matrix {
        rows: &[&[-1, 0, 1, 0], &[0, -1, 1, 0], &[0, 1, 1, 0], &[0, -1, 0, 1]],
        denominator: 1.0,
    },
    output: Matrix { rows: &[&[1, 1, 1, 0], &[0, -1, 1, 1]], denominator: 1.0 },
};

#[rustfmt::skip]
const F_4_3: Form = Form {
    filter: Matrix {
        rows: &[&[12, 0, 0], &[-4, 4, -4], &[-4, -4, -4], &[1, -2, 4], &[1, 2, 4], &[0, 0, 12]],
        denominator: 12.0,
    },
    input: Matrix {
        rows: &[
            &[4, 0, -5, 0, 1, 0], &[0, 4, -4, -1, 1, 0], &[0, -4, -4, 1, 1, 0],
            &[0, 4, -2, -4, 2, 0], &[0, -4, -2, 4, 2, 0], &[0, 4, 0, -5, 0, 1],
        ],
        denominator: 16.0,
    },
    output: Matrix {
        rows: &[
            &[4, 8, 8, 4, 4, 0], &[0, -8, 8, -8, 8, 0],
            &[0, 8, 8, 16, 16, 0], &[0, -8, 8, -32, 32, 16],
        ],
        denominator: 1.0,
    },
};

#[rustfmt::skip]
const F_2_5: Form = Form {
    filter: Matrix {
        rows: &[
            &[60, 0, 0, 0, 0], &[10, -10, 10, -10, 10], &[-10, -10, -10, -10, -10],
            &[-16, 8, -4, 2, -1], &[1, 2, 4, 8, 16], &[0, 0, 0, 0, 60],
        ],
        denominator: 60.0,
    },
    input: Matrix {
        rows: &[
            &[2, 3, -4, -3, 2, 0], &[0, 2, 1, -5, 2, 0], &[0, -2, -5, -1, 2, 0],
            &[0, 4, -2, -4, 2, 0], &[0, -2, -4, 2, 4, 0], &[0, 2, 3, -4, -3, 2],
        ],
        denominator: 16.0,
    },
    output: Matrix { rows: &[&[8, 16, 16, 32, 16, 0], &[0, -16, 16, -16, 32, 8]], denominator: 1.0 },
};

/// The matrices for the height and the width of tiles that have the given extents.
fn per_axis(matrix: Matrix, extents: [usize; 2]) -> [Matrix; 2] {
    extents.map(|extent| if extent == 1 { UNIT } else { matrix })
}

/// One element of `left X rightᵀ`, where `tile` reads `X`.
fn transformed(
    [left, right]: [Matrix; 2],
    [row, column]: [i64; 2],
    tile: impl Fn(i64, i64) -> Result<f64>,
) -> Result<f64> {
    let (Some(&row), Some(&column)) =
        (left.rows.get(row as usize), right.rows.get(column as usize))
    else {
        return Err(fault!("the tile is larger than this Winograd form allows"));
    };
    let mut sum = 0.0;
    for (h, &down) in (0..).zip(row) {
        for (w, &across) in (0..).zip(column) {
            sum += f64::from(down) * f64::from(across) * tile(h, w)?;
        }
    }
    Ok(sum / (left.denominator * right.denominator))
}

fn number(view: &View, index: &[i64]) -> Result<f64> {
    Ok(view.element.decode(view.load(index)?))
}

fn require_float(element: Element) -> Result<()> {
    match element.is_float() {
        true => Ok(()),
        false => Err(fault!("a Winograd transform needs floats, not {element}")),
    }
}

impl Form {
    pub fn named(name: &str) -> Result<&'static Self> {
        match name {
            "F_2_3" => Ok(&F_2_3),
            "F_4_3" => Ok(&F_4_3),
            "F_2_5" => Ok(&F_2_5),
            _ => Err(fault!("the Winograd form `{name}` is not supported")),
        }
    }

    /// From `[f, h, w, c]` to `[tile row, tile column, c, f]`.
    pub fn transform_filter(&self, filter: &View, output: &View) -> Result<View> {
        require_float(output.element)?;
        let matrices = per_axis(self.filter, [filter.sizes[1], filter.sizes[2]]);
        View::generate(output.element, &output.sizes, |at| {
            let tile = |h, w| number(filter, &[at[3], h, w, at[2]]);
            Ok(output.element.encode(transformed(matrices, [at[0], at[1]], tile)?))
        })
    }

    /// From `[n, h, w, c]` to `[tile row, tile column, tile's h, tile's w, n, c]`.
    pub fn transform_input(&self, input: &View, output: &View) -> Result<View> {
        require_float(output.element)?;
        let matrices = per_axis(self.input, [output.sizes[0], output.sizes[1]]);
        let [down, across] = self.tile_steps([output.sizes[0], output.sizes[1]]);
        View::generate(output.element, &output.sizes, |at| {
            let tile = |h, w| number(input, &[at[4], at[2] * down + h, at[3] * across + w, at[5]]);
            Ok(output.element.encode(transformed(matrices, [at[0], at[1]], tile)?))
        })
    }

    /// From `[tile row, tile column, tile's h, tile's w, n, f]`, added to `[n, h, w, f]`.
    pub fn transform_output(&self, value: &View, output: View) -> Result<View> {
        require_float(output.element)?;
        let matrices = per_axis(self.output, [value.sizes[0], value.sizes[1]]);
        let [down, across] = self.tile_steps([value.sizes[0], value.sizes[1]]);
        let output = output.unshared()?;
        for_each_index(&output.sizes, |at| {
            let tile = |h, w| number(value, &[h, w, at[1] / down, at[2] / across, at[0], at[3]]);
            let term = transformed(matrices, [at[1] % down, at[2] % across], tile)?;
            output.store(at, output.element.encode(number(&output, at)? + term))
        })?;
        Ok(output)
    }

    /// How far apart the tiles of the given extents lie in the image.
    fn tile_steps(&self, extents: [usize; 2]) -> [i64; 2] {
        per_axis(self.output, extents).map(|matrix| matrix.rows.len() as i64)
    }
}
