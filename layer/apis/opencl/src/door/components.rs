//! Records which loader and drivers the process used, for bug reports.

use crate::query::{OpenCl, Subject};
use offtrace_api::{Handle, Word, cl};
use offtrace_core::{Driver, Process, library, lifecycle};
use parking_lot::Mutex;

static RECORDED: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

/// Records the library that holds `address`. A loader's version is in its file's name.
pub fn loader_found(process: &Process, address: usize) {
    if let Some(file) = library::canonical_path_of(address) {
        let file = file.to_string_lossy();
        process.output.record(
            "OpenCL loader",
            &file,
            file.rsplit_once(".so.").map_or("", |(_, version)| version),
        );
    }
}

/// Records the devices of a new context that are new to this process.
pub fn context_made(driver: &'static Driver, context: Word) {
    let Some(process) = lifecycle::process() else { return };
    let (driver, context) = (OpenCl(driver), Subject::Context(Handle(context as usize)));
    for device in driver.list::<Handle>(context, cl::CL_CONTEXT_DEVICES).unwrap_or_default() {
        if is_new(device) {
            let [name, version] = [cl::CL_DEVICE_NAME, cl::CL_DRIVER_VERSION]
                .map(|what| driver.text(Subject::Device(device), what).unwrap_or_default());
            process.output.record("OpenCL device", &name, &version);
            lifecycle::exit_before_driver();
        }
    }
}

fn is_new(device: Handle) -> bool {
    let mut recorded = RECORDED.lock();
    let new = !recorded.contains(&device);
    recorded.extend(new.then_some(device));
    new
}
