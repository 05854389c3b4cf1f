// A test double of libhsa-runtime64.so, for libomptarget 19 and for the double of HIP.
//   DOUBLE_KERNEL_NS   how long each kernel runs
#include "double.h"
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <elf.h>
#include <map>
#include <mutex>
#include <thread>

Hooks double_hooks;
extern "C" int rocprofiler_register_library_api_table(const char *, void *, uint32_t, void **, uint64_t, void *);

namespace {
struct Queue;
struct Signal { std::atomic<int64_t> value; Queue *doorbell_of; };
struct Queue { uint32_t type, features; char *packets; Signal *doorbell; uint32_t size, reserved; uint64_t id, agent, written, read; };
struct Packet { uint16_t header, setup, workgroup[3], reserved; uint32_t grid[3], private_bytes, group_bytes; uint64_t kernel, arguments, spare; Signal *completion; };
struct Symbol { uint32_t is_kernel, size; uint64_t address; };
struct Image { const char *bytes; size_t size; };

// It outlives the program's static destructors.
struct Device {
  std::mutex lock;
  std::condition_variable has_work;
  std::deque<std::function<void()>> work;
  std::atomic<uint64_t> given = 0, signalled = 0, told = 0, queues = 0;
  std::map<std::string, uint64_t> kernels;
} &device = *new Device;

// On a busy machine, a thread that yields waits far longer than one that sleeps.
void wait_until(auto is_done) {
  int kept = errno;
  for (uint64_t began = double_now(); !is_done();)
    if (double_now() > began + 25000) std::this_thread::sleep_for(std::chrono::microseconds(1));
  errno = kept;
}

// As on real hardware, the program may learn of a kernel's end before the tool does, and of a copy's only after.
void enqueue(uint64_t nanoseconds, std::function<void()> before, std::function<void()> signal, Finished finished, bool tells_first) {
  std::lock_guard guard(device.lock);
  device.given++;
  device.work.push_back([=] {
    if (before) before();
    uint64_t start = double_now(), end = start + nanoseconds;
    wait_until([=] { return double_now() >= end; });
    if (finished && tells_first) finished(start, end);
    if (signal) signal();
    device.signalled++;
    if (finished && !tells_first) finished(start, end);
    device.told++;
  });
  device.has_work.notify_one();
}

std::function<void()> lowering(Signal *signal) { return [=] { if (signal) signal->value--; }; }
std::function<void()> awaiting(Signal *signal) { return [=] { wait_until([=] { return !signal || signal->value == 0; }); }; }

void ring(Queue *queue) {
  Packet *packet = (Packet *)queue->packets + queue->read++ % queue->size;
  if ((packet->header & 0xff) != 2) {
    for (int i = 1; i <= 2; i++) enqueue(0, awaiting(((Signal **)packet)[i]), lowering(i == 2 ? packet->completion : nullptr), nullptr, false);
    return;
  }
  auto [x, y, z] = packet->workgroup;
  double_launch({sizeof(Dispatch), queue->agent, queue->id, packet->kernel, 0, 0, packet->group_bytes, {x, y, z}, {packet->grid[0], packet->grid[1], packet->grid[2]}},
                nullptr, lowering(packet->completion));
}

template <typename T> int answer(void *to, T value) { return memcpy(to, &value, sizeof value), 0; }
} // namespace

void double_start() {
  static std::once_flag once;
  std::call_once(once, [] {
    double_hooks.drain = [] { wait_until([given = device.given.load()] { return device.told >= given; }); };
    void *table = &double_hooks;
    uint64_t id;
    rocprofiler_register_library_api_table("hsa", nullptr, 1, &table, 1, &id);
    std::thread([] {
      for (;;) {
        std::unique_lock guard(device.lock);
        device.has_work.wait(guard, [] { return !device.work.empty(); });
        auto next = device.work.front();
        device.work.pop_front(), guard.unlock();
        next();
      }
    }).detach();
  });
}

uint64_t double_kernel(const std::string &symbol) {
  std::lock_guard guard(device.lock);
  auto [kernel, is_new] = device.kernels.insert({symbol, device.kernels.size() + 1});
  if (is_new && double_hooks.load_kernel) double_hooks.load_kernel(kernel->second, kernel->first.c_str());
  return kernel->second;
}

