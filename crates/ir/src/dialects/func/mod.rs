//! The `func` dialect: functions and calls.

pub(crate) mod syntax;
pub(crate) mod verify;

use crate::define::fields::*;
use crate::{Ir, Op, Type};

/// The inputs and results of a `func.func` or a `transform.named_sequence`.
pub fn signature(ir: &Ir, function: Op) -> (&'static [Type], &'static [Type]) {
    ir.attr(function, "function_type").and_then(|ty| ty.as_type()?.signature()).unwrap_or_default()
}

ops! {
    /// Calls a function by name.
    Call = "func.call" {
        operands { operands: Many(ANY) }
        attrs { callee: Symbol }
        options { arg_attrs: DictList, res_attrs: DictList }
        flags { no_inline }
        results { results: Many(ANY) }
        with {
            format: "$callee `(` $operands `)` attr-dict `:` functional-type($operands, results)",
            verify_references: verify::call,
        }
    }

    /// Calls a function value.
    CallIndirect = "func.call_indirect" {
        operands { callee: One(FUNCTION), callee_operands: Many(ANY) }
        options { arg_attrs: DictList, res_attrs: DictList }
        results { results: Many(ANY) }
        with {
            format: "$callee `(` $callee_operands `)` attr-dict `:` type($callee)",
            infer: |ir, new| ir.ty(new.operands[0]).signature().unwrap_or_default().1.to_vec(),
            verify: verify::call_indirect,
        }
    }

    /// A function as a value.
    Constant = "func.constant" {
        attrs { value: Symbol }
        results { result: One(ANY) }
        traits [Pure, ConstantLike]
        with {
            format: "attr-dict $value `:` type(results)",
            result_name: "f",
            verify_references: verify::constant,
        }
    }

    /// Defines a function, or declares one when it has no body.
    Func = "func.func" {
        attrs { sym_name: SymbolName, function_type: FunctionType }
        options { sym_visibility: Str, arg_attrs: DictList, res_attrs: DictList }
        flags { no_inline }
        regions { body: One }
        traits [IsolatedFromAbove, AffineScope, AllocationScope, DefinesSymbol]
        with { custom: &syntax::FUNCTION, default_dialect: "func", verify: verify::func }
    }

    /// Leaves the function with the given values.
    Return = "func.return" {
        operands { operands: Many(ANY) }
        traits [Pure, Terminator, InParent(&["func.func"])]
        with { format: "attr-dict ($operands^ `:` type($operands))?", verify: verify::returned }
    }
}
