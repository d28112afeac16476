//! One conformance suite for every adapter. It uses a device only through UR calls, so it runs under
//! the validators, under a sweep, and over an adapter from anywhere.
//!
//! ```
//! use offtrace_runtime::conformance::{CHECKS, Code, Outcome, Suite};
//! use offtrace_runtime::{Runtime, selection::Filters};
//!
//! let adapter = offtrace_mock::Mock::default(); // Any `hal::Adapter`.
//! let device = Runtime::with_adapters(vec![Box::new(adapter)], Filters::default())?.default_device()?;
//! let suite = Suite::new(&device, Code::Closures)?;
//! for check in CHECKS {
//!     assert!(!matches!(suite.run(check), Outcome::Failed(_)), "{}", check.name);
//! }
//! # Ok::<(), offtrace_runtime::Error>(())
//! ```

mod commands;
mod errors;
mod memory;
mod native;
mod programs;
mod queries;
mod support;

pub use support::support_page;

use crate::{Context, Device, Kernel, Kernels, Program, Queue, QueueOptions};
use offtrace_api::FunctionId;
use offtrace_api::ur::id::*;
use offtrace_hal::{Backend, Error};
use once_cell::unsync::OnceCell;
use std::fmt::Debug;

/// The suite's kernels, in the form that a device runs.
#[derive(Clone, Copy, Debug)]
pub enum Code<'a> {
    /// Rust closures, for devices that run the host adapter's binaries.
    Closures,
    /// Source text with the kernels of [`Code::OPENCL_C`], in the backend's language.
    Source(&'a str),
}

impl Code<'_> {
    /// The kernels in OpenCL C.
    pub const OPENCL_C: &'static str = include_str!("kernels.cl");
    /// The kernels in CUDA C++.
    pub const CUDA: &'static str = include_str!("kernels.cu");

    /// The form for one of the built-in backends.
    pub fn of(backend: Backend) -> Code<'static> {
        match backend {
            Backend::OpenCl => Code::Source(Code::OPENCL_C),
            Backend::Cuda => Code::Source(Code::CUDA),
            Backend::Host | Backend::Mock | Backend::Other(_) => Code::Closures,
        }
    }
}

/// One check of the suite.
pub struct Check {
    /// Its name.
    pub name: &'static str,
    /// Whether it misuses the API on purpose, so that the validators will have findings.
    pub provokes: bool,
    /// For an optional feature, the entry points that an adapter without it lacks.
    optional: Option<&'static [FunctionId]>,
    run: fn(&Suite) -> Checked,
}

const fn required(name: &'static str, run: fn(&Suite) -> Checked) -> Check {
    Check { name, provokes: false, optional: None, run }
}

const fn optional(name: &'static str, run: fn(&Suite) -> Checked, functions: &'static [FunctionId]) -> Check {
    Check { optional: Some(functions), ..required(name, run) }
}

const fn provoking(check: Check) -> Check {
    Check { provokes: true, ..check }
}

/// All the checks.
pub static CHECKS: &[Check] = &[
    required("device-queries", queries::device),
    required("object-queries", queries::objects),
    required("atomic-capabilities", queries::atomics),
    optional("timestamps", queries::timestamps, &[urDeviceGetGlobalTimestamps]),
    optional("sub-devices", queries::sub_devices, &[urDevicePartition]),
    required("linear-copies", memory::linear),
    required("pitched-copies", memory::pitched_copies),
    required("pitched-fills", memory::pitched_fills),
    required("odd-patterns", memory::odd_patterns),
    required("empty-extents", memory::empty_extents),
    required("pointer-queries", memory::pointer_queries),
    required("host-access", memory::host_access),
    optional("maps", memory::maps, &[urEnqueueMemBufferMap, urEnqueueMemUnmap]),
    optional("sub-buffers", memory::sub_buffers, &[urMemBufferPartition]),
    optional("images", memory::images, support::IMAGES),
    required("launches", commands::launches),
    required("grids-and-offsets", commands::grids),
    required("local-memory", commands::local_memory),
    required("arguments-set-ahead", commands::arguments_set_ahead),
    required("order", commands::order),
    required("profiling", commands::profiling),
    required("callbacks", commands::callbacks),
    required("threads", commands::threads),
    required("printf", commands::printf),
    optional("binaries", programs::binaries, &[]),
    optional("linking", programs::linking, support::LINKING),
    optional("native-handles", native::round_trips, support::NATIVE),
    provoking(required("bad-handles", errors::handles)),
    provoking(required("bad-sizes", errors::sizes)),
    provoking(optional("bad-source", errors::source, &[urProgramCreateWithIL])),
    provoking(optional("register-limit", errors::registers, &[])),
];

