//! The scope of a sequence that is drawn. It stands before the recorder, so that other sequences
//! pay nothing for a call.

use super::recorder::Recorder;
use crate::Result;
use crate::call::Call;
use crate::call::scope::{Otherwise, Scope, Went, Why};
use crate::driver::UserStream;
use crate::memory::{Region, Reuse};
use crate::sequence::picture::{Node, Picture};

pub(crate) struct Drawing<'r>(&'r Recorder);

impl<'r> Drawing<'r> {
    /// Starts a new picture.
    pub fn begin(recorder: &'r Recorder) -> Self {
        recorder.state().picture = Some(Picture::default());
        Self(recorder)
    }
}

impl Scope for Drawing<'_> {
    fn take(&self, call: &mut Call<'_>, on: &UserStream<'_>, otherwise: Otherwise) -> Result<Went> {
        let (node, went) = (Node::of(call), self.0.take(call, on, otherwise)?);
        let mut state = self.0.state();
        let is_queued = state.is_empty();
        if let Some(picture) = &mut state.picture {
            picture.add(call, node, went, is_queued);
        }
        Ok(went)
    }

    fn lend(&self, region: Region<'_>, writes: bool, why: Why) -> bool {
        self.0.lend(region, writes, why)
    }

    fn flush(&self, why: Why) -> Result<()> {
        self.0.flush(why)
    }

    fn reuse(&self) -> Reuse {
        self.0.reuse()
    }
}
