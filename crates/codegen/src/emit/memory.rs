//! Allocating, loading and storing. Indices were checked by `transforms::lower`.

use super::Emitted;
use super::builder::{I1, I32, I64, PTR, Reg, int};
use super::function::{CONTEXT, Function};
use super::program::Place;
use super::scalar::enum_number;
use super::types::{Descriptor, element_bytes, static_fields};
use tilewright_ir::conventions::RESULT;
use tilewright_ir::dialects::memref;
use tilewright_ir::{Op, Type, Value, match_op};

/// What every block of `tw_allocate` is aligned to.
const BLOCK_ALIGNMENT: i64 = 64;
const POINTER_BYTES: usize = 8;

impl Function<'_, '_> {
    pub fn memory_op(&mut self, op: Op) -> Emitted {
        let (ir, operands) = (self.ir, self.ir.operands(op));
        match_op!(ir, op, {
            memref::Alloc(_) => return self.allocate(op),
            memref::Dealloc(_) => {
                let mut base = self.descriptor(operands[0]).base;
                if ir.defined_by(operands[0]).and_then(|alloc| self.extra_alignment(alloc)).is_some() {
                    let link = self.b.advance(base, int(-1), POINTER_BYTES);
                    base = self.b.load(PTR, link);
                }
                self.b.statement(format_args!("call void @tw_free({CONTEXT}, {base})"));
            },
            memref::GetGlobal(get) => {
                let global = self.unit.lookup(op, get.name(ir))?;
                let base = match self.unit.global(ir.view(global).ok_or_else(|| self.unsupported(op))?)? {
                    Place::Global(address) => address,
                    Place::Weights(offset) => {
                        let weights = self.b.instruction(PTR, format_args!("load ptr, ptr @tw_weights"));
                        self.b.advance(weights, int(offset as i64), 1)
                    }
                };
                let ty = ir.ty(ir.result(op, 0));
                let mut view = self.dense_view(base, int(0), self.mixed_list(ty.shape(), &[]));
                view.capacity = int(ty.element_count().unwrap_or(0) * self.element_bytes(ty)? as i64);
                self.bind(ir.result(op, 0), view.registers());
            },
            memref::Load(load) => {
                let (ty, address) = (self.type_of(ir.ty(ir.result(op, 0)))?, self.address(operands)?);
                let value = self.b.load_aligned(ty, address, load.alignment(ir));
                self.bind(ir.result(op, 0), vec![value]);
            },
            memref::Store(store) => {
                let address = self.address(&operands[1..])?;
                self.b.store_aligned(self.get(operands[0]), address, store.alignment(ir));
            },
            memref::Prefetch(_) => {
                let number = |name| I32.constant(ir.attr(op, name).and_then(enum_number).unwrap_or(0) as i64);
                let hints = ["isWrite", "localityHint", "isDataCache"].map(number);
                let address = self.address(operands)?;
                self.b.call_void("llvm.prefetch.p0", &[&[address], &hints[..]].concat());
            },
            _ => return self.view_op(op)
        });
        Ok(())
    }

    pub fn element_bytes(&self, memref: Type) -> Emitted<usize> {
        element_bytes(memref)
            .ok_or_else(|| self.error(format!("the type `{memref}` is not supported")))
    }

    /// The address that a memref followed by its indices stands for.
    pub fn address(&mut self, operands: &[Value]) -> Emitted<Reg> {
        let (view, size) =
            (self.descriptor(operands[0]), self.element_bytes(self.ir.ty(operands[0]))?);
        let mut address = self.b.advance(view.base, view.offset, size);
        if self.is_kernel {
            return Ok(self.kernel_address(address, &operands[1..], &view.strides, size));
        }
        // Constants go last, so that neighbouring accesses share all the rest.
        let mut displacement = 0i64;
        for (&index, &stride) in operands[1..].iter().zip(&view.strides) {
            let mut index = self.get(index);
            if let Some(stride) = stride.as_const() {
                let constant;
                (index, constant) = self.b.split_constant(index);
                displacement = displacement.wrapping_add(constant.wrapping_mul(stride));
            }
            let distance = self.b.mul(index, stride);
            address = self.b.advance(address, distance, size);
        }
        Ok(self.b.advance(address, int(displacement), size))
    }

    /// A row-major view from the start of an allocation.
    pub fn dense_view(&mut self, base: Reg, capacity: Reg, sizes: Vec<Reg>) -> Descriptor {
        let mut strides = vec![int(1); sizes.len()];
        for dim in (1..sizes.len()).rev() {
            strides[dim - 1] = self.b.mul(strides[dim], sizes[dim]);
        }
        Descriptor { base, capacity, offset: int(0), sizes, strides }
    }

