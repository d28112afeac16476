// Waits after each of many short kernels, although the queue keeps them in order anyway.
#include "sample.h"

#ifndef STEPS
#define STEPS 4000
#endif

enum { CELLS = 1 };

int main(int argc, char **argv) {
    Sample sample = begin(argc, argv);
    cl_mem cells = new_cells(&sample, CELLS);

    for (int step = 0; step < STEPS; step++) {
        advance(sample.queue, sample.kernel, cells, CELLS, 1);
        if (!sample.fixed) CHECK(clFinish(sample.queue));
    }

    cl_int result = read_cell(sample.queue, cells, 0);
    CHECK(clReleaseMemObject(cells));
    return end(&sample, result);
}
