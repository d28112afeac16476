// Correct uses of SYCL's features. `features` runs them all and `features NAME` one; each prints "NAME ok".
#include <sycl/sycl.hpp>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>
#define CHECK(c) do { if (!(c)) { std::printf("FAIL line %d: %s\n", __LINE__, #c); std::exit(1); } } while (0)
using namespace sycl;
constexpr size_t N = 256;
constexpr specialization_id<int> factor{1};

// Two out-of-order queues share buffers; only the scheduler orders them.
static void buffers(queue &q) {
  queue other{q.get_context(), q.get_device()};
  std::vector<int> in(N), out(N), middle(N / 2);
  std::iota(in.begin(), in.end(), 0);
  {
    buffer<int> a{in.data(), N}, b{N}, c{out.data(), N};
    q.submit([&](handler &h) { accessor x(b, h, write_only, no_init); h.fill(x, 5); });
    for (queue *each : {&q, &other, &q})
      each->submit([&](handler &h) {
        accessor x(a, h, read_only);
        accessor y(b, h, read_write);
        h.parallel_for(N, [=](id<1> i) { y[i] += x[i]; });
      });
    { host_accessor y(b); CHECK(y[7] == 26); y[0] = 100; }
    other.submit([&](handler &h) { accessor x(b, h, read_only); accessor y(c, h, write_only); h.copy(x, y); });
    q.submit([&](handler &h) { accessor x(b, h, range<1>(N / 2), id<1>(8), read_only); h.copy(x, middle.data()); });
    q.wait_and_throw();
  }
  CHECK(out[0] == 100 && out[9] == 32 && middle[1] == 32);
}

static void sub_buffers(queue &q) {
  std::vector<int> data(4 * N);
  {
    buffer<int> whole{data.data(), 4 * N}, low{whole, 0, N}, high{whole, 2 * N, N};
    for (buffer<int> *part : {&low, &high})
      q.submit([&](handler &h) { accessor x(*part, h); h.parallel_for(N, [=](id<1> i) { x[i] = 3; }); });
  }
  CHECK(data[0] == 3 && data[N] == 0 && data[2 * N] == 3);
}

static void rectangles(queue &q) {
  std::vector<int> data(16 * 16), part(4 * 8);
  std::iota(data.begin(), data.end(), 0);
  buffer<int, 2> grid{data.data(), {16, 16}};
  q.submit([&](handler &h) {
    accessor x(grid, h, range<2>(4, 8), id<2>(12, 8), read_only);
    h.copy(x, part.data());
  }).wait_and_throw();
  CHECK(part[0] == 12 * 16 + 8 && part[31] == 255);
}

static void reductions(queue &q) {
  int *sum = malloc_shared<int>(1, q), largest = 0;
  *sum = 0;
  for (int round = 0; round < 3; round++)
    q.parallel_for(range<1>(N), reduction(sum, plus<>()), [=](id<1> i, auto &s) { s += i[0]; }).wait();
  {
    buffer<int> b{&largest, 1};
    q.submit([&](handler &h) {
      h.parallel_for(nd_range<1>(N, 16), reduction(b, h, maximum<>()),
                     [=](nd_item<1> i, auto &m) { m.combine(i.get_global_id(0)); });
    });
  }
  CHECK(*sum == 3 * N * (N - 1) / 2 && largest == N - 1);
  free(sum, q);
}

static void local_memory(queue &q) {
  int *out = malloc_shared<int>(N, q);
  q.submit([&](handler &h) {
    local_accessor<int> tile(16, h);
    h.parallel_for(nd_range<1>(N, 16), [=](nd_item<1> i) {
      tile[i.get_local_id(0)] = i.get_global_id(0);
      group_barrier(i.get_group());
      out[i.get_global_id(0)] = tile[15 - i.get_local_id(0)];
    });
  }).wait_and_throw();
  CHECK(out[0] == 15 && out[17] == 30);
  free(out, q);
}

static void specialisation_constants(queue &q) {
  int *out = malloc_shared<int>(1, q);
  for (int value : {6, 7}) {
    q.submit([&](handler &h) {
      h.set_specialization_constant<factor>(value);
      h.single_task([=](kernel_handler k) { *out = 10 * k.get_specialization_constant<factor>(); });
    }).wait_and_throw();
    CHECK(*out == 10 * value);
  }
  free(out, q);
}

// UR never sees a host task: the runtime's own threads wait, run it, and submit what follows.
static void host_tasks(queue &q) {
  queue ordered{q.get_context(), q.get_device(), property::queue::in_order{}};
  int *shared = malloc_shared<int>(N, q), got = 0;
  for (queue *each : {&q, &ordered}) {
    event filled = each->fill(shared, 1, N);
    event task = each->submit([&](handler &h) { h.depends_on(filled); h.host_task([=] { shared[0] += 10; }); });
    event doubled = each->parallel_for(N, task, [=](id<1> i) { shared[i] *= 2; });
    each->memcpy(&got, shared, sizeof got, doubled).wait_and_throw();
    CHECK(got == 22);
  }
  free(shared, q);
  buffer<int> b{1};
  q.submit([&](handler &h) { accessor x(b, h, write_only, no_init); h.single_task([=] { x[0] = 4; }); });
  q.submit([&](handler &h) { accessor x(b, h, read_write_host_task); h.host_task([=] { x[0] *= 3; }); });
  q.submit([&](handler &h) { accessor x(b, h); h.single_task([=] { x[0] += 1; }); });
  CHECK(host_accessor(b)[0] == 13);
}

static void kernel_printf(queue &q) {
  q.single_task([=] { ext::oneapi::experimental::printf("from the kernel: %d\n", 42); }).wait_and_throw();
}

