//! The derives, with the examples that their own crate cannot compile. rustdoc shows that crate's
//! text after each.

/// Makes a struct stand for the parameter list of a kernel. Give it one field for each parameter, in
/// the kernel's order. The struct is checked against the compiled kernel, and a value of it is the
/// arguments of one launch.
///
/// ```
/// # #[cfg(feature = "runtime")] {
/// use kernel_args::{In, InOut, KernelArgs};
///
/// // __global__ void saxpy(int n, float a, const float *x, float *y)
/// #[derive(KernelArgs)]
/// struct Saxpy<'a> {
///     n: i32,
///     a: f32,
///     x: In<'a, f32>,
///     y: InOut<'a, f32>,
/// }
///
/// let (x, mut y) = (vec![1.0; 100], vec![3.0; 100]);
/// let args = Saxpy { n: 100, a: 2.0, x: (&x).into(), y: (&mut y).into() };
/// # }
/// ```
///
pub use kernel_args_derive::KernelArgs;

/// Makes a struct stand for a C struct, which a kernel takes by value or finds in a buffer. Give it
/// one field for each member, in order.
///
/// ```
/// use kernel_args::{KernelArgs, KernelStruct, assert_layout};
///
/// // struct Particle { double mass; float charge; };
/// #[derive(Clone, Copy, KernelStruct)]
/// #[repr(C)]
/// struct Particle {
///     mass: f64,
///     charge: f32,
/// }
/// assert_layout!(Particle, size = 16, align = 8);
///
/// // __global__ void emit(int count, Particle prototype)
/// #[derive(KernelArgs)]
/// struct Emit {
///     count: i32,
///     prototype: Particle,
/// }
/// ```
///
pub use kernel_args_derive::KernelStruct;

/// Makes an enum without fields stand for a C enum, whose underlying type is its integer `#[repr]`.
///
/// ```
/// use kernel_args::{KernelArgs, KernelEnum};
///
/// // enum class Activation : unsigned char { None, Relu, Gelu };
/// #[derive(Clone, Copy, KernelEnum)]
/// #[repr(u8)]
/// enum Activation {
///     None,
///     Relu,
///     Gelu,
/// }
///
/// // __global__ void activate(Activation kind)
/// #[derive(KernelArgs)]
/// struct Activate(Activation);
///
/// assert_eq!(Activate(Activation::Gelu).pack(), [2]);
/// ```
///
pub use kernel_args_derive::KernelEnum;
