//! Derive macros for `kernel-args`. Use them through that crate, whose pages have the examples.
//!
//! Each derive parses its item (`ast`, `attr`, `terms`), validates it (`valid`) and expands it
//! (`expand`, `contract`, `expr`). The output only lists the fields and the terms of their
//! contract: `kernel-args` computes the layout and does the checks. After an error there is still
//! an impl, so that one mistake gives one message.

#![forbid(unsafe_code)]

mod ast;
mod attr;
mod bounds;
mod contract;
mod expand;
mod expr;
mod spelling;
mod terms;
mod valid;

use proc_macro::TokenStream;

use ast::Derive;

/// The derive for a parameter list takes these attributes.
///
/// | attribute | on | effect |
/// |---|---|---|
/// | `#[kernel_args(skip)]` | a field | The kernel does not take this field. |
/// | `#[kernel_args(read_only)]` | an `In` field | The kernel only reads it, though it declares a `T*`. |
/// | `#[kernel_args(crate = path)]` | the item | Names `kernel_args`, if it is renamed or re-exported. |
///
/// These state a contract, which every launch checks. `Kernel::trust` needs a complete one.
///
/// | option | on | a launch must have |
/// |---|---|---|
/// | `len = m * k` | a buffer | at least that many elements |
/// | `align = 16` | a buffer | a start that is a multiple of that many bytes |
/// | `restrict` | a buffer | no overlap with another argument, if either is written |
/// | `in_place = x` | a buffer | nothing: it may start where `x` does, even in a safe launch |
/// | `requires = k % 8 == 0` | the struct | fields that meet the condition; it may be repeated |
/// | `threads = m` | the struct | at least that many threads, all along x |
/// | `grid = [x, y]`, `block = [x, y]` | the struct | exactly that grid or block |
/// | `shared_memory = 4 * k` | the struct | at least that many bytes of dynamic shared memory |
///
/// An expression uses integer fields, constants, `+ - * / % << >>`, `min`, `max`, `div_ceil`,
/// `next_multiple_of` and a buffer's `len()`, and never wraps. Outside the geometry, `threads`,
/// `grid[0]` and `block[0]` tell what is launched.
#[proc_macro_derive(KernelArgs, attributes(kernel_args))]
pub fn derive_kernel_args(input: TokenStream) -> TokenStream {
    derive(Derive::Args, input)
}

/// A derived struct keeps its tail padding, and follows `#[repr(packed(N))]` and
/// `#[repr(align(N))]`.
///
/// A `Copy`, `#[repr(C)]` struct whose fields are all buffer elements becomes an `Element` too, so
/// zeroed memory can be read as one. The attributes are those of [`KernelArgs`], less the
/// geometry.
#[proc_macro_derive(KernelStruct, attributes(kernel_args))]
pub fn derive_kernel_struct(input: TokenStream) -> TokenStream {
    derive(Derive::Struct, input)
}

/// A `Copy` enum with a variant that is zero becomes an `Element` too. It takes
/// `#[kernel_args(crate = path)]`, as [`KernelArgs`] does.
#[proc_macro_derive(KernelEnum, attributes(kernel_args))]
pub fn derive_kernel_enum(input: TokenStream) -> TokenStream {
    derive(Derive::Enum, input)
}

fn derive(derive: Derive, input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    let mut errors = Vec::new();
    let mut item = ast::Item::parse(derive, &input, &mut errors);
    valid::validate(&mut item, &mut errors);
    let mut output = expand::expand(&item, &mut errors);
    output.extend(errors.into_iter().map(syn::Error::into_compile_error));
    output.into()
}
