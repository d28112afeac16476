//! Mapping and unmapping buffers, images and shared virtual memory.

use super::check::*;
use super::classes::BUFFER;
use super::command::{Enqueue, enqueue};
use super::flags::check_host_access;
use super::image_transfer::Pixels;
use super::memory::Memory;
use super::pointer::{self, FINE_GRAINED};
use super::transfer::span;
use crate::model::{Cx, Fault, Group, Obj, Point, Pointer, Region, Span};
use offtrace_api::{Api, Ptr, cl};
use offtrace_core::{Rule, message};
use std::ffi::c_void;

const WRITING: u64 = cl::CL_MAP_WRITE | cl::CL_MAP_WRITE_INVALIDATE_REGION;

pub fn register(rules: &mut Rules) {
    rules.on(|cx, args: cl::clEnqueueMapBuffer| {
        let call = enqueue!(cx, args)?;
        let buffer = call.memory(args.buffer, &BUFFER)?;
        nonzero("size", args.size)?;
        let bytes = span(cx, &buffer, Region::linear(args.offset as u64, args.size as u64))?;
        map_object(&call, &buffer, bytes, args.map_flags, args.blocking_map)?;
        if let (Some(buffer), true) = (&buffer, cx.succeeds()) {
            cx.note_mapped_bytes(buffer, cx.forward().value, args.size as u64);
        }
        Ok(())
    });
    rules.on(map_image);
    rules.on(|cx, args: cl::clEnqueueUnmapMemObject| {
        let call = enqueue!(cx, args)?;
        unmap(&call, call.any_memory(args.memobj)?, args.mapped_ptr)
    });
    rules.on(map_svm);
    rules.on(|cx, args: cl::clEnqueueSVMUnmap| {
        let call = enqueue!(cx, args)?;
        required("svm_ptr", args.svm_ptr)?;
        let allocation = pointer::allocated(&call, args.svm_ptr, 1)?.and_then(|span| span.object);
        unmap(&call, allocation, args.svm_ptr)
    });
    rules.on(keep_if_mapped);
}

fn map_image(cx: &Cx, args: cl::clEnqueueMapImage) -> Step {
    let call = enqueue!(cx, args)?;
    let pixels = Pixels::of(&call, args.image, args.origin, args.region)?;
    required("image_row_pitch", args.image_row_pitch)?;
    let sliced =
        [cl::CL_MEM_OBJECT_IMAGE3D, cl::CL_MEM_OBJECT_IMAGE1D_ARRAY, cl::CL_MEM_OBJECT_IMAGE2D_ARRAY];
    if pixels.image.is_some_and(|image| sliced.contains(&image.kind)) {
        required("image_slice_pitch", args.image_slice_pitch)?;
    }
    map_object(&call, &pixels.object, pixels.span, args.map_flags, args.blocking_map)
}

fn map_object(call: &Enqueue, object: &Option<Obj>, bytes: Option<Span>, flags: u64, blocking: u32) -> Step {
    if flags & cl::CL_MAP_READ != 0 {
        check_host_access(object.as_ref(), false)?;
    }
    if flags & WRITING != 0 {
        check_host_access(object.as_ref(), true)?;
    }
    if let Some(pinned) =
        object.as_ref().filter(|own| Memory::flags(Some(own)) & cl::CL_MEM_ALLOC_HOST_PTR != 0)
    {
        call.cx.map_for_staging(pinned);
    }
    // To the model a map is a use like any other: it must not overlap another mapping unless both only
    // read.
    let start = submit_map(call, &bytes, flags, blocking, false)?;
    if let (Some(bytes), true) = (&bytes, call.cx.succeeds()) {
        call.cx.map(bytes, call.cx.forward().value, flags & WRITING != 0, start.clone());
        // An image's rows may lie further apart in its mapping.
        if let Some(start) = start.filter(|_| object.as_ref().is_some_and(|object| object.is(&BUFFER))) {
            call.cx.watch_map(call.queue.as_ref(), bytes, call.cx.forward().value, &start);
        }
    }
    check_flags(flags)
}

