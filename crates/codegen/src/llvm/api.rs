//! The functions of LLVM's C API that we call, as its headers under `llvm-c` declare them.

use super::{fatal, search};
use crate::error;
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use tilewright_ir::Diagnostic;

/// Any of LLVM's opaque references.
pub type Ref = *mut c_void;
type Text = *const c_char;
type Message = *mut c_char;

/// `LLVMOrcCSymbolMapPair`.
#[repr(C)]
pub struct SymbolPair {
    pub name: Ref,
    pub address: u64,
    pub generic_flags: u8,
    pub target_flags: u8,
}

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            library: Library,
        }

        impl Api {
            fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the function's C declaration, and the library stays loaded
                // for as long as the pointers exist.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* library }) }
            }
        }
    };
}

api! {
    LLVMGetDefaultTargetTriple() -> Message;
    LLVMNormalizeTargetTriple(Text) -> Message;
    LLVMGetVersion(*mut u32, *mut u32, *mut u32);
    LLVMGetHostCPUName() -> Message;
    LLVMGetHostCPUFeatures() -> Message;
    LLVMDisposeMessage(Message);
    LLVMGetErrorMessage(Ref) -> Message;
    LLVMDisposeErrorMessage(Message);
    LLVMInstallFatalErrorHandler(unsafe extern "C" fn(Text));
    LLVMContextCreate() -> Ref;
    LLVMContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, *mut c_void), *mut c_void);
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMGetDiagInfoDescription(Ref) -> Message;
    LLVMContextDispose(Ref);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> Text;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> c_int;
    LLVMVerifyModule(Ref, c_int, *mut Message) -> c_int;
    LLVMGetNamedGlobal(Ref, Text) -> Ref;
    LLVMConstStringInContext2(Ref, Text, usize, c_int) -> Ref;
    LLVMSetInitializer(Ref, Ref);
    LLVMSetLinkage(Ref, c_int);
    LLVMSetTarget(Ref, Text);
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut Message) -> c_int;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMDisposeTargetData(Ref);
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> c_int;
    LLVMOrcCreateLLJIT(*mut Ref, Ref) -> Ref;
    LLVMOrcDisposeLLJIT(Ref) -> Ref;
    LLVMOrcLLJITGetMainJITDylib(Ref) -> Ref;
    LLVMOrcLLJITMangleAndIntern(Ref, Text) -> Ref;
    LLVMOrcAbsoluteSymbols(*mut SymbolPair, usize) -> Ref;
    LLVMOrcJITDylibDefine(Ref, Ref) -> Ref;
    LLVMOrcLLJITAddObjectFile(Ref, Ref, Ref) -> Ref;
    LLVMOrcLLJITLookup(Ref, *mut u64, Text) -> Ref;
}

impl Api {
    /// The library, loaded on first use.
    pub fn get() -> Result<&'static Self, Diagnostic> {
        static API: OnceLock<Result<Api, Diagnostic>> = OnceLock::new();
        API.get_or_init(Self::load).as_ref().map_err(Diagnostic::clone)
    }

    fn load() -> Result<Self, Diagnostic> {
        let mut first_failure = None;
        for path in search::candidates() {
            // SAFETY: loading runs libLLVM's initializers, which only register its own options.
            match unsafe { Library::new(&path) }.and_then(Self::bind) {
                Ok(api) => {
                    // SAFETY: LLVM passes the handler a C string.
                    unsafe { (api.LLVMInstallFatalErrorHandler)(fatal::handler) };
                    return Ok(api.with_targets());
                }
                Err(cause) => first_failure.get_or_insert(cause),
            };
        }
        let cause = first_failure.map(|cause| format!(": {cause}")).unwrap_or_default();
        Err(error(format!("cannot load libLLVM{cause}")).help(format!(
            "{}, or set {} to the library's path; `--engine interp` works without it",
            search::advice(),
            search::VARIABLE
        )))
    }

    /// Registers those of our architectures that this build of LLVM has.
    fn with_targets(self) -> Self {
        for architecture in ["X86", "AArch64", "RISCV", "NVPTX"] {
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
                let name = format!("LLVMInitialize{architecture}{part}");
                // SAFETY: these functions take and return nothing.
                unsafe {
                    if let Ok(initialize) =
                        self.library.get::<unsafe extern "C" fn()>(name.as_bytes())
                    {
                        initialize();
                    }
                }
            }
        }
        self
    }

    /// Copies and frees a message.
    ///
    /// # Safety
    /// `message` is null, or was returned by LLVM for `LLVMDisposeMessage`.
    pub unsafe fn take(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: as the caller promises.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }

    /// Consumes an `LLVMErrorRef`.
    ///
    /// # Safety
    /// `failure` is null, or an error that has not been consumed.
    pub unsafe fn check(&self, failure: Ref) -> Result<(), Diagnostic> {
        if failure.is_null() {
            return Ok(());
        }
        // SAFETY: as the caller promises.
        unsafe {
            let message = (self.LLVMGetErrorMessage)(failure);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeErrorMessage)(message);
            Err(error(format!("LLVM failed: {text}")))
        }
    }

    /// A buffer with a copy of `bytes`. Whoever is given it frees it.
    pub fn buffer(&self, bytes: &[u8]) -> Ref {
        let (start, name) = (bytes.as_ptr().cast(), c"kernel".as_ptr());
        // SAFETY: the range is that of a live slice.
        unsafe { (self.LLVMCreateMemoryBufferWithMemoryRangeCopy)(start, bytes.len(), name) }
    }
}

/// A reference together with the function that frees it.
pub struct Owned(pub Ref, pub unsafe extern "C" fn(Ref));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: each `Owned` is made from a fresh reference and its own disposer.
        unsafe { (self.1)(self.0) }
    }
}
