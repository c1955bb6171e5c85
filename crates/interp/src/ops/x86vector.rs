//! The `x86vector` ops.

use tilewright_ir::Op;
use tilewright_ir::dialects::x86vector;
use tilewright_runtime::Element;

use super::result_type;
use crate::fault::Result;
use crate::machine::Machine;
use crate::view::View;

meanings! {
    x86vector::DotBf16 => |m, op| add_products(m, op.0, |sum, a, b| {
        let product = Element::BF16.decode(a) * Element::BF16.decode(b);
        Element::F32.encode(Element::F32.decode(sum) + product)
    }),
    x86vector::DotInt8 => |m, op| add_products(m, op.0, |sum, a, b| {
        let product = i64::from(a as i8) * i64::from(b as i8);
        Element::Int(32).wrap(sum.wrapping_add_signed(product))
    }),
    x86vector::DotHalves => dot_halves,
    x86vector::BroadcastFirst => |m, op| {
        let buffer = m.view(op.a(m.ir))?;
        let first = buffer.load(&vec![0; buffer.rank()])?;
        widened(buffer.element, &vec![first; lane_count(m, op.0)])
    },
    x86vector::LoadEven => |m, op| every_other(m, op.0, 0),
    x86vector::LoadOdd => |m, op| every_other(m, op.0, 1),
}

fn lane_count(m: &Machine, op: Op) -> usize {
    result_type(m, op).shape()[0] as usize
}

fn widened(element: Element, lanes: &[u64]) -> Result<View> {
    let wide: Vec<_> =
        lanes.iter().map(|&bits| Element::F32.encode(element.decode(bits))).collect();
    View::from_lanes(Element::F32, &[wide.len()], &wide)
}

/// Each lane takes its pairs from the last to the first, as the instructions do.
fn add_products(m: &Machine, op: Op, add_product: fn(u64, u64, u64) -> u64) -> Result<View> {
    let operand = |position| m.view(m.ir.operand(op, position));
    let (mut sums, a, b) = (operand(0)?.lanes()?, operand(1)?.lanes()?, operand(2)?.lanes()?);
    let per_lane = a.len() / sums.len();
    for at in (0..a.len()).rev() {
        sums[at / per_lane] = add_product(sums[at / per_lane], a[at], b[at]);
    }
    View::from_lanes(operand(0)?.element, &[sums.len()], &sums)
}

fn dot_halves(m: &mut Machine, op: x86vector::DotHalves) -> Result<View> {
    let (a, b) = (m.view(op.a(m.ir))?.lanes()?, m.view(op.b(m.ir))?.lanes()?);
    let product = |at: usize| f32::from_bits(a[at] as u32) * f32::from_bits(b[at] as u32);
    let total = |at: usize| (product(at) + product(at + 1)) + (product(at + 2) + product(at + 3));
    let halves = [0, 4].map(|first| [u64::from(total(first).to_bits()); 4]);
    View::from_lanes(Element::F32, &[a.len()], halves.as_flattened())
}

/// The buffer only gives an address, so its allocation is the limit.
fn every_other(m: &Machine, op: Op, first: usize) -> Result<View> {
    let buffer = m.view(m.ir.operand(op, 0))?;
    let run = buffer.with_layout(buffer.offset, vec![2 * lane_count(m, op)], vec![1]);
    run.check_readable()?;
    let picked: Vec<_> = run.lanes()?.into_iter().skip(first).step_by(2).collect();
    widened(buffer.element, &picked)
}