static void sub_group_size(queue &q) {
  int *size = malloc_shared<int>(1, q);
  q.parallel_for(nd_range<1>(32, 32), [=](nd_item<1> i) [[sycl::reqd_sub_group_size(8)]] {
    *size = i.get_sub_group().get_max_local_range()[0];
  }).wait_and_throw();
  CHECK(*size == 8);
  try {
    q.parallel_for(nd_range<1>(32, 32), [=](nd_item<1>) [[sycl::reqd_sub_group_size(2)]] { *size = 0; }).wait();
    CHECK(!"a sub-group size of 2 was accepted");
  } catch (exception &e) {
    CHECK(e.code() == errc::kernel_not_supported);
  }
  free(size, q);
}

// Kernels that only read one allocation, and write parts of another, need no order.
static void disjoint_work(queue &q) {
  int *in = malloc_device<int>(N, q), *out = malloc_shared<int>(4 * N, q);
  event ready = q.fill(in, 9, N);
  std::vector<std::thread> threads;
  for (size_t part = 0; part < 4; part++)
    threads.emplace_back([&, mine = out + part * N] {
      q.parallel_for(N, ready, [=](id<1> i) { mine[i] = in[i]; });
    });
  for (auto &thread : threads) thread.join();
  q.ext_oneapi_submit_barrier();
  event cleared = q.memset(in, 0, N * sizeof(int));
  while (cleared.get_info<info::event::command_execution_status>() != info::event_command_status::complete) {}
  CHECK(out[0] == 9 && out[4 * N - 1] == 9);
  free(in, q);
  free(out, q);
}

// Every kernel gets the same pointer and works on its own chunk, while other chunks are being copied.
static void pipeline(queue &q) {
  std::vector<int> in(4 * N, 1), out(4 * N);
  int *data = malloc_device<int>(4 * N, q);
  for (size_t first = 0; first < 4 * N; first += N) {
    event up = q.copy(&in[first], data + first, N);
    event worked = q.parallel_for(N, up, [=](id<1> i) { data[first + i] += first; });
    q.copy(data + first, &out[first], N, worked);
  }
  q.wait_and_throw();
  CHECK(out[0] == 1 && out[4 * N - 1] == 3 * N + 1);
  free(data, q);
}

// A kernel writes an allocation that it knows only through a table, while its input is being read back.
static void indirect(queue &q) {
  int *in = malloc_device<int>(N, q), *out = malloc_device<int>(N, q), **table = malloc_shared<int *>(1, q);
  std::vector<int> got(N), same(N);
  *table = out;
  event ready = q.fill(in, 2, N);
  event worked = q.parallel_for(N, ready, [=](id<1> i) { (*table)[i] = in[i]; });
  q.copy(in, same.data(), N, ready);
  q.copy(out, got.data(), N, worked);
  q.wait_and_throw();
  CHECK(got == same);
  for (void *each : {(void *)in, (void *)out, (void *)table}) free(each, q);
}

static void empty_work(queue &q) {
  int *data = malloc_shared<int>(1, q);
  *data = 1;
  q.parallel_for(range<1>(0), [=](id<1>) { *data = 0; }).wait_and_throw();
  q.memcpy(data, data + 1, 0).wait_and_throw();
  CHECK(*data == 1);
  free(data, q);
}

static void graph(queue &q) {
  if (!q.get_device().has(aspect::ext_oneapi_limited_graph)) return;
  queue ordered{q.get_context(), q.get_device(), property::queue::in_order{}};
  int *data = malloc_device<int>(N, q);
  std::vector<int> out(N);
  ext::oneapi::experimental::command_graph recorded{ordered};
  recorded.begin_recording(ordered);
  ordered.fill(data, 1, N);
  ordered.parallel_for(N, [=](id<1> i) { data[i] += 2; });
  ordered.copy(data, out.data(), N);
  recorded.end_recording();
  auto runnable = recorded.finalize();
  for (int round = 0; round < 2; round++) ordered.ext_oneapi_graph(runnable);
  ordered.wait_and_throw();
  CHECK(out[N - 1] == 3);
  free(data, q);
}

// A buffer moves between contexts through the host.
static void two_contexts(queue &q) {
  queue far{context{q.get_device()}, q.get_device()};
  int value = 1;
  {
    buffer<int> b{&value, 1};
    for (queue *each : {&q, &far, &q})
      each->submit([&](handler &h) { accessor x(b, h); h.single_task([=] { x[0] *= 2; }); });
  }
  CHECK(value == 8);
  CHECK(get_pointer_type(&value, q.get_context()) == usm::alloc::unknown);
}

int main(int argc, char **argv) try {
  const std::pair<const char *, void (*)(queue &)> all[] = {
      {"buffers", buffers}, {"sub_buffers", sub_buffers}, {"rectangles", rectangles}, {"reductions", reductions},
      {"local_memory", local_memory}, {"specialisation_constants", specialisation_constants},
      {"host_tasks", host_tasks}, {"kernel_printf", kernel_printf}, {"sub_group_size", sub_group_size},
      {"disjoint_work", disjoint_work}, {"pipeline", pipeline}, {"indirect", indirect},
      {"empty_work", empty_work}, {"graph", graph}, {"two_contexts", two_contexts}};
  if (argc > 1 && !std::strcmp(argv[1], "platforms")) {
    for (auto &each : platform::get_platforms())
      std::printf("%s: %zu\n", each.get_info<info::platform::name>().c_str(), each.get_devices().size());
    return 0;
  }
  queue q{cpu_selector_v};
  for (auto [name, run] : all)
    if (argc < 2 || !std::strcmp(argv[1], name)) {
      run(q);
      std::printf("%s ok\n", name);
    }
} catch (std::exception &e) {
  std::printf("FAIL exception: %s\n", e.what());
  return 1;
}
