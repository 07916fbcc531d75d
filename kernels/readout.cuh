// Masking, sampling and log-probabilities, so that only the answers cross the bus.
#pragma once

constexpr int READERS = 1024;

// As in gpu/readout.rs. `allowed` and `inputs` are places in the list, and `out` is one in the answers.
struct Read {
    uint32_t row, allowed, allowed_count, inputs, count, out, is_draw;
    float temperature, top_p;
};

struct ReadArgs {
    const float *logits;
    int64_t vocabulary, known;
    const uint32_t *list;
    // A token and its log-probability, which is NaN if any logit is not finite.
    float (*answers)[2];
};

// A block a read. Tokens are drawn in the order of their threads, which needs no sorting.
KERNEL(read_out, READERS, ReadArgs) {
    const Read read = reinterpret_cast<const Read *>(a.list)[blockIdx.x];
    const auto token = [&](int i) { return read.allowed_count ? a.list[read.allowed + i] : uint32_t(i); };
    const auto logit = [&](int i) { return a.logits[read.row * a.vocabulary + token(i)]; };
    const auto own = [&](int end, float x, auto join, auto value) {
        for (int i = threadIdx.x; i < end; i += READERS) x = join(x, value(i));
        return x;
    };
    const auto sum = [&](int end, auto value) { return over_block<READERS>(own(end, 0, Sum(), value), Sum()); };
    const auto largest = [&](int end, auto value) { return over_block<READERS>(own(end, -INFINITY, Max(), value), Max()); };

    const int all = read.allowed_count ? read.allowed_count : a.vocabulary;
    const float peak = largest(all, logit);
    const float total = logf(sum(all, [&](int i) { return isfinite(logit(i)) ? expf(logit(i) - peak) : NAN; }));
    const auto answer = [&](int place, int i) {
        a.answers[read.out + place][0] = token(i), a.answers[read.out + place][1] = logit(i) - peak - total;
    };
    if (!read.is_draw || !isfinite(total)) {
        for (uint32_t place = threadIdx.x; place < read.count; place += READERS) {
            answer(place, read.is_draw ? 0 : a.list[read.inputs + place]);
        }
        return;
    }

    // The spare logits beyond the tokenizer stand for no text.
    const int end = all < a.known ? all : a.known;
    const float top = largest(end, logit);
    if (read.temperature == 0) {
        const int first = -largest(end, [&](int i) { return logit(i) == top ? float(-i) : -INFINITY; });
        for (uint32_t place = threadIdx.x; place < read.count; place += READERS) answer(place, first);
        return;
    }

    // Top-p keeps the weights from a floor up. Floats are ordered as their bits, so that floor is found bit by bit.
    const auto weight = [&](int i, uint32_t floor) {
        const float x = expf((logit(i) - top) / read.temperature);
        return __float_as_uint(x) >= floor ? x : 0;
    };
    uint32_t floor = 0;
    if (read.top_p < 1) {
        const float wanted = read.top_p * sum(end, [&](int i) { return weight(i, 0); });
        for (uint32_t bit = 1 << 29; bit > 0; bit /= 2) {
            if (sum(end, [&](int i) { return weight(i, floor | bit); }) >= wanted) floor |= bit;
        }
    }

    __shared__ float before[READERS + 1];
    before[threadIdx.x + 1] = own(end, 0, Sum(), [&](int i) { return weight(i, floor); });
    __syncthreads();
    if (threadIdx.x == 0) {
        before[0] = 0;
        for (int thread = 0; thread < READERS; thread++) before[thread + 1] += before[thread];
    }
    __syncthreads();
    const float mass = before[READERS], below_mass = __uint_as_float(__float_as_uint(mass) - 1);
    for (uint32_t place = 0; place < read.count; place++) {
        const float target = fminf(__uint_as_float(a.list[read.inputs + place]) * mass, below_mass);
        if (target < before[threadIdx.x] || target >= before[threadIdx.x + 1]) continue;
        int drawn = 0;
        float reached = before[threadIdx.x];
        for (int i = threadIdx.x; i < end && reached <= target; i += READERS) {
            if (weight(i, floor) > 0) drawn = i, reached += weight(i, floor);
        }
        answer(place, drawn);
    }
}
