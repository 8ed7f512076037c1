//! Turns the parameter types of a mangled name into what a check compares.

use super::demangle::mangled;
use super::itanium::{self, Function, Id, Node};
use super::leaf::{BUILTINS, CUDA_TYPES, Leaf};
use crate::__private::{Constness, Kind};
use crate::image::Slot;
use crate::image::check::Known;

/// What a symbol says of its kernel's parameters.
pub(in crate::image) struct Types {
    /// Of the leading parameters. `Kind::Opaque` where the name does not tell.
    kinds: Vec<Kind>,
    complete: bool,
}

/// Bounds the work on a name whose packs multiply, or whose types nest without end.
const MAX_PARAMS: usize = 1024;
const MAX_STEPS: usize = 32;

impl Types {
    pub(in crate::image) fn of(symbol: &str) -> Self {
        let function = mangled(symbol).map(itanium::parse).unwrap_or_default();
        let mut kinds = Vec::new();
        let expand = |&param: &Id| {
            let (pattern, count) = match function.nodes[param] {
                Node::Expansion(pattern) => (pattern, pack_length(&function, pattern)?),
                _ => (param, 1),
            };
            (kinds.len() + count <= MAX_PARAMS).then_some(())?;
            kinds.extend(
                (0..count).map(|element| View { function: &function, element }.kind(pattern)),
            );
            Some(())
        };
        let complete = function.params.iter().try_for_each(expand).is_some() && function.complete;
        Self { kinds, complete }
    }

    /// Adds the types to the kernel's parameters, unless those show that the name was misread.
    pub(in crate::image) fn annotate(&self, slots: &mut [Slot]) {
        let count_fits =
            self.kinds.len() == slots.len() || (self.kinds.len() < slots.len() && !self.complete);
        let size_fits = |(kind, slot): (&Kind, &Slot)| match *kind {
            Kind::Bool | Kind::Named("char") => slot.size == 1,
            Kind::Int { bytes, .. } | Kind::Float { bytes } => slot.size == usize::from(bytes),
            Kind::Pointer { .. } => slot.size == 8,
            Kind::Void => false,
            _ => true,
        };
        if count_fits && self.kinds.iter().zip(&*slots).all(size_fits) {
            for (kind, slot) in self.kinds.iter().zip(slots) {
                if *kind != Kind::Opaque {
                    slot.known = Known::Is(*kind);
                }
            }
        }
    }
}

/// The length of the pack that `pattern` is built on.
fn pack_length(function: &Function, mut pattern: Id) -> Option<usize> {
    for _ in 0..MAX_STEPS {
        pattern = match &function.nodes[pattern] {
            Node::Pointer(inner) | Node::Const(inner) | Node::Array(inner) => *inner,
            Node::Parameter(index) => *function.arguments.get(*index)?,
            Node::Pack(elements) => return Some(elements.len()),
            _ => return None,
        };
    }
    None
}

/// A function's types, with each pack standing for one of its elements.
#[derive(Clone, Copy)]
struct View<'a> {
    function: &'a Function<'a>,
    element: usize,
}

impl<'a> View<'a> {
    fn kind(self, id: Id) -> Kind {
        let target = match self.bare(id) {
            // An array that came from a template argument decays to a pointer.
            (_, Layers { array: true, .. }) => id,
            (&Node::Pointer(target), _) => target,
            (&Node::Global(name), _) if name.ends_with(NUMBA_STAR) && self.function.is_numba => {
                return numba_pointer(&name[..name.len() - NUMBA_STAR.len()]);
            }
            // To Numba, any type but a number is a class, however it is passed.
            (Node::Global(_) | Node::Class | Node::Instance, _) if self.function.is_numba => {
                return Kind::Opaque;
            }
            (node, _) => return *leaf(node).kind,
        };
        let (node, layers) = self.bare(target);
        let constness = match node {
            // A function's address may as well be held in an integer.
            Node::Code => return Kind::Opaque,
            _ if layers.constant => Constness::Const,
            // A typedef can hide a `const`.
            Node::Unknown => Constness::Either,
            _ => Constness::Mut,
        };
        let pointee = match *node {
            Node::Pointer(inner) => &leaf(self.bare(inner).0).pointer,
            _ => leaf(node).kind,
        };
        Kind::Pointer { constness, pointee }
    }

    /// The type under any template parameters, qualifiers and array bounds.
    fn bare(self, mut id: Id) -> (&'a Node<'a>, Layers) {
        let mut layers = Layers::default();
        for _ in 0..MAX_STEPS {
            let node = &self.function.nodes[id];
            layers.constant |= matches!(node, Node::Const(_));
            layers.array |= matches!(node, Node::Array(_));
            let inner = match node {
                Node::Const(inner) | Node::Array(inner) => Some(inner),
                Node::Parameter(index) => self.function.arguments.get(*index),
                Node::Pack(elements) => elements.get(self.element),
                _ => return (node, layers),
            };
            let Some(&inner) = inner else { break };
            id = inner;
        }
        (&Node::Unknown, layers)
    }
}

#[derive(Default)]
struct Layers {
    constant: bool,
    array: bool,
}

fn leaf(node: &Node) -> &'static Leaf {
    let find = |table: &'static [Leaf], name| table.iter().find(|ty| ty.name.as_bytes() == name);
    match *node {
        Node::Builtin(code) => find(BUILTINS, code).unwrap_or(Leaf::UNKNOWN),
        Node::Global(name) => find(CUDA_TYPES, name).unwrap_or(Leaf::CLASS),
        Node::Class | Node::Instance => Leaf::CLASS,
        _ => Leaf::UNKNOWN,
    }
}

/// How Numba escapes the `*` of `float32*`, which it mangles as the name of a class.
const NUMBA_STAR: &[u8] = b"_2a";

fn numba_pointer(pointee: &[u8]) -> Kind {
    #[rustfmt::skip]
    const CODES: [(&str, &str); 11] = [
        ("bool", "b"), ("float32", "f"), ("float64", "d"), ("int8", "a"), ("int16", "s"),
        ("int32", "i"), ("int64", "x"), ("uint8", "h"), ("uint16", "t"), ("uint32", "j"),
        ("uint64", "y"),
    ];
    let code = CODES.iter().find(|(name, _)| name.as_bytes() == pointee);
    code.map_or(Leaf::UNKNOWN, |(_, code)| leaf(&Node::Builtin(code.as_bytes()))).pointer
}
