//! A build script regenerates its bindings on an upgrade, which must not break the program.

mod nvcc {
    use std::fs;
    use std::path::Path;

    use crate::items;
    use crate::project::{Project, ROOT, assert_has, fail, succeed};

    #[test]
    #[ignore = "needs nvcc"]
    fn a_program_for_the_first_release_runs_on_regenerated_bindings() {
        let project = Project::new("upgrade");
        project.manifest(true);
        let released = |file| fs::read(Path::new(ROOT).join("tests/released/0.1.0").join(file));
        project.write("upgrade.cu", released("upgrade.cu").unwrap());
        project.write("src/program.rs", released("upgrade_program.rs").unwrap());
        project.write(
            "build.rs",
            r#"use kernel_args_build::{Build, Error, Format};
            fn main() -> Result<(), Error> {
                let mut build = Build::new();
                build.file("upgrade.cu").arch("compute_90").format(Format::Ptx);
                build.flag("--extended-lambda").compile()
            }"#,
        );
        let with_main = |body: &str| {
            let main = format!(
                r#"#![allow(deprecated)]
                mod upgrade {{ include!(concat!(env!("OUT_DIR"), "/upgrade.rs")); }}
                include!("program.rs");
                fn main() {{ {body} }}"#
            );
            project.write("src/main.rs", main);
            project.cargo("run")
        };
        // What the program does not implement, the bindings do.
        succeed(&mut with_main("run(); assert_eq!(Inner::default().n, 0);"));

        let load = "run(); let _ = |runtime| Kernels::load(runtime);";
        assert_has(&fail(&mut with_main(load)), &["cannot be loaded: it needs `twice(float)`"]);

        project.write("src/program.rs", "");
        succeed(&mut with_main("assert_eq!(upgrade::Params::default().scale, 0.0);"));
    }

    #[test]
    #[ignore = "needs nvcc"]
    fn every_item_and_field_of_the_first_release_is_still_generated() {
        let project = Project::new("same-items");
        let folder = Path::new(ROOT).join("tests/released/0.1.0");
        let mut build = project.build();
        build.nvcc(support::tool("NVCC")).file(folder.join("kernels.cu"));
        build.archs(["sm_80", "sm_90", "compute_80"]).compile().unwrap();
        let released = fs::read_to_string(folder.join("built.rs")).unwrap();
        items::assert_kept(&released, &project.read("src/kernels.rs"));
    }
}
