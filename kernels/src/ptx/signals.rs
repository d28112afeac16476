//! Which kernels may talk to the host while they run.

use super::access::Access;
use super::syntax::{self, Instruction, Statement};
use std::collections::{HashMap, HashSet};

/// Stands for every function that is called through a pointer.
const ANY_FUNCTION: &str = "";

/// Whether `instruction` has the host in its scope: a fence or an access of system scope, or a volatile access.
pub(super) fn reaches_host(instruction: &Instruction) -> bool {
    instruction.has("sys")
        || instruction.has("volatile") && Access::of(instruction).is_some_and(|it| it.is_global())
}

/// The kernels of one PTX text that have an instruction with the host in its scope, or that call a function with one.
pub fn signalling_kernels(text: &str) -> Vec<String> {
    if !text.contains(".sys") && !text.contains(".volatile") {
        return Vec::new();
    }
    let text = syntax::without_comments(text);
    let Ok(module) = syntax::parse(&text) else { return Vec::new() };
    let (mut callers, mut waiting) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for function in module.functions.values() {
        let statements = function.statements().unwrap_or_default();
        for instruction in statements.iter().filter_map(Statement::instruction) {
            waiting.extend(reaches_host(instruction).then_some(function.name));
            if let Some((name, _)) = instruction.callee() {
                let callee = if module.has_function(name) { name } else { ANY_FUNCTION };
                callers.entry(callee).or_default().push(function.name);
            }
        }
        if !function.is_kernel {
            callers.entry(function.name).or_default().push(ANY_FUNCTION);
        }
    }
    let mut signalling = HashSet::new();
    while let Some(name) = waiting.pop() {
        signalling.insert(name);
        waiting.extend(callers.remove(name).unwrap_or_default());
    }
    let kernels = module.functions.values().filter(|own| own.is_kernel && signalling.contains(own.name));
    kernels.map(|kernel| kernel.name.into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a kernel with `body` signals, in a module whose function `inner` has a fence.
    fn signals(body: &str) -> bool {
        let text = format!(
            ".extern .func vprintf();\n.func inner() {{ membar.sys; call outer; }}\n.func outer() {{ call inner; }}\n\
             .func quiet() {{ call quiet; }}\n.entry k() {{ {body} }}"
        );
        signalling_kernels(&text) == ["k"]
    }

    #[test]
    fn the_system_scope_and_volatile_memory_reach_the_host() {
        let bodies = [
            "membar.sys;",
            "fence.sc.sys;",
            "atom.global.sys.add.u32 %r, [%a], 1;",
            "st.release.sys.b32 [%a], 1;",
            "@%p st.volatile.global.u32 [%a], 1;",
            "call outer;",
            "call %a, (), prototype;",
        ];
        assert_eq!(Vec::from_iter(bodies.into_iter().filter(|body| !signals(body))), [""; 0]);
    }

    #[test]
    fn the_devices_own_scopes_do_not() {
        let bodies = [
            "membar.gl;",
            "atom.global.add.u32 %r, [%a], 1;",
            "ld.acquire.gpu.b32 %r, [%a];",
            "st.volatile.shared.u32 [%r], 1;",
            "call quiet; call vprintf;",
            "// membar.sys;\n",
        ];
        assert_eq!(Vec::from_iter(bodies.into_iter().filter(|body| signals(body))), [""; 0]);
    }
}
