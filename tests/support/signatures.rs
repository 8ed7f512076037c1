//! Random kernel signatures, each written as both CUDA and Rust. It knows no layout rule of CUDA's:
//! nvcc is the oracle.

use fastrand::Rng;

/// The same declarations in two languages.
#[derive(Debug)]
pub struct Signatures {
    /// For CUDA 13 and C++17. Kernel `k7` has the parameters `p0`, `p1` and so on, and an empty
    /// body. Even kernels are `extern "C"`.
    pub cuda: String,
    /// Items for a crate that depends on `kernel-args` (with its features `half` and `float8`),
    /// `half` and `float8`. `K7` is the parameter list of `k7`.
    pub rust: String,
    /// The names of the kernels.
    pub kernels: Vec<String>,
    /// The by-value structs, which have the same names and members in both languages.
    pub structs: Vec<String>,
}

/// `count` signatures, which depend only on `seed`.
pub fn generate(seed: u64, count: usize) -> Signatures {
    let out = Signatures {
        cuda: CUDA_PRELUDE.into(),
        rust: RUST_PRELUDE.into(),
        kernels: Vec::new(),
        structs: Vec::new(),
    };
    let mut generator = Generator { rng: Rng::with_seed(seed), out, declared: 0 };
    for index in 0..count {
        generator.kernel(index);
    }
    generator.out
}

const CUDA_PRELUDE: &str = "#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

struct Empty {};
";

const RUST_PRELUDE: &str = "#[allow(unused_imports)]
use kernel_args::{DeviceAddr, KernelArgs, KernelEnum, KernelStruct, types::*};
";

const INTEGERS: [(&str, &str); 8] = [
    ("signed char", "i8"),
    ("unsigned char", "u8"),
    ("short", "i16"),
    ("unsigned short", "u16"),
    ("int", "i32"),
    ("unsigned", "u32"),
    ("long long", "i64"),
    ("unsigned long long", "u64"),
];

const OTHER_SCALARS: [(&str, &str); 6] = [
    ("bool", "bool"),
    ("float", "f32"),
    ("double", "f64"),
    ("size_t", "usize"),
    ("__int128", "i128"),
    ("unsigned __int128", "u128"),
];

/// Every type of CUDA's headers that `kernel-args` has, as its CUDA name and its Rust name.
pub fn builtin_types() -> Vec<(String, String)> {
    let mut types = [
        ("dim3", "Dim3"),
        ("cudaTextureObject_t", "TextureObject"),
        ("cudaSurfaceObject_t", "SurfaceObject"),
        ("__half", "half::f16"),
        ("__half2", "Half2"),
        ("__nv_bfloat16", "half::bf16"),
        ("__nv_bfloat162", "BFloat162"),
        ("__nv_fp8_e4m3", "float8::F8E4M3"),
        ("__nv_fp8_e5m2", "float8::F8E5M2"),
        ("__nv_fp8x2_e4m3", "Fp8x2E4M3"),
        ("__nv_fp8x2_e5m2", "Fp8x2E5M2"),
        ("__nv_fp8x4_e4m3", "Fp8x4E4M3"),
        ("__nv_fp8x4_e5m2", "Fp8x4E5M2"),
    ]
    .map(owned)
    .to_vec();
    let mut add = |families: &[&str], suffixes: &[&str]| {
        for family in families {
            let names = suffixes.iter().map(|suffix| format!("{family}{suffix}"));
            types.extend(names.map(|name| (name.to_lowercase(), name)));
        }
    };
    add(&["Char", "UChar", "Short", "UShort", "Int", "UInt", "Float"], &["1", "2", "3", "4"]);
    add(
        &["Long", "ULong", "LongLong", "ULongLong", "Double"],
        &["1", "2", "3", "4", "4_16a", "4_32a"],
    );
    types
}

/// A type's CUDA name and its Rust name.
type Names = (String, String);

fn owned((cuda, rust): (&str, &str)) -> Names {
    (cuda.into(), rust.into())
}

struct Generator {
    rng: Rng,
    out: Signatures,
    declared: usize,
}

impl Generator {
    fn kernel(&mut self, index: usize) {
        let mut types: Vec<_> = (0..self.rng.usize(1..=10)).map(|_| self.any(2)).collect();
        // nvcc changes its record format, and on some GPUs its base, above 4,352 bytes.
        if self.rng.u8(..8) == 0 {
            let length = self.rng.usize(4000..4600);
            let large = self.declare(&[(owned(INTEGERS[1]), Some(length))], None, None);
            types.insert(self.rng.usize(..=types.len()), large);
        }
        let params = types.iter().enumerate().map(|(i, (cuda, _))| format!("{cuda} p{i}"));
        let fields = types.iter().enumerate().map(|(i, (_, rust))| format!("pub p{i}: {rust},"));
        let (params, fields) = (params.collect::<Vec<_>>().join(", "), fields.collect::<String>());
        let linkage = if index.is_multiple_of(2) { "extern \"C\" " } else { "" };
        self.out.cuda += &format!("{linkage}__global__ void k{index}({params}) {{}}\n");
        self.out.rust += &format!("#[derive(KernelArgs)] pub struct K{index} {{ {fields} }}\n");
        self.out.kernels.push(format!("k{index}"));
    }

