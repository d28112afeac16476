//! Runs `y = a * x + y` on the best device, with a kernel in that device's language.
//!
//! `cargo run -p offtrace-runtime --example saxpy`; put `offtrace run --` before it for a trace.

use offtrace_runtime::{Arg, Backend, Context, Grid, Kernels, Program, QueueOptions, Result, Runtime};

const OPENCL_C: &str = "kernel void saxpy(float a, global const float *x, global float *y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}";
const CUDA: &str = r#"extern "C" __global__ void saxpy(float a, const float *x, float *y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}"#;

fn program(context: &Context) -> Result<Program> {
    let source = match context.device().backend() {
        Backend::OpenCl => OPENCL_C,
        Backend::Cuda => CUDA,
        _ => {
            return context.host_program(Kernels::new().with("saxpy", |item| {
                let (i, x, y) = (item.id()[0], item.memory::<f32>(1), item.memory::<f32>(2));
                y.set(i, y.get(i) + item.value::<f32>(0) * x.get(i));
            }));
        }
    };
    // SAFETY: the kernel touches one element of each array for each work-item.
    unsafe { context.program(source, "") }
}

fn main() -> Result<()> {
    let device = Runtime::new()?.default_device()?;
    let context = Context::new(&device)?;
    let saxpy = program(&context)?.kernel("saxpy")?;
    let queue = context.queue(QueueOptions { profiling: true, ..QueueOptions::default() })?;

    let (x, y) = (context.buffer_from(&[1f32, 2.0, 3.0, 4.0])?, context.buffer_from(&[10f32; 4])?);
    let done =
        queue.launch(&saxpy, Grid::new([4]), &[Arg::value(&2f32), Arg::input(&x), Arg::memory(&y)], &[])?;
    let result = queue.read(&y, &[&done])?;

    let time = done.device_time()?;
    println!("{result:?} on {}, in {} ns", device.properties().name, time.end - time.start);
    Ok(())
}
