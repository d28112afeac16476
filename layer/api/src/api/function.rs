//! Functions: their ids, their descriptions, and the traits that connect them to C.

use super::added_function;
use crate::generated::catalogue::{COUNT, FUNCTIONS};
use crate::{Api, Extent, Names, Passed, Reach, Word};
use std::fmt;

/// An exported symbol of one of the APIs.
///
/// The numbers change when the tables are regenerated: store names, never ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub(crate) u16);

impl FunctionId {
    /// How many functions the built-in APIs have.
    pub const COUNT: usize = COUNT;
    /// The length of a table that has a place for every function, with room for those of added APIs.
    pub const CAPACITY: usize = COUNT + 64;

    /// Every function.
    pub fn all() -> impl Iterator<Item = FunctionId> {
        Api::all().flat_map(Api::functions)
    }

    /// The function with this symbol. Where UR's releases differ, it is the newer one's.
    pub fn named(name: &str) -> Option<FunctionId> {
        FunctionId::all().find(|function| function.name() == name)
    }

    /// The function whose [`index`](FunctionId::index) this is.
    #[inline]
    pub fn from_index(index: usize) -> Option<FunctionId> {
        (index < COUNT || added_function(index).is_some()).then_some(FunctionId(index as u16))
    }

    /// The position among [`FunctionId::all`], for tables.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The description.
    #[inline(always)]
    pub fn info(self) -> &'static Function {
        FUNCTIONS
            .get(self.index())
            .or_else(|| added_function(self.index()))
            .expect("only its API makes an id")
    }

    /// The symbol, such as `cuMemAlloc_v2`.
    #[inline]
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// The API that it belongs to.
    #[inline]
    pub fn api(self) -> Api {
        self.info().api
    }

    /// For a CUDA `_ptsz` or `_ptds` variant, its plain twin; otherwise the function itself.
    #[inline]
    pub fn base(self) -> FunctionId {
        self.info().base
    }

    /// Whether a null CUDA stream means the thread's own stream here, not the legacy one.
    pub fn uses_per_thread_stream(self) -> bool {
        self.per_thread_twin() == Some(self)
    }

    /// The variant of this function that [uses the thread's own stream](Self::uses_per_thread_stream).
    pub fn per_thread_twin(self) -> Option<FunctionId> {
        self.info().per_thread_twin
    }

    /// The name that programs write: `cuMemAlloc` for `cuMemAlloc_v2`, and for its other variants.
    pub fn family(self) -> &'static str {
        self.info().family
    }
}

impl fmt::Debug for FunctionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What the headers say about a function.
pub struct Function {
    /// The symbol.
    pub name: &'static str,
    /// Its API.
    pub api: Api,
    /// How it reports its outcome.
    pub returns: Returns,
    /// Its parameters, in order.
    pub params: &'static [Param],
    /// See [`FunctionId::base`].
    pub base: FunctionId,
    family: &'static str,
    per_thread_twin: Option<FunctionId>,
    forward: unsafe fn(usize, &[Word]) -> Word,
}

impl Function {
    pub(crate) const fn new<A: Args>(
        name: &'static str,
        api: Api,
        returns: Returns,
        params: &'static [Param],
    ) -> Function {
        Declaration { name, returns, params, forward: forward::<A> }.function(api, A::FUNCTION)
    }

    pub(crate) const fn of_family(self, family: &'static str) -> Function {
        Function { family, ..self }
    }

    pub(crate) const fn with_per_thread_twin(self, id: u16) -> Function {
        Function { per_thread_twin: Some(FunctionId(id)), ..self }
    }

    /// The position of the parameter called `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    /// Calls the C function at `address`.
    ///
    /// # Safety
    /// `address` must be an implementation of this function, and `words` valid arguments for it.
    #[inline]
    pub unsafe fn call_at(&self, address: usize, words: &[Word]) -> Word {
        // SAFETY: the caller's promise.
        unsafe { (self.forward)(address, words) }
    }
}

/// A function of an API that [`Api::add`] adds.
#[derive(Clone, Copy)]
pub struct Declaration {
    /// The symbol.
    pub name: &'static str,
    /// How it reports its outcome.
    pub returns: Returns,
    /// Its parameters, in order.
    pub params: &'static [Param],
    /// Calls the implementation at an address with these words, and gives what it returns.
    pub forward: unsafe fn(usize, &[Word]) -> Word,
}

impl Declaration {
    pub(crate) const fn function(self, api: Api, base: FunctionId) -> Function {
        let Declaration { name, returns, params, forward } = self;
        Function { name, api, returns, params, base, family: name, per_thread_twin: None, forward }
    }
}

unsafe fn forward<A: Args>(address: usize, words: &[Word]) -> Word {
    // SAFETY: as for `Function::call_at`, which alone calls this.
    unsafe { A::from_words(words).call_at(address) }.word()
}

