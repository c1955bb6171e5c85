/* What the mock driver and the kernels that ptx_to_c.py writes have in common. */

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { ENDED, AT_BARRIER, AT_SHUFFLE, READY };

struct thread {
  unsigned thread[3], block[3], lane, source, offered, taken;
  int state, resume;
  uint64_t *registers;
  /* Ends the process unless the bytes are aligned to their size, and lie in memory of the device. */
  void *(*check)(struct thread *, uint64_t address, size_t bytes);
  const struct kernel *kernel;
  _Alignas(16) char local[4096];
};

struct kernel {
  int (*run)(struct thread *, const uint64_t *parameters);
  size_t parameters, registers;
  char *shared;
  size_t shared_bytes;
};

#define checked(t, address, bytes) (t)->check(t, address, bytes)
#define at_most(a, b) ((a) < (b) ? (a) : (b))
#define as_f32(bits) ((union { uint32_t i; float f; }){.i = (bits)}.f)
#define of_f32(value) ((union { uint32_t i; float f; }){.f = (value)}.i)
#define as_f64(bits) ((union { uint64_t i; double f; }){.i = (bits)}.f)
#define of_f64(value) ((union { uint64_t i; double f; }){.f = (value)}.i)

/* Each digit of `picks` takes one of eight bytes, or with its top bit set, that byte's sign. */
static inline uint32_t permute(uint64_t low, uint64_t high, uint32_t picks) {
  uint32_t result = 0;
  for (int at = 0; at < 4; at++, picks >>= 4) {
    int8_t byte = (high << 32 | low) >> 8 * (picks & 7);
    result |= (uint32_t)(uint8_t)(picks & 8 ? byte >> 7 : byte) << 8 * at;
  }
  return result;
}
