//! Call sites: stacks captured cheaply, stored once each, and turned into names only when shown.

mod caller;
pub(crate) mod fork_gate;
mod frame;
mod guess;
mod module;
mod modules;
mod others;
mod place;
mod python;
mod script;
mod symbols;
mod unwind;

pub use caller::Caller;
pub use frame::Frame;
pub use modules::loads;
pub use others::OtherStacks;
pub use script::Borrowed;
pub use symbols::{Symbols, demangle};

pub(crate) use module::Module;
pub(crate) use others::ScriptThread;
pub(crate) use symbols::inlined_frames;
pub(crate) use unwind::{Registers, Start};

use python::{Interpreter, RawFrame};
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use unwind::Reach;

/// The most frames kept of one stack.
const MAX_FRAMES: usize = 48;
/// The most frames walked of a stack whose recursions are folded.
const MAX_FOLDED_FRAMES: usize = 20_000;
/// In a Python program the script's lines tell the story, and a framework's dispatch is deep.
const MAX_FRAMES_UNDER_SCRIPT: usize = 6;
/// The most native frames for a Python program's threads that run no Python.
const MAX_FRAMES_BESIDE_SCRIPT: usize = 12;
const MAX_PYTHON_FRAMES: usize = 32;
/// The start of the `module` of a Python frame's [`Location`]. No file's path starts like this.
const PYTHON_PREFIX: &str = "python:";
/// Past this many distinct stacks, new ones keep only their innermost frames, so memory stays bounded.
const MAX_SITES: u32 = 100_000;
const FRAMES_WHEN_FULL: usize = 3;

/// A hash table that only grows, with no lock: threads and forked children can always use it.
static BUCKETS: [AtomicPtr<Site>; 1 << 14] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 1 << 14];
static COUNT: AtomicU32 = AtomicU32::new(0);

/// One distinct stack. It lives as long as the process.
#[derive(Debug)]
pub struct Site {
    id: u32,
    returns: Box<[usize]>,
    python: Box<[RawFrame]>,
    /// The files and lines of the frames in `python`. They are read at once, since code objects can be freed.
    script: Box<[Location]>,
    next: Option<&'static Site>,
    sequel: guess::Sequel,
}

/// A place in code that another process can turn into a name, with [`Symbols`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The executable or library; empty for code made at run time; `python:FUNCTION:FILE` in a script.
    pub module: PathBuf,
    /// The address, in that file's own numbering, of a byte of the call instruction; in a script, the line.
    pub offset: u64,
}

