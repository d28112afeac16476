// A heat solver with three queues, many tiny reads, and at its end a read that races with a write.
#include "../../../samples/advice/sample.h"

enum { SIDE = 1024, BYTES = SIDE * SIDE * sizeof(float), FRAMES = 12, SWEEPS = 3, PROBES = 96 };

static const char *const KERNELS =
    "#define AT (get_global_id(1) * 1024 + get_global_id(0))\n"
    "kernel void add_sources(global const float *from, global float *to) { to[AT] += from[AT]; }\n"
    "kernel void diffuse(global const float *from, global float *to) {\n"
    "    float sum = from[AT ^ 1] + from[AT ^ 1024];\n"
    "    to[AT] = sqrt(sum + 1);\n"
    "}\n"
    "kernel void shade(global const float *from, global float *to) { to[AT] = sqrt(from[AT]); }\n";

static float sources[SIDE * SIDE], picture[SIDE * SIDE];

static void launch(cl_command_queue queue, cl_kernel kernel, cl_mem from, cl_mem to, cl_event *after, cl_event *done) {
    size_t size[] = {SIDE, SIDE};
    CHECK(clSetKernelArg(kernel, 0, sizeof from, &from));
    CHECK(clSetKernelArg(kernel, 1, sizeof to, &to));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, size, NULL, after != NULL, after, done));
}

int main(int argc, char **argv) {
    Sample sample = begin(argc, argv);
    cl_command_queue compute = sample.queue, upload = new_queue(&sample), download = new_queue(&sample);
    const char *source = KERNELS;
    cl_program program = clCreateProgramWithSource(sample.context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel add = clCreateKernel(program, "add_sources", NULL), diffuse = clCreateKernel(program, "diffuse", NULL),
              shade = clCreateKernel(program, "shade", NULL);
    cl_mem grids[4];
    for (int grid = 0; grid < 4; grid++) grids[grid] = new_cells(&sample, SIDE * SIDE);
    cl_mem heat = grids[0], spare = grids[1], input = grids[2], image = grids[3];

    for (int frame = 0; frame < FRAMES; frame++) {
        cl_event uploaded, shaded;
        CHECK(clEnqueueWriteBuffer(upload, input, CL_FALSE, 0, BYTES, sources, 0, NULL, &uploaded));
        CHECK(clFlush(upload));
        for (int sweep = 0; sweep < SWEEPS; sweep++) {
            launch(compute, diffuse, heat, spare, NULL, NULL);
            launch(compute, diffuse, spare, heat, NULL, NULL);
        }
        launch(compute, add, input, heat, &uploaded, NULL);
        launch(compute, shade, heat, image, NULL, &shaded);
        CHECK(clFlush(compute));
        CHECK(clEnqueueReadBuffer(download, image, CL_TRUE, 0, BYTES, picture, 1, &shaded, NULL));
        for (size_t probe = 0; probe < PROBES; probe++) {
            CHECK(clEnqueueReadBuffer(download, heat, CL_TRUE, probe * 64, 64, &picture[probe], 0, NULL, NULL));
        }
        CHECK(clReleaseEvent(uploaded));
        CHECK(clReleaseEvent(shaded));
    }

    CHECK(clEnqueueWriteBuffer(upload, image, CL_FALSE, 0, BYTES, sources, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(download, image, CL_TRUE, 0, BYTES, picture, 0, NULL, NULL));
    CHECK(clFinish(upload));

    for (int grid = 0; grid < 4; grid++) CHECK(clReleaseMemObject(grids[grid]));
    CHECK(clReleaseKernel(add) | clReleaseKernel(diffuse) | clReleaseKernel(shade) | clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(upload) | clReleaseCommandQueue(download));
    return end(&sample, FRAMES);
}
