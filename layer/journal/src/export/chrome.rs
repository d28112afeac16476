//! Chrome's trace event format: one JSON object, with an event on each line.

use super::{BUFFER_BYTES, MARK, Sink, Slice, Track};
use crate::read::{Value, used_sizes};
use std::io::{self, Write};

pub struct Chrome<'a> {
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    /// Scratch space for a value's name.
    text: String,
    is_empty: bool,
    flows: u64,
}

impl<'a> Chrome<'a> {
    pub fn new(out: &'a mut dyn Write, start_wall_ns: u64, rank: Option<u32>) -> Chrome<'a> {
        // HolisticTraceAnalysis finds the rank with a pattern that needs the space.
        let rank =
            rank.map(|rank| format!("\"distributedInfo\": {{\"rank\": {rank}}},\n")).unwrap_or_default();
        let head = format!(
            "{{\"otherData\":{{\"origin\":\"{MARK}\",\"version\":1}},\n{rank}\
             \"baseTimeNanoseconds\":{start_wall_ns},\"displayTimeUnit\":\"ns\",\n\"traceEvents\":["
        );
        Chrome { out, buffer: head.into_bytes(), text: String::new(), is_empty: true, flows: 0 }
    }

    /// Opens an event, up to its thread.
    #[inline]
    fn open(&mut self, phase: &str, track: Track) -> &mut Self {
        let separator = if std::mem::take(&mut self.is_empty) { "\n" } else { ",\n" };
        self.raw(separator).raw("{\"ph\":\"").raw(phase).raw("\",\"pid\":").number(track.pid);
        self.raw(",\"tid\":").number(track.tid)
    }

    #[inline]
    fn close(&mut self, ending: &str) -> io::Result<()> {
        self.raw(ending);
        if self.buffer.len() >= BUFFER_BYTES {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    #[inline(always)]
    fn raw(&mut self, json: &str) -> &mut Self {
        self.buffer.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// Microseconds, exact to the nanosecond.
    #[inline]
    fn time(&mut self, ns: u64) -> &mut Self {
        let digit = |place: u64| b'0' + (ns % 1000 / place % 10) as u8;
        self.number(ns / 1000).buffer.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        self
    }

    #[inline]
    fn string(&mut self, text: &str) -> io::Result<&mut Self> {
        serde_json::to_writer(&mut self.buffer, text)?;
        Ok(self)
    }

    #[inline]
    fn value(&mut self, value: Value) -> io::Result<()> {
        match value {
            Value::Unsigned(number) => self.number(number),
            Value::Signed(number) => self.number(number),
            Value::Bool(truth) => self.raw(if truth { "true" } else { "false" }),
            Value::Text(text) => self.string(text)?,
            Value::Address(address) => {
                let digits = (u64::BITS - (address | 1).leading_zeros()).div_ceil(4);
                let digit = |place: u32| b"0123456789abcdef"[(address >> (4 * place) & 15) as usize];
                self.raw("\"0x").buffer.extend((0..digits).rev().map(digit));
                self.raw("\"")
            }
            Value::Sizes(sizes) => {
                self.raw("[");
                for (index, size) in used_sizes(&sizes).iter().enumerate() {
                    self.raw(if index == 0 { "" } else { "," }).number(*size);
                }
                self.raw("]")
            }
            Value::Enum(..) | Value::Flags(..) => {
                self.text.clear();
                std::fmt::write(&mut self.text, format_args!("{value}")).map_err(io::Error::other)?;
                serde_json::to_writer(&mut self.buffer, &self.text)?;
                self
            }
        };
        Ok(())
    }

    fn metadata(&mut self, track: Track, what: &str, key: &str, value: Value) -> io::Result<()> {
        self.open("M", track)
            .raw(",\"name\":")
            .string(what)?
            .raw(",\"args\":{")
            .string(key)?
            .raw(":")
            .value(value)?;
        self.close("}}")
    }
}

impl Sink for Chrome<'_> {
    fn process(&mut self, pid: u32, name: &str, order: u32) -> io::Result<()> {
        let track = Track { pid, tid: pid };
        self.metadata(track, "process_name", "name", Value::Text(name))?;
        self.metadata(track, "process_sort_index", "sort_index", Value::Unsigned(order.into()))
    }

    fn track(&mut self, track: Track, name: &str) -> io::Result<()> {
        self.metadata(track, "thread_name", "name", Value::Text(name))
    }

    #[inline]
    fn slice<'a>(
        &mut self,
        slice: Slice,
        arguments: impl Iterator<Item = (&'a str, Value<'a>)>,
    ) -> io::Result<()> {
        match slice.end_ns {
            Some(end_ns) => self.open("X", slice.track).raw(",\"dur\":").time(end_ns - slice.start_ns),
            None => self.open("i", slice.track).raw(",\"s\":\"t\""),
        };
        self.raw(",\"ts\":").time(slice.start_ns).raw(",\"cat\":").string(slice.category)?;
        self.raw(",\"name\":").string(slice.name)?.raw(",\"args\":{");
        for (index, (name, value)) in arguments.enumerate() {
            if index > 0 {
                self.raw(",");
            }
            self.string(name)?.raw(":").value(value)?;
        }
        self.close("}}")
    }

    /// Each arrow has its own id, since one call can submit many kernels.
    fn flow(&mut self, from: (Track, u64), to: (Track, u64)) -> io::Result<()> {
        self.flows += 1;
        for (phase, (track, time_ns), ending) in [("s", from, "}"), ("f", to, ",\"bp\":\"e\"}")] {
            let id = self.flows;
            self.open(phase, track).raw(",\"ts\":").time(time_ns).raw(",\"id\":").number(id);
            self.raw(",\"cat\":\"ac2g\",\"name\":\"ac2g\"").close(ending)?;
        }
        Ok(())
    }

    fn counter(&mut self, pid: u32, name: &str, time_ns: u64, value: i64) -> io::Result<()> {
        self.open("C", Track { pid, tid: pid })
            .raw(",\"ts\":")
            .time(time_ns)
            .raw(",\"name\":")
            .string(name)?;
        self.raw(if name.ends_with(" memory") { ",\"args\":{\"bytes\":" } else { ",\"args\":{\"value\":" });
        self.number(value).close("}}")
    }

    fn finish(mut self) -> io::Result<()> {
        self.raw("\n]}\n");
        self.out.write_all(&self.buffer)
    }
}
