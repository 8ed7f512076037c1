//! A struct for each launcher, with the method that calls it.

use super::abi::{self, POINTER};
use super::lower::{Draft, Lowering, Place};
use super::patterns::Names;
use super::rules::Role;
use super::rust_type::RustType;
use super::text::{self, Field, code};
use super::{contracts, names};
use crate::error::{Result, bail, printable};
use crate::model::{Definitions, Launcher, Param, Shape, Type};

/// What every call of a module shares.
pub(super) const CUDA_RUNTIME: &str = "\
// The CUDA runtime that the launchers are linked with.
#[allow(dead_code, clashing_extern_declarations)]
#[rustfmt::skip]
const __CUDA_RUNTIME: ::kernel_args::__v1::CudaRuntime = {
    unsafe extern \"C\" {
        fn cudaGetLastError() -> i32;
        fn cudaGetErrorString(error: i32) -> *const ::core::ffi::c_char;
    }
    ::kernel_args::__v1::CudaRuntime { last_error: cudaGetLastError, error_string: cudaGetErrorString }
};
";

/// The parts of a launcher's struct and method so far.
#[derive(Default)]
struct Call {
    fields: Vec<Field>,
    /// How many of them the runtime packs.
    packed: usize,
    /// Each parameter's type in the declaration, and its value.
    arguments: Vec<(String, String)>,
    /// The definitions of the types that stand for structs.
    twins: Vec<String>,
    has_host_addresses: bool,
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn launcher(&mut self, launcher: &'a Launcher, name: &str) -> Result<String> {
        let owner = Names::of_type(&launcher.name);
        let wanted = launcher.params.iter().enumerate();
        let wanted: Vec<_> =
            wanted.map(|(n, p)| p.name.as_deref().ok_or(format!("arg{n}"))).collect();
        let labels: Vec<_> =
            wanted.iter().map(|it| it.as_deref().unwrap_or_else(|it| it)).collect();
        let stream = self.stream_of(launcher, &owner, &labels)?;

        let mut call = Call::default();
        for (index, (param, field)) in
            launcher.params.iter().zip(names::fields(&wanted)).enumerate()
        {
            if Some(index) == stream {
                let ty = abi::scalar(&param.ty, self.definitions).unwrap_or_default();
                call.arguments.push((ty, "it.stream() as _".to_owned()));
                continue;
            }
            let draft = Draft { name: wanted[index].clone(), ty: &param.ty, offset: 0 };
            let mut field = match self.host_field(&owner, param, labels[index], &field, &mut call) {
                Some(field) => field,
                None => {
                    call.pack(param, labels[index], self)?;
                    self.field(&owner, &draft, field, Place::Parameter)
                }
            };
            if self.usage.checks_restrict_of_sources() && field.attribute.as_deref() != Some(SKIP) {
                contracts::mark_restrict(&mut field, param);
            }
            field.docs.insert(0, code(&param.declaration()));
            call.fields.push(field);
        }
        let ty = RustType::structure(name, call.fields.iter().map(|field| &field.ty));
        let terms = self.usage.contract(&owner, true);
        let head = format!("{}pub struct {}", contracts::attributes(&terms), ty.text);
        let method = call.method(launcher, stream.is_some(), self.result_of(launcher, &owner)?);
        Ok(format!(
            "{}#[derive(Debug, ::kernel_args::KernelArgs)]\n{}\n\
             #[allow(dead_code, clashing_extern_declarations, improper_ctypes, unused_variables)]\n\
             #[rustfmt::skip]\nimpl {name}{} {{\n{method}}}\n",
            text::docs("", &docs(launcher)),
            text::structure(&head, &call.fields),
            if ty.borrows { "<'_>" } else { "" },
        ))
    }

