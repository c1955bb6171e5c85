//! The `affine` dialect: index arithmetic, loops and accesses given by affine maps.

mod syntax;
mod verify;

use crate::define::fields::*;

ops! {
    /// Evaluates a map of one result.
    Apply = "affine.apply" {
        operands { map_operands as "mapOperands": Many(INDEX) }
        attrs { map: Map }
        results { result: One(INDEX) }
        traits [Pure]
        with { custom: &syntax::APPLY, verify: verify::apply }
    }

    /// Splits an index into mixed-radix digits.
    DelinearizeIndex = "affine.delinearize_index" {
        operands { linear_index: One(INDEX), dynamic_basis: Many(INDEX) }
        attrs { static_basis: I64Array }
        results { multi_index: Many(INDEX) }
        traits [Pure]
        with {
            format: "$linear_index `into` custom<ParenIndexList>($dynamic_basis, $static_basis) \
                     attr-dict `:` type($multi_index)",
            verify: verify::basis,
        }
    }

    /// Starts a copy at affine indices, which `affine.dma_wait` awaits.
    DmaStart = "affine.dma_start" {
        operands { operands: Many(ANY) }
        with { custom: &syntax::DMA, verify: verify::dma }
    }

    /// Awaits an `affine.dma_start`.
    DmaWait = "affine.dma_wait" {
        operands { operands: Many(ANY) }
        with { custom: &syntax::DMA, verify: verify::dma }
    }

    /// A loop with affine bounds and a constant step.
    For = "affine.for" {
        operands {
            lower_bound_operands as "lowerBoundOperands": Many(INDEX),
            upper_bound_operands as "upperBoundOperands": Many(INDEX), inits: Many(ANY),
        }
        attrs {
            lower_bound_map as "lowerBoundMap": Map, upper_bound_map as "upperBoundMap": Map,
            step: IndexAttr,
        }
        results { results: Many(ANY) }
        regions { region: One }
        traits [RecursiveEffects, AllocationScope, EndsWith("affine.yield"), OneBlock]
        with { custom: &syntax::FOR, verify: verify::counted }
    }

    /// Branches on whether a point is in an integer set.
    If = "affine.if" {
        operands { operands: Many(ANY) }
        attrs { condition: Set }
        results { results: Many(ANY) }
        regions { then_region as "thenRegion": One, else_region as "elseRegion": One }
        traits [RecursiveEffects, NoRegionArguments, EndsWith("affine.yield"), AtMostOneBlock]
        with { custom: &syntax::IF, verify: verify::branch }
    }

    /// Joins mixed-radix digits into one index.
    LinearizeIndex = "affine.linearize_index" {
        operands { multi_index: Many(INDEX), dynamic_basis: Many(INDEX) }
        attrs { static_basis: I64Array }
        flags { disjoint }
        results { linear_index: One(INDEX) }
        traits [Pure]
        with {
            format: "(`disjoint` $disjoint^)? ` ` `[` $multi_index `]` `by` \
                     custom<ParenIndexList>($dynamic_basis, $static_basis) attr-dict `:` \
                     type($linear_index)",
            verify: verify::basis,
        }
    }

    /// Reads an element at affine indices.
    Load = "affine.load" {
        operands { memref: One(MEMREF), indices: Many(INDEX) }
        attrs { map: Map }
        results { result: One(ANY) }
        traits [ReadsMemory, ElementOf("result", "memref")]
        with { custom: &syntax::ACCESS, verify: verify::access }
    }

    /// The largest result of a map.
    Max = "affine.max" {
        operands { operands: Many(INDEX) }
        attrs { map: Map }
        results { result: One(INDEX) }
        traits [Pure]
        with { custom: &syntax::APPLY, verify: verify::extreme }
    }

    /// The smallest result of a map.
    Min = "affine.min" {
        operands { operands: Many(INDEX) }
        attrs { map: Map }
        results { result: One(INDEX) }
        traits [Pure]
        with { custom: &syntax::APPLY, verify: verify::extreme }
    }

    /// A nest of independent iterations with affine bounds.
    Parallel = "affine.parallel" {
        operands { map_operands as "mapOperands": Many(INDEX) }
        attrs {
            reductions: IntList, lower_bounds_map as "lowerBoundsMap": Map,
            lower_bounds_groups as "lowerBoundsGroups": IntElements,
            upper_bounds_map as "upperBoundsMap": Map,
            upper_bounds_groups as "upperBoundsGroups": IntElements, steps: IntList,
        }
        results { results: Many(ANY) }
        regions { region: One }
        traits [RecursiveEffects, AllocationScope, EndsWith("affine.yield"), OneBlock]
        with { custom: &syntax::PARALLEL, verify: verify::parallel }
    }

    /// Hints that an element at affine indices is needed soon.
    Prefetch = "affine.prefetch" {
        operands { memref: One(MEMREF), indices: Many(INDEX) }
        attrs {
            is_write as "isWrite": Bool, locality_hint as "localityHint": I32,
            is_data_cache as "isDataCache": Bool, map: Map,
        }
        with { custom: &syntax::ACCESS, verify: verify::access }
    }

    /// Writes an element at affine indices.
    Store = "affine.store" {
        operands { value: One(ANY), memref: One(MEMREF), indices: Many(INDEX) }
        attrs { map: Map }
        traits [ElementOf("value", "memref")]
        with { custom: &syntax::ACCESS, verify: verify::access }
    }

    /// Reads a vector at affine indices.
    VectorLoad = "affine.vector_load" {
        operands { memref: One(MEMREF), indices: Many(INDEX) }
        attrs { map: Map }
        results { result: One(VECTOR_1D_UP) }
        traits [ReadsMemory, SameElement(&["memref", "result"])]
        with { custom: &syntax::ACCESS, verify: verify::access }
    }

    /// Writes a vector at affine indices.
    VectorStore = "affine.vector_store" {
        operands { value: One(VECTOR_1D_UP), memref: One(MEMREF), indices: Many(INDEX) }
        attrs { map: Map }
        traits [SameElement(&["value", "memref"])]
        with { custom: &syntax::ACCESS, verify: verify::access }
    }

    /// Ends the body of an affine op.
    Yield = "affine.yield" {
        operands { operands: Many(ANY) }
        traits [Pure, Terminator, InParent(&["affine.for", "affine.if", "affine.parallel"])]
        with { format: "attr-dict ($operands^ `:` type($operands))?" }
    }
}
