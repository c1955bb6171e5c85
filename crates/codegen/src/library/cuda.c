/* The runtime of a GPU library. The tables that it uses are written before it, and the entries after.
 *
 * It needs no CUDA header and no CUDA library to build: the driver is loaded at the first call. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { TW_OK, TW_CHECK_FAILED, TW_OUT_OF_MEMORY, TW_DEVICE_FAILED };
enum { TW_CUDA_OUT_OF_MEMORY = 2, TW_FUNCTION_MAX_THREADS = 0 };
/* Cases of CUdevice_attribute. The block's and the grid's limits are x, y and z in a row. */
enum { TW_MAX_THREADS = 1, TW_MAX_BLOCK = 2, TW_MAX_GRID = 5, TW_MAX_SHARED = 8, TW_MAJOR = 75, TW_MINOR = 76 };

typedef unsigned long long tw_address;

#define TW_DRIVER(X)                                                                            \
  X(cuInit, (unsigned))                                                                         \
  X(cuGetErrorString, (int, const char **))                                                     \
  X(cuDeviceGet, (int *, int))                                                                  \
  X(cuDeviceGetAttribute, (int *, int, int))                                                    \
  X(cuDevicePrimaryCtxRetain, (void **, int))                                                   \
  X(cuCtxPushCurrent_v2, (void *))                                                              \
  X(cuCtxPopCurrent_v2, (void **))                                                              \
  X(cuModuleLoadData, (void **, const void *))                                                  \
  X(cuModuleGetFunction, (void **, void *, const char *))                                       \
  X(cuFuncGetAttribute, (int *, int, void *))                                                   \
  X(cuMemAlloc_v2, (tw_address *, size_t))                                                      \
  X(cuMemcpyHtoD_v2, (tw_address, const void *, size_t))                                        \
  X(cuMemcpyDtoH_v2, (void *, tw_address, size_t))                                              \
  X(cuStreamSynchronize, (void *))                                                              \
  X(cuLaunchKernel, (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **))

#define TW_POINTER(name, parameters) static int(*tw_##name) parameters;
TW_DRIVER(TW_POINTER)

static pthread_mutex_t tw_turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local char tw_message[512];
static int tw_device, tw_is_loaded;
static void *tw_context, *tw_module, *tw_functions[TW_LAUNCHES + 1];
static tw_address tw_status, tw_own[TW_BUFFERS + 1];

#define TW_FAIL(status, ...) (snprintf(tw_message, sizeof tw_message, __VA_ARGS__), status)
#define TW_TRY(call) do { int tw_failure = (call); if (tw_failure) return tw_failure; } while (0)
#define TW_CUDA(what, call) TW_TRY(tw_translate(what, tw_##call))

static int tw_translate(const char *what, int result) {
  const char *text = NULL;
  if (!result) return TW_OK;
  tw_cuGetErrorString(result, &text);
  return TW_FAIL(result == TW_CUDA_OUT_OF_MEMORY ? TW_OUT_OF_MEMORY : TW_DEVICE_FAILED,
                 "cannot %s: %s (CUDA error %d)", what, text ? text : "", result);
}

