/* Gives the device work of every kind, then goes on as argv[1] says. It links the mock CUPTI. */
#include "kernels.h"
#include "start.h"
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COPY = 1, SET = 2, KERNEL = 10 };
void mock_cupti_ran(unsigned kind, const char *name, unsigned amount, void *stream, void *graph, unsigned correlation);
int cuptiActivityRegisterCallbacks(void *, void *), cuptiActivityEnable(int), cuptiActivityFlushAll(unsigned);

static CUfunction nothing;
static unsigned correlation;

static void launch(const char *name, CUstream stream) {
    check(cuLaunchKernel(nothing, 3, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
    if (name) mock_cupti_ran(KERNEL, name, 3, stream, NULL, ++correlation);
}

static char own_buffer[1 << 16];
static size_t own_bytes;
static void requested(char **buffer, size_t *size, size_t *most) { *buffer = own_buffer, *size = sizeof own_buffer; }
static void completed(void *context, unsigned stream, char *buffer, size_t size, size_t used) { own_bytes += buffer == own_buffer ? used : 0; }

static void profile(int (*register_callbacks)(void *, void *)) {
    register_callbacks(requested, completed);
    cuptiActivityEnable(KERNEL);
    for (int round = 0; round < 5; round++) launch("profiled", NULL);
    cuptiActivityFlushAll(1);
    printf("the profiler has %zu bytes of records\n", own_bytes);
}

static void every_kind(void) {
    CUstream stream;
    CUdeviceptr memory;
    CUgraph graph;
    CUgraphExec executable;
    char host[256] = "";
    check(cuStreamCreate(&stream, 0));
    check(cuMemAlloc(&memory, sizeof host));
    check(cuMemcpyHtoD(memory, host, 0));
    check(cuMemcpyHtoD(memory, host, sizeof host));
    mock_cupti_ran(COPY, NULL, sizeof host, NULL, NULL, ++correlation);
    check(cuMemsetD8Async(memory, 0, 64, stream));
    mock_cupti_ran(SET, NULL, 64, stream, NULL, ++correlation);

    check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(NULL, stream), launch(NULL, stream);
    check(cuStreamEndCapture(stream, &graph));
    check(cuGraphInstantiate(&executable, graph, 0));
    launch("_Z8increaseIiEvPT_S0_", stream);
    check(cuGraphLaunch(executable, stream));
    correlation++;
    for (int node = 0; node < 2; node++) mock_cupti_ran(KERNEL, "node", 3, stream, executable, correlation);

    check(cuCtxSynchronize());
    check(cuGraphExecDestroy(executable));
    check(cuGraphDestroy(graph));
    check(cuMemFree(memory));
    check(cuStreamDestroy(stream));
}

int main(int argc, char **argv) {
    CUmodule module;
    start();
    check(cuModuleLoadData(&module, KERNELS));
    check(cuModuleGetFunction(&nothing, module, "nothing"));
    every_kind();

    const char *then = argc > 1 ? argv[1] : "";
    if (!strcmp(then, "profile")) profile(cuptiActivityRegisterCallbacks);
    if (!strcmp(then, "profile-by-dlsym")) profile(dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiActivityRegisterCallbacks"));
    if (!strcmp(then, "fork") && !fork()) exit(0);
    if (!strcmp(then, "many"))
        for (int round = 0; round < 11000; round++) launch("many", NULL);
    if (!strcmp(then, "fault")) {
        check(cuModuleGetFunction(&nothing, module, "fault"));
        launch("fault", NULL);
        if (cuCtxSynchronize()) raise(SIGKILL);
    }
    wait(NULL);
}
