//! PTX: the `.entry` declarations and the variables of a module.

use std::ffi::CStr;

use super::contents::{Contents, Scope, damaged, unreadable};
use crate::__private::Kind;
use crate::Result;
use crate::image::arch::{Arch, Suffix};
use crate::image::check::{Known, lay_out};
use crate::image::{MemorySpace, Signature, Slot, Variable};
use crate::ptx::{Lexer, Text};

/// No parameter list is larger, or more aligned, than a constant bank.
const BANK: usize = 1 << 16;

pub(in crate::image) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub(super) fn is_ptx(bytes: &[u8]) -> bool {
    Lexer::new(without_bom(bytes)).eat(b".version")
}

pub(super) fn read(bytes: &[u8], contents: &mut Contents) -> Result<()> {
    let bytes = without_bom(bytes);
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    if !bytes[text.len()..].iter().all(|&byte| byte == 0 || byte.is_ascii_whitespace()) {
        return Err(damaged(format!("the driver would stop at the NUL at byte {}", text.len())));
    }
    let mut lexer = Lexer::new(text);
    let arch = header(&mut lexer).ok_or_else(|| {
        damaged("cut short or damaged: it should start like `.version 8.0 .target sm_75`")
    })?;
    contents.code.push(arch);
    let kept = contents.keep(text);

    let mut in_declaration = false;
    loop {
        in_declaration = match lexer.next() {
            b"" if in_declaration => return Err(lexer.cut()),
            b"" => return Ok(()),
            b".entry" => entry(&mut lexer, arch, &kept, contents).map(|()| false)?,
            b"{" => lexer.skip_block().map(|()| false)?,
            // Another module defines it.
            b".extern" if lexer.eat(b".global") || lexer.eat(b".const") => true,
            space @ (b".global" | b".const") => {
                contents.add_variable(variable(&mut lexer.clone(), space, arch)).map(|()| true)?
            }
            // These directives have no closing sign.
            b";" | b".address_size" | b".file" | b".loc" | b".target" => false,
            [b'.', ..] => true,
            _ => in_declaration,
        }
    }
}

fn header(lexer: &mut Lexer) -> Option<Arch> {
    lexer.eat(b".version").then_some(())?;
    let (major, minor) = str::from_utf8(lexer.next()).ok()?.split_once('.')?;
    let isa = Some((major.parse::<u16>().ok()?.into(), minor.parse::<u16>().ok()?.into()));
    lexer.eat(b".target").then_some(())?;
    loop {
        let word = str::from_utf8(lexer.next()).ok()?;
        if let Some(name) = word.strip_prefix("sm_").or(word.strip_prefix("compute_")) {
            let (digits, suffix) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
                (Some(digits), _) => (digits, Suffix::Exact),
                (_, Some(digits)) => (digits, Suffix::Family),
                _ => (name, Suffix::None),
            };
            return Some(Arch { sm: digits.parse().ok()?, suffix, isa });
        }
        lexer.eat(b",").then_some(())?;
    }
}

/// Reads from after `.entry` to the end of the body.
fn entry(lexer: &mut Lexer, arch: Arch, text: &Text, contents: &mut Contents) -> Result<()> {
    let name = match lexer.next() {
        b"" => return Err(lexer.cut()),
        name @ [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%', ..] => {
            String::from_utf8_lossy(name)
        }
        _ => return Err(damaged("an `.entry` has no name")),
    };
    let mut signature = Signature { text: Some(text.clone()), ..Signature::new(&name, arch) };
    // On a copy, so that the body is found even after a parameter of an unknown form.
    let params = params(&mut lexer.clone());
    loop {
        match lexer.next() {
            b"" => return Err(lexer.cut()),
            b"{" => break lexer.skip_block()?,
            // Only a declaration.
            b";" => return Ok(()),
            b".pragma" => while !matches!(lexer.next(), b";" | b"") {},
            b".reqntid" => signature.required_block = block(lexer),
            b".maxntid" => signature.bounds.largest_block = block(lexer),
            b".reqnctapercluster" => signature.bounds.cluster = block(lexer),
            b".blocksareclusters" => signature.blocks_are_clusters = true,
            _ => {}
        }
    }
    let outcome = params.and_then(|params| {
        signature.params = params;
        lay_out(&mut signature.params, arch.sm);
        signature.size = signature.params.last().map_or(0, Slot::end);
        contents.add(signature)
    });
    contents.note_unread(outcome, format_args!("kernel `{name}` ({arch})"), || {
        Scope::Kernel(name.as_bytes().into())
    })
}

