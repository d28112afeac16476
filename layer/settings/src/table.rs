//! The one table of settings. A row gives a field of [`Settings`], an `OFFTRACE_*` variable, an
//! option of `offtrace run`, and a line of the manual.

use super::value::{ByteSize, Layers, List, OnError, OpenClDoor, Trigger, Value};
use super::{Row, settings};
use crate::Severity;
use std::path::PathBuf;
use std::time::Duration;

settings! {
    /// The stack, outermost first: `validate` (= `params,lifetime,order,errors`), `trace`, `log`,
    /// `memory`, `kernels`, `deep` (= `validate,memory,kernels`), `inject`, or a plug-in's path. Unset or empty: off.
    /// `run` uses `trace,validate`.
    layers: Layers = "";
    /// The output folder. `%p` is the pid, `%r` the rank, `%h` the host. Many processes may share
    /// one. The default is a new folder under `offtrace-out`.
    output: Option<PathBuf> = "";
    /// Switch on only in processes whose name or rank matches: patterns with `*` and `?`, ranks,
    /// or ranges such as `0-3`.
    only: List = "";
    /// At an error finding: `continue`, `abort`, or `trap` into a debugger.
    on_error: OnError = "continue";
    /// A TOML file of findings to accept in silence.
    suppressions: Option<PathBuf> = "";
    /// The exit status of `offtrace run` if there was a finding, or no call was seen.
    error_exitcode: Option<u8> = "";
    /// The least severity that counts for that exit status: `error` or `warning`.
    fail_on: Severity = "error";
    /// `FUNCTION=STATUS[@N]`, in a list: fail that function, always or on its Nth call.
    inject: List = "";
    /// What a UR program runs on: `vendor` (the adapters it would have had; the default, where it has
    /// any), ours (`host`, `opencl`, `cuda`, `level_zero`, `hip`), or the path of a UR adapter library.
    adapters: List = "";
    /// Cap on a process's journal, such as `512M`, or `unlimited`. Past it the oldest calls go, and the
    /// trace says how many. The default is 1G, or less where free space is short or many journals are large.
    max_size: Option<ByteSize> = "";
    /// Record when kernels and copies ran on the device. Off, the trace has the host's calls only.
    device_records: bool = "on";
    /// Draw the bookkeeping calls that frameworks make by the thousand, instead of counting them.
    all_calls: bool = "off";
    /// Learn tensors and operators from PyTorch, and arrays from CuPy. Off, their pools are single allocations.
    frameworks: bool = "on";
    /// Sample the stacks of the threads that make calls, this often, such as `1ms`. The report then says what the host
    /// did while the device was idle.
    sample: Option<Duration> = "";
    /// Start recording this long after the process's first call, such as `30s`.
    delay: Option<Duration> = "";
    /// Stop recording after this long.
    duration: Option<Duration> = "";
    /// Record only while switched on: by a signal (`SIGUSR1` or `SIGUSR2`, on and off in turn), or by
    /// the program's `cuProfilerStart` and `cuProfilerStop`, or HIP's (`profiler`).
    trigger: Option<Trigger> = "";
    /// Report a wait that has lasted this long as a `hang`; `0s` for never. One that can't end is
    /// reported at once.
    hang_after: Duration = "30s";
    /// How many guard bytes the `memory` layer puts after each allocation.
    guard_size: ByteSize = "4K";
    /// The kernels that the `kernels` layer checks: patterns with `*` and `?`. Empty: all.
    kernels: List = "";
    /// Have the `kernels` layer look for races and unwritten local memory too. That is most of its cost.
    kernel_races: bool = "on";
    /// The file that the `log` layer appends to, instead of standard error. `%p`, `%r` and `%h` work.
    log_file: Option<PathBuf> = "";
    /// How OpenCL calls reach us: as a loader's `layer`, through a `stand-in` for the loader, or
    /// `auto`, which adds the stand-in where the loader has no layer support.
    opencl_door: OpenClDoor = "auto";
    /// The CUPTI library that times CUDA's device work, where it isn't found beside the program's own
    /// CUDA libraries or on the library path.
    cupti: Option<PathBuf> = "";
}
