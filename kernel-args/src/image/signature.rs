//! One kernel's parameters on one architecture.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::arch::Arch;
use super::check::{self, Arguments, Known};
use super::names;
use crate::__private::{Kind, Type};
use crate::ptx::Text;
use crate::{Error, ErrorKind, KernelArgs, Result};

const TRITON: &str = "if Triton made this kernel: it appends hidden scratch pointers to the \
    parameters that you declared; pass `DeviceAddr::null()` for each, unless the kernel's metadata \
    gives a scratch size";

/// The parameters of one kernel, as compiled for one architecture.
///
/// ```
/// use kernel_args::Image;
///
/// let ptx = ".version 8.0 .target sm_75 .entry fill(.param .u64 out, .param .f32 value) { ret; }";
/// let image = Image::parse(ptx.as_bytes())?;
/// let fill = &image.find("fill")?[0];
/// assert_eq!(fill.arch().to_string(), "compute_75");
/// assert_eq!((fill.params()[1].offset(), fill.params()[1].size()), (8, 4));
/// # Ok::<(), kernel_args::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Signature {
    pub(super) symbol: Arc<str>,
    pub(super) arch: Arch,
    pub(super) size: usize,
    pub(super) params: Vec<Slot>,
    pub(super) required_block: Option<[u32; 3]>,
    pub(super) blocks_are_clusters: bool,
    pub(super) bounds: Bounds,
    /// The compute capability of the PTX that a cubin was compiled from.
    pub(super) virtual_sm: Option<u32>,
    /// The PTX that this code is, or was compiled from.
    pub(super) text: Option<Text>,
}

/// What PTX states of a kernel's launches. Of a loaded kernel, the driver tells the same.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    pub largest_block: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
}

/// One parameter of a kernel: where it is, and what is known of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub(super) offset: usize,
    pub(super) size: usize,
    pub(super) align: Option<usize>,
    pub(super) known: Known,
    /// Only source code has names, so they all come from a
    /// [`ConstSignature`](super::ConstSignature).
    pub(super) name: Option<&'static str>,
    /// From the source likewise: the type, if it holds or points to a struct, a union or an enum.
    pub(super) ty: Option<&'static Type>,
}

impl Signature {
    pub(super) fn new(symbol: &str, arch: Arch) -> Self {
        let (symbol, params) = (symbol.into(), Vec::new());
        let (required_block, virtual_sm, text) = (None, None, None);
        let (blocks_are_clusters, bounds) = (false, Bounds::default());
        Self {
            symbol,
            arch,
            size: 0,
            params,
            required_block,
            blocks_are_clusters,
            bounds,
            virtual_sm,
            text,
        }
    }

    /// What a cubin tells too.
    fn identity(&self) -> impl Eq + Hash {
        let Self { symbol, arch, size, params, required_block, blocks_are_clusters, .. } = self;
        (symbol, arch, size, params, required_block, blocks_are_clusters)
    }

    /// The name that the driver knows the kernel by, such as `_Z5scaleIfEvPT_`. It is always
    /// printable ASCII without spaces.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// The C++ name, such as `scale<float>`, or the symbol if that is not mangled.
    pub fn name(&self) -> String {
        names::name(&self.symbol)
    }

    /// The C++ name with the parameter types, such as `scale<float>(float*)`, or the symbol if
    /// that is not mangled.
    pub fn declaration(&self) -> String {
        names::declaration(&self.symbol)
    }

    /// The architecture of the code.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The size of the parameter buffer in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The parameters, in order. PTX records no offsets: its parameters are placed as on the
    /// architecture that it names.
    pub fn params(&self) -> &[Slot] {
        &self.params
    }

    /// Checks `T` against this architecture's code alone.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`], with both sides in a table.
    pub fn check<T: KernelArgs>(&self) -> Result<()> {
        self.compare(Arguments::from(&T::LAYOUT))
    }

    pub(super) fn compare(&self, arguments: Arguments) -> Result<()> {
        let outcome = check::compare(arguments, Some(&self.symbol), self.arch, &self.params);
        outcome.map_err(|error| match self.params.get(arguments.len()..) {
            Some(missing) if self.may_be_tritons_scratch(missing) => {
                Error::new(error.kind(), format!("{error}\n{TRITON}"))
            }
            _ => error,
        })
    }

