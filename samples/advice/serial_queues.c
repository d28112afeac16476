// Gives two independent simulations a queue each, then waits for one before it starts the other.
// Each kernel is too narrow to fill the device, so the two could run side by side.
#include "sample.h"

enum { STEPS = 12, CELLS = 1, ROUNDS = 8 << 20 };

int main(int argc, char **argv) {
    Sample sample = begin(argc, argv);
    cl_command_queue queues[] = {sample.queue, new_queue(&sample)};
    cl_mem cells[] = {new_cells(&sample, CELLS), new_cells(&sample, CELLS)};

    for (int step = 0; step < STEPS; step++) {
        for (int side = 0; side < 2; side++) {
            advance(queues[side], sample.kernel, cells[side], CELLS, ROUNDS);
            if (sample.fixed) CHECK(clFlush(queues[side]));
            else CHECK(clFinish(queues[side]));
        }
    }

    long result = 0;
    for (int side = 0; side < 2; side++) {
        result += read_cell(queues[side], cells[side], 0);
        CHECK(clReleaseMemObject(cells[side]));
    }
    CHECK(clReleaseCommandQueue(queues[1]));
    return end(&sample, result);
}
