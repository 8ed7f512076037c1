//! The options of a build.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::emit::{Role, Rules};
use crate::nvcc::{Format, Options};

/// Which files to compile, and how to bind their kernels.
///
/// ```no_run
/// // build.rs
/// fn main() -> Result<(), kernel_args_build::Error> {
///     kernel_args_build::Build::new()
///         .file("kernels/blur.cu")
///         .archs(["sm_80", "sm_90"])
///         .instantiate("blur<float>")
///         .nullable("blur", "mask") // `Option<In<f32>>`
///         .output("blur", "out") // `Out<f32>`
///         .compile()
/// }
/// ```
///
/// Where a method takes the name of a kernel or a type, that is its C++ name, with or without its
/// namespaces and template arguments. A kernel also goes by its symbol, and an overload by its
/// parameter types: `fill(int*)`. In other names, `*` stands for any text. A name that fits
/// nothing is an error.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is built until `compile` is called"]
pub struct Build {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) linked: Vec<PathBuf>,
    pub(crate) instances: Vec<String>,
    pub(crate) archs: Vec<String>,
    pub(crate) format: Format,
    pub(crate) nvcc: Option<PathBuf>,
    pub(crate) options: Options,
    pub(crate) rules: Rules,
    pub(crate) signatures_only: bool,
    pub(crate) out_dir: Option<PathBuf>,
    pub(crate) cache_dir: Option<PathBuf>,
}

impl Build {
    /// A build with no files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file. A cubin, a fatbin or PTX is bound as it is, with no nvcc. Any other is CUDA
    /// source.
    pub fn file(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.files([path])
    }

