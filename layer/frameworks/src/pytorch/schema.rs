//! What an operator does with each argument, from its schema and, where schemas are silent, from its name.

use super::TENSORS;
use super::objects::{Record, elements, read};
use super::release::schema;
use offtrace_core::framework::operators::Operator;
use offtrace_core::query::host;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// These change a tensor's description or its storage, and no element.
#[rustfmt::skip]
const DESCRIBING: &[&str] = &[
    "resize_", "resize_as_", "_resize_output_", "set_", "set_data", "detach_", "requires_grad_", "squeeze_",
    "unsqueeze_", "t_", "transpose_", "swapaxes_", "swapdims_", "as_strided_", "rename_", "record_stream",
    "retain_grad", "_coalesced_", "empty", "empty_strided", "empty_like", "_unsafe_view",
];

/// Operators with one of these in their name use only the elements that indices, a mask or a length choose.
#[rustfmt::skip]
const CHOOSING: &[&str] = &[
    "index", "scatter", "gather", "embedding", "take", "put_", "masked", "sparse", "search", "bucketize",
    "diagonal", "tri", "attention", "grouped", "grid_sampler", "nested", "jagged", "nll_loss", "linalg",
];

/// These declare that they write their running statistics, and do so only in training.
const SOMETIMES_WRITING: &[&str] = &["batch_norm", "fused_moving_avg", "rrelu"];

/// The collectives whose first argument is their result on every rank. Their schemas don't say so.
const RECEIVING: &[&str] = &["allreduce", "allgather", "reduce_scatter", "alltoall", "recv"];

/// Operators that write no argument, and are sure to read theirs. Many others look only at a tensor's description.
#[rustfmt::skip]
const READING: &[&str] = &[
    "_local_scalar_dense", "clone", "cat", "stack", "equal", "sum", "mean", "prod", "max", "min", "amax", "amin",
    "argmax", "argmin", "any", "all", "var", "std", "cumsum", "sort", "topk", "nonzero", "add", "sub", "mul", "div",
    "neg", "abs", "pow", "exp", "log", "sqrt", "sigmoid", "tanh", "relu", "clamp", "round", "_softmax", "eq", "ne",
    "lt", "le", "gt", "ge", "isnan", "mm", "bmm", "mv", "dot",
];

/// One overload of an operator.
#[derive(Debug)]
pub struct Schema {
    pub operator: Operator,
    /// Whether the operator only makes a view or an empty tensor, and so never touches an element.
    pub is_describing: bool,
    /// A bit for each of the first 64 arguments that the operator writes.
    pub written: u64,
    /// Whether the operator uses every element of its arguments.
    pub uses_whole: bool,
    /// Whether the host uses the arguments itself, if all are the host's.
    pub computes: bool,
}

/// What an argument's or a result's annotation says, as in `Tensor(a!)`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Alias {
    None,
    Shared,
    Written,
}

/// By name and written arguments, so that a program which defines its operators again and again uses no more memory.
static ALL: Mutex<BTreeMap<(String, u64, bool), &'static Schema>> = Mutex::new(BTreeMap::new());

thread_local! {
    static BY_ADDRESS: RefCell<FxHashMap<usize, &'static Schema>> = RefCell::default();
}

/// A schema is not where the release's layout says.
pub struct Mismatch;

impl Schema {
    /// The description of `record`'s operator, whose schema is at `address`.
    #[inline]
    pub fn of(record: Record, address: usize) -> Result<Option<&'static Schema>, Mismatch> {
        let find = |known: &RefCell<FxHashMap<usize, &'static Schema>>| {
            // A program can remove an operator of its own, and another may get the address.
            let is_current = |schema: &&Schema| {
                schema.operator.is_builtin || schema.operator.name.as_bytes() == record.name().to_bytes()
            };
            if let Some(schema) = known.borrow().get(&address).copied().filter(is_current) {
                return Ok(schema);
            }
            let schema = Schema::read(record, address)?;
            known.borrow_mut().insert(address, schema);
            Ok(schema)
        };
        BY_ADDRESS.try_with(find).ok().transpose()
    }

    #[cold]
    fn read(record: Record, address: usize) -> Result<&'static Schema, Mismatch> {
        let name = record.name();
        let first_word = host::copy_of(address as u64..address as u64 + 8).map_err(|_| Mismatch)?;
        if first_word != name.as_ptr().addr().to_ne_bytes() {
            return Err(Mismatch);
        }
        // SAFETY: the name has shown that this is a schema, and the count shows that its arguments have their size.
        let (arguments, returns) = unsafe {
            let list = |offset| elements(address + offset, schema::ARGUMENT_BYTES);
            if list(schema::ARGUMENTS).len() != (record.release.input_count)(record.address) {
                return Err(Mismatch);
            }
            let alias = |argument| match read::<usize>(argument + schema::ARGUMENT_ALIAS) {
                0 => Alias::None,
                info if read::<u8>(info + schema::ALIAS_IS_WRITE) == 0 => Alias::Shared,
                _ => Alias::Written,
            };
            (
                Vec::from_iter(list(schema::ARGUMENTS).map(alias)),
                Vec::from_iter(list(schema::RETURNS).map(alias)),
            )
        };
        let bits = arguments.iter().take(64).enumerate();
        let written = bits.map(|(index, alias)| u64::from(*alias == Alias::Written) << index).sum();
        let is_view = written == 0 && returns.contains(&Alias::Shared);
        let key = (name.to_string_lossy().into_owned(), written, is_view);
        let make = |(name, ..): &(String, u64, bool)| -> &'static Schema {
            Box::leak(Box::new(Schema::new(name.clone().leak(), written, is_view)))
        };
        Ok(ALL.lock().entry(key).or_insert_with_key(make))
    }

    fn new(name: &'static str, mut written: u64, is_view: bool) -> Schema {
        let (namespace, own) = name.split_once("::").unwrap_or_default();
        let has = |words: &[&str]| words.iter().any(|word| own.contains(word));
        let is_builtin = namespace == "aten";
        if is_builtin && has(SOMETIMES_WRITING) {
            written = 0;
        } else if namespace == "c10d" && has(RECEIVING) {
            written = 1;
        }
        let uses_whole = is_builtin && !has(CHOOSING);
        Schema {
            operator: Operator { name, is_builtin, pool: &TENSORS },
            is_describing: is_builtin && (is_view || DESCRIBING.contains(&own)),
            written,
            uses_whole,
            computes: uses_whole && (written != 0 || READING.contains(&own)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_corrects_what_a_schema_declares() {
        let facts = |name, written| {
            let schema = Schema::new(name, written, false);
            (schema.written, schema.uses_whole, schema.computes, schema.is_describing)
        };
        assert_eq!(facts("aten::add_", 1), (1, true, true, false));
        assert_eq!(facts("aten::index_put_", 1), (1, false, false, false));
        assert_eq!(facts("aten::zeros_like", 0), (0, true, false, false));
        assert_eq!(facts("aten::_native_batch_norm_legit", 0b11000), (0, true, false, false));
        assert_eq!(facts("c10d::allreduce_", 0), (1, false, false, false));
        assert_eq!(facts("c10d::broadcast_", 0), (0, false, false, false));
        assert_eq!(facts("mine::resize_", 1), (1, false, false, false));
        assert!(facts("aten::resize_", 1).3);
    }
}
