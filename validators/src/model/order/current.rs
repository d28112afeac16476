//! The command that is being submitted, as the rules of order see it.

use crate::model::{Obj, Point, Submitted};
use offtrace_api::Handle;

pub(super) struct Current<'a> {
    /// See [`crate::model::Conventions::remedy`].
    pub remedy: fn(&Submitted, &Submitted) -> String,
    pub point: &'a Point,
    pub command: &'a Submitted,
    /// The handle of the command's queue; null for a default one.
    pub queue: Handle,
}

impl Current<'_> {
    /// How to order the command after `other`: in the words of the framework behind either, or behind `memory`.
    pub fn remedy(&self, other: &Submitted, memory: Option<&Obj>) -> String {
        let pool =
            memory.and_then(|memory| Some(memory.block()?.pool)).or(self.command.pool()).or(other.pool());
        pool.and_then(|pool| pool.order_remedy)
            .map_or_else(|| (self.remedy)(other, self.command), String::from)
    }
}
