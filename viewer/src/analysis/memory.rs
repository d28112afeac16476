//! The memory that one process has allocated, from the counter that each API has in the journal.

use offtrace_api::Api;

struct Counter {
    name: String,
    /// Whether the API's adapters allocate from other APIs, whose counters then hold the same bytes.
    has_adapters: bool,
    bytes: u64,
}

/// The latest value of each API's counter.
pub struct Memory {
    counters: Vec<Counter>,
    /// The most bytes that were in use at once.
    pub peak: u64,
    /// The most bytes that pools had given out at once.
    pub peak_in_use: Option<u64>,
}

impl Default for Memory {
    fn default() -> Memory {
        let counter = |api: Api| Counter {
            name: format!("{} memory", api.title()),
            has_adapters: api.has_adapters(),
            bytes: 0,
        };
        Memory { counters: Api::all().map(counter).collect(), peak: 0, peak_in_use: None }
    }
}

impl Memory {
    /// Takes a counter's new value. Returns the bytes now in use, unless the counter isn't about memory.
    pub fn update(&mut self, name: &str, value: i64) -> Option<u64> {
        if name == offtrace_journal::POOL_COUNTER {
            self.peak_in_use = self.peak_in_use.max(Some(value.max(0) as u64));
        }
        self.counters.iter_mut().find(|counter| counter.name == name)?.bytes = value.max(0) as u64;
        let sum = |has_adapters: bool| {
            let counters = self.counters.iter().filter(|counter| counter.has_adapters == has_adapters);
            counters.fold(0u64, |sum, counter| sum.saturating_add(counter.bytes))
        };
        let bytes = sum(true).max(sum(false));
        self.peak = self.peak.max(bytes);
        Some(bytes)
    }
}
