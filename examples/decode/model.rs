//! A small transformer, written as a framework would: each op allocates its output, which is
//! dropped after its last use. The kernels are in `kernels/decode.cu`.

use kernel_args::KernelEnum;

use crate::Result;

pub const IMAGE: &[u8] = include_bytes!("../../kernels/prebuilt/decode.fatbin");

pub const HIDDEN: usize = 1024;
pub const HEADS: usize = 16;
const FEED_FORWARD: usize = 2816;
const VOCABULARY: usize = 32_000;
const LAYERS: usize = 20;

/// How the keys and the values of earlier tokens are kept. Each value is the number of positions.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    /// In buffers of the full size, which one kernel attends to.
    Fixed = 64,
    /// In new buffers for each token. Attention is two batched products, whose sizes grow too.
    Growing = 256,
}

#[derive(Clone, Copy, KernelEnum)]
#[repr(i32)]
pub enum Op {
    Init,
    Embed,
    Rope,
    Append,
    Add,
    Mul,
    Silu,
    RmsNorm,
    Attention,
    Gemv,
    ArgMax,
    Concat,
    Softmax,
    /// Each head's query times its `m` keys. Only cuBLAS does this and the next.
    Scores,
    /// Each head's `m` scores times its values.
    Blend,
}

/// The kernel of each `Op`, in their order.
pub const KERNELS: [&str; 13] = [
    "init", "embed", "rope", "append", "add", "mul", "silu", "rmsnorm", "attn", "gemv", "argmax",
    "concat", "softmax",
];

/// A kernel with its plain arguments.
#[derive(Clone, Copy)]
pub struct Call {
    pub op: Op,
    pub n: i32,
    pub m: i32,
    pub position: i32,
}

impl Op {
    pub fn is_product(self) -> bool {
        matches!(self, Op::Gemv | Op::Scores | Op::Blend)
    }

    fn on(self, n: usize) -> Call {
        Call { op: self, n: n as i32, m: 0, position: 0 }
    }
}

impl Call {
    /// The blocks, and the threads in each.
    pub fn geometry(self) -> [u32; 2] {
        match self.op {
            Op::RmsNorm | Op::ArgMax => [1, 1024],
            Op::Attention => [HEADS as u32, 1024],
            Op::Softmax => [HEADS as u32, 256],
            Op::Gemv => [self.n as u32 / 8, 256],
            _ => [(self.n as u32).div_ceil(256), 256],
        }
    }
}

/// What runs the ops on one stream.
pub trait Backend {
    /// Elements of f16 on the device.
    type Tensor;

    fn uninit(&self, len: usize) -> Result<Self::Tensor>;

    /// # Safety
    ///
    /// The kernel stays within these tensors, and the inputs have been written.
    unsafe fn launch(
        &self,
        call: Call,
        inputs: &[&Self::Tensor],
        out: &mut Self::Tensor,
    ) -> Result<()>;

    /// Waits for a tensor of two elements, and returns their bits.
    fn read(&self, tensor: &Self::Tensor) -> Result<[u16; 2]>;
}

struct Layer<T> {
    norms: [T; 2],
    /// For the query, the key, the value and the output.
    attention: [T; 4],
    gate: T,
    up: T,
    down: T,
    keys: T,
    values: T,
}

pub struct Model<B: Backend> {
    pub backend: B,
    cache: Cache,
    embedding: B::Tensor,
    layers: Vec<Layer<B::Tensor>>,
    norm: B::Tensor,
    head: B::Tensor,
    best: B::Tensor,
    /// Each token so far, with the rank of its logit.
    pub history: Vec<[u16; 2]>,
}

impl<B: Backend> Model<B> {
    /// With weights that are random, and the same on every backend.
    pub fn new(backend: B, cache: Cache) -> Result<Self> {
        let mut seed = 0;
        let mut random = |len: usize, divisor: i32| -> Result<_> {
            seed += 1;
            let call = Call { m: seed, position: divisor, ..Op::Init.on(len) };
            let mut tensor = backend.uninit(len)?;
            // SAFETY: the kernel writes `len` elements, and reads none.
            unsafe { backend.launch(call, &[], &mut tensor) }.map(|()| tensor)
        };
        let (square, wide) = (HIDDEN * HIDDEN, FEED_FORWARD * HIDDEN);
        let mut layers = Vec::new();
        for _ in 0..LAYERS {
            layers.push(Layer {
                norms: [random(HIDDEN, 8)?, random(HIDDEN, 8)?],
                attention: [
                    random(square, 32)?,
                    random(square, 32)?,
                    random(square, 32)?,
                    random(square, 32)?,
                ],
                gate: random(wide, 32)?,
                up: random(wide, 32)?,
                down: random(wide, 32)?,
                keys: random(Cache::Fixed as usize * HIDDEN, 1)?,
                values: random(Cache::Fixed as usize * HIDDEN, 1)?,
            });
        }
        Ok(Self {
            embedding: random(VOCABULARY * HIDDEN, 1)?,
            norm: random(HIDDEN, 8)?,
            head: random(VOCABULARY * HIDDEN, 32)?,
            best: random(2, 1)?,
            layers,
            backend,
            cache,
            history: Vec::new(),
        })
    }

