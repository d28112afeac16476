// Builds the same program again for every step.
#include "sample.h"

enum { STEPS = 6, CELLS = 1 };

int main(int argc, char **argv) {
    Sample sample = begin(argc, argv);
    cl_mem cells = new_cells(&sample, CELLS);

    for (int step = 0; step < STEPS; step++) {
        cl_kernel kernel = sample.kernel;
        if (!sample.fixed) {
            cl_program program = new_program(&sample);
            CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
            kernel = into_kernel(program);
        }
        advance(sample.queue, kernel, cells, CELLS, 1);
        if (!sample.fixed) CHECK(clReleaseKernel(kernel));
    }

    cl_int result = read_cell(sample.queue, cells, 0);
    CHECK(clReleaseMemObject(cells));
    return end(&sample, result);
}
