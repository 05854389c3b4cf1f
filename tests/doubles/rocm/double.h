// What the test doubles of ROCm share. They stand in for two absent AMD GPUs: copies are real, and
// kernels only take time. The structures have the layouts of tests/fixtures/rocprofiler-sdk-1.0.txt.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <functional>
#include <string>

enum { CPU = 1, FIRST_GPU = 2, GPUS = 2 };
enum { ENTER = 1, EXIT = 2 };
enum { HSA_CORE_API = 1, HIP_RUNTIME_API = 5, CODE_OBJECT = 10, KERNEL_DISPATCH = 12, MEMORY_COPY = 13 };

struct Dispatch {
  uint64_t size, agent, queue, kernel, id;
  uint32_t private_bytes, group_bytes, workgroup[3], grid[3];
  char reserved[56];
};
struct Copy { uint64_t size, start, end, to_agent, from_agent, bytes; const void *to, *from; };
using Finished = std::function<void(uint64_t start, uint64_t end)>;

// The runtime announces this table, and the SDK fills it in.
struct Hooks {
  void (*call)(int kind, const char *function, int phase, void *payload);
  void (*load_image)(const void *image, size_t size);
  void (*load_kernel)(uint64_t id, const char *symbol);
  Finished (*dispatch)(Dispatch dispatch);
  Finished (*copy)(Copy copy);
  // The runtime's own: waits until all work has been told of.
  void (*drain)();
};

// What HIP's double needs of HSA's. Work runs in the order in which it is given.
extern Hooks double_hooks;
void double_start();
uint64_t double_kernel(const std::string &symbol);
void double_launch(Dispatch dispatch, std::function<void()> before, std::function<void()> signal);
void double_copy(Copy copy, std::function<void()> before, std::function<void()> signal);
void double_wait();

inline uint64_t double_now() {
  timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

inline long double_setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
