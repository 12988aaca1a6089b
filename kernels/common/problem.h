// What every template's launch function receives, on any target.
#pragma once

#include "basics.h"

// C = quantise(A) * transpose(B). The members follow the arguments of launch() in glue.py.
struct Problem {
  const uint16_t* a;        // m x k, bf16
  const uint8_t* b;         // n x k, E2M1, shuffled
  const uint8_t* b_scales;  // n x k/32, E8M0, shuffled and padded
  uint16_t* c;              // m x n, bf16
  int m, n, k;
};