/// How a check ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// All was as it should be.
    Passed,
    /// The adapter said that it lacks an optional feature.
    Unsupported(String),
    /// A call failed, or gave a wrong result.
    Failed(String),
}

enum Failure {
    Call(Error),
    Wrong(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Call(error)
    }
}

type Checked<T = ()> = Result<T, Failure>;

fn expect<T: PartialEq + Debug>(what: &str, found: T, wanted: T) -> Checked {
    if found == wanted {
        Ok(())
    } else {
        Err(Failure::Wrong(format!("{what}: found {found:?}, wanted {wanted:?}")))
    }
}

/// The suite on one device.
pub struct Suite<'a> {
    code: Code<'a>,
    program: OnceCell<Program>,
    /// In order.
    queue: Queue,
    context: Context,
}

impl<'a> Suite<'a> {
    /// Makes the context that the checks share.
    pub fn new(device: &Device, code: Code<'a>) -> crate::Result<Suite<'a>> {
        let context = Context::new(device)?;
        Ok(Suite { code, program: OnceCell::new(), queue: context.queue(QueueOptions::default())?, context })
    }

    /// Runs one check.
    pub fn run(&self, check: &Check) -> Outcome {
        match (check.run)(self) {
            Ok(()) => Outcome::Passed,
            Err(Failure::Call(error)) if error.is_unsupported() && check.optional.is_some() => {
                Outcome::Unsupported(error.to_string())
            }
            Err(Failure::Call(error)) => Outcome::Failed(error.to_string()),
            Err(Failure::Wrong(what)) => Outcome::Failed(what),
        }
    }

    fn device(&self) -> &Device {
        self.context.device()
    }

    fn source(&self) -> Checked<&str> {
        let Code::Source(source) = self.code else { return Err(Error::unsupported("source text").into()) };
        Ok(source)
    }

    fn program(&self) -> crate::Result<&Program> {
        self.program.get_or_try_init(|| match self.code {
            Code::Closures => self.context.host_program(closures()),
            // SAFETY: the checks give these kernels memory of the size of their grids.
            Code::Source(source) => unsafe { self.context.program(source, "") },
        })
    }

    fn kernel(&self, name: &str) -> crate::Result<Kernel> {
        self.program()?.kernel(name)
    }
}

fn closures() -> Kernels {
    Kernels::new()
        .with("axpy", |item| {
            let (i, x, y) = (item.id()[0], item.memory::<f32>(1), item.memory::<f32>(2));
            y.set(i, y.get(i) + item.value::<f32>(0) * x.get(i));
        })
        .with("ids", |item| {
            let ([x, y, z], width, height) =
                (item.id().map(|id| id as u32), item.value::<u32>(1), item.value::<u32>(2));
            item.memory(0).set(((z * height + y) * width + x) as usize, 1 + x + 100 * y + 10000 * z);
        })
        .with("through_local", |item| {
            let (i, group, scratch) = (item.id()[0], item.group_size()[0], item.memory::<u32>(1));
            scratch.set(i % group, 3 * i as u32);
            item.memory(0).set(i, scratch.get(i % group) + group as u32);
        })
        .with("greet", |item| println!("printf from a kernel: {}", item.value::<u32>(0)))
}
