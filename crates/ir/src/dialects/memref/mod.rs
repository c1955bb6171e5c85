//! The `memref` dialect: buffers, views of them, loads and stores.

pub(crate) mod syntax;
pub(crate) mod verify;

use crate::define::fields::*;
use crate::verify::checks;

enums! {
    /// How an atomic update or an `affine.parallel` combines values.
    AtomicKind: Integer(64) {
        AddF "addf" = 0,
        AddI "addi" = 1,
        AndI "andi" = 2,
        Assign "assign" = 3,
        MaximumF "maximumf" = 4,
        MaxNumF "maxnumf" = 5,
        MaxS "maxs" = 6,
        MaxU "maxu" = 7,
        MinimumF "minimumf" = 8,
        MinNumF "minnumf" = 9,
        MinS "mins" = 10,
        MinU "minu" = 11,
        MulF "mulf" = 12,
        MulI "muli" = 13,
        OrI "ori" = 14,
        XOrI "xori" = 15,
    }

}

ops! {
    /// Allocates a buffer on the heap.
    Alloc = "memref.alloc" {
        operands {
            dynamic_sizes as "dynamicSizes": Many(INDEX),
            symbol_operands as "symbolOperands": Many(INDEX),
        }
        options { alignment: Alignment }
        results { memref: One(MEMREF) }
        traits [Allocates]
        with {
            format: "`(`$dynamicSizes`)` (`` `[` $symbolOperands^ `]`)? attr-dict `:` \
                     type($memref)",
            result_name: "alloc",
            verify: verify::alloc,
        }
    }

    /// Allocates a buffer that lives until its scope ends.
    Alloca = "memref.alloca" {
        operands {
            dynamic_sizes as "dynamicSizes": Many(INDEX),
            symbol_operands as "symbolOperands": Many(INDEX),
        }
        options { alignment: Alignment }
        results { memref: One(MEMREF) }
        traits [Allocates]
        with {
            format: "`(`$dynamicSizes`)` (`` `[` $symbolOperands^ `]`)? attr-dict `:` \
                     type($memref)",
            result_name: "alloca",
            verify: verify::alloca,
        }
    }

    /// Bounds the life of the `memref.alloca` buffers inside.
    AllocaScope = "memref.alloca_scope" {
        results { results: Many(ANY) }
        regions { body_region as "bodyRegion": One }
        traits [
            RecursiveEffects, NoRegionArguments, AllocationScope,
            EndsWith("memref.alloca_scope.return"), OneBlock,
        ]
        with { custom: &super::scf::syntax::SCOPE, verify: checks::yields_results }
    }

    /// Ends a `memref.alloca_scope`.
    AllocaScopeReturn = "memref.alloca_scope.return" {
        operands { results: Many(ANY) }
        traits [Pure, Terminator, InParent(&["memref.alloca_scope"])]
        with { format: "attr-dict ($results^ `:` type($results))?" }
    }

    /// The same buffer, promised to be aligned.
    AssumeAlignment = "memref.assume_alignment" {
        operands { memref: One(MEMREF) }
        attrs { alignment: I32 }
        results { result: One(MEMREF) }
        traits [Pure, SameType(&["memref", "result"])]
        with {
            format: "$memref `,` $alignment attr-dict `:` type($memref)",
            result_name: "assume_align",
            verify: verify::assume_alignment,
        }
    }

    /// Combines a value into an element atomically.
    AtomicRMW = "memref.atomic_rmw" {
        operands { value: One(INT_OR_FLOAT), memref: One(MEMREF), indices: Many(INDEX) }
        attrs { kind: AtomicKind }
        results { result: One(INT_OR_FLOAT) }
        traits [
            SameType(&["value", "result"]), ElementOf("value", "memref"),
            Indexes("indices", "memref"),
        ]
        with {
            format: "$kind $value `,` $memref `[` $indices `]` attr-dict `:` `(` type($value) `,` \
                     type($memref) `)` `->` type($result)",
            verify: verify::atomic_rmw,
        }
    }

    /// Gives the new value of a `memref.generic_atomic_rmw`.
    AtomicYield = "memref.atomic_yield" {
        operands { result: One(ANY) }
        traits [Pure, Terminator, InParent(&["memref.generic_atomic_rmw"])]
        with { format: "$result attr-dict `:` type($result)" }
    }

    /// Adds or forgets static shape and layout information.
    Cast = "memref.cast" {
        operands { source: One(ANY_MEMREF) }
        results { dest: One(ANY_MEMREF) }
        traits [Pure, SameElement(&["source", "dest"])]
        with {
            format: "$source attr-dict `:` type($source) `to` type($dest)",
            result_name: "cast",
            verify: verify::cast,
        }
    }

    /// A view that merges groups of adjacent dimensions.
    CollapseShape = "memref.collapse_shape" {
        operands { src: One(STRIDED_MEMREF) }
        attrs { reassociation: Reassociation }
        results { result: One(STRIDED_MEMREF) }
        traits [Pure, SameElement(&["src", "result"])]
        with {
            format: "$src $reassociation attr-dict `:` type($src) `into` type($result)",
            result_name: "collapse_shape",
            verify: verify::collapse_shape,
        }
    }

    /// Copies all elements to a buffer of the same shape.
    Copy = "memref.copy" {
        operands { source: One(ANY_MEMREF), target: One(ANY_MEMREF) }
        traits [SameElement(&["source", "target"])]
        with {
            format: "$source `,` $target attr-dict `:` type($source) `to` type($target)",
            verify: verify::copy,
        }
    }

    /// Frees a buffer from `memref.alloc`.
    Dealloc = "memref.dealloc" {
        operands { memref: One(ANY_MEMREF) }
        with { format: "$memref attr-dict `:` type($memref)" }
    }

    /// The size of a dimension.
    Dim = "memref.dim" {
        operands { source: One(ANY_MEMREF), index: One(INDEX) }
        results { result: One(INDEX) }
        traits [Pure, MayTrap]
        with {
            format: "attr-dict $source `,` $index `:` type($source)",
            result_name: "dim",
            verify: checks::has_dimensions,
        }
    }

    /// The same buffers, promised not to overlap.
    DistinctObjects = "memref.distinct_objects" {
        operands { operands: Many(MEMREF) }
        results { results: Many(MEMREF) }
        traits [Pure]
        with {
            format: "$operands attr-dict `:` type($operands)",
            infer: |ir, new| ir.types(&new.operands),
            verify: verify::distinct_objects,
        }
    }

    /// Starts a copy that `memref.dma_wait` awaits.
    DmaStart = "memref.dma_start" {
        operands { operands: Many(ANY) }
        with { custom: &syntax::DMA_START, verify: verify::dma_start }
    }

    /// Awaits a `memref.dma_start`.
    DmaWait = "memref.dma_wait" {
        operands {
            tag_memref as "tagMemRef": One(MEMREF), tag_indices as "tagIndices": Many(INDEX),
            num_elements as "numElements": One(INDEX),
        }
        traits [Indexes("tagIndices", "tagMemRef")]
        with {
            format: "$tagMemRef `[` $tagIndices `]` `,` $numElements attr-dict `:` \
                     type($tagMemRef)",
        }
    }

    /// A view that splits dimensions into groups.
    ExpandShape = "memref.expand_shape" {
        operands { src: One(STRIDED_MEMREF), output_shape: Many(INDEX) }
        attrs { reassociation: Reassociation, static_output_shape: I64Array }
        results { result: One(STRIDED_MEMREF) }
        traits [Pure, SameElement(&["src", "result"])]
        with {
            format: "$src $reassociation `output_shape` custom<DynamicIndexList>($output_shape, \
                     $static_output_shape) attr-dict `:` type($src) `into` type($result)",
            result_name: "expand_shape",
            verify: verify::expand_shape,
        }
    }

    /// The address of a buffer's base.
    ExtractAlignedPointerAsIndex = "memref.extract_aligned_pointer_as_index" {
        operands { source: One(ANY_MEMREF) }
        results { aligned_pointer: One(INDEX) }
        traits [Pure]
        with {
            format: "$source `:` type($source) `->` type(results) attr-dict",
            result_name: "intptr",
        }
    }

    /// A buffer's base, offset, sizes and strides.
    ExtractStridedMetadata = "memref.extract_strided_metadata" {
        operands { source: One(STRIDED_MEMREF) }
        results {
            base_buffer: One(MEMREF), offset: One(INDEX), sizes: Many(INDEX), strides: Many(INDEX),
        }
        traits [Pure]
        with {
            format: "$source `:` type($source) `->` type(results) attr-dict",
            verify: verify::extract_strided_metadata,
        }
    }

    /// Updates an element atomically with a region.
    GenericAtomicRMW = "memref.generic_atomic_rmw" {
        operands { memref: One(MEMREF), indices: Many(INDEX) }
        results { result: One(INT_OR_FLOAT) }
        regions { atomic_body: One }
        traits [
            EndsWith("memref.atomic_yield"), OneBlock, ElementOf("result", "memref"),
            Indexes("indices", "memref"),
        ]
        with { custom: &syntax::GENERIC_ATOMIC_RMW, verify: verify::generic_atomic_rmw }
    }

    /// The buffer of a `memref.global`.
    GetGlobal = "memref.get_global" {
        attrs { name: Symbol }
        results { result: One(STATIC_MEMREF) }
        traits [Pure]
        with { format: "$name `:` type($result) attr-dict", verify_references: verify::get_global }
    }

    /// A buffer that lives as long as the program.
    Global = "memref.global" {
        attrs { sym_name: SymbolName, ty as "type": TypeAttr }
        options { sym_visibility: Str, initial_value: AnyAttr, alignment: Alignment }
        flags { constant }
        traits [DefinesSymbol]
        with {
            format: "($sym_visibility^)? (`constant` $constant^)? $sym_name `:` \
                     custom<GlobalMemrefOpTypeAndInitialValue>($type, $initial_value) attr-dict",
            verify: verify::global,
        }
    }

    /// Reads an element.
    Load = "memref.load" {
        operands { memref: One(MEMREF), indices: Many(INDEX) }
        defaults { nontemporal: Bool = false }
        options { alignment: Alignment }
        results { result: One(ANY) }
        traits [ReadsMemory, ElementOf("result", "memref"), Indexes("indices", "memref")]
        with { format: "$memref `[` $indices `]` attr-dict `:` type($memref)" }
    }

    /// The same buffer, seen in another memory space.
    MemorySpaceCast = "memref.memory_space_cast" {
        operands { source: One(ANY_MEMREF) }
        results { dest: One(ANY_MEMREF) }
        traits [Pure, SameElement(&["source", "dest"])]
        with {
            format: "$source attr-dict `:` type($source) `to` type($dest)",
            result_name: "memspacecast",
            verify: verify::memory_space_cast,
        }
    }

    /// Hints that an element is needed soon.
    Prefetch = "memref.prefetch" {
        operands { memref: One(MEMREF), indices: Many(INDEX) }
        attrs {
            is_write as "isWrite": Bool, locality_hint as "localityHint": I32,
            is_data_cache as "isDataCache": Bool,
        }
        traits [Indexes("indices", "memref")]
        with { custom: &syntax::PREFETCH, verify: verify::locality }
    }

    /// The number of dimensions.
    Rank = "memref.rank" {
        operands { memref: One(ANY_MEMREF) }
        results { result: One(INDEX) }
        traits [Pure]
        with { format: "$memref attr-dict `:` type($memref)", result_name: "rank" }
    }

    /// Resizes a one-dimensional buffer, keeping its contents.
    Realloc = "memref.realloc" {
        operands {
            source: One(MEMREF_1D), dynamic_result_size as "dynamicResultSize": Optional(INDEX),
        }
        options { alignment: Alignment }
        results { result: One(MEMREF_1D) }
        traits [SameElement(&["source", "result"])]
        with {
            format: "$source (`(` $dynamicResultSize^ `)`)? attr-dict `:` type($source) `to` \
                     type(results)",
            verify: verify::realloc,
        }
    }

    /// A view of a buffer's base with a new offset, sizes and strides.
    ReinterpretCast = "memref.reinterpret_cast" {
        operands {
            source: One(ANY_MEMREF), offsets: Many(INDEX), sizes: Many(INDEX),
            strides: Many(INDEX),
        }
        attrs { static_offsets: I64Array, static_sizes: I64Array, static_strides: I64Array }
        results { result: One(STRIDED_MEMREF) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source `to` `offset` `` `:` custom<DynamicIndexList>($offsets, \
                     $static_offsets) `` `,` `sizes` `` `:` custom<DynamicIndexList>($sizes, \
                     $static_sizes) `` `,` `strides` `` `:` custom<DynamicIndexList>($strides, \
                     $static_strides) attr-dict `:` type($source) `to` type($result)",
            result_name: "reinterpret_cast",
            verify: verify::reinterpret_cast,
        }
    }

    /// A view under a shape given as a buffer.
    Reshape = "memref.reshape" {
        operands { source: One(ANY_MEMREF), shape: One(MEMREF_1D) }
        results { result: One(ANY_MEMREF) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)",
            result_name: "reshape",
            verify: checks::reshape_by_operand,
        }
    }

    /// Writes an element.
    Store = "memref.store" {
        operands { value: One(ANY), memref: One(MEMREF), indices: Many(INDEX) }
        defaults { nontemporal: Bool = false }
        options { alignment: Alignment }
        traits [ElementOf("value", "memref"), Indexes("indices", "memref")]
        with { format: "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)" }
    }

    /// A view of a strided window, possibly dropping unit dimensions.
    Subview = "memref.subview" {
        operands {
            source: One(MEMREF), offsets: Many(INDEX), sizes: Many(INDEX), strides: Many(INDEX),
        }
        attrs { static_offsets: I64Array, static_sizes: I64Array, static_strides: I64Array }
        results { result: One(MEMREF) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source `` custom<DynamicIndexList>($offsets, $static_offsets) \
                     custom<DynamicIndexList>($sizes, $static_sizes) \
                     custom<DynamicIndexList>($strides, $static_strides) attr-dict `:` \
                     type($source) `to` type($result)",
            result_name: "subview",
            verify: verify::subview,
        }
    }

    /// A view with permuted dimensions.
    Transpose = "memref.transpose" {
        operands { input as "in": One(STRIDED_MEMREF) }
        attrs { permutation: Map }
        results { result: One(STRIDED_MEMREF) }
        traits [Pure]
        with { result_name: "transpose", custom: &syntax::TRANSPOSE, verify: verify::transpose }
    }

    /// A typed view into a buffer of bytes.
    View = "memref.view" {
        operands { source: One(MEMREF_1D), byte_shift: One(INDEX), sizes: Many(INDEX) }
        results { result: One(MEMREF) }
        traits [Pure]
        with {
            format: "$source `[` $byte_shift `]` `` `[` $sizes `]` attr-dict `:` type($source) \
                     `to` type(results)",
            result_name: "view",
            verify: verify::view,
        }
    }
}
