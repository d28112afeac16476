// `faults NAME` makes one mistake, at the line marked with NAME; `faults NAME fixed` is the same, done right.
#include <sycl/sycl.hpp>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>
using namespace sycl;
constexpr size_t N = 256, BYTES = N * sizeof(int);
static bool wrong;

// Runs something that the runtime answers with an exception when its call is refused.
template <class Work> static void attempt(Work work) try { work(); } catch (exception &) {}
static event bump(queue &q, int *data, size_t count) {
  return q.parallel_for(count, [=](id<1> i) { data[i] += 1; });
}

static void copy_out_of_bounds(queue &q) {
  std::vector<int> host(2 * N);
  int *data = malloc_device<int>(N, q);
  attempt([&] { q.memcpy(data + 1, host.data(), wrong ? BYTES : BYTES - 4).wait(); }); // <- copy_out_of_bounds: out-of-bounds
  free(data, q);
}

static void short_vector(queue &q) {
  std::vector<int> host(wrong ? N / 2 : N);
  int *data = malloc_shared<int>(N, q);
  attempt([&] { q.copy(data, host.data(), N).wait(); }); // <- short_vector: out-of-bounds "writes bytes 0..1024 of the heap block"
  free(data, q);
}

static void buffer_over_short_array(queue &q) {
  alignas(128) static int host[N];
  buffer<int> data(host + (wrong ? N / 2 : 0), N);
  q.submit([&](handler &h) { // <- buffer_over_short_array: out-of-bounds "bytes 512..1536 of the variable"
    accessor first(data, h, read_only);
    h.single_task([=] { (void)first[0]; });
  });
}

static void scratch_kept(queue &q) {
  std::vector<int *> kept;
  for (int step = 0; step < 100; step++) {
    kept.push_back(malloc_shared<int>(64 * N, q)); // <- scratch_kept: memory-growth "to 100 shared allocations"
    bump(q, kept.back(), N).wait();
    if (!wrong) free(kept.back(), q), kept.pop_back();
  }
  for (int *scratch : kept) free(scratch, q);
}

static void fill_out_of_bounds(queue &q) {
  int *data = malloc_shared<int>(N, q);
  attempt([&] { q.fill(data, 1, N + wrong).wait(); }); // <- fill_out_of_bounds: out-of-bounds
  free(data, q);
}

static void copy_from_freed(queue &q) {
  std::vector<int> host(N);
  int *data = malloc_device<int>(N, q);
  q.memset(data, 0, BYTES).wait();
  if (wrong) free(data, q);
  attempt([&] { q.memcpy(host.data(), data, BYTES).wait(); }); // <- copy_from_freed: use-after-release
  if (!wrong) free(data, q);
}

static void kernel_on_freed(queue &q) {
  int *data = malloc_device<int>(N, q);
  q.memset(data, 0, BYTES).wait();
  if (wrong) free(data, q);
  attempt([&] { q.single_task([=] { volatile int first = data[8]; }).wait(); }); // <- kernel_on_freed: use-after-release
  if (!wrong) free(data, q);
}

// The twin has the freed address too, but in the struct's padding, as a stale stack leaves it.
static void struct_with_freed(queue &q) {
  struct View { char step; alignas(16) int *data; } view;
  int *freed = malloc_device<int>(N, q), *live = malloc_device<int>(N, q);
  q.memset(live, 0, BYTES).wait();
  free(freed, q);
  int *words[sizeof view / sizeof freed] = {nullptr, freed, wrong ? freed : live, freed};
  std::memcpy(&view, words, sizeof view);
  q.single_task([=] { volatile int first = view.data[8 + view.step]; }).wait(); // <- struct_with_freed: use-after-release
  free(live, q);
}

static void double_free(queue &q) {
  int *data = malloc_device<int>(N, q);
  free(data, q);
  if (wrong) attempt([&] { free(data, q); }); // <- double_free: double-release
}

static void free_inside(queue &q) {
  int *data = malloc_device<int>(N, q);
  if (wrong) attempt([&] { free(data + 4, q); }); // <- free_inside: invalid-argument
  free(data, q);
}

static void leak(queue &q) {
  int *data = malloc_device<int>(N, q); // <- leak: leak
  q.memset(data, 0, BYTES).wait();
  if (!wrong) free(data, q);
}

static void other_context(queue &q) {
  queue far{context{q.get_device()}, q.get_device()};
  int *data = malloc_device<int>(N, q);
  attempt([&] { (wrong ? far : q).memset(data, 0, BYTES).wait(); }); // <- other_context: wrong-context
  free(data, q);
}

static void free_in_other_context(queue &q) {
  context far{q.get_device()};
  int *data = malloc_device<int>(N, q);
  if (wrong) attempt([&] { free(data, far); }); // <- free_in_other_context: wrong-context
  free(data, q);
}

static void unordered_copies(queue &q) {
  std::vector<int> in(N, 1), out(N);
  int *data = malloc_device<int>(N, q);
  event written = q.memcpy(data, in.data(), BYTES); // <- unordered_copies: unordered-access
  q.memcpy(out.data(), data, BYTES, wrong ? event{} : written); // <- unordered_copies: unordered-access
  q.wait();
  free(data, q);
}

static void unordered_kernel(queue &q) {
  std::vector<int> out(N);
  int *data = malloc_device<int>(N, q);
  q.memset(data, 0, BYTES).wait();
  event bumped = bump(q, data, N); // <- unordered_kernel: unordered-access
  q.memcpy(out.data(), data, BYTES, wrong ? event{} : bumped); // <- unordered_kernel: unordered-access
  q.wait();
  free(data, q);
}

