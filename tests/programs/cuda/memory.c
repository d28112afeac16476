/* The `memory` layer, which the tests switch on for this program. */
#include "driver.h"

CASE(kernel_writes_past_the_end) {
    CUdeviceptr small;
    OK(cuMemAlloc(&small, fixed ? BYTES : BYTES - 8));
    OK(FILL(small, one)); // <- kernel_writes_past_the_end: kernel-overrun
    OK(cuStreamSynchronize(one));
    OK(cuMemFree(small));
}

CASE(download_of_unwritten_bytes) {
    CUdeviceptr fresh;
    OK(cuMemAlloc(&fresh, BYTES));
    OK(cuMemsetD8(fresh, 0, fixed ? BYTES : BYTES / 2));
    OK(cuMemcpyDtoH(pageable, fresh, BYTES)); // <- download_of_unwritten_bytes: uninitialised-read
}

CASE(guards_are_hidden) { // <- guards_are_hidden: none
    CUdeviceptr base;
    size_t size;
    OK(cuMemGetAddressRange(&base, &size, a + 8));
    EXPECT(base == a && size == BYTES);
}
