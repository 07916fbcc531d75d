//! The activations of a pass. On a GPU they stay at fixed addresses, so that the layers can be replayed as a graph.

use std::collections::HashMap;

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::files::Config;
use super::ops::{Batch, Gpu, Graph, Ops, Tree, bucket};

/// Of attention over few rows.
const MAX_SPLITS: usize = 16;

/// Each has a row for each token.
pub struct Buffers {
    pub x: Tensor,
    pub rotation: Tensor,
    pub normed: Tensor,
    pub qkv: Tensor,
    pub attended: Tensor,
    pub gate_up: Tensor,
    pub gated: Tensor,
}

impl Buffers {
    /// Those that a matrix product reads have the type `input`.
    pub fn new(x: Tensor, rotation: Tensor, config: &Config, input: DType) -> Result<Self> {
        let Config {
            hidden,
            intermediate,
            heads,
            ..
        } = *config;
        let blank = |width: usize, dtype| Tensor::zeros((x.dim(0)?, width), dtype, x.device());
        Ok(Self {
            normed: blank(hidden, input)?,
            qkv: blank(heads.qkv(), DType::F32)?,
            attended: blank(heads.query * heads.dim, input)?,
            gate_up: blank(2 * intermediate, DType::F32)?,
            gated: blank(intermediate, input)?,
            x,
            rotation,
        })
    }

    pub fn map(&self, part: impl Fn(&Tensor) -> candle_core::Result<Tensor>) -> Result<Self> {
        let Self {
            x,
            rotation,
            normed,
            qkv,
            attended,
            gate_up,
            gated,
        } = self;
        Ok(Self {
            x: part(x)?,
            rotation: part(rotation)?,
            normed: part(normed)?,
            qkv: part(qkv)?,
            attended: part(attended)?,
            gate_up: part(gate_up)?,
            gated: part(gated)?,
        })
    }
}

pub struct Workspace {
    gpu: &'static Gpu,
    /// By bucket. The first batch of each runs directly, which lets the libraries load what they need.
    graphs: HashMap<usize, Option<Graph>>,
    buffers: Buffers,
    tree: Tree,
    records: bool,
}

impl Workspace {
    /// `input` is the type of all the layers' weights, if they have one. Only then can they be recorded.
    pub fn new(ops: Ops, gpu: &'static Gpu, config: &Config, input: Option<DType>) -> Result<Self> {
        let (rows, device) = (ops.max_rows(), ops.device());
        let [x, rotation] = [config.hidden, config.heads.dim]
            .map(|width| Tensor::zeros((rows, width), DType::F32, device));
        let buffers = Buffers::new(x?, rotation?, config, input.unwrap_or(DType::F32))?;
        Ok(Self {
            gpu,
            graphs: HashMap::new(),
            buffers,
            tree: Tree::new(gpu, config.heads, rows, MAX_SPLITS)?,
            records: input.is_some(),
        })
    }

    /// At most what one takes, with the logits of a pass.
    pub fn bytes(ops: Ops, config: &Config) -> usize {
        let row = 3 * config.hidden + 3 * config.heads.qkv() + 4 * config.intermediate;
        size_of::<f32>() * (ops.max_rows() * row + super::passes::MAX_READS * config.vocabulary)
    }

    /// Runs `layers` on the rows of `x`, and returns what has become of them.
    pub fn run(
        &mut self,
        batch: &mut Batch,
        [x, rotation]: [Tensor; 2],
        layers: impl Fn(&Batch, Buffers) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let bucket = bucket(batch.len()).filter(|_| self.records);
        let rows = bucket.unwrap_or(batch.len());
        if self.tree.stage(batch, rows)? {
            self.graphs.clear();
        }
        // Rows that only pad the batch keep what they held. No other row reads them.
        self.buffers.x.slice_set(&x, 0, 0)?;
        self.buffers.rotation.slice_set(&rotation, 0, 0)?;
        let mut work =
            || layers(batch, self.buffers.map(|buffer| buffer.narrow(0, 0, rows))?).map(drop);
        match bucket.and_then(|bucket| self.graphs.get_mut(&bucket)) {
            Some(Some(graph)) => graph()?,
            Some(graph) => graph.insert(self.gpu.record(&mut work)?)()?,
            None => {
                work()?;
                self.graphs.extend(bucket.map(|bucket| (bucket, None)));
            }
        }
        Ok(self.buffers.x.narrow(0, 0, batch.len())?)
    }
}
