// A test double of libcuda.so.1 with one H100, for libomptarget 19, libgomp 12 and small driver programs.
//   DOUBLE_DEVICES     how many there are instead
//   DOUBLE_KERNEL_NS   how long each kernel runs
//   DOUBLE_COPY_LATE   downloads and pinned uploads move their data in their context's next wait (for one thread only)
#include "double.h"
#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct hooks double_hooks;

enum { STREAMS = 4096, DEFAULT_STREAM = 7, LATENCY_NS = 500, BYTES_PER_NS = 10 };
__thread CUcontext double_current = DOUBLE_CONTEXT;
CUcontext double_owners[STREAMS];
static atomic_uint correlations, streams = DEFAULT_STREAM;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t busy_until[STREAMS];
static struct { char *start; size_t size; int managed; } special[64];
static struct copy { void *to; const void *from; size_t bytes; CUcontext context; } late[64];
static int specials, capturing, lates;

// Runs the body between the two callbacks. The parameters are laid out as CUPTI's are.
#define TRACED(body, ...)                                                                 \
  uint64_t params[] = {__VA_ARGS__};                                                      \
  uint32_t correlation = ++correlations;                                                  \
  CUresult result = CUDA_SUCCESS;                                                         \
  if (double_hooks.call) double_hooks.call(__func__, CUPTI_API_ENTER, correlation, params, result); \
  body;                                                                                   \
  if (double_hooks.call) double_hooks.call(__func__, CUPTI_API_EXIT, correlation, params, result);  \
  return result
#define WORD(x) (uint64_t)(x)

static uint32_t id_of(CUstream stream) { return stream ? (uintptr_t)stream : DEFAULT_STREAM; }
static CUcontext owner_of(CUstream stream) { return stream ? double_owners[id_of(stream)] : double_current; }

// Queues the work that a record describes.
#define ENQUEUE(record, stream, nanoseconds)                                              \
  do {                                                                                    \
    pthread_mutex_lock(&lock);                                                            \
    uint64_t *until = busy_until + id_of(stream), now = double_now() + LATENCY_NS;        \
    record.start = *until > now ? *until : now;                                           \
    *until = record.end = record.start + (nanoseconds);                                   \
    pthread_mutex_unlock(&lock);                                                          \
    if (double_hooks.work) double_hooks.work(&record, sizeof record);                     \
  } while (0)
#define CAUSED(stream) .deviceId = WORD(owner_of(stream)) - 1, .contextId = WORD(owner_of(stream)), .streamId = id_of(stream), .correlationId = correlation

static int is_busy(uint32_t stream) { return double_now() < __atomic_load_n(busy_until + stream, __ATOMIC_RELAXED) + LATENCY_NS; }

static void wait_for(uint32_t stream) {
  while (is_busy(stream)) {}
  CUcontext context = double_owners[stream] ?: double_current;
  int left = 0;
  for (int i = 0; i < lates; i++)
    if (late[i].context == context) memmove(late[i].to, late[i].from, late[i].bytes);
    else late[left++] = late[i];
  if (lates) lates = left;
}

static void wait_for_context(void) {
  for (uint32_t stream = 0; stream <= streams; stream++)
    if (!double_owners[stream] || double_owners[stream] == double_current) wait_for(stream);
}

static int find_special(const void *address, int managed) {
  for (int i = 0; i < specials; i++)
    if (special[i].managed == managed && (size_t)((char *)address - special[i].start) < special[i].size) return 1;
  return 0;
}

static void *allocate_special(size_t size, int managed) {
  if (!size) return NULL;
  special[specials].size = size, special[specials].managed = managed;
  return special[specials++].start = calloc(size, 1);
}

static void copy(uint32_t correlation, int kind, void *to, const void *from, size_t bytes, CUstream stream) {
  if (!bytes) return;
  int up = kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, down = kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  int host = find_special(up ? from : to, 0) ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  CUpti_ActivityMemcpy6 record = {CUPTI_ACTIVITY_KIND_MEMCPY, kind, up ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                  down ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, .bytes = bytes, CAUSED(stream)};
  if ((up || down) && double_setting("DOUBLE_COPY_LATE", 0) && (down || host == CUPTI_ACTIVITY_MEMORY_KIND_PINNED))
    late[lates++] = (struct copy){to, from, bytes, owner_of(stream)};
  else
    memmove(to, from, bytes);
  ENQUEUE(record, stream, 1000 + bytes / BYTES_PER_NS);
}

