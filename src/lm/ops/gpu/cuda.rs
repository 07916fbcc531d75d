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
    CUgraphInstantiate_flags, CUmemPool_attribute, CUstreamCaptureMode,
};
use candle_core::cuda_backend::cudarc::driver::{
    CudaContext, CudaGraph, CudaSlice, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg, result,
};
use candle_core::cuda_backend::{CudaDevice, CudaStorageSlice};
use candle_core::{DType, Device, Storage, Tensor};

use super::{Args, Driver, Graph, address};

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

pub(super) fn exists() -> bool {
    CudaContext::device_count().is_ok_and(|count| count > 0)
}

pub(super) fn open(ordinal: usize) -> Result<(String, Device, Box<dyn Driver>)> {
    let device = CudaDevice::new_with_stream(ordinal).with_context(|| {
        format!(
            "cannot open cuda:{ordinal}; see whether nvidia-smi and CUDA_VISIBLE_DEVICES show it, or use --device cpu"
        )
    })?;
    let context = device.cuda_stream().context().clone();
    let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
    ensure!(
        major >= 8,
        "the {name} has compute capability {major}.{minor}, but 8.0 (Ampere) is needed; use --device cpu"
    );
    // SAFETY: all work on this device goes to its one stream, in order. Events could not be recorded into a graph.
    unsafe { device.disable_event_tracking() };
    let advice =
        "cannot load the kernels; the driver may be older than the CUDA toolkit of this build";
    device
        .get_or_load_custom_func("rms_norm", MODULE, PTX)
        .context(advice)?;
    let (workspace, mut kept) = (device.alloc_zeros::<u8>(WORKSPACE)?, KEPT);
    // SAFETY: the workspace is kept with the device, and the pool's setting is a u64.
    unsafe {
        let address = workspace.device_ptr(&device.cuda_stream()).0;
        cublasSetWorkspace_v2(
            *device.cublas_handle().handle(),
            address as *mut c_void,
            WORKSPACE,
        )
        .result()?;
        if context.has_async_alloc() {
            let pool = result::device::get_default_mem_pool(context.cu_device())?;
            let setting = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            result::mem_pool::set_attribute(pool, setting, (&raw mut kept).cast())?;
        }
    }
    Ok((
        format!("cuda:{ordinal}, {name}"),
        Device::Cuda(device.clone()),
        Box::new(Cuda {
            device,
            _workspace: workspace,
        }),
    ))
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
        let (function, args) = (
            self.device.get_or_load_custom_func(kernel, MODULE, PTX)?,
            Parameter(*args),
        );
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
        let (weights, x, out) = (
            address(self, weights)?,
            address(self, x)?,
            address(self, out)?,
        );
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
