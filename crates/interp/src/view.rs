//! The one representation of tensors, vectors and memrefs: a strided window on shared storage.
//!
//! Slices, transposes, broadcasts and splats only change the window. A memref is written where
//! it is. A tensor or vector is a value, so it is first made [`View::unshared`], which copies
//! unless nobody else can see the storage.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use tilewright_ir::Op;
use tilewright_runtime::{Array, Element, element_count, row_major_strides};

use crate::fault::{Result, fault};
use crate::tracking::{Access, Shadow};

/// Who made a piece of storage, which says what may be done to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    /// The interpreter or its caller: a value, an argument, a global or a stack slot.
    Host,
    Constant,
    /// The program allocated it with this op, and should free it.
    Program(Op),
}

pub(crate) struct Storage {
    array: RefCell<Array>,
    pub owner: Owner,
    /// The op that ended its life.
    pub freed_by: Cell<Option<Op>>,
    /// Present once parallel tasks may share it, in a run that finds races.
    pub shadow: OnceCell<Shadow>,
}

impl Storage {
    pub fn shape(&self) -> Vec<usize> {
        self.array.borrow().shape().to_vec()
    }

    pub fn element_bytes(&self) -> usize {
        self.array.borrow().element().size()
    }

    pub fn free(&self, op: Op) -> Result<()> {
        self.freed_by.set(Some(op));
        self.array.replace(Array::zeros(Element::Int(8), &[0])?);
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct View {
    pub storage: Rc<Storage>,
    /// The byte from which positions count. Only `memref.view` moves it.
    pub base: usize,
    pub element: Element,
    pub offset: i64,
    pub sizes: Vec<usize>,
    pub strides: Vec<i64>,
}

/// One dimension of a slice.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub offset: i64,
    pub size: i64,
    pub stride: i64,
}

impl Span {
    pub fn contiguous(offset: i64, size: usize) -> Self {
        Self { offset, size: size as i64, stride: 1 }
    }
}

/// What undefined data reads as. It is loud, so that a result that depends on it is noticed.
pub(crate) fn undefined(element: Element) -> u64 {
    if element.is_float() { element.encode(f64::NAN) } else { element.wrap(0x5A5A_5A5A_5A5A_5A5B) }
}

pub(crate) fn dense_strides(sizes: &[usize]) -> Vec<i64> {
    row_major_strides(sizes).into_iter().map(|stride| stride as i64).collect()
}

/// Calls `visit` with every index below `sizes`, in row-major order.
pub(crate) fn for_each_index(
    sizes: &[usize],
    mut visit: impl FnMut(&[i64]) -> Result<()>,
) -> Result<()> {
    if sizes.contains(&0) {
        return Ok(());
    }
    let mut index = vec![0; sizes.len()];
    loop {
        visit(&index)?;
        let Some(dim) = (0..sizes.len()).rfind(|&dim| index[dim] + 1 < sizes[dim] as i64) else {
            return Ok(());
        };
        index[dim] += 1;
        index[dim + 1..].fill(0);
    }
}

impl View {
    pub fn new(array: Array, owner: Owner) -> Self {
        Self {
            base: 0,
            element: array.element(),
            offset: 0,
            sizes: array.shape().to_vec(),
            strides: dense_strides(array.shape()),
            storage: Rc::new(Storage {
                array: array.into(),
                owner,
                freed_by: Cell::new(None),
                shadow: OnceCell::new(),
            }),
        }
    }

    /// A value with the given elements, in row-major order.
    pub fn from_lanes(element: Element, sizes: &[usize], lanes: &[u64]) -> Result<Self> {
        if element_count(sizes) != Some(lanes.len()) {
            return Err(fault!("{} elements do not fill the shape {sizes:?}", lanes.len()));
        }
        Ok(Self::new(Array::from_fn(element, sizes, |lane| lanes[lane])?, Owner::Host))
    }

    /// A value whose element at each index is computed by `at`.
    pub fn generate(
        element: Element,
        sizes: &[usize],
        mut at: impl FnMut(&[i64]) -> Result<u64>,
    ) -> Result<Self> {
        let mut array = Array::zeros(element, sizes)?;
        let mut position = 0;
        for_each_index(sizes, |index| {
            array.set(position, at(index)?);
            position += 1;
            Ok(())
        })?;
        Ok(Self::new(array, Owner::Host))
    }

