//! What the `linalg` ops without a body must satisfy: packs, softmax and the Winograd transforms.

use super::{Softmax, WinogradFmr};
use crate::define::fields::AttrType;
use crate::interfaces::{Packing, extent_product, is_permutation, packed_shape, shapes_agree};
use crate::verify::Verdict;
use crate::verify::checks::{are_distinct_dims, mixed_list, same_types};
use crate::{DYNAMIC, Ir, Op, Type};

pub(super) fn pack(ir: &Ir, op: Op) -> Verdict {
    let tiles = mixed_list(ir, op, "static_inner_tiles", ir.kind(op).operands.len() - 1, None)?;
    let Some(Packing { plain, packed, tiled_dims, outer_order, padding, tiles: given }) =
        Packing::of(ir, op)
    else {
        return Ok(());
    };
    let (plain, packed) = (ir.ty(plain), ir.ty(packed));
    let known: Vec<_> = given
        .iter()
        .map(|&tile| crate::interfaces::fold_mixed(ir, tile).as_const().unwrap_or(DYNAMIC))
        .collect();
    ensure!(
        !known.contains(&0) && tiles.iter().all(|&tile| tile > 0 || tile == DYNAMIC),
        "invalid zero tile factor: each must be positive"
    );
    ensure!(are_distinct_dims(tiled_dims, plain.rank()), "invalid inner_dims_pos vector");
    ensure!(
        outer_order.is_empty()
            || (outer_order.len() == plain.rank() && is_permutation(outer_order)),
        "invalid outer_dims_perm vector: outer_dims_perm must be a permutation or empty"
    );
    ensure!(
        tiles.len() == tiled_dims.len(),
        "tiling factors must equal the number of dimensions to tile"
    );
    ensure!(
        packed.rank() == plain.rank() + tiles.len(),
        "packed rank != (unpacked rank + num tiling factors), got {} != {}",
        packed.rank(),
        plain.rank() + tiles.len()
    );
    ensure!(
        packed.shape()[plain.rank()..] == *tiles,
        "mismatch in inner tile sizes specified and shaped of tiled dimension in the packed type"
    );
    let expected = packed_shape(plain.shape(), tiled_dims, tiles, outer_order);
    ensure!(
        shapes_agree(&expected, packed.shape()),
        "expected '{}' for the packed domain value, got '{packed}'",
        packed.with_shape(&expected)
    );
    if let Some(padding) = padding {
        return same_types(ir, "padding_value", &[padding], &[plain.element()]);
    }
    let is_partial = |(&dim, &tile): (&i64, &i64)| {
        let (extent, at) = (
            plain.shape()[dim as usize],
            outer_order.iter().position(|&outer| outer == dim).unwrap_or(dim as usize),
        );
        let divisor = if tile == DYNAMIC { packed.shape()[at] } else { tile };
        extent != DYNAMIC && divisor > 0 && extent % divisor != 0
    };
    let needs_padding = ir.is::<super::Pack>(op) && tiled_dims.iter().zip(&known).any(is_partial);
    ensure!(
        !needs_padding,
        "invalid tile factor or output size provided. Only full tiles are supported when padding_value is not set"
    );
    Ok(())
}

fn gives_output(ir: &Ir, op: Op) -> Verdict {
    let output = ir.ty(ir.operand(op, 1));
    same_types(
        ir,
        "the result and the output",
        ir.results(op),
        output.is_tensor().then_some(output).as_slice(),
    )
}

pub(super) fn softmax(ir: &Ir, op: Op) -> Verdict {
    let (input, output) = (ir.ty(Softmax(op).input(ir)), ir.ty(Softmax(op).output(ir)));
    ensure!(
        !input.is_unranked()
            && !output.is_unranked()
            && !output.is_vector()
            && shapes_agree(input.shape(), output.shape()),
        "incompatible output shape"
    );
    ensure!(
        (0..input.rank() as i64).contains(&Softmax(op).dimension(ir)),
        "incorrect dimension specified"
    );
    gives_output(ir, op)
}

type Shapes = [&'static [i64]; 2];

/// The shapes of the input and the output, which have these ranks, and `(m, r)`.
fn winograd_shapes(
    ir: &Ir,
    op: Op,
    ranks: [usize; 2],
) -> Result<(Shapes, (i64, i64)), crate::Diagnostic> {
    let types: [Type; 2] = [0, 1].map(|at| ir.ty(ir.operand(op, at)));
    ensure!(
        types.map(Type::rank) == ranks,
        "expects operands of rank {} and {}",
        ranks[0],
        ranks[1]
    );
    gives_output(ir, op)?;
    Ok((
        types.map(Type::shape),
        ir.attr(op, "fmr").and_then(WinogradFmr::decode).map_or((1, 1), WinogradFmr::sizes),
    ))
}

fn has_output_shape(found: &[i64], expected: &[i64]) -> Verdict {
    ensure!(
        shapes_agree(found, expected),
        "the output shape is not expected: it should be {expected:?}"
    );
    Ok(())
}

pub(super) fn winograd_filter_transform(ir: &Ir, op: Op) -> Verdict {
    let ([filter, output], (m, r)) = winograd_shapes(ir, op, [4, 4])?;
    ensure!(filter[1] == r || filter[1] == 1, "expect filter height either equals to r or 1");
    ensure!(filter[2] == r || filter[2] == 1, "expect filter width either equals to r or 1");
    ensure!(filter[1] == r || filter[2] == r, "expect either filter height or width equals to r");
    let tile = |taps| if taps == r { m + r - 1 } else { 1 };
    has_output_shape(output, &[tile(filter[1]), tile(filter[2]), filter[3], filter[0]])
}

pub(super) fn winograd_input_transform(ir: &Ir, op: Op) -> Verdict {
    let ([input, output], (m, r)) = winograd_shapes(ir, op, [4, 6])?;
    let [rows, columns] = [0, 1].map(|side| match input[side + 1] {
        DYNAMIC => (m + r - 1, DYNAMIC),
        extent if output[side] == 1 => (1, extent),
        extent => (m + r - 1, (extent - (r - 1)) / m),
    });
    has_output_shape(output, &[rows.0, columns.0, rows.1, columns.1, input[0], input[3]])
}

pub(super) fn winograd_output_transform(ir: &Ir, op: Op) -> Verdict {
    let ([value, output], (m, r)) = winograd_shapes(ir, op, [6, 4])?;
    let mut expected = [value[4], DYNAMIC, DYNAMIC, value[5]];
    for (side, what) in
        ["height", "width"].into_iter().enumerate().filter(|(side, _)| value[*side] != DYNAMIC)
    {
        ensure!(
            value[side] == 1 || value[side] == m + r - 1,
            "expect input {what} equals to input tile size"
        );
        expected[side + 1] = extent_product(if value[side] == 1 { 1 } else { m }, value[side + 2]);
    }
    has_output_shape(output, &expected)
}
