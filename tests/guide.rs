//! What rustdoc does not check of the guide and the README: anchors, files, and the lists of pages.

use std::fs;
use std::path::{Path, PathBuf};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn pages() -> Vec<PathBuf> {
    let files = fs::read_dir(in_repository("kernel-args/guide")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// A page without its code blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

fn link_targets(page: &Path) -> Vec<String> {
    let text = prose(page);
    text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap().to_owned()).collect()
}

/// The anchors that rustdoc and GitHub give to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
        anchor
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_in_the_guide_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for target in link_targets(&page).iter().filter(|it| !it.starts_with("https://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !file.exists() || !(anchor.is_empty() || anchors(&file).contains(&anchor.into())) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn the_readme_has_no_link_that_needs_the_repository() {
    for target in link_targets(&in_repository("README.md")) {
        assert!(target.starts_with("https://"), "`{target}` breaks where a crate shows the README");
    }
}

#[test]
fn every_page_is_shown_by_rustdoc_tested_and_listed_in_the_readme() {
    for list in ["kernel-args/src/guide.rs", "tests/support/docs.rs", "README.md"] {
        let text = fs::read_to_string(in_repository(list)).unwrap();
        for page in pages() {
            let name = page.file_name().unwrap().to_str().unwrap();
            assert!(text.contains(name), "{list} does not list {name}");
        }
    }
}
