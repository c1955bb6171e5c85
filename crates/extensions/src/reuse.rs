//! Lets a producer write straight into the tensor that its elementwise consumer overwrites.
//!
//!   t = matmul(outs empty); r = map(ins t, outs d)   =>   t = matmul(outs d); r = map(outs t)

use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{Ir, Op, Rewriter, Use, Value};

/// The use of a `tensor.empty` that `value` is an update of.
fn blank_behind(ir: &Ir, value: Value) -> Option<Use> {
    let init = |&value: &Value| {
        Some(Use { op: ir.defining_op(value)?, operand: interfaces::tied_init(ir, value)? })
    };
    let first =
        std::iter::successors(init(&value), |found| init(&ir.operand(found.op, found.operand)))
            .last()?;
    ir.defined_by::<tensor::Empty>(ir.operand(first.op, first.operand)).map(|_| first)
}

/// Returns whether anything within `root` changed.
pub fn reuse_destinations(rw: &mut Rewriter, root: Op) -> bool {
    let mut changed = false;
    for op in rw.postorder(root) {
        let Some(generic) = rw.view::<linalg::Generic>(op).map(|op| Structured(op.0)) else {
            continue;
        };
        let (maps, inputs) = (generic.maps(rw), generic.inputs(rw).len());
        for input in 0..inputs {
            let (value, arguments) =
                (rw.operand(op, input), rw.arguments(generic.body(rw)).to_vec());
            let Some(blank) = blank_behind(rw, value).filter(|_| maps[input].is_permutation())
            else {
                continue;
            };
            let fits = |&init: &usize| {
                let destination = rw.operand(op, init);
                !rw.is_used(arguments[init])
                    && maps[init] == maps[input]
                    && rw.ty(destination) == rw.ty(value)
                    && rw.is_visible_at(destination, blank.op)
            };
            let Some(init) = (inputs..maps.len()).find(fits) else { continue };
            let empty = rw.operand(blank.op, blank.operand);
            rw.set_operand(blank.op, blank.operand, rw.operand(op, init));
            rw.set_operand(op, init, value);
            rw.set_operand(op, input, empty);
            rw.replace_uses(arguments[input], arguments[init]);
            changed = true;
        }
    }
    changed
}
