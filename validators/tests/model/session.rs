//! A model for each test, and calls whose handler is the test's own closure.

use offtrace_api::{Api, Args, Handle, Status, cl, ur};
use offtrace_core::settings::{Layers, Settings};
use offtrace_core::{Call, Driver, Layer, Next, Outcome, Process, Rule, Severity, apis, dispatch, lifecycle};
use offtrace_validators::layer::{Register, Validator, described};
use offtrace_validators::model::*;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Once;

pub const REFUSED: Status = Status(-38);

pub static CONTEXT: Class = Class::new("context", "cl_context", REFUSED, "release", Leak::Lost);
pub static QUEUE: Class = Class::new("queue", "cl_command_queue", REFUSED, "release", Leak::Repeated);
pub static BUFFER: Class = Class::new("buffer", "cl_mem", REFUSED, "release", Leak::Repeated);
pub static EVENT: Class = Class::new("event", "cl_event", REFUSED, "release", Leak::Repeated);
pub static ALLOCATION: Class = Class::new("allocation", "void*", REFUSED, "free", Leak::Repeated);

type Body = Box<dyn FnOnce(&Cx) -> Checked>;

static DRIVER: Driver = Driver::new();

thread_local! {
    static VALIDATOR: OnceCell<&'static Validator> = const { OnceCell::new() };
    static BODY: Cell<Option<Body>> = const { Cell::new(None) };
    static FAULTS: RefCell<Vec<Fault>> = const { RefCell::new(Vec::new()) };
}

/// Hands each thread's calls to that thread's own validator.
struct PerThread;

impl Layer for PerThread {
    fn name(&self) -> &str {
        "per-thread"
    }

    fn around(&self, call: &Call, next: Next) -> Outcome {
        VALIDATOR.with(|validator| {
            validator.get_or_init(|| new_validator(&process().settings.layers)).around(call, next)
        })
    }
}

/// Has this thread, which has made no call yet, use `validator`.
pub fn adopt(validator: &'static Validator) {
    VALIDATOR.with(|own| own.set(validator).ok().expect("the thread has a validator"));
}

pub fn new_validator(layers: &Layers) -> &'static Validator {
    fn run(cx: &Cx) -> Checked {
        BODY.take().expect("one body for each call")(cx)
    }
    let native: Register = |table| {
        table.class(&BUFFER);
        table.conventions.needs_flush = true;
        table.conventions.guard_access = Some(&crate::guards::Device);
        table.conventions.recordings = crate::recordings::RULES;
        table.on_function(cl::id::clUnloadCompiler, run);
    };
    let runtime: Register = |table| table.on_function(ur::id::urLoaderTearDown, run);
    let validator = Validator::new(
        process(),
        Groups::of(layers),
        &[(Api::OpenCl, native), (Api::Ur, runtime), (Api::Cuda, described)],
    );
    validator.divert(|fault| FAULTS.with_borrow_mut(|faults| faults.push(fault)));
    Box::leak(Box::new(validator))
}

fn process() -> &'static Process {
    static START: Once = Once::new();
    START.call_once(|| {
        let output = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("model");
        let _ = std::fs::remove_dir_all(&output);
        let variables =
            [("OFFTRACE_LAYERS".into(), "validate,memory".into()), ("OFFTRACE_OUTPUT".into(), output.into())];
        apis::register(&offtrace_api_opencl::OpenClApi);
        apis::register(&offtrace_api_ur::UrApi);
        apis::register(&offtrace_api_cuda::CudaApi);
        Settings::preset(variables.into());
        lifecycle::install(Box::new(|_| vec![Box::new(PerThread)]));
    });
    lifecycle::process().unwrap()
}

/// Makes a call, through the stack, of a driver in which all succeeds.
pub fn invoke<A: Args>(args: A) -> Status {
    extern "C" fn succeed() -> i32 {
        0
    }
    process();
    // SAFETY: the function reads no argument and returns a status, and the words are `A`'s.
    unsafe {
        DRIVER.set(A::FUNCTION, succeed as *const () as usize);
        Status(dispatch(A::FUNCTION, args.words().as_ref(), &DRIVER) as i32)
    }
}

/// Runs `body` as the handler of one call, and returns the call's status.
pub fn checked(body: impl FnOnce(&Cx) -> Checked + 'static) -> Status {
    BODY.set(Some(Box::new(body)));
    invoke(cl::clUnloadCompiler {})
}

/// Runs `body` as the handler of one call.
pub fn call<T: 'static>(body: impl FnOnce(&Cx) -> T + 'static) -> T {
    let result = Rc::new(Cell::new(None));
    let shared = result.clone();
    checked(move |cx| {
        shared.set(Some(body(cx)));
        Ok(())
    });
    result.take().expect("the handler panicked")
}

/// Runs `body`, whose calls are then an adapter's, inside a UR call.
pub fn beneath(body: impl FnOnce() + 'static) {
    BODY.set(Some(Box::new(|_| {
        body();
        Ok(())
    })));
    invoke(ur::urLoaderTearDown {});
}

/// The faults since the last look.
pub fn faults() -> Vec<Fault> {
    FAULTS.take()
}

/// The rules and severities of [`faults`].
pub fn verdicts() -> Vec<(Rule, Severity)> {
    faults().iter().map(|fault| (fault.rule, fault.severity)).collect()
}

/// The process ends.
pub fn finish() {
    VALIDATOR.with(|validator| validator.get().unwrap().finished());
}

pub fn create(new: New) -> Obj {
    call(|cx| cx.create(new))
}

pub fn queue(order: QueueOrder) -> Obj {
    create(New::object(&QUEUE, Handle::NULL).queue(order))
}

pub fn buffer(size: u64) -> Obj {
    create(New::object(&BUFFER, Handle::NULL).memory(size))
}

pub fn user_event() -> Obj {
    call(|cx| cx.create_user_event(New::object(&EVENT, Handle::NULL)))
}

pub fn set(event: &Obj) {
    let event = event.clone();
    call(move |cx| cx.set_user_event(Some(&event)));
}

/// Submits the command that `describe` fills in, and flushes it.
pub fn submit(queue: &Obj, describe: impl FnOnce(&mut Command) + 'static) -> Point {
    let queue = queue.clone();
    call(move |cx| {
        let mut command = Command::new(Some(&queue), "copy");
        describe(&mut command);
        let point = cx.submit(command).unwrap();
        cx.flush(&queue);
        point
    })
}

/// Submits a write of all of `memory`.
pub fn write(queue: &Obj, memory: &Obj, after: &[Point]) -> Point {
    let (span, after) = (Span::whole(memory), after.to_vec());
    submit(queue, |command| {
        command.writes(span);
        after.into_iter().for_each(|point| command.after_point(point));
    })
}

pub fn wait(queue: &Obj) {
    let queue = queue.clone();
    call(move |cx| cx.wait(Wait::Queue(Some(&queue))));
}
