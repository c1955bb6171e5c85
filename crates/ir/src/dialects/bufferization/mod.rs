//! The `bufferization` dialect: the border between tensors and buffers.

mod syntax;
mod verify;

use crate::define::fields::*;
pub(crate) use verify::{argument_attribute, dialect_attribute};

ops! {
    /// A tensor that gets a buffer of its own.
    AllocTensor = "bufferization.alloc_tensor" {
        operands {
            dynamic_sizes: Many(INDEX), copy: Optional(ANY_TENSOR), size_hint: Optional(INDEX),
        }
        options { memory_space: AnyAttr }
        results { result: One(ANY_TENSOR) }
        with { custom: &syntax::ALLOC_TENSOR, verify: verify::alloc_tensor }
    }

    /// A buffer with the same contents.
    Clone = "bufferization.clone" {
        operands { input: One(ANY_MEMREF) }
        results { output: One(ANY_MEMREF) }
        traits [Allocates]
        with {
            format: "$input attr-dict `:` type($input) `to` type($output)",
            verify: verify::same_contents,
        }
    }

    /// Frees the buffers whose condition holds, except those retained.
    Dealloc = "bufferization.dealloc" {
        operands { memrefs: Many(ANY_MEMREF), conditions: Many(BOOL), retained: Many(ANY_MEMREF) }
        results { updated_conditions as "updatedConditions": Many(BOOL) }
        with {
            format: "(` ``(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)? \
                     (`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict",
            infer: |_, new| vec![crate::Type::bool(); new.segments[2] as usize],
            verify: verify::dealloc,
        }
    }

    /// Frees the buffer behind a tensor.
    DeallocTensor = "bufferization.dealloc_tensor" {
        operands { tensor: One(ANY_TENSOR) }
        with { format: "$tensor attr-dict `:` type($tensor)" }
    }

    /// Requires a tensor to end up in the buffer of `dest`.
    MaterializeInDestination = "bufferization.materialize_in_destination" {
        operands { source: One(ANY_TENSOR), dest: One(SHAPED) }
        flags { restrict, writable }
        results { result: Optional(ANY_TENSOR) }
        traits [SameElement(&["source", "dest"])]
        with {
            format: "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest \
                     attr-dict `:` functional-type(operands, results)",
            verify: verify::materialize_in_destination,
        }
    }

    /// The buffer behind a tensor.
    ToBuffer = "bufferization.to_buffer" {
        operands { tensor: One(ANY_TENSOR) }
        flags { read_only }
        results { buffer: One(ANY_MEMREF) }
        traits [Pure, SameElement(&["tensor", "buffer"])]
        with {
            format: "$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` \
                     type($buffer)",
            verify: verify::same_contents,
        }
    }

    /// The contents of a buffer as a tensor.
    ToTensor = "bufferization.to_tensor" {
        operands { buffer: One(ANY_MEMREF) }
        flags { restrict, writable }
        results { result: One(ANY_TENSOR) }
        traits [ReadsMemory, SameElement(&["buffer", "result"])]
        with {
            format: "$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict `:` \
                     type($buffer) `to` type($result)",
            verify: verify::same_contents,
        }
    }
}
