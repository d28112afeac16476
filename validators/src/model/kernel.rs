//! Kernel objects whose arguments several threads set: `shared-kernel`.
//!
//! The program's mutexes are invisible, so only an interleaving that has happened is a finding: one thread
//! sets an argument, a second thread replaces the argument, and the first thread launches.

use super::object::{ArgumentSetting, Arguments, Replaced};
use super::{Cx, Fault, Group, Object};
use offtrace_core::Rule;

/// No kernel has more arguments than this; a greater index is left to the API's own checks.
const MAX_ARGUMENTS: usize = 4096;
const MAX_LOST: usize = 64;

impl Cx<'_> {
    /// The call sets argument `index` of `kernel`. `value` is the argument, or a hash of the argument.
    pub fn set_argument(&self, kernel: &Object, index: usize, value: u64) {
        if !self.checks(Group::Order) || index >= MAX_ARGUMENTS || self.is_beneath() {
            return;
        }
        let thread = self.call.thread_id();
        let mut arguments = kernel.arguments.lock();
        let Arguments { current, lost } = &mut **arguments.get_or_insert_default();
        if current.len() <= index {
            current.resize(index + 1, ArgumentSetting::default());
        }
        lost.retain(|lost| (lost.index, lost.setting.thread) != (index, thread));
        let setting = std::mem::replace(&mut current[index], ArgumentSetting { thread, value });
        if ![0, thread].contains(&setting.thread) && lost.len() < MAX_LOST {
            lost.push(Replaced { index, setting, by: self.origin() });
        }
    }

    /// The call launches `kernel` with the arguments that were set on it.
    pub fn launch(&self, kernel: &Object) {
        let thread = self.call.thread_id();
        let mut arguments = kernel.arguments.lock();
        let Some(Arguments { current, lost }) = arguments.as_deref_mut() else { return };
        for setting in current.iter_mut().filter(|setting| setting.thread == thread) {
            setting.thread = 0;
        }
        let own = lost.extract_if(.., |lost| lost.setting.thread == thread);
        let replaced = own.filter(|lost| current[lost.index].value != lost.setting.value).last();
        drop(arguments);
        if let Some(Replaced { index, by, .. }) = replaced {
            let message = format!(
                "launches {kernel} after thread {} replaced argument {index}, which this thread had set",
                by.thread
            );
            self.report(
                Fault::warning(Rule::SharedKernel, message)
                    .help("give each thread its own kernel object, or hold a lock from setting to launching")
                    .related("the other thread's argument", by),
            );
        }
    }
}
