//! Turns an expression of a contract into calls of the library's arithmetic, which cannot wrap.

use proc_macro2::{Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, ExprBinary, ExprLit, Lit, Member, Path, Result, Type, UnOp};

use crate::ast::Item;
use crate::spelling;

const METHODS: [&str; 4] = ["min", "max", "div_ceil", "next_multiple_of"];

pub const GRAMMAR: &str = "a contract computes with integer fields and constants, `+ - * / % << >>`, \
                           `min`, `max`, `div_ceil`, `next_multiple_of` and a buffer's `len()`";

/// Code, and the text that errors show for it.
pub struct Lowered {
    pub code: TokenStream,
    pub text: String,
}

/// What the names in an expression stand for.
pub struct Scope<'i> {
    pub item: &'i Item<'i>,
    /// Whether `threads`, `grid` and `block` are known, which they are not in the geometry.
    pub is_launched: bool,
    /// The types of the fields that were used as integers.
    pub integers: Vec<&'i Type>,
}

impl<'i> Scope<'i> {
    pub fn size(&mut self, expr: &Expr) -> Result<Lowered> {
        let krate = &self.item.krate;
        self.number(expr, &quote!(#krate::__private::Size))
    }

    pub fn condition(&mut self, expr: &Expr) -> Result<Lowered> {
        let krate = &self.item.krate;
        let (code, text) = match expr {
            Expr::Group(_) | Expr::Paren(_) => return in_group(expr, |it| self.condition(it)),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                let Lowered { code, text } = self.condition(&unary.expr)?;
                (quote!(#code.negate()), format!("!{text}"))
            }
            Expr::Binary(binary @ ExprBinary { op: BinOp::And(_) | BinOp::Or(_), .. }) => {
                let (left, right) = (self.condition(&binary.left)?, self.condition(&binary.right)?);
                let (text, left, right) = (infix(&left, binary, &right), left.code, right.code);
                let method =
                    if matches!(binary.op, BinOp::And(_)) { quote!(and) } else { quote!(or) };
                (quote!(#left.#method(#right)), text)
            }
            Expr::Binary(binary @ ExprBinary { op, .. }) if is_comparison(op) => {
                let signed = quote!(#krate::__private::Signed);
                let left = self.number(&binary.left, &signed)?;
                let right = self.number(&binary.right, &signed)?;
                let (text, left, right) = (infix(&left, binary, &right), left.code, right.code);
                (quote!(#left.compare(#right, |__a, __b| __a #op __b)), text)
            }
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => {
                let Lowered { code, text } = self.plain_operand(expr)?.0;
                (quote!(#krate::__private::Truth::of(#code)), text)
            }
            _ => {
                let fix = "expected a condition, such as `k % 8 == 0`: comparisons and `bool` \
                           fields, with `&&`, `||` and `!`";
                return Err(Error::new_spanned(expr, fix));
            }
        };
        Ok(Lowered { code, text })
    }

    /// `ty` is `Size` or `Signed`.
    fn number(&mut self, expr: &Expr, ty: &TokenStream) -> Result<Lowered> {
        let (left, method, right, text) = match expr {
            Expr::Group(_) | Expr::Paren(_) => return in_group(expr, |it| self.number(it, ty)),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                let right = self.number(&unary.expr, ty)?;
                (quote!(#ty::of(0u8, "0")), "sub".into(), right.code, format!("-{}", right.text))
            }
            Expr::Binary(binary) => {
                let method = method_of(&binary.op);
                let method = method.ok_or_else(|| Error::new_spanned(binary.op, GRAMMAR))?;
                let (left, right) =
                    (self.number(&binary.left, ty)?, self.number(&binary.right, ty)?);
                let text = infix(&left, binary, &right);
                (left.code, method.into(), right.code, text)
            }
            Expr::MethodCall(call) if call.method == "len" && call.args.is_empty() => {
                let (Lowered { code, text }, Some(_)) = self.operand(&call.receiver)? else {
                    let fix = "`len()` takes a buffer that is a field of this struct";
                    return Err(Error::new_spanned(&call.receiver, fix));
                };
                let (krate, text) = (&self.item.krate, format!("{text}.len()"));
                let span = Span::call_site().located_at(call.receiver.span());
                let place = quote_spanned!(span=> &#code);
                let code = quote!(#ty::of(#krate::__private::Measured::elements(#place), #text));
                return Ok(Lowered { code, text });
            }
            Expr::MethodCall(call) => {
                let method = call.method.to_string();
                if !METHODS.contains(&method.as_str()) || call.args.len() != 1 {
                    return Err(Error::new_spanned(&call.method, GRAMMAR));
                }
                let (left, right) =
                    (self.number(&call.receiver, ty)?, self.number(&call.args[0], ty)?);
                let text = format!("{}.{method}({})", left.text, right.text);
                (left.code, method, right.code, text)
            }
            Expr::Cast(cast) => {
                let fix = "a contract needs no cast, since its arithmetic cannot wrap: remove this";
                return Err(Error::new_spanned(cast.as_token, fix));
            }
            _ => {
                let (Lowered { code, text }, field) = self.plain_operand(expr)?;
                self.integers.extend(field);
                return Ok(Lowered { code: quote!(#ty::of(#code, #text)), text });
            }
        };
        let method = format_ident!("{method}");
        Ok(Lowered { code: quote!(#left.#method(#right, #text)), text })
    }

    /// An [operand](Self::operand) that has one value however often it is read. A user's `Deref` or
    /// `Index` could give another each time, and neither compiles in a constant.
    fn plain_operand(&self, expr: &Expr) -> Result<(Lowered, Option<&'i Type>)> {
        let (Lowered { code, text }, ty) = self.operand(expr)?;
        let mut tokens = code.clone().into_iter();
        let code = match (tokens.next(), tokens.collect::<TokenStream>()) {
            (_, rest) if ty.is_some() || rest.is_empty() => code,
            (Some(TokenTree::Ident(root)), path) if root == "self" => quote!({
                const {
                    if let ::core::option::Option::Some(__it) = ::core::option::Option::None::<&Self> {
                        let _ = &raw const __it #path;
                    }
                }
                #code
            }),
            (_, rest) if rest.clone().into_iter().count() == 1 => code,
            _ => quote!(const { #code }),
        };
        Ok((Lowered { code, text }, ty))
    }

    /// A constant, a field or a part of one. A whole field comes with its type.
    fn operand(&self, expr: &Expr) -> Result<(Lowered, Option<&'i Type>)> {
        let span = Span::call_site().located_at(expr.span());
        let (code, text) = match expr {
            Expr::Group(group) => return self.operand(&group.expr),
            Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) => {
                (Literal::i128_suffixed(int.base10_parse()?).into_token_stream(), int.to_string())
            }
            Expr::Path(path) if path.qself.is_none() && is_variable(self.item, &path.path) => {
                return self.variable(&path.path.segments[0].ident);
            }
            Expr::Path(_) | Expr::Call(_) => {
                (quote_spanned!(span=> const { #expr }), spelling::name(expr))
            }
            Expr::Field(field) if matches!(&*field.base, Expr::Path(it) if it.path.is_ident("self")) =>
            {
                let found = self.field(&field.member);
                let (Lowered { code, text }, ty) =
                    found.ok_or_else(|| no_field(self.item, &field.member))?;
                return Ok((Lowered { code, text: format!("self.{text}") }, ty));
            }
            Expr::Field(field) => {
                let (Lowered { code, text }, member) =
                    (self.operand(&field.base)?.0, &field.member);
                (quote_spanned!(span=> #code.#member), format!("{text}.{}", spelling::name(member)))
            }
            Expr::Index(index) => {
                let Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) = &*index.index else {
                    return Err(Error::new_spanned(&index.index, "an index must be a literal"));
                };
                let Lowered { code, text } = self.operand(&index.expr)?.0;
                (quote_spanned!(span=> #code[#int]), format!("{text}[{int}]"))
            }
            _ => return Err(Error::new_spanned(expr, GRAMMAR)),
        };
        Ok((Lowered { code, text }, None))
    }

    fn variable(&self, name: &syn::Ident) -> Result<(Lowered, Option<&'i Type>)> {
        let member = Member::Named(name.clone());
        let fix = match (self.field(&member), name == "threads", self.is_launched) {
            (Some(_), true, true) => {
                "`threads` is both a field and the number of threads launched: write \
                 `self.threads` for the field, or rename it"
            }
            (Some(field), ..) => return Ok(field),
            (None, true, true) => {
                return Ok((Lowered { code: quote!(__threads), text: name.to_string() }, None));
            }
            (None, true, false) => "the geometry decides `threads`, and so cannot depend on it",
            (None, false, true) if name == "grid" || name == "block" => {
                let code = format_ident!("__{name}", span = Span::call_site()).into_token_stream();
                return Ok((Lowered { code, text: name.to_string() }, None));
            }
            (None, false, false) if name == "grid" || name == "block" => {
                "the geometry cannot depend on itself: repeat the expression of that side"
            }
            (None, false, _) => return Err(no_field(self.item, &member)),
        };
        Err(Error::new_spanned(name, fix))
    }

    fn field(&self, member: &Member) -> Option<(Lowered, Option<&'i Type>)> {
        let text = spelling::member(member);
        let field = self.item.all_fields().find(|field| spelling::member(&field.member) == text)?;
        // The field's own name, which may be raw, but at the place in the attribute.
        let mut code = field.member.to_token_stream().into_iter().next()?;
        code.set_span(code.span().located_at(member.span()));
        let code = quote_spanned!(Span::call_site().located_at(member.span())=> self.#code);
        Some((Lowered { code, text }, Some(field.ty)))
    }
}

/// Whether a path is a field, or is spelled like one. Any other is a constant.
fn is_variable(item: &Item, path: &Path) -> bool {
    path.get_ident().map(|ident| ident.unraw().to_string()).is_some_and(|word| {
        word.contains(char::is_lowercase)
            || item.all_fields().any(|it| spelling::member(&it.member) == word)
    })
}

pub fn no_field(item: &Item, member: &Member) -> Error {
    let (owner, field) = (&item.input.ident, spelling::member(member));
    Error::new_spanned(member, format!("`{owner}` has no field `{field}`"))
}

/// Lowers what is in parentheses, or in the invisible ones around a macro's `$expr`.
fn in_group(expr: &Expr, lower: impl FnOnce(&Expr) -> Result<Lowered>) -> Result<Lowered> {
    let (inner, shown) = match expr {
        Expr::Group(group) => (&*group.expr, matches!(*group.expr, Expr::Binary(_))),
        Expr::Paren(paren) => (&*paren.expr, true),
        _ => (expr, false),
    };
    let Lowered { code, text } = lower(inner)?;
    Ok(Lowered { code, text: if shown { format!("({text})") } else { text } })
}

fn infix(left: &Lowered, binary: &ExprBinary, right: &Lowered) -> String {
    format!("{} {} {}", left.text, spelling::name(&binary.op), right.text)
}

fn is_comparison(op: &BinOp) -> bool {
    use BinOp::{Eq, Ge, Gt, Le, Lt, Ne};
    matches!(op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_))
}

fn method_of(op: &BinOp) -> Option<&'static str> {
    Some(match op {
        BinOp::Add(_) => "add",
        BinOp::Sub(_) => "sub",
        BinOp::Mul(_) => "mul",
        BinOp::Div(_) => "div",
        BinOp::Rem(_) => "rem",
        BinOp::Shl(_) => "shl",
        BinOp::Shr(_) => "shr",
        _ => return None,
    })
}
