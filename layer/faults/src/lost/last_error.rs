//! Reads what `urAdapterGetLastError` would tell the program, and whether that is news.

use offtrace_api::{Handle, Ptr, Status, ur};
use offtrace_core::{Call, Driver, Native};
use parking_lot::Mutex;
use std::cell::Cell;
use std::hash::BuildHasher;

thread_local! {
    /// A hash of the messages that this thread's last "adapter specific" status came with.
    static PREVIOUS: Cell<u64> = const { Cell::new(0) };
}

/// The adapters that the program has, by the address of the driver that they came from.
#[derive(Default)]
pub struct LastErrors(Mutex<Vec<(usize, Handle)>>);

/// The adapters' last errors.
pub struct Messages {
    said: Vec<(i32, String)>,
    changed: bool,
}

impl LastErrors {
    #[inline]
    pub fn note_adapters(&self, call: &Call, status: Status) {
        if let Some(args) = call.args::<ur::urAdapterGet>().filter(|_| status.is_success()) {
            let count = args.pNumAdapters.read().map_or(args.NumEntries, |found| found.min(args.NumEntries));
            let mut known = self.0.lock();
            for adapter in args.phAdapters.iter(count as usize).filter(|adapter| !adapter.is_null()) {
                let entry = (std::ptr::from_ref(call.driver()).addr(), adapter);
                if !known.contains(&entry) {
                    known.push(entry);
                }
            }
        }
    }

    pub fn read(&self, driver: &Driver) -> Messages {
        let known = self.0.lock().clone();
        let adapters = known.iter().filter(|(owner, _)| *owner == std::ptr::from_ref(driver).addr());
        let said: Vec<_> = adapters.map(|&(_, adapter)| last_error(driver, adapter)).collect();
        let hash = rustc_hash::FxBuildHasher.hash_one(&said);
        Messages { changed: PREVIOUS.replace(hash) != hash, said }
    }
}

impl Messages {
    /// Whether a message is there, and names the failure or at least is new.
    pub fn is_about(&self, native: &Native) -> bool {
        let fits = |(code, text): &(i32, String)| {
            self.changed || *code == native.code || text.contains(&native.name)
        };
        // With no adapter to ask, there is nothing to hold against it.
        self.said.is_empty() || self.said.iter().any(|said| !said.1.is_empty() && fits(said))
    }
}

fn last_error(driver: &Driver, adapter: Handle) -> (i32, String) {
    let (mut text, mut code) = (Ptr::NULL, 0);
    // SAFETY: the adapter is one that this driver gave out, and both outputs outlive the call.
    unsafe {
        driver.call(ur::urAdapterGetLastError {
            hAdapter: adapter,
            ppMessage: Ptr::new(&raw mut text),
            pError: Ptr::new(&raw mut code),
        });
    }
    (code, text.text().unwrap_or_default().into())
}