    /// Triton's kernels have plain names and a fixed block size, and end in one or two pointers.
    fn may_be_tritons_scratch(&self, last: &[Slot]) -> bool {
        let may_point = |slot: &Slot| {
            slot.size == 8 && slot.name.is_none() && slot.known.or(Known::POINTER) == Known::POINTER
        };
        matches!(last.len(), 1 | 2)
            && last.iter().all(may_point)
            && self.required_block.is_some()
            && !self.symbol.starts_with("_Z")
    }

    /// Checks a struct of plain values, then packs it at this signature's offsets, which differ
    /// from the C layout when a field is aligned above 16. Padding is zero.
    ///
    /// # Errors
    ///
    /// Those of [`check`](Self::check); [`ErrorKind::InvalidValue`] if a field only gets its
    /// address at launch; [`ErrorKind::Unverifiable`] for an over-aligned struct and PTX, whose
    /// offsets depend on the GPU.
    pub fn pack<T: KernelArgs>(&self, args: &T) -> Result<Vec<u8>> {
        self.check::<T>()?;
        let layout = T::LAYOUT;
        if let Some(field) = layout.params().iter().find(|field| field.__type().pointers > 0) {
            let message = format!(
                "`{}` cannot be packed without a launch: `{}: {}` has no address until then; use \
                 `DeviceAddr`",
                layout.name(),
                field.name(),
                field.type_name(),
            );
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        if layout.is_over_aligned() && self.arch.is_ptx() {
            let message = format!(
                "`{}` is aligned to {}, so its offsets depend on the GPU, and `{}` ({}) is PTX; \
                 pack with the signature of a cubin",
                layout.name(),
                layout.align(),
                self.name(),
                self.arch,
            );
            return Err(Error::new(ErrorKind::Unverifiable, message));
        }
        let mut plain = vec![0; layout.size()];
        args.__write(&mut plain);
        let mut packed = vec![0; self.size];
        for (field, slot) in layout.params().iter().zip(&self.params) {
            packed[slot.offset..slot.end()].copy_from_slice(&plain[field.offset()..][..slot.size]);
        }
        Ok(packed)
    }
}

impl PartialEq for Signature {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Signature {}

impl Hash for Signature {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Slot {
    #[doc(hidden)]
    pub const fn __new(
        name: Option<&'static str>,
        offset: usize,
        size: usize,
        align: Option<usize>,
        known: Known,
    ) -> Self {
        Self { offset, size, align, known, name, ty: None }
    }

    #[doc(hidden)]
    pub const fn __with_type(self, ty: &'static Type) -> Self {
        Self { ty: Some(ty), ..self }
    }

    /// Adds what the source says of this parameter.
    pub(super) fn learn(&mut self, source: &Self) {
        if source.known != Known::Is(Kind::Opaque) {
            self.known = source.known.or(self.known);
        }
        self.align = self.align.or(source.align);
        (self.name, self.ty) = (source.name.or(self.name), source.ty.or(self.ty));
    }

    /// The offset in bytes.
    #[inline]
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// The size in bytes.
    #[inline]
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The alignment in bytes. PTX and the source record it; a cubin does not.
    pub const fn align(&self) -> Option<usize> {
        self.align
    }

    /// What is known of the type, for people to read: `const float*`, `integer or pointer`.
    pub fn type_name(&self) -> Option<String> {
        self.known.describe(self.size)
    }

    #[doc(hidden)]
    pub const fn __known(&self) -> Known {
        self.known
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn name(&self) -> Option<&'static str> {
        self.name
    }

    /// As much of its type as is known.
    #[cfg(feature = "runtime")]
    pub(crate) fn best_type(&self) -> Type {
        let kind =
            if let Known::Is(kind) = self.known { kind } else { crate::__private::Kind::Opaque };
        self.ty.copied().unwrap_or(Type::new(self.size, 1, kind))
    }

    pub(super) const fn end(&self) -> usize {
        self.offset + self.size
    }
}
