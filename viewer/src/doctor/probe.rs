//! The little program that `doctor` runs behind the doors: it starts one API as any client would.

use anyhow::{Context, Result};
use libloading::Library;
use offtrace_api::{Api, Args as _, Handle, Ptr, Status, cl, cuda, ur};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    api: String,
    library: PathBuf,
}

pub fn run(Args { api, library }: Args) -> Result<ExitCode> {
    let api = Api::ALL.into_iter().find(|known| known.name() == api).context("no such API")?;
    let mut count = 0u32;
    // SAFETY: the library is a loader or driver of `api` and stays loaded; `count` outlives the calls.
    let (status, things) = unsafe {
        let library = Box::leak(Box::new(Library::new(library)?));
        let found = Ptr::new(&raw mut count);
        let find = |name: &str| library.get::<usize>(name.as_bytes()).map(|address| *address);
        match api {
            Api::OpenCl => {
                let args =
                    cl::clGetPlatformIDs { num_entries: 0, platforms: Ptr::NULL, num_platforms: found };
                (args.call_at(find("clGetPlatformIDs")?), "platform(s)")
            }
            Api::Ur => {
                let started = ur::urLoaderInit { device_flags: 0, hLoaderConfig: Handle::NULL }
                    .call_at(find("urLoaderInit")?);
                let (args, address) = (
                    ur::urAdapterGet { NumEntries: 0, phAdapters: Ptr::NULL, pNumAdapters: found },
                    find("urAdapterGet")?,
                );
                (then(started, || args.call_at(address)), "adapter(s)")
            }
            Api::Cuda => {
                let started = cuda::cuInit { Flags: 0 }.call_at(find("cuInit")?);
                let (args, address) =
                    (cuda::cuDeviceGetCount { count: found.cast() }, find("cuDeviceGetCount")?);
                (then(started, || args.call_at(address)), "device(s)")
            }
        }
    };
    match status {
        Status::SUCCESS => println!("it has {count} {things}"),
        failure => println!("it has no {things}: {}", failure.name(api)),
    }
    Ok(ExitCode::SUCCESS)
}

fn then(first: Status, second: impl FnOnce() -> Status) -> Status {
    if first.is_success() { second() } else { first }
}
