// Makes and releases a large buffer for every frame, although one would serve them all.
#include "sample.h"

enum { FRAMES = 20, CELLS = 9 << 20 };

static cl_int frame[CELLS];

int main(int argc, char **argv) {
    Sample sample = begin(argc, argv);
    cl_mem kept = sample.fixed ? new_cells(&sample, CELLS) : NULL;
    long result = 0;

    for (int number = 0; number < FRAMES; number++) {
        frame[0] = number;
        cl_mem cells = kept;
        if (kept) {
            CHECK(clEnqueueWriteBuffer(sample.queue, cells, CL_FALSE, 0, sizeof frame, frame, 0, NULL, NULL));
        } else {
            cl_int status;
            cells = clCreateBuffer(sample.context, CL_MEM_COPY_HOST_PTR, sizeof frame, frame, &status);
            CHECK(status);
        }
        advance(sample.queue, sample.kernel, cells, 1, 1);
        result += read_cell(sample.queue, cells, 0);
        if (!kept) CHECK(clReleaseMemObject(cells));
    }

    if (kept) CHECK(clReleaseMemObject(kept));
    return end(&sample, result);
}
