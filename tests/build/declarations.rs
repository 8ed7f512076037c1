//! Hand-written `extern "C"` blocks are compared with their C++.
#![cfg(target_os = "linux")]

mod nvcc {
    use crate::project::{Project, assert_has};

    const SOURCE: &str = r#"#include <stdint.h>
        enum Mode { A, B };
        struct Size { int rows; float scale; };
        extern "C" void scale(const float* x, float* y, uint32_t rows, uint32_t columns, float by) {}
        extern "C" cudaError_t other(Mode, Size size, const Size*, const char* name, cudaStream_t) {
            return cudaSuccess;
        }"#;

    const RIGHT: &str = r#"type Count = u32;
        #[repr(C)] struct Size { rows: core::ffi::c_int, scale: f32 }
        extern "C" {
            // fn scale is the first.
            pub fn scale(x: *const f32, y: *mut c_void, rows: u32, columns: Count, by: f32);
            #[link_name = "other"]
            fn renamed(mode: i32, size: Size, more: &Size, name: *const u8, stream: i64) -> u32;
        }"#;

    #[test]
    #[ignore = "needs nvcc"]
    fn each_kind_of_difference_is_reported_with_both_places() {
        let project = Project::new("declarations");
        let mut build = project.source(SOURCE);
        let file = project.write("ffi.rs", RIGHT);
        build.check_declarations(&file).unwrap();
        let check = |build: &kernel_args_build::Build, changes: &[(&str, &str)]| {
            let change = |text: String, (from, to): &(&str, &str)| text.replacen(from, to, 1);
            project.write("ffi.rs", changes.iter().fold(RIGHT.to_owned(), change));
            let outcome = build.check_declarations(&file);
            outcome.map_err(|it| it.to_string().replace(&*project.dir.to_string_lossy(), ""))
        };

        let changes = [
            ("x: *const f32", "x: *const f64"),
            ("*mut c_void", "*const c_void"),
            ("rows: u32, columns: Count", "columns: u32, rows: u32"),
            ("by: f32)", "by: u32, more: i32) -> i32"),
        ];
        let table = "\
1 of the 2 declarations in /ffi.rs failed the check

`scale` (/ffi.rs:5) does not match its C++ (/kernels.cu:4)

      Rust               C++
   0  x: *const f64      const float* x      <- they point to other types
   1  y: *const c_void   float* y            <- only one is `const`
   2  columns: u32       uint32_t rows       <- C++ has this name at 3
   3  rows: u32          uint32_t columns    <- C++ has this name at 2
   4  by: u32            float by            <- only one is a float
   5  more: i32          -                   <- only one has it
  ->  i32                void                <- only one has a result";
        assert_eq!(check(&build, &changes).unwrap_err(), table);

        let changes = [
            ("x: *const f32", "x: u64"),
            ("rows: u32", "rows: i32"),
            ("Count = u32", "Count = usize"),
            ("scale: f32", "scale: i32"),
            ("mode: i32", "mode: crate::Mode"),
            ("-> u32;", "-> u32; fn missing(); declare!(more);"),
        ];
        let parts = [
            "x: u64 const float* x <- only one is a pointer",
            "rows: i32 uint32_t rows <- the signs differ",
            "columns: Count uint32_t columns <- the widths differ",
            "size: Size Size size <- the members differ",
            "mode: crate::Mode Mode <- not understood",
            "`missing` (/ffi.rs:7) is defined in none of the sources",
            "`declare!` (/ffi.rs:7) is a macro",
        ];
        assert_has(&check(&build, &changes).unwrap_err(), &parts);
        check(build.launcher("other").map_type("Mode", "crate::Mode"), &changes[4..]).unwrap();
    }
}
