// Layouts that several kernels share with the host, and reductions.
#pragma once

constexpr uint32_t NO_SLOT = 0xffffffff;

// As Heads::row.
__device__ inline int64_t cache_row(uint32_t slot, uint32_t vector, uint32_t kv_heads) {
    constexpr uint32_t PAGE = 32;
    return int64_t(slot / PAGE) * (2 * kv_heads * PAGE) + (vector * PAGE + slot % PAGE);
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

    // At an even index, with one store.
    __device__ void set_pair(int64_t index, float low, float high) const {
        if (type == F32) {
            static_cast<float2 *>(elements)[index / 2] = {low, high};
        } else {
            const uint32_t pair = type == F16 ? f16_pair(low, high) : to_bf16(low) | uint32_t(to_bf16(high)) << 16;
            static_cast<uint32_t *>(elements)[index / 2] = pair;
        }
    }
};

// A row that only pads the batch has no weight, and gets zeros.
__device__ inline float reciprocal_or_zero(float total) { return total == 0 ? 0 : 1 / total; }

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
