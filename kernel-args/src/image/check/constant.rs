//! The check at compile time.

use super::arguments::Arguments;
use super::difference::Difference;
use super::text::{Text, shortened};
use crate::Layout;
use crate::image::Slot;

/// A kernel's signature as a constant, for [`assert_signature!`](crate::assert_signature) and
/// [`Image::with_signatures`](crate::Image::with_signatures). `kernel-args-build` generates one for
/// each kernel, and lists them in `signatures::ALL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstSignature {
    name: &'static str,
    /// Without it, the kernel is found by its name.
    pub(in crate::image) symbol: Option<&'static str>,
    pub(super) sm: u32,
    params: &'static [Slot],
    /// The `const` variables of the kernel's source.
    pub(in crate::image) constants: &'static [&'static str],
}

impl ConstSignature {
    /// `params` have the offsets of architecture `sm`, such as 90.
    #[doc(hidden)]
    pub const fn __new(name: &'static str, sm: u32, params: &'static [Slot]) -> Self {
        Self { name, symbol: None, sm, params, constants: &[] }
    }

    #[doc(hidden)]
    pub const fn __with_symbol(self, symbol: &'static str) -> Self {
        Self { symbol: Some(symbol), ..self }
    }

    #[doc(hidden)]
    pub const fn __with_constants(self, constants: &'static [&'static str]) -> Self {
        Self { constants, ..self }
    }

    /// The kernel's name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The parameters, in order.
    pub const fn params(&self) -> &'static [Slot] {
        self.params
    }

    #[doc(hidden)]
    #[track_caller]
    pub const fn __assert(&self, layout: &Layout) {
        if let Some(difference) = Difference::first(layout.params(), self.params, self.sm) {
            // A template's name can fill the whole message, and the reason matters more.
            let name = shortened(self.name, 200);
            let mut text = Text::new();
            text.str("`").str(layout.name()).str("` does not match kernel `").str(name).str("`: ");
            difference.explain(Arguments::of(layout), self.params, &mut text);
            panic!("{}", text.as_str());
        }
    }
}

/// Fails the build unless a struct matches a kernel's [`ConstSignature`].
///
/// The rules are those of [`Image::check`](crate::Image::check). A signature from source also has
/// parameter names: a field may be called anything, except what the kernel calls another
/// parameter, which catches swapped pointers. It has the members of structs too, both of those that
/// are passed by value and of those that are pointed to. The error names the field and both values.
///
/// ```
/// use kernel_args::{DeviceAddr, KernelArgs, assert_signature};
/// # use kernel_args::{ConstSignature, Slot, __v1::Known};
/// # const FILL: ConstSignature = ConstSignature::__new("fill", 90, &[
/// #     Slot::__new(Some("out"), 0, 8, Some(8), Known::POINTER),
/// #     Slot::__new(Some("n"), 8, 4, Some(4), Known::Integral),
/// # ]);
///
/// #[derive(KernelArgs)]
/// struct Fill { out: DeviceAddr<f32>, n: i32 }
///
/// // `FILL` comes from the build step.
/// assert_signature!(Fill, FILL);
/// ```
#[macro_export]
macro_rules! assert_signature {
    ($args:ty, $signature:expr $(,)?) => {
        #[allow(long_running_const_eval)]
        const _: () =
            $crate::ConstSignature::__assert(&$signature, &<$args as $crate::KernelArgs>::LAYOUT);
    };
}
