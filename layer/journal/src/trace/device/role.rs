//! What each OpenCL and UR function has to do with the timing of commands.

use super::command::Command;
use crate::signature::Activity;
use offtrace_api::{Api, FunctionId, cl, ur};

/// A function's part. A query carries the name that asks it for a reference count.
#[derive(Clone, Copy)]
pub enum Role {
    /// It gives UR devices: an array in its fourth word, whose capacity is the third.
    ListsDevices,
    CreatesQueue,
    Enqueues(Command),
    /// It maps memory, and may wait for its queue to do so.
    Maps,
    Finishes,
    /// It waits for the events in its first two words.
    WaitsForEvents,
    /// It asks to be called back when an event reaches the state in its second word.
    SetsCallback,
    ReleasesQueue,
    /// It may end a context, which our events must not keep alive.
    ReleasesContext,
    /// After it, no UR handle may be used.
    TearsDown,
    /// It starts or ends the capture of a UR queue, whose commands meanwhile don't run.
    Captures(bool),
    QueueInfo(u32),
    EventInfo(u32),
    ContextInfo(u32),
    ProfilingInfo,
}

impl Role {
    pub fn of(function: FunctionId, activity: Activity) -> Option<Role> {
        Some(match function.name() {
            _ if function.api() == Api::Cuda => return None,
            "urDeviceGet" | "urDeviceGetSelected" | "urDevicePartition" => Role::ListsDevices,
            "clCreateCommandQueue"
            | "clCreateCommandQueueWithProperties"
            | "clCreateCommandQueueWithPropertiesKHR"
            | "urQueueCreate"
            | "urQueueCreateWithNativeHandle" => Role::CreatesQueue,
            "clEnqueueMapBuffer" | "clEnqueueMapImage" | "clEnqueueSVMMap" | "urEnqueueMemBufferMap" => {
                Role::Maps
            }
            "clFinish" | "urQueueFinish" => Role::Finishes,
            "clWaitForEvents" | "urEventWait" => Role::WaitsForEvents,
            "clSetEventCallback" | "urEventSetCallback" => Role::SetsCallback,
            "clReleaseCommandQueue" | "urQueueRelease" => Role::ReleasesQueue,
            "clReleaseContext" | "urContextRelease" | "urAdapterRelease" => Role::ReleasesContext,
            "urLoaderTearDown" => Role::TearsDown,
            "urQueueBeginGraphCaptureExp" | "urQueueBeginCaptureIntoGraphExp" => Role::Captures(true),
            "urQueueEndGraphCaptureExp" => Role::Captures(false),
            "clGetCommandQueueInfo" => Role::QueueInfo(cl::CL_QUEUE_REFERENCE_COUNT),
            "urQueueGetInfo" => Role::QueueInfo(ur::UR_QUEUE_INFO_REFERENCE_COUNT),
            "clGetEventInfo" => Role::EventInfo(cl::CL_EVENT_REFERENCE_COUNT),
            "urEventGetInfo" => Role::EventInfo(ur::UR_EVENT_INFO_REFERENCE_COUNT),
            "clGetContextInfo" => Role::ContextInfo(cl::CL_CONTEXT_REFERENCE_COUNT),
            "urContextGetInfo" => Role::ContextInfo(ur::UR_CONTEXT_INFO_REFERENCE_COUNT),
            "clGetEventProfilingInfo" | "urEventGetProfilingInfo" => Role::ProfilingInfo,
            _ => Role::Enqueues(Command::of(function, activity)?),
        })
    }
}
