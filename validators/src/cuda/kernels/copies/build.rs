//! Makes a kernel's checked copy, and loads it.

use super::Reason;
use crate::cuda::driver;
use crate::cuda::kernels::images;
use crate::model::Cx;
use offtrace_api::{Handle, Status, cuda};
use offtrace_api_cuda::query::{Cuda, Launchable};
use offtrace_core::site::demangle;
use offtrace_kernels::{Checked, Unchecked, ptx};
use std::sync::Arc;

const NO_PTX: &str = "it has no PTX for its architecture; nvcc embeds that with `-arch=sm_90` (not `-arch=native`) or \
                      `-lineinfo`, PyTorch with `TORCH_CUDA_ARCH_LIST=9.0+PTX`, CuPy with `CUPY_COMPILE_WITH_PTX=1`";
const HIDDEN_VARIABLE: &str = "it uses a variable whose address the driver doesn't tell";

/// A block's registers, and a thread's, on every device.
const BLOCK_REGISTERS: u32 = 64 << 10;
const THREAD_REGISTERS: u32 = 255;

/// A constant variable of the copy, and the original's.
pub struct Mirror {
    pub copy: u64,
    pub original: u64,
    pub size: usize,
}

/// A checked copy in one context.
pub struct Loaded {
    pub checked: Arc<Checked>,
    pub module: Handle,
    pub function: Handle,
    /// The program's kernel, as a function of that context.
    pub original: Handle,
    /// The largest block that both can have.
    pub most_threads: u64,
    /// The addresses of [`Checked::borrowed`].
    pub borrowed: Vec<u64>,
    pub mirrors: Vec<Mirror>,
}

/// The reason for a call of ours that has failed.
pub fn refused(what: &'static str) -> impl Fn(Status) -> Reason {
    move |status| format!("{what}: {}", status.name(offtrace_api::Api::Cuda)).into()
}

/// The program's kernel as a function of the current context.
pub fn function_of(cx: &Cx, kernel: Launchable) -> Result<Handle, Reason> {
    match kernel {
        Launchable::Function(function) => Ok(function),
        Launchable::Kernel(kernel) => driver(cx).function_of(kernel).map_err(refused("it can't be loaded")),
    }
}

pub fn attribute(driver: Cuda, function: Handle, which: u32) -> Result<i32, Reason> {
    driver
        .kernel_attribute(Launchable::Function(function), which)
        .map_err(refused("its attributes are unknown"))
}

/// The copy of `original`, a function that was loaded with `owner`.
pub fn rewrite(cx: &Cx, original: Handle, owner: Option<Handle>, symbol: &str) -> Result<Checked, Reason> {
    let architecture = attribute(driver(cx), original, cuda::CU_FUNC_ATTRIBUTE_PTX_VERSION)?;
    let texts = images::texts(cx, owner.ok_or(NO_PTX)?, architecture as u32);
    let rewrite = || {
        let mut copies = texts.iter().map(|text| ptx::rewrite(text, symbol, cx.kernel_options()));
        let found = copies.find(|copy| !matches!(copy, Err(Unchecked::Missing)));
        found.ok_or(NO_PTX)?.map_err(|why| why.to_string())
    };
    let inputs = Vec::from_iter(texts.iter().map(String::as_bytes).chain([symbol.as_bytes(), b"ptx"]));
    let mut checked = cx.cached_copy(&inputs, rewrite)?;
    // The symbol of a function's variable has the function's whole declaration.
    for variable in &mut checked.variables {
        variable.name = demangle(&variable.name).rsplit("::").next().unwrap_or_default().to_owned();
    }
    Ok(checked)
}

/// Loads `checked` into the current context, which must be idle.
pub fn load(driver: Cuda, original: Handle, symbol: &str, mut checked: Checked) -> Result<Loaded, Reason> {
    let threads = attribute(driver, original, cuda::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32;
    // A thread gets registers in eights. With this limit the copy can have every block that the original can.
    let registers = (BLOCK_REGISTERS / threads.max(1).next_multiple_of(128) / 8 * 8).min(THREAD_REGISTERS);
    let code = std::mem::take(&mut checked.code);
    let module = driver.load_module(&code, registers);
    let module = module
        .map_err(|(status, log)| format!("{}\n{log}", refused("its checked copy won't build")(status)))?;
    connect(driver, original, module, symbol, checked, threads).map_err(|reason| {
        match driver.unload_module(module).map_err(refused("its checked copy can't be unloaded")) {
            Ok(()) => reason,
            Err(more) => format!("{reason}\n{more}").into(),
        }
    })
}

/// Finds the copy's kernel in `module`, and the variables of the program's own module that it needs.
fn connect(
    driver: Cuda,
    original: Handle,
    module: Handle,
    symbol: &str,
    checked: Checked,
    threads: u32,
) -> Result<Loaded, Reason> {
    let function = driver.function(module, symbol).map_err(refused("its checked copy won't build"))?;
    let own_threads = attribute(driver, function, cuda::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32;
    let of_program = |name: &str| driver.variable(driver.module_of(original)?, name);
    let borrow = |name: &String| Ok(of_program(name).map_err(refused(HIDDEN_VARIABLE))?.0);
    let borrowed = checked.borrowed.iter().map(borrow).collect::<Result<_, Reason>>()?;
    let mut mirrors = Vec::new();
    for variable in &checked.mirrored {
        match (of_program(&variable.name), driver.variable(module, &variable.name)) {
            (Ok((original, size)), Ok((copy, own_size))) => {
                mirrors.push(Mirror { copy, original, size: size.min(own_size) });
            }
            (Err(cuda::CUDA_ERROR_NOT_FOUND), _) if variable.has_values => {}
            (Err(status), _) | (_, Err(status)) => return Err(refused(HIDDEN_VARIABLE)(status)),
        }
    }
    let most_threads = threads.min(own_threads).into();
    Ok(Loaded { checked: Arc::new(checked), module, function, original, most_threads, borrowed, mirrors })
}
