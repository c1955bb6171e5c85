//! `tw.scale`, which is one instruction on AVX-512.

use super::builder::{I32, Reg, Scalar, Ty};
use super::extremes::CURRENT_ROUNDING;
use super::function::Function;

/// The bits of the registers that `vscalef` takes.
const WIDTHS: [usize; 3] = [128, 256, 512];

impl Function<'_, '_> {
    pub fn times_power_of_two(&mut self, x: Reg, exponent: Reg) -> Reg {
        let Some(own_lanes) = x.ty.lanes.filter(|_| self.unit.has("avx512vl")) else {
            return self.scale_by_library(x, exponent);
        };
        let lane_bits = x.ty.bits() as usize;
        let width = WIDTHS.into_iter().find(|&width| own_lanes * lane_bits <= width);
        let Some(width) = width else { return self.scale_in_halves(x, exponent, own_lanes) };
        let lanes = width / lane_bits;
        let [x, exponent] = [x, exponent].map(|vector| self.with_lanes(vector, lanes));
        let all_lanes = Ty::of(Scalar::Int(lanes.max(8) as u32)).constant(-1);
        let mut arguments = vec![x, exponent, x.ty.constant(0), all_lanes];
        arguments.extend((width == 512).then_some(I32.constant(CURRENT_ROUNDING)));
        let suffix = if lane_bits == 32 { "ps" } else { "pd" };
        let name = format!("llvm.x86.avx512.mask.scalef.{suffix}.{width}");
        let scaled = self.b.call(x.ty, &name, &arguments);
        self.with_lanes(scaled, own_lanes)
    }

    fn scale_in_halves(&mut self, x: Reg, exponent: Reg, lanes: usize) -> Reg {
        let half = lanes.div_ceil(2) as i64;
        let [low, high] = [0, half].map(|first| {
            let picks: Vec<_> = (first..first + half).collect();
            let [x, exponent] = [x, exponent].map(|vector| self.b.shuffle(vector, vector, &picks));
            self.times_power_of_two(x, exponent)
        });
        self.b.shuffle(low, high, &(0..lanes as i64).collect::<Vec<_>>())
    }

    fn scale_by_library(&mut self, x: Reg, exponent: Reg) -> Reg {
        let whole = self.b.cast("fptosi", exponent, x.ty.with(I32.scalar));
        let whole = self.b.freeze(whole);
        let name = format!("llvm.ldexp.{}.{}", x.ty.suffix(), whole.ty.suffix());
        let scaled = self.b.call(x.ty, &name, &[x, whole]);
        let is_nan = self.b.compare("uno", exponent, exponent);
        self.b.select(is_nan, exponent, scaled)
    }
}
