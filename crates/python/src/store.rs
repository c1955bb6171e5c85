//! The IR behind one Python `Context`, which all handles into it share.
//!
//! Nothing calls Python while a store is locked, so the lock and the GIL never wait for each other.

use crate::constants::Attribute;
use crate::create::Draft;
use crate::guard::{error, on_deep_stack, rendered, without_gil};
use crate::op::Op;
use crate::request::Given;
use pyo3::prelude::*;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tilewright_ir::{self as ir, Ir, ParseOptions, Source};

#[derive(Default)]
pub struct Contents {
    pub ir: Ir,
    /// The data of the constants that came from Python, by address.
    constants: HashMap<usize, Arc<ir::Bytes>>,
}

impl Contents {
    /// Keeps what `attribute` refers to alive.
    pub fn adopt(&mut self, attribute: &Attribute) -> ir::Attr {
        let by_address = |data: &Arc<ir::Bytes>| (Arc::as_ptr(data).addr(), data.clone());
        self.constants.extend(attribute.data.iter().map(by_address));
        attribute.attr
    }
}

#[pyclass(frozen, from_py_object, module = "tilewright._core")]
#[derive(Clone, Default)]
pub struct Store(Arc<Mutex<Contents>>);

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::hash::Hash for Store {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Store {
    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An id that means something in one store, for as long as it has not been erased.
pub trait Handle {
    type Id: Copy;
    const WHAT: &str;

    fn parts(&self) -> (&Store, Self::Id);
    /// The erased op that it was, or went with.
    fn lost_with(ir: &Ir, id: Self::Id) -> Option<ir::Op>;

    /// Its id, if it is alive in `store`, whose IR this is.
    fn within(&self, store: &Store, ir: &Ir) -> PyResult<Self::Id> {
        let (own, id) = self.parts();
        if own != store {
            return Err(error(format!("the {} belongs to another Context", Self::WHAT)));
        }
        let Some(op) = Self::lost_with(ir, id) else { return Ok(id) };
        let message = format!("the {} has been invalidated: it was erased", Self::WHAT);
        let mut fault = ir::Diagnostic::error(ir.loc(op), message);
        if let Some(step) = ir.erasure(op).and_then(|erasure| erasure.step) {
            fault = fault.note(ir.loc(step), "by this step");
        }
        Err(rendered(&fault, &ir.sources))
    }

    fn read<T>(&self, read: impl FnOnce(&Ir, Self::Id) -> T) -> PyResult<T> {
        self.edit(|contents, id| Ok(read(&contents.ir, id)))
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Contents, Self::Id) -> PyResult<T>) -> PyResult<T> {
        let store = self.parts().0;
        let mut contents = store.lock();
        let id = self.within(store, &contents.ir)?;
        edit(&mut contents, id)
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Adds a text for diagnostics to quote, and gives the position of its first byte.
    fn add_source(&self, name: String, text: String) -> u32 {
        let added = self.lock().ir.sources.add(Arc::new(Source::new(name, text)));
        added.unwrap_or(ir::Loc::UNKNOWN.position)
    }

    /// A verified module.
    fn parse(
        &self,
        py: Python,
        name: String,
        given: Given,
        allow_unregistered: bool,
    ) -> PyResult<Op> {
        let input = given.named(name)?;
        without_gil(py, || {
            let ir = &mut self.lock().ir;
            let parsed = on_deep_stack(|| {
                let options = ParseOptions { allow_unregistered };
                let module = input.parse(ir, &options, &[])?;
                ir::verify(ir, module).map(|()| module)
            });
            parsed.map(|op| Op(self.clone(), op)).map_err(|fault| rendered(&fault, &ir.sources))
        })
    }

    fn create(&self, draft: Draft) -> PyResult<Op> {
        draft.create(self, &mut self.lock()).map(|op| Op(self.clone(), op))
    }
}
