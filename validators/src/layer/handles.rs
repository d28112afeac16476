//! The check, from each function's parameter metadata, that no argument is a dead handle.

use super::Table;
use crate::model::{Model, Obj};
use offtrace_api::{FunctionId, Handle, Kind, Returns, Status, Word};
use offtrace_core::query::host;
use offtrace_core::{Call, Outcome, Rule, apis};

/// How many handles of one list are checked.
const MAX_LIST: usize = 1 << 20;

/// A parameter that holds objects.
struct Input {
    position: usize,
    /// For a list of handles, the position of the parameter that holds its length.
    length: Option<usize>,
    ty: &'static str,
    refusal: Option<Status>,
}

/// An argument that is a dead object.
pub(super) struct Dead {
    pub object: Obj,
    /// The status to refuse the call with, if not that of the object's class.
    pub refusal: Option<Status>,
}

/// The parameters in which one function takes and returns objects.
pub(super) struct Handles {
    inputs: Box<[Input]>,
    /// A bit for the position of each of the `inputs` that is no list.
    single_inputs: u64,
    /// A bit for the position of the length of each list.
    list_lengths: u64,
    outputs: Box<[usize]>,
    returns_one: bool,
    /// The rule that a dead argument breaks.
    pub rule: Rule,
}

impl Handles {
    pub fn of(function: FunctionId, table: &Table) -> Handles {
        let (info, effect) = (function.info(), apis::effect(function));
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (position, param) in info.params.iter().enumerate() {
            let ty = param.ty.trim_end_matches('*');
            if !table.classes.iter().any(|class| class.ty == ty) {
                continue;
            }
            let refusal =
                table.refusals.iter().find(|(name, _)| *name == param.name).map(|(_, status)| *status);
            match param.kind {
                Kind::Handle => inputs.push(Input { position, length: None, ty, refusal }),
                Kind::Handles => {
                    let length = length_of_list(function, position);
                    inputs.extend(length.map(|_| Input { position, length, ty, refusal }));
                }
                Kind::HandleOut if !table.output_lists.contains(&param.name) => outputs.push(position),
                _ => {}
            }
        }
        let releases = effect.action.gives_up()
            && matches!(&inputs[..], [only] if Some(only.position) == effect.subject);
        let singles = inputs.iter().filter(|input| input.length.is_none());
        Handles {
            single_inputs: singles.fold(0, |bits, input| bits | 1 << input.position),
            list_lengths: inputs.iter().filter_map(|input| input.length).fold(0, |bits, at| bits | 1 << at),
            inputs: inputs.into(),
            outputs: outputs.into(),
            returns_one: info.returns == Returns::Object && !table.classes.is_empty(),
            rule: if releases { Rule::DoubleRelease } else { Rule::UseAfterRelease },
        }
    }

    #[inline]
    pub fn has_outputs(&self) -> bool {
        self.returns_one || !self.outputs.is_empty()
    }

    /// False if no argument is a dead object. Nearly every call whose lists of handles are empty ends here.
    #[inline(always)]
    pub fn may_have_dead(&self, model: &Model, words: &[Word]) -> bool {
        let any = |mut positions: u64, holds: &dyn Fn(Word) -> bool| {
            while positions != 0 {
                if words.get(positions.trailing_zeros() as usize).is_some_and(|&word| holds(word)) {
                    return true;
                }
                positions &= positions - 1;
            }
            false
        };
        any(self.single_inputs, &|word| model.objects.may_be_dead(Handle(word as usize)))
            || any(self.list_lengths, &|length| length != 0)
    }

    /// The first argument that is a dead object.
    pub fn find_dead(&self, model: &Model, call: &Call) -> Option<Dead> {
        self.inputs.iter().find_map(|input| {
            let dead =
                |handle| model.objects.may_be_dead(handle).then(|| dead(model, handle, input)).flatten();
            match input.length {
                None => dead(Handle(call.words()[input.position] as usize)),
                Some(length) => {
                    let length = (call.words()[length] as usize).min(MAX_LIST);
                    host::handles(call, input.position).iter(length).find_map(dead)
                }
            }
        })
    }

    /// Forgets the dead objects whose handles a successful call has handed out again.
    pub fn revive(&self, model: &Model, call: &Call, outcome: Outcome) {
        let written = self.outputs.iter().filter_map(|&position| host::handles(call, position).read());
        let returned = self.returns_one.then(|| outcome.handle());
        written.chain(returned).for_each(|handle| model.objects.forget_dead(handle));
    }
}

/// The position of the length of the list at `position`: as the effect states for a wait list, and otherwise
/// the number just before the list.
fn length_of_list(function: FunctionId, position: usize) -> Option<usize> {
    let wait_list = apis::effect(function).wait_list.filter(|list| list.events == position);
    let is_number =
        |&before: &usize| matches!(function.info().params[before].kind, Kind::Unsigned | Kind::Enum);
    wait_list.map(|list| list.count).or(position.checked_sub(1).filter(is_number))
}

#[cold]
fn dead(model: &Model, handle: Handle, input: &Input) -> Option<Dead> {
    let object =
        model.objects.get(handle).filter(|object| object.is_dead() && object.class.ty == input.ty)?;
    Some(Dead { object, refusal: input.refusal })
}
