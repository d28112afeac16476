//! Calls as `tracing` spans, on one timeline with the program's own.

use crate::context_on;
use offtrace_runtime::{Backend, QueueOptions};
use tracing_subscriber::layer::SubscriberExt;

#[test]
fn calls_nest_in_the_programs_own_spans() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (chrome, guard) = tracing_chrome::ChromeLayerBuilder::new().file(file.path()).build();
    // While there is one subscriber only, a thread without any can switch a span off for all threads.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let queue = context_on(Backend::Host).queue(QueueOptions::default()).unwrap();
    tracing::subscriber::with_default(tracing_subscriber::registry().with(chrome), || {
        tracing::info_span!("step").in_scope(|| queue.finish().unwrap());
    });
    drop(guard);
    let events: Vec<serde_json::Value> = serde_json::from_reader(file).unwrap();
    let spans = events.iter().filter(|event| event["ph"] != "M");
    let spans: Vec<_> =
        spans.map(|event| format!("{} {}", event["ph"], event["name"]).replace('"', "")).collect();
    assert_eq!(spans, ["B step", "B urQueueFinish", "E urQueueFinish", "E step"]);
}
