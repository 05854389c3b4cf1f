// A test double of libamdhip64.so. Like HIP, it makes small copies on the host, large ones in pieces,
// and fills and copies within a device with kernels of its own.
#include "double.h"
#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

namespace {
enum { ON_HOST_UP_TO = 1024, PIECE = 1 << 20, INVALID_VALUE = 1, CAPTURE_INVALIDATED = 901 };
struct dim3 { uint32_t x, y, z; };
struct Payload { uint64_t size, arguments[13]; int result, rest[5]; };

thread_local uint64_t current = FIRST_GPU;
bool capturing, invalidated;
std::mutex lock;
auto &owners = *new std::map<const char *, std::pair<size_t, uint64_t>>;

template <typename... Arguments> int traced(const char *function, auto body, Arguments... arguments) {
  double_start();
  Payload payload = {sizeof payload, {(uint64_t)arguments...}};
  if (double_hooks.call) double_hooks.call(HIP_RUNTIME_API, function, ENTER, &payload);
  payload.result = body();
  if (double_hooks.call) double_hooks.call(HIP_RUNTIME_API, function, EXIT, &payload);
  return payload.result;
}
#define TRACED(body, ...) return traced(__func__, [&]() -> int { body; return 0; } __VA_OPT__(,) __VA_ARGS__)

uint64_t owner(const void *address) {
  std::lock_guard guard(lock);
  auto after = owners.upper_bound((const char *)address);
  return after != owners.begin() && (--after, size_t((const char *)address - after->first) < after->second.first) ? after->second.second : CPU;
}

void launch(const char *name, dim3 blocks, dim3 threads, uint32_t shared, std::function<void()> work = nullptr) {
  if (capturing) return;
  double_launch({sizeof(Dispatch), current, 0, double_kernel(name + std::string(".kd")), 0, 0, shared, {threads.x, threads.y, threads.z},
                 {blocks.x * threads.x, blocks.y * threads.y, blocks.z * threads.z}}, work, nullptr);
}

void copy(char *to, const char *from, size_t bytes) {
  if (capturing || to == from) return;
  if (owner(to) == owner(from) && owner(to) != CPU) return launch("__amd_rocclr_copyBuffer", {1, 1, 1}, {256, 1, 1}, 0, [=] { memmove(to, from, bytes); });
  if (bytes <= ON_HOST_UP_TO || owner(to) == owner(from)) return double_wait(), (void)memmove(to, from, bytes);
  for (size_t at = 0; at < bytes; at += PIECE)
    double_copy({sizeof(Copy), 0, 0, owner(to), owner(from), std::min<size_t>(PIECE, bytes - at), to + at, from + at}, nullptr, nullptr);
}

int allocate(void **address, size_t bytes, uint64_t agent) {
  std::lock_guard guard(lock);
  if (!(*address = calloc(bytes, 1))) return INVALID_VALUE;
  return owners[(char *)*address] = {bytes, agent}, 0;
}

void release(void *address) {
  double_wait();
  std::lock_guard guard(lock);
  owners.erase((char *)address), free(address);
}
} // namespace

extern "C" {
int hipSetDevice(int device) { TRACED(current = FIRST_GPU + device, device); }
int hipMalloc(void **address, size_t bytes) { TRACED(return allocate(address, bytes, current), address, bytes); }
int hipHostMalloc(void **address, size_t bytes, unsigned flags) { TRACED(return allocate(address, bytes, CPU), address, bytes, flags); }
int hipMallocManaged(void **address, size_t bytes, unsigned flags) { TRACED(return allocate(address, bytes, CPU), address, bytes, flags); }
// The program brings the range, which is then the device's.
int hipMemMap(char *address, size_t bytes, size_t, void *, uint64_t) { TRACED(owners[address] = std::pair(bytes, current), address, bytes); }
// Its memory is the other GPU's, and of a size that no argument tells.
int hipIpcOpenMemHandle(void **address) { return allocate(address, 8192, FIRST_GPU + 1); }
int hipFree(void *address) { TRACED(release(address), address); }
int hipHostFree(void *address) { TRACED(release(address), address); }
int hipMemcpy(char *to, const char *from, size_t bytes, int kind) {
  TRACED(if (!to) return INVALID_VALUE; copy(to, from, bytes); double_wait(), to, from, bytes, kind);
}
int hipMemcpyAsync(char *to, const char *from, size_t bytes, int kind, void *stream) { TRACED(copy(to, from, bytes), to, from, bytes, kind, stream); }
int hipMemcpy2D(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t rows, int kind) {
  TRACED(for (size_t row = 0; row < rows; row++) copy(to + row * to_pitch, from + row * from_pitch, width); double_wait(),
         to, to_pitch, from, from_pitch, width, rows, kind);
}
int hipMemset(void *to, int value, size_t bytes) {
  auto fill = [=] { memset(to, value, bytes); };
  TRACED(launch("__amd_rocclr_fillBufferAligned", {1, 1, 1}, {256, 1, 1}, 0, fill), to, value, bytes);
}
// A function's handle is its name.
int hipLaunchKernel(const char *function, dim3 blocks, dim3 threads, void **, size_t shared, void *) { TRACED(launch(function, blocks, threads, shared), function); }
// Every graph is three kernels.
int hipGraphLaunch(void *graph, void *stream) { TRACED(for (int node = 0; node < 3; node++) launch("node", {1, 1, 1}, {64, 1, 1}, 0), graph, stream); }
int hipStreamBeginCapture(void *stream, int mode) { TRACED(capturing = true, stream, mode); }
int hipStreamEndCapture(void *stream, void **graph) { TRACED(capturing = false; if (std::exchange(invalidated, false)) return CAPTURE_INVALIDATED, stream, graph); }
int hipStreamSynchronize(void *stream) { TRACED(invalidated = capturing; double_wait(), stream); }
int hipDeviceSynchronize() { TRACED(double_wait()); }
}
