// The names that rocPRIM's texture iterator needs to be parsed. Nothing defines the functions.
#pragma once

#include <hipsmith/runtime_types.h>

typedef struct __hip_texture* hipTextureObject_t;
enum hipResourceType { hipResourceTypeLinear = 2 };
enum hipTextureReadMode { hipReadModeElementType };

struct hipChannelFormatDesc {};
struct hipResourceDesc {
  hipResourceType resType;
  struct {
    struct {
      void* devPtr;
      hipChannelFormatDesc desc;
      size_t sizeInBytes;
    } linear;
  } res;
};
struct hipTextureDesc {
  hipTextureReadMode readMode;
};

template <class T>
hipChannelFormatDesc hipCreateChannelDesc() {
  return {};
}
hipError_t hipCreateTextureObject(hipTextureObject_t*, const hipResourceDesc*,
                                  const hipTextureDesc*, const void* view);
hipError_t hipDestroyTextureObject(hipTextureObject_t);
