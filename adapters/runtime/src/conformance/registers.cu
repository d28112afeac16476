// A kernel that keeps so many values in registers that a work-group of 1024 items cannot have them.

extern "C" __global__ void hungry(float *data, unsigned rounds) {
    float values[160];
#pragma unroll
    for (int i = 0; i < 160; i++) values[i] = data[i];
    for (unsigned round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < 160; i++) values[i] += values[(i + 1) % 160] * values[(i + 7) % 160];
    }
#pragma unroll
    for (int i = 0; i < 160; i++) data[i] = values[i];
}
