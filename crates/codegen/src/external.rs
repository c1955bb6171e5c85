//! Between the slots of generated code and a function of a C library.

#![allow(unsafe_code)]

use crate::host::Context;
use crate::{MAX_UNRANKED, Program};
use std::sync::Arc;
use tilewright_ir::{Diagnostic, Loc};
use tilewright_runtime::Error;
use tilewright_runtime::external::{Buffer, Externals, Function, Kind, Passed, Returned};

/// One call in the code.
#[derive(Debug)]
pub struct External {
    pub loc: Loc,
    name: String,
    function: Result<Arc<Function>, Error>,
}

impl External {
    pub fn new(loc: Loc, name: &str) -> Self {
        Self { loc, name: name.to_owned(), function: Externals::default().get(name) }
    }
}

impl Program {
    /// Finds the function of each call into a C library.
    pub fn link(&mut self, externals: &Externals) -> Result<(), Diagnostic> {
        for call in &mut self.sites.externals {
            let found = externals.get(&call.name);
            call.function =
                Ok(found.map_err(|cause| Diagnostic::error(call.loc, cause.to_string()))?);
        }
        Ok(())
    }
}

/// Makes the call at `site`, and says whether all went well. The results overwrite the arguments.
pub extern "C" fn call(context: &Context, site: usize, slots: *mut u64) -> bool {
    let External { loc, function, .. } = &context.call.sites.externals[site];
    // SAFETY: the code has stored the arguments of this function, and has room for its results.
    let called =
        function.clone().and_then(|function| unsafe { exchange(context, &function, slots) });
    let fail = |cause: Error| {
        context.call.failure.get_or_init(|| Diagnostic::error(*loc, cause.to_string()));
    };
    called.map_err(fail).is_ok()
}

/// # Safety
/// `slots` holds the arguments of `function`, and has room for its results.
unsafe fn exchange(context: &Context, function: &Function, slots: *mut u64) -> Result<(), Error> {
    let mut next = slots;
    // A narrow scalar fills only the start of its slot.
    let mut take = |bytes: usize| {
        let mut word = [0; 8];
        // SAFETY: one slot is taken for each that the parameters have.
        unsafe {
            next.cast::<u8>().copy_to_nonoverlapping(word.as_mut_ptr(), bytes);
            next = next.add(1);
        }
        u64::from_le_bytes(word)
    };
    let argument = |kind: &Kind| {
        let (rank, padded) = match *kind {
            Kind::Scalar { element, .. } => return Passed::Scalar(take(element.size())),
            Kind::Ranked { rank, .. } => (rank, rank),
            Kind::Unranked => (take(8) as usize, MAX_UNRANKED),
        };
        let words: Vec<_> = (0..3 + 2 * padded).map(|_| take(8) as i64).collect();
        Passed::Buffer(Buffer {
            address: words[0] as usize,
            bytes: words[1] as usize,
            offset: words[2],
            sizes: words[3..][..rank].to_vec(),
            strides: words[3 + padded..][..rank].to_vec(),
        })
    };
    let passed: Vec<_> = function.parameters.iter().map(argument).collect();
    let mut words = Vec::new();
    // SAFETY: the code's memrefs are live, and the user answers for the declaration.
    for returned in unsafe { function.call(&passed) }? {
        let view = match returned {
            Returned::Scalar(bits) => {
                words.push(bits);
                continue;
            }
            Returned::View(_, view) => view,
            Returned::Copied(copy, view) => {
                let block = context.scratch().allocate(view.bytes)?;
                // SAFETY: the block is new, and as long as the copy.
                unsafe { block.copy_from_nonoverlapping(copy.bytes().as_ptr(), view.bytes) };
                Buffer { address: block.expose_provenance(), ..view }
            }
        };
        words.extend([view.address as u64, view.bytes as u64, view.offset as u64]);
        words.extend(view.sizes.iter().chain(&view.strides).map(|&field| field as u64));
    }
    // SAFETY: as the caller promises.
    unsafe { slots.copy_from_nonoverlapping(words.as_ptr(), words.len()) };
    Ok(())
}
