// A SYCL queue is out of order unless you ask otherwise, so this copy may start before the kernel ends.
// It usually prints the right number all the same. With any argument, it passes the kernel's event.
//
//     icpx -fsycl -g -O1 missing_dependency.cpp -o missing_dependency
//     offtrace run -- ./missing_dependency
#include <sycl/sycl.hpp>
#include <cstdio>
#include <vector>

int main(int argc, char **) {
  constexpr size_t count = 1024;
  sycl::queue queue;
  std::vector<int> squares(count);
  int *on_device = sycl::malloc_device<int>(count, queue);

  sycl::event computed = queue.parallel_for(count, [=](sycl::id<1> i) { on_device[i] = i * i; });
  queue.copy(on_device, squares.data(), count, argc > 1 ? computed : sycl::event{});
  queue.wait();

  std::printf("31 squared is %d\n", squares[31]);
  sycl::free(on_device, queue);
}
