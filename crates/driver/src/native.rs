//! Hands arrays to compiled code as the slots that it expects, and takes its results back.

#![allow(unsafe_code)]

use crate::signature::element;
use crate::{Borrowed, Results, Signature};
use smallvec::SmallVec;
use std::cell::RefCell;
use tilewright_bufferize::ResultPlace;
use tilewright_codegen::{Executable, MAX_UNRANKED, required_alignment};
use tilewright_ir::dialects::func;
use tilewright_ir::{DYNAMIC, Diagnostic, Ir, Loc, Op, Type};
use tilewright_machine::CACHE_LINE_BYTES;
use tilewright_runtime::Array;
use tilewright_runtime::interrupt::Interrupt;

type Slots = SmallVec<[u64; 128]>;
type Positions = SmallVec<[usize; 8]>;
type Shape = SmallVec<[usize; 8]>;

pub struct Native {
    executable: Executable,
    convention: Convention,
    /// The two halves of the lowered type.
    parameters: &'static [Type],
    returned: &'static [Type],
    loc: Loc,
}

/// How the lowered entry is called.
pub struct Convention {
    pub lowered_type: Type,
    pub results: Vec<ResultPlace>,
    /// The arguments that the code must get a copy of.
    pub copied: Vec<bool>,
    /// What the address of each argument must be a multiple of.
    pub alignments: Vec<usize>,
}

impl Convention {
    pub fn of(ir: &Ir, entry: Op, results: Vec<ResultPlace>, copied: Vec<bool>) -> Self {
        let alignment = |&argument| required_alignment(ir, argument);
        let alignments = ir.arguments(ir.body(entry)).iter().map(alignment).collect();
        Self { lowered_type: func::Func(entry).function_type(ir), results, copied, alignments }
    }
}

/// Where the elements of a memref lie in its allocation.
struct Layout {
    offset: i64,
    sizes: SmallVec<[i64; 8]>,
    strides: SmallVec<[i64; 8]>,
}

impl Layout {
    /// As dense as `ty` allows for an array of this shape.
    fn of(ty: Type, shape: &[usize]) -> Self {
        let sizes: SmallVec<[i64; 8]> = shape.iter().map(|&size| size as i64).collect();
        let (mut strides, mut next) = (sizes.clone(), 1i64);
        let given = ty.layout().and_then(|_| ty.strides_and_offset());
        for dim in (0..sizes.len()).rev() {
            let fixed =
                given.as_ref().map(|given| given.0[dim]).filter(|&stride| stride != DYNAMIC);
            strides[dim] = fixed.unwrap_or(next);
            next = next.max(strides[dim].saturating_abs().saturating_mul(sizes[dim]));
        }
        let mut layout = Self { offset: 0, sizes, strides };
        let fixed = given.map(|given| given.1).filter(|&offset| offset != DYNAMIC);
        layout.offset = fixed.unwrap_or_else(|| layout.reach(i64::min).saturating_neg());
        layout
    }

    /// The least or the greatest distance of an element from the offset.
    fn reach(&self, side: fn(i64, i64) -> i64) -> i64 {
        let each = self
            .sizes
            .iter()
            .zip(&self.strides)
            .map(|(size, stride)| side(stride.saturating_mul((size - 1).max(0)), 0));
        each.fold(0, i64::saturating_add)
    }

    fn is_dense(&self) -> bool {
        let mut dims = self.sizes.iter().zip(&self.strides).rev();
        let dense = dims.try_fold(1i64, |next, (&size, &stride)| {
            (size == 1 || stride == next).then(|| next.saturating_mul(size))
        });
        dense.is_some() && self.offset == 0
    }

    /// The position in the allocation of the element at a row-major position.
    fn locate(&self, mut position: usize) -> usize {
        let mut located = self.offset;
        for (&size, &stride) in self.sizes.iter().zip(&self.strides).rev() {
            located += (position % size as usize) as i64 * stride;
            position /= size as usize;
        }
        located as usize
    }

    /// Fills `target` from an allocation that has this layout.
    fn gather(&self, bytes: &[u8], mut target: Borrowed) {
        let (element, count, into) = (target.element, target.len(), target.bytes_mut());
        if self.is_dense() {
            return into.copy_from_slice(&bytes[..into.len()]);
        }
        (0..count).for_each(|at| element.store(into, at, element.load(bytes, self.locate(at))));
    }
}

