//! Setting a kernel's arguments.

use super::buffer::lookup_exactly;
use super::check::*;
use super::classes::{BUFFER, IMAGE, KERNEL, SAMPLER};
use super::kernel::{Argument, Kernel};
use super::memory::Memory;
use super::pointer::check_shared;
use super::signature::{Kind, Signature};
use crate::model::{Cx, Fault, Obj, Pointer};
use offtrace_api::{Handle, Ptr, cl};
use offtrace_api_opencl::query::is_like;
use offtrace_core::Rule;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// How many bytes of an argument's value are hashed, to tell the value from one that another thread set.
const MAX_HASHED: usize = 64;

pub fn register(rules: &mut Rules) {
    rules.on(|cx, args: cl::clSetKernelArg| {
        // Each element costs a check that the call still lends it, so whole words are read where there are any.
        let (size, fold) =
            (args.arg_size.min(MAX_HASHED), |hash: u64, part: u64| hash.wrapping_mul(257) ^ part);
        let hash = || match size % size_of::<u64>() {
            0 => args.arg_value.cast().iter(size / size_of::<u64>()).fold(args.arg_size as u64, fold),
            _ => args.arg_value.cast::<u8>().iter(size).map(u64::from).fold(args.arg_size as u64, fold),
        };
        set(cx, args.kernel, args.arg_index, |kernel, signature| {
            Ok((check_value(cx, kernel, signature, args)?, hash()))
        })
    });
    rules.on(|cx, args: cl::clSetKernelArgSVMPointer| {
        check_shared(cx, cx.find(args.kernel).as_ref(), args.arg_value);
        set_pointer(cx, args.kernel, args.arg_index, args.arg_value)
    });
    rules.on(|cx, args: cl::clSetKernelArgMemPointerINTEL| {
        set_pointer(cx, args.kernel, args.arg_index, args.arg_value)
    });
    rules.on(|cx, args: cl::clSetKernelArgSVMPointerARM| {
        set_pointer(cx, args.kernel, args.arg_index, args.arg_value)
    });
    rules.on(|cx, args: cl::clSetKernelArgDevicePointerEXT| {
        set(cx, args.kernel, args.arg_index, |_, _| Ok((Argument::Other, args.arg_value)))
    });
    rules.on(set_exec_info);
    rules.on(|cx, args: cl::clSetKernelExecInfoARM| {
        note_hidden_pointers(cx.find(args.kernel).as_ref());
        Ok(())
    });
}

/// Forwards a call that sets an argument. `check` gives the argument, and a hash of its value.
fn set(
    cx: &Cx,
    kernel: Handle,
    index: u32,
    check: impl FnOnce(&Obj, &Signature) -> Step<(Argument, u64)>,
) -> Step {
    let Some(object) = lookup(cx, kernel, &KERNEL)? else { return Ok(()) };
    let (Some(kernel), index) = (object.data::<Kernel>(), index as usize) else { return Ok(()) };
    let Signature { name, parameters, .. } = &*kernel.signature;
    if index >= parameters.len() {
        let message =
            format!("sets argument {index}, but kernel `{name}` has {} arguments", parameters.len());
        return Err(invalid(message, "arguments count from 0"));
    }
    let ((argument, value), checked) = match check(&object, &kernel.signature) {
        Ok(described) => (described, Ok(())),
        Err(stop) => ((Argument::Other, 0), Err(stop)),
    };
    if !matches!(checked, Err(Stop::Refused(_))) && cx.forward_inline().is_success() {
        let mut arguments = kernel.arguments.lock();
        // Loops set most arguments to what they are.
        if !arguments[index].is(&argument) {
            Arc::make_mut(&mut arguments)[index] = argument;
        }
        drop(arguments);
        cx.set_argument(&object, index, value);
    }
    checked
}

