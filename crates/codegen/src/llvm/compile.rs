//! From LLVM IR as text to assembly or an object file.

use super::api::{Api, Owned, Ref};
use super::fatal;
use crate::error;
use std::cell::OnceCell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use tilewright_ir::Diagnostic;
use tilewright_machine::{Host, Target};
use tilewright_runtime::Array;

/// The IR arrives tiled and vectorized, so only its address arithmetic is left to tidy.
const PASSES: &CStr = c"function(early-cse,simplifycfg,loop-mssa(licm),adce)";
/// A kernel arrives as scalar code with 64-bit indices, which only the whole pipeline narrows.
const GPU_PASSES: &CStr = c"default<O2>";

// Cases of the C API's enums.
const RETURN_STATUS: c_int = 2;
const DEFAULT_OPTIMIZATION: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const DEFAULT_CODE_MODEL: c_int = 0;
const INTERNAL_LINKAGE: c_int = 8;
const WITHOUT_NUL: c_int = 1;
const ASSEMBLY_FILE: c_int = 0;
const OBJECT_FILE: c_int = 1;
const ERROR_SEVERITY: c_int = 0;

/// A virtual machine takes microseconds for each of the many `cpuid`s, so this is asked once.
pub fn host() -> Result<&'static Host, Diagnostic> {
    static HOST: OnceLock<Host> = OnceLock::new();
    let api = Api::get()?;
    // SAFETY: each of these takes nothing and returns a fresh message.
    Ok(HOST.get_or_init(|| unsafe {
        Host {
            triple: api.take((api.LLVMGetDefaultTargetTriple)()),
            cpu: api.take((api.LLVMGetHostCPUName)()),
            features: api.take((api.LLVMGetHostCPUFeatures)()),
        }
    }))
}

/// The major, the minor and the patch version.
pub fn version() -> Result<[u32; 3], Diagnostic> {
    let (api, [mut major, mut minor, mut patch]) = (Api::get()?, [0; 3]);
    // SAFETY: it writes one number to each.
    unsafe { (api.LLVMGetVersion)(&mut major, &mut minor, &mut patch) };
    Ok([major, minor, patch])
}

pub fn assembly(text: &str, target: &Target) -> Result<Vec<u8>, Diagnostic> {
    compile(text, Vec::new(), target.into(), ASSEMBLY_FILE)
}

pub fn object(text: &str, target: &Target) -> Result<Vec<u8>, Diagnostic> {
    object_with(text, Vec::new(), target)
}

/// Each global that `data` names, which `text` declares as that many bytes, gets those contents.
pub fn object_with(
    text: &str,
    data: Vec<(String, Array)>,
    target: &Target,
) -> Result<Vec<u8>, Diagnostic> {
    compile(text, data, target.into(), OBJECT_FILE)
}

pub fn ptx(text: &str, triple: &str, cpu: &str) -> Result<Vec<u8>, Diagnostic> {
    let (triple, cpu) = (triple.to_owned(), cpu.to_owned());
    let target = BackEnd { triple, cpu, features: String::new(), passes: GPU_PASSES };
    compile(text, Vec::new(), target, ASSEMBLY_FILE)
}

/// What LLVM is told about a target.
struct BackEnd {
    triple: String,
    cpu: String,
    features: String,
    passes: &'static CStr,
}

impl From<&Target> for BackEnd {
    fn from(target: &Target) -> Self {
        let Target { triple, cpu, features, .. } = target.clone();
        Self { triple, cpu, features, passes: PASSES }
    }
}

/// Without this handler, an error that LLVM reports to its context ends the process.
///
/// # Safety
/// `info` is a live diagnostic, and `first_error` a live `OnceCell<String>` of this thread.
unsafe extern "C" fn note_error(info: Ref, first_error: *mut c_void) {
    let Ok(api) = Api::get() else { return };
    // SAFETY: as the caller promises.
    unsafe {
        if (api.LLVMGetDiagInfoSeverity)(info) == ERROR_SEVERITY {
            let first_error = &*first_error.cast::<OnceCell<String>>();
            first_error.get_or_init(|| api.take((api.LLVMGetDiagInfoDescription)(info)));
        }
    }
}

