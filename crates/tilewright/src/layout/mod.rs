//! Tenstorrent's tiled and sharded layouts: their bytes, their costs, and `ttir.to_layout`.
//!
//! ```
//! use tilewright::Array;
//! use tilewright::layout::Layout;
//!
//! let layout = Layout::parse(
//!     "tensor<53x63xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <3x2>,
//!        memref<1x1x!tt.tile<32x32, bf16>, #l1_>>>",
//! )?;
//! assert_eq!(layout.locate(&[40, 50])?.byte, 644);
//!
//! let packed = layout.pack(&Array::new(&[53, 63], &[1.5f32; 53 * 63])?)?;
//! let bytes = packed.values::<u8>()?;
//! assert_eq!(bytes.len(), 6 * 2048);
//! assert_eq!(layout.unpack(bytes)?.values::<f32>()?, [1.5; 53 * 63]);
//! # Ok::<(), tilewright::Error>(())
//! ```

mod check;
mod module;
mod to_layout;

pub use check::{Finding, Report, check, check_file};
pub use module::{MetalLayout, Module, Value};
pub use to_layout::{Access, CompoundComponents, Effect, ToLayoutOp};

use crate::{Array, Error};
use std::fmt;
use tilewright_ir::dialects::tt;
use tilewright_ir::{Diagnostic, Ir, Source, Sources};
use tilewright_layout::{self as layout, DataType, Element, Placement, Scheme, Spec};
use tilewright_runtime::{self as runtime, pool};

fn error(cause: impl fmt::Display) -> Error {
    Error(tilewright_driver::Error::new(cause))
}

fn rendered(diagnostic: &Diagnostic, sources: &Sources) -> Error {
    Error(tilewright_driver::Error::render(diagnostic, sources))
}

/// The chip whose cores, L1 and DRAM banks a layout is laid on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Chip {
    /// 8x8 cores, and 12 banks.
    #[default]
    Wormhole,
    /// 10x13 cores, and 8 banks.
    Blackhole,
}

impl Chip {
    fn model(self) -> &'static layout::Chip {
        match self {
            Self::Wormhole => &layout::Chip::WORMHOLE,
            Self::Blackhole => &layout::Chip::BLACKHOLE,
        }
    }
}

/// What holds a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Home {
    /// The buffer that [`Layout::pack`] gives.
    Host,
    /// The L1 of a core.
    Core {
        /// Its row.
        y: usize,
        /// Its column.
        x: usize,
    },
    /// A bank of DRAM.
    Bank(usize),
}

/// Where one element lies. It is displayed as `layout locate` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Location {
    /// Its shard's place in the grid.
    pub shard: Vec<usize>,
    /// The core or bank.
    pub home: Home,
    /// From the start of the buffer in that core or bank.
    pub byte: usize,
    /// The lowest bit of a code that is smaller than a byte.
    pub bit: usize,
    /// For a block float, where its exponent is, counted like `byte`.
    pub exponent_byte: Option<usize>,
    /// From the start of what [`Layout::pack`] gives.
    pub offset: usize,
    text: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What packing did to the values. It is displayed as `layout pack` prints it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Loss {
    /// How many there are.
    pub values: usize,
    /// How many differ.
    pub changed: usize,
    /// How many were not zero, and now are.
    pub flushed: usize,
    /// How many were finite, and now are not.
    pub overflowed: usize,
    /// The largest absolute error among the finite values.
    pub max_error: f64,
    /// The root of their mean squared error.
    pub rms_error: f64,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { values, changed, flushed, overflowed, max_error, rms_error } = self;
        write!(
            f,
            "{changed} of {values} values changed: max error {max_error:.3e}, rms error {rms_error:.3e}, "
        )?;
        write!(f, "{flushed} flushed to zero")?;
        if *overflowed > 0 { write!(f, ", {overflowed} no longer finite") } else { Ok(()) }
    }
}

/// A shape with the place of each of its elements. It is displayed as `layout show` prints it.
#[derive(Clone, Debug)]
pub struct Layout {
    spec: Spec,
    placement: Placement,
    /// The type of the array that unpacking gives.
    values: DataType,
    chip: Chip,
    /// Whether it is sharded over the chip's usual cores, for want of its own.
    assumes_cores: bool,
}

