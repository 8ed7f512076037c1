//! The items that mirror the source's structs, unions and enums.

use super::lower::{Draft, Lowering, Place, integer, opaque};
use super::patterns::Names;
use super::rust_type::{OWN_DEFAULT, RustType};
use super::text::{self, Field, code};
use super::{contracts, defaults, names};
use crate::model::{Definition, Member, Shape, TENSOR_MAP, Type};

const NEWTYPE: &str =
    "#[derive(Clone, Copy, Debug, ::kernel_args::KernelStruct)]\n#[repr(transparent)]\n";

impl<'a> Lowering<'a, '_> {
    /// The Rust type for a definition of the source's, as a `Member` or in `Memory`.
    pub(super) fn own(&mut self, name: &'a str, place: Place) -> RustType {
        if let Some(rust) = self.lowered.get(&(name, place)) {
            return rust.clone();
        }
        let definition = &self.definitions[name];
        let plain = self.names[name].camel();
        let mut ty = RustType::from(&plain);
        let item = match (&definition.shape, self.obstacle(definition)) {
            (Shape::Enum { signed, values }, _) => {
                enumeration(name, &plain, definition, *signed, values)
            }
            (_, Some(why)) => {
                let bytes = opaque(definition.size, definition.align);
                let mut docs = summary(name, &format!(", as opaque bytes: {why}"), definition);
                let (mut attributes, mut item) = ("", format!("pub type {plain} = {bytes};\n"));
                // An alias would have the `Default` of the bytes.
                if !definition.is_empty() && definition.initial.as_deref() != Some(&[]) {
                    docs.push(defaults::CONTRADICTED.to_owned());
                    defaults::implement(&mut ty, &[], true);
                    (attributes, item) = (NEWTYPE, format!("pub struct {plain}(pub {bytes});\n"));
                }
                text::docs("", &docs) + attributes + &text::item(&["dead_code"], &item)
            }
            (_, None) => return self.structure(name, place),
        };
        self.items.insert(plain, item);
        self.lowered.insert((name, place), ty.clone());
        ty
    }

    /// A struct with pointers has two forms: one takes arguments, and one can be in a buffer.
    fn structure(&mut self, name: &'a str, place: Place) -> RustType {
        let definition = &self.definitions[name];
        let natural = Member::largest_alignment(&definition.members, self.definitions);
        let is_packed = definition.align < natural;
        let has_two_forms =
            !is_packed && definition.members.iter().any(|member| self.takes_arguments(&member.ty));
        let rust = match place {
            Place::Memory if has_two_forms => {
                self.scope.claim(&self.names[name].and("raw")).camel()
            }
            _ => self.names[name].camel(),
        };
        // It may point to itself.
        if place == Place::Memory {
            self.lowered.insert((name, place), (&rust).into());
        }
        let (fields, is_known) = self.members(name, if is_packed { Place::Memory } else { place });

        let mut ty = RustType::structure(&rust, fields.iter().map(|field| &field.ty));
        let copy = if ty.borrows { "" } else { "Clone, Copy, " };
        let is_contradicted = ty.default.is_some() && !is_known;
        let is_left_out = self.usage.leaves_default_out(&Names::of_type(name)) || is_contradicted;
        let (default, default_impl) = defaults::implement(&mut ty, &fields, is_left_out);
        let repr = match definition.align {
            align if is_packed => format!("C, packed({align})"),
            align if align > natural => format!("C, align({align})"),
            _ => "C".to_owned(),
        };
        let form = if place == Place::Memory && has_two_forms {
            " in device memory, where its pointers are bare addresses"
        } else {
            ""
        };
        let terms = match place {
            Place::Memory if has_two_forms => Vec::new(),
            _ => self.usage.contract(&Names::of_type(name), place != Place::Memory),
        };
        let head = format!("{}pub struct {}", contracts::attributes(&terms), ty.text);
        let mut docs = summary(name, form, definition);
        docs.extend(is_contradicted.then(|| defaults::CONTRADICTED.to_owned()));
        let item = [
            text::docs("", &docs),
            format!(
                "#[derive({copy}Debug, {default}::kernel_args::KernelStruct)]\n#[repr({repr})]\n"
            ),
            text::structure(&head, &fields),
            default_impl,
            text::assert_layout(
                &rust,
                definition.size,
                definition.measured.then_some(definition.align),
                &fields,
            ),
        ];
        self.items.insert(rust, item.concat());
        self.lowered.insert((name, place), ty.clone());
        ty
    }

    /// The members, with a field for any padding that `repr(C)` would not leave by itself. Also
    /// whether each field's default is what C++ starts it with.
    fn members(&mut self, name: &'a str, place: Place) -> (Vec<Field>, bool) {
        let definition = &self.definitions[name];
        let (mut drafts, mut paddings, mut end) = (Vec::new(), Vec::new(), 0usize);
        let mut pad = |end: usize, align: usize, next: usize| {
            if end.next_multiple_of(align) < next {
                paddings.push((end, next - end));
            }
        };
        for Member { name, offset, ty } in &definition.members {
            let (size, align) = ty.extent(self.definitions);
            pad(end, align.min(definition.align), *offset);
            let name = name.as_deref().ok_or_else(|| "anonymous".to_owned());
            drafts.push(Draft { name, ty, offset: *offset });
            end = offset + size;
        }
        pad(end, definition.align, definition.size);

        let invented = (0..paddings.len()).map(|index| Err(format!("padding{index}")));
        let wanted: Vec<_> =
            drafts.iter().map(|draft| draft.name.clone()).chain(invented).collect();
        let mut field_names = names::fields(&wanted).into_iter();
        let owner = Names::of_type(name);
        let (mut fields, mut is_known) = (Vec::new(), true);
        for (draft, field_name) in drafts.iter().zip(&mut field_names) {
            let mut field = self.field(&owner, draft, field_name, place);
            let member = draft.name.as_ref().map(|name| format!("The member {}.", code(name)));
            field.docs.insert(0, member.unwrap_or_else(|_| "An anonymous union.".to_owned()));
            let initial = definition.initial.as_deref();
            match initial.and_then(|bytes| self.initial_value(draft.ty, draft.offset, bytes)) {
                Some(value) if value == OWN_DEFAULT => {}
                Some(value) => field.ty.default = field.ty.default.and(Some(value)),
                None => is_known = false,
            }
            fields.push(field);
        }
        fields.extend(paddings.into_iter().zip(field_names).map(|((offset, size), name)| Field {
            name,
            ty: RustType::from("u8").array(size),
            attribute: None,
            docs: vec!["Padding.".to_owned()],
            offset,
        }));
        fields.sort_by_key(|field| field.offset);
        (fields, is_known)
    }

    /// Whether the Rust type for `ty` can differ between a parameter and device memory.
    fn takes_arguments(&mut self, ty: &'a Type) -> bool {
        match ty {
            Type::Alias(name, _) | Type::Defined(name)
                if self.usage.mapped(name).is_some_and(|rust| rust.borrows) =>
            {
                true
            }
            Type::Pointer { .. } => true,
            Type::Array(inner, _) | Type::Alias(_, inner) => self.takes_arguments(inner),
            Type::Defined(name) => {
                let definition = &self.definitions[name];
                name == TENSOR_MAP
                    || (self.obstacle(definition).is_none()
                        && definition.members.iter().any(|member| self.takes_arguments(&member.ty)))
            }
            _ => false,
        }
    }

    /// Why no Rust struct has this layout.
    fn obstacle(&self, definition: &Definition) -> Option<&'static str> {
        let is_packed =
            definition.align < Member::largest_alignment(&definition.members, self.definitions);
        let is_misplaced = |member: &Member| {
            let align = member.ty.extent(self.definitions).1.min(definition.align);
            !member.offset.is_multiple_of(align) || (is_packed && !self.can_be_packed(&member.ty))
        };
        match definition.shape {
            Shape::Opaque(why) => Some(why),
            Shape::Enum { .. } => None,
            _ if definition.members.is_empty() => Some("it is empty"),
            _ if definition.members.iter().any(is_misplaced) => {
                Some("Rust cannot pack its members in this way")
            }
            _ => None,
        }
    }

    /// Rust allows no `repr(align)` inside a packed struct.
    fn can_be_packed(&self, ty: &Type) -> bool {
        match ty {
            Type::Array(inner, _) | Type::Alias(_, inner) => self.can_be_packed(inner),
            // Their Rust types have it, even where the C types do not need it.
            Type::Defined(name) if name.starts_with("__nv_fp8x") => false,
            Type::Defined(name) => {
                let Definition { align, shape, members, .. } = &self.definitions[name];
                *shape != Shape::Struct
                    || (*align <= Member::largest_alignment(members, self.definitions)
                        && members.iter().all(|member| self.can_be_packed(&member.ty)))
            }
            _ => true,
        }
    }
}

