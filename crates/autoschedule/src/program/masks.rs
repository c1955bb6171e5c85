//! Which attention gains by leaving out the columns that its mask shuts.

use rustc_hash::FxHashSet;
use tilewright_extensions::masked::{Mask, MaskedAttention, SHUT};
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{Attr, Ir, Value};

/// Under a causal mask, this many blocks do 56% of the work.
const BLOCKS: i64 = 8;
/// A smaller block spends too much on turning its keys.
const LEAST_BLOCK_ROWS: i64 = 64;

/// The rows of a block. `None` for few rows, and for a mask that may well shut nothing.
pub fn block_rows(ir: &Ir, attention: &MaskedAttention) -> Option<i64> {
    let [rows, columns] = attention.shape(ir);
    // With many more columns than rows, even the first row sees most of them.
    if rows < BLOCKS * LEAST_BLOCK_ROWS || !(1..=2 * rows).contains(&columns) {
        return None;
    }
    let constants = constants_behind(ir, attention)?;
    let shuts = matches!(attention.mask().1, Mask::Choice { .. })
        || constants.into_iter().any(has_shut_element);
    shuts.then_some((rows / BLOCKS).min(4 * LEAST_BLOCK_ROWS) / LEAST_BLOCK_ROWS * LEAST_BLOCK_ROWS)
}

/// The constants that the mask is computed from, unless it depends on an argument too.
fn constants_behind(ir: &Ir, attention: &MaskedAttention) -> Option<Vec<Attr>> {
    let (op, mask) = attention.mask();
    let inputs = mask.operands(ir, op).into_iter().map(|operand| ir.operand(op.0, operand));
    let mut pending: Vec<Value> = inputs.chain([mask.scalar()]).collect();
    let (mut seen, mut constants) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let is_element = ir.defining_op(value).is_none() && ir.is_defined_inside(value, op.0);
        if is_element || !seen.insert(value) {
            continue;
        }
        let producer = ir.defining_op(value)?;
        constants.extend(constant_attr(ir, value));
        pending.extend(ir.operands(producer));
        pending.extend(ir.captured_values(producer));
        constants.extend(
            ir.children(producer)
                .filter_map(|inner| constant_attr(ir, *ir.results(inner).first()?)),
        );
    }
    Some(constants)
}

/// Of a matrix, only the end of the first row is looked at.
fn has_shut_element(constant: Attr) -> bool {
    let end_of_row = |dense: &tilewright_ir::Dense| {
        dense.get(*dense.ty().shape().last().unwrap_or(&1) as usize - 1)
    };
    let scalar = constant
        .as_dense()
        .filter(|dense| dense.ty().element_count() > Some(0))
        .and_then(end_of_row);
    scalar.unwrap_or(constant).as_float().is_some_and(|number| number <= SHUT)
}
