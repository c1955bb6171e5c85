//! The layout ops of Tenstorrent's dialects, in the spellings of 2025 (`tt`, `ttir`) and of today
//! (`ttcore`, `d2m`, `ttnn`).
//!
//! `attrs` holds their attributes, `types` says what a type means, and `transfer` what an op does.
//! `d2m` has the ops that today's conversions are lowered to.
//! The dialects' other ops and attributes are kept as they are written.

mod attrs;
pub mod d2m;
mod review;
mod shards;
mod syntax;
mod transfer;
mod types;
mod verify;

pub use attrs::{
    AlignedLayout, Fields, Grid, MetalLayout, Oob, Space, TtnnLayout, parallel, todays_parallel,
};
pub(crate) use attrs::{ENUMS, alias};
pub use review::review;
pub use shards::Shards;
pub(crate) use syntax::{parse_attr, parse_tile, print_attr, print_tile};
pub use transfer::{Components, LOGICAL_TYPES, Transfer, is_view};
pub use types::{
    Device, buffer_type, device_shaped, element_of, is_logical, is_tile, layout_of, mentions,
    metal_layout_of, operand_buffer_type, plain_type, scalar_type, spec_of, storage_type,
};

use crate::define::fields::*;
use crate::{Attr, OpKind};

/// Whether this is one of Tenstorrent's dialects.
pub fn is_dialect(name: &str) -> bool {
    ["tt", "ttcore", "ttir", "ttnn", "d2m", "ttmetal", "ttkernel"].contains(&name)
}

/// The ops that store their first operand in their second.
pub const MOVES: [OpKind; 7] = [
    ToLayout::KIND,
    TileTilizeBlock::KIND,
    TileUntilizeBlock::KIND,
    D2mToLayout::KIND,
    ToDevice::KIND,
    ToHost::KIND,
    Mask::KIND,
];

attr_types! {
    LayoutAttr, "a metal layout": Attr => |attr| attr, Attr => |attr: Attr| {
        matches!(Fields::of(attr), Some(Fields::Metal(_) | Fields::Aligned(_))).then_some(attr)
    };
    GridAttr, "a grid": &'a Grid => Grid::attr, &'static Grid => |attr| match Fields::of(attr) {
        Some(Fields::Grid(grid)) => Some(grid),
        _ => None,
    };
}

