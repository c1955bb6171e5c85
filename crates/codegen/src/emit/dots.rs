//! `tw.dot`, with the addition that follows it, as the CPU's dot-product instruction.

use super::builder::{I32, Reg, Scalar, Ty};
use super::function::Function;
use tilewright_ir::Op;
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::tw::{Dot, DotKind};
use tilewright_runtime::Element;

struct Instruction {
    kind: DotKind,
    lanes: usize,
    extension: &'static str,
    intrinsic: &'static str,
    /// What the intrinsic takes a word to hold.
    element: Scalar,
    /// Whether it also takes the running sum.
    accumulates: bool,
}

const fn row(
    kind: DotKind,
    lanes: usize,
    extension: &'static str,
    intrinsic: &'static str,
    element: Scalar,
) -> Instruction {
    Instruction {
        kind,
        lanes,
        extension,
        intrinsic,
        element,
        accumulates: !matches!(kind, DotKind::S16),
    }
}

/// Whole words, where LLVM has changed an intrinsic's operands, since it still reads that form.
const WORD: Scalar = Scalar::Int(32);
const BYTE: Scalar = Scalar::Int(8);
const SHORT: Scalar = Scalar::Int(16);

/// Of those that a CPU has for one kind, the narrowest comes first.
#[rustfmt::skip]
const INSTRUCTIONS: &[Instruction] = &[
    row(DotKind::U8S8, 8, "avxvnni", "x86.avx512.vpdpbusd.256", WORD),
    row(DotKind::U8S8, 8, "avx512vnni", "x86.avx512.vpdpbusd.256", WORD),
    row(DotKind::U8S8, 16, "avx512vnni", "x86.avx512.vpdpbusd.512", WORD),
    row(DotKind::S8S8, 8, "avxvnniint8", "x86.avx2.vpdpbssd.256", WORD),
    row(DotKind::U8U8, 8, "avxvnniint8", "x86.avx2.vpdpbuud.256", WORD),
    row(DotKind::S16, 4, "sse3", "x86.sse2.pmadd.wd", SHORT),
    row(DotKind::S16, 8, "avx2", "x86.avx2.pmadd.wd", SHORT),
    row(DotKind::S16, 16, "avx512bw", "x86.avx512.pmaddw.d.512", SHORT),
    row(DotKind::BF16, 8, "avx512bf16", "x86.avx512bf16.dpbf16ps.256", WORD),
    row(DotKind::BF16, 16, "avx512bf16", "x86.avx512bf16.dpbf16ps.512", WORD),
    row(DotKind::U8S8, 4, "i8mm", "aarch64.neon.usdot.v4i32.v16i8", BYTE),
    row(DotKind::S8S8, 4, "dotprod", "aarch64.neon.sdot.v4i32.v16i8", BYTE),
    row(DotKind::U8U8, 4, "dotprod", "aarch64.neon.udot.v4i32.v16i8", BYTE),
    row(DotKind::BF16, 4, "bf16", "aarch64.neon.bfdot.v4f32.v8bf16", Scalar::NativeHalf(Element::BF16)),
];

impl Function<'_, '_> {
    /// The result of `op`, if it is a dot product or adds one to a sum.
    pub fn dot_product(&mut self, op: Op, ty: Ty) -> Option<Reg> {
        let ir = self.ir;
        if let Some(dot) = ir.view::<Dot>(op) {
            let nothing = if ty.is_float() { ty.number(-0.0) } else { ty.constant(0) };
            return Some(self.add_dot(nothing, dot));
        }
        if !ir.is::<arith::AddI>(op) && !ir.is::<arith::AddF>(op) {
            return None;
        }
        let (position, dot) = [1, 0]
            .into_iter()
            .find_map(|at| Some((at, ir.defined_by::<Dot>(ir.operand(op, at))?)))?;
        // Every user of a product must see the same bits.
        ir.only_use(dot.result(ir))?;
        Some(self.add_dot(self.get(ir.operand(op, 1 - position)), dot))
    }

