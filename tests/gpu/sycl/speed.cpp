// The speed of SYCL on an adapter. speed.cu is the same work in CUDA. `speed launch` measures only the launches.
#include "speed.h"
#include <sycl/sycl.hpp>
using namespace sycl;
namespace x = ext::oneapi::experimental;

int main(int argc, char **) {
  queue q{property::queue::in_order{}}, unordered{q.get_context(), q.get_device()};
  float *small = malloc_device<float>(1024, q);
  auto store = [=](int value) { return [=](nd_item<1> i) { small[i.get_global_id(0)] = value; }; };
  auto launch = [&](int value) { q.parallel_for(nd_range<1>(32, 32), store(value)); };
  measure("launch", LAUNCHES, [&] { for (int i = 0; i < LAUNCHES; i++) launch(i); q.wait(); });
  measure("launch_without_event", LAUNCHES, [&] {
    for (int i = 0; i < LAUNCHES; i++) x::nd_launch(q, nd_range<1>(32, 32), store(i));
    q.wait();
  });
  if (argc > 1) return free(small, q), 0;

  auto spin = [&](int kernels) {
    for (int k = 0; k < kernels; k++)
      unordered.single_task([mine = small + k] { float v = *mine; for (int i = 0; i < SPINS; i++) v = v * v + 0.1f; *mine = v; });
    unordered.wait();
  };
  measure("one_kernel", 1, [&] { spin(1); });
  measure("eight_kernels", 1, [&] { spin(8); });

  x::command_graph graph{q};
  graph.begin_recording(q);
  for (int i = 0; i < GRAPH_KERNELS; i++) launch(i);
  graph.end_recording();
  auto runnable = graph.finalize();
  measure("graph", REPLAYS, [&] { for (int i = 0; i < REPLAYS; i++) q.ext_oneapi_graph(runnable); q.wait(); });

  float *a = malloc_device<float>(FLOATS, q), *b = malloc_device<float>(FLOATS, q), *c = malloc_device<float>(FLOATS, q);
  float *pinned = malloc_host<float>(FLOATS, q);
  std::fill(pinned, pinned + FLOATS, 1.f);
  measure("upload", 1, [&] { q.copy(pinned, a, FLOATS).wait(); });
  measure("download", 1, [&] { q.copy(a, pinned, FLOATS).wait(); });
  measure("device_copy", 10, [&] { for (int i = 0; i < 10; i++) q.copy(a, b, FLOATS); q.wait(); });
  measure("stream", 10, [&] {
    for (int i = 0; i < 10; i++)
      q.parallel_for(nd_range<1>(FLOATS, 256), [=](nd_item<1> item) { size_t i = item.get_global_id(0); c[i] = a[i] + 3 * b[i]; });
    q.wait();
  });
  measure("matrix_product", 1, [&] {
    q.parallel_for(nd_range<2>({SIDE, SIDE}, {TILE, TILE}), [=](nd_item<2> item) {
      auto &left = *ext::oneapi::group_local_memory_for_overwrite<float[TILE][TILE]>(item.get_group());
      auto &right = *ext::oneapi::group_local_memory_for_overwrite<float[TILE][TILE]>(item.get_group());
      int y = item.get_local_id(0), x = item.get_local_id(1), row = item.get_global_id(0), column = item.get_global_id(1);
      float sum = 0;
      for (int start = 0; start < SIDE; start += TILE) {
        left[y][x] = a[row * SIDE + start + x], right[y][x] = b[(start + y) * SIDE + column];
        group_barrier(item.get_group());
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        group_barrier(item.get_group());
      }
      c[row * SIDE + column] = sum;
    }).wait();
  });
  q.copy(c, pinned, 1).wait();
  bool is_right = pinned[0] == SIDE;
  for (float *memory : {small, a, b, c, pinned}) free(memory, q);
  return !is_right;
}