// Every kernel touches all managed memory, which the host has touched before.
static void launch(uint32_t correlation, const char *name, unsigned blocks, unsigned threads, CUstream stream, int node) {
  if (capturing) return;
  for (int i = 0; i < specials; i++) {
    CUpti_ActivityUnifiedMemoryCounter3 record = {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, special[i].size, .address = WORD(special[i].start)};
    if (special[i].managed) ENQUEUE(record, stream, 1000);
  }
  CUpti_ActivityKernel10 record = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .registersPerThread = 64, .gridX = blocks, .gridY = 1,
                                   .gridZ = 1, .blockX = threads, .blockY = 1, .blockZ = 1, .name = name, .graphNodeId = node, CAUSED(stream)};
  ENQUEUE(record, stream, double_setting("DOUBLE_KERNEL_NS", 20000));
}

CUresult cuInit(unsigned flags) {
  static int started;
  const char *path = getenv("CUDA_INJECTION64_PATH");
  if (started++) return CUDA_SUCCESS;
  int (*inject)(void) = path ? dlsym(dlopen(path, RTLD_NOW), "InitializeInjection") : NULL;
  if (inject) inject();
  if (double_hooks.resource) double_hooks.resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return *value = 0x7fffffff, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return *value = 32, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = 9, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = 0, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = 132, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return *value = 2048, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return *value = 65536, CUDA_SUCCESS;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return *value = 233472, CUDA_SUCCESS;
  default: return *value = 1024, CUDA_SUCCESS;
  }
}

#include "driver_ptx.h"

