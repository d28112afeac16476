//! Appends a kernel's checked copy to the program's list, in the kernel's place.

use super::super::kernels::Kernel;
use super::super::lists::{Queue, is_plain_regular};
use super::flights::Flight;
use super::request::Request;
use super::{checks, copies};
use crate::kernel_summary::Passed;
use crate::layer::Table;
use crate::model::{Checked, Cx};
use offtrace_api::{Api, Handle, Status, ze};
use offtrace_api_level_zero::arguments::{self, handle};
use offtrace_api_level_zero::own::{OwnKernel, Value};
use offtrace_api_level_zero::query;
use offtrace_kernels::table::OUTPUT_WORDS;
use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;

const INDIRECT: &str = "its launch takes its size from the device's memory";

pub fn register(table: &mut Table) {
    table.on(|cx, args: ze::zeCommandListAppendLaunchKernel| {
        let own = cx.forwarded_args().unwrap_or(args);
        launch(cx, |kernel| {
            kernel.append(|handle| ze::zeCommandListAppendLaunchKernel { hKernel: handle, ..own })
        })
    });
    table.on(|cx, args: ze::zeCommandListAppendLaunchCooperativeKernel| {
        let own = cx.forwarded_args().unwrap_or(args);
        launch(cx, |kernel| {
            kernel.append(|handle| ze::zeCommandListAppendLaunchCooperativeKernel { hKernel: handle, ..own })
        })
    });
    table.on(|cx, args: ze::zeCommandListAppendLaunchKernelWithParameters| {
        let own = cx.forwarded_args().unwrap_or(args);
        launch(cx, |kernel| {
            kernel
                .append(|handle| ze::zeCommandListAppendLaunchKernelWithParameters { hKernel: handle, ..own })
        })
    });
    table.on(|cx, args: ze::zeCommandListAppendLaunchKernelWithArguments| {
        let own = cx.forwarded_args().unwrap_or(args);
        launch(cx, |kernel| kernel.append_instead_of(own))
    });
    table.on(|cx, args: ze::zeCommandListAppendLaunchKernelIndirect| {
        count_indirect(cx, args.hKernel);
        Ok(())
    });
    table.on(|cx, args: ze::zeCommandListAppendLaunchMultipleKernelsIndirect| {
        args.phKernels.iter(args.numKernels as usize).for_each(|kernel| count_indirect(cx, kernel));
        Ok(())
    });
}

/// Forwards the call, and counts `kernel` as unchecked. A launch that the driver refuses is the program's own fault.
fn count_indirect(cx: &Cx, kernel: Handle) {
    if let Some(kernel) = cx.find(kernel).as_ref().and_then(|own| own.data::<Kernel>())
        && cx.wants_kernel(&kernel.name)
        && cx.succeeds()
    {
        cx.count_kernel(&kernel.name, Err(INDIRECT));
    }
}

/// Appends the copy and answers the call. Where there is no copy or its launch fails, the call goes on to the driver.
fn launch(cx: &Cx, command: impl FnOnce(&OwnKernel) -> Result<(), Status>) -> Checked {
    let object = cx.find(handle(cx.call, "hKernel"));
    let kernel = object.as_ref().and_then(|own| own.data::<Kernel>());
    let Some(kernel) = kernel.filter(|kernel| cx.wants_kernel(&kernel.name)) else { return Ok(()) };
    let context = object.as_ref().and_then(|own| own.context.as_ref()).filter(|own| !own.is_dead());
    let context = context.ok_or("its context is destroyed, or was made unseen".to_owned());
    let outcome = context.and_then(|context| append(cx, request(cx, kernel, context.handle)?, command));
    if cx.succeeds() {
        cx.count_kernel(&kernel.name, outcome.as_ref().copied().map_err(String::as_str));
    }
    Ok(())
}

fn request(cx: &Cx, kernel: &Kernel, context: Handle) -> Result<Request, String> {
    if !cx.process().settings.inject.0.is_empty() {
        return Err("failures are being injected".into());
    }
    if checks(cx).has_captured.load(Relaxed) {
        return Err("the program captures graphs".into());
    }
    let (copy, mut setup) =
        (copies::find(cx, &checks(cx).copies, kernel, context)?, kernel.setup.lock().clone());
    if let Some(args) = cx.call.args::<ze::zeCommandListAppendLaunchKernelWithArguments>() {
        let value = |(index, passed): (usize, &Option<Passed>)| {
            let bytes = |size| arguments::listed_argument(cx.call, index, size);
            match (*passed)? {
                Passed::Pointer => bytes(size_of::<u64>()).map(Value::Bytes),
                Passed::Value(size) => bytes(size as usize).map(Value::Bytes),
                Passed::Local => {
                    bytes(size_of::<usize>())?.try_into().ok().map(usize::from_ne_bytes).map(Value::Size)
                }
            }
        };
        setup.arguments = copy.passed.iter().enumerate().map(value).collect();
        setup.group =
            Some([args.groupSizes.groupSizeX, args.groupSizes.groupSizeY, args.groupSizes.groupSizeZ]);
    }
    let is_set =
        |value: &Option<Value>| value.as_ref().is_some_and(|value| *value != Value::Bytes(Vec::new()));
    if setup.arguments.len() != copy.passed.len() || !setup.arguments.iter().all(is_set) {
        return Err("its copy can't be given the same arguments".into());
    }
    let (group, groups) = setup.group.zip(arguments::groups(cx.call)).ok_or("its group size was not set")?;
    Ok(Request { copy, setup, group, groups, origin: cx.origin() })
}

/// Leaves the call to the driver if the launch is proven good.
fn append(
    cx: &Cx,
    request: Request,
    command: impl FnOnce(&OwnKernel) -> Result<(), Status>,
) -> Result<(), String> {
    let list = handle(cx.call, "hCommandList");
    let is_regular = match cx.find(list) {
        Some(list) if list.data::<Queue>().is_some() => false,
        Some(list) if is_plain_regular(&list) => true,
        Some(_) => return Err("its list can be cloned or changed".into()),
        // An adapter may make its list beneath one of our own calls, which no layer sees.
        None if query::is_immediate(list) == Ok(true) => false,
        None => return Err("its list was made unseen".into()),
    };
    let mut launch = request.describe(cx);
    if request.groups.contains(&0) || request.is_proven(&launch) {
        return Ok(());
    }
    let refused =
        |status: Status| format!("the driver refuses its copy's launch ({})", status.name(Api::LevelZero));
    let (flights, copy) = (&checks(cx).flights, &request.copy);
    let table = launch.table(cx, 0, 0, copy.most_bytes);
    flights.make_room(table.scratch_bytes)?;
    let slot = flights.slot(copy.place, &table).map_err(refused)?;
    let kernel = copy.module.kernel(&CString::new(&*copy.symbol).unwrap_or_default()).map_err(refused)?;
    kernel.set(&request.setup, &slot).and_then(|()| slot.load(&table.words)).map_err(refused)?;
    // From here on the list may use the slot, whatever fails.
    let launched = slot.append_start(list).and_then(|()| command(&kernel));
    let returns = slot.append_end(list, OUTPUT_WORDS);
    if launched.is_ok() {
        cx.answer(Status::SUCCESS);
    }
    let signal = handle(cx.call, "hSignalEvent");
    let launch = launch.into();
    flights.add(Flight {
        request,
        launch,
        slot,
        _kernel: kernel,
        list,
        signal,
        is_regular,
        is_due: !is_regular,
    });
    launched.and(returns).map_err(refused)
}
