//! Vectors of one dimension.

use super::Emitted;
use super::builder::{I32, I64, Reg, Ty, int};
use super::function::Function;
use super::types::element_of;
use crate::host::Printed;
use tilewright_ir::dialects::vector::{self, CombiningKind, Punctuation};
use tilewright_ir::{Op, Signedness, TypeKind, match_op};

impl Function<'_, '_> {
    pub fn vector_op(&mut self, op: Op) -> Emitted {
        let (ir, operands) = (self.ir, self.ir.operands(op));
        let ty = ir.results(op).first().map_or(Ok(I64), |&result| self.type_of(ir.ty(result)))?;
        // The operands of an access, after the memref and its indices.
        let last = |back: usize| self.get(operands[operands.len() - back]);
        let value = match_op!(ir, op, {
            vector::Print(print) => return self.print_op(print),
            vector::Store(store) => {
                let (value, address) = (self.get(operands[0]), self.address(&operands[1..])?);
                match store.alignment(ir).filter(|_| store.nontemporal(ir)) {
                    Some(alignment) => self.b.store_past_cache(value, address, alignment),
                    None => self.b.store_aligned(value, address, store.alignment(ir)),
                }
                return Ok(());
            },
            vector::MaskedStore(_) => {
                let (mask, value, address) = (last(2), last(1), self.address(operands)?);
                let value = self.b.cast("zext", value, value.ty.stored());
                let name = format!("llvm.masked.store.{}.p0", value.ty.suffix());
                self.b.call_void(&name, &[value, address, alignment(value.ty), mask]);
                return Ok(());
            },
            vector::Load(load) => {
                let address = self.address(operands)?;
                self.b.load_aligned(ty, address, load.alignment(ir))
            },
            vector::MaskedLoad(_) => {
                let (mask, otherwise, address) = (last(2), last(1), self.address(operands)?);
                let otherwise = self.b.cast("zext", otherwise, ty.stored());
                let name = format!("llvm.masked.load.{}.p0", otherwise.ty.suffix());
                let loaded = self.b.call(otherwise.ty, &name, &[address, alignment(ty), mask, otherwise]);
                self.b.cast("trunc", loaded, ty)
            },
            vector::Gather(gather) => self.gather(gather, ty)?,
            vector::Broadcast(_) => {
                let first = self.b.insert(ty.constant(0), last(1), int(0));
                self.b.shuffle(first, first, &vec![0; ty.lanes.unwrap_or(1)])
            },
            vector::FromElements(_) => {
                let lanes = self.flat(operands).into_iter().zip(0..);
                lanes.fold(ty.constant(0), |vector, (value, lane)| self.b.insert(vector, value, int(lane)))
            },
            vector::Extract(extract) => {
                let lane = self.mixed_list(extract.static_position(ir), &operands[1..])[0];
                self.b.extract(self.get(operands[0]), lane)
            },
            vector::Shuffle(shuffle) => self.b.shuffle(last(2), last(1), shuffle.mask(ir)),
            vector::BitCast(_) => self.b.cast("bitcast", last(1), ty),
            vector::Reduction(reduction) => self.reduce(reduction.kind(ir), last(1)),
            _ => return Err(self.unsupported(op))
        });
        self.bind(ir.result(op, 0), vec![value]);
        Ok(())
    }

    fn reduce(&mut self, kind: CombiningKind, vector: Reg) -> Reg {
        if vector.ty.is_narrow_float() {
            let widened = self.widen_narrow(vector);
            let reduced = self.reduce(kind, widened);
            return self.convert_float(reduced, Ty::of(vector.ty.scalar));
        }
        let (scalar, is_float) = (Ty::of(vector.ty.scalar), vector.ty.is_float());
        let (name, start) = match kind {
            CombiningKind::Add if is_float => ("fadd", Some(scalar.number(-0.0))),
            CombiningKind::Mul if is_float => ("fmul", Some(scalar.number(1.0))),
            CombiningKind::Add => ("add", None),
            CombiningKind::Mul => ("mul", None),
            CombiningKind::MinUI => ("umin", None),
            CombiningKind::MinSI => ("smin", None),
            CombiningKind::MaxUI => ("umax", None),
            CombiningKind::MaxSI => ("smax", None),
            CombiningKind::And => ("and", None),
            CombiningKind::Or => ("or", None),
            CombiningKind::Xor => ("xor", None),
            CombiningKind::MinNumF => ("fmin", None),
            CombiningKind::MaxNumF => ("fmax", None),
            CombiningKind::MinimumF => ("fminimum", None),
            CombiningKind::MaximumF => ("fmaximum", None),
        };
        let name = format!("llvm.vector.reduce.{name}.{}", vector.ty.suffix());
        let Some(start) = start else { return self.b.call(scalar, &name, &[vector]) };
        self.b.declarations.insert(format!("declare {scalar} @{name}({scalar}, {})", vector.ty));
        self.b.instruction(scalar, format_args!("call reassoc {scalar} @{name}({start}, {vector})"))
    }

    fn print_op(&mut self, print: vector::Print) -> Emitted {
        let ir = self.ir;
        if let Some(source) = print.source(ir) {
            let ty = ir.ty(source);
            let element = element_of(ty).ok_or_else(|| self.unsupported(print.0))?;
            let unsigned =
                matches!(ty.kind(), TypeKind::Int { signedness: Signedness::Unsigned, .. });
            self.print(Printed::Scalar { element, unsigned }, &[self.get(source)]);
        }
        let text = print.string_literal(ir).unwrap_or(match print.punctuation(ir) {
            Punctuation::NoPunctuation => return Ok(()),
            Punctuation::Newline => "\n",
            Punctuation::Comma => ", ",
            Punctuation::Open => "( ",
            Punctuation::Close => " )",
        });
        self.print(Printed::Text(text.to_owned()), &[]);
        Ok(())
    }
}

fn alignment(ty: Ty) -> Reg {
    I32.constant(ty.lane_bytes() as i64)
}
