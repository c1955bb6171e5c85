//! The attributes of layouts, as they are written. What they mean is in `types`.

use crate::define::fields::*;
use crate::{AffineMap, Attr, AttrKind, EnumDef, EnumStorage, Type};
use tilewright_layout::{self as layout, Core, Paging};

enums! {
    /// Where a buffer lies.
    Space: Named("tt.memory_space") {
        System "system" = 0, Mmio "mmio" = 1, Dram "dram" = 2, L1 "l1" = 3, Dst "dst" = 4,
    }

    /// What padding holds.
    Oob: Named("ttcore.oob_val") {
        Undef "undef" = 0, Zero "zero" = 1, One "one" = 2, Inf "inf" = 3, NegInf "neginf" = 4,
    }
}

const fn named(name: &'static str, cases: &'static [(&'static str, u64)]) -> EnumDef {
    EnumDef { storage: EnumStorage::Named(name), cases, separator: None }
}

const ITERATORS: &[(&str, u64)] = &[("parallel", 0), ("reduction", 1)];
const BUFFER_TYPES: &[(&str, u64)] =
    &[("dram", 0), ("l1", 1), ("system_memory", 2), ("l1_small", 3), ("trace", 4)];

/// The three kinds of memory space come first.
pub(crate) static ENUMS: [EnumDef; 6] = [
    *Space::DEF,
    named("ttcore.memory_space", Space::DEF.cases),
    named("ttnn.buffer_type", BUFFER_TYPES),
    named("tt.iterator_type", ITERATORS),
    named("ttcore.iterator_type", ITERATORS),
    *Oob::DEF,
];

/// `#tt.iterator_type<parallel>`.
pub fn parallel() -> Attr {
    ENUMS[3].attr(0)
}

/// `#ttcore.iterator_type<parallel>`.
pub fn todays_parallel() -> Attr {
    ENUMS[4].attr(0)
}

/// The name of the case, if `attr` belongs to one of `enums`.
fn case_among(attr: Attr, enums: &[EnumDef]) -> Option<&'static str> {
    enums.iter().find_map(|def| def.names(def.value_of(attr)?).next())
}

impl Space {
    /// From any of the three spellings. No space is the host's.
    pub fn of(attr: Option<Attr>) -> Option<Self> {
        match attr.map_or(Some("system"), |attr| case_among(attr, &ENUMS[..3]))? {
            "system_memory" => Some(Self::System),
            "l1_small" => Some(Self::L1),
            "trace" => Some(Self::Dram),
            name => Self::from_name(name),
        }
    }

    pub(super) fn todays_attr(self) -> Attr {
        ENUMS[1].attr(self.number())
    }

    pub fn kind(self) -> layout::Space {
        match self {
            Self::System | Self::Mmio => layout::Space::Host,
            Self::Dram => layout::Space::Dram,
            Self::L1 | Self::Dst => layout::Space::L1,
        }
    }
}

impl Oob {
    pub fn value(self) -> f64 {
        [0.0, 0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub shape: Vec<usize>,
    /// From its own coordinates to those of a chip.
    pub map: Option<AffineMap>,
}

impl Grid {
    pub fn attr(&self) -> Attr {
        Fields::Grid(self.clone()).named("tt.grid")
    }
}

/// `#tt.metal_layout`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MetalLayout {
    pub map: AffineMap,
    pub oob: Oob,
    pub grid: Grid,
    /// One shard.
    pub memref: Type,
}

impl MetalLayout {
    pub fn attr(&self) -> Attr {
        Fields::Metal(self.clone()).named("tt.metal_layout")
    }

    pub fn space(&self) -> Space {
        Space::of(self.memref.space()).unwrap_or(Space::System)
    }
}

/// `#ttcore.metal_layout`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AlignedLayout {
    pub logical_shape: Vec<usize>,
    pub alignments: Vec<usize>,
    /// As written, and with negative bounds counted from the end.
    pub written_intervals: Attr,
    pub intervals: Vec<[usize; 2]>,
    pub oob: Option<Oob>,
    pub space: Space,
    pub interleaved: Option<bool>,
    pub index_map: Option<AffineMap>,
}

/// `#ttnn.ttnn_layout`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TtnnLayout {
    pub map: AffineMap,
    pub grid: Grid,
    pub mesh: Option<String>,
    pub memref: Type,
    pub kind: Option<&'static str>,
    pub ranges: Option<Vec<[Core; 2]>>,
    pub ignores_physical_layout: bool,
}

impl TtnnLayout {
    pub(super) const KINDS: [(&str, Option<Paging>); 5] = [
        ("interleaved", Some(Paging::Interleaved)),
        ("height_sharded", Some(Paging::Height)),
        ("width_sharded", Some(Paging::Width)),
        ("block_sharded", Some(Paging::Block)),
        ("nd_sharded", None),
    ];

    /// Whether it is sharded, and does not say over which cores.
    pub fn lacks_cores(&self) -> bool {
        self.ranges.is_none() && self.kind.is_some_and(|kind| kind != "interleaved")
    }

    pub(super) fn paging(&self) -> Option<Paging> {
        let row = Self::KINDS.iter().find(|row| Some(row.0) == self.kind);
        row.map_or(Some(Paging::InOrder), |row| row.1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fields {
    Metal(MetalLayout),
    Aligned(AlignedLayout),
    Ttnn(TtnnLayout),
    Grid(Grid),
    /// The layout of a memref whose first half of dimensions is a grid. Strides are in bytes.
    Shard {
        strides: Vec<usize>,
        buffers: usize,
    },
    Interleaved {
        strides: Vec<usize>,
    },
    /// The layout of a memref that is a view, with the map to its source's indices.
    View(AffineMap),
}

impl Fields {
    pub fn of(attr: Attr) -> Option<&'static Self> {
        if let AttrKind::Tt { fields, .. } = attr.kind() { Some(fields) } else { None }
    }

    pub fn named(self, name: &'static str) -> Attr {
        Attr::new(AttrKind::Tt { name, fields: Box::new(self) })
    }

    /// The rank of the memref that it can be the layout of.
    pub fn memref_rank(&self) -> Option<usize> {
        match self {
            Self::Shard { strides, .. } | Self::Interleaved { strides } => Some(2 * strides.len()),
            Self::View(map) => Some(map.dims()),
            _ => None,
        }
    }
}

/// The name that the printer gives `attr`, and whether it may hold others that have one.
pub(crate) fn alias(attr: Attr) -> Option<(bool, &'static str)> {
    match Fields::of(attr) {
        Some(Fields::Metal(_) | Fields::Aligned(_)) => Some((true, "layout")),
        Some(Fields::Ttnn(_)) => Some((true, "ttnn_layout")),
        _ if case_among(attr, &ENUMS[..1]) == Some("l1") => Some((false, "l1_")),
        _ => Some((false, case_among(attr, &ENUMS[..5])?)),
    }
}
