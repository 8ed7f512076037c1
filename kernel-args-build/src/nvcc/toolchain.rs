//! What every step of one build shares.

use std::hash::Hash;

use super::cache::{Cache, hash};
use super::plan::Plan;
use super::run::{Compiler, UNIT};
use super::target::Targets;
use crate::error::Result;

pub(crate) struct Toolchain {
    pub compiler: Compiler,
    pub targets: Targets,
    pub cache: Cache,
    pub plan: Plan,
    pub is_relocatable: bool,
    identity: u64,
}

impl Toolchain {
    /// The code is relocatable if the build `has_links`, or if a flag says so.
    pub fn new(
        compiler: Compiler,
        targets: Targets,
        cache: Cache,
        has_links: bool,
    ) -> Result<Self> {
        let folder = cache.scratch()?;
        let dry_run = |extension: &str, mut arguments: Vec<String>| {
            arguments.push("--dryrun".to_owned());
            let file = format!("{UNIT}.{extension}");
            compiler.run(folder.path(), &[(&file, &[])], &arguments)?.checked()
        };
        let mut text = dry_run("cu", targets.arguments())?;
        let is_relocatable = has_links || text.contains("-D__CUDACC_RDC__");
        if is_relocatable {
            text += &dry_run("fatbin", targets.link_arguments())?;
        }
        let plan = Plan::read(&text, &compiler)?;
        let identity = hash((compiler.identity(), plan.identity(), targets.extension()));
        Ok(Self { compiler, targets, cache, plan, is_relocatable, identity })
    }

    /// Changes whenever the same preprocessed text could give other output.
    pub fn identity(&self) -> impl Hash {
        (self.identity, self.is_relocatable)
    }
}
