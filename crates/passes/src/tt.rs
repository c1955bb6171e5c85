//! The passes of Tenstorrent's compiler that `opt` offers.

use crate::Pass;
use tilewright_bufferize::{self as bufferize, Layout, Options};
use tilewright_transforms::tt::{
    lower_to_layout, materialize_returned_views, prepare_for_bufferization,
};

const REGISTER_DEVICE: Pass = Pass {
    name: "tt-register-device",
    summary: "Accepted and ignored: no pass here depends on the device",
    options: &["system-desc-path", "mock-system-desc-arch", "mesh-shape"],
    run: |_, _, _| Ok(()),
};

const LOWER_TO_LAYOUT: Pass = Pass {
    name: "ttir-lower-to-layout",
    summary: "Split each to_layout into host transfers, moves and changes of format",
    options: &[],
    run: |rw, root, _| lower_to_layout(rw, root),
};

pub static PASSES: &[Pass] = &[
    REGISTER_DEVICE,
    Pass { name: "ttcore-register-device", ..REGISTER_DEVICE },
    LOWER_TO_LAYOUT,
    Pass { name: "d2m-lower-to-layout", ..LOWER_TO_LAYOUT },
    Pass {
        name: "d2m-materialize-view-returns",
        summary: "Copy each d2m.view_layout that a function returns",
        options: &[],
        run: |rw, root, _| materialize_returned_views(rw, root),
    },
    Pass {
        name: "ttir-prepare-tensors-for-bufferization",
        summary: "Give tensors with a layout the shape of their grid and shards",
        options: &[],
        run: |rw, root, _| prepare_for_bufferization(rw, root),
    },
    Pass {
        name: "ttir-bufferization-pipeline",
        summary: "The same, then bufferize across function boundaries",
        options: &[],
        run: |rw, root, _| {
            let options = Options {
                function_boundaries: true,
                boundary_layout: Layout::Identity,
                unknown_layout: Layout::Identity,
                ..Options::default()
            };
            bufferize::bufferize(rw, root, &options).map(drop)
        },
    },
];
