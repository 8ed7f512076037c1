//! Reads the parameter types out of a name in the Itanium C++ mangling, which device code uses on
//! every platform.
//!
//! A later type can refer to any earlier part of the name by its number, so one miscounted part
//! would give wrong types. The parser therefore stops at the first thing that it does not know.
//! The demangler is of no use here: it offers text only, and does not expand packs.

/// An index into [`Function::nodes`].
pub(super) type Id = usize;

/// A type, or a template argument.
pub(super) enum Node<'a> {
    /// A fundamental type, by its code: `f`, `Ds`.
    Builtin(&'a [u8]),
    /// A class or enum in the global namespace that is no template.
    Global(&'a [u8]),
    /// Any other class, enum or namespace that is no template.
    Class,
    /// An instance of a class template.
    Instance,
    /// A function type.
    Code,
    /// A pointer or a reference.
    Pointer(Id),
    Const(Id),
    Array(Id),
    /// One of the kernel's template parameters.
    Parameter(usize),
    Pack(Vec<Id>),
    /// A pattern that stands for one type per element of a pack.
    Expansion(Id),
    /// Something whose type is not spelled out, such as `typename T::value_type`.
    Unknown,
}

#[derive(Default)]
pub(super) struct Function<'a> {
    pub nodes: Vec<Node<'a>>,
    pub arguments: Vec<Id>,
    /// The leading parameters, as far as they were understood.
    pub params: Vec<Id>,
    /// Whether those are all.
    pub complete: bool,
    /// Whether it has the ABI tag, such as `v1`, with which Numba numbers its functions.
    pub is_numba: bool,
}

impl Function<'_> {
    /// Whether a parameter is a pack with something around each element, as in `const T*...`.
    pub(super) fn expands_a_pattern(&self) -> bool {
        self.params.iter().any(|&param| match self.nodes[param] {
            Node::Expansion(pattern) => !matches!(self.nodes[pattern], Node::Parameter(_)),
            _ => false,
        })
    }
}

const MAX_DEPTH: usize = 128;

pub(super) fn parse(mangled: &str) -> Function<'_> {
    let mut parser = Parser { rest: mangled.as_bytes(), ..Parser::default() };
    parser.function.complete = parser.kernel().is_some();
    parser.function
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a [u8],
    function: Function<'a>,
    substitutions: Vec<Id>,
    depth: usize,
    /// Whether `T_` means a parameter of the kernel, and not of a lambda or of its function.
    in_kernel_type: bool,
}

/// A name, and the template arguments of its last part if it has any.
type Name = (Id, Option<Vec<Id>>);

impl<'a> Parser<'a> {
    fn kernel(&mut self) -> Option<()> {
        self.expect(b"_Z")?;
        let (_, arguments) = self.name()?;
        self.in_kernel_type = true;
        if let Some(arguments) = arguments {
            self.function.arguments = arguments;
            // A template's name includes its return type.
            self.ty()?;
        }
        while !matches!(self.rest, b"" | b"v") {
            let param = self.ty()?;
            self.function.params.push(param);
        }
        Some(())
    }

    fn name(&mut self) -> Option<Name> {
        self.descend(|this| {
            if this.eat(b"N") {
                return this.nested_name();
            }
            if this.eat(b"Z") {
                return this.local_name();
            }
            let in_std = this.eat(b"St");
            let substituted = !in_std && this.rest.starts_with(b"S");
            let id = if substituted {
                this.substitution()?
            } else {
                let name = this.unqualified_name()?;
                this.add(if in_std { Node::Class } else { Node::Global(name) })
            };
            if !this.rest.starts_with(b"I") {
                return Some((id, None));
            }
            if !substituted {
                this.substitutions.push(id);
            }
            let arguments = this.template_arguments()?;
            Some((this.within(id, Node::Instance), Some(arguments)))
        })
    }

