/* Calls two GPU libraries as a C program would: from the host, on the device, and with a bad index. */

#include "liblookup.h"
#include "libtotal.h"
#include <assert.h>
#include <cuda.h>
#include <string.h>

static int64_t terms[7 * 9401];

int main(void) {
  int64_t ids[10] = {3, 0, 1}, sum = 0;
  float found[12];
  assert(lookup(ids, 2.0f, found) == TILEWRIGHT_OK);
  assert(found[0] == 2.0f && found[1] == 9.0f && found[3] == 5.0f && found[11] == 2.0f);
  ids[5] = 4;
  assert(lookup(ids, 2.0f, found) == TILEWRIGHT_CHECK_FAILED && strstr(lookup_error(), "index 4 of dimension 0"));
  ids[5] = 2;
  assert(lookup(ids, 2.0f, found) == TILEWRIGHT_OK && found[6] == 7.0f);

  /* The first call uploads the library's own data, and then launches on a stream that does not wait for that. */
  for (int at = 0; at < 7 * 9401; at++) terms[at] = 3;
  CUcontext context;
  CUdeviceptr on_device[3];
  CUstream stream;
  assert(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxPushCurrent(context));
  for (int at = 0; at < 3; at++) assert(!cuMemAlloc(&on_device[at], sizeof terms));
  assert(!cuMemcpyHtoD(on_device[0], terms, sizeof terms) && !cuMemcpyHtoD(on_device[1], &ids[2], 8));
  assert(!cuCtxSynchronize() && !cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  void *arrays[] = {(void *)on_device[0], (void *)on_device[1], (void *)on_device[2]};
  assert(total_device(arrays, stream) == TILEWRIGHT_OK && !cuStreamSynchronize(stream));
  assert(!cuMemcpyDtoH(&sum, on_device[2], 8) && sum == 1 + 3 * 7 * 9401);
  assert(total(terms, 5, &sum) == TILEWRIGHT_OK && sum == 5 + 3 * 7 * 9401);
  arrays[0] = (char *)arrays[0] + 8;
  assert(total_device(arrays, NULL) == TILEWRIGHT_CHECK_FAILED);
}
