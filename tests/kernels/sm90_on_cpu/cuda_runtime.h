// All that kernels/common/ needs of it.
#pragma once

#define __host__
#define __device__