    /// `N...E`. Every proper prefix of it can be referred to later.
    fn nested_name(&mut self) -> Option<Name> {
        self.skip_while(|byte| b"rVKRO".contains(&byte));
        self.eat(b"St");
        let mut id = self.add(Node::Class);
        loop {
            let (mut arguments, mut is_new) = (None, true);
            id = match self.rest.first()? {
                b'S' => {
                    is_new = false;
                    self.substitution()?
                }
                b'T' => self.template_parameter()?,
                b'I' => {
                    arguments = Some(self.template_arguments()?);
                    self.within(id, Node::Instance)
                }
                _ => {
                    self.unqualified_name()?;
                    self.within(id, Node::Class)
                }
            };
            if self.eat(b"E") {
                return Some((id, arguments));
            }
            if is_new {
                self.substitutions.push(id);
            }
        }
    }

    /// The next part of a name. Inside a template or its parameter, that may be any typedef.
    fn within(&mut self, outer: Id, node: Node<'a>) -> Id {
        let is_plain = matches!(self.function.nodes[outer], Node::Class | Node::Global(_));
        self.add(if is_plain { node } else { Node::Unknown })
    }

    /// `Z<function>E<name>`: a class or a lambda inside a function.
    fn local_name(&mut self) -> Option<Name> {
        self.encoding()?;
        let (_, arguments) = self.elsewhere(Self::name)?;
        if self.eat(b"__") {
            self.number()?;
            self.expect(b"_")?;
        } else if let [b'_', b'0'..=b'9', rest @ ..] = self.rest {
            self.rest = rest;
        }
        Some((self.add(Node::Unknown), arguments))
    }

    /// Another function or variable, up to and including an `E`.
    fn encoding(&mut self) -> Option<()> {
        self.elsewhere(|this| {
            this.name()?;
            this.until_end(Self::ty).map(drop)
        })
    }