fn check_value(cx: &Cx, kernel: &Obj, signature: &Signature, args: cl::clSetKernelArg) -> Step<Argument> {
    let (index, size, value) = (args.arg_index as usize, args.arg_size, args.arg_value);
    let parameter = &signature.parameters[index];
    let named = || signature.describe(index);
    let wanted = match parameter.kind {
        Kind::Local if !value.is_null() => {
            return Err(invalid(
                format!("arg_value is given for {}, which is local", named()),
                "pass null, and the size to allocate",
            ));
        }
        // OpenCL 3.1 allows a size of 0, so the driver decides.
        Kind::Local if size == 0 && !cx.succeeds() => {
            return nonzero("arg_size", 0).map(|()| Argument::Other);
        }
        Kind::Local => return Ok(Argument::Local(size as u64)),
        Kind::Unknown => return guess(cx, kernel, size, value),
        Kind::Value => parameter.size.unwrap_or(size),
        Kind::Pointer | Kind::Image | Kind::Sampler => size_of::<Handle>(),
    };
    if size != wanted {
        let message = format!(
            "arg_size is {size}, but {} is `{}` and takes {wanted} bytes",
            named(),
            parameter.type_name
        );
        let help = if parameter.kind == Kind::Value {
            "pass a value of the matching cl_* type"
        } else {
            "pass the handle's size and address"
        };
        return Err(invalid(message, help));
    }
    let handle = if parameter.kind == Kind::Value { None } else { value.cast::<Handle>().read() };
    let (class, status) = match (parameter.kind, handle) {
        (Kind::Value, _) if !value.is_null() => {
            let mut bytes = [0; size_of::<u64>()];
            bytes.iter_mut().zip(value.cast().iter(size)).for_each(|(own, byte)| *own = byte);
            return Ok(Argument::Number(u64::from_le_bytes(bytes)));
        }
        (Kind::Pointer, None | Some(Handle::NULL)) => return Ok(Argument::Other),
        (_, None) => {
            return Err(invalid(format!("arg_value is null for {}", named()), "pass the value's address"));
        }
        (Kind::Pointer, _) => (&BUFFER, cl::CL_INVALID_MEM_OBJECT),
        (Kind::Image, _) => (&IMAGE, cl::CL_INVALID_MEM_OBJECT),
        _ => (&SAMPLER, cl::CL_INVALID_SAMPLER),
    };
    let handle = handle.unwrap_or_default();
    let Some(object) = lookup_exactly(cx, handle, class)? else {
        if is_like(handle, kernel.handle) {
            return Ok(Argument::Other);
        }
        let message = format!("{} is given {handle:?}, which is no {}", named(), class.noun());
        let help = "pass the address of the handle; a pointer needs clSetKernelArgSVMPointer";
        return Err(invalid(message, help).refuse(cx, status));
    };
    cx.same_context(Some(kernel), Some(&object));
    if parameter.kind == Kind::Image
        && let Err(stop) = check_image(signature, index, &object)
    {
        // A driver that accepts the image launches with it, so the image is noted as the argument despite
        // the fault.
        settle(cx, stop)?;
    }
    Ok(Argument::Object(object))
}

/// Without the parameter's type, a value that equals a memory object's handle is taken to be that object.
fn guess(cx: &Cx, kernel: &Obj, size: usize, value: Ptr<c_void>) -> Step<Argument> {
    if value.is_null() && size != size_of::<Handle>() {
        return Ok(Argument::Local(size as u64));
    }
    if let Some(number) = (size == size_of::<u32>()).then(|| value.cast::<u32>().read()).flatten() {
        return Ok(Argument::Number(number.into()));
    }
    let handle = (size == size_of::<Handle>()).then(|| value.cast().read()).flatten();
    let object = handle.and_then(|handle| cx.find(handle)).filter(|object| object.size().is_some());
    cx.same_context(Some(kernel), object.as_ref());
    Ok(object.map_or(Argument::Other, Argument::Object))
}

