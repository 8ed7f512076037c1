//! Reads a kernel's statements, and those of its callees in place of the calls.

use std::collections::HashMap;

use super::lexer::{Lexer, is_name};
use super::outline::Outline;
use super::scopes::Scope;
use super::{declaration, instruction, location};
use crate::ptx::body::{Body, Guard, Instruction, Line, Operand, Space, Symbol, Type, Unreadable};

/// The most text that a kernel may have.
const MOST_BYTES: usize = 32 << 20;
/// The most instructions, registers and variables that it may have together, with its callees'.
const MOST_ITEMS: usize = 1 << 20;
const MOST_MODIFIERS: usize = 32;
/// The most text of callees that is inlined. Further calls are left as calls.
const MOST_INLINED_BYTES: usize = 4 << 20;
/// How deep blocks may nest, and also calls.
const DEEPEST: usize = 32;

pub(in crate::ptx) fn body<'a>(
    text: &'a [u8],
    outline: &'a Outline,
    symbol: &'a [u8],
) -> Result<Body<'a>, Unreadable> {
    let range = outline.functions.get(symbol).ok_or("the image has more PTX than is kept")?;
    if range.len() > MOST_BYTES {
        return Err(format!("it has {} bytes of PTX, and the limit is {MOST_BYTES}", range.len()));
    }
    if !outline.has_64_bit_addresses {
        return Err("its PTX lacks `.address_size 64`".into());
    }
    let mut reader = Reader {
        text,
        outline,
        body: Body::default(),
        variables: HashMap::new(),
        callers: vec![symbol],
        inlined_bytes: 0,
        line: None,
    };
    let mut lexer = Lexer::new(&text[range.clone()]);
    match reader.kernel(&mut lexer) {
        Some(()) => Ok(reader.body),
        None if reader.is_full() => {
            Err(format!("it has more than the limit of {MOST_ITEMS} instructions and registers"))
        }
        None => {
            let read = &text[range.start..][..lexer.position()];
            let line = 1 + read.iter().filter(|&&byte| byte == b'\n').count();
            Err(format!("line {line} of its PTX has a form that is not known"))
        }
    }
}

struct Reader<'a> {
    text: &'a [u8],
    outline: &'a Outline,
    body: Body<'a>,
    /// Those of the module that have been named so far.
    variables: HashMap<&'a [u8], Operand>,
    callers: Vec<&'a [u8]>,
    inlined_bytes: usize,
    line: Option<Line>,
}

impl<'a> Reader<'a> {
    fn kernel(&mut self, lexer: &mut Lexer<'a>) -> Option<()> {
        let mut scope = Scope::default();
        for (name, symbol) in params(lexer)? {
            scope.names.insert(name, self.new_symbol(symbol));
        }
        self.body.params = self.body.symbols.len();
        self.statements(lexer, scope)
    }

    fn is_full(&self) -> bool {
        let Body { instructions, widths, symbols, .. } = &self.body;
        instructions.len() + widths.len() + symbols.len() > MOST_ITEMS
    }

    fn new_symbol(&mut self, symbol: Symbol) -> Operand {
        self.body.symbols.push(symbol);
        Operand::Symbol(self.body.symbols.len() as u32 - 1)
    }

