//! What the `bufferization` ops must satisfy beyond their rows.

use super::{AllocTensor, Dealloc, MaterializeInDestination};
use crate::verify::Verdict;
use crate::verify::checks::{self, may_match, same_types};
use crate::{Attr, AttrKind, Ir, Op, Trait};

pub(super) fn alloc_tensor(ir: &Ir, op: Op) -> Verdict {
    let Some(original) = AllocTensor(op).copy(ir) else {
        ensure!(!ir.ty(ir.result(op, 0)).is_unranked(), "expects a ranked result");
        return checks::dynamic_sizes(ir, op, 0);
    };
    ensure!(
        AllocTensor(op).dynamic_sizes(ir).is_empty(),
        "dynamic sizes not needed when copying a tensor"
    );
    same_types(ir, "`copy` and the result", ir.results(op), &[ir.ty(original)])
}

/// `to_tensor`, `to_buffer` and `clone`.
pub(super) fn same_contents(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)));
    let agree = if ir.is::<super::Clone>(op) {
        may_match(from, to)
    } else {
        (from.is_unranked(), from.shape()) == (to.is_unranked(), to.shape())
    };
    ensure!(
        agree && from.element() == to.element(),
        "requires the same shape and element type for '{from}' and '{to}'"
    );
    Ok(())
}

pub(super) fn dealloc(ir: &Ir, op: Op) -> Verdict {
    let this = Dealloc(op);
    ensure!(
        this.memrefs(ir).len() == this.conditions(ir).len(),
        "must have the same number of conditions as memrefs to deallocate"
    );
    ensure!(
        this.retained(ir).len() == ir.results(op).len(),
        "must have the same number of updated conditions (results) as retained operands"
    );
    Ok(())
}

pub(super) fn materialize_in_destination(ir: &Ir, op: Op) -> Verdict {
    let this = MaterializeInDestination(op);
    let (source, destination) = (ir.ty(this.source(ir)), ir.ty(this.dest(ir)));
    ensure!(!destination.is_vector(), "'dest' must be a tensor or a memref");
    same_types(
        ir,
        "the result and a tensor 'dest'",
        ir.results(op),
        destination.is_tensor().then_some(destination).as_slice(),
    )?;
    ensure!(
        !this.restrict(ir) || destination.is_memref(),
        "'restrict' is valid only for memref destinations"
    );
    ensure!(
        this.writable(ir) == destination.is_memref(),
        "'writable' must be specified if and only if the destination is of memref type"
    );
    ensure!(
        source.is_unranked() == destination.is_unranked() && may_match(source, destination),
        "source/destination shapes are incompatible"
    );
    Ok(())
}

/// An attribute of `op` whose name starts with `bufferization.`.
pub(crate) fn dialect_attribute(ir: &Ir, op: Op, name: &str) -> Verdict {
    ensure!(
        name == "bufferization.manual_deallocation",
        "attribute '{name}' not supported as an op attribute by the bufferization dialect"
    );
    ensure!(
        ir.has_trait(op, Trait::Allocates)
            || ["memref.dealloc", "memref.realloc"].contains(&ir.name(op)),
        "attribute '{name}' can be used only on ops that have an allocation and/or free side effect"
    );
    Ok(())
}

/// An attribute of an argument of `function` whose name starts with `bufferization.`.
pub(crate) fn argument_attribute(ir: &Ir, function: Op, name: &str, value: Attr) -> Verdict {
    let (fits, expected) = match name {
        "bufferization.writable" => {
            ensure!(
                ir.entry_block(ir.regions(function)[0]).is_some(),
                "'{name}' is invalid on external functions"
            );
            (value.as_bool().is_some(), "a boolean attribute")
        }
        "bufferization.access" => (
            matches!(value.as_str(), Some("none" | "read" | "write" | "read-write")),
            "one of \"none\", \"read\", \"write\" and \"read-write\"",
        ),
        "bufferization.buffer_layout" => (
            matches!(value.kind(), AttrKind::Map(_) | AttrKind::Strided { .. }),
            "a memref layout attribute",
        ),
        _ => {
            return Err(fault!(
                "attribute '{name}' not supported as a region arg attribute by the bufferization dialect"
            ));
        }
    };
    ensure!(fits, "'{name}' is expected to be {expected}");
    Ok(())
}
