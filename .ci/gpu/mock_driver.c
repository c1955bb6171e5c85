/* A stand-in for libcuda that runs kernels on the CPU. It is compiled against NVIDIA's own header,
 * so the names, the signatures and the numbers of the attributes are theirs.
 *
 * MOCK_TRANSLATE is the command that makes a shared library of PTX. MOCK_THREADS, MOCK_MEMORY and
 * MOCK_MAJOR lower the device's limits. */

#include "machine.h"
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NEEDS_CONTEXT if (depth == 0) return CUDA_ERROR_INVALID_CONTEXT

static struct { CUdeviceptr start; size_t bytes; } blocks[4096];
static int block_count, is_started;
static _Thread_local int depth;
/* An upload is queued on the default stream, which the others do not wait for. */
static int is_uploading;

static long setting(const char *name, long usual) { return getenv(name) ? atol(getenv(name)) : usual; }

static int within(uint64_t address, size_t bytes, uint64_t start, size_t size) {
  return address >= start && address + bytes <= start + size;
}

static int is_allocated(CUdeviceptr address, size_t bytes) {
  for (int at = 0; at < block_count; at++)
    if (within(address, bytes, blocks[at].start, blocks[at].bytes)) return 1;
  return bytes == 0;
}

static void *check(struct thread *t, uint64_t address, size_t bytes) {
  int is_own = within(address, bytes, (uint64_t)t->kernel->shared, t->kernel->shared_bytes) ||
               within(address, bytes, (uint64_t)t->local, sizeof t->local);
  if (address % bytes == 0 && (is_own || is_allocated(address, bytes))) return (void *)address;
  fprintf(stderr, "mock driver: an access of %zu bytes is misaligned or out of bounds\n", bytes);
  exit(3);
}

CUresult cuInit(unsigned flags) { return (is_started = !flags) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
CUresult cuCtxPushCurrent(CUcontext context) { return context && ++depth ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuCtxPopCurrent(CUcontext *context) { NEEDS_CONTEXT; depth--; *context = NULL; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { NEEDS_CONTEXT; is_uploading = 0; return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { NEEDS_CONTEXT; return stream ? CUDA_SUCCESS : cuCtxSynchronize(); }
CUresult cuStreamCreate(CUstream *stream, unsigned flags) { NEEDS_CONTEXT; *stream = (CUstream)&is_started; return CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule module) { NEEDS_CONTEXT; dlclose(module); return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *ptx) { return cuModuleLoadDataEx(module, ptx, 0, NULL, NULL); }

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the mock refuses";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return is_started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = (CUcontext)&is_started;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = setting("MOCK_THREADS", 1024); break;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: *value = 1024; break;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: *value = 64; break;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: *value = INT32_MAX; break;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: *value = 65535; break;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: *value = 48 << 10; break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = setting("MOCK_MAJOR", 9); break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  *value = 1024;
  return attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Fresh memory holds NaN, and starts on 256 bytes as the driver's does. */
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  NEEDS_CONTEXT;
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > (size_t)setting("MOCK_MEMORY", 1 << 30) || block_count == 4096) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = (CUdeviceptr)memset(aligned_alloc(256, bytes + 255 & ~255), 0xff, bytes);
  blocks[block_count].start = *address;
  blocks[block_count++].bytes = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  NEEDS_CONTEXT;
  for (int at = 0; at < block_count; at++)
    if (blocks[at].start == address) {
      free((void *)address);
      blocks[at] = blocks[--block_count];
      return CUDA_SUCCESS;
    }
  return CUDA_ERROR_INVALID_VALUE;
}

static CUresult copy(void *target, const void *source, size_t bytes, CUdeviceptr on_device) {
  NEEDS_CONTEXT;
  if (!is_allocated(on_device, bytes)) return CUDA_ERROR_INVALID_VALUE;
  memcpy(target, source, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t bytes) { is_uploading = 1; return copy((void *)target, source, bytes, target); }
CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t bytes) { is_uploading = 0; return copy(target, (void *)source, bytes, source); }

CUresult cuModuleLoadDataEx(CUmodule *module, const void *ptx, unsigned count, CUjit_option *options, void **values) {
  NEEDS_CONTEXT;
  char path[] = "/tmp/mock-ptx-XXXXXX", command[4096];
  FILE *file = fdopen(mkstemp(path), "w");
  fputs(ptx, file);
  fclose(file);
  snprintf(command, sizeof command, "%s %s", getenv("MOCK_TRANSLATE"), path);
  *module = system(command) ? NULL : dlopen(path, RTLD_NOW);
  unlink(path);
  return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  NEEDS_CONTEXT;
  return (*function = dlsym(module, name)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* Threads run from the last to the first, the other way round from Tilewright's interpreter. */
static void run_block(const struct kernel *kernel, struct thread *threads, int count, const uint64_t *parameters) {
  for (int waiting = 1; waiting;) {
    int shuffling = waiting = 0;
    for (struct thread *t = threads + count; t-- > threads;) {
      if (t->state == READY) t->state = kernel->run(t, parameters);
      shuffling |= t->state == AT_SHUFFLE;
      waiting |= t->state != ENDED;
    }
    for (struct thread *t = threads; t < threads + count; t++)
      if (t->state == (shuffling ? AT_SHUFFLE : AT_BARRIER)) {
        if (shuffling) t->taken = t[(int)t->source - (int)t->lane].offered;
        t->state = READY;
      }
  }
}

CUresult cuLaunchKernel(CUfunction function, unsigned a, unsigned b, unsigned c, unsigned x, unsigned y, unsigned z,
                        unsigned shared_bytes, CUstream stream, void **arguments, void **extra) {
  NEEDS_CONTEXT;
  if (stream && is_uploading) return CUDA_ERROR_NOT_READY;
  const struct kernel *kernel = (const struct kernel *)function;
  unsigned count = x * y * z;
  uint64_t parameters[256], *registers = malloc(8 * count * kernel->registers);
  struct thread *threads = calloc(count + 31, sizeof *threads);
  for (size_t at = 0; at < kernel->parameters; at++) parameters[at] = *(uint64_t *)arguments[at];
  for (size_t block = 0; block < (size_t)a * b * c; block++) {
    memset(kernel->shared, 0xff, kernel->shared_bytes);
    for (unsigned at = 0; at < count; at++) {
      struct thread *t = threads + at;
      memcpy(t->thread, (unsigned[]){at % x, at / x % y, at / x / y}, sizeof t->thread);
      memcpy(t->block, (unsigned[]){block % a, block / a % b, block / a / b}, sizeof t->block);
      t->lane = at % 32, t->state = READY, t->resume = 0;
      t->registers = registers + at * kernel->registers, t->check = check, t->kernel = kernel;
    }
    run_block(kernel, threads, count, parameters);
  }
  free(registers);
  free(threads);
  return CUDA_SUCCESS;
}