/// How a function reports its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    /// It returns a status.
    Status,
    /// It returns a handle or pointer, and writes a status through its last parameter.
    Object,
    /// It returns a pointer and has no status.
    Pointer,
    /// It returns nothing.
    Nothing,
}

/// One parameter of a function.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// The name in the header.
    pub name: &'static str,
    /// The type without qualifiers, such as `cl_mem` or `cl_event*`.
    pub ty: &'static str,
    /// What its word holds.
    pub kind: Kind,
    /// How much memory a pointer reaches.
    pub reach: Reach,
}

impl Param {
    /// A parameter. A C string reaches to its end, and [`Kind::HandleOut`] to one handle; any other
    /// pointer reaches nothing until [`Param::reaching`] says otherwise.
    pub const fn new(name: &'static str, ty: &'static str, kind: Kind) -> Param {
        let reach = match kind {
            Kind::Text => Reach::reading::<u8>(Extent::Text),
            Kind::HandleOut => Reach::writing::<usize>(Extent::Fixed(1)),
            _ => Reach::NOTHING,
        };
        Param { name, ty, kind, reach }
    }

    /// The same parameter, with another reach.
    pub const fn reaching(self, reach: Reach) -> Param {
        Param { reach, ..self }
    }

    /// An argument as text, without following any pointer.
    pub fn format(&self, word: Word) -> String {
        let names = || Names::of(self.ty).unwrap_or_default();
        match self.kind {
            Kind::Bool => (word != 0).to_string(),
            Kind::Signed => (word as i64).to_string(),
            Kind::Unsigned => word.to_string(),
            Kind::Float => f64::from_bits(word).to_string(),
            Kind::Flags => names().flags(word),
            Kind::Enum => names().name(word as i64).map_or_else(|| format!("{word:#x}"), Into::into),
            _ => format!("{word:#x}"),
        }
    }
}

/// What a parameter's word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A C `bool`.
    Bool,
    /// A signed number.
    Signed,
    /// An unsigned number.
    Unsigned,
    /// A floating-point number.
    Float,
    /// One of the [`Names`] of its type.
    Enum,
    /// A set of the [`Names`] of its type.
    Flags,
    /// An object.
    Handle,
    /// A pointer to objects that the function reads.
    Handles,
    /// A pointer to objects that the function writes.
    HandleOut,
    /// A `void *` or a device pointer.
    Address,
    /// A C string.
    Text,
    /// Any other pointer to const.
    In,
    /// Any other pointer.
    Out,
    /// A function pointer.
    Callback,
    /// A struct passed by value; the word is its address.
    Struct,
}

/// The arguments of one function, as a struct with the header's names.
pub trait Args: Copy + 'static {
    /// The function.
    const FUNCTION: FunctionId;
    /// An array with a word for each parameter.
    type Words: AsRef<[Word]>;
    /// The C return type.
    type Returns: Passed;

    /// The arguments as words. Those of by-value structs point into `self`.
    fn words(&self) -> Self::Words;

    /// The arguments that `words` stand for.
    ///
    /// # Safety
    /// `words` must be those of a call of this function that is still in progress.
    unsafe fn from_words(words: &[Word]) -> Self;

    /// Calls the C function at `address`.
    ///
    /// # Safety
    /// `address` must be an implementation of this function, and the arguments valid for it.
    unsafe fn call_at(self, address: usize) -> Self::Returns;
}

/// Where generated entry points send their calls. `cl::entries::<D>()` and its like give the
/// addresses of C functions that end in `D::call`.
pub trait Door {
    /// Performs a call and returns what the C function returns.
    ///
    /// # Safety
    /// `words` must be valid arguments for `function`.
    unsafe fn call(function: FunctionId, words: &[Word]) -> Word;
}

/// The body of every generated entry point: takes a call to `D`, and lets no panic out.
///
/// # Safety
/// As for [`Door::call`].
#[inline(always)]
pub(crate) unsafe fn enter<D: Door>(function: FunctionId, words: &[Word]) -> Word {
    // SAFETY: the caller's promise.
    let returned = crate::guard("entry point", None, || Some(unsafe { D::call(function, words) }));
    returned.unwrap_or_else(|| function.failure())
}

impl FunctionId {
    /// What the function returns when it can't be performed: its API's "unsupported" status, or else null.
    #[cold]
    pub fn failure(self) -> Word {
        match self.info().returns {
            Returns::Status => self.api().info().unsupported.word(),
            Returns::Object | Returns::Pointer | Returns::Nothing => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Passed, cl, cuda};

    #[test]
    fn a_function_fails_in_the_terms_of_its_own_api() {
        assert_eq!(cuda::id::cuInit.failure(), cuda::CUDA_ERROR_NOT_SUPPORTED.word());
        assert_eq!(cl::id::clCreateBuffer.failure(), 0);
    }
}
