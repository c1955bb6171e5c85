//! `tilewright._core`: the native half of the Python package, and no public API.
//!
//! It hands out small handles that check themselves, so that no call from Python can crash. The
//! classes that users see, with upstream's names and signatures, are under `python/tilewright`.

mod arrays;
mod constants;
mod create;
mod guard;
mod handles;
mod import;
mod inspect;
mod kernel;
mod layout;
mod op;
mod request;
mod signals;
mod store;
mod table;
mod torch;

use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// Runs the command line, and gives its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| tilewright::cli::main(arguments));
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(1)
}

#[pyfunction]
fn look_for_llvm_in(root: PathBuf) {
    tilewright_codegen::look_for_llvm_in(root);
}

#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use super::{
        constants::{Attribute, Type},
        create::build_scalar,
        guard::{after_fork, before_fork},
        handles::{Block, Region, Value},
        import::{Builder, Expr, OpenSize, Tensor},
        inspect::{Contest, Explanation, Judge, Search, check},
        kernel::Kernel,
        layout::{Layout, Transfer, check_layouts, metal_layout},
        look_for_llvm_in, main,
        op::{Op, check_passes},
        request::{Program, Request},
        signals::set_main_thread,
        store::Store,
        table::{Row, rows},
        torch::{Launcher, Watch, can_protect, note_written_pages, protect_pages_again},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