    fn find(&mut self, scopes: &mut [Scope<'a>], name: &'a [u8]) -> Option<Operand> {
        let mut outwards = scopes.iter_mut().rev();
        let known = outwards.find_map(|scope| scope.find(name, &mut self.body));
        known.or_else(|| self.variables.get(name).copied()).or_else(|| {
            let operand = self.new_symbol(*self.outline.variables.get(name)?);
            self.variables.insert(name, operand);
            Some(operand)
        })
    }

    /// Reads from after a function's `{` to its end. A `ret` becomes a branch to there.
    fn statements(&mut self, lexer: &mut Lexer<'a>, params: Scope<'a>) -> Option<()> {
        let (mut scopes, mut guard) = (vec![params], None);
        loop {
            let next = self.body.instructions.len();
            match lexer.next() {
                _ if self.is_full() => return None,
                b"{" if scopes.len() < DEEPEST => scopes.push(Scope::default()),
                b"}" => {
                    let mut scope = scopes.pop()?;
                    let Some(outer) = scopes.last_mut() else {
                        scope.labels.insert(b"", next);
                        return scope.close(&mut self.body).is_empty().then_some(());
                    };
                    outer.branches.extend(scope.close(&mut self.body));
                }
                b";" => {}
                b"@" => {
                    let runs_if = !lexer.eat(b"!");
                    guard = Some((self.find(&mut scopes, lexer.next())?.register()?, runs_if));
                }
                b".loc" => self.line = location::read(lexer, self.line)?,
                [b'.', word @ ..] => self.directive(word, lexer, scopes.last_mut()?)?,
                name if !is_name(name) => return None,
                label if lexer.eat(b":") => {
                    scopes.last_mut()?.labels.insert(label, next).is_none().then_some(())?
                }
                opcode => self.instruction(opcode, guard.take(), lexer, &mut scopes)?,
            }
        }
    }

    fn directive(
        &mut self,
        word: &[u8],
        lexer: &mut Lexer<'a>,
        scope: &mut Scope<'a>,
    ) -> Option<()> {
        if word == b"reg" {
            return self.registers(lexer, scope);
        }
        match (word, Space::named(word)) {
            (_, Some(space)) => {
                let element = declaration::element(lexer, space)?;
                loop {
                    let (name, symbol) = declaration::named(lexer, element)?;
                    scope.names.insert(name, self.new_symbol(symbol));
                    if !lexer.eat(b",") {
                        break;
                    }
                }
                lexer.eat(b";").then_some(())?;
            }
            // A space follows.
            (b"extern", _) => {}
            _ => while !matches!(lexer.next(), b";" | b"") {},
        }
        Some(())
    }

    /// Reads from after `.reg`.
    fn registers(&mut self, lexer: &mut Lexer<'a>, scope: &mut Scope<'a>) -> Option<()> {
        let width = match instruction::modifiers(lexer)[..] {
            [scalar] => Type::named(scalar).map_or(0, |ty| ty.bits),
            _ => 0,
        };
        loop {
            let name = Some(lexer.next()).filter(|name| is_name(name))?;
            if lexer.eat(b"<") {
                scope.families.insert(name, (lexer.integer()?.into(), width));
                (lexer.eat(b">") && !name.last()?.is_ascii_digit()).then_some(())?;
            } else {
                scope.names.insert(name, self.body.new_register(width));
            }
            if !lexer.eat(b",") {
                return lexer.eat(b";").then_some(());
            }
        }
    }

    fn instruction(
        &mut self,
        opcode: &'a [u8],
        guard: Option<Guard>,
        lexer: &mut Lexer<'a>,
        scopes: &mut [Scope<'a>],
    ) -> Option<()> {
        let modifiers =
            Some(instruction::modifiers(lexer)).filter(|it| it.len() <= MOST_MODIFIERS)?;
        let mut new =
            Instruction { opcode, modifiers, guard, line: self.line, ..Default::default() };
        match opcode {
            b"bra" | b"ret" => {
                let label = if opcode == b"bra" { lexer.next() } else { b"" };
                scopes.last_mut()?.branches.push((label, self.body.instructions.len()));
                new.opcode = b"bra";
                lexer.eat(b";").then_some(())?;
            }
            b"call" => return self.call(new, lexer, scopes),
            _ => instruction::operands(lexer, &mut new, |name| self.find(scopes, name))?,
        }
        self.body.instructions.push(new);
        Some(())
    }

    /// Reads `(results), callee, (arguments), prototype;`, of which only the callee is required.
    fn call(
        &mut self,
        mut call: Instruction<'a>,
        lexer: &mut Lexer<'a>,
        scopes: &mut [Scope<'a>],
    ) -> Option<()> {
        let (mut callee, mut in_list) = (None, false);
        loop {
            match lexer.next() {
                b"" => return None,
                b";" => break,
                b"," => {}
                sign @ (b"(" | b")") => in_list = sign == b"(",
                name if !in_list => callee = callee.or(Some(name)),
                name => {
                    let list = if callee.is_none() { &mut call.results } else { &mut call.sources };
                    list.push(self.find(scopes, name).unwrap_or(Operand::Unknown));
                }
            }
        }
        let callee = callee?;
        let is_direct = self.find(scopes, callee).is_none();
        if !(is_direct && self.inline(callee, &call)?) {
            call.modifiers = vec![if is_direct { callee } else { b"" }];
            self.body.instructions.push(call);
        }
        Some(())
    }

    /// Reads the callee in place of a call, or else returns `false`.
    fn inline(&mut self, callee: &'a [u8], call: &Instruction) -> Option<bool> {
        let Some(range) = self.outline.functions.get(callee) else { return Some(false) };
        self.inlined_bytes = self.inlined_bytes.saturating_add(range.len());
        let is_too_much = self.inlined_bytes > MOST_INLINED_BYTES || self.callers.len() > DEEPEST;
        if is_too_much || self.callers.contains(&callee) {
            return Some(false);
        }
        let mut lexer = Lexer::new(&self.text[range.clone()]);
        let passed = || call.results.iter().chain(&call.sources).copied();
        let fits = |params: &Vec<_>| {
            params.len() == passed().count() && passed().all(|it| matches!(it, Operand::Symbol(_)))
        };
        let Some(params) = params(&mut lexer).filter(fits) else { return Some(false) };
        let names = params.iter().map(|(name, _)| *name).zip(passed()).collect();

        let skip = self.body.instructions.len();
        if let Some((predicate, runs_if)) = call.guard {
            let guard = Some((predicate, !runs_if));
            self.body.instructions.push(Instruction {
                opcode: b"bra",
                guard,
                ..Default::default()
            });
        }
        self.callers.push(callee);
        self.statements(&mut lexer, Scope { names, ..Scope::default() })?;
        self.callers.pop();
        self.line = call.line;
        if call.guard.is_some() {
            self.body.instructions[skip].target = self.body.instructions.len();
        }
        Some(true)
    }
}

/// Reads a function's header and its `{`. The results come before the other parameters.
fn params<'a>(lexer: &mut Lexer<'a>) -> Option<Vec<(&'a [u8], Symbol)>> {
    let mut params = Vec::new();
    loop {
        match lexer.next() {
            b"{" => return Some(params),
            b".param" => params.push(declaration::first(lexer, Space::Param)?),
            b"" | b".reg" => return None,
            _ => {}
        }
    }
}
