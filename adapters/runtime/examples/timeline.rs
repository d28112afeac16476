//! Puts a program's own `tracing` spans and its UR calls on one timeline, in `timeline.json`.

use offtrace_runtime::{Backend, Context, QueueOptions, Result, Runtime};
use tracing_subscriber::layer::SubscriberExt;

fn main() -> Result<()> {
    let (chrome, _written_on_drop) = tracing_chrome::ChromeLayerBuilder::new().file("timeline.json").build();
    tracing::subscriber::with_default(tracing_subscriber::registry().with(chrome), simulate)
}

fn simulate() -> Result<()> {
    let context = Context::new(&Runtime::with_backends(&[Backend::Host])?.default_device()?)?;
    let (queue, field) = (context.queue(QueueOptions::default())?, context.buffer::<u32>(1 << 16)?);
    for step in 0..3 {
        let _span = tracing::info_span!("step", step).entered();
        queue.fill(field.at(0), [field.len()], step, &[])?;
        queue.finish()?;
    }
    Ok(())
}
