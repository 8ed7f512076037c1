//! What the dry run claims, against what the GPU does.

use support::random_kernels::{RandomKernel, Witness, number_after, seeds};

use super::*;

#[test]
#[ignore = "needs a GPU"]
fn each_refused_launch_of_a_random_kernel_makes_that_access() {
    let (rig, mut refused) = (Rig::new(), 0);
    for seed in seeds(100) {
        let (kernel, mut random) = RandomKernel::new(seed);
        let module = rig.load(kernel.witness().as_bytes()).unwrap();
        let witness = module.kernel::<Witness>("k").unwrap();
        for claim in kernel.claims(&mut random) {
            let ([m, n], [thread, block]) = (claim.scalars, claim.thread);
            for loaded in [0, 1, random.u32(..)] {
                let mut data = [loaded, 0];
                let args = Witness(m, n, (&mut data).into(), claim.offset, thread, block);
                let launch = Launch::new([claim.grid], [claim.block]);
                unsafe { witness.launch(&rig.stream, launch, args) }.unwrap();
                assert_eq!(data[1], 1, "{claim:?} with {loaded}:\n{}", kernel.text());
            }
            refused += 1;
        }
    }
    println!("{refused} refused launches made their access");
    assert!(refused > 100);
}

/// Instructions that take `%a`, `%b` and `%c` and give `%r`, each in the width that follows its name.
fn instructions() -> Vec<(String, u32)> {
    let mut all = Vec::new();
    for (bits, sign) in [16, 32, 64].into_iter().flat_map(|bits| [(bits, 's'), (bits, 'u')]) {
        let (ty, twice, half) = (format!("{sign}{bits}"), 2 * bits, bits / 2);
        let (r, a, b, c) =
            (format!("%r{bits}"), format!("%a{bits}"), format!("%b{bits}"), format!("%c{bits}"));
        let mut add = |text: String, bits| all.push((text, bits));
        for op in ["add", "sub", "mul.lo", "mul.hi", "div", "rem", "min", "max"] {
            add(format!("{op}.{ty} {r}, {a}, {b};"), bits);
        }
        for part in ["lo", "hi"] {
            add(format!("mad.{part}.{ty} {r}, {a}, {b}, {c};"), bits);
        }
        add(format!("shr.{ty} {r}, {a}, %b32;"), bits);
        let unsigned: &[_] = if sign == 'u' { &["lo", "ls", "hi", "hs"] } else { &[] };
        for relation in ["eq", "ne", "lt", "le", "gt", "ge"].iter().chain(unsigned) {
            add(format!("setp.{relation}.{ty} %p, {a}, {b}; selp.{ty} {r}, {c}, -7, %p;"), bits);
        }
        for (to, width) in
            [("s8", 32), ("u8", 16), ("s16", 64), ("u32", 64), ("s32", 32), ("u64", 64)]
        {
            add(format!("cvt.{to}.{ty} %r{width}, {a};"), width);
        }
        add(format!("cvt.{ty}.{sign}8 {r}, {a};"), bits);
        add(format!("ld.param.{sign}{half} {r}, [a];"), bits);
        if bits < 64 {
            add(format!("mul.wide.{ty} %r{twice}, {a}, {b};"), twice);
            add(format!("mad.wide.{ty} %r{twice}, {a}, {b}, %c{twice};"), twice);
        }
        if bits > 16 {
            for (start, length) in [(0, bits), (3, 5), (bits - 8, 8)] {
                add(format!("bfe.{ty} {r}, {a}, {start}, {length};"), bits);
                add(format!("bfi.b{bits} {r}, {a}, {b}, {start}, {length};"), bits);
            }
        }
        if sign == 's' {
            for op in ["neg.s", "abs.s", "not.b"] {
                add(format!("{op}{bits} {r}, {a};"), bits);
            }
            for op in ["and", "or", "xor"] {
                add(format!("{op}.b{bits} {r}, {a}, {b};"), bits);
            }
            add(format!("shl.b{bits} {r}, {a}, %b32;"), bits);
        } else if bits > 16 {
            add(format!("clz.b{bits} %r32, {a};"), 32);
            add(format!("popc.b{bits} %r32, {a};"), 32);
            add(format!("mov.b{bits} {r}, {{%a{half}, %b{half}}};"), bits);
            add(format!("mov.b{bits} {{%c{half}, %r{half}}}, {a};"), half);
        }
    }
    all
}

/// The result is the offset of a store in the kernel `claim`, and is stored by the kernel `run`.
fn module(instruction: &str, bits: u32) -> String {
    let mut text = ".version 8.0\n.target sm_75\n.address_size 64\n".to_owned();
    for (name, store) in
        [("claim", "add.u64 %y, %y, %w; st.u8 [%y], 0;"), ("run", "st.u64 [%y], %w;")]
    {
        text += &format!(
            ".entry {name}(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 y) {{"
        );
        for bits in [16, 32, 64] {
            text += &format!(".reg .b{bits} %a{bits}, %b{bits}, %c{bits}, %r{bits};\n");
            text.extend(
                ["a", "b", "c"].map(|it| format!("ld.param.u{bits} %{it}{bits}, [{it}];\n")),
            );
        }
        text += &format!(
            ".reg .pred %p; .reg .b64 %y, %w; ld.param.u64 %y, [y];
            {instruction} cvt.u64.u{bits} %w, %r{bits}; {store} ret; }}\n"
        );
    }
    text
}

#[test]
#[ignore = "needs a GPU"]
fn integer_instructions_agree_with_the_hardware_on_edge_values() {
    #[derive(KernelArgs)]
    struct Run<'a>(u64, u64, u64, Out<'a, u64>);
    #[derive(KernelArgs)]
    struct Claim(u64, u64, u64, Scratch<u8>);
    let tops = [16, 32, 64].map(|bits| 1u64 << (bits - 1));
    let edges =
        [&[0, 1, 16, 33, 64, 0x1234_5678_9abc_def9, u64::MAX][..], &tops, &tops.map(|it| it - 1)]
            .concat();
    let pairs: Vec<_> = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect();
    let (rig, one, mut agreed, mut wrong) = (Rig::new(), Launch::new([1], [1]), 0, Vec::new());
    let mut results = rig.zeros::<u64>(&rig.stream, pairs.len()).unwrap();
    for (instruction, bits) in instructions() {
        let loaded = rig.load(module(&instruction, bits).as_bytes()).unwrap();
        let run = loaded.kernel::<Run>("run").unwrap();
        for (index, &(a, b)) in pairs.iter().enumerate() {
            let y = Out::from(results.slice_mut(index..=index).unwrap());
            unsafe { run.launch(&rig.stream, one, Run(a, b, a ^ !b, y)) }.unwrap();
        }
        for (&(a, b), actual) in pairs.iter().zip(results.to_vec(&rig.stream).unwrap()) {
            let args = Claim(a, b, a ^ !b, Scratch::new(0));
            let claimed = loaded.image().check_launch("claim", one, args).err();
            match claimed.map(|error| number_after(&error.to_string(), "element") as u64) {
                Some(claimed) if claimed == actual => agreed += 1,
                // Division by zero, or of the least number by -1.
                None if instruction.starts_with("div") || instruction.starts_with("rem") => {}
                claimed => wrong
                    .push(format!("{instruction} {a:#x} {b:#x}: {claimed:x?}, not {actual:#x}")),
            }
        }
    }
    println!("{agreed} results agree");
    assert!(
        wrong.is_empty(),
        "{} differ:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(40)].join("\n")
    );
}
