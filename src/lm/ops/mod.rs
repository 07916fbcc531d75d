//! The decoder's hot operations as candle custom ops, each beside its plain form in stock candle ops.
//!
//! All `unsafe` code of the crate is below this module. On the CPU a fast operation computes each row in an order
//! that depends on that row alone, so neither the batch nor the threads can change a bit of its result.
//! Operations write into tensors that the caller keeps, because fresh memory for each would cost a tenth of a pass.

#![allow(unsafe_code)]

mod attention;
mod batch;
mod cache;
mod check;
mod gpu;
mod integer;
mod kernel;
mod linear;
mod math;
#[cfg(target_arch = "aarch64")]
mod neon;
mod packed;
mod quant;
pub mod readout;
mod rowwise;
mod simd;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use attention::attend;
pub use batch::{Batch, Slot};
pub use cache::{Heads, LayerCache};
pub use check::{Check, check, check_for};
pub use gpu::{Gpu, Graph, Tree, bucket};
pub use kernel::{Device, Kernel, Ops};
pub use linear::{Linear, dequantize};
pub use packed::{Format, Matrix};
pub use rowwise::{Norm, Qkv, Vector, gate};

use std::marker::PhantomData;

use candle_core::{CpuStorage, Layout, Result, WithDType, bail};

/// The elements of a contiguous tensor.
fn elements<'a, T: WithDType>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [T]> {
    let Some((start, end)) = layout.contiguous_offsets() else {
        bail!("a kernel needs contiguous input")
    };
    Ok(&storage.as_slice()?[start..end])
}

fn elements_mut<'a>(storage: &'a mut CpuStorage, layout: &Layout) -> Result<&'a mut [f32]> {
    match (storage, layout.contiguous_offsets()) {
        (CpuStorage::F32(elements), Some((start, end))) => Ok(&mut elements[start..end]),
        _ => bail!("a kernel needs contiguous output in f32"),
    }
}

/// An output buffer of which each thread writes its own columns, which slices cannot express.
struct Columns<'a> {
    start: *mut f32,
    len: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the buffer is only reached through `part`, whose callers keep the threads apart.
unsafe impl Sync for Columns<'_> {}

impl<'a> Columns<'a> {
    fn new(buffer: &'a mut [f32]) -> Self {
        Self {
            start: buffer.as_mut_ptr(),
            len: buffer.len(),
            borrow: PhantomData,
        }
    }

    /// # Safety
    /// No other part that overlaps this one is in use.
    #[inline(always)]
    unsafe fn part(&self, first: usize, len: usize) -> &'a mut [f32] {
        assert!(first + len <= self.len);
        unsafe { std::slice::from_raw_parts_mut(self.start.add(first), len) }
    }
}
