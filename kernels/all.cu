// Every kernel, as one module. Each takes one struct whose fields are all eight bytes wide, in the order that
// src/lm/ops/gpu/launch.rs gives them.

#ifdef __CUDACC__
#include "device.cuh"
#else
#include "emulation.h"
#endif

#include "common.cuh"

#include "attention.cuh"
#include "readout.cuh"
#include "rowwise.cuh"
