//! Vectors that cross the edge of a block: arguments, results of loops and calls, and yields.
//! Each becomes the list of its rows' pieces, so that both sides agree from the type alone.

use super::geometry::{Coord, Grid, Piece, last_long_dim};
use super::{Pieces, is_vector};
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::vector::{self, Punctuation};
use tilewright_ir::dialects::{builtin, func, scf};
use tilewright_ir::{NewOp, Op, Rewriter, Type, Value};

/// More pieces than this would take LLVM minutes.
pub const MAX_HELD_PIECES: i64 = 1 << 13;

/// Removes the vector arguments that `split_arguments` has put pieces beside.
pub fn drop_arguments(rw: &mut Rewriter, function: Op, split: Vec<Value>) {
    let blocks: Vec<_> = split.iter().filter_map(|&argument| rw.defining_block(argument)).collect();
    let split: FxHashSet<_> = split.into_iter().collect();
    for block in blocks {
        let arguments = rw.arguments(block).to_vec();
        rw.erase_arguments(block, |position| split.contains(&arguments[position]));
    }
    let returns = rw.children(function).find(|&op| rw.is::<func::Return>(op));
    if let Some(returns) = returns {
        let ty = Type::function(
            &rw.types(rw.arguments(rw.body(function))),
            &rw.types(rw.operands(returns)),
        );
        func::Func(function).set_function_type(rw, ty);
    }
}

impl Pieces {
    fn rows(&mut self, rw: &mut Rewriter, op: Op, ty: Type) -> Grid {
        let grid = self.grid(ty, last_long_dim(ty.shape()));
        if grid.len() <= MAX_HELD_PIECES {
            return grid;
        }
        self.refuse(rw.before(op), op, ty, &format!("cannot pass on a vector as large as `{ty}`"));
        Grid { shape: vec![1; ty.rank()], ..grid }
    }

    fn piece_types(grid: &Grid, ty: Type) -> Vec<Type> {
        grid.pieces().iter().map(|piece| piece.ty(ty.element())).collect()
    }

    /// Gives each vector argument of a block its pieces as further arguments. Returns the vectors.
    pub fn split_arguments(&mut self, rw: &mut Rewriter, ops: &[Op]) -> Vec<Value> {
        let mut split = Vec::new();
        for &op in ops {
            let blocks: Vec<_> =
                rw.regions(op).iter().flat_map(|&region| rw.blocks(region)).copied().collect();
            for block in blocks {
                for (position, argument) in
                    rw.arguments(block).to_vec().into_iter().enumerate().rev()
                {
                    let ty = rw.ty(argument);
                    if ty.is_vector() {
                        let grid = self.rows(rw, op, ty);
                        let places = Self::piece_types(&grid, ty).into_iter().zip(position..);
                        let pieces = places
                            .map(|(ty, place)| rw.insert_argument(block, place, ty))
                            .collect();
                        self.held.insert(argument, (grid, pieces));
                        split.push(argument);
                    }
                }
            }
        }
        split
    }

    /// Rebuilds an op that only passes vectors on.
    pub fn split_op(&mut self, rw: &mut Rewriter, op: Op) {
        if rw.is::<builtin::UnrealizedConversionCast>(op)
            || !matches!(rw.kind(op).dialect(), "scf" | "cf" | "func")
        {
            self.refuse(rw, op, Type::index(), "on vectors is not supported");
            return;
        }
        let mut new = NewOp {
            operands: Default::default(),
            segments: Default::default(),
            ..NewOp::like(rw, op)
        };
        for group in 0..rw.kind(op).operands.len() {
            let mut values = Vec::new();
            for operand in rw.operand_group(op, group).to_vec() {
                if is_vector(rw, operand) {
                    let pieces = self.rows(rw, op, rw.ty(operand)).pieces();
                    values.extend(pieces.iter().map(|piece| self.get(rw, operand, piece)));
                } else {
                    values.push(operand);
                }
            }
            new.add_group(&values);
        }
        let old_types = std::mem::take(&mut new.result_types);
        let grids: Vec<_> =
            old_types.iter().map(|&ty| ty.is_vector().then(|| self.rows(rw, op, ty))).collect();
        for (&ty, grid) in old_types.iter().zip(&grids) {
            new.result_types
                .extend(grid.as_ref().map_or(vec![ty], |grid| Self::piece_types(grid, ty)));
        }
        for region in rw.regions(op).to_vec() {
            let moved = rw.new_region();
            rw.move_region(region, moved);
            new.regions.push(moved);
        }
        let (rebuilt, mut next) = (rw.create(new), 0);
        self.overwriters
            .values_mut()
            .filter(|stop| **stop == Some(op))
            .for_each(|stop| *stop = Some(rebuilt));
        for (result, grid) in rw.results(op).to_vec().into_iter().zip(grids) {
            let Some(grid) = grid else {
                rw.replace_uses(result, rw.result(rebuilt, next));
                next += 1;
                continue;
            };
            let (count, columns) =
                (grid.len() as usize, grid.lane.map_or(1, |lane| grid.extent(lane)) as usize);
            if rw.is::<scf::For>(op) {
                self.carried_tiles.entry(rebuilt).or_insert((next, count / columns, columns));
            }
            self.held.insert(result, (grid, rw.results(rebuilt)[next..next + count].to_vec()));
            next += count;
        }
    }

    pub fn print(&mut self, rw: &mut Rewriter, print: vector::Print) {
        let Some(source) = print.source(rw) else { return };
        self.print_from(rw, source, Vec::new());
        vector::Print::build(rw, None).set_punctuation(rw, print.punctuation(rw));
    }

    fn print_from(&mut self, rw: &mut Rewriter, source: Value, outer: Vec<Coord>) {
        let put = |rw: &mut Rewriter, value, punctuation| {
            _ = vector::Print::build(rw, value).set_punctuation(rw, punctuation)
        };
        let shape = rw.ty(source).shape();
        let bracketed = outer.len() < shape.len().max(1);
        if bracketed {
            put(rw, None, Punctuation::Open);
        }
        if let Some(&extent) = shape.get(outer.len()) {
            for position in 0..extent {
                if position > 0 {
                    put(rw, None, Punctuation::Comma);
                }
                self.print_from(rw, source, [&outer[..], &[Coord::at(position)]].concat());
            }
        } else {
            let element = self.get(rw, source, &Piece::element(outer));
            put(rw, Some(element), Punctuation::NoPunctuation);
        }
        if bracketed {
            put(rw, None, Punctuation::Close);
        }
    }
}