impl Native {
    pub fn new(executable: Executable, convention: Convention, loc: Loc) -> Self {
        let (parameters, returned) = convention.lowered_type.signature().unwrap_or_default();
        Self { executable, convention, parameters, returned, loc }
    }

    pub fn is_interruptible(&self) -> bool {
        self.executable.is_interruptible
    }

    fn error(&self, cause: impl ToString) -> Diagnostic {
        Diagnostic::error(self.loc, cause.to_string())
    }

    /// The arguments have been checked against the signature.
    pub fn call(
        &self,
        arguments: &[Borrowed],
        signature: &Signature,
        results: &mut dyn Results,
        threads: usize,
        interrupt: &Interrupt,
    ) -> Result<(), Diagnostic> {
        let filled = |(position, place): (usize, &ResultPlace)| match *place {
            ResultPlace::OutParameter(at) => Some((position, self.parameters[at])),
            ResultPlace::Returned(_) => None,
        };
        let shapes: SmallVec<[(usize, Type, Shape); 2]> =
            (self.convention.results.iter().enumerate())
                .filter_map(filled)
                .map(|(position, ty)| (position, ty, shape_of(ty.shape())))
                .collect();
        let mut passed: SmallVec<[Borrowed; 16]> = arguments.into();
        for (position, ty, shape) in &shapes {
            let place = results.borrow(*position, element(*ty), shape);
            passed.push(place.map_err(|cause| self.error(cause))?);
        }
        let (mut slots, mut staged) = (Slots::new(), Vec::new());
        for (position, (&array, &ty)) in passed.iter().zip(self.parameters).enumerate() {
            if !ty.is_memref() {
                slots.push(array.element.load(array.bytes(), 0));
                continue;
            }
            let layout = Layout::of(ty, array.shape);
            let is_aligned = array.address().is_multiple_of(self.convention.alignments[position]);
            if layout.is_dense()
                && is_aligned
                && self.convention.copied.get(position) != Some(&true)
            {
                self.describe(&mut slots, ty, array, &layout)?;
            } else {
                let mut copy = self.lay_out(array, &layout)?;
                self.describe(&mut slots, ty, Borrowed::of(&mut copy), &layout)?;
                staged.push((position, copy, layout));
            }
        }
        let needed = self.returned.iter().copied().map(slot_count).sum();
        slots.resize(slots.len().max(needed), 0);
        let (results, placed) = (RefCell::new(results), RefCell::new(Positions::new()));
        let placer = |at: usize, sizes: *const usize| {
            // SAFETY: the code passes one size for each dimension of the value that it will return.
            let shape = unsafe { std::slice::from_raw_parts(sizes, self.returned[at].rank()) };
            let address = self.early_place(at, shape, *results.borrow_mut())?;
            placed.borrow_mut().push(at);
            Some(address)
        };
        // SAFETY: each descriptor is that of a live array which this call has borrowed or owns, in
        // a layout that fits its type. A result's place is valid until the call ends.
        unsafe {
            self.executable.call(&mut slots, threads, interrupt, &placer, |slots| {
                self.take_results(
                    slots,
                    arguments,
                    &signature.donated,
                    &placed.borrow(),
                    *results.borrow_mut(),
                )
            })
        }??;
        for (position, copy, layout) in &staged {
            if signature.updated.get(*position) != Some(&false) {
                layout.gather(copy.bytes(), passed[*position]);
            }
        }
        Ok(())
    }

    /// The caller's place for a returned value, if the code can write to it. Where there is none,
    /// the caller is asked again after the call, and its error is reported then.
    fn early_place(
        &self,
        at: usize,
        shape: &[usize],
        results: &mut dyn Results,
    ) -> Option<*mut u8> {
        let is_it = |place: &ResultPlace| matches!(*place, ResultPlace::Returned(own) if own == at);
        let position = self.convention.results.iter().position(is_it)?;
        let address = results.place(position, element(self.returned[at]), shape).ok()?;
        address.addr().is_multiple_of(CACHE_LINE_BYTES as usize).then_some(address)
    }

