// Correct programs that work close to watched memory, or that learn of a command's end in unusual ways.
#define _GNU_SOURCE
#include "scene.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <immintrin.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>

// Text, a lock and the buffers of system calls share the download's first and last page.
static void neighbours(void) { // <- neighbours: none
    struct {
        char before[24];
        cl_int got[MANY];
        char after[24];
        pthread_mutex_t lock;
    } *all = calloc(1, sizeof *all);
    int zeros = open("/dev/zero", O_RDONLY);
    download(a, all->got, MANY_BYTES, NULL);
    EXPECT(read(zeros, all->before, 24) == 24 && read(zeros, all->after, 24) == 24);
    strcpy(all->before + 16, chosen + 4), strcpy(all->after, chosen);
    EXPECT(strlen(all->before + 16) == 6 && strlen(all->after) == 10 && !memcmp(all->before + 16, chosen + 4, 7));
    pthread_mutex_lock(&all->lock), pthread_mutex_unlock(&all->lock);
    clFinish(a);
    EXPECT(sum(all->got, MANY) == 7 * MANY);
}

// A download of 64 bytes, with 64 of the program's own on each side.
static char *small_download(void) {
    char *got = memset(aligned_alloc(256, 256), 'x', 256) + 64 + 16;
    download(a, got, 64, NULL);
    return got;
}

// With AVX-512 a short memset is one wide store under a mask. A search loads vectors that end where its text ends.
static void short_neighbours(void) { // <- short_neighbours: none
    volatile size_t length = 8;
    char *got = small_download();
    memset(got - length, 0, length);
    EXPECT(!memcmp(got - length, got - length + 1, length - 1));
    got = small_download();
    EXPECT(!memrchr(got + 64, 'y', length) && !memchr(got - length, 'y', length));
}

// The aligned vector that has the first letter of `text`, which is how a string function starts.
static int has_end_nearby(const char *text) {
    __m128i letters = _mm_load_si128((const __m128i *)(text - (uintptr_t)text % 16));
    return _mm_movemask_epi8(_mm_cmpeq_epi8(letters, _mm_setzero_si128())) >> (uintptr_t)text % 16 != 0;
}

// The dynamic linker has string functions of its own, and so may a program.
static void other_string_functions(void) { // <- other_string_functions: none
    EXPECT(dlsym(RTLD_DEFAULT, strcpy(small_download() - sizeof "abs", "abs")));
    char *text = strcpy((char *)aligned_alloc(64, 64) + 8, "abs");
    download(a, text - 8, 8, NULL);
    EXPECT(has_end_nearby(text));
}

__attribute__((target("avx2"))) static void set_ends_with_avx2(int *words) {
    __m256i ends = _mm256_setr_epi32(-1, 0, 0, 0, 0, 0, 0, -1);
    _mm256_maskstore_epi32(words, ends, _mm256_maskload_epi32(words, ends));
}

// The first address is in a register, and the second is counted from the instruction's own.
__attribute__((target("avx512f"))) static void set_last_with_avx512(void) {
    _mm512_mask_storeu_epi32(target, 1 << 15, _mm512_setzero_si512());
    __asm__("kmovw %1, %%k1; vmovdqu32 %%zmm0, %0%{%%k1%}" : "+m"(target) : "r"(1 << 15) : "k1");
}

// The elements that a mask leaves out are in flight.
static void masked_vectors(void) { // <- masked_vectors: none
    download(a, target + 1, 6 * sizeof *target, NULL);
    if (__builtin_cpu_supports("avx2")) set_ends_with_avx2(target);
    clFinish(a);
    download(a, target, 15 * sizeof *target, NULL);
    if (__builtin_cpu_supports("avx512f")) set_last_with_avx512();
    clFinish(a);
}

// The device has changed the word that a string function strays onto, since that word was first watched.
static void text_before_changed_memory(void) { // <- text_before_changed_memory: none
    char *got = small_download(), *text = got - 8;
    text[7] = '\0';
    cl_mem ones = upload(a, new_array(1), MANY_BYTES);
    clEnqueueReadBuffer(a, ones, CL_FALSE, 0, 64, got, 0, NULL, NULL);
    EXPECT(strlen(text) == 7);
}

// In a long text a string function loads four vectors at a time, and one lies wholly in the download. A second download
// is held back, and so changes those bytes between two of the program's calls.
static void text_before_changing_memory(void) { // <- text_before_changing_memory: none
    char *text = memset(aligned_alloc(1024, 1024), 'x', 1024), *got = text + 512 + 64;
    got[-1] = '\0';
    download(a, got, 64, NULL);
    cl_mem ones = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, MANY_BYTES, new_array(1), NULL);
    cl_event gate = new_gate();
    clEnqueueReadBuffer(a, ones, CL_FALSE, 0, 64, got, 1, &gate, NULL), clFlush(a);
    clSetUserEventStatus(gate, CL_COMPLETE);
    usleep(100000);
    EXPECT(text + strlen(text) == got - 1);
}