ops! {
    /// Stores a tensor in the data type, tiles, shards and memory space of `output`.
    ToLayout = "ttir.to_layout" {
        operands { input: One(TENSOR_OR_MEMREF), output: One(TENSOR_OR_MEMREF) }
        options { layout: LayoutAttr }
        results { results: Many(TENSOR) }
        traits [PureOnTensors]
        with {
            format: "$input `,` $output `:` type($input) `into` type($output) \
                     (`hostInfo` `=` $layout^)? attr-dict (`->` type($results)^)?",
            verify: verify::to_layout,
        }
    }

    /// A tensor with a layout, whose contents are undefined.
    Empty = "ttir.empty" {
        results { result: One(STATIC_TENSOR) }
        traits [Pure]
        with { format: "`(` `)` attr-dict `:` type($result)" }
    }

    /// A constant tensor.
    Constant = "ttir.constant" {
        attrs { value: TypedAttr }
        results { result: One(STATIC_TENSOR) }
        traits [Pure, GenericSyntax]
        with { verify: verify::constant }
    }

    /// The same values under another grid, or with `reinterpretLayout` the same bytes as another type.
    ViewLayout = "ttir.view_layout" {
        operands { input: One(TENSOR_OR_MEMREF) }
        defaults { reinterpret as "reinterpretLayout": Stored<Bool> = false }
        results { result: One(TENSOR_OR_MEMREF) }
        traits [Pure, GenericSyntax]
        with { verify: verify::view_layout }
    }

    /// A view whose parts a core fetches into `storage` as it needs them.
    StreamLayout = "ttir.stream_layout" {
        operands { input: One(TENSOR_OR_MEMREF), storage: One(TENSOR_OR_MEMREF) }
        results { result: One(TENSOR_OR_MEMREF) }
        traits [Pure, GenericSyntax]
        with { verify: verify::view }
    }

    /// Runs its regions on each core of a grid. Those that only move or tilize data can be run.
    Generic = "ttir.generic" {
        operands { inputs: Many(TENSOR_OR_MEMREF), outputs: Many(TENSOR_OR_MEMREF) }
        attrs { grid: GridAttr, indexing_maps: MapList, iterator_types: AttrList, threads: AttrList }
        results { results: Many(TENSOR) }
        regions { regions: Many }
        traits [NoTerminator]
        with {
            custom: &syntax::GENERIC,
            verify: verify::destination_style,
            block_names: ("compute", "cb"),
        }
    }

    /// Hands shards on to the outputs of a `ttir.generic`.
    Yield = "ttir.yield" {
        operands { values: Many(ANY) }
        with { format: "($values^ `:` ` ` `(` type($values) `)`)? attr-dict" }
    }

    /// Cuts a shard of scalars into tiles.
    TileTilizeBlock = "ttir.tile_tilize_block" {
        operands { input: One(MEMREF), output: One(MEMREF) }
        traits [GenericSyntax]
        with { verify: |ir, op| verify::tiles_on_one_side(ir, op, 1) }
    }

    /// Turns a shard of tiles into scalars.
    TileUntilizeBlock = "ttir.tile_untilize_block" {
        operands { input: One(MEMREF), output: One(MEMREF) }
        traits [GenericSyntax]
        with { verify: |ir, op| verify::tiles_on_one_side(ir, op, 0) }
    }

    /// The same tensor, from a `ttnn` layout to a metal layout or back.
    LayoutCast = "ttir.ttnn_metal_layout_cast" {
        operands { input: One(TENSOR_OR_MEMREF) }
        results { result: One(TENSOR_OR_MEMREF) }
        traits [Pure]
        with { format: "$input attr-dict `:` type($input) `->` type($result)", verify: verify::view }
    }

    /// Today's name for `ttir.to_layout`.
    D2mToLayout = "d2m.to_layout" {
        operands { input: One(TENSOR_OR_MEMREF), output: One(TENSOR_OR_MEMREF) }
        results { results: Many(TENSOR) }
        traits [PureOnTensors]
        with {
            format: "$input `,` $output `:` type($input) `into` type($output) attr-dict \
                     (`->` type($results)^)?",
            verify: verify::to_layout,
        }
    }

    /// A change of layout from the host to a device.
    ToDevice = "d2m.to_device" {
        operands { input: One(TENSOR_OR_MEMREF), output: One(TENSOR_OR_MEMREF) }
        attrs { layout: LayoutAttr }
        results { results: Many(TENSOR) }
        traits [PureOnTensors]
        with { format: HOST_TRANSFER, verify: verify::to_layout }
    }

    /// A change of layout from a device to the host.
    ToHost = "d2m.to_host" {
        operands { input: One(TENSOR_OR_MEMREF), output: One(TENSOR_OR_MEMREF) }
        attrs { layout: LayoutAttr }
        results { results: Many(TENSOR) }
        traits [PureOnTensors]
        with { format: HOST_TRANSFER, verify: verify::to_layout }
    }

    /// The same tensor with `fill_value` as its padding.
    Mask = "d2m.mask" {
        operands { input: One(TENSOR_OR_MEMREF), output: One(TENSOR_OR_MEMREF) }
        attrs { logical_shape: I64Array, fill_value: Oob }
        results { results: Many(TENSOR) }
        traits [PureOnTensors]
        with {
            format: "$input `,` $output `logical_shape` `=` $logical_shape `fill_value` `=` \
                     $fill_value attr-dict `:` type($input) `into` type($output) (`->` type($results)^)?",
            verify: verify::to_layout,
        }
    }

    /// Today's name for `ttir.empty`.
    D2mEmpty = "d2m.empty" {
        results { result: One(STATIC_TENSOR) }
        traits [Pure]
        with { format: "`(` `)` attr-dict `:` type($result)" }
    }

    /// A view through a map of the device's indices. It runs if it only changes the layout.
    Remap = "d2m.view_layout" {
        operands { input: One(TENSOR_OR_MEMREF) }
        attrs { remapping: Map }
        results { result: One(TENSOR_OR_MEMREF) }
        traits [Pure]
        with { format: "$input `remapping` `=` $remapping attr-dict `:` type($input) `->` type($result)" }
    }
}

const HOST_TRANSFER: &str = "$input `,` $output `layout` `=` $layout `:` type($input) `into` \
                             type($output) attr-dict (`->` type($results)^)?";
