//! A function that is ready to be called, in either engine.

use crate::native::Native;
use crate::signature::is_unsigned;
use crate::{Error, Signature};
use smallvec::SmallVec;
use tilewright_ir::{Diagnostic, Ir, Op, Sources};
use tilewright_runtime::Array;

pub(crate) enum Runner {
    Interpreter(Box<Ir>, Op),
    Native(Box<Native>),
}

/// Several threads may call one kernel at the same time.
pub struct Kernel {
    pub signature: Signature,
    pub(crate) runner: Runner,
    pub(crate) sources: Sources,
    pub(crate) threads: usize,
}

impl Kernel {
    /// Puts the function's results in `results`, reusing those of its arrays that fit. The arrays
    /// for memref parameters are updated, and those for tensors never change.
    pub fn call<'a>(
        &self,
        arguments: impl IntoIterator<Item = &'a mut Array>,
        results: &mut Vec<Array>,
    ) -> Result<(), Error> {
        let mut arguments: SmallVec<[_; 16]> = arguments.into_iter().collect();
        let called = self.signature.check(&arguments).and_then(|()| match &self.runner {
            Runner::Native(native) => native.call(&mut arguments, results, self.threads),
            Runner::Interpreter(ir, entry) => {
                self.interpret(ir, *entry, &mut arguments).map(|found| *results = found)
            }
        });
        called.map_err(|failure| Error::render(&failure, &self.sources))?;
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

    fn interpret(
        &self,
        ir: &Ir,
        entry: Op,
        arguments: &mut [&mut Array],
    ) -> Result<Vec<Array>, Diagnostic> {
        let mut copies: Vec<_> = arguments.iter().map(|array| Array::clone(array)).collect();
        let results = tilewright_interp::call(ir, entry, &mut copies)?;
        for ((argument, copy), ty) in
            arguments.iter_mut().zip(copies).zip(self.signature.parameters)
        {
            if ty.is_memref() {
                **argument = copy;
            }
        }
        Ok(results)
    }

    pub fn threads(&self) -> usize {
        if matches!(self.runner, Runner::Native(_)) { self.threads } else { 1 }
    }
}
