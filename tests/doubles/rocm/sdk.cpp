// A test double of librocprofiler-sdk.so.1. It keeps the SDK's order: configure, initialise, callbacks,
// and at exit a wait for all work and then the finaliser. A call out of that order aborts.
//   DOUBLE_SDK_MINOR      its minor version
//   DOUBLE_SDK_LOCKED     another tool has started it
//   DOUBLE_CLOCK_OFFSET   nanoseconds by which the device's clock is off
//   DOUBLE_CLOCK_DRIFT    parts per million by which it runs fast
#include "double.h"
#include <atomic>
#include <cstdio>
#include <map>
#include <set>
#include <unistd.h>
#include <vector>

namespace {
struct Record { uint64_t context, thread, correlation[3]; int kind, operation, phase; void *payload; };
struct Counting { uint64_t size, correlation[2], start, end; Dispatch dispatch; };
struct Reading { uint64_t id; double value; uint64_t dispatch, data, agent; };
struct Tool { size_t size; int (*initialize)(void *, void *); void (*finalize)(void *); void *data; };
struct Service { std::set<int> operations; void (*callback)(Record, uint64_t *, void *); };

// Each with the events that it needs of the L2 cache, which counts four at once, and the value of each of its two instances.
const struct { const char *name; int cache_events; double value; } COUNTERS[] = {
    {"TCC_ATOMIC_sum", 1, 500}, {"SQ_LDS_ATOMIC_RETURN", 0, 30}, {"SQ_LDS_BANK_CONFLICT", 0, 7}, {"OccupancyPercent", 0, 20},
    {"FETCH_SIZE", 2, 1024},    {"WRITE_SIZE", 2, 256},          {"SQ_WAVES", 0, 4}};

enum Phase { LOADED, CONFIGURING, INITIALIZING, RUNNING, FINALIZED };
struct State {
  std::atomic<Phase> phase = LOADED;
  bool started = false;
  Tool tool;
  Hooks *hooks = nullptr;
  std::map<int, std::vector<const char *>> names = {
      {HSA_CORE_API, {"hsa_init", "hsa_signal_wait_scacquire"}},
      {HIP_RUNTIME_API, {"hipGetLastError", "hipMalloc", "hipHostMalloc", "hipMallocManaged", "hipFree", "hipHostFree", "hipSetDevice", "hipMemcpy",
                         "hipMemcpyAsync", "hipMemcpy2D", "hipMemset", "hipLaunchKernel", "hipGraphLaunch", "hipDeviceSynchronize",
                         "hipStreamSynchronize", "hipStreamBeginCapture", "hipStreamEndCapture", "hipMemMap"}}};
  std::map<int, Service> services;
  void (*choose)(Counting, uint64_t *, uint64_t *, void *) = nullptr;
  void (*read)(Counting, Reading *, size_t, uint64_t, void *) = nullptr;
  std::atomic<uint64_t> dispatches = 0;
} &state = *new State;

void expect(Phase first, Phase last, const char *function) {
  if (state.phase < first || state.phase > last) fprintf(stderr, "%s was called out of order\n", function), abort();
}
#define ANY_TIME expect(LOADED, RUNNING, __func__)
#define IN_INITIALIZER expect(INITIALIZING, INITIALIZING, __func__)

void tell(int kind, int operation, int phase, void *payload, uint64_t *kept = nullptr) {
  uint64_t unkept = 0;
  auto service = state.services.find(kind);
  if (state.phase != RUNNING || !state.started || service == state.services.end()) return;
  if (service->second.operations.empty() || service->second.operations.count(operation))
    service->second.callback({1, (uint64_t)gettid(), {}, kind, operation, phase, payload}, kept ? kept : &unkept, nullptr);
}

int64_t error_at(uint64_t moment) {
  static uint64_t began = moment;
  return double_setting("DOUBLE_CLOCK_OFFSET", 0) + int64_t(moment - began) * double_setting("DOUBLE_CLOCK_DRIFT", 0) / 1000000;
}

void on_call(int kind, const char *function, int phase, void *payload) {
  auto &names = state.names[kind];
  for (size_t i = 0; i < names.size(); i++)
    if (!strcmp(names[i], function)) tell(kind, i, phase, payload);
}

void on_image(const void *image, size_t size) {
  struct { uint64_t size, unread[7]; int storage; const void *base; uint64_t bytes; } data = {sizeof data, {}, 2, image, size};
  tell(CODE_OBJECT, 1, ENTER, &data);
}

void on_kernel(uint64_t id, const char *symbol) {
  struct { uint64_t size, id, object; const char *name; uint32_t unread[7], registers, accumulators; uint64_t rest[2]; } data =
      {sizeof data, id, 1, symbol, {}, 96, 32};
  tell(CODE_OBJECT, 2, ENTER, &data);
}

Finished on_dispatch(Dispatch dispatch) {
  dispatch.id = ++state.dispatches;
  struct { uint64_t size, start, end; Dispatch dispatch; } data = {sizeof data, 0, 0, dispatch};
  uint64_t config = 0, kept = 0;
  tell(KERNEL_DISPATCH, 1, ENTER, &data);
  if (state.choose && state.phase == RUNNING) state.choose({sizeof(Counting), {}, 0, 0, dispatch}, &config, &kept, nullptr);
  tell(KERNEL_DISPATCH, 1, EXIT, &data);
  return [=](uint64_t start, uint64_t end) mutable {
    data.start = start + error_at(start), data.end = end + error_at(start);
    tell(KERNEL_DISPATCH, 2, 0, &data);
    std::vector<Reading> readings;
    for (uint64_t id = 0; id < 2 * std::size(COUNTERS); id++)
      if (config >> id / 2 & 1) readings.push_back({id, COUNTERS[id / 2].value, dispatch.id});
    if (config) state.read({sizeof(Counting), {}, data.start, data.end, dispatch}, readings.data(), readings.size(), kept, nullptr);
  };
}

// The direction is that between the agents, whatever memory the addresses are in.
Finished on_copy(Copy copy) {
  int operation = 1 + (copy.to_agent != CPU) + 2 * (copy.from_agent != CPU);
  uint64_t kept = 0;
  tell(MEMORY_COPY, operation, ENTER, &copy, &kept);
  return [=](uint64_t start, uint64_t end) mutable {
    copy.start = start + error_at(start), copy.end = end + error_at(start);
    tell(MEMORY_COPY, operation, EXIT, &copy, &kept);
  };
}
} // namespace