void double_launch(Dispatch dispatch, std::function<void()> before, std::function<void()> signal) {
  enqueue(double_setting("DOUBLE_KERNEL_NS", 20000), before, signal, double_hooks.dispatch ? double_hooks.dispatch(dispatch) : nullptr, false);
}

void double_copy(Copy copy, std::function<void()> before, std::function<void()> signal) {
  auto move = [=] { if (before) before(); memmove((void *)copy.to, copy.from, copy.bytes); };
  enqueue(1000 + copy.bytes / 100, move, signal, double_hooks.copy ? double_hooks.copy(copy) : nullptr, true);
}

void double_wait() { wait_until([given = device.given.load()] { return device.signalled >= given; }); }

extern "C" {
int hsa_init() { return double_start(), 0; }
int hsa_status_string(int, const char **text) { return *text = "the test double failed", 0; }

int hsa_iterate_agents(int (*callback)(uint64_t, void *), void *data) {
  for (uint64_t agent = CPU; agent < FIRST_GPU + GPUS; agent++) callback(agent, data);
  return 0;
}

int hsa_agent_get_info(uint64_t agent, int attribute, void *value) {
  switch (attribute) {
  case 0: return strcpy((char *)value, "gfx90a"), 0;
  case 6: return answer(value, 64);                          // threads in a wave
  case 7: return answer<uint16_t>(value, 1024);              // the widest group
  case 9: return answer(value, ~0u);                         // the widest grid
  case 12: return answer(value, 4);                          // queues
  case 14: return answer(value, 1024);                       // the longest queue
  case 17: return answer<int>(value, agent != CPU);
  case 0xA002: return answer(value, 104);                    // compute units
  case 0xA00A: return answer(value, 32);                     // waves in each
  default: return 0x1000;
  }
}

int hsa_agent_iterate_isas(uint64_t, int (*callback)(uint64_t, void *), void *data) { return callback(1, data); }
int hsa_isa_get_info_alt(uint64_t, int attribute, void *value) {
  static const char name[] = "amdgcn-amd-amdhsa--gfx90a";
  return attribute == 0 ? answer<uint32_t>(value, sizeof name) : (strcpy((char *)value, name), 0);
}

// A pool's handle is its flags: for arguments, fine-grained, or coarse-grained.
int hsa_amd_agent_iterate_memory_pools(uint64_t agent, int (*callback)(uint64_t, void *), void *data) {
  return agent == CPU ? (callback(2, data), callback(3, data)) : callback(4, data);
}
int hsa_amd_memory_pool_get_info(uint64_t pool, int attribute, void *value) {
  return attribute < 2 ? answer<uint32_t>(value, attribute * pool) : attribute == 2 ? answer(value, 1ull << 36) : 0x1000;
}
int hsa_amd_agent_memory_pool_get_info(uint64_t, uint64_t, int, void *value) { return answer(value, 1); }
int hsa_amd_memory_pool_allocate(uint64_t, size_t bytes, uint32_t, void **address) { return *address = calloc(bytes, 1), 0; }
int hsa_amd_memory_pool_free(void *address) { return free(address), 0; }
int hsa_amd_memory_lock(void *address, size_t, void *, int, void **on_device) { return *on_device = address, 0; }
int hsa_amd_pointer_info(const void *, uint32_t *info, void *, void *, void *) { return info[1] = 0, 0; }

int hsa_amd_memory_async_copy(void *to, uint64_t to_agent, const void *from, uint64_t from_agent, size_t bytes, uint32_t count, Signal **after, Signal *completion) {
  return double_copy({sizeof(Copy), 0, 0, to_agent, from_agent, bytes, to, from}, awaiting(count ? *after : nullptr), lowering(completion)), 0;
}

int hsa_amd_signal_create(int64_t value, uint32_t, void *, uint64_t, Signal **signal) { return *signal = new Signal{value}, 0; }
int64_t hsa_signal_load_scacquire(Signal *signal) { return signal->value; }
void hsa_signal_store_screlease(Signal *signal, int64_t value) { signal->value = value; }
void hsa_signal_subtract_screlease(Signal *signal, int64_t value) { signal->value -= value; }
void hsa_signal_store_relaxed(Signal *signal, int64_t value) { signal->doorbell_of ? ring(signal->doorbell_of) : void(signal->value = value); }

int64_t hsa_signal_wait_scacquire(Signal *signal, int, int64_t, uint64_t, int) {
  if (double_hooks.call) double_hooks.call(HSA_CORE_API, __func__, ENTER, nullptr);
  awaiting(signal)();
  if (double_hooks.call) double_hooks.call(HSA_CORE_API, __func__, EXIT, nullptr);
  return 0;
}

int hsa_amd_signal_async_handler(Signal *signal, int, int64_t, bool (*handler)(int64_t, void *), void *data) {
  return enqueue(0, awaiting(signal), [=] { handler(0, data); }, nullptr, false), 0;
}

int hsa_queue_create(uint64_t agent, uint32_t size, int, void *, void *, uint32_t, uint32_t, Queue **queue) {
  *queue = new Queue{0, 1, (char *)calloc(size, sizeof(Packet)), new Signal, size, 0, device.queues++, agent};
  return (*queue)->doorbell->doorbell_of = *queue, 0;
}
uint64_t hsa_queue_add_write_index_relaxed(Queue *queue, uint64_t count) { return (queue->written += count) - count; }
uint64_t hsa_queue_load_read_index_scacquire(Queue *queue) { return queue->read; }

// An executable is its image, and each of its variables is allocated when it is asked for.
int hsa_code_object_deserialize(const char *bytes, size_t size, const char *, Image **object) { return *object = new Image{bytes, size}, 0; }
int hsa_executable_create_alt(int, int, const char *, Image **executable) { return *executable = new Image, 0; }
int hsa_executable_load_code_object(Image *executable, uint64_t, Image *object, const char *) { return *executable = *object, 0; }
int hsa_executable_validate(Image *, uint32_t *result) { return *result = 0, 0; }
int hsa_executable_freeze(Image *executable, const char *) {
  if (double_hooks.load_image) double_hooks.load_image(executable->bytes, executable->size);
  return 0;
}

int hsa_executable_get_symbol_by_name(Image *executable, const char *name, void *, Symbol **found) {
  auto header = (const Elf64_Ehdr *)executable->bytes;
  auto sections = (const Elf64_Shdr *)(executable->bytes + header->e_shoff), table = sections;
  while (table->sh_type != SHT_DYNSYM) table++;
  auto symbols = (const Elf64_Sym *)(executable->bytes + table->sh_offset);
  for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
    if (strcmp(executable->bytes + sections[table->sh_link].sh_offset + symbols[i].st_name, name)) continue;
    bool is_kernel = std::string(name).ends_with(".kd");
    // The third word of a kernel's descriptor is the size of its arguments.
    auto &section = sections[symbols[i].st_shndx];
    uint32_t size = is_kernel ? ((const uint32_t *)(executable->bytes + section.sh_offset + symbols[i].st_value - section.sh_addr))[2] : symbols[i].st_size;
    return *found = new Symbol{is_kernel, size, is_kernel ? double_kernel(name) : (uint64_t)calloc(symbols[i].st_size, 1)}, 0;
  }
  return 0x1000;
}

int hsa_executable_symbol_get_info(Symbol *symbol, int attribute, void *value) {
  switch (attribute) {
  case 0: return answer(value, symbol->is_kernel);
  case 9: case 11: return answer(value, symbol->size);
  case 15: return answer(value, false);                      // a dynamic stack
  case 21: case 22: return answer(value, symbol->address);
  default: return answer(value, 0);
  }
}
}

// libomptarget wants all of these to exist, and needs nothing from them.
__asm__(".text\n.irp name, hsa_shut_down, hsa_system_get_info, hsa_signal_create, hsa_signal_destroy, hsa_queue_destroy, hsa_memory_copy,"
        "hsa_executable_create, hsa_executable_destroy, hsa_executable_iterate_symbols, hsa_code_object_destroy, hsa_amd_agents_allow_access,"
        "hsa_amd_memory_unlock, hsa_amd_memory_fill, hsa_amd_register_system_event_handler\n"
        ".globl \\name\n.type \\name, @function\n\\name: xor %eax, %eax; ret\n.endr");
