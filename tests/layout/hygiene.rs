use kernel_args::KernelArgs;

#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros)]
mod shadowed {
    struct Option;
    struct Some;
    struct None;
    struct Result;
    struct Layout;
    struct usize;
    struct u8;
    struct i16;
    struct bool;
    trait Copy {}
    trait Send {}
    trait Sync {}
    trait KernelParam {}
    mod core {}
    mod std {}
    mod kernel_args {}
    const out: () = ();
    const layout: () = ();
    macro_rules! stringify {
        () => {};
    }

    #[derive(::kernel_args::KernelEnum)]
    #[repr(i16)]
    pub enum Mode {
        Fast = 3,
    }

    #[derive(::kernel_args::KernelStruct)]
    #[repr(C)]
    pub struct Vec<T>(pub T, pub T);

    #[derive(::kernel_args::KernelStruct)]
    pub struct String(pub i8);

    #[derive(::kernel_args::KernelArgs)]
    #[kernel_args(grid = [self.0.div_ceil(2)], block = [32], requires = self.0 < threads)]
    pub struct Stated(pub i8);

    #[derive(::kernel_args::KernelArgs)]
    pub struct Args<T>(pub Mode, pub Vec<T>, pub String);

    ::kernel_args::assert_layout!(Args<i8>, size = 5, offsets = { 2: 4 });
}

#[test]
fn the_derives_work_with_the_prelude_shadowed() {
    use shadowed::{Args, Mode, String, Vec};
    assert_eq!(Args(Mode::Fast, Vec(4i8, 5), String(6)).pack(), [3, 0, 4, 5, 6]);
}

#[deny(warnings, private_bounds, private_interfaces)]
pub mod public {
    #[derive(Clone, Copy, Default, kernel_args::KernelStruct)]
    #[repr(C)]
    struct Private<T>(T);

    #[derive(Clone, Copy, Default, kernel_args::KernelStruct)]
    #[repr(C)]
    pub struct Wrapper(Private<u16>);

    #[derive(Default, kernel_args::KernelArgs)]
    pub struct Args<T>(Private<T>, Wrapper, kernel_args::DeviceAddr<Mode>);

    #[derive(kernel_args::KernelEnum)]
    #[repr(u8)]
    pub enum Mode {
        #[deprecated]
        _Old,
    }
}

#[test]
fn a_public_struct_may_have_private_field_types() {
    assert_eq!(public::Args::<u8>::default().pack(), [0; 16]);
}

#[test]
fn the_derives_work_inside_a_macro() {
    macro_rules! args {
        ($name:ident, $($field:ident: $ty:ty),*) => {
            #[derive(KernelArgs)]
            struct $name { $($field: $ty),* }
        };
    }
    args!(Args, a: u8, b: u16);
    assert_eq!(Args { a: 1, b: 2 }.pack(), [1, 0, 2, 0]);
}

#[test]
fn a_field_that_is_configured_out_is_no_parameter() {
    #[derive(KernelArgs)]
    struct Args(#[cfg(any())] u64, u8);
    assert_eq!(Args(1).pack(), [1]);
}

#[test]
fn a_renamed_crate_packs_without_the_runtime() {
    let main = r#"
        #![deny(warnings)]

        #[derive(Clone, Copy, cuda::KernelEnum)]
        #[kernel_args(crate = cuda)]
        #[repr(u8)]
        enum Mode { Fast = 1 }

        #[derive(Clone, Copy, cuda::KernelStruct)]
        #[kernel_args(crate = ::cuda)]
        #[repr(C)]
        struct Config(u16, Mode);

        #[derive(cuda::KernelArgs)]
        #[kernel_args(crate = cuda)]
        struct Args<T>(Config, T);

        cuda::assert_layout!(Args<u8>, size = 5, offsets = { 1: 4 });

        fn main() {
            print!("{:?}", cuda::KernelArgs::pack(&Args(Config(2, Mode::Fast), 3u8)));
        }
    "#;
    assert_eq!(crate::scratch::Scratch::new("renamed").run("cuda", main), "[2, 0, 1, 0, 3]");
}
