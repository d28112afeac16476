// What the programs of correct SYCL share. `PROGRAM` runs all its features and `PROGRAM NAME` one. Each prints
// "NAME ok", or "NAME absent" where the device says that it lacks the feature.
#pragma once
#include <sycl/sycl.hpp>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>
#define CHECK(c) do { if (!(c)) { std::printf("FAIL line %d: %s\n", __LINE__, #c); std::exit(1); } } while (0)
#define FEATURE(name) {#name, name}
using namespace sycl;
constexpr size_t N = 256;

struct Absent {};
inline void need(bool is_there) { if (!is_there) throw Absent{}; }
inline void need(queue &q, aspect wanted) { need(q.get_device().has(wanted)); }
inline queue in_order_like(queue &q) { return queue{q.get_context(), q.get_device(), property::queue::in_order{}}; }

inline int run_features(int argc, char **argv, std::initializer_list<std::pair<const char *, void (*)(queue &)>> all) try {
  queue q;
  for (auto [name, run] : all)
    if (argc < 2 || !std::strcmp(argv[1], name)) try {
      run(q);
      std::printf("%s ok\n", name);
    } catch (Absent) {
      std::printf("%s absent\n", name);
    }
  return 0;
} catch (std::exception &e) {
  std::printf("FAIL exception: %s\n", e.what());
  return 1;
}
