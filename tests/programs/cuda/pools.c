/* A pool that tells of its blocks through offtrace_pool.h. */
#define _GNU_SOURCE
#include "../../../layer/frameworks/include/offtrace_pool.h"
#include "driver.h"

enum { BLOCKS = 8 };
static CUdeviceptr pool;

static CUdeviceptr take_bytes(size_t offset, size_t size, CUstream stream) {
    if (!pool) OK(cuMemAlloc(&pool, BLOCKS * BYTES));
    offtrace_pool_allocated((void *)(pool + offset), size, stream);
    return pool + offset;
}

static CUdeviceptr take(int index, CUstream stream) { return take_bytes(index * BYTES, BYTES, stream); }
static void give_back(CUdeviceptr block) { offtrace_pool_freed((void *)block); }

CASE(block_read_while_written) {
    CUdeviceptr x = take(1, one); // <- block_read_while_written: unordered-access "block #1 (4096 bytes)"
    OK(ADD(x, a, b, one));        // <- block_read_while_written: unordered-access
    if (fixed) order(one, two);
    OK(ADD(take(2, two), x, b, two)); // <- block_read_while_written: unordered-access
}

CASE(block_given_out_again) {
    CUdeviceptr x = take(1, one); // <- block_given_out_again: freed-while-in-use
    OK(cuMemcpyDtoDAsync(a, x, BYTES, two)); // <- block_given_out_again: freed-while-in-use
    give_back(x);                            // <- block_given_out_again: freed-while-in-use
    CUdeviceptr y = take(1, one);
    if (fixed) order(two, one);
    OK(cuMemsetD32Async(y, 1, N, one)); // <- block_given_out_again: freed-while-in-use
}

CASE(half_given_out_after_an_unused_owner) {
    OK(cuMemsetD32Async(take_bytes(0, 2 * BYTES, one), 1, (fixed ? 1 : 2) * N, two));
    give_back(pool);
    take(0, one);
    give_back(take(1, one));
    OK(FILL(take(1, one), one)); // <- half_given_out_after_an_unused_owner: freed-while-in-use "was block #1"
}

CASE(copy_into_the_neighbour) {
    CUdeviceptr x = take_bytes(0, BYTES - 4, one);
    OK(cuMemcpyDtoDAsync(x, a, fixed ? BYTES - 4 : BYTES, one)); // <- copy_into_the_neighbour: out-of-bounds
}

CASE(block_used_after_its_free) {
    CUdeviceptr x = take(3, one);
    OK(FILL(x, one));
    if (!fixed) give_back(x);   // <- block_used_after_its_free: use-after-release
    OK(ADD(a, x, b, one));      // <- block_used_after_its_free: use-after-release
}

CASE(block_freed_twice) {
    give_back(take(0, one));
    if (!fixed) give_back(pool); // <- block_freed_twice: double-release
}

CASE(graph_keeps_a_freed_block) {
    CUgraph graph;
    CUgraphExec executable;
    CUdeviceptr x = take(0, one); // <- graph_keeps_a_freed_block: stale-graph-pointer
    OK(cuStreamBeginCapture(one, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(FILL(x, one)); // <- graph_keeps_a_freed_block: stale-graph-pointer
    OK(cuStreamEndCapture(one, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    if (!fixed) give_back(x), take(0, one);
    OK(cuGraphLaunch(executable, one)); // <- graph_keeps_a_freed_block: stale-graph-pointer
}

CASE(blocks_pile_up) {
    enum { STEPS = 200, SIZE = 128 << 10 };
    OK(cuMemAlloc(&pool, STEPS * SIZE));
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr x = take_bytes(step * SIZE, SIZE, one); // <- blocks_pile_up: memory-growth "200 blocks (25.0 MiB)"
        OK(FILL(x, one));
        if (fixed) give_back(x);
    }
}

CASE(pool_freed_under_a_block) {
    OK(cuMemAllocAsync(&pool, BYTES, one));
    order(one, two);
    OK(cuMemsetD32Async(take(0, two), 1, N, two)); // <- pool_freed_under_a_block: freed-while-in-use
    if (fixed) order(two, one);
    OK(cuMemFreeAsync(pool, one)); // <- pool_freed_under_a_block: freed-while-in-use
}

CASE(pool_cleared_under_a_block) {
    OK(cuMemsetD32Async(take(2, two), 1, N, two)); // <- pool_cleared_under_a_block: unordered-access
    if (fixed) order(two, one);
    OK(cuMemsetD32Async(pool, 0, BLOCKS * N, one)); // <- pool_cleared_under_a_block: unordered-access
}

CASE(legal_pool_habits) { // <- legal_pool_habits: none
    CUdeviceptr x = take(0, one), y = take(1, one), z = take(2, one);
    OK(cuMemsetD32Async(pool, 0, BLOCKS * N, one));
    /* One copy for two neighbours; a freed block is poisoned; a pointer stands at a block's end. */
    OK(cuMemcpyDtoDAsync(take_bytes(4 * BYTES, 2 * BYTES, one), x, 2 * BYTES, one));
    give_back(z);
    OK(cuMemsetD32Async(z, 0xdead, N, one));
    OK(LAUNCH("add", one, &x, &y, &z, &(unsigned){0}));
    /* One stream needs no wait to use its bytes again. */
    for (int i = 0; i < 3; i++) give_back(y), OK(FILL(take(1, one), one));
    /* Two launches share a new block out between them. */
    OK(cuCtxSynchronize());
    CUdeviceptr shared = take(7, one);
    OK(FILL(shared, one));
    OK(LAUNCH("fill", two, &shared, &(unsigned){7}, &(unsigned){0}));
    /* What is no block of any allocation is ignored. */
    offtrace_pool_allocated(pageable, sizeof pageable, NULL);
    offtrace_pool_allocated(NULL, 0, NULL);
    offtrace_pool_allocated((void *)pool, 0, NULL);
    offtrace_pool_freed(pageable);
    offtrace_pool_freed(NULL);
    /* The driver may give the pool's addresses out again. */
    OK(cuMemFree(pool));
    OK(cuMemAlloc(&pool, BLOCKS * BYTES));
    OK(FILL(pool + 2 * BYTES, one));
}

CASE(graph_with_its_own_blocks) { // <- graph_with_its_own_blocks: none
    CUgraph graph;
    CUgraphExec executable;
    give_back(take(0, one));
    OK(cuStreamBeginCapture(one, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(FILL(take(0, one), one));
    give_back(pool);
    OK(cuStreamEndCapture(one, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, one));
}

CASE(cache_that_grows_by_copying) { // <- cache_that_grows_by_copying: none
    enum { STEPS = 300, STEP = 64 << 10, HALF = (STEPS + 1) * STEP };
    OK(cuMemAlloc(&pool, 2 * HALF));
    CUdeviceptr old = take_bytes(0, STEP, one);
    for (int step = 1; step <= STEPS; step++) {
        CUdeviceptr longer = take_bytes(step % 2 * HALF, (step + 1) * STEP, one);
        OK(ADD(longer, old, a, one));
        give_back(old);
        old = longer;
    }
}