impl Site {
    /// The stack from `start`. A stack that was met before takes no lock.
    pub(crate) fn capture(start: Start) -> &'static Site {
        match Interpreter::running() {
            Some(interpreter) => Site::capture_in_script(start, interpreter),
            None => Site::guess(start, &[], &Reach::ALL),
        }
    }

    #[inline(never)]
    fn capture_in_script(start: Start, interpreter: &Interpreter) -> &'static Site {
        script::with_frames(interpreter, |python| Site::guess(start, python, &reach(interpreter, python)))
    }

    /// The site with the frames `python`, and the native frames from `start` as far as `reach`.
    #[inline(always)]
    fn guess(start: Start, python: &[RawFrame], reach: &Reach) -> &'static Site {
        guess::or_walk(start, python, reach, || Site::capture_by_walk(start, python, reach))
    }

    #[inline(never)]
    fn capture_by_walk(start: Start, python: &[RawFrame], reach: &Reach) -> &'static Site {
        let mut returns = [0; MAX_FRAMES];
        let count = start.return_addresses(modules::unwinder, reach, &mut returns);
        Site::find(&returns[..count], python).unwrap_or_else(|| Site::capture_new(start))
    }

    /// Walks again, since the first walk may have gone by what was true of an unloaded library.
    #[cold]
    fn capture_new(start: Start) -> &'static Site {
        if modules::notice_changes() {
            Interpreter::seek();
        }
        let interpreter = Interpreter::running();
        let store = |python: &[RawFrame], reach: &Reach| {
            let mut returns = [0; MAX_FRAMES];
            let count = start.return_addresses(modules::unwinder, reach, &mut returns);
            Site::store(&returns[..count], python, interpreter)
        };
        match interpreter {
            Some(it) => script::with_frames(it, |python| store(python, &reach(it, python))),
            None => store(&[], &Reach::ALL),
        }
    }

    /// The stack of the code on this thread that a signal has interrupted with the registers `top`.
    pub(crate) fn interrupted(top: Registers) -> &'static Site {
        if modules::notice_changes() {
            Interpreter::seek();
        }
        let (interpreter, mut python) = (Interpreter::running(), [RawFrame::default(); MAX_PYTHON_FRAMES]);
        let depth = interpreter.map_or(0, |interpreter| interpreter.walk(&mut python));
        let stop = interpreter.filter(|_| depth > 0).map_or(0..0, |interpreter| interpreter.text.clone());
        let frames = Site::walk_interrupted(top).map(|frame| frame.ip as usize);
        let before_script = frames.enumerate().take_while(|(index, ip)| *index == 0 || !stop.contains(ip));
        let returns = Vec::from_iter(before_script.map(|(_, ip)| ip));
        Site::store(&returns, &python[..depth], interpreter)
    }

    /// The native stack of another thread, which stands still with the registers `top`.
    pub(crate) fn of_thread(top: Registers) -> &'static Site {
        modules::notice_changes();
        let mut returns = Vec::new();
        for frame in unwind::interrupted::frames(top, modules::unwinder).take(MAX_FOLDED_FRAMES) {
            // A recursion is kept once, so that the frames beyond it fit.
            if returns.len() < MAX_FRAMES && !returns.contains(&(frame.ip as usize)) {
                returns.push(frame.ip as usize);
            }
        }
        Site::store(&returns, &[], None)
    }

    pub(crate) fn walk_interrupted(top: Registers) -> impl Iterator<Item = Registers> {
        unwind::interrupted::frames(top, modules::unwinder).take(MAX_FRAMES)
    }

    /// A stack with no frame.
    pub fn empty() -> &'static Site {
        static EMPTY: std::sync::LazyLock<Site> = std::sync::LazyLock::new(|| Site {
            id: u32::MAX,
            returns: Box::default(),
            python: Box::default(),
            script: Box::default(),
            next: None,
            sequel: Default::default(),
        });
        &EMPTY
    }

    /// The site of frames that were captured just now, on this thread.
    fn store(returns: &[usize], python: &[RawFrame], interpreter: Option<&Interpreter>) -> &'static Site {
        // A library that is met now can be named after it has been unloaded.
        for address in returns {
            modules::holding(address.wrapping_sub(1));
        }
        let lent = Borrowed::lender_of(python).map_or(&[][..], |lender| &lender.script);
        let own = &python[..python.len() - lent.len()];
        let count = if is_full() { python.len().min(FRAMES_WHEN_FULL) } else { python.len() };
        // SAFETY: the thread's own frames are still on its stack.
        let describe = |&frame| Some(unsafe { interpreter?.describe(frame) });
        let script = || own.iter().filter_map(describe).chain(lent.iter().cloned()).take(count).collect();
        Site::intern(returns, &python[..count], script)
    }

    #[inline]
    fn find(returns: &[usize], python: &[RawFrame]) -> Option<&'static Site> {
        Site::chain(bucket(returns, python).load(Ordering::Acquire)).find(|site| site.is(returns, python))
    }

    fn intern(returns: &[usize], python: &[RawFrame], script: impl Fn() -> Box<[Location]>) -> &'static Site {
        let bucket = bucket(returns, python);
        loop {
            let head = bucket.load(Ordering::Acquire);
            if let Some(site) = Site::chain(head).find(|site| site.is(returns, python)) {
                return site;
            }
            if is_full() && returns.len() > FRAMES_WHEN_FULL {
                return Site::intern(&returns[..FRAMES_WHEN_FULL], python, script);
            }
            let site = Box::leak(Box::new(Site {
                id: COUNT.fetch_add(1, Ordering::Relaxed),
                returns: returns.into(),
                python: python.into(),
                script: script(),
                next: Site::chain(head).next(),
                sequel: Default::default(),
            }));
            if bucket.compare_exchange(head, site, Ordering::AcqRel, Ordering::Acquire).is_ok() {
                return site;
            }
        }
    }

    /// The sites of the bucket that holds `head`.
    fn chain(head: *const Site) -> impl Iterator<Item = &'static Site> {
        // SAFETY: a bucket holds null or a leaked site.
        std::iter::successors(unsafe { head.as_ref() }, |site| site.next)
    }

    fn is(&self, returns: &[usize], python: &[RawFrame]) -> bool {
        *self.returns == *returns && *self.python == *python
    }

    /// A small number that no other site of this process has.
    #[inline]
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The frames as places in files, innermost first, without those of the API's loader.
    pub fn locations(&self) -> Vec<Location> {
        self.all_locations().skip_while(Location::is_in_loader).collect()
    }

    pub(crate) fn all_locations(&self) -> impl Iterator<Item = Location> {
        self.returns
            .iter()
            .map(|address| Location::of(address.wrapping_sub(1)))
            .chain(self.script.iter().cloned())
    }

    /// The frames with their names and lines. Unless `thorough`, huge libraries' frames go unnamed.
    pub fn frames(&self, symbols: &mut Symbols, thorough: bool) -> Vec<Frame> {
        self.locations().iter().flat_map(|location| symbols.frames(location, thorough)).collect()
    }
}