    fn add_dot(&mut self, sum: Reg, dot: Dot) -> Reg {
        let (kind, words) =
            (dot.kind(self.ir), [dot.lhs(self.ir), dot.rhs(self.ir)].map(|word| self.get(word)));
        self.add_dot_of_words(sum, words, kind)
    }

    fn instruction_for(&self, kind: DotKind, sum: Ty) -> Option<&'static Instruction> {
        INSTRUCTIONS.iter().find(|instruction| {
            instruction.kind == kind
                && sum.lanes.is_some_and(|lanes| lanes <= instruction.lanes)
                && self.unit.has(instruction.extension)
        })
    }

    fn add_dot_of_words(&mut self, sum: Reg, words: [Reg; 2], kind: DotKind) -> Reg {
        let Some(instruction) = self.instruction_for(kind, sum.ty) else {
            if kind.bits() == 8 && self.instruction_for(DotKind::S16, sum.ty).is_some() {
                return self.as_shorts(sum, words, kind);
            }
            return self.element_by_element(sum, words, kind);
        };
        let [start, a, b] =
            [sum, words[0], words[1]].map(|vector| self.with_lanes(vector, instruction.lanes));
        let element = Ty::of(instruction.element);
        let elements =
            Ty { lanes: Some(instruction.lanes * 32 / element.bits() as usize), ..element };
        let [a, b] = [a, b].map(|words| self.b.cast("bitcast", words, elements));
        let name = format!("llvm.{}", instruction.intrinsic);
        let total = if instruction.accumulates {
            self.b.call(start.ty, &name, &[start, a, b])
        } else {
            let products = self.b.call(start.ty, &name, &[a, b]);
            self.b.binary("add", start, products)
        };
        self.with_lanes(total, sum.ty.lanes.unwrap_or(1))
    }

    /// The first `lanes` of a vector, with zeros past its end.
    pub fn with_lanes(&mut self, vector: Reg, lanes: usize) -> Reg {
        let own = vector.ty.lanes.unwrap_or(1);
        if own == lanes {
            return vector;
        }
        let picks: Vec<_> = (0..lanes).map(|lane| lane.min(own) as i64).collect();
        self.b.shuffle(vector, vector.ty.constant(0), &picks)
    }

    /// Takes the even bytes and then the odd ones as 16-bit integers, so nothing can saturate.
    fn as_shorts(&mut self, mut sum: Reg, words: [Reg; 2], kind: DotKind) -> Reg {
        let shorts = Ty { scalar: SHORT, lanes: sum.ty.lanes.map(|lanes| 2 * lanes) };
        for below_top in [8, 0] {
            let pairs = [0, 1].map(|side| {
                let both = self.b.cast("bitcast", words[side], shorts);
                let on_top = self.b.with_constant("shl", both, below_top);
                let shift = if kind.is_signed(side) { "ashr" } else { "lshr" };
                let widened = self.b.with_constant(shift, on_top, 8);
                self.b.cast("bitcast", widened, sum.ty)
            });
            sum = self.add_dot_of_words(sum, pairs, DotKind::S16);
        }
        sum
    }

    fn element_by_element(&mut self, mut sum: Reg, words: [Reg; 2], kind: DotKind) -> Reg {
        let (bits, word) = (i64::from(kind.bits()), sum.ty.with(I32.scalar));
        for position in 0..i64::from(kind.elements_per_word()) {
            let [a, b] = [0, 1].map(|side| {
                let on_top = self.b.with_constant("shl", words[side], 32 - bits * (position + 1));
                if kind != DotKind::BF16 {
                    return self.b.with_constant(
                        if kind.is_signed(side) { "ashr" } else { "lshr" },
                        on_top,
                        32 - bits,
                    );
                }
                let alone = self.b.binary("and", on_top, word.constant(-1 << bits));
                self.b.cast("bitcast", alone, sum.ty)
            });
            sum = if kind == DotKind::BF16 {
                self.b.intrinsic("fmuladd", &[a, b, sum])
            } else {
                let product = self.b.binary("mul", a, b);
                self.b.binary("add", sum, product)
            };
        }
        sum
    }
}
