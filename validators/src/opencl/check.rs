//! How a handler ends at a fault, and the checks that many functions share.

use super::State;
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Fault, Obj, Object, Refusal};
use offtrace_api::{Args, Callback, FunctionId, Handle, Names, Plain, Ptr, Status};
use offtrace_api_opencl::query::OpenCl;
use offtrace_core::apis::{self, Action};
use offtrace_core::finding::Origin;
use offtrace_core::query::host;
use offtrace_core::{Native, Rule};

/// No list of properties is longer than this, unless the list lacks its final zero.
const MAX_PROPERTIES: usize = 256;

/// What a check returns. `?` on an error ends the handler.
pub type Step<T = ()> = Result<T, Stop>;

/// Why a handler ends early.
pub enum Stop {
    /// The call would crash. The fault is reported, and the call never reaches the driver.
    Refused(Refusal),
    /// The call is wrong. It goes to the driver, and the fault is then reported with the driver's status.
    Wrong(Box<Fault>),
}

impl Stop {
    /// Keeps the call from the driver, and gives the program `status`.
    pub fn refuse(self, cx: &Cx, status: Status) -> Stop {
        match self {
            Stop::Wrong(fault) => Stop::Refused(cx.refuse(*fault, status)),
            refused => refused,
        }
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Stop {
        Stop::Refused(refusal)
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Stop {
        Stop::Wrong(Box::new(fault))
    }
}

/// An `invalid-argument`.
#[cold]
pub fn invalid(message: impl Into<String>, help: &str) -> Stop {
    Fault::error(Rule::InvalidArgument, message).help(help).into()
}

/// A [`Table`] that takes handlers which return a [`Step`].
pub struct Rules<'a> {
    /// The table itself.
    pub table: &'a mut Table,
    handled: Vec<FunctionId>,
}

impl<'a> Rules<'a> {
    pub fn new(table: &'a mut Table) -> Rules<'a> {
        Rules { table, handled: Vec::new() }
    }

    /// Runs `handler` for the calls of `A`'s function.
    pub fn on<A: Args>(&mut self, handler: impl Fn(&Cx, A) -> Step + Send + Sync + 'static) {
        self.handled.push(A::FUNCTION);
        self.table.on(move |cx, args| handler(cx, args).or_else(|stop| settle(cx, stop)));
    }

    /// The functions that have been given to [`Rules::on`].
    pub fn handled(&self) -> Vec<FunctionId> {
        self.handled.clone()
    }
}

/// Forwards a wrong call, unless it has been forwarded, and reports the fault.
#[cold]
pub fn settle(cx: &Cx, stop: Stop) -> Checked {
    let fault = match stop {
        Stop::Refused(refusal) => return Err(refusal),
        Stop::Wrong(fault) => *fault,
    };
    let status = cx.forward().status;
    if !status.is_success() {
        cx.report(fault.native(Native::of(cx.call, status)));
        return Ok(());
    }
    cx.report(fault);
    if is_command(cx.call.function()) {
        // The driver accepted a command that the model never got, and that command may order anything.
        cx.assume_idle();
    }
    Ok(())
}

/// Whether `function` submits a command.
pub fn is_command(function: FunctionId) -> bool {
    let effect = apis::effect(function);
    (effect.queue.is_some() || effect.event.is_some())
        && !matches!(effect.action, Action::Flushes | Action::Waits)
}

/// The call's driver, for queries of our own.
pub fn driver(cx: &Cx) -> OpenCl {
    OpenCl(cx.call.driver())
}

/// The object that the call uses; `None` if null or unknown. Refuses a dead or wild handle.
pub fn lookup(cx: &Cx, handle: Handle, class: &Class) -> Step<Option<Obj>> {
    let object = cx.get(handle, class)?;
    match &object {
        Some(object) => check_owned(cx, object),
        None if handle.is_null() || cx.is_beneath() || host::is_readable(handle.0 as u64) => {}
        None => return Err(refuse_wild(cx, handle, class)),
    }
    Ok(object)
}

#[cold]
fn refuse_wild(cx: &Cx, handle: Handle, class: &Class) -> Stop {
    let message = format!("is given {handle:?}, which is no {}", class.noun());
    invalid(message, "look for a variable that was never set").refuse(cx, class.invalid)
}

/// The program must own a reference to an object that it uses, or have got the handle from a query.
#[inline]
pub fn check_owned(cx: &Cx, object: &Object) {
    if let Some(release) = object.released() {
        check_lent(cx, object, release);
    }
}

#[cold]
fn check_lent(cx: &Cx, object: &Object, release: Origin) {
    if !cx.state::<State>().lent.lock().contains(&object.handle) {
        let message = format!("uses {object} after its release; only other objects still keep it alive");
        cx.report(
            Fault::warning(Rule::UseAfterRelease, message)
                .help("release the object only after its last use")
                .related("released", release)
                .related("made", object.origin),
        );
    }
}

/// The pointer called `name` must not be null.
pub fn required<T>(name: &str, pointer: Ptr<T>) -> Step {
    if pointer.is_null() {
        return Err(invalid(format!("{name} is null"), "pass a valid pointer: this argument is required"));
    }
    Ok(())
}

/// The size or count called `name` must not be zero.
pub fn nonzero(name: &str, value: usize) -> Step {
    if value == 0 {
        return Err(invalid(
            format!("{name} is 0"),
            "pass at least 1, or skip the call if there is nothing to do",
        ));
    }
    Ok(())
}

/// A list and its length must be given together, or not at all.
pub fn optional_list<T>(count_name: &str, count: u32, list_name: &str, list: Ptr<T>) -> Step {
    let help = "give a list with its length, or null and 0";
    match (count, list.is_null()) {
        (0, false) => Err(invalid(format!("{count_name} is 0, but {list_name} is not null"), help)),
        (1.., true) => Err(invalid(format!("{count_name} is {count}, but {list_name} is null"), help)),
        _ => Ok(()),
    }
}

/// A list must have at least one element.
pub fn required_list<T>(count_name: &str, count: u32, list_name: &str, list: Ptr<T>) -> Step {
    nonzero(count_name, count as usize)?;
    required(list_name, list)
}

/// The function `pfn_notify` must be given.
pub fn required_callback(callback: Callback) -> Step {
    if callback.is_null() {
        return Err(invalid("pfn_notify is null", "pass the function to call"));
    }
    Ok(())
}

/// `user_data` needs a callback to go to.
pub fn optional_callback<T>(callback: Callback, user_data: Ptr<T>) -> Step {
    if callback.is_null() && !user_data.is_null() {
        return Err(invalid(
            "user_data is given, but pfn_notify is null",
            "pass both a callback and user_data, or neither",
        ));
    }
    Ok(())
}

/// The names and values of a list of properties that ends in a zero.
pub fn properties<T: Plain>(list: Ptr<T>, word: fn(T) -> u64) -> Vec<(u64, u64)> {
    let pair = |index: usize| {
        let name = list.at(2 * index).map(word).filter(|&name| name != 0)?;
        Some((name, word(list.at(2 * index + 1)?)))
    };
    (0..MAX_PROPERTIES).map_while(pair).collect()
}

/// A property may be given only once.
pub fn check_properties(properties: &[(u64, u64)]) -> Step {
    for (index, &(name, _)) in properties.iter().enumerate() {
        if properties[..index].iter().any(|&(earlier, _)| earlier == name) {
            return Err(invalid(
                format!("property {name:#x} is given twice"),
                "give each property once, and end the list with 0",
            ));
        }
    }
    Ok(())
}

/// The value of the property `name`.
pub fn property(properties: &[(u64, u64)], name: impl Into<u64>) -> Option<u64> {
    let name = name.into();
    properties.iter().find(|&&(own, _)| own == name).map(|&(_, value)| value)
}

/// The name of `value` among those of the C type `ty`, or else the number.
pub fn name_of(ty: &str, value: u32) -> String {
    Names::of(ty).and_then(|names| names.name(value.into())).map_or_else(|| format!("{value:#x}"), Into::into)
}

/// `value` as the flags of the C type `ty`.
pub fn flags_of(ty: &str, value: u64) -> String {
    Names::of(ty).unwrap_or_default().flags(value)
}

/// The argument called `name` must be one of the values of the C type `ty`.
pub fn check_enum(name: &str, ty: &str, value: u32) -> Step {
    if Names::of(ty).is_some_and(|names| names.name(value.into()).is_none()) {
        return Err(invalid(
            format!("{name} is {value:#x}, which is no {ty}"),
            "use one of the header's constants",
        ));
    }
    Ok(())
}

/// The argument called `name` must have no bit outside `known`.
pub fn check_bits(name: &str, ty: &str, value: u64, known: u64) -> Step {
    if value & !known != 0 {
        let message = format!("{name} has {}, which is not allowed here", flags_of(ty, value & !known));
        return Err(invalid(message, &format!("use only {}", flags_of(ty, known))));
    }
    Ok(())
}
