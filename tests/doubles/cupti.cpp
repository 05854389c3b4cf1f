// A test double of libcupti.so.13, beside that of the driver. Questions about metrics go to the
// real library, which answers them without a GPU.
//   DOUBLE_REAL_CUPTI       that library
//   DOUBLE_CLOCK_OFFSET     nanoseconds by which the device's clock is off
//   DOUBLE_CLOCK_DRIFT      parts per million by which it runs fast
//   DOUBLE_DROP_EVERY       drop every Nth record
//   DOUBLE_SUBSCRIBE_ERROR, DOUBLE_PROFILER_ERROR, DOUBLE_MIGRATION_ERROR    fail with this code
//   DOUBLE_COUNTERS         "metric=value ...", the readings of every kernel; others read 0
#include "double.h"
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>
#include <map>
#include <mutex>
#include <set>
#include <string.h>
#include <vector>

#define NAMED(name) {CUPTI_DRIVER_TRACE_CBID_##name, #name}
#define FAILS_WITH(setting) (CUptiResult) double_setting(setting, 0)

namespace {
struct Buffer {
  uint8_t *start;
  size_t size, used;
  uint64_t done_at;
};

// Like the real library's, this state outlives the program's static destructors.
struct State {
  std::map<uint32_t, const char *> functions = {
      NAMED(cuLaunchKernel), NAMED(cuGraphLaunch), NAMED(cuMemAlloc_v2), NAMED(cuMemAllocHost_v2), NAMED(cuMemHostAlloc),
      NAMED(cuMemAllocManaged), NAMED(cuMemFree_v2), NAMED(cuMemcpyHtoD_v2), NAMED(cuMemcpyHtoDAsync_v2),
      NAMED(cuMemcpyDtoHAsync_v2), NAMED(cuMemcpyDtoDAsync_v2), NAMED(cuMemsetD8_v2), NAMED(cuStreamSynchronize),
      NAMED(cuCtxSynchronize), NAMED(cuCtxSynchronize_v2), NAMED(cuDevicePrimaryCtxRetain), NAMED(cuModuleLoadDataEx),
      NAMED(cuLibraryLoadData), NAMED(cuStreamBeginCapture_v2), NAMED(cuStreamEndCapture), NAMED(cuEventSynchronize),
      NAMED(cuMemcpyDtoH_v2), NAMED(cuModuleLoadData), NAMED(cuCtxCreate_v2), NAMED(cuInit), NAMED(cuStreamQuery),
      NAMED(cuMemcpyAsync), NAMED(cuMemcpy2DAsync_v2), NAMED(cuMemMap), NAMED(cuLibraryGetManaged)};
  std::set<std::pair<uint32_t, uint32_t>> enabled;
  std::set<uint32_t> kinds;
  std::vector<Buffer> buffers;
  std::recursive_mutex lock;
  bool last_is_open = false, counting = false;
  size_t records = 0, dropped = 0, ranges = 0;
  uint64_t began = double_now();
  CUpti_CallbackFunc subscriber = nullptr;
  CUpti_TimestampCallbackFunc clock = double_now;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
} &state = *new State;

void on_call(const char *function, CUpti_ApiCallbackSite site, uint32_t correlation, const void *params, CUresult result) {
  thread_local uint64_t kept;
  for (auto [id, name] : state.functions) {
    if (strcmp(name, function) || !state.subscriber || !state.enabled.count({CUPTI_CB_DOMAIN_DRIVER_API, id})) continue;
    const char *symbol = id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel ? *(const char **)params : nullptr;
    CUpti_CallbackData data = {site, name, params, site == CUPTI_API_EXIT ? &result : nullptr, symbol,
                               double_current, uint32_t(uintptr_t(double_current)), &kept, correlation};
    state.subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }
}

void on_resource(CUpti_CallbackIdResource id, void *descriptor) {
  CUpti_ResourceData data = {double_current, {}, descriptor};
  if (state.subscriber && state.enabled.count({CUPTI_CB_DOMAIN_RESOURCE, id})) state.subscriber(nullptr, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

// In a buffer, each record follows its size. All kinds have their start and end in one place.
void on_work(const void *record, size_t size) {
  std::lock_guard guard(state.lock);
  uint32_t kind = *(const uint32_t *)record;
  long every = double_setting("DOUBLE_DROP_EVERY", 0);
  if (!state.kinds.count(kind)) return;
  if (every && ++state.records % every == 0) return (void)state.dropped++;
  if (!state.last_is_open || state.buffers.back().used + 8 + size > state.buffers.back().size) {
    Buffer buffer = {};
    size_t most;
    state.request(&buffer.start, &buffer.size, &most);
    if (!buffer.start) return (void)state.dropped++;
    state.buffers.push_back(buffer), state.last_is_open = true;
  }
  Buffer &buffer = state.buffers.back();
  memcpy(buffer.start + buffer.used, &size, 8);
  uint64_t *times = (uint64_t *)memcpy(buffer.start + buffer.used + 8, record, size) + 2;
  buffer.used += 8 + size, buffer.done_at = std::max(buffer.done_at, times[1]);

  int64_t error = double_setting("DOUBLE_CLOCK_OFFSET", 0) + int64_t(times[0] - state.began) * double_setting("DOUBLE_CLOCK_DRIFT", 0) / 1000000;
  static uint64_t origin = state.clock() - double_now();
  uint64_t shift = origin + error;
  times[0] += shift, times[1] += shift;
  if (state.counting && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) times[0] = times[1] = 0, state.ranges++;
}

void *real(const char *name) {
  static void *library = [] {
    std::string path = getenv("DOUBLE_REAL_CUPTI");
    dlopen((path.substr(0, path.rfind('/')) + "/libnvperf_host.so").c_str(), RTLD_NOW);
    return dlopen(path.c_str(), RTLD_NOW | RTLD_DEEPBIND);
  }();
  return dlsym(library, name);
}

__attribute__((constructor)) void attach() { double_hooks = {on_call, on_resource, on_work}; }
} // namespace

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *) {
  if (state.subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (FAILS_WITH("DOUBLE_SUBSCRIBE_ERROR")) return FAILS_WITH("DOUBLE_SUBSCRIBE_ERROR");
  return state.subscriber = callback, *handle = (CUpti_SubscriberHandle)1, CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, uint32_t id, const char **name) {
  return state.functions.count(id) ? (*name = state.functions[id], CUPTI_SUCCESS) : CUPTI_ERROR_INVALID_PARAMETER;
}

// As on real hardware, a buffer is held back until all the work in it has finished.
CUptiResult cuptiActivityFlushAll(uint32_t forced) {
  std::vector<Buffer> ready;
  {
    std::lock_guard guard(state.lock);
    std::erase_if(state.buffers, [&](Buffer buffer) { return (forced || buffer.done_at < double_now()) && (ready.push_back(buffer), true); });
    state.last_is_open = false;
  }
  for (Buffer buffer : ready) state.complete(nullptr, 0, buffer.start, buffer.size, buffer.used);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, CUpti_Activity **record) {
  uint8_t *next = *record ? (uint8_t *)*record + ((size_t *)*record)[-1] : buffer;
  return next < buffer + valid ? (*record = (CUpti_Activity *)(next + 8), CUPTI_SUCCESS) : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t *dropped) {
  std::lock_guard guard(state.lock);
  return *dropped = state.dropped, state.dropped = 0, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *params) {
  for (size_t i = 0; i < params->numMetrics; i++) {
    const char *reading = strstr(getenv("DOUBLE_COUNTERS") ?: "", (std::string(params->ppMetricNames[i]) + "=").c_str());
    params->pMetricValues[i] = reading ? atof(strchr(reading, '=') + 1) : 0;
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version) { return *version = CUPTI_API_VERSION, CUPTI_SUCCESS; }
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return state.subscriber = nullptr, state.enabled.clear(), CUPTI_SUCCESS; }
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) { return state.enabled.insert({domain, id}), CUPTI_SUCCESS; }
CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *id) { return *id = (uintptr_t)context - 1, CUPTI_SUCCESS; }
// An id is unique only within its context.
CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t, uint32_t *id) {
  CUcontext owner = double_owners[(uintptr_t)stream];
  return context && owner && owner != context ? CUPTI_ERROR_INVALID_STREAM : (*id = stream ? (uintptr_t)stream : 7, CUPTI_SUCCESS);
}
CUptiResult cuptiGetStreamId(CUcontext context, CUstream stream, uint32_t *id) { return cuptiGetStreamIdEx(context, stream, 0, id); }
CUptiResult cuptiGetTimestamp(uint64_t *now) { return *now = state.clock(), CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) { return state.clock = clock, CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) { return state.request = request, state.complete = complete, CUPTI_SUCCESS; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t *, void *) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return state.kinds.insert(kind), CUPTI_SUCCESS; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return state.kinds.erase(kind), CUPTI_SUCCESS; }
CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *, uint32_t) { return FAILS_WITH("DOUBLE_MIGRATION_ERROR"); }

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *) { return CUPTI_SUCCESS; }
CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *params) { return params->pChipName = "GH100", CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *) { return FAILS_WITH("DOUBLE_PROFILER_ERROR"); }
CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *) { return CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *params) { return params->counterDataSize = 64, CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params *) { return state.ranges = 0, CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *) { return CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *) { return state.counting = true, CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *) { return state.counting = false, CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *) { return CUPTI_SUCCESS; }
CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *params) { return params->numTotalRanges = state.ranges, CUPTI_SUCCESS; }

#define FROM_REAL(name) \
  CUptiResult cuptiProfilerHost##name(CUpti_Profiler_Host_##name##_Params *params) { return ((decltype(&cuptiProfilerHost##name))real(__func__))(params); }
FROM_REAL(Initialize) FROM_REAL(Deinitialize) FROM_REAL(GetBaseMetrics) FROM_REAL(GetSubMetrics)
FROM_REAL(ConfigAddMetrics) FROM_REAL(GetConfigImageSize) FROM_REAL(GetConfigImage) FROM_REAL(GetNumOfPasses)
