//! What a call depends on in a type, and how two types can differ in that.

use crate::model::{Definition, Definitions, Member, Shape, Type};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Void,
    Bool,
    /// The sign of an enum or a `char` does not count.
    Int {
        signed: Option<bool>,
        bytes: usize,
    },
    Float {
        bytes: usize,
    },
    /// `CUdeviceptr` and a function's address do not say whether they are `constant`.
    Pointer {
        constant: Option<bool>,
        to: Box<Form>,
    },
    /// Its scalars, at any depth.
    Struct(Vec<Form>),
    /// Only the name is known.
    Named(String),
}

impl Form {
    pub fn address() -> Self {
        Self::Pointer { constant: None, to: Box::new(Self::Void) }
    }

    pub fn of(ty: &Type, definitions: &Definitions) -> Self {
        match ty {
            Type::Alias(name, _) if name == "char" => Self::Int { signed: None, bytes: 1 },
            Type::Alias(name, _) if name == "CUdeviceptr" => Self::address(),
            Type::Alias(_, ty) | Type::Array(ty, _) => Self::of(ty, definitions),
            Type::Bool => Self::Bool,
            Type::Int { signed, bytes } => Self::Int { signed: Some(*signed), bytes: *bytes },
            Type::Float { bytes } => Self::Float { bytes: *bytes },
            _ if ty.is_stream() => Self::address(),
            Type::Pointer { to, constant } => {
                let form = |ty: &Type| match ty.without_aliases() {
                    // A struct may point to itself.
                    Type::Pointer { .. } => Self::address(),
                    _ => Self::of(ty, definitions),
                };
                let to = Box::new(Self::flat(to, definitions, form));
                Self::Pointer { constant: Some(*constant), to }
            }
            Type::Defined(name) => match definitions[name].shape {
                Shape::Enum { .. } => Self::Int { signed: None, bytes: definitions[name].size },
                Shape::Struct => Self::flat(ty, definitions, |ty| Self::of(ty, definitions)),
                _ => Self::Named(name.clone()),
            },
            Type::Void | Type::Function => Self::Void,
            _ => Self::Named(String::new()),
        }
    }

    fn flat(ty: &Type, definitions: &Definitions, form: impl Fn(&Type) -> Self) -> Self {
        // Scalars alone do not tell the layout of a struct that is packed or aligned.
        let is_natural = |name: &String| {
            let Definition { align, members, .. } = &definitions[name];
            *align == Member::largest_alignment(members, definitions)
        };
        match (ty.without_aliases(), &ty.leaves(definitions)[..]) {
            (Type::Defined(name), _)
                if !is_natural(name) && definitions[name].shape == Shape::Struct =>
            {
                Self::Named(name.clone())
            }
            (bare, [(_, only)]) if *only == bare => form(ty),
            (_, leaves) => Self::Struct(leaves.iter().map(|(_, ty)| form(ty)).collect()),
        }
    }

    /// A struct of one scalar, such as `__half`, is passed as that scalar.
    fn bare(&self) -> &Self {
        match self {
            Self::Struct(scalars) if scalars.len() == 1 => &scalars[0],
            _ => self,
        }
    }

    fn bytes(&self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Int { bytes, .. } | Self::Float { bytes } => Some(*bytes),
            _ => None,
        }
    }

    /// How Rust's form differs from that of C++. `flows_in` is whether Rust hands the value over.
    pub fn difference(&self, other: &Self, flows_in: bool) -> Option<&'static str> {
        match (self.bare(), other.bare()) {
            (Self::Void, Self::Void) => None,
            (Self::Void, _) | (_, Self::Void) => Some("only one has a result"),
            (Self::Named(_), _) | (_, Self::Named(_)) => Some(UNKNOWN),
            (
                Self::Pointer { constant: ours, to: a },
                Self::Pointer { constant: theirs, to: b },
            ) => {
                let (given, taken) = if flows_in { (ours, theirs) } else { (theirs, ours) };
                let is_typed = |it: &Self| !matches!(it, Self::Void | Self::Named(_));
                let pointee = (is_typed(a) && is_typed(b)).then(|| a.difference(b, flows_in));
                match pointee.flatten() {
                    Some(difference) if difference != UNKNOWN => Some("they point to other types"),
                    _ => (*given == Some(true) && *taken == Some(false))
                        .then_some("only one is `const`"),
                }
            }
            (Self::Pointer { constant: None, .. }, Self::Int { bytes: 8, .. })
            | (Self::Int { bytes: 8, .. }, Self::Pointer { constant: None, .. }) => None,
            (Self::Pointer { .. }, _) | (_, Self::Pointer { .. }) => Some("only one is a pointer"),
            (Self::Struct(ours), Self::Struct(theirs)) if ours.len() == theirs.len() => {
                let differs = |(a, b): (&Self, _)| a.difference(b, flows_in);
                let first = ours.iter().zip(theirs).find_map(differs)?;
                Some(if first == UNKNOWN { UNKNOWN } else { MEMBERS })
            }
            (Self::Struct(_), Self::Struct(_)) => Some(MEMBERS),
            (Self::Struct(_), _) | (_, Self::Struct(_)) => Some("only one is a struct"),
            (a, b) if matches!(a, Self::Float { .. }) != matches!(b, Self::Float { .. }) => {
                Some("only one is a float")
            }
            (a, b) if a.bytes() != b.bytes() => Some("the widths differ"),
            (Self::Int { signed: Some(a), .. }, Self::Int { signed: Some(b), .. }) if a != b => {
                Some("the signs differ")
            }
            _ => None,
        }
    }
}

pub(super) const UNKNOWN: &str = "not understood: if they are the same, say so with `map_type`";
const MEMBERS: &str = "the members differ";
