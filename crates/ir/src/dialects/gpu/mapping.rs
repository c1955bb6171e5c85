//! The attributes of the `gpu` dialect that map loops and buffers to a device.

use crate::define::fields::*;
use crate::{Attr, AttrKind, EnumDef, EnumStorage};

enums! {
    /// An axis of a grid, or a digit of its linear number.
    MappingId: Named("gpu.thread") {
        X "x" = 0, Y "y" = 1, Z "z" = 2,
        Linear0 "linear_dim_0" = 3, Linear1 "linear_dim_1" = 4, Linear2 "linear_dim_2" = 5,
        Linear3 "linear_dim_3" = 6, Linear4 "linear_dim_4" = 7, Linear5 "linear_dim_5" = 8,
        Linear6 "linear_dim_6" = 9, Linear7 "linear_dim_7" = 10, Linear8 "linear_dim_8" = 11,
        Linear9 "linear_dim_9" = 12,
    }

    /// Who shares a buffer.
    AddressSpace: Named("gpu.address_space") {
        Global "global" = 1, Workgroup "workgroup" = 2, Private "private" = 3,
    }
}

/// The unit of a device that runs one iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Block,
    Warpgroup,
    Warp,
    Thread,
    Lane,
}

const fn level(name: &'static str) -> EnumDef {
    EnumDef { storage: EnumStorage::Named(name), ..*MappingId::DEF }
}

/// In the order of [`Level`].
pub(crate) static LEVELS: [EnumDef; 5] = [
    level("gpu.block"),
    level("gpu.warpgroup"),
    level("gpu.warp"),
    level("gpu.thread"),
    level("gpu.lane"),
];
pub static MEMORY_SPACE: EnumDef =
    EnumDef { storage: EnumStorage::Named("gpu.memory_space"), ..*AddressSpace::DEF };

/// `#gpu.thread<x>` and its kin.
pub fn mapping(level: Level, id: MappingId) -> Attr {
    LEVELS[level as usize].attr(id.number())
}

pub fn as_mapping(attr: Attr) -> Option<(Level, MappingId)> {
    let levels = [Level::Block, Level::Warpgroup, Level::Warp, Level::Thread, Level::Lane];
    levels.into_iter().find_map(|level| {
        Some((level, MappingId::from_number(LEVELS[level as usize].value_of(attr)?)?))
    })
}

/// Whether `attr` is a `#gpu.mask<...>`, which limits a mapping to some units.
pub fn is_mask(attr: Attr) -> bool {
    as_mask(attr).is_some()
}

pub fn as_mask(attr: Attr) -> Option<u64> {
    let AttrKind::Dialect { name: "gpu.mask", parameters } = attr.kind() else { return None };
    parameters.first()?.as_int().map(|bits| bits as u64)
}

fn maps_to_device(attr: Attr) -> bool {
    as_mapping(attr).is_some() || is_mask(attr) || MEMORY_SPACE.value_of(attr).is_some()
}

attr_types! {
    MappingList, "an array of device mappings":
        &'a [Attr] => AttrList::encode,
        &'static [Attr] => |attr: Attr| attr.as_array().filter(|all| all.iter().copied().all(maps_to_device));
}
