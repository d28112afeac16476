//! A launch's work sizes and local memory: `invalid-launch`.

use super::check::*;
use super::device::Device;
use crate::model::{Cx, Fault};
use offtrace_api::{Handle, Ptr, cl};
use offtrace_api_opencl::query::Subject;
use offtrace_core::Rule;
use smallvec::SmallVec;
use std::ops::Range;

/// An `invalid-launch`.
#[cold]
pub fn bad_launch(message: String, help: &str) -> Stop {
    Fault::error(Rule::InvalidLaunch, message).help(help).into()
}

type Sizes = SmallVec<[usize; 3]>;

#[inline]
fn read(list: Ptr<usize>, dimensions: u32) -> Sizes {
    let mut sizes = [0; 3];
    match sizes.get_mut(..dimensions as usize).map(|room| list.read_into(room)) {
        Some(count) => Sizes::from_buf_and_len(sizes, count),
        None => list.to_vec(dimensions as usize).into(),
    }
}

/// The work-items of a launch. A list that the program left out is empty.
pub struct WorkSize {
    offset: Sizes,
    global: Sizes,
    local: Sizes,
}

impl WorkSize {
    /// The one work-item of a task.
    pub fn single() -> WorkSize {
        WorkSize { offset: Sizes::new(), global: Sizes::from_elem(1, 1), local: Sizes::from_elem(1, 1) }
    }

    /// Reads the offset, global and local sizes, and refuses those that drivers don't survive.
    pub fn new(cx: &Cx, device: Option<&Device>, work_dim: u32, lists: [Ptr<usize>; 3]) -> Step<WorkSize> {
        let most = device.and_then(|device| device.max_work_items.as_ref()).map_or(3, Vec::len);
        if !(1..=most).contains(&(work_dim as usize)) {
            return Err(bad_launch(
                format!("work_dim is {work_dim}"),
                &format!("the device has 1 to {most} dimensions"),
            ));
        }
        let [offset, global, local] = lists;
        let size = WorkSize {
            offset: read(offset, work_dim),
            global: read(global, work_dim),
            local: read(local, work_dim),
        };
        if let Some(axis) = size.local.iter().position(|&length| length == 0).filter(|_| !size.is_empty()) {
            let stop =
                bad_launch(format!("local_work_size[{axis}] is 0"), "pass null to let the driver choose");
            return Err(stop.refuse(cx, cl::CL_INVALID_WORK_GROUP_SIZE));
        }
        if size.offset.iter().zip(&size.global).any(|(offset, &length)| offset.checked_add(length).is_none())
        {
            let message = format!(
                "global_work_offset {:?} plus global_work_size {:?} overflows",
                size.offset, size.global
            );
            return Err(
                bad_launch(message, "look for a negative number").refuse(cx, cl::CL_INVALID_GLOBAL_OFFSET)
            );
        }
        Ok(size)
    }

    /// Whether there is no work-item, which is legal since OpenCL 2.1.
    pub fn is_empty(&self) -> bool {
        self.global.is_empty() || self.global.contains(&0)
    }

    /// The values of `get_global_id(0)`.
    pub fn global_ids(&self) -> Range<u64> {
        let first = self.offset.first().map_or(0, |&offset| offset as u64);
        first..first + self.global.first().map_or(0, |&length| length as u64)
    }

    /// Says which size made the driver fail the launch. Only the driver knows whether work-groups must be
    /// uniform, and how far a kernel's stated limit binds.
    pub fn explain(&self, cx: &Cx, kernel: Handle, device: &Device) -> Step {
        let WorkSize { global, local, .. } = self;
        let kernel = Subject::WorkGroup(kernel, device.handle);
        let required =
            driver(cx).value::<[usize; 3]>(kernel, cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE).unwrap_or_default();
        if required[0] > 0
            && (local.is_empty() || (0..3).any(|axis| local.get(axis).unwrap_or(&1) != &required[axis]))
        {
            let given = if local.is_empty() { "null".into() } else { format!("{local:?}") };
            let message =
                format!("local_work_size is {given}, but the kernel's reqd_work_group_size is {required:?}");
            return Err(bad_launch(message, "pass the size that the kernel requires"));
        }
        if let Some(limits) = device
            .max_work_items
            .as_ref()
            .filter(|limits| local.iter().zip(*limits).any(|(own, most)| own > most))
        {
            let message =
                format!("local_work_size is {local:?}, but CL_DEVICE_MAX_WORK_ITEM_SIZES is {limits:?}");
            return Err(bad_launch(message, "use smaller work-groups"));
        }
        let items = local.iter().fold(1usize, |items, &length| items.saturating_mul(length));
        if let Some(most) =
            driver(cx).value::<usize>(kernel, cl::CL_KERNEL_WORK_GROUP_SIZE).ok().filter(|&most| items > most)
        {
            let message = format!(
                "local_work_size {local:?} has {items} work-items, but CL_KERNEL_WORK_GROUP_SIZE is {most}"
            );
            return Err(bad_launch(message, "use smaller work-groups"));
        }
        match cx.forward().status {
            cl::CL_INVALID_WORK_GROUP_SIZE
                if global.iter().zip(local).any(|(all, &group)| !all.is_multiple_of(group)) =>
            {
                Err(bad_launch(
                    format!("global_work_size {global:?} is no multiple of local_work_size {local:?}"),
                    "round the global size up, and have the kernel skip the extra work-items",
                ))
            }
            cl::CL_INVALID_WORK_GROUP_SIZE
            | cl::CL_INVALID_WORK_ITEM_SIZE
            | cl::CL_INVALID_GLOBAL_WORK_SIZE
            | cl::CL_INVALID_GLOBAL_OFFSET => {
                let message = format!(
                    "the device takes no global_work_size {global:?} with local_work_size {local:?} for this kernel"
                );
                Err(bad_launch(
                    message,
                    "check for an empty range, the device's address bits and the kernel's sub-group size",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// A work-group's local memory must fit the device. Otherwise PoCL aborts on a worker thread.
pub fn check_local_memory(cx: &Cx, device: Option<&Device>, name: &str, needed: u64) -> Step {
    match device.and_then(|device| device.local_memory) {
        Some(most) if needed > most => {
            let message = format!(
                "kernel `{name}` needs {needed} bytes of local memory, but CL_DEVICE_LOCAL_MEM_SIZE is {most}"
            );
            Err(bad_launch(message, "use smaller tiles").refuse(cx, cl::CL_OUT_OF_RESOURCES))
        }
        _ => Ok(()),
    }
}
