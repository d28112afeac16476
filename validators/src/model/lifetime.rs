//! Making, finding, retaining and releasing objects: `use-after-release`, `double-release` and
//! `wrong-context`.

use super::{Checked, Class, Cx, Fault, New, Obj, Object, Refusal};
use offtrace_api::{Handle, Returns};
use offtrace_core::Rule;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// How many unmatched retains of one object are remembered.
const MAX_RETAINS: usize = 4;

impl Cx<'_> {
    /// Notes an object that the driver has made. The object replaces any earlier one with the same handle.
    pub fn create(&self, new: New) -> Obj {
        let object = new.build(self.origin(), self.is_beneath());
        if !object.handle.is_null()
            && let Some(stale) = self.model.objects.insert(object.clone())
        {
            self.destroy(&stale);
        }
        self.model.count_birth(&object);
        self.fill_new_guard(&object);
        object
    }

    /// The live object with this handle, of any class. Reports nothing.
    pub fn find(&self, handle: Handle) -> Option<Obj> {
        self.model.objects.get(handle).filter(|object| !object.is_dead())
    }

    /// The object that the call uses; `None` if null or unknown. Refuses the call if the object is dead, or
    /// is of another C type than `class`.
    #[inline]
    pub fn get(&self, handle: Handle, class: &Class) -> Checked<Option<Obj>> {
        match self.model.objects.get(handle) {
            Some(object) if object.is(class) && !object.is_dead() => Ok(Some(object)),
            found => self.judge_found(found, class),
        }
    }

    /// The rest of [`Cx::get`].
    #[inline(never)]
    fn judge_found(&self, found: Option<Obj>, class: &Class) -> Checked<Option<Obj>> {
        match found {
            Some(object) if object.class.ty == class.ty => self.check_alive(&object).map(|()| Some(object)),
            Some(object) if !object.is_dead() => {
                let fault =
                    Fault::error(Rule::InvalidArgument, format!("is given {object} as a {}", class.ty))
                        .help(format!("pass a {} here", class.ty))
                        .related("made", object.origin);
                Err(self.refuse(fault, class.invalid))
            }
            _ => Ok(None),
        }
    }

    /// Refuses the call if `object`, which was remembered earlier (a kernel's argument, say), is dead.
    pub fn check_alive(&self, object: &Object) -> Checked {
        if object.is_dead() { Err(self.refuse_dead(object, Rule::UseAfterRelease)) } else { Ok(()) }
    }

    /// Refuses the call with `use-after-release` or `double-release`.
    #[cold]
    pub(crate) fn refuse_dead(&self, object: &Object, rule: Rule) -> Refusal {
        // A callback can be given a new object at a dead object's address, before the call that makes the
        // new object has returned.
        if self.call.ancestry().skip(1).any(|above| above.function().info().returns == Returns::Object) {
            self.forget(object.handle);
            return Refusal(None);
        }
        self.refuse(dead_fault(object, rule), object.class.invalid)
    }

    /// Forwards a call that retains `handle`.
    pub fn retain(&self, handle: Handle, class: &Class) -> Checked {
        if let (Some(object), true) = (self.get(handle, class)?, self.succeeds()) {
            self.add_reference(&object);
        }
        Ok(())
    }

    /// Notes a reference that the call has given the program.
    pub fn add_reference(&self, object: &Object) {
        let origin = (!self.is_beneath()).then(|| self.origin());
        let mut life = object.life.lock();
        life.references += 1;
        object.set_released(&mut life, None);
        match origin {
            None => life.by_adapters += 1,
            Some(origin) if life.retains.len() < MAX_RETAINS => life.retains.push(origin),
            Some(_) => {}
        }
        life.last_retain = origin.or(life.last_retain);
    }

    /// Forwards a call that releases or destroys `handle`. Returns the object if that was its last
    /// reference. The release is noted first, since the driver may reuse the address at once.
    pub fn release(&self, handle: Handle, class: &Class) -> Checked<Option<Obj>> {
        let known = self.model.objects.get(handle);
        if let Some(dead) = known.as_ref().filter(|object| object.is_dead() && object.class.ty == class.ty) {
            return Err(self.refuse_dead(dead, Rule::DoubleRelease));
        }
        let object = match known {
            Some(object) if object.is(class) || object.class.ty == class.ty => object,
            _ => return self.get(handle, class).map(|_| None),
        };
        let was_last = self.drop_reference(&object)?;
        if self.succeeds() {
            return Ok(was_last.then_some(object));
        }
        if object.is_dead() {
            self.forget(handle);
        } else {
            object.life.lock().references += 1;
        }
        Ok(None)
    }

    /// Takes one reference from `object`, and says whether that was the last reference.
    fn drop_reference(&self, object: &Obj) -> Checked<bool> {
        let mut life = object.life.lock();
        if life.references == 0 {
            drop(life);
            return Err(self.refuse_dead(object, Rule::DoubleRelease));
        }
        life.references -= 1;
        life.by_adapters -= i64::from(self.is_beneath());
        life.was_released |= !self.is_beneath();
        let unmatched = life.references.saturating_sub(1);
        life.retains.truncate(unmatched as usize);
        if life.references > 0 {
            return Ok(false);
        }
        object.set_released(&mut life, Some(self.origin()));
        let is_held = life.holders > 0;
        drop(life);
        self.check_unmapped(object);
        self.let_go(object);
        if !is_held {
            self.destroy(object);
        }
        Ok(true)
    }

    /// Ends `object`'s life whatever its references, and lets go of the objects that it holds.
    pub fn destroy(&self, object: &Obj) {
        let mut dying = Vec::new();
        self.destroy_one(object, &mut dying);
        while let Some(object) = dying.pop() {
            self.destroy_one(&object, &mut dying);
        }
    }

    /// Ends `object`'s life, and adds to `dying` the objects that only it has kept alive.
    fn destroy_one(&self, object: &Obj, dying: &mut Vec<Obj>) {
        if object.dead.swap(true, Ordering::Relaxed) {
            return;
        }
        self.end_watches(object);
        self.close_guard(object);
        if !object.has_release() {
            object.set_released(&mut object.life.lock(), Some(self.origin()));
        }
        self.model.count_death(object);
        self.model.objects.bury(object);
        self.bury_memory(object);
        self.bury_in_order(object);
        for parent in &object.holds {
            let mut life = parent.life.lock();
            life.holders -= 1;
            if life.holders == 0 && life.references == 0 {
                dying.push(parent.clone());
            }
        }
    }

    /// Ends the life of every object and allocation of `context`, for an API in which destroying a context
    /// does that. The objects are reported as leaks, as at exit, but none as lost.
    pub fn destroy_owned(&self, context: &Obj) {
        let owned = |object: &&Obj| object.context.as_ref().is_some_and(|own| Arc::ptr_eq(own, context));
        let objects: Vec<Obj> = self.model.live().iter().filter(owned).cloned().collect();
        self.model.report_left(objects.clone(), false);
        objects.iter().for_each(|object| self.destroy(object));
    }

    /// The driver has handed out `handle` without making an object, as a query does. If the handle was
    /// dead, it is unknown from now on.
    pub fn forget(&self, handle: Handle) {
        self.model.objects.forget_dead(handle);
    }

    /// Reports `wrong-context`, and returns false, if `object` is known to belong to another context than
    /// `user` does. `user` is a queue, a kernel or the like, or a context itself.
    #[inline]
    pub fn same_context(&self, user: Option<&Obj>, object: Option<&Obj>) -> bool {
        let (Some(user), Some(object)) = (user, object) else { return true };
        let (wanted, Some(own)) = (user.context.as_ref().unwrap_or(user), &object.context) else {
            return true;
        };
        if Arc::ptr_eq(wanted, own) || !wanted.is(own.class) {
            return true;
        }
        self.report(context_fault(user, wanted, object, own));
        false
    }
}

/// The fault of using `object`, of the context `own`, with `user`, of the context `wanted`.
#[cold]
fn context_fault(user: &Obj, wanted: &Obj, object: &Obj, own: &Obj) -> Fault {
    let place = if user.context.is_some() { format!("{user} of {wanted}") } else { wanted.to_string() };
    Fault::error(Rule::WrongContext, format!("uses {object} of {own} with {place}"))
        .help("make both objects in one context, or copy the data through the host")
        .related(format!("{object} was made"), object.origin)
        .related(format!("{user} was made"), user.origin)
}

/// The fault of using, or releasing again, an object that has no reference left.
pub(super) fn dead_fault(object: &Object, rule: Rule) -> Fault {
    let (message, help) = match rule {
        Rule::DoubleRelease => {
            (format!("releases {object}, which is already released"), "release it once for each reference")
        }
        _ => (format!("uses {object} after its release"), "release the object only after its last use"),
    };
    let fault = Fault::error(rule, message).help(help);
    object
        .released()
        .into_iter()
        .fold(fault, |fault, release| fault.related("released", release))
        .related("made", object.origin)
}