    /// Any type, with structs nested at most `depth` deep.
    fn any(&mut self, depth: u8) -> Names {
        match self.rng.u8(..if depth > 0 { 20 } else { 16 }) {
            0..6 => self.scalar(),
            6..10 => self.pick(builtin_types()),
            10..13 => self.pointer(),
            13 => self.enumeration(),
            14 => self.union(),
            15 => owned(("Empty", "Empty")),
            16 => self.packed(),
            _ => self.structure(depth - 1),
        }
    }

    fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> T {
        let mut choices: Vec<_> = choices.into_iter().collect();
        choices.swap_remove(self.rng.usize(..choices.len()))
    }

    fn name(&mut self, prefix: &str) -> String {
        self.declared += 1;
        format!("{prefix}{}", self.declared)
    }

    fn scalar(&mut self) -> Names {
        owned(self.pick(INTEGERS.into_iter().chain(OTHER_SCALARS)))
    }

    fn pointer(&mut self) -> Names {
        let (cuda, rust) = match self.rng.u8(..6) {
            0 => owned(("void", "std::ffi::c_void")),
            1 => self.pick(builtin_types()),
            _ => self.scalar(),
        };
        let qualifier = self.pick(["", "const "]);
        (format!("{qualifier}{cuda}*"), format!("DeviceAddr<{rust}>"))
    }

    fn enumeration(&mut self) -> Names {
        let (name, (cuda, rust)) = (self.name("E"), self.pick(INTEGERS));
        self.out.cuda += &format!("enum class {name} : {cuda} {{ A, B }};\n");
        self.out.rust += &format!(
            "#[derive(Clone, Copy, KernelEnum)] #[repr({rust})] pub enum {name} {{ A, B }}\n"
        );
        (name.clone(), name)
    }

    fn union(&mut self) -> Names {
        let name = self.name("U");
        let (cuda, align) = self.pick([("short", 2), ("float", 4), ("double", 8)]);
        let size = align * self.rng.usize(1..4);
        self.out.cuda += &format!("union {name} {{ {cuda} m0; char m1[{size}]; }};\n");
        (name, format!("Opaque<{size}, {align}>"))
    }

    fn packed(&mut self) -> Names {
        let members = self.members(Self::scalar);
        let pack = self.pick([1, 2, 4, 8]);
        self.declare(&members, Some(pack), None)
    }

    fn structure(&mut self, depth: u8) -> Names {
        let members = self.members(|generator| generator.any(depth));
        let align = (self.rng.u8(..3) == 0).then(|| self.pick([2, 8, 16, 32, 64, 128, 256]));
        self.declare(&members, None, align)
    }

    /// A few members, each with its length if it is an array.
    fn members(&mut self, ty: impl Fn(&mut Self) -> Names) -> Vec<(Names, Option<usize>)> {
        let count = self.rng.usize(1..=4);
        (0..count).map(|_| (ty(self), self.rng.bool().then(|| self.rng.usize(1..=3)))).collect()
    }

    fn declare(
        &mut self,
        members: &[(Names, Option<usize>)],
        pack: Option<usize>,
        align: Option<usize>,
    ) -> Names {
        let name = self.name("S");
        let (mut cuda, mut rust) = (String::new(), String::new());
        for (i, ((cuda_type, rust_type), length)) in members.iter().enumerate() {
            let extent = length.map_or(String::new(), |n| format!("[{n}]"));
            let rust_type = length.map_or(rust_type.clone(), |n| format!("[{rust_type}; {n}]"));
            cuda += &format!("{cuda_type} m{i}{extent}; ");
            rust += &format!("pub m{i}: {rust_type}, ");
        }
        // Unlike `alignas`, the attribute may ask for less than the members do, as Rust's may.
        let aligned = align.map_or(String::new(), |n| format!("__attribute__((aligned({n}))) "));
        cuda = format!("struct {aligned}{name} {{ {cuda}}};\n");
        let mut repr = align.map_or(String::new(), |n| format!(", align({n})"));
        if let Some(n) = pack {
            cuda = format!("#pragma pack(push, {n})\n{cuda}#pragma pack(pop)\n");
            repr = format!(", packed({n})");
        }
        self.out.cuda += &cuda;
        self.out.rust += &format!(
            "#[derive(Clone, Copy, KernelStruct)] #[repr(C{repr})] pub struct {name} {{ {rust}}}\n"
        );
        self.out.structs.push(name.clone());
        (name.clone(), name)
    }
}