    /// A value of any size that stores its one element once.
    pub fn splat(element: Element, sizes: &[usize], bits: u64) -> Result<Self> {
        Ok(Self::from_lanes(element, &[], &[bits])?.broadcast(sizes))
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    pub fn len(&self) -> usize {
        element_count(&self.sizes).unwrap_or(usize::MAX)
    }

    /// For a C function, which may write there while nothing else uses the storage.
    pub fn writable_address(&self) -> usize {
        self.storage.array.borrow_mut().bytes_mut().as_mut_ptr().expose_provenance() + self.base
    }

    pub fn address(&self) -> usize {
        // Empty buffers have no bytes, yet programs must be able to tell them apart.
        match self.storage.array.borrow().bytes() {
            [] => Rc::as_ptr(&self.storage).addr(),
            bytes => bytes.as_ptr().addr() + self.base,
        }
    }

    pub fn with_layout(&self, offset: i64, sizes: Vec<usize>, strides: Vec<i64>) -> Self {
        Self { storage: self.storage.clone(), offset, sizes, strides, ..*self }
    }

    /// Whether the elements lie side by side in row-major order.
    pub fn is_dense(&self) -> bool {
        let dense = dense_strides(&self.sizes);
        (0..self.rank()).all(|dim| self.sizes[dim] == 1 || self.strides[dim] == dense[dim])
    }

    /// Repeats along new leading dimensions and along those of size 1.
    pub fn broadcast(&self, sizes: &[usize]) -> Self {
        let mut strides = vec![0; sizes.len() - self.rank()];
        let own = self.sizes.iter().zip(&self.strides);
        strides.extend(own.map(|(&size, &stride)| if size == 1 { 0 } else { stride }));
        self.with_layout(self.offset, sizes.to_vec(), strides)
    }

    /// Keeps the listed dimensions in that order, and index 0 of all others.
    pub fn select_dims(&self, dims: impl IntoIterator<Item = usize>) -> Self {
        let (sizes, strides) =
            dims.into_iter().map(|dim| (self.sizes[dim], self.strides[dim])).unzip();
        self.with_layout(self.offset, sizes, strides)
    }

    /// Takes a span of each leading dimension. An empty slice may lie anywhere.
    pub fn slice(&self, spans: &[Span]) -> Result<Self> {
        let mut slice = self.clone();
        let is_empty = spans.iter().any(|span| span.size == 0);
        for (dim, &Span { offset, size, stride }) in spans.iter().enumerate() {
            let extent = self.sizes[dim];
            let last = i128::from(offset) + (i128::from(size) - 1) * i128::from(stride);
            let inside = |index: i128| (0..extent as i128).contains(&index);
            if size < 0 || !(is_empty || inside(offset.into()) && inside(last)) {
                return Err(fault!(
                    "the slice at offset {offset} with size {size} and stride {stride} is out of \
                     bounds for dimension {dim} of size {extent}"
                ));
            }
            slice.offset = slice.offset.wrapping_add(offset.wrapping_mul(self.strides[dim]));
            slice.sizes[dim] = size as usize;
            slice.strides[dim] = stride.wrapping_mul(self.strides[dim]);
        }
        Ok(slice)
    }

    /// What is left when the leading dimensions are fixed at `index`.
    pub fn at(&self, index: &[i64]) -> Result<Self> {
        let (sizes, strides) = (&self.sizes[index.len()..], &self.strides[index.len()..]);
        Ok(self.with_layout(self.position(index)?, sizes.to_vec(), strides.to_vec()))
    }

    /// The same elements of a value, in row-major order, under another shape.
    pub fn reshape(&self, sizes: &[usize]) -> Result<Self> {
        if element_count(sizes) != element_count(&self.sizes) {
            return Err(fault!("cannot reshape {:?} to {sizes:?}", self.sizes));
        }
        if self.strides.iter().all(|&stride| stride == 0) {
            return Ok(self.with_layout(self.offset, sizes.to_vec(), vec![0; sizes.len()]));
        }
        let dense = if self.is_dense() { self.clone() } else { self.copy(Owner::Host)? };
        Ok(dense.with_layout(dense.offset, sizes.to_vec(), dense_strides(sizes)))
    }

    pub fn copy(&self, owner: Owner) -> Result<Self> {
        Ok(Self::new(self.to_array()?, owner))
    }

    /// The same value in storage that may be written without anyone else noticing.
    pub fn unshared(self) -> Result<Self> {
        let alone = Rc::strong_count(&self.storage) == 1 && self.storage.owner == Owner::Host;
        if alone && self.is_dense() { Ok(self) } else { self.copy(Owner::Host) }
    }

    pub fn shares_storage(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.storage, &other.storage)
    }

