//! The `cf` dialect: branches between blocks.

mod verify;

use crate::define::fields::*;
use crate::{Block, Ir, Value};

impl Switch {
    /// The value, the target and the operands of each case but the default.
    pub fn cases(self, ir: &Ir) -> Vec<(i64, Block, &[Value])> {
        let mut rest = self.case_operands(ir);
        let passed = self
            .case_operand_segments(ir)
            .iter()
            .map(|&length| rest.split_off(..length as usize).unwrap_or_default());
        let targets =
            self.case_values(ir).unwrap_or_default().into_iter().zip(self.case_destinations(ir));
        targets.zip(passed).map(|((value, &block), passed)| (value, block, passed)).collect()
    }
}

ops! {
    /// Stops with a message unless a condition holds.
    Assert = "cf.assert" {
        operands { arg: One(BOOL) }
        attrs { msg: Str }
        with { format: "$arg `,` $msg attr-dict" }
    }

    /// Jumps to a block.
    Br = "cf.br" {
        operands { dest_operands as "destOperands": Many(ANY) }
        successors { dest: One }
        traits [Pure, Terminator]
        with {
            format: "$dest (`(` $destOperands^ `:` type($destOperands) `)`)? attr-dict",
            verify: verify::br,
        }
    }

    /// Jumps to one of two blocks.
    CondBr = "cf.cond_br" {
        operands {
            condition: One(BOOL), true_dest_operands as "trueDestOperands": Many(ANY),
            false_dest_operands as "falseDestOperands": Many(ANY),
        }
        options { branch_weights: I32Array }
        successors { true_dest as "trueDest": One, false_dest as "falseDest": One }
        traits [Pure, Terminator]
        with {
            format: "$condition (`weights` `(` $branch_weights^ `)`)? `,` $trueDest (`(` \
                     $trueDestOperands^ `:` type($trueDestOperands) `)`)? `,` $falseDest (`(` \
                     $falseDestOperands^ `:` type($falseDestOperands) `)`)? attr-dict",
            verify: verify::cond_br,
        }
    }

    /// Jumps to the block whose case equals an integer.
    Switch = "cf.switch" {
        operands {
            flag: One(INTEGER), default_operands as "defaultOperands": Many(ANY),
            case_operands as "caseOperands": Many(ANY),
        }
        attrs { case_operand_segments: I32Array }
        options { case_values: IntElements }
        successors {
            default_destination as "defaultDestination": One,
            case_destinations as "caseDestinations": Many,
        }
        traits [Pure, Terminator]
        with {
            format: "$flag `:` type($flag) `,` `[` `\n` custom<SwitchOpCases>($flag, \
                     $defaultOperands, $caseOperands, $case_values, $case_operand_segments) `]` \
                     attr-dict",
            verify: verify::switch,
        }
    }
}
