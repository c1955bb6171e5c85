//! A plan that has been loaded onto the GPU, with its buffers.

#![allow(unsafe_code)]

use super::device::{Device, check};
use super::{Plan, STATUS_WORDS};
use crate::Error;
use cudarc::driver::sys::{self, CUdeviceptr, CUjit_option};
use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, with_exposed_provenance_mut, without_provenance_mut};
use std::sync::{Mutex, PoisonError};

pub struct Module {
    plan: Plan,
    device: &'static Device,
    /// The driver's handles, as addresses, so that any thread may use them.
    handle: usize,
    functions: Vec<usize>,
    /// The status record, and then each buffer of the plan.
    addresses: Vec<CUdeviceptr>,
    /// Calls share the buffers, so they take turns.
    turn: Mutex<()>,
}

impl Module {
    pub fn load(plan: Plan) -> Result<Self, Error> {
        let device = Device::get()?;
        device.check_limits(&plan)?;
        let mut module = Self {
            plan,
            device,
            handle: 0,
            functions: Vec::new(),
            addresses: Vec::new(),
            turn: Mutex::new(()),
        };
        device.within(|| module.compile().and_then(|()| module.allocate()))?;
        Ok(module)
    }

    fn compile(&mut self) -> Result<(), Error> {
        let text = |text: &str| CString::new(text).map_err(|cause| Error::new(cause.to_string()));
        let (ptx, mut log, mut handle) = (text(&self.plan.ptx)?, [0_u8; 4096], null_mut());
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
        // SAFETY: the text ends in a zero, and the log has the size that its option states.
        let status = unsafe {
            sys::cuModuleLoadDataEx(
                &mut handle,
                ptx.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        check(status, || format!("load the PTX {}", log.trim()).trim_end().to_owned())?;
        self.handle = handle.expose_provenance();
        for launch in &self.plan.launches {
            let (name, mut function, mut limit) = (text(&launch.kernel)?, null_mut(), 0);
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            // SAFETY: the module is loaded, and the outputs are live.
            unsafe {
                check(sys::cuModuleGetFunction(&mut function, handle, name.as_ptr()), || {
                    format!("find {}", launch.kernel)
                })?;
                check(sys::cuFuncGetAttribute(&mut limit, attribute, function), || {
                    format!("inspect {}", launch.kernel)
                })?;
            }
            let threads: u32 = launch.block.iter().product();
            if i64::from(threads) > i64::from(limit) {
                let kernel = &launch.kernel;
                return Err(Error::new(format!(
                    "cannot launch {kernel}: it needs {threads} threads in a block, but its registers allow {limit}"
                )));
            }
            self.functions.push(function.expose_provenance());
        }
        Ok(())
    }

    fn allocate(&mut self) -> Result<(), Error> {
        let buffers = self.plan.buffers.iter().map(|buffer| (buffer.bytes, buffer.data.as_ref()));
        for (bytes, data) in [(8 * STATUS_WORDS, None)].into_iter().chain(buffers) {
            let mut address = 0;
            // LLVM reads the last three elements of a buffer as four. The driver refuses a size of zero.
            let padded = bytes.max(1).next_multiple_of(16);
            // SAFETY: the output is live.
            check(unsafe { sys::cuMemAlloc_v2(&mut address, padded) }, || {
                format!("allocate {bytes} bytes on the GPU")
            })?;
            self.addresses.push(address);
            data.map_or(Ok(()), |data| upload(address, data.bytes()))?;
        }
        Ok(())
    }

    /// Copies `inputs` to the first buffers, runs each launch, and fills each of `outputs` from the
    /// buffer that it names. If a check in a kernel fails, gives its number and the two that it reports.
    pub fn call(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [(usize, &mut [u8])],
    ) -> Result<Option<(usize, [i64; 2])>, Error> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let address = |buffer: usize, bytes: &[u8]| match self.plan.buffers.get(buffer) {
            Some(found) if found.bytes == bytes.len() => Ok(self.addresses[1 + buffer]),
            _ => Err(Error::new(format!("{} bytes do not fill buffer {buffer}", bytes.len()))),
        };
        self.device.within(|| {
            let mut status = [0_i64; STATUS_WORDS];
            upload(self.addresses[0], bytemuck::cast_slice(&status))?;
            inputs
                .iter()
                .enumerate()
                .try_for_each(|(buffer, bytes)| upload(address(buffer, bytes)?, bytes))?;
            self.launch()?;
            download(self.addresses[0], bytemuck::cast_slice_mut(&mut status))?;
            if status[0] != 0 {
                return Ok(Some((status[0] as usize - 1, [status[1], status[2]])));
            }
            outputs
                .iter_mut()
                .try_for_each(|(buffer, bytes)| download(address(*buffer, bytes)?, bytes))?;
            Ok(None)
        })
    }

    fn launch(&self) -> Result<(), Error> {
        for (launch, &function) in self.plan.launches.iter().zip(&self.functions) {
            let buffers = [0].into_iter().chain(launch.buffers.iter().map(|buffer| 1 + buffer));
            let mut addresses: Vec<_> = buffers.map(|at| self.addresses[at]).collect();
            let mut parameters: Vec<*mut c_void> =
                addresses.iter_mut().map(|address| std::ptr::from_mut(address).cast()).collect();
            let ([a, b, c], [x, y, z], function) =
                (launch.grid, launch.block, with_exposed_provenance_mut(function));
            // SAFETY: the kernel takes exactly these addresses, and the driver copies them before it returns.
            let status = unsafe {
                sys::cuLaunchKernel(
                    function,
                    a,
                    b,
                    c,
                    x,
                    y,
                    z,
                    0,
                    null_mut(),
                    parameters.as_mut_ptr(),
                    null_mut(),
                )
            };
            check(status, || format!("launch {}", launch.kernel))?;
        }
        // SAFETY: it takes nothing.
        check(unsafe { sys::cuCtxSynchronize() }, || "finish the kernels".into())
    }
}

fn upload(address: CUdeviceptr, bytes: &[u8]) -> Result<(), Error> {
    // SAFETY: the range is that of a live slice.
    check(unsafe { sys::cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()) }, || {
        "copy to the GPU".into()
    })
}

fn download(address: CUdeviceptr, bytes: &mut [u8]) -> Result<(), Error> {
    // SAFETY: the range is that of a live slice.
    check(unsafe { sys::cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, bytes.len()) }, || {
        "copy from the GPU".into()
    })
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: each handle is ours and is given back once. A failure leaves nothing to be done.
        let _ = self.device.within(|| unsafe {
            self.addresses.iter().for_each(|&address| _ = sys::cuMemFree_v2(address));
            if self.handle != 0 {
                sys::cuModuleUnload(with_exposed_provenance_mut(self.handle));
            }
            Ok(())
        });
    }
}
