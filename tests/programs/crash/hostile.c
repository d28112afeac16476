// Deaths in which little can be trusted, and deaths that no handler sees. These cases have no twins.
#define _GNU_SOURCE
#include "scene.h"
#include <link.h>
#include <setjmp.h>
#include <signal.h>

static int *volatile nowhere;
static pthread_barrier_t together;

static void *fault(void *unused) {
    pthread_barrier_wait(&together);
    *nowhere = 1;
    return unused;
}

static void start(void *(*routine)(void *), int count) {
    pthread_barrier_init(&together, NULL, count + 1);
    for (pthread_t thread; count--;) pthread_create(&thread, NULL, routine, NULL);
    pthread_barrier_wait(&together);
}

CASE(many_threads) {
    start(fault, 16);
    pause();
}

CASE(overwritten_heap) {
    for (volatile char *byte = malloc(64);; byte++) *byte = 0x5a;
}

// No stack can be unwound once the dynamic linker's list of libraries leads nowhere.
__attribute__((noinline)) static void damage_linker_and_fault(void) {
    _r_debug.r_map->l_next = (struct link_map *)8;
    *nowhere = 1;
}

static void fault_again(int signal) { *nowhere = signal; }

CASE(handler_faults_in_damage) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = fault_again, .sa_flags = SA_RESETHAND | SA_NODEFER}, NULL);
    damage_linker_and_fault();
}

static sigjmp_buf survivor;

static void survive(int signal) { siglongjmp(survivor, signal); }

CASE(damage_after_a_survived_fault) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = survive, .sa_flags = SA_RESETHAND}, NULL);
    if (!sigsetjmp(survivor, 1)) *nowhere = 1;
    damage_linker_and_fault();
}

// The C library aborts with its allocator's lock held.
CASE(damaged_allocator) {
    size_t *volatile block = malloc(5000);
    block[-1] += 1 << 20;
    free(block);
}

static int stay(struct dl_phdr_info *info, size_t size, void *unused) {
    pthread_barrier_wait(&together);
    for (;;) pause();
}

static void *hold_linker(void *unused) { return dl_iterate_phdr(stay, NULL), unused; }

CASE(linker_locked) {
    start(hold_linker, 1);
    *nowhere = 1;
}

static int linger(struct dl_phdr_info *info, size_t size, void *unused) {
    pthread_barrier_wait(&together);
    usleep(100000);
    return 1;
}

static void *borrow_linker(void *unused) { return dl_iterate_phdr(linger, NULL), unused; }

CASE(linker_borrowed) {
    start(borrow_linker, 1);
    *nowhere = 1;
}

CASE(after_a_failure) {
    int *mapped = clEnqueueMapBuffer(queue, new_buffer(), CL_TRUE, 0x100, 0, 0, NO_EVENTS, NULL);
    *mapped = 1;
}

static void launch_forever(void) {
    cl_kernel kernel = new_kernel("forever", "kernel void forever(volatile global int *flag) { while (!*flag); }");
    cl_mem flag = new_buffer();
    SET(kernel, 0, flag);
    OK(LAUNCH(kernel, 1, 1));
    OK(clFlush(queue));
}

CASE(signal_blocked) {
    sigset_t all;
    sigfillset(&all);
    launch_forever();
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    *nowhere = 1;
}

static void CL_CALLBACK kill_program(cl_program program, void *unused) { raise(SIGKILL); }

CASE(killed) {
    const char *source = "kernel void nothing() {}";
    launch_forever();
    clBuildProgram(clCreateProgramWithSource(context, 1, &source, NULL, NULL), 1, &device, "", kill_program, NULL);
    pause();
}

static void *kill_at_a_finding(void *unused) {
    char line[1 << 16], path[4096];
    snprintf(path, sizeof path, "%s/findings.jsonl", getenv("OFFTRACE_OUTPUT"));
    for (FILE *file = fopen(path, "r"); !fgets(line, sizeof line, file) || !strstr(line, "\"hang\""); clearerr(file)) usleep(10000);
    return raise(SIGKILL), unused;
}

CASE(endless_kernel) {
    static cl_int data[N];
    cl_mem buffer = new_buffer();
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, data, NO_EVENTS));
    launch_forever();
    pthread_create(&(pthread_t){0}, NULL, kill_at_a_finding, NULL);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, data, NO_EVENTS);
}

// A driver for CPUs reaches the host's memory whatever it says, so the test injects the device's fault.
CASE(host_pointer_to_kernel) {
    static cl_int data[N];
    cl_kernel kernel = new_kernel("set", "kernel void set(global int *data) { *data = 1; }");
    clSetKernelArgSVMPointer(kernel, 0, data);
    OK(LAUNCH(kernel, 1, 1));
    clFinish(queue);
}