fn map_svm(cx: &Cx, args: cl::clEnqueueSVMMap) -> Step {
    let call = enqueue!(cx, args)?;
    required("svm_ptr", args.svm_ptr)?;
    nonzero("size", args.size)?;
    let bytes = pointer::allocated(&call, args.svm_ptr, args.size)?;
    pointer::check_shared(cx, call.queue.as_ref(), args.svm_ptr);
    let start = submit_map(&call, &bytes, args.flags, args.blocking_map, true)?;
    // The host and the device may use fine-grained memory at the same time, whether or not it is mapped.
    if let (Some(bytes), true) =
        (bytes.filter(|bytes| Memory::flags(bytes.object.as_ref()) & FINE_GRAINED == 0), cx.succeeds())
    {
        let address = args.svm_ptr.address() as u64;
        cx.map(&bytes, address, args.flags & WRITING != 0, start.clone());
        start.inspect(|start| cx.watch_map(call.queue.as_ref(), &bytes, address, start));
    }
    check_flags(args.flags)
}

/// Returns the map's command, unless it failed or waits for work that the model has not seen.
fn submit_map(
    call: &Enqueue,
    bytes: &Option<Span>,
    flags: u64,
    blocking: u32,
    may_nest: bool,
) -> Step<Option<Point>> {
    let mut command = call.command("map")?;
    bytes.iter().flat_map(|bytes| &bytes.object).for_each(|object| call.cx.end_watches(object));
    if flags & WRITING == 0 {
        command.reads(bytes.clone());
    } else {
        command.writes(bytes.clone());
    }
    command.is_mapping = may_nest;
    command.blocking = blocking != cl::CL_FALSE;
    let is_placed = command.blocking || !command.waits_for_unknown();
    Ok(call.submit_at(&mut command).filter(|_| is_placed))
}

fn check_flags(flags: u64) -> Step {
    check_bits("map_flags", "cl_map_flags", flags, cl::CL_MAP_READ | WRITING)?;
    if flags & cl::CL_MAP_WRITE_INVALIDATE_REGION != 0 && flags.count_ones() > 1 {
        let message = format!("the flags {} exclude each other", flags_of("cl_map_flags", flags));
        return Err(invalid(message, "CL_MAP_WRITE_INVALIDATE_REGION stands alone"));
    }
    Ok(())
}

fn unmap(call: &Enqueue, object: Option<Obj>, pointer: Ptr<c_void>) -> Step {
    let (cx, address) = (call.cx, pointer.address() as u64);
    let mut command = call.command("unmap")?;
    object.iter().for_each(|object| cx.end_watches(object));
    let mapping = object.as_ref().and_then(|object| cx.mapping_at(object, address));
    if let (Some(object), Some(mapping)) = (&object, mapping.as_ref().filter(|mapping| mapping.writes)) {
        command.writes(Span::of(object, mapping.region));
    }
    command.is_mapping = true;
    call.submit(command)?;
    let Some(object) = object else { return Ok(()) };
    let is_coarse_svm = matches!(cx.pointer(address), Pointer::Live(own, _) if own.handle == object.handle)
        && Memory::flags(Some(&object)) & FINE_GRAINED == 0;
    let ends_mapping = || cx.unmap(&object, address).is_some() || cx.unmap_forgotten(&object);
    if cx.succeeds() && (ends_mapping() || !is_coarse_svm) || mapping.is_some() {
        return Ok(());
    }
    let fault = Fault::error(Rule::InvalidArgument, format!("{object} has no mapping at {address:#x}"))
        .help("unmap each mapping once, with the very pointer that the map returned");
    Err(cx
        .oldest_mappings(&object, 2)
        .iter()
        .fold(fault, |fault, other| fault.related(format!("mapped at {:#x}", other.address), other.origin))
        .into())
}

/// PoCL aborts when a mapped object is destroyed, and the program may still use the mapping. The model
/// reports such a release, and a reference of our own keeps the object alive.
fn keep_if_mapped(cx: &Cx, args: cl::clReleaseMemObject) -> Step {
    if let Some(object) = cx.find(args.memobj).filter(|_| cx.checks(Group::Lifetime) && !cx.is_beneath())
        && object.references() == 1
        && cx.is_mapped(&object)
        && let Err(status) = driver(cx).keep(args.memobj)
    {
        message::say(format!("cannot keep {object} for its mapping: {}", status.name(Api::OpenCl)));
    }
    Ok(())
}
