//! A call's geometry and arguments in words, for the log and for a sequence's picture.

use std::ptr;

use crate::__private::{Kind, Parts, Type};
use crate::call::args::{Direction, Encoding, Place, Source};
use crate::call::{Call, Callee, Pointer};
use crate::memory::Number;

/// Of a longer array, or of more bytes of unknown type, only so many are shown.
const MOST_ITEMS: usize = 16;

/// An argument, or a part of one.
struct Value {
    name: String,
    offset: usize,
    ty: Type,
}

impl Value {
    /// A struct's members or an array's items, whose names continue this one's.
    fn parts(&self) -> Vec<Self> {
        let part = |name, offset, ty| Self { name, offset: self.offset + offset, ty };
        match self.ty.parts {
            Parts::Members(_, members) => Vec::from_iter(
                members.iter().map(|it| part(format!(".{}", it.name()), it.offset(), *it.__type())),
            ),
            Parts::Items(&item) => (0..self.ty.size / item.size.max(1))
                .map(|index| part(format!("[{index}]"), index * item.size, item))
                .collect(),
            Parts::None | Parts::Pointee(_) => Vec::new(),
        }
    }
}

pub(crate) struct Described<'d, 'c> {
    call: &'d Call<'c>,
    arguments: Vec<Value>,
}

impl<'d, 'c> Described<'d, 'c> {
    pub fn new(call: &'d Call<'c>) -> Self {
        let value = |(index, (name, offset, ty)): (usize, (&str, _, _))| Value {
            name: if name.is_empty() { format!("#{index}") } else { name.into() },
            offset,
            ty,
        };
        let arguments: Vec<_> = match call.callee {
            Callee::Kernel(kernel, _) => {
                let params = kernel.arguments.get().into_iter().flatten().zip(&kernel.offsets);
                params.map(|(&(name, ty), &offset)| (name, offset, ty)).collect()
            }
            Callee::Library(library) => {
                let params = library.layout.params().iter();
                params.map(|it| (it.name(), it.offset(), *it.__type())).collect()
            }
            Callee::Zero | Callee::Copy => {
                let address = Type::plain::<u64>(Kind::ANY_POINTER);
                vec![("to", 0, address), ("from", 8, address)]
            }
        };
        Self { call, arguments: arguments.into_iter().enumerate().map(value).collect() }
    }

    /// As in "grid 4x2, block 256". Only a kernel has one.
    pub fn geometry(&self) -> Option<String> {
        let Callee::Kernel(_, config) = self.call.callee else { return None };
        let sides = |sides: [u32; 3]| {
            let count = sides.iter().rposition(|&side| side != 1).unwrap_or(0) + 1;
            sides.map(|side| side.to_string())[..count].join("x")
        };
        let (geometry, attributes) = (config.geometry, config.attributes);
        let shared = geometry.shared_memory;
        let parts = [
            Some(format!("grid {}, block {}", sides(geometry.grid), sides(geometry.block))),
            attributes.cluster.map(|cluster| format!("cluster {}", sides(cluster))),
            (shared > 0).then(|| format!("{shared} bytes shared")),
            attributes.cooperative.then(|| "cooperative".into()),
        ];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }

    /// As in "n: 1024, x: f32[1024]".
    pub fn arguments(&self) -> String {
        self.list(&self.arguments)
    }

    fn list(&self, values: &[Value]) -> String {
        let show = |value: &Value| match value.name.trim_start_matches('.') {
            name if name.starts_with('[') => self.show(value),
            name => format!("{name}: {}", self.show(value)),
        };
        Vec::from_iter(values.iter().map(show)).join(", ")
    }

    fn show(&self, value: &Value) -> String {
        let (parts, Value { offset, ty, .. }) = (value.parts(), value);
        match ty.parts {
            Parts::Members(..) if !parts.is_empty() => return format!("{{{}}}", self.list(&parts)),
            Parts::Items(_) if parts.len() > MOST_ITEMS => {
                return format!("[{}, ..]", self.list(&parts[..MOST_ITEMS]));
            }
            Parts::Items(_) => return format!("[{}]", self.list(&parts)),
            _ => {}
        }
        let mut pointers = self.call.pointers.iter().filter(|it| it.offset == *offset);
        if let Some(pointer) = pointers.next() {
            return match pointers.count() {
                0 => Self::extent(pointer.source),
                members => format!("list of {members}"),
            };
        }
        let bytes = &self.call.params[*offset..][..ty.size];
        let bits = bytes.iter().take(8).rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match (ty.kind, Number::of(ty)) {
            (Kind::Bool, _) => (bits != 0).to_string(),
            (Kind::Enum { .. }, _) => bits.to_string(),
            (Kind::Pointer { .. }, _) if bits == 0 => "null".into(),
            (_, Some(number)) => number.show(bits),
            _ if ty.size <= 8 => format!("{bits:#x}"),
            _ => {
                let shown = bytes.iter().take(MOST_ITEMS).map(|byte| format!(" {byte:02x}"));
                format!("<{} bytes:{}>", ty.size, String::from_iter(shown))
            }
        }
    }

    /// As in "f32[1024]".
    pub fn extent(source: &Source<'_>) -> String {
        let (size, bytes) = (source.element_size(), source.bytes);
        let element = match source.number {
            Some(number) if number.bytes() == size => format!("{number:?}").to_lowercase(),
            Some(number) => format!("{number:?}x{}", size / number.bytes()).to_lowercase(),
            None if size == 1 => "byte".into(),
            None => format!("<{size} bytes>"),
        };
        let place = match source.place {
            Place::Scratch { .. } => "scratch ",
            _ if source.is_on_host() => "host ",
            _ => "",
        };
        format!("{place}{element}[{}]", bytes / size)
    }

    /// As in "x", "layer.weights" or "rows[2]".
    pub fn path(&self, pointer: &Pointer<'_>) -> String {
        fn within(values: &[Value], offset: usize) -> String {
            let holder = values.iter().rfind(|it| it.offset <= offset);
            holder.map_or(String::new(), |it| it.name.clone() + &within(&it.parts(), offset))
        }
        let path = within(&self.arguments, pointer.offset);
        let is_member = |it: &&Pointer<'_>| {
            it.offset == pointer.offset && matches!(it.encoding, Some(Encoding::Listed))
        };
        match self.call.pointers.iter().filter(is_member).position(|it| ptr::eq(it, pointer)) {
            _ if pointer.offset == self.call.params.len() => "variables".into(),
            Some(member) => format!("{path}[{member}]"),
            None => path,
        }
    }

    /// A builder takes each output for an input too, so the kernel's PTX has the last word.
    pub fn is_read(&self, pointer: &Pointer<'_>) -> bool {
        if let (Callee::Kernel(kernel, _), None) = (self.call.callee, pointer.encoding)
            && pointer.source.direction == Direction::InOut
        {
            return kernel.may_read(pointer.offset);
        }
        pointer.source.direction.reads()
    }
}
