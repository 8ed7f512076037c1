//! `Kernels`: a handle for each kernel, and the functions that bind them all.

use kernel_args::__build::without_tags;

use super::naming::Name;
use super::text::{self, Field, code};
use crate::model::Kernel;

/// The functions that `Kernels` can have besides those of its kernels.
const FUNCTIONS: [&str; 4] = ["load", "load_with_globals", "from_module", "clone"];

pub(super) struct Handle<'a> {
    pub kernel: &'a Kernel,
    pub name: &'a Name,
    /// The type of its arguments, with any lifetime as `'static`.
    pub args: String,
}

/// The image that a module embeds.
#[derive(Clone, Copy)]
pub(crate) struct Embedded<'a> {
    /// Its file, which lies beside the module.
    pub file: &'a str,
    /// Why it cannot be loaded until the program has linked it, if that is so.
    pub unlinked: Option<&'a str>,
}

/// `globals` is the name of the struct of variables, if there is one. `list` is that of the
/// constant with every signature.
pub(super) fn loader(
    handles: &[Handle],
    globals: Option<&str>,
    image: Option<Embedded>,
    list: &str,
) -> String {
    let (mut fields, mut values, mut methods) = (Vec::new(), String::new(), String::new());
    for Handle { kernel, name, args } in handles {
        let (symbol, declaration) = (kernel.signature.symbol(), &kernel.declaration);
        // Code that is checked in meets other builds, so it holds no tag of this one.
        let plain = without_tags(declaration);
        let is_tagged = plain != *declaration || symbol.starts_with("__nv_static_");
        let key = if is_tagged && image.is_none() { &plain } else { symbol };
        let mut ty = format!("::kernel_args::Kernel<{args}>");
        let mut value = format!("module.kernel::<{args}>({key:?})");
        let mut docs = vec![code(declaration)];
        if !kernel.everywhere {
            (ty, value) = (format!("Option<{ty}>"), format!("optional({value})"));
            docs.push(
                "`None` on a GPU whose architecture the source leaves it out for.".to_owned(),
            );
        }
        let field = name.words.snake();
        if name.is_long {
            let method = field.clone() + if FUNCTIONS.contains(&&*field) { "_" } else { "" };
            methods += &format!(
                "\n{}    pub fn {method}(&self) -> &{ty} {{\n        &self.{field}\n    }}\n",
                text::docs("    ", &docs)
            );
        }
        values += &format!("            {field}: {value}?,\n");
        fields.push(Field { name: field, ty: ty.into(), docs, attribute: None, offset: 0 });
    }
    let load = image.map(|image| load(image, globals, list)).unwrap_or_default();
    let marker = image.and_then(|image| image.unlinked).map(unmet_bound).unwrap_or_default();
    let optional =
        if handles.iter().all(|handle| handle.kernel.everywhere) { "" } else { OPTIONAL };
    let module = if handles.is_empty() { "_module" } else { "module" };
    let allowed = if methods.is_empty() { "" } else { ", clippy::style" };
    format!(
        "{marker}/// Every kernel, bound to its arguments and ready to launch.\n\
         #[derive(Clone, Debug)]\n{}\n\
         #[allow(dead_code{allowed})]\n#[rustfmt::skip]\nimpl Kernels {{\n{load}    \
         /// Binds every kernel of a loaded module, and checks it against its struct.\n    \
         pub fn from_module({module}: &::kernel_args::Module) -> ::kernel_args::Result<Self> {{\n\
         {optional}        Ok(Self {{\n{values}        }})\n    }}\n{methods}}}\n",
        text::structure("pub struct Kernels", &fields),
    )
}

/// The functions that load the embedded image.
fn load(image: Embedded, globals: Option<&str>, list: &str) -> String {
    // With `for`, a bound that does not hold is an error only where the function is called.
    let bound = if image.unlinked.is_some() { " where for<'any> Self: __Linked" } else { "" };
    let function = |docs: &str, name: &str, result: &str, value: &str| {
        format!(
            "    /// {docs}\n    \
             pub fn {name}(runtime: &::kernel_args::Runtime) -> ::kernel_args::Result<{result}>{bound} {{\n        \
             let module = runtime.load(IMAGE)?.with_signatures(signatures::{list})?;\n        \
             {value}\n    }}\n\n"
        )
    };
    let plain = function(
        "Loads [`IMAGE`] and binds every kernel.",
        "load",
        "Self",
        "Self::from_module(&module)",
    );
    let with_globals = globals.map(|globals| {
        function(
            "Like [`load`](Self::load), and also gives the variables that these kernels use.",
            "load_with_globals",
            &format!("(Self, {globals})"),
            &format!("Ok((Self::from_module(&module)?, {globals}::from_module(&module)))"),
        )
    });
    plain + &with_globals.unwrap_or_default()
}

/// A trait that nothing implements, so that rustc says `why` to a program that needs it.
fn unmet_bound(why: &str) -> String {
    let message =
        format!("the image cannot be loaded: {why}").replace('{', "{{").replace('}', "}}");
    format!(
        "#[doc(hidden)]\n#[allow(dead_code)]\n#[rustfmt::skip]\n\
         #[diagnostic::on_unimplemented(message = {message:?})]\npub trait __Linked {{}}\n\n"
    )
}

const OPTIONAL: &str =
    "        fn optional<T>(kernel: ::kernel_args::Result<T>) -> ::kernel_args::Result<Option<T>> {
            use ::kernel_args::ErrorKind::{IncompatibleImage, UnknownKernel};
            match kernel {
                Err(error) if matches!(error.kind(), IncompatibleImage | UnknownKernel) => Ok(None),
                other => other.map(Some),
            }
        }
";
