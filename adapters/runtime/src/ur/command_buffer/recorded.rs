//! The commands of a command buffer, which own all that they refer to.

use crate::ur::arguments::{Held, lend};
use crate::ur::hardware::Device;
use crate::ur::kernel::Kernel;
use crate::ur::launch::Grid;
use crate::ur::transfer::Transfer;
use offtrace_hal::{Command, Node, Result};
use std::sync::Arc;

/// A command, and the positions of the commands that it waits for.
pub struct Step {
    pub command: Recorded,
    pub after: Vec<usize>,
}

pub enum Recorded {
    Launch(RecordedLaunch),
    Transfer(Transfer),
    /// A prefetch or advice, which only keeps its place in the order.
    Hint,
}

#[derive(Clone)]
pub struct RecordedLaunch {
    pub kernel: Arc<Kernel>,
    /// The kernels that an update may choose from, the first one too.
    pub choices: Vec<Arc<Kernel>>,
    pub grid: Grid,
    pub arguments: Vec<(u32, Held<'static>)>,
}

/// Lends `steps` to `work` as an adapter's nodes.
pub fn with_nodes<T>(steps: &[Step], device: &Device, work: impl FnOnce(&[Node]) -> Result<T>) -> Result<T> {
    let arguments = steps.iter().map(|step| match &step.command {
        Recorded::Launch(launch) => lend(&launch.arguments),
        Recorded::Transfer(_) | Recorded::Hint => lend(&[]),
    });
    let arguments: Vec<_> = arguments.collect();
    let mut nodes = Vec::with_capacity(steps.len());
    for (Step { command, after }, arguments) in steps.iter().zip(&arguments) {
        let command = match command {
            Recorded::Launch(launch) => launch.grid.command(device, &launch.kernel, arguments)?,
            Recorded::Transfer(transfer) => transfer.command()?,
            Recorded::Hint => Command::Marker,
        };
        nodes.push(Node { command, after });
    }
    work(&nodes)
}
