//! Finding a kernel by its symbol or its C++ name.

use crate::*;

#[test]
fn a_kernel_is_found_however_its_name_is_spelled() {
    let image = image("typed.fatbin");
    let symbol = "_ZN2ns5scaleIfEEvPT_PKS1_S1_";
    let full = "ns::scale<float>(float *, float const *, float)";
    for name in [symbol, full, "ns::scale<float>", "::ns::scale< float >", "scale<float>"] {
        let found = &image.find(name).unwrap()[0];
        assert_eq!((found.symbol(), &*found.name()), (symbol, "ns::scale<float>"));
    }
    assert_eq!(image.find("ns::scale<double>").unwrap()[0].size(), 24);
    assert_eq!(image.find("fill(int*)").unwrap()[0].symbol(), "_Z4fillPi");
    assert_eq!(image.find("hidden").unwrap()[0].name(), "(anonymous namespace)::hidden");
    image.find("dependent<short const,3,true>").unwrap();
}

#[test]
fn every_name_that_is_shown_finds_its_kernel() {
    let image = image("typed.fatbin");
    for signature in image.signatures() {
        assert_eq!(image.find(&signature.declaration()).unwrap()[0].symbol(), signature.symbol());
    }
}

#[test]
fn an_ambiguous_name_lists_the_candidates() {
    let image = image("typed.fatbin");
    let both = "\n  ns::scale<double>(double*, double const*, double)\n  ns::scale<float>(";
    refused(image.find("scale"), ErrorKind::AmbiguousKernel, both);
    refused(image.find("fill"), ErrorKind::AmbiguousKernel, "\n  fill(float*)\n  fill(int*)");
}

#[test]
fn a_name_in_full_wins_over_those_that_it_abbreviates() {
    let image = module(".entry _Z1kv() {} .entry _ZN2ns1kEv() {} .entry _Z1kIiEvv() {}").unwrap();
    assert_eq!(image.find("k").unwrap()[0].symbol(), "_Z1kv");
}

#[test]
fn kernels_that_cpp_spells_alike_are_listed_by_symbol() {
    let symbols = ["_ZN12_GLOBAL__N_a1kEv", "_ZN12_GLOBAL__N_b1kEv"];
    let image = module(&symbols.map(|symbol| format!(".entry {symbol}() {{}}")).concat()).unwrap();
    refused(image.find("k"), ErrorKind::AmbiguousKernel, &symbols.join("\n  "));
}

#[test]
fn an_unknown_name_lists_the_near_ones() {
    let image = image("typed.fatbin");
    for typo in ["scael", "ns::Scale<float>", "ns::scale<int>", "s::scale<float>"] {
        let error = refused(image.find(typo), ErrorKind::UnknownKernel, "ns::scale<float>");
        assert!(!error.to_string().contains("repeats"), "{error}");
    }
}

#[test]
fn a_name_near_to_none_lists_what_there_is() {
    let expected = "no kernel is named `\\u{1b}zzz`; the image has:\n  fill\n  holds_map\n";
    refused(image("cuda13.cubin").find("\x1bzzz"), ErrorKind::UnknownKernel, expected);
    refused(image("typed.fatbin").find(""), ErrorKind::UnknownKernel, " more");
}

/// `zip<plus>`, where `plus` is static in a file with this hash.
fn zip(hash: &str) -> String {
    format!("_Z3zipIXadL_ZN34_INTERNAL_{hash}_4_t_cu_7da64b8f4plusEffEEEvPKfPf")
}

#[test]
fn a_static_function_among_the_template_arguments_goes_by_its_name() {
    let image = module(&format!(".entry {}() {{}}", zip("0754a67b"))).unwrap();
    let other_build = "zip<&_INTERNAL_11111111_4_t_cu_7da64b8f::plus(float, float)>";
    for name in
        ["zip<plus>", "zip<&plus>", "zip<&plus(float, float)>", other_build, &zip("11111111")]
    {
        assert_eq!(image.find(name).unwrap()[0].symbol(), zip("0754a67b"), "{name}");
    }
    for name in ["zip<minus>", "zip<&plus(double, double)>"] {
        refused(image.find(name), ErrorKind::UnknownKernel, "the nearest are");
    }
}

