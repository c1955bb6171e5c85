//! The first GPU that the driver shows, its limits, and the driver's errors as text.

#![allow(unsafe_code)]

use super::{Launch, Plan};
use crate::Error;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

pub(super) struct Device {
    handle: sys::CUdevice,
    /// The primary context, which PyTorch and the CUDA runtime share. It is kept for good.
    context: usize,
}

/// Turns a status of the driver into an error that says what could not be done.
pub(super) fn check(status: CUresult, what: impl FnOnce() -> String) -> Result<(), Error> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = null();
    // SAFETY: the driver sets `text` to a static string, or to null for a status that it does not know.
    let text = unsafe {
        sys::cuGetErrorString(status, &mut text);
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
    };
    Err(Error::new(format!(
        "cannot {}: {} (CUDA error {})",
        what(),
        text.unwrap_or_default(),
        status as u32
    )))
}

/// Fails, in one line, unless there is a driver with a GPU.
pub fn check_driver() -> Result<(), Error> {
    Device::get().map(drop)
}

impl Device {
    pub fn get() -> Result<&'static Self, Error> {
        static DEVICE: OnceLock<Result<Device, String>> = OnceLock::new();
        DEVICE
            .get_or_init(|| Self::open().map_err(|cause| cause.to_string()))
            .as_ref()
            .map_err(Error::new)
    }

    fn open() -> Result<Self, Error> {
        let (mut handle, mut context) = (0, null_mut());
        // SAFETY: loading the driver runs only its own initializers, and each call gets live outputs.
        unsafe {
            if !sys::is_culib_present() {
                return Err(Error::new(
                    "there is no NVIDIA driver (libcuda) on this machine; `--engine interp` runs GPU schedules without one",
                ));
            }
            check(sys::cuInit(0), || "start the NVIDIA driver".into())?;
            check(sys::cuDeviceGet(&mut handle, 0), || "find a GPU".into())?;
            check(sys::cuDevicePrimaryCtxRetain(&mut context, handle), || "open the GPU".into())?;
        }
        Ok(Self { handle, context: context.expose_provenance() })
    }

    /// Runs `work` with this device current, and leaves the calling thread's own context as it was.
    pub fn within<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let context = std::ptr::with_exposed_provenance_mut(self.context);
        // SAFETY: the context is retained.
        check(unsafe { sys::cuCtxPushCurrent_v2(context) }, || "use the GPU".into())?;
        let outcome = work();
        // SAFETY: it undoes the push above.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        outcome
    }

    fn attribute(&self, attribute: Attribute) -> Result<u64, Error> {
        let mut value = 0;
        // SAFETY: the output is live.
        check(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, self.handle) }, || {
            "read the GPU's limits".into()
        })?;
        Ok(value.max(0) as u64)
    }

    /// Refuses a plan that this device cannot run, with the numbers.
    pub fn check_limits(&self, plan: &Plan) -> Result<(), Error> {
        use Attribute::*;
        let own = 10 * self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if own < plan.capability as u64 {
            return Err(Error::new(format!(
                "the code is for sm_{}, but this GPU is sm_{own}; choose with --cpu",
                plan.capability
            )));
        }
        for Launch { kernel, grid, block, shared_bytes, .. } in &plan.launches {
            let needs = [
                (
                    "threads in a block",
                    block.iter().product::<u32>().into(),
                    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                ),
                ("threads along x", block[0].into(), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                ("threads along y", block[1].into(), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                ("threads along z", block[2].into(), CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
                ("blocks along x", grid[0].into(), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                ("blocks along y", grid[1].into(), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                ("blocks along z", grid[2].into(), CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
                (
                    "bytes of shared memory",
                    *shared_bytes as u64,
                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
                ),
            ];
            for (what, needed, attribute) in needs {
                let limit = self.attribute(attribute)?;
                if needed > limit {
                    return Err(Error::new(format!(
                        "cannot launch {kernel}: it needs {needed} {what}, but this GPU allows {limit}"
                    )));
                }
            }
        }
        Ok(())
    }
}
