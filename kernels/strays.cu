// Kernels that go wherever they are told to, for the tests and the benchmark of guard mode.
#include <stdint.h>

#define KERNEL extern "C" __global__ void

KERNEL poke(int64_t at, uint32_t *words) { words[at] = 7; }

KERNEL poke_input(int64_t at, const uint32_t *words) { const_cast<uint32_t *>(words)[at] = 7; }

struct Both {
    uint32_t *first, *second;
};

KERNEL poke_second(int64_t at, Both both) { both.second[at] = 7; }

KERNEL peek(int64_t at, const uint32_t *words, uint32_t *seen) { *seen = words[at]; }

// Numbers `n` bytes, all but the one at `skip`, and counts its runs.
KERNEL number_bytes(uint64_t n, uint64_t skip, uint8_t *bytes, uint32_t *runs) {
    for (uint64_t i = 0; i < n; i++)
        if (i != skip) bytes[i] = static_cast<uint8_t>(i);
    ++*runs;
}

KERNEL addresses(const uint32_t *a, const uint32_t *b, uint64_t *seen) {
    seen[0] = reinterpret_cast<uint64_t>(a);
    seen[1] = reinterpret_cast<uint64_t>(b);
}

KERNEL count_through(uint32_t *const *table, uint32_t *seen) { *seen += ++*table[0]; }