/// An image must have the parameter's type, and flags that allow its access qualifier.
fn check_image(signature: &Signature, index: usize, object: &Obj) -> Step {
    let (parameter, flags) = (&signature.parameters[index], Memory::flags(Some(object)));
    let qualifier = match (parameter.uses.reads, parameter.uses.writes) {
        (true, false) => "read_only",
        (false, true) => "write_only",
        _ => "read_write",
    };
    let forbidding = if parameter.uses.reads { cl::CL_MEM_WRITE_ONLY } else { 0 }
        | if parameter.uses.writes { cl::CL_MEM_READ_ONLY } else { 0 };
    if flags & forbidding != 0 {
        let flag = flags_of("cl_mem_flags", flags & forbidding);
        let fault = Fault::error(
            Rule::AccessFlags,
            format!("{} is {qualifier}, but {object} is {flag}", signature.describe(index)),
        );
        return Err(fault
            .help("make the image with flags that allow the access")
            .related("made", object.origin)
            .into());
    }
    let wanted = match parameter.type_name.as_str() {
        "image1d_t" => cl::CL_MEM_OBJECT_IMAGE1D,
        "image1d_buffer_t" => cl::CL_MEM_OBJECT_IMAGE1D_BUFFER,
        "image1d_array_t" => cl::CL_MEM_OBJECT_IMAGE1D_ARRAY,
        "image2d_t" => cl::CL_MEM_OBJECT_IMAGE2D,
        "image2d_array_t" => cl::CL_MEM_OBJECT_IMAGE2D_ARRAY,
        "image3d_t" => cl::CL_MEM_OBJECT_IMAGE3D,
        _ => return Ok(()),
    };
    match Memory::of(Some(object)).and_then(|memory| memory.image) {
        Some(image) if image.kind != wanted => {
            let kind = name_of("cl_mem_object_type", image.kind);
            let message = format!(
                "{} is `{}`, but {object} is a {kind}",
                signature.describe(index),
                parameter.type_name
            );
            Err(invalid(message, "pass an image of the parameter's type"))
        }
        _ => Ok(()),
    }
}

fn set_pointer(cx: &Cx, kernel: Handle, index: u32, pointer: Ptr<c_void>) -> Step {
    let address = pointer.address() as u64;
    set(cx, kernel, index, |kernel, signature| {
        if !matches!(signature.parameters[index as usize].kind, Kind::Pointer | Kind::Unknown) {
            let message = format!("{} is no global or constant pointer", signature.describe(index as usize));
            return Err(invalid(message, "set this argument with clSetKernelArg"));
        }
        let argument = match cx.pointer(address) {
            Pointer::Live(allocation, offset) => {
                cx.same_context(Some(kernel), Some(&allocation));
                Argument::Pointer(allocation, offset)
            }
            // A freed pointer is a fault only once the kernel is launched. It is let pass if it is also the
            // end of a live allocation.
            Pointer::Freed(allocation, offset) if !matches!(cx.pointer(address - 1), Pointer::Live(..)) => {
                Argument::Pointer(allocation, offset)
            }
            Pointer::Freed(..) | Pointer::Unknown if address == 0 => Argument::Other,
            Pointer::Freed(..) | Pointer::Unknown => Argument::Host(address),
        };
        Ok((argument, address))
    })
}

fn note_hidden_pointers(kernel: Option<&Obj>) {
    if let Some(kernel) = kernel.and_then(|kernel| kernel.data::<Kernel>()) {
        kernel.has_hidden_pointers.store(true, Ordering::Relaxed);
    }
}

fn set_exec_info(cx: &Cx, args: cl::clSetKernelExecInfo) -> Step {
    let kernel = lookup(cx, args.kernel, &KERNEL)?;
    note_hidden_pointers(kernel.as_ref());
    if !matches!(args.param_name, cl::CL_KERNEL_EXEC_INFO_SVM_PTRS | cl::CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL) {
        return Ok(());
    }
    if !args.param_value_size.is_multiple_of(size_of::<usize>()) {
        return Err(invalid(
            format!("param_value_size is {} for a list of pointers", args.param_value_size),
            "give the list's size in bytes",
        ));
    }
    for address in args.param_value.cast::<usize>().iter(args.param_value_size / size_of::<usize>()) {
        if let Pointer::Live(allocation, _) = cx.pointer(address as u64) {
            cx.same_context(kernel.as_ref(), Some(&allocation));
        }
    }
    Ok(())
}
