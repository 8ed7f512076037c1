//! Keeps PTX until it is asked about, and then the answers.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::body::{Body, Line, Unreadable};
use super::compile::Program;
use super::effects::Effects;
use super::read::{self, Outline};

/// The PTX of one module. Clones share it.
#[derive(Clone)]
pub(crate) struct Text(Arc<Module>);

struct Module {
    text: Box<[u8]>,
    outline: OnceLock<Outline>,
    counts_clusters: OnceLock<bool>,
}

impl Text {
    pub fn new(text: &[u8]) -> Self {
        let (outline, counts_clusters) = Default::default();
        Self(Arc::new(Module { text: text.into(), outline, counts_clusters }))
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of PTX", self.0.text.len())
    }
}

/// One kernel in PTX. It borrows nothing from its image.
pub(crate) struct Kernel {
    text: Text,
    symbol: Arc<str>,
    effects: OnceLock<Option<Effects>>,
    program: OnceLock<Result<Program, Unreadable>>,
}

impl Kernel {
    pub fn new(text: Text, symbol: Arc<str>) -> Self {
        Self { text, symbol, effects: OnceLock::new(), program: OnceLock::new() }
    }

    /// `None` if the body cannot be read, so that the kernel may do anything.
    pub fn effects(&self) -> Option<&Effects> {
        self.effects.get_or_init(|| Effects::of(&self.body().ok()?)).as_ref()
    }

    /// What a dry run needs, or why there can be none.
    #[inline]
    pub fn program(&self) -> &Result<Program, Unreadable> {
        self.program.get_or_init(|| {
            let body = self.body()?;
            Program::of(&body, self.effects.get_or_init(|| Effects::of(&body)).as_ref())
        })
    }

    /// Whether any code of its module reads the grid's count of clusters.
    #[inline]
    pub fn counts_clusters(&self) -> bool {
        let Module { text, counts_clusters, .. } = &*self.text.0;
        let is_count = |register: &[u8]| register.starts_with(b"nclusterid");
        *counts_clusters.get_or_init(|| text.split(|&byte| byte == b'%').any(is_count))
    }

    /// Such as `saxpy.cu:3`.
    pub fn source(&self, (file, line): Line) -> Option<String> {
        Some(format!("{}:{line}", self.text.0.outline.get()?.files.get(&file)?))
    }

    fn body(&self) -> Result<Body<'_>, Unreadable> {
        let Module { text, outline, .. } = &*self.text.0;
        read::body(text, outline.get_or_init(|| Outline::of(text)), self.symbol.as_bytes())
    }
}