    /// Where `index`, of the leading dimensions, lies in the storage.
    pub fn position(&self, index: &[i64]) -> Result<i64> {
        let mut position = self.offset;
        for (dim, &at) in index.iter().enumerate() {
            self.check_index(dim, at)?;
            position = position.wrapping_add(at.wrapping_mul(self.strides[dim]));
        }
        Ok(position)
    }

    pub fn check_index(&self, dim: usize, index: i64) -> Result<()> {
        let size = self.sizes[dim];
        match (0..size as i64).contains(&index) {
            true => Ok(()),
            false => {
                Err(fault!("index {index} is out of bounds for dimension {dim} of size {size}"))
            }
        }
    }

    pub fn check_alive(&self) -> Result<()> {
        match self.storage.freed_by.get() {
            Some(op) => Err(fault!("use after free").note(op, "the buffer was freed here")),
            None => Ok(()),
        }
    }

    /// How many elements the storage holds from this view's base on.
    pub fn capacity(&self) -> usize {
        let bytes = self.storage.array.borrow().bytes().len();
        bytes.saturating_sub(self.base) / self.element.size()
    }

    /// Checks that positions `first` to `last` are in live storage.
    fn check_positions(&self, first: i128, last: i128) -> Result<()> {
        self.check_alive()?;
        let capacity = self.capacity();
        match [first, last].into_iter().find(|position| !(0..capacity as i128).contains(position)) {
            Some(position) => {
                Err(fault!("element {position} is out of bounds for a buffer of {capacity}"))
            }
            None => Ok(()),
        }
    }

    /// Checks once that every element can be read, as [`Self::gather`] needs.
    pub fn check_readable(&self) -> Result<()> {
        if self.sizes.contains(&0) {
            return self.check_alive();
        }
        let (mut first, mut last) = (i128::from(self.offset), i128::from(self.offset));
        for (&size, &stride) in self.sizes.iter().zip(&self.strides) {
            let reach = (size as i128 - 1) * i128::from(stride);
            first = first.saturating_add(reach.min(0));
            last = last.saturating_add(reach.max(0));
        }
        self.check_positions(first, last)
    }

    pub fn check_mutable(&self) -> Result<()> {
        match self.storage.owner {
            Owner::Constant => Err(fault!("a constant buffer is written to")),
            _ => Ok(()),
        }
    }

    #[inline]
    fn track(&self, start: i64, step: i64, count: usize, access: Access) {
        if let Some(shadow) = self.storage.shadow.get() {
            let size = self.element.size();
            for lane in 0..if step == 0 { count.min(1) } else { count } {
                shadow.touch(
                    self.base + (start + lane as i64 * step) as usize * size,
                    size,
                    access,
                );
            }
        }
    }

    /// Records an access to every element, without making it.
    pub fn track_all(&self, access: Access) -> Result<()> {
        match self.storage.shadow.get() {
            Some(_) => self.for_each_position(|position| self.track(position as i64, 0, 1, access)),
            None => Ok(()),
        }
    }

    /// Reads evenly spaced positions that are known to be valid.
    pub fn gather(&self, start: i64, step: i64, lanes: &mut [u64]) {
        self.track(start, step, lanes.len(), Access::Read);
        let array = self.storage.array.borrow();
        let (bytes, element) = (&array.bytes()[self.base..], self.element);
        let position = |lane: usize| (start + lane as i64 * step) as usize;
        match element {
            _ if step == 0 => lanes.fill(element.load(bytes, position(0))),
            Element::F32 => {
                (0..lanes.len()).for_each(|at| lanes[at] = Element::F32.load(bytes, position(at)))
            }
            _ => (0..lanes.len()).for_each(|at| lanes[at] = element.load(bytes, position(at))),
        }
    }

