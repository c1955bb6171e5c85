//! Vectorizes a tile by the bounds of its extents, so that the caller needs to give no sizes.

use crate::reindex::resolve_windows;
use tilewright_analysis::bounds;
use tilewright_ir::{Op, Rewriter};
use tilewright_transforms::refusal::{Refusable, Safety, refuse};
use tilewright_transforms::structured;
use tilewright_transforms::vectorize::{Options, VectorSize, vectorize};

pub fn vectorize_tile(rw: &mut Rewriter, op: Op, safety: Safety) -> Refusable {
    let target = structured::expect_structured(rw, "vectorize", op)?;
    let mut sizes = Vec::new();
    for (dim, (shaped, at)) in target.extent_sources(rw).into_iter().enumerate() {
        let fixed = Some(target.static_extents(rw)[dim]).filter(|&extent| extent >= 0);
        let Some(lanes) = fixed.or_else(|| bounds::dim_upper(rw, shaped, at)) else {
            return refuse(
                rw,
                "vectorize",
                op,
                format!("the extent of loop d{dim} has no constant bound"),
                "tile that loop first",
            );
        };
        sizes.push(VectorSize { lanes, scalable: false });
    }
    let op = resolve_windows(rw, target).unwrap_or(op);
    vectorize(
        rw,
        op,
        &Options { sizes, nd_extract: true, steady_inputs: true, safety, ..Default::default() },
    )
}
