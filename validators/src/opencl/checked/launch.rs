//! Launches a kernel's checked copy in its place, and collects the copy's records once it has run.

use super::copies;
use crate::model::{Checked, CheckedLaunch, Cx};
use crate::opencl::State;
use crate::opencl::check::{Rules, driver};
use crate::opencl::classes::BUFFER;
use crate::opencl::event::is_in_callback;
use crate::opencl::guard::can_see_completion;
use crate::opencl::kernel::{Argument, Kernel, Settings};
use crate::opencl::pointer::takes_host_memory;
use crate::opencl::queue::Queue;
use offtrace_api::{Api, Args, Handle, Ptr, Status, cl};
use offtrace_api_opencl::compiler::SOURCE_NAME;
use offtrace_api_opencl::query::{Flight, Setting, Subject};
use offtrace_kernels::table;
use parking_lot::Mutex;
use std::ffi::CString;
use std::time::Duration;

/// With this many launches uncollected, a launch first collects those that have ended.
const COLLECT_FROM: usize = 16;
/// With this many still running, a launch waits for the oldest. Each holds its table and its scratch memory.
const MAX_FLIGHTS: usize = 256;
/// How long we wait for a kernel that we have reason to wait for, and for the read of its table.
const PATIENCE: Duration = Duration::from_secs(1);

/// The launches whose records have not been read, oldest first.
#[derive(Default)]
pub struct Flights(Mutex<Vec<(Flight, CheckedLaunch)>>);

/// The work-items of a launch.
struct Shape {
    offset: [u64; 3],
    global: [u64; 3],
    local: Option<[u64; 3]>,
}

impl Flights {
    /// Reports the records of the kernels that have ended. Waits up to `for_oldest` for the oldest one to end.
    fn collect(&self, mut for_oldest: Duration) {
        // The driver may need a callback's thread to run the reads.
        let for_read = if is_in_callback() { Duration::ZERO } else { PATIENCE };
        let mut flights = std::mem::take(&mut *self.0.lock());
        flights.retain_mut(|(flight, launch)| {
            match flight.output(std::mem::take(&mut for_oldest), for_read) {
                Ok(output) => output.inspect(|words| launch.report(words)).is_none(),
                Err(status) => {
                    launch.count_as_unread(status);
                    false
                }
            }
        });
        self.0.lock().splice(..0, flights);
    }

    fn count(&self) -> usize {
        self.0.lock().len()
    }
}

fn flights(cx: &Cx) -> &'static Flights {
    &cx.state::<State>().checks.flights
}

pub fn register_outermost(rules: &mut Rules) {
    let table = &mut *rules.table;
    table.on_each(|function| {
        can_see_completion(function).then_some(|cx: &Cx| {
            cx.forward();
            flights(cx).collect(Duration::ZERO);
            Ok(())
        })
    });
    // The events of a flight would keep its queue and its context alive.
    table.on_functions(&[cl::id::clReleaseCommandQueue, cl::id::clReleaseContext], |cx| {
        flights(cx).collect(Duration::ZERO);
        Ok(())
    });
    table.conventions.at_exit = |state| {
        state.downcast_ref::<State>().inspect(|state| state.checks.flights.collect(PATIENCE));
    };
    table.on(|cx, args: cl::clSetKernelArg| {
        let value = || Setting::Value(args.arg_value.cast().to_vec(args.arg_size));
        note(cx, args.kernel, args.arg_index, || {
            Some(if args.arg_value.is_null() { Setting::Size(args.arg_size) } else { value() })
        })
    });
    table.on(|cx, args: cl::clSetKernelArgSVMPointer| {
        note(cx, args.kernel, args.arg_index, || Some(Setting::Svm(args.arg_value.address())))
    });
    table.on(|cx, args: cl::clSetKernelArgMemPointerINTEL| {
        note(cx, args.kernel, args.arg_index, || Some(Setting::Usm(driver(cx), args.arg_value.address())))
    });
    table.on(|cx, args: cl::clSetKernelArgSVMPointerARM| note(cx, args.kernel, args.arg_index, || None));
    table.on(|cx, args: cl::clSetKernelArgDevicePointerEXT| note(cx, args.kernel, args.arg_index, || None));
    table.on(|cx, args: cl::clSetKernelExecInfo| {
        change(cx, args.kernel, |settings| {
            settings.exec_info.retain(|(name, _)| *name != args.param_name);
            settings.exec_info.push((args.param_name, args.param_value.cast().to_vec(args.param_value_size)));
        })
    });
}

