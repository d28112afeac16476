//! What the checks share: a context, a queue and kernels on one device, and a way to compare results.

use crate::api::{Context, Device, Kernel, Program, Queue, QueueOptions};
use crate::backends;
use offtrace_hal::{self as hal, Backend, Error};
use offtrace_host::Kernels;
use once_cell::unsync::OnceCell;
use std::fmt::Debug;
use std::io::{Write, stdout};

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
        backends::row(backend).and_then(|row| row.suite_source).map_or(Code::Closures, Code::Source)
    }
}

pub enum Failure {
    Call(Error),
    Wrong(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Call(error)
    }
}

pub type Checked<T = ()> = Result<T, Failure>;

pub fn expect<T: PartialEq + Debug>(what: &str, found: T, wanted: T) -> Checked {
    if found == wanted {
        Ok(())
    } else {
        Err(Failure::Wrong(format!("{what}: found {found:?}, wanted {wanted:?}")))
    }
}

/// The suite on one device.
pub struct Suite<'a> {
    pub(super) code: Code<'a>,
    program: OnceCell<Program>,
    /// An in-order queue.
    pub(super) queue: Queue,
    pub(super) context: Context,
}

impl<'a> Suite<'a> {
    /// Makes the context that the checks share.
    pub fn new(device: &Device, code: Code<'a>) -> hal::Result<Suite<'a>> {
        let context = Context::new(device)?;
        Ok(Suite { code, program: OnceCell::new(), queue: context.queue(QueueOptions::default())?, context })
    }

    pub(super) fn device(&self) -> &Device {
        self.context.device()
    }

    pub(super) fn source(&self) -> Checked<&str> {
        let Code::Source(source) = self.code else { return Err(Error::unsupported("source text").into()) };
        Ok(source)
    }

    pub(super) fn program(&self) -> hal::Result<&Program> {
        self.program.get_or_try_init(|| match self.code {
            Code::Closures => self.context.host_program(closures()),
            // SAFETY: the checks give these kernels memory of the size of their grids.
            Code::Source(source) => unsafe { self.context.program(source, "") },
        })
    }

    pub(super) fn kernel(&self, name: &str) -> hal::Result<Kernel> {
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
        // Like a device's `printf`, and unlike `println!`, this doesn't fail the kernel at a closed pipe.
        .with("greet", |item| _ = writeln!(stdout(), "printf from a kernel: {}", item.value::<u32>(0)))
}
