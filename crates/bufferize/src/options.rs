//! The choices of bufferization. The defaults are MLIR's, which lacks the last four.

use tilewright_ir::interfaces::symbol_name;
use tilewright_ir::{Ir, Op};

/// The layout of a buffer whose origin is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// For a function's results, whatever its body gives. Elsewhere as `FullyDynamic`.
    Infer,
    Identity,
    FullyDynamic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyOp {
    Memref,
    Linalg,
}

/// The order in which operands get the chance to stay in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heuristic {
    BottomUp,
    TopDown,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub function_boundaries: bool,
    pub boundary_layout: Layout,
    /// For the tensors that stay, where they are turned into buffers.
    pub unknown_layout: Layout,
    pub allow_return_allocs_from_loops: bool,
    pub allow_unknown_ops: bool,
    pub check_parallel_regions: bool,
    /// Copy before every write, in all functions.
    pub copy_before_write: bool,
    /// Copy before every write, in the functions with these names.
    pub unanalyzed_functions: Vec<String>,
    /// If not empty, the ops of other dialects stay on tensors.
    pub dialects: Vec<String>,
    pub heuristic: Heuristic,
    /// In bytes. Zero asks for none.
    pub alignment: i64,
    pub copy_op: CopyOp,
    /// A tensor's encoding is the memory space of its buffer.
    pub encoding_is_memory_space: bool,
    /// Only mark each operand with the decision.
    pub analysis_only: bool,
    pub print_conflicts: bool,
    /// A loop that yields another buffer of the same shape copies it back, and so carries none.
    pub copies_yields_back: bool,
    /// Slices of two values pair up if the values lie in one place, and not only if they are one.
    pub pairs_slices_by_place: bool,
    /// A `materialize_in_destination` whose destination is still needed writes to a copy of it,
    /// and is no error.
    pub may_copy_destinations: bool,
    /// The function whose arguments belong to the caller, and are never written.
    pub entry: Option<Op>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            function_boundaries: false,
            boundary_layout: Layout::Infer,
            unknown_layout: Layout::FullyDynamic,
            allow_return_allocs_from_loops: false,
            allow_unknown_ops: false,
            check_parallel_regions: true,
            copy_before_write: false,
            unanalyzed_functions: Vec::new(),
            dialects: Vec::new(),
            heuristic: Heuristic::BottomUp,
            alignment: 64,
            copy_op: CopyOp::Memref,
            encoding_is_memory_space: false,
            analysis_only: false,
            print_conflicts: false,
            copies_yields_back: false,
            pairs_slices_by_place: false,
            may_copy_destinations: false,
            entry: None,
        }
    }
}

impl Options {
    /// Whether `op` was asked to stay on tensors.
    pub(super) fn excludes(&self, ir: &Ir, op: Op) -> bool {
        let dialect = ir.kind(op).dialect();
        (dialect == "func" && !self.function_boundaries)
            || !(self.dialects.is_empty() || self.dialects.iter().any(|listed| listed == dialect))
    }

    pub(super) fn skips_analysis(&self, ir: &Ir, function: Op) -> bool {
        let is_listed = |name| self.unanalyzed_functions.iter().any(|listed| listed == name);
        self.copy_before_write || symbol_name(ir, function).is_some_and(is_listed)
    }
}
