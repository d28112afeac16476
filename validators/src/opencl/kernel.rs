//! Making kernels, and what their objects carry.

use super::build::Program;
use super::check::*;
use super::classes::{KERNEL, PROGRAM};
use super::program::report_failed_build;
use super::signature::Signature;
use crate::model::{Cx, Fault, New, Obj};
use offtrace_api::{Handle, cl};
use offtrace_api_opencl::query::{Setting, Subject};
use offtrace_core::sync::BriefMutex;
use offtrace_core::{Rule, Severity, message};
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What is known of a kernel object.
pub struct Kernel {
    pub program: Option<Obj>,
    pub signature: Arc<Signature>,
    /// One argument for each parameter. A launch clones the `Arc`, and so reports with no lock held.
    pub arguments: BriefMutex<Arc<[Argument]>>,
    /// Whether the program has said that the kernel reaches allocations besides its arguments.
    pub has_hidden_pointers: AtomicBool,
    /// What the `kernels` layer sets on the kernel's checked copy.
    pub settings: Mutex<Settings>,
}

/// What the program has set on one kernel object.
#[derive(Clone, Default)]
pub struct Settings {
    /// By index; `None` for an argument that is not set, or that was set by a function that we can't repeat.
    pub arguments: Vec<Option<Setting>>,
    /// The calls of `clSetKernelExecInfo`, by name.
    pub exec_info: Vec<(u32, Vec<u8>)>,
}

/// What a kernel's argument is set to.
#[derive(Clone)]
pub enum Argument {
    Unset,
    /// A struct, a null pointer, or something that we don't follow.
    Other,
    /// The first eight bytes of a value of a built-in type.
    Number(u64),
    /// A pointer into no allocation, which is the host's own memory on a device that takes that.
    Host(u64),
    /// This many bytes of local memory.
    Local(u64),
    /// A memory object or a sampler.
    Object(Obj),
    /// A pointer into an allocation, at this offset.
    Pointer(Obj, u64),
}

impl Argument {
    /// Whether both are the same object, or the same place in one allocation.
    pub fn is(&self, other: &Argument) -> bool {
        match (self, other) {
            (Argument::Object(own), Argument::Object(other)) => Arc::ptr_eq(own, other),
            (Argument::Pointer(own, at), Argument::Pointer(other, offset)) => {
                Arc::ptr_eq(own, other) && at == offset
            }
            _ => false,
        }
    }
}

pub fn register(rules: &mut Rules) {
    rules.on(create_kernel);
    rules.on(create_all);
    rules.on(|cx, args: cl::clCloneKernel| {
        let original = lookup(cx, args.source_kernel, &KERNEL)?;
        if let (Some(kernel), true) = (original.as_ref().and_then(|own| own.data::<Kernel>()), cx.succeeds())
        {
            let arguments = BriefMutex::new(kernel.arguments.lock().clone());
            let has_hidden_pointers = kernel.has_hidden_pointers.load(Ordering::Relaxed).into();
            let copy = Kernel {
                program: kernel.program.clone(),
                signature: kernel.signature.clone(),
                arguments,
                has_hidden_pointers,
                settings: Mutex::new(kernel.settings.lock().clone()),
            };
            cx.create(New::object(&KERNEL, cx.forward().handle()).holds(kernel.program.as_ref()).data(copy));
        }
        Ok(())
    });
}

fn create_kernel(cx: &Cx, args: cl::clCreateKernel) -> Step {
    let program = lookup(cx, args.program, &PROGRAM)?;
    required("kernel_name", args.kernel_name)?;
    let name = args.kernel_name.text().unwrap_or_default();
    if cx.succeeds() {
        create(cx, cx.forward().handle(), &name, &program);
    }
    let (Some(program), cl::CL_INVALID_KERNEL_NAME) = (&program, cx.forward().status) else {
        return explain_unbuilt(cx, &program);
    };
    let names =
        driver(cx).text(Subject::Program(args.program), cl::CL_PROGRAM_KERNEL_NAMES).unwrap_or_default();
    let nearest = message::suggestion(&name, names.split(';').filter(|name| !name.is_empty()));
    // A program may look for a kernel that only some builds have. A name with a leading underscore is
    // reserved in C, and comes from a binding that tries every unknown attribute as a kernel.
    let severity = if name.starts_with('_') { Severity::Note } else { Severity::Warning };
    let fault = Fault::new(Rule::CallFailed, severity, format!("{program} has no kernel `{name}`{nearest}"));
    Err(fault
        .help("pass the name of a function that is declared `kernel`")
        .related("made", program.origin)
        .into())
}

fn create_all(cx: &Cx, args: cl::clCreateKernelsInProgram) -> Step {
    let program = lookup(cx, args.program, &PROGRAM)?;
    let count =
        driver(cx).value::<usize>(Subject::Program(args.program), cl::CL_PROGRAM_NUM_KERNELS).unwrap_or(0);
    if !args.kernels.is_null() && (args.num_kernels as usize) < count {
        let message = format!("num_kernels is {}, but the program has {count}", args.num_kernels);
        return Err(invalid(message, "ask for the number of kernels first"));
    }
    if !cx.succeeds() {
        return explain_unbuilt(cx, &program);
    }
    for kernel in args.kernels.iter(count) {
        let name = driver(cx).text(Subject::Kernel(kernel), cl::CL_KERNEL_FUNCTION_NAME).unwrap_or_default();
        create(cx, kernel, &name, &program);
    }
    Ok(())
}

fn create(cx: &Cx, handle: Handle, name: &str, program: &Option<Obj>) {
    let data = Program::of(program.as_ref());
    let known = data.and_then(|data| data.build.lock().signatures.get(name).cloned());
    let signature = known.unwrap_or_else(|| {
        let source = data.map(|data| data.build.lock().source.clone()).unwrap_or_default();
        let signature = Arc::new(Signature::new(cx, handle, cx.kernel_name(name), program.as_ref(), &source));
        data.map(|data| data.build.lock().signatures.insert(signature.name, signature.clone()));
        signature
    });
    let arguments = BriefMutex::new(signature.parameters.iter().map(|_| Argument::Unset).collect());
    let kernel = Kernel {
        program: program.clone(),
        signature,
        arguments,
        has_hidden_pointers: false.into(),
        settings: Mutex::default(),
    };
    let content = FxBuildHasher.hash_one((name, data.map(|data| data.build.lock().fingerprint))) as u32;
    cx.create(New::object(&KERNEL, handle).holds(program.as_ref()).content(content).data(kernel));
    cx.got_past_builds();
}

fn explain_unbuilt(cx: &Cx, program: &Option<Obj>) -> Step {
    let (Some(program), status @ cl::CL_INVALID_PROGRAM_EXECUTABLE) = (program, cx.forward().status) else {
        return Ok(());
    };
    if report_failed_build(cx, Some(program), status, "") {
        cx.used_failed_build(program);
        // The `build-failed` finding already describes the fault.
        let fault = Fault::new(Rule::CallFailed, Severity::Note, format!("{program} has failed to build"));
        return if cx.call.is_explained() {
            Ok(())
        } else {
            Err(fault.help("check the status of the build").into())
        };
    }
    let fault = Fault::error(Rule::CallFailed, format!("{program} has not been built"));
    Err(fault.help("call clBuildProgram first").related("made", program.origin).into())
}