    /// Adds several files. They are compiled in parallel, each on its own.
    pub fn files(&mut self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> &mut Self {
        self.files.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Links a file into the image of each source, which makes the device code relocatable.
    ///
    /// It is another CUDA source, whose kernels then join that source's module, or an object, a
    /// static library or an image with relocatable code. The device runtime is linked where it is
    /// needed. Only machine code can be linked, so every architecture must be an `sm_`.
    ///
    /// It is an error if a variable that is not `const` would be in the images of two sources.
    pub fn link(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.linked.push(path.into());
        self
    }

    /// Instantiates a kernel template, such as `ns::scale<float, 4>`, in each source that defines
    /// it. The name is C++ as it would be at the end of the source. Parameter types pick an
    /// overload: `scale<float>(float*, int)`.
    pub fn instantiate(&mut self, kernel: impl Into<String>) -> &mut Self {
        self.instances.push(kernel.into());
        self
    }

    /// Adds an architecture: `sm_90` for machine code, `compute_90` for PTX.
    pub fn arch(&mut self, arch: impl Into<String>) -> &mut Self {
        self.archs([arch])
    }

    /// Adds several architectures.
    pub fn archs(&mut self, archs: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.archs.extend(archs.into_iter().map(Into::into));
        self
    }

    /// Sets the kind of image. The default is a fatbin.
    pub fn format(&mut self, format: Format) -> &mut Self {
        self.format = format;
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.options.includes.push(folder.into());
        self
    }

    /// Defines a macro. The value reaches the preprocessor exactly as it is given.
    pub fn define(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.options.defines.push((name.into(), value.into()));
        self
    }

    /// Passes one argument to nvcc as it is. nvcc runs in a work folder, so a path in it must be
    /// absolute.
    pub fn flag(&mut self, flag: impl Into<OsString>) -> &mut Self {
        self.options.flags.push(flag.into());
        self
    }

    /// Uses this nvcc, and searches for no other.
    pub fn nvcc(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.nvcc = Some(path.into());
        self
    }

    /// Selects kernels to bind. If no kernel and no launcher is selected, all kernels are bound. The
    /// image holds them all.
    pub fn kernel(&mut self, name: impl Into<String>) -> &mut Self {
        self.rules.kernels.push(name.into());
        self
    }

    /// Selects launchers to bind: `extern "C"` functions that the sources define for the host. Each
    /// gets a struct with a method `call`, and takes the choices that a kernel does.
    ///
    /// [`compile`](Self::compile) then also links the host code of every source, and the CUDA
    /// runtime. Kernels are bound only if [`kernel`](Self::kernel) or
    /// [`instantiate`](Self::instantiate) is given too.
    pub fn launcher(&mut self, name: impl Into<String>) -> &mut Self {
        self.rules.launchers.push(name.into());
        self
    }

    /// Makes a launcher's pointer a slice, for memory that it reads or writes on the host.
    pub fn host(&mut self, launcher: impl Into<String>, pointer: impl Into<String>) -> &mut Self {
        self.mark(launcher.into(), pointer.into(), Role::Host)
    }

    /// Hands the caller's stream to this parameter of a launcher, which is an integer or a `void*`.
    /// A `cudaStream_t` gets it in any case.
    pub fn stream(&mut self, launcher: impl Into<String>, param: impl Into<String>) -> &mut Self {
        self.mark(launcher.into(), param.into(), Role::Stream)
    }

    /// Has the call of a launcher return its `int`. Otherwise that is a status, and any but zero is
    /// an error.
    pub fn returns_value(&mut self, launcher: impl Into<String>) -> &mut Self {
        self.rules.values.push(launcher.into());
        self
    }

    /// Names a kernel's struct, field and signature after `name`, each in its own case.
    pub fn rename(&mut self, kernel: impl Into<String>, name: impl Into<String>) -> &mut Self {
        self.rules.renames.push((kernel.into(), name.into()));
        self
    }

    /// Makes a pointer an `Option`, whose `None` is null. `owner` is a kernel, or a struct that
    /// a kernel takes by value.
    pub fn nullable(&mut self, owner: impl Into<String>, pointer: impl Into<String>) -> &mut Self {
        self.mark(owner.into(), pointer.into(), Role::Nullable)
    }

    /// Makes a pointer an `In`, for a `T*` that the kernel only reads. Nothing checks that: the
    /// caller of `launch` vouches for it.
    pub fn input(&mut self, owner: impl Into<String>, pointer: impl Into<String>) -> &mut Self {
        self.mark(owner.into(), pointer.into(), Role::Input)
    }

    /// Names the Rust type of what a `void*` points to, such as `half::f16`. Without it, the
    /// pointer is one to `u8`.
    pub fn element(
        &mut self,
        owner: impl Into<String>,
        pointer: impl Into<String>,
        rust: impl Into<String>,
    ) -> &mut Self {
        self.mark(owner.into(), pointer.into(), Role::Element(rust.into()))
    }

    /// Makes a pointer an `Out`, so that a host buffer is not copied to the device first.
    pub fn output(&mut self, owner: impl Into<String>, pointer: impl Into<String>) -> &mut Self {
        self.mark(owner.into(), pointer.into(), Role::Output)
    }

    /// Makes a pointer a bare `DeviceAddr`, for aliased arguments and foreign memory.
    pub fn address(&mut self, owner: impl Into<String>, pointer: impl Into<String>) -> &mut Self {
        self.mark(owner.into(), pointer.into(), Role::Address)
    }

    /// Adds terms to the contract of a kernel, such as `threads = n, requires = n % 4 == 0`, or a
    /// `requires` to that of a struct that a kernel takes by value. They are written as in
    /// `#[kernel_args(..)]`, and rustc checks their expressions.
    pub fn contract(&mut self, owner: impl Into<String>, terms: impl Into<String>) -> &mut Self {
        self.rules.contracts.push((owner.into(), terms.into()));
        self
    }

    /// Adds terms to the contract of a pointer, such as `len = m * k, align = 16`. A term for a
    /// pointer by its name overrides the same term for a pattern with `*`.
    pub fn pointer_contract(
        &mut self,
        owner: impl Into<String>,
        pointer: impl Into<String>,
        terms: impl Into<String>,
    ) -> &mut Self {
        self.mark(owner.into(), pointer.into(), Role::Contract(terms.into()))
    }

    /// Makes a launch refuse two arguments that overlap, if one is written and the source declares
    /// one of the parameters `__restrict__`. nvcc does not tell that of a struct's member, so give
    /// such a member the [term](Self::pointer_contract) `restrict`.
    pub fn check_restrict(&mut self, check: bool) -> &mut Self {
        self.rules.check_restrict = check;
        self
    }

    /// Uses a Rust type of your own, such as `crate::Vec3`, for a struct, enum, typedef or
    /// built-in type. The module asserts its size and alignment. It must be `Debug`, and `Copy`
    /// if a struct holds it. One that holds pointer arguments calls its lifetime `'a`.
    pub fn map_type(&mut self, c: impl Into<String>, rust: impl Into<String>) -> &mut Self {
        self.rules.types.push((c.into(), rust.into()));
        self
    }

    /// Leaves `Default` out for a struct or a kernel's arguments, so that you can implement it.
    pub fn no_default(&mut self, name: impl Into<String>) -> &mut Self {
        self.rules.no_defaults.push(name.into());
        self
    }

    /// Generates only the image and the signatures, for hand-written structs. Such a module needs
    /// no feature of `kernel-args`.
    pub fn signatures_only(&mut self, only: bool) -> &mut Self {
        self.signatures_only = only;
        self
    }

    /// Sets the folder that [`compile`](Self::compile) writes to. The default is `OUT_DIR`.
    pub fn out_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.out_dir = Some(folder.into());
        self
    }

    /// Sets the folder that keeps nvcc's output, so that a later build with the same sources and
    /// options runs no compiler. Any number of builds can share it, such as cargo's debug and
    /// release builds. An entry goes after 30 days without use.
    ///
    /// Without it, [`compile`](Self::compile) keeps the output in its own folder, and
    /// [`bindings`](Self::bindings) keeps nothing.
    pub fn cache_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.cache_dir = Some(folder.into());
        self
    }

    fn mark(&mut self, owner: String, pointer: String, role: Role) -> &mut Self {
        self.rules.pointers.push((owner, pointer, role));
        self
    }
}
