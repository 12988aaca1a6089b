// What CUDA declares here is always included.
#pragma once
