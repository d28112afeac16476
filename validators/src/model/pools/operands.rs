//! What an operator's kernel touches: those of the operator's tensors whose addresses are among its arguments.
//!
//! The schema alone would blame an operator for a tensor of which it needs only the shape. The arguments alone have
//! stale addresses in their padding, and don't tell a read from a write.

use crate::model::{Access, Command, Cx, Mode, Obj, Pointer, Region, Span};
use offtrace_core::framework::operators::{self, Operand, Running};
use offtrace_core::framework::{Shape, Tensor};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// The bytes of `tensor`, from its first on; or some of its extent, if they have no simple pattern.
fn region(tensor: &Tensor) -> Region {
    let whole = Region::linear(0, tensor.extent.end - tensor.extent.start);
    if tensor.is_dense {
        return whole;
    }
    let Shape { element, rank, sizes } = tensor.shape;
    let dimensions =
        tensor.strides.into_iter().zip(sizes).take(rank).filter(|&(stride, size)| stride > 0 && size > 1);
    let mut dimensions: SmallVec<[_; 5]> =
        dimensions.map(|(stride, size)| (stride * element.bytes, size)).collect();
    dimensions.sort_unstable();
    let mut merged: SmallVec<[(u64, u64); 6]> = SmallVec::from_slice(&[(1, element.bytes)]);
    for (pitch, count) in dimensions {
        match merged.last_mut() {
            Some((inner_pitch, inner_count)) if *inner_pitch * *inner_count == pitch => *inner_count *= count,
            _ => merged.push((pitch, count)),
        }
    }
    merged.resize(merged.len().max(3), (0, 1));
    match merged[..] {
        [(_, width), rows, slices] if rank <= Shape::MAX_RANK => {
            Region::pitched([0; 3], [width, rows.1, slices.1], rows.0, slices.0)
        }
        _ => whole.somewhere(),
    }
}

impl Cx<'_> {
    /// Adds to the kernel `command` its accesses to the tensors of the calling thread's operator. `arguments` are the
    /// values of its arguments. Returns whether those accesses are all that the kernel has.
    #[inline]
    pub fn add_operands<'a>(&self, command: &mut Command, arguments: impl Iterator<Item = &'a [u8]>) -> bool {
        let add = |running: Running| self.follows(&running) && self.add_running(command, running, arguments);
        operators::with_running(add).unwrap_or(false)
    }

    /// Whether [`Cx::add_operands`] may add anything.
    #[inline]
    pub fn may_have_operands(&self) -> bool {
        operators::with_running(|running| self.follows(&running)).unwrap_or(false)
    }

    fn follows(&self, running: &Running) -> bool {
        !running.operands.is_empty() || self.model.pools.attention.is_paid()
    }

    fn add_running<'a>(
        &self,
        command: &mut Command,
        Running { invocation, operands, made }: Running,
        arguments: impl Iterator<Item = &'a [u8]>,
    ) -> bool {
        let extents = || operands.iter().map(|operand| &operand.tensor.extent).chain(made);
        let hull = extents().fold((u64::MAX, 0), |(start, end), it| (start.min(it.start), end.max(it.end)));
        let words = arguments.flat_map(|value| value.as_chunks().0).map(|&word| u64::from_ne_bytes(word));
        let mut words: SmallVec<[u64; 32]> = words.filter(|word| (hull.0..hull.1).contains(word)).collect();
        words.sort_unstable();
        let is_given = |extent: &Range<u64>| {
            words
                .get(words.partition_point(|&word| word < extent.start))
                .is_some_and(|&word| word < extent.end)
        };
        let is_builtin = invocation.operator.is_builtin;
        let mut add = |span, mode, is_certain| {
            command.accesses.push(Access { span, mode, is_certain, is_optional: false, sure_bytes: 0 });
        };
        for Operand { tensor, is_written, is_whole } in
            operands.iter().filter(|it| is_given(&it.tensor.extent))
        {
            let Some(holder) = self.model.holder_of(tensor) else { continue };
            let region = region(tensor).at(tensor.extent.start - holder.addresses().start);
            let region = if *is_whole { region } else { region.somewhere() };
            let mode = if *is_written { Mode::ReadWrite } else { Mode::Read };
            add(Span { object: Some(holder), region }, mode, !region.is_vague());
        }
        for addresses in made.iter().filter(|addresses| is_given(addresses)) {
            let result =
                self.model.block_at(addresses.start).or_else(|| match self.pointer(addresses.start) {
                    Pointer::Live(allocation, 0) => Some(allocation),
                    _ => None,
                });
            // Another's operator may fill a new block first, and then have several queues read it.
            let is_written =
                |result: &Obj| is_builtin || result.block().is_some_and(|block| !block.is_used.load(Relaxed));
            let result = result.filter(|it| !it.is_dead() && it.addresses() == *addresses && is_written(it));
            result
                .as_ref()
                .and_then(Span::whole)
                .into_iter()
                .for_each(|span| add(span, Mode::Write, is_builtin));
        }
        is_builtin
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use offtrace_core::framework::Element;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::collections::BTreeSet;

    static SHORT: Element = Element { name: "int16", bytes: 2 };

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn a_region_has_just_the_bytes_of_its_tensor(sizes in [1..4u64, 1..4, 1..4], strides in [0..9u64, 0..9, 0..30]) {
            let mut bytes = BTreeSet::from([0, 1]);
            for (size, stride) in sizes.into_iter().zip(strides) {
                bytes = (0..size).flat_map(|index| bytes.iter().map(move |byte| byte + index * stride * 2)).collect();
            }
            let (extent, pad) = (0..bytes.last().unwrap() + 1, |[a, b, c]: [u64; 3]| [a, b, c, 0, 0]);
            let shape = Shape { element: &SHORT, rank: 3, sizes: pad(sizes) };
            let tensor =
                Tensor { shape, strides: pad(strides), storage: extent.clone(), extent, is_dense: false, is_on_host: false };
            let region = region(&tensor);
            prop_assert_eq!(region.end(), tensor.extent.end);
            prop_assert!(region.is_vague() || region.runs().flatten().collect::<BTreeSet<_>>() == bytes);
        }
    }
}