    fn allocate(&mut self, op: Op) -> Emitted {
        let (ir, result) = (self.ir, self.ir.result(op, 0));
        let (ty, alloc) = (ir.ty(result), memref::Alloc(op));
        if !alloc.symbol_operands(ir).is_empty() {
            return Err(self.error("an allocation whose layout has symbols is not supported"));
        }
        let sizes = self.mixed_list(ty.shape(), alloc.dynamic_sizes(ir));
        let mut view = self.dense_view(PTR.constant(0), int(0), sizes);
        let known = static_fields(ty);
        view.offset = int(known[0].unwrap_or(0));
        for (stride, known) in view.strides.iter_mut().zip(&known[1 + ty.rank()..]) {
            *stride = known.map_or(*stride, int);
        }
        view.capacity = self.bytes_spanned(&view, self.element_bytes(ty)?);
        let position = ir.attr(op, RESULT).and_then(|position| position.as_int());
        view.base = match (position, self.extra_alignment(alloc)) {
            (Some(position), _) => self.result_allocation(position, &view),
            (None, Some(alignment)) => self.aligned_allocation(view.capacity, alignment),
            (None, None) => self.allocation("tw_allocate", view.capacity),
        };
        self.bind(result, view.registers());
        Ok(())
    }

    /// The alignment that `alloc` asks for, if the runtime's blocks do not have it.
    fn extra_alignment(&self, alloc: memref::Alloc) -> Option<i64> {
        alloc.alignment(self.ir).filter(|&bytes| bytes > BLOCK_ALIGNMENT)
    }

    /// An aligned place within a larger block. The block's own address is kept just before it.
    fn aligned_allocation(&mut self, bytes: Reg, alignment: i64) -> Reg {
        let padded = self.b.add(bytes, int(alignment));
        let block = self.allocation("tw_allocate", padded);
        let address = self.b.cast("ptrtoint", block, I64);
        let excess = self.b.binary("and", address, int(alignment - 1));
        let shift = self.b.binary("sub", int(alignment), excess);
        let base = self.b.advance(block, shift, 1);
        let link = self.b.advance(base, int(-1), POINTER_BYTES);
        self.b.store_aligned(block, link, None);
        base
    }

    /// The place that the caller has for a result, or else a block of scratch memory.
    fn result_allocation(&mut self, position: i64, view: &Descriptor) -> Reg {
        let (position, sizes) = (int(position), self.pack(&view.sizes, &[]));
        self.allocation_with("tw_place", view.capacity, &format!(", {position}, {sizes}"))
    }

    /// Calls one of the runtime's allocators, and leaves the function if that fails.
    pub fn allocation(&mut self, allocator: &str, bytes: Reg) -> Reg {
        self.allocation_with(allocator, bytes, "")
    }

    fn allocation_with(&mut self, allocator: &str, bytes: Reg, more_arguments: &str) -> Reg {
        let site = self.failure_site("cannot allocate {0} bytes", true);
        let call =
            format_args!("call ptr @{allocator}({CONTEXT}, {bytes}, {site}{more_arguments})");
        let address = self.b.instruction(PTR, call);
        let succeeded = self.b.compare("ne", address, PTR.constant(0));
        self.propagate(succeeded);
        address
    }

    /// The bytes from the start of the allocation to the end of the view's last element. Fails the
    /// call for a negative size, an element before the start, or a span that overflows.
    pub fn bytes_spanned(&mut self, view: &Descriptor, element_bytes: usize) -> Reg {
        if let Some(bytes) = constant_span(view, element_bytes) {
            return int(bytes);
        }
        let wide = I64.with(super::builder::Scalar::Int(192));
        let offset = self.b.cast("sext", view.offset, wide);
        let (mut first, mut last, mut is_empty) = (offset, offset, I1.constant(0));
        for (&size, &stride) in view.sizes.iter().zip(&view.strides) {
            self.require_that(size, "sge", int(0), "a size is {0}, but cannot be negative");
            let (has_none, steps) = (self.b.compare("eq", size, int(0)), self.b.add(size, int(-1)));
            is_empty = self.b.binary("or", is_empty, has_none);
            let [steps, stride] = [steps, stride].map(|factor| self.b.cast("sext", factor, wide));
            let reach = self.b.mul(steps, stride);
            let [back, forth] =
                ["smin", "smax"].map(|side| self.b.intrinsic(side, &[reach, wide.constant(0)]));
            (first, last) = (self.b.add(first, back), self.b.add(last, forth));
        }
        let starts_inside = self.b.compare("sge", first, wide.constant(0));
        let is_modest = self.b.compare("slt", last, wide.constant(i64::MAX / element_bytes as i64));
        let is_sound = self.b.binary("and", starts_inside, is_modest);
        let is_sound = self.b.binary("or", is_sound, is_empty);
        self.require(is_sound, "these sizes and strides reach outside any allocation", None);
        let last = self.b.cast("trunc", last, I64);
        let count = self.b.add(last, int(1));
        let bytes = self.b.mul(count, int(element_bytes as i64));
        self.b.select(is_empty, int(0), bytes)
    }
}

fn constant_span(view: &Descriptor, element_bytes: usize) -> Option<i64> {
    let natural = |register: &Reg| register.as_const().filter(|&value| value >= 0);
    let sizes: Vec<_> = view.sizes.iter().map(natural).collect::<Option<_>>()?;
    if sizes.contains(&0) {
        return Some(0);
    }
    let mut last = natural(&view.offset)?;
    for (size, stride) in sizes.into_iter().zip(&view.strides) {
        last = last.checked_add((size - 1).checked_mul(natural(stride)?)?)?;
    }
    last.checked_add(1)?.checked_mul(element_bytes as i64)
}
