//! The operations on a CUDA GPU. Tensors and stock operations are candle's; the kernels are in `kernels/`.
//!
//! All that needs the CUDA libraries is behind [`Driver`], so the rest is built, and tested, without them.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(test)]
mod emulator;
mod launch;
mod linear;
mod readout;
mod work_list;

use std::fmt;

use anyhow::Result;
use candle_core::{Device, Storage, Tensor};

pub use linear::Weights;
pub use work_list::{Tree, bucket};

/// Work that was recorded once and is started as a whole. It keeps the addresses of its tensors, not the tensors.
pub type Graph = Box<dyn Fn() -> Result<()> + Send + Sync>;

/// The fields of a kernel's struct, and then zeros.
type Args = [u64; 16];

trait Driver: Send + Sync {
    fn address(&self, storage: &Storage) -> Result<u64>;

    /// # Safety
    /// `args` are what the kernel takes, and all that it reaches through them is alive on this device.
    unsafe fn launch(&self, kernel: &str, grid: [u32; 3], threads: u32, args: &Args) -> Result<()>;

    /// Sets `out` to `x` times the transposed `weights`, or adds that to it. Both are of one type, and `out` is f32.
    fn multiply(&self, x: &Tensor, weights: &Tensor, out: &Tensor, add: bool) -> Result<()>;

    /// Records launches and products without running them. `work` must neither allocate nor copy.
    fn record(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Graph>;

    fn free_bytes(&self) -> Result<usize>;
}

pub struct Gpu {
    pub name: String,
    pub(super) device: Device,
    multiprocessors: usize,
    driver: Box<dyn Driver>,
}

impl Gpu {
    /// A driver that is installed but does not work is an error, or a large model would silently run on the CPU.
    pub fn exists() -> Result<bool> {
        cuda::exists()
    }

    /// With a stream of its own. The handle is never freed, so that [`Ops`](super::Ops) can be copied.
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        Ok(Box::leak(Box::new(cuda::open(ordinal)?)))
    }

    pub fn free_bytes(&self) -> Result<usize> {
        self.driver.free_bytes()
    }

    pub fn record(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Graph> {
        self.driver.record(work)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The address of a contiguous tensor's first element.
fn address(driver: &dyn Driver, tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    anyhow::ensure!(layout.is_contiguous(), "a kernel needs contiguous tensors");
    Ok(driver.address(&storage)? + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

#[cfg(not(feature = "cuda"))]
mod cuda {
    pub(super) fn exists() -> anyhow::Result<bool> {
        Ok(false)
    }

    pub(super) fn open(_ordinal: usize) -> anyhow::Result<super::Gpu> {
        anyhow::bail!(
            "this build has no CUDA support; build with `--features cuda`, or use --device cpu"
        )
    }
}
