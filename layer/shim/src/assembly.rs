//! Switches the stack on, with the layers that `OFFTRACE_LAYERS` names.

use crate::{cuda, log};
use offtrace_core::settings::LayerName;
use offtrace_core::{Layer, Process, Settings, lifecycle};
use std::sync::Once;

/// The process's stack; `None` if it is off here. Every door calls this before anything else.
pub fn start() -> Option<&'static Process> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // This library has its own copy of the hook. Whoever catches a panic prints the one message.
        if !std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value == "full") {
            std::panic::set_hook(Box::new(|_| {}));
        }
        if !Settings::of_process().layers.0.is_empty() {
            lifecycle::install(Box::new(assemble));
        }
    });
    lifecycle::process()
}

fn assemble(process: &'static Process) -> Vec<Box<dyn Layer>> {
    let mut layers = Vec::new();
    let mut validating = false;
    for name in &process.settings.layers.0 {
        match name {
            LayerName::Trace => layers.extend(offtrace_journal::layers(process)),
            LayerName::Log => layers.extend(log::layer(process)),
            // The checks share one model, so they run together where the first of them is named.
            LayerName::Params
            | LayerName::Lifetime
            | LayerName::Order
            | LayerName::Errors
            | LayerName::Memory => {
                if !std::mem::replace(&mut validating, true) {
                    layers.extend(offtrace_validators::layers(process));
                }
            }
            LayerName::Inject | LayerName::Plugin(_) => {}
        }
    }
    layers.extend(cuda::layers(process));
    layers
}
