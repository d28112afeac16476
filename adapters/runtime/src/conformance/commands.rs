//! Checks of launches, and of the order and progress of commands.

use super::suite::{Checked, Failure, Suite, expect};
use crate::api::call::{call, out, output, ptr};
use crate::api::queue::{Step, enqueue};
use crate::{Arg, Event, Grid, Kernel, Memory, Queue, QueueOptions};
use offtrace_api::{Callback, Handle, Ptr, ur};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

pub const ITEMS: usize = 64;

/// Adds `a` times `x` to `y`.
fn axpy(
    queue: &Queue,
    kernel: &Kernel,
    a: f32,
    [x, y]: [&Memory<f32>; 2],
    after: &[&Event],
) -> crate::Result<Event> {
    queue.launch(kernel, Grid::new([ITEMS]), &[Arg::value(&a), Arg::input(x), Arg::memory(y)], after)
}

impl Suite<'_> {
    /// Buffers of ones and of zeros.
    pub(super) fn operands(&self) -> crate::Result<[Memory<f32>; 2]> {
        Ok([self.context.buffer_from(&[1.0; ITEMS])?, self.context.buffer_from(&[0.0; ITEMS])?])
    }

    /// Checks that `kernel` is the suite's `axpy`.
    pub(super) fn try_axpy(&self, queue: &Queue, kernel: &Kernel) -> Checked {
        let [x, y] = self.operands()?;
        let launched = axpy(queue, kernel, 3.0, [&x, &y], &[])?;
        expect("the kernel's result", queue.read(&y, &[&launched])?, vec![3.0; ITEMS])
    }
}

pub fn launches(suite: &Suite) -> Checked {
    let (kernel, values) = (suite.kernel("axpy")?, (0..ITEMS).map(|i| i as f32).collect::<Vec<_>>());
    for kind in suite.kinds() {
        let (x, y) = (suite.memory(kind, &values)?, suite.memory(kind, &[1.0; ITEMS])?);
        axpy(&suite.queue, &kernel, 2.0, [&x, &y], &[])?;
        expect(
            &format!("axpy on {kind:?}"),
            suite.queue.read(&y, &[])?,
            values.iter().map(|x| 2.0 * x + 1.0).collect(),
        )?;
    }
    Ok(())
}

fn grid<const N: usize>(suite: &Suite, kernel: &Kernel, grid: Grid<N>) -> Checked {
    const SIDE: usize = 8;
    let (out, side) = (suite.context.buffer_from(&[0u32; SIDE * SIDE * SIDE])?, SIDE as u32);
    suite.queue.launch(kernel, grid, &[Arg::memory(&out), Arg::value(&side), Arg::value(&side)], &[])?;
    let wanted = (0..SIDE * SIDE * SIDE).map(|index| {
        let id @ [x, y, z] = [index % SIDE, index / SIDE % SIDE, index / SIDE / SIDE];
        let range = |axis: usize| {
            if axis < N { grid.offset[axis]..grid.offset[axis] + grid.size[axis] } else { 0..1 }
        };
        if (0..3).all(|axis| range(axis).contains(&id[axis])) {
            (1 + x + 100 * y + 10000 * z) as u32
        } else {
            0
        }
    });
    expect(&format!("the ids of {grid:?}"), suite.queue.read(&out, &[])?, wanted.collect())
}

pub fn grids(suite: &Suite) -> Checked {
    let kernel = suite.kernel("ids")?;
    grid(suite, &kernel, Grid::new([7]))?;
    grid(suite, &kernel, Grid::new([4, 6]).starting_at([3, 1]).in_groups_of([2, 3]))?;
    grid(suite, &kernel, Grid::new([2, 3, 4]).starting_at([1, 2, 3]))
}

pub fn local_memory(suite: &Suite) -> Checked {
    let (kernel, out) = (suite.kernel("through_local")?, suite.context.buffer::<u32>(32)?);
    suite.queue.launch(
        &kernel,
        Grid::new([32]).in_groups_of([8]),
        &[Arg::memory(&out), Arg::local(8 * 4)],
        &[],
    )?;
    expect(
        "what went through local memory",
        suite.queue.read(&out, &[])?,
        (0..32).map(|i| 3 * i + 8).collect(),
    )
}

