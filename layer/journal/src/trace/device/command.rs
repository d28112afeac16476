//! The OpenCL and UR commands that are timed, and what work each one is.

use crate::signature::Activity;
use crate::trace::memory::Memory;
use crate::trace::pointer;
use offtrace_api::{Api, FunctionId, Handle, cl, ur};
use offtrace_core::query::opencl;
use offtrace_core::query::ur as ur_query;
use offtrace_core::{Call, Direction, WorkKind};

/// A function that enqueues device work. The numbers are positions among its words.
#[derive(Clone, Copy)]
pub struct Command {
    pub event: u8,
    blocking: Option<u8>,
    work: Work,
    extent: Extent,
}

#[derive(Clone, Copy)]
enum Work {
    Kernel,
    Fill,
    Copy(Direction),
    CopyPointers { from: u8, to: u8 },
}

#[derive(Clone, Copy)]
enum Extent {
    None,
    Bytes(u8),
    Area(u8, u8),
    /// Three sizes, in bytes or in the elements of an image.
    Region {
        region: u8,
        image: Option<u8>,
    },
}

impl Command {
    /// Mappings are left out: whether one moves data is the driver's secret.
    pub fn of(function: FunctionId, activity: Activity) -> Option<Command> {
        let (info, name) = (function.info(), function.name());
        let position = |names: &[&str]| names.iter().find_map(|name| info.position(name)).map(|at| at as u8);
        let work = match (position(&["src_ptr", "pSrc"]), position(&["dst_ptr", "pDst"])) {
            // Its first parameter is not a queue.
            _ if function == cl::id::clEnqueueCommandBufferKHR => return None,
            _ if activity == Activity::Launch => Work::Kernel,
            _ if activity != Activity::Transfer => return None,
            _ if name.contains("Fill") || name.contains("Memset") => Work::Fill,
            (Some(from), Some(to)) if name.contains("Memcpy") => Work::CopyPointers { from, to },
            _ if name.contains("Read") => Work::Copy(Direction::DeviceToHost),
            _ if name.contains("Write") => Work::Copy(Direction::HostToDevice),
            _ if name.contains("Copy") => Work::Copy(Direction::DeviceToDevice),
            _ => return None,
        };
        let extent = match (position(&["size", "count"]), position(&["region"]), position(&["width"])) {
            (Some(size), ..) => Extent::Bytes(size),
            (_, Some(region), _) => Extent::Region {
                region,
                image: position(&["image", "src_image", "dst_image", "hImage", "hImageSrc"]),
            },
            (.., Some(width)) => Extent::Area(width, position(&["height"])?),
            _ => Extent::None,
        };
        let blocking =
            info.params.iter().position(|param| param.name.starts_with("blocking")).map(|at| at as u8);
        Some(Command { event: position(&["event", "phEvent"])?, blocking, work, extent })
    }

    pub fn blocks(self, call: &Call) -> bool {
        self.blocking.is_some_and(|at| call.words()[usize::from(at)] != 0)
    }

    /// The work of a call that has succeeded, and its bytes.
    pub fn work(self, call: &Call, memory: &Memory) -> (WorkKind, u64) {
        let word = |at: u8| call.words()[usize::from(at)];
        let copy = |direction| WorkKind::Copy { direction, pageable: false };
        let kind = match self.work {
            Work::Kernel => return (WorkKind::Kernel, 0),
            Work::Fill => WorkKind::Fill,
            Work::Copy(direction) => copy(direction),
            Work::CopyPointers { from, to } => copy(memory.direction(call.api(), word(from), word(to))),
        };
        let bytes = match self.extent {
            Extent::None => 0,
            Extent::Bytes(size) => word(size),
            Extent::Area(width, height) => word(width).saturating_mul(word(height)),
            Extent::Region { region, image } => {
                let element = image.map_or(1, |image| element_size(call, Handle(word(image) as usize)));
                pointer::<u64>(call, region.into()).iter(3).fold(element, u64::saturating_mul)
            }
        };
        (kind, bytes)
    }
}

fn element_size(call: &Call, image: Handle) -> u64 {
    let size = match call.api() {
        Api::Ur => {
            ur_query::Ur(call.driver()).value(ur_query::Subject::Image(image), ur::UR_IMAGE_INFO_ELEMENT_SIZE)
        }
        _ => opencl::OpenCl(call.driver()).value(opencl::Subject::Image(image), cl::CL_IMAGE_ELEMENT_SIZE),
    };
    size.unwrap_or(0)
}
