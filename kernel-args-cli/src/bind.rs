//! `kernel-args bind`: prints the Rust structs for a file's kernels.

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use kernel_args_build::Build;

use crate::{Outcome, report};

/// Print a Rust struct for each kernel or launcher, and the types that they use.
#[derive(clap::Args)]
pub struct Bind {
    /// CUDA source, or a cubin, a fatbin or PTX
    file: PathBuf,

    /// Architectures to read the source for, such as sm_90
    #[arg(long, value_delimiter = ',')]
    arch: Vec<String>,

    /// A folder to search for headers
    #[arg(short = 'I', long, value_name = "DIR")]
    include: Vec<PathBuf>,

    /// A macro to define
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]")]
    define: Vec<String>,

    /// Instantiate a kernel template, such as 'scale<float>'
    #[arg(long, value_name = "KERNEL")]
    instantiate: Vec<String>,

    /// Link another source, an object or a library, as relocatable device code
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,

    /// Bind only these kernels; `*` stands for any text
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,

    /// Bind these `extern "C"` host functions, and only the kernels that --kernel names
    #[arg(long, value_name = "NAME")]
    launcher: Vec<String>,

    /// Make a launcher's pointer a slice of host memory
    #[arg(long, value_name = "LAUNCHER.POINTER", value_parser = pair('.'))]
    host: Vec<Pair>,

    /// Hand the stream to a launcher's integer or `void*`
    #[arg(long, value_name = "LAUNCHER.PARAMETER", value_parser = pair('.'))]
    stream: Vec<Pair>,

    /// Return a launcher's `int`, which is otherwise a status
    #[arg(long, value_name = "LAUNCHER")]
    returns_value: Vec<String>,

    /// Print only the signatures, for `with_signatures` and `assert_signature!`
    #[arg(long)]
    signatures_only: bool,

    /// Name a kernel's struct
    #[arg(long, value_name = "KERNEL=NAME", value_parser = pair('='))]
    rename: Vec<Pair>,

    /// Make a pointer of a kernel or struct an `Option`
    #[arg(long, value_name = "OWNER.POINTER", value_parser = pair('.'))]
    nullable: Vec<Pair>,

    /// Make a pointer that is only read an `In`
    #[arg(long, value_name = "OWNER.POINTER", value_parser = pair('.'))]
    input: Vec<Pair>,

    /// Name the Rust type that a `void*` points to
    #[arg(long, value_name = "OWNER.POINTER=RUST", value_parser = element)]
    element: Vec<(Pair, String)>,

    /// Make a pointer an `Out`
    #[arg(long, value_name = "OWNER.POINTER", value_parser = pair('.'))]
    output: Vec<Pair>,

    /// Make a pointer a `DeviceAddr`
    #[arg(long, value_name = "OWNER.POINTER", value_parser = pair('.'))]
    address: Vec<Pair>,

    /// Add to a contract, as in: saxpy 'threads = n', or saxpy.x 'len = n'
    #[arg(long, num_args = 2, value_names = ["OWNER[.POINTER]", "TERMS"])]
    contract: Vec<String>,

    /// Refuse launches in which a `__restrict__` parameter overlaps another, and one is written
    #[arg(long)]
    check_restrict: bool,

    /// Use a Rust type of your own for a C type
    #[arg(long, value_name = "C=RUST", value_parser = pair('='))]
    map_type: Vec<Pair>,

    /// Leave `Default` out for a struct or a kernel, to implement it yourself
    #[arg(long, value_name = "NAME")]
    no_default: Vec<String>,

    /// Where to keep nvcc's output between runs [default: kernel-args in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,

    /// Run nvcc in any case, and keep nothing
    #[arg(long, conflicts_with = "cache_dir")]
    no_cache: bool,

    /// More arguments for nvcc
    #[arg(last = true, value_name = "NVCC_FLAG")]
    flags: Vec<OsString>,
}

type Pair = (String, String);

impl Bind {
    pub fn run(&self, out: &mut impl Write) -> Outcome {
        let mut build = Build::new();
        build.file(&self.file).archs(&self.arch);
        self.include.iter().fold(&mut build, Build::include);
        self.instantiate.iter().fold(&mut build, Build::instantiate);
        self.link.iter().fold(&mut build, Build::link);
        if !self.no_cache
            && let Some(folder) = self.cache_dir.clone().or_else(default_cache)
        {
            build.cache_dir(folder);
        }
        self.kernel.iter().fold(&mut build, Build::kernel);
        self.launcher.iter().fold(&mut build, Build::launcher);
        self.returns_value.iter().fold(&mut build, Build::returns_value);
        self.no_default.iter().fold(&mut build, Build::no_default);
        build.signatures_only(self.signatures_only);
        self.flags.iter().fold(&mut build, Build::flag);
        for define in &self.define {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            build.define(name, value);
        }
        for ((owner, pointer), rust) in &self.element {
            build.element(owner, pointer, rust);
        }
        for (subject, terms) in self.contract.as_chunks().0.iter().map(|[a, b]| (a, b)) {
            match subject.split_once('.') {
                Some((owner, pointer)) => build.pointer_contract(owner, pointer, terms),
                None => build.contract(subject, terms),
            };
        }
        build.check_restrict(self.check_restrict);
        let mut apply = |pairs: &[Pair], option: fn(&mut Build, String, String) -> &mut Build| {
            pairs.iter().cloned().for_each(|(left, right)| _ = option(&mut build, left, right));
        };
        apply(&self.rename, Build::rename);
        apply(&self.nullable, Build::nullable);
        apply(&self.input, Build::input);
        apply(&self.output, Build::output);
        apply(&self.address, Build::address);
        apply(&self.host, Build::host);
        apply(&self.stream, Build::stream);
        apply(&self.map_type, Build::map_type);
        let (code, warnings) = build.__bindings_and_warnings()?;
        warnings.lines().for_each(|line| report("warning", line));
        Ok(out.write_all(code.as_bytes())?)
    }
}

fn default_cache() -> Option<PathBuf> {
    let variable = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" };
    let root = env::var_os(variable).map(PathBuf::from).filter(|root| root.is_absolute());
    Some(root.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("kernel-args"))
}

fn element(text: &str) -> Result<(Pair, String), String> {
    let (pointer, rust) = pair('=')(text)?;
    Ok((pair('.')(&pointer)?, rust))
}

fn pair(separator: char) -> impl Fn(&str) -> Result<Pair, String> + Clone {
    move |text| match text.split_once(separator) {
        Some((left, right)) => Ok((left.to_owned(), right.to_owned())),
        None => Err(format!("it needs a `{separator}` between its two parts")),
    }
}
