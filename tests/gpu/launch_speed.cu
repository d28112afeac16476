// A loop of small launches, on one stream for each thread. For each line "THREADS LAUNCHES" that it reads, it prints the
// microseconds of wall time for one launch, whichever thread makes it.
#include <barrier>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

constexpr int MAX_THREADS = 16, LAUNCHES_PER_WAIT = 500;

__global__ void store(float *to, int value) { to[threadIdx.x] = value; }
__global__ void twice(float *to, const float *from) { to[threadIdx.x] = 2 * from[threadIdx.x]; }

struct Lane {
  cudaStream_t stream;
  float *a, *b;

  void launch(int count) const {
    for (int i = 2; i <= count; i += 2) {
      store<<<1, 32, 0, stream>>>(a, i);
      twice<<<1, 32, 0, stream>>>(b, a);
      if (i % LAUNCHES_PER_WAIT == 0) cudaStreamSynchronize(stream);
    }
  }
};

int main() {
  Lane lanes[MAX_THREADS];
  for (Lane &lane : lanes) {
    cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking);
    cudaMalloc(&lane.a, 4096), cudaMalloc(&lane.b, 4096);
    lane.launch(LAUNCHES_PER_WAIT);
  }
  for (int count, launches; scanf("%d %d", &count, &launches) == 2 && count <= MAX_THREADS;) {
    // A thread's start and its first launches are not timed, since they cost a long run nothing.
    std::vector<std::chrono::steady_clock::time_point> marks;
    std::barrier together(count, [&]() noexcept { marks.push_back(std::chrono::steady_clock::now()); });
    auto work = [&](int i) {
      lanes[i].launch(LAUNCHES_PER_WAIT);
      together.arrive_and_wait();
      lanes[i].launch(launches);
      together.arrive_and_wait();
    };
    std::vector<std::thread> threads;
    for (int i = 1; i < count; i++) threads.emplace_back(work, i);
    work(0);
    for (auto &thread : threads) thread.join();
    std::chrono::duration<double, std::micro> time = marks[1] - marks[0];
    if (cudaDeviceSynchronize() || cudaGetLastError()) return 1;
    printf("%f\n", time.count() / count / launches), fflush(stdout);
  }
  for (Lane &lane : lanes) cudaFree(lane.a), cudaFree(lane.b), cudaStreamDestroy(lane.stream);
}
