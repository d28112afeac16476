// Correct uses of oneAPI's extensions to SYCL. Build with -fsycl-device-code-split=per_kernel, so that a device is
// given no kernel that it lacks the features for.
#include "features.h"
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>
#include <sycl/ext/oneapi/work_group_scratch_memory.hpp>
namespace x = ext::oneapi::experimental;
static x::device_global<int> counter;

static bool is_cuda(queue &q) { return q.get_backend() == backend::ext_oneapi_cuda; }

static void graph_recording(queue &q) {
  queue ordered = in_order_like(q);
  int *data = malloc_device<int>(N, q);
  std::vector<int> out(N);
  ordered.fill(data, 1, N);
  x::command_graph recorded{ordered};
  recorded.begin_recording(ordered);
  ordered.parallel_for(N, [=](id<1> i) { data[i] += 2; });
  ordered.copy(data, out.data(), N);
  recorded.end_recording();
  auto runnable = recorded.finalize();
  for (int round = 0; round < 3; round++) ordered.ext_oneapi_graph(runnable);
  ordered.wait_and_throw();
  CHECK(out[N - 1] == 7);
  free(data, q);
}

// Two branches, an empty node that joins them, a host task, and another graph inside.
static void graph_nodes(queue &q) {
  struct Triple { int a, b, c; };
  Triple *left = malloc_device<Triple>(N, q);
  int *right = malloc_device<int>(N, q), *sum = malloc_shared<int>(N, q), seen = 0;
  x::command_graph inner{q}, graph{q};
  inner.add([&](handler &h) { h.parallel_for(N, [=](id<1> i) { sum[i] *= 2; }); });
  auto doubling = inner.finalize();
  using after = x::property::node::depends_on;
  x::node one = graph.add([&](handler &h) { h.fill(left, Triple{1, 20, 300}, N); });
  x::node other = graph.add([&](handler &h) { h.parallel_for(N, [=](id<1> i) { right[i] = i[0]; }); });
  x::node joined = graph.add({after(one, other)});
  x::node added = graph.add([&](handler &h) { h.parallel_for(N, [=](id<1> i) { sum[i] = left[i].b + left[i].c + right[i]; }); }, {after(joined)});
  x::node task = graph.add([&](handler &h) { h.host_task([=, &seen] { seen += sum[5]; }); }, {after(added)});
  graph.add([&](handler &h) { h.ext_oneapi_graph(doubling); }, {after(task)});
  auto runnable = graph.finalize();
  for (int round = 0; round < 2; round++) q.ext_oneapi_graph(runnable).wait_and_throw();
  CHECK(seen == 2 * 325 && sum[5] == 650);
  free(left, q), free(right, q), free(sum, q);
}

static void graph_buffers(queue &q) {
  std::vector<int> in(N, 4), out(N);
  buffer<int> a{N}, b{N};
  a.set_write_back(false), b.set_write_back(false);
  x::command_graph graph{q, {x::property::graph::assume_buffer_outlives_graph{}}};
  graph.begin_recording(q);
  q.submit([&](handler &h) { accessor to(a, h, write_only); h.copy(in.data(), to); });
  q.submit([&](handler &h) { accessor from(a, h, read_only); accessor to(b, h, write_only); h.parallel_for(N, [=](id<1> i) { to[i] = 3 * from[i]; }); });
  q.submit([&](handler &h) { accessor from(b, h, read_only); h.copy(from, out.data()); });
  graph.end_recording();
  q.ext_oneapi_graph(graph.finalize()).wait_and_throw();
  CHECK(out[N - 1] == 12);
}

static void graph_updates(queue &q) {
  need(q, aspect::ext_oneapi_graph);
  int *first = malloc_shared<int>(N, q), *second = malloc_shared<int>(N, q);
  std::fill(first, first + N, 0), std::fill(second, second + N, 0);
  auto record = [&](int *to, int value, size_t count) {
    x::command_graph graph{q};
    graph.add([&](handler &h) { h.parallel_for(nd_range<1>(count, 16), [=](nd_item<1> i) { to[i.get_global_id(0)] += value; }); });
    return graph;
  };
  auto graph = record(first, 1, N);
  auto runnable = graph.finalize({x::property::graph::updatable{}});
  q.ext_oneapi_graph(runnable).wait_and_throw();
  x::node node = graph.get_nodes()[0];
  node.update_nd_range(nd_range<1>(32, 8));
  runnable.update(node);
  q.ext_oneapi_graph(runnable).wait_and_throw();
  runnable.update(record(second, 5, 64));
  q.ext_oneapi_graph(runnable).wait_and_throw();
  CHECK(first[31] == 2 && first[32] == 1 && second[63] == 5 && second[64] == 0);
  free(first, q), free(second, q);
}

