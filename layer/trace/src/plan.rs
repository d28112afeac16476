//! What the trace does for each call of one function, worked out at the function's first call.

use crate::device::Part;
use crate::kernels::Change;
use crate::memory::Accounting;
use crate::programs;
use crate::signature::{Signature, Source};
use crate::sites::Sites;
use offtrace_api::{FunctionId, Word};
use offtrace_core::apis::{self, Action, Derived, Effect, Object};
use offtrace_core::{Call, Outcome, Settings};
use offtrace_journal::read::LaunchSizes;
use offtrace_journal::write::{Journal, put};
use smallvec::SmallVec;
use std::ffi::c_char;

/// A field's place among a record's arguments.
#[derive(Clone, Copy)]
pub struct Place {
    offset: u16,
    bytes: u8,
}

impl Place {
    #[inline(always)]
    pub fn store(self, arguments: &mut [u8], value: u64) {
        if self.bytes == 4 {
            put(arguments, self.offset.into(), (value as u32).to_le_bytes());
        } else {
            put(arguments, self.offset.into(), value.to_le_bytes());
        }
    }

    #[inline]
    fn store_sizes(self, arguments: &mut [u8], sizes: [u64; 3]) {
        if self.bytes == 3 * 4 {
            put(
                arguments,
                self.offset.into(),
                bytemuck::cast::<_, [u8; 12]>(sizes.map(|size| (size as u32).to_le())),
            );
        } else {
            put(arguments, self.offset.into(), bytemuck::cast::<_, [u8; 24]>(sizes.map(u64::to_le)));
        }
    }
}

/// Values to store when a call returns.
pub type Results = SmallVec<[(Place, u64); 6]>;

pub struct Plan {
    /// Whether a call needs nothing but a record with its `words`.
    pub is_plain: bool,
    /// Whether successful calls are only counted.
    pub is_counted: bool,
    /// Whether a driver may start its compiler during a call.
    pub may_compile: bool,
    /// Whether its calls give a device work that a layer of the API's own will report.
    pub is_timed_elsewhere: bool,
    pub effect: &'static Effect,
    /// The size of a record's arguments.
    pub bytes: usize,
    words: Box<[(Place, u8)]>,
    /// The other fields that are known at a call's entry, and those that are read once it has succeeded.
    inputs: Box<[(Place, Source)]>,
    outputs: Box<[(Place, Source)]>,
    /// Where a launch's kernel name goes, and the word that has the kernel.
    pub kernel: Option<(Place, usize)>,
    pub site: Option<(Place, Sites)>,
    pub shapes_program: bool,
    pub kernels: Option<Change>,
    pub memory: Option<Accounting>,
    pub device: Option<Part>,
}

impl Plan {
    /// Makes the plan, and describes the function in the journal. `has_clock`: the trace times its API.
    pub fn new(function: FunctionId, journal: &Journal, settings: &Settings, has_clock: bool) -> Plan {
        let (signature, effect) = (Signature::of(function), apis::effect(function));
        journal.define_function(signature.describe(function));
        let (mut words, mut others, mut kernel, mut site, mut offset) =
            (Vec::new(), Vec::new(), None, None, 0);
        for (field, source) in &signature.fields {
            let place = Place { offset, bytes: field.bytes };
            offset += u16::from(field.bytes);
            match *source {
                Source::Word(at) => words.push((place, at as u8)),
                Source::KernelName(at) => kernel = Some((place, at)),
                Source::Site => site = Sites::of(effect).map(|sites| (place, sites)),
                other => others.push((place, other)),
            }
        }
        let (kernels, memory) = (Change::of(effect), Accounting::of(effect));
        let device = Part::of(effect).filter(|_| has_clock && settings.device_records);
        let is_counted = effect.keeps_books && !settings.all_calls;
        let shapes_program = programs::shapes_one(effect);
        let has_more = shapes_program || kernels.is_some() || memory.is_some() || device.is_some();
        let is_plain = others.is_empty() && site.is_none() && !has_more && !is_counted;
        let (outputs, inputs): (Vec<_>, Vec<_>) = others.into_iter().partition(|(_, source)| {
            matches!(source, Source::Text(_) | Source::Written(_) | Source::Returned | Source::Digest)
        });
        Plan {
            is_plain,
            is_counted,
            may_compile: may_compile(effect),
            is_timed_elsewhere: !has_clock && effect.action.gives_work(),
            effect,
            bytes: signature.bytes(),
            words: words.into(),
            inputs: inputs.into(),
            outputs: outputs.into(),
            kernel,
            site,
            shapes_program,
            kernels,
            memory,
            device,
        }
    }

    /// Stores the arguments that are words of the call.
    #[inline(always)]
    pub fn store_words(&self, words: &[Word], arguments: &mut [u8]) {
        for &(place, at) in &self.words {
            place.store(arguments, words[usize::from(at)]);
        }
    }

    /// Stores all that is known at the call's entry.
    #[inline]
    pub fn store_inputs(&self, call: &Call, arguments: &mut [u8]) {
        let words = call.words();
        self.store_words(words, arguments);
        for &(place, source) in &self.inputs {
            if let Source::Derived(Derived::Handle(_, read)) = source {
                place.store(arguments, read(call).0 as u64);
            } else if let Some(sizes) = sizes(source, call) {
                place.store_sizes(arguments, sizes);
            }
        }
    }

    /// The work-items in a group of the launch `call`; zero where the driver chooses.
    pub fn group_size(&self, call: &Call) -> u64 {
        let group =
            self.inputs.iter().filter_map(|&(_, source)| sizes(source, call)).nth(1).unwrap_or_default();
        LaunchSizes::product(group)
    }

    /// Adds what a successful call made, and the strings that the driver has now shown to be sound.
    #[inline]
    pub fn read_outputs(
        &self,
        call: &Call,
        outcome: Outcome,
        digest: u64,
        journal: &Journal,
        results: &mut Results,
    ) {
        for &(place, source) in &self.outputs {
            let value = match source {
                Source::Text(at) => {
                    journal.text(&call.pointer::<c_char>(at).text().unwrap_or_default()).into()
                }
                Source::Written(at) => call.pointer::<Word>(at).read().unwrap_or(0),
                Source::Returned => outcome.value,
                Source::Digest => digest,
                _ => continue,
            };
            results.push((place, value));
        }
    }
}

/// The value of a field that holds sizes.
#[inline(always)]
fn sizes(source: Source, call: &Call) -> Option<[u64; 3]> {
    match source {
        Source::Sizes { array, length } => {
            // With any other length the driver fails before it reads the array.
            let length = Some(length.map_or(3, |at| call.words()[at] as usize)).filter(|&length| length <= 3);
            let mut sizes = [0; 3];
            call.pointer(array).read_into(&mut sizes[..length.unwrap_or(0)]);
            Some(sizes)
        }
        Source::Dimensions(at) => call.words()[at..].first_chunk().copied(),
        Source::Derived(Derived::Sizes(_, read)) => Some(read(call).map(u64::from)),
        _ => None,
    }
}

/// Drivers start their compilers as they start themselves, and when they first see a program.
fn may_compile(effect: &Effect) -> bool {
    match effect.object {
        Object::Platform | Object::Program => true,
        Object::Device => effect.action == Action::Finds,
        Object::Context | Object::Kernel => effect.action == Action::Creates,
        _ => false,
    }
}
