// The kernels of the conformance suite, in OpenCL C.

kernel void axpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

kernel void ids(global uint *out, uint width, uint height) {
    uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    out[(z * height + y) * width + x] = 1 + x + 100 * y + 10000 * z;
}

kernel void through_local(global uint *out, local uint *scratch) {
    scratch[get_local_id(0)] = 3 * get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = scratch[get_local_id(0)] + get_local_size(0);
}

kernel void greet(uint number) {
    printf("printf from a kernel: %u\n", number);
}