static void async_allocation(queue &q) {
  need(q, aspect::ext_oneapi_async_memory_alloc);
  queue ordered = in_order_like(q);
  x::memory_pool pool{ordered, usm::alloc::device, x::properties{x::initial_threshold{1 << 20}}};
  int got = 0;
  for (int round = 1; round <= 4; round++) {
    void *block = round % 2 ? x::async_malloc(ordered, usm::alloc::device, N * sizeof(int)) : x::async_malloc_from_pool(ordered, N * sizeof(int), pool);
    int *data = static_cast<int *>(block);
    ordered.parallel_for(N, [=](id<1> i) { data[i] = round * i[0]; });
    ordered.copy(data + 10, &got, 1);
    x::async_free(ordered, data);
  }
  ordered.wait_and_throw();
  CHECK(got == 40 && pool.get_threshold() == 1 << 20 && pool.get_used_size_current() == 0);
}

// An array grows in place, by more memory behind the addresses that follow it.
static void virtual_memory(queue &q) {
  need(q, aspect::ext_oneapi_virtual_mem);
  size_t page = x::get_mem_granularity(q.get_device(), q.get_context()), count = page / sizeof(int);
  uintptr_t start = x::reserve_virtual_mem(2 * page, q.get_context());
  x::physical_mem low{q, page}, high{q, page};
  int *data = static_cast<int *>(low.map(start, page, x::address_access_mode::read_write)), got = 0;
  q.fill(data, 3, count).wait();
  high.map(start + page, page, x::address_access_mode::read_write);
  q.parallel_for(count, [=](id<1> i) { data[count + i] = data[i] + 1; }).wait();
  q.copy(data + 2 * count - 1, &got, 1).wait_and_throw();
  x::set_access_mode(data, page, x::address_access_mode::read, q.get_context());
  CHECK(got == 4 && x::get_access_mode(data, page, q.get_context()) == x::address_access_mode::read);
  x::unmap(data, page, q.get_context()), x::unmap(data + count, page, q.get_context());
  x::free_virtual_mem(start, 2 * page, q.get_context());
}

// Each group reads what the next one wrote before the barrier.
static void root_group(queue &q) {
  need(is_cuda(q));
  kernel_id id = get_kernel_id<class Rooted>();
  kernel rooted = get_kernel_bundle<bundle_state::executable>(q.get_context(), {id}).get_kernel(id);
  size_t groups = rooted.ext_oneapi_get_info<x::info::kernel_queue_specific::max_num_work_groups>(q, range<1>(64), 0), count = 64 * groups;
  CHECK(groups >= q.get_device().get_info<info::device::max_compute_units>());
  int *data = malloc_shared<int>(2 * count, q);
  q.submit([&](handler &h) {
    x::launch_config how{nd_range<1>(count, 64), x::properties{}};
    struct Kernel {
      int *data;
      size_t count;
      void operator()(nd_item<1> item) const {
        size_t i = item.get_global_id(0);
        data[i] = i;
        group_barrier(item.ext_oneapi_get_root_group());
        data[count + i] = data[(i + 64) % count];
      }
      auto get(x::properties_tag) const { return x::properties{x::use_root_sync}; }
    };
    x::nd_launch<class Rooted>(h, how, Kernel{data, count});
  }).wait_and_throw();
  CHECK(data[count] == 64 && data[2 * count - 1] == 63);
  free(data, q);
}

// The three kinds of local memory don't overlap.
static void scratch_memory(queue &q) {
  need(is_cuda(q));
  int *out = malloc_shared<int>(32, q);
  q.submit([&](handler &h) {
    local_accessor<int> tile(32, h);
    x::work_group_memory<int[]> more{32, h};
    x::launch_config how{nd_range<1>(32, 32), x::properties{x::work_group_scratch_size(32 * sizeof(int))}};
    x::nd_launch(h, how, [=](nd_item<1> item) {
      int *scratch = static_cast<int *>(x::get_work_group_scratch_memory()), i = item.get_local_id(0);
      scratch[i] = 1, tile[i] = 20, more[i] = 300;
      group_barrier(item.get_group());
      out[i] = scratch[31 - i] + tile[31 - i] + more[31 - i];
    });
  }).wait_and_throw();
  CHECK(out[0] == 321 && out[31] == 321);
  free(out, q);
}

