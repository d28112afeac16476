//! Runs the conformance suite, with a line for each check.

use anyhow::Result;
use offtrace_core::message::printable;
use offtrace_runtime::Runtime;
use offtrace_runtime::conformance::{CHECKS, Code, Outcome, Suite};
use std::io::{Write, stdout};
use std::process::ExitCode;

pub fn run(runtime: &Runtime, with_errors: bool) -> Result<ExitCode> {
    // No device is a failure, and this error says why there is none.
    runtime.default_device()?;
    let (mut passed, mut unsupported, mut failed) = (0, 0, 0);
    for device in runtime.devices()? {
        let (name, platform) = (printable(&device.properties().name), printable(&device.platform().name));
        writeln!(stdout(), "{}: {name} ({platform})", device.backend().name())?;
        let suite = Suite::new(&device, Code::of(device.backend()))?;
        for check in CHECKS.iter().filter(|check| with_errors || !check.provokes) {
            let (count, verdict, why) = match suite.run(check) {
                Outcome::Passed => (&mut passed, "ok", String::new()),
                Outcome::Unsupported(why) => (&mut unsupported, "unsupported", format!(": {why}")),
                Outcome::Failed(why) => (&mut failed, "FAILED", format!(": {why}")),
            };
            *count += 1;
            writeln!(stdout(), "  {verdict:<11} {}{}", check.name, printable(&why))?;
        }
    }
    writeln!(stdout(), "{passed} passed, {unsupported} unsupported, {failed} failed")?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
