//! `Kernels`: a handle for each kernel, and the functions that bind them all.

use kernel_args::__build::without_tags;

use super::names::Words;
use super::naming::Name;
use super::text::{self, Field, code};
use crate::c::Kernel;

pub(super) struct Handle<'a> {
    pub kernel: &'a Kernel,
    pub name: &'a Name,
    /// The type of its arguments, with any lifetime as `'static`.
    pub args: String,
}

pub(super) fn loader(handles: &[Handle], globals: Option<&Words>, has_image: bool) -> String {
    let (mut fields, mut values) = (Vec::new(), String::new());
    for Handle { kernel, name, args } in handles {
        let (symbol, declaration) = (kernel.signature.symbol(), kernel.signature.declaration());
        // Code that is checked in meets other builds, so it holds no tag of this one.
        let plain = without_tags(&declaration);
        let is_tagged = plain != declaration || symbol.starts_with("__nv_static_");
        let key = if is_tagged && !has_image { &plain } else { symbol };
        let mut ty = format!("::kernel_args::Kernel<{args}>");
        let mut value = format!("module.kernel::<{args}>({key:?})");
        let mut docs = vec![code(&declaration)];
        if !kernel.everywhere {
            (ty, value) = (format!("Option<{ty}>"), format!("optional({value})"));
            docs.push(
                "`None` on a GPU whose architecture the source leaves it out for.".to_owned(),
            );
        }
        let former =
            name.former.iter().map(|former| (former, Some(text::deprecated(&name.words.snake()))));
        for (words, attribute) in [(&name.words, None)].into_iter().chain(former) {
            let (name, ty, docs) = (words.snake(), (&ty).into(), docs.clone());
            values += &format!("            {name}: {value}?,\n");
            fields.push(Field { name, ty, docs, attribute, offset: 0 });
        }
    }
    let load = if has_image { LOAD } else { "" };
    let optional =
        if handles.iter().all(|handle| handle.kernel.everywhere) { "" } else { OPTIONAL };
    let module = if handles.is_empty() && globals.is_none() { "_module" } else { "module" };
    let deprecated = if fields.len() > handles.len() { ", deprecated" } else { "" };
    if let Some(words) = globals {
        let (name, docs) =
            (words.snake(), vec!["The variables that these kernels use.".to_owned()]);
        values += &format!("            {name}: {}(module.clone()),\n", words.camel());
        fields.push(Field { name, ty: words.camel().into(), docs, attribute: None, offset: 0 });
    }
    format!(
        "/// Every kernel, bound to its arguments and ready to launch.\n\
         #[derive(Clone, Debug)]\n{}\n\
         #[allow(dead_code{deprecated})]\n#[rustfmt::skip]\nimpl Kernels {{\n{load}    \
         /// Binds every kernel of a loaded module, and checks it against its struct.\n    \
         pub fn from_module({module}: &::kernel_args::Module) -> ::kernel_args::Result<Self> {{\n\
         {optional}        Ok(Self {{\n{values}        }})\n    }}\n}}\n",
        text::structure("pub struct Kernels", &fields),
    )
}

const LOAD: &str = "    /// Loads [`IMAGE`] and binds every kernel.
    pub fn load(runtime: &::kernel_args::Runtime) -> ::kernel_args::Result<Self> {
        Self::from_module(&runtime.load(IMAGE)?.with_signatures(signatures::ALL)?)
    }

";

const OPTIONAL: &str =
    "        fn optional<T>(kernel: ::kernel_args::Result<T>) -> ::kernel_args::Result<Option<T>> {
            use ::kernel_args::ErrorKind::{IncompatibleImage, UnknownKernel};
            match kernel {
                Err(error) if matches!(error.kind(), IncompatibleImage | UnknownKernel) => Ok(None),
                other => other.map(Some),
            }
        }
";