    /// The index of the parameter that gets the caller's stream.
    fn stream_of(
        &mut self,
        launcher: &Launcher,
        owner: &Names,
        labels: &[&str],
    ) -> Result<Option<usize>> {
        let (all, definitions) = (0..labels.len(), self.definitions);
        let fits = |index: usize| can_be_stream(&launcher.params[index], definitions);
        let mut is_chosen =
            |&index: &usize| self.usage.has_role(owner, labels[index], &Role::Stream, fits(index));
        let mut streams: Vec<_> = all.clone().filter(&mut is_chosen).collect();
        if streams.is_empty() {
            streams.extend(all.clone().filter(|&index| launcher.params[index].ty.is_stream()));
        }
        if let [first, second, ..] = streams[..] {
            let (first, second) = (labels[first], labels[second]);
            bail!("both `{first}` and `{second}` are streams: choose the caller's with `stream`");
        }
        let is_indirect = |&index: &usize| match launcher.params[index].ty.without_aliases() {
            Type::Pointer { to, .. } => to.is_stream(),
            _ => false,
        };
        if let Some(index) = all.clone().find(is_indirect).filter(|_| streams.is_empty()) {
            bail!("`{}` points or refers to a stream: take the stream by value", labels[index]);
        }
        let mut missed = all.filter(|&index| fits(index) && labels[index].ends_with("stream"));
        if let Some(index) = missed.next().filter(|_| streams.is_empty()) {
            let (name, label) = (&launcher.name, labels[index]);
            self.usage.missed_stream.get_or_insert(format!(
                "launcher `{name}` is taken to have no stream: if `{label}` is one, say so with \
                 `--stream '*.{label}'`, or `stream` in a build script\n"
            ));
        }
        Ok(streams.pop())
    }

    /// The field of a pointer to host memory, which a reference always is.
    fn host_field(
        &mut self,
        owner: &Names,
        param: &'a Param,
        label: &str,
        name: &str,
        call: &mut Call,
    ) -> Option<Field> {
        let pointer = match param.ty.without_aliases() {
            Type::Pointer { to, constant } if !self.is_untyped(to) => Some((&**to, *constant)),
            _ => None,
        };
        let is_chosen = self.usage.has_role(owner, label, &Role::Host, pointer.is_some());
        let (to, constant) = pointer.filter(|_| is_chosen || param.is_reference)?;
        let is_void = *to.without_aliases() == Type::Void;
        let roles = self.usage.roles(owner, label, |role| match role {
            Role::Host | Role::Nullable | Role::Input => None,
            Role::Element(_) if is_void => None,
            _ => Some("is on the host, which rules that choice out"),
        });
        let element = Role::element(&roles).unwrap_or_else(|| {
            // With bare addresses, the struct that a kernel takes is also the one that C++ fills.
            let by_value = Some(self.ty(to, Place::Member, &[])).filter(|ty| !ty.borrows);
            by_value.unwrap_or_else(|| self.ty(to, Place::Memory, &[])).text
        });
        call.has_host_addresses |= is_void || to.find(self.definitions, is_word).is_some();

        let is_read = constant || roles.contains(&Role::Input);
        let (borrow, suffix) = if is_read { ("", "") } else { ("mut ", "_mut") };
        let mut ty = RustType::argument(format!("&'a {borrow}[{element}]"));
        let mut value = format!("args.{name}.as{suffix}_ptr() as _");
        if roles.contains(&Role::Nullable) {
            let slice = if is_read { "" } else { ".as_deref_mut()" };
            ty = ty.optional();
            value = format!(
                "args.{name}{slice}.map_or(::core::ptr::null{suffix}(), <[_]>::as{suffix}_ptr) as _"
            );
        }
        call.arguments.push((POINTER.to_owned(), value));
        let docs = vec!["It is host memory.".to_owned()];
        Some(Field { name: name.to_owned(), ty, docs, attribute: Some(SKIP.into()), offset: 0 })
    }

    fn result_of(&mut self, launcher: &'a Launcher, owner: &Names) -> Result<Returns> {
        let Param { ty, spelling, .. } = &launcher.result;
        let is_status = *ty.without_aliases() == Type::Int { signed: true, bytes: 4 }
            || matches!(ty.without_aliases(), Type::Defined(name) if STATUSES.contains(&&**name));
        let is_value = self.usage.returns_value(owner);
        Ok(match (ty.without_aliases(), abi::scalar(ty, self.definitions)) {
            (Type::Void, _) => Returns::Value("()".to_owned()),
            _ if is_status && !is_value => Returns::Status,
            (Type::Pointer { .. }, _) => Returns::Value(POINTER.to_owned()),
            (_, Some(_)) => Returns::Value(self.ty(ty, Place::Memory, &[]).text),
            _ => bail!(
                "it returns `{}`, which is no number, enum or pointer: have it write through a pointer",
                spelling.as_deref().unwrap_or_default()
            ),
        })
    }
}

/// The enums behind `cudaError_t` and `CUresult`.
const STATUSES: [&str; 2] = ["cudaError", "cudaError_enum"];
const SKIP: &str = "kernel_args(skip)";

