// Correct uses of the features of SYCL 2020.
#include "features.h"
#include <thread>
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
  q.parallel_for(nd_range<1>(32, 32), [=](nd_item<1> i) [[sycl::reqd_sub_group_size(32)]] {
    *size = i.get_sub_group().get_max_local_range()[0];
  }).wait_and_throw();
  CHECK(*size == 32);
#ifndef FOR_NVIDIA // Its compiler drops any size but 32.
  try {
    q.parallel_for(nd_range<1>(32, 32), [=](nd_item<1>) [[sycl::reqd_sub_group_size(2)]] { *size = 0; }).wait();
    CHECK(!"a sub-group size of 2 was accepted");
  } catch (exception &e) {
    CHECK(e.code() == errc::kernel_not_supported);
  }
#endif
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

static void usm_kinds(queue &q) {
  queue ordered = in_order_like(q);
  int *pinned = malloc_host<int>(N, q), *aligned = aligned_alloc_device<int>(4096, N, q);
  std::vector<int, usm_allocator<int, usm::alloc::shared>> shared(N, 2, q);
  std::iota(pinned, pinned + N, 0);
  ordered.mem_advise(shared.data(), N * sizeof(int), 0);
  ordered.prefetch(shared.data(), N * sizeof(int));
  ordered.copy(pinned, aligned, N);
  ordered.parallel_for(N, [=, out = shared.data()](id<1> i) { out[i] += aligned[i] + pinned[i]; }).wait_and_throw();
  CHECK(shared[10] == 22 && size_t(aligned) % 4096 == 0);
  CHECK(get_pointer_type(pinned + 1, q.get_context()) == usm::alloc::host);
  CHECK(get_pointer_device(aligned + 1, q.get_context()) == q.get_device());
  free(pinned, q), free(aligned, q);
}

static void atomics(queue &q) {
  struct Totals { int count; long long largest; float sum; } *totals = malloc_shared<Totals>(1, q);
  *totals = {};
  q.parallel_for(N, [=](id<1> i) {
    atomic_ref<int, memory_order::acq_rel, memory_scope::device>(totals->count)++;
    atomic_ref<long long, memory_order::relaxed, memory_scope::device>(totals->largest).fetch_max(i[0] << 32);
    atomic_fence(memory_order::acq_rel, memory_scope::work_group);
    atomic_ref<float, memory_order::relaxed, memory_scope::device>(totals->sum) += 0.5f;
  }).wait_and_throw();
  CHECK(totals->count == N && totals->largest >> 32 == N - 1 && totals->sum == N / 2);
  free(totals, q);
}

static void group_algorithms(queue &q) {
  int4 *out = malloc_shared<int4>(N, q);
  q.parallel_for(nd_range<1>(N, 64), [=](nd_item<1> item) [[sycl::reqd_work_group_size(64)]] {
    int i = item.get_local_id(0), lane = item.get_sub_group().get_local_id()[0];
    out[item.get_global_id(0)] = {reduce_over_group(item.get_group(), i, plus<>()), exclusive_scan_over_group(item.get_group(), 2, plus<>()),
                                  group_broadcast(item.get_group(), i, 5), permute_group_by_xor(item.get_sub_group(), lane, 1) ^ lane};
  }).wait_and_throw();
  CHECK(all(out[64 + 10] == int4(63 * 32, 20, 5, 1)));
  free(out, q);
}

static void hierarchical(queue &q) {
  int *out = malloc_shared<int>(N, q);
  q.submit([&](handler &h) {
    h.parallel_for_work_group(range<1>(N / 16), range<1>(16), [=](group<1> g) {
      int base = 100 * g.get_group_id(0);
      g.parallel_for_work_item([&](h_item<1> i) { out[i.get_global_id(0)] = base + i.get_local_id(0); });
    });
  }).wait_and_throw();
  CHECK(out[35] == 203);
  free(out, q);
}

static void three_dimensions(queue &q) {
  buffer<int, 3> cube{{4, 6, 8}};
  q.submit([&](handler &h) {
    accessor x(cube, h, write_only, no_init);
    h.parallel_for(nd_range<3>({4, 6, 8}, {2, 3, 4}), [=](nd_item<3> i) {
      x[i.get_global_id()] = 1000 * i.get_group_linear_id() + i.get_local_linear_id();
    });
  });
  CHECK(host_accessor(cube)[3][5][7] == 7023);
}

static void group_copies(queue &q) {
  std::vector<int> data(N);
  std::iota(data.begin(), data.end(), 0);
  buffer<int> b{data.data(), N};
  q.submit([&](handler &h) {
    accessor x(b, h);
    local_accessor<char> odd(3, h);
    local_accessor<int> tile(32, h);
    h.parallel_for(nd_range<1>(N, 32), [=](nd_item<1> i) {
      auto from = x.get_multi_ptr<access::decorated::yes>() + 32 * i.get_group(0);
      i.wait_for(i.async_work_group_copy(tile.get_multi_ptr<access::decorated::yes>(), from, 32));
      if (i.get_local_id(0) == 0) odd[2] = 1;
      group_barrier(i.get_group());
      x[i.get_global_id()] = tile[31 - i.get_local_id(0)] + odd[2];
    });
  });
  CHECK(host_accessor(b)[32] == 64);
}

