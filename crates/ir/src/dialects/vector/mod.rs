//! The `vector` dialect: values of many lanes.

mod syntax;
mod verify;
mod verify_memory;

use super::arith::FastMath;
pub use super::linalg::IteratorType;
use crate::define::fields::*;
use crate::{Attr, EnumDef, EnumStorage};

enums! {
    /// How a reduction combines values.
    CombiningKind: Named("vector.kind") {
        Add "add" = 0,
        Mul "mul" = 1,
        MinUI "minui" = 2,
        MinSI "minsi" = 3,
        MinNumF "minnumf" = 4,
        MaxUI "maxui" = 5,
        MaxSI "maxsi" = 6,
        MaxNumF "maxnumf" = 7,
        And "and" = 8,
        Or "or" = 9,
        Xor "xor" = 10,
        MinimumF "minimumf" = 11,
        MaximumF "maximumf" = 12,
    }

    /// What `vector.print` writes after its value.
    Punctuation: Named("vector.punctuation") {
        NoPunctuation "no_punctuation" = 0,
        Newline "newline" = 1,
        Comma "comma" = 2,
        Open "open" = 3,
        Close "close" = 4,
    }

}

pub(crate) static ITERATOR_TYPE: EnumDef =
    EnumDef { storage: EnumStorage::Named("vector.iterator_type"), ..*IteratorType::DEF };

attr_types! {
    Iterators, "an array of iterator types":
        &'a [IteratorType] => |all: &[IteratorType]| Attr::array(all.iter().map(|&one| ITERATOR_TYPE.attr(one as u64))),
        Vec<IteratorType> => |attr| list(attr, |item| IteratorType::from_number(ITERATOR_TYPE.value_of(item)?));
}

