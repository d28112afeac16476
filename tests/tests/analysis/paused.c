// Runs a kernel, says so, and then waits for the end of its input.
#include "../../../samples/advice/sample.h"

int main(int argc, char **argv) {
    Sample sample = begin(argc, argv);
    puts("paused");
    fflush(stdout);
    return end(&sample, getchar());
}
