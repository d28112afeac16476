// Launches a kernel that requires a work-group size and one that doesn't, and prints what each says of that.
#include <sycl/sycl.hpp>
#include <cstdio>

class Eights;
class Free;

template <class Name> static void print_required(sycl::queue &q) {
  auto bundle = sycl::get_kernel_bundle<Name, sycl::bundle_state::executable>(q.get_context());
  sycl::range<3> size = bundle.template get_kernel<Name>()
      .template get_info<sycl::info::kernel_device_specific::compile_work_group_size>(q.get_device());
  std::printf("%zu\n", size.size());
}

int main() {
  sycl::queue q{sycl::cpu_selector_v};
  for (int i = 0; i < 100; i++) {
    q.parallel_for<Eights>(sycl::nd_range<1>(16, 8), [=](sycl::nd_item<1>) [[sycl::reqd_work_group_size(8)]] {});
    q.single_task<Free>([=] {});
  }
  q.wait_and_throw();
  print_required<Eights>(q);
  print_required<Free>(q);
}