/// Reads from after the `space` of `.global .attribute(.managed) .align 4 .b8 name[12];`.
fn variable(lexer: &mut Lexer, space: &[u8], arch: Arch) -> Option<Variable> {
    let mut space = if space == b".const" { MemorySpace::Constant } else { MemorySpace::Device };
    let mut lanes = 1;
    let mut size = loop {
        match lexer.next() {
            b".attribute" if lexer.eat(b"(") && lexer.eat(b".managed") && lexer.eat(b")") => {
                space = MemorySpace::Managed
            }
            b".align" => _ = lexer.integer()?,
            b".v2" => lanes = 2,
            b".v4" => lanes = 4,
            word => break lanes * scalar(word.strip_prefix(b".")?)?.0,
        }
    };
    let name = lexer.next();
    while lexer.eat(b"[") {
        size = size.checked_mul(lexer.integer()? as usize)?;
        lexer.eat(b"]").then_some(())?;
    }
    matches!(lexer.next(), b";" | b"=" | b",").then_some(())?;
    Variable::new(name, arch, space, size)
}

fn block(lexer: &mut Lexer) -> Option<[u32; 3]> {
    let mut sides = [lexer.integer()?, 1, 1];
    for side in &mut sides[1..] {
        if lexer.eat(b",") {
            *side = lexer.integer()?;
        }
    }
    Some(sides)
}

fn params(lexer: &mut Lexer) -> Result<Vec<Slot>> {
    let (mut params, mut total) = (Vec::new(), 0);
    if !lexer.eat(b"(") || lexer.eat(b")") {
        return Ok(params);
    }
    loop {
        let index = params.len();
        let unknown = || unreadable(format!("parameter {index} has a form that is not known"));
        let slot = param(lexer).ok_or_else(unknown)?;
        total = slot.size.saturating_add(total);
        if total > BANK {
            return Err(damaged(format!("its parameters pass the limit of {BANK} bytes")));
        }
        params.push(slot);
        match lexer.next() {
            b"," => {}
            b")" => return Ok(params),
            _ => return Err(unknown()),
        }
    }
}

/// `.param .align 8 .b8 name[24]` or `.param .u64 .ptr .global .align 4 name`.
fn param(lexer: &mut Lexer) -> Option<Slot> {
    let (mut element, mut align, mut is_pointer) = (None, 1, false);
    loop {
        match lexer.next() {
            b".param" if element.is_none() => {}
            b".ptr" => is_pointer = true,
            b".global" | b".shared" | b".const" | b".local" if is_pointer => {}
            // These are handles, which a launch passes as integers.
            b".texref" | b".surfref" | b".samplerref" if is_pointer => is_pointer = false,
            // After the type, ptxas takes it for the pointee's, with or without `.ptr`.
            b".align" if element.is_some() => _ = lexer.integer()?,
            b".align" => align = align.max(lexer.integer()? as usize),
            [b'.', name @ ..] => element = Some(scalar(name)?),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%', ..] => break,
            _ => return None,
        }
    }
    let (mut size, mut known) = element?;
    let align = (align.is_power_of_two() && align <= BANK).then_some(align.max(size))?;
    if is_pointer && size == 8 {
        known = Known::POINTER;
    }
    while lexer.eat(b"[") {
        size = size.saturating_mul(lexer.integer()? as usize);
        known = Known::Nothing;
        lexer.eat(b"]").then_some(())?;
    }
    (size > 0).then_some(Slot::__new(None, 0, size, Some(align), known))
}

/// The size of a fundamental type, and what it proves. nvcc writes `.u32` for `int` too, and newer
/// LLVM writes `.b32` for `float`.
fn scalar(name: &[u8]) -> Option<(usize, Known)> {
    let (class, bits) = name.split_first()?;
    let widths: [&[u8]; 5] = [b"8", b"16", b"32", b"64", b"128"];
    let bytes: u8 = 1 << widths.iter().position(|width| *width == bits)?;
    let known = match (class, bytes) {
        (b'u' | b's', _) => Known::Integral,
        (b'f', 4 | 8) => Known::Is(Kind::Float { bytes }),
        (b'f' | b'b', _) => Known::Nothing,
        _ => return None,
    };
    Some((bytes.into(), known))
}
