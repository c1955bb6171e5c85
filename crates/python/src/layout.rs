//! Tenstorrent's layouts, over the public Rust API. Records go to Python as tuples.

use crate::arrays::{Buffer, Memory};
use crate::constants::Type;
use crate::guard::{error, raised, without_gil};
use crate::inspect::owned_array;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use std::path::PathBuf;
use tilewright::layout::{self, Chip, Home, Module, ToLayoutOp};
use tilewright_runtime::{Array, Element};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

fn chip_named(name: &str) -> PyResult<Chip> {
    match name {
        "wormhole" => Ok(Chip::Wormhole),
        "blackhole" => Ok(Chip::Blackhole),
        _ => Err(error(format!("the chip is 'wormhole' or 'blackhole', not '{name}'"))),
    }
}

/// A bank's number, or a core's row and column. The host is `None`.
#[derive(FromPyObject, IntoPyObject)]
enum Place {
    Bank(usize),
    Core((usize, usize)),
}

/// The bytes of an array, and NumPy's code for their type.
fn exported(array: tilewright::Array) -> PyResult<(Memory, String)> {
    let array = Array::from(array);
    let code = crate::kernel::storage_code(array.element(), array.is_unsigned());
    Ok((Memory::copy_of(&array).map_err(error)?, code))
}

fn bytes_of(object: &Bound<PyAny>) -> PyResult<Array> {
    Buffer::of(object).ok_or_else(|| error("expected bytes"))?.to_array(Element::Int(8))
}

#[pyclass(frozen, module = "tilewright._core")]
pub struct Layout(layout::Layout);

#[pymethods]
impl Layout {
    #[new]
    fn parse(text: &str, chip: &str) -> PyResult<Self> {
        Ok(Self(layout::Layout::parse(text).map_err(raised)?.on(chip_named(chip)?)))
    }

    #[staticmethod]
    fn tiled(shape: Vec<usize>, dtype: &str, tile: [usize; 2], padding: f64) -> PyResult<Self> {
        layout::Layout::tiled(&shape, dtype, tile, padding).map(Self).map_err(raised)
    }

    fn facts<'py>(&self, py: Python<'py>) -> Object<'py> {
        let Self(layout) = self;
        let shapes = [layout.shape(), layout.grid(), layout.shard_shape()];
        (
            shapes,
            layout.bytes(),
            layout.bytes_per_core(),
            layout.padding_waste(),
            layout.fits_in_l1(),
        )
            .into_bound_py_any(py)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn svg(&self) -> String {
        self.0.svg()
    }

    fn pack(&self, py: Python, array: (Bound<PyAny>, Type)) -> PyResult<(Memory, String)> {
        let array = owned_array(&array)?.into();
        without_gil(py, || exported(self.0.pack(&array).map_err(raised)?))
    }

    fn unpack(&self, py: Python, packed: &Bound<PyAny>) -> PyResult<(Memory, String)> {
        let packed = bytes_of(packed)?;
        without_gil(py, || exported(self.0.unpack(packed.bytes()).map_err(raised)?))
    }

    fn loss<'py>(&self, array: (Bound<PyAny>, Type), packed: &Bound<'py, PyAny>) -> Object<'py> {
        let (py, array, packed) = (packed.py(), owned_array(&array)?.into(), bytes_of(packed)?);
        let loss = without_gil(py, || self.0.loss(&array, packed.bytes())).map_err(raised)?;
        loss.map(|l| (l.values, l.changed, l.flushed, l.overflowed, l.max_error, l.rms_error))
            .into_bound_py_any(py)
    }

    fn locate<'py>(&self, py: Python<'py>, index: Vec<usize>) -> Object<'py> {
        let found = self.0.locate(&index).map_err(raised)?;
        let place = match found.home {
            Home::Core { y, x } => Some(Place::Core((y, x))),
            Home::Bank(bank) => Some(Place::Bank(bank)),
            _ => None,
        };
        (found.shard, place, found.byte, found.bit, found.exponent_byte, found.offset)
            .into_bound_py_any(py)
    }

    fn elements_at(&self, home: Option<Place>, byte: usize) -> PyResult<Vec<Vec<usize>>> {
        let home = match home {
            None => Home::Host,
            Some(Place::Core((y, x))) => Home::Core { y, x },
            Some(Place::Bank(bank)) => Home::Bank(bank),
        };
        self.0.elements_at(home, byte).map_err(raised)
    }
}

#[pyfunction]
pub fn check_layouts<'py>(
    py: Python<'py>,
    text: &str,
    path: Option<PathBuf>,
    chip: &str,
) -> Object<'py> {
    let chip = chip_named(chip)?;
    let report = without_gil(py, || match path {
        Some(path) => layout::check_file(path, chip),
        None => layout::check(text, chip),
    });
    let report = report.map_err(raised)?;
    let finding = |f: &layout::Finding| {
        (f.is_error, f.line, f.message.clone(), f.help.clone(), f.to_string())
    };
    let findings: Vec<_> = report.findings.iter().map(finding).collect();
    (report.types, report.errors, report.warnings, findings).into_bound_py_any(py)
}

/// Answers what depends only on the two types of a `ttir.to_layout`, by asking a twin of it.
#[pyclass(frozen, module = "tilewright._core")]
pub struct Transfer(ToLayoutOp);

#[pymethods]
impl Transfer {
    #[new]
    fn new(input: Type, output: Type) -> PyResult<Self> {
        let (Type(input), Type(output)) = (input, output);
        let text = format!("func.func @twin(%input: {input}, %output: {output}) {{ return }}");
        let ends =
            Module::parse(&text).and_then(|module| module.arguments("twin")).map_err(raised)?;
        ToLayoutOp::build(&ends[0], &ends[1]).map(Self).map_err(raised)
    }

    fn components(&self) -> [bool; 4] {
        let c = self.0.compound_components();
        [c.is_layout_change, c.is_grid_change, c.is_format_change, c.is_memory_space_change]
    }

    fn is_compound(&self) -> bool {
        self.0.is_compound()
    }

    fn layouts(&self) -> [Option<String>; 2] {
        [self.0.input_layout(), self.0.output_layout()].map(|layout| Some(layout?.to_string()))
    }

    fn folds(&self) -> bool {
        self.0.fold().is_some()
    }

    fn has_effects(&self) -> bool {
        !self.0.effects().is_empty()
    }

    fn accesses(&self) -> PyResult<[(bool, bool, bool, String); 2]> {
        let both = self.0.accesses().map_err(raised)?;
        Ok(both.map(|one| (one.reads, one.writes, !one.aliases.is_empty(), one.buffer_type)))
    }
}

/// The grid and the memory space of a metal layout.
#[pyfunction]
pub fn metal_layout(text: &str) -> PyResult<(Option<Vec<usize>>, &'static str)> {
    let layout = layout::MetalLayout::parse(text).map_err(raised)?;
    Ok((layout.grid().map(<[usize]>::to_vec), layout.memory_space()))
}
