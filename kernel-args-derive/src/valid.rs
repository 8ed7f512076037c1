//! The mistakes that syntax alone shows. What is wrong is dropped, so that the rest still expands.

use syn::{Data, DataEnum, Error, Fields, Type};

use crate::ast::{Derive, Item};
use crate::spelling;

pub fn validate(item: &mut Item, errors: &mut Vec<Error>) {
    let fix = match (item.derive, &item.input.data) {
        (Derive::Args, Data::Struct(_)) => return params(item, errors),
        (Derive::Struct, Data::Struct(_)) if !item.fields.is_empty() => return,
        (Derive::Enum, Data::Enum(data)) => return variants(item, data, errors),
        (Derive::Args, _) => "`KernelArgs` needs a struct, with one field per parameter",
        (Derive::Struct, Data::Struct(_)) => {
            "this struct is zero-sized, and no C type is: give it a field of type \
             `kernel_args::types::Empty` to match an empty C++ struct"
        }
        (Derive::Struct, Data::Enum(_)) => "this is an enum: derive `KernelEnum`",
        (Derive::Enum, Data::Struct(_)) => "this is a struct: derive `KernelStruct`",
        (_, Data::Union(_)) => {
            "a union cannot be passed to a kernel: pass its bytes as \
             `kernel_args::types::Opaque<SIZE, ALIGN>`"
        }
    };
    item.repr = Default::default();
    errors.push(Error::new_spanned(&item.input.ident, fix));
}

fn params(item: &mut Item, errors: &mut Vec<Error>) {
    if let Some((_, span)) = item.repr.packed.take() {
        let fix = "CUDA never packs a parameter list: remove `packed`, or derive `KernelStruct` if \
                   the kernel takes one packed struct";
        errors.push(Error::new(span, fix));
        item.fields.clear();
    }
    let arrays =
        item.fields.extract_if(.., |field| matches!(spelling::bare(field.ty), Type::Array(_)));
    let fix = "C passes an array parameter as a pointer: use `In` or `DeviceAddr`, or wrap the \
               array in a `KernelStruct` to pass it by value";
    errors.extend(arrays.map(|field| Error::new_spanned(field.ty, fix)));
}

fn variants(item: &mut Item, data: &DataEnum, errors: &mut Vec<Error>) {
    let before = errors.len();
    for variant in data.variants.iter().filter(|variant| !matches!(variant.fields, Fields::Unit)) {
        let fix = "a C enum has no fields: pass them beside it, in a `KernelStruct`";
        errors.push(Error::new_spanned(&variant.fields, fix));
    }
    if item.repr.integer.is_none() {
        let fix = "`KernelEnum` needs the underlying type: add `#[repr(i32)]` for a plain C enum, \
                   or the integer type that the C++ enum names";
        errors.push(Error::new_spanned(&item.input.ident, fix));
    } else if item.repr.align.is_some() {
        let fix = "a C enum has the alignment of its underlying type: move `align` to a \
                   `KernelStruct` around it";
        errors.push(Error::new_spanned(&item.input.ident, fix));
    }
    if errors.len() > before {
        item.variants.clear();
    }
}
