//! Ops that make one memref from another, or ask about one.
//!
//! A view that is given its sizes and strides outright is checked here against its allocation.

use super::Emitted;
use super::builder::{I64, Reg, int};
use super::function::Function;
use super::types::{Descriptor, MAX_UNRANKED, static_fields};
use tilewright_ir::conventions::FITS;
use tilewright_ir::dialects::{builtin, memref};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{Op, Type, Value, match_op};

impl Function<'_, '_> {
    pub fn view_op(&mut self, op: Op) -> Emitted {
        let (ir, operands) = (self.ir, self.ir.operands(op));
        let (Some(&source), Some(&result)) = (operands.first(), ir.results(op).first()) else {
            return Err(self.unsupported(op));
        };
        let (from, to) = (ir.ty(source), ir.ty(result));
        if !from.is_memref() {
            return self.reinterpret_scalar(op, source, result);
        }
        let view = self.descriptor(source);
        let rank = if from.is_unranked() { self.get(source) } else { int(from.rank() as i64) };
        let registers = match_op!(ir, op, {
            memref::Rank(_) => vec![rank],
            memref::Dim(_) => vec![self.size_at(&view, rank, self.get(operands[1]))],
            memref::ExtractAlignedPointerAsIndex(_) => vec![self.b.cast("ptrtoint", view.base, I64)],
            memref::ExtractStridedMetadata(_) => {
                [&[view.base, view.capacity, int(0), view.offset][..], &view.sizes, &view.strides].concat()
            },
            memref::AssumeAlignment(_) => self.flat(&[source]),
            memref::MemorySpaceCast(_) => self.flat(&[source]),
            memref::Cast(_) => self.cast_view(view, rank, to)?,
            memref::Subview(_) => self.subview(op, view)?.registers(),
            memref::Transpose(transpose) => {
                let order = transpose.permutation(ir).as_projected_permutation().unwrap_or_default();
                let permuted = |fields: &[Reg]| order.iter().map(|&dim| fields[dim]).collect();
                Descriptor { sizes: permuted(&view.sizes), strides: permuted(&view.strides), ..view }.registers()
            },
            builtin::UnrealizedConversionCast(_) => self.regroup_elements(op, view, from, to)?.registers(),
            _ => {
                let view = self.respecified(op, view, to)?;
                if ir.attr(op, FITS).is_none() {
                    let spanned = self.bytes_spanned(&view, self.element_bytes(to)?);
                    let message = "this view spans {0} bytes, but its allocation has {1}";
                    self.require_that(spanned, "sle", view.capacity, message);
                }
                view.registers()
            }
        });
        self.bind_all(ir.results(op), &registers)
    }

    /// A conversion cast between scalars that are the same in a register, such as `ui8` and `i8`.
    fn reinterpret_scalar(&mut self, op: Op, source: Value, result: Value) -> Emitted {
        let ir = self.ir;
        let fits = ir.operands(op).len() == 1
            && self.flat_types(&[source])? == self.flat_types(ir.results(op))?;
        if !fits || !ir.is::<builtin::UnrealizedConversionCast>(op) {
            return Err(self.unsupported(op));
        }
        self.bind(result, self.flat(&[source]));
        Ok(())
    }

    fn size_at(&mut self, view: &Descriptor, rank: Reg, dim: Reg) -> Reg {
        let known = dim.as_const().filter(|&dim| dim >= 0 && Some(dim) < rank.as_const());
        if let Some(dim) = known {
            return view.sizes[dim as usize];
        }
        self.require_that(dim, "ult", rank, "there is no dimension {0} in a rank of {1}");
        view.sizes.iter().zip(0..).fold(int(0), |found, (&size, position)| {
            let is_wanted = self.b.compare("eq", dim, int(position));
            self.b.select(is_wanted, size, found)
        })
    }

