//! `vector.gather` on one register.
//!
//! The lanes of a resize, a flip or a shift ask for elements that lie close together. That is tested
//! at run time, and then one or two loads and a permutation do the work of a load for each lane.

use super::Emitted;
use super::builder::{I1, I32, I64, PTR, Reg, Ty, int};
use super::function::Function;
use tilewright_ir::dialects::vector;

/// An instruction that picks 32-bit lanes from `sources` registers by a vector of positions.
struct Permutation {
    extension: &'static str,
    lanes: usize,
    sources: usize,
    intrinsic: &'static str,
}

const PERMUTATIONS: [Permutation; 2] = [
    Permutation {
        extension: "avx512f",
        lanes: 16,
        sources: 2,
        intrinsic: "llvm.x86.avx512.vpermi2var.d.512",
    },
    Permutation { extension: "avx2", lanes: 8, sources: 1, intrinsic: "llvm.x86.avx2.permd" },
];
const LANE_BYTES: usize = 4;

/// The operands of a gather: lane `i` is `start[indices[i]]` where `mask` is set.
#[derive(Clone, Copy)]
struct Lanes {
    start: Reg,
    indices: Reg,
    mask: Reg,
    otherwise: Reg,
}

impl Function<'_, '_> {
    pub fn gather(&mut self, op: vector::Gather, ty: Ty) -> Emitted<Reg> {
        let operands = self.ir.operands(op.0);
        let &[.., indices, mask, otherwise] = &self.flat(operands)[..] else {
            return Err(self.unsupported(op.0));
        };
        let indices = self.b.resize("sext", indices, ty.with(I64.scalar));
        let otherwise = self.b.cast("zext", otherwise, ty.stored());
        let lanes = Lanes { start: self.address(operands)?, indices, mask, otherwise };
        let suits = |permutation: &&Permutation| {
            ty.lanes == Some(permutation.lanes)
                && ty.lane_bytes() == LANE_BYTES
                && self.unit.has(permutation.extension)
        };
        let Some(permutation) = PERMUTATIONS.iter().find(suits) else {
            let gathered = self.lane_by_lane(lanes);
            return Ok(self.b.cast("trunc", gathered, ty));
        };

        let view = self.descriptor(operands[0]);
        let (window, positions, is_near) =
            self.window(lanes, permutation.lanes * permutation.sources);
        let [first, base] =
            [window, view.base].map(|address| self.b.cast("ptrtoint", address, I64));
        let offset = self.b.binary("sub", first, base);
        let last_offset = self.b.add(
            view.capacity,
            int(-((permutation.lanes * permutation.sources * LANE_BYTES) as i64)),
        );
        let tests =
            [self.b.compare("sge", offset, int(0)), self.b.compare("sle", offset, last_offset)];
        let can_permute =
            tests.into_iter().fold(is_near, |all, test| self.b.binary("and", all, test));

        let (near, far, done) =
            (self.b.new_block(&[]), self.b.new_block(&[]), self.b.new_block(&[ty]));
        self.b.branch(can_permute, (near, &[]), (far, &[]));
        self.b.enter(near);
        let words = ty.with(I32.scalar);
        let mut arguments = vec![self.b.load(words, window), positions];
        if permutation.sources == 2 {
            let second = self.b.advance(window, int(permutation.lanes as i64), LANE_BYTES);
            arguments.push(self.b.load(words, second));
        }
        let picked = self.b.call(words, permutation.intrinsic, &arguments);
        let picked = self.b.cast("bitcast", picked, ty);
        let picked = self.b.select(mask, picked, otherwise);
        self.b.jump(done, &[picked]);
        self.b.enter(far);
        let gathered = self.lane_by_lane(lanes);
        self.b.jump(done, &[gathered]);
        Ok(self.b.enter(done)[0])
    }

    /// The address of the first or the last lane, whichever is lower, each lane's distance from it,
    /// and whether all those are less than `length`.
    fn window(&mut self, lanes: Lanes, length: usize) -> (Reg, Reg, Reg) {
        let count = lanes.indices.ty.lanes.unwrap_or(1);
        let indices = self.b.freeze(lanes.indices);
        let first = self.b.shuffle(indices, indices, &vec![0; count]);
        let indices = self.b.select(lanes.mask, indices, first);
        let last = self.b.shuffle(indices, indices, &vec![count as i64 - 1; count]);
        let lowest = self.b.intrinsic("smin", &[first, last]);
        let distances = self.b.binary("sub", indices, lowest);
        let are_near = self.b.compare("ult", distances, distances.ty.constant(length as i64));
        let is_near = self.b.call(
            I1,
            &format!("llvm.vector.reduce.and.{}", are_near.ty.suffix()),
            &[are_near],
        );
        let lowest = self.b.extract(lowest, int(0));
        let positions = self.b.cast("trunc", distances, distances.ty.with(I32.scalar));
        (self.b.advance(lanes.start, lowest, LANE_BYTES), positions, is_near)
    }

    fn lane_by_lane(&mut self, Lanes { start, indices, mask, otherwise }: Lanes) -> Reg {
        let (ty, bytes) = (otherwise.ty, otherwise.ty.lane_bytes());
        let step = format_args!("getelementptr [{bytes} x i8], {start}, {indices}");
        let addresses = self.b.instruction(ty.with(PTR.scalar), step);
        let name = format!("llvm.masked.gather.{}.{}", ty.suffix(), addresses.ty.suffix());
        self.b.call(ty, &name, &[addresses, I32.constant(bytes as i64), mask, otherwise])
    }
}