ops! {
    /// Reads the bits of the last dimension as another element type.
    BitCast = "vector.bitcast" {
        operands { source: One(VECTOR) }
        results { result: One(VECTOR) }
        traits [Pure]
        with {
            format: "$source attr-dict `:` type($source) `to` type($result)",
            verify: verify::bitcast,
        }
    }

    /// Repeats a scalar or a vector along new or unit dimensions.
    Broadcast = "vector.broadcast" {
        operands { source: One(ANY) }
        results { vector: One(VECTOR) }
        traits [Pure, SameElement(&["source", "vector"])]
        with {
            format: "$source attr-dict `:` type($source) `to` type($vector)",
            verify: verify::broadcast,
        }
    }

    /// Writes the enabled lanes side by side.
    CompressStore = "vector.compressstore" {
        operands {
            base: One(MEMREF), indices: Many(INDEX), mask: One(MASK),
            value_to_store as "valueToStore": One(VECTOR_1D_UP),
        }
        options { alignment: Alignment }
        traits [SameElement(&["base", "valueToStore"]), Indexes("indices", "base")]
        with {
            format: "$base `[` $indices `]` `,` $mask `,` $valueToStore attr-dict `:` type($base) \
                     `,` type($mask) `,` type($valueToStore)",
            verify: verify_memory::masked,
        }
    }

    /// A mask that is true in a leading box of constant size.
    ConstantMask = "vector.constant_mask" {
        attrs { mask_dim_sizes: I64Array }
        results { result: One(MASK) }
        traits [Pure]
        with {
            format: "$mask_dim_sizes attr-dict `:` type(results)",
            verify: verify::constant_mask,
        }
    }

    /// Multiplies two vectors and reduces into an accumulator, by indexing maps.
    Contraction = "vector.contract" {
        operands { lhs: One(VECTOR_1D_UP), rhs: One(VECTOR_1D_UP), acc: One(ANY) }
        attrs { indexing_maps: MapList, iterator_types: Iterators }
        defaults { kind: Stored<CombiningKind> = CombiningKind::Add }
        results { result: One(ANY) }
        traits [Pure, SameType(&["acc", "result"]), SameElement(&["lhs", "rhs"])]
        with { custom: &syntax::CONTRACT, verify: verify::contract }
    }

    /// A mask that is true in a leading box.
    CreateMask = "vector.create_mask" {
        operands { operands: Many(INDEX) }
        results { result: One(MASK) }
        traits [Pure]
        with { format: "$operands attr-dict `:` type(results)", verify: verify::create_mask }
    }

    /// Splits the last dimension into even and odd lanes.
    Deinterleave = "vector.deinterleave" {
        operands { source: One(VECTOR_1D_UP) }
        results { res1: One(VECTOR_1D_UP), res2: One(VECTOR_1D_UP) }
        traits [Pure, SameType(&["res1", "res2"]), SameElement(&["source", "res1"])]
        with {
            format: "$source attr-dict `:` type($source) `->` type($res1)",
            verify: verify::deinterleave,
            infer: verify::halves,
        }
    }

    /// Reads adjacent elements into the enabled lanes.
    ExpandLoad = "vector.expandload" {
        operands {
            base: One(MEMREF), indices: Many(INDEX), mask: One(MASK), pass_thru: One(VECTOR_1D_UP),
        }
        options { alignment: Alignment }
        results { result: One(VECTOR_1D_UP) }
        traits [
            ReadsMemory, SameType(&["pass_thru", "result"]), SameElement(&["base", "result"]),
            Indexes("indices", "base"),
        ]
        with {
            format: "$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict `:` type($base) \
                     `,` type($mask) `,` type($pass_thru) `into` type($result)",
            verify: verify_memory::masked,
        }
    }

    /// Takes an element or a subvector.
    Extract = "vector.extract" {
        operands { source: One(VECTOR), dynamic_position: Many(INDEX) }
        attrs { static_position: I64Array }
        results { result: One(ANY) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source `` custom<DynamicIndexList>($dynamic_position, $static_position) \
                     attr-dict `:` type($result) `from` type($source)",
            verify: verify::extract,
        }
    }

    /// Takes a window.
    ExtractStridedSlice = "vector.extract_strided_slice" {
        operands { source: One(VECTOR_1D_UP) }
        attrs { offsets: IntList, sizes: IntList, strides: IntList }
        results { result: One(VECTOR_1D_UP) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source attr-dict `:` type($source) `to` type(results)",
            verify: verify::extract_strided_slice,
        }
    }

    /// `lhs * rhs + acc` with one rounding.
    FMA = "vector.fma" {
        operands { lhs: One(FLOAT_VECTOR), rhs: One(FLOAT_VECTOR), acc: One(FLOAT_VECTOR) }
        results { result: One(FLOAT_VECTOR) }
        traits [Pure, Elementwise, SameType(&["lhs", "rhs", "acc", "result"])]
        with { format: "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)" }
    }

    /// Builds a vector from scalars in row-major order.
    FromElements = "vector.from_elements" {
        operands { elements: Many(ANY) }
        results { dest: One(FIXED_VECTOR) }
        traits [Pure, ElementOf("elements", "dest")]
        with { format: "$elements attr-dict `:` type($dest)", verify: verify::elements }
    }

    /// Reads each enabled lane from its own offset.
    Gather = "vector.gather" {
        operands {
            base: One(TENSOR_OR_MEMREF), offsets: Many(INDEX), indices: One(INDEX_VECTOR),
            mask: One(MASK), pass_thru: One(VECTOR_1D_UP),
        }
        options { alignment: Alignment }
        results { result: One(VECTOR_1D_UP) }
        traits [
            ReadsMemory, SameType(&["pass_thru", "result"]), SameElement(&["base", "result"]),
            Indexes("offsets", "base"),
        ]
        with {
            format: "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict \
                     `:` type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) \
                     `into` type($result)",
            verify: verify_memory::masked,
        }
    }

    /// A copy with an element or a subvector replaced.
    Insert = "vector.insert" {
        operands {
            value_to_store as "valueToStore": One(ANY), dest: One(VECTOR),
            dynamic_position: Many(INDEX),
        }
        attrs { static_position: I64Array }
        results { result: One(VECTOR) }
        traits [Pure, SameType(&["dest", "result"]), SameElement(&["valueToStore", "dest"])]
        with {
            format: "$valueToStore `,` $dest custom<DynamicIndexList>($dynamic_position, \
                     $static_position) attr-dict `:` type($valueToStore) `into` type($dest)",
            verify: verify::insert,
        }
    }

    /// A copy with a window replaced.
    InsertStridedSlice = "vector.insert_strided_slice" {
        operands { value_to_store as "valueToStore": One(VECTOR_1D_UP), dest: One(VECTOR_1D_UP) }
        attrs { offsets: IntList, strides: IntList }
        results { result: One(VECTOR_1D_UP) }
        traits [Pure, SameType(&["dest", "result"]), SameElement(&["valueToStore", "dest"])]
        with {
            format: "$valueToStore `,` $dest attr-dict `:` type($valueToStore) `into` type($dest)",
            verify: verify::insert_strided_slice,
        }
    }

    /// Alternates the lanes of two vectors.
    Interleave = "vector.interleave" {
        operands { lhs: One(VECTOR), rhs: One(VECTOR) }
        results { result: One(VECTOR_1D_UP) }
        traits [Pure, SameType(&["lhs", "rhs"]), SameElement(&["lhs", "result"])]
        with {
            format: "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)",
            verify: verify::interleave,
        }
    }

    /// Reads a vector from a buffer.
    Load = "vector.load" {
        operands { base: One(MEMREF), indices: Many(INDEX) }
        defaults { nontemporal: Bool = false }
        options { alignment: Alignment }
        results { result: One(VECTOR) }
        traits [ReadsMemory, Indexes("indices", "base")]
        with {
            format: "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)",
            verify: verify_memory::contiguous,
        }
    }

    /// Runs the op inside on the enabled lanes only.
    Mask = "vector.mask" {
        operands { mask: One(MASK), passthru: Optional(ANY) }
        results { results: Many(ANY) }
        regions { mask_region as "maskRegion": One }
        traits [RecursiveEffects, NoRegionArguments, EndsWith("vector.yield"), OneBlock]
        with { custom: &syntax::MASK, verify: verify::mask }
    }

    /// Reads the enabled lanes from a buffer.
    MaskedLoad = "vector.maskedload" {
        operands {
            base: One(MEMREF), indices: Many(INDEX), mask: One(MASK), pass_thru: One(VECTOR_1D_UP),
        }
        options { alignment: Alignment }
        results { result: One(VECTOR_1D_UP) }
        traits [
            ReadsMemory, SameType(&["pass_thru", "result"]), SameElement(&["base", "result"]),
            Indexes("indices", "base"),
        ]
        with {
            format: "$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict `:` type($base) \
                     `,` type($mask) `,` type($pass_thru) `into` type($result)",
            verify: verify_memory::masked,
        }
    }

    /// Writes the enabled lanes to a buffer.
    MaskedStore = "vector.maskedstore" {
        operands {
            base: One(MEMREF), indices: Many(INDEX), mask: One(MASK),
            value_to_store as "valueToStore": One(VECTOR_1D_UP),
        }
        options { alignment: Alignment }
        traits [SameElement(&["base", "valueToStore"]), Indexes("indices", "base")]
        with {
            format: "$base `[` $indices `]` `,` $mask `,` $valueToStore attr-dict `:` type($base) \
                     `,` type($mask) `,` type($valueToStore)",
            verify: verify_memory::masked,
        }
    }

    /// Reduces some dimensions into an accumulator.
    MultiDimReduction = "vector.multi_reduction" {
        operands { source: One(VECTOR_1D_UP), acc: One(ANY) }
        attrs { kind: CombiningKind, reduction_dims: I64Array }
        results { dest: One(ANY) }
        traits [Pure, SameType(&["dest", "acc"]), SameElement(&["source", "dest"])]
        with {
            format: "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` \
                     type($dest)",
            verify: verify::multi_reduction,
        }
    }

    /// The outer product of two vectors, or a vector times a scalar.
    OuterProduct = "vector.outerproduct" {
        operands { lhs: One(VECTOR_1D_UP), rhs: One(ANY), acc: Optional(VECTOR_1D_UP) }
        defaults { kind: Stored<CombiningKind> = CombiningKind::Add }
        results { result: One(VECTOR_1D_UP) }
        traits [Pure, SameElement(&["lhs", "rhs", "result"])]
        with { custom: &syntax::OUTERPRODUCT, verify: verify::outerproduct }
    }

    /// Prints a value, a string or punctuation.
    Print = "vector.print" {
        operands { source: Optional(ANY) }
        defaults { punctuation: Stored<Punctuation> = Punctuation::Newline }
        options { string_literal as "stringLiteral": Str }
        with {
            format: "($source^ `:` type($source))? oilist(`str` $stringLiteral | `punctuation` \
                     $punctuation) attr-dict",
            verify: verify::print,
        }
    }

    /// Reduces a vector to a scalar.
    Reduction = "vector.reduction" {
        operands { vector: One(VECTOR), acc: Optional(ANY) }
        attrs { kind: CombiningKind }
        defaults { fastmath: Stored<FastMath> = FastMath::NONE }
        results { dest: One(ANY) }
        traits [Pure, ElementOf("dest", "vector"), SameType(&["acc", "dest"])]
        with {
            format: "$kind `,` $vector (`,` $acc^)? (`fastmath` `` $fastmath^)? attr-dict `:` \
                     type($vector) `into` type($dest)",
            verify: verify::reduction,
        }
    }

    /// Takes a subvector of a scalable vector.
    ScalableExtract = "vector.scalable.extract" {
        operands { source: One(VECTOR_1D) }
        attrs { pos: I64 }
        results { result: One(VECTOR_1D) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source `[` $pos `]` attr-dict `:` type($result) `from` type($source)",
            verify: verify::scalable_part,
        }
    }

    /// Replaces a subvector of a scalable vector.
    ScalableInsert = "vector.scalable.insert" {
        operands { value_to_store as "valueToStore": One(VECTOR_1D), dest: One(VECTOR_1D) }
        attrs { pos: I64 }
        results { result: One(VECTOR_1D) }
        traits [Pure, SameElement(&["valueToStore", "dest"]), SameType(&["dest", "result"])]
        with {
            format: "$valueToStore `,` $dest `[` $pos `]` attr-dict `:` type($valueToStore) \
                     `into` type($dest)",
            verify: verify::scalable_part,
        }
    }

    /// Running reductions along a dimension.
    Scan = "vector.scan" {
        operands { source: One(VECTOR_1D_UP), initial_value: One(VECTOR) }
        attrs { kind: CombiningKind, reduction_dim: I64, inclusive: Bool }
        results { dest: One(VECTOR_1D_UP), accumulated_value: One(VECTOR) }
        traits [
            Pure, SameType(&["source", "dest"]), SameType(&["initial_value", "accumulated_value"]),
            SameElement(&["source", "initial_value"]),
        ]
        with {
            format: "$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` \
                     type($initial_value)",
            verify: verify::scan,
        }
    }

    /// Writes each enabled lane to its own offset.
    Scatter = "vector.scatter" {
        operands {
            base: One(TENSOR_OR_MEMREF), offsets: Many(INDEX), indices: One(INDEX_VECTOR),
            mask: One(MASK), value_to_store as "valueToStore": One(VECTOR_1D_UP),
        }
        options { alignment: Alignment }
        results { result: Optional(TENSOR) }
        traits [PureOnTensors, SameElement(&["base", "valueToStore"]), Indexes("offsets", "base")]
        with {
            format: "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $valueToStore \
                     attr-dict `:` type($base) `,` type($indices) `,` type($mask) `,` \
                     type($valueToStore) (`->` type($result)^)?",
            verify: verify_memory::masked,
        }
    }

    /// The same elements under another shape.
    ShapeCast = "vector.shape_cast" {
        operands { source: One(VECTOR) }
        results { result: One(VECTOR) }
        traits [Pure, SameElement(&["source", "result"])]
        with {
            format: "$source attr-dict `:` type($source) `to` type($result)",
            verify: verify::shape_cast,
        }
    }

    /// Picks rows of two vectors by constant positions.
    Shuffle = "vector.shuffle" {
        operands { v1: One(FIXED_VECTOR), v2: One(FIXED_VECTOR) }
        attrs { mask: I64Array }
        results { vector: One(VECTOR_1D_UP) }
        traits [Pure, SameElement(&["v1", "v2", "vector"])]
        with {
            format: "operands $mask attr-dict `:` type(operands)",
            infer: syntax::shuffle_type,
            verify: verify::shuffle,
        }
    }

    /// The vector `0, 1, 2, ...`.
    Step = "vector.step" {
        results { result: One(VECTOR_1D) }
        traits [Pure]
        with { format: "attr-dict `:` type($result)", verify: verify::step }
    }

    /// Writes a vector to a buffer.
    Store = "vector.store" {
        operands {
            value_to_store as "valueToStore": One(VECTOR), base: One(MEMREF), indices: Many(INDEX),
        }
        defaults { nontemporal: Bool = false }
        options { alignment: Alignment }
        traits [Indexes("indices", "base")]
        with {
            format: "$valueToStore `,` $base `[` $indices `]` attr-dict `:` type($base) `,` \
                     type($valueToStore)",
            verify: verify_memory::contiguous,
        }
    }

    /// All elements as scalars, in row-major order.
    ToElements = "vector.to_elements" {
        operands { source: One(VECTOR) }
        results { elements: Many(ANY) }
        traits [Pure]
        with {
            format: "$source attr-dict `:` type($source)",
            infer: syntax::element_types,
            verify: verify::elements,
        }
    }

    /// Reads a window as a vector, with permutation, broadcast and padding.
    TransferRead = "vector.transfer_read" {
        operands {
            base: One(SHAPED), indices: Many(INDEX), padding: One(ANY), mask: Optional(MASK),
        }
        attrs { permutation_map: Map, in_bounds: BoolList }
        results { vector: One(VECTOR) }
        traits [ReadsMemory, Indexes("indices", "base")]
        with { custom: &syntax::TRANSFER_READ, verify: verify_memory::transfer }
    }

    /// Writes a vector to a window, skipping what is out of bounds.
    TransferWrite = "vector.transfer_write" {
        operands {
            value_to_store as "valueToStore": One(VECTOR), base: One(SHAPED), indices: Many(INDEX),
            mask: Optional(MASK),
        }
        attrs { permutation_map: Map, in_bounds: BoolList }
        results { result: Optional(TENSOR) }
        traits [PureOnTensors, Indexes("indices", "base")]
        with { custom: &syntax::TRANSFER_WRITE, verify: verify_memory::transfer }
    }

    /// Permutes the dimensions.
    Transpose = "vector.transpose" {
        operands { vector: One(VECTOR) }
        attrs { permutation: I64Array }
        results { result: One(VECTOR) }
        traits [Pure, SameElement(&["vector", "result"])]
        with {
            format: "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)",
            verify: verify::transpose,
        }
    }

    /// Views a buffer of scalars as a buffer of one vector.
    TypeCast = "vector.type_cast" {
        operands { memref: One(STATIC_MEMREF) }
        results { result: One(MEMREF) }
        traits [Pure]
        with {
            format: "$memref attr-dict `:` type($memref) `to` type($result)",
            verify: verify_memory::type_cast,
        }
    }

    /// The multiplier of scalable vector sizes.
    VScale = "vector.vscale" {
        results { res: One(INDEX) }
        traits [Pure]
        with { format: "attr-dict", result_name: "vscale" }
    }

    /// Ends a `vector.mask`.
    Yield = "vector.yield" {
        operands { operands: Many(ANY) }
        traits [Pure, Terminator]
        with { format: "attr-dict ($operands^ `:` type($operands))?" }
    }
}