#[test]
fn a_function_type_among_the_template_arguments_keeps_its_parameters() {
    let image = module(".entry _Z1kIFfiEEvv() {}").unwrap();
    image.find("k<float(int)>").unwrap();
    refused(image.find("k<float>"), ErrorKind::UnknownKernel, "k<float (int)>");
}

#[test]
fn a_tag_picks_among_kernels_that_differ_in_nothing_else() {
    let [a, b] = ["0754a67b", "11111111"].map(zip);
    let image = module(&format!(".entry {a}() {{}} .entry {b}() {{}}")).unwrap();
    refused(image.find("zip<plus>"), ErrorKind::AmbiguousKernel, "_INTERNAL_11111111");
    assert_eq!(image.find(&image.signatures()[1].declaration()).unwrap()[0].symbol(), b);
}

#[test]
fn the_architecture_list_of_cub_and_thrust_does_not_affect_a_look_up() {
    let symbols = |tag: &str| {
        let scope = format!("3cub{}{tag}", tag.len());
        [format!("_ZN{scope}5EmptyIvEEvv"), format!("_Z4takeN{scope}3ArgE")]
    };
    let built = symbols("CUB_300001_SM_800_900");
    let image = module(&built.clone().map(|s| format!(".entry {s}() {{}}")).concat()).unwrap();
    let found = |name: &str| image.find(name).unwrap()[0].symbol().to_owned();
    assert_eq!(["cub::Empty<void>", "take(cub::Arg)"].map(found), built);
    for tag in ["CUB_200302_900_NS", "_V_300500_SM_900", "THRUST_300001_SM_900_NS"] {
        assert_eq!(symbols(tag).map(|symbol| found(&symbol)), built, "{tag}");
    }
}

#[test]
fn a_symbol_never_finds_a_kernel_that_it_only_abbreviates() {
    let image = module(".entry _ZN2ns1kEv() {}").unwrap();
    for symbol in ["_Z1kv", "_ZN12_GLOBAL__N_a1kEv"] {
        refused(image.find(symbol), ErrorKind::UnknownKernel, "ns::k");
    }
}

#[test]
fn types_and_literals_can_be_spelled_as_in_source() {
    let image = module(".entry _Z1kIjLi16EEvPKT_h() {} .entry _Z1kIiLi16EEvPKT_h() {}").unwrap();
    for name in [
        "k<unsigned, 16>",
        "k<std::uint32_t, 0x10u>",
        "k<int unsigned, 020>(const unsigned *__restrict__, const uint8_t)",
    ] {
        assert_eq!(image.find(name).unwrap()[0].symbol(), "_Z1kIjLi16EEvPKT_h", "{name}");
    }
    for name in ["k<unsigned long, 16>", "k<unsigned, 10>", "k<own::uint32_t, 16>", "k<'", "k<(>"] {
        refused(image.find(name), ErrorKind::UnknownKernel, "no kernel is named");
    }
}

#[test]
fn a_kernel_may_have_the_name_of_a_typedef() {
    let image = module(".entry _Z4halfv() {} .entry _Z6__halfv() {}").unwrap();
    assert_eq!(image.find("half(void)").unwrap()[0].symbol(), "_Z4halfv");
}

#[test]
fn literals_that_differ_only_in_type_go_by_their_own_spelling() {
    let image = module(".entry _Z1kILb1EEvv() {} .entry _Z1kILi1EEvv() {}").unwrap();
    assert_eq!(image.find("k<true>").unwrap()[0].symbol(), "_Z1kILb1EEvv");
    assert_eq!(image.find("k<1>").unwrap()[0].symbol(), "_Z1kILi1EEvv");
}

#[test]
fn each_of_many_kernels_is_found_by_any_tail_of_its_name() {
    let symbol = |i: usize| format!("_ZN1a3n{:02}1kILi{}EEEvv", i % 40, i / 40);
    let entries: String = (0..2000).map(|i| format!(".entry {}() {{}}", symbol(i))).collect();
    let image = module(&entries).unwrap();
    for i in 0..2000 {
        let name = format!("{}n{:02}::k<{}>", ["", "a::"][i % 2], i % 40, i / 40);
        assert_eq!(image.find(&name).unwrap()[0].symbol(), symbol(i));
    }
    refused(image.find("k<7>"), ErrorKind::AmbiguousKernel, "names 40 kernels");
    refused(image.find("n07::k"), ErrorKind::AmbiguousKernel, "names 50 kernels");
}