    fn cast_view(&mut self, mut view: Descriptor, rank: Reg, to: Type) -> Emitted<Vec<Reg>> {
        let too_high = format!("an unranked memref of rank above {MAX_UNRANKED} is not supported");
        if to.is_unranked() {
            let mut registers = view.unranked().ok_or_else(|| self.error(too_high))?;
            registers[0] = rank;
            return Ok(registers);
        }
        if to.rank() > view.sizes.len() {
            return Err(self.error(too_high));
        }
        self.require_that(
            rank,
            "eq",
            int(to.rank() as i64),
            "the rank is {0}, but the type says {1}",
        );
        view.sizes.truncate(to.rank());
        view.strides.truncate(to.rank());
        self.require_type(&view, to);
        Ok(view.registers())
    }

    /// Fails the call unless the view is what the type says.
    fn require_type(&mut self, view: &Descriptor, ty: Type) {
        let fields = static_fields(ty)
            .into_iter()
            .zip(&view.registers()[2..])
            .enumerate()
            .filter_map(|(at, (known, &found))| Some((at, int(known?), found)))
            .collect::<Vec<_>>();
        for (at, known, mut found) in fields {
            let what = match at {
                0 => "the offset".to_owned(),
                _ if at <= ty.rank() => format!("size {}", at - 1),
                _ if found == known => continue,
                _ => {
                    // The stride of a dimension with no second element is never used.
                    let dim = at - 1 - ty.rank();
                    let matters = self.b.compare("sgt", view.sizes[dim], int(1));
                    found = self.b.select(matters, found, known);
                    format!("stride {dim}")
                }
            };
            self.require_that(
                found,
                "eq",
                known,
                &format!("{what} is {{0}}, but the type says {{1}}"),
            );
        }
    }

    fn subview(&mut self, op: Op, mut view: Descriptor) -> Emitted<Descriptor> {
        let slice = Slice::of(self.ir, op).ok_or_else(|| self.unsupported(op))?;
        let dropped = slice.dropped_dims(self.ir);
        let outer_strides = std::mem::take(&mut view.strides);
        view.sizes.clear();
        for (dim, outer_stride) in outer_strides.into_iter().enumerate() {
            let skipped = self.b.mul(self.mixed(slice.offsets[dim]), outer_stride);
            view.offset = self.b.add(view.offset, skipped);
            if !dropped[dim] {
                view.sizes.push(self.mixed(slice.sizes[dim]));
                view.strides.push(self.b.mul(self.mixed(slice.strides[dim]), outer_stride));
            }
        }
        Ok(view)
    }

    /// Between a memref of vectors and one with the vectors' dimensions as its last.
    fn regroup_elements(
        &mut self,
        op: Op,
        mut view: Descriptor,
        from: Type,
        to: Type,
    ) -> Emitted<Descriptor> {
        let (from_bytes, to_bytes) = (self.element_bytes(from)?, self.element_bytes(to)?);
        let all_dims = |ty: Type| [ty.shape(), ty.element().shape()].concat();
        let same_scalars = from.element().element().bytes() == to.element().element().bytes();
        if !to.is_memref() || from.is_unranked() || all_dims(from) != all_dims(to) || !same_scalars
        {
            return Err(self.unsupported(op));
        }
        if to.rank() < from.rank() {
            self.require_that(
                view.offset,
                "eq",
                int(0),
                "the offset is {0}, but the type says {1}",
            );
            return Ok(self.dense_view(view.base, view.capacity, view.sizes[..to.rank()].to_vec()));
        }
        let scale = int((from_bytes / to_bytes) as i64);
        let inner = self.dense_view(
            view.base,
            view.capacity,
            self.mixed_list(&to.shape()[from.rank()..], &[]),
        );
        view.offset = self.b.mul(view.offset, scale);
        view.strides = view
            .strides
            .iter()
            .map(|&stride| self.b.mul(stride, scale))
            .chain(inner.strides)
            .collect();
        view.sizes.extend(inner.sizes);
        self.require_type(&view, to);
        Ok(view)
    }