/// Forwards a call that sets an argument.
fn note(cx: &Cx, kernel: Handle, index: u32, setting: impl FnOnce() -> Option<Setting>) -> Checked {
    change(cx, kernel, |Settings { arguments, .. }| {
        arguments.resize(arguments.len().max(index as usize + 1), None);
        arguments[index as usize] = setting();
    })
}

fn change(cx: &Cx, kernel: Handle, change: impl FnOnce(&mut Settings)) -> Checked {
    if let (true, Some(kernel)) =
        (cx.succeeds(), cx.find(kernel).as_ref().and_then(|own| own.data::<Kernel>()))
    {
        change(&mut kernel.settings.lock());
    }
    Ok(())
}

pub fn register(rules: &mut Rules) {
    rules.table.on(|cx, args: cl::clEnqueueNDRangeKernel| {
        let numbers = |list: Ptr<usize>, unused: usize| {
            let number = |axis: usize| {
                list.at(axis).filter(|_| axis < args.work_dim as usize).unwrap_or(unused) as u64
            };
            (!list.is_null()).then(|| std::array::from_fn(number))
        };
        let (sizes, offset) =
            (|list| numbers(list, 1), numbers(args.global_work_offset, 0).unwrap_or_default());
        let Some(global) = sizes(args.global_work_size).filter(|global| !global.contains(&0)) else {
            return Ok(());
        };
        let (shape, own) = (
            Shape { offset, global, local: sizes(args.local_work_size) },
            cx.forwarded_args().unwrap_or(args),
        );
        let command = |kernel, event| cl::clEnqueueNDRangeKernel { kernel, event, ..own };
        launch(cx, args.command_queue, args.kernel, shape, own.event, command)
    });
    rules.table.on(|cx, args: cl::clEnqueueTask| {
        let (shape, own) = (
            Shape { offset: [0; 3], global: [1; 3], local: Some([1; 3]) },
            cx.forwarded_args().unwrap_or(args),
        );
        let command = |kernel, event| cl::clEnqueueTask { kernel, event, ..own };
        launch(cx, args.command_queue, args.kernel, shape, own.event, command)
    });
    rules.table.on(|cx, args: cl::clCommandNDRangeKernelKHR| {
        if let Some(kernel) = cx.find(args.kernel).as_ref().and_then(|own| own.data::<Kernel>())
            && cx.wants_kernel(&kernel.signature.name)
        {
            cx.count_kernel(&kernel.signature.name, Err("it is recorded in a command buffer"));
        }
        Ok(())
    });
}

/// Launches the copy and answers the call. Where there is no copy or its launch fails, the call goes on to the driver.
fn launch<A: Args<Returns = Status>>(
    cx: &Cx,
    queue: Handle,
    kernel: Handle,
    shape: Shape,
    event: Ptr<Handle>,
    command: impl FnOnce(Handle, Ptr<Handle>) -> A,
) -> Checked {
    let object = cx.find(kernel);
    let kernel = object.as_ref().and_then(|own| own.data::<Kernel>());
    let Some(kernel) = kernel.filter(|kernel| cx.wants_kernel(&kernel.signature.name)) else { return Ok(()) };
    match launch_copy(cx, queue, kernel, shape, event, command) {
        Ok(None) if cx.succeeds() => cx.count_kernel(&kernel.signature.name, Ok(())),
        Ok(Some(flight)) => {
            cx.answer(Status::SUCCESS);
            cx.count_kernel(&kernel.signature.name, Ok(()));
            flights(cx).0.lock().push(flight);
        }
        // A launch that the driver refuses too is the program's own fault.
        Err(reason) if cx.succeeds() => cx.count_kernel(&kernel.signature.name, Err(&reason)),
        Ok(None) | Err(_) => {}
    }
    Ok(())
}

