//! The verifier. What it accepts, everything after it may assume:
//!
//! - Each op has the operands, results, attributes, regions and successors of its row, with the
//!   row's types and traits (`structure`).
//! - Each op passes its row's hook, and so do its references to symbols.
//! - Each block ends in a terminator, and each use is dominated by its definition (`dominance`).
//!
//! The checks run in that order over the whole program, so each relies on those before it.

/// Fails a check with a message, which the verifier prefixes with the op's name.
macro_rules! fault {
    ($($message:tt)+) => {
        $crate::Diagnostic::error($crate::Loc::UNKNOWN, format!($($message)+))
    };
}

macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(fault!($($message)+));
        }
    };
}

pub(crate) mod checks;
mod dominance;
mod structure;
mod types;

pub(crate) use structure::fields;

use crate::interfaces::SymbolTables;
use crate::{Diagnostic, Ir, Loc, Op};

pub(crate) type Verdict = Result<(), Diagnostic>;

/// Checks `root` and all that it holds, and reports the first fault.
pub fn verify(ir: &Ir, root: Op) -> Verdict {
    let ops = ir.preorder(root);
    let each = |check: &mut dyn FnMut(Op) -> Verdict| {
        ops.iter().try_for_each(|&op| check(op).map_err(|fault| blame(ir, op, fault)))
    };
    each(&mut |op| fields(ir, op).and_then(|()| structure::traits(ir, op)))?;
    each(&mut |op| ir.kind(op).hooks.verify.map_or(Ok(()), |hook| hook(ir, op)))?;
    let mut symbols = SymbolTables::default();
    each(&mut |op| {
        ir.kind(op).hooks.verify_references.map_or(Ok(()), |hook| hook(ir, op, &mut symbols))
    })?;
    each(&mut |op| structure::extensions(ir, op, &mut symbols))?;
    let mut dominance = dominance::Dominance::default();
    each(&mut |op| dominance.check_operands(ir, op))
}

/// Checks only that `op` has the operands, results and attributes of its row, which its view needs.
pub fn verify_fields(ir: &Ir, op: Op) -> Verdict {
    fields(ir, op).map_err(|fault| blame(ir, op, fault))
}

/// Places a fault that has no place of its own at `op`.
pub(crate) fn blame(ir: &Ir, op: Op, fault: Diagnostic) -> Diagnostic {
    if fault.loc != Loc::UNKNOWN {
        return fault;
    }
    Diagnostic {
        loc: ir.loc(op),
        message: format!("'{}' op {}", ir.name(op), fault.message),
        ..fault
    }
}
