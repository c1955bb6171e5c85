//! The way from a scheduled program to a GPU: `lower::gpu`, PTX, and the driver.

mod library;

use crate::{Borrowed, Emit, Options, Results, Signature};
use tilewright_analysis::memory::{Effects, may_alias};
use tilewright_codegen::{GpuProgram, emit_gpu};
use tilewright_ir::dialects::gpu::Barrier;
use tilewright_ir::{Diagnostic, Ir, Loc, Op, PrintOptions, Rewriter, Value};
use tilewright_lower as lower;
use tilewright_runtime::cuda::{self, Module};

/// A scheduled function, and what a compilation may tell of it.
pub(crate) struct Job<'a> {
    pub ir: &'a mut Ir,
    pub module: Op,
    pub entry: Op,
    pub signature: &'a Signature,
    pub options: &'a Options,
    pub notices: &'a mut Vec<Diagnostic>,
}

/// A function that is loaded onto the GPU.
pub(crate) struct OnGpu {
    module: Module,
    describe: Box<dyn Fn(usize, [i64; 2]) -> Diagnostic + Send + Sync>,
    /// The buffer that holds each result.
    results: Vec<usize>,
}

fn error(cause: impl ToString) -> Diagnostic {
    Diagnostic::error(Loc::UNKNOWN, cause.to_string())
}

impl Job<'_> {
    fn lower(&mut self) -> Result<Vec<usize>, Diagnostic> {
        let wishes =
            (&self.signature.unprotected_tensors(self.ir, self.entry)[..], !self.options.unchecked);
        let results = lower::gpu::lower(
            &mut Rewriter::new(self.ir),
            self.module,
            self.entry,
            wishes,
            self.notices,
        )?;
        if cfg!(debug_assertions) {
            tilewright_ir::verify(self.ir, self.module)?;
        }
        Ok(results)
    }

    fn emit(&self) -> Result<GpuProgram, Diagnostic> {
        let ir = &*self.ir;
        // LLVM would carry the contents of an exclusive buffer across a barrier.
        let is_exclusive = |launch: Op, buffer: Value| {
            let effects = Effects::shared(ir, launch);
            let is_it = |view| may_alias(ir, view, buffer);
            let is_updated = effects.read().any(is_it) && effects.written().any(is_it);
            !is_updated || !ir.preorder(launch).into_iter().any(|op| ir.is::<Barrier>(op))
        };
        emit_gpu(ir, self.entry, self.options.cpu.as_deref(), &is_exclusive)
    }

    pub fn code(mut self, emit: Emit) -> Result<Vec<u8>, Diagnostic> {
        self.lower()?;
        if emit == Emit::Lowered {
            return Ok(
                tilewright_ir::print(self.ir, self.module, &PrintOptions::default()).into_bytes()
            );
        }
        let mut program = self.emit()?;
        if emit == Emit::Llvm {
            return Ok(program.llvm.into_bytes());
        }
        program.compile()?;
        let launches = program.plan.launches.iter().map(|cuda::Launch { kernel, grid, block, buffers, .. }| {
            format!("// {kernel}: a grid of {grid:?} blocks of {block:?} threads, on the status record and the buffers {buffers:?}\n")
        });
        Ok((launches.collect::<String>() + &program.plan.ptx).into_bytes())
    }

    pub fn load(mut self) -> Result<OnGpu, Diagnostic> {
        cuda::check_driver().map_err(error)?;
        let (results, mut program) = (self.lower()?, self.emit()?);
        program.compile()?;
        let (plan, describe) = program.into_parts();
        Ok(OnGpu {
            module: Module::load(plan).map_err(error)?,
            describe: Box::new(describe),
            results,
        })
    }
}

impl OnGpu {
    /// The arguments have been checked against the signature.
    pub fn call(
        &self,
        signature: &Signature,
        arguments: &[Borrowed],
        results: &mut dyn Results,
    ) -> Result<(), Diagnostic> {
        let shapes: Vec<Vec<usize>> = signature
            .results
            .iter()
            .map(|ty| ty.shape().iter().map(|&size| size as usize).collect())
            .collect();
        let mut places = Vec::new();
        for (position, (shape, &ty)) in shapes.iter().zip(signature.results).enumerate() {
            places.push((
                self.results[position],
                results.borrow(position, crate::signature::element(ty), shape).map_err(error)?,
            ));
        }
        // An updated argument is read and later written, so what is sent is a copy of it.
        let updated =
            arguments.iter().copied().enumerate().filter(|entry| signature.updated[entry.0]);
        let copies: Vec<_> = arguments
            .iter()
            .zip(&signature.updated)
            .map(|(array, &is_updated)| is_updated.then(|| array.bytes().to_vec()))
            .collect();
        places.extend(updated);
        let inputs: Vec<_> = arguments
            .iter()
            .zip(&copies)
            .map(|(array, copy)| copy.as_deref().unwrap_or_else(|| array.bytes()))
            .collect();
        let mut outputs: Vec<_> =
            places.iter_mut().map(|(buffer, array)| (*buffer, array.bytes_mut())).collect();
        match self.module.call(&inputs, &mut outputs).map_err(error)? {
            Some((site, numbers)) => Err((self.describe)(site, numbers)),
            None => Ok(()),
        }
    }
}