    fn unqualified_name(&mut self) -> Option<&'a [u8]> {
        self.eat(b"L");
        let name = if self.eat(b"Ul") {
            self.elsewhere(|this| this.until_end(Self::ty))?;
            self.index(10).map(|_| &b""[..])?
        } else if self.eat(b"Ut") {
            self.index(10).map(|_| &b""[..])?
        } else if self.eat(b"cl") {
            b""
        } else {
            self.source_name()?
        };
        // ABI tags.
        while self.eat(b"B") {
            let is_number = matches!(self.source_name()?, [b'v', b'0'..=b'9', ..]);
            self.function.is_numba |= is_number && !self.in_kernel_type;
        }
        Some(name)
    }

    fn source_name(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.rest.split_off(..length)
    }

    fn template_arguments(&mut self) -> Option<Vec<Id>> {
        self.expect(b"I")?;
        self.until_end(Self::template_argument)
    }

    fn template_argument(&mut self) -> Option<Id> {
        self.descend(|this| {
            let node = if this.eat(b"J") {
                Node::Pack(this.until_end(Self::template_argument)?)
            } else if this.eat(b"X") {
                this.expression()?;
                this.expect(b"E").map(|()| Node::Unknown)?
            } else if this.rest.starts_with(b"L") {
                this.expression().map(|()| Node::Unknown)?
            } else {
                return this.ty();
            };
            Some(this.add(node))
        })
    }

    /// Only the simplest: a literal, a template parameter, or the address of a function.
    fn expression(&mut self) -> Option<()> {
        self.eat(b"ad");
        if self.eat(b"L_Z") {
            self.encoding()
        } else if self.eat(b"L") {
            self.ty()?;
            self.skip_while(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase());
            self.expect(b"E")
        } else {
            self.template_parameter().map(drop)
        }
    }

    fn ty(&mut self) -> Option<Id> {
        self.descend(|this| {
            let start = this.rest;
            let builtin = match start {
                [b'a'..=b'j' | b'l'..=b'o' | b's' | b't' | b'v'..=b'z', ..] => 1,
                [b'D', b'a' | b'h' | b'i' | b'n' | b's' | b'u', ..] => 2,
                [b'D', b'F', b'1', b'6', b'_' | b'b', ..] => 5,
                _ => 0,
            };
            if builtin > 0 {
                let code = this.rest.split_off(..builtin)?;
                return Some(this.add(Node::Builtin(code)));
            }
            let (id, is_new) = match start {
                [b'S', next, ..] if *next != b't' => {
                    this.name().map(|(id, arguments)| (id, arguments.is_some()))?
                }
                [b'0'..=b'9' | b'N' | b'S' | b'Z', ..] => (this.name()?.0, true),
                _ => (this.compound_type()?, true),
            };
            this.substitutions.extend(is_new.then_some(id));
            Some(id)
        })
    }

    fn compound_type(&mut self) -> Option<Id> {
        let qualifiers = self.skip_while(|byte| b"rVK".contains(&byte));
        let node = if qualifiers.contains(&b'K') {
            Node::Const(self.ty()?)
        } else if !qualifiers.is_empty() {
            return self.ty();
        } else if self.eat(b"P") || self.eat(b"R") || self.eat(b"O") {
            Node::Pointer(self.ty()?)
        } else if self.eat(b"Dp") {
            Node::Expansion(self.ty()?)
        } else if self.eat(b"A") {
            if self.number().is_none() && !self.rest.starts_with(b"_") {
                self.expression()?;
            }
            self.expect(b"_")?;
            Node::Array(self.ty()?)
        } else if self.eat(b"F") {
            self.eat(b"Y");
            self.until_end(Self::ty).map(|_| Node::Code)?
        } else {
            let parameter = self.template_parameter()?;
            if !self.rest.starts_with(b"I") {
                return Some(parameter);
            }
            self.substitutions.push(parameter);
            self.template_arguments().map(|_| Node::Unknown)?
        };
        Some(self.add(node))
    }

    fn template_parameter(&mut self) -> Option<Id> {
        self.expect(b"T")?;
        let index = self.index(10)?;
        Some(self.add(if self.in_kernel_type { Node::Parameter(index) } else { Node::Unknown }))
    }

    fn substitution(&mut self) -> Option<Id> {
        self.expect(b"S")?;
        // The standard library's abbreviations.
        if let [b'a' | b'b' | b'd' | b'i' | b'o' | b's', rest @ ..] = self.rest {
            self.rest = rest;
            return Some(self.add(Node::Class));
        }
        let index = self.index(36)?;
        self.substitutions.get(index).copied()
    }

    /// `_` is 0, `0_` is 1, and so on.
    fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.skip_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        self.expect(b"_")?;
        if digits.is_empty() {
            return Some(0);
        }
        usize::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?.checked_add(1)
    }

    fn number(&mut self) -> Option<usize> {
        str::from_utf8(self.skip_while(|byte| byte.is_ascii_digit())).ok()?.parse().ok()
    }

    fn until_end(&mut self, item: fn(&mut Self) -> Option<Id>) -> Option<Vec<Id>> {
        let mut items = Vec::new();
        while !self.eat(b"E") {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// Parses a part that has template parameters of its own.
    fn elsewhere<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let outer = std::mem::replace(&mut self.in_kernel_type, false);
        let parsed = parse(self);
        self.in_kernel_type = outer;
        parsed
    }

    fn descend<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth > MAX_DEPTH { None } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    fn add(&mut self, node: Node<'a>) -> Id {
        self.function.nodes.push(node);
        self.function.nodes.len() - 1
    }

    fn skip_while(&mut self, skip: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| skip(byte)).count();
        let skipped;
        (skipped, self.rest) = self.rest.split_at(length);
        skipped
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.expect(prefix).is_some()
    }

    fn expect(&mut self, prefix: &[u8]) -> Option<()> {
        self.rest = self.rest.strip_prefix(prefix)?;
        Some(())
    }
}
