//! Which convolutions gain by Winograd's algorithm.

use crate::node::parts;
use tilewright_extensions::winograd::WinogradPlan;
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{DYNAMIC, Ir, Op};

const TAPS: i64 = 3;
/// With fewer channels or tiles than these, the transforms cost more than they save.
const LEAST_CHANNELS: i64 = 32;
const LEAST_TILES: i64 = 32;
/// A constant filter is transformed once. Then fewer tiles repay reading its larger form.
const LEAST_TILES_OF_CONSTANT: i64 = 16;
/// The share of the multiplications that may remain, with those of tiles that overhang the image.
const MOST_REMAINING: f64 = 0.6;

/// The side of a tile of the output, if `convolution` gains by the algorithm.
///
/// This is also what `transform.tw.winograd` does when it is given no `tile`, so stored scripts
/// depend on it.
pub fn usual_winograd_tile(ir: &Ir, convolution: Op, plan: &WinogradPlan) -> Option<i64> {
    let batch = Some(plan.outputs[0]).filter(|&batch| batch != DYNAMIC)?;
    tile_for_batch(ir, convolution, plan, batch)
}

/// What gains for one image gains for any number of them.
pub fn best_tile(ir: &Ir, convolution: Op, plan: &WinogradPlan) -> Option<i64> {
    tile_for_batch(ir, convolution, plan, plan.outputs[0].max(1))
}

fn tile_for_batch(ir: &Ir, convolution: Op, plan: &WinogradPlan, batch: i64) -> Option<i64> {
    let [_, height, width, channels] = plan.outputs;
    if channels.min(plan.input_channels) < LEAST_CHANNELS {
        return None;
    }
    let is_constant = constant_attr(ir, ir.operand(convolution, 1)).is_some();
    let least_tiles = if is_constant { LEAST_TILES_OF_CONSTANT } else { LEAST_TILES };
    let direct = (batch * height * width) as f64 * (TAPS * TAPS) as f64;
    let gains = |&tile: &i64| {
        let tiles = batch * parts(height, tile) * parts(width, tile);
        let remaining = tiles as f64 * (tile + TAPS - 1).pow(2) as f64;
        tiles >= least_tiles && remaining <= MOST_REMAINING * direct
    };
    let sides = if is_constant { &[4, 2][..] } else { &[4] };
    sides.iter().copied().find(gains)
}