/// A launch as oneAPI 2025.3 makes it, with the arguments set by earlier calls.
pub fn arguments_set_ahead(suite: &Suite) -> Checked {
    let (kernel, operands) = (suite.kernel("axpy")?, suite.operands()?);
    let hKernel = kernel.handle();
    // SAFETY: the value and the size are static, and the buffers have the size of the grid.
    unsafe {
        call!(urKernelSetArgValue {
            hKernel,
            argIndex: 0,
            argSize: 4,
            pProperties: Ptr::NULL,
            pArgValue: ptr(&2f32)
        })?;
        for (argIndex, memory) in (1..).zip(&operands) {
            let hArgValue = memory.handle().unwrap_or_default();
            call!(urKernelSetArgMemObj { hKernel, argIndex, pProperties: Ptr::NULL, hArgValue })?;
        }
        for _ in 0..2 {
            suite.queue.submit(&[], |step| {
                enqueue!(
                    step,
                    urEnqueueKernelLaunch {
                        hKernel,
                        workDim: 1,
                        pGlobalWorkOffset: ptr(&0usize),
                        pGlobalWorkSize: ptr(&ITEMS),
                        pLocalWorkSize: Ptr::NULL,
                        numPropsInLaunchPropList: 0,
                        launchPropList: Ptr::NULL,
                    }
                )
            })?;
        }
    }
    expect("two launches with one set of arguments", suite.queue.read(&operands[1], &[])?, vec![4.0; ITEMS])
}

pub fn order(suite: &Suite) -> Checked {
    let (kernel, [x, y]) = (suite.kernel("axpy")?, suite.operands()?);
    let unordered = suite.context.queue(QueueOptions { out_of_order: true, ..QueueOptions::default() })?;
    // Each step doubles one operand into the other, so any other order gives other numbers.
    let first = axpy(&unordered, &kernel, 2.0, [&x, &y], &[])?;
    axpy(&unordered, &kernel, 2.0, [&y, &x], &[&first])?;
    unordered.barrier(&[])?;
    axpy(&unordered, &kernel, 2.0, [&x, &y], &[])?;
    let all = unordered.marker(&[])?;
    unordered.flush()?;
    let last = axpy(&suite.queue, &kernel, 2.0, [&y, &x], &[&all])?;
    suite.queue.finish()?;
    expect("whether both ends have ended", [first.has_ended()?, last.has_ended()?], [true; 2])?;
    expect("the result", suite.queue.read(&x, &[])?, vec![29.0; ITEMS])
}

pub fn profiling(suite: &Suite) -> Checked {
    let (kernel, [x, y]) = (suite.kernel("axpy")?, suite.operands()?);
    let queue = suite.context.queue(QueueOptions { profiling: true, ..QueueOptions::default() })?;
    let events = [axpy(&queue, &kernel, 1.0, [&x, &y], &[])?, axpy(&queue, &kernel, 1.0, [&x, &y], &[])?];
    queue.finish()?;
    let (first, second) = (events[0].device_time()?, events[1].device_time()?);
    let times = [first.start, first.end, second.end];
    expect(&format!("whether {times:?} run forwards"), times.is_sorted() && first.start < second.end, true)
}

/// A queue that doesn't profile still gives the times of its timestamps.
pub fn timestamps(suite: &Suite) -> Checked {
    let stamp = || {
        // SAFETY: the call has no pointer but its event's.
        let record =
            |step: Step| unsafe { enqueue!(step, urEnqueueTimestampRecordingExp { blocking: false }) };
        suite.queue.submit(&[], record)
    };
    let before = stamp()?;
    suite.try_axpy(&suite.queue, &suite.kernel("axpy")?)?;
    let after = stamp()?;
    after.wait()?;
    let times = [before.device_time()?.end, after.device_time()?.end];
    expect(&format!("whether {times:?} run forwards"), times[0] < times[1], true)
}