impl Location {
    pub(crate) fn of(address: usize) -> Location {
        modules::locate(address)
    }

    fn in_python(function: &str, file: &str, line: u32) -> Location {
        let module = format!("{PYTHON_PREFIX}{}:{file}", function.replace(':', "_"));
        Location { module: module.into(), offset: line.into() }
    }

    /// The frame, if this is a place in a Python script.
    fn python_frame(&self) -> Option<Frame> {
        let (function, file) = self.module.to_str()?.strip_prefix(PYTHON_PREFIX)?.split_once(':')?;
        Some(Frame {
            function: Some(function.into()),
            file: Some(file.into()),
            line: self.offset.try_into().ok().filter(|&line| line > 0),
            module: Some("python".into()),
            offset: None,
        })
    }

    fn is_in_loader(&self) -> bool {
        let name = self.module.file_name().unwrap_or_default().to_string_lossy();
        offtrace_api::Api::all().flat_map(|api| api.info().loaders).any(|loader| name.starts_with(loader))
    }
}

/// The loaded executable or library that holds `address`.
pub(crate) fn module_holding(address: usize) -> Option<&'static Module> {
    modules::holding(address).map(|known| &known.module)
}

/// How far the native frames go beside these frames of a script. The interpreter's own say nothing, and differ as it
/// specialises a line's bytecode.
#[inline]
fn reach(interpreter: &Interpreter, python: &[RawFrame]) -> Reach {
    match python.len() {
        0 => Reach { most: MAX_FRAMES_BESIDE_SCRIPT, stop: 0..0 },
        _ => Reach { most: MAX_FRAMES_UNDER_SCRIPT, stop: interpreter.text.clone() },
    }
}

fn is_full() -> bool {
    COUNT.load(Ordering::Relaxed) >= MAX_SITES
}

#[inline]
fn bucket(returns: &[usize], python: &[RawFrame]) -> &'static AtomicPtr<Site> {
    &BUCKETS[rustc_hash::FxBuildHasher.hash_one((returns, python)) as usize % BUCKETS.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(never)]
    fn entry_point() -> &'static Site {
        let words = std::hint::black_box([0u64]);
        std::hint::black_box(Site::capture(Start::above(words.as_ptr().addr())))
    }

    /// Recurses through frames of two kinds, by the bits of `path`. An array that is aligned needs a frame pointer.
    #[inline(never)]
    fn descend(path: u32, reach: &Reach) -> [&'static Site; 2] {
        #[repr(align(256))]
        struct Aligned(u8);
        #[inline(never)]
        fn aligned(path: u32, reach: &Reach) -> [&'static Site; 2] {
            let local = Aligned(0);
            std::hint::black_box((descend(path, reach), std::hint::black_box(&local).0)).0
        }
        let words = std::hint::black_box([0u64]);
        let start = Start::above(words.as_ptr().addr());
        std::hint::black_box(match path {
            0 | 1 => [Site::guess(start, &[], reach), Site::capture_by_walk(start, &[], reach)],
            _ if path % 2 == 1 => aligned(path / 2, reach),
            _ => descend(path / 2, reach),
        })
    }

    #[test]
    fn a_guessed_site_is_always_the_one_that_a_walk_finds() {
        let loops: [&[u32]; 4] = [&[9], &[9, 10], &[9, 9, 11, 37], &[37, 5, 9, 2, 1]];
        let outer = descend(9, &Reach::ALL)[1].returns[3];
        let reaches = [Reach::ALL, Reach { most: 2, stop: 0..0 }, Reach { most: 9, stop: outer..outer + 1 }];
        for (reach, paths) in reaches.iter().flat_map(|reach| loops.map(|paths| (reach, paths))) {
            for path in paths.repeat(5) {
                let [guessed, walked] = descend(path, reach);
                assert_eq!(guessed.id(), walked.id(), "{path}, {} frames", reach.most);
            }
        }
    }

    #[test]
    fn a_stack_starts_at_the_caller_and_is_stored_once() {
        let (sites, line) = ([(); 2].map(|()| entry_point()), line!());
        let other = entry_point();
        let frames = sites[0].frames(&mut Symbols::default(), true);
        assert_eq!(frames[0].line, Some(line), "{frames:#?}");
        assert!(frames[0].file.as_ref().unwrap().ends_with("site/mod.rs"));
        assert_ne!(sites[0].id(), other.id());
        assert_eq!(Site::find(&other.returns, &[]).map(Site::id), Some(other.id()));
    }
}
