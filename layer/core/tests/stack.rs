//! The stack's promises, on a driver of one function. A process has one stack, so this is one test.

use offtrace_core::api::{Args, Handle, Status, cl};
use offtrace_core::{Call, Driver, Layer, Next, Outcome, Settings, Verdict, dispatch, lifecycle, unseen};
use std::sync::Mutex;

static DRIVER: Driver = Driver::new();
static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());

const SWAPPED: usize = 1;
const REFUSED: usize = 2;
const PANICS: usize = 3;

fn note(what: String) {
    SEEN.lock().unwrap().push(what);
}

extern "C" fn driver_finish(queue: Handle) -> Status {
    note(format!("driver {}", queue.0));
    Status::SUCCESS
}

/// Calls `clFinish`, and returns its status with what happened on the way.
fn finish(queue: usize) -> (i32, String) {
    let words = cl::clFinish { command_queue: Handle(queue) }.words();
    // SAFETY: the words are `clFinish`'s, and our driver only looks at the handle.
    let status = unsafe { dispatch(cl::id::clFinish, &words, &DRIVER) };
    (status as i32, std::mem::take(&mut *SEEN.lock().unwrap()).join(", "))
}

struct Watcher(&'static str);

impl Layer for Watcher {
    fn name(&self) -> &str {
        self.0
    }

    fn enter(&self, call: &Call) -> Verdict {
        note(format!("{} enters {}", self.0, call.words()[0]));
        Verdict::Proceed
    }

    fn exit(&self, _: &Call, outcome: Outcome) {
        note(format!("{} exits {}", self.0, outcome.status.0));
    }
}

struct Meddler;

impl Layer for Meddler {
    fn name(&self) -> &str {
        "meddler"
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        match call.words()[0] as usize {
            SWAPPED => next.run_with(&cl::clFinish { command_queue: Handle(99) }),
            REFUSED => Outcome::of(cl::CL_INVALID_COMMAND_QUEUE),
            _ => panic!("after {:?}", next.run()),
        }
    }
}

#[test]
fn layers_nest_refuse_change_arguments_and_panic_without_harm() {
    let folder = tempfile::tempdir().unwrap();
    Settings::preset(vec![("OFFTRACE_OUTPUT".into(), folder.path().into())]);
    // SAFETY: the function has `clFinish`'s signature.
    unsafe { DRIVER.set(cl::id::clFinish, driver_finish as *const () as usize) };
    assert_eq!(finish(SWAPPED), (0, "driver 1".into()), "off until installed");
    lifecycle::install(Box::new(|_| {
        vec![Box::new(Watcher("outer")), Box::new(Meddler), Box::new(Watcher("inner"))]
    }));

    assert_eq!(finish(SWAPPED).1, "outer enters 1, inner enters 1, driver 99, inner exits 0, outer exits 0");
    assert_eq!(finish(REFUSED), (-36, "outer enters 2, outer exits -36".into()));
    assert_eq!(unseen(|| finish(REFUSED)), (0, "driver 2".into()));
    assert_eq!(finish(PANICS).1, "outer enters 3, inner enters 3, driver 3, inner exits 0, outer exits 0");
    assert_eq!(finish(REFUSED).0, 0, "a layer that has panicked is off");
    // SAFETY: the driver lacks the function, so nothing follows the handle.
    assert_eq!(unsafe { dispatch(cl::id::clFlush, &[1], &DRIVER) } as i32, cl::CL_INVALID_OPERATION.0);
}