pub fn native(suite: &Suite) -> Checked {
    unsafe extern "C" fn note(queue: Handle, seen: *mut Handle) {
        // SAFETY: `seen` is the local of `native`.
        unsafe { seen.write(queue) };
    }
    let (mut seen, pfnNativeEnqueue) = (Handle::NULL, Callback(note as *const () as usize));
    let (data, phMemList, pProperties) = (out(&mut seen), Ptr::NULL, Ptr::NULL);
    // SAFETY: `note` has the signature that UR gives, and runs before the call returns.
    let event = suite.queue.submit(&[], |step| unsafe {
        enqueue!(
            step,
            urEnqueueNativeCommandExp { pfnNativeEnqueue, data, numMemsInMemList: 0, phMemList, pProperties }
        )
    })?;
    event.wait()?;
    expect("the function's queue", seen, suite.queue.handle())
}

pub fn group_advice(suite: &Suite) -> Checked {
    let (kernel, hDevice, items) = (suite.kernel("axpy")?, suite.device().handle(), 96 * 1000usize);
    // SAFETY: each list has its one dimension.
    let (group, count): (usize, u32) = unsafe {
        let (hKernel, hQueue, pGlobalWorkOffset, pGlobalWorkSize) =
            (kernel.handle(), suite.queue.handle(), ptr(&0usize), ptr(&items));
        let group = output(|pSuggestedLocalWorkSize| {
            call!(urKernelGetSuggestedLocalWorkSize {
                hKernel,
                hQueue,
                numWorkDim: 1,
                pGlobalWorkOffset,
                pGlobalWorkSize,
                pSuggestedLocalWorkSize
            })
        })?;
        let count = output(|pGroupCountRet| {
            call!(urKernelSuggestMaxCooperativeGroupCount {
                hKernel,
                hDevice,
                workDim: 1,
                pLocalWorkSize: ptr(&group),
                dynamicSharedMemorySize: 0,
                pGroupCountRet
            })
        })?;
        (group, count)
    };
    expect(
        &format!("whether groups of {group} divide {items}"),
        group > 1 && items.is_multiple_of(group),
        true,
    )?;
    expect(
        "whether each compute unit can run a group",
        count >= suite.device().properties().compute_units,
        true,
    )
}

pub fn callbacks(suite: &Suite) -> Checked {
    unsafe extern "C" fn notify(event: Handle, _: ur::ur_execution_info_t, sender: *mut Sender<Handle>) {
        // SAFETY: `sender` is the box that `callbacks` made. If the receiver is gone, the check has already failed.
        let sender = unsafe { Box::from_raw(sender) };
        offtrace_api::guard("conformance callback", None, || sender.send(event).ok());
    }
    let (event, (sender, receiver)) = (suite.queue.marker(&[])?, channel::<Handle>());
    let (pfnNotify, pUserData) =
        (Callback(notify as *const () as usize), ptr(Box::into_raw(Box::new(sender))));
    let (hEvent, execStatus) = (event.handle(), ur::UR_EXECUTION_INFO_COMPLETE);
    // SAFETY: `notify` has the signature that UR gives, and takes the box.
    unsafe { call!(urEventSetCallback { hEvent, execStatus, pfnNotify, pUserData }) }?;
    event.wait()?;
    expect("the callback's event", receiver.recv_timeout(Duration::from_secs(60)), Ok(hEvent))
}

/// Threads launch one kernel object, each with arguments of its own.
pub fn threads(suite: &Suite) -> Checked {
    const LAUNCHES: usize = 20;
    let (kernel, context) = (&suite.kernel("axpy")?, &suite.context);
    let work = |a: f32, [x, y]: [Memory<f32>; 2]| {
        let queue = context.queue(QueueOptions::default())?;
        for _ in 0..LAUNCHES {
            axpy(&queue, kernel, a, [&x, &y], &[])?;
        }
        expect("a thread's sum", queue.read(&y, &[])?, vec![a * LAUNCHES as f32; ITEMS])
    };
    let (ours, theirs) = (suite.operands()?, suite.operands()?);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| work(2.0, theirs));
        work(1.0, ours).and(other.join().unwrap_or_else(|_| Err(Failure::Wrong("a thread panicked".into()))))
    })
}

/// Only the suite's caller can see that `printf from a kernel: 42` arrives.
pub fn printf(suite: &Suite) -> Checked {
    suite.queue.launch(&suite.kernel("greet")?, Grid::new([1]), &[Arg::value(&42u32)], &[])?;
    Ok(suite.queue.finish()?)
}
