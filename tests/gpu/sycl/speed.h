// What speed.cpp and speed.cu share: the sizes of their work, and the clock. Each prints "NAME MICROSECONDS".
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdio>

constexpr int LAUNCHES = 5000, GRAPH_KERNELS = 100, REPLAYS = 50, SIDE = 2048, TILE = 16, SPINS = 300000;
constexpr size_t FLOATS = 64 << 20;

// The best of seven runs of `work`, which does `count` things.
template <class Work> void measure(const char *name, int count, Work work) {
  double least = 1e30;
  for (int run = 0; run < 7; run++) {
    auto start = std::chrono::steady_clock::now();
    work();
    least = std::min(least, std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::printf("%s %.3f\n", name, least / count);
}
