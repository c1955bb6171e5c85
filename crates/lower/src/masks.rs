//! Masks that are a box at the origin, which is what tiling makes.

use tilewright_analysis::bounds::Bounds;
use tilewright_ir::dialects::vector;
use tilewright_ir::interfaces::constant_uniform;
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// How many leading positions of each dimension are set. A size may lie outside its extent.
pub fn sizes(ir: &Ir, mask: Value) -> Option<Vec<Mixed>> {
    let (op, shape) = (ir.defining_op(mask)?, ir.ty(mask).shape());
    let constants = |sizes: &[i64]| sizes.iter().map(|&size| Mixed::Const(size)).collect();
    if shape.is_empty() {
        None
    } else if ir.is::<vector::CreateMask>(op) {
        Some(emit::fold_all(ir, ir.operands(op)))
    } else if let Some(constant) = ir.view::<vector::ConstantMask>(op) {
        Some(constants(constant.mask_dim_sizes(ir)))
    } else if let Some(cast) = ir.view::<vector::ShapeCast>(op) {
        with_unit_dims(&sizes(ir, cast.source(ir))?, ir.ty(cast.source(ir)).shape(), shape)
    } else if constant_uniform(ir, mask)?.as_bool()? {
        Some(constants(shape))
    } else {
        Some(constants(&vec![0; shape.len()]))
    }
}

/// The sizes of a mask of shape `from` as one of shape `to`, if only full unit dimensions differ.
fn with_unit_dims(sizes: &[Mixed], from: &[i64], to: &[i64]) -> Option<Vec<Mixed>> {
    let mut kept = sizes
        .iter()
        .zip(from)
        .filter(|&(&size, &extent)| !(extent == 1 && is_full(&[size], &[1])))
        .peekable();
    let size = |&extent: &i64| match kept.next_if(|entry| *entry.1 == extent) {
        Some((&size, _)) => Some(size),
        None => (extent == 1).then_some(Mixed::Const(1)),
    };
    to.iter().map(size).collect::<Option<_>>().filter(|_| kept.peek().is_none())
}

pub fn is_full(sizes: &[Mixed], shape: &[i64]) -> bool {
    sizes.iter().zip(shape).all(|(size, &extent)| size.as_const() >= Some(extent))
}

/// `None` if every position is set.
pub fn create(rw: &mut Rewriter, sizes: &[Mixed], shape: &[i64]) -> Option<Value> {
    (!is_full(sizes, shape)).then(|| {
        let sizes = emit::values(rw, sizes);
        vector::CreateMask::build(rw, Type::vector(shape, Type::bool()), &sizes).result(rw)
    })
}

/// Gives masks the constant sizes that they are known to have. Accesses lose full masks, and
/// writes go with empty ones.
pub fn settle(rw: &mut Rewriter, root: Op) {
    let ops = rw.preorder(root);
    let (mut bounds, mut known) = (Bounds::new(rw), Vec::new());
    for &op in ops.iter().filter(|&&op| rw.is::<vector::CreateMask>(op)) {
        let extents = rw.ty(rw.result(op, 0)).shape();
        for (position, (&size, &extent)) in rw.operands(op).iter().zip(extents).enumerate() {
            let sum = bounds.of(size);
            let (least, most) =
                (bounds.lower(&sum).unwrap_or(0), bounds.upper(&sum).unwrap_or(extent));
            let settled = least.clamp(0, extent);
            if settled == most.clamp(0, extent) && emit::fold(rw, size) != Mixed::Const(settled) {
                known.push((op, position, settled));
            }
        }
    }
    for (op, position, size) in known {
        let size = emit::index(rw.before(op), size);
        rw.set_operand(op, position, size);
    }
    for op in ops {
        let is_write = rw.is::<vector::TransferWrite>(op);
        if (is_write || rw.is::<vector::TransferRead>(op))
            && let &[mask] = rw.operand_group(op, TRANSFER_MASK)
            && let Some(sizes) = sizes(rw, mask)
        {
            if is_full(&sizes, rw.ty(mask).shape()) {
                rw.set_operand_group(op, TRANSFER_MASK, &[]);
            } else if is_write && sizes.contains(&Mixed::Const(0)) {
                rw.erase(op);
            }
        }
    }
}

/// The operand group that holds the mask, in both kinds of transfer.
pub const TRANSFER_MASK: usize = 3;