enum Returns {
    /// Any but zero is an error.
    Status,
    /// Of this Rust type.
    Value(String),
}

impl Call {
    /// Adds a parameter whose value is in the bytes that the runtime packs.
    fn pack(&mut self, param: &Param, label: &str, lowering: &Lowering) -> Result<()> {
        let ty = param.spelling.as_deref().unwrap_or_default();
        if param.is_reference {
            bail!("`{label}` is a `{ty}`, and the compiler recorded no definition of that type");
        }
        let (definitions, name) = (lowering.definitions, format!("__Passed{}", self.packed));
        let scalar = abi::scalar(&param.ty, definitions);
        let twin = scalar.is_none().then(|| abi::twin(&name, &param.ty, definitions));
        let doubt = "it is not certain in which registers it travels";
        if let Some(why) = param.unknown.or((twin == Some(None)).then_some(doubt)) {
            bail!("`{label}` is a `{ty}` by value, but {why}: take it by a pointer or a reference");
        }
        self.twins.extend(twin.flatten());
        self.arguments.push((scalar.unwrap_or(name), format!("it.get({})", self.packed)));
        self.packed += 1;
        Ok(())
    }

    fn method(&self, launcher: &Launcher, has_stream: bool, returns: Returns) -> String {
        let list = |part: fn(&(String, String)) -> String| {
            self.arguments.iter().map(part).collect::<Vec<_>>().join(", ")
        };
        let (types, values) = (list(|it| format!("_: {}", it.0)), list(|it| it.1.clone()));
        let (result, returned, pair) = match &returns {
            Returns::Status => ("()", " -> i32".to_owned(), format!("launcher({values}), ()")),
            Returns::Value(ty) => {
                let returned = if ty == "()" { String::new() } else { format!(" -> {ty}") };
                (&**ty, returned, format!("0, launcher({values})"))
            }
        };
        let twins: String = self.twins.iter().map(|twin| format!("        {twin}\n")).collect();
        let (stream, option) = match has_stream {
            true => {
                ("on `stream`", if self.has_host_addresses { ".with_host_addresses()" } else { "" })
            }
            false => ("on a default stream", ".without_stream()"),
        };
        let (symbol, name) = (&launcher.name, code(&launcher.name));
        format!(
            "    /// Calls {name}, in the order of `stream`.
    ///
    /// # Safety
    ///
    /// It queues its work {stream}, stays inside its arguments, and keeps none of them.
    /// A sequence may drop the work of any call but the first, and call it again.
    #[track_caller]
    pub unsafe fn call(
        self,
        runtime: &::kernel_args::Runtime,
        stream: &::std::sync::Arc<::kernel_args::cudarc::driver::CudaStream>,
    ) -> ::kernel_args::Result<{result}> {{
{twins}        unsafe extern \"C-unwind\" {{
            #[link_name = {symbol:?}]
            fn launcher({types}){returned};
        }}
        let this = const {{ ::kernel_args::__v1::Launcher::new({symbol:?}, __CUDA_RUNTIME){option} }};
        // SAFETY: the types are those that it was compiled with, and the caller vouches for the rest.
        unsafe {{ this.call(runtime, stream, self, |args, it| ({pair})) }}
    }}
"
        )
    }
}

/// An integer of 8 bytes can, and so can a pointer that C++ cannot follow.
fn can_be_stream(param: &Param, definitions: &Definitions) -> bool {
    match param.ty.without_aliases() {
        Type::Pointer { to, .. } if !param.is_reference => match to.without_aliases() {
            Type::Defined(name) => definitions[name].shape == Shape::Incomplete,
            to => *to == Type::Void,
        },
        ty => matches!(ty, Type::Int { bytes: 8, .. }),
    }
}

/// Whether it can hold an address.
fn is_word(ty: &Type) -> bool {
    matches!(ty, Type::Pointer { .. } | Type::Int { bytes: 8, .. })
}

fn docs(launcher: &Launcher) -> [String; 2] {
    let head =
        format!("extern \"C\" {} {}", launcher.result.declaration(), printable(&launcher.name));
    let signature =
        text::prototype(&head, &Vec::from_iter(launcher.params.iter().map(Param::declaration)));
    [
        format!("A call of the launcher {}.", code(&launcher.name)),
        format!("```cuda\n{signature}\n```"),
    ]
}
