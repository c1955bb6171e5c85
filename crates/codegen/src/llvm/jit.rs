//! Links object files into this process.

use super::api::{Api, Ref, SymbolPair};
use crate::error;
use std::ffi::CString;
use std::ptr::null_mut;
use tilewright_ir::Diagnostic;

/// `LLVMJITSymbolGenericFlagsExported`.
const EXPORTED: u8 = 1;

/// Holds linked code until it is dropped.
pub struct Jit {
    api: &'static Api,
    session: Ref,
}

// SAFETY: an LLJIT may be used and freed from any thread, and guards its own state.
unsafe impl Send for Jit {}
// SAFETY: as above.
unsafe impl Sync for Jit {}

impl Jit {
    /// `symbols` give the addresses of what the objects import. Anything else, such as the C
    /// library's `sinf`, is looked up in this process.
    pub fn link(objects: &[Vec<u8>], symbols: &[(String, usize)]) -> Result<Self, Diagnostic> {
        let api = Api::get()?;
        let mut session = null_mut();
        // SAFETY: the session is live from its creation on, and takes over the names and buffers.
        unsafe {
            api.check((api.LLVMOrcCreateLLJIT)(&mut session, null_mut()))?;
            let jit = Self { api, session };
            let library = (api.LLVMOrcLLJITGetMainJITDylib)(session);
            let mut pairs = Vec::new();
            for (name, address) in symbols {
                let name = CString::new(name.as_str()).map_err(error)?;
                pairs.push(SymbolPair {
                    name: (api.LLVMOrcLLJITMangleAndIntern)(session, name.as_ptr()),
                    address: *address as u64,
                    generic_flags: EXPORTED,
                    target_flags: 0,
                });
            }
            let definitions = (api.LLVMOrcAbsoluteSymbols)(pairs.as_mut_ptr(), pairs.len());
            api.check((api.LLVMOrcJITDylibDefine)(library, definitions))?;
            for object in objects {
                api.check((api.LLVMOrcLLJITAddObjectFile)(session, library, api.buffer(object)))?;
            }
            Ok(jit)
        }
    }

    pub fn address_of(&self, name: &str) -> Result<usize, Diagnostic> {
        let (name, mut address) = (CString::new(name).map_err(error)?, 0);
        // SAFETY: the session is live, and the name outlives the call.
        unsafe {
            let failure = (self.api.LLVMOrcLLJITLookup)(self.session, &mut address, name.as_ptr());
            self.api.check(failure)?;
        }
        Ok(address as usize)
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: the session is live, and nothing calls its code any more.
        let _ = unsafe { self.api.check((self.api.LLVMOrcDisposeLLJIT)(self.session)) };
    }
}
