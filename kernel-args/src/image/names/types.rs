//! Turns the parameter types of a mangled name into what a check compares.

use std::ffi::c_long;

use super::demangle::mangled;
use super::itanium::{self, Function, Id, Node};
use crate::__private::{Constness, Kind};
use crate::image::Slot;
use crate::image::check::Known;

const fn int(signed: bool, bytes: usize) -> Kind {
    Kind::Int { signed, bytes: bytes as u8 }
}

/// Fundamental types by their codes, and the structs of CUDA's headers by their names.
macro_rules! leaves {
    ($($code:literal => $kind:expr,)* ; $($name:ident)*) => {
        &[
            $(Leaf::new($code, &$kind),)*
            $(Leaf::new(stringify!($name), &Kind::Named(stringify!($name))),)*
        ]
    };
}

const LEAVES: &[Leaf] = leaves! {
    "v" => Kind::Void,
    "b" => Kind::Bool,
    "c" => Kind::Named("char"),
    "a" => int(true, 1),
    "h" => int(false, 1),
    "s" => int(true, 2),
    "t" => int(false, 2),
    "i" => int(true, 4),
    "j" => int(false, 4),
    // Device code takes the width of `long` from the host.
    "l" => int(true, size_of::<c_long>()),
    "m" => int(false, size_of::<c_long>()),
    "x" => int(true, 8),
    "y" => int(false, 8),
    "n" => int(true, 16),
    "o" => int(false, 16),
    "Du" => int(false, 1),
    "Ds" => int(false, 2),
    "Di" => int(false, 4),
    "f" => Kind::Float { bytes: 4 },
    "d" => Kind::Float { bytes: 8 },
    ;
    char1 char2 char3 char4 uchar1 uchar2 uchar3 uchar4
    short1 short2 short3 short4 ushort1 ushort2 ushort3 ushort4
    int1 int2 int3 int4 uint1 uint2 uint3 uint4
    long1 long2 long3 long4 long4_16a long4_32a ulong1 ulong2 ulong3 ulong4 ulong4_16a ulong4_32a
    longlong1 longlong2 longlong3 longlong4 longlong4_16a longlong4_32a
    ulonglong1 ulonglong2 ulonglong3 ulonglong4 ulonglong4_16a ulonglong4_32a
    float1 float2 float3 float4 double1 double2 double3 double4 double4_16a double4_32a
    dim3 CUtensorMap_st __half __half2 __nv_bfloat16 __nv_bfloat162 __nv_fp8_e4m3 __nv_fp8_e5m2
    __nv_fp8x2_e4m3 __nv_fp8x2_e5m2 __nv_fp8x4_e4m3 __nv_fp8x4_e5m2
};

/// `Kind` points to its pointee with a `'static` reference, so the types that can be pointed to
/// come from a table. It reaches as deep as `float**`.
struct Leaf {
    key: &'static str,
    kind: &'static Kind,
    pointer: Kind,
}

impl Leaf {
    const CLASS: &Self = &Self::new("", &Kind::Struct);
    const UNKNOWN: &Self = &Self::new("", &Kind::Opaque);

    const fn new(key: &'static str, kind: &'static Kind) -> Self {
        Self { key, kind, pointer: Kind::Pointer { constness: Constness::Either, pointee: kind } }
    }
}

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
    let find = |key: &[u8]| LEAVES.iter().find(|leaf| leaf.key.as_bytes() == key);
    match *node {
        Node::Builtin(code) => find(code).unwrap_or(Leaf::UNKNOWN),
        // A struct called `f` is not `float`.
        Node::Global(name) if name.len() > 2 => find(name).unwrap_or(Leaf::CLASS),
        Node::Global(_) | Node::Class | Node::Instance => Leaf::CLASS,
        _ => Leaf::UNKNOWN,
    }
}
