// Uploads a matrix row by row, although the rows lie next to each other on both sides.
#include "sample.h"

enum { ROWS = 2000, COLUMNS = 16, ROW_BYTES = COLUMNS * sizeof(cl_int) };

static cl_int matrix[ROWS][COLUMNS];

int main(int argc, char **argv) {
    Sample sample = begin(argc, argv);
    cl_mem cells = new_cells(&sample, ROWS * COLUMNS);
    for (int row = 0; row < ROWS; row++) matrix[row][0] = row;

    if (sample.fixed) {
        CHECK(clEnqueueWriteBuffer(sample.queue, cells, CL_TRUE, 0, sizeof matrix, matrix, 0, NULL, NULL));
    } else {
        for (size_t row = 0, at = 0; row < ROWS; row++, at += ROW_BYTES) {
            CHECK(clEnqueueWriteBuffer(sample.queue, cells, CL_TRUE, at, ROW_BYTES, matrix[row], 0, NULL, NULL));
        }
    }

    cl_int result = read_cell(sample.queue, cells, (ROWS - 1) * COLUMNS);
    CHECK(clReleaseMemObject(cells));
    return end(&sample, result);
}
