//! Fills with a pattern of any size, made of the driver's memsets of one, two or four bytes.

use crate::driver::Driver;
use offtrace_api::Handle;
use offtrace_api::cuda::*;
use offtrace_hal::{Place, Result};

/// One memset call: `rows` rows, `pitch` bytes apart, each of `count` copies of `element`.
#[derive(Debug)]
struct Set<'a> {
    at: u64,
    element: &'a [u8],
    count: usize,
    rows: usize,
    pitch: usize,
}

/// Fills the box that starts at `start`, which must stay valid until the stream has run the fill.
pub unsafe fn issue(
    driver: &Driver,
    start: u64,
    place: Place,
    extent: [usize; 3],
    pattern: &[u8],
    stream: Handle,
) -> Result<()> {
    // SAFETY: the caller's promise; each set lies in the box.
    plan(start, place, extent, pattern, &mut |set| unsafe { set.issue(driver, stream) })
}

fn plan(
    start: u64,
    place: Place,
    extent @ [width, height, depth]: [usize; 3],
    pattern: &[u8],
    set: &mut dyn FnMut(Set) -> Result<()>,
) -> Result<()> {
    let pattern = shortest(pattern);
    if place.is_packed(extent) {
        return plan_run(start, width * height * depth, pattern, set);
    }
    let layout = [start as usize, width, place.row_pitch, place.slice_pitch];
    if unit(pattern.len(), &layout) == pattern.len() {
        let slice = |z| Set {
            at: start + (z * place.slice_pitch) as u64,
            element: pattern,
            count: width / pattern.len(),
            rows: height,
            pitch: place.row_pitch,
        };
        return (0..depth).map(slice).try_for_each(set);
    }
    // The pattern runs on from the end of one row to the start of the next.
    let mut turned = pattern.to_vec();
    place.rows(extent).try_for_each(|row| {
        plan_run(start + (row - place.offset) as u64, width, &turned, set)?;
        turned.rotate_left(width % pattern.len());
        Ok(())
    })
}

/// Fills a contiguous run. A long pattern takes one 2D memset for each of its elements: the run is seen
/// as rows as wide as the pattern, and the element as a column.
fn plan_run(start: u64, length: usize, pattern: &[u8], set: &mut dyn FnMut(Set) -> Result<()>) -> Result<()> {
    let unit = unit(pattern.len(), &[start as usize, length]);
    if unit == pattern.len() {
        return set(Set { at: start, element: pattern, count: length / unit, rows: 1, pitch: length });
    }
    (0..length).step_by(unit).zip(pattern.chunks(unit)).try_for_each(|(offset, element)| {
        set(Set {
            at: start + offset as u64,
            element,
            count: 1,
            rows: (length - offset).div_ceil(pattern.len()),
            pitch: pattern.len(),
        })
    })
}

/// The widest element that divides the pattern and all of `layout`.
fn unit(pattern: usize, layout: &[usize]) -> usize {
    1 << layout.iter().fold(pattern | 4, |bits, number| bits | number).trailing_zeros()
}

/// The shortest pattern that gives the same bytes, such as one zero for eight.
fn shortest(pattern: &[u8]) -> &[u8] {
    let repeats = |length: &usize| {
        pattern.len().is_multiple_of(*length) && pattern[*length..] == pattern[..pattern.len() - length]
    };
    &pattern[..(1..pattern.len()).find(repeats).unwrap_or(pattern.len())]
}

impl Set<'_> {
    #[allow(non_snake_case, reason = "the names of the driver's parameters")]
    unsafe fn issue(&self, driver: &Driver, hStream: Handle) -> Result<()> {
        let Set { at: dstDevice, count: N, rows: Height, pitch: dstPitch, .. } = *self;
        let mut bytes = [0; 4];
        bytes[..self.element.len()].copy_from_slice(self.element);
        let (uc, us, ui) = (bytes[0], u16::from_ne_bytes([bytes[0], bytes[1]]), u32::from_ne_bytes(bytes));
        // SAFETY: the caller's promise.
        unsafe {
            match (self.element.len(), Height) {
                (1, 1) => driver.call(cuMemsetD8Async { dstDevice, uc, N, hStream }),
                (2, 1) => driver.call(cuMemsetD16Async { dstDevice, us, N, hStream }),
                (_, 1) => driver.call(cuMemsetD32Async { dstDevice, ui, N, hStream }),
                (1, _) => {
                    driver.call(cuMemsetD2D8Async { dstDevice, dstPitch, uc, Width: N, Height, hStream })
                }
                (2, _) => {
                    driver.call(cuMemsetD2D16Async { dstDevice, dstPitch, us, Width: N, Height, hStream })
                }
                _ => driver.call(cuMemsetD2D32Async { dstDevice, dstPitch, ui, Width: N, Height, hStream }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use offtrace_hal::Memory;

    #[test]
    fn aligned_sets_give_the_pattern_in_the_box_and_nothing_outside() {
        let boxes = [
            ([24, 1, 1], 24, 24),
            ([12, 2, 2], 12, 24),
            ([8, 3, 2], 16, 64),
            ([6, 4, 1], 7, 28),
            ([2, 6, 2], 4, 26),
        ];
        let patterns: [&[u8]; 7] = [
            &[9],
            &[1, 2],
            &[1, 2, 3],
            &[1, 2, 3, 4],
            &[5, 6, 5, 6],
            &[1, 2, 3, 4, 5, 6, 7, 8],
            b"twenty-four bytes of it.",
        ];
        for (start, (extent, row_pitch, slice_pitch)) in
            (0..5).flat_map(|start| boxes.map(|shape| (start, shape)))
        {
            let place = Place { memory: Memory::Pointer(0), offset: start, row_pitch, slice_pitch };
            for pattern in patterns {
                let (mut expected, mut memory) = ([0; 160], [0; 160]);
                let bytes = place.rows(extent).flat_map(|row| row..row + extent[0]);
                bytes.zip(pattern.iter().cycle()).for_each(|(at, &byte)| expected[at] = byte);
                let mut perform = |set: Set| {
                    for at in (0..set.rows).map(|row| set.at as usize + row * set.pitch) {
                        assert!(
                            [1, 2, 4].contains(&set.element.len()) && at.is_multiple_of(set.element.len()),
                            "{set:?}"
                        );
                        memory[at..][..set.count * set.element.len()]
                            .copy_from_slice(&set.element.repeat(set.count));
                    }
                    Ok(())
                };
                plan(start as u64, place, extent, pattern, &mut perform).unwrap();
                assert_eq!(memory, expected, "{pattern:?} in {extent:?} at {start}");
            }
        }
    }
}