// A module is its ELF image, and each of its variables is allocated when it is asked for.
CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  char *image = (char *)module;
  if (memcmp(image, ELFMAG, SELFMAG)) return ptx_variable(address, size, image, name);
  Elf64_Shdr *sections = (Elf64_Shdr *)(image + ((Elf64_Ehdr *)image)->e_shoff), *table = sections;
  while (table->sh_type != SHT_SYMTAB) table++;
  for (Elf64_Sym *symbol = (Elf64_Sym *)(image + table->sh_offset); (char *)symbol < image + table->sh_offset + table->sh_size; symbol++)
    if (!strcmp(image + sections[table->sh_link].sh_offset + symbol->st_name, name))
      return *address = WORD(calloc(*size = symbol->st_size, 1)), CUDA_SUCCESS;
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  if (double_hooks.resource) double_hooks.resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, NULL);
  specials = 0;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) { return *version = 13000, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = double_setting("DOUBLE_DEVICES", 1), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { return snprintf(name, size, "test double"), CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) { return *flags = *active = 0, CUDA_SUCCESS; }
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) { return *value = 1024, CUDA_SUCCESS; }
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  return *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 64 : 1024, CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) { return double_current = context ?: DOUBLE_CONTEXT, CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return *stream = (CUstream)WORD(++streams), double_owners[id_of(*stream)] = double_current, CUDA_SUCCESS;
}
CUresult cuStreamQuery(CUstream stream) {
  TRACED(if (is_busy(id_of(stream))) result = CUDA_ERROR_NOT_READY; else wait_for(id_of(stream)), WORD(stream));
}
CUresult cuEventCreate(CUevent *event, unsigned flags) { return *event = (CUevent)1, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char **text) { return *text = "the test double failed", CUDA_SUCCESS; }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) { return *function = (CUfunction)strdup(name), CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { TRACED(*context = (CUcontext)WORD(1 + device), WORD(context)); }
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  // A cubin ends with one of its tables of headers.
  const Elf64_Ehdr *header = image;
  size_t segments = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr), sections = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
  CUpti_ModuleResourceData loaded = {1, segments > sections ? segments : sections, image};
  TRACED(*module = (CUmodule)image; if (double_hooks.resource) double_hooks.resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &loaded),
         WORD(module));
}
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { TRACED(*address = WORD(calloc(bytes, 1)), WORD(address), bytes); }
CUresult cuMemAllocHost(void **address, size_t bytes) { TRACED(*address = allocate_special(bytes, 0), WORD(address), bytes); }
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  TRACED(*address = WORD(allocate_special(bytes, 1)), WORD(address), bytes);
}
CUresult cuLibraryGetManaged(CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name) {
  TRACED(*address = WORD(allocate_special(*bytes = 1 << 20, 1)), WORD(address), WORD(bytes));
}
// The program brings the range, which is then the device's. Only one is kept.
static struct { CUdeviceptr start; size_t size; } mapped;
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags) {
  TRACED(mapped.start = address; mapped.size = bytes, address, bytes);
}
// It goes to the mapped range or from it.
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  int kind = to - mapped.start < mapped.size ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  TRACED(copy(correlation, kind, (void *)to, (void *)from, bytes, stream), to, from, bytes, WORD(stream));
}
// It downloads rows that lie end to end on the host, and moves them as if they did on the device.
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *row, CUstream stream) {
  TRACED(copy(correlation, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, row->dstHost, (void *)row->srcDevice, row->WidthInBytes * row->Height, stream), WORD(row), WORD(stream));
}
CUresult cuMemFree(CUdeviceptr address) { TRACED(free((void *)address), address); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  TRACED(copy(correlation, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, (void *)to, from, bytes, stream), to, WORD(from), bytes, WORD(stream));
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  TRACED(copy(correlation, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, to, (void *)from, bytes, stream), WORD(to), from, bytes, WORD(stream));
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  TRACED(copy(correlation, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, (void *)to, (void *)from, bytes, stream), to, WORD(from), bytes);
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  TRACED(({
    CUpti_ActivityMemset4 record = {CUPTI_ACTIVITY_KIND_MEMSET, value, bytes, CAUSED(NULL)};
    memset((void *)to, value, bytes);
    ENQUEUE(record, NULL, 1000);
  }), to, value, bytes);
}
CUresult cuEventSynchronize(CUevent event) { TRACED(wait_for_context(), 0); }
// A function's handle is its name.
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned by, unsigned bz, unsigned threads, unsigned ty, unsigned tz,
                        unsigned shared, CUstream stream, void **arguments, void **extra) {
  TRACED(launch(correlation, (char *)function, blocks, threads, stream, 0), WORD(function));
}
// Every graph is three kernels.
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) { TRACED(for (int node = 1; node <= 3; node++) launch(correlation, "node", 1, 1, stream, node), 0); }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) { TRACED(capturing = 1, 0); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { TRACED(capturing = 0, 0); }
CUresult cuStreamSynchronize(CUstream stream) { TRACED(wait_for(id_of(stream)), WORD(stream)); }
CUresult cuCtxSynchronize(void) { TRACED(wait_for_context(), 0); }

// libomptarget wants all of these to exist. It needs nothing from the first kind, and does not call the second.
#define ANSWER(code, names) __asm__(".text\n.irp name," names "\n.globl \\name\n.type \\name, @function\n\\name: mov $" #code ", %eax; ret\n.endr");
ANSWER(0, "cuCtxSetLimit, cuDevicePrimaryCtxSetFlags_v2, cuModuleUnload, cuEventRecord,"
          "cuEventDestroy, cuStreamWaitEvent, cuStreamDestroy_v2, cuMemFreeHost")
ANSWER(801, "cuCtxEnablePeerAccess, cuDeviceTotalMem_v2, cuMemAllocHost, cuMemAllocAsync, cuMemFreeAsync,"
            "cuDeviceCanAccessPeer, cuMemcpyPeerAsync, cuMemUnmap, cuMemRelease,"
            "cuMemAddressFree, cuMemGetInfo, cuMemAddressReserve, cuMemCreate, cuMemSetAccess,"
            "cuMemGetAllocationGranularity")
// So does libgomp.
ANSWER(0, "cuCtxDestroy_v2, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2, cuLinkDestroy")
ANSWER(801, "cuEventDestroy_v2, cuEventElapsedTime, cuEventQuery, cuLinkAddData, cuLinkCreate, cuMemcpy, cuMemGetInfo_v2,"
            "cuMemHostGetDevicePointer_v2, cuModuleLoad, cuStreamAddCallback")