/// `None` if the launch is proven good, and needs no copy.
fn launch_copy<A: Args<Returns = Status>>(
    cx: &Cx,
    queue: Handle,
    kernel: &Kernel,
    shape: Shape,
    event: Ptr<Handle>,
    command: impl FnOnce(Handle, Ptr<Handle>) -> A,
) -> Result<Option<(Flight, CheckedLaunch)>, String> {
    if !cx.process().settings.inject.0.is_empty() {
        return Err("failures are being injected".into());
    }
    let (object, symbol, settings) = (cx.find(queue), kernel.signature.name, kernel.settings.lock().clone());
    let context = object.as_ref().and_then(|queue| queue.context.as_ref());
    let (queue_data, context) = Queue::of(object.as_ref()).zip(context).ok_or("its queue was made unseen")?;
    let copy = copies::find(cx, kernel.program.as_ref(), symbol, queue_data.device.handle)?;
    let given = settings.arguments.into_iter().collect::<Option<Vec<Setting>>>().unwrap_or_default();
    if [given.len(), kernel.signature.parameters.len()] != [copy.checked.parameters.len(); 2] {
        return Err("its copy can't be given the same arguments".into());
    }
    let mut launch = cx.checked_launch(symbol, copy.checked.clone());
    (launch.global, launch.local) = (shape.global, shape.local);
    launch.source = Some((SOURCE_NAME, copy.source.clone())).filter(|_| !copy.source.is_empty());
    launch.reaches_unknown = takes_host_memory(object.as_ref());
    let arguments = kernel.arguments.lock().clone();
    arguments.iter().zip(&given).for_each(|(argument, setting)| describe(cx, &mut launch, argument, setting));
    if launch.is_proven(given.iter().map(bits), shape.offset) {
        return Ok(None);
    }

    make_room(cx)?;
    let refused =
        |status: Status| format!("the driver refuses its copy's launch ({})", status.name(Api::OpenCl));
    let own = copy.program.kernel(&CString::new(&*symbol).unwrap_or_default()).map_err(refused)?;
    settings
        .exec_info
        .iter()
        .try_for_each(|(name, value)| own.set_exec_info(*name, value))
        .map_err(refused)?;
    (0..).zip(&given).try_for_each(|(index, setting)| own.set(index, setting)).map_err(refused)?;
    let group = Subject::WorkGroup(own.handle(), queue_data.device.handle);
    let most_items =
        shape.local.map_or_else(|| driver(cx).value(group, cl::CL_KERNEL_WORK_GROUP_SIZE), |_| Ok(0usize));
    let most_bytes = queue_data.device.max_allocation.unwrap_or(u64::MAX);
    let filled = launch.table(cx, 0, most_items.map_err(refused)? as u64, most_bytes);
    let memory = (given.len() as u32, &filled.words[..], filled.scratch_bytes as usize);
    let flight =
        own.launch([context.handle, queue], memory, table::OUTPUT_WORDS, event, command).map_err(refused)?;
    Ok(Some((flight, launch)))
}

/// An argument as a number, if it is a scalar or an address.
fn bits(setting: &Setting) -> u64 {
    match setting {
        Setting::Value(bytes) => CheckedLaunch::bits(bytes),
        Setting::Svm(address) | Setting::Usm(_, address) => *address as u64,
        Setting::Size(_) => 0,
    }
}

/// Keeps the number of flights bounded.
fn make_room(cx: &Cx) -> Result<(), String> {
    let count = flights(cx).count();
    if count >= MAX_FLIGHTS && !cx.has_open_gates() && !is_in_callback() {
        flights(cx).collect(PATIENCE);
    } else if count > 0 && count.is_multiple_of(COLLECT_FROM) {
        flights(cx).collect(Duration::ZERO);
    }
    (flights(cx).count() < MAX_FLIGHTS).then_some(()).ok_or("too many checked launches were pending".into())
}

fn describe(cx: &Cx, launch: &mut CheckedLaunch, argument: &Argument, setting: &Setting) {
    match (argument, setting) {
        (_, &(Setting::Svm(address) | Setting::Usm(_, address))) => launch.add_pointer(cx, address as u64),
        (Argument::Object(buffer), _) if buffer.is(&BUFFER) && !buffer.is_dead() => {
            launch.add_memory(buffer, 0)
        }
        (&Argument::Local(bytes), _) => launch.add(table::Argument::Local(bytes)),
        // The bounds of a parameter that is no pointer are never looked at.
        (_, Setting::Value(bytes)) if *bytes == [0; size_of::<Handle>()] => {
            launch.add(table::Argument::Unreachable)
        }
        (_, Setting::Value(bytes)) => launch.add_value(bytes),
        _ => launch.add(table::Argument::Unknown),
    }
}