    fn lay_out(&self, array: Borrowed, layout: &Layout) -> Result<Array, Diagnostic> {
        if layout.is_dense() {
            return array.to_array().map_err(|cause| self.error(cause));
        }
        if layout.offset.saturating_add(layout.reach(i64::min)) < 0 {
            return Err(
                self.error("a parameter's layout puts elements before the start of its buffer")
            );
        }
        let length =
            layout.offset.saturating_add(layout.reach(i64::max)).saturating_add(1) as usize;
        let mut copy = Array::zeros(array.element, &[length]).map_err(|cause| self.error(cause))?;
        let bytes = array.bytes();
        (0..array.len()).for_each(|at| copy.set(layout.locate(at), array.element.load(bytes, at)));
        Ok(copy)
    }

    fn describe(
        &self,
        slots: &mut Slots,
        ty: Type,
        array: Borrowed,
        layout: &Layout,
    ) -> Result<(), Diagnostic> {
        let rank = layout.sizes.len();
        let padded = if ty.is_unranked() { MAX_UNRANKED } else { rank };
        if rank > padded {
            return Err(self.error(format!(
                "an unranked parameter takes a rank of at most {MAX_UNRANKED}, not {rank}"
            )));
        }
        slots.extend(ty.is_unranked().then_some(rank as u64));
        slots.extend([array.address() as u64, array.byte_count() as u64, layout.offset as u64]);
        for fields in [&layout.sizes, &layout.strides] {
            slots.extend(
                fields.iter().map(|&field| field as u64).chain(std::iter::repeat(1)).take(padded),
            );
        }
        Ok(())
    }

    fn take_results(
        &self,
        slots: &[u64],
        arguments: &[Borrowed],
        donated: &[bool],
        placed: &[usize],
        results: &mut dyn Results,
    ) -> Result<(), Diagnostic> {
        let mut adopted = Positions::new();
        for (position, &place) in self.convention.results.iter().enumerate() {
            let ResultPlace::Returned(at) = place else { continue };
            if placed.contains(&at) {
                continue;
            }
            let ty = self.returned[at];
            let own = &slots[self.returned[..at].iter().copied().map(slot_count).sum()..]
                [..slot_count(ty)];
            if !ty.is_memref() {
                let target = results.borrow(position, element(ty), &[]);
                let mut target = target.map_err(|cause| self.error(cause))?;
                element(ty).store(target.bytes_mut(), 0, element(ty).wrap(own[0]));
                continue;
            }
            let (rank, own) =
                if ty.is_unranked() { (own[0] as usize, &own[1..]) } else { (ty.rank(), own) };
            let fields =
                |first: usize| own[first..][..rank].iter().map(|&field| field as i64).collect();
            let layout = Layout {
                offset: own[2] as i64,
                sizes: fields(3),
                strides: fields(3 + (own.len() - 3) / 2),
            };
            let shape = shape_of(&layout.sizes);
            let is_it = |&at: &usize| {
                let array = arguments[at];
                donated[at]
                    && !adopted.contains(&at)
                    && array.address() == own[0] as usize
                    && array.shape == &shape[..]
                    && array.element == element(ty)
                    && layout.is_dense()
            };
            if let Some(argument) =
                (0..arguments.len()).find(is_it).filter(|&at| results.adopt(position, at))
            {
                adopted.push(argument);
                continue;
            }
            let target = results.borrow(position, element(ty), &shape);
            let address = std::ptr::with_exposed_provenance::<u8>(own[0] as usize);
            // SAFETY: a descriptor holds the address and the size of an allocation, which lives
            // until the call has ended and is not the array that is filled here.
            let bytes = unsafe { std::slice::from_raw_parts(address, own[1] as usize) };
            layout.gather(bytes, target.map_err(|cause| self.error(cause))?);
        }
        Ok(())
    }
}

fn shape_of(sizes: &[i64]) -> Shape {
    sizes.iter().map(|&size| size as usize).collect()
}

fn slot_count(ty: Type) -> usize {
    match ty.is_memref() {
        false => 1,
        true if ty.is_unranked() => 4 + 2 * MAX_UNRANKED,
        true => 3 + 2 * ty.rank(),
    }
}