static void device_globals(queue &q) {
  queue ordered = in_order_like(q);
  int value = 5;
  ordered.copy(&value, counter).wait();
  ordered.single_task([] { counter = counter * 3; });
  ordered.copy(counter, &value).wait_and_throw();
  CHECK(value == 15);
}

static void barriers(queue &q) {
  int *data = malloc_shared<int>(9, q);
  for (int k = 0; k < 8; k++) q.single_task([=, mine = data + k] { *mine = k; });
  q.ext_oneapi_submit_barrier();
  q.single_task([=] { data[8] = std::accumulate(data, data + 8, 0); }).wait_and_throw();
  CHECK(data[8] == 28 && q.ext_oneapi_empty());
  free(data, q);
}

static void pitched_copies(queue &q) {
  queue urgent{q.get_context(), q.get_device(), {property::queue::in_order{}, ext::oneapi::property::queue::priority_high{}}};
  int *grid = malloc_device<int>(16 * 16, q), *part = malloc_shared<int>(4 * 2, q);
  urgent.parallel_for(16 * 16, [=](id<1> i) { grid[i] = i[0]; });
  urgent.ext_oneapi_fill2d(grid + 16, 16, -1, 2, 3);
  urgent.ext_oneapi_copy2d(grid, 16, part, 4, 4, 2).wait_and_throw();
  CHECK(part[3] == 3 && part[5] == -1 && part[6] == 18);
  free(grid, q), free(part, q);
}

static void profiling_tags(queue &q) {
  need(q, aspect::ext_oneapi_queue_profiling_tag);
  int *data = malloc_device<int>(N, q);
  queue ordered = in_order_like(q);
  event before = x::submit_profiling_tag(ordered);
  ordered.fill(data, 1, N);
  event after = x::submit_profiling_tag(ordered);
  after.wait_and_throw();
  using end = info::event_profiling::command_end;
  CHECK(before.get_profiling_info<end>() < after.get_profiling_info<end>());
  free(data, q);
}

static void native_commands(queue &q) {
  int *data = malloc_shared<int>(1, q), calls = 0;
  event set = q.single_task([=] { *data = 1; });
  event native = q.submit([&](handler &h) {
    h.depends_on(set);
    h.ext_codeplay_enqueue_native_command([&](interop_handle) { calls++; });
  });
  q.single_task(native, [=] { *data += 1; }).wait_and_throw();
  CHECK(calls == 1 && *data == 2);
  free(data, q);
}

static void bfloat16(queue &q) {
  float *out = malloc_shared<float>(1, q);
  *out = 1.5f;
  q.single_task([=] { *out = ext::oneapi::bfloat16(*out) * ext::oneapi::bfloat16(4.f); }).wait_and_throw();
  CHECK(*out == 6);
  free(out, q);
}

static std::vector<float> ramp(size_t count) {
  std::vector<float> texels(count);
  std::iota(texels.begin(), texels.end(), 0.f);
  return texels;
}

// What `read` gives in a kernel.
template <class Read> static float in_kernel(queue &q, Read read) {
  buffer<float> out{1};
  q.submit([&](handler &h) { accessor to(out, h, write_only); h.single_task([=] { to[0] = read(); }); });
  return host_accessor(out)[0];
}

static void unsampled_images(queue &q) {
  need(q, aspect::ext_oneapi_bindless_images);
  x::image_descriptor shape{{8, 4}, 1, image_channel_type::fp32};
  x::image_mem from{shape, q}, to{shape, q};
  std::vector<float> texels = ramp(32), corner(4);
  q.ext_oneapi_copy(texels.data(), from.get_handle(), shape).wait();
  auto in = x::create_image(from, shape, q), out = x::create_image(to, shape, q);
  q.parallel_for(range<2>(8, 4), [=](id<2> i) {
    int2 at(i[0], i[1]);
    x::write_image(out, at, 2 * x::fetch_image<float>(in, at));
  }).wait();
  q.ext_oneapi_copy(to.get_handle(), {6, 2, 0}, shape, corner.data(), {0, 0, 0}, {2, 2, 0}, {2, 2, 1}).wait_and_throw();
  CHECK(corner == std::vector<float>({44, 46, 60, 62}) && to.get_range()[0] == 8 && to.get_num_channels() == 1);
  x::destroy_image_handle(in, q), x::destroy_image_handle(out, q);
}

