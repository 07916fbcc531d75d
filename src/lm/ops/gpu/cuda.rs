//! The driver of a real GPU, through candle's cudarc.

use std::ffi::c_void;
use std::ptr::from_ref;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use candle_core::cuda_backend::cudarc::cublas::result::gemm_ex;
use candle_core::cuda_backend::cudarc::cublas::sys::{
    cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cublasSetWorkspace_v2, cudaDataType_t,
};
use candle_core::cuda_backend::cudarc::driver::sys::{
    CUDA_VERSION, CUdevice_attribute, CUgraphInstantiate_flags, CUmemPool_attribute, CUresult,
    CUstreamCaptureMode, cuDriverGetVersion,
};
use candle_core::cuda_backend::cudarc::driver::{
    CudaContext, CudaGraph, CudaSlice, DevicePtr, DeviceRepr, DriverError, LaunchConfig,
    PushKernelArg, result,
};
use candle_core::cuda_backend::{CudaDevice, CudaStorageSlice};
use candle_core::{DType, Device, Storage, Tensor};

use super::{Args, Driver, Gpu, Graph, address};

const MODULE: &str = "tree-planner";
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// With none of its own, cuBLAS would allocate inside graphs. This is the size that it wants on Hopper.
const WORKSPACE: usize = 32 << 20;
/// Of freed memory, so that a pass's temporaries need not be mapped again.
const KEPT: u64 = 256 << 20;

struct Cuda {
    device: CudaDevice,
    _workspace: CudaSlice<u8>,
}

pub(super) fn exists() -> Result<bool> {
    match CudaContext::device_count() {
        Ok(count) => Ok(count > 0),
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
            Ok(false)
        }
        Err(error) => Err(error)
            .context("the NVIDIA driver does not start; see nvidia-smi, or use --device cpu"),
    }
}

pub(super) fn open(ordinal: usize) -> Result<Gpu> {
    let missing = || {
        format!(
            "cannot open cuda:{ordinal}; see whether nvidia-smi and CUDA_VISIBLE_DEVICES show it, or use --device cpu"
        )
    };
    ensure!(exists()?, missing());
    check_driver_version()?;
    let device = CudaDevice::new_with_stream(ordinal).with_context(missing)?;
    let context = device.cuda_stream().context().clone();
    let name = context.name()?;
    let (major, minor) = context.compute_capability()?;
    ensure!(
        major >= 8,
        "the {name} has compute capability {major}.{minor}, but 8.0 (Ampere) is needed; use --device cpu"
    );
    // SAFETY: all work on this device goes to its one stream, in order. Events could not be recorded into a graph.
    unsafe { device.disable_event_tracking() };
    device
        .get_or_load_custom_func("rms_norm", MODULE, PTX)
        .context("cannot load the kernels")?;
    keep_freed_memory(&context)?;
    let multiprocessors =
        context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    Ok(Gpu {
        name: format!("cuda:{ordinal}, {name}"),
        device: Device::Cuda(device.clone()),
        multiprocessors: multiprocessors.try_into()?,
        driver: Box::new(Cuda {
            _workspace: cublas_workspace(&device)?,
            device,
        }),
    })
}

/// The kernels are PTX, which a driver cannot read if it is older than the toolkit that wrote it.
fn check_driver_version() -> Result<()> {
    let mut version = 0;
    // SAFETY: it writes one int.
    unsafe { cuDriverGetVersion(&raw mut version) }.result()?;
    let version = u32::try_from(version)?;
    let name = |version: u32| format!("{}.{}", version / 1000, version % 1000 / 10);
    ensure!(
        version >= CUDA_VERSION,
        "this build needs a driver for CUDA {}, but the one here is for {}; update it, build with an older toolkit, or use --device cpu",
        name(CUDA_VERSION),
        name(version)
    );
    Ok(())
}

/// The caller keeps the result for as long as the device.
fn cublas_workspace(device: &CudaDevice) -> Result<CudaSlice<u8>> {
    let workspace = device.alloc_zeros::<u8>(WORKSPACE)?;
    let address = workspace.device_ptr(&device.cuda_stream()).0 as *mut c_void;
    // SAFETY: the workspace has this size, and is kept with the device.
    unsafe { cublasSetWorkspace_v2(*device.cublas_handle().handle(), address, WORKSPACE) }
        .result()?;
    Ok(workspace)
}

