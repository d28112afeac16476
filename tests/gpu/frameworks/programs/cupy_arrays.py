"""CuPy's own kernels, one compiled from source, its libraries, and a second stream."""

import cupy

values = cupy.arange(1 << 16, dtype=cupy.float32) % 17
square = cupy.RawKernel(
    'extern "C" __global__ void square(float *x) { x[threadIdx.x] *= x[threadIdx.x]; }',
    "square",
)
square((1,), (256,), (values,))
side = cupy.cuda.Stream(non_blocking=True)
side.wait_event(cupy.cuda.get_current_stream().record())
with side:
    ordered = cupy.sort(values)
side.synchronize()
matrix = values.reshape(256, 256)
print(
    ordered[-3:].get(),
    float((matrix @ matrix).max()),
    round(float(abs(cupy.fft.fft(values)).max())),
)