    /// The position and the token that the next step starts from.
    pub fn input(&self) -> [i32; 2] {
        let token = self.history.last().map_or(1, |&[token, _]| usize::from(token));
        [self.history.len() % self.cache as usize, token % VOCABULARY].map(|value| value as i32)
    }

    /// Queues the ops of one token: 364 with a fixed cache, and 404 with a growing one.
    pub fn step(&mut self) -> Result<()> {
        let ([position, token], backend) = (self.input(), &self.backend);
        let launch = |call: Call, inputs: &[&B::Tensor], out: &mut B::Tensor| {
            // SAFETY: the calls below pass the sizes that the tensors were made with, and `input`
            // keeps the position and the token in range.
            unsafe { backend.launch(call, inputs, out) }
        };
        let op = |call: Call, inputs: &[&B::Tensor]| {
            let mut out = backend.uninit(call.n as usize)?;
            launch(call, inputs, &mut out).map(|()| out)
        };
        let mm = |weights: &B::Tensor, [rows, columns]: [usize; 2], x: &B::Tensor| {
            op(Call { m: columns as i32, ..Op::Gemv.on(rows) }, &[weights, x])
        };
        let here = |op: Op| Call { position, ..op.on(HIDDEN) };
        let (add, norm) = (Op::Add.on(HIDDEN), Op::RmsNorm.on(HIDDEN));
        let len = position as usize + 1;
        let so_far = |call| Call { m: len as i32, ..call };
        let concat = Call { m: HIDDEN as i32, ..Op::Concat.on(len * HIDDEN) };
        let (square, wide) = ([HIDDEN, HIDDEN], [FEED_FORWARD, HIDDEN]);

        let mut x = op(Call { m: token, ..Op::Embed.on(HIDDEN) }, &[&self.embedding])?;
        for layer in &mut self.layers {
            let [query, key, value, output] = &layer.attention;
            let mut h = op(norm, &[&x, &layer.norms[0]])?;
            let mut q = mm(query, square, &h)?;
            let mut k = mm(key, square, &h)?;
            h = mm(value, square, &h)?;
            q = op(here(Op::Rope), &[&q])?;
            k = op(here(Op::Rope), &[&k])?;
            for (new, all) in [(k, &mut layer.keys), (h, &mut layer.values)] {
                match self.cache {
                    Cache::Fixed => launch(here(Op::Append), &[&new], all)?,
                    Cache::Growing => *all = op(concat, &[all, &new])?,
                }
            }
            q = match self.cache {
                Cache::Fixed => op(here(Op::Attention), &[&q, &layer.keys, &layer.values])?,
                Cache::Growing => {
                    q = op(so_far(Op::Scores.on(HEADS * len)), &[&layer.keys, &q])?;
                    q = op(so_far(Op::Softmax.on(HEADS * len)), &[&q])?;
                    op(so_far(Op::Blend.on(HIDDEN)), &[&layer.values, &q])?
                }
            };
            q = mm(output, square, &q)?;
            x = op(add, &[&x, &q])?;
            drop(q);

            h = op(norm, &[&x, &layer.norms[1]])?;
            let mut gate = mm(&layer.gate, wide, &h)?;
            gate = op(Op::Silu.on(FEED_FORWARD), &[&gate])?;
            h = mm(&layer.up, wide, &h)?;
            h = op(Op::Mul.on(FEED_FORWARD), &[&gate, &h])?;
            drop(gate);
            h = mm(&layer.down, [HIDDEN, FEED_FORWARD], &h)?;
            x = op(add, &[&x, &h])?;
        }
        x = op(norm, &[&x, &self.norm])?;
        x = mm(&self.head, [VOCABULARY, HIDDEN], &x)?;
        launch(Op::ArgMax.on(VOCABULARY), &[&x], &mut self.best)
    }

    /// Waits for the step's token.
    pub fn read(&mut self) -> Result<()> {
        self.history.push(self.backend.read(&self.best)?);
        Ok(())
    }
}
