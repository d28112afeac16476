//! A layer for a program that must never stall: it warns of each blocking OpenCL read, and marks the
//! time that it took in the trace.
//!
//! ```sh
//! cargo build --release
//! offtrace run --layers trace,target/release/libblocking_reads.so -- ./app
//! ```

use offtrace_plugin::api::{Status, cl};
use offtrace_plugin::{Call, Layer, Severity, Verdict, export_layer};

struct BlockingReads;

impl Layer for BlockingReads {
    fn name(&self) -> &str {
        "blocking-reads"
    }

    fn wants(&self, function: &str) -> bool {
        function == "clEnqueueReadBuffer"
    }

    fn enter(&self, call: &mut Call) -> Verdict {
        *call.scratch() = call.trace().now_ns();
        Verdict::Proceed
    }

    fn exit(&self, call: &mut Call, status: Status) {
        let Some(read) = call.args::<cl::clEnqueueReadBuffer>() else { return };
        if status.is_success() && read.blocking_read != cl::CL_FALSE {
            let message = format!("stalls the host for {} bytes", read.size);
            call.report("blocking-read", Severity::Warning, &message, "pass CL_FALSE, and wait later");
            let start = *call.scratch();
            call.trace().range("stalled", start, call.trace().now_ns());
        }
    }
}

export_layer!(BlockingReads);
