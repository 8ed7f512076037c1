//! Random structs, each against edited copies of itself, with nvcc as the oracle.
//!
//! Every struct is written in both C++ and Rust. nvcc lists the offset and the type of each scalar.
//! A Rust struct must pass for a C++ one exactly if it has its size, and each of its scalars where
//! nvcc puts that. No edit is taken to be harmless or harmful by itself.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use fastrand::Rng;

/// In C++, in Rust, and the components of a vector type. `u8` and `u64` are left out, since they
/// may stand for other types.
const SCALARS: [(&str, &str, &[&str]); 16] = [
    ("bool", "bool", &[]),
    ("signed char", "i8", &[]),
    ("short", "i16", &[]),
    ("unsigned short", "u16", &[]),
    ("int", "i32", &[]),
    ("unsigned", "u32", &[]),
    ("long long", "i64", &[]),
    ("float", "f32", &[]),
    ("double", "f64", &[]),
    ("__half", "half::f16", &[]),
    ("__nv_bfloat16", "half::bf16", &[]),
    ("float*", "DeviceAddr<f32>", &[]),
    ("int*", "DeviceAddr<i32>", &[]),
    ("int2", "Int2", &["x", "y"]),
    ("float2", "Float2", &["x", "y"]),
    ("float3", "Float3", &["x", "y", "z"]),
];

#[derive(Clone)]
struct Member {
    name: String,
    /// What its scalars are known by through any edit, with `first` as the first one's number.
    id: u32,
    first: usize,
    ty: Type,
    len: Option<usize>,
    /// Whether Rust has it as opaque bytes.
    is_opaque: bool,
}

#[derive(Clone)]
enum Type {
    Scalar(usize),
    Struct(Vec<Member>),
}

fn member(rng: &mut Rng, depth: usize) -> Member {
    let ty = match depth > 0 && rng.u8(..4) == 0 {
        true => Type::Struct(members(rng, depth - 1)),
        false => Type::Scalar(rng.usize(..SCALARS.len())),
    };
    let (id, len) = (rng.u32(..), (rng.u8(..4) == 0).then(|| rng.usize(2..4)));
    Member { name: format!("m{id}"), id, first: 0, ty, len, is_opaque: false }
}

fn members(rng: &mut Rng, depth: usize) -> Vec<Member> {
    (0..rng.usize(2..6)).map(|_| member(rng, depth)).collect()
}

const EDITS: [&str; 9] =
    ["swap", "retype", "insert", "lengthen", "rename", "flatten", "group", "split", "hide"];

/// Edits `list` or a struct in it. The reverse of each edit is tested too: to insert is to remove.
fn edit(rng: &mut Rng, list: &mut Vec<Member>, how: &str) -> Option<()> {
    let at = rng.usize(..list.len());
    if let Type::Struct(inner) = &mut list[at].ty
        && rng.bool()
    {
        return edit(rng, inner, how);
    }
    let (old, other) = (list[at].clone(), rng.usize(..list.len()));
    match (how, &old.ty, old.len) {
        ("swap", ..) if other != at => list.swap(at, other),
        ("retype", Type::Scalar(_), _) => list[at].ty = Type::Scalar(rng.usize(..SCALARS.len())),
        ("insert", ..) => list.insert(at + rng.usize(..2), member(rng, 0)),
        ("lengthen", _, Some(len)) => list[at].len = Some(len + 1),
        ("rename", ..) => list.iter_mut().for_each(|member| member.name += "_new"),
        ("flatten", Type::Struct(inner), None) => _ = list.splice(at..=at, inner.clone()),
        ("group", ..) if at < other => {
            let ty = Type::Struct(list.drain(at..=other).collect());
            list.insert(
                at,
                Member { name: "group".into(), ty, len: None, is_opaque: false, ..old },
            );
        }
        ("split", Type::Scalar(scalar), Some(len)) => {
            let width = SCALARS[*scalar].2.len().max(1);
            let name = |index| format!("{}_{index}", old.name);
            let item = |i| Member { name: name(i), first: i * width, len: None, ..old.clone() };
            list.splice(at..=at, (0..len).map(item));
        }
        ("hide", ..) => list[at].is_opaque = true,
        _ => return None,
    }
    Some(())
}

#[derive(Default)]
struct Sources {
    cuda: String,
    rust: String,
    /// C++ statements that print each scalar.
    listing: String,
}

impl Sources {
    fn declare(&mut self, name: &str, members: &[Member]) {
        let (mut cuda, mut rust) = (String::new(), String::new());
        for (index, member) in members.iter().enumerate() {
            let inner = format!("{name}x{index}");
            let (c, item) = match &member.ty {
                Type::Scalar(scalar) => (SCALARS[*scalar].0, SCALARS[*scalar].1),
                Type::Struct(members) => {
                    self.declare(&inner, members);
                    (&*inner, &*inner)
                }
            };
            let bound = member.len.map(|len| format!("[{len}]")).unwrap_or_default();
            let mut ty = member.len.map_or(item.to_owned(), |len| format!("[{item}; {len}]"));
            if member.is_opaque {
                ty = format!("Opaque<{{ size_of::<{ty}>() }}, {{ align_of::<{ty}>() }}>");
            }
            write!(cuda, " {c} {}{bound};", member.name).unwrap();
            write!(rust, " {}: {ty},", member.name).unwrap();
        }
        writeln!(self.cuda, "struct {name} {{{cuda} }};").unwrap();
        writeln!(self.rust, "#[derive(KernelStruct)] #[repr(C)] struct {name} {{{rust} }}")
            .unwrap();
    }

