// An allocator of the program's own, which aborts if it is given a block of another's.
// - A block of 4 GiB or more is the same few pages over and over, and so needs no such memory.
// - With REFUSE_FROM=N, offscope gets no memory from its Nth request on.
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MARK 0x616c6c6f63617465
#define VAST (4ul << 30)
#define PIECE (4ul << 20)

typedef struct { void *start; size_t size, mark; } Header;
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static char *shim, *shim_end;
static long granted;

static int find_shim(struct dl_phdr_info *module, size_t size, void *unused) {
  for (int i = 0; strstr(module->dlpi_name, "liboffscope") && i < module->dlpi_phnum; i++)
    if (module->dlpi_phdr[i].p_flags & PF_X)
      shim = (char *)module->dlpi_addr + module->dlpi_phdr[i].p_vaddr, shim_end = shim + module->dlpi_phdr[i].p_memsz;
  return 0;
}

// A runtime that jumps here from `omp_target_alloc` seems to be offscope, so large requests are granted.
static int refuses(char *caller, size_t size) {
  static int has_looked;
  if (!has_looked && environ) {
    has_looked = 1;
    if (getenv("REFUSE_FROM")) granted = atol(getenv("REFUSE_FROM")), dl_iterate_phdr(find_shim, NULL);
  }
  return size < 16 << 20 && shim <= caller && caller < shim_end && __atomic_sub_fetch(&granted, 1, __ATOMIC_RELAXED) <= 0;
}

static char *map_vast(size_t before, size_t size) {
  int pages = memfd_create("vast", 0);
  char *start = mmap(NULL, before + size + PIECE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (ftruncate(pages, PIECE) || mprotect(start, before, PROT_READ | PROT_WRITE)) abort();
  for (size_t at = 0; at < size; at += PIECE)
    mmap(start + before + at, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, pages, 0);
  return close(pages), start;
}

static void *allocate(size_t alignment, size_t size, void *caller) {
  size_t before = size >= VAST ? 4096 : alignment > 32 ? alignment : 32;
  char *start = refuses(caller, size) ? NULL : size >= VAST ? map_vast(before, size) : __libc_memalign(alignment, before + size);
  if (!start) return NULL;
  ((Header *)(start + before))[-1] = (Header){start, size, MARK};
  return start + before;
}

#define ALLOCATE(alignment, size) allocate(alignment, size, __builtin_return_address(0))

size_t malloc_usable_size(void *block) {
  if (block && ((Header *)block)[-1].mark != MARK) abort();
  return block ? ((Header *)block)[-1].size : 0;
}

void free(void *block) {
  if (block && malloc_usable_size(block) < VAST) __libc_free(((Header *)block)[-1].start);
}

void *calloc(size_t count, size_t size) {
  void *block = ALLOCATE(16, count * size);
  return block && count * size < VAST ? memset(block, 0, count * size) : block;
}

void *realloc(void *old, size_t size) {
  size_t kept = malloc_usable_size(old);
  void *block = ALLOCATE(16, size);
  if (block) memcpy(block, old, kept < size ? kept : size), free(old);
  return block;
}

void *malloc(size_t size) { return ALLOCATE(16, size); }
void *memalign(size_t alignment, size_t size) { return ALLOCATE(alignment, size); }
void *aligned_alloc(size_t alignment, size_t size) { return ALLOCATE(alignment, size); }
int posix_memalign(void **block, size_t alignment, size_t size) { return (*block = ALLOCATE(alignment, size)) ? 0 : 12; }
