//! A function that is ready to be called, in either engine.

use crate::borrowed::Adopting;
use crate::gpu::OnGpu;
use crate::native::Native;
use crate::signature::is_unsigned;
use crate::{Borrowed, Error, Part, Results, Signature};
use smallvec::SmallVec;
use tilewright_ir::{Diagnostic, Ir, Op, Sources};
use tilewright_runtime::Array;
use tilewright_runtime::external::Externals;
use tilewright_runtime::interrupt::Interrupt;

pub(crate) enum Runner {
    Interpreter(Box<Ir>, Op, Externals),
    Native(Box<Native>),
    Cuda(Box<OnGpu>),
}

/// Several threads may call one kernel at the same time.
pub struct Kernel {
    pub signature: Signature,
    /// Empty unless the kernel is profiled.
    pub parts: Vec<Part>,
    pub(crate) runner: Runner,
    pub(crate) sources: Sources,
    pub(crate) threads: usize,
}

impl Kernel {
    /// Puts the function's results in `results`, reusing those of its arrays that fit. The arrays
    /// for memref parameters are updated. Those for tensors never change unless they are donated,
    /// and then one may become a result, and is left empty.
    pub fn call<'a>(
        &self,
        arguments: impl IntoIterator<Item = &'a mut Array>,
        results: &mut Vec<Array>,
    ) -> Result<(), Error> {
        let mut arguments: SmallVec<[_; 16]> = arguments.into_iter().collect();
        let borrowed: SmallVec<[_; 16]> =
            arguments.iter_mut().map(|array| Borrowed::of(array)).collect();
        results.truncate(self.signature.results.len());
        let mut adopting = Adopting { arrays: results, adopted: Vec::new() };
        self.call_borrowed(&borrowed, &mut adopting, &Interrupt::never())?;
        drop(borrowed);
        for (position, argument) in adopting.adopted {
            results.place(position, arguments[argument].element(), &[0]).map_err(Error::new)?;
            std::mem::swap(&mut results[position], arguments[argument]);
        }
        for (array, &ty) in results.iter_mut().zip(self.signature.results) {
            array.set_unsigned(is_unsigned(ty));
        }
        for (array, &ty) in
            arguments.iter_mut().zip(self.signature.parameters).filter(|entry| entry.1.is_memref())
        {
            array.set_unsigned(is_unsigned(ty));
        }
        Ok(())
    }

    /// As [`Kernel::call`], on memory that lies elsewhere. Native code uses it without a copy.
    pub fn call_borrowed(
        &self,
        arguments: &[Borrowed],
        results: &mut dyn Results,
        interrupt: &Interrupt,
    ) -> Result<(), Error> {
        let called = self.signature.check(arguments).and_then(|()| match &self.runner {
            Runner::Native(native) => {
                native.call(arguments, &self.signature, results, self.threads, interrupt)
            }
            Runner::Cuda(gpu) => gpu.call(&self.signature, arguments, results),
            Runner::Interpreter(ir, entry, externals) => {
                self.interpret(ir, *entry, externals, arguments, results, interrupt)
            }
        });
        called.map_err(|failure| Error::render(&failure, &self.sources))
    }

    fn interpret(
        &self,
        ir: &Ir,
        entry: Op,
        externals: &Externals,
        arguments: &[Borrowed],
        results: &mut dyn Results,
        interrupt: &Interrupt,
    ) -> Result<(), Diagnostic> {
        let error = |cause: String| Diagnostic::error(ir.loc(entry), cause);
        let copies: Result<Vec<_>, _> = arguments.iter().map(|array| array.to_array()).collect();
        let mut copies = copies.map_err(|cause| error(cause.to_string()))?;
        let returned = tilewright_interp::call_until(ir, entry, &mut copies, externals, interrupt)?;
        for (position, found) in returned.iter().enumerate() {
            let mut place =
                results.borrow(position, found.element(), found.shape()).map_err(error)?;
            place.bytes_mut().copy_from_slice(found.bytes());
        }
        for (position, mut argument) in arguments.iter().copied().enumerate() {
            if self.signature.updated[position] {
                argument.bytes_mut().copy_from_slice(copies[position].bytes());
            }
        }
        Ok(())
    }

    /// Whether a call ever looks for an interrupt. One that is sure to be short does not.
    pub fn is_interruptible(&self) -> bool {
        match &self.runner {
            Runner::Native(native) => native.is_interruptible(),
            Runner::Interpreter(..) => true,
            Runner::Cuda(_) => false,
        }
    }

    pub fn is_on_gpu(&self) -> bool {
        matches!(self.runner, Runner::Cuda(_))
    }

    pub fn threads(&self) -> usize {
        if matches!(self.runner, Runner::Native(_)) { self.threads } else { 1 }
    }
}
