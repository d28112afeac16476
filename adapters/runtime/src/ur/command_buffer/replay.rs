//! A launch of a command buffer on an adapter that has no graphs.

use offtrace_hal::{Command, Error, Event, Node, Queue, Result, Submission, ur};

/// The event of a launch's start, where its times are wanted, and that of its end.
type Ends = (Option<Box<dyn Event>>, Box<dyn Event>);

/// Submits `nodes`, to run after `wait`.
pub fn submit(queue: &dyn Queue, nodes: &[Node], wait: &[&dyn Event]) -> Result<Ends> {
    let submit = |command, wait: &[&dyn Event], wants_event| {
        // SAFETY: UR's requirements on a command's memory and kernel are the adapter's.
        unsafe { queue.submit(&Submission { command, wait, blocking: false, wants_event }) }
    };
    // An in-order queue needs no event between the nodes, whose order is one that their dependencies allow.
    let is_unordered = queue.flags() & ur::UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
    let is_timed = queue.flags() & ur::UR_QUEUE_FLAG_PROFILING_ENABLE != 0;
    let mut events: Vec<Option<Box<dyn Event>>> = Vec::with_capacity(nodes.len());
    let mut is_leaf = vec![is_unordered; nodes.len()];
    for node in nodes {
        let is_root = if is_unordered { node.after.is_empty() } else { events.is_empty() };
        let earlier = node.after.iter().filter(|_| is_unordered).filter_map(|&at| events[at].as_deref());
        let after: Vec<_> = if is_root { wait.to_vec() } else { earlier.collect() };
        let event = submit(node.command, &after, is_unordered || (is_timed && is_root))?;
        node.after.iter().for_each(|&at| is_leaf[at] = false);
        events.push(event);
    }
    let leaves =
        events.iter().zip(is_leaf).filter_map(|(event, is_leaf)| event.as_deref().filter(|_| is_leaf));
    let leaves: Vec<_> = if nodes.is_empty() { wait.to_vec() } else { leaves.collect() };
    let none = || Error::explained(ur::UR_RESULT_ERROR_UNKNOWN, "the adapter gave no event for a marker");
    let last = submit(Command::Marker, &leaves, true)?.ok_or_else(none)?;
    Ok((events.into_iter().next().flatten().filter(|_| is_timed), last))
}
