//! Copies the pages of `guide/` for rustdoc, which cannot follow their links to files. The
//! library's code uses nothing from here.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=guide");
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    // Some vendoring tools strip the docs, and the library must still build.
    let Ok(files) = fs::read_dir("guide") else { return Ok(()) };
    for file in files {
        let file = file?;
        if file.path().is_file() && file.path().extension().is_some_and(|it| it == "md") {
            let page = for_rustdoc(&fs::read_to_string(file.path())?)?;
            fs::write(Path::new(&out).join(file.file_name()), page)?;
        }
    }
    Ok(())
}

/// Points links to pages at their modules, and embeds pictures. A link to a file elsewhere in the
/// repository becomes its text.
fn for_rustdoc(mut page: &str) -> io::Result<String> {
    let mut out = String::new();
    while let Some((before, rest)) = page.split_once("](")
        && let Some((target, after)) = rest.split_once(')')
    {
        out += before;
        let (file, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        if file.contains("://") {
            out += &format!("]({target})");
        } else if file.starts_with("../") {
            out.remove(out.rfind('[').expect("a link starts with a bracket"));
        } else if let Some(name) = file.strip_suffix(".md") {
            out += &format!("](crate::guide::{}{anchor})", name.replace('-', "_"));
        } else if file.ends_with(".svg") {
            let picture = fs::read(Path::new("guide").join(file))?;
            let escaped: String = picture.iter().map(|byte| format!("%{byte:02X}")).collect();
            out += &format!("](data:image/svg+xml,{escaped})");
        } else {
            out += &format!("]({target})");
        }
        page = after;
    }
    Ok(out + page)
}