fn compile(
    text: &str,
    data: Vec<(String, Array)>,
    target: BackEnd,
    file_type: c_int,
) -> Result<Vec<u8>, Diagnostic> {
    let text = text.to_owned();
    fatal::contained(move || generate(&text, data, target, file_type))
}

fn generate(
    text: &str,
    data: Vec<(String, Array)>,
    target: BackEnd,
    file_type: c_int,
) -> Result<Vec<u8>, Diagnostic> {
    let api = Api::get()?;
    let c_string = |text: &str| CString::new(text).map_err(error);
    let (cpu, features) = (c_string(&target.cpu)?, c_string(&target.features)?);
    let (mut message, first_error) = (null_mut(), OnceCell::<String>::new());
    // SAFETY: every reference passed is live, and is freed once: by its `Owned`, or by the parser
    // (the text), or with the context (the module). Messages are read only after being set.
    // `first_error` outlives the context.
    unsafe {
        let failed = |what: &str, message| error(format!("{what}: {}", api.take(message).trim()));
        let normalized = (api.LLVMNormalizeTargetTriple)(c_string(&target.triple)?.as_ptr());
        let triple = c_string(&api.take(normalized))?;
        let mut back_end = null_mut();
        if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut back_end, &mut message) != 0 {
            return Err(failed("this LLVM lacks the target", message));
        }
        let machine = (api.LLVMCreateTargetMachine)(
            back_end,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            DEFAULT_OPTIMIZATION,
            POSITION_INDEPENDENT,
            DEFAULT_CODE_MODEL,
        );
        let machine = Owned(machine, api.LLVMDisposeTargetMachine);
        let context = Owned((api.LLVMContextCreate)(), api.LLVMContextDispose);
        let noted = std::ptr::from_ref(&first_error).cast_mut().cast();
        (api.LLVMContextSetDiagnosticHandler)(context.0, note_error, noted);
        let (source, mut module) = (api.buffer(text.as_bytes()), null_mut());
        if (api.LLVMParseIRInContext)(context.0, source, &mut module, &mut message) != 0
            || (api.LLVMVerifyModule)(module, RETURN_STATUS, &mut message) != 0
        {
            return Err(failed("LLVM rejects the generated code, which is our bug", message));
        }
        api.take(message);
        for (name, array) in data {
            let (global, bytes) =
                ((api.LLVMGetNamedGlobal)(module, c_string(&name)?.as_ptr()), array.bytes());
            let contents = (api.LLVMConstStringInContext2)(
                context.0,
                bytes.as_ptr().cast(),
                bytes.len(),
                WITHOUT_NUL,
            );
            (api.LLVMSetInitializer)(global, contents);
            (api.LLVMSetLinkage)(global, INTERNAL_LINKAGE);
        }
        let layout = Owned((api.LLVMCreateTargetDataLayout)(machine.0), api.LLVMDisposeTargetData);
        (api.LLVMSetTarget)(module, triple.as_ptr());
        (api.LLVMSetModuleDataLayout)(module, layout.0);
        let options =
            Owned((api.LLVMCreatePassBuilderOptions)(), api.LLVMDisposePassBuilderOptions);
        api.check((api.LLVMRunPasses)(module, target.passes.as_ptr(), machine.0, options.0))?;
        let mut output = null_mut();
        let emit = api.LLVMTargetMachineEmitToMemoryBuffer;
        if emit(machine.0, module, file_type, &mut message, &mut output) != 0 {
            return Err(fatal::our_fault(&api.take(message)));
        }
        let output = Owned(output, api.LLVMDisposeMemoryBuffer);
        if let Some(reason) = first_error.get() {
            return Err(fatal::our_fault(reason));
        }
        let (start, size) = ((api.LLVMGetBufferStart)(output.0), (api.LLVMGetBufferSize)(output.0));
        Ok(std::slice::from_raw_parts(start.cast(), size).to_vec())
    }
}