impl Layout {
    /// Reads a tensor type with a `#tt.metal_layout`, `#ttcore.metal_layout` or `#ttnn.ttnn_layout`,
    /// or a sharded memref type. Definitions of aliases may come first; those of memory spaces,
    /// such as `#l1_` and `#dram`, may be left out. A sharded layout without core ranges lies on the
    /// chip's first cores, row by row.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut ir = Ir::new();
        let source = Source::new("<type>", text);
        let ty =
            runtime::jobs::with_deep_stack(|| tilewright_ir::parse_aliased_type(&mut ir, source))
                .map_err(Error::of)?;
        let ty = ty.map_err(|failure| rendered(&failure, &ir.sources))?;
        if !(ty.is_tensor() || ty.is_memref()) {
            return Err(error(format!("expected a tensor or memref type, not `{ty}`")));
        }
        let values = tt::element_of(ty.element()).map_err(error)?.data;
        let fields = ty.encoding().and_then(tt::Fields::of);
        let assumes_cores =
            matches!(fields, Some(tt::Fields::Ttnn(layout)) if layout.lacks_cores());
        Ok(Self { assumes_cores, ..Self::of(tt::spec_of(ty).map_err(error)?, values)? })
    }

    /// The host buffer of `ttnn`: each matrix is padded with `padding` to whole tiles of `tile`
    /// rows and columns, which hold the data type `dtype`, such as `bf16` or `bfp_bf8`.
    pub fn tiled(
        shape: &[usize],
        dtype: &str,
        tile: [usize; 2],
        padding: f64,
    ) -> Result<Self, Error> {
        let data = DataType::named(dtype).map_err(error)?;
        if let DataType::Int { signed, .. } = data {
            let count = 2f64.powi(data.bits() as i32);
            let least = if signed { -count / 2.0 } else { 0.0 };
            if !(least..least + count).contains(&padding) || padding.fract() != 0.0 {
                return Err(error(format!("the padding {padding} is not a value of {data}")));
            }
        }
        Self::of(Spec::on_host(shape, Element::tiled(data, tile[0], tile[1]), padding), data)
    }

    fn of(spec: Spec, values: DataType) -> Result<Self, Error> {
        let placement = spec.place().map_err(|cause| {
            let fix = layout::review(&spec, Chip::default().model())
                .into_iter()
                .find_map(|problem| problem.fix);
            error(format!("{cause}{}", fix.map(|fix| format!("\nhelp: {fix}")).unwrap_or_default()))
        })?;
        // Arrays have no block floats, and NumPy's have no bf16.
        let values = if values == DataType::BF16 { DataType::F32 } else { values.carrier() };
        Ok(Self { spec, placement, values, chip: Chip::default(), assumes_cores: false })
    }

    /// The same layout on another chip. That changes no byte, but may change the bank or core.
    #[must_use]
    pub fn on(mut self, chip: Chip) -> Self {
        if let (true, Scheme::Paged { paging, ranges }) =
            (self.assumes_cores, &mut self.spec.scheme)
        {
            *ranges = chip.model().usual_cores(*paging, self.spec.space);
            self.placement = self.spec.place().expect("every chip's usual cores hold any shards");
        }
        Self { chip, ..self }
    }

    /// The tensor's shape.
    pub fn shape(&self) -> &[usize] {
        self.placement.shape()
    }

    /// How many shards there are along each dimension.
    pub fn grid(&self) -> &[usize] {
        self.placement.grid()
    }

    /// How many scalars each shard is given along each dimension, before it is padded to tiles.
    pub fn shard_shape(&self) -> &[usize] {
        self.placement.shard()
    }

    /// The size of all shards, which is what [`Self::pack`] gives.
    pub fn bytes(&self) -> usize {
        self.placement.bytes()
    }

    /// What the fullest core, or bank of DRAM, holds.
    pub fn bytes_per_core(&self) -> usize {
        self.placement.bytes_per_home(self.chip.model())
    }

    /// The share of the slots that hold no element, from 0 to 1.
    pub fn padding_waste(&self) -> f64 {
        1.0 - 1.0 / self.placement.blow_up()
    }

    /// Whether a shard is no larger than the part of a core's L1 that the chip does not reserve.
    pub fn fits_in_l1(&self) -> bool {
        self.placement.l1_bytes(self.chip.model()) <= self.chip.model().l1_bytes
    }

    /// A picture of the grid.
    pub fn svg(&self) -> String {
        layout::picture(&self.placement, self.chip.model())
    }

    /// The shards end to end, in row-major order of the grid, as an array of `u8`.
    pub fn pack(&self, array: &Array) -> Result<Array, Error> {
        let from = self.placement_of(array)?;
        let mut packed =
            runtime::Array::zeros(runtime::Element::Int(8), &[self.bytes()]).map_err(Error::of)?;
        packed.set_unsigned(true);
        layout::convert(
            &from,
            array.0.bytes(),
            &self.placement,
            packed.bytes_mut(),
            pool::available_threads(),
        )
        .map_err(error)?;
        Ok(Array(packed))
    }

    /// The inverse of [`Self::pack`]. Block floats and bf16 become f32, which holds them exactly.
    pub fn unpack(&self, bytes: &[u8]) -> Result<Array, Error> {
        self.placement.check_length(bytes.len()).map_err(error)?;
        let element = match self.values {
            DataType::F16 => runtime::Element::F16,
            DataType::F64 => runtime::Element::F64,
            DataType::Bool => runtime::Element::Int(1),
            DataType::Int { bytes, .. } => runtime::Element::Int(8 * bytes),
            _ => runtime::Element::F32,
        };
        let mut array = runtime::Array::zeros(element, self.shape()).map_err(Error::of)?;
        array.set_unsigned(matches!(self.values, DataType::Int { signed: false, .. }));
        let to = Placement::plain(self.shape(), self.values).map_err(error)?;
        layout::convert(&self.placement, bytes, &to, array.bytes_mut(), pool::available_threads())
            .map_err(error)?;
        Ok(Array(array))
    }

    /// How `packed` differs from `array`, or `None` if the layout holds every value of its type.
    pub fn loss(&self, array: &Array, packed: &[u8]) -> Result<Option<Loss>, Error> {
        let from = self.placement_of(array)?;
        if self.placement.element().data.holds(from.element().data) {
            return Ok(None);
        }
        let layout::Loss { values, changed, flushed, overflowed, max_error, rms_error } =
            layout::loss(&from, array.0.bytes(), &self.placement, packed).map_err(error)?;
        Ok(Some(Loss { values, changed, flushed, overflowed, max_error, rms_error }))
    }

    fn placement_of(&self, Array(array): &Array) -> Result<Placement, Error> {
        if array.shape() != self.shape() {
            let [found, wanted] = [array.shape(), self.shape()].map(layout::sizes_text);
            return Err(error(format!(
                "the array has the shape {found}, but the layout is for {wanted}"
            )));
        }
        let data = match array.element() {
            runtime::Element::F16 => DataType::F16,
            runtime::Element::BF16 => DataType::BF16,
            runtime::Element::F32 => DataType::F32,
            runtime::Element::F64 => DataType::F64,
            runtime::Element::F8(small) => {
                return Err(error(format!("no layout takes elements of {}", small.name())));
            }
            runtime::Element::Int(1) => DataType::Bool,
            integer => DataType::Int { bytes: integer.size() as u8, signed: !array.is_unsigned() },
        };
        Placement::plain(self.shape(), data).map_err(error)
    }

    /// Where the element at `index` lies.
    pub fn locate(&self, index: &[usize]) -> Result<Location, Error> {
        let found = self.placement.locate(self.chip.model(), index).map_err(error)?;
        let text = found.to_string();
        let layout::Location { shard, byte, bit, exponent_byte, offset, .. } = found;
        let home = match found.home {
            layout::Home::Host => Home::Host,
            layout::Home::Core(layout::Core { y, x }) => Home::Core { y, x },
            layout::Home::Bank(bank) => Home::Bank(bank),
        };
        Ok(Location { shard, home, byte, bit, exponent_byte, offset, text })
    }

    /// The indices of the elements that a byte has a part in: none for padding, several for small
    /// codes, and a whole block's for an exponent.
    pub fn elements_at(&self, home: Home, byte: usize) -> Result<Vec<Vec<usize>>, Error> {
        let home = match home {
            Home::Host => layout::Home::Host,
            Home::Core { y, x } => layout::Home::Core(layout::Core { y, x }),
            Home::Bank(bank) => layout::Home::Bank(bank),
        };
        self.placement.elements_at(self.chip.model(), home, byte).map_err(error)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, value) in layout::summary(&self.placement, self.chip.model()) {
            writeln!(f, "{name:10}{value}")?;
        }
        if self.assumes_cores {
            writeln!(f, "{:10}not given, and taken to be the first ones, row by row", "cores")?;
        }
        for problem in layout::review(&self.spec, self.chip.model()) {
            writeln!(f, "warning: {}", problem.message)?;
            problem.fix.iter().try_for_each(|fix| writeln!(f, "help: {fix}"))?;
        }
        Ok(())
    }
}