static int tw_open(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return TW_FAIL(TW_DEVICE_FAILED, "there is no NVIDIA driver (libcuda) on this machine");
#define TW_BIND(name, parameters) \
  if (!(*(void **)&tw_##name = dlsym(driver, #name))) return TW_FAIL(TW_DEVICE_FAILED, "the NVIDIA driver lacks " #name);
  TW_DRIVER(TW_BIND)
  TW_CUDA("start the NVIDIA driver", cuInit(0));
  TW_CUDA("find a GPU", cuDeviceGet(&tw_device, 0));
  TW_CUDA("open the GPU", cuDevicePrimaryCtxRetain(&tw_context, tw_device));
  return TW_OK;
}

static int tw_check_limit(const struct tw_launch *launch, const char *what, unsigned needed, int attribute) {
  int limit;
  TW_CUDA("read the GPU's limits", cuDeviceGetAttribute(&limit, attribute, tw_device));
  if (needed <= (unsigned)limit) return TW_OK;
  return TW_FAIL(TW_DEVICE_FAILED, "cannot launch %s: it needs %u %s, but this GPU allows %d", launch->kernel, needed, what, limit);
}

/* LLVM reads the last three elements of a buffer as four. The driver refuses a size of zero. */
static int tw_allocate(tw_address *address, size_t bytes, const void *data) {
  if (!*address) TW_CUDA("allocate on the GPU", cuMemAlloc_v2(address, bytes / 16 * 16 + 16));
  if (data) TW_CUDA("copy to the GPU", cuMemcpyHtoD_v2(*address, data, bytes));
  return TW_OK;
}

/* A copy to the GPU may return before it has arrived, and only the default stream waits for it. */
static int tw_finish_uploads(void) {
  TW_CUDA("copy to the GPU", cuStreamSynchronize(NULL));
  return TW_OK;
}

/* After a failure, the next call goes on from where this one stopped. */
static int tw_load(void) {
  static const long long clear[TW_STATUS_WORDS];
  int major, minor, limit;
  TW_CUDA("read the GPU's limits", cuDeviceGetAttribute(&major, TW_MAJOR, tw_device));
  TW_CUDA("read the GPU's limits", cuDeviceGetAttribute(&minor, TW_MINOR, tw_device));
  if (10 * major + minor < TW_CAPABILITY)
    return TW_FAIL(TW_DEVICE_FAILED, "the code is for sm_%d, but this GPU is sm_%d", TW_CAPABILITY, 10 * major + minor);
  if (!tw_module) TW_CUDA("load the PTX", cuModuleLoadData(&tw_module, tw_ptx));
  for (int at = 0; at < TW_LAUNCHES; at++) {
    const struct tw_launch *launch = &tw_launches[at];
    unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
    TW_TRY(tw_check_limit(launch, "threads in a block", threads, TW_MAX_THREADS));
    TW_TRY(tw_check_limit(launch, "bytes of shared memory", launch->shared_bytes, TW_MAX_SHARED));
    for (int axis = 0; axis < 3; axis++) {
      TW_TRY(tw_check_limit(launch, "threads along an axis", launch->block[axis], TW_MAX_BLOCK + axis));
      TW_TRY(tw_check_limit(launch, "blocks along an axis", launch->grid[axis], TW_MAX_GRID + axis));
    }
    TW_CUDA("find a kernel", cuModuleGetFunction(&tw_functions[at], tw_module, launch->kernel));
    TW_CUDA("inspect a kernel", cuFuncGetAttribute(&limit, TW_FUNCTION_MAX_THREADS, tw_functions[at]));
    if (threads > (unsigned)limit)
      return TW_FAIL(TW_DEVICE_FAILED, "cannot launch %s: it needs %u threads in a block, but its registers allow %d", launch->kernel, threads, limit);
  }
  for (int at = TW_PARAMETERS; at < TW_BUFFERS; at++) TW_TRY(tw_allocate(&tw_own[at], tw_buffers[at].bytes, tw_buffers[at].data));
  TW_TRY(tw_allocate(&tw_status, sizeof clear, clear));
  TW_TRY(tw_finish_uploads());
  tw_is_loaded = 1;
  return TW_OK;
}

/* Waits for the kernels, and turns a failed check into its message. */
static int tw_wait(void *stream) {
  long long status[TW_STATUS_WORDS];
  TW_CUDA("finish the kernels", cuStreamSynchronize(stream));
  TW_CUDA("copy from the GPU", cuMemcpyDtoH_v2(status, tw_status, sizeof status));
  if (!status[0]) return TW_OK;
  char numbers[2][24];
  for (int at = 0; at < 2; at++) snprintf(numbers[at], sizeof numbers[at], "%lld", status[1 + at]);
  snprintf(tw_message, sizeof tw_message, tw_failures[status[0] - 1], numbers[0], numbers[1]);
  memset(status, 0, sizeof status);
  TW_CUDA("copy to the GPU", cuMemcpyHtoD_v2(tw_status, status, sizeof status));
  TW_TRY(tw_finish_uploads());
  return TW_CHECK_FAILED;
}

static int tw_start(tw_address *addresses, void *stream) {
  for (const struct tw_launch *launch = tw_launches; launch < tw_launches + TW_LAUNCHES; launch++) {
    void *parameters[TW_MOST_OPERANDS + 1] = {&tw_status};
    for (int at = 0; at < launch->count; at++) {
      int buffer = launch->buffers[at];
      parameters[1 + at] = buffer < TW_PARAMETERS ? &addresses[buffer] : &tw_own[buffer];
    }
    const unsigned *grid = launch->grid, *block = launch->block;
    TW_CUDA("launch a kernel", cuLaunchKernel(tw_functions[launch - tw_launches], grid[0], grid[1], grid[2], block[0], block[1], block[2], 0, stream, parameters, NULL));
  }
  return TW_OK;
}

/* Both take the arrays in the order of the C parameters. */
static int tw_run_on_device(void *const *arrays, void *stream) {
  tw_address addresses[TW_PARAMETERS + 1];
  for (int at = 0; at < TW_PARAMETERS; at++) {
    if ((uintptr_t)arrays[at] % 16) return TW_FAIL(TW_CHECK_FAILED, "array %d is not aligned to 16 bytes", at);
    addresses[tw_order[at]] = (uintptr_t)arrays[at];
  }
  TW_TRY(tw_start(addresses, stream));
  return TW_FAILURES ? tw_wait(stream) : TW_OK;
}

static int tw_run_from_host(void *const *arrays, void *stream) {
  for (int at = 0; at < TW_PARAMETERS; at++)
    TW_TRY(tw_allocate(&tw_own[tw_order[at]], tw_buffers[tw_order[at]].bytes, at < TW_ARGUMENTS ? arrays[at] : NULL));
  TW_TRY(tw_start(tw_own, stream));
  TW_TRY(tw_wait(stream));
  for (int at = 0; at < TW_PARAMETERS; at++)
    if (tw_is_written[at]) TW_CUDA("copy from the GPU", cuMemcpyDtoH_v2(arrays[at], tw_own[tw_order[at]], tw_buffers[tw_order[at]].bytes));
  return TW_OK;
}

static int tw_call(int (*run)(void *const *, void *), void *const *arrays, void *stream) {
  void *popped;
  pthread_mutex_lock(&tw_turn);
  int status = tw_context ? TW_OK : tw_open();
  if (!status) status = tw_translate("use the GPU", tw_cuCtxPushCurrent_v2(tw_context));
  if (!status) {
    if (!tw_is_loaded) status = tw_load();
    if (!status) status = run(arrays, stream);
    tw_cuCtxPopCurrent_v2(&popped);
  }
  pthread_mutex_unlock(&tw_turn);
  return status;
}