static void unordered_kernels(queue &q) {
  int *data = malloc_shared<int>(N, q), *twice = malloc_shared<int>(N, q);
  event filled = q.parallel_for(N, [=](id<1> i) { data[i] = i[0]; }); // <- unordered_kernels: unordered-access
  q.parallel_for(N, wrong ? event{} : filled, [=](id<1> i) { twice[i] = 2 * data[i]; }); // <- unordered_kernels: unordered-access
  q.wait();
  free(data, q);
  free(twice, q);
}

static void unordered_queues(queue &q) {
  queue one{q.get_device(), property::queue::in_order{}}, other{q.get_device(), property::queue::in_order{}};
  int *data = malloc_device<int>(N, one);
  one.memset(data, 0, BYTES); // <- unordered_queues: unordered-access
  if (!wrong) one.wait();
  bump(other, data, N); // <- unordered_queues: unordered-access
  one.wait();
  other.wait();
  free(data, one);
}

static void too_much_local_memory(queue &q) {
  const size_t most = q.get_device().get_info<info::device::local_mem_size>();
  attempt([&] {
    q.submit([&](handler &h) { // <- too_much_local_memory: invalid-launch
      local_accessor<char> tile(wrong ? 64 * most : 64, h);
      h.parallel_for(nd_range<1>(1, 1), [=](nd_item<1>) { tile[0] = 1; });
    }).wait();
  });
}

static void freed_in_use(queue &q) {
  int *data = malloc_device<int>(N, q);
  event cleared = q.memset(data, 0, BYTES);
  if (!wrong) cleared.wait();
  free(data, q); // <- freed_in_use: freed-while-in-use
  q.wait();
}

static void source_changed(queue &q) {
  std::vector<int> in(N, 1);
  int *data = malloc_device<int>(N, q);
  event written = q.memcpy(data, in.data(), BYTES); // <- source_changed: host-buffer-changed
  if (!wrong) written.wait();
  in[3] = 2;
  q.wait();
  free(data, q);
}

static void uneven_groups(queue &q) {
  attempt([&] { q.parallel_for(nd_range<1>(N, wrong ? 48 : 32), [=](nd_item<1>) {}).wait(); }); // <- uneven_groups: invalid-launch
}

static void overrun(queue &q) {
  int *data = malloc_device<int>(N, q);
  q.memset(data, 0, BYTES).wait();
  bump(q, data, wrong ? N + 8 : N).wait(); // <- overrun: kernel-overrun
  free(data, q);
}

static void never_written(queue &q) {
  std::vector<int> out(N);
  int *data = malloc_device<int>(N, q);
  q.memset(data, 0, wrong ? BYTES / 2 : BYTES).wait();
  q.memcpy(out.data(), data, BYTES).wait(); // <- never_written: uninitialised-read
  free(data, q);
}

// The kernel reads `always` in any case, and `extra` only in another mode.
static void input_never_written(queue &q) {
  int *out = malloc_device<int>(N, q), *always = malloc_device<int>(N, q), *extra = malloc_device<int>(N, q);
  int count = N - wrong, offset = wrong ? 0 : 100, mode = 100 + wrong;
  if (!wrong) q.memset(always, 0, BYTES).wait();
  q.parallel_for(nd_range<1>(N, 32), [=](nd_item<1> item) { // <- input_never_written: uninitialised-read
    int i = item.get_global_id(0);
    if (i >= count) return;
    out[i] = always[i] + offset;
    if (mode == 1) out[i] += extra[i];
  }).wait();
  free(out, q), free(always, q), free(extra, q);
}

static void stale_graph(queue &q) {
  int *data = malloc_device<int>(N, q);
  ext::oneapi::experimental::command_graph recorded{q};
  recorded.add([&](handler &h) { h.memset(data, 0, BYTES); });
  auto runnable = recorded.finalize();
  if (wrong) free(data, q);
  attempt([&] { q.ext_oneapi_graph(runnable).wait(); }); // <- stale_graph: stale-graph-pointer
  if (!wrong) free(data, q);
}

// The kernel ends when the host says so, which is once the wait has been reported.
static void long_wait(queue &q) {
  using Flag = atomic_ref<int, memory_order::relaxed, memory_scope::system>;
  int *stop = malloc_shared<int>(1, q);
  *stop = !wrong;
  std::thread watcher([=] {
    while (!Flag(*stop).load()) {
      std::ifstream findings("out/findings.jsonl");
      for (std::string line; std::getline(findings, line);)
        if (line.find("\"hang\"") != line.npos) Flag(*stop).store(1);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  });
  event spinning = q.single_task([=] { while (!Flag(*stop).load()) {} }); // <- long_wait: hang
  spinning.wait();
  watcher.join();
  free(stop, q);
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
  const std::pair<const char *, void (*)(queue &)> all[] = {
      CASE(copy_out_of_bounds), CASE(fill_out_of_bounds), CASE(copy_from_freed), CASE(kernel_on_freed),
      CASE(struct_with_freed), CASE(double_free), CASE(free_inside), CASE(leak), CASE(other_context), CASE(free_in_other_context),
      CASE(unordered_copies), CASE(unordered_kernel), CASE(freed_in_use), CASE(source_changed),
      CASE(unordered_kernels), CASE(unordered_queues),
      CASE(too_much_local_memory), CASE(uneven_groups), CASE(stale_graph), CASE(long_wait), CASE(overrun),
      CASE(scratch_kept), CASE(short_vector), CASE(buffer_over_short_array), CASE(input_never_written), CASE(never_written)};
  wrong = argc < 3;
  queue q;
  for (auto [name, run] : all)
    if (argc > 1 && (!std::strcmp(argv[1], name) || !std::strcmp(argv[1], "all"))) {
      run(q);
      std::printf("%s done\n", name);
    }
}
