// Layouts that several kernels share with the host, and reductions.
#pragma once

constexpr uint32_t NO_SLOT = 0xffffffff;

// As Heads::row.
__device__ inline int64_t cache_row(uint32_t slot, int64_t vector, int64_t kv_heads) {
    constexpr int PAGE = 32;
    return (slot / PAGE * 2 * kv_heads + vector) * PAGE + slot % PAGE;
}

// The input of the next matrix product, in the type of its weights.
struct Output {
    void *elements;
    enum : int64_t { F32, F16, BF16 } type;

    __device__ void set(int64_t index, float value) const {
        if (type == F32) {
            static_cast<float *>(elements)[index] = value;
        } else {
            static_cast<uint16_t *>(elements)[index] = type == F16 ? to_f16(value) : to_bf16(value);
        }
    }
};

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};
struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Over each group of so many neighbouring lanes. Every lane gets the same bits.
template <int LANES, typename Join> __device__ float over_lanes(float x, Join join) {
    for (int mask = LANES / 2; mask > 0; mask /= 2) x = join(x, swap_lanes(x, mask));
    return x;
}

template <int THREADS, typename Join> __device__ float over_block(float x, Join join) {
    __shared__ float warps[THREADS / 32];
    x = over_lanes<32>(x, join);
    __syncthreads();
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = x;
    __syncthreads();
    x = warps[0];
    for (int warp = 1; warp < THREADS / 32; warp++) x = join(x, warps[warp]);
    return x;
}
