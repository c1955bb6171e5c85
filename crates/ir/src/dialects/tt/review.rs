//! What is wrong with one type: with its layout on a chip, or among the numbers that it repeats.

use super::types::sums;
use super::{Device, Fields, TtnnLayout, spec_of};
use crate::Type;
use tilewright_layout::{self as layout, Chip, Paging, Problem, Space, Spec, sizes_text};

pub fn review(ty: Type, chip: &Chip) -> Vec<Problem> {
    let fields = ty.encoding().or(ty.layout()).and_then(Fields::of);
    // A view takes no memory, and a bare shard is part of a buffer that is reviewed itself.
    if matches!(fields, None | Some(Fields::View(_))) {
        return Vec::new();
    }
    let spec = match spec_of(ty) {
        Ok(spec) => spec,
        Err(error) => {
            return vec![Problem {
                is_error: !error.is_unsupported,
                message: error.message,
                fix: None,
            }];
        }
    };
    let mut problems = layout::review(&spec, chip);
    match fields {
        Some(Fields::Shard { strides, .. } | Fields::Interleaved { strides }) => {
            problems.extend(wrong_strides(ty, strides))
        }
        Some(Fields::Ttnn(layout)) if problems.iter().all(|problem| !problem.is_error) => {
            problems
                .extend(wrong_map(layout, &spec).into_iter().chain(wrong_memref(layout, &spec)));
        }
        _ => {}
    }
    problems
}

fn wrong_strides(ty: Type, strides: &[usize]) -> Option<Problem> {
    let device = Device::of(ty, None).ok()?;
    let dense = device.strides();
    (strides != dense).then(|| Problem {
        // Larger strides leave gaps, but smaller ones make elements overlap.
        is_error: strides.iter().zip(&dense).any(|(given, needed)| given < needed),
        message: format!(
            "the strides are {}, but a shard of {} {} has {}",
            sizes_text(strides),
            sizes_text(&device.allocation),
            device.element,
            sizes_text(&dense)
        ),
        fix: Some(format!("give it the strides {}", sizes_text(&dense))),
    })
}

fn wrong_map(layout: &TtnnLayout, spec: &Spec) -> Option<Problem> {
    let strides = |map: &[layout::Sum]| {
        let mut terms: Vec<_> = (0..)
            .zip(map)
            .flat_map(|(result, sum)| {
                sum.terms.iter().map(move |term| (term.dim, result, term.scale))
            })
            .collect();
        terms.retain(|term| spec.shape[term.0] > 1);
        terms.sort_unstable();
        terms
    };
    let wanted = spec.map().ok()?.0;
    let agrees =
        sums(layout.map, spec.shape.len()).is_ok_and(|given| strides(&given) == strides(&wanted));
    (!agrees).then(|| Problem {
        is_error: false,
        message: format!(
            "the map {} is not how ttnn lays out a tensor of {}",
            layout.map,
            sizes_text(&spec.shape)
        ),
        fix: Some(format!(
            "give it the map {}",
            super::types::affine_map(&wanted, spec.shape.len())
        )),
    })
}

/// The memref that the grid implies, if the given one is another.
fn wrong_memref(layout: &TtnnLayout, spec: &Spec) -> Option<Problem> {
    let (extent, cores) = (spec.extent().ok()?, spec.grid.iter().product::<usize>());
    let split = |grid: [usize; 2]| {
        spec.element.covering(&[0, 1].map(|dim| extent[dim].div_ceil(grid[dim])))
    };
    let wanted = match layout.paging()? {
        Paging::Height => split([cores, 1]),
        Paging::Width => split([1, cores]),
        Paging::Block => split(*spec.grid.as_array()?),
        Paging::Interleaved if spec.space == Space::L1 => {
            vec![1, split([1, 1]).iter().product::<usize>().div_ceil(cores)]
        }
        Paging::Interleaved | Paging::InOrder => split([1, 1]),
    };
    (wanted != spec.allocation).then(|| Problem {
        is_error: false,
        message: format!(
            "the memref is {}, but a tensor of {} on a grid of {} makes it {}",
            sizes_text(&spec.allocation),
            sizes_text(&spec.shape),
            sizes_text(&spec.grid),
            sizes_text(&wanted)
        ),
        fix: Some(format!("give the memref the shape {}, or change the grid", sizes_text(&wanted))),
    })
}
