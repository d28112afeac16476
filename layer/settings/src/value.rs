//! The types of settings, and how each is read from text.

use crate::Severity;
use offtrace_message as message;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

/// A type that a setting can have.
pub trait Value: Sized {
    /// What stands for the value in a usage line.
    const PLACEHOLDER: &'static str;

    /// Reads `text`. Whatever is wrong with it is added to `problems`.
    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self>;
}

impl<T: Value> Value for Option<T> {
    const PLACEHOLDER: &'static str = T::PLACEHOLDER;

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        if text.is_empty() { Some(None) } else { T::parse(text, problems).map(Some) }
    }
}

impl Value for PathBuf {
    const PLACEHOLDER: &'static str = "PATH";

    fn parse(text: &OsStr, _: &mut Vec<String>) -> Option<Self> {
        Some(text.into())
    }
}

fn trimmed(text: &OsStr) -> String {
    text.to_string_lossy().trim().to_owned()
}

fn expect<T>(value: Option<T>, text: &str, wanted: &str, problems: &mut Vec<String>) -> Option<T> {
    if value.is_none() {
        problems.push(format!("`{text}` is not {wanted}"));
    }
    value
}

fn choose<T: Clone>(text: &str, choices: &[(&str, T)], problems: &mut Vec<String>) -> Option<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    if chosen.is_none() {
        let hint = message::suggestion(text, choices.iter().map(|(name, _)| *name));
        problems.push(format!("unknown value `{text}`{hint}"));
    }
    chosen.map(|(_, value)| value.clone())
}

impl Value for u8 {
    const PLACEHOLDER: &'static str = "N";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        let text = trimmed(text);
        expect(text.parse().ok(), &text, "a number from 0 to 255", problems)
    }
}

impl Value for bool {
    const PLACEHOLDER: &'static str = "on|off";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        let choices =
            [("on", true), ("off", false), ("true", true), ("false", false), ("1", true), ("0", false)];
        choose(&trimmed(text), &choices, problems)
    }
}

impl Value for Duration {
    const PLACEHOLDER: &'static str = "TIME";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        let text = trimmed(text);
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let time = seconds.or_else(|| humantime::parse_duration(&text).ok());
        expect(time, &text, "a time such as 500ms, 30s or 5min", problems)
    }
}

/// A number of bytes. `K`, `M` and `G` are powers of 1024, and `unlimited` is the largest number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl Value for ByteSize {
    const PLACEHOLDER: &'static str = "SIZE";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        let text = trimmed(text);
        if text.eq_ignore_ascii_case("unlimited") {
            return Some(ByteSize(u64::MAX));
        }
        let size = parse_size::Config::new().with_binary().parse_size(&text).ok().map(ByteSize);
        expect(size, &text, "a size such as 64K, 512M or 2G", problems)
    }
}

/// Items split on `,` or `;`, trimmed, without the empty ones. Compare them ignoring case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct List(pub Vec<String>);

impl Value for List {
    const PLACEHOLDER: &'static str = "LIST";

    fn parse(text: &OsStr, _: &mut Vec<String>) -> Option<Self> {
        let text = text.to_string_lossy();
        Some(List(
            text.split([',', ';']).map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect(),
        ))
    }
}

/// A layer of the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LayerName {
    /// Records the timeline.
    Trace,
    /// Prints each call.
    Log,
    /// Checks arguments.
    Params,
    /// Checks the lifetimes of objects.
    Lifetime,
    /// Finds races and hangs.
    Order,
    /// Keeps native errors.
    Errors,
    /// Guards allocations, tracks what was written, and watches the host's own accesses.
    Memory,
    /// Checks the accesses and barriers inside kernels.
    Kernels,
    /// Fails calls on request.
    Inject,
    /// A shared library.
    Plugin(PathBuf),
}

impl LayerName {
    /// The layers that `validate` stands for.
    pub const VALIDATE: [LayerName; 4] = [Self::Params, Self::Lifetime, Self::Order, Self::Errors];
}

impl std::fmt::Display for LayerName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            LayerName::Plugin(path) => path.display().fmt(f),
            built_in => f.write_str(&format!("{built_in:?}").to_lowercase()),
        }
    }
}

/// The stack, outermost first, each layer once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layers(pub Vec<LayerName>);

impl Layers {
    /// Whether the stack has `layer`.
    pub fn has(&self, layer: &LayerName) -> bool {
        self.0.contains(layer)
    }
}

impl Value for Layers {
    const PLACEHOLDER: &'static str = "LIST";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        use LayerName::*;
        let built_in: [(&str, &[LayerName]); 11] = [
            ("validate", &LayerName::VALIDATE),
            ("deep", &[Params, Lifetime, Order, Errors, Memory, Kernels]),
            ("trace", &[Trace]),
            ("log", &[Log]),
            ("params", &[Params]),
            ("lifetime", &[Lifetime]),
            ("order", &[Order]),
            ("errors", &[Errors]),
            ("memory", &[Memory]),
            ("kernels", &[Kernels]),
            ("inject", &[Inject]),
        ];
        let mut layers = Layers::default();
        for item in List::parse(text, problems)?.0 {
            let named = if item.contains('/') || item.contains(".so") {
                vec![Plugin(item.into())]
            } else {
                choose(&item, &built_in, problems).unwrap_or_default().to_vec()
            };
            for layer in named {
                if !layers.has(&layer) {
                    layers.0.push(layer);
                }
            }
        }
        Some(layers)
    }
}

/// What to do at an error finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    /// Go on.
    #[default]
    Continue,
    /// Raise SIGABRT.
    Abort,
    /// Raise SIGTRAP.
    Trap,
}

impl Value for OnError {
    const PLACEHOLDER: &'static str = "continue|abort|trap";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        let choices = [("continue", OnError::Continue), ("abort", OnError::Abort), ("trap", OnError::Trap)];
        choose(&trimmed(text), &choices, problems)
    }
}

impl Value for Severity {
    const PLACEHOLDER: &'static str = "error|warning";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        choose(&trimmed(text), &[("error", Severity::Error), ("warning", Severity::Warning)], problems)
    }
}

/// What switches recording on and off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// This signal.
    Signal(libc::c_int),
    /// `cuProfilerStart` and `cuProfilerStop`.
    Profiler,
}

impl Value for Trigger {
    const PLACEHOLDER: &'static str = "SIGUSR1|SIGUSR2|profiler";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        let choices = [
            ("SIGUSR1", Trigger::Signal(libc::SIGUSR1)),
            ("SIGUSR2", Trigger::Signal(libc::SIGUSR2)),
            ("profiler", Trigger::Profiler),
        ];
        choose(&trimmed(text), &choices, problems)
    }
}

/// The way in for OpenCL calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OpenClDoor {
    /// The layer, and the stand-in where the loader needs it.
    #[default]
    Auto,
    /// Only the loader's layer interface.
    Layer,
    /// The stand-in, whatever the loader.
    StandIn,
}

impl Value for OpenClDoor {
    const PLACEHOLDER: &'static str = "auto|layer|stand-in";

    fn parse(text: &OsStr, problems: &mut Vec<String>) -> Option<Self> {
        let choices =
            [("auto", OpenClDoor::Auto), ("layer", OpenClDoor::Layer), ("stand-in", OpenClDoor::StandIn)];
        choose(&trimmed(text), &choices, problems)
    }
}
