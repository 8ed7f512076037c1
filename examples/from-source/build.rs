fn main() -> Result<(), kernel_args_build::Error> {
    kernel_args_build::Build::new()
        .file("particles.cu")
        .archs(["sm_80", "sm_90", "compute_80"])
        .nullable("advance", "drag")
        .output("heights", "out")
        .compile()
}