    /// `path` leads to the struct that has `members`, and `key` has the array indices on the way.
    fn list(&mut self, path: &str, key: &str, members: &[Member]) {
        for Member { name, id, first, ty, len, .. } in members {
            for index in 0..len.unwrap_or(1) {
                let suffix = len.map(|_| format!("[{index}]")).unwrap_or_default();
                let path = format!("{path}.{name}{suffix}");
                let components = match ty {
                    Type::Struct(inner) => {
                        self.list(&path, &format!("{key}{suffix}"), inner);
                        continue;
                    }
                    Type::Scalar(scalar) => SCALARS[*scalar].2,
                };
                let width = components.len().max(1);
                for lane in 0..width {
                    let component =
                        components.get(lane).map(|c| format!(".{c}")).unwrap_or_default();
                    let number = first + index * width + lane;
                    writeln!(self.listing, "show(\"{key}{id}#{number}\", &s, {path}{component});")
                        .unwrap();
                }
            }
        }
    }

    /// Adds the struct `S{number}`.
    fn add(&mut self, number: usize, members: &[Member]) {
        let name = format!("S{number}");
        self.declare(&name, members);
        writeln!(self.listing, "{{ static {name} s; printf(\"struct %zu\\n\", sizeof s);").unwrap();
        self.list("s", "", members);
        self.listing += "}\n";
    }
}

const HEADERS: &str = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n";

const SHOW: &str = r#"
    #include <cstdio>
    #include <typeinfo>
    template <class T> void show(const char* key, void* start, T& scalar) {
        printf("%s %td %s\n", key, (char*)&scalar - (char*)start, typeid(T).name());
    }
"#;

const HARNESS: &str = r#"
    #![allow(dead_code)]
    use kernel_args::{types::*, *};
    include!("kernels.rs");

    #[derive(KernelArgs)]
    struct Only<T>(T);

    fn report<T: KernelParam>(image: &Image, kernel: usize) {
        let value = image.check::<Only<T>>(&format!("value{kernel}"));
        let pointer = image.check::<Only<DeviceAddr<T>>>(&format!("pointer{kernel}"));
        println!("{:?} {:?}", value.map_err(|e| e.kind()), pointer.map_err(|e| e.kind()));
    }
"#;

mod nvcc {
    use super::*;
    use crate::scratch::Scratch;

    #[test]
    #[ignore = "needs nvcc"]
    fn an_edit_is_refused_exactly_if_it_moves_retypes_or_loses_a_scalar() {
        let (mut rng, mut sources) = (Rng::with_seed(14), Sources::default());
        // The edit, the C++ struct and the Rust struct.
        let (mut cases, mut count) = (Vec::new(), 0);
        for _ in 0..30 {
            let (original, base) = (members(&mut rng, 2), count);
            sources.add(base, &original);
            cases.push(("none", base, base));
            for how in EDITS {
                let mut edited = original.clone();
                if (0..20).any(|_| edit(&mut rng, &mut edited, how).is_some()) {
                    count += 1;
                    sources.add(count, &edited);
                    cases.extend([(how, base, count), (how, count, base)]);
                }
            }
            count += 1;
        }

        let Sources { cuda, rust, listing } = sources;
        let scratch = Scratch::new("mutations");
        let program = format!("{HEADERS}{SHOW}{cuda}int main() {{\n{listing}}}");
        let listed = scratch.run_on_host("oracle", &program);
        // The first line of each is its size.
        let scalars: Vec<HashSet<_>> =
            listed.split("struct ").skip(1).map(|lines| lines.lines().collect()).collect();
        let fits = |c: usize, rust: usize| scalars[c].is_subset(&scalars[rust]);

        let kernels = (0..count).map(|n| {
            let kernel = "extern \"C\" __global__ void";
            format!("{kernel} value{n}(S{n} s) {{}} {kernel} pointer{n}(S{n}* s) {{}}\n")
        });
        scratch.signatures("kernels", &format!("{HEADERS}{cuda}{}", kernels.collect::<String>()));
        let mut main = format!("{HARNESS}{rust}fn main() {{\n");
        main +=
            "let image = Image::parse(IMAGE).unwrap().with_signatures(signatures::ALL).unwrap();";
        for &(_, c, rust) in &cases {
            writeln!(main, "report::<S{rust}>(&image, {c});").unwrap();
            if fits(c, rust) {
                writeln!(main, "assert_signature!(Only<S{rust}>, signatures::VALUE{c});").unwrap();
            }
        }
        let reports = scratch.run("kernel-args", &(main + "}"));

        assert_eq!(reports.lines().count(), cases.len());
        let mut tally = BTreeMap::new();
        for (&(how, c, rust), report) in cases.iter().zip(reports.lines()) {
            let expected =
                if fits(c, rust) { "Ok(()) Ok(())" } else { "Err(Mismatch) Err(Mismatch)" };
            assert_eq!(report, expected, "{how}: Rust's S{rust} for C++'s S{c}");
            *tally.entry((how, fits(c, rust))).or_insert(0) += 1;
        }
        println!("{tally:?}");
        // The seed must give each edit a fair number of the outcome that it is there for.
        for (index, how) in EDITS.into_iter().enumerate() {
            assert!(tally[&(how, index >= 4)] >= 10, "{how}: {tally:?}");
        }
    }
}
