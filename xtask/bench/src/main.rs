//! The benchmarks: each figure as a ratio, beside the peers that are installed.
//! Arguments choose groups by name; with none, all run.

mod clients;
mod day;
mod export;
mod floor;
mod kernels;
mod opencl;
mod order;
mod report;
mod sycl;
mod table;

use table::Table;

type Group = (&'static str, fn(&mut Table));

const GROUPS: &[Group] = &[
    ("opencl", opencl::measure),
    ("order", order::measure),
    ("sycl", sycl::measure),
    ("clients", clients::measure),
    ("kernels", kernels::measure),
    ("export", export::measure),
    ("report", report::measure),
    ("day", day::measure),
];

fn main() -> std::process::ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|name| !GROUPS.iter().any(|(known, _)| known == name)) {
        let hint = offtrace_core::message::suggestion(unknown, GROUPS.iter().map(|(name, _)| *name));
        eprintln!("no group of benchmarks is called `{unknown}`{hint}");
        return std::process::ExitCode::FAILURE;
    }
    let mut table = Table::start();
    for (_, measure) in
        GROUPS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name))
    {
        measure(&mut table);
    }
    std::process::ExitCode::SUCCESS
}
