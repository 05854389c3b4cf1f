// The part of the driver's double that libgomp's plugin needs: blocking copies, and modules that
// are the text of their PTX.
//   DOUBLE_LOG   print each blocking copy on standard error, as an oracle

// The device's variables that are the runtime's own, which it sets as it loads a module.
static void *runtime_variables[64];
static int runtime_variable_count;

// It is declared as `.u64 NAME[COUNT]`, or without a count.
static CUresult ptx_variable(CUdeviceptr *address, size_t *size, const char *text, const char *name) {
  for (const char *at = text; (at = strstr(at, ".global .align ")); at++) {
    char found[256];
    size_t bits, count = 1;
    if (sscanf(at, ".global .align %*d .%*c%zu %255[^[; =][%zu", &bits, found, &count) < 2 || strcmp(found, name)) continue;
    *address = WORD(calloc(*size = bits / 8 * count, 1));
    if (!strncmp(name, "__", 2) && !strstr(name, "_MOD_")) runtime_variables[runtime_variable_count++] = (void *)*address;
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_NOT_FOUND;
}

static void copy_and_wait(uint32_t correlation, int kind, void *to, const void *from, size_t bytes) {
  const char *way = kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? "up" : "down";
  for (int i = 0; i < runtime_variable_count; i++)
    if (runtime_variables[i] == to) way = "setup";
  if (double_setting("DOUBLE_LOG", 0)) fprintf(stderr, "double: %s %zu\n", way, bytes);
  copy(correlation, kind, to, from, bytes, NULL);
  wait_for(DEFAULT_STREAM);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  TRACED(copy_and_wait(correlation, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, (void *)to, from, bytes), to, WORD(from), bytes);
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  TRACED(copy_and_wait(correlation, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, to, (void *)from, bytes), WORD(to), from, bytes);
}

// Linking joins the texts.
CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *state) {
  char **text = malloc(sizeof *text);
  return *text = strdup("//"), *state = (CUlinkState)text, CUDA_SUCCESS;
}
CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name, unsigned count,
                       CUjit_option *options, void **values) {
  char **text = (char **)state;
  return strncat(*text = realloc(*text, strlen(*text) + size + 1), data, size), CUDA_SUCCESS;
}
CUresult cuLinkComplete(CUlinkState state, void **image, size_t *size) { return *image = *(char **)state, CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) { TRACED(*module = (CUmodule)image, WORD(module)); }

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) { TRACED(*context = DOUBLE_CONTEXT, WORD(context)); }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = NULL, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = 0, CUDA_SUCCESS; }
// Every address is the start of all the memory above it.
CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *size, CUdeviceptr address) { return *start = address, *size = ~address, CUDA_SUCCESS; }