// An upload's source may be read in any way meanwhile, and may be read-only.
static void source_is_read(void) { // <- source_is_read: none
    cl_int *data = new_array(1), *constant = mmap(NULL, MANY_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    upload(a, data, MANY_BYTES), upload(b, data, MANY_BYTES / 2), upload(a, constant, MANY_BYTES);
    int file = fileno(tmpfile());
    struct iovec whole = {data, MANY_BYTES};
    EXPECT(sum(data, MANY) == MANY && writev(file, &whole, 1) == MANY_BYTES);
    clReleaseMemObject(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, MANY_BYTES, data, NULL));
    clFinish(a), clFinish(b);
    EXPECT(pread(file, data, MANY_BYTES, 0) == MANY_BYTES && pread(file, constant, MANY_BYTES, 0) == -1);
}

// Later commands use the memory of earlier ones, which the host has not waited for.
static void chained(void) { // <- chained: none
    cl_int *data = new_array(0);
    download(a, data, MANY_BYTES, NULL);
    cl_mem copy = upload(a, data, MANY_BYTES);
    clEnqueueReadBuffer(a, copy, CL_TRUE, 0, MANY_BYTES, data, 0, NULL, NULL);
    EXPECT(sum(data, MANY) == 7 * MANY);
}

static atomic_long called_back;

static void CL_CALLBACK add_up(cl_event event, cl_int status, void *array) { called_back = sum(array, MANY); }

static void told_otherwise(void) { // <- told_otherwise: none
    cl_int *got = new_array(0), status = CL_QUEUED;
    cl_event event;
    download(a, got, MANY_BYTES, &event);
    clSetEventCallback(event, CL_COMPLETE, add_up, got), clFlush(a);
    while (!called_back) usleep(100);
    EXPECT(called_back == sum(got, MANY));
    download(loose, got, MANY_BYTES, &event), clFlush(loose);
    while (status != CL_COMPLETE) clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    memset(got, 0, MANY_BYTES);
}

// Until the user event is set the download can't start, and we must not wait for it.
static void gated(void) { // <- gated: none
    cl_int *got = new_array(0);
    cl_event gate = new_gate();
    clEnqueueReadBuffer(a, new_sevens(), CL_FALSE, 0, MANY_BYTES, got, 1, &gate, NULL);
    EXPECT(sum(got, MANY) == 0);
    clSetUserEventStatus(gate, CL_COMPLETE), clFinish(a);
    EXPECT(sum(got, MANY) == 7 * MANY);
}

// The kernel writes one member of each struct in one half of an allocation. The host uses everything else.
static void shared_out(void) { // <- shared_out: none
    cl_int *pairs = new_shared(2 * MANY_BYTES);
    cl_kernel k = kernel_of("kernel void k(global int *a, int from) { a[from + 2 * get_global_id(0)] = -1; }");
    cl_int from = MANY;
    clSetKernelArgSVMPointer(k, 0, pairs), clSetKernelArg(k, 1, sizeof from, &from);
    launch(a, k, MANY / 2);
    for (int i = 0; i < 2 * MANY; i++)
        if (i < MANY || i % 2) pairs[i] += 1;
    clFinish(a);
    EXPECT(sum(pairs, 2 * MANY) == MANY);
}

// A kernel finds one allocation through a pointer in another.
static void indirect(void) { // <- indirect: none
    cl_int *coarse = clSVMAlloc(context, 0, MANY_BYTES, 0), **table = new_shared(sizeof *table), *got = new_array(0);
    *table = coarse;
    cl_kernel k = kernel_of("kernel void k(global ulong *table) { ((global int *)table[0])[get_global_id(0)] = 3; }");
    clSetKernelArgSVMPointer(k, 0, table);
    clSetKernelExecInfo(k, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof coarse, &coarse);
    launch(a, k, MANY);
    clEnqueueSVMMemcpy(a, CL_TRUE, got, coarse, MANY_BYTES, 0, NULL, NULL);
    EXPECT(sum(got, MANY) == 3 * MANY);
}

