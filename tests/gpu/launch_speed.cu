// A loop of small launches, on one stream for each thread. For each line "THREADS LAUNCHES" that it reads, it prints two
// figures for one launch, whichever thread makes it, in microseconds: the wall time, and the time on its thread's stopwatch.
// An argument gives the nanoseconds that a thread idles before each launch.
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr int MAX_THREADS = 16, LAUNCHES_PER_WAIT = 500;

static long pause_ns;
static thread_local long stopwatch_ns;

static long now_ns() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// For the plug-ins of stopwatch.c.
extern "C" void add_to_stopwatch(int sign) { stopwatch_ns += sign * now_ns(); }

static void idle() {
  for (long end = pause_ns ? now_ns() + pause_ns : 0; end && now_ns() < end;) {}
}

__global__ void store(float *to, int value) { to[threadIdx.x] = value; }
__global__ void twice(float *to, const float *from) { to[threadIdx.x] = 2 * from[threadIdx.x]; }

struct Lane {
  cudaStream_t stream;
  float *a, *b;

  void launch(int count) const {
    for (int i = 2; i <= count; i += 2) {
      idle(), store<<<1, 32, 0, stream>>>(a, i);
      idle(), twice<<<1, 32, 0, stream>>>(b, a);
      if (i % LAUNCHES_PER_WAIT == 0) cudaStreamSynchronize(stream);
    }
  }
};

int main(int argc, char **argv) {
  pause_ns = argc > 1 ? atol(argv[1]) : 0;
  Lane lanes[MAX_THREADS];
  for (Lane &lane : lanes) {
    cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking);
    cudaMalloc(&lane.a, 4096), cudaMalloc(&lane.b, 4096);
    lane.launch(LAUNCHES_PER_WAIT);
  }
  for (int count, launches; scanf("%d %d", &count, &launches) == 2 && count <= MAX_THREADS;) {
    // A thread's start and its first launches are not timed, since they cost a long run nothing.
    std::vector<long> marks_ns;
    std::atomic<long> watched_ns = 0;
    std::barrier together(count, [&]() noexcept { marks_ns.push_back(now_ns()); });
    auto work = [&](int i) {
      lanes[i].launch(2 * LAUNCHES_PER_WAIT);
      together.arrive_and_wait();
      stopwatch_ns = 0;
      lanes[i].launch(launches);
      watched_ns += stopwatch_ns;
      together.arrive_and_wait();
    };
    std::vector<std::thread> threads;
    for (int i = 1; i < count; i++) threads.emplace_back(work, i);
    work(0);
    for (auto &thread : threads) thread.join();
    if (cudaDeviceSynchronize() || cudaGetLastError()) return 1;
    double divisor = 1e3 * count * launches;
    printf("%f %f\n", (marks_ns[1] - marks_ns[0]) / divisor, watched_ns / divisor), fflush(stdout);
  }
  for (Lane &lane : lanes) cudaFree(lane.a), cudaFree(lane.b), cudaStreamDestroy(lane.stream);
}