    /// Fails the call unless dimension `dim` can be merged into those before it, which have `size`
    /// elements at a distance of `stride`.
    fn require_contiguous(&mut self, view: &Descriptor, dim: usize, size: Reg, stride: Reg) {
        let wanted = self.b.mul(view.sizes[dim], view.strides[dim]);
        if wanted == stride || size == int(1) {
            return;
        }
        let count = view.sizes.iter().fold(int(1), |all, &size| self.b.mul(all, size));
        let mut found = stride;
        for (extent, harmless) in [(size, 1), (view.sizes[dim], 1), (count, 0)] {
            let is_harmless = self.b.compare("eq", extent, int(harmless));
            found = self.b.select(is_harmless, wanted, found);
        }
        let message = "the dimensions to be merged are not contiguous: a stride is {0}, not {1}";
        self.require_that(found, "eq", wanted, message);
    }

    fn respecified(&mut self, op: Op, view: Descriptor, to: Type) -> Emitted<Descriptor> {
        let (ir, operands) = (self.ir, self.ir.operands(op));
        let mut new = match_op!(ir, op, {
            memref::ReinterpretCast(cast) => Descriptor {
                offset: self.mixed_list(cast.static_offsets(ir), cast.offsets(ir))[0],
                sizes: self.mixed_list(cast.static_sizes(ir), cast.sizes(ir)),
                strides: self.mixed_list(cast.static_strides(ir), cast.strides(ir)),
                ..view
            },
            memref::View(_) => {
                let shift = self.b.add(view.offset, self.get(operands[1]));
                self.require_that(shift, "sge", int(0), "the byte shift is {0}, but cannot be negative");
                let (base, back) = (self.b.advance(view.base, shift, 1), self.b.mul(shift, int(-1)));
                let capacity = self.b.add(view.capacity, back);
                self.dense_view(base, capacity, self.mixed_list(to.shape(), &operands[2..]))
            },
            memref::Reshape(_) => {
                if to.is_unranked() {
                    return Err(self.error("`memref.reshape` to an unranked type is not supported"));
                }
                let (first, extent) = (self.address(&operands[1..])?, self.type_of(ir.ty(operands[1]).element())?);
                let read = |dim| {
                    let address = self.b.advance(first, int(dim as i64), extent.lane_bytes());
                    let size = self.b.load(extent, address);
                    self.b.resize("sext", size, I64)
                };
                let sizes: Vec<_> = (0..to.rank()).map(read).collect();
                let [wanted, found] = [&sizes, &view.sizes].map(|sizes| sizes.iter().fold(int(1), |all, &size| self.b.mul(all, size)));
                if !ir.ty(operands[0]).is_unranked() {
                    self.require_that(wanted, "eq", found, "sizes whose product is {0} cannot replace one of {1}");
                }
                self.dense_view(view.base, view.capacity, sizes)
            },
            memref::ExpandShape(expand) => {
                let sizes = self.mixed_list(expand.static_output_shape(ir), expand.output_shape(ir));
                let mut strides = vec![int(1); sizes.len()];
                for (dim, group) in expand.reassociation(ir).iter().enumerate() {
                    let mut product = int(1);
                    for &part in group.iter().rev() {
                        strides[part] = self.b.mul(product, view.strides[dim]);
                        product = self.b.mul(product, sizes[part]);
                    }
                    self.require_that(product, "eq", view.sizes[dim], "sizes whose product is {0} cannot replace one of {1}");
                }
                Descriptor { sizes, strides, ..view }
            },
            memref::CollapseShape(collapse) => {
                let (mut sizes, mut strides) = (Vec::new(), Vec::new());
                for group in collapse.reassociation(ir) {
                    let (mut size, mut stride) = (int(1), view.strides[group[0]]);
                    for &part in &group {
                        self.require_contiguous(&view, part, size, stride);
                        size = self.b.mul(size, view.sizes[part]);
                        let is_unit = self.b.compare("eq", view.sizes[part], int(1));
                        stride = self.b.select(is_unit, stride, view.strides[part]);
                    }
                    sizes.push(size);
                    strides.push(stride);
                }
                Descriptor { sizes, strides, ..view }
            },
            _ => return Err(self.unsupported(op))
        });
        // What the type says is what later accesses use, so that is what must fit.
        let mut registers = new.registers();
        for (register, known) in registers[2..].iter_mut().zip(static_fields(to)) {
            *register = known.map_or(*register, int);
        }
        new = Descriptor::from_registers(&registers);
        Ok(new)
    }
}