// The kernel runs until the host answers it.
static void conversation(void) { // <- conversation: none
    volatile cl_int *flags = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 8, 0);
    cl_int *data = new_shared(MANY_BYTES);
    flags[0] = flags[1] = 0;
    cl_kernel k = kernel_of("kernel void k(global int *flags, global int *data) {"
                            "    for (int i = 0; i < 16384; i++) data[i] = 1;"
                            "    atomic_xchg(flags, 1);"
                            "    while (!atomic_add(flags + 1, 0)) {}"
                            "}");
    clSetKernelArgSVMPointer(k, 0, (void *)flags), clSetKernelArgSVMPointer(k, 1, data);
    launch(a, k, 1), clFlush(a);
    while (!flags[0]) usleep(100);
    EXPECT(sum(data, MANY) == MANY);
    flags[1] = 1;
}

// The program's own memory stays its own after an unmap, and a released buffer's memory goes back to the heap.
static void memory_comes_back(void) { // <- memory_comes_back: none
    cl_int *data = new_array(1);
    cl_mem own = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, MANY_BYTES, data, NULL), other = new_sevens();
    for (int i = 0; i < 2; i++) {
        cl_mem memory = i ? own : other;
        void *mapped = clEnqueueMapBuffer(a, memory, CL_TRUE, CL_MAP_READ, 0, MANY_BYTES, 0, NULL, NULL, NULL);
        clEnqueueUnmapMemObject(a, memory, mapped, 0, NULL, NULL), clFinish(a);
    }
    clReleaseMemObject(other), clSVMFree(context, clSVMAlloc(context, 0, MANY_BYTES, 0));
    EXPECT(sum(data, MANY) == MANY && sum(new_array(2), MANY) == 2 * MANY && sum(new_array(3), MANY) == 3 * MANY);
}

// A switch has the first launch ignore what it reads of the last launch's results.
static void first_launch(void) { // <- first_launch: none
    cl_kernel k = kernel_of("kernel void k(global const int *last, global int *moved, int is_first) {"
                            "    bool has_moved = is_first;"
                            "    for (int i = get_global_id(0); i < 64; i += 8) if (last[i] > 3) has_moved = true;"
                            "    if (has_moved) moved[0] = 1;"
                            "}");
    cl_mem last = clCreateBuffer(context, 0, BYTES, NULL, NULL);
    cl_int is_first = 1;
    clSetKernelArg(k, 0, sizeof last, &last), clSetKernelArg(k, 1, sizeof buffer, &buffer);
    clSetKernelArg(k, 2, sizeof is_first, &is_first);
    launch(a, k, 8);
}

static void forked(void) { // <- forked: none
    cl_int *data = new_array(1);
    upload(a, data, MANY_BYTES);
    if (!fork()) _exit(read(open("/dev/zero", O_RDONLY), data, MANY_BYTES) != MANY_BYTES || (data[0] = data[MANY / 2]));
    int status;
    EXPECT(wait(&status) > 0 && status == 0);
}

static sigjmp_buf recovery;

static void recover(int signal) { siglongjmp(recovery, signal); }

// The program faults on purpose while memory is watched, and its blocked signals look blocked.
static void own_faults(void) { // <- own_faults: none
    volatile char *closed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    download(a, new_array(0), MANY_BYTES, NULL);
    signal(SIGSEGV, recover), signal(SIGTRAP, recover);
    if (!sigsetjmp(recovery, 1)) EXPECT(*closed == 1);
    if (!sigsetjmp(recovery, 1)) EXPECT(raise(SIGTRAP) == 1);
    sigset_t all, blocked;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL), sigprocmask(SIG_UNBLOCK, &all, &blocked), sigprocmask(SIG_BLOCK, NULL, &all);
    EXPECT(sigismember(&blocked, SIGSEGV) && !sigismember(&all, SIGSEGV));
}

static void *stream(void *unused) {
    cl_command_queue queue = new_queue(0);
    cl_int *halves = new_array(0);
    for (int round = 0; round < 200; round++) {
        cl_int *next = halves + round % 2 * MANY / 2, *last = halves + (round + 1) % 2 * MANY / 2;
        download(queue, next, MANY_BYTES / 2, NULL);
        EXPECT(round == 0 || sum(last, MANY / 2) == 7 * MANY / 2);
        memset(last, 0, MANY_BYTES / 2);
        clFinish(queue);
    }
    clReleaseCommandQueue(queue);
    return NULL;
}

// Three threads each work on one half of an array while the other half is downloaded.
static void double_buffers(void) { // <- double_buffers: none
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, stream, NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    set_up(argc, argv);
    CASE(neighbours), CASE(source_is_read), CASE(chained), CASE(told_otherwise), CASE(gated), CASE(shared_out);
    CASE(indirect), CASE(conversation), CASE(memory_comes_back), CASE(forked), CASE(own_faults), CASE(double_buffers);
    CASE(first_launch), CASE(short_neighbours), CASE(masked_vectors), CASE(text_before_changed_memory);
    CASE(text_before_changing_memory), CASE(other_string_functions);
    return 64;
}
