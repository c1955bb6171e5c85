//! A structured op on buffers becomes its loops, with loads, the body and stores inside.

use crate::emit::{self, Range};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{affine, memref, scf};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, Diagnostic, Mapping, Mixed, Op, Rewriter, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    For,
    /// `affine.for`, with affine loads and stores.
    Affine,
    /// `scf.parallel` for each run of parallel loops, and `scf.for` for the others.
    Parallel,
}

/// Replaces `op` by `scf.for` loops, and gives them, outermost first.
pub fn linalg_to_loops(rw: &mut Rewriter, op: Op) -> Result<Vec<Op>, Diagnostic> {
    linalg_to_loops_of(rw, op, LoopKind::For)
}

pub fn linalg_to_loops_of(
    rw: &mut Rewriter,
    op: Op,
    kind: LoopKind,
) -> Result<Vec<Op>, Diagnostic> {
    let Some(this) = Structured::of(rw, op).filter(|this| this.is_on_buffers(rw)) else {
        let error = Diagnostic::error(
            rw.loc(op),
            format!(
                "cannot turn `{}` into loops: it is not a structured op on buffers",
                rw.name(op)
            ),
        );
        return Err(error.help("bufferize first"));
    };
    let loops = rw.scoped(|rw| {
        rw.before(op);
        let extents: Vec<_> = this
            .extent_sources(rw)
            .into_iter()
            .map(|(operand, dim)| emit::dim(rw, operand, dim))
            .collect();
        let (loops, indices) = open_loops(rw, this, &extents, kind);
        emit_iteration(rw, this, &indices, kind);
        loops
    });
    rw.erase(op);
    Ok(loops)
}

/// Builds empty loops and leaves the insertion point in the innermost. Gives them and their variables.
fn open_loops(
    rw: &mut Rewriter,
    this: Structured,
    extents: &[Mixed],
    kind: LoopKind,
) -> (Vec<Op>, Vec<Value>) {
    let iterators = this.iterators(rw);
    let is_joint = |dim: usize| {
        kind == LoopKind::Parallel
            && iterators[dim] == IteratorType::Parallel
            && this.maps(rw).last().is_some_and(|map| map.position_of_dim(dim).is_some())
    };
    let dims: Vec<_> = (0..extents.len()).map(|dim| (is_joint(dim), extents[dim])).collect();
    let (mut loops, mut indices) = (Vec::new(), Vec::new());
    let mut as_values = |bounds: &[Mixed]| {
        if kind == LoopKind::Affine { Vec::new() } else { emit::values(rw, bounds) }
    };
    let (uppers, units) =
        (as_values(extents), as_values(&[0.into(), 1.into()][..2.min(2 * extents.len())]));
    for run in dims.chunk_by(|a, b| a.0 && b.0) {
        let (first, count) = (indices.len(), run.len());
        let looped = match (kind, run[0]) {
            (LoopKind::Affine, (_, extent)) => {
                let upper = extent
                    .as_const()
                    .map_or(AffineMap::of(0, 1, [AffineExpr::symbol(0)]), |extent| {
                        AffineMap::of(0, 0, [extent.into()])
                    });
                let looped = affine::For::build(
                    rw,
                    &[],
                    &[],
                    extent.as_value().as_slice(),
                    &[],
                    AffineMap::of(0, 0, [0.into()]),
                    upper,
                    1,
                );
                emit::block(rw, looped.region(rw), &[Type::index()], |rw, _| {
                    affine::Yield::build(rw, &[])
                });
                looped.0
            }
            (_, (true, _)) => {
                let looped = scf::Parallel::build(
                    rw,
                    &[],
                    &vec![units[0]; count],
                    &uppers[first..][..count],
                    &vec![units[1]; count],
                    &[],
                );
                emit::block(rw, looped.region(rw), &vec![Type::index(); count], |rw, _| {
                    scf::Reduce::build(rw, &[])
                });
                looped.0
            }
            _ => {
                emit::for_loop(rw, Range::new(units[0], uppers[first], units[1]), &[], |_, _, _| {
                    Vec::new()
                })
                .0
            }
        };
        let body = rw.body(looped);
        indices.extend_from_slice(rw.arguments(body));
        loops.push(looped);
        rw.at_start(body);
    }
    (loops, indices)
}

fn emit_iteration(rw: &mut Rewriter, this: Structured, indices: &[Value], kind: LoopKind) {
    let (maps, operands, body) = (this.maps(rw), rw.operands(this.0).to_vec(), this.body(rw));
    let point: Vec<Mixed> = indices.iter().map(|&index| index.into()).collect();
    let place = |rw: &mut Rewriter, map| {
        let place = emit::apply_map(rw, map, &point);
        emit::values(rw, &place)
    };
    let mut mapping = Mapping::new();
    for (position, (&operand, &map)) in operands.iter().zip(&maps).enumerate() {
        let ty = rw.ty(operand);
        let element = match kind {
            _ if !ty.is_memref() || !this.reads_operand(rw, position) => operand,
            LoopKind::Affine => {
                affine::Load::build(rw, ty.element(), operand, indices, map).result(rw)
            }
            _ => {
                let place = place(rw, map);
                memref::Load::build(rw, ty.element(), operand, &place).result(rw)
            }
        };
        mapping.insert(rw.arguments(body)[position], element);
    }
    for index in this.index_ops(rw) {
        let variable = indices[index.dim(rw) as usize];
        rw.replace_op(index.0, &[variable]);
    }
    let first_init = this.inputs(rw).len();
    for (position, element) in (first_init..).zip(rw.clone_body(body, &mut mapping)) {
        if kind == LoopKind::Affine {
            affine::Store::build(rw, element, operands[position], indices, maps[position]);
        } else {
            let place = place(rw, maps[position]);
            memref::Store::build(rw, element, operands[position], &place);
        }
    }
}
