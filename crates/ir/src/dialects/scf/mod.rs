//! The `scf` dialect: structured loops and branches.

pub(crate) mod syntax;
pub(crate) mod verify;

use super::gpu::MappingList;
use crate::define::fields::*;

ops! {
    /// Decides whether an `scf.while` goes on, and passes values along.
    Condition = "scf.condition" {
        operands { condition: One(BOOL), args: Many(ANY) }
        traits [Pure, Terminator, InParent(&["scf.while"])]
        with { format: "`(` $condition `)` attr-dict ($args^ `:` type($args))?" }
    }

    /// Runs its region once.
    ExecuteRegion = "scf.execute_region" {
        flags { no_inline }
        results { results: Many(ANY) }
        regions { region: One }
        traits [RecursiveEffects]
        with { custom: &syntax::EXECUTE_REGION, verify: verify::execute_region }
    }

    /// A counted loop that carries values.
    For = "scf.for" {
        operands {
            lower_bound as "lowerBound": One(INT_OR_INDEX),
            upper_bound as "upperBound": One(INT_OR_INDEX), step: One(INT_OR_INDEX),
            init_args as "initArgs": Many(ANY),
        }
        flags { unsigned_cmp as "unsignedCmp" }
        results { results: Many(ANY) }
        regions { region: One }
        traits [
            RecursiveEffects, AllocationScope, SameType(&["lowerBound", "upperBound", "step"]),
            EndsWith("scf.yield"), OneBlock,
        ]
        with { custom: &syntax::FOR, verify: verify::counted }
    }

    /// Independent iterations that each write a part of shared tensors.
    Forall = "scf.forall" {
        operands {
            dynamic_lower_bound as "dynamicLowerBound": Many(INDEX),
            dynamic_upper_bound as "dynamicUpperBound": Many(INDEX),
            dynamic_step as "dynamicStep": Many(INDEX), outputs: Many(TENSOR),
        }
        attrs {
            static_lower_bound as "staticLowerBound": I64Array,
            static_upper_bound as "staticUpperBound": I64Array,
            static_step as "staticStep": I64Array,
        }
        options { mapping: MappingList }
        results { results: Many(ANY) }
        regions { region: One }
        traits [RecursiveEffects, AllocationScope, EndsWith("scf.forall.in_parallel"), OneBlock]
        with { custom: &syntax::FORALL, verify: verify::forall }
    }

    /// Ends an `scf.forall` and holds its writes.
    InParallel = "scf.forall.in_parallel" {
        regions { region: One }
        traits [Pure, Terminator, NoTerminator, GraphRegions, InParent(&["scf.forall"]), OneBlock]
        with { format: "$region attr-dict" }
    }

    /// Runs one of two regions.
    If = "scf.if" {
        operands { condition: One(BOOL) }
        results { results: Many(ANY) }
        regions { then_region as "thenRegion": One, else_region as "elseRegion": One }
        traits [RecursiveEffects, NoRegionArguments, EndsWith("scf.yield"), AtMostOneBlock]
        with { custom: &syntax::IF, verify: verify::branches }
    }

    /// Runs the region whose case equals an index.
    IndexSwitch = "scf.index_switch" {
        operands { arg: One(INDEX) }
        attrs { cases: I64Array }
        results { results: Many(ANY) }
        regions { default_region as "defaultRegion": One, case_regions as "caseRegions": Many }
        traits [RecursiveEffects, EndsWith("scf.yield"), OneBlock]
        with {
            format: "$arg attr-dict (`->` type($results)^)? custom<SwitchCases>($cases, \
                     $caseRegions) `\n` `` `default` $defaultRegion",
            verify: verify::index_switch,
        }
    }

    /// Independent iterations, with optional reductions.
    Parallel = "scf.parallel" {
        operands {
            lower_bound as "lowerBound": Many(INDEX), upper_bound as "upperBound": Many(INDEX),
            step: Many(INDEX), init_vals as "initVals": Many(ANY),
        }
        results { results: Many(ANY) }
        regions { region: One }
        traits [RecursiveEffects, AllocationScope, EndsWith("scf.reduce"), OneBlock]
        with { custom: &syntax::PARALLEL, verify: verify::parallel }
    }

    /// Ends an `scf.parallel` and says how its values combine.
    Reduce = "scf.reduce" {
        operands { operands: Many(ANY) }
        regions { reductions: Many }
        traits [RecursiveEffects, Terminator, InParent(&["scf.parallel"]), OneBlock]
        with {
            format: "(`(` $operands^ `:` type($operands) `)`)? $reductions attr-dict",
            verify: verify::reduce,
        }
    }

    /// Gives the combined value of a reduction.
    ReduceReturn = "scf.reduce.return" {
        operands { result: One(ANY) }
        traits [Pure, Terminator, InParent(&["scf.reduce"])]
        with { format: "$result attr-dict `:` type($result)" }
    }

    /// A loop with a computed condition.
    While = "scf.while" {
        operands { inits: Many(ANY) }
        results { results: Many(ANY) }
        regions { before: One, after: One }
        traits [RecursiveEffects, OneBlock]
        with { custom: &syntax::WHILE, verify: verify::conditional_loop }
    }

    /// Ends the region of an `scf` op.
    Yield = "scf.yield" {
        operands { results: Many(ANY) }
        traits [
            Pure, Terminator,
            InParent(&["scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while"]),
        ]
        with { format: "attr-dict ($results^ `:` type($results))?" }
    }
}