extern "C" {
int rocprofiler_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch) {
  return *major = 1, *minor = double_setting("DOUBLE_SDK_MINOR", 0), *patch = 0, 0;
}

int rocprofiler_force_configure(Tool *(*configure)(uint32_t, const char *, uint32_t, void *)) {
  if (state.phase != LOADED || double_setting("DOUBLE_SDK_LOCKED", 0)) return 16;
  setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "1", 1);
  struct { size_t size; const char *name; uint32_t handle; } client = {sizeof client};
  state.phase = CONFIGURING;
  state.tool = *configure(10000, "1.0.0", 0, &client);
  atexit([] {
    if (state.hooks) state.hooks->drain();
    state.phase = FINALIZED;
    state.tool.finalize(state.tool.data);
  });
  state.phase = INITIALIZING;
  state.tool.initialize(nullptr, state.tool.data);
  return state.phase = RUNNING, 0;
}

int rocprofiler_set_api_table(const char *, uint64_t, uint64_t, void **tables, uint64_t) {
  state.hooks = (Hooks *)tables[0];
  return *state.hooks = {on_call, on_image, on_kernel, on_dispatch, on_copy, state.hooks->drain}, 0;
}

int rocprofiler_query_available_agents(int version, int (*callback)(int, const void **, size_t, void *), size_t size, void *data) {
  ANY_TIME;
  struct Agent {
    uint64_t size, id;
    uint32_t type, a[8], lds_kib, b[2], wave, xcc, units, c[6], target, d[14], waves, e[21];
    const char *name, *vendor, *product;
    uint32_t f[5], visibility;
    uint8_t uuid[16];
  } agents[1 + GPUS] = {{sizeof(Agent), CPU, 1}};
  const void *pointers[1 + GPUS] = {agents};
  for (uint64_t i = 1; i <= GPUS; i++) {
    agents[i] = {sizeof(Agent), CPU + i, 2, {}, 64, {}, 64, 1, 104, {}, 90010, {}, 32, {}, "gfx90a", "AMD", "test double", {}, 3};
    pointers[i] = agents + i;
  }
  return version != 1 || size > sizeof(Agent) ? 18 : callback(version, pointers, 1 + GPUS, data);
}

int rocprofiler_configure_callback_tracing_service(uint64_t, int kind, const int *operations, size_t count, void (*callback)(Record, uint64_t *, void *), void *) {
  IN_INITIALIZER;
  return state.services.insert({kind, {{operations, operations + count}, callback}}).second ? 0 : 15;
}

int rocprofiler_configure_callback_dispatch_counting_service(uint64_t, decltype(state.choose) choose, void *, decltype(state.read) read, void *) {
  return IN_INITIALIZER, state.choose = choose, state.read = read, 0;
}

int rocprofiler_iterate_callback_tracing_kind_operations(int kind, int (*callback)(int, int, void *), void *data) {
  ANY_TIME;
  for (size_t i = 0; i < state.names[kind].size(); i++) callback(kind, i, data);
  return 0;
}

int rocprofiler_iterate_agent_supported_counters(uint64_t agent, int (*callback)(uint64_t, uint64_t *, size_t, void *), void *data) {
  uint64_t ids[std::size(COUNTERS)];
  for (size_t i = 0; i < std::size(ids); i++) ids[i] = i;
  return ANY_TIME, callback(agent, ids, std::size(ids), data);
}

// A configuration is a set of bits.
int rocprofiler_create_counter_config(uint64_t, uint64_t *counters, size_t count, uint64_t *config) {
  int events = 0;
  for (size_t i = 0; i < count; i++) *config |= 1 << counters[i], events += COUNTERS[counters[i]].cache_events;
  return ANY_TIME, events > 4 ? 38 : 0;
}

int rocprofiler_query_callback_tracing_kind_operation_name(int kind, int operation, const char **name, uint64_t *) { return ANY_TIME, *name = state.names[kind][operation], 0; }
int rocprofiler_query_counter_info(uint64_t counter, int, const char **info) { return ANY_TIME, info[1] = COUNTERS[counter].name, 0; }
int rocprofiler_query_record_counter_id(uint64_t instance, uint64_t *counter) { return ANY_TIME, *counter = instance / 2, 0; }
int rocprofiler_create_context(uint64_t *context) { return IN_INITIALIZER, *context = 1, 0; }
int rocprofiler_start_context(uint64_t) { return ANY_TIME, state.started = true, 0; }
int rocprofiler_get_timestamp(uint64_t *now) { return ANY_TIME, *now = double_now(), 0; }
}
