//! Switches the stack on, with the layers that `OFFTRACE_LAYERS` names.

use crate::{in_sight, log, plugin};
use offtrace_core::settings::LayerName;
use offtrace_core::{Layer, Process, Settings, apis, lifecycle};
use offtrace_faults::{census, inject, lost};

/// Switches the stack on, unless the settings name no layer.
pub fn switch_on() {
    // This library has its own copy of the hook. Whoever catches a panic prints the one message.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|value| value != "full") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    if !Settings::of_process().layers.0.is_empty() {
        lifecycle::install(Box::new(assemble));
    }
}

fn assemble(process: &'static Process) -> Vec<Box<dyn Layer>> {
    let named = &process.settings.layers;
    // Asking for an injection is asking for its layer, next to the driver.
    let implied =
        Some(&LayerName::Inject).filter(|inject| !named.has(inject) && !process.settings.inject.0.is_empty());
    let has_plugin = named.0.iter().any(|name| matches!(name, LayerName::Plugin(_)));
    let mut layers = Vec::new();
    let mut validating = false;
    for name in named.0.iter().chain(implied) {
        match name {
            LayerName::Trace => layers.extend(offtrace_trace::layer(process, has_plugin)),
            LayerName::Log => layers.extend(log::layer(process)),
            // The checks share one model, so they run together where the first of them is named.
            LayerName::Params
            | LayerName::Lifetime
            | LayerName::Order
            | LayerName::Errors
            | LayerName::Memory
            | LayerName::Kernels => {
                if !std::mem::replace(&mut validating, true) {
                    layers.extend(offtrace_validators::layers(process, &offtrace_apis::rules()));
                    layers.extend(named.has(&LayerName::Errors).then(|| lost::layer(process)));
                }
            }
            LayerName::Inject => {
                layers.extend(census::layer(process).into_iter().chain([inject::layer(process)]))
            }
            LayerName::Plugin(path) => layers.extend(plugin::layer(path, process.settings)),
        }
    }
    layers.extend(offtrace_frameworks::layer(process));
    layers.extend(apis::all().flat_map(|native| native.layers(process)));
    layers.extend(in_sight::layer());
    layers
}
