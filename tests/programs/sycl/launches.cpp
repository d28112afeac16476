// A loop of small kernel launches. Prints the nanoseconds that one takes, in the best of several rounds.
#include <sycl/sycl.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv) {
  const int launches = argc > 1 ? std::atoi(argv[1]) : 2000, rounds = 5;
  sycl::queue q{sycl::cpu_selector_v, sycl::property::queue::in_order{}};
  int *count = sycl::malloc_shared<int>(1, q);
  *count = 0;
  double best = 1e18;
  for (int round = 0; round < rounds; round++) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i++) q.single_task([=] { *count += 1; });
    q.wait();
    best = std::min(best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  const bool right = *count == rounds * launches;
  sycl::free(count, q);
  std::printf("launch %.1f\n", best / launches);
  return !right;
}
