//! The ops of the `gpu` dialect within a launch, as NVVM intrinsics.

use crate::emit::Emitted;
use crate::emit::builder::{I32, I64, Reg, Scalar, Ty, int};
use crate::emit::function::Function;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::affine;
use tilewright_ir::dialects::gpu::{self, Launch, ShuffleMode, WARP_SIZE};
use tilewright_ir::interfaces::constant_int;
use tilewright_ir::{Op, Value, match_op};

impl Function<'_, '_> {
    pub fn gpu_op(&mut self, op: Op) -> Emitted {
        let ir = self.ir;
        let Some(launch) = Launch::around(ir, op).filter(|launch| launch.0 != op) else {
            return Err(self
                .unsupported(op)
                .help("it is for a GPU: use `--engine cuda`, or `--engine interp`"));
        };
        let results = match_op!(ir, op, {
            gpu::Barrier(_) => {
                self.b.call_void("llvm.nvvm.barrier0", &[]);
                Vec::new()
            },
            gpu::LaneId(_) => vec![self.special_register("laneid", WARP_SIZE)],
            gpu::Shuffle(shuffle) => self.shuffle_lanes(shuffle).into(),
            _ => vec![self.launch_index(launch, Launch::index_of(ir, op).ok_or_else(|| self.unsupported(op))?)]
        });
        self.bind_all(ir.results(op), &results)
    }

    /// Adds the constants of all indices last, where an access takes them for free. LLVM cannot find
    /// them again once it has turned their sums into bit operations.
    pub fn kernel_address(
        &mut self,
        start: Reg,
        indices: &[Value],
        strides: &[Reg],
        size: usize,
    ) -> Reg {
        let (ir, mut varying, mut constant) = (self.ir, int(0), int(0));
        for (&index, &stride) in indices.iter().zip(strides) {
            let apply = ir.defined_by::<affine::Apply>(index);
            let (rest, fixed) = match apply
                .and_then(|apply| Some((apply, Linear::of(apply.map(ir).results()[0])?)))
            {
                Some((apply, mut sum)) => {
                    let (operands, fixed) =
                        (self.flat(ir.operands(apply.0)), std::mem::take(&mut sum.constant));
                    let (dims, symbols) = operands.split_at(apply.map(ir).dims());
                    (self.evaluate(sum.to_expr(), dims, symbols), int(fixed))
                }
                None if self.get(index).as_const().is_some() => (int(0), self.get(index)),
                None => (self.get(index), int(0)),
            };
            let [rest, fixed] = [rest, fixed].map(|part| self.b.mul(part, stride));
            (varying, constant) = (self.b.add(varying, rest), self.b.add(constant, fixed));
        }
        let address = self.b.advance(start, varying, size);
        self.b.advance(address, constant, size)
    }

    /// One of the twelve index arguments of a launch, whose sizes are constants.
    pub(super) fn launch_index(&mut self, launch: Launch, position: usize) -> Reg {
        let size = constant_int(self.ir, launch.sizes(self.ir)[position % 6]).unwrap_or(1);
        match position {
            6.. => int(size),
            _ if size == 1 => int(0),
            _ => self.special_register(
                &format!("{}.{}", ["ctaid", "tid"][position / 3], ["x", "y", "z"][position % 3]),
                size,
            ),
        }
    }

    /// Knowing its range lets LLVM do the index arithmetic on it in 32 bits, and without signs.
    fn special_register(&mut self, name: &str, limit: i64) -> Reg {
        let name = format!("llvm.nvvm.read.ptx.sreg.{name}");
        self.b.declarations.insert(format!("declare i32 @{name}()"));
        let value = self
            .b
            .instruction(I32, format_args!("call i32 @{name}(), !range !{{i32 0, i32 {limit}}}"));
        self.b.cast("zext", value, I64)
    }

    /// The hardware moves 32 bits at a time.
    fn shuffle_lanes(&mut self, op: gpu::Shuffle) -> [Reg; 2] {
        let [value, offset, width] =
            [0, 1, 2].map(|position| self.get(self.ir.operand(op.0, position)));
        let lane = self.special_register("laneid", WARP_SIZE);
        let lane = self.b.cast("trunc", lane, I32);
        let (source, mode) = match op.mode(self.ir) {
            ShuffleMode::Xor => (self.b.binary("xor", lane, offset), "bfly"),
            ShuffleMode::Up => (self.b.binary("sub", lane, offset), "idx"),
            ShuffleMode::Down => (self.b.add(lane, offset), "idx"),
            ShuffleMode::Idx => (offset, "idx"),
        };
        let is_valid = self.b.compare("ult", source, width);
        let idle = self.b.binary("sub", I32.constant(WARP_SIZE), width);
        let members = self.b.binary("lshr", I32.constant(-1), idle);
        let selector = if mode == "bfly" { offset } else { source };

        let bits = value.ty.bits() * value.ty.lanes.unwrap_or(1) as u32;
        let (exact, padded) =
            (Ty::of(Scalar::Int(bits)), Ty::of(Scalar::Int(bits.next_multiple_of(32))));
        let own = self.b.cast("bitcast", value, exact);
        let own = self.b.cast("zext", own, padded);
        let taken = (0..padded.bits()).step_by(32).fold(padded.constant(0), |taken, shift| {
            let shift = padded.constant(shift.into());
            let word = self.b.binary("lshr", own, shift);
            let word = self.b.cast("trunc", word, I32);
            let word = self.b.call(
                I32,
                &format!("llvm.nvvm.shfl.sync.{mode}.i32"),
                &[members, word, selector, I32.constant(WARP_SIZE - 1)],
            );
            let word = self.b.cast("zext", word, padded);
            let word = self.b.binary("shl", word, shift);
            self.b.binary("or", taken, word)
        });
        let taken = self.b.cast("trunc", taken, exact);
        let taken = self.b.cast("bitcast", taken, value.ty);
        [self.b.select(is_valid, taken, value), is_valid]
    }
}
