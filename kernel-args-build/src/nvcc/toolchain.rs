//! What every step of one build shares.

use std::hash::Hash;

use super::cache::{Cache, hash};
use super::host::HostPlan;
use super::plan::Plan;
use super::run::Compiler;
use super::target::Targets;
use crate::error::Result;

pub(crate) struct Toolchain {
    pub compiler: Compiler,
    pub targets: Targets,
    pub cache: Cache,
    pub plan: Plan,
    /// If the build compiles host code.
    pub host: Option<HostPlan>,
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
        has_host_code: bool,
    ) -> Result<Self> {
        let folder = cache.scratch()?;
        let dry_run = |extension, arguments| compiler.dry_run(folder.path(), extension, arguments);
        let mut text = dry_run("cu", targets.arguments())?;
        let is_relocatable = has_links || text.contains("-D__CUDACC_RDC__");
        if is_relocatable {
            text += &dry_run("fatbin", targets.link_arguments())?;
        }
        let host = has_host_code
            .then(|| HostPlan::new(&compiler, &targets, is_relocatable, folder.path()));
        let host = host.transpose()?;
        text.extend(host.iter().map(|host| &*host.text));
        let plan = Plan::read(&text, &compiler)?;
        let identity = hash((compiler.identity(), plan.identity(), targets.extension()));
        Ok(Self { compiler, targets, cache, plan, host, is_relocatable, identity })
    }

    /// Changes whenever the same preprocessed text could give other output.
    pub fn identity(&self) -> impl Hash {
        (self.identity, self.is_relocatable)
    }
}
