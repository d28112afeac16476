//! Graphs: commands that are recorded once and launched many times.

use crate::{Command, Error, Launch, Object, Result};

/// One command of a graph.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    /// A launch, a copy, a fill or a marker.
    pub command: Command<'a>,
    /// The positions of the earlier nodes that it waits for, in rising order.
    pub after: &'a [usize],
}

/// A graph that is ready to run, with [`crate::Work::Graph`]. Its launches run one after the other, on whichever
/// queues. It may be dropped while a launch is pending.
pub trait Graph: Object {
    /// Gives the launch at position `node` another kernel, other sizes or other arguments, for the graph's later
    /// launches. Where this is unsupported, the runtime makes a new graph.
    ///
    /// # Safety
    /// As for [`crate::Context::create_graph`].
    unsafe fn update(&self, _node: usize, _launch: &Launch) -> Result<()> {
        Err(Error::unsupported("updates of a graph"))
    }
}