static void mathematics(queue &q) {
  need(q, aspect::fp64), need(q, aspect::fp16);
  double *out = malloc_shared<double>(4, q);
  out[0] = 2;
  q.single_task([=] {
    float two = out[0];
    marray<float, 3> list{two, 3.f, 4.f};
    out[1] = length(float2(3, 2 * two)) + (list * list)[1];
    out[2] = half(two) * half(1.5f) + popcount(unsigned(two) + 5);
    out[3] = sycl::exp(sycl::log(out[0])) + sycl::sqrt(out[0] * 8);
  }).wait_and_throw();
  CHECK(std::abs(out[1] - 14) < 1e-4 && out[2] == 6 && std::abs(out[3] - 6) < 1e-12);
  free(out, q);
}

static void output_stream(queue &q) {
  q.submit([&](handler &h) {
    stream out(256, 64, h);
    h.single_task([=] { out << "from a stream: " << 6 * 7 << endl; });
  }).wait_and_throw();
}

static void kernel_bundles(queue &q) {
  int *out = malloc_shared<int>(1, q);
  kernel_id id = get_kernel_id<class Named>();
  auto bundle = get_kernel_bundle<bundle_state::executable>(q.get_context(), {q.get_device()}, {id});
  CHECK(bundle.get_kernel(id).get_info<info::kernel_device_specific::work_group_size>(q.get_device()) >= 64);
  q.submit([&](handler &h) { h.use_kernel_bundle(bundle); h.single_task<class Named>([=] { *out = 8; }); }).wait_and_throw();
  CHECK(*out == 8);
  free(out, q);
}

static void profiling(queue &q) {
  queue timed{q.get_context(), q.get_device(), property::queue::enable_profiling{}};
  int *data = malloc_device<int>(N, q);
  event done = timed.parallel_for(N, timed.fill(data, 1, N), [=](id<1> i) { data[i] *= 2; });
  uint64_t start = done.get_profiling_info<info::event_profiling::command_start>();
  CHECK(done.get_profiling_info<info::event_profiling::command_submit>() <= start);
  CHECK(done.get_profiling_info<info::event_profiling::command_end>() - start - 1 < 1'000'000'000);
  free(data, q);
}

// Chains of dependent kernels, which an out-of-order queue may run side by side. There are more than it has streams.
static void chains(queue &q) {
  constexpr size_t CHAINS = 40;
  unsigned *values = malloc_device<unsigned>(CHAINS, q), *sum = malloc_shared<unsigned>(1, q);
  std::vector<event> ends(CHAINS, q.fill(values, 1u, CHAINS));
  for (unsigned step = 0; step < 4; step++)
    for (size_t chain = 0; chain < CHAINS; chain++)
      ends[chain] = q.single_task(ends[chain], [=, mine = values + chain] { *mine = 10 * *mine + step; });
  q.single_task(ends, [=] { *sum = std::accumulate(values, values + CHAINS, 0u); }).wait_and_throw();
  CHECK(*sum == CHAINS * 10123);
  free(values, q), free(sum, q);
}

static void asynchronous_errors(queue &q) {
  int seen = 0;
  queue handled{q.get_context(), q.get_device(), [&](exception_list all) { seen += all.size(); }};
  handled.submit([&](handler &h) { h.host_task([] { throw std::runtime_error("from a host task"); }); }).wait();
  handled.wait_and_throw();
  CHECK(seen == 1);
}

static void device_queries(queue &q) {
  device d = q.get_device();
  CHECK(!d.get_info<info::device::name>().empty() && !d.get_platform().get_info<info::platform::version>().empty());
  CHECK(d.get_info<info::device::max_work_item_sizes<3>>()[2] >= 64 && d.get_info<info::device::local_mem_size>() >= 16384);
  CHECK(!d.get_info<info::device::atomic_memory_order_capabilities>().empty() && !d.get_info<info::device::aspects>().empty());
  CHECK(!d.get_info<info::device::single_fp_config>().empty() && !d.get_info<info::device::sub_group_sizes>().empty());
}

int main(int argc, char **argv) {
  return run_features(argc, argv, {
      FEATURE(buffers), FEATURE(sub_buffers), FEATURE(rectangles), FEATURE(reductions), FEATURE(local_memory),
      FEATURE(specialisation_constants), FEATURE(host_tasks), FEATURE(kernel_printf), FEATURE(sub_group_size),
      FEATURE(disjoint_work), FEATURE(pipeline), FEATURE(indirect), FEATURE(empty_work), FEATURE(two_contexts),
      FEATURE(usm_kinds), FEATURE(atomics), FEATURE(group_algorithms), FEATURE(hierarchical), FEATURE(three_dimensions),
      FEATURE(group_copies), FEATURE(mathematics), FEATURE(output_stream), FEATURE(kernel_bundles), FEATURE(profiling),
      FEATURE(chains), FEATURE(asynchronous_errors), FEATURE(device_queries)});
}