static void sampled_images(queue &q) {
  need(q, aspect::ext_oneapi_bindless_images_2d_usm);
  x::bindless_image_sampler between{addressing_mode::clamp_to_edge, coordinate_normalization_mode::unnormalized, filtering_mode::linear};
  x::image_descriptor volume{{4, 4, 2}, 1, image_channel_type::fp32}, flat{{8, 4}, 1, image_channel_type::fp32};
  std::vector<float> texels = ramp(32);
  x::image_mem memory{volume, q};
  size_t pitch;
  void *rows = x::pitched_alloc_device(&pitch, flat, q);
  q.ext_oneapi_copy(texels.data(), memory.get_handle(), volume);
  q.ext_oneapi_copy(texels.data(), rows, flat, pitch);
  q.wait_and_throw();
  auto solid = x::create_image(memory, between, volume, q), in_usm = x::create_image(rows, pitch, between, flat, q);
  CHECK(in_kernel(q, [=] { return x::sample_image<float>(solid, float3(1.f, .5f, 1.5f)); }) == 16.5f);
  CHECK(in_kernel(q, [=] { return x::sample_image<float>(in_usm, float2(100.f, 2.f)); }) == 19.f);
  x::destroy_image_handle(solid, q), x::destroy_image_handle(in_usm, q);
  free(rows, q);
}

static void mipmaps(queue &q) {
  need(q, aspect::ext_oneapi_mipmap);
  x::image_descriptor shape{{4, 4}, 1, image_channel_type::fp32, x::image_type::mipmap, 2};
  x::image_mem memory{shape, q};
  std::vector<float> fine(16, 10.f), coarse(4, 20.f);
  q.ext_oneapi_copy(fine.data(), memory.get_mip_level_mem_handle(0), shape.get_mip_level_desc(0));
  q.ext_oneapi_copy(coarse.data(), memory.get_mip_level_mem_handle(1), shape.get_mip_level_desc(1));
  q.wait_and_throw();
  x::bindless_image_sampler sampler{addressing_mode::repeat, coordinate_normalization_mode::normalized, filtering_mode::nearest, filtering_mode::nearest, 0.f, 2.f, 1.f};
  auto image = x::create_image(memory, sampler, shape, q);
  CHECK(in_kernel(q, [=] { return x::sample_mipmap<float>(image, float2(.5f), 0.f) + x::sample_mipmap<float>(image, float2(.5f), 1.f); }) == 30.f);
  x::destroy_image_handle(image, q);
}

static void layered_images(queue &q) {
  need(q, aspect::ext_oneapi_cubemap), need(q, aspect::ext_oneapi_image_array);
  x::image_descriptor stack{{2, 2}, 1, image_channel_type::fp32, x::image_type::array, 1, 6};
  x::image_descriptor cube{{2, 2}, 1, image_channel_type::fp32, x::image_type::cubemap, 1, 6};
  x::image_mem layers{stack, q}, faces{cube, q};
  std::vector<float> texels = ramp(24);
  q.ext_oneapi_copy(texels.data(), layers.get_handle(), stack);
  q.ext_oneapi_copy(texels.data(), faces.get_handle(), cube);
  q.wait_and_throw();
  auto array = x::create_image(layers, stack, q);
  x::bindless_image_sampler nearest{addressing_mode::clamp_to_edge, coordinate_normalization_mode::normalized, filtering_mode::nearest};
  auto sky = x::create_image(faces, nearest, cube, q);
  CHECK(in_kernel(q, [=] { return x::fetch_image_array<float>(array, int2(1, 0), 4); }) == 17.f);
  float up = in_kernel(q, [=] {
#ifdef __SPIR__  // The headers' function doesn't compile for SPIR-V.
    return float(sky.raw_handle);
#else
    return x::sample_cubemap<float>(sky, float3(.1f, 1.f, .1f));
#endif
  });
  CHECK(int(up) / 4 == 2); // The third face.
  x::destroy_image_handle(array, q), x::destroy_image_handle(sky, q);
}

int main(int argc, char **argv) {
  return run_features(argc, argv, {
      FEATURE(graph_recording), FEATURE(graph_nodes), FEATURE(graph_buffers), FEATURE(graph_updates),
      FEATURE(async_allocation), FEATURE(virtual_memory), FEATURE(root_group), FEATURE(scratch_memory),
      FEATURE(device_globals), FEATURE(barriers), FEATURE(pitched_copies), FEATURE(profiling_tags),
      FEATURE(native_commands), FEATURE(bfloat16), FEATURE(unsampled_images), FEATURE(sampled_images),
      FEATURE(mipmaps), FEATURE(layered_images)});
}