    /// Writes evenly spaced positions that are known to be valid.
    pub fn scatter(&self, start: i64, step: i64, lanes: &[u64]) {
        if self.storage.shadow.get().is_some() {
            let array = self.storage.array.borrow();
            for (&bits, position) in lanes.iter().zip((0..).map(|lane| start + lane * step)) {
                let is_same =
                    self.element.load(&array.bytes()[self.base..], position as usize) == bits;
                self.track(position, 0, 1, if is_same { Access::Rewrite } else { Access::Write });
            }
        }
        let mut array = self.storage.array.borrow_mut();
        let (bytes, element) = (&mut array.bytes_mut()[self.base..], self.element);
        let position = |lane: usize| (start + lane as i64 * step) as usize;
        match element {
            Element::F32 => {
                (0..lanes.len()).for_each(|at| Element::F32.store(bytes, position(at), lanes[at]))
            }
            _ => (0..lanes.len()).for_each(|at| element.store(bytes, position(at), lanes[at])),
        }
    }

    pub fn load_at(&self, position: i64) -> Result<u64> {
        self.check_positions(position.into(), position.into())?;
        let mut lane = [0];
        self.gather(position, 0, &mut lane);
        Ok(lane[0])
    }

    pub fn store_at(&self, position: i64, bits: u64) -> Result<()> {
        self.check_positions(position.into(), position.into())?;
        self.check_mutable()?;
        self.scatter(position, 0, &[bits]);
        Ok(())
    }

    pub fn load(&self, index: &[i64]) -> Result<u64> {
        self.load_at(self.position(index)?)
    }

    pub fn store(&self, index: &[i64], bits: u64) -> Result<()> {
        self.store_at(self.position(index)?, bits)
    }

    /// Calls `visit` with the position of every element, in row-major order.
    fn for_each_position(&self, mut visit: impl FnMut(usize)) -> Result<()> {
        self.check_readable()?;
        let outer = self.rank().saturating_sub(1);
        let length = self.sizes.last().map_or(1, |&size| size as i64);
        let step = self.strides.last().map_or(0, |&stride| stride);
        if length == 0 {
            return Ok(());
        }
        for_each_index(&self.sizes[..outer], |row| {
            let start = self.position(row)?;
            (0..length).for_each(|column| visit((start + column * step) as usize));
            Ok(())
        })
    }

    fn for_each_element(&self, mut visit: impl FnMut(u64)) -> Result<()> {
        self.track_all(Access::Read)?;
        let array = self.storage.array.borrow();
        let bytes = array.bytes().get(self.base..).unwrap_or_default();
        self.for_each_position(|position| visit(self.element.load(bytes, position)))
    }

    /// The elements in row-major order.
    pub fn lanes(&self) -> Result<Vec<u64>> {
        let mut lanes = zero_lanes(self.len())?;
        lanes.clear();
        self.for_each_element(|bits| lanes.push(bits))?;
        Ok(lanes)
    }

    pub fn to_array(&self) -> Result<Array> {
        let mut array = Array::zeros(self.element, &self.sizes)?;
        let (bytes, mut next) = (array.bytes_mut(), 0);
        self.for_each_element(|bits| {
            self.element.store(bytes, next, bits);
            next += 1;
        })?;
        Ok(array)
    }

    /// Overwrites every element with that of `source`, which may overlap this view.
    pub fn assign(&self, source: &Self) -> Result<()> {
        if self.sizes != source.sizes {
            return Err(fault!(
                "the source has shape {:?}, but the destination has {:?}",
                source.sizes,
                self.sizes
            ));
        }
        self.check_mutable()?;
        let (elements, mut next) = (source.to_array()?, 0);
        self.for_each_position(|position| {
            self.scatter(position as i64, 0, &[elements.get(next)]);
            next += 1;
        })
    }
}

/// Room for `count` elements, or a fault if there is not that much memory.
pub(crate) fn zero_lanes(count: usize) -> Result<Vec<u64>> {
    let mut lanes = Vec::new();
    if count > tilewright_runtime::MAX_ARRAY_BYTES / 8 || lanes.try_reserve_exact(count).is_err() {
        return Err(fault!("cannot allocate {count} elements"));
    }
    lanes.resize(count, 0);
    Ok(lanes)
}
