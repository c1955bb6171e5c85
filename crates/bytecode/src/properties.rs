//! How an op's properties lie in bytecode.
//!
//! A file does not name them. They follow each other in an order that MLIR derives from the op's
//! definition, and that is derived here from its row: the attributes by name, then those that MLIR
//! does not hold as attributes, then the lengths of the operand groups.

use crate::WriteOptions;
use crate::format::since;
use tilewright_ir::define::{AttrField, Presence};
use tilewright_ir::dialects::{affine, linalg, tt};
use tilewright_ir::newer::Change;
use tilewright_ir::{OpKind, SEGMENT_SIZES, Trait};

#[derive(Clone, Copy)]
pub enum Property {
    Required(&'static AttrField),
    Optional(&'static AttrField),
    /// One byte.
    Flag(&'static AttrField),
    /// The lengths of the operand groups, as an attribute.
    SegmentsAttr,
    /// The same, as a list of this many numbers.
    Segments(usize),
}

impl Property {
    pub fn name(self) -> &'static str {
        match self {
            Self::Required(field) | Self::Optional(field) | Self::Flag(field) => field.name,
            Self::SegmentsAttr | Self::Segments(_) => SEGMENT_SIZES,
        }
    }

    fn of(kind: OpKind, field: &'static AttrField) -> Self {
        // A row cannot say these two things about MLIR's definition.
        if kind.name == affine::LinearizeIndex::KIND.name && field.name == "disjoint" {
            return Self::Flag(field);
        }
        let is_derived =
            kind.name == linalg::Elementwise::KIND.name && field.name == "indexing_maps";
        match field.presence {
            Presence::Required if !is_derived => Self::Required(field),
            _ => Self::Optional(field),
        }
    }
}

/// The properties of an op of the table in order: in MLIR 22, or after a `change`.
pub fn layout(kind: OpKind, change: Option<&Change>, version: u64) -> Vec<Property> {
    let added = change.into_iter().flat_map(|change| change.added).map(|added| &added.field);
    let mut all: Vec<_> =
        kind.0.attrs.iter().chain(added).map(|field| Property::of(kind, field)).collect();
    let added_groups = change.map_or(0, |change| change.added_groups.len());
    if kind.states_segments() || added_groups > 0 {
        let inline = Property::Segments(kind.operands.len() + added_groups);
        all.push(if version >= since::INLINE_SEGMENTS { inline } else { Property::SegmentsAttr });
    }
    all.sort_by_key(|property| {
        let name = change.map_or(property.name(), |change| change.new_name(property.name()));
        let is_no_attribute = matches!(property, Property::Flag(_)) || name == "dlti";
        (matches!(property, Property::Segments(_)), is_no_attribute, name)
    });
    all
}

/// How the properties of one kind of op are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// By [`layout`].
    Laid,
    /// Among the attributes, where every reader takes them by name. This is for the ops that
    /// another reader may know by a definition that is not ours, or not know at all.
    Named,
    /// As one attribute, which is how MLIR holds those of an op that it does not know.
    Whole,
}

/// The dialects that come with MLIR, and that the table lacks or has only in part.
const OTHER_UPSTREAM_DIALECTS: &str = "acc amdgpu amx arm_neon arm_sme arm_sve async complex dlti emitc gpu irdl \
    llvm ml_program mpi nvgpu nvvm omp pdl pdl_interp ptr quant rocdl shape shard smt sparse_tensor spirv tosa \
    wasmssa x86vector xegpu xevm";

pub fn storage(kind: OpKind, options: &WriteOptions) -> Storage {
    let has_changed = options.for_newer_mlir && Change::of(kind).is_some();
    let is_our_own = kind.dialect() == "tw" || kind.name.starts_with("transform.tw.");
    let is_foreign = is_our_own || tt::is_dialect(kind.dialect());
    if options.version < since::PROPERTIES
        || has_changed
        || (is_foreign && kind != tt::ToLayout::KIND)
    {
        return Storage::Named;
    }
    if !kind.traits.contains(&Trait::Unregistered) {
        return Storage::Laid;
    }
    let is_upstream = OTHER_UPSTREAM_DIALECTS.split(' ').any(|dialect| dialect == kind.dialect());
    if is_upstream { Storage::Named } else { Storage::Whole }
}
