//! The kernel that has crashed on a driver for CPUs, and its launch.

use super::{pending, settle};
use crate::model::{KernelName, Model, Obj};
use offtrace_core::apis::{self, Action};
use offtrace_core::crash::{Code, Crash};
use offtrace_core::finding::Origin;

const MAX_LAUNCHES: usize = 4;

pub struct Kernel {
    /// The name, not demangled.
    pub name: String,
    /// How many places of the crash's stack lie in the kernel or in what it has called.
    pub depth: usize,
    /// The launches that may be the running one, newest first.
    pub launches: Vec<Origin>,
}

impl Kernel {
    /// The kernel that the crashed thread runs, if it runs one.
    pub fn of(crash: &Crash, models: &[&'static Model]) -> Option<Kernel> {
        let mut known = Vec::new();
        for model in models {
            let name = |object: &Obj| (model.conventions.kernel_name)(object);
            known.extend(model.objects.all().iter().filter_map(name));
        }
        let named = |(index, code): (usize, &Code)| {
            let symbol = code.symbol.as_deref()?;
            let in_library = apis::all().find_map(|native| native.kernel_of_symbol(symbol));
            let name =
                in_library.map(String::from).or_else(|| in_run_time_code(code, symbol, &known, models))?;
            Some((index + 1, name))
        };
        let (depth, name) = crash.stack.iter().enumerate().rev().find_map(named)?;
        let mut launches = launches_of(&name, crash, models);
        // A driver's thread can crash before the launching call has returned, and so before the model has the launch.
        while launches.is_empty() && !models.is_empty() && crash.let_threads_run() && settle(crash, models) {
            launches = launches_of(&name, crash, models);
        }
        Some(Kernel { name, depth, launches })
    }
}

/// Interpreters compile code at run time too, so only code that was compiled with a `known` kernel counts. A function
/// that is no kernel belongs to the pending kernel that was compiled with it. Where the heap is damaged and no kernel
/// is known, a kernel is the likeliest culprit.
fn in_run_time_code(
    code: &Code,
    symbol: &str,
    known: &[KernelName],
    models: &[&'static Model],
) -> Option<String> {
    if models.is_empty() {
        return (!code.compiled_with.is_empty()).then(|| symbol.into());
    }
    let is_beside = |name: &str| code.compiled_with.iter().any(|function| function == name);
    let beside = Vec::from_iter(known.iter().filter(|name| is_beside(name)));
    let is_pending = |name: &str| pending(models).iter().any(|command| command.name.as_deref() == Some(name));
    let own = beside.iter().find(|name| name[..] == *symbol);
    own.or_else(|| beside.iter().find(|name| is_pending(name)))
        .or(beside.first())
        .map(|name| name.to_string())
}

fn launches_of(name: &str, crash: &Crash, models: &[&'static Model]) -> Vec<Origin> {
    // A driver may run a small kernel inside its launch.
    let current = crash.call.filter(|call| apis::effect(call.function).action == Action::Launches);
    let pending = pending(models).into_iter().filter(|command| command.name.as_deref() == Some(name));
    let others = pending
        .map(|command| command.origin)
        .filter(|own| current.is_none_or(|call| call.site.id() != own.site.id()));
    current.into_iter().chain(others).take(MAX_LAUNCHES).collect()
}
