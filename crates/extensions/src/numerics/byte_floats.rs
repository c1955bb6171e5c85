//! The 8-bit floats are stored and converted, and nothing is computed in them. Some have no
//! infinity and one has no zero, so a sum or a maximum would have nothing to start from.

use tilewright_analysis::calls::reachable_functions;
use tilewright_ir::dialects::{affine, arith, func, linalg, memref, vector};
use tilewright_ir::{Diagnostic, Ir, Op, OpKind, Type, Value};

const CONVERSIONS: [OpKind; 11] = [
    arith::Constant::KIND,
    arith::Select::KIND,
    arith::Bitcast::KIND,
    arith::ExtF::KIND,
    arith::TruncF::KIND,
    arith::ScalingExtF::KIND,
    arith::ScalingTruncF::KIND,
    arith::SIToFP::KIND,
    arith::UIToFP::KIND,
    arith::FPToSI::KIND,
    arith::FPToUI::KIND,
];

/// The ops of other dialects that compute in the type of their result, with no body that shows it.
const COMBINING: [OpKind; 13] = [
    vector::Contraction::KIND,
    vector::OuterProduct::KIND,
    vector::FMA::KIND,
    vector::Reduction::KIND,
    vector::MultiDimReduction::KIND,
    vector::Scan::KIND,
    memref::AtomicRMW::KIND,
    affine::Parallel::KIND,
    linalg::Softmax::KIND,
    linalg::WinogradFilterTransform::KIND,
    linalg::WinogradInputTransform::KIND,
    linalg::WinogradOutputTransform::KIND,
    tilewright_ir::dialects::tw::Scale::KIND,
];

/// The one format that is nothing but an exponent, as a scale must be.
const SCALE: &str = "f8E8M0FNU";

/// Fails if `entry`, or a function that it calls, computes in an 8-bit float.
pub fn refuse_byte_arithmetic(ir: &Ir, module: Op, entry: Op) -> Result<(), Diagnostic> {
    let reached = reachable_functions(ir, module, entry);
    let is_reached = |&op: &Op| ir.is::<func::Func>(op) && reached.contains(&op);
    let functions = ir.preorder(module).into_iter().filter(is_reached);
    for op in functions.flat_map(|function| ir.preorder(function)) {
        if let Some(ty) = computed_in(ir, op) {
            let message = format!("`{}` on `{ty}` is not supported", ir.name(op));
            return Err(Diagnostic::error(ir.loc(op), message).help(
                "8-bit floats are only stored and converted: widen them with `arith.extf`, and narrow the result with `arith.truncf`",
            ));
        }
    }
    Ok(())
}

fn computed_in(ir: &Ir, op: Op) -> Option<Type> {
    let byte_float = |values: &[Value]| {
        let mut elements = values.iter().map(|&value| ir.ty(value).element());
        elements.find(|element| element.is_float() && element.bits() == Some(8))
    };
    let (kind, operands) = (ir.kind(op), ir.operands(op));
    if ir.is::<arith::ScalingExtF>(op) || ir.is::<arith::ScalingTruncF>(op) {
        return byte_float(&operands[1..]).filter(|scale| scale.to_string() != SCALE);
    }
    if COMBINING.contains(&kind) {
        return byte_float(if ir.results(op).is_empty() { operands } else { ir.results(op) });
    }
    let computes = matches!(kind.dialect(), "arith" | "math") && !CONVERSIONS.contains(&kind);
    if computes { byte_float(operands) } else { None }
}
