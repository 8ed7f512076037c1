//! Any text as a mangled name: its types, its C++ spelling, and lookup.
#![no_main]

use kernel_args::Image;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let ptx = format!(".version 8.0 .target sm_75 .entry _Z{text}(.param .u64 a) {{}}");
    let Ok(image) = Image::parse(ptx.as_bytes()) else { return };
    _ = image.find(text);
    for signature in image.signatures() {
        assert!(signature.declaration().is_ascii());
        assert!(signature.params().iter().flat_map(|p| p.type_name()).all(|name| name.is_ascii()));
    }
});