fn keep_freed_memory(context: &CudaContext) -> Result<()> {
    if !context.has_async_alloc() {
        return Ok(());
    }
    let setting = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    let mut kept = KEPT;
    // SAFETY: the device is open, and this setting is a u64.
    unsafe {
        let pool = result::device::get_default_mem_pool(context.cu_device())?;
        result::mem_pool::set_attribute(pool, setting, (&raw mut kept).cast())?;
    }
    Ok(())
}

#[repr(transparent)]
struct Parameter(Args);

// SAFETY: it is plain numbers. The driver reads as many of them as the kernel's struct has.
unsafe impl DeviceRepr for Parameter {}

struct Recorded(CudaGraph);

// SAFETY: CUDA lets any thread use a graph, one at a time, which the mutex around this sees to.
unsafe impl Send for Recorded {}

impl Driver for Cuda {
    fn address(&self, storage: &Storage) -> Result<u64> {
        let (Storage::Cuda(storage), stream) = (storage, self.device.cuda_stream()) else {
            bail!("a tensor is not on the GPU")
        };
        Ok(match &storage.slice {
            CudaStorageSlice::F32(slice) => slice.device_ptr(&stream).0,
            CudaStorageSlice::F16(slice) => slice.device_ptr(&stream).0,
            CudaStorageSlice::BF16(slice) => slice.device_ptr(&stream).0,
            CudaStorageSlice::U32(slice) => slice.device_ptr(&stream).0,
            _ => bail!("no kernel takes a tensor of this type"),
        })
    }

    unsafe fn launch(&self, kernel: &str, grid: [u32; 3], threads: u32, args: &Args) -> Result<()> {
        let function = self.device.get_or_load_custom_func(kernel, MODULE, PTX)?;
        let args = Parameter(*args);
        let config = LaunchConfig {
            grid_dim: grid.into(),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the caller's promise.
        unsafe { function.builder().arg(&args).launch(config) }
            .with_context(|| format!("cannot launch {kernel}"))?;
        Ok(())
    }

    fn multiply(&self, x: &Tensor, weights: &Tensor, out: &Tensor, add: bool) -> Result<()> {
        let (rows, (outputs, inputs)) = (x.dim(0)?, weights.dims2()?);
        let fits = x.dims() == [rows, inputs] && out.dims() == [rows, outputs];
        ensure!(
            fits && x.dtype() == weights.dtype() && out.dtype() == DType::F32,
            "cannot multiply {x:?} by {weights:?}"
        );
        let kind = match x.dtype() {
            DType::F16 => cudaDataType_t::CUDA_R_16F,
            DType::BF16 => cudaDataType_t::CUDA_R_16BF,
            DType::F32 => cudaDataType_t::CUDA_R_32F,
            other => bail!("cannot multiply in {other:?}"),
        };
        let (alpha, beta) = (1.0_f32, f32::from(add));
        let (m, n, k) = (outputs.try_into()?, rows.try_into()?, inputs.try_into()?);
        let weights = address(self, weights)?;
        let x = address(self, x)?;
        let out = address(self, out)?;
        self.device.cuda_stream().context().bind_to_thread()?;
        // SAFETY: the three tensors have these shapes and types. cuBLAS counts by columns, so it sees each transposed.
        unsafe {
            gemm_ex(
                *self.device.cublas_handle().handle(),
                cublasOperation_t::CUBLAS_OP_T,
                cublasOperation_t::CUBLAS_OP_N,
                m,
                n,
                k,
                from_ref(&alpha).cast(),
                weights as *const c_void,
                kind,
                k,
                x as *const c_void,
                kind,
                k,
                from_ref(&beta).cast(),
                out as *mut c_void,
                cudaDataType_t::CUDA_R_32F,
                m,
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )?;
        }
        Ok(())
    }

    fn record(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Graph> {
        let stream = self.device.cuda_stream();
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        // The capture must end even if the work failed.
        let (worked, graph) = (work(), stream.end_capture(CUgraphInstantiate_flags(0)));
        worked?;
        let graph = Mutex::new(Recorded(graph?.context("the graph is empty")?));
        Ok(Box::new(move || {
            Ok(graph
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .0
                .launch()?)
        }))
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(self.device.cuda_stream().context().mem_get_info()?.0)
    }
}
