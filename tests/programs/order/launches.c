// `launches PATTERN COUNT`: launches a kernel COUNT times, correctly, and prints what that took.
#include "scene.h"
#include <sys/resource.h>
#include <time.h>

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv) {
    set_up(argc, argv);
    long count = atol(argv[2]);
    int hops = strcmp(chosen, "events") == 0;
    cl_kernel kernel = new_kernel("increment");
    cl_event last = fill(a, buffer, NULL);
    size_t one = 1;
    double start = 0;
    for (long i = -1000; i < count; i++) {
        cl_command_queue queue = !hops ? a : i % 2 ? b : loose;
        cl_event next;
        if (i == 0) start = cpu_ns();
        clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, hops, hops ? &last : NULL, hops ? &next : NULL);
        if (hops) clFlush(queue), clReleaseEvent(last), last = next;
        if (i % 100 == 0) clFinish(queue);
    }
    printf("ns %f\n", (cpu_ns() - start) / count);
    clFinish(a), clFinish(b), clFinish(loose);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("kilobytes %ld\n", usage.ru_maxrss);
}