fn summary(name: &str, form: &str, definition: &Definition) -> Vec<String> {
    let inferred =
        "nvcc cannot be asked about this type, so its alignment is taken from its contents.";
    let mut paragraphs = vec![format!("{}{form}.", code(name))];
    paragraphs.extend((!definition.measured).then(|| inferred.to_owned()));
    paragraphs
}

/// A C enum can hold values that it does not list, so it is no Rust enum.
fn enumeration(
    name: &str,
    rust: &str,
    definition: &Definition,
    signed: bool,
    values: &[(String, i128)],
) -> String {
    let names =
        names::fields(&values.iter().map(|(name, _)| Ok(name.as_str())).collect::<Vec<_>>());
    let constants = values.iter().zip(names).map(|((source, value), name)| {
        format!(
            "    /// The enumerator {}.\n    pub const {name}: Self = Self({value});\n",
            code(source)
        )
    });
    let constants = format!("impl {rust} {{\n{}}}\n\n", constants.collect::<String>());
    let size = definition.size;
    let head = format!("pub struct {rust}(pub {});\n", integer(signed, size));
    let bit_or = format!(
        "impl ::core::ops::BitOr for {rust} {{\n    type Output = Self;\n\n    \
         fn bitor(self, other: Self) -> Self {{\n        Self(self.0 | other.0)\n    }}\n}}\n"
    );
    let open = ". As in C, it can hold any value of its underlying type";
    let derives = "Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ::kernel_args::KernelStruct";
    [
        text::docs("", &summary(name, open, definition)),
        format!("#[derive({derives})]\n#[repr(transparent)]\n"),
        text::item(&["dead_code"], &head),
        // An enumerator named `LAYOUT` would mislead `assert_layout!`.
        text::item(&[], &format!("const _: () = assert!(size_of::<{rust}>() == {size});\n\n")),
        text::item(&["dead_code", "non_upper_case_globals"], &constants),
        text::item(&[], &bit_or),
    ]
    .concat()
}
