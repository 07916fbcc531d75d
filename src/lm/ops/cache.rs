//! One layer's keys and values, in f16, addressed by slot.

use anyhow::{Result, anyhow};
use candle_core::{CpuStorage, DType, Device, InplaceOp2, Layout, Tensor};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::simd::LANES;
use super::{Ops, Slot, elements};

/// A head's vectors of this many neighbouring slots lie together, so that attention reads long stretches and
/// memory is only touched as slots come into use.
const PAGE: usize = 32;

/// The shape of attention.
#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub query: usize,
    pub kv: usize,
    pub dim: usize,
}

impl Heads {
    /// The width of a row that holds all queries, then all keys, then all values.
    pub fn qkv(self) -> usize {
        (self.query + 2 * self.kv) * self.dim
    }

    /// Elements that a cached vector takes: whole machine vectors.
    pub(super) fn stride(self) -> usize {
        self.dim.next_multiple_of(LANES)
    }

    /// What one token takes in one layer.
    pub fn slot_bytes(self) -> usize {
        2 * self.kv * self.stride() * size_of::<f16>()
    }

    /// The row of the cache that holds a slot's key (`vector` below `kv`) or value (from `kv` on).
    #[inline(always)]
    pub(super) fn row(self, slot: Slot, vector: usize) -> usize {
        let slot = slot as usize;
        (slot / PAGE * 2 * self.kv + vector) * PAGE + slot % PAGE
    }
}

pub struct LayerCache {
    pub(super) heads: Heads,
    /// How many tokens a row attends to, itself included.
    pub(super) window: usize,
    /// `(rows, stride)`.
    pub(super) vectors: Tensor,
}

impl LayerCache {
    pub fn new(ops: Ops, heads: Heads, window: Option<usize>, slots: usize) -> Result<Self> {
        let shape = (slots.next_multiple_of(PAGE) * 2 * heads.kv, heads.stride());
        let window = window.unwrap_or(usize::MAX);
        if !ops.device().is_cpu() {
            return Ok(Self {
                heads,
                window,
                vectors: Tensor::zeros(shape, DType::F16, ops.device())?,
            });
        }
        // Unlike `Tensor::zeros`, this takes no memory until it is written.
        let zeros = bytemuck::try_zeroed_vec::<f16>(shape.0 * shape.1)
            .map_err(|()| anyhow!("not enough memory for the KV cache; lower --kv-cache-mb"))?;
        #[cfg(target_os = "linux")]
        prefer_large_pages(bytemuck::cast_slice(&zeros));
        Ok(Self {
            heads,
            window,
            vectors: Tensor::from_vec(zeros, shape, &Device::Cpu)?,
        })
    }

    pub(super) fn holds(&self, slot: Slot) -> bool {
        self.heads.row(slot, 2 * self.heads.kv - 1) < self.vectors.dims()[0]
    }

    /// Writes the keys and values in each row of `qkv` to that row's slot.
    pub(super) fn store(&self, ops: Ops, slots: &[Slot], qkv: &Tensor) -> Result<()> {
        let heads = self.heads;
        if !ops.is_plain() && ops.gpu().is_none() {
            return Ok(self.vectors.inplace_op2(qkv, &Store { heads, slots })?);
        }
        let kv = qkv
            .narrow(1, heads.query * heads.dim, 2 * heads.kv * heads.dim)?
            .reshape(((), heads.dim))?;
        let kv = kv
            .pad_with_zeros(1, 0, heads.stride() - heads.dim)?
            .to_dtype(DType::F16)?;
        let rows = slots
            .iter()
            .flat_map(|&slot| (0..2 * heads.kv).map(move |vector| heads.row(slot, vector) as u32));
        let rows = Tensor::from_iter(rows, kv.device())?
            .unsqueeze(1)?
            .broadcast_as(kv.shape())?
            .contiguous()?;
        Ok(self.vectors.scatter_set(&rows, &kv, 0)?)
    }
}

/// With small pages, each new token would fault dozens of times.
#[cfg(target_os = "linux")]
fn prefer_large_pages(memory: &[u8]) {
    const LARGE: usize = 2 << 20;
    let Some(aligned) = memory.get(memory.as_ptr().align_offset(LARGE)..) else {
        return;
    };
    // SAFETY: the range is ours, and this advice changes none of its contents.
    unsafe {
        libc::madvise(
            aligned.as_ptr().cast_mut().cast(),
            aligned.len() / LARGE * LARGE,
            libc::MADV_HUGEPAGE,
        )
    };
}

struct Store<'a> {
    heads: Heads,
    slots: &'a [Slot],
}

impl InplaceOp2 for Store<'_> {
    fn name(&self) -> &'static str {
        "store-kv"
    }

    fn cpu_fwd(
        &self,
        cache: &mut CpuStorage,
        _: &Layout,
        qkv: &CpuStorage,
        layout: &Layout,
    ) -> candle_core::Result<()> {
        let (CpuStorage::F16(cache), heads) = (cache, self.heads) else {
            candle_core::bail!("the KV cache is not in f16")
        };
        for (&slot, qkv) in self
            .slots
            .iter()
            .zip(elements::<f32>(qkv, layout)?.chunks(heads.qkv()))
        {
            for (index, vector) in qkv.chunks(heads.dim).skip(heads.query).enumerate() {
                cache[heads.row(slot, index) * heads.stride()..][..heads.dim]
                    .convert_from_f32_slice(vector);
            }
        }
        Ok(())
    }
}
