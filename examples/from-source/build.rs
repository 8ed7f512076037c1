fn main() -> Result<(), kernel_args_build::Error> {
    kernel_args_build::Build::new()
        .file("particles.cu")
        .archs(["sm_80", "sm_90", "compute_80"])
        .nullable("advance", "drag")
        .output("heights", "out")
        .compile()?;

    kernel_args_build::Build::new()
        .file("filter.cu")
        .link("shade.cu")
        .archs(["sm_80", "sm_90"])
        .instantiate("blend<float>")
        .nullable("Params", "*")
        .map_type("cudaTextureObject_t", "kernel_args::Texture<'a>")
        .compile()?;

    // A kernel that launches another needs relocatable code, and gets the device runtime.
    kernel_args_build::Build::new()
        .file("ragged.cu")
        .archs(["sm_80", "sm_90"])
        .flag("-rdc=true")
        .compile()?;

    // These kernels are launched by C++, which the program links.
    kernel_args_build::Build::new()
        .file("signal.cu")
        .archs(["sm_80", "sm_90", "compute_80"])
        .launcher("*")
        .element("gain_f32", "samples", "f32")
        .element("gain_f64", "samples", "f64")
        .pointer_contract("gain_*", "samples", "len = count")
        .stream("mix", "queue")
        .nullable("Tracks", "right")
        .host("silence", "gaps")
        .returns_value("blocks_for")
        .compile()
}
